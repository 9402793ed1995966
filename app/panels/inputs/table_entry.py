"""A table to type or paste in, which edits one setting. There is always an empty row at its end."""

from collections.abc import Callable, Sequence
from typing import Any

from PySide6.QtCore import QAbstractItemModel, Qt
from PySide6.QtGui import QKeyEvent, QKeySequence, QStandardItem, QStandardItemModel
from PySide6.QtWidgets import (
    QAbstractItemDelegate,
    QComboBox,
    QHeaderView,
    QLineEdit,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QWidget,
)

from app.forms.rows import Faults, Rows, TypedRows
from app.panels.common.layout import Message, column, tone_colour, tooltip
from app.panels.common.tables import LEFT, RIGHT, Index, Role, TableView, add_command, clipboard_rows
from app.panels.inputs.entries import Entry
from app.state.document import Setting

Names = Callable[[], Sequence[str]]


class _Editors(QStyledItemDelegate):
    """Offers names in the columns that have some. Other text can be typed there all the same."""

    def __init__(self, names: dict[int, Names], put: Callable[[Index, str], None], parent: QWidget) -> None:
        super().__init__(parent)
        self._names, self._put = names, put

    def createEditor(self, parent: QWidget, option: QStyleOptionViewItem, index: Index) -> QWidget:
        if index.column() not in self._names:
            return QLineEdit(parent, frame=False)
        editor = QComboBox(parent, editable=True, insertPolicy=QComboBox.InsertPolicy.NoInsert, maxVisibleItems=20)
        editor.addItems(self._names[index.column()]())
        editor.setCompleter(None)  # type: ignore[arg-type]  # it would turn "T3" into "T3 uptake"
        editor.activated.connect(lambda: self.commitData.emit(editor))
        return editor

    def updateEditorGeometry(self, editor: QWidget, option: QStyleOptionViewItem, index: Index) -> None:
        editor.setGeometry(option.rect)

    def setEditorData(self, editor: QWidget, index: Index) -> None:
        if isinstance(editor, QComboBox):
            editor.setEditText(index.data() or "")
            if line := editor.lineEdit():
                line.selectAll()
        else:
            super().setEditorData(editor, index)

    def setModelData(self, editor: QWidget, model: QAbstractItemModel, index: Index) -> None:
        self._put(index, editor.property("currentText" if isinstance(editor, QComboBox) else "text").strip())


class _Sheet(TableView):
    """Enter moves down, and Tab to the next cell while one is being edited, as in a spreadsheet."""

    def closeEditor(self, editor: QWidget, hint: QAbstractItemDelegate.EndEditHint) -> None:
        super().closeEditor(editor, hint)
        here = self.currentIndex()
        below = here.siblingAtRow(here.row() + 1)
        if hint == QAbstractItemDelegate.EndEditHint.SubmitModelCache and below.isValid():
            self.setCurrentIndex(below)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and self.state() != self.State.EditingState:
            self.edit(self.currentIndex())
        else:
            super().keyPressEvent(event)

    def finish_editing(self) -> None:
        if editor := self.indexWidget(self.currentIndex()):
            self.commitData(editor)
            self.closeEditor(editor, QAbstractItemDelegate.EndEditHint.NoHint)


