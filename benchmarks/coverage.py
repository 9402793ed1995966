"""How often each headline figure's 95% interval holds the printed protocol's true value, in simulated clinics.

Run: python -m benchmarks.coverage --runs 200 --patients 300 1500
"""

import argparse
from collections.abc import Iterable

import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.simulated import CLINICS, learned, truth
from engine.model.metrics import Metrics

FIGURES = ("cost", "test_cost", "sensitivity", "specificity", "npv", "referred")
TARGET = 0.92


def run(patients: int, seed: int) -> tuple[Metrics, Metrics]:
    """What is reported, and what is true. The clinics take turns."""
    clinic = list(CLINICS.values())[seed % len(CLINICS)]
    (result,) = learned(clinic.draw(patients, seed), clinic.study())[1]
    return result.metrics, truth(clinic, result)


def summary(runs: Iterable[tuple[Metrics, Metrics]]) -> pd.DataFrame:
    """Errors are in half-widths of the interval, so `spare` is how many times wider it is than 95% coverage needs."""
    rows = []
    for reported, true in runs:
        for name in FIGURES:
            found, right = getattr(reported, name), getattr(true, name)
            if found and right and (name != "referred" or found.value or right.value):
                reach = found.high - found.value if right.value > found.value else found.value - found.low
                error = (found.value - right.value) / max(reach, 1e-9)
                rows.append((name, error, found.high - found.low, found.value))
    figures = pd.DataFrame(rows, columns=["figure", "error", "width", "value"]).groupby("figure", sort=False)
    return figures.agg(
        runs=("error", "size"),
        covered=("error", lambda errors: (errors.abs() <= 1).mean()),
        bias=("error", "median"),
        spare=("error", lambda errors: 1 / errors.abs().quantile(0.95)),
        width=("width", "mean"),
        value=("value", "mean"),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--patients", type=int, nargs="+", default=(300, 1500))
    options = parser.parse_args()
    for patients in options.patients:
        seeds = range(options.first_seed, options.first_seed + options.runs)
        print(f"{patients:,} patients; the target is {TARGET:.0%} covered")
        print(summary(run(patients, seed) for seed in seeds).round(3), flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
