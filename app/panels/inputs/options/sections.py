"""The sections of the Options page that are little more than forms, and the parts that all are made of."""

from functools import partial
from operator import attrgetter
from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QFormLayout, QWidget

from app.forms import fields as typed
from app.forms import rows as row_forms
from app.forms.fields import option_format
from app.panels.common import prompts
from app.panels.common.layout import Hint, Part, PlainLabel, ShortLabel, button, column, form, panel, row
from app.panels.inputs import conditions
from app.panels.inputs.entries import CheckList, Choice, Choices, Fields, Switch, TextEntry
from app.panels.inputs.loader.reading_bar import ReadingBar
from app.panels.inputs.table_entry import TableEntry
from app.state import tasks
from app.state.diagnoses import differential_of, illnesses_of, matrix_of
from app.state.document import Document, Setting, setting_at
from app.state.edits import floor_of, with_action, with_floor_of
from engine.model.costs import Verdict
from engine.model.options import Option
from engine.model.study import OPTIONS, Study
from engine.model.table import ReadOptions, Source

# What the pages of options have in common.

WIDTH = 760
AGAINST_NORMAL = {  # with a cost matrix, the units of the options that set illness against health
    "min_sensitivity": "% of ill patients do not get the verdict “{}”",
    "min_specificity": "% of patients with “{}” do not have it excluded",
    "min_npv": "% of the verdicts “{}” are right",
    "prevalence": "% have any illness where it will be used",
}


def section(title: str, purpose: str, *parts: Part) -> QWidget:
    """A page of options, with its title and a sentence on its purpose."""
    widget = panel(
        column(PlainLabel(title, bold=True, scale=1.25), PlainLabel(purpose), 2, *parts, margin=16, spacing=10)
    )
    widget.setMaximumWidth(WIDTH)
    return widget


def topic(title: str, note: str, *parts: Part) -> QWidget:
    """A titled part of a section."""
    heading = column(PlainLabel(title, bold=True), Hint(note), spacing=2)
    return panel(column(4, heading, *parts, spacing=6))


def short(grid: TableEntry, height: int = 220) -> TableEntry:
    """The grid at a fixed height, so that one of few rows does not push its notes out of sight."""
    grid.view.setFixedHeight(height)
    return grid


def narrow(widget: QWidget, width: int = 300) -> QWidget:
    """The widget, kept to this width."""
    widget.setMaximumWidth(width)
    return widget


def noted(field: QWidget, note: str) -> QWidget:
    """A field with a hint beneath it."""
    widget = panel(column(narrow(field), Hint(note), spacing=3))
    widget.setFocusProxy(field)
    return widget


def column_choices(document: Document, none: str, *kinds: str) -> Choices:
    """The table's columns, or those of some kinds, after the choice of none."""
    columns = document.table.columns if document.table else ()
    fitting = [each for each in columns if each.name != document.study.outcome and (not kinds or each.kind in kinds)]
    return [(none, ""), *((each.name, each.name) for each in fitting)]


def shown_if(document: Document, several: bool, widget: QWidget) -> QWidget:
    """The widget, which from now on shows only with a cost matrix, or only without one."""
    setting = Setting(document, "", lambda study: study.cost_matrix is not None, lambda study, _: study)
    setting.setParent(widget)
    setting.changed.connect(lambda: widget.setVisible(setting.value == several))
    if setting.value != several:
        widget.hide()
    return widget


def plain_form(document: Document, topic: str) -> QFormLayout:
    """A field for each option of a topic that is declared with a label."""
    options = [option for option in OPTIONS.values() if option.topic == topic and option.label]
    fields = {option.label: _field(document, option) for option in options}
    for label, field in fields.items():
        (field.focusProxy() or field).setAccessibleName(label)
    layout = form(*fields.items())
    for option in options:
        if option.keyword in AGAINST_NORMAL and isinstance(field := fields[option.label], TextEntry):
            _follow_normal(document, option, field, layout)
    return layout


def _follow_normal(document: Document, option: Option, field: TextEntry, layout: QFormLayout) -> None:
    """Word a field for the study's diagnoses. If none is normal, it shows only while it has a value to be cleared."""

    def state(study: Study) -> tuple[str | None, bool]:
        return matrix_of(study).normal if study.cost_matrix else None, attrgetter(option.path)(study) is not None

    def follow() -> None:
        normal, is_given = setting.value
        field.unit.setText(AGAINST_NORMAL[option.keyword].format(normal) if normal else option.unit)
        layout.setRowVisible(field, normal != "" or is_given)

    setting = Setting(document, "", state, lambda study, _: study)
    setting.setParent(field)
    setting.changed.connect(follow)
    if setting.value[0] is not None:
        QTimer.singleShot(0, field, follow)  # once the form has its page, or the field would show as a window


