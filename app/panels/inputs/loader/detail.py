"""The selected column or columns: their values, and the user's corrections to how they are read and used."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QListWidget, QWidget

from app.forms import fields as typed
from app.panels.common.labels import Hint, PlainLabel, ShortLabel
from app.panels.common.layout import button, column, form, panel, row
from app.panels.inputs.entries import Choice, Choices, TextEntry
from app.panels.inputs.loader.histogram import Histogram
from app.panels.inputs.loader.meaning import BLANKS, Meaning
from app.state import edits
from app.state.data_summary import DataSummariser
from app.state.document import Document, Setting
from engine.cohort.tallies import Profile
from engine.model.study import Study
from engine.model.table import Column, ColumnChoice
from engine.presentation.notices.fixes import choice_of, with_choice
from engine.presentation.notices.study import NOT_A_TEST
from engine.reading.notes import counted

KINDS = ("number", "category", "text", "date")
MIXED = "Differs"  # stands for a choice on which the selected columns do not agree
MOST_LEVELS = 200
LEVELS_IN_VIEW = 5


class Levels(QWidget):
    """The categories of a column, to put in order or to merge."""

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self._column: Column | None = None
        self.caption = Hint()
        self.list = QListWidget()
        self.list.setAccessibleName("Categories")
        self.list.setSelectionMode(QListWidget.SelectionMode.ExtendedSelection)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.up, self.down = button("Up", lambda: self._move(-1)), button("Down", lambda: self._move(1))
        self.merge, self.keep = button("Merge", self._merge), button("Keep order", lambda: self._move(0))
        self.merge.setToolTip("Select two or more, with Ctrl or Shift, to read them as one.")
        self.keep.setToolTip("Treat the categories as grades, from low to high as they are listed.")
        for each in (self.up, self.down, self.merge):
            each.setMinimumWidth(44)
        buttons = row(self.up, self.down, self.keep, self.merge, spacing=4)
        self.setLayout(column(self.caption, self.list, buttons, spacing=4))
        self.list.itemSelectionChanged.connect(self._enable)

    def show_column(self, shown: Column) -> None:
        selected = self._selected() if self._column and self._column.name == shown.name else []
        self._column = shown
        self.caption.setText("Categories, from low to high" if shown.ordered else "Categories, in no order")
        self.list.clear()
        self.list.addItems(shown.levels)
        self.list.setFixedHeight(min(len(shown.levels), LEVELS_IN_VIEW) * self.list.sizeHintForRow(0) + 6)
        for level in selected:
            if level in shown.levels:
                self.list.setCurrentRow(shown.levels.index(level))
        self._enable()

    def _selected(self) -> list[str]:
        return [item.text() for item in sorted(self.list.selectedItems(), key=self.list.row)]

    def _enable(self) -> None:
        count = len(self._selected())
        self.up.setEnabled(count == 1)
        self.down.setEnabled(count == 1)
        self.merge.setEnabled(count > 1)
        self.keep.setEnabled(bool(self._column and not self._column.ordered and self._column.levels))

    def _move(self, step: int) -> None:
        if self._column:
            level = next(iter(self._selected()), self._column.levels[0])
            study = edits.with_level_moved(self._document.asked, self._column, level, step)
            self._document.set_study(study, "order of categories")

    def _merge(self) -> None:
        if self._column:
            study = edits.with_levels_merged(self._document.asked, self._column, self._selected())
            self._document.set_study(study, "merging categories")


class ColumnDetail(QWidget):
    def __init__(self, document: Document, summariser: DataSummariser) -> None:
        super().__init__()
        self._document, self._summariser = document, summariser
        self.name = ""
        self._settings: list[Setting] = []
        self.title, self.remark, self.missing = ShortLabel(bold=True), Hint(), PlainLabel()
        self.histogram, self.levels = Histogram(), Levels(document)
        self.role = Choice(self._setting("role of a column", self._role, self._with_role), self._roles)
        self.kind = Choice(self._choice("kind", "kind of a column"), self._kinds)
        self.meaning = Meaning(document, lambda: self.name, self._setting)
        codes, cuts = (
            self._choice("missing_codes", "missing codes"),
            self._setting("bands", self._cuts, self._with_cuts),
        )
        self.codes = TextEntry(codes, typed.CODES, empty="such as 999; -1", width=0)
        self.codes.setToolTip("Cells that mean “no result”. Part them with semicolons.")
        self.cuts = TextEntry(cuts, typed.CUTS, empty="learned; or such as 5; 14", width=0)
        self.cuts.setToolTip("Your own cut-offs, parted by semicolons. A value at a cut-off is in the band above it.")
        self.reset = button("Forget my corrections", self._reset)
        reading = (("Kind", self.kind), ("Missing codes", self.codes), ("Bands at", self.cuts))
        self._form = form(("Role", self.role), *self.meaning.rows, *reading)
        self._form.setVerticalSpacing(4)
        self._form.setHorizontalSpacing(8)
        heading = column(self.title, self.remark, spacing=1)
        parts = (heading, self.histogram, self.missing, self._form, self.levels, row(self.reset, None), None)
        self._body = panel(column(*parts, spacing=6))
        layout = column(self._body)
        layout.setContentsMargins(10, 2, 6, 0)
        self.setLayout(layout)
        summariser.changed.connect(self._follow)
        document.inputs_changed.connect(self._follow)
        self._follow()

    def show_column(self, name: str) -> None:
        if name != self.name:
            for entry in self.findChildren(TextEntry):
                entry.confirm()
            self.name = name
            for setting in self._settings:
                setting.announce()
        self._follow()

    @property
    def _column(self) -> Column | None:
        columns = self._document.table.columns if self._document.table else ()
        return next((each for each in columns if each.name == self.name), None)

    def _setting(self, label: str, get: Any, put: Any) -> Setting:
        self._settings.append(Setting(self._document, label, get, put))
        return self._settings[-1]

    def _choice(self, field: str, label: str) -> Setting:
        return self._setting(
            label,
            lambda study: getattr(choice_of(study, self.name), field),
            lambda study, value: with_choice(study, self.name, **{field: value}),
        )

    def _role(self, study: Study) -> str | None:
        return self._summariser.summary.roles.get(self.name)

    def _with_role(self, study: Study, role: edits.Role) -> Study:
        table = self._document.table
        return edits.with_role(table, study, self.name, role) if table and self._column else study

    def _roles(self) -> Choices:
        present = self._summariser.summary.roles.get(self.name, "Test")
        return [(role, role) for role in dict.fromkeys((*edits.CHOOSABLE, present))]

    def _kinds(self) -> Choices:
        found = self._column and choice_of(self._document.study, self.name).kind is None and self._column.kind
        return [(f"Automatic: {found}" if found else "Automatic", None), *((kind.capitalize(), kind) for kind in KINDS)]

    def _cuts(self, study: Study) -> tuple[float, ...]:
        return study.cuts.get(self.name, ())

    def _with_cuts(self, study: Study, cuts: tuple[float, ...]) -> Study:
        return replace(study, cuts=edits.with_entry(study.cuts, self.name, cuts or None))

    def _reset(self) -> None:
        study = self._with_cuts(with_choice(self._document.asked, self.name, **vars(ColumnChoice(self.name))), ())
        self._document.set_study(study, "forgetting corrections")

    def _offer_reset(self) -> None:
        study = self._document.asked
        self.reset.setHidden(choice_of(study, self.name) == ColumnChoice(self.name) and not self._cuts(study))

    def _follow(self) -> None:
        shown, profile = self._column, self._summariser.summary.profiles.get(self.name)
        self._body.setHidden(shown is None or profile is None)
        if shown is None or profile is None:
            return
        self.title.say(shown.name)
        self.remark.setText(shown.not_a_test and f"Not proposed as a test: {NOT_A_TEST[shown.not_a_test]}.")
        self.remark.setHidden(not self.remark.text())
        self.histogram.show_profile(profile)
        self.missing.setText(_missing_words(profile))
        self.role.refresh()
        self.kind.refresh()
        for field, asked in self.meaning.show_column(shown, profile, shown.name in self._document.inputs.tests).items():
            self._form.setRowVisible(field, asked)
        self._form.setRowVisible(self.cuts, shown.kind == "number" or bool(self._cuts(self._document.study)))
        listed = shown.kind == "category" and len(shown.levels) <= MOST_LEVELS
        self.levels.setHidden(not listed)
        if listed:
            self.levels.show_column(shown)
        self._offer_reset()


class SeveralColumns(QWidget):
    """What can be said of the selected columns at once. Each change is one step of Undo."""

    def __init__(self, document: Document, summariser: DataSummariser) -> None:
        super().__init__()
        self._document, self._summariser = document, summariser
        self._names: list[str] = []
        self._settings: list[Setting] = []
        self.title = PlainLabel(bold=True)
        self.role = self._choice(
            Setting(document, "roles of columns", self._are_tests, self._with_tests),
            (("Tests", True), ("Not tests", False)),
        )
        unit = self._shared(
            "units",
            self._tests,
            lambda study, name: edits.label_of(study, name).unit,
            lambda study, name, unit: edits.with_label(study, name, unit=unit),
            mixed="",
        )
        direction = self._shared(
            "directions",
            self._graded_tests,
            lambda study, name: study.directions.get(name),
            lambda study, name, way: replace(study, directions=edits.with_entry(study.directions, name, way)),
        )
        blank = self._shared(
            "meaning of blanks",
            self._tests,
            lambda study, name: study.blanks_by_test.get(name, study.past_blanks),
            edits.with_blank,
        )
        self.unit = TextEntry(unit, typed.TEXT, empty="such as ng/L", width=0)
        self.direction, self.blank = self._choice(direction, edits.DIRECTIONS), self._choice(blank, BLANKS)
        kinds = [("Automatic", None), *((kind.capitalize(), kind) for kind in KINDS)]
        self.kind = self._choice(self._reading("kinds of columns", "kind", MIXED), kinds)
        codes = self._reading("missing codes", "missing_codes", ())
        self.codes = TextEntry(codes, typed.CODES, empty="such as 999; -1", width=0)
        self._form = form(
            ("Role", self.role),
            ("Unit", self.unit),
            ("Worse is", self.direction),
            ("A blank means", self.blank),
            ("Kind", self.kind),
            ("Missing codes", self.codes),
        )
        note = Hint(
            "A change here goes to each selected column that it suits. The outcome and the id keep their roles."
        )
        layout = column(self.title, note, self._form, None)
        layout.setContentsMargins(10, 2, 6, 0)
        self.setLayout(layout)
        summariser.changed.connect(self._follow)

    def show_columns(self, names: list[str]) -> None:
        """With no names it hides."""
        for entry in (self.unit, self.codes):
            entry.confirm()
        self._names = names
        self.title.setText(f"{counted(len(names), 'column')} selected")
        self.setVisible(bool(names))
        for setting in self._settings:
            setting.announce()
        self._follow()

    def _follow(self) -> None:
        self.role.refresh()
        for field in (self.unit, self.blank):
            self._form.setRowVisible(field, bool(self._tests()))
        self._form.setRowVisible(self.direction, bool(self._graded_tests()))

    def _having(self, *wanted: edits.Role) -> list[str]:
        return [name for name in self._names if self._summariser.summary.roles.get(name) in wanted]

    def _tests(self) -> list[str]:
        return self._having("Test")

    def _graded_tests(self) -> list[str]:
        table = self._summariser.summary.table
        columns = [table.column(name) for name in self._tests()] if table else []
        return [test.name for test in columns if test.ordered or not test.levels]

    def _are_tests(self, study: Study) -> bool | str:
        return MIXED if self._tests() and self._having("Not a test") else bool(self._tests())

    def _with_tests(self, study: Study, are_tests: bool) -> Study:
        table = self._document.table
        return edits.with_tests(table, study, self._names, are_tests) if table else study

    def _reading(self, label: str, field: str, mixed: object) -> Setting:
        return self._shared(
            label,
            lambda: self._names,
            lambda study, name: getattr(choice_of(study, name), field),
            lambda study, name, value: with_choice(study, name, **{field: value}),
            mixed,
        )

    def _shared(
        self,
        label: str,
        names: Callable[[], list[str]],
        get: Callable[[Study, str], Any],
        put: Callable[[Study, str, Any], Study],
        mixed: object = MIXED,
    ) -> Setting:
        """One setting for these columns. Its value is `mixed` unless they agree."""

        def get_all(study: Study) -> Any:
            values = {get(study, name) for name in names()}
            return values.pop() if len(values) == 1 else mixed

        def put_all(study: Study, value: Any) -> Study:
            for name in names():
                study = put(study, name, value)
            return study

        self._settings.append(Setting(self._document, label, get_all, put_all))
        return self._settings[-1]

    def _choice(self, setting: Setting, choices: Choices) -> Choice:
        return Choice(setting, lambda: [*[(MIXED, MIXED)] * (setting.value == MIXED), *choices])


def _missing_words(profile: Profile) -> str:
    sides = (
        ("positive", profile.missing_positive, profile.positive),
        ("negative", profile.missing_negative, profile.negative),
    )
    parts = [f"{gone:,} of {gone + sum(present):,} {side}" for side, gone, present in sides if gone + sum(present)]
    if not profile.missing:
        return "No result is missing."
    return f"Missing for {' and '.join(parts)} patients." if parts else f"Missing in {counted(profile.missing, 'row')}."
