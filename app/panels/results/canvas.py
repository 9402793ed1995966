"""A widget that shows a drawing, made anew for its width and the theme."""

from collections.abc import Callable

from PySide6.QtCore import QSize
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from app.drawing.picture import Picture
from app.drawing.theme import Theme, screen_theme

Drawer = Callable[[Theme, float], Picture]


class Canvas(QWidget):
    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        policy = QSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Minimum)
        policy.setHeightForWidth(True)
        self.setSizePolicy(policy)
        self._draw: Drawer = lambda theme, width: Picture()
        self._drawn: dict[tuple[Theme, int], Picture] = {}

    def show_drawing(self, draw: Drawer) -> None:
        self._draw, self._drawn = draw, {}
        self.updateGeometry()
        self.update()

    def _picture(self, width: int) -> Picture:
        key = (screen_theme(), max(width, 100))
        if key not in self._drawn:
            # A layout asks about two or three widths in turn.
            self._drawn = {**dict(list(self._drawn.items())[-3:]), key: self._draw(*key)}
        return self._drawn[key]

    def sizeHint(self) -> QSize:
        return QSize(100, 0)

    def heightForWidth(self, width: int) -> int:
        return int(self._picture(width).height) + 2

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self._picture(self.width()).paint(painter)
