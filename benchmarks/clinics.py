"""Simulated clinics whose truth is known. `python -m benchmarks.clinics FOLDER` writes their tables and prices.

Draw fresh patients with another seed to learn what a printed protocol really costs.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

CHEST_PAIN_PRICES = """test,price,minutes
age,0,0
sex,0,0
hours_since_onset,0,0
history,0,0
ecg,25,10
troponin_0h,18,60
troponin_1h,18,60
troponin_3h,18,120
"""
BREATHLESS_PRICES = """test,price,minutes
age,0,0
temperature,0,0
pulse,0,0
orthopnoea,0,0
leg_swelling,0,0
crp,6,45
bnp,35,60
d_dimer,12,50
chest_xray,40,40
ct_angiogram,320,120
"""
BREATHLESS_COSTS = """verdict,none,pneumonia,heart failure,embolism
none,0,4000,5000,15000
pneumonia,300,0,5300,15300
heart failure,500,4500,0,15500
embolism,1500,5500,6500,0
pneumonia | heart failure,800,500,300,15800
refer,500,900,900,1200
"""
ROUTINE_PRICES = "test,price\nage,1\nsymptoms,1\necg,15\nmarker,20\nscan,80\nnoise,5\n"


def chest_pain(patients: int, seed: int) -> pd.DataFrame:
    """Troponin rises for hours after an infarction, and is steadily raised in some others. Sex means nothing."""
    rng = np.random.default_rng(seed)
    sick = rng.random(patients) < 0.14
    onset = np.clip(rng.lognormal(1.3, 0.8, patients), 0.5, 24)
    age = np.clip(rng.normal(58 + 8 * sick, 13), 20, 95)
    steady = rng.lognormal(1.5 + 0.025 * (age - 58) + 1.4 * (rng.random(patients) < 0.08), 0.6)
    peak = sick * rng.lognormal(5.0, 1.3, patients)
    table = {
        "age": age.round(),
        "sex": rng.choice(["female", "male"], patients),
        "hours_since_onset": onset.round(1),
        "history": pd.cut(rng.normal(0.9 * sick), [-9, 0, 1, 9], labels=["unlikely", "possible", "typical"]),
        "ecg": pd.cut(rng.normal(1.2 * sick), [-9, 0.7, 1.7, 9], labels=["normal", "nonspecific", "ischaemic"]),
    }
    for hour in (0, 1, 3):
        level = steady + peak * (1 - np.exp(-(((onset + hour) / 6) ** 2)))
        table[f"troponin_{hour}h"] = np.maximum(rng.normal(level, 0.6 + 0.05 * level), 1).round()
    return pd.DataFrame(table).assign(infarction=np.where(sick, "yes", "no"))


def routine(patients: int, seed: int, unscanned: float = 0.0, unverified: bool = False) -> pd.DataFrame:
    """The scan is the best test, but that share of patients, the least worrying, never had it.

    With `unverified`, most patients whose results look normal have no diagnosis.
    """
    rng = np.random.default_rng(seed)
    sick, severity = rng.random(patients) < 0.2, rng.normal(size=patients)

    def sign(strength: float) -> np.ndarray:
        return sick * (strength + 0.4 * severity) + rng.normal(size=patients)

    symptoms = sign(0.9)
    table = pd.DataFrame(
        {
            "age": (55 + 11 * sign(0.4)).round(),
            "symptoms": (5 + 1.5 * symptoms).round(1),
            "ecg": np.where(sign(0.8) > 1, "abnormal", "normal"),
            "marker": np.exp(2.5 + 0.7 * sign(1.4)).round(1),
            "scan": (30 + 8 * sign(2.8)).round(1),
            "noise": rng.normal(100, 15, patients).round(),
            "diagnosis": np.where(sick, "yes", "no"),
        }
    )
    worry = 0.6 * symptoms + sign(0.9)  # the clinician's impression, which nobody recorded
    checked = rng.random(patients) < np.where((table.marker >= 22) | (table.scan >= 44), 0.95, 0.15)
    table["diagnosis"] = table.diagnosis.where(checked | (not unverified))
    table["scan"] = table.scan.where(worry >= np.quantile(worry, unscanned))
    return table


def breathless(patients: int, seed: int) -> pd.DataFrame:
    """Four diagnoses. D-dimer rises in all three illnesses, and only the dear scan is sure of an embolism."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(4, patients, p=[0.45, 0.24, 0.23, 0.08])

    def sign(*shifts: float) -> np.ndarray:
        return np.array(shifts)[truth] + rng.normal(size=patients)

    def finding(names: list[str], *chances: list[float]) -> np.ndarray:
        return np.array(names)[(rng.random((patients, 1)) > np.cumsum(chances, axis=1)[truth, :-1]).sum(axis=1)]

    age = np.clip(57 + 14 * sign(0, 0.4, 1.1, 0.2), 18, 98)
    return pd.DataFrame(
        {
            "age": age.round(),
            "temperature": (36.8 + 0.6 * sign(0, 1.9, 0, 0.3)).round(1),
            "pulse": (82 + 14 * sign(0, 0.9, 0.5, 1.4)).round(),
            "orthopnoea": np.where(sign(0, 0.2, 1.6, 0.1) > 1.2, "yes", "no"),
            "leg_swelling": finding(
                ["none", "one", "both"], [0.9, 0.02, 0.08], [0.88, 0.02, 0.1], [0.42, 0.03, 0.55], [0.6, 0.33, 0.07]
            ),
            "crp": np.exp(1.5 + 0.9 * sign(0, 3.2, 0.7, 1.4)).round(1),
            "bnp": np.exp(3.6 + 0.02 * (age - 57) + 0.8 * sign(0, 0.8, 3.3, 1.3)).round(),
            "d_dimer": np.exp(5.6 + 0.012 * (age - 57) + 0.65 * sign(0, 1.2, 0.9, 3.5)).round(-1),
            "chest_xray": finding(
                ["clear", "consolidation", "congestion"],
                [0.93, 0.04, 0.03],
                [0.17, 0.77, 0.06],
                [0.22, 0.08, 0.7],
                [0.82, 0.14, 0.04],
            ),
            "ct_angiogram": np.where(sign(0, 0, 0, 4.3) > 2.4, "clot", "no clot"),
            "diagnosis": np.array(["none", "pneumonia", "heart failure", "embolism"])[truth],
        }
    )


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    chest_pain(3000, 0).to_csv(folder / "chest-pain.csv", index=False)
    routine(1500, 0, unscanned=0.75).to_csv(folder / "routine-unscanned.csv", index=False)
    routine(1500, 0, unverified=True).to_csv(folder / "routine-unverified.csv", index=False)
    (folder / "chest-pain.prices.csv").write_text(CHEST_PAIN_PRICES)
    breathless(3000, 0).to_csv(folder / "breathless.csv", index=False)
    (folder / "breathless.prices.csv").write_text(BREATHLESS_PRICES)
    (folder / "breathless.costs.csv").write_text(BREATHLESS_COSTS)
    (folder / "routine.prices.csv").write_text(ROUTINE_PRICES)
