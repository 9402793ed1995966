"""Writes the simulated export in resources/examples/export: python packaging/example_export.py

Patients come to an emergency department with chest pain. The files have what real exports have: repeated tests and
visits, results from after the diagnosis, values below a limit, spoilt samples, and visits without a diagnosis.
"""

import csv
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parents[1] / "resources" / "examples" / "export"
VISITS = 400
INFARCTS = 0.22
# By code: name, unit, panel, median, spread of the logarithm, its shift in an infarct, decimals, price.
TESTS = {
    "TNT": ("Troponin T", "ng/L", "cardiac", 8, 0.75, 1.9, 0, 18),
    "HB": ("Haemoglobin", "g/L", "blood count", 138, 0.1, -0.02, 0, 4),
    "WBC": ("White cells", "10^9/L", "blood count", 7.4, 0.25, 0.28, 1, 4),
    "CREA": ("Creatinine", "umol/L", "chemistry", 80, 0.22, 0.1, 0, 3),
    "GLU": ("Glucose", "mmol/L", "chemistry", 6.0, 0.2, 0.18, 1, 3),
    "BNP": ("NT-proBNP", "ng/L", "peptide", 140, 1.0, 1.2, 0, 32),
    "DDIM": ("D-dimer", "mg/L", "clotting", 0.4, 0.7, 0.1, 2, 20),
}
# The share of the visits in which each is ordered, and its usual minutes.
PANELS = {
    "cardiac": (1, 55),
    "blood count": (0.95, 25),
    "chemistry": (0.95, 45),
    "peptide": (0.6, 70),
    "clotting": (0.1, 50),
}
INFARCT_CODES = {"I21.0": "Anterior myocardial infarction", "I21.4": "Subendocardial myocardial infarction"}
OTHER_CODES = {"R07.4": "Chest pain, unspecified", "K21.9": "Reflux disease", "I20.8": "Angina", "J18.9": "Pneumonia"}
TROPONIN_LIMIT = 5


def order(random: np.random.Generator, panel: str, when: datetime, infarct: bool) -> list[list[str]]:
    reported = when + timedelta(minutes=round(PANELS[panel][1] * random.lognormal(0, 0.2)))
    rows = []
    for code, (name, unit, its_panel, median, spread, shift, decimals, _) in TESTS.items():
        if its_panel == panel:
            value = median * random.lognormal(shift * infarct, spread)
            text = f"<{TROPONIN_LIMIT}" if code == "TNT" and value < TROPONIN_LIMIT else f"{value:.{decimals}f}"
            text = "haemolysed" if random.random() < 0.005 else text
            rows.append([code, name, text, unit, f"{when:%Y-%m-%d %H:%M}", f"{reported:%Y-%m-%d %H:%M}"])
    return rows


def main() -> None:
    random = np.random.default_rng(7)
    results = [["patient_id", "visit_id", "test_code", "test_name", "result", "unit", "collected", "reported"]]
    visits = [["visit_id", "patient_id", "arrived", "age", "sex", "discharged_to"]]
    diagnoses = [["visit_id", "icd10", "description"]]
    people = [(f"P{1001 + at}", random.integers(32, 90), random.choice(["F", "M"])) for at in range(VISITS)]
    arrived = datetime(2024, 1, 1)
    for number in range(VISITS):
        patient, age, sex = people[random.integers(number) if number and random.random() < 0.1 else number]
        visit, infarct = f"V{20001 + number}", random.random() < INFARCTS * age / 60
        arrived += timedelta(minutes=int(random.integers(60, 1200)))
        ward = random.random() < (0.95 if infarct else 0.15)
        visits.append([visit, patient, f"{arrived:%Y-%m-%d %H:%M}", age, sex, "ward" if ward else "home"])
        orders = [(panel, random.integers(10, 50)) for panel, (share, _) in PANELS.items() if random.random() < share]
        orders += [("cardiac", 200)] * (random.random() < 0.5) + [("cardiac", 900), ("chemistry", 910)] * ward
        for panel, minutes in orders:
            when = arrived + timedelta(minutes=int(minutes))
            results += [[patient, visit, *row] for row in order(random, panel, when, infarct)]
        codes = list((INFARCT_CODES if infarct else OTHER_CODES).items())
        if infarct or random.random() < 0.97:
            diagnoses.append([visit, *codes[random.integers(len(codes))]])
            diagnoses += [[visit, "I10", "Hypertension"]] * (random.random() < 0.3)
    prices = [["test", "price"], *([code, test[-1]] for code, test in TESTS.items())]
    FOLDER.mkdir(exist_ok=True)
    for name, rows in {"results": results, "visits": visits, "diagnoses": diagnoses, "prices": prices}.items():
        with (FOLDER / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(rows)


if __name__ == "__main__":
    main()
