"""Protocols that cost about as much as the best one, and are simpler, safer or quicker."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from operator import itemgetter

import numpy as np

from engine.learners.optimiser.banding import Banding, bandings_of
from engine.learners.optimiser.constraints import Candidate, Evidence
from engine.learners.optimiser.objective import Objective
from engine.learners.optimiser.patients import WIDTH
from engine.learners.optimiser.plan import Plan, Search
from engine.learners.optimiser.settings import SETTINGS
from engine.model.arrays import Flags, Floats
from engine.model.costs import RULE_OUT

CAUTION = (1.4, 2.0, 3.0)  # multiples of the cost of a missed case


def variants(
    best: Candidate, evidence: Evidence, searches: Sequence[tuple[Search, Objective]], names: Collection[str]
) -> dict[str, Candidate]:
    """Each search comes with the objective that kept the floors, the that of the best plan first."""
    found = {}

    def near(candidates: list[Candidate]) -> list[Candidate]:
        dearest = best.cost * (1 + SETTINGS.near_equal)
        return [
            best,
            *(option for option in candidates if option.cost <= dearest and option.shortfall <= best.shortfall),
        ]

    if "simplest" in names or "quickest" in names:
        plans = (plan for search, objective in searches for plan in search.smaller(objective, SETTINGS.near_equal))
        smaller = near([evidence.evaluate(plan) for plan in plans])
        found["simplest"] = min(smaller, key=lambda option: (round(option.plan.complexity), option.merit))
        quicker = [option for option in smaller if option.hours < best.hours * (1 - SETTINGS.near_equal)]
        found["quickest"] = min(quicker, key=lambda option: (option.hours, option.merit), default=best)
    if "safest" in names:
        safer = []
        for search, objective in searches[:1]:
            for factor in CAUTION:
                losses = objective.losses.copy()
                losses[RULE_OUT, 1] *= factor
                safer.append(evidence.evaluate(search.adapt(replace(objective, losses=losses))))
                if safer[-1] not in near(safer):
                    break
        found["safest"] = min(near(safer), key=lambda option: (round(option.missed, 9), option.merit))
    return found


def plainest(cheapest: Candidate, evidence: Evidence, plans: Iterable[Plan]) -> Candidate:
    """Of the cheapest plan and these ever dearer ones, that with the fewest tests and lines which costs hardly more."""
    dearest = cheapest.cost * (1 + SETTINGS.plain_margin)
    near = takewhile(lambda option: option.cost <= dearest, map(evidence.evaluate, plans))
    return min(
        [cheapest, *(option for option in near if option.shortfall <= cheapest.shortfall)],
        key=lambda option: (len(option.plan.tests), round(option.plan.complexity), option.merit),
    )


def settled(found: Candidate, evidence: Evidence, search: Search) -> Candidate:
    """The plan, changed so that nobody waits for more tests after one result that settles the matter.

    Too few patients have such a result for it to earn its band by cost. It must not have cost the real patients more.
    """
    real, objective = evidence.real.undecided(), evidence.objective

    def real_cost(plan: Plan) -> float:
        shares, outlay = evidence.outcome(plan, real)
        money, hours = (outlay * real.weight).sum(axis=1).tolist()
        return round(float((objective.losses * shares).sum()) + objective.charge((money, hours)), 10)

    for test, banding in enumerate(bandings_of(real)):
        for tails in filter(None, _settling_tails(banding, real.counts[:, test])):
            options, before = [], real_cost(found.plan)
            for beyond, digits in tails:
                plan = search.ruling_in(found.plan, test, beyond, objective)
                if plan and objective.allows(frozenset(plan.tests)) and real_cost(plan) <= before:
                    option = evidence.evaluate(plan)
                    if option.hours < found.hours and option.shortfall <= found.shortfall:
                        options.append((option.cost + objective.line_penalty * SETTINGS.band_penalty * digits, option))
            found = min(options, key=itemgetter(0), default=(0, found))[1]
    return found


def _settling_tails(banding: Banding, counts: Floats) -> Iterator[list[tuple[Flags, float]]]:
    """For each worse end of a test, the runs of outer bins that settle the matter, with their cut-offs' digits."""
    bins, size = np.arange(WIDTH), banding.binning.size
    for end in ("higher", "lower"):
        if banding.shape in (end, "either"):
            tails = np.where(end == "higher", bins >= bins[1:size, None], bins < bins[1:size, None]) & (bins < size)
            negatives, positives = (counts @ tails.T).round(6)
            patients = negatives + positives
            settles = (patients >= SETTINGS.fewest_settled) & (positives >= SETTINGS.settling_share * patients)
            yield list(zip(tails[settles], banding.binning.digits[settles].tolist(), strict=True))
