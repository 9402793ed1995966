"""A drawing that has been measured, and can be painted on a screen, an image or a page."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QImage, QPainter, QPainterPath, QPen, QPolygonF

Point = tuple[float, float]
NO_PEN = QPen(Qt.PenStyle.NoPen)


@dataclass
class Picture:
    """Lengths are in pixels of 1/96 inch."""

    width: float = 0.0
    height: float = 0.0
    strokes: list[Callable[[QPainter], None]] = field(default_factory=list)

    def paint(self, painter: QPainter, x: float = 0.0, y: float = 0.0, scale: float = 1.0, turn: float = 0.0) -> None:
        painter.save()
        painter.translate(x, y)
        painter.scale(scale, scale)
        painter.rotate(turn)
        for stroke in self.strokes:
            stroke(painter)
        painter.restore()

    def place(self, other: "Picture", x: float, y: float, across: float = 0.0, down: float = 0.0) -> None:
        """Put another picture here, by its top left corner or by the point that far across and down it (0 to 1)."""
        self.strokes.append(partial(other.paint, x=x - across * other.width, y=y - down * other.height))

    def scaled(self, scale: float) -> "Picture":
        return Picture(self.width * scale, self.height * scale, [partial(self.paint, scale=scale)])

    def within(self, width: float, height: float = math.inf) -> "Picture":
        """Shrunk, if need be, to fit."""
        scale = min(width / max(self.width, 1), height / max(self.height, 1))
        return self if scale >= 1 else self.scaled(scale)

    def upright(self) -> "Picture":
        """Turned to read from the bottom up."""
        return Picture(self.height, self.width, [partial(self.paint, y=self.width, turn=-90)])

    def shape(self, path: QPainterPath, fill: QColor | None = None, pen: QPen = NO_PEN) -> None:
        def stroke(painter: QPainter) -> None:
            painter.setPen(pen)
            painter.setBrush(QBrush() if fill is None else QBrush(fill))
            painter.drawPath(path)

        self.strokes.append(stroke)

    def box(self, area: QRectF, fill: QColor | None = None, pen: QPen = NO_PEN, radius: float = 0.0) -> None:
        path = QPainterPath()
        path.addRoundedRect(area, radius, radius)
        self.shape(path, fill, pen)

    def line(self, points: Iterable[Point], pen: QPen) -> None:
        self.shape(_through(points), pen=pen)

    def area(self, points: Iterable[Point], fill: QColor) -> None:
        self.shape(_through(points), fill)

    def arrow(self, points: Sequence[Point], pen: QPen) -> None:
        (from_x, from_y), (x, y) = points[-2:]
        angle = math.atan2(y - from_y, x - from_x)
        dx, dy = math.cos(angle), math.sin(angle)
        base_x, base_y = x - 6 * dx, y - 6 * dy
        self.line([*points[:-1], (base_x, base_y)], pen)
        self.area([(x, y), (base_x - 3.2 * dy, base_y + 3.2 * dx), (base_x + 3.2 * dy, base_y - 3.2 * dx)], pen.color())

    def image(self, ground: QColor, scale: float = 2.0, margin: float = 16.0) -> QImage:
        size = (math.ceil((length + 2 * margin) * scale) for length in (self.width, self.height))
        image = QImage(next(size), next(size), QImage.Format.Format_RGB32)
        image.fill(ground)
        with QPainter(image) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self.paint(painter, margin * scale, margin * scale, scale)
        return image


def pen(colour: QColor, width: float = 1.0, style: Qt.PenStyle = Qt.PenStyle.SolidLine) -> QPen:
    return QPen(colour, width, style, Qt.PenCapStyle.FlatCap, Qt.PenJoinStyle.RoundJoin)


def stack(pictures: Iterable[Picture], gap: float = 0.0, across: float = 0.0) -> Picture:
    """One below the other, flush left (0), centred (0.5) or flush right (1). Empty ones take no room."""
    parts = [picture for picture in pictures if picture.height]
    whole = Picture(max((part.width for part in parts), default=0.0))
    for part in parts:
        top = whole.height + gap if whole.height else 0.0
        whole.place(part, across * whole.width, top, across)
        whole.height = top + part.height
    return whole


def beside(pictures: Iterable[Picture], gap: float = 0.0, down: float = 0.0) -> Picture:
    """Side by side, level at the top (0) or the middle (0.5). Empty ones take no room."""
    parts = [picture for picture in pictures if picture.width]
    whole = Picture(0.0, max((part.height for part in parts), default=0.0))
    for part in parts:
        left = whole.width + gap if whole.width else 0.0
        whole.place(part, left, down * whole.height, down=down)
        whole.width = left + part.width
    return whole


def _through(points: Iterable[Point]) -> QPainterPath:
    path = QPainterPath()
    path.addPolygon(QPolygonF([QPointF(x, y) for x, y in points]))
    return path
