"""A step's bands and branches in words. A cut-off is printed with exactly the digits that are in use."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from engine.model.protocol import Bands, Protocol, Route, Step
from engine.model.table import YES_NO, Column, Measure, number_text
from engine.presentation.words import listed, minus

MISSING, ANY = "missing", "any result"
MOST_LEVELS, MOST_OF_MANY = 20, 3  # of a test with more values than the first, no more than the second are listed


@dataclass(frozen=True)
class Branch:
    condition: str
    route: Route
    taken_by: tuple[int, ...]  # positions in the step's routes


def cut_text(cut: float) -> str:
    return minus(np.format_float_positional(cut + 0.0, trim="-"))


def is_yes_no(measure: Measure) -> bool:
    return measure.kind == "number" and measure.value_names[:2] == YES_NO


def value_name(value: float, measure: Measure) -> str:
    """What the ward calls this number, if anything."""
    return dict(measure.value_names).get(number_text(value), "")


def level_text(level: str, measure: Measure) -> str:
    """With its own spelling too, if another level has been given the same name."""
    names = {own: dict(measure.value_names).get(own) or own for own in (*measure.levels, level)}
    name = names[level] if list(names.values()).count(names[level]) == 1 else f"{names[level]} ({level})"
    could_mislead = any(joint in name for joint in (" or ", ", ", "; ")) or name.casefold() in (MISSING, ANY)
    return f"“{name}”" if could_mislead else name


def level_names(levels: Sequence[str], measure: Measure) -> list[str]:
    """What to print for these values of a category. A long list might identify patients, and is only counted."""
    if len(measure.levels) > MOST_LEVELS and len(levels) > MOST_OF_MANY:
        first, last = (level_text(level, measure) for level in (levels[0], levels[-1]))
        is_run = measure.ordered and tuple(levels) == measure.levels[measure.levels.index(levels[0]) :][: len(levels)]
        return [f"{first} to {last}" if is_run else f"one of {len(levels)} values (see rules.csv)"]
    return [level_text(level, measure) for level in levels]


def _whole_range(bands: Bands, first: int, last: int, measure: Measure) -> range | None:
    """The whole numbers in these bands, if both ends are closed and a fraction would count as the number below it."""
    if measure.decimals or not first or last == len(bands.cuts) or first - 1 in bands.strict:
        return None
    low, high = bands.cuts[first - 1], bands.cuts[last]
    return None if low % 1 or high % 1 else range(int(low), int(high) + (last in bands.strict))


def leaves_gaps(bands: Bands, measure: Measure) -> bool:
    """Whether a result with decimals could fall between two bands as they are written."""
    return any(_whole_range(bands, band, band, measure) for band in range(len(bands.cuts)))


def _range_text(bands: Bands, first: int, last: int, measure: Measure, unit: str) -> str:
    """Of the bands from `first` to `last`."""
    named = sorted({float(own) for own, _ in measure.value_names if re.fullmatch(r"-?\d+(\.\d+)?", own)})
    inside = (value for value in named if first <= np.searchsorted(bands.edges, value, side="right") <= last)
    names = list(filter(None, (value_name(value, measure) for value in inside)))
    whole = _whole_range(bands, first, last, measure)
    if names and (is_yes_no(measure) or (whole and whole.stop - whole.start == len(names))):
        return listed(names, "or", most=len(names))
    low = cut_text(bands.cuts[first - 1]) if first else ""
    high = cut_text(bands.cuts[last]) if last < len(bands.cuts) else ""
    above, below = ">" if first - 1 in bands.strict else "≥", "≤" if last in bands.strict else "<"
    if whole:
        text = _span(whole[0], whole[-1])
    elif low and high:
        text = f"= {low}" if low == high else f"{'> ' if above == '>' else ''}{low} to {below} {high}"
    elif low or high:
        text = f"{above} {low}" if low else f"{below} {high}"
    else:
        return "any value"
    return f"{text} {unit}".strip() + (f" ({', '.join(names)})" if names else "")


def _span(low: int, high: int) -> str:
    return cut_text(low) if low == high else f"{cut_text(low)}{' to ' if low < 0 else '–'}{cut_text(high)}"


def bands_text(bands: Bands, chosen: tuple[int, ...], measure: Measure, with_unit: bool = True) -> str:
    """Of any set of bands, with neighbouring ranges joined."""
    present = [band for band in chosen if band < bands.count]
    if bands.groups:
        levels = [level for band in present for level in bands.groups[band]]
        if measure.ordered and set(levels) <= set(measure.levels):
            levels.sort(key=measure.levels.index)
        parts = level_names(levels, measure)
    else:
        runs = [[band for _, band in run] for _, run in groupby(enumerate(present), lambda pair: pair[1] - pair[0])]
        parts = [_range_text(bands, run[0], run[-1], measure, measure.unit if with_unit else "") for run in runs]
    parts += [MISSING] * (bands.count in chosen)
    return listed(parts, "or", most=len(parts)) if bands.groups else " or ".join(parts)


def total_text(step: Step, zone: int) -> str:
    """Totals are whole, so both ends of a zone can be inclusive."""
    low = minus(str(step.totals[zone - 1])) if zone else ""
    high = minus(str(step.totals[zone] - 1)) if zone < len(step.totals) else ""
    if low and high:
        return f"total {_span(step.totals[zone - 1], step.totals[zone] - 1)}"
    return f"total ≥ {low}" if low else f"total ≤ {high}" if high else "everyone"


def branches(step: Step, measure: Measure, joined: bool = True) -> list[Branch]:
    """If joined, bands with one route make one branch, with rule-out first and rule-in last."""
    if step.points:
        return [Branch(total_text(step, zone), route, (zone,)) for zone, route in enumerate(step.routes)]
    if not joined:
        return [Branch(bands_text(step.bands, (i,), measure), route, (i,)) for i, route in enumerate(step.routes)]
    found = []
    for route in dict.fromkeys(step.routes):
        taken_by = tuple(band for band, own in enumerate(step.routes) if own == route)
        condition = ANY if len(taken_by) == len(step.routes) else bands_text(step.bands, taken_by, measure)
        found.append(Branch(condition, route, taken_by))
    return sorted(found, key=lambda branch: (branch.route != "rule out") + (branch.route == "rule in"))


def open_branches(protocol: Protocol, position: int) -> list[Branch]:
    """Without those that an earlier look at the same test has excluded."""
    step = protocol.steps[position]
    measure = protocol.measure(step.test)
    earlier: list[tuple[Step, int]] = []  # each with the step that it led to
    while (parent := protocol.parents[position]) >= 0:
        if protocol.steps[parent].test == step.test and not protocol.steps[parent].points:
            earlier.append((protocol.steps[parent], position))
        position = parent
    if step.points or not earlier:
        return branches(step, measure)
    edges = [edge for own in (step, *(own for own, _ in earlier)) for edge in own.bands.edges]
    results = [np.nan, *(range(len(measure.levels)) or (-np.inf, *edges))]
    column = Column(name=step.test, levels=measure.levels, values=np.array(results, dtype=float))
    arrives = [[own.routes[band] == led_to for band in own.bands.place(column)] for own, led_to in earlier]
    possible = set(step.bands.place(column)[np.all(arrives, axis=0)].tolist())
    ways = ((way.route, tuple(band for band in way.taken_by if band in possible)) for way in branches(step, measure))
    return [Branch(bands_text(step.bands, bands, measure), route, bands) for route, bands in ways if bands]


def points_text(points: int) -> str:
    return minus(f"{points:+}") if points else "0"
