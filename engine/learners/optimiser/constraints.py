"""The cheapest plan that keeps the safety floors.

Each floor caps one kind of fault. A penalty on that fault is raised until the plan found keeps the floor, and lowered
again while it still does (Lagrangian relaxation). Every plan met on the way is judged at the true costs.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from operator import itemgetter

import numpy as np
from scipy.special import expit, logit

from engine.learners.optimiser.objective import Objective, in_units
from engine.learners.optimiser.patients import Patients
from engine.learners.optimiser.plan import Plan, Search
from engine.learners.optimiser.tree.plan import Tree
from engine.model.arrays import Floats
from engine.model.costs import REFER, RULE_IN, RULE_OUT, VERDICTS
from engine.model.study import Floors

MARGIN = 1.645  # standard errors; a one-sided 95% bound
SEARCHES = 3
FIRST_STEP, GROWTH, SHRINKAGE = 0.5, 1.5, 0.6  # of a penalty's logarithm
ADJUSTMENTS = 12  # of the penalties, after each search
HIGHEST_PENALTY = 12.0  # as a natural logarithm


@dataclass(frozen=True, eq=False)
class Cap:
    """At most this share of the patients in some cells may be in the faulty one. Cells are [verdict, is positive]."""

    share: float
    faulty: Floats
    among: Floats


def _cells(verdict: int | slice = slice(None), positive: int | slice = slice(None)) -> Floats:
    cells = np.zeros((len(VERDICTS), 2))
    cells[verdict, positive] = 1
    return cells


def _caps(floors: Floors) -> Iterator[Cap]:
    if floors.min_sensitivity is not None:
        yield Cap(1 - floors.min_sensitivity, _cells(RULE_OUT, 1), _cells(positive=1))
    if floors.min_specificity is not None:
        yield Cap(1 - floors.min_specificity, _cells(RULE_IN, 0), _cells(positive=0))
    if floors.min_npv is not None:
        yield Cap(1 - floors.min_npv, _cells(RULE_OUT, 1), _cells(RULE_OUT))
    if floors.max_referred is not None:
        yield Cap(floors.max_referred, _cells(REFER), _cells())


@dataclass(frozen=True, order=True)
class Candidate:
    """Sorts first those that keep the floors, cheapest first, and then the nearest misses."""

    shortfall: float
    merit: float  # the cost with the plan's complexity penalty
    cost: float = field(compare=False)
    plan: Plan = field(compare=False)
    excess: Floats = field(compare=False)  # over each cap, then over the limit on spending; kept if 0 or less


class Evidence:
    """Judges plans by the risk model's patients and by the real ones."""

    def __init__(
        self, floors: Floors, sample: Patients, real: Patients, objective: Objective, margin: float = MARGIN
    ) -> None:
        self.sample, self.real, self.objective, self.margin = sample, real, objective, margin
        self._patients_per_share = np.count_nonzero(real.shares, axis=1) / real.shares.sum(axis=1)
        self.caps = list(_caps(floors))
        self.budget = None if floors.max_test_cost is None else float(in_units(floors.max_test_cost, objective.unit))

    def evaluate(self, plan: Plan) -> Candidate:
        (smooth, smooth_paid), (real, real_paid) = (self._outcome(plan, s) for s in (self.sample, self.real))
        cost = float((self.objective.losses * smooth).sum() + smooth_paid @ self.sample.weight)
        over_caps = [self._over_cap(cap, smooth, real) for cap in self.caps]
        excess = np.round([*over_caps, self._over_budget(real_paid)], 9)  # a floor that is met exactly is kept
        return Candidate(
            float(excess.clip(0).sum()), cost + self.objective.complexity_penalty * plan.size, cost, plan, excess
        )

    def safest_verdict(self) -> int:
        """The cheapest single verdict for all that keeps the floors, or else the nearest miss."""
        return min(self.objective.verdicts, key=lambda verdict: self.evaluate(Tree(verdict)))

    def penalised(self, penalties: Floats) -> Objective:
        """The objective with a penalty for each cap, and last for spending."""
        losses, shares = self.objective.losses.copy(), self.real.shares.sum(axis=1)
        for cap, penalty in zip(self.caps, penalties, strict=False):
            losses += penalty * (cap.faulty - cap.share * cap.among) / (cap.faulty.max(axis=0) @ shares)
        return replace(self.objective, losses=losses - losses.min(axis=0), price_weight=1 + penalties[-1])

    def _outcome(self, plan: Plan, sample: Patients) -> tuple[Floats, Floats]:
        """Shares by [verdict, is positive], and what each row pays."""
        verdict, paid = plan.endings(sample, self.objective.prices)
        return np.transpose([np.bincount(verdict, side, len(VERDICTS)) for side in sample.shares]), paid

    def _over_cap(self, cap: Cap, smooth: Floats, real: Floats) -> float:
        """The real outcomes are noisy and flatter the plan, the model may be biased: both must agree."""
        modelled, seen = ((table * cap.faulty).sum() / ((table * cap.among).sum() or 1.0) for table in (smooth, real))
        patients = max((real * cap.among).sum(axis=0) @ self._patients_per_share, 1)
        allowed = cap.share
        if 0 < allowed < 1:  # on the scale of log odds, a margin leaves something allowed however few the patients
            allowed = expit(logit(allowed) - self.margin / np.sqrt(patients * allowed * (1 - allowed)))
        return float(max(seen, modelled) - allowed)

    def _over_budget(self, paid: Floats) -> float:
        """As a share of what is spent."""
        mean = paid @ self.real.weight
        if self.budget is None or not mean:
            return 0.0
        error = np.sqrt((paid - mean) ** 2 @ self.real.weight**2)
        return float(1 - self.budget / (mean + self.margin * error))


def cheapest_within(evidence: Evidence, search: Search) -> Candidate:
    """The cheapest plan that keeps the floors, or else the nearest miss."""
    best = evidence.evaluate(search.find(evidence.objective))
    if not best.shortfall:
        return best
    penalties = np.zeros(len(best.excess))
    for attempt in range(SEARCHES):
        if attempt:
            best = min(best, evidence.evaluate(search.find(evidence.penalised(penalties))))
        found, penalties = _adjusted(evidence, search, penalties)
        # A rising penalty can jump from a plan that breaks a floor to testing nobody, past smaller ones that keep it.
        smaller = (plan for share in (0, 0.5, 1) for plan in search.by_size(evidence.penalised(share * penalties)))
        best = min(best, found, *map(evidence.evaluate, smaller))
    return min(best, evidence.evaluate(Tree(evidence.safest_verdict())))


def _adjusted(evidence: Evidence, search: Search, penalties: Floats) -> tuple[Candidate, Floats]:
    """The best plan, and the penalties to go on from. All move at once, in steps that shrink once they turn round."""
    level, step, last_way = np.log1p(penalties), np.full(len(penalties), FIRST_STEP), np.zeros(len(penalties))
    has_turned, tried = np.zeros(len(penalties), dtype=bool), []
    for _ in range(ADJUSTMENTS):
        penalties = np.expm1(level)
        candidate = evidence.evaluate(search.adapt(evidence.penalised(penalties)))
        tried.append((candidate, penalties))
        way = np.where(candidate.excess > 0, 1.0, -1.0 * (level > 0))
        has_turned |= way * last_way < 0
        step, last_way = step * np.select([has_turned, way * last_way > 0], [SHRINKAGE, GROWTH], 1), way
        level = np.clip(level + way * step, 0, HIGHEST_PENALTY)
    best, its_penalties = min(tried, key=itemgetter(0))
    return best, its_penalties if best.shortfall else penalties
