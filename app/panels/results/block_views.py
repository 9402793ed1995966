"""The widgets for each kind of block, and the page on which a section's blocks scroll."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from PySide6.QtCore import QBuffer, QEvent, QObject, QPoint, QSize, Qt, Signal
from PySide6.QtGui import QAction, QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QAbstractScrollArea,
    QApplication,
    QFrame,
    QGridLayout,
    QHBoxLayout,
    QMenu,
    QScrollArea,
    QSizePolicy,
    QToolButton,
    QToolTip,
    QVBoxLayout,
    QWidget,
)

from app.drawing.chart import draw_legend
from app.drawing.figure import draw_body, draw_figure, in_rows
from app.drawing.picture import Picture
from app.drawing.theme import PAPER, Theme, screen_theme
from app.panels.common import prompts
from app.panels.common.layout import Hint, Message, Part, PlainLabel, column, tooltip
from app.panels.results.grid_table import GridTable
from engine.files.atomic import write_whole
from engine.model.messages import InputError
from engine.presentation.blocks import Block, Bullets, Chart, Flowchart, Grid, PointsCard, Text

# A widget that shows a drawing, made anew for its width and the theme.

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


# What is selected, among the tables, plots and trees that show the same things.


class Selections(QObject):
    changed = Signal(str)  # the name that they share
    hovered = Signal(str, object)  # that name, and the row under the mouse or None

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._rows: dict[str, int | None] = {}

    def row(self, name: str) -> int | None:
        return self._rows.get(name)

    def select(self, name: str, row: int | None) -> None:
        if name and row != self.row(name):
            self._rows[name] = row
            self.changed.emit(name)

    def clear(self) -> None:
        for name in list(self._rows):
            self.select(name, None)


# The widgets for each kind of block. Each can be given another block of its kind.

IMAGE_WIDTH, PLOT_HEIGHT = 760, 215
CARD_WIDTH, CARD_SCALE = 740, 13 / 11


class BlockView(QWidget):
    """A title, a body and a note."""

    def __init__(self, selections: Selections, parent: QWidget) -> None:
        super().__init__(parent)
        self.selections = selections
        self.title, self.note = PlainLabel(bold=True), Hint()
        self.top, self.body = QHBoxLayout(), QVBoxLayout()
        self.top.addWidget(self.title, 1)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        layout.addLayout(self.top)
        layout.addLayout(self.body)
        layout.addWidget(self.note)
        layout.addStretch()

    def caption(self, title: str, note: str = "") -> None:
        for label, text in ((self.title, title), (self.note, note)):
            label.setText(text)
            label.setVisible(bool(text))


class TextView(BlockView):
    def __init__(self, selections: Selections, parent: QWidget) -> None:
        super().__init__(selections, parent)
        self._lead, self._plain, self._warning = PlainLabel(scale=1.1), PlainLabel(), Message("warning")
        for label in (self._lead, self._plain, self._warning):
            self.body.addWidget(label)

    def show_block(self, text: Text) -> None:
        self.caption("")
        labels = {"lead": self._lead, "body": self._plain, "warning": self._warning, "note": self.note}
        for style, label in labels.items():
            label.setText(text.text if style == text.style else "")
            label.setVisible(style == text.style)


class BulletsView(BlockView):
    def __init__(self, selections: Selections, parent: QWidget) -> None:
        super().__init__(selections, parent)
        self._lines: list[tuple[PlainLabel, PlainLabel]] = []
        self._grid = QGridLayout()
        self._grid.setColumnStretch(1, 1)
        self._grid.setHorizontalSpacing(8)
        self.body.addLayout(self._grid)

    def show_block(self, bullets: Bullets) -> None:
        self.caption(bullets.title)
        for row in range(len(self._lines), len(bullets.items)):
            sign, text = PlainLabel(wrap=False), PlainLabel()
            self._grid.addWidget(sign, row, 0, Qt.AlignmentFlag.AlignTop | Qt.AlignmentFlag.AlignRight)
            self._grid.addWidget(text, row, 1)
            self._lines.append((sign, text))
        for row, (sign, text) in enumerate(self._lines):
            used = row < len(bullets.items)
            sign.setText(f"{row + 1}." if bullets.numbered else "•")
            text.setText(bullets.items[row] if used else "")
            sign.setVisible(used)
            text.setVisible(used)


class GridView(BlockView):
    def __init__(self, selections: Selections, parent: QWidget) -> None:
        super().__init__(selections, parent)
        self.table = GridTable()
        self.body.addWidget(self.table)
        self.table.picked.connect(self._pick)
        selections.changed.connect(self._follow)

    def show_block(self, grid: Grid) -> None:
        self.caption(grid.title, grid.note)
        self.table.show_grid(grid)
        self._follow(grid.selects)

    def _pick(self, row: int) -> None:
        self.selections.select(self.table.cells.grid.selects, row)

    def _follow(self, name: str) -> None:
        if name == self.table.cells.grid.selects:
            self.table.select(self.selections.row(name))


class _Saveable(BlockView):
    """A figure that can be saved or copied as an image, in the colours of paper."""

    block: Chart | Flowchart | PointsCard

    def __init__(self, selections: Selections, parent: QWidget) -> None:
        super().__init__(selections, parent)
        self.save_action, self.copy_action = QAction("Save as image…", self), QAction("Copy image", self)
        self.save_action.triggered.connect(self._save)
        self.copy_action.triggered.connect(self._copy)
        self.addActions([self.save_action, self.copy_action])
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        button = QToolButton(autoRaise=True, popupMode=QToolButton.ToolButtonPopupMode.InstantPopup)
        button.setText("Save…")
        button.setStyleSheet("QToolButton::menu-indicator { image: none; }")
        button.setToolTip("Save or copy this figure")
        button.setMenu(QMenu(button))
        button.menu().addActions(self.actions())
        self.top.addWidget(button, 0, Qt.AlignmentFlag.AlignRight)

    def _image(self) -> QImage:
        return draw_figure(self.block, PAPER, IMAGE_WIDTH, 300).image(PAPER.ground)

    def _copy(self) -> None:
        QApplication.clipboard().setImage(self._image())

    def _save(self) -> None:
        name = re.sub(r"\W+", "-", self.block.title).strip("-").lower()[:60] or "figure"
        if path := prompts.file_to_save(self, "Save as image", f"{name}.png", "PNG images (*.png)"):
            png = QBuffer()
            self._image().save(png, "PNG")  # type: ignore[call-overload]
            try:
                write_whole(path, bytes(png.data().data()))
            except InputError as refusal:
                prompts.tell(self, "The image was not saved", str(refusal))


def _enlarged(diagram: Flowchart | PointsCard, theme: Theme, width: float) -> Picture:
    """A card is set for paper, and grows to the window's type as far as there is room."""
    scale = min(max(width / CARD_WIDTH, 1), CARD_SCALE) if isinstance(diagram, PointsCard) else 1
    return draw_body(diagram, theme, width / scale).scaled(scale)


