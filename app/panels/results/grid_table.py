"""A table of figures that wraps to the width on offer and shows its rows without scrolling."""

from typing import Any

from PySide6.QtCore import QRect, QSize, Qt, Signal
from PySide6.QtGui import QFont, QFontMetrics, QPainter, QResizeEvent
from PySide6.QtWidgets import (
    QHeaderView,
    QSizePolicy,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
    QTreeView,
    QWidget,
)

from app.drawing.picture import isolate_names, needs, share_out, two_lines
from app.panels.common.tables import Index, Role, TableView, TextModel
from engine.presentation.blocks import Grid

MOST_ROWS = 30  # a longer table scrolls
MOST_MEASURED = 600
MARGIN = 5  # beside the style's own
PADDING = 2 * MARGIN + 9
HEADER_STYLE = (
    "QHeaderView::section { background: palette(window); padding: 3px 8px; border: none;"
    " border-bottom: 1px solid rgba(128, 128, 128, 45%); }"
)
WRAP = Qt.TextFlag.TextWordWrap.value


class GridModel(TextModel):
    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.grid = Grid("", (), ())
        self.folded: set[int] = set()  # the columns whose figures stand above their intervals

    def set_grid(self, grid: Grid) -> None:
        self.grid, self.folded = grid, set()
        self.set_rows(
            [heading.label for heading in grid.headings],
            grid.rows,
            [column for column, heading in enumerate(grid.headings) if heading.numeric],
            [heading.explanation or heading.label for heading in grid.headings],
        )

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        if role == Role.FontRole and index.row() == self.grid.marked:
            font = QFont()
            font.setBold(True)
            return font
        cell = super().data(index, role)
        return isolate_names(cell) if role == Role.DisplayRole and cell else cell

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        found = super().headerData(section, orientation, role)
        return found.value | WRAP if role == Role.TextAlignmentRole and found is not None else found


class GridTable(TableView):
    picked = Signal(int)

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.cells = GridModel(self)
        self.setModel(self.cells)
        self.setItemDelegate(Padded(self))
        self.setWordWrap(True)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.horizontalHeader().setMinimumSectionSize(10)
        self.selectionModel().selectionChanged.connect(self._tell)

    def show_grid(self, grid: Grid) -> None:
        self.cells.set_grid(grid)
        self.setAccessibleName(grid.title)
        behaviour = self.SelectionBehavior
        self.setSelectionBehavior(behaviour.SelectRows if grid.selects else behaviour.SelectItems)
        scroll = Qt.ScrollBarPolicy
        self.setVerticalScrollBarPolicy(scroll.ScrollBarAlwaysOn if self._long else scroll.ScrollBarAlwaysOff)
        self._fit()

    def select(self, row: int | None) -> None:
        if row is None or row >= self.cells.rowCount():
            self.clearSelection()
        elif row != self.selected:
            self.selectRow(row)

    @property
    def selected(self) -> int | None:
        rows = self.selectionModel().selectedRows()
        return rows[0].row() if len(rows) == 1 else None

    @property
    def _long(self) -> bool:
        return self.cells.rowCount() > MOST_ROWS

    def _tell(self) -> None:
        if self.selected is not None:
            self.picked.emit(self.selected)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if event.size().width() != event.oldSize().width():
            self._fit()

    def _fit(self) -> None:
        grid, header, bold = self.cells.grid, self.horizontalHeader(), self.font()
        bold.setBold(grid.marked is not None)
        wants = needs(grid, header.fontMetrics().horizontalAdvance, QFontMetrics(bold).horizontalAdvance, PADDING)
        room = self.viewport().width()
        widths = [int(width) for width in share_out(wants, room)]
        self.cells.folded = {column for column in self.cells.numeric if widths[column] < int(wants[column].cells)}
        heights = [header.fontMetrics().height()]
        for column, (heading, width) in enumerate(zip(grid.headings, widths, strict=True)):
            self.setColumnWidth(column, width)
            heights.append(
                header.fontMetrics().boundingRect(QRect(0, 0, width - PADDING + 2, 0), WRAP, heading.label).height()
            )
        header.setFixedHeight(max(heights) + 10)
        wraps = any(width < int(want.cells) for width, want in zip(widths, wants, strict=True))
        for row in range(min(len(grid.rows), MOST_MEASURED)):
            self.setRowHeight(row, self.sizeHintForRow(row) if wraps else self.verticalHeader().defaultSectionSize())
        shown = range(MOST_ROWS // 2 if self._long else len(grid.rows))
        bar = self.horizontalScrollBar().sizeHint().height() if sum(widths) > room else 0
        self.setFixedHeight(header.height() + sum(map(self.rowHeight, shown)) + bar + 2 * self.frameWidth())


class Padded(QStyledItemDelegate):
    """Keeps a view's cells and headings apart, so that a figure does not run into the name beside it."""

    def __init__(self, view: QTableView | QTreeView) -> None:
        super().__init__(view)
        header = view.header() if isinstance(view, QTreeView) else view.horizontalHeader()
        header.setStyleSheet(HEADER_STYLE)

    def initStyleOption(self, option: QStyleOptionViewItem, index: Index) -> None:
        """A figure is broken before its interval here, so that it is copied as one line."""
        super().initStyleOption(option, index)
        model = index.model()
        if isinstance(model, GridModel) and index.column() in model.folded:
            option.text = two_lines(option.text).replace("\n", "\u2028")

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return super().sizeHint(_inset(option), index) + QSize(2 * MARGIN, 6)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(option.rect, option.palette.highlight())
        elif ground := index.data(Role.BackgroundRole):
            painter.fillRect(option.rect, ground)
        super().paint(painter, _inset(option), index)


def _inset(option: QStyleOptionViewItem) -> QStyleOptionViewItem:
    inset = QStyleOptionViewItem(option)
    inset.rect = option.rect.adjusted(MARGIN, 0, -MARGIN, 0)
    return inset
