"""Where a card stops: the totals below which it rules out, and from which it rules in."""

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
            np.copyto(self.losses[RULE_OUT], self.losses[objective.instead], where=patients.flags.never_out)

    def card(self, rounds: Rounds, points: Points) -> tuple[float, Card]:
        """The cost, complexity included, and the card."""
        cost, limits = self.place(rounds, running_totals(self.patients, rounds, points), passes=2)
        card = Card(rounds, points, limits)
        return round(cost + self.objective.line_penalty * card.complexity, 10), card

    def place(self, rounds: Rounds, totals: list[Ints], passes: int = 1) -> tuple[float, Limits]:
        """The first pass takes everyone to reach every round."""
        prices, by_round = self.objective.added(rounds), gates(self.patients, self.objective, rounds)
        limits: Limits = ()
        for _ in range(passes if len(rounds) > 1 else 1):
            reach, limits, ahead = reached(totals, limits, by_round) if limits else None, (), self.losses[REFER]
            for number in reversed(range(len(rounds))):
                total, gate = totals[number], by_round[number]
                extra_out, extra_in = self.losses[RULE_OUT] - ahead, self.losses[RULE_IN] - ahead
                weight = np.maximum(reach[number], SETTINGS.unreached_weight) if reach and number else None
                for extra, factor in (
                    (extra_out, gate.may_rule_out),
                    (extra_in, gate.may_rule_in),
                    (extra_out, weight),
                    (extra_in, weight),
                ):
                    if factor is not None:
                        extra *= factor
                low, high = self._limits(total, extra_out, extra_in, not limits) if rounds[number] else (-NEVER, NEVER)
                limits = ((low, high), *limits)
                out, ruled_in = gate.exits(total, low, high)
                ahead = np.where(out, self.losses[RULE_OUT], np.where(ruled_in, self.losses[RULE_IN], ahead))
                if gate.referred is not None:
                    np.copyto(ahead, self.losses[REFER], where=gate.referred)
                ahead += prices[number] * self.patients.weight
        return float(ahead.sum()) + self.objective.for_the_flagged(rounds[0]), limits

    def _limits(self, total: Ints, extra_out: Floats, extra_in: Floats, is_last: bool) -> tuple[int, int]:
        """The best two limits, given what ruling each row out, and ruling it in, would cost beyond going on."""
        least = int(total.min())
        place = total - (least - 1)
        out_below, in_from = np.bincount(place, extra_out).cumsum(), -np.bincount(place, extra_in).cumsum()
        if not is_last:  # an early exit must earn its line
            penalty = self.objective.line_penalty * SETTINGS.exit_penalty
            out_below[0] -= penalty
            in_from[-1] -= penalty
        low, high = int(rounded(out_below).argmin()), int(rounded(in_from).argmin())
        if low > high or (is_last and not self.objective.may_refer):
            low = high = int(rounded(out_below + in_from).argmin())
        ends = {0: -NEVER, len(out_below) - 1: NEVER}
        return ends.get(low, low + least), ends.get(high, high + least)


def reached(totals: list[Ints], limits: Limits, by_round: list[Gate]) -> list[Flags]:
    """By [round][row]."""
    reach = [np.ones(len(totals[0]), dtype=bool)]
    for total, (low, high), gate in zip(totals, limits[:-1], by_round, strict=False):
        reach.append(reach[-1] & gate.going_on(*gate.exits(total, low, high)))
    return reach
