"""The last step: the diagnoses, and which of their codes count as positive."""

import re
from dataclasses import replace
from typing import Any

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QTreeWidgetItem

from app.panels.combine.draft import Draft
from app.panels.combine.step import Step, chooser, column_choices, listing
from app.panels.common.labels import Hint, PlainLabel, tooltip
from app.panels.common.layout import button, column, form, led_row, panel
from app.panels.inputs.entries import Line
from engine.combining import proposals
from engine.combining.diagnoses import code_key
from engine.presentation.combining import prefixes_text
from engine.reading.notes import counted

ABSENT = [("Negative: they had no such diagnosis", "negative"), ("Unknown: leave them out", "unknown")]
CHECKED, UNCHECKED = Qt.CheckState.Checked, Qt.CheckState.Unchecked


class OutcomeStep(Step):
    def __init__(self, draft: Draft) -> None:
        super().__init__(draft)
        self._commonest: tuple[tuple[str, str, int], ...] = ()
        self.file = PlainLabel()
        self.add = button(
            "Choose the &diagnoses…", lambda: self.add_file("Choose the diagnoses", proposals.with_diagnoses)
        )
        self.remove = button("Remove", self._remove)
        self.code = chooser(lambda name: self._edit(code=name, positive=()))
        self.prefixes = Line(placeholderText="such as I21, I22")
        self.prefixes.textEdited.connect(lambda: self._edit(positive=self._typed()))
        self.counts, self.question = Hint(), PlainLabel()
        self.list = listing("Commonest codes", ("Code", "Description", "Ids"), widest=1)
        self.list.itemChanged.connect(self._tick)
        self.absent = chooser(lambda absent: self._edit(absent=absent))
        self.absent.setAccessibleName("Rows that the diagnoses lack")
        fields = form(("Codes are in", self.code), ("Positive if one starts with", self.prefixes))
        inner = column(fields, self.counts, self.list, self.question, self.absent)
        inner.setStretchFactor(self.list, 1)
        self._details = panel(inner)
        layout = column(led_row(self.file, self.add, self.remove), self._details, None)
        layout.setStretchFactor(self._details, 1000)
        self.setLayout(layout)

    def follow(self) -> None:
        export, choice, combined = self.draft.exports.diagnoses, self.draft.recipe.diagnoses, self.draft.combined
        had_focus = self.add.hasFocus()
        self.first_field = self.prefixes if export else self.add
        for widget in (self._details, self.remove):
            widget.setVisible(export is not None)
        if export and had_focus:
            self.prefixes.setFocus()
        self.add.setVisible(export is None)
        if not (export and choice):
            self.file.setText("A file with a row for each diagnosis. Not needed if the table has the outcome already.")
            return
        self.file.setText(f"{export.name}, linked by “{choice.link.to}”")
        self.code.offer(column_choices(export), choice.code)
        self.absent.offer(ABSENT, choice.absent)
        if self._typed() != choice.positive:
            self.prefixes.setText(", ".join(choice.positive))
        outcome = combined.outcome if combined else None
        self.counts.setText((outcome and prefixes_text(outcome)) or "Type the codes, or tick them below.")
        absent = outcome.absent if outcome else 0
        self.question.setText(f"This file lacks {counted(absent, 'row')} of the table. What is their outcome?")
        for widget in (self.question, self.absent):
            widget.setVisible(absent > 0)
        self._list(outcome.commonest if outcome else (), tuple(map(code_key, choice.positive)))

    def _list(self, commonest: tuple[tuple[str, str, int], ...], prefixes: tuple[str, ...]) -> None:
        with QSignalBlocker(self.list):
            if commonest != self._commonest:
                self._commonest = commonest
                self.list.clear()
                self.list.headerItem().setText(1, "Description" if any(own[1] for own in commonest) else "")
                for code, description, count in commonest:
                    item = QTreeWidgetItem(self.list, [code, description, f"{count:,}"])
                    item.setToolTip(1, tooltip(description))
                    item.setTextAlignment(2, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
            for position, (code, _, _) in enumerate(commonest):
                if own := self.list.topLevelItem(position):
                    own.setCheckState(0, CHECKED if code_key(code).startswith(prefixes) else UNCHECKED)

    def _typed(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(filter(code_key, re.split(r"[,;\s]+", self.prefixes.text()))))

    def _tick(self, item: QTreeWidgetItem) -> None:
        key = code_key(item.text(0))
        others = tuple(prefix for prefix in self._typed() if not key.startswith(code_key(prefix)))
        written = key if re.search(r"[,;\s]", item.text(0)) else item.text(0)
        self._edit(positive=(*others, written) if item.checkState(0) == CHECKED else others)

    def _edit(self, **changes: Any) -> None:
        if choice := self.draft.recipe.diagnoses:
            self.draft.edit(diagnoses=replace(choice, **changes))

    def _remove(self) -> None:
        self.draft.take(replace(self.draft.exports, diagnoses=None), replace(self.draft.recipe, diagnoses=None))
        self.add.setFocus()
