"""A step's bands and branches in words. A cut-off is printed with exactly the digits that are in use."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np

from engine.model.protocol import Bands, Route, Step
from engine.model.table import Measure
from engine.presentation.words import listed, minus

MISSING = "missing"


@dataclass(frozen=True)
class Branch:
    condition: str
    route: Route
    taken_by: tuple[int, ...]  # positions in the step's routes


def cut_text(cut: float) -> str:
    return minus(np.format_float_positional(cut + 0.0, trim="-"))


def _range_text(bands: Bands, first: int, last: int, unit: str) -> str:
    """Of the bands from `first` to `last`."""
    low = cut_text(bands.cuts[first - 1]) if first else ""
    high = cut_text(bands.cuts[last]) if last < len(bands.cuts) else ""
    above, below = ">" if first - 1 in bands.strict else "≥", "≤" if last in bands.strict else "<"
    if low and high:
        text = f"= {low}" if low == high else f"{'> ' if above == '>' else ''}{low} to {below} {high}"
    elif low or high:
        text = f"{above} {low}" if low else f"{below} {high}"
    else:
        return "any value"
    return f"{text} {unit}".strip()


def bands_text(bands: Bands, chosen: tuple[int, ...], measure: Measure) -> str:
    """Of any set of bands, with neighbouring ranges joined."""
    present = [band for band in chosen if band < bands.count]
    if bands.groups:
        parts = [level for band in present for level in bands.groups[band]]
        parts = [f"“{level}”" if _could_mislead(level) else level for level in parts]
    else:
        runs = [[band for _, band in run] for _, run in groupby(enumerate(present), lambda pair: pair[1] - pair[0])]
        parts = [_range_text(bands, run[0], run[-1], measure.unit) for run in runs]
    parts += [MISSING] * (bands.count in chosen)
    return listed(parts, "or", most=len(parts)) if bands.groups else " or ".join(parts)


def _could_mislead(level: str) -> bool:
    return any(joint in level for joint in (" or ", ", ", "; ")) or level.casefold() in (MISSING, "any result")


def total_text(step: Step, zone: int) -> str:
    """Totals are whole, so both ends of a zone can be inclusive."""
    low = minus(str(step.totals[zone - 1])) if zone else ""
    high = minus(str(step.totals[zone] - 1)) if zone < len(step.totals) else ""
    if low and high:
        return f"total {low}" if low == high else f"total {low} to {high}"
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
        condition = "any result" if len(taken_by) == len(step.routes) else bands_text(step.bands, taken_by, measure)
        found.append(Branch(condition, route, taken_by))
    return sorted(found, key=lambda branch: (branch.route != "rule out") + (branch.route == "rule in"))


def points_text(points: int) -> str:
    return minus(f"{points:+}") if points else "0"


def test_title(measure: Measure) -> str:
    return f"{measure.name} = {measure.formula}" if measure.formula else measure.name
