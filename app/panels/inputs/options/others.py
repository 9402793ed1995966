"""How the protocol does on other patients, and at other costs."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from app.forms import rows as row_forms
from app.panels.common import prompts
from app.panels.common.labels import ShortLabel
from app.panels.common.layout import button, column, row
from app.panels.inputs.loader.reading_bar import ReadingBar
from app.panels.inputs.options.section import plain_form, section, short, topic
from app.panels.inputs.table_entry import TableEntry
from app.state import tasks
from app.state.document import Document, setting_at
from engine.model.table import ReadOptions, Source


class ExternalFile(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self._sheets: tuple[Source | None, tuple[str, ...]] = (None, ())
        self.name = ShortLabel(bold=True)
        self.choose = button("Choose a file…", self._choose)
        self.remove = button("Remove", partial(self._use, None))
        self.reading = ReadingBar(setting_at(document, "review.external_reading", "reading of the second file"))
        line = row(self.choose, self.remove, self.name)
        line.setStretch(2, 1)
        self.setLayout(column(line, self.reading))
        document.inputs_changed.connect(self._follow)
        self._follow()

    def _choose(self) -> None:
        if path := prompts.file_to_open(self, "Other patients, with their outcomes"):
            work = partial(tasks.load_with_sheets, path)
            self._document.submit("second", f"Reading {path.name}", work, partial(self._take, path))

    def _take(self, path: Path, loaded: tuple[Source, tuple[str, ...]]) -> None:
        self._document.input_paths.add(path)
        self._sheets = loaded
        self._use(loaded[0])

    def _use(self, source: Source | None) -> None:
        self._document.edit_review("second file", external=source, external_reading=ReadOptions())

    def _follow(self) -> None:
        source = self._document.study.review.external
        self.name.say(source.name if source else "")
        self.remove.setHidden(source is None)
        self.reading.setHidden(source is None)
        self.reading.describe(self._sheets[1] if source is self._sheets[0] else (), None)


def _scenarios(document: Document) -> TableEntry:
    headers = ("Name", "Missed\ncase", "False\nalarm", "Referral,\npositive", "Referral,\nnegative")
    grid = TableEntry(
        setting_at(document, "scenarios", "cost scenarios"),
        (*headers, "Correct\nrule-in", "Correct\nrule-out"),
        row_forms.scenario_rows,
        lambda rows: row_forms.read_scenarios(rows, document.study),
        numeric=range(1, 7),
    )
    grid.view.horizontalHeader().setSectionResizeMode(0, grid.view.horizontalHeader().ResizeMode.Interactive)
    grid.view.setColumnWidth(0, 170)
    return short(grid, 126)


def further_checks(document: Document) -> QWidget:
    return section(
        "Further checks",
        "Would the protocol hold elsewhere, later, or for someone who weighs harm differently?",
        plain_form(document, "checks"),
        topic("A second file", "Patients from elsewhere, with the same columns and outcome.", ExternalFile(document)),
        topic(
            "Cost scenarios",
            "Each is learned afresh and shown beside your own costs. Only the name and the two mistakes are needed: "
            "where your own costs allow referral, an empty referral cost is a quarter of its mistake.",
            _scenarios(document),
        ),
        None,
    )