class TableEntry(Entry):
    def __init__(
        self,
        setting: Setting,
        headers: Sequence[str],
        to_rows: Callable[[Any], Rows],
        from_rows: Callable[[Rows], TypedRows],
        names: dict[int, Names] | None = None,
        numeric: Sequence[int] = (),
    ) -> None:
        super().__init__()
        self._setting, self._to_rows, self._from_rows = setting, to_rows, from_rows
        self._marks: Faults = {}
        self._busy = False  # the cells are being filled from here, and not by the user
        self._edited = False  # the cells may hold something that the study does not
        self.model = QStandardItemModel(self)
        self.set_headers(headers, numeric)
        self.view, self.message = _Sheet(), Message()
        self._set_up_view(names or {})
        self.setLayout(column(self.view, self.message, spacing=6))
        self.setFocusProxy(self.view)
        self.model.itemChanged.connect(self._take_edit)
        setting.setParent(self)
        setting.changed.connect(self.revert)
        setting.document.inputs_changed.connect(self.recheck)
        self.revert()

    def set_headers(self, headers: Sequence[str], numeric: Sequence[int]) -> None:
        """Give it these columns, of which those at the positions `numeric` are aligned right. `revert` fills them."""
        self._numeric = numeric
        self.model.setColumnCount(len(headers))
        self.model.setHorizontalHeaderLabels(list(headers))
        for position in range(len(headers)):
            self.model.horizontalHeaderItem(position).setTextAlignment(RIGHT if position in numeric else LEFT)

    def _set_up_view(self, names: dict[int, Names]) -> None:
        view, trigger = self.view, TableView.EditTrigger
        view.setModel(self.model)
        view.setAccessibleName(self._setting.label)
        view.setItemDelegate(_Editors(names, self._put, view))
        view.setProperty("roomy", True)
        view.setShowGrid(True)
        view.setAlternatingRowColors(False)
        view.setEditTriggers(
            trigger.DoubleClicked | trigger.SelectedClicked | trigger.EditKeyPressed | trigger.AnyKeyPressed
        )
        view.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 11)
        view.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        add_command(view, "Paste", QKeySequence.StandardKey.Paste).triggered.connect(self.paste)
        add_command(view, "Clear", QKeySequence.StandardKey.Delete).triggered.connect(self._clear_selected)
        view.clicked.connect(self._edit_if_empty)

    @property
    def rows(self) -> list[list[str]]:
        columns = range(self.model.columnCount())
        return [[self.model.item(row, each).text() for each in columns] for row in range(self.model.rowCount())]

    def set_rows(self, rows: Rows) -> None:
        """As if the user had typed them."""
        self._fill(rows)
        self._take_edit()

    def confirm(self) -> None:
        self.view.finish_editing()

    def revert(self) -> None:
        self._edited = False
        self._fill(self._to_rows(self._setting.value))
        self.recheck()

    def recheck(self) -> None:
        typed = self._from_rows(self.rows)
        faults = typed.faults if self._edited else {}
        self.fault = next(iter(faults.values()), "")
        marks = typed.doubts | typed.faults
        self._busy = True
        for place in self._marks.keys() | marks.keys():
            if (item := self.model.item(*place)) and marks.get(place) != self._marks.get(place):
                item.setData(tone_colour("error", 0.25) if place in marks else None, Role.BackgroundRole)
                item.setToolTip(tooltip(marks.get(place, "")))
        self._busy = False
        self._marks = marks
        self.message.say(self.fault or next(iter(marks.values()), ""))

    def paste(self) -> None:
        rows, here = self.rows, self.view.currentIndex()
        top, left, width = max(here.row(), 0), max(here.column(), 0), self.model.columnCount()
        for position, cells in enumerate(clipboard_rows(), top):
            if position >= len(rows):
                rows.append([""] * width)
            cells = cells[: width - left]
            rows[position][left : left + len(cells)] = cells
        self.set_rows(rows)

    def rows_to_fill(self, index: Index) -> set[int]:
        """The rows that take what is typed in this cell: those that are selected in its column."""
        return {other.row() for other in self.view.selectedIndexes() if other.column() == index.column()}

    def _put(self, index: Index, text: str) -> None:
        """A row's name goes to that row alone."""
        if text != index.data() and index.column():
            self._busy = True
            for other in (index.sibling(row, index.column()) for row in self.rows_to_fill(index) - {index.row()}):
                if other.sibling(other.row(), 0).data():
                    self.model.setData(other, text)
            self._busy = False
        self.model.setData(index, text)

    def _clear_selected(self) -> None:
        rows = self.rows
        for index in self.view.selectedIndexes():
            rows[index.row()][index.column()] = ""
        self.set_rows([cells for cells in rows if any(cells)])

    def _edit_if_empty(self, index: Index) -> None:
        if not index.data() and len(self.view.selectedIndexes()) == 1:
            self.view.edit(index)

    def _fill(self, rows: Rows) -> None:
        here = self.view.currentIndex()
        place, scrolled = (here.row(), here.column()), self.view.verticalScrollBar().value()
        self._busy = True
        self.view.reset()  # closes an open editor without taking its text
        self.model.setRowCount(0)
        self._marks = {}
        for cells in rows:
            self._append(cells)
        self._keep_empty_row()
        self.view.setCurrentIndex(self.model.index(*place))
        self.view.verticalScrollBar().setValue(scrolled)
        self._busy = False

    def _append(self, cells: Sequence[str]) -> None:
        items = [QStandardItem(cell) for cell in cells]
        for position in self._numeric:
            items[position].setTextAlignment(RIGHT)
        self.model.appendRow(items)

    def _keep_empty_row(self) -> None:
        last, width = self.model.rowCount() - 1, self.model.columnCount()
        if last < 0 or any(self.model.item(last, each).text() for each in range(width)):
            self._append([""] * width)

    def _take_edit(self) -> None:
        if self._busy:
            return
        self._keep_empty_row()
        typed = self._from_rows(self.rows)
        self._edited = bool(typed.faults)
        if not typed.faults:
            self._setting.set(typed.value)
        self.recheck()
