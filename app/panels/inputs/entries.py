"""Widgets that each edit one setting. What cannot go into the study stays as typed, under its reason."""

from collections.abc import Callable, Sequence
from typing import Any

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QKeyEvent, QKeySequence, QWheelEvent
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QGridLayout,
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QScrollArea,
    QStackedWidget,
    QTabWidget,
    QWidget,
)

from app.panels.common.layout import Hint, Message, PlainLabel, column, panel, row, tab_into, tooltip
from app.state.document import Document, Setting
from engine.model.messages import InputError
from engine.model.study import Study
from engine.presentation.protocol.conditions import verdict_title

Choices = Sequence[tuple[str, Any]]  # (label, value)


class Entry(QWidget):
    """A widget in which text is typed, and which may so hold more than the study does."""

    fault = ""  # why what is typed is not in the study

    def confirm(self) -> None:
        """Put what is typed into the study, or else set `fault`."""
        raise NotImplementedError

    def revert(self) -> None:
        """Show the study's value again."""
        raise NotImplementedError

    def reveal(self) -> None:
        child: QWidget = self
        while parent := child.parentWidget():
            if isinstance(tabs := parent.parentWidget(), QTabWidget):
                tabs.setCurrentWidget(child)
            elif isinstance(parent, QStackedWidget):
                parent.setCurrentWidget(child)
            elif isinstance(parent, QScrollArea):
                parent.ensureWidgetVisible(self)
            child = parent
        self.setFocus()


def confirm_all(window: QWidget) -> list[Entry]:
    """Take in everything that has been typed, and return the entries that could not be."""
    found = [entry for entry in window.findChildren(Entry) if entry.isEnabled()]
    for entry in found:
        entry.confirm()
    return [entry for entry in found if entry.fault]


class Line(QLineEdit):
    def mark(self, fault: str, otherwise: str = "") -> None:
        self.setToolTip(tooltip(fault or otherwise))
        self.setAccessibleDescription(fault or otherwise)
        if bool(fault) != bool(self.property("faulty")):
            self.setProperty("faulty", bool(fault))
            self.style().polish(self)

    def event(self, event: QEvent) -> bool:
        """Undo and Redo belong to the study, unless there is typing to take back."""
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride and not self.isModified():
            keys = QKeySequence.StandardKey
            if event.matches(keys.Undo) or event.matches(keys.Redo):
                return False
        return super().event(event)


class TextEntry(Entry):
    def __init__(
        self, setting: Setting, typed: Any, *, note: str = "", unit: str = "", empty: str = "", width: int = 110
    ) -> None:
        """`typed` is a Format. `empty` says what no text means. A width of 0 takes all the room."""
        super().__init__()
        self._setting, self._format = setting, typed
        self.line, self.unit = Line(placeholderText=empty), PlainLabel(unit)
        self.message = Message()
        line = row(self.line, spacing=6)
        if width:
            self.line.setFixedWidth(width)
            line.addWidget(self.unit, 1)
        notes = [Hint(note)] if note else []
        self.setLayout(column(line, self.message, *notes, spacing=3))
        self.setFocusProxy(self.line)
        self.line.setAccessibleName(setting.label)
        self.line.editingFinished.connect(self.confirm)
        setting.setParent(self)
        setting.changed.connect(self.revert)
        self.revert()

    def confirm(self) -> None:
        text = self.line.text().strip()
        self.line.setModified(False)
        try:
            if text != self._format.show(self._setting.value):
                self._setting.set(self._format.parse(text))
        except InputError as error:
            self._mark(str(error))
        else:
            self._mark("")

    def revert(self) -> None:
        self.line.setText(self._format.show(self._setting.value))
        self.line.setCursorPosition(0)
        self._mark("")

    def _mark(self, reason: str) -> None:
        label = self._setting.label
        self.fault = reason and f"{label[:1].upper()}{label[1:]}: {reason}"
        self.line.mark(reason)
        self.message.say(reason)


