"""One column: its values, and the user's corrections to how it is read and used."""

from dataclasses import replace
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QListWidget, QWidget

from app.forms import fields as typed
from app.panels.common.labels import Hint, PlainLabel, ShortLabel
from app.panels.common.layout import button, column, form, panel, row
from app.panels.inputs.entries import Choice, Choices, TextEntry
from app.panels.inputs.loader.histogram import Histogram
from app.panels.inputs.loader.meaning import Meaning
from app.state import roles
from app.state.data_summary import DataSummariser
from app.state.document import Document
from app.state.setting import Setting
from engine.cohort.profile import Profile
from engine.model.study import Study
from engine.model.table import Column, ColumnChoice
from engine.presentation.fixes import choice_of, with_choice
from engine.presentation.notices.cohort import NOT_A_TEST
from engine.reading.notes import counted

KINDS = ("number", "category", "text", "date")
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
            study = roles.with_level_moved(self._document.asked, self._column, level, step)
            self._document.set_study(study, "order of categories")

    def _merge(self) -> None:
        if self._column:
            study = roles.with_levels_merged(self._document.asked, self._column, self._selected())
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

    def _with_role(self, study: Study, role: roles.Role) -> Study:
        table = self._document.table
        return roles.with_role(table, study, self.name, role) if table and self._column else study

    def _roles(self) -> Choices:
        own = self._summariser.summary.roles.get(self.name, "Test")
        return [(role, role) for role in dict.fromkeys((*roles.CHOOSABLE, own))]

    def _kinds(self) -> Choices:
        found = self._column and choice_of(self._document.study, self.name).kind is None and self._column.kind
        return [(f"Automatic: {found}" if found else "Automatic", None), *((kind.capitalize(), kind) for kind in KINDS)]

    def _cuts(self, study: Study) -> tuple[float, ...]:
        return study.cuts.get(self.name, ())

    def _with_cuts(self, study: Study, cuts: tuple[float, ...]) -> Study:
        return replace(study, cuts={name: own for name, own in (study.cuts | {self.name: cuts}).items() if own})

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


def _missing_words(profile: Profile) -> str:
    sides = (
        ("positive", profile.missing_positive, profile.positive),
        ("negative", profile.missing_negative, profile.negative),
    )
    parts = [f"{gone:,} of {gone + sum(present):,} {side}" for side, gone, present in sides if gone + sum(present)]
    if not profile.missing:
        return "No result is missing."
    return f"Missing for {' and '.join(parts)} patients." if parts else f"Missing in {counted(profile.missing, 'row')}."
