"""The steps of combining: the results, the visits, the tests and the outcome."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QCheckBox, QDoubleSpinBox, QGridLayout, QSpinBox, QStyle, QTreeWidgetItem, QWidget

from app.forms.fields import NAMED_CODES, parse_codes
from app.panels.combine.step import Draft, Step, chooser, column_choices, listing, show_text, text_field
from app.panels.common.layout import Hint, PlainLabel, ShortLabel, button, column, form, led_row, panel, row, tooltip
from app.panels.inputs.entries import Line
from engine.combining import proposals
from engine.combining.combine import TIES, TIME_FORMATS
from engine.combining.diagnoses import takes_in
from engine.combining.pivot import FoundTest
from engine.model.messages import InputError
from engine.model.recipe import KeptTest, Take, UnitChoice
from engine.model.table import number_text
from engine.presentation.combining import prefixes_text, share_text, unit_text
from engine.reading.notes import counted, quoted
from engine.reading.table import ENCODINGS
from engine.reading.values.cells import parse_amount

# The first step: which column of the results holds what.

# By the recipe's field: the label, and that of choosing no column.
ROLES = {
    "id": ("One row for each", ""),
    "patient": ("Patient", "The same"),
    "test": ("Test", ""),
    "value": ("Value", ""),
    "worded": ("Or else the value in", "None"),
    "comparator": ("Comparator (<, >)", "None"),
    "unit": ("Unit", "None"),
    "specimen": ("Specimen", "None"),
    "status": ("Status", "None"),
    "time": ("Time of the sample", "None"),
    "ordered": ("Time of the order", "The same"),
    "reported": ("Time of the report", "None"),
}
FOUND = ("As found", None)
READING = {
    "encoding": ("Encoding", [FOUND, *((name, name) for name in ENCODINGS)]),
    "decimal_mark": ("Decimal mark", [FOUND, ("Point", "."), ("Comma", ",")]),
}


class ResultsStep(Step):
    def __init__(self, draft: Draft, use_recipe: Callable[[], object]) -> None:
        super().__init__(draft)
        self.file = ShortLabel(bold=True)
        self.saved = button("Use a saved &recipe…", use_recipe)
        self.saved.setToolTip("Take every choice from an earlier project or protocol")
        self.roles = {role: chooser(partial(self._choose, role)) for role in ROLES}
        self.reading = {option: chooser(partial(self._read_with, option)) for option in READING}
        self.clock = chooser(self._choose_clock)
        self.condition = text_field('such as ward = "ED"', lambda text: draft.edit(only_if=text))
        self.answered = Hint()
        self.forget = button("Ask again", lambda: draft.edit(split_by=(), ignored=(), tests=None, units=()))
        fields: list[tuple[str, QWidget]] = [(ROLES[role][0], combo) for role, combo in self.roles.items()]
        fields.insert(list(ROLES).index("time") + 1, ("Its time of day", self.clock))
        fields.append(("Only rows where", self.condition))
        fields += [(READING[option][0], combo) for option, combo in self.reading.items()]
        self.roles["patient"].setToolTip("A patient's visits stay together in validation")
        for role in ("ordered", "reported"):
            self.roles[role].setToolTip("Gives each test's minutes, and shows which tests come as a panel")
        self.setLayout(
            column(
                led_row(self.file, self.saved),
                form(*fields),
                led_row(self.answered, self.forget),
                None,
            )
        )
        self.first_field = self.roles["id"]

    def follow(self) -> None:
        export, recipe = self.draft.exports.results, self.draft.recipe
        self.file.say(f"Proposed for {export.name}")
        for role, combo in self.roles.items():
            choices = column_choices(export, ROLES[role][1])
            if role == "patient":
                joined = (choice for other in self.draft.exports.joins for choice in column_choices(other))
                choices += [(label, name) for label, name in joined if not export.has(name)]
            combo.offer(choices, getattr(recipe, role))
        self.clock.offer(column_choices(export, "In the same column"), dict(recipe.clocks).get(recipe.time, ""))
        self.clock.setEnabled(bool(recipe.time))
        show_text(self.condition, recipe.only_if)
        for option, combo in self.reading.items():
            combo.offer(READING[option][1], getattr(recipe.reading, option))
        answers = {"Tests are split by {}.": recipe.split_by, "{} changes no meaning.": recipe.ignored}
        self.answered.setText(" ".join(text.format(quoted(names)) for text, names in answers.items() if names))
        self.forget.setVisible(bool(recipe.split_by or recipe.ignored))

    def _choose_clock(self, name: str) -> None:
        recipe = self.draft.recipe
        clocks = dict(recipe.clocks)
        recipe = proposals.with_ignored(recipe, clocks.pop(recipe.time, ""), name)
        self.draft.edit(clocks=(*clocks.items(), *[(recipe.time, name)] * bool(name)), ignored=recipe.ignored)

    def _choose(self, role: str, name: str) -> None:
        if name != getattr(self.draft.recipe, role):
            self.draft.change("Reading the column", partial(proposals.with_column, role, name))

    def _read_with(self, option: str, value: Any) -> None:
        reading = replace(self.draft.recipe.reading, **{option: value})
        if reading != self.draft.recipe.reading:
            self.draft.change("Reading the files again", partial(proposals.with_reading, reading))


# The second step: the files of visits and patients, the window of time, and which repeat to take.

TAKES: dict[Take, str] = {
    "first": "First",
    "last": "Last",
    "second": "Second",
    "lowest": "Lowest",
    "highest": "Highest",
    "change": "Second less first",
}
MOST_HOURS = 1_000_000


class VisitsStep(Step):
    def __init__(self, draft: Draft) -> None:
        super().__init__(draft)
        self.files = PlainLabel()
        self.add = button("&Add a file…", lambda: self.add_file("Add visits or patients", proposals.with_visits))
        self.remove = button("Remove the last", self._remove)
        self.start = chooser(lambda name: self._choose_edge("start", name))
        self.end = chooser(lambda name: self._choose_edge("end", name))
        self.end.setToolTip("A result that has a patient but no visit goes to the visit of its time")
        self.opens = QDoubleSpinBox(minimum=-MOST_HOURS, maximum=MOST_HOURS, decimals=1, suffix=" hours")
        self.opens.setToolTip("Negative for before the start")
        self.opens.valueChanged.connect(lambda hours: draft.edit(opens=hours))
        self.every = QCheckBox("Every result, whenever it was taken")
        self.every.clicked.connect(lambda every: draft.edit(unlimited=every, within=None, opens=None))
        self.time_format = chooser(lambda time_format: draft.edit(time_format=time_format))
        self.zone = text_field("Only if some times have one", lambda zone: draft.edit(time_zone=zone))
        self.ties = chooser(lambda ties: draft.edit(ties=ties))
        self.hours = QDoubleSpinBox(maximum=MOST_HOURS, decimals=1, suffix=" hours")
        self.ties.setAccessibleName("Of differing results at one time")
        self.ties.setMinimumWidth(220)
        self.hours.setSpecialValueText("No limit")
        self.hours.valueChanged.connect(lambda hours: draft.edit(within=hours or None, unlimited=False))
        self.takes = {take: QCheckBox(label) for take, label in TAKES.items()}
        self.no_times = Hint("A window needs the time of each sample, which is chosen in the first step.")
        boxes = QGridLayout()
        for position, box in enumerate(self.takes.values()):
            boxes.addWidget(box, *divmod(position, 3))
            box.clicked.connect(self._take)
        self.setLayout(
            column(
                PlainLabel("Visits and patients", bold=True),
                self.files,
                row(self.add, self.remove, None),
                6,
                PlainLabel("Window of time", bold=True),
                Hint("Keep only what is known when the decision is made. Later results would give the outcome away."),
                form(
                    ("A visit starts at", self.start),
                    ("It ends at", self.end),
                    ("Results count from", self.opens),
                    ("Until", self.hours),
                    ("", self.every),
                    ("Times are written as", self.time_format),
                    ("Time zone", self.zone),
                ),
                self.no_times,
                6,
                PlainLabel("Columns for a repeated test", bold=True),
                boxes,
                led_row(PlainLabel("Of differing results at one time, take"), self.ties),
                None,
            )
        )
        self.first_field = self.add

    def follow(self) -> None:
        exports, recipe = self.draft.exports, self.draft.recipe
        lines = [f"{file.name}, linked by “{link.to}”" for file, link in zip(exports.joins, recipe.joins, strict=True)]
        self.files.setText(
            "\n".join(lines) or "Optional: a file with a row for each visit or patient, such as its start, age and sex."
        )
        self.remove.setEnabled(bool(lines))
        dates = [(name, name) for name in proposals.date_columns(exports, recipe)]
        self.start.offer([("Its first result", ""), *dates], recipe.start)
        self.end.offer([("Not known", ""), *dates], recipe.end)
        takes_all = recipe.unlimited and recipe.opens is None
        self.every.setChecked(takes_all)
        for box, hours in ((self.opens, recipe.opens), (self.hours, recipe.within)):
            box.setEnabled(bool(recipe.time) and not takes_all)
            if box.value() != (hours or 0):
                with QSignalBlocker(box):
                    box.setValue(hours or 0)
        self.time_format.offer(
            [("As found", None), *((text, key) for key, text in TIME_FORMATS.items())], recipe.time_format
        )
        self.ties.offer([("Ask", None), *((text, key) for key, text in TIES.items())], recipe.ties)
        show_text(self.zone, recipe.time_zone)
        for widget in (self.start, self.end, self.every, self.time_format, self.zone):
            widget.setEnabled(bool(recipe.time))
        self.no_times.setHidden(bool(recipe.time))
        for take, tick in self.takes.items():
            tick.setChecked(take in recipe.take)

    def _choose_edge(self, role: str, name: str) -> None:
        recipe = self.draft.recipe
        changes: dict[str, Any] = {role: name}
        recipe = proposals.with_ignored(replace(recipe, **changes), getattr(recipe, role), name)
        self.draft.take(self.draft.exports, proposals.with_clocks(self.draft.exports, recipe))

    def _remove(self) -> None:
        self.add.setFocus()
        self.draft.take(*proposals.without_last_join(self.draft.exports, self.draft.recipe))

    def _take(self) -> None:
        self.draft.edit(take=tuple(take for take, box in self.takes.items() if box.isChecked()) or ("first",))
        self.follow()


# The third step: which tests to keep, under which names and in which units.

CHECKED, UNCHECKED = Qt.CheckState.Checked, Qt.CheckState.Unchecked
MOST_FACTORS = 3  # results in still rarer units can be left out


class UnitForm(QWidget):
    """Hidden unless the test has something to settle."""

    def __init__(self, draft: Draft) -> None:
        super().__init__()
        self._draft = draft
        self._test: FoundTest | None = None
        self._others: tuple[str, ...] = ()
        self.title = PlainLabel(bold=True)
        self.unit = chooser(self._pick)
        self.unit.setAccessibleName("Unit to keep")
        self._labels = [PlainLabel(wrap=False) for _ in range(MOST_FACTORS)]
        self.factors = [Line(placeholderText="factor") for _ in range(MOST_FACTORS)]
        self._rows = [panel(row(*pair, None)) for pair in zip(self._labels, self.factors, strict=True)]
        for position, line in enumerate(self.factors):
            line.setFixedWidth(90)
            line.textEdited.connect(partial(self._convert, position))
        self.drop = QCheckBox("Leave out the results that have no factor")
        self.drop.clicked.connect(lambda drop: self._set(replace(self._choice(), drop_others=drop)))
        keep = row(PlainLabel("Keep it in", wrap=False), self.unit)
        keep.setStretch(1, 1)
        self.setLayout(column(self.title, keep, *self._rows, self.drop, spacing=5))

    def show_test(self, test: FoundTest | None) -> None:
        others = test.units.others if test else ()
        is_new = not (test and self._test and (test.code, others) == (self._test.code, self._others))
        self._test, self._others = test, others
        self.setVisible(bool(others))
        if test is None or not others:
            return
        choice = self._choice()
        self.title.setText(f"“{test.name}” comes in different units")
        self.unit.offer([(f"{unit} ({counted(n, 'result')})", unit) for unit, n in test.units.found], choice.unit)
        self.drop.setChecked(choice.drop_others)
        for position, factor_row in enumerate(self._rows):
            factor_row.setVisible(position < len(others))
        for unit, label, line in zip(others, self._labels, self.factors, strict=False):
            label.setText(f"Multiply those in {unit} by")
            line.setAccessibleName(label.text())
            if is_new:
                factor = dict(choice.factors).get(unit)
                line.setText("" if factor is None else number_text(factor))
                line.mark("")

    def _choice(self) -> UnitChoice:
        assert self._test is not None
        choices = (choice for choice in self._draft.recipe.units if choice.code == self._test.code)
        choice = next(choices, UnitChoice(self._test.code))
        return replace(choice, unit=choice.unit or self._test.units.chosen)

    def _set(self, choice: UnitChoice) -> None:
        self._draft.edit(units=(*(other for other in self._draft.recipe.units if other.code != choice.code), choice))

    def _pick(self, unit: str) -> None:
        if unit != self._choice().unit:
            self._set(replace(self._choice(), unit=unit, factors=()))

    def _convert(self, position: int, text: str) -> None:
        factors = {unit: factor for unit, factor in self._choice().factors if unit != self._others[position]}
        fault = ""
        try:
            if text.strip() and (factor := parse_amount(text)) > 0:
                factors[self._others[position]] = factor
            elif text.strip():
                fault = "Give a factor above 0."
        except InputError as error:
            fault = str(error)
        self.factors[position].mark(fault)
        self._set(replace(self._choice(), factors=tuple(factors.items())))


class TestsStep(Step):
    def __init__(self, draft: Draft) -> None:
        super().__init__(draft)
        self._tests: tuple[FoundTest, ...] = ()
        self.share = QSpinBox(maximum=100, suffix="%", singleStep=5)
        self.share.setAccessibleName("Least share of the rows")
        self.share.valueChanged.connect(lambda share: draft.edit(tests=None, min_share=share / 100))
        self.list = listing("Tests", ("Test", "Rows", "Unit"), widest=0)
        self.list.itemChanged.connect(self._tick)
        self.list.currentItemChanged.connect(self._show_units)
        self.units = UnitForm(draft)
        self.names = Hint()
        self.dictionary = button(
            "Add a &dictionary…", lambda: self.add_file("Add a dictionary", proposals.with_dictionary)
        )
        least = row(
            PlainLabel("Keep the tests that at least", wrap=False),
            self.share,
            PlainLabel("of the rows have", wrap=False),
            None,
        )
        layout = column(led_row(self.names, self.dictionary), least, self.list, self.units)
        layout.setStretchFactor(self.list, 1)
        self.setLayout(layout)
        self.first_field = self.list

    def follow(self) -> None:
        exports, recipe, combined = self.draft.exports, self.draft.recipe, self.draft.combined
        with QSignalBlocker(self.share):
            if self.share.value() != (share := round(100 * recipe.min_share)):
                self.share.setValue(share)
        names = exports.names
        self.names.setText(f"Names are from {names.name}." if names else "Only codes? A dictionary gives their names.")
        tests = combined.tests if combined else ()
        if tests is not self._tests:
            self._fill(tests, len(combined) if combined else 0)
        self._show_units()

    def _fill(self, tests: tuple[FoundTest, ...], rows: int) -> None:
        """The items stay, so that the list keeps its place."""
        self._tests = tests
        warning = self.style().standardIcon(QStyle.StandardPixmap.SP_MessageBoxWarning)
        listed = None if self.draft.recipe.tests is None else {kept.code for kept in self.draft.recipe.tests}
        with QSignalBlocker(self.list):
            while self.list.topLevelItemCount() > len(tests):
                self.list.takeTopLevelItem(len(tests))
            for position, test in enumerate(tests):
                item = self.list.topLevelItem(position) or QTreeWidgetItem(self.list)
                for place, text in enumerate((test.name, share_text(test, rows), unit_text(test))):
                    item.setText(place, text)
                item.setToolTip(0, tooltip(f"{test.name}\nCode: {test.code}"))
                item.setTextAlignment(1, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
                item.setData(2, Qt.ItemDataRole.DecorationRole, warning if _is_unsettled(test) else None)
                kept = bool(test.columns) if listed is None else test.code in listed
                item.setCheckState(0, CHECKED if kept else UNCHECKED)
        if not self.units.isAncestorOf(self.window().focusWidget()) and not self.list.hasFocus():
            self.show_unsettled()

    def show_unsettled(self) -> None:
        position = next((at for at, test in enumerate(self._tests) if _is_unsettled(test)), None)
        if position is not None and (item := self.list.topLevelItem(position)):
            self.list.setCurrentItem(item)

    def _tick(self) -> None:
        earlier = {kept.code: kept for kept in self.draft.recipe.tests or ()}
        items = (self.list.topLevelItem(position) for position in range(len(self._tests)))
        ticked = [test for test, item in zip(self._tests, items, strict=True) if item and item.checkState(0) == CHECKED]
        self.draft.edit(tests=tuple(earlier.get(test.code, KeptTest(test.code)) for test in ticked))

    def _show_units(self) -> None:
        position = self.list.currentIndex().row()
        self.units.show_test(self._tests[position] if 0 <= position < len(self._tests) else None)


def _is_unsettled(test: FoundTest) -> bool:
    return bool(test.columns and test.units.unsettled)


# The last step: the diagnoses, and which of their codes count as positive, or as each of several diagnoses.

ABSENT = [("Ask", None), ("Negative: they had no such diagnosis", "negative"), ("Unknown: leave them out", "unknown")]


class OutcomeStep(Step):
    def __init__(self, draft: Draft) -> None:
        super().__init__(draft)
        self._commonest: tuple[tuple[str, str, int], ...] = ()
        self.file = PlainLabel()
        self.add = button(
            "Choose the &diagnoses…", lambda: self.add_file("Choose the diagnoses", proposals.with_diagnoses)
        )
        self.remove = button("Remove", self._remove)
        self.code = chooser(lambda name: self._edit(code=name, more_codes=(), positive=(), named=()))
        self.more_codes = chooser(self._add_codes)
        self.system = chooser(partial(self._choose, "system"))
        self.certainty = chooser(partial(self._choose, "certainty"))
        self.condition = text_field("such as rank = 1", lambda text: self._edit(only_if=text))
        self.prefixes = Line(placeholderText="such as I21, or I20-I25")
        self.prefixes.textEdited.connect(lambda: self._edit(positive=self._typed(), named=()))
        self.named = text_field("such as embolism = I26; pneumonia = J12-J18, J69", self._name_codes)
        self.named.setToolTip(
            tooltip("In place of positive codes. Put the gravest first: a visit gets the first that it has.")
        )
        self.counts, self.question = Hint(), PlainLabel()
        self.list = listing("Commonest codes", ("Code", "Description", "Ids"), widest=1)
        self.list.itemChanged.connect(self._tick)
        self.absent = chooser(lambda absent: self._edit(absent=absent))
        self.absent.setAccessibleName("Rows that the diagnoses lack")
        fields = form(
            ("Codes are in", self.code),
            ("And in", self.more_codes),
            ("Their system", self.system),
            ("Their certainty", self.certainty),
            ("Only rows where", self.condition),
            ("Positive codes", self.prefixes),
            ("Or several diagnoses", self.named),
        )
        inner = column(fields, self.counts, self.list, self.question, self.absent)
        inner.setStretchFactor(self.list, 1)
        self._details = panel(inner)
        layout = column(led_row(self.file, self.add, self.remove), self._details, None)
        layout.setStretchFactor(self._details, 1000)
        self.setLayout(layout)

    def follow(self) -> None:
        export, choice, combined = self.draft.exports.diagnoses, self.draft.recipe.diagnoses, self.draft.combined
        had_focus = self.add.hasFocus()
        self.first_field = self.prefixes if export else self.add
        for widget in (self._details, self.remove):
            widget.setVisible(export is not None)
        if export and had_focus:
            self.prefixes.setFocus()
        self.add.setVisible(export is None)
        if not (export and choice):
            self.file.setText("A file with a row for each diagnosis. Not needed if the table has the outcome already.")
            return
        self.file.setText(f"{export.name}, linked by “{choice.link.to}”")
        self.code.offer(column_choices(export), choice.code)
        others = [(f"Add {label}", name) for label, name in column_choices(export) if name not in choice.codes]
        present = [(quoted(choice.more_codes, 3), None)] if choice.more_codes else []
        self.more_codes.offer([*present, ("No other column", ""), *others], None if present else "")
        self.system.offer(column_choices(export, "As the codes show"), choice.system)
        self.certainty.offer(column_choices(export, "As the codes show"), choice.certainty)
        show_text(self.condition, choice.only_if)
        show_text(self.named, NAMED_CODES.show(choice.named))
        self.absent.offer(ABSENT, choice.absent)
        if self._typed() != choice.positive:
            self.prefixes.setText(", ".join(choice.positive))
        outcome = combined.outcome if combined else None
        self.counts.setText((outcome and prefixes_text(outcome)) or "Type the codes, or tick them below.")
        absent = outcome.unsettled if outcome else 0
        self.question.setText(f"The outcome of {counted(absent, 'row')} with no diagnosis, or only a suspected one:")
        for widget in (self.question, self.absent):
            widget.setVisible(absent > 0)
        self._list(outcome.commonest if outcome else (), (*choice.positive, *(code for _, code in choice.named)))

    def _list(self, commonest: tuple[tuple[str, str, int], ...], prefixes: tuple[str, ...]) -> None:
        with QSignalBlocker(self.list):
            if commonest != self._commonest:
                self._commonest = commonest
                self.list.clear()
                self.list.headerItem().setText(1, "Description" if any(entry[1] for entry in commonest) else "")
                for code, description, count in commonest:
                    item = QTreeWidgetItem(self.list, [code, description, f"{count:,}"])
                    item.setToolTip(1, tooltip(description))
                    item.setTextAlignment(2, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
            for position, (code, _, _) in enumerate(commonest):
                if entry := self.list.topLevelItem(position):
                    entry.setCheckState(0, CHECKED if any(takes_in(typed, code) for typed in prefixes) else UNCHECKED)

    def _typed(self) -> tuple[str, ...]:
        return parse_codes(self.prefixes.text())

    def _name_codes(self, text: str) -> None:
        named = NAMED_CODES.parse(text)
        self._edit(named=named, positive=() if named else self._typed())

    def _tick(self, item: QTreeWidgetItem) -> None:
        """Among several diagnoses, a ticked code becomes one more, under its description."""
        code, ticked, choice = item.text(0), item.checkState(0) == CHECKED, self.draft.recipe.diagnoses
        if choice and choice.named:
            name = " ".join(re.sub(r"[=;|]", " ", item.text(1) or code).split())
            kept = tuple(pair for pair in choice.named if not takes_in(pair[1], code))
            self._edit(named=(*kept, (name, code)) if ticked else kept)
        else:
            others = tuple(typed for typed in self._typed() if not takes_in(typed, code))
            self._edit(positive=(*others, code) if ticked else others)

    def _add_codes(self, name: str | None) -> None:
        if name is not None and (choice := self.draft.recipe.diagnoses):
            self._edit(more_codes=(*choice.more_codes, name) if name else ())

    def _choose(self, role: str, name: str) -> None:
        if choice := self.draft.recipe.diagnoses:
            changes: dict[str, Any] = {role: name}
            recipe = proposals.with_ignored(self.draft.recipe, getattr(choice, role), name)
            self.draft.edit(diagnoses=replace(choice, **changes), ignored=recipe.ignored)

    def _edit(self, **changes: Any) -> None:
        if choice := self.draft.recipe.diagnoses:
            self.draft.edit(diagnoses=replace(choice, **changes))

    def _remove(self) -> None:
        self.draft.take(replace(self.draft.exports, diagnoses=None), replace(self.draft.recipe, diagnoses=None))
        self.add.setFocus()
