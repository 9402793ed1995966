"""A column's values, and the user's corrections to how it is read, used and named."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from PySide6.QtCore import QEvent, QRectF, Qt
from PySide6.QtGui import QFont, QHelpEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QListWidget, QToolTip, QWidget

from app.drawing.theme import SIGNS, Theme, screen_theme
from app.forms import fields as typed
from app.forms.fields import value_names, values_of
from app.panels.common.layout import Hint, PlainLabel, ShortLabel, button, column, form, led_row, panel, row, tooltip
from app.panels.inputs.entries import Choice, Choices, TextEntry
from app.state import edits
from app.state.data_summary import DataSummariser
from app.state.document import Document, Setting
from engine.cohort.tallies import Profile
from engine.model.study import PastBlank, Study
from engine.model.table import Column, ColumnChoice, Direction
from engine.presentation.blocks import Tone, diagnosis_tone
from engine.presentation.notices.fixes import choice_of, with_choice
from engine.presentation.notices.study import NOT_A_TEST
from engine.presentation.words import listed
from engine.reading.notes import counted

# A column's values by outcome, as stacked bars: in full, and as a thumbnail.

Stack = tuple[int, ...]  # by illness, then the normal diagnosis, and last the rows without an outcome
MIDDLE = Qt.AlignmentFlag.AlignVCenter
KEY_GAP = 14


def _stack(profile: Profile, counts: Sequence[int]) -> Stack:
    first = profile.differential.has_normal
    return (*counts[first:-1], *counts[:first], counts[-1])


def _key(profile: Profile) -> list[tuple[str, Tone]]:
    """The name and the tone of each part of a stack."""
    differential = profile.differential
    parts = [*((name, diagnosis_tone(differential, at)) for at, name in enumerate(differential.diagnoses))]
    return [(*parts, ("no outcome", "muted"))[at] for at in _stack(profile, range(len(parts) + 1))]


def paint_thumbnail(painter: QPainter, box: QRectF, profile: Profile, theme: Theme) -> None:
    tallest, colours = max(profile.totals, default=0), [theme.colour(tone) for _, tone in _key(profile)]
    width = min(box.width() / max(len(profile.counts), 1), 14)
    for position, counts in enumerate(profile.counts if tallest else ()):
        bottom = box.bottom()
        for count, colour in zip(_stack(profile, counts), colours, strict=True):
            height = box.height() * count / tallest
            painter.fillRect(QRectF(box.left() + position * width, bottom - height, width - 1, height), colour)
            bottom -= height


class Histogram(QWidget):
    """The bars lie flat, so that each has room for its label."""

    def __init__(self) -> None:
        super().__init__()
        self.bars: list[tuple[str, Stack]] = []
        self._key: list[tuple[str, Tone]] = []
        font = QFont()
        font.setPointSizeF(font.pointSizeF() * 0.88)
        self.setFont(font)
        self._line = self.fontMetrics().height()
        self.setAccessibleName("Histogram by outcome")

    def show_profile(self, profile: Profile) -> None:
        rows = [
            *zip(profile.labels, profile.counts, strict=True),
            *[("missing", profile.blanks)] * bool(profile.missing),
        ]
        self.bars, self._key = [(label, _stack(profile, counts)) for label, counts in rows], _key(profile)
        self._fit()
        self.setAccessibleDescription("; ".join(self._words(*bar) for bar in self.bars))
        self.update()

    def _key_places(self) -> list[tuple[str, Tone, int, int]]:
        """The words and tone of each part that occurs, with its left edge and its line, wrapped to the width."""
        places, left, line = [], 0, 0
        for part, (name, tone) in enumerate(self._key):
            if any(stack[part] for _, stack in self.bars):
                words = f"{SIGNS.get(tone, '■')} {name}"
                width = self.fontMetrics().horizontalAdvance(words)
                left, line = (0, line + 1) if left and left + width > self.width() else (left, line)
                places.append((words, tone, left, line))
                left += width + KEY_GAP
        return places

    def _fit(self) -> None:
        key_lines = 1 + max((line for *_, line in self._key_places()), default=0)
        self.setFixedHeight((len(self.bars) + key_lines) * self._line + 6)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, advance, line = screen_theme(self.palette()), self.fontMetrics().horizontalAdvance, self._line
        longest = max((sum(stack) for _, stack in self.bars), default=0)
        if not longest:
            return
        left = min(max(advance(label) for label, _ in self.bars) + 8, self.width() * 2 // 5)
        room = self.width() - left - advance(f"{longest:,}") - 8
        with QPainter(self) as painter:
            for position, (label, stack) in enumerate(self.bars):
                top, end = position * line, float(left)
                for count, (_, tone) in zip(stack, self._key, strict=True):
                    painter.fillRect(QRectF(end, top + 1.5, room * count / longest, line - 3), theme.colour(tone))
                    end += room * count / longest
                painter.setPen(theme.ink)
                short = self.fontMetrics().elidedText(label, Qt.TextElideMode.ElideRight, left - 6)
                painter.drawText(QRectF(0, top, left - 6, line), Qt.AlignmentFlag.AlignRight | MIDDLE, short)
                painter.setPen(theme.faint)
                painter.drawText(QRectF(end + 4, top, 200, line), MIDDLE, f"{sum(stack):,}")
            for words, tone, start, key_line in self._key_places():
                painter.setPen(theme.colour(tone))
                painter.drawText(
                    QRectF(start, (len(self.bars) + key_line) * line + 6, self.width(), line), MIDDLE, words
                )

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (position := event.pos().y() // self._line) < len(self.bars):
            QToolTip.showText(event.globalPos(), tooltip(self._words(*self.bars[position])), self)
            return True
        return super().event(event)

    def _words(self, label: str, stack: Stack) -> str:
        parts = (f"{count:,} {name}" for count, (name, _) in zip(stack, self._key, strict=True) if count)
        return f"{label}: {', '.join(parts)}"


# What a test means on the ward: its words, which results are worse, and why some are blank.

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


# The pane of the selected column or columns.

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
    if not profile.missing:
        return "No result is missing."
    everyone = [sum(counts) for counts in zip(*profile.counts, profile.blanks, strict=True)]
    diagnoses = list(zip(_key(profile), _stack(profile, profile.blanks), _stack(profile, everyone), strict=True))[:-1]
    parts = [f"{gone:,} of {patients:,} {name}" for (name, _), gone, patients in diagnoses if patients]
    if not parts:
        return f"Missing in {counted(profile.missing, 'row')}."
    return f"Missing for {listed(parts, most=len(parts))} patients."
