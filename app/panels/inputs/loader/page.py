"""The Data page: how the file is read, who the patients are, and the notices."""

from functools import partial
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QHeaderView,
    QListWidget,
    QListWidgetItem,
    QSizePolicy,
    QStyle,
    QTabWidget,
    QWidget,
)

from app.forms import fields as typed
from app.panels.common.layout import (
    Hint,
    Message,
    PlainLabel,
    button,
    caption,
    column,
    led_row,
    panel,
    row,
    scrolling,
    tone_colour,
    tooltip,
)
from app.panels.common.tables import Index, Role, TableView, TextModel
from app.panels.inputs import conditions
from app.panels.inputs.entries import TextEntry
from app.panels.inputs.loader.columns import Columns
from app.panels.inputs.loader.reading_bar import ReadingBar
from app.panels.inputs.options.sections import topic
from app.state import data_summary
from app.state.data_summary import DataSummariser, Preview, cells_of
from app.state.document import Document, setting_at
from app.state.history import Inputs
from engine.model.messages import Notice
from engine.presentation.notices import NoticeGroup, merge_notices, message, summary
from engine.presentation.notices.fixes import Fix, fixes

# A read-only view of some of the file's rows.

WIDEST_COLUMN = 220
MEASURED_COLUMNS = 80


class _MarkedModel(TextModel):
    preview = Preview()

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        if role == Role.BackgroundRole and index.column() == self.preview.marked_column:
            return tone_colour("warning", 0.22)
        if role == Role.BackgroundRole and index.row() == self.preview.marked_row:
            return tone_colour("info", 0.22)
        return super().data(index, role)


class PreviewView(TableView):
    def __init__(self, name: str) -> None:
        super().__init__()
        self._model = _MarkedModel(self)
        self.setModel(self._model)
        self.setProperty("roomy", True)
        self.setAccessibleName(name)
        self.verticalHeader().show()
        self.horizontalHeader().setResizeContentsPrecision(20)

    def show_rows(self, preview: Preview) -> None:
        self._model.preview = preview
        self._model.set_rows(preview.headers, preview.rows, preview.numeric, row_labels=preview.numbers)
        for position in range(min(len(preview.headers), MEASURED_COLUMNS)):
            wanted = max(self.sizeHintForColumn(position), self.horizontalHeader().sectionSizeHint(position))
            self.setColumnWidth(position, min(wanted + 8, WIDEST_COLUMN))
        if preview.marked_column is not None:
            self.updateGeometries()
            self.scrollTo(self._model.index(0, preview.marked_column), self.ScrollHint.PositionAtCenter)


# Who the patients are, and how their diagnoses are known, beside the count from the file to the analysis.

FLOW_WIDTH = 270
VERIFIED = (
    "Often only the worrying patients get the definitive test, and the rest are written down as healthy. The cases "
    "among them are never found, so every protocol looks more sensitive than it is, and nothing in the file shows "
    "that. If so, say who was really checked: only their outcomes are then believed, and they are weighted to stand "
    "for the others."
)


class Patients(QWidget):
    def __init__(self, document: Document, summariser: DataSummariser) -> None:
        super().__init__()
        self._summariser = summariser
        self.standard = TextEntry(
            setting_at(document, "review.style.reference_standard", "how the diagnosis was established"),
            typed.TEXT,
            empty="such as: biopsy, or follow-up for 30 days",
            width=0,
        )
        self.verified, self.eligible = conditions.verification(document), conditions.eligibility(document)
        questions = column(
            topic("How was the diagnosis established?", "The report quotes your answer.", self.standard),
            topic("Whose diagnosis was really checked?", VERIFIED, self.verified),
            topic(
                "Who is the protocol for?",
                "Other patients are left out and counted, as are those for whom a blank leaves it unknown.",
                self.eligible,
            ),
            None,
            spacing=14,
        )
        questions.setContentsMargins(0, 0, 8, 0)
        self.flow, view = TextModel(self), TableView()
        self.flow.set_rows(("Step", "Rows"), [], (1,))
        view.setModel(self.flow)
        view.setProperty("roomy", True)
        view.setAccessibleName("Patient flow")
        view.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        view.horizontalHeader().setSectionResizeMode(1, QHeaderView.ResizeMode.ResizeToContents)
        flow = topic("Patient flow", "From the file to the analysis.", view)
        flow.setMaximumWidth(FLOW_WIDTH)
        layout = row(scrolling(panel(questions)), flow, spacing=16)
        layout.setContentsMargins(0, 8, 0, 0)
        layout.setStretch(0, 2)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self.setFocusProxy(self.standard)
        summariser.changed.connect(self._follow)
        self._follow()

    def _follow(self) -> None:
        summary = self._summariser.summary
        last = len(summary.flow) - 1
        rows = [
            (label, f"−{count:,}" if 0 < position < last else f"{count:,}")
            for position, (label, count) in enumerate(summary.flow)
        ]
        rows += [(f"    {side}", f"{count:,}") for side, count in summary.analysed]
        self.flow.set_rows(("Step", "Rows"), rows, (1,))


