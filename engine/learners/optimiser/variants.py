"""Protocols that cost about as much as the best one, and are simpler, safer or quicker."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from engine.learners.optimiser.constraints import Candidate, Evidence
from engine.learners.optimiser.objective import Objective
from engine.learners.optimiser.plan import Search
from engine.learners.optimiser.settings import SETTINGS
from engine.model.costs import RULE_OUT

CAUTION = (1.4, 2.0, 3.0)  # multiples of the cost of a missed case


def variants(
    best: Candidate, evidence: Evidence, searches: Sequence[tuple[Search, Objective]], names: Collection[str]
) -> dict[str, Candidate]:
    """Each search comes with the objective that kept the floors, the best plan's own first."""
    found = {}

    def near(candidates: list[Candidate]) -> list[Candidate]:
        dearest = best.cost * (1 + SETTINGS.near_equal)
        return [best, *(own for own in candidates if own.cost <= dearest and own.shortfall <= best.shortfall)]

    if "simplest" in names or "quickest" in names:
        plans = (plan for search, objective in searches for plan in search.smaller(objective, SETTINGS.near_equal))
        smaller = near([evidence.evaluate(plan) for plan in plans])
        found["simplest"] = min(smaller, key=lambda own: (round(own.plan.complexity), own.merit))
        quicker = [own for own in smaller if own.hours < best.hours * (1 - SETTINGS.near_equal)]
        found["quickest"] = min(quicker, key=lambda own: (own.hours, own.merit), default=best)
    if "safest" in names:
        safer = []
        for search, objective in searches[:1]:
            for factor in CAUTION:
                losses = objective.losses.copy()
                losses[RULE_OUT, 1] *= factor
                safer.append(evidence.evaluate(search.adapt(replace(objective, losses=losses))))
                if safer[-1] not in near(safer):
                    break
        found["safest"] = min(near(safer), key=lambda own: (round(own.missed, 9), own.merit))
    return found
