"""Where a card stops: the totals below which it rules out, and from which it rules in."""

from collections.abc import Sequence

import numpy as np

from engine.learners.optimiser.card.plan import NEVER, Card, Gate, Limits, Points, gates, running_totals
from engine.learners.optimiser.objective import Objective
from engine.learners.optimiser.patients import Patients, rounded
from engine.learners.optimiser.prices import Rounds
from engine.learners.optimiser.settings import SETTINGS
from engine.model.arrays import Flags, Floats, Ints
from engine.model.costs import REFER, RULE_IN, RULE_OUT


class ExitThresholds:
    """Places limits from the last round backwards, comparing each verdict with the cost of going on."""

    def __init__(self, patients: Patients, objective: Objective) -> None:
        self.patients, self.objective = patients, objective
        self.losses = objective.losses_of(patients.shares)  # by [verdict, row]
        if patients.flags:
            np.copyto(self.losses[RULE_OUT], self.losses[REFER], where=patients.flags.never_out)
        self._verdicts = self.losses[[RULE_OUT, RULE_IN]]

    def card(self, rounds: Rounds, points: Points, passes: int = 2) -> tuple[float, Card]:
        """The cost, complexity included, and the card."""
        cost, limits = self.place(rounds, running_totals(self.patients, rounds, points), passes)
        card = Card(rounds, points, limits)
        return round(cost + self.objective.line_penalty * card.complexity, 10), card

    def place(self, rounds: Rounds, totals: Sequence[Ints], passes: int = 1) -> tuple[float, Limits]:
        """No total is negative. The first pass takes everyone to reach every round."""
        prices, by_round = self.objective.added(rounds), gates(self.patients, self.objective, rounds)
        limits: Limits = ()
        for _ in range(passes if len(rounds) > 1 else 1):
            reach, limits = reached(totals, limits, by_round) if limits else None, ()
            ahead = self.losses[REFER].copy()  # each row's cost from here on
            for number in reversed(range(len(rounds))):
                total, gate = totals[number], by_round[number]
                extra = self._verdicts - ahead
                if gate.may_rule_out is not None:
                    extra[0] *= gate.may_rule_out
                if gate.may_rule_in is not None:
                    extra[1] *= gate.may_rule_in
                felt = extra * np.maximum(reach[number], SETTINGS.unreached_weight) if reach and number else extra
                may_stop = rounds[number] and not self.objective.prices.leaves_unread(rounds, number + 1)
                low, high = self._limits(total, felt, not limits) if may_stop else (-NEVER, NEVER)
                limits = ((low, high), *limits)
                if low > -NEVER:
                    ahead += extra[0] * (total < low)
                if high < NEVER:
                    ahead += extra[1] * (total >= high)
                if gate.referred is not None:
                    np.copyto(ahead, self.losses[REFER], where=gate.referred)
                ahead += prices[number] * self.patients.weight
        return float(ahead.sum()) + self.objective.for_the_flagged(rounds[0]), limits

    def _limits(self, total: Ints, extra: Floats, is_last: bool) -> tuple[int, int]:
        """The best two limits, given what ruling each row out, and ruling it in, would cost beyond going on."""
        by_total = np.bincount(total, extra[0]), np.bincount(total, extra[1])
        costs = np.zeros((2, len(by_total[0]) + 1))  # of ruling out below each total, and of ruling in from it
        costs[0, 1:], costs[1, 1:] = by_total[0], -by_total[1]
        costs = costs.cumsum(axis=1)
        # An early exit must earn its line, and the last round does not name a zone that nobody reaches.
        penalty = 1e-9 if is_last else self.objective.line_penalty * SETTINGS.exit_penalty
        costs[0, 0] -= penalty
        costs[1, -1] -= penalty
        low, high = rounded(costs).argmin(axis=1).tolist()
        if low > high or (is_last and not self.objective.may_refer):
            low = high = int(rounded(costs[0] + costs[1]).argmin())
        ends = {0: -NEVER, costs.shape[1] - 1: NEVER}
        return ends.get(low, low), ends.get(high, high)


def reached(totals: Sequence[Ints], limits: Limits, by_round: list[Gate]) -> list[Flags]:
    """By [round][row]."""
    reach = [np.ones(len(totals[0]), dtype=bool)]
    for total, (low, high), gate in zip(totals, limits[:-1], by_round, strict=False):
        reach.append(reach[-1] & gate.going_on(*gate.exits(total, low, high)))
    return reach
