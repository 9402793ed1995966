"""A points card, and how it is written down as steps."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from engine.learners.optimiser.plan import Plan
from engine.learners.optimiser.sample import Sample
from engine.learners.optimiser.scales import Scale
from engine.learners.optimiser.stakes import Path, Prices
from engine.model.arrays import Floats, Ints
from engine.model.costs import REFER, RULE_IN, RULE_OUT
from engine.model.protocol import Route, Step

MOST_TESTS = 9

Points = tuple[Ints, ...]  # by [layer][grade]; none for a missing result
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

    def endings(self, sample: Sample, prices: Prices) -> tuple[Ints, Floats]:
        verdict, paid = np.full(len(sample), REFER), np.zeros(len(sample))
        for layer, total in enumerate(running_totals(sample, self.tests, self.points)):
            (low, high), waiting = self.limits[layer], verdict == REFER
            paid[waiting] = prices.total(self.tests[: layer + 1])
            verdict[waiting & (total < low)] = RULE_OUT
            verdict[waiting & (total >= high)] = RULE_IN
        return verdict, paid

    def steps(self, scales: tuple[Scale, ...]) -> tuple[Step, ...]:
        """Leaves out the zones that no total can fall in, and the layers that nobody can reach."""
        steps, possible = [], {0}
        for layer, (test, by_grade, (low, high)) in enumerate(zip(self.tests, self.points, self.limits, strict=True)):
            bands, points = scales[test].merged(dict(enumerate(by_grade[: scales[test].size].tolist())))
            possible = {total + more for total in possible for more in (*points, 0)}
            going_on = {total for total in possible if low <= total < high}
            zones: list[tuple[int, Route]] = []  # each with its least total
            if min(possible) < low:
                zones.append((min(possible), "rule out"))
            if going_on:
                zones.append((low, layer + 1 if layer + 1 < len(self.tests) else "refer"))
            if max(possible) >= high:
                zones.append((high, "rule in"))
            totals, routes = zip(*zones, strict=True)
            steps.append(Step(scales[test].column.name, bands, routes, (*points, 0), totals[1:]))
            if not (possible := going_on):
                break
        return tuple(steps)


def running_totals(sample: Sample, tests: Path, points: Points) -> list[Ints]:
    """By [layer][row]."""
    return list(accumulate(by_grade.take(sample.grades[test]) for test, by_grade in zip(tests, points, strict=True)))
