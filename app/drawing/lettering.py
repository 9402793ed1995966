"""Plain text, wrapped and measured."""

import re
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QPainter, QTextLayout, QTextLine, QTextOption

from app.drawing.picture import Picture, stack
from app.drawing.theme import font

UNLIMITED = 1e6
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
            height = max(self.pixels * self.leading, line.height())
            lines.append(Picture(line.naturalTextWidth(), height, [partial(self._paint, layout, line, height)]))
        layout.endLayout()
        return lines

    def _paint(self, owner: QTextLayout, line: QTextLine, height: float, painter: QPainter) -> None:
        """A line is only a view of its layout, which must therefore live as long."""
        painter.setPen(self.colour)
        line.draw(painter, QPointF(0, (height - line.height()) / 2))
