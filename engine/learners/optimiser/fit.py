"""From a cohort to its cheapest card, its cheapest tree, and the better of the two."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

import numpy as np

from engine.learners.optimiser.bins import MISSING, log_likelihood
from engine.learners.optimiser.card.ordering import by_turns
from engine.learners.optimiser.card.search import CardSearch
from engine.learners.optimiser.constraints import Candidate, Evidence, cheapest_within
from engine.learners.optimiser.objective import Objective, objective_of
from engine.learners.optimiser.patients import Patients, binned_patients, draw
from engine.learners.optimiser.plan import Plan
from engine.learners.optimiser.risk_model.smoothing import smoothed
from engine.learners.optimiser.tree.plan import Tree
from engine.learners.optimiser.tree.search import TreeSearch
from engine.model.arrays import Ints
from engine.model.cohort import Cohort
from engine.model.costs import VERDICTS
from engine.model.messages import Progress, part_of
from engine.model.protocol import Protocol
from engine.model.study import Study

METHODS = ("card", "tree", "best")
MOST_TESTS_SEARCHED = 60
# A tree must beat the card by a share of its cost: this, over the root of the number of cases (2% with 100 cases).
NEAR_TIE = 0.2


def optimise(
    cohort: Cohort, study: Study, progress: Progress, methods: Collection[str] = METHODS
) -> dict[str, Protocol]:
    """The protocols asked for, and any that were needed to choose `best`. None depends on what else is asked for."""
    assert study.costs is not None
    drawn, stands_for = draw(cohort, study.seed)
    real = binned_patients(drawn, stands_for, study, part_of(progress, 0, 0.05))
    if not real.binnings or real.rarer < 2:
        verdict = study.costs.cheapest(cohort.positives / len(cohort))
        if real.rarer and study.floors:
            evidence = Evidence(study.floors, real, real, objective_of(study.costs, cohort.tariff, real))
            verdict = VERDICTS[evidence.safest_verdict()]
        return {name: Protocol("test_nobody" if name == "best" else name, (), (), verdict) for name in METHODS}
    sample = smoothed(drawn, real, stands_for, study.seed, part_of(progress, 0.05, 0.4))
    tests = _shortlist(sample, objective_of(study.costs, cohort.tariff, real))
    sample, real = sample.only(tests), real.only(tests)
    evidence = Evidence(study.floors, sample, real, objective_of(study.costs, cohort.tariff, real))

    found: dict[str, Candidate] = {}
    for name, search, done in (("card", CardSearch, 0.4), ("tree", TreeSearch, 0.7)):
        if name in methods or "best" in methods:
            found[name] = cheapest_within(evidence, search(sample, partial(progress, f"Searching for a {name}", done)))
    protocols = {name: _protocol(name, candidate.plan, sample, cohort) for name, candidate in found.items()}
    if "best" in methods:
        handicapped = replace(found["tree"], merit=found["tree"].merit * (1 + NEAR_TIE / real.rarer**0.5))
        best = protocols["tree" if handicapped < found["card"] else "card"]
        protocols["best"] = best if best.steps else replace(best, method="test_nobody")
    return protocols


def _shortlist(sample: Patients, objective: Objective) -> Ints:
    """Of very many tests, those that say most on their own, or most for their price."""
    known = sample.counts[:, :, :MISSING]
    gains = log_likelihood(*known).sum(axis=1) - log_likelihood(*known.sum(axis=2))
    return np.sort(
        by_turns(gains, objective.prices.next_after(()) + objective.complexity_penalty)[:MOST_TESTS_SEARCHED]
    )


def _protocol(method: str, plan: Plan, sample: Patients, cohort: Cohort) -> Protocol:
    if isinstance(plan, Tree) and not plan.split:
        return Protocol(method, (), (), VERDICTS[plan.verdict])
    steps = plan.steps(sample.binnings)
    return Protocol(method, cohort.measures(step.test for step in steps), steps)
