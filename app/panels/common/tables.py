"""Tables that copy to a spreadsheet and paste from one."""

import csv
import io
from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QApplication, QTableView, QWidget

from app.panels.common.layout import tooltip

Index = QModelIndex | QPersistentModelIndex
Role = Qt.ItemDataRole
ROOT = QModelIndex()
LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


class TextModel(QAbstractTableModel):
    """Read-only rows of text. `rows` may be any sequence, so a long table can word its rows as they are shown."""

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.headers: Sequence[str] = ()
        self.rows: Sequence[Sequence[str]] = ()
        self.numeric: Sequence[int] = ()  # the columns that are aligned right
        self.header_tips: Sequence[str] = ()
        self.row_labels: Sequence[object] = ()

    def set_rows(
        self,
        headers: Sequence[str],
        rows: Sequence[Sequence[str]],
        numeric: Sequence[int] = (),
        header_tips: Sequence[str] = (),
        row_labels: Sequence[object] = (),
    ) -> None:
        self.beginResetModel()
        self.headers, self.rows, self.numeric = headers, rows, numeric
        self.header_tips, self.row_labels = header_tips, row_labels
        self.endResetModel()

    def rowCount(self, parent: Index = ROOT) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: Index = ROOT) -> int:
        return 0 if parent.isValid() else len(self.headers)

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        if role == Role.TextAlignmentRole:
            return RIGHT if index.column() in self.numeric else LEFT
        if role in (Role.DisplayRole, Role.EditRole, Role.ToolTipRole):
            row = self.rows[index.row()]
            text = row[index.column()] if index.column() < len(row) else ""
            return tooltip(text) if role == Role.ToolTipRole else text
        return None

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        if orientation == Qt.Orientation.Vertical:
            label = self.row_labels[section] if section < len(self.row_labels) else section + 1
            return str(label) if role == Role.DisplayRole else None
        if section >= len(self.headers):
            return None
        if role == Role.ToolTipRole:
            return tooltip(self.header_tips[section] if section < len(self.header_tips) else self.headers[section])
        if role == Role.TextAlignmentRole:
            return RIGHT if section in self.numeric else LEFT
        return self.headers[section] if role == Role.DisplayRole else None


class TableView(QTableView):
    """Ctrl+C copies the selection, with the headers if everything or nothing is selected. Tab leaves the table."""

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setAlternatingRowColors(True)
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setTabKeyNavigation(False)
        self.setHorizontalScrollMode(self.ScrollMode.ScrollPerPixel)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 8)
        self.horizontalHeader().setHighlightSections(False)
        self.horizontalHeader().setResizeContentsPrecision(50)
        add_command(self, "Copy", QKeySequence.StandardKey.Copy).triggered.connect(self.copy)

    def copy(self) -> None:
        model, ranges = self.model(), list(self.selectionModel().selection())  # type: ignore[call-overload]
        rows = sorted({row for part in ranges for row in range(part.top(), part.bottom() + 1)})
        columns = sorted({column for part in ranges for column in range(part.left(), part.right() + 1)})
        rows, columns = rows or list(range(model.rowCount())), columns or list(range(model.columnCount()))
        lines = [[model.index(row, column).data() for column in columns] for row in rows]
        if (len(rows), len(columns)) == (model.rowCount(), model.columnCount()):
            lines.insert(0, [model.headerData(column, Qt.Orientation.Horizontal) for column in columns])
        copy_rows(lines)


def add_command(view: QWidget, text: str, key: QKeySequence.StandardKey) -> QAction:
    """An item of the view's context menu, whose shortcut works while the view has the focus."""
    action = QAction(text, view)
    action.setShortcut(key)
    action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
    view.addAction(action)
    view.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
    return action


def copy_rows(rows: Sequence[Sequence[object]]) -> None:
    """Put the rows on the clipboard, as a spreadsheet would paste them."""
    text = io.StringIO()
    csv.writer(text, dialect="excel-tab", lineterminator="\n").writerows(rows)
    QApplication.clipboard().setText(text.getvalue())


def clipboard_rows() -> list[list[str]]:
    """The cells that were copied from a spreadsheet."""
    lines = io.StringIO(QApplication.clipboard().text(), newline="")
    try:
        return [[cell.strip() for cell in row] for row in csv.reader(lines, dialect="excel-tab")]
    except csv.Error:
        return []
