"""The cheapest plan that keeps the safety floors.

Each floor caps one kind of fault. A multiplier on that fault is raised until the plan found keeps the floor, and
lowered while it still does (Lagrangian relaxation). Every plan met on the way is judged at the true costs.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from operator import itemgetter

import numpy as np
from scipy.special import expit, logit

from engine.learners.optimiser.objective import Objective, in_units
from engine.learners.optimiser.patients import UNDECIDED, Patients
from engine.learners.optimiser.plan import Plan, Search
from engine.learners.optimiser.settings import SETTINGS
from engine.learners.optimiser.tree.plan import Tree
from engine.model.arrays import Flags, Floats, Ints
from engine.model.costs import REFER, RULE_OUT, Differential
from engine.model.study import Floors
from engine.validation.evaluator import alike


@dataclass(frozen=True, eq=False)
class Cap:
    """At most this share of the patients in some cells may be in the faulty ones. Cells are [verdict, diagnosis]."""

    share: float
    faulty: Flags
    among: Flags


def _caps(floors: Floors, differential: Differential) -> Iterator[Cap]:
    verdict, diagnosis = np.meshgrid(*map(np.arange, differential.opens.shape), indexing="ij")
    cleared, ill = verdict == RULE_OUT, diagnosis > 0
    if floors.min_sensitivity is not None:
        yield Cap(1 - floors.min_sensitivity, cleared & ill, ill)
    if floors.min_specificity is not None:
        yield Cap(1 - floors.min_specificity, differential.false_alarms, ~ill)
    if floors.min_npv is not None:
        yield Cap(1 - floors.min_npv, cleared & ill, cleared)
    if floors.max_referred is not None:
        yield Cap(floors.max_referred, verdict == REFER, np.ones_like(ill))
    for name, least in floors.min_sensitivity_of:
        has_it = diagnosis == differential.diagnosis_named(name)
        yield Cap(1 - least, has_it & ~differential.opens, has_it)


@dataclass(frozen=True, order=True)
class Candidate:
    """Sorts first those that keep the floors, cheapest first, and then the nearest misses."""

    shortfall: float
    merit: float  # the cost with the plan's complexity
    cost: float = field(compare=False)
    plan: Plan = field(compare=False)
    excess: Floats = field(compare=False)  # over each cap, then over the limit on spending; kept if 0 or less
    missed: float = field(compare=False)  # the share of all patients whose illness is excluded
    hours: float = field(compare=False)


class Evidence:
    """Judges plans by the risk model's patients and by the real ones."""

    def __init__(
        self,
        floors: Floors,
        patients: Patients,
        real: Patients,
        objective: Objective,
        margin: float = SETTINGS.floor_margin,
    ) -> None:
        self.patients, self.real, self.objective, self.margin = patients, real, objective, margin
        self._floors = floors
        self._patients_per_share = real.sizes / np.maximum(real.shares.sum(axis=1), 1e-12)
        self.caps = list(_caps(floors, objective.differential))
        self.budget = None if floors.max_test_cost is None else float(in_units(floors.max_test_cost, objective.unit))

    def evaluate(self, plan: Plan) -> Candidate:
        smooth, outlay = self.outcome(plan, self.patients)
        money, hours = (outlay * self.patients.weight).sum(axis=1).tolist()
        cost = round(float((self.objective.losses * smooth).sum()) + self.objective.charge((money, hours)), 10)
        excess = np.zeros(1)
        if self.caps or self.budget is not None:
            real, (paid, _) = self.outcome(plan, self.real)
            over_caps = [self._over_cap(cap, smooth, real) for cap in self.caps]
            excess = np.round([*over_caps, self._over_budget(paid)], 9)  # a floor that is met exactly is kept
        # A floor can make every plan far dearer than testing nobody, and a line must then save more in step.
        merit = cost + self.objective.line_penalty * plan.complexity * max(cost, 1)
        missed = smooth[self.objective.differential.misses].sum()
        return Candidate(float(excess.clip(0).sum()), merit, cost, plan, excess, missed, round(hours, 9))

    def recalibrated(self, plan: Plan) -> "Evidence | None":
        """With risks raised at each ending that misses clearly more real cases than the model expects; else None.

        Nudging thins out a small group with several extreme results, and smooth models underrate it.
        """
        patients, real = self.patients, self.real
        verdict, outlay = self._endings(plan, patients)
        ending = alike(verdict, *outlay)[0]
        missed = self.objective.differential.misses[verdict].T * self._patients_per_share[:, None]

        def by_ending(side: Patients) -> Floats:
            rows = slice(len(side))  # the real ones come first among the model's
            return np.round(
                [np.bincount(ending[rows], row, ending.max() + 1) for row in side.shares * missed[:, rows]], 6
            )

        expected, seen = by_ending(patients), by_ending(real)
        clear = seen > expected + SETTINGS.surprise_margin * np.sqrt(expected + 1)
        if not clear.any():
            return None
        shares = patients.shares * np.where(clear, seen / np.maximum(expected, 1e-6), 1)[:, ending]
        shares *= patients.weight / np.maximum(shares.sum(axis=0), 1e-300)
        return Evidence(self._floors, replace(patients, shares=shares), real, self.objective, self.margin)

    def untested(self) -> Candidate:
        """The cheapest single verdict for all that keeps the floors, or else the nearest miss."""
        return min(self.evaluate(Tree(verdict)) for verdict in self.objective.verdicts)

    def penalised(self, multipliers: Floats) -> Objective:
        """The objective with a multiplier for each cap, and last for spending."""
        losses, shares = self.objective.losses.copy(), self.real.shares.sum(axis=1)
        for cap, multiplier in zip(self.caps, multipliers, strict=False):
            losses += multiplier * (cap.faulty - cap.share * cap.among) / (shares[cap.faulty.any(axis=0)].sum() or 1.0)
        losses -= losses.min(axis=0)
        line_penalty = self.objective.line_penalty * max(round((losses * shares).sum(axis=1).min(), 6), 1)
        return replace(self.objective, losses=losses, price_weight=1 + multipliers[-1], line_penalty=line_penalty)

    def outcome(self, plan: Plan, patients: Patients) -> tuple[Floats, Floats]:
        """Shares by [verdict, diagnosis], and the outlay by [money or hours, row]."""
        verdict, outlay = self._endings(plan, patients)
        shares = [np.bincount(verdict, side, len(self.objective.losses)) for side in patients.shares]
        return np.transpose(shares), outlay

    def _endings(self, plan: Plan, patients: Patients) -> tuple[Ints, Floats]:
        """The plan's, or a red flag's where that decides first."""
        verdict, outlay = plan.endings(patients, self.objective)
        if flags := patients.flags:
            decided, first = flags.verdict != UNDECIDED, plan.first_round(self.objective)
            counts = range(len(self.objective.prices.opening) + 1)
            opened = np.transpose([self.objective.prices.of_opening(first, count) for count in counts])
            verdict, outlay = (
                np.where(decided, flags.verdict, verdict),
                np.where(decided, opened[:, flags.rounds], outlay),
            )
        return verdict, outlay

    def _over_cap(self, cap: Cap, smooth: Floats, real: Floats) -> float:
        """The real outcomes are noisy and flatter the plan, the model may be biased: both must agree."""
        modelled, seen = ((table * cap.faulty).sum() / ((table * cap.among).sum() or 1.0) for table in (smooth, real))
        patients = max((real * cap.among * self._patients_per_share).sum(), 1)
        allowed = cap.share
        if 0 < allowed < 1:  # on the scale of log odds, a margin leaves something allowed however few the patients
            allowed = expit(logit(allowed) - self.margin / np.sqrt(patients * allowed * (1 - allowed)))
        return float(max(seen, modelled) - allowed)

    def _over_budget(self, paid: Floats) -> float:
        """As a share of what is spent."""
        mean = (paid * self.real.weight).sum()
        if self.budget is None or not mean:
            return 0.0
        error = np.sqrt(((paid - mean) ** 2 * self.real.weight).sum() / self.real.size)
        return float(1 - self.budget / (mean + self.margin * error))


