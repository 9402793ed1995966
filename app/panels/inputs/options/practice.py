"""Today's practice, typed as steps or read from a column."""

from dataclasses import replace

from PySide6.QtWidgets import QWidget

from app.forms import fields as typed
from app.forms import rows as row_forms
from app.panels.common.labels import Hint, Message
from app.panels.common.layout import column, form, panel, row
from app.panels.inputs.entries import CheckList, Choice, Choices, Combo, TextEntry
from app.panels.inputs.options.rules import choice_of_tests
from app.panels.inputs.options.section import column_choices, narrow, section, short, topic
from app.panels.inputs.table_entry import TableEntry
from app.state.data_summary import DataSummariser
from app.state.document import Document
from app.state.setting import Setting, setting_at
from engine.model.costs import VERDICTS
from engine.model.study import PracticeColumn, Study

WAYS = (("Not given", ""), ("As steps", "form"), ("From a column", "column"))


def _column_of(study: Study) -> str:
    return study.review.practice_column.column if study.review.practice_column else ""


def _with_column(study: Study, name: str) -> Study:
    old = study.review.practice_column
    practice = PracticeColumn(name, (), tests=old.tests if old else ()) if name else None
    return replace(study, review=replace(study.review, practice_column=practice))


class Practice(QWidget):
    def __init__(self, document: Document, summariser: DataSummariser) -> None:
        super().__init__()
        self._document, self._summariser = document, summariser
        self.way = Combo()
        self.way.offer(WAYS, "")
        self.message = Message()
        self._parts = {"form": self._steps(), "column": self._recorded()}
        yearly = TextEntry(
            setting_at(document, "review.patients_per_year", "patients a year"),
            typed.number(1, 1_000_000_000, whole=True, optional=True),
            note="With this, the differences are also given per year: tests, money, missed cases and false alarms.",
        )
        page = section(
            "Current practice",
            "What is done today, scored on the same patients. Savings are measured against it, or without it against "
            "ordering everything.",
            form(("Today's protocol", narrow(self.way, 340)), ("Patients a year", yearly)),
            *self._parts.values(),
            self.message,
            None,
        )
        self.setLayout(column(page))
        self.setMaximumWidth(page.maximumWidth())
        self.way.activated.connect(self._choose_way)
        document.opened.connect(self._forget_way)
        document.changed.connect(self._follow)
        summariser.changed.connect(self._follow)
        self._follow()

    def _steps(self) -> QWidget:
        document = self._document
        self.grid = TableEntry(
            setting_at(document, "review.practice_form", "current practice"),
            ("Order this test", "Rule out if", "Rule in if"),
            row_forms.practice_rows,
            lambda rows: row_forms.read_practice(rows, document.study.review.practice_form),
            {0: lambda: document.inputs.tests},
        )
        self.grid.view.verticalHeader().show()
        setting = setting_at(document, "review.practice_form.otherwise", "last verdict")
        self._otherwise = Choice(setting, [(verdict.capitalize(), verdict) for verdict in VERDICTS])
        return topic(
            "The steps",
            "A patient who meets neither condition goes on to the next step. Leave both empty for a test that is "
            "ordered without deciding anything.",
            short(self.grid, 250),
            Hint("Conditions look like “< 5”, “>= 14” or “< 0.4 or > 4”; for a category, “fixed or reversible”."),
            form(("After the last step", narrow(self._otherwise, 140))),
        )

    def _recorded(self) -> QWidget:
        document = self._document

        def values() -> Choices:
            recorded = self._summariser.summary.decisions
            return [(f"{label}  ({count:,})", label) for label, count in recorded]

        def ticks(name: str, label: str) -> CheckList:
            setting = setting_at(document, f"review.practice_column.{name}", label)
            widget = CheckList(setting, (lambda: choice_of_tests(document)) if name == "tests" else values, 8)
            self._summariser.changed.connect(widget.refresh)
            return widget

        chooser = Choice(
            Setting(document, "column of decisions", _column_of, _with_column),
            lambda: column_choices(document, "Choose a column", "category", "number"),
        )
        lists = (
            topic("Ruled in", "Values that mean this.", ticks("rule_in", "values for ruled in")),
            topic("Referred", "All others are ruled out.", ticks("refer", "values for referred")),
            topic("Tests in use", "Paid where there is a result.", ticks("tests", "tests in use today")),
        )
        self._lists = panel(row(*(column(each, None) for each in lists), spacing=12))
        note = "The column that holds today's decisions. It is not used as a test."
        return topic("The column", note, narrow(chooser), self._lists)

    def _choose_way(self) -> None:
        """Only one way counts, so the other is dropped. Undo brings it back."""
        unused = {f"practice_{way}": None for way in self._parts if way != self.way.value}
        self._document.edit_review("current practice", **unused)
        self.grid.revert()
        self._follow()

    def _forget_way(self) -> None:
        self.way.offer(WAYS, "")

    def _follow(self) -> None:
        review = self._document.study.review
        if review.practice_form or review.practice_column:
            self.way.offer(WAYS, "form" if review.practice_form else "column")
        for way, part in self._parts.items():
            part.setHidden(way != self.way.value)
        self._otherwise.setEnabled(review.practice_form is not None)
        self._lists.setHidden(review.practice_column is None)
        self.message.say(self._summariser.practice_fault())
