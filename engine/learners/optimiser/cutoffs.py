"""Where a card stops: the totals below which it rules out, and from which it rules in."""

from dataclasses import dataclass

import numpy as np

from engine.learners.optimiser.sample import Sample
from engine.learners.optimiser.stakes import Path, Stakes
from engine.model.arrays import Floats, Ints
from engine.model.costs import REFER, RULE_IN, RULE_OUT

GONE = 0.02  # the say that a row keeps in layers that it does not reach, so that empty ranges are decided sensibly


@dataclass(frozen=True, eq=False)
class Card:
    tests: Path
    points: tuple[Ints, ...]  # by [layer][grade]
    limits: tuple[tuple[int, int], ...]  # by layer: rule out below the first, rule in from the second
    cost: float


def running_totals(sample: Sample, tests: Path, points: tuple[Ints, ...]) -> list[Ints]:
    totals = [points[0].take(sample.grades[tests[0]])]
    for test, by_grade in zip(tests[1:], points[1:], strict=True):
        totals.append(totals[-1] + by_grade.take(sample.grades[test]))
    return totals


class Stopper:
    """Places cut-offs from the last layer backwards, comparing each verdict with the cost of going on."""

    def __init__(self, sample: Sample, stakes: Stakes) -> None:
        self.sample, self.stakes = sample, stakes
        self.losses = stakes.losses @ sample.shares  # by [verdict, row]

    def card(self, tests: Path, points: tuple[Ints, ...], passes: int = 1) -> Card:
        """The first pass takes every patient to reach every layer; later ones know who does."""
        totals = running_totals(self.sample, tests, points)
        prices = np.diff([self.stakes.price(tests[:layer]) for layer in range(len(tests) + 1)])
        limits: list[tuple[int, int]] = []
        for _ in range(passes):
            say = self.reach(totals, limits) if limits else None
            limits, ahead = [], self.losses[REFER]
            for layer in reversed(range(len(tests))):
                may_wait = layer < len(tests) - 1 or self.stakes.may_refer
                low, high = self._limits(totals[layer], ahead, None if say is None else say[layer], may_wait)
                limits.insert(0, (low, high))
                ahead = np.where(totals[layer] < low, self.losses[RULE_OUT], ahead)
                ahead = np.where(totals[layer] >= high, self.losses[RULE_IN], ahead)
                ahead += prices[layer] * self.sample.weight
        return Card(tests, points, tuple(limits), float(ahead.sum()))

    def reach(self, totals: list[Ints], limits: list[tuple[int, int]] | tuple[tuple[int, int], ...]) -> list[Floats]:
        """By [layer][row]: 1 if the row reaches the layer, else GONE. One more entry is for those left at the end."""
        reach = [np.ones(len(self.sample))]
        for total, (low, high) in zip(totals, limits, strict=True):
            reach.append(np.where((low <= total) & (total < high), reach[-1], GONE))
        return reach

    def _limits(self, total: Ints, ahead: Floats, say: Floats | None, may_wait: bool) -> tuple[int, int]:
        least = int(total.min())
        place = total - least + 1
        extra = self.losses[::2] - ahead
        if say is not None:
            extra *= say
        ruling_out = np.bincount(place, extra[0]).cumsum()
        ruling_in = -np.bincount(place, extra[1]).cumsum()
        low, high = int(ruling_out.argmin()), int(ruling_in.argmin())
        if low > high or not may_wait:
            low = high = int((ruling_out + ruling_in).argmin())
        return low + least, high + least
