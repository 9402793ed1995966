"""Today's practice, typed as rules or steps, or read from a column."""

from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QWidget

from app.forms import rows as row_forms
from app.forms.conditions import count_text
from app.panels.common.layout import Hint, Message, column, form, panel, row
from app.panels.inputs import conditions
from app.panels.inputs.entries import CheckList, Choice, Choices, Combo
from app.panels.inputs.options.sections import (
    choice_of_tests,
    column_choices,
    narrow,
    plain_form,
    section,
    short,
    topic,
)
from app.panels.inputs.table_entry import TableEntry
from app.state.data_summary import DataSummariser
from app.state.diagnoses import illnesses_of
from app.state.document import Document, Setting, setting_at
from app.state.edits import practice_of, with_practice
from engine.model.study import PracticeColumn, Study

WAYS = (("Not given", ""), ("As rules", "rules"), ("As steps", "steps"), ("From a column", "column"))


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
        self._parts = {"steps": self._steps(), "rules": self._rules(), "column": self._recorded()}
        self._last = self._last_verdict()
        page = section(
            "Current practice",
            "What is done today? Savings are measured against it, or without it against the cheapest simple policy.",
            plain_form(document, "practice"),
            form(("Today's protocol", narrow(self.way, 220))),
            *self._parts.values(),
            self._last,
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
            Setting(
                document, "current practice", lambda s: practice_of(s).steps, lambda s, v: with_practice(s, steps=v)
            ),
            ("Order this test", "Rule out if", "Rule in if"),
            row_forms.step_rows,
            row_forms.read_steps,
            {0: lambda: (*document.inputs.test_columns, *(derived.name for derived in document.study.derived))},
        )
        self.grid.view.verticalHeader().show()
        return topic(
            "The steps",
            "A patient who meets neither condition goes on to the next step. Leave both empty for a test that is "
            "ordered without deciding anything.",
            short(self.grid, 230),
            Hint("Conditions look like “< 5”, “>= 14” or “< 0.4 or > 4”; for a category, “fixed or reversible”."),
        )

    def _rules(self) -> QWidget:
        self.rules = conditions.practice_rules(self._document)
        self.rules.counted.connect(self._follow)
        note = "Read from the top. A rule's tests are ordered together. False or unknown passes the patient on."
        return topic("The rules", note, self.rules)

    def _last_verdict(self) -> QWidget:
        setting = Setting(
            self._document,
            "last verdict",
            lambda s: practice_of(s).otherwise,
            lambda s, v: with_practice(s, otherwise=v),
        )
        self._otherwise = Choice(setting, partial(conditions.verdict_choices, self._document))
        self._otherwise.setFixedWidth(190)
        self.rest = Hint()
        line = row(form(("Otherwise", self._otherwise)), self.rest)
        line.setStretch(1, 1)
        return panel(line)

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
        self._ruled_in = topic("Ruled in", "Values that mean this.", ticks("rule_in", "values for ruled in"))
        self._named = Hint("A value that is spelt as a verdict means that verdict. “Ruled out” means the normal one.")
        lists = (
            self._ruled_in,
            topic("Referred", "Values that mean this.", ticks("refer", "values for referred")),
            topic("Ruled out", "Values that mean this.", ticks("rule_out", "values for ruled out")),
            topic("Tests in use", "Paid where there is a result.", ticks("tests", "tests in use today")),
        )
        self._lists = panel(row(*(column(each, None) for each in lists), spacing=12))
        note = "The column that holds today's decisions. It is no test. A patient with no decision is left out."
        return topic("The column", note, narrow(chooser), self._named, self._lists)

    def _choose_way(self) -> None:
        """Only one way counts, so the others are dropped. Undo brings them back."""
        study = with_practice(self._document.asked, **{way: () for way in ("steps", "rules") if way != self.way.value})
        self._document.set_study(study if self.way.value == "column" else _with_column(study, ""), "current practice")
        self.grid.revert()
        self.rules.revert()
        self._follow()
        if self.way.value == "rules" and not self.rules.rows:
            self.rules.add.click()

    def _forget_way(self) -> None:
        self.way.offer(WAYS, "")

    def _follow(self) -> None:
        review, typed_in = self._document.study.review, practice_of(self._document.study)
        given = {"steps": typed_in.steps, "rules": typed_in.rules, "column": review.practice_column}
        if ways := [way for way, value in given.items() if value]:
            self.way.offer(WAYS, ways[0])
        for way, part in self._parts.items():
            part.setHidden(way not in (self.way.value, *ways))
        self._last.setHidden(self.way.value not in ("steps", "rules"))
        self._otherwise.setEnabled(review.practice_form is not None)
        self._lists.setHidden(review.practice_column is None)
        several = len(illnesses_of(self._document.study)) > 1
        self._named.setVisible(several)
        self._ruled_in.setHidden(several and not (review.practice_column and review.practice_column.rule_in))
        tallies = self.rules.tallies
        refused = any(tally.refusal for tally in tallies)  # and said so beneath the rule
        self.rest.setText(count_text(tallies[-1].rest) if tallies and not refused and not typed_in.steps else "")
        self.message.say("" if refused else self._summariser.practice_fault())
