"""With several diagnoses: whether a 95% floor for embolism holds on fresh patients, and whether the intervals cover.

Run: python -m benchmarks.differential [--runs 10] [--folds 5] [--no-floor]

Each run is a study of 3,000 simulated breathless patients, at the example's prices and costs. With `--folds 0` only the
floor is checked, which is several times as quick.
"""

import argparse
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

import engine
from benchmarks.clinics import breathless
from benchmarks.simulated import FRESH_SEED, cohort_of, learned
from engine.analysis.fitting import evaluator_of
from engine.model.metrics import Metrics
from engine.model.protocol import Protocol
from engine.model.study import Floors, Study
from engine.scoring.pricing import follow
from resources import FOLDER

PATIENTS, FRESH_PATIENTS = 3000, 60_000
FLOOR = 0.95
STUDY = Study(
    outcome="diagnosis",
    normal="none",
    cost_matrix=engine.read_cost_matrix(FOLDER / "examples/breathless.costs.csv"),
    prices=engine.read_prices(FOLDER / "examples/breathless.prices.csv"),
    confirmed=("ct_angiogram",),
)


def covered(reported: Metrics, true: Metrics) -> dict[str, bool]:
    """By figure, whether its interval holds the true value."""
    pairs = {name: (getattr(reported, name), getattr(true, name)) for name in ("cost", "test_cost", "referred")}
    pairs |= zip(
        STUDY.differential.diagnoses, zip(reported.sensitivities, true.sensitivities, strict=True), strict=True
    )
    return {name: found.low <= right.value <= found.high for name, (found, right) in pairs.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--no-floor", action="store_true")
    options = parser.parse_args()
    floors = Floors(min_sensitivity_of=() if options.no_floor else (("embolism", FLOOR),))
    study, fresh = (
        replace(STUDY, floors=floors, folds=options.folds),
        cohort_of(breathless(FRESH_PATIENTS, FRESH_SEED), STUDY),
    )
    sensitivities, covers = [], []
    for seed in range(options.first_seed, options.first_seed + options.runs):
        (result,) = learned(breathless(PATIENTS, seed), study)[1]
        assert isinstance(result.protocol, Protocol)
        true = evaluator_of(fresh, study).metrics(follow(result.protocol, fresh))
        embolism = true.sensitivities[study.differential.diagnosis_named("embolism")]
        assert embolism is not None
        sensitivities.append(embolism.value)
        covers.append(covered(result.metrics, true) if options.folds else {})
        missed = [name for name, holds in covers[-1].items() if not holds]
        print(
            f"{result.protocol.method}: embolism {embolism.value:.3f}, cost {true.cost.value:.0f}",
            *missed,
            sep="; not covered: ",
            flush=True,
        )
    held = np.count_nonzero(np.array(sensitivities) >= FLOOR)
    print(f"At least {FLOOR:.0%} in {held} of {options.runs} (target 9 in 10), mean {np.mean(sensitivities):.3f}")
    for name in covers[0]:
        print(f"The interval of {name} covered in {sum(run[name] for run in covers)} of {options.runs}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
