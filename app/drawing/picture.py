"""A drawing that has been measured, with its lettering, and can be painted on a screen, an image or a page."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import (
    QBrush,
    QColor,
    QImage,
    QPainter,
    QPainterPath,
    QPen,
    QPolygonF,
    QTextLayout,
    QTextLine,
    QTextOption,
)

from app.drawing.theme import font
from engine.presentation.blocks import Grid

# The picture.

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
    """The pictures one below the other, flush left (0), centred (0.5) or flush right (1). Empty ones take no room."""
    parts = [picture for picture in pictures if picture.height]
    whole = Picture(max((part.width for part in parts), default=0.0))
    for part in parts:
        top = whole.height + gap if whole.height else 0.0
        whole.place(part, across * whole.width, top, across)
        whole.height = top + part.height
    return whole


def beside(pictures: Iterable[Picture], gap: float = 0.0, down: float = 0.0) -> Picture:
    """The pictures side by side, level at the top (0) or the middle (0.5). Empty ones take no room."""
    parts = [picture for picture in pictures if picture.width]
    whole = Picture(0.0, max((part.height for part in parts), default=0.0))
    for part in parts:
        left = whole.width + gap if whole.width else 0.0
        whole.place(part, left, down * whole.height, down=down)
        whole.width = left + part.width
    return whole


def flow(pictures: Iterable[Picture], width: float, gap: float) -> Picture:
    """The pictures side by side as far as they fit the width, and then on a new line."""
    lines: list[Picture] = []
    for picture in pictures:
        fits = lines and lines[-1].width + gap + picture.width <= width
        lines.append(beside([lines.pop(), picture], gap) if fits else picture)
    return stack(lines, 2)


def _through(points: Iterable[Point]) -> QPainterPath:
    path = QPainterPath()
    path.addPolygon(QPolygonF([QPointF(x, y) for x, y in points]))
    return path


# Plain text, wrapped and measured.

UNLIMITED = 1e6
LEGIBLE = 11  # pixels: the least type of a page that is signed or worked from, just over 8 points
LEFT_TO_RIGHT_MARK = "\u200e"
# Words in a script that runs from right to left, up to the next sign, Latin letter or bracket that they leave open.
_LETTER = "[\u0591-\u065f\u066e-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]"
_BETWEEN = r"""[\d _.,:'"?!%\u200c\u200d]"""
_RIGHT_TO_LEFT = re.compile(rf"{_LETTER}(?:{_BETWEEN}*(?:{_LETTER}|\({_LETTER}(?:{_LETTER}|{_BETWEEN})*\)))*")
_OURS = re.compile("[A-Za-z<>=≤≥≠−–+×÷^·→]")  # without any of these, a text is the user's alone


def isolate_names(text: str) -> str:
    """The text, with unseen marks that keep Hebrew or Arabic names from reordering the signs and numbers about them."""
    if not (_RIGHT_TO_LEFT.search(text) and _OURS.search(text)):
        return text
    return LEFT_TO_RIGHT_MARK + _RIGHT_TO_LEFT.sub(rf"\g<0>{LEFT_TO_RIGHT_MARK}", text)


@dataclass(frozen=True, eq=False)
class Face:
    pixels: int
    colour: QColor
    bold: bool = False
    leading: float = 1.3

    def set(self, text: str, width: float = UNLIMITED, across: float = 0.0) -> Picture:
        """The text, no wider than it needs, with its lines flush left (0), centred (0.5) or flush right (1)."""
        return stack(self.lines(text, width), across=across)

    def lines(self, text: str, width: float = UNLIMITED) -> list[Picture]:
        if not text:
            return []
        option = QTextOption(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignAbsolute)
        option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        option.setTextDirection(Qt.LayoutDirection.LeftToRight)
        option.setUseDesignMetrics(True)
        text = re.sub(r"([<>≤≥]) (?=[−\d])", "\\1\u00a0", text.replace("\t", " "))  # a sign stays with its number
        layout = QTextLayout("\u2028".join(map(isolate_names, text.splitlines())), font(self.pixels, self.bold))
        layout.setTextOption(option)
        layout.setCacheEnabled(True)
        layout.beginLayout()
        lines = []
        while (line := layout.createLine()).isValid():
            line.setLineWidth(max(width, self.pixels) + 0.05)  # Qt rounds lengths, which would wrap an exact fit
            height = max(self.pixels * self.leading, line.ascent() + line.descent())
            lines.append(Picture(line.naturalTextWidth(), height, [partial(self._paint, layout, line, height)]))
        layout.endLayout()
        return lines

    def _paint(self, owner: QTextLayout, line: QTextLine, height: float, painter: QPainter) -> None:
        """A line is only a view of its layout, which must therefore live as long."""
        painter.setPen(self.colour)
        line.draw(painter, QPointF(0, (height - line.height()) / 2))


# How a table's columns share the width, on the screen and on the page.

Ruler = Callable[[str], float]
LONGEST_WORD = 150  # a longer one may be broken


@dataclass(frozen=True)
class Need:
    """A column's widths: wrapped as far as it can be, with only its heading wrapped, and not wrapped at all."""

    least: float
    cells: float
    most: float


def needs(grid: Grid, heading_width: Ruler, cell_width: Ruler, padding: float, sample: int = 300) -> list[Need]:
    """The widths that each column of a grid needs and would like, judged by its first `sample` rows."""
    found = []
    for column, heading in enumerate(grid.headings):
        cells = {row[column] for row in grid.rows[:sample]}
        parts = {part for cell in cells for part in (two_lines(cell).split("\n") if heading.numeric else cell.split())}
        words = [*map(heading_width, heading.label.split()), *map(cell_width, parts)]
        whole = max(map(cell_width, cells), default=0.0)
        # Prose in a column one word wide is hard to read.
        least = max(min(max(words, default=0.0), LONGEST_WORD), 0.0 if heading.numeric else min(whole, 84))
        widths = (least, max(least, whole), max(least, whole, heading_width(heading.label)))
        found.append(Need(*(width + padding for width in widths)))
    return found


def two_lines(figure: str) -> str:
    """A figure with a line break before its interval, for when it must wrap."""
    return figure.replace(" (", "\n(", 1)


def share_out(columns: Sequence[Need], width: float) -> list[float]:
    """Widths that add up to `width`, unless even the least are more. The cheapest wants are met first."""
    widths = [column.least for column in columns]
    for wanted in ([column.cells for column in columns], [column.most for column in columns]):
        short = sorted(range(len(widths)), key=lambda column: wanted[column] - widths[column])
        for served, column in enumerate(short):
            fair = max(width - sum(widths), 0.0) / (len(short) - served)
            widths[column] += min(wanted[column] - widths[column], fair)
    spare = max(width - sum(widths), 0.0)
    return [needed + spare / len(widths) for needed in widths]
