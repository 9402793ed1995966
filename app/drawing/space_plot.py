"""The multi-granularity space on the screen, whose groups answer to the mouse and the keyboard."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPoint, QRectF, Qt, Signal
from PySide6.QtGui import QFocusEvent, QKeyEvent, QMouseEvent, QPainter, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QGraphicsItem, QGraphicsView, QSizePolicy

from app.drawing.picture import Picture, pen
from app.drawing.space import LEAST_PITCH, PAPER_PITCH, Frame, bars, frame_of, lettering
from app.drawing.theme import screen_theme
from engine.presentation.layers.groups import EVERYONE
from engine.presentation.layers.space import TITLE, SpaceLayout

SLIVER = 3  # pixels; narrower groups would be all border, so neighbouring ones are drawn as one
WITH_COSTS = 700  # pixels; a narrower picture leaves the costs to the plots beside it
Key = Qt.Key


class _Sheet(pg.GraphicsObject):
    """A picture among the plot's items."""

    def __init__(self, height: int) -> None:
        super().__init__()
        self._picture = Picture()
        self.setZValue(height)

    def show_picture(self, picture: Picture) -> None:
        self.prepareGeometryChange()
        self._picture = picture
        self.update()

    def boundingRect(self) -> QRectF:
        return QRectF(0, 0, self._picture.width, self._picture.height)

    def paint(self, painter: QPainter, *_: object) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        self._picture.paint(painter)


