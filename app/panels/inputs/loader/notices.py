"""The notices, merged with their kin and gravest first. The selected one shows its cells and its cures."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QComboBox, QListWidget, QListWidgetItem, QSizePolicy, QStyle, QWidget

from app.panels.common.labels import PlainLabel, caption, tooltip
from app.panels.common.layout import button, column, row
from app.panels.inputs.loader.preview_view import PreviewView
from app.state.data_summary import DataSummariser, Preview, cells_of
from app.state.document import Document
from engine.model.messages import Notice
from engine.presentation.notices import NoticeGroup, merge_notices, message, summary
from engine.presentation.notices.fixes import Fix, fixes

MOST_FIXES = 5
ICONS = {"warning": QStyle.StandardPixmap.SP_MessageBoxWarning, "info": QStyle.StandardPixmap.SP_MessageBoxInformation}


class Notices(QWidget):
    def __init__(self, document: Document, summariser: DataSummariser) -> None:
        super().__init__()
        self._document, self._summariser = document, summariser
        self.notices: tuple[Notice, ...] = ()
        self.groups: list[NoticeGroup] = []
        self._fixes: tuple[Fix, ...] = ()
        self.list = QListWidget()
        self.list.setAccessibleName("Notices")
        self.list.setWordWrap(True)
        self.list.setSpacing(2)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.member = QComboBox(minimumContentsLength=20)
        self.member.setAccessibleName("Which of these notices")
        self.member.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.words, self.cells = PlainLabel(), PreviewView("The rows concerned")
        keep_room = self.cells.sizePolicy()
        keep_room.setRetainSizeWhenHidden(True)
        self.cells.setSizePolicy(keep_room)
        self.buttons = [button("", partial(self._fix, position)) for position in range(MOST_FIXES)]
        for each in self.buttons:
            each.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Fixed)
            each.setMinimumWidth(60)
        layout = column(self.list, self.member, self.words, row(*self.buttons, None), self.cells)
        layout.setContentsMargins(0, 10, 0, 0)
        layout.setStretch(0, 3)
        layout.setStretch(4, 2)
        self.setLayout(layout)
        self.setFocusProxy(self.list)
        self.list.currentRowChanged.connect(self._show_group)
        self.member.activated.connect(self._show_notice)
        summariser.changed.connect(self._follow)
        self._follow()

    def _follow(self) -> None:
        notices, position = self._summariser.summary.notices, self.list.currentRow()
        if notices == self.notices and notices:
            return
        self.groups = []
        self.list.clear()
        self.notices, self.groups = notices, merge_notices(notices)
        for group in self.groups:
            item = QListWidgetItem(self.style().standardIcon(ICONS[group.severity]), group.summary, self.list)
            item.setData(Qt.ItemDataRole.AccessibleDescriptionRole, group.severity)
        self.list.setCurrentRow(min(max(position, 0), len(self.groups) - 1))
        self.list.setVisible(bool(notices))
        if not notices:
            self._show_group()

    def _members(self) -> tuple[Notice, ...]:
        position = self.list.currentRow()
        return self.groups[position].notices if 0 <= position < len(self.groups) else ()

    def _show_group(self) -> None:
        self.member.clear()
        self.member.addItems([summary(notice) for notice in self._members()])
        self.member.setHidden(self.member.count() < 2)
        self._show_notice()

    def _show_notice(self) -> None:
        notice = members[self.member.currentIndex()] if (members := self._members()) else None
        self.words.setText(message(notice) if notice else "Nothing was changed or set aside in reading this file.")
        self._fixes = fixes(notice) if notice else ()
        for place, each in enumerate(self.buttons):
            label = self._fixes[place].label if place < len(self._fixes) else ""
            each.setHidden(not label)
            each.setText(caption(label))
            each.setToolTip(tooltip(label))
        self._show_cells(Preview())
        source, table = self._document.source, self._summariser.summary.table
        if notice and notice.rows and source and table and self.isVisible():
            self._document.submit("cells", "", partial(cells_of, notice, source, table), self._show_cells)
        else:
            self._document.worker.cancel("cells")

    def _show_cells(self, preview: Preview) -> None:
        self.cells.setHidden(not len(preview.rows))
        self.cells.show_rows(preview)

    def _fix(self, position: int) -> None:
        self._document.set_study(self._fixes[position].apply(self._document.asked), "acting on a notice")

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._show_notice()