class Fields(QWidget):
    """A row of text entries for each of the study's diagnoses or verdicts, made anew when those change."""

    def __init__(
        self,
        document: Document,
        names: Callable[[Study], Sequence[str]],
        make: Callable[[str], Sequence[TextEntry]],
        headings: Sequence[str] = (),
    ) -> None:
        super().__init__()
        self._document, self._names, self._make, self._headings = document, names, make, headings
        self.entries: dict[str, Sequence[TextEntry]] = {}
        self._rows, self._layout = QWidget(), column()
        self._layout.addWidget(self._rows)
        self.setLayout(self._layout)
        document.inputs_changed.connect(self._follow)
        self._follow()

    def _follow(self) -> None:
        names = self._names(self._document.study)
        if list(names) == list(self.entries):
            return
        self.entries, grid = {name: self._make(name) for name in names}, QGridLayout()
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setVerticalSpacing(3)
        for place, heading in enumerate(self._headings, 1):
            grid.addWidget(Hint(heading, wrap=False), 0, place, Qt.AlignmentFlag.AlignRight)
        for line, (name, entries) in enumerate(self.entries.items(), 1):
            grid.addWidget(label := PlainLabel(verdict_title(name)), line, 0)
            label.setToolTip(tooltip(name))  # a single long word cannot wrap
            for place, entry in enumerate(entries, 1):
                grid.addWidget(entry, line, place, Qt.AlignmentFlag.AlignTop)
                grid.setColumnStretch(place, 1)
        widest = max((self.fontMetrics().horizontalAdvance(verdict_title(name)) for name in names), default=0)
        grid.setColumnMinimumWidth(0, min(widest + 8, 140 if self._headings else 240))
        old, self._rows = self._rows, panel(grid)
        old.setEnabled(False)  # so that nothing that is left in it is confirmed
        old.hide()
        old.deleteLater()
        self._layout.addWidget(self._rows)
        tab_into(self, self._rows)


class Combo(QComboBox):
    """It never widens its panel, and never changes under a wheel that is scrolling the page."""

    def __init__(self) -> None:
        super().__init__()
        self.choices: Choices = ()
        self.setSizeAdjustPolicy(self.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(6)
        self.setMaxVisibleItems(20)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)

    def offer(self, choices: Choices, current: Any) -> None:
        """A current value that is not among the choices is shown all the same."""
        values = [value for _, value in choices]
        if current not in values and current is not None:
            choices, values = [*choices, (f"{current} (not found)", current)], [*values, current]
        if list(choices) != list(self.choices):
            self.choices = choices
            self.clear()
            self.addItems([label for label, _ in choices])
        self.setCurrentIndex(values.index(current) if current in values else -1)

    @property
    def value(self) -> Any:
        return self.choices[self.currentIndex()][1]

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """The arrows open the list, so that the choices on the way to the one that is wanted are not acted on."""
        if event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            self.showPopup()
        else:
            super().keyPressEvent(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()


class Choice(Combo):
    def __init__(self, setting: Setting, choices: Choices | Callable[[], Choices]) -> None:
        super().__init__()
        self._setting, self._choices = setting, choices
        self.setAccessibleName(setting.label)
        setting.setParent(self)
        setting.changed.connect(self.refresh)
        setting.document.inputs_changed.connect(self.refresh)
        self.activated.connect(self._choose)
        self.refresh()

    def refresh(self) -> None:
        self.offer(self._choices() if callable(self._choices) else self._choices, self._setting.value)

    def _choose(self) -> None:
        if self.value != self._setting.value:
            self._setting.set(self.value)


class Switch(QCheckBox):
    def __init__(self, setting: Setting, text: str) -> None:
        super().__init__(text)
        self._setting = setting
        setting.setParent(self)
        setting.changed.connect(self._refresh)
        self.clicked.connect(setting.set)
        self._refresh()

    def _refresh(self) -> None:
        self.setChecked(bool(self._setting.value))


class CheckList(QListWidget):
    """Edits a tuple of names. A click anywhere on a row ticks it."""

    def __init__(self, setting: Setting, choices: Callable[[], Choices], most_rows: int = 6) -> None:
        super().__init__()
        self._setting, self._choices, self._most_rows = setting, choices, most_rows
        self._shown: Choices = []
        self.setAccessibleName(setting.label)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setSelectionMode(self.SelectionMode.NoSelection)
        self.setUniformItemSizes(True)
        self.setSpacing(1)
        setting.setParent(self)
        setting.document.inputs_changed.connect(self.refresh)
        self.itemClicked.connect(self._toggle)
        self.refresh()

    def refresh(self) -> None:
        ticked, choices = self._setting.value or (), list(self._choices())
        values = {value for _, value in choices}
        choices += [(f"{value} (not found)", value) for value in ticked if value not in values]
        if choices != self._shown:
            self._shown = choices
            self.clear()
            for label, _ in choices:
                item = QListWidgetItem(label, self)
                item.setFlags(Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable)
        for position, (_, value) in enumerate(choices):
            self.item(position).setCheckState(Qt.CheckState.Checked if value in ticked else Qt.CheckState.Unchecked)
        height = max(self.sizeHintForRow(0), self.fontMetrics().height()) + 2 * self.spacing()
        self.setFixedHeight(max(1, min(len(choices), self._most_rows)) * height + 6)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Space, Qt.Key.Key_Return) and self.currentItem():
            self._toggle(self.currentItem())
        else:
            super().keyPressEvent(event)

    def _toggle(self, item: QListWidgetItem) -> None:
        value, ticked = self._shown[self.row(item)][1], self._setting.value or ()
        self._setting.set(tuple(other for other in ticked if other != value) if value in ticked else (*ticked, value))
