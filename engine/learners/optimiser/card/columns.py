"""A card with a column of points for each diagnosis: by how much a verdict must lead, and how it is written down.

Leads are placed from the last round backwards. A verdict must at least share the lead, and the normal one must have it
alone. If referral has no costs, the last round names the leader, or a graver illness that is close behind.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from engine.learners.binning import Binning
from engine.learners.optimiser.card.plan import (
    NEVER,
    CardPlan,
    Exits,
    gates,
    lawful,
    layout_complexity,
    tests_of,
    without,
)
from engine.learners.optimiser.objective import Objective, Rounds
from engine.learners.optimiser.patients import MISSING, Patients, rounded
from engine.learners.optimiser.settings import SETTINGS
from engine.model.arrays import Flags, Floats, Ints
from engine.model.costs import REFER, RULE_OUT, Differential
from engine.model.protocol import Route, Step

Leads = tuple[tuple[int, int], ...]  # verdicts in the order in which they are tried, each with the lead that it needs


@dataclass(frozen=True, eq=False)
class Line:
    """What one test earns."""

    band: Ints  # by bin; that of a missing result comes last
    mix: Floats  # by band, its share of the known results, if all diagnoses were equally common
    cells: Ints  # points by [diagnosis, band]

    @cached_property
    def middling(self) -> Ints:
        """By diagnosis, the points of a missing result."""
        return np.rint(rounded((self.cells * self.mix).sum(axis=1))).astype(np.intp)

    @cached_property
    def by_bin(self) -> Ints:
        """Points by [diagnosis, bin]."""
        return np.column_stack([self.cells, self.middling]).astype(np.int16).take(self.band, axis=1)

    @property
    def complexity(self) -> float:
        """Beyond that of any line. Points that are taken away count for more."""
        return SETTINGS.cell_penalty * (np.count_nonzero(self.cells) + np.count_nonzero(self.cells < 0) / 2)


@dataclass(frozen=True, eq=False)
class Columns:
    lines: dict[int, Line]  # by test
    head_starts: Ints  # by diagnosis

    def totals(self, patients: Patients, rounds: Rounds) -> list[Ints]:
        """By [round][diagnosis, row]."""
        running, totals = self.head_starts[:, None].astype(np.int16).repeat(len(patients), axis=1), []
        for tests in rounds:
            running = sum((self.lines[test].by_bin.take(patients.bins[test], axis=1) for test in tests), running)
            totals.append(running)
        return totals

    def most_gained(self, tests: Sequence[int]) -> Ints:
        """By [diagnosis, other], the most that these lines can add to the lead of the one over the other."""
        gains = (self.lines[test].by_bin[:, None] - self.lines[test].by_bin for test in tests)
        return sum((gain.max(axis=2) for gain in gains), np.zeros((len(self.head_starts),) * 2, dtype=np.intp))


def leads_of(totals: Ints, differential: Differential) -> Ints:
    """By [verdict, row], the lead of each verdict, given totals by [diagnosis, row]. That of a referral is 0."""
    first, second = np.maximum(totals[0], totals[1]), np.minimum(totals[0], totals[1])
    for total in totals[2:]:
        first, second = np.maximum(first, total), np.maximum(second, np.minimum(first, total))
    leads = np.zeros((len(differential.verdicts), totals.shape[1]), dtype=totals.dtype)
    leads[differential.naming] = totals - first + (totals == first) * (first - second)
    for group in range(len(totals) + 1, len(leads)):
        leads[group] = totals[differential.opens[group]].max(axis=0) - totals[~differential.opens[group]].max(axis=0)
    return leads


def first_to_lead(leads: Ints, needed: Leads, otherwise: int) -> Ints:
    """Each row's verdict, given its leads by [verdict, row]."""
    verdicts = np.full(leads.shape[1], otherwise)
    for verdict, by in reversed(needed):
        verdicts[leads[verdict] >= by] = verdict
    return verdicts


