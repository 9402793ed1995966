"""A chart as vectors, with its axes and its key, for the page and for saved images. It needs no widget."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainterPath

from app.drawing.picture import Face, Picture, Point, beside, flow, pen, stack
from app.drawing.theme import DASHES, MARKERS, Theme
from engine.presentation.blocks import Chart, Series, Tone

# What a chart's axes span, and where their ticks stand. The screen and the page share it.

SPAN_HEIGHT = 0.6  # of a horizontal bar, in rows


@dataclass(frozen=True)
class AxisScale:
    low: float
    high: float
    ticks: tuple[tuple[float, str], ...]

    def share(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)


def x_scale(chart: Chart) -> AxisScale:
    """The span and the ticks of a chart's horizontal axis."""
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
    """The span and the ticks of a chart's vertical axis. With names, the first is meant to be at the top."""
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
    """The width of a stacked bar, in the units of the horizontal axis."""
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


# Markers, and the key that explains a chart's series.

MOST_MARKERS = 30  # a line through more points goes without
_CORNERS = {
    "s": ((-0.85, -0.85), (0.85, -0.85), (0.85, 0.85), (-0.85, 0.85)),
    "d": ((0, -1.25), (1.1, 0), (0, 1.25), (-1.1, 0)),
    "t": ((-1.15, -0.9), (1.15, -0.9), (0, 1.15)),
    "t1": ((-1.15, 0.9), (1.15, 0.9), (0, -1.15)),
    "t2": ((-0.9, -1.15), (-0.9, 1.15), (1.15, 0)),
    "t3": ((0.9, -1.15), (0.9, 1.15), (-1.15, 0)),
    "star": tuple(
        (reach * math.sin(at * math.pi / 5), -reach * math.cos(at * math.pi / 5))
        for at, reach in enumerate((1.5, 0.65) * 5)
    ),
}


def add_marker(picture: Picture, x: float, y: float, tone: Tone, theme: Theme, radius: float = 3.2) -> None:
    if corners := _CORNERS.get(MARKERS[tone]):
        picture.area(((x + radius * across, y + radius * down) for across, down in corners), theme.colour(tone))
    else:
        circle = QPainterPath()
        circle.addEllipse(QPointF(x, y), radius, radius)
        picture.shape(circle, theme.colour(tone))


def has_markers(series: Series) -> bool:
    return series.form == "points" or (series.form == "line" and len(series.x) <= MOST_MARKERS)


def bar_colour(series: Series, theme: Theme) -> QColor:
    """The colour of a series' bars.

    A span is pale, so that its tick shows. Stacked verdicts differ in lightness, for print in black and white.
    """
    return theme.tint(series.tone, {"rule in": 1.0, "rule out": 0.7}.get(series.tone, 0.45))


def draw_legend(chart: Chart, theme: Theme, width: float, pixels: int = 11) -> Picture:
    """The key to a chart's series; nothing for a single one, which the title and the axes describe."""
    named = [series for series in chart.series if series.name] if len(chart.series) > 1 else []
    face = Face(pixels, theme.ink)
    return flow((beside([_swatch(each, theme), face.set(each.name, width - 30)], 5, 0.5) for each in named), width, 14)


def _swatch(series: Series, theme: Theme) -> Picture:
    picture = Picture(24 if series.form == "line" else 11, 11)
    if series.form in ("stack", "span"):
        picture.box(QRectF(0, 0, 11, 11), bar_colour(series, theme))
    if series.form == "line":
        picture.line([(0, 5.5), (24, 5.5)], pen(theme.colour(series.tone), 1.6, DASHES[series.tone]))
    if has_markers(series):
        add_marker(picture, picture.width / 2, 5.5, series.tone, theme)
    return picture


# The plot.


@dataclass(frozen=True)
class _Frame:
    area: QRectF
    x: AxisScale
    y: AxisScale
    top_down: bool

    def at(self, x: float, y: float) -> Point:
        down = self.y.share(y) if self.top_down else 1 - self.y.share(y)
        return self.area.left() + self.x.share(x) * self.area.width(), self.area.top() + down * self.area.height()

    def between(self, corner: Point, opposite: Point) -> QRectF:
        return QRectF(QPointF(*self.at(*corner)), QPointF(*self.at(*opposite))).normalized()

    def points(self, xs: Sequence[float], ys: Sequence[float]) -> list[Point]:
        return [self.at(x, y) for x, y in zip(xs, ys, strict=True) if math.isfinite(x + y)]


