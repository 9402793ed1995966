"""How often a free test that is pure noise gets onto the best protocol.

Run: python -m benchmarks.noise [--runs 30]

Each run adds two numbers and a yes-or-no sign, all free and unrelated to anything, to a simulated cohort.
"""

import argparse
from dataclasses import replace
from itertools import cycle

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.cohorts import KINDS, World, scenario_costs
from engine.learners.optimiser.fit import optimise
from engine.model.messages import no_progress
from engine.model.study import Study
from engine.model.table import Column


def noise_used(kind: str, patients: int, seed: int) -> list[bool]:
    cohort, rng = World(kind, tests=6, seed=seed).cohort(patients), np.random.default_rng(seed)
    noise = (
        Column(name="normal", values=rng.normal(100, 15, patients).round()),
        Column(name="skewed", values=rng.lognormal(2, 1, patients).round()),
        Column(name="sign", kind="category", levels=("no", "yes"), values=rng.integers(2, size=patients) * 1.0),
    )
    study = Study(costs=scenario_costs(cohort, "mid"))
    best = optimise(replace(cohort, tests=cohort.tests + noise), study, no_progress, ["best"])["best"]
    return [test.name in best.tests for test in noise]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=30)
    kinds = cycle(kind for kind in KINDS if kind != "noise")
    used = np.array(list(map(noise_used, kinds, cycle((200, 600, 3000)), range(parser.parse_args().runs))))
    print(f"A noise test was used {used.sum()} times in {used.size} (target 1 in 10).")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
