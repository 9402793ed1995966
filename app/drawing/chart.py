"""A chart as vectors, for the page and for saved images. It needs no widget, so any thread may draw it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QPointF, QRectF, Qt

from app.drawing.legend import add_marker, bar_colour, draw_legend, has_markers
from app.drawing.lettering import Face
from app.drawing.picture import Picture, Point, pen, stack
from app.drawing.scales import SPAN_HEIGHT, AxisScale, bar_width, floors, x_scale, y_scale
from app.drawing.theme import DASHES, Theme
from engine.presentation.blocks import Chart, Series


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
