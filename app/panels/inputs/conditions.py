"""The editor of conditions, which counts the patients who meet each as it is typed."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

from PySide6.QtCore import QStringListModel, Qt, Signal
from PySide6.QtGui import QKeyEvent, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QCheckBox, QCompleter, QPushButton, QStackedWidget, QWidget

from app.forms.conditions import MOST_OFFERED, clause, comparisons, completions, joined, tally_text
from app.panels.common.layout import Hint, Message, PlainLabel, button, column, row, tooltip
from app.panels.inputs.entries import Choices, Combo, Entry, Line
from app.state import edits
from app.state.diagnoses import differential_of, with_sound_costs
from app.state.document import Document, Setting, setting_at
from app.state.edits import DIRECTIONS, DerivedTest
from engine.cohort.tallies import Purpose, Tally, tally_conditions, tally_formulas
from engine.expressions.syntax import LONGEST
from engine.model.messages import InputError
from engine.model.study import Derived, Label, Study
from engine.model.table import Measure
from engine.presentation.protocol.conditions import verdict_title

# A line in which a condition is typed, with its names and values completed.

Measures = Callable[[], Sequence[Measure]]


class CompletingLine(Line):
    def __init__(self, measures: Measures) -> None:
        super().__init__()
        self._measures = measures
        self._replaced = 0
        self._offered = QStringListModel(self)
        self._completer = QCompleter(self._offered, self)
        self._completer.setWidget(self)
        self._completer.setCompletionMode(QCompleter.CompletionMode.UnfilteredPopupCompletion)
        self._completer.activated.connect(self._complete)
        self.textEdited.connect(self._offer)

    @property
    def offered(self) -> list[str]:
        return self._offered.stringList()

    def _offer(self) -> None:
        before = self.text()[: self.cursorPosition()][-LONGEST:]
        self._replaced, offered = completions(before, self._measures())
        self._offered.setStringList(offered)
        if popup := self._completer.popup():
            if offered and self.isVisible():
                place = self.cursorRect()
                place.setWidth(popup.sizeHintForColumn(0) + 40)
                self._completer.complete(place)
                popup.setCurrentIndex(popup.model().index(0, 0))
            else:
                popup.hide()

    def _complete(self, text: str) -> None:
        end = self.cursorPosition()
        closed = text[-1] in ']"' and self.text()[end : end + 1] == text[-1]
        self.setSelection(end - self._replaced, self._replaced + closed)
        self.insert(text)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """While the list is open, Enter picks from it and does not end the typing."""
        popup = self._completer.popup()
        if popup and popup.isVisible() and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            popup.hide()
            if chosen := popup.currentIndex().data():
                self._complete(chosen)
        else:
            super().keyPressEvent(event)


# A test, a comparison and a value, picked from lists.


class Builder(QWidget):
    built = Signal(str, str)  # "and" or "or", and the comparison as it is typed

    def __init__(self, measures: Measures) -> None:
        super().__init__()
        self._measures = measures
        self.word, self.test, self.sign, self.level = Combo(), Combo(), Combo(), Combo()
        self.number, self.message = Line(), Message()
        self.insert = button("Insert", self._insert)
        self.stops = (self.word, self.test, self.sign, self.level, self.number, self.insert)
        for field, name in zip(self.stops, ("Joined by", "Test", "Comparison", "Value", "Value"), strict=False):
            field.setAccessibleName(name)
        self.word.offer((("or", "or"), ("and", "and")), "or")
        self._value = QStackedWidget()
        for part, least in ((self.test, 60), (self._value, 50), (self.insert, 50)):
            part.setMinimumWidth(least)
        self.word.setFixedWidth(56)
        self.sign.setFixedWidth(96)
        self._value.addWidget(self.level)
        self._value.addWidget(self.number)
        self._value.setFixedHeight(self.number.sizeHint().height())
        parts = row(self.word, self.test, self.sign, self._value, self.insert, spacing=4)
        parts.setStretch(1, 3)
        parts.setStretch(3, 2)
        self.setLayout(column(parts, self.message, spacing=4))
        self.test.activated.connect(self._follow_test)
        self.number.returnPressed.connect(self._insert)
        self.hide()

    def refresh(self) -> None:
        names = [measure.name for measure in self._measures()]
        if names != [name for name, _ in self.test.choices]:
            shown = self.test.currentText()
            self.test.offer([(name, name) for name in names], shown if shown in names else next(iter(names), None))
            self._follow_test()

    @property
    def _measure(self) -> Measure | None:
        return next((each for each in self._measures() if each.name == self.test.currentText()), None)

    def _follow_test(self) -> None:
        self.message.say("")
        if measure := self._measure:
            signs, levels = comparisons(measure), measure.levels[:MOST_OFFERED]
            self.sign.offer(signs, signs[0][1])
            self.level.offer([(level, level) for level in levels], levels[-1] if levels else None)
            self.number.clear()
            self.number.setPlaceholderText(measure.unit or "a number")
            self._value.setCurrentWidget(self.level if levels else self.number)

    def _insert(self) -> None:
        if measure := self._measure:
            value = self.level.currentText() if measure.levels else self.number.text().strip()
            try:
                self.built.emit(self.word.value, clause(measure, self.sign.value, value))
            except InputError as error:
                self.message.say(str(error))
            else:
                self.message.say("")


# One condition with its count beneath it: alone, after a verdict, or as the formula of a derived test.


WIDEST_VERDICT = 260


def _small_button(text: str, name: str) -> QPushButton:
    widget = QPushButton(text, autoDefault=False)
    widget.setToolTip(name)
    widget.setAccessibleName(name)
    widget.setFixedWidth(28)
    return widget


class ConditionRow(QWidget):
    typed = Signal()  # at each key
    finished = Signal()  # the study should now hold it

    def __init__(self, measures: Measures, example: str) -> None:
        super().__init__()
        self.line, self.builder = CompletingLine(measures), Builder(measures)
        self.line.setPlaceholderText(example)
        self.build = QPushButton("Build", autoDefault=False)
        self.build.setCheckable(True)
        self.build.setFixedWidth(self.fontMetrics().horizontalAdvance(self.build.text()) + 24)
        self.build.setToolTip("Pick a test, a comparison and a value from lists.")
        self.up, self.remove = _small_button("↑", "Move up"), _small_button("×", "Remove")
        self.whole, self.count, self.message = PlainLabel(), Hint(), Message()
        self.whole.setContentsMargins(5, 0, 5, 0)
        self._top = row(self.line, self.build, self.up, self.remove, spacing=6)
        self._top.setStretchFactor(self.line, 1)
        self._body = column(self._top, self.whole, self.builder, self.count, self.message, spacing=4)
        self.setLayout(self._body)
        self.stops: list[QWidget] = [self.line, self.build, self.up, self.remove, *self.builder.stops]
        self.line.textEdited.connect(self.typed)
        self.line.textChanged.connect(self._follow_text)
        self.line.editingFinished.connect(self.finished)
        self.build.toggled.connect(self._show_builder)
        self.builder.built.connect(self._append)
        self._follow_text()
        self.show_tally(None)

    @property
    def text(self) -> str:
        return self.line.text().strip()

    @property
    def value(self) -> Any:
        """What the study holds of it; None while it is empty."""
        return self.text or None

    @property
    def fault(self) -> str:
        """Why the study cannot hold it."""
        return ""

    def show_value(self, value: Any) -> None:
        self.line.setText(value or "")
        self.line.setCursorPosition(0)

    def refresh(self) -> None:
        """Offer what the study now has."""
        if self.build.isChecked():
            self.builder.refresh()

    def show_tally(self, tally: Tally | None) -> None:
        """A condition that is half typed is not yet at fault, so its refusal is only a hint."""
        refusal = self.fault or (tally.refusal if tally and self.text else "")
        marked = "" if self.line.isModified() else refusal
        self.count.setText("" if marked or not tally or not self.text else refusal or tally_text(tally))
        self.count.setHidden(not self.count.text())
        self.message.say(marked)
        self.line.mark(marked)

    def _lead(self, *widgets: QWidget) -> None:
        for position, widget in enumerate(widgets):
            self._top.insertWidget(position, widget)
        self.stops.insert(0, widgets[0])

    def _follow_text(self) -> None:
        """What is too long for its line is written out beneath it."""
        self.builder.word.setHidden(not self.text)
        self.whole.setText(self.text)
        self.whole.setHidden(self.line.fontMetrics().horizontalAdvance(self.text) < self.line.width() - 12)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._follow_text()

    def _show_builder(self, shown: bool) -> None:
        if shown:
            self.builder.refresh()
        self.builder.setVisible(shown)

    def _append(self, word: str, addition: str) -> None:
        self.line.setText(joined(self.text, word, addition))
        self.finished.emit()


class VerdictRow(ConditionRow):
    """Its value is what follows from the condition, and the condition."""

    def __init__(self, measures: Measures, example: str, verdicts: Callable[[], Choices]) -> None:
        super().__init__(measures, example)
        self._verdicts, self.verdict = verdicts, Combo()
        self._offer(None)
        self.verdict.setAccessibleName("Verdict")
        self.verdict.activated.connect(self.finished)
        self._lead(self.verdict)

    @property
    def value(self) -> Any:
        return (self.verdict.value, self.text) if self.text else None

    def show_value(self, value: Any) -> None:
        self._offer(value and value[0])
        super().show_value(value and value[1])

    def refresh(self) -> None:
        super().refresh()
        self._offer(self.verdict.value)

    def _offer(self, chosen: Any) -> None:
        verdicts = self._verdicts()
        self.verdict.offer(verdicts, chosen or verdicts[0][1])
        widest = max(self.fontMetrics().horizontalAdvance(words) for words, _ in self.verdict.choices)
        self.verdict.setFixedWidth(min(widest + 36, WIDEST_VERDICT))


class FormulaRow(ConditionRow):
    def __init__(self, measures: Measures, example: str) -> None:
        super().__init__(measures, example)
        self.name, self.direction = Line(placeholderText="Name"), Combo()
        self.name.setAccessibleName("Name of the derived test")
        self.name.setMaximumWidth(150)
        self._label = Label()
        self.caption, self.unit = Line(placeholderText="Label"), Line(placeholderText="Unit")
        for line, width in ((self.caption, 150), (self.unit, 70)):
            line.setAccessibleName(f"{line.placeholderText()} of the derived test")
            line.setMaximumWidth(width)
        self.direction.offer([(f"Worse: {words.lower()}", way) for words, way in DIRECTIONS], None)
        self.direction.setAccessibleName("Which results are worse")
        self.direction.setFixedWidth(150)
        self.private = QCheckBox("Only for today's rule and other conditions")
        self.private.setToolTip(tooltip("The protocol that is learned cannot use it."))
        self._lead(self.name, PlainLabel("=", wrap=False))
        self._body.insertLayout(3, row(self.caption, self.unit, self.direction, None, spacing=6))
        self._body.insertWidget(4, self.private)
        self.stops += [self.caption, self.unit, self.direction, self.private]
        self.private.toggled.connect(self.direction.setDisabled)
        typing = (line.editingFinished for line in (self.name, self.caption, self.unit))
        for signal in (*typing, self.direction.activated, self.private.clicked):
            signal.connect(self.finished)

    @property
    def value(self) -> Any:
        name = self.name.text().strip()
        if not (name and self.text):
            return None
        label = replace(self._label, caption=self.caption.text().strip(), unit=self.unit.text().strip())
        private = self.private.isChecked()  # a direction binds only what the learned protocol reads
        return DerivedTest(name, self.text, private, None if private else self.direction.value, label)

    @property
    def fault(self) -> str:
        return "Give the derived test a name." if self.text and not self.name.text().strip() else ""

    def show_value(self, value: Any) -> None:
        test = value or DerivedTest("", "")
        self._label = test.label
        self.name.setText(test.name)
        self.caption.setText(test.label.caption)
        self.unit.setText(test.label.unit)
        for line in (self.name, self.caption, self.unit):
            line.setCursorPosition(0)
        self.private.setChecked(test.private)
        self.direction.offer(self.direction.choices, test.direction)
        super().show_value(test.formula)


# Edits a list of conditions, or a single one, and has the engine count the patients who meet each.


class ConditionEditor(Entry):
    """A condition that the engine refuses still goes into the study, so that saving keeps what was typed."""

    counted = Signal()

    def __init__(
        self, setting: Setting, purpose: Purpose | None, new_row: Callable[[], ConditionRow], add: str = ""
    ) -> None:
        """Without a `purpose` the rows are formulas. Without `add`, a button's caption, the setting is one text."""
        super().__init__()
        self._setting, self._purpose, self._new_row, self._single = setting, purpose, new_row, not add
        self.rows: list[ConditionRow] = []
        self.tallies: Sequence[Tally] = ()
        self.add = button(add, self._add)
        self._list = column(spacing=10)
        self.setLayout(column(self._list, row(self.add, None), spacing=8))
        self.add.setHidden(self._single)
        self.setAccessibleName(setting.label)
        setting.setParent(self)
        setting.changed.connect(self.revert)
        setting.document.inputs_changed.connect(self._count)
        self.revert()

    def confirm(self) -> None:
        for each in self.rows:
            each.line.setModified(False)
        self.fault = next((each.fault for each in self.rows if each.fault), "")
        values = tuple(each.value for each in self.rows if each.value)
        if not self.fault and values != self._stored:
            self._setting.set("".join(values) if self._single else values)
        self._count()

    def revert(self) -> None:
        self.fault = ""
        self._show(self._stored or ((None,) if self._single else ()))

    @property
    def _stored(self) -> tuple[Any, ...]:
        value = self._setting.value
        return tuple(filter(None, [value] if self._single else value))

    def _show(self, values: Sequence[Any]) -> None:
        while len(self.rows) > len(values):
            self._drop(self.rows[-1])
        while len(self.rows) < len(values):
            self._append()
        for each, value in zip(self.rows, values, strict=True):
            each.show_value(value)
            each.show_tally(None)
        self._arrange()
        self._count()

    def _append(self) -> ConditionRow:
        new = self._new_row()
        new.line.setAccessibleName(self._setting.label)
        new.typed.connect(self._count)
        new.finished.connect(self.confirm)
        new.up.clicked.connect(partial(self._move_up, new))
        new.remove.clicked.connect(partial(self._remove, new))
        self.rows.append(new)
        self._list.addWidget(new)
        new.remove.setHidden(self._single)
        new.up.setHidden(self._purpose != "practice")
        return new

    def _drop(self, old: ConditionRow) -> None:
        self.rows.remove(old)
        old.blockSignals(True)  # hiding it ends its editing
        old.hide()
        self._list.removeWidget(old)
        old.deleteLater()

    def _arrange(self) -> None:
        """The button marks the editor's place in the order of the Tab key: the rows go after it, and it after them."""
        for position, each in enumerate(self.rows):
            each.up.setEnabled(position > 0)
        if stops := [stop for each in self.rows for stop in each.stops]:
            for first, second in pairwise((self.add, *stops, self.add)):
                self.setTabOrder(first, second)

    def _add(self) -> None:
        new = self._append()
        new.build.setChecked(self._purpose is not None)
        self._arrange()
        new.show()
        (new.name if isinstance(new, FormulaRow) else new.line).setFocus()

    def _remove(self, old: ConditionRow) -> None:
        self.add.setFocus()
        self._drop(old)
        self._arrange()
        self.confirm()

    def _move_up(self, moved: ConditionRow) -> None:
        place = max(self.rows.index(moved) - 1, 0)
        self.rows.remove(moved)
        self.rows.insert(place, moved)
        self._list.removeWidget(moved)
        self._list.insertWidget(place, moved)
        self._arrange()
        self.confirm()

    def reveal(self) -> None:
        super().reveal()
        if self.rows:
            next((each for each in self.rows if each.fault), self.rows[0]).stops[0].setFocus()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._count()

    def _count(self) -> None:
        document, rows, key = self._setting.document, list(self.rows), f"count of {self._setting.label}"
        table, study = document.table, with_sound_costs(document.study)
        for each in rows if self.isVisible() else ():
            each.refresh()
        if table is None or not self.isVisible() or not any(each.text for each in rows):
            document.worker.cancel(key)
            self._take(rows, [Tally()] * len(rows))
            return
        if self._purpose:
            work = partial(tally_conditions, table, study, self._purpose, [each.text for each in rows])
        else:
            formulas = [Derived(each.value.name if each.value else "", each.text) for each in rows]
            work = partial(tally_formulas, table, study, formulas)
        document.submit(key, "", lambda _: work(), partial(self._take, rows))

    def _take(self, rows: list[ConditionRow], tallies: Sequence[Tally]) -> None:
        self.tallies = tallies if any(tally != Tally() for tally in tallies) else ()
        for each, tally in zip(rows, tallies, strict=True):
            if each in self.rows:
                each.show_tally(tally if self.tallies else None)
        self.counted.emit()


