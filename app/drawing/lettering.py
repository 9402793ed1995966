"""Plain text, wrapped and measured."""

import re
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QPainter, QTextLayout, QTextLine, QTextOption

from app.drawing.picture import Picture, stack
from app.drawing.theme import font

UNLIMITED = 1e6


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
        layout = QTextLayout("\u2028".join(text.splitlines()), font(self.pixels, self.bold))
        layout.setTextOption(option)
        layout.setCacheEnabled(True)
        layout.beginLayout()
        lines = []
        while (line := layout.createLine()).isValid():
            line.setLineWidth(max(width, self.pixels) + 0.05)  # Qt rounds lengths, which would wrap an exact fit
            height = max(self.pixels * self.leading, line.height())
            lines.append(Picture(line.naturalTextWidth(), height, [partial(self._paint, layout, line, height)]))
        layout.endLayout()
        return lines

    def _paint(self, owner: QTextLayout, line: QTextLine, height: float, painter: QPainter) -> None:
        """A line is only a view of its layout, which must therefore live as long."""
        painter.setPen(self.colour)
        line.draw(painter, QPointF(0, (height - line.height()) / 2))
