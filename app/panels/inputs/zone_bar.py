"""The risks from 0 to 100%, coloured by the verdict that is cheapest there."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QFont, QPainter, QPainterPath, QPaintEvent
from PySide6.QtWidgets import QWidget

from app.drawing.theme import SIGNS, Theme, screen_theme
from app.panels.common.labels import tooltip
from engine.model.costs import Costs, Verdict

BAR_HEIGHT = 20
CENTRE = Qt.AlignmentFlag.AlignCenter


def _percent(risk: float) -> str:
    """With the digits that it takes to tell a risk from 0 and from 100%."""
    gap = min(risk, 1 - risk)
    decimals = next((places for places in range(1, 6) if gap * 100 >= 10.0 ** (1 - places)), 6)
    return f"{risk * 100:.{decimals}f}".rstrip("0").rstrip(".") + "%"


class ZoneBar(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.zones: list[tuple[Verdict, float, float, str]] = []  # (verdict, from, to, the same in words)
        self._threshold = 0.0
        font = QFont()
        font.setPointSizeF(font.pointSizeF() * 0.9)
        self.setFont(font)
        self.setFixedHeight(BAR_HEIGHT + 3 * self.fontMetrics().height() + 10)
        self.setAccessibleName("The cheapest verdict at each risk")

    def show_costs(self, costs: Costs | None) -> None:
        self.zones, explanation = [], ""
        if costs and not costs.faults():
            self._threshold = low = high = costs.threshold
            names = ("", "")
            if costs.losses and costs.may_refer:
                low, high, names = costs.losses.beta, costs.losses.alpha, (" (β)", " (α)")
                self.zones = [("refer", low, high, "in between")]
            self.zones.insert(0, ("rule out", 0, low, f"risk up to {_percent(low)}{names[0]}"))
            self.zones.append(("rule in", high, 1, f"from {_percent(high)}{names[1]}"))
            explanation = ". ".join(f"{verdict.capitalize()}: {words}" for verdict, _, _, words in self.zones)
            explanation += f".\nIf every patient must be decided, ruling in pays from {_percent(costs.threshold)} (p*)."
        self.setToolTip(tooltip(explanation))
        self.setAccessibleDescription(explanation)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, line = screen_theme(self.palette()), self.fontMetrics().height()
        bar = QRectF(0, line + 4, self.width(), BAR_HEIGHT)
        outline = QPainterPath()
        outline.addRoundedRect(bar, 4, 4)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.fillPath(outline, theme.rule)
            painter.setPen(theme.faint)
            if not self.zones:
                painter.drawText(bar, CENTRE, "The cheapest verdict at each risk will show here")
                return
            self._paint_scale(painter, theme, bar, line)
            self._paint_key(painter, theme, bar, line)
            painter.setClipPath(outline)
            for verdict, low, high, _ in self.zones:
                painter.fillRect(
                    QRectF(low * bar.width(), bar.top(), (high - low) * bar.width(), 99), theme.colour(verdict)
                )
            painter.setClipping(False)
            at = min(max(self._threshold * bar.width(), 1), bar.width() - 1)
            painter.fillRect(QRectF(at - 2, bar.top(), 4, bar.height()), theme.ground)
            painter.fillRect(QRectF(at - 1, bar.top() - 3, 2, bar.height() + 3), theme.ink)

    def _paint_scale(self, painter: QPainter, theme: Theme, bar: QRectF, line: int) -> None:
        text, advance = f"p* {_percent(self._threshold)}", self.fontMetrics().horizontalAdvance
        left = min(max(self._threshold * bar.width() - advance(text) / 2, 0), bar.width() - advance(text))
        mark = QRectF(left, 0, advance(text) + 1, line)
        for end, start in (("0%", 0), ("100% risk", bar.width() - advance("100% risk") - 1)):
            place = QRectF(start, 0, advance(end) + 1, line)
            if not place.intersects(mark.adjusted(-6, 0, 6, 0)):
                painter.drawText(place, CENTRE, end)
        painter.setPen(theme.ink)
        painter.drawText(mark, CENTRE, text)

    def _paint_key(self, painter: QPainter, theme: Theme, bar: QRectF, line: int) -> None:
        sides = {"rule out": Qt.AlignmentFlag.AlignLeft, "rule in": Qt.AlignmentFlag.AlignRight}
        place = QRectF(0, bar.bottom() + 4, bar.width(), line)
        for verdict, _, _, words in self.zones:
            side, title = sides.get(verdict, Qt.AlignmentFlag.AlignHCenter), f"{SIGNS[verdict]} {verdict.capitalize()}"
            painter.setPen(theme.ink)
            box = painter.boundingRect(place, side, title)
            painter.drawText(box, Qt.AlignmentFlag.AlignRight, verdict.capitalize())
            painter.setPen(theme.colour(verdict))
            painter.drawText(box, Qt.AlignmentFlag.AlignLeft, SIGNS[verdict])
            painter.setPen(theme.faint)
            painter.drawText(place.translated(0, line), side, words)
