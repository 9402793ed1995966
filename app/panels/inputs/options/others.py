"""How the protocol does on other patients than those it was learned from."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from app.forms import fields as typed
from app.panels.common import prompts
from app.panels.common.labels import ShortLabel
from app.panels.common.layout import button, column, row
from app.panels.inputs.entries import Choice, TextEntry
from app.panels.inputs.loader.reading_bar import ReadingBar
from app.panels.inputs.options.section import column_choices, narrow, section, topic
from app.state import tasks
from app.state.document import Document
from app.state.setting import setting_at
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


def others(document: Document) -> QWidget:
    prevalence = TextEntry(
        setting_at(document, "review.prevalence", "prevalence"), typed.percentage(ends=False), unit="% positive"
    )
    subgroup = Choice(setting_at(document, "review.subgroup", "subgroups"), lambda: column_choices(document, "None"))
    date = Choice(
        setting_at(document, "date_column", "date column"), lambda: column_choices(document, "None", "date", "number")
    )
    return section(
        "Other patients",
        "Would the protocol hold elsewhere, or later?",
        topic(
            "Another prevalence",
            "Reweights these patients to a setting where the condition is rarer or commoner. It does not correct "
            "for a different mix of cases.",
            prevalence,
        ),
        topic("Subgroups", "The results for each value of a column, such as sex or site.", narrow(subgroup)),
        topic(
            "Later patients", "Learns on the earlier patients by this date, and scores the later ones.", narrow(date)
        ),
        topic("A second file", "Patients from elsewhere, with the same columns and outcome.", ExternalFile(document)),
        None,
    )
