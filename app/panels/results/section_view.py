"""A section's blocks on a page that scrolls."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QAbstractScrollArea, QFrame, QGridLayout, QScrollArea, QToolButton, QVBoxLayout, QWidget

from app.drawing.figure import in_rows
from app.drawing.theme import screen_theme
from app.panels.results.block_views import BlockView, BulletsView, ChartView, DiagramView, GridView, TextView
from app.panels.results.selection import Selections
from engine.presentation.blocks import Block, Bullets, Chart, Flowchart, Grid, PointsCard, Text

VIEWS: dict[type, type[BlockView]] = {
    Text: TextView,
    Bullets: BulletsView,
    Grid: GridView,
    Chart: ChartView,
    Flowchart: DiagramView,
    PointsCard: DiagramView,
}


class SectionView(QScrollArea):
    """Its widgets are kept and used again, so the page neither flickers nor loses its place when figures change."""

    def __init__(self, selections: Selections | None = None, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.selections = selections or Selections(self)
        self.views: list[BlockView] = []  # those in use, in reading order
        self._made: dict[type, list[Any]] = defaultdict(list)
        self._blocks: tuple[Block, ...] = ()
        self._page, self._grid = _Page(), QGridLayout()
        self._grid.setHorizontalSpacing(20)
        self._grid.setVerticalSpacing(14)
        for column in range(2):
            self._grid.setColumnStretch(column, 1)
        layout = QVBoxLayout(self._page)
        layout.setContentsMargins(14, 12, 14, 14)
        layout.addLayout(self._grid)
        layout.addStretch(1)
        self.setWidget(self._page)
        self.setWidgetResizable(True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def show_blocks(self, blocks: Sequence[Block]) -> None:
        if tuple(blocks) == self._blocks:
            return
        self._blocks, before, self.views = tuple(blocks), self.views, []
        for view in before:
            self._grid.removeWidget(view)
        for row, together in enumerate(in_rows(blocks)):
            for column, block in enumerate(together):
                view = self._spare(VIEWS[type(block)])
                view.show_block(block)
                self._grid.addWidget(view, row, column, 1, 2 // len(together))
                self.views.append(view)
                view.show()
        for view in set(before) - set(self.views):
            view.hide()
        self._order_tabs()

    def _spare(self, kind: type[BlockView]) -> Any:
        made, used = self._made[kind], sum(type(view) is kind for view in self.views)
        if used == len(made):
            made.append(kind(self.selections, self._page))
        return made[used]

    def _order_tabs(self) -> None:
        last: QWidget = self
        for view in self.views:
            for stop in (*view.findChildren(QAbstractScrollArea), *view.findChildren(QToolButton)):
                self.setTabOrder(last, stop)
                last = stop


class _Page(QWidget):
    """Has the ground of the plots and diagrams that stand on it."""

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(event.rect(), screen_theme().ground)