class DiagramView(_Saveable):
    def __init__(self, selections: Selections, parent: QWidget) -> None:
        super().__init__(selections, parent)
        self.canvas = Canvas()
        self.body.addWidget(self.canvas)

    def show_block(self, diagram: Flowchart | PointsCard) -> None:
        self.block = diagram
        self.caption(diagram.title, diagram.note)
        self.canvas.setAccessibleName(diagram.title)
        self.canvas.show_drawing(partial(_enlarged, diagram))


class ChartView(_Saveable):
    block: Chart

    def __init__(self, selections: Selections, parent: QWidget) -> None:
        from app.drawing.plot import Plot  # pyqtgraph is slow to load, and the window opens without it

        super().__init__(selections, parent)
        self.block, self.plot_height = Chart("", "", "", ()), PLOT_HEIGHT
        self.legend, self.plot = Canvas(), Plot()
        self.plot.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.plot.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        self.body.addWidget(self.legend)
        self.body.addWidget(self.plot)
        self.plot.picked.connect(self._pick)
        self.plot.hinted.connect(self._hint)
        self.plot.hovered.connect(self._tell_hover)
        selections.hovered.connect(self._follow_hover)
        selections.changed.connect(self._follow)

    def show_block(self, chart: Chart) -> None:
        self.block, self._theme = chart, screen_theme()
        self.caption(chart.title, chart.note)
        self.legend.show_drawing(partial(draw_legend, chart, pixels=12))
        rows = len(chart.y_names) + len(chart.marks)
        self.plot.setFixedHeight(56 + 24 * rows if chart.y_names else self.plot_height)
        self.plot.draw(chart, self._theme)
        self._follow(chart.selects)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange and self.block.series and self._theme is not screen_theme():
            self.show_block(self.block)

    def _pick(self, row: int) -> None:
        self.selections.select(self.block.selects, row)

    def _follow(self, name: str) -> None:
        if name == self.block.selects:
            self.plot.select(self.selections.row(name))

    def _tell_hover(self, row: int | None) -> None:
        self.selections.hovered.emit(self.block.selects, row)

    def _follow_hover(self, name: str, row: int | None) -> None:
        if name and name == self.block.selects:
            self.plot.hover(row)

    def _hint(self, text: str, place: QPoint) -> None:
        QToolTip.showText(place, tooltip(text), self.plot)


# A section's blocks on a page that scrolls.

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
