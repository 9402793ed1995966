"""What a test means on the ward: its words, which results are worse, and why some are blank."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from PySide6.QtWidgets import QWidget

from app.forms import fields as typed
from app.forms.fields import value_names, values_of
from app.panels.common.labels import tooltip
from app.panels.common.layout import button, led_row, panel, row
from app.panels.inputs.entries import Choice, Choices, TextEntry
from app.state import edits
from app.state.document import Document, Setting
from engine.cohort.tallies import Profile
from engine.model.study import PastBlank, Study
from engine.model.table import Column, Direction

BLANKS = (("Not ordered", "not-ordered"), ("Could not be had", "unavailable"))
BLANK_TIP = (
    "Not ordered: nobody asked for it, and under the protocol the result would have come. Triwise estimates those "
    "results, and says which figures rest on that.\nCould not be had: it would be missing under the protocol too."
)
DIRECTION_TIP = (
    "A worse result never gives a milder verdict. If you do not say which is worse, Triwise learns whether it is the "
    "higher, the lower or both ends.\nAny range: the middle may be worst. Categories must first be put in order."
)


class Meaning:
    """Rows for the form of the column that is on show."""

    def __init__(self, document: Document, name: Callable[[], str], setting: Callable[..., Setting]) -> None:
        self._document, self._name, self._setting = document, name, setting
        self._column: Column | None = None
        self._values: tuple[str, ...] = ()
        self.label = self._words("caption", "label", typed.TEXT, "What the ward calls it, in every report.")
        self.unit = self._words("unit", "unit", typed.TEXT, "Printed beside its cut-offs. Nothing is converted.")
        self.code = self._words("code", "laboratory code", typed.TEXT, "The laboratory's own, for the hand-over.")
        names = value_names(lambda: self._values)
        self.names = self._words("value_names", "value names", names, "Part them with semicolons.")
        self.code.line.setPlaceholderText("no code")
        self.direction = Choice(setting("direction", self._direction, self._with_direction), self._directions)
        self.direction.setToolTip(tooltip(DIRECTION_TIP))
        self.blank = Choice(setting("meaning of a blank", self._blank, self._with_blank), BLANKS)
        self.blank.setToolTip(tooltip(BLANK_TIP))
        self.for_all = button("All", self._use_for_all)
        self.for_all.setToolTip("A blank means this in every test.")
        self.for_all.setFixedWidth(40)
        self._units = panel(row(self.unit, self.code, spacing=6))
        self._units.setFocusProxy(self.unit)
        self._blanks = panel(led_row(self.blank, self.for_all, spacing=6))
        self._blanks.setFocusProxy(self.blank)
        self.rows = (
            ("Label", self.label),
            ("Unit, lab code", self._units),
            ("Value names", self.names),
            ("Worse is", self.direction),
            ("A blank means", self._blanks),
        )

    def show_column(self, shown: Column, profile: Profile, is_test: bool) -> dict[QWidget, bool]:
        """Whether each row has a question to ask of this column."""
        study = self._document.study
        self._column, self._values = shown, values_of(shown, profile)
        self.label.line.setPlaceholderText(shown.name)
        self.unit.line.setPlaceholderText(shown.unit or ("such as ng/L" if shown.kind == "number" else "no unit"))
        self.names.line.setPlaceholderText("; ".join(f"{value} = …" for value in self._values[:3]))
        self.direction.refresh()
        directed = bool(self._direction(study))
        self.direction.setEnabled(directed or not shown.levels or shown.ordered)
        meaning = self._blank(study)
        self.for_all.setHidden({study.past_blanks, *study.blanks_by_test.values()} == {meaning})
        named = bool(self._values or edits.label_of(study, shown.name).value_names)
        return {
            self.label: is_test,
            self._units: is_test,
            self.names: is_test and named,
            self.direction: is_test or directed,
            self._blanks: is_test and bool(profile.missing),
        }

    def _words(self, field: str, label: str, text_format: typed.FieldFormat, tip: str) -> TextEntry:
        def get(study: Study) -> Any:
            return getattr(edits.label_of(study, self._name()), field)

        def put(study: Study, value: Any) -> Study:
            return edits.with_label(study, self._name(), **{field: value})

        entry = TextEntry(self._setting(label, get, put), text_format, width=0)
        entry.setToolTip(tip)
        return entry

    def _direction(self, study: Study) -> Direction | None:
        return study.directions.get(self._name())

    def _with_direction(self, study: Study, direction: Direction | None) -> Study:
        return replace(study, directions=edits.with_entry(study.directions, self._name(), direction))

    def _directions(self) -> Choices:
        column = self._column
        if column is None or not column.levels:
            return edits.DIRECTIONS
        if not column.ordered:
            return (("Needs an order, below", None), *edits.DIRECTIONS[1:])
        ends = {"higher": column.levels[-1], "lower": column.levels[0]}
        return [(f"{words}: {ends[way]}" if way in ends else words, way) for words, way in edits.DIRECTIONS]

    def _blank(self, study: Study) -> PastBlank:
        return study.blanks_by_test.get(self._name(), study.past_blanks)

    def _with_blank(self, study: Study, meaning: PastBlank) -> Study:
        return edits.with_blank(study, self._name(), meaning)

    def _use_for_all(self) -> None:
        self.blank.setFocus()
        self._document.edit("meaning of all blanks", past_blanks=self.blank.value, blanks_by_test={})
