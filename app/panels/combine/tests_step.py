"""The third step: which tests to keep, under which names and in which units."""

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QSpinBox, QStyle, QTreeWidgetItem

from app.panels.combine.draft import Draft
from app.panels.combine.step import Step, listing
from app.panels.combine.unit_form import UnitForm
from app.panels.common.labels import Hint, PlainLabel, tooltip
from app.panels.common.layout import button, column, led_row, row
from engine.combining import proposals
from engine.combining.pivot import FoundTest
from engine.model.recipe import KeptTest
from engine.presentation.combining import share_text, unit_text

CHECKED, UNCHECKED = Qt.CheckState.Checked, Qt.CheckState.Unchecked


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
        listed = None if self.draft.recipe.tests is None else {own.code for own in self.draft.recipe.tests}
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
        earlier = {own.code: own for own in self.draft.recipe.tests or ()}
        items = (self.list.topLevelItem(position) for position in range(len(self._tests)))
        ticked = [test for test, item in zip(self._tests, items, strict=True) if item and item.checkState(0) == CHECKED]
        self.draft.edit(tests=tuple(earlier.get(test.code, KeptTest(test.code)) for test in ticked))

    def _show_units(self) -> None:
        position = self.list.currentIndex().row()
        self.units.show_test(self._tests[position] if 0 <= position < len(self._tests) else None)


def _is_unsettled(test: FoundTest) -> bool:
    return bool(test.columns and test.units.unsettled)
