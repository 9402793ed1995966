"""With shuffled outcomes no test can pay, so the held-out cost should be that of testing nobody.

Run: python -m benchmarks.shuffled
"""

from dataclasses import replace
from itertools import product

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.cohorts import SCENARIOS, World, nobody_cost, scenario_costs
from engine.learners.optimiser.fit import optimise
from engine.model.cohort import Cohort
from engine.model.costs import Costs
from engine.model.messages import no_progress
from engine.model.study import Study
from engine.scoring.pricing import follow, harms
from engine.validation.cross import splits

PREVALENCE = 0.3
EVEN = Costs(false_positive=300, false_negative=700)  # both verdicts cost the same, so any noise looks like a gain


def headline(cohort: Cohort, costs: Costs) -> float:
    total = 0.0
    for learn, evaluator in splits(cohort, 5, 0):
        unseen = cohort.take(evaluator)
        paths = follow(optimise(cohort.take(learn), Study(costs=costs), no_progress)["best"], unseen)
        total += (paths.paid + harms(paths.verdict, unseen.positive, costs)).sum()
    return total / len(cohort) / nobody_cost(cohort, costs)


def main() -> None:
    ratios = []
    for seed, (patients, tests) in enumerate(product((150, 600), (15, 120, 300))):
        cohort = World(tests=tests, prevalence=PREVALENCE, seed=seed).cohort(patients)
        cohort = replace(cohort, outcomes=np.random.default_rng(seed).permutation(cohort.diagnosis))
        row = {name: headline(cohort, scenario_costs(cohort, name)) for name in SCENARIOS}
        row["even"] = headline(cohort, EVEN)
        ratios += row.values()
        print(f"{patients} patients, {tests} tests:", *(f"{name} {ratio:.3f}" for name, ratio in row.items()))
    print(f"Mean {np.mean(ratios):.3f} (target 0.95 to 1.10), from {min(ratios):.3f} to {max(ratios):.3f}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
