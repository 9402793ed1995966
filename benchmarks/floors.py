"""Whether a 95% sensitivity floor holds on fresh patients, and what keeping it costs.

Run: python -m benchmarks.floors [--runs 6]

Each run learns from a simulated cohort of eight tests with 200 or more positives. Two yardsticks reach the same
sensitivity on the same fresh patients, with no margin:
- "informed" is this optimiser given the true risks of those very patients;
- "ideal" knows the true risks too, and is a lower bound: every result is free to it, and it needs no bands.
With prices the first is the comparison; with free tests, the second.
"""

import argparse
from dataclasses import replace
from itertools import product

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.cohorts import KINDS, World, scenario_costs
from engine.learners.optimiser.card.search import CardSearch
from engine.learners.optimiser.constraints import Evidence, cheapest_within
from engine.learners.optimiser.fit import optimise
from engine.learners.optimiser.objective import objective_of
from engine.learners.optimiser.patients import prepared
from engine.learners.optimiser.tree.search import TreeSearch
from engine.model.arrays import Floats
from engine.model.cohort import Cohort
from engine.model.costs import RULE_OUT, Costs
from engine.model.messages import no_progress
from engine.model.study import Floors, Study
from engine.model.tariff import Tariff
from engine.scoring.pricing import follow

FLOOR = 0.95
FRESH = 15_000
PREVALENCE = 0.3


def informed_cost(fresh: Cohort, risk: Floats, costs: Costs, sensitivity: float) -> float:
    study = Study(costs=costs)
    real = prepared(fresh, study, no_progress).real
    patients = replace(real, shares=np.stack([1 - risk, risk]) / len(risk))
    objective = objective_of(study, fresh, (), patients)
    evidence = Evidence(Floors(min_sensitivity=sensitivity), patients, patients, objective, margin=0)
    searches = (search(patients, patients, lambda: None) for search in (CardSearch, TreeSearch))
    return min(cheapest_within(evidence, search)[0] for search in searches).cost * objective.unit


def ideal_cost(risk: Floats, costs: Costs, sensitivity: float) -> float:
    risk = np.sort(risk)
    missed = np.cumsum(risk)
    cost = costs.false_negative * missed + costs.false_positive * ((1 - risk).sum() - np.cumsum(1 - risk))
    return float(cost[missed <= max((1 - sensitivity) * risk.sum(), risk[0])].min() / len(risk))


def run(kind: str, seed: int, priced: bool) -> tuple[float, float]:
    """The sensitivity on fresh patients, and the cost there as a ratio to the yardstick's."""
    world = World(kind, tests=8, prevalence=PREVALENCE, seed=seed)
    past, (fresh, risk) = world.cohort((750, 1500)[seed % 2]), world.draw(FRESH, seed=1)
    costs = scenario_costs(past, "mid")
    if not priced:
        past, fresh = replace(past, tariff=Tariff()), replace(fresh, tariff=Tariff())
    study = Study(costs=costs, floors=Floors(min_sensitivity=FLOOR))
    paths = follow(optimise(past, study, no_progress)["best"], fresh)
    sensitivity = 1 - risk[paths.verdict == RULE_OUT].sum() / risk.sum()
    cost = (paths.paid + (costs.matrix[paths.verdict].T * [1 - risk, risk]).sum(axis=0)).mean()
    yardstick = informed_cost(fresh, risk, costs, sensitivity) if priced else ideal_cost(risk, costs, sensitivity)
    return sensitivity, cost / yardstick


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=6, help="for each kind of cohort")
    cases = list(product([kind for kind in KINDS if kind != "noise"], range(parser.parse_args().runs)))
    for priced, yardstick in ((True, "informed"), (False, "ideal")):
        results = []
        for kind, seed in cases:
            results.append(run(kind, seed, priced))
            print(f"{kind:12} sensitivity {results[-1][0]:.3f}, cost {results[-1][1]:.3f} of {yardstick}", flush=True)
        sensitivity, ratio = np.transpose(results)
        print(
            f"Held in {(sensitivity >= FLOOR).sum()} of {len(cases)} (target 8 in 10), mean {sensitivity.mean():.3f}."
            f" Cost {ratio.mean():.3f} of {yardstick} (target 1.10), worst {ratio.max():.3f}\n"
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
