"""A chart on the screen, whose points answer to the mouse and the keyboard."""

import math
from dataclasses import dataclass

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QWheelEvent
from PySide6.QtWidgets import QWidget

from app.drawing.chart import SPAN_HEIGHT, bar_colour, bar_width, floors, has_markers, x_scale, y_scale
from app.drawing.theme import DASHES, MARKERS, Theme, font
from engine.presentation.blocks import Chart, Series

REACH = 36  # pixels, within which a point answers to the mouse
NAME_WIDTH = 280


@dataclass(frozen=True)
class Spot:
    """Something to point at: a point, or the middle of a bar."""

    x: float
    y: float
    hint: str
    half_width: float = 0.0
    half_height: float = 0.0


class Plot(pg.PlotWidget):
    """Draw into the same one again, rather than discard it: plots are slow to make and unsafe to collect."""

    picked = Signal(int)  # a point of the first series
    hovered = Signal(object)  # such a point, or None
    hinted = Signal(str, QPoint)  # what to say, or "", and where on the screen

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent, enableMenu=False)
        self.setAntialiasing(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.plotItem.hideButtons()
        self.plotItem.setContentsMargins(0, 2, 8, 0)
        self._view = self.plotItem.getViewBox()
        self._view.setMouseEnabled(False, False)
        self._chart = Chart("", "", "", ())
        self._spots: list[Spot] = []
        self._keyed = -1  # the spot that the arrow keys have reached
        self.selected: int | None = None
        self.glowing: int | None = None
        self._band = pg.LinearRegionItem(movable=False, pen=pg.mkPen(None))
        self._band.setZValue(-10)
        self._glow = pg.LinearRegionItem(movable=False, pen=pg.mkPen(None))
        self._glow.setZValue(-10)
        self._ring, self._halo = pg.ScatterPlotItem(size=18, brush=None), pg.ScatterPlotItem(size=14, brush=None)

    def draw(self, chart: Chart, theme: Theme) -> None:
        self._chart, self._spots, self._keyed = chart, _spots(chart), -1
        self.plotItem.clear()
        self.setBackground(theme.ground)
        self.setAccessibleName(chart.title)
        self._set_axes(theme)
        for series, floor in zip(chart.series, floors(chart), strict=True):
            for item in _items(series, floor, bar_width(chart), theme) if series.x else ():
                self.plotItem.addItem(item)
        self._add_marks(theme)
        band = theme.colour("main")
        band.setAlphaF(0.13)
        self._band.setBrush(band)
        for edge in self._band.lines:
            edge.setPen(theme.tint("main", 0.45))
        band.setAlphaF(0.07)
        self._glow.setBrush(band)
        self._ring.setPen(pg.mkPen(theme.ink, width=2))
        self._halo.setPen(pg.mkPen(theme.faint))
        self._halo.setData([], [])
        for item in (self._band, self._glow, self._ring, self._halo):
            self.plotItem.addItem(item)
        self.select(None)
        self.hover(None)

    def hover(self, row: int | None) -> None:
        """A fainter band, behind the layer that the mouse is over here or in another view."""
        self.glowing = row if row is not None and self._chart.whole_x and row < len(self._chart.series[0].x) else None
        self._glow.setVisible(self.glowing is not None)
        if self.glowing is not None:
            self._glow.setRegion((self.glowing + 0.55, self.glowing + 1.45))

    def select(self, row: int | None) -> None:
        """A band behind a layer; a ring around a point that stands for something else."""
        first = self._chart.series[0] if self._chart.series else Series("", (), ())
        self.selected = row = row if row is not None and row < len(first.x) else None
        self._band.setVisible(row is not None and self._chart.whole_x)
        self._ring.setVisible(row is not None and not self._chart.whole_x)
        if row is not None:
            self._band.setRegion((first.x[row] - 0.45, first.x[row] + 0.45))
            self._ring.setData([first.x[row]], [first.y[row]])

    def place_of(self, x: float, y: float) -> QPoint:
        return self.mapFromScene(self._view.mapViewToScene(QPointF(x, y)))

    def _set_axes(self, theme: Theme) -> None:
        chart = self._chart
        across, up = x_scale(chart), y_scale(chart)
        metrics = self.fontMetrics()
        names = [(y, metrics.elidedText(name, Qt.TextElideMode.ElideMiddle, NAME_WIDTH)) for y, name in up.ticks]
        for side, ticks, label in (("bottom", list(across.ticks), chart.x_label), ("left", names, chart.y_label)):
            axis = self.plotItem.getAxis(side)
            axis.enableAutoSIPrefix(False)
            axis.setTicks([ticks])
            axis.setPen(theme.rule)
            axis.setTextPen(theme.ink if side == "left" and chart.y_names else theme.faint)
            axis.setStyle(tickFont=font(12 if chart.y_names else 11), tickLength=3, hideOverlappingLabels=False)
            axis.setLabel(label.replace("&", "&amp;").replace("<", "&lt;"), color=theme.ink.name())
            axis.label.setFont(font(12))
            axis.resizeEvent()  # which centres the label
        widest = max((metrics.horizontalAdvance(name) for _, name in names), default=0)
        self.plotItem.getAxis("left").setWidth(widest + (34 if chart.y_label else 16))
        self.plotItem.getAxis("bottom").setHeight(42)
        for y, _ in up.ticks:
            line = pg.InfiniteLine(y, angle=0, pen=pg.mkPen(theme.rule, width=0.6))
            line.setZValue(-20)
            self.plotItem.addItem(line)
        self._view.invertY(bool(chart.y_names))
        headroom = 0.09 * len(chart.marks) * (up.high - up.low)  # for the marks' labels
        heights = (up.low - headroom, up.high) if chart.y_names else (up.low, up.high + headroom)
        self._view.setRange(xRange=(across.low, across.high), yRange=heights, padding=0)

    def _add_marks(self, theme: Theme) -> None:
        across, (low, high) = x_scale(self._chart), self._view.viewRange()[1]
        if (start := self._chart.shaded_from) is not None:
            shade = pg.BarGraphItem(
                x0=[start], x1=[across.high], y0=[low], y1=[high], brush=theme.tint("muted"), pen=pg.mkPen(None)
            )
            shade.setZValue(-30)
            self.plotItem.addItem(shade)
        for place, mark in enumerate(self._chart.marks):
            self.plotItem.addItem(pg.InfiniteLine(mark.x, pen=pg.mkPen(theme.faint, style=Qt.PenStyle.DashLine)))
            label = pg.TextItem(mark.label, theme.ink, anchor=(float(across.share(mark.x) > 0.55), 0.15 - 0.7 * place))
            label.setFont(font(11))
            label.setPos(mark.x, low if self._chart.y_names else high)
            self.plotItem.addItem(label)

    def _nearest(self, place: QPoint, spots: list[Spot]) -> int | None:
        def distance(spot: Spot) -> float:
            centre = self.place_of(spot.x, spot.y)
            reach, off = self.place_of(spot.x + spot.half_width, spot.y + spot.half_height) - centre, place - centre
            return math.hypot(max(abs(off.x()) - abs(reach.x()), 0), max(abs(off.y()) - abs(reach.y()), 0))

        distances = [distance(spot) if math.isfinite(spot.x + spot.y) else math.inf for spot in spots]
        return int(np.argmin(distances)) if min(distances, default=math.inf) <= REACH else None

    def _point_at(self, spot: Spot | None) -> None:
        ringed = spot is not None and not spot.half_width
        self._halo.setData([spot.x] if spot and ringed else [], [spot.y] if spot and ringed else [])
        place = self.mapToGlobal(self.place_of(spot.x, spot.y)) if spot else QPoint()
        self.hinted.emit(spot.hint if spot else "", place)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        nearest = self._nearest(event.position().toPoint(), self._spots)
        self._point_at(None if nearest is None else self._spots[nearest])
        if self._chart.whole_x and self._spots:
            self.hovered.emit(self._row_under(event.position().toPoint()))

    def leaveEvent(self, event: QEvent) -> None:
        self._point_at(None)
        self.hovered.emit(None)

    def _row_under(self, place: QPoint) -> int:
        x = self._view.mapSceneToView(self.mapToScene(place)).x()
        return int(np.argmin([abs(layer - x) for layer in self._chart.series[0].x]))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() != Qt.MouseButton.LeftButton or not (self._chart.selects and self._spots):
            return
        place, rows = event.position().toPoint(), self._spots[: len(self._chart.series[0].x)]
        if self._chart.whole_x:
            self.picked.emit(self._row_under(place))
        elif (nearest := self._nearest(place, rows)) is not None:
            self.picked.emit(nearest)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        """pyqtgraph has not seen the press."""

    def keyPressEvent(self, event: QKeyEvent) -> None:
        move = {Qt.Key.Key_Left.value: -1, Qt.Key.Key_Right.value: 1}.get(event.key())
        if move is None or not self._spots:
            event.ignore()
            return
        count = len(self._chart.series[0].x) if self._chart.selects else len(self._spots)
        self._keyed = min(max((self._keyed if self.selected is None else self.selected) + move, 0), count - 1)
        self._point_at(self._spots[self._keyed])
        if self._chart.selects:
            self.picked.emit(self._keyed)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # the page scrolls


def _spots(chart: Chart) -> list[Spot]:
    spots = []
    for series, floor in zip(chart.series, floors(chart), strict=True):
        for point, (x, y) in enumerate(zip(series.x, series.y, strict=True)):
            hint = series.hints[point] if series.hints else f"{series.name}\n{chart.x_label}: {x:,.6g}"
            if not series.hints and not chart.y_names:
                hint += f"\n{chart.y_label}: {y:,.6g}"
            if series.form == "stack":
                spots.append(Spot(x, floor[point] + y / 2, hint, bar_width(chart) / 2, y / 2))
            elif series.form == "span":
                low, high = series.low[point], series.high[point]
                spots.append(Spot((low + high) / 2, y, hint, (high - low) / 2, SPAN_HEIGHT / 2))
            else:
                spots.append(Spot(x, y, hint))
    return spots


def _items(series: Series, floor: list[float], bar: float, theme: Theme) -> list[pg.GraphicsObject]:
    colour, no_pen = theme.colour(series.tone), pg.mkPen(None)
    x, y, low, high = (np.array(part, dtype=float) for part in (series.x, series.y, series.low, series.high))
    if series.form == "stack":
        return [pg.BarGraphItem(x=x, width=bar, y0=floor, height=y, brush=bar_colour(series, theme), pen=no_pen)]
    if series.form == "span":
        bars = pg.BarGraphItem(x0=low, x1=high, y=y, height=SPAN_HEIGHT, brush=bar_colour(series, theme), pen=no_pen)
        return [bars, pg.ErrorBarItem(x=x, y=y, height=SPAN_HEIGHT, pen=pg.mkPen(colour, width=2))]
    items = []
    if len(low) and series.form == "line":
        band = theme.colour(series.tone)
        band.setAlphaF(0.14)
        items.append(pg.FillBetweenItem(pg.PlotCurveItem(x, low), pg.PlotCurveItem(x, high), band))
    elif len(low):
        items.append(pg.ErrorBarItem(x=x, y=y, top=high - y, bottom=y - low, pen=pg.mkPen(colour)))
    if series.form == "line":
        line = pg.mkPen(colour, width=2, style=DASHES[series.tone])
        items.append(pg.PlotCurveItem(x, y, pen=line, connect="finite", antialias=True))
    if has_markers(series):
        size = 10 if series.form == "points" else 7
        items.append(pg.ScatterPlotItem(x, y, symbol=MARKERS[series.tone], size=size, brush=colour, pen=no_pen))
    return items
