"""Every column at a glance, beside the details of those that are selected."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QEvent, QItemSelectionModel, QRectF, Qt
from PySide6.QtGui import QMouseEvent, QPainter, QResizeEvent
from PySide6.QtWidgets import QHeaderView, QStyledItemDelegate, QStyleOptionViewItem, QWidget

from app.drawing.theme import screen_theme
from app.panels.common.layout import Hint, column, muted_colour, panel, row, scrolling
from app.panels.common.tables import Index, Role, TableView, TextModel
from app.panels.inputs.loader.detail import ColumnDetail, SeveralColumns, paint_thumbnail
from app.state.data_summary import DataSummariser, DataSummary
from app.state.document import Document
from app.state.edits import with_tests

HEADERS = ("Column", "Role", "Kind", "Missing", "By outcome")
TIPS = (
    "The ticked columns are the tests that a protocol may order.",
    "What the study does with the column.",
    "How its cells are read.",
    "The number of rows without a result.",
    "Its values from low to high, with the ill patients at the foot of each bar.",
)
WIDEST = {1: "Not a test", 3: "Missing", 2: "category", 4: "By outcome"}  # by column, the most needed first
HOW = "Select several columns with Shift or Ctrl, to tick or change them together."
LEAST_NAME_WIDTH = 150
TICK_WIDTH, DETAIL_WIDTH = 26, 340


class _Model(TextModel):
    def __init__(self, document: Document, selected: Callable[[], list[str]], parent: QWidget) -> None:
        super().__init__(parent)
        self._document, self._selected = document, selected
        self.summary = DataSummary()

    def show_findings(self, summary: DataSummary) -> None:
        """The selection and the scroll position stay for as long as the columns do."""
        self.summary = summary
        rows = [
            (each.name, summary.roles[each.name], each.kind, f"{summary.profiles[each.name].missing:,}", "")
            for each in (summary.table.columns if summary.table else ())
        ]
        if rows and [cells[0] for cells in rows] == [cells[0] for cells in self.rows]:
            self.rows = rows
            self.dataChanged.emit(self.index(0, 0), self.index(len(rows) - 1, len(HEADERS) - 1))
        else:
            self.set_rows(HEADERS, rows, (3,), TIPS)

    def _tickable(self, index: Index) -> bool:
        return index.column() == 0 and self.rows[index.row()][1] in ("Test", "Not a test")

    def flags(self, index: Index) -> Qt.ItemFlag:
        tick = Qt.ItemFlag.ItemIsUserCheckable if index.isValid() and self._tickable(index) else Qt.ItemFlag.NoItemFlags
        return super().flags(index) | tick

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        cells = self.rows[index.row()]
        if role == Role.CheckStateRole and index.column() == 0:
            return Qt.CheckState.Checked if cells[1] == "Test" else Qt.CheckState.Unchecked
        if role == Role.ForegroundRole and (cells[1] == "Not a test" or (index.column(), cells[3]) == (3, "0")):
            return muted_colour()
        return super().data(index, role)

    def setData(self, index: Index, value: Any, role: int = Role.EditRole) -> bool:
        table, name = self._document.table, self.rows[index.row()][0]
        if role != Role.CheckStateRole or table is None or table is not self.summary.table:
            return False
        ticked, selected = Qt.CheckState(value) == Qt.CheckState.Checked, self._selected()
        study = with_tests(table, self._document.asked, selected if name in selected else [name], ticked)
        self._document.set_study(study, "role of a column")
        return True


class _Thumbnails(QStyledItemDelegate):
    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        super().paint(painter, option, index)
        model, theme, box = index.model(), screen_theme(), QRectF(option.rect).adjusted(8, 3, -6, -3)
        assert isinstance(model, _Model)
        painter.fillRect(box.adjusted(-3, -1, 3, 1), theme.ground)
        paint_thumbnail(painter, box, model.summary.profiles[model.rows[index.row()][0]], theme)


class _List(TableView):
    def selectionCommand(self, index: Index, event: QEvent | None = None) -> QItemSelectionModel.SelectionFlag:
        """A click on the tick of a selected row keeps the selection, as the tick is for all of it."""
        if isinstance(event, QMouseEvent) and event.position().x() < TICK_WIDTH and index in self.selectedIndexes():
            return QItemSelectionModel.SelectionFlag.NoUpdate
        return super().selectionCommand(index, event)


class Columns(QWidget):
    def __init__(self, document: Document, summariser: DataSummariser) -> None:
        super().__init__()
        self._summariser = summariser
        self.model, self.view = _Model(document, self._selected, self), _List()
        self.model.set_rows(HEADERS, [])
        self.view.setModel(self.model)
        self.view.setProperty("roomy", True)
        self.view.setAccessibleName("Columns")
        self.view.setAlternatingRowColors(False)
        self.view.setSelectionBehavior(TableView.SelectionBehavior.SelectRows)
        self.view.setSelectionMode(TableView.SelectionMode.ExtendedSelection)
        self.view.setItemDelegateForColumn(4, _Thumbnails(self.view))
        self.view.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.view.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 11)
        self.detail = ColumnDetail(document, summariser)
        self.several = SeveralColumns(document, summariser)
        self.several.hide()
        beside = scrolling(panel(column(self.detail, self.several)))
        beside.setMinimumWidth(DETAIL_WIDTH * 4 // 5)
        beside.setMaximumWidth(DETAIL_WIDTH)
        layout = row(column(self.view, Hint(HOW), spacing=4), beside, spacing=6)
        layout.setContentsMargins(0, 10, 0, 0)
        layout.setStretch(0, 3)
        layout.setStretch(1, 2)
        self.setLayout(layout)
        self.setFocusProxy(self.view)
        self.view.selectionModel().currentRowChanged.connect(self._show_detail)
        self.view.selectionModel().selectionChanged.connect(self._show_selected)
        summariser.changed.connect(self._follow)
        self._follow()

    def select(self, name: str) -> None:
        names = [cells[0] for cells in self.model.rows]
        index, flag = self.model.index(names.index(name) if name in names else 0, 0), QItemSelectionModel.SelectionFlag
        self.view.selectionModel().setCurrentIndex(index, flag.ClearAndSelect | flag.Rows)

    def _selected(self) -> list[str]:
        return [self.model.rows[row][0] for row in sorted(i.row() for i in self.view.selectionModel().selectedRows())]

    def _show_selected(self) -> None:
        names = self._selected()
        self.several.show_columns(names if len(names) > 1 else [])
        self.detail.setHidden(len(names) > 1)

    def _follow(self) -> None:
        self.model.show_findings(self._summariser.summary)
        self._fit()
        if not self.view.currentIndex().isValid():
            self.select(self.detail.name)

    def _fit(self) -> None:
        """In a narrow window the names keep their room; whatever gives way is in the details too."""
        header, room = self.view.horizontalHeader(), self.view.width() - LEAST_NAME_WIDTH
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        for position, widest in WIDEST.items():
            width = self.fontMetrics().horizontalAdvance(widest) + 22
            room -= width
            header.setSectionHidden(position, room < 0)
            header.resizeSection(position, width)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit()

    def _show_detail(self, index: Index) -> None:
        if index.isValid():
            self.detail.show_column(self.model.rows[index.row()][0])
