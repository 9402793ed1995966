"""A section's blocks on a page that scrolls."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QAbstractScrollArea, QFrame, QGridLayout, QScrollArea, QToolButton, QWidget

from app.drawing.figure import in_rows
from app.drawing.theme import screen_theme
from app.panels.common.layout import Part, column
from app.panels.results.block_views import (
    PLOT_HEIGHT,
    BlockView,
    BulletsView,
    ChartView,
    DiagramView,
    GridView,
    TextView,
)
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


class BlockColumn(QWidget):
    """Blocks, one below the other. Its widgets are used again, so it does not flicker when figures change."""

    def __init__(self, selections: Selections | None = None, paired: bool = True) -> None:
        """If `paired`, plots that follow each other stand side by side."""
        super().__init__()
        self._plot_height, self._paired = PLOT_HEIGHT, paired
        self.selections = selections or Selections(self)
        self.views: list[BlockView] = []  # those in use, in reading order
        self._made: dict[type, list[Any]] = defaultdict(list)
        self._blocks: tuple[Block, ...] = ()
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setHorizontalSpacing(20)
        self._grid.setVerticalSpacing(14)
        for side in range(2):
            self._grid.setColumnStretch(side, 1)

    def show_blocks(self, blocks: Sequence[Block]) -> None:
        if tuple(blocks) == self._blocks:
            return
        self._blocks, before, self.views = tuple(blocks), self.views, []
        for view in before:
            self._grid.removeWidget(view)
        for row, together in enumerate(in_rows(blocks) if self._paired else [[block] for block in blocks]):
            for side, block in enumerate(together):
                view = self._spare(VIEWS[type(block)])
                if isinstance(view, ChartView):
                    view.plot_height = self._plot_height
                view.show_block(block)
                self._grid.addWidget(view, row, side, 1, 2 // len(together))
                self.views.append(view)
                view.show()
        for view in set(before) - set(self.views):
            view.hide()
        self._order_tabs()

    def set_plot_height(self, height: int) -> None:
        self._plot_height = height
        for view in self._made[ChartView]:
            view.plot.setFixedHeight(height)
            view.plot_height = height

    def _spare(self, kind: type[BlockView]) -> Any:
        made, used = self._made[kind], sum(type(view) is kind for view in self.views)
        if used == len(made):
            made.append(kind(self.selections, self))
        return made[used]

    def _order_tabs(self) -> None:
        last: QWidget = self
        for view in self.views:
            for stop in (*view.findChildren(QAbstractScrollArea), *view.findChildren(QToolButton)):
                self.setTabOrder(last, stop)
                last = stop


class Sheet(QScrollArea):
    """A page of results that scrolls up and down."""

    def __init__(self, *parts: Part) -> None:
        super().__init__(widgetResizable=True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        page = _Page()
        page.setLayout(column(*parts, None, spacing=14, margin=14))
        self.setWidget(page)

    def scroll_to(self, part: QWidget | None = None) -> None:
        """Bring a part to the top; without one, the start of the page."""
        self.verticalScrollBar().setValue(part.y() - 14 if part else 0)


class SectionView(Sheet):
    """A sheet of blocks, and then any other parts."""

    def __init__(self, selections: Selections | None = None, *below: Part) -> None:
        blocks = BlockColumn(selections)
        super().__init__(blocks, *below)
        self._column = blocks

    @property
    def views(self) -> list[BlockView]:
        return self._column.views

    def show_blocks(self, blocks: Sequence[Block]) -> None:
        self._column.show_blocks(blocks)


class _Page(QWidget):
    """Has the ground of the plots and diagrams that stand on it."""

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(event.rect(), screen_theme().ground)