class SpacePlot(pg.GraphicsView):
    """Its scene is measured in pixels. It only tells what was asked for; its owner says what is selected."""

    picked = Signal(int, object)  # a layer, and a group of it or None
    hovered = Signal(object, object)  # the same, or None twice
    hinted = Signal(str, QPoint)  # what to say, or "", and where on the screen

    def __init__(self) -> None:
        super().__init__()
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setAccessibleName(TITLE)
        self.space: SpaceLayout | None = None
        self.frame = Frame(1, 0, 1, 1, 1, 0, 1)
        self.rows = self._reached = 1
        self.selected: tuple[int, int | None] = (0, None)  # as in `picked`
        self.pointed: tuple[int | None, int | None] = (None, None)
        self.traced: int | None = None  # the group in which one patient ends
        self._theme = screen_theme()
        self._bars: list[pg.BarGraphItem] = []  # one for each colour, kept because items are unsafe to collect
        self._bands, self._words, self._outlines = _Sheet(-1), _Sheet(1), _Sheet(2)
        self._words.setCacheMode(QGraphicsItem.CacheMode.DeviceCoordinateCache)
        for sheet in (self._bands, self._words, self._outlines):
            self.addItem(sheet)

    def show_space(self, space: SpaceLayout) -> None:
        if not self.space or space.tree is not self.space.tree:
            self.selected, self.pointed, self.traced = (0, None), (None, None), None
        self.space, self.rows, self._reached = space, space.layers + 1, space.last_reached + 1
        self._draw()

    @property
    def _pitch(self) -> int:
        return PAPER_PITCH if self._reached < 20 else LEAST_PITCH

    def _draw(self) -> None:
        if self.space is None:
            return
        self._theme = theme = screen_theme()
        width = max(self.width(), 320)
        block = self.space.block(SLIVER * self.space.patients / (0.7 * width))
        if width < WITH_COSTS:
            block = replace(block, rows=tuple(replace(row, costs=()) for row in block.rows), cost_headings=())
        self.frame = frame_of(block, width, self._pitch)
        self.setBackground(theme.ground)
        by_colour = defaultdict(list)
        for area, colour in bars(block, self.frame, theme):
            by_colour[colour.name()].append(area.getRect())
        while len(self._bars) < len(by_colour):
            self._bars.append(pg.BarGraphItem(x0=[0], y0=[0], width=[1], height=[1], pen=pg.mkPen(None)))
            self.addItem(self._bars[-1])
        for place, item in enumerate(self._bars):
            item.setVisible(place < len(by_colour))
        for item, (name, areas) in zip(self._bars, by_colour.items(), strict=False):
            x, y, across, down = zip(*areas, strict=True)
            item.setOpts(x0=x, y0=y, width=across, height=down, brush=name)
        self._words.show_picture(words := lettering(block, self.frame, theme))
        self.setFixedHeight(round(words.height) + 2)
        self._mark()

    def select(self, layer: int, group: int | None) -> None:
        self.selected, self.traced = (layer, group), None
        self.setAccessibleDescription(self._hint(layer, group))
        self._mark()

    def hover(self, layer: int | None, group: int | None) -> None:
        if (layer, group) != self.pointed:
            self.pointed = layer, group
            self._mark()

    def trace(self, group: int | None) -> None:
        self.traced = group
        self._mark()

    def area_of(self, group: int) -> QRectF:
        assert self.space is not None
        return self.frame.area(*self.space.extent(group))

    def _mark(self) -> None:
        """A band behind a layer, and an outline around a group and around each group on the way to it."""
        theme, (layer, group) = self._theme, self.selected
        bands, outlines = (Picture(self.frame.width, self.height()) for _ in range(2))
        for row, strength in ((self.pointed[0], 0.07), (layer, 0.14)):
            if row and row < self.rows:
                bands.box(self.frame.line(row), theme.tint("main", strength), radius=3)
        for marked in (*self._path(self.pointed[1]), *self._path(group), *self._path(self.traced)):
            weight = 2 if marked in (group, self.traced) else 1
            area = self.area_of(marked).adjusted(*(side * weight / 2 for side in (-1, -1, 1, 1)))
            outlines.box(area, pen=pen(theme.ink, weight))
        if self.hasFocus():
            line = self.frame.line(layer).adjusted(0.5, 0.5, -0.5, -0.5)
            outlines.box(line, pen=pen(theme.faint, 1, Qt.PenStyle.DotLine), radius=3)
        self._bands.show_picture(bands)
        self._outlines.show_picture(outlines)

    def _path(self, group: int | None) -> Sequence[int]:
        """Without the row of everyone, which is on the way to all."""
        if self.space is None or group is None:
            return ()
        groups = self.space.tree.groups
        return [step for step in groups.path(group) if groups.sizes[step] and (groups.layer[step] or step == group)]

    def _hint(self, layer: int, group: int | None) -> str:
        if self.space is None:
            return ""
        return self.space.summary(layer) if group is None else self.space.tree.node(group).hint

    def _under(self, event: QMouseEvent) -> tuple[int, int | None] | None:
        layer, place = self.frame.at(event.position().x(), event.position().y())
        return (layer, self.space.group_at(layer, place)) if self.space and 0 <= layer < self.rows else None

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        found = self._under(event)
        self.hovered.emit(*(found or (None, None)))
        self.hinted.emit(self._hint(*found) if found else "", event.globalPosition().toPoint())

    def leaveEvent(self, event: QEvent) -> None:
        self.hovered.emit(None, None)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and (found := self._under(event)):
            self.picked.emit(*found)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        """pyqtgraph has not seen the press."""

    def keyPressEvent(self, event: QKeyEvent) -> None:
        space, (layer, group) = self.space, self.selected
        down = {Key.Key_Up.value: -1, Key.Key_Down.value: 1}.get(event.key())
        far = space.patients if space else 0
        across = {Key.Key_Left.value: -1, Key.Key_Right.value: 1, Key.Key_Home.value: -far, Key.Key_End.value: far}
        if space is None or (down is None and event.key() not in across):
            event.ignore()
            return
        group = None if group == EVERYONE else group
        if down:
            layer = min(max(layer + down, 0), self.rows - 1)
            group = space.related(layer, group)
        elif (start := space.related(layer, group)) is not None:
            group = space.beside(start, across[event.key()])
        self.picked.emit(layer, group)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # the page scrolls

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        super().resizeEvent(event)
        if event is not None:  # pyqtgraph also calls this itself
            self._draw()

    def focusInEvent(self, event: QFocusEvent) -> None:
        QGraphicsView.focusInEvent(self, event)
        self._mark()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        QGraphicsView.focusOutEvent(self, event)
        self._mark()

    def follow_theme(self) -> None:
        if self._theme is not screen_theme():
            self._draw()
