"""One condition with its count beneath it: alone, after a verdict, or as the formula of a derived test."""

from dataclasses import replace
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QCheckBox, QPushButton, QWidget

from app.forms.conditions import joined, tally_text
from app.panels.common.labels import Hint, Message, PlainLabel, tooltip
from app.panels.common.layout import column, row
from app.panels.inputs.conditions.builder import Builder
from app.panels.inputs.conditions.line import CompletingLine, Measures
from app.panels.inputs.entries import Choices, Combo, Line
from app.state.edits import DIRECTIONS, DerivedTest
from engine.cohort.tallies import Tally
from engine.model.study import Label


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

    def __init__(self, measures: Measures, example: str, verdicts: Choices) -> None:
        super().__init__(measures, example)
        self.verdict = Combo()
        self.verdict.offer(verdicts, verdicts[0][1])
        self.verdict.setAccessibleName("Verdict")
        self.verdict.setFixedWidth(max(self.fontMetrics().horizontalAdvance(words) for words, _ in verdicts) + 36)
        self.verdict.activated.connect(self.finished)
        self._lead(self.verdict)

    @property
    def value(self) -> Any:
        return (self.verdict.value, self.text) if self.text else None

    def show_value(self, value: Any) -> None:
        if value:
            self.verdict.offer(self.verdict.choices, value[0])
        super().show_value(value and value[1])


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
        typing = (line.editingFinished for line in (self.name, self.caption, self.unit))
        for signal in (*typing, self.direction.activated, self.private.clicked):
            signal.connect(self.finished)

    @property
    def value(self) -> Any:
        name = self.name.text().strip()
        if not (name and self.text):
            return None
        label = replace(self._label, caption=self.caption.text().strip(), unit=self.unit.text().strip())
        return DerivedTest(name, self.text, self.private.isChecked(), self.direction.value, label)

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
