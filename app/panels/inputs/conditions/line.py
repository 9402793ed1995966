"""A line in which a condition is typed, with its names and values completed."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QStringListModel, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QCompleter

from app.forms.conditions import completions
from app.panels.inputs.entries import Line
from engine.expressions.syntax import LONGEST
from engine.model.table import Measure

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
