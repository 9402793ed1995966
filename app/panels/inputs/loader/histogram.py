"""A column's values by outcome, as stacked bars: in full, and as a thumbnail."""

from PySide6.QtCore import QEvent, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QHelpEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QToolTip, QWidget

from app.drawing.theme import SIGNS, Theme, screen_theme
from app.panels.common.labels import tooltip
from engine.cohort.tallies import Profile

Stack = tuple[int, int, int]  # positive, negative, unknown
KEY = (f"{SIGNS['rule in']} positive", f"{SIGNS['rule out']} negative", "■ no outcome")
MIDDLE = Qt.AlignmentFlag.AlignVCenter


def _colours(theme: Theme) -> tuple[QColor, QColor, QColor]:
    return theme.colour("rule in"), theme.colour("rule out"), theme.colour("muted")


def _stacks(profile: Profile) -> list[Stack]:
    return list(zip(profile.positive, profile.negative, profile.unknown, strict=True))


def paint_thumbnail(painter: QPainter, box: QRectF, profile: Profile, theme: Theme) -> None:
    stacks, tallest = _stacks(profile), max(profile.totals, default=0)
    width = min(box.width() / max(len(stacks), 1), 14)
    for position, stack in enumerate(stacks if tallest else ()):
        bottom = box.bottom()
        for count, colour in zip(stack, _colours(theme), strict=True):
            height = box.height() * count / tallest
            painter.fillRect(QRectF(box.left() + position * width, bottom - height, width - 1, height), colour)
            bottom -= height


class Histogram(QWidget):
    """The bars lie flat, so that each has room for its label."""

    def __init__(self) -> None:
        super().__init__()
        self.bars: list[tuple[str, Stack]] = []
        font = QFont()
        font.setPointSizeF(font.pointSizeF() * 0.88)
        self.setFont(font)
        self._line = self.fontMetrics().height()
        self.setAccessibleName("Histogram by outcome")

    def show_profile(self, profile: Profile) -> None:
        self.bars = list(zip(profile.labels, _stacks(profile), strict=True))
        if profile.missing:
            self.bars.append(("missing", (profile.missing_positive, profile.missing_negative, profile.missing_unknown)))
        self.setFixedHeight((len(self.bars) + 1) * self._line + 6)
        self.setAccessibleDescription("; ".join(_words(*bar) for bar in self.bars))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, advance, line = screen_theme(self.palette()), self.fontMetrics().horizontalAdvance, self._line
        longest = max((sum(stack) for _, stack in self.bars), default=0)
        if not longest:
            return
        left = min(max(advance(label) for label, _ in self.bars) + 8, self.width() * 2 // 5)
        room = self.width() - left - advance(f"{longest:,}") - 8
        with QPainter(self) as painter:
            for position, (label, stack) in enumerate(self.bars):
                top, end = position * line, float(left)
                for count, colour in zip(stack, _colours(theme), strict=True):
                    painter.fillRect(QRectF(end, top + 1.5, room * count / longest, line - 3), colour)
                    end += room * count / longest
                painter.setPen(theme.ink)
                short = self.fontMetrics().elidedText(label, Qt.TextElideMode.ElideRight, left - 6)
                painter.drawText(QRectF(0, top, left - 6, line), Qt.AlignmentFlag.AlignRight | MIDDLE, short)
                painter.setPen(theme.faint)
                painter.drawText(QRectF(end + 4, top, 200, line), MIDDLE, f"{sum(stack):,}")
            end = 0
            for side, (name, colour) in enumerate(zip(KEY, _colours(theme), strict=True)):
                if any(stack[side] for _, stack in self.bars):
                    painter.setPen(colour)
                    painter.drawText(QRectF(end, self.height() - line, 200, line), MIDDLE, name)
                    end += advance(name) + 14

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (position := event.pos().y() // self._line) < len(self.bars):
            QToolTip.showText(event.globalPos(), tooltip(_words(*self.bars[position])), self)
            return True
        return super().event(event)


def _words(label: str, stack: Stack) -> str:
    return f"{label}: " + ", ".join(f"{count:,} {name[2:]}" for count, name in zip(stack, KEY, strict=True) if count)
