"""What a chart's axes span, and where their ticks stand. The screen and the page share it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

from engine.presentation.blocks import Chart

SPAN_HEIGHT = 0.6  # of a horizontal bar, in rows


@dataclass(frozen=True)
class AxisScale:
    low: float
    high: float
    ticks: tuple[tuple[float, str], ...]

    def share(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)


def x_scale(chart: Chart) -> AxisScale:
    values = [mark.x for mark in chart.marks]
    for series in chart.series:
        values += [*series.x, *series.low, *series.high] if series.form == "span" else series.x
    low, high = _extent(values)
    stacked = any(series.form == "stack" for series in chart.series)
    margin = max((high - low) * 0.04, 0.7 * bar_width(chart) if stacked else 0.0)
    if chart.whole_x:
        margin = min(max(margin, 0.3), 0.9)  # short of a layer that does not exist
    return _ticked(low - margin, high + margin, 10 if chart.whole_x else 6, chart.whole_x)


def y_scale(chart: Chart) -> AxisScale:
    """With names, the first is meant to be at the top."""
    if chart.y_names:
        return AxisScale(-0.6, len(chart.y_names) - 0.4, tuple(enumerate(chart.y_names)))
    values: list[float] = []
    for series, floor in zip(chart.series, floors(chart), strict=True):
        values += [base + y for base, y in zip(floor, series.y, strict=True)]
        values += {"stack": (0.0,), "span": ()}.get(series.form, (*series.low, *series.high))
    low, high = _extent(values)
    margin = (high - low) * 0.06
    stacked = any(series.form == "stack" for series in chart.series)
    return _ticked(low if stacked and low == 0 else low - margin, high + margin, 5, False)


def floors(chart: Chart) -> list[list[float]]:
    """What each point of each series stands on: the earlier stacks for a stack, and zero otherwise."""
    reached: dict[float, float] = {}
    found = []
    for series in chart.series:
        found.append([reached.get(x, 0.0) if series.form == "stack" else 0.0 for x in series.x])
        if series.form == "stack":
            reached.update((x, reached.get(x, 0.0) + y) for x, y in zip(series.x, series.y, strict=True))
    return found


def bar_width(chart: Chart) -> float:
    places = sorted({x for series in chart.series if series.form == "stack" for x in series.x})
    return 0.7 * min((after - before for before, after in pairwise(places)), default=1.0)


def _extent(values: Iterable[float]) -> tuple[float, float]:
    finite = [value for value in values if math.isfinite(value)] or [0.0]
    low, high = min(finite), max(finite)
    if high - low > 1e-9 * max(abs(low), abs(high)):
        return low, high
    reach = abs(low) / 2 or 1.0
    return low - reach, high + reach


def _ticked(low: float, high: float, most: int, whole: bool) -> AxisScale:
    rough = max((high - low) / (most + 1), 1.0 if whole else 0.0)
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    decimals = max(0, -math.floor(math.log10(step) + 1e-9))
    values = (place * step for place in range(math.ceil(low / step), math.floor(high / step) + 1))
    return AxisScale(low, high, tuple((value, f"{value:,.{decimals}f}".replace("-", "−")) for value in values))
