"""The third step: which tests to keep, under which names and in which units."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QCheckBox, QSpinBox, QStyle, QTreeWidgetItem, QWidget

from app.panels.combine.draft import Draft
from app.panels.combine.step import Step, chooser, listing
from app.panels.common.labels import Hint, PlainLabel, tooltip
from app.panels.common.layout import button, column, led_row, panel, row
from app.panels.inputs.entries import Line
from engine.combining import proposals
from engine.combining.pivot import FoundTest
from engine.model.messages import InputError
from engine.model.recipe import KeptTest, UnitChoice
from engine.model.table import number_text
from engine.presentation.combining import share_text, unit_text
from engine.reading.notes import counted
from engine.reading.values.cells import parse_amount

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
