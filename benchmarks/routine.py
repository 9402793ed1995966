"""Right answers from routine data, in simulated clinics: tests that were seldom ordered, and missing diagnoses.

Run: python -m benchmarks.routine [blanks] [verification] [noise]
"""

import argparse
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks import clinics
from benchmarks.simulated import CLINICS, Clinic, learned, truth
from engine.model.costs import Costs

PATIENTS = 1500
TARGETS = {0.75: 1.05, 0.9: 1.12}  # true cost, over that of the protocol learned from complete data


def blanks(seeds: range, folds: int) -> None:
    print("True cost over the complete data's, and reported over true: means, with the worst run")
    for name, clinic in CLINICS.items():
        tables = [clinic.draw(PATIENTS, seed) for seed in seeds]
        complete = np.array([truth(clinic, learned(table, clinic.study(0))[1][0]).cost.value for table in tables])
        for share, by_concern in product(TARGETS, (False, True)):
            blanked = (
                _blanked(clinic, table, share, by_concern, seed) for table, seed in zip(tables, seeds, strict=True)
            )
            results = [learned(table, clinic.study(folds))[1][0] for table in blanked]
            true = np.array([truth(clinic, result).cost.value for result in results])
            low, reported, high = np.array([(c.low, c.value, c.high) for c in (r.metrics.cost for r in results)]).T
            print(
                f"{name:11}{share:.0%} {'by concern' if by_concern else 'at random '}  "
                f"true {np.mean(true / complete):.3f} ({max(true / complete):.3f}; target {TARGETS[share]})  "
                f"reported {np.mean(reported / true):.3f} ({max(reported / true, key=lambda r: abs(r - 1)):.3f}; "
                f"target 0.9 to 1.1)  covered {((low <= true) & (true <= high)).sum()} of {len(true)}",
                flush=True,
            )


def _blanked(clinic: Clinic, patients: pd.DataFrame, share: float, by_concern: bool, seed: int) -> pd.DataFrame:
    if by_concern and clinic.draw is clinics.routine:
        return clinics.routine(len(patients), seed, unscanned=share)
    return clinic.seldom_ordered(patients, share, by_concern, seed)


def verification(seeds: range, folds: int) -> None:
    print("Reported less true, on average. Targets: cost 10%, sensitivity and specificity 1.5 points")
    for name, clinic in CLINICS.items():
        errors = []
        for seed in seeds:
            patients = clinic.seldom_verified(clinic.draw(PATIENTS, seed), seed)
            patients = clinics.routine(PATIENTS, seed, unverified=True) if name == "routine" else patients
            scorer, (result,) = learned(patients, clinic.study(folds))
            true, plain = truth(clinic, result), replace(scorer.evaluator, weight=None)
            errors.append(
                [
                    (
                        found.cost.value / true.cost.value - 1,
                        *(
                            getattr(found, share).value - getattr(true, share).value
                            for share in ("sensitivity", "specificity")
                        ),
                    )
                    for found in (result.metrics, plain.metrics(result.paths, result.allowance))
                ]
            )
        means, spreads = 100 * np.mean(errors, axis=0), 100 * np.std(errors, axis=0) / np.sqrt(len(errors))
        for label, mean, spread in zip(("weighted", "unweighted"), means, spreads, strict=True):
            parts = zip(("cost", "sensitivity", "specificity"), mean, spread, strict=True)
            print(
                f"{name:11}{label:11}",
                *(f"{figure} {value:+.1f} ± {error:.1f} " for figure, value, error in parts),
                flush=True,
            )


def noise(seeds: range, folds: int) -> None:
    """Both verdicts cost the same and the tests are free, so any chance pattern looks like a gain."""
    ratios = []
    for seed, patients in product(seeds, (300, PATIENTS)):
        random = np.random.default_rng(seed)
        table = pd.DataFrame(random.lognormal(size=(patients, 6)).round(2)).add_prefix("noise ")
        sick = np.arange(patients) < 0.3 * patients
        table = table.mask(random.random(table.shape) < 0.8).assign(diagnosis=np.where(sick, "yes", "no"))
        study = replace(CLINICS["routine"].study(folds), costs=Costs(300, 700), prices=())
        ratios.append(learned(table, study)[1][0].metrics.cost.value / 210)
    print(f"Noise with 80% blanks: {np.mean(ratios):.3f} of the cost of testing nobody, at the least {min(ratios):.3f}")


def main() -> None:
    parts = {part.__name__: part for part in (blanks, verification, noise)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--folds", type=int, default=5)
    options = parser.parse_args()
    for name in options.parts or parts:
        parts[name](range(options.first_seed, options.first_seed + options.runs), options.folds)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