@dataclass(frozen=True, eq=False)
class ColumnCard(CardPlan[Columns]):
    """After each round it gives the first verdict that leads by enough, or else goes on."""

    leads: tuple[Leads, ...]  # by round
    otherwise: int  # the verdict if none leads by enough after the last

    @property
    def complexity(self) -> float:
        lines = (self.points.lines[test].complexity for test in self.tests)
        return layout_complexity(self.rounds, sum(map(len, self.leads[:-1]))) + sum(lines)

    def strength(self, test: int) -> int:
        return int(np.ptp(self.points.lines[test].cells, axis=1).max())

    def stops_after(self, number: int) -> bool:
        return bool(self.leads[number])

    def stops(self, patients: Patients, objective: Objective) -> tuple[Ints, Ints]:
        verdict, last_round = np.full(len(patients), REFER), np.zeros(len(patients), dtype=np.intp)
        going_on = np.ones(len(patients), dtype=bool)
        totals, by_round = self.points.totals(patients, self.rounds), gates(patients, objective, self.rounds)
        for number, (needed, gate) in enumerate(zip(self.leads, by_round, strict=True)):
            last_round[going_on] = number
            otherwise = self.otherwise if number == len(self.rounds) - 1 else REFER
            given = patients.withheld(
                first_to_lead(leads_of(totals[number], objective.differential), needed, otherwise)
            )
            leaving = going_on & (given != REFER) & (True if gate.may_rule_in is None else gate.may_rule_in)
            np.copyto(verdict, given, where=leaving)
            going_on &= gate.going_on(leaving, leaving)
        return verdict, last_round

    def keeping(self, taken: set[tuple[int, int]]) -> Self:
        early = (tuple(lead for lead in leads if (at, lead[0]) in taken) for at, leads in enumerate(self.leads[:-1]))
        return replace(self, leads=(*early, self.leads[-1]))

    def steps(self, binnings: tuple[Binning, ...], objective: Objective) -> tuple[Step, ...]:
        steps: list[Step] = []
        names, head_starts = objective.differential.verdicts, self.points.head_starts
        for number, tests in enumerate(self.rounds):
            for test in tests:
                by_bin = self.points.lines[test].by_bin.copy()
                by_bin[:, MISSING] *= objective.no_result != "refer"
                if not steps:  # only their differences matter, so the commonest head start is none
                    values, counts = np.unique(head_starts, return_counts=True)
                    by_bin += head_starts[:, None] - values[counts.argmax()]
                earned = list(map(tuple, by_bin.T.tolist()))
                bands, points = binnings[test].merged(dict(enumerate(earned[: binnings[test].size])))
                columns = tuple(column if any(column) else () for column in zip(*points, earned[MISSING], strict=True))
                needed = self.leads[number] if test == tests[-1] else ()
                onward: Route = names[self.otherwise] if test == self.tests[-1] else len(steps) + 1
                routes, leads = (*(names[verdict] for verdict, _ in needed), onward), tuple(by for _, by in needed)
                rounds = self.ordered_in(number, objective) if test == tests[0] else ()
                steps.append(Step(binnings[test].name, bands, routes, rounds=rounds, columns=columns, leads=leads))
        return tuple(steps)


