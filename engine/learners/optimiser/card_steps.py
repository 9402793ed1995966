"""Writing a card down as a protocol's steps."""

import numpy as np

from engine.learners.optimiser.cutoffs import Card
from engine.learners.optimiser.scales import Scale
from engine.model.arrays import Ints
from engine.model.protocol import Bands, Route, Step


def banded(scale: Scale, by_grade: Ints) -> tuple[Bands, tuple[int, ...]]:
    """The fewest bands that give each grade its points, and their points. A missing result gets none."""
    by_grade = by_grade[: scale.size]
    if scale.ordered:
        band_of = np.cumsum(np.diff(by_grade, prepend=by_grade[0]) != 0)
    else:
        band_of = np.unique(by_grade, return_inverse=True)[1]
    first_grades = np.unique(band_of, return_index=True)[1]
    return scale.bands(band_of), (*by_grade[first_grades].tolist(), 0)


def card_steps(card: Card, scales: tuple[Scale, ...], may_refer: bool) -> tuple[Step, ...]:
    """Leaves out the zones that no total can fall in, and the layers that nobody can reach."""
    steps, possible = [], {0}
    for layer, (test, by_grade, (low, high)) in enumerate(zip(card.tests, card.points, card.limits, strict=True)):
        bands, points = banded(scales[test], by_grade)
        possible = {total + more for total in possible for more in points}
        going_on = {total for total in possible if low <= total < high}
        zones: list[tuple[int, Route]] = []  # each with its least total
        if min(possible) < low:
            zones.append((min(possible), "rule out"))
        if going_on:
            zones.append((low, layer + 1 if layer + 1 < len(card.tests) else "refer"))
        if max(possible) >= high:
            zones.append((high, "rule in"))
        totals, routes = zip(*zones, strict=True)
        steps.append(Step(scales[test].column.name, bands, routes, points, totals[1:]))
        if not (possible := going_on):
            break
    return tuple(steps)
