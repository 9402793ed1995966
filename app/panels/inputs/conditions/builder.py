"""A test, a comparison and a value, picked from lists."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QStackedWidget, QWidget

from app.forms.conditions import MOST_OFFERED, clause, comparisons
from app.panels.common.labels import Message
from app.panels.common.layout import button, column, row
from app.panels.inputs.conditions.line import Measures
from app.panels.inputs.entries import Combo, Line
from engine.model.messages import InputError
from engine.model.table import Measure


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
