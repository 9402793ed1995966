"""How many verdicts change when 1% of the patients are left out and the seed is another.

Run: python -m benchmarks.steadiness DATA_FOLDER [--refits 2]

The folder is that of benchmarks.held_out. Verdicts are compared on all the table's patients, in each cost scenario.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.held_out import public_cohorts
from engine.learners.optimiser.fit import optimise
from engine.model.arrays import Ints
from engine.model.cohort import Cohort
from engine.model.costs import Costs
from engine.model.messages import no_progress
from engine.model.study import Study
from engine.scoring.pricing import follow


def changed(cohort: Cohort, costs: Costs, refits: int) -> Iterator[float]:
    def verdicts(patients: Cohort, seed: int) -> Ints:
        return follow(optimise(patients, Study(costs=costs, seed=seed), no_progress, ["best"])["best"], cohort).verdict

    first = verdicts(cohort, 0)
    for seed in range(1, refits + 1):
        kept = np.sort(np.random.default_rng(seed).permutation(len(cohort))[len(cohort) // 100 :])
        yield float((verdicts(cohort.take(kept), seed) != first).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--refits", type=int, default=2)
    options = parser.parse_args()
    shares = []
    for name, cohort, scenarios in public_cohorts(options.data):
        shares.append(
            np.mean([share for costs in scenarios.values() for share in changed(cohort, costs, options.refits)])
        )
        print(f"{name:24}{shares[-1]:.1%}", flush=True)
    print(f"Mean {np.mean(shares):.1%} (target 4.5%)")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
