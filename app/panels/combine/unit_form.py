"""What to do with a test that comes in several units."""

from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QCheckBox, QWidget

from app.panels.combine.draft import Draft
from app.panels.combine.step import chooser
from app.panels.common.labels import PlainLabel
from app.panels.common.layout import column, panel, row
from app.panels.inputs.entries import Line
from engine.combining.pivot import FoundTest
from engine.combining.units import other_units
from engine.model.messages import InputError
from engine.model.recipe import UnitChoice
from engine.model.table import number_text
from engine.reading.notes import counted
from engine.reading.values.cells import parse_amount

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
        others = other_units(test.units) if test else ()
        is_new = not (test and self._test and (test.code, others) == (self._test.code, self._others))
        self._test, self._others = test, others
        self.setVisible(bool(others))
        if test is None or not others:
            return
        choice = self._choice()
        self.title.setText(f"“{test.name}” comes in different units")
        self.unit.offer([(f"{unit} ({counted(n, 'result')})", unit) for unit, n in test.units.found], choice.unit)
        self.drop.setChecked(choice.drop_others)
        for position, own in enumerate(self._rows):
            own.setVisible(position < len(others))
        for unit, label, line in zip(others, self._labels, self.factors, strict=False):
            label.setText(f"Multiply those in {unit} by")
            line.setAccessibleName(label.text())
            if is_new:
                factor = dict(choice.factors).get(unit)
                line.setText("" if factor is None else number_text(factor))
                line.mark("")

    def _choice(self) -> UnitChoice:
        assert self._test is not None
        own = next((own for own in self._draft.recipe.units if own.code == self._test.code), None)
        return own or UnitChoice(self._test.code, self._test.units.chosen)

    def _set(self, choice: UnitChoice) -> None:
        self._draft.edit(units=(*(own for own in self._draft.recipe.units if own.code != choice.code), choice))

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