def cheapest_within(evidence: Evidence, search: Search, free: Plan | None = None) -> tuple[Candidate, Floats]:
    """The cheapest plan that keeps the floors, or else the nearest miss, and the multipliers that led there.

    `free` is what the search has just found without floors, if it has run.
    """
    best = evidence.evaluate(free or search.find(evidence.objective))
    multipliers = np.zeros(len(best.excess))
    if not best.shortfall:
        return best, multipliers
    tried = [(best, multipliers)]
    for attempt in range(SETTINGS.floor_searches):
        if attempt:
            tried.append((evidence.evaluate(search.find(evidence.penalised(multipliers))), multipliers))
        tried.append(_adjusted(evidence, search, multipliers))
        multipliers = tried[-1][1]
        # A multiplier can jump from a plan that breaks a floor to testing nobody, past smaller ones that keep it.
        for share in (0, 0.5, 1) if len(best.excess) > 2 or evidence.budget is not None else (1,):
            smaller = search.smaller(evidence.penalised(share * multipliers), np.inf)
            tried += [(evidence.evaluate(plan), multipliers) for plan in smaller]
    return min([*tried, (evidence.untested(), multipliers)], key=itemgetter(0))


def _adjusted(evidence: Evidence, search: Search, multipliers: Floats) -> tuple[Candidate, Floats]:
    """The best plan, and its multipliers. All move at once, in steps that shrink once they turn round."""
    level, step = np.log1p(multipliers).round(6), np.full(len(multipliers), SETTINGS.first_step)
    last_way, has_turned, tried = np.zeros(len(level)), np.zeros(len(level), dtype=bool), []
    for _ in range(SETTINGS.floor_adjustments):
        multipliers = np.expm1(level).round(6)
        candidate = evidence.evaluate(search.adapt(evidence.penalised(multipliers)))
        tried.append((candidate, multipliers))
        way = np.where(candidate.excess > 0, 1.0, -1.0 * (level > 0))
        has_turned |= way * last_way < 0
        step *= np.select([has_turned, way * last_way > 0], [SETTINGS.step_shrinkage, SETTINGS.step_growth], 1)
        level, last_way = np.clip(level + way * step, 0, SETTINGS.highest_multiplier), way
    return min(tried, key=itemgetter(0))