def draw_chart(chart: Chart, theme: Theme, width: float, height: float) -> Picture:
    """The legend and the plot. `height` is that of the plotting area, unless its rows have names and so set it."""
    small, label = Face(10, theme.faint), Face(11, theme.ink)
    across, up = x_scale(chart), y_scale(chart)
    names = [(label if chart.y_names else small).set(text, 0.34 * width, 1) for _, text in up.ticks]
    if chart.y_names:
        height = (len(names) + 0.2) * (max(name.height for name in names) + 6)
    y_label = label.set(chart.y_label, max(height, 120), 0.5).upright()
    left = y_label.width + max((name.width for name in names), default=0) + 12
    top = 4 + (small.set("0").height + 1) * len(chart.marks)
    frame = _Frame(QRectF(left, top, width - left - 8, height), across, up, bool(chart.y_names))
    x_label = label.set(chart.x_label, frame.area.width(), 0.5)
    plot = Picture(width, max(frame.area.bottom() + 21 + x_label.height, y_label.height))
    plot.place(y_label, 0, max(frame.area.center().y(), y_label.height / 2), down=0.5)
    plot.place(x_label, frame.area.center().x(), frame.area.bottom() + 21, 0.5)
    if chart.shaded_from is not None:
        plot.box(frame.between((chart.shaded_from, up.low), (across.high, up.high)), theme.tint("muted"))
    _add_axes(plot, frame, names, theme)
    for series, floor in zip(chart.series, floors(chart), strict=True):
        _add_areas(plot, frame, series, floor, bar_width(chart), theme)
    _add_marks(plot, frame, chart, theme)
    for series in chart.series:
        _add_lines(plot, frame, series, theme)
    return stack([draw_legend(chart, theme, width), plot], 4)


def _add_axes(plot: Picture, frame: _Frame, names: list[Picture], theme: Theme) -> None:
    area = frame.area
    for (value, _), name in zip(frame.y.ticks, names, strict=True):
        y = frame.at(0, value)[1]
        plot.place(name, area.left() - 6, y, 1, 0.5)
        plot.line([(area.left(), y), (area.right(), y)], pen(theme.rule, 0.5))
    plot.line([(area.left(), area.bottom()), (area.right(), area.bottom())], pen(theme.faint, 0.8))
    free = 0.0
    for value, text in frame.x.ticks:
        x, number = frame.at(value, 0)[0], Face(10, theme.faint).set(text)
        plot.line([(x, area.bottom()), (x, area.bottom() + 3)], pen(theme.faint, 0.8))
        if free <= x - number.width / 2 and x + number.width / 2 <= plot.width:
            plot.place(number, x, area.bottom() + 5, 0.5)
            free = x + number.width / 2 + 4


def _add_marks(plot: Picture, frame: _Frame, chart: Chart, theme: Theme) -> None:
    """A label that would run into the one before it goes a line higher."""
    y, free = frame.area.top() - 3, -1.0
    for mark in sorted(chart.marks, key=lambda mark: mark.x):
        x, text = frame.at(mark.x, 0)[0], Face(10, theme.ink).set(mark.label).within(plot.width)
        left = min(max(x - text.width / 2, 0), plot.width - text.width)
        y, free = y - text.height * (left < free), left + text.width + 6
        plot.place(text, left, y, down=1)
        plot.line([(x, frame.area.top() - 3), (x, frame.area.bottom())], pen(theme.faint, 0.9, Qt.PenStyle.DashLine))


def _add_areas(plot: Picture, frame: _Frame, series: Series, floor: list[float], bar: float, theme: Theme) -> None:
    if series.form == "stack":
        for x, y, base in zip(series.x, series.y, floor, strict=True):
            plot.box(frame.between((x - bar / 2, base), (x + bar / 2, base + y)), bar_colour(series, theme))
    elif series.form == "span":
        for y, low, high in zip(series.y, series.low, series.high, strict=True):
            area = frame.between((low, y - SPAN_HEIGHT / 2), (high, y + SPAN_HEIGHT / 2))
            plot.box(area, bar_colour(series, theme))
    elif series.form == "line" and series.low:
        band = theme.colour(series.tone)
        band.setAlphaF(0.13)
        plot.area([*frame.points(series.x, series.low), *reversed(frame.points(series.x, series.high))], band)


def _add_lines(plot: Picture, frame: _Frame, series: Series, theme: Theme) -> None:
    colour = theme.colour(series.tone)
    if series.form == "line":
        plot.line(frame.points(series.x, series.y), pen(colour, 1.6, DASHES[series.tone]))
    elif series.form == "span":
        for x, y in zip(series.x, series.y, strict=True):
            plot.line(frame.points((x, x), (y - SPAN_HEIGHT / 2, y + SPAN_HEIGHT / 2)), pen(colour, 2))
    elif series.form == "points":
        for x, low, high in zip(series.x, series.low, series.high, strict=False):
            plot.line(frame.points((x, x), (low, high)), pen(colour, 0.9))
    if has_markers(series):
        for x, y in frame.points(series.x, series.y):
            add_marker(plot, x, y, series.tone, theme, 4 if series.form == "points" else 2.8)