def _field(document: Document, option: Option) -> QWidget:
    setting = setting_at(document, option.path, option.label[0].lower() + option.label[1:])
    if option.hint is bool:
        return noted(Switch(setting, ""), option.help)
    if option.places == ("COLUMN",):
        found = [("Found by Triwise", None)] * (option.default is None)
        note = option.help.partition(" Found if")[0]  # the list says the rest
        return noted(Choice(setting, lambda: [*found, *column_choices(document, "None", *option.kinds)]), note)
    if choices := option.choices or {value: value for value in option.allowed(option.hint)}:
        return noted(Choice(setting, [(label, value) for value, label in choices.items()]), option.help)
    note, width = "" if option.unit else option.help, 0 if option.hint is str else 110
    empty = "none" if option.default is None else ""
    return TextEntry(setting, option_format(option), note=note, unit=option.unit, empty=empty, width=width)


# What the protocol must never do, whatever that costs: floors, red flags, and deciding without a result.


def safety(document: Document) -> QWidget:
    def floor(diagnosis: str) -> list[TextEntry]:
        get, put = partial(floor_of, diagnosis=diagnosis), partial(with_floor_of, diagnosis=diagnosis)
        setting = Setting(document, f"least sensitivity for {diagnosis}", get, put)
        return [TextEntry(setting, typed.percentage(high_only=True), unit="% do not have it excluded", empty="none")]

    note = "Among the patients who have it."
    by_diagnosis = topic("Least sensitivity by diagnosis", note, Fields(document, illnesses_of, floor))
    return section(
        "Safety",
        "What must the protocol keep to, whatever it costs?",
        topic(
            "Floors",
            "Triwise looks for the cheapest protocol that keeps them with a margin, and says so if none does.",
            plain_form(document, "floors"),
        ),
        shown_if(document, True, by_diagnosis),
        topic(
            "Red flags",
            "Findings that overrule the rest of the protocol. Every patient has the tests that they read, and pays.",
            conditions.red_flags(document),
        ),
        plain_form(document, "safety"),
        None,
    )


# The sections that are no more than a form: the method and the report.


def method(document: Document) -> QWidget:
    return section(
        "Method",
        "How the protocol is learned and checked. These settings suit most studies as they are.",
        plain_form(document, "method"),
        topic("The layer method", "The results show it with and without its penalty.", plain_form(document, "layers")),
        None,
    )


def report(document: Document) -> QWidget:
    def action(verdict: Verdict) -> list[TextEntry]:
        put = partial(with_action, verdict=verdict)
        example = {differential_of(document.study).guarded: "discharge", "refer": "observe and repeat"}.get(
            verdict, "admit"
        )
        setting = Setting(document, f"action for {verdict}", lambda study: study.review.actions.get(verdict), put)
        return [TextEntry(setting, typed.TEXT, empty=f"such as {example}", width=0)]

    return section(
        "Report",
        "What the committee pack says about itself. These take effect without a new run.",
        plain_form(document, "report"),
        topic(
            "What the ward does",
            "The action for each verdict, as the bedside card prints it.",
            Fields(document, lambda study: differential_of(study).verdicts, action),
        ),
        None,
    )


# What the protocol must respect when it orders tests, and tests that are worked out from others.


def choice_of_tests(document: Document) -> Choices:
    return [(name, name) for name in document.inputs.tests]


def tests(document: Document) -> QWidget:
    def names() -> tuple[str, ...]:
        return document.inputs.tests

    known = CheckList(setting_at(document, "rules.known", "tests already known"), lambda: choice_of_tests(document))
    first = CheckList(setting_at(document, "rules.first", "tests required first"), lambda: choice_of_tests(document))
    order = TableEntry(
        setting_at(document, "rules.after", "order of tests"),
        ("This test…", "…only in a later round than this one"),
        list,
        lambda rows: row_forms.read_order(rows, names()),
        {0: names, 1: names},
    )
    return section(
        "Tests",
        "Which tests may the protocol order, and when?",
        row(
            column(topic("Already known", "On file for every patient, and so free.", known), None),
            column(topic("Required first", "Ordered for everyone in the first round.", first), None),
            spacing=16,
        ),
        topic("Allowed only after another", "Click an empty cell to choose a test.", short(order, 116)),
        plain_form(document, "tests"),
        topic(
            "Derived tests",
            "A score or a change that is worked out from other columns, with + - * / ^, sqrt, log, exp, abs, min, max "
            "and if. It costs whichever of them are not yet paid for.",
            conditions.derived_tests(document),
        ),
        None,
    )


# How the protocol does on other patients, and at other costs.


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
        "Would the protocol hold elsewhere, later, or on other assumptions?",
        plain_form(document, "checks"),
        topic("A second file", "Patients from elsewhere, with the same columns and outcome.", ExternalFile(document)),
        shown_if(
            document,
            False,
            topic(
                "Cost scenarios",
                "Each is learned afresh and shown beside your own costs. Only the name and the two mistakes are "
                "needed: where your own costs allow referral, an empty referral cost is a quarter of its mistake.",
                _scenarios(document),
            ),
        ),
        None,
    )
