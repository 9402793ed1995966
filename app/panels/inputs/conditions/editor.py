"""Edits a list of conditions, or a single one, and has the engine count the patients who meet each."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent

from app.panels.common.layout import button, column, row
from app.panels.inputs.conditions.rows import ConditionRow, FormulaRow
from app.panels.inputs.entries import Entry
from app.state.document import Setting
from engine.cohort.tallies import Purpose, Tally, tally_conditions, tally_formulas
from engine.model.study import Derived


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
        table, study = document.table, document.study
        if table is None or not self.isVisible() or not any(each.text for each in rows):
            document.worker.cancel(key)
            self._take(rows, [Tally()] * len(rows))
            return
        for each in rows:
            if each.build.isChecked():
                each.builder.refresh()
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
