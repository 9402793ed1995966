"""Where a card stops: the totals below which it rules out, and from which it rules in."""

import numpy as np

from engine.learners.optimiser.card.plan import Card, Limits, Points, running_totals
from engine.learners.optimiser.objective import Objective, Path
from engine.learners.optimiser.patients import Patients
from engine.model.arrays import Flags, Floats, Ints
from engine.model.costs import REFER, RULE_IN, RULE_OUT

UNREACHED_WEIGHT = (
    0.02  # that of a row in a layer which it does not reach, so that empty ranges of totals are still decided
)


class ExitThresholds:
    """Places cut-offs from the last layer backwards, comparing each verdict with the cost of going on."""

    def __init__(self, sample: Patients, objective: Objective) -> None:
        self.sample, self.objective = sample, objective
        self.losses = objective.losses @ sample.shares  # by [verdict, row]

    def card(self, tests: Path, points: Points, passes: int = 1) -> tuple[float, Card]:
        """The cost, penalties included, and the card. The first pass takes everyone to reach every layer."""
        totals, prices = running_totals(self.sample, tests, points), self.objective.added(tests)
        limits: Limits = ()
        for _ in range(passes):
            reach, limits, ahead = reached(totals, limits) if limits else None, (), self.losses[REFER]
            for layer, total in reversed(list(enumerate(totals))):
                extra = self.losses[::RULE_IN] - ahead
                if reach:
                    extra *= np.where(reach[layer], 1, UNREACHED_WEIGHT)
                low, high = _limits(total, extra, may_wait=bool(limits) or self.objective.may_refer)
                limits = ((low, high), *limits)
                ahead = np.where(total < low, self.losses[RULE_OUT], ahead)
                np.copyto(ahead, self.losses[RULE_IN], where=total >= high)
                ahead += prices[layer] * self.sample.weight
        return float(ahead.sum()) + self.objective.complexity_penalty * len(tests), Card(tests, points, limits)


def reached(totals: list[Ints], limits: Limits) -> list[Flags]:
    """By [layer][row]."""
    reach = [np.ones(len(totals[0]), dtype=bool)]
    for total, (low, high) in zip(totals, limits[:-1], strict=False):
        reach.append(reach[-1] & (low <= total) & (total < high))
    return reach


def _limits(total: Ints, extra: Floats, may_wait: bool) -> tuple[int, int]:
    """The best two limits, given what ruling each row out, and ruling it in, would cost beyond going on."""
    least = int(total.min())
    place = total - (least - 1)
    ruling_out_below = np.bincount(place, extra[0]).cumsum()
    ruling_in_from = -np.bincount(place, extra[1]).cumsum()
    low, high = int(ruling_out_below.argmin()), int(ruling_in_from.argmin())
    if low > high or not may_wait:
        low = high = int((ruling_out_below + ruling_in_from).argmin())
    return low + least, high + least