# The notices, merged with their kin and gravest first. The selected one shows its cells and its cures.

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


# The Data page.

COLUMNS, NOTICES, PATIENTS, ROWS = range(4)
AS_READ = "What the analysis will see. A missing result is blank."
AS_SAVED = "The top of the file, untouched. The row of column names is tinted."


class DataPage(QWidget):
    def __init__(self, document: Document, summariser: DataSummariser) -> None:
        super().__init__()
        self._document, self._summariser = document, summariser
        self._shown = Inputs()
        self._saved_is_current = self._read_is_current = False
        self.reading, self.message = ReadingBar(setting_at(document, "reading", "reading options")), Message("warning")
        self.columns, self.notices = Columns(document, summariser), Notices(document, summariser)
        self.as_read, self.as_saved = PreviewView("Rows as read"), PreviewView("Rows as saved")
        self.patients = Patients(document, summariser)
        self.tabs = QTabWidget()
        for part in (self.tabs, self.tabs.tabBar()):
            part.setProperty("pages", True)
        self.tabs.addTab(self.columns, "Columns")
        self.tabs.addTab(self.notices, "Notices")
        self.tabs.addTab(self.patients, "Patients")
        self.untouched, self._note = QCheckBox("Show the file as it was saved"), Hint()
        self.tabs.addTab(panel(column(8, led_row(self._note, self.untouched), self.as_read, self.as_saved)), "Rows")
        self.setLayout(column(self.reading, self.message, self.tabs, margin=16, spacing=6))
        self.setFocusProxy(self.tabs)
        self.tabs.currentChanged.connect(self._fill_tab)
        self.untouched.clicked.connect(self._fill_tab)
        document.opened.connect(self._start)
        document.inputs_changed.connect(self._follow)
        summariser.changed.connect(self._follow_findings)
        self._follow()
        self._follow_findings()

    def show_notices(self) -> None:
        self.tabs.setCurrentIndex(NOTICES)
        self.notices.setFocus()

    def _start(self) -> None:
        self._shown = Inputs()

    def _follow(self) -> None:
        old, new = self._shown, self._document.inputs
        if (old.source, old.table, old.refusal) == (new.source, new.table, new.refusal) and new.source:
            return
        self._shown = new
        self._saved_is_current = self._read_is_current = False
        table = new.table
        self.reading.describe(table.sheets if table else (), table.options if table else None)
        self.message.say(str(new.refusal or ""))
        self.as_read.show_rows(Preview())
        self.as_saved.show_rows(Preview())
        self.tabs.blockSignals(True)
        self.untouched.setEnabled(table is not None)
        for tab in (COLUMNS, NOTICES, PATIENTS):
            self.tabs.setTabEnabled(tab, table is not None)
        if table is None or old.table is None:
            self.tabs.setCurrentIndex(COLUMNS if table else ROWS)
            self.untouched.setChecked(table is None)
        self.tabs.blockSignals(False)
        self._fill_tab()

    def _fill_tab(self) -> None:
        """The rows are fetched only when their tab is open."""
        source, table, is_open = self._document.source, self._document.table, self.tabs.currentIndex() == ROWS
        untouched = self.untouched.isChecked()
        self._note.setText(AS_SAVED if untouched else AS_READ)
        self.as_read.setHidden(untouched)
        self.as_saved.setHidden(not untouched)
        if is_open and not untouched and table and not self._read_is_current:
            self._read_is_current = True
            self.as_read.show_rows(data_summary.as_read(table))
        elif is_open and untouched and source and not self._saved_is_current:
            self._saved_is_current = True
            work = partial(data_summary.as_saved, source, table.options if table else self._document.study.reading)
            self._document.submit("preview", "", work, self._show_saved)
        elif not self._saved_is_current:
            self._document.worker.cancel("preview")

    def _show_saved(self, found: tuple[Preview, tuple[str, ...]]) -> None:
        self.as_saved.show_rows(found[0])
        if refusal := self._document.inputs.refusal:
            self.reading.describe(found[1], None)
            self.reading.ask_for(refusal.flag)

    def _follow_findings(self) -> None:
        summary = self._summariser.summary
        self.tabs.setTabText(NOTICES, f"Notices ({len(self.notices.groups)})" if summary.notices else "Notices")
