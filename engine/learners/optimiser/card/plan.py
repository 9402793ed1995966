"""A points card, and how it is written down as steps."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import accumulate

import numpy as np

from engine.learners.optimiser.bins import Binning
from engine.learners.optimiser.objective import Path, Prices
from engine.learners.optimiser.patients import Patients
from engine.learners.optimiser.plan import Plan
from engine.model.arrays import Floats, Ints
from engine.model.costs import REFER, RULE_IN, RULE_OUT, VERDICTS
from engine.model.protocol import Route, Step

MOST_TESTS = 9

Points = tuple[Ints, ...]  # by [layer][bin]; none for a missing result
Limits = tuple[tuple[int, int], ...]  # by layer: rule out below the first total, rule in from the second


@dataclass(frozen=True, eq=False)
class Card(Plan):
    """Patients who are still between the limits after the last test are referred."""

    tests: Path
    points: Points
    limits: Limits

    @property
    def size(self) -> int:
        return len(self.tests)

    def endings(self, sample: Patients, prices: Prices) -> tuple[Ints, Floats]:
        verdict, paid = np.full(len(sample), REFER), np.zeros(len(sample))
        for layer, total in enumerate(running_totals(sample, self.tests, self.points)):
            (low, high), waiting = self.limits[layer], verdict == REFER
            paid[waiting] = prices.total(self.tests[: layer + 1])
            verdict[waiting & (total < low)] = RULE_OUT
            verdict[waiting & (total >= high)] = RULE_IN
        return verdict, paid

    def steps(self, binnings: tuple[Binning, ...]) -> tuple[Step, ...]:
        """Leaves out the bands and tests that make no difference, and the zones and layers that nobody can reach."""
        steps: list[Step] = []
        possible, fate = {0}, self._fates()
        for layer, (test, by_bin, (low, high)) in enumerate(zip(self.tests, self.points, self.limits, strict=True)):
            earned = by_bin[: binnings[test].size].tolist()
            effect = {more: tuple(fate(layer, total + more) for total in possible) for more in {0, *earned}}
            smallest = {effect[more]: more for more in sorted(effect, key=lambda more: (abs(more), more), reverse=True)}
            bands, points = binnings[test].merged({bin_: smallest[effect[more]] for bin_, more in enumerate(earned)})
            possible = {total + more for total in possible for more in (*points, 0)}
            going_on = {total for total in possible if low <= total < high}
            is_last = layer + 1 == len(self.tests)
            if not any(points) and going_on == possible and not is_last:
                continue
            zones: list[tuple[int, Route]] = []  # each with its least total
            if min(possible) < low:
                zones.append((min(possible), "rule out"))
            if going_on:
                zones.append((low, "refer" if is_last else len(steps) + 1))
            if max(possible) >= high:
                zones.append((high, "rule in"))
            totals, routes = zip(*zones, strict=True)
            steps.append(Step(binnings[test].column.name, bands, routes, (*points, 0), totals[1:]))
            if not (possible := going_on):
                break
        return tuple(steps)

    def _fates(self) -> Callable[[int, int], int]:
        """A number for each total after a layer, equal for totals that end alike whatever the later results."""
        numbers: dict[tuple[int, ...], int] = {}
        earnable = [np.unique(by_bin).tolist() for by_bin in self.points]

        @cache
        def fate(layer: int, total: int) -> int:
            low, high = self.limits[layer]
            if not low <= total < high:
                return RULE_OUT if total < low else RULE_IN
            if layer + 1 == len(self.tests):
                return REFER
            futures = tuple(fate(layer + 1, total + more) for more in earnable[layer + 1])
            return numbers.setdefault(futures, len(VERDICTS) + len(numbers))

        return fate


def running_totals(sample: Patients, tests: Path, points: Points) -> list[Ints]:
    """By [layer][row]."""
    return list(accumulate(by_bin.take(sample.bins[test]) for test, by_bin in zip(tests, points, strict=True)))