# The editor, set up for each of its uses.


def _measures(document: Document, *, tests_only: bool) -> Measures:
    return lambda: edits.readable(document.inputs, tests_only=tests_only)


def eligibility(document: Document) -> ConditionEditor:
    """The editor of who the protocol is for."""
    row = partial(ConditionRow, _measures(document, tests_only=False), "Everyone; or such as age >= 18")
    return ConditionEditor(setting_at(document, "only_if", "who it is for"), "eligibility", row)


def verification(document: Document) -> ConditionEditor:
    """The editor of whose outcome is trusted."""
    row = partial(ConditionRow, _measures(document, tests_only=False), 'Everyone; or such as biopsy = "done"')
    return ConditionEditor(setting_at(document, "verified_if", "who was verified"), "verification", row)


def red_flags(document: Document) -> ConditionEditor:
    setting = Setting(document, "red flags", edits.red_flags, edits.with_red_flags)

    def kinds() -> Choices:
        return edits.red_flag_kinds(document.study)

    row = partial(VerdictRow, _measures(document, tests_only=True), 'such as ecg = "ischaemic"', kinds)
    return ConditionEditor(setting, "red flag", row, "Add a red fla&g")


def verdict_choices(document: Document, words: str = "{}") -> Choices:
    """The study's verdicts as choices, each with its title put into `words`."""
    return [(words.format(verdict_title(verdict)), verdict) for verdict in differential_of(document.study).verdicts]


def practice_rules(document: Document) -> ConditionEditor:
    setting = Setting(document, "today's rules", edits.practice_rules, edits.with_practice_rules)
    verdicts = partial(verdict_choices, document, "{} if")
    row = partial(VerdictRow, _measures(document, tests_only=True), "such as [troponin 0h] < 5 and age < 65", verdicts)
    return ConditionEditor(setting, "practice", row, "Add a r&ule")


def derived_tests(document: Document) -> ConditionEditor:
    def put(study: Study, tests: tuple[edits.DerivedTest, ...]) -> Study:
        columns = document.table.columns if document.table else ()
        return edits.with_derived_tests(study, tests, [column.name for column in columns])

    setting = Setting(document, "derived tests", edits.derived_tests, put)
    row = partial(FormulaRow, _measures(document, tests_only=False), "such as [troponin 3h] - [troponin 0h]")
    return ConditionEditor(setting, None, row, "Add a &derived test")