class LeadThresholds(Exits[Columns]):
    """Places leads from the last round backwards, comparing each verdict with the cost of what would follow it.

    A verdict must at least share the lead, and the normal one must have it alone. If the last round may not refer, it
    names the leader, or a graver illness that is close behind.
    """

    def __init__(self, patients: Patients, objective: Objective) -> None:
        super().__init__(patients, objective)
        differential = objective.differential
        gravity = rounded(objective.stakes)
        gravity[0] *= not differential.has_normal
        self._singles = differential.naming[np.lexsort((-np.arange(len(gravity)), -gravity))].tolist()
        self._groups = list(range(len(gravity) + 1, len(differential.verdicts)))
        self._least = np.zeros(len(differential.verdicts), dtype=np.intp)
        self._least[RULE_OUT] = differential.has_normal
        self.otherwise = REFER if objective.may_refer else self._singles[-1]

    def card(self, rounds: Rounds, points: Columns, passes: int = 2) -> tuple[float, ColumnCard]:
        leads = [leads_of(totals, self.objective.differential) for totals in points.totals(self.patients, rounds)]
        cost, needed = self.place(rounds, leads, passes, points)
        ahead = points.most_gained(tests_of(rounds)) + points.head_starts[:, None] - points.head_starts
        opens = self.objective.differential.opens
        within_reach = tuple(
            (at, by) for at, by in needed[-1] if ahead[opens[at]][:, ~opens[at]].min(axis=1).max() >= by
        )
        card = ColumnCard(rounds, points, (*needed[:-1], within_reach), self.otherwise)
        return round(cost + self.objective.line_penalty * card.complexity, 10), card

    def tidied(self, rounds: Rounds, points: Columns, passes: int = 2) -> tuple[float, ColumnCard] | None:
        idle = [test for test, line in points.lines.items() if not np.diff(line.cells - line.cells[0]).any()]
        rounds = lawful(without(rounds, idle), self.objective)
        if not (lines := {test: points.lines[test] for test in tests_of(rounds)}):
            return None
        dropped = (line.middling for test, line in points.lines.items() if test not in lines)
        return self.card(rounds, Columns(lines, sum(dropped, points.head_starts)), passes)

    def place(
        self, rounds: Rounds, leads: Sequence[Ints], passes: int = 1, points: Columns | None = None
    ) -> tuple[float, tuple[Leads, ...]]:
        """The cost and the leads needed in each round, given the rows' leads by [round][verdict, row].

        The first pass takes everyone to reach every round. Only with the points can it see to the given directions.
        """
        prices, by_round = self.objective.added(rounds), gates(self.patients, self.objective, rounds)
        needed: tuple[Leads, ...] = ()
        for _ in range(passes if len(rounds) > 1 else 1):
            reach = [np.ones(len(self.patients), dtype=bool)]
            for lead, earlier, gate in zip(leads, needed[:-1], by_round, strict=False):
                leaving = self.patients.withheld(first_to_lead(lead, earlier, REFER)) != REFER
                leaving &= True if gate.may_rule_in is None else gate.may_rule_in
                reach.append(reach[-1] & gate.going_on(leaving, leaving))
            needed, ahead = (), self.losses[REFER]  # each row's cost from here on
            for number in reversed(range(len(rounds))):
                gate, here = by_round[number], Leads()
                if rounds[number] and not self.objective.prices.leaves_unread(rounds, number + 1):
                    felt = np.maximum(reach[min(number, len(reach) - 1)], SETTINGS.unreached_weight)
                    felt *= True if gate.may_rule_in is None else gate.may_rule_in
                    least = self._least_for_directions(rounds, needed, points) if points and needed else self._least
                    here, decided = self._round(leads[number], ahead, felt, least, is_last=not needed)
                    ahead = decided if gate.may_rule_in is None else np.where(gate.may_rule_in, decided, ahead)
                if gate.referred is not None:
                    ahead = np.where(gate.referred, self.losses[REFER], ahead)
                needed, ahead = (here, *needed), ahead + prices[number] * self.patients.weight
        return float(ahead.sum()) + self.objective.for_the_flagged(rounds[0]), needed

    def _round(self, leads: Ints, onward: Floats, felt: Floats, least: Ints, is_last: bool) -> tuple[Leads, Floats]:
        """One round's leads, and each row's cost from then on. Each is moved in turn to where it costs least."""
        flags, opens = self.patients.flags, self.objective.differential.opens
        must_name = is_last and self.otherwise != REFER
        order = [
            at for at in (*self._singles, *self._groups) if not (must_name and opens[at, opens[self.otherwise]].any())
        ]
        needed = np.full(len(order), 0 if must_name else NEVER)
        # An early exit must earn its line, and the last round does not name a verdict that nobody gets.
        penalty = 1e-9 if is_last else self.objective.line_penalty * SETTINGS.exit_penalty
        for sweep in range(2 if self._groups else 1):
            taken = np.logical_or.accumulate(leads[order] >= needed[:, None]) if must_name or sweep else None
            ahead = self.losses[self.otherwise] if must_name else onward
            for at, verdict in reversed(list(enumerate(order))):
                loss = self.losses[verdict]
                if flags and verdict in self.objective.guarded:
                    loss = np.where(flags.forbidden[verdict], onward, loss)
                extra = (loss - ahead) * (felt if taken is None or not at else felt * ~taken[at - 1])
                lowest, may_rise = int(least[verdict]), True
                if must_name:  # whoever leads must keep some verdict that leaves it open
                    others = [other for other, by in zip(order, needed, strict=True) if by <= 0 and other != verdict]
                    is_single = verdict in self._singles
                    lowest = min(int(leads[verdict].min()), 0) if is_single else 0
                    may_rise = bool((sweep or is_single) and (opens[others].any(axis=0) >= opens[verdict]).all())
                needed[at] = _cheapest_lead(leads[verdict], extra, lowest, penalty if may_rise else None)
                if needed[at] < NEVER:
                    ahead = np.where(leads[verdict] >= needed[at], loss, ahead)
        return tuple((verdict, by) for verdict, by in zip(order, needed.tolist(), strict=True) if by < NEVER), ahead

    def _least_for_directions(self, rounds: Rounds, later: tuple[Leads, ...], points: Columns) -> Ints:
        """By verdict, the least lead in the round before the `later` ones that keeps the given directions.

        A worse result may give a rival points, and so send the patient on. No later round may then call them normal.
        """
        done, opens = len(rounds) - len(later), self.objective.differential.opens
        directed = [test for test in tests_of(rounds[:done]) if self.patients.binnings[test].is_directed]
        if not directed:
            return self._least
        rising: Flags = np.any([np.diff(points.lines[test].cells).any(axis=1) for test in directed], axis=0)
        has_rival = (rising & ~opens)[:, 1:].any(axis=1)
        least = self._least.copy()
        for end, needed in enumerate(later, done + 1):
            clears_from = 1 if end == len(rounds) and self.otherwise == RULE_OUT else dict(needed).get(RULE_OUT)
            if clears_from is not None:
                regained = (points.most_gained(tests_of(rounds[done:end]))[0] * opens).max(axis=1)
                least = np.maximum(least, np.where(opens[:, 0], NEVER, has_rival * (regained - clears_from + 1)))
        least[RULE_OUT] = self._least[RULE_OUT]
        return least


def _cheapest_lead(leads: Ints, extra: Floats, lowest: int, penalty: float | None) -> int:
    """The lead from which a verdict is best given, from what that would cost each row beyond what follows.

    It is NEVER if that does not save the penalty. Without a penalty, it is at most 0. A tie goes to the higher lead.
    """
    by_lead = np.bincount(np.maximum(leads - lowest + 1, 0), extra, max(2 - lowest, 2))[1:]
    costs = rounded(by_lead[::-1].cumsum()[0 if penalty is not None else lowest - 1 :])
    best = int(costs.argmin())
    return NEVER if penalty is not None and costs[best] > -penalty else lowest + len(costs) - 1 - best
