"""The Data page."""

from functools import partial

from PySide6.QtWidgets import QCheckBox, QTabWidget, QWidget

from app.panels.common.labels import Hint, Message
from app.panels.common.layout import column, led_row, panel
from app.panels.inputs.loader.columns import Columns
from app.panels.inputs.loader.notices import Notices
from app.panels.inputs.loader.patients import Patients
from app.panels.inputs.loader.preview_view import PreviewView
from app.panels.inputs.loader.reading_bar import ReadingBar
from app.state import data_summary
from app.state.data_summary import DataSummariser, Preview
from app.state.document import Document, setting_at
from app.state.history import Inputs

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
