"""The work in three steps: data, costs, run."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from PySide6.QtCore import QObject, Qt, QTimer, Signal
from PySide6.QtWidgets import QLayout, QRadioButton, QWidget

from app.forms.costs import stated_costs
from app.forms.rows import unpriced
from app.panels.common.activity import Activity
from app.panels.common.layout import (
    Hint,
    Message,
    Part,
    PlainLabel,
    ShortLabel,
    button,
    column,
    form,
    hairline,
    led_row,
    panel,
    row,
    scrolling,
)
from app.panels.common.questions import QuestionSheet
from app.panels.inputs import entries
from app.panels.inputs.costs import Mistakes
from app.panels.inputs.diagnoses import DiagnosisCosts
from app.panels.inputs.entries import CheckList, Choice, Choices
from app.panels.inputs.options.page import SECTIONS, sections_in_use
from app.state.data_summary import MOST_VALUES, DataSummariser
from app.state.diagnoses import as_several, as_two_sides, matrix_of, may_be_several, with_normal
from app.state.document import Document, Setting, setting_at
from app.state.edits import with_outcome
from engine.cohort.prices import is_unpriced
from engine.model.costs import MOST_DIAGNOSES
from engine.model.messages import Answer, Question
from engine.model.study import Study
from engine.model.table import Column, Table, matching
from engine.presentation.notices import merge_notices
from engine.presentation.notices.fixes import with_answers
from engine.reading.notes import counted

# Running again unasked after a change of costs or prices, where that is quick and loses nothing.

QUICK_SECONDS = 3.0  # from the start of the last run to its first protocol
PAUSE_MILLISECONDS = 250  # lets a click on Run, which is what ended the typing, arrive first


def _with_money_of(study: Study, other: Study) -> Study:
    money = ("costs", "implied", "cost_matrix", "prices", "waiting_cost")
    return replace(study, **{name: getattr(other, name) for name in money})


class Rerunner(QObject):
    def __init__(self, document: Document, parent: QObject) -> None:
        super().__init__(parent)
        self._document = document
        self.timer = QTimer(self, singleShot=True, interval=PAUSE_MILLISECONDS)
        self.timer.timeout.connect(self._run)
        document.opened.connect(self._forget)
        document.inputs_changed.connect(self._follow_inputs)
        document.run_began.connect(self._start_clock)
        document.analysis_changed.connect(self._stop_clock)
        self._forget()

    def _forget(self) -> None:
        """The results of a project that was opened are never recomputed unasked."""
        self.timer.stop()
        self._seen = self._document.study
        self._began: float | None = None
        self._seconds = math.inf

    def _start_clock(self) -> None:
        self.timer.stop()
        self._began = time.monotonic()

    def _stop_clock(self) -> None:
        if self._began is not None and self._document.running:
            self._seconds, self._began = time.monotonic() - self._began, None

    def _follow_inputs(self) -> None:
        before, self._seen = self._seen, self._document.study
        if _with_money_of(before, self._seen) != before and self._seconds < QUICK_SECONDS:
            self.timer.start()

    def _run(self) -> None:
        document = self._document
        analysis, study, awaited = document.analysis, document.study, document.worker.awaited
        if analysis is None or document.analysis_table is None or (awaited and awaited.key != "run"):
            return
        only_money = not _with_money_of(analysis.study, study).needs_refit(study)
        valued = stated_costs(study) or study.floors.min_sensitivity is not None
        if study.cost_matrix:
            valued = not study.cost_matrix.faults()
        complete = valued and not (study.prices and unpriced(document.inputs))
        would_lose = study.review.is_chosen or analysis.what_if
        if only_money and complete and not would_lose and (document.stale or document.running):
            document.run()


MARGIN = 14
LEAST_WIDTH = 330


def _step(number: int, title: str, beside: QWidget, *parts: Part) -> QLayout:
    badge = PlainLabel(str(number), bold=True, scale=0.9, wrap=False)
    badge.setProperty("badge", True)
    badge.setFixedSize(20, 20)
    badge.setAlignment(Qt.AlignmentFlag.AlignCenter)
    heading = row(badge, PlainLabel(title, bold=True, scale=1.15, wrap=False), beside)
    heading.setStretch(2, 1)
    layout = column(heading, *parts, spacing=7)
    layout.setContentsMargins(MARGIN, 10, MARGIN, 10)
    return layout


class Steps(QWidget):
    page_wanted = Signal(str)
    open_wanted = Signal()
    notices_wanted = Signal()
    diagnosis_wanted = Signal()
    run_started = Signal()

    def __init__(self, document: Document, summariser: DataSummariser) -> None:
        super().__init__()
        self._document, self._summariser = document, summariser
        self._objection = ""  # why the last press of Run started nothing
        self.rerunner = Rerunner(document, self)
        self.setMinimumWidth(LEAST_WIDTH)
        document.worker.changed.connect(self._follow_work)  # before the progress bar hides, and loses the focus
        upper = panel(column(self._data_step(), hairline(), self._costs_step(), None, spacing=0))
        layout = column(scrolling(upper), hairline(), self._run_step(), spacing=0)
        layout.setStretch(0, 1)
        self.setLayout(layout)
        self.setFocusProxy(self.outcome)
        first_step = (self.notices, self.outcome, self.two_sides, self.several, self.positive, self.normal, self.match)
        several = (self.by_diagnosis.figures, self.by_diagnosis.referral, self.by_diagnosis.matrix)
        order = (self.open, *first_step, self.diagnosis, *self.mistakes.stops, *several)
        for first, second in zip(order, (*order[1:], self.prices), strict=True):
            self.setTabOrder(first, second)
        document.run_wanted.connect(self.start)
        document.inputs_changed.connect(self._forget_objection)
        self.mistakes.by_limit.toggled.connect(self._forget_objection)
        self.mistakes.by_limit.toggled.connect(self._follow)
        document.changed.connect(self._follow)
        document.questioned.connect(self._ask, Qt.ConnectionType.QueuedConnection)
        summariser.changed.connect(self._follow)
        self._follow()
        self._follow_work()

    def _data_step(self) -> QLayout:
        document = self._document
        self.file, self.counts, self.data_message = ShortLabel(), Hint(), Message("warning")
        self.file.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.open = button("Open…", self.open_wanted.emit)
        self.open.setToolTip("Open another spreadsheet or a project (Ctrl+O)")
        self.notices = button("Notices", self.notices_wanted.emit)
        self.outcome = Choice(Setting(document, "outcome", lambda s: s.outcome or None, self._put), self._columns)
        self.outcome.setPlaceholderText("Choose the diagnosis column")
        self.positive = CheckList(setting_at(document, "positive", "positive values"), self._values, 4)
        self.positive.setToolTip("Tick the values that mean that the patient has the condition.")
        self.two_sides, self.several = QRadioButton("Two sides"), QRadioButton("Several diagnoses")
        self.two_sides.setToolTip("Some values count as positive, and the others as negative.")
        self.several.setToolTip(f"Each value, of at most {MOST_DIAGNOSES}, has its own costs and its own verdict.")
        self.two_sides.clicked.connect(lambda: self._choose_kind(as_two_sides, "two sides", several=False))
        self.several.clicked.connect(lambda: self._choose_kind(as_several, "several diagnoses", several=True))
        self._kinds = panel(row(self.two_sides, self.several, None))
        self.normal = Choice(
            Setting(document, "normal diagnosis", lambda s: matrix_of(s).normal, with_normal), self._normals
        )
        self.normal.setToolTip("The value that means “none of these”. Only a patient with ordinary results gets it.")
        self.match = button("Match the matrix to the outcome's values", self._match)
        self._fields = fields = form(
            ("&Outcome", self.outcome),
            ("Tell apart", self._kinds),
            ("&Positive", self.positive),
            ("Normal", self.normal),
        )
        fields.setVerticalSpacing(5)
        self.checked, self.diagnosis = Hint(), button("Diagnosis…", self.diagnosis_wanted.emit)
        self.diagnosis.setToolTip("Say how the diagnosis was established, and for whom. A run does not need it.")
        checked = led_row(self.checked, self.diagnosis)
        counts = led_row(self.counts, self.notices)
        heading = panel(led_row(self.file, self.open))
        return _step(1, "Data", heading, counts, fields, checked, self.data_message, self.match)

    def _costs_step(self) -> QLayout:
        self.mistakes, self.price_summary = Mistakes(self._document), Hint()
        self.costs = self.mistakes.matrix
        self.by_diagnosis = DiagnosisCosts(self._document)
        self.by_diagnosis.matrix_wanted.connect(lambda: self.page_wanted.emit("matrix"))
        self.prices = button("Prices…", lambda: self.page_wanted.emit("prices"))
        unit = Hint("per patient, in the prices' currency")
        unit.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        return _step(2, "Costs", unit, self.mistakes, self.by_diagnosis, led_row(self.price_summary, self.prices))

    def _run_step(self) -> QLayout:
        self.run = button("&Run", self.start, primary=True)
        self.run.setToolTip("Learn and validate the protocol (Ctrl+R)")
        self.run.setAutoDefault(True)
        self.options = button("Options…", lambda: self.page_wanted.emit("options"))
        self.options.setToolTip("Safety floors, red flags, current practice and more. All are optional.")
        self.options.setMinimumHeight(self.run.sizeHint().height())
        self.option_summary, self.message = ShortLabel(), Message()
        self.option_summary.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.activity = Activity(self._document.worker)
        self._buttons = panel(led_row(self.run, self.options))
        return _step(3, "Run", self.option_summary, self.message, self.activity, self._buttons)

    def _columns(self) -> Choices:
        return [(name, name) for name in self._summariser.outcome_choices()]

    def _put(self, study: Study, outcome: str) -> Study:
        assert self._document.table is not None
        return with_outcome(self._document.table, study, outcome)

    def _choose_kind(self, change: Callable[[Study, Column], Study], label: str, *, several: bool) -> None:
        if several != bool(self._document.study.cost_matrix):
            self._change_outcome(change, label)

    def _match(self) -> None:
        self._change_outcome(as_several, "the diagnoses")

    def _change_outcome(self, change: Callable[[Study, Column], Study], label: str) -> None:
        study, table = self._document.asked, self._document.table
        if table is not None and (outcome := table.find(study.outcome)) is not None:
            self._document.set_study(change(study, outcome), label)

    def _normals(self) -> Choices:
        return [*((name, name) for name in matrix_of(self._document.study).diagnoses), ("(all are illnesses)", "")]

    def _values(self) -> Choices:
        summary, study = self._summariser.summary, self._document.study
        if summary.study.outcome != study.outcome:
            return [(value, value) for value in study.positive]
        return [(f"{label}  ({count:,})", label) for label, count in summary.outcomes]

    def start(self) -> None:
        """Run with everything that has been typed, or lead the user to what is lacking."""
        objection = self._objection_to_run()
        self._objection = objection
        if not objection:
            self.run_started.emit()
            self._document.run()
        self._follow()

    def _ask(self, questions: Sequence[Question]) -> None:
        QuestionSheet(self, questions, self._run_with, "Answer and run").open()

    def _run_with(self, answers: Sequence[Answer]) -> None:
        self._document.set_study(with_answers(self._document.asked, answers), "the answers")
        self.start()

    def _objection_to_run(self) -> str:
        unconfirmed = [entry for entry in entries.confirm_all(self.window()) if entry is not self.costs]
        inputs = self._document.inputs
        if inputs.table is None:
            return "The file has not been read. Settle that on the Data page."
        if not inputs.study.outcome:
            self.outcome.setFocus()
            return "Choose the column that holds the outcome."
        if not (inputs.study.positive or inputs.study.cost_matrix):
            self.positive.setFocus()
            return "Tick the values of the outcome that count as positive."
        if objection := (self.by_diagnosis if inputs.study.cost_matrix else self.mistakes).objection():
            return objection
        if unconfirmed:
            unconfirmed[0].reveal()
            return unconfirmed[0].fault
        if inputs.study.prices and (lacking := unpriced(inputs)):
            self.page_wanted.emit("prices")
            return f"There is no price yet for {counted(len(lacking), 'test')}. Settle that on the Prices page."
        return ""

    def _forget_objection(self) -> None:
        self._objection = ""

    def _follow_work(self) -> None:
        """Only a run hides the buttons: pressing Run can itself start a reading, which must not swallow the click."""
        busy = self._document.worker.has("run")
        if busy != self._buttons.isHidden():
            leaving, coming = (self.run, self.activity.cancel) if busy else (self.activity.cancel, self.run)
            had_focus = leaving.hasFocus()
            self._buttons.setHidden(busy)
            if had_focus:
                coming.setFocus()

    def _follow(self) -> None:
        document = self._document
        for widget in (self.outcome, self.diagnosis, self.prices, self.options):
            widget.setEnabled(document.table is not None)
        self.positive.setEnabled(document.table is not None and bool(document.study.outcome))
        self._describe_data()
        self._show_kind()
        self._describe_prices()
        used = [SECTIONS[key][0].lower() for key in sections_in_use(document.study)]
        self.option_summary.say(f"with options: {', '.join(used)}" if used else "")
        self.run.setText("&Run again" if document.analysis else "&Run")
        self.message.say(self._objection or document.run_refusal or document.review_refusal)

    def _show_kind(self) -> None:
        """Several diagnoses are offered where the outcome has more than two values."""
        study, summary = self._document.study, self._summariser.summary
        several, names = bool(study.cost_matrix), matrix_of(study).diagnoses
        values = summary.diagnoses if summary.study.outcome == study.outcome else ()
        (self.several if several else self.two_sides).setChecked(True)
        self.several.setEnabled(several or may_be_several(values))
        for field, shown in (
            (self._kinds, several or len(values) > 2),
            (self.positive, not several),
            (self.normal, several),
        ):
            self._fields.setRowVisible(field, shown)
        for part, shown in ((self.mistakes, not several), (self.by_diagnosis, several)):
            part.setEnabled(shown)  # so that text left in it holds up no run
            part.setVisible(shown)
        differs = {matching(value, names) for value in values} != set(names)
        self.match.setVisible(several and differs and 2 <= len(values) <= MOST_DIAGNOSES)

    def _describe_data(self) -> None:
        document, summary = self._document, self._summariser.summary
        study, table = document.study, document.table
        self.file.say(document.source.name if document.source else "")
        tests = counted(len(document.inputs.tests), "test")
        self.counts.setText(f"{counted(len(table), 'row')}, {tests}" if table else "Not read yet")
        groups = merge_notices(summary.notices)
        warnings = sum(group.severity == "warning" for group in groups)
        self.notices.setText(f"{counted(warnings, 'warning')}…" if warnings else f"{counted(len(groups), 'notice')}…")
        self.notices.setHidden(not summary.notices)
        self.checked.setText(_checked_words(study))
        self.outcome.refresh()
        self.positive.refresh()
        current = table is not None and summary.answers(study)
        if current and study.outcome and summary.table and not summary.outcomes:
            problem = f"{_why_no_outcome(summary.table, study.outcome)} Choose the column with the final diagnosis."
        else:
            problem = summary.refusal if current and (study.positive or study.cost_matrix) else ""
        self.data_message.say("" if problem == document.run_refusal else problem)
        others = [label for label, _ in summary.outcomes if label not in study.positive] if current else []
        self.costs.name_outcomes(
            _headed(study.positive, "Positive"), _headed(others if study.positive else (), "Negative")
        )

    def _describe_prices(self) -> None:
        inputs = self._document.inputs
        lacking = len(unpriced(inputs))
        if is_unpriced(inputs.study):
            self.price_summary.setText("No prices yet, so tests count as free")
        elif lacking:
            self.price_summary.setText(f"No price yet for {counted(lacking, 'test')}")
        else:
            self.price_summary.setText("Every test has a price")


def _checked_words(study: Study) -> str:
    if study.verified_if:
        return "Only some diagnoses were checked"
    return (
        "Every diagnosis is believed" if study.review.style.reference_standard else "Was every patient really checked?"
    )


def _why_no_outcome(table: Table, name: str) -> str:
    if (found := table.find(name)) is None:
        return "The file has no such column."
    return "This column is empty." if found.missing == len(table) else f"This column has over {MOST_VALUES} values."


def _headed(values: tuple[str, ...] | list[str], otherwise: str) -> str:
    """The user's own values. A code such as 1 or Y says nothing alone, so it follows the word for its side."""
    words = ", ".join(values)
    if not words:
        return otherwise
    return f"{otherwise} ({words})" if all(len(value) <= 3 for value in values) else words
