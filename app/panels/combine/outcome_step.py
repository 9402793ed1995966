"""The last step: the diagnoses, and which of their codes count as positive."""

import re
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QTreeWidgetItem

from app.panels.combine.draft import Draft
from app.panels.combine.step import Step, chooser, column_choices, listing, show_text, text_field
from app.panels.common.labels import Hint, PlainLabel, tooltip
from app.panels.common.layout import button, column, form, led_row, panel
from app.panels.inputs.entries import Line
from engine.combining import proposals
from engine.combining.diagnoses import takes_in
from engine.presentation.combining import prefixes_text
from engine.reading.notes import counted, quoted

ABSENT = [("Ask", None), ("Negative: they had no such diagnosis", "negative"), ("Unknown: leave them out", "unknown")]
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
        self.code = chooser(lambda name: self._edit(code=name, more_codes=(), positive=()))
        self.more_codes = chooser(self._add_codes)
        self.system = chooser(partial(self._choose, "system"))
        self.certainty = chooser(partial(self._choose, "certainty"))
        self.condition = text_field("such as rank = 1", lambda text: self._edit(only_if=text))
        self.prefixes = Line(placeholderText="such as I21, or I20-I25")
        self.prefixes.textEdited.connect(lambda: self._edit(positive=self._typed()))
        self.counts, self.question = Hint(), PlainLabel()
        self.list = listing("Commonest codes", ("Code", "Description", "Ids"), widest=1)
        self.list.itemChanged.connect(self._tick)
        self.absent = chooser(lambda absent: self._edit(absent=absent))
        self.absent.setAccessibleName("Rows that the diagnoses lack")
        fields = form(
            ("Codes are in", self.code),
            ("And in", self.more_codes),
            ("Their system", self.system),
            ("Their certainty", self.certainty),
            ("Only rows where", self.condition),
            ("Positive codes", self.prefixes),
        )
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
        others = [(f"Add {label}", name) for label, name in column_choices(export) if name not in choice.codes]
        present = [(quoted(choice.more_codes, 3), None)] if choice.more_codes else []
        self.more_codes.offer([*present, ("No other column", ""), *others], None if present else "")
        self.system.offer(column_choices(export, "As the codes show"), choice.system)
        self.certainty.offer(column_choices(export, "As the codes show"), choice.certainty)
        show_text(self.condition, choice.only_if)
        self.absent.offer(ABSENT, choice.absent)
        if self._typed() != choice.positive:
            self.prefixes.setText(", ".join(choice.positive))
        outcome = combined.outcome if combined else None
        self.counts.setText((outcome and prefixes_text(outcome)) or "Type the codes, or tick them below.")
        absent = outcome.unsettled if outcome else 0
        self.question.setText(f"The outcome of {counted(absent, 'row')} with no diagnosis, or only a suspected one:")
        for widget in (self.question, self.absent):
            widget.setVisible(absent > 0)
        self._list(outcome.commonest if outcome else (), choice.positive)

    def _list(self, commonest: tuple[tuple[str, str, int], ...], prefixes: tuple[str, ...]) -> None:
        with QSignalBlocker(self.list):
            if commonest != self._commonest:
                self._commonest = commonest
                self.list.clear()
                self.list.headerItem().setText(1, "Description" if any(entry[1] for entry in commonest) else "")
                for code, description, count in commonest:
                    item = QTreeWidgetItem(self.list, [code, description, f"{count:,}"])
                    item.setToolTip(1, tooltip(description))
                    item.setTextAlignment(2, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
            for position, (code, _, _) in enumerate(commonest):
                if entry := self.list.topLevelItem(position):
                    entry.setCheckState(0, CHECKED if any(takes_in(typed, code) for typed in prefixes) else UNCHECKED)

    def _typed(self) -> tuple[str, ...]:
        codes = re.split(r"[,;\s]+", re.sub(r"\s*[-–]\s*", "-", self.prefixes.text()))
        return tuple(dict.fromkeys(code for code in codes if any(map(str.isalnum, code))))

    def _tick(self, item: QTreeWidgetItem) -> None:
        code = item.text(0)
        others = tuple(typed for typed in self._typed() if not takes_in(typed, code))
        self._edit(positive=(*others, code) if item.checkState(0) == CHECKED else others)

    def _add_codes(self, name: str | None) -> None:
        if name is not None and (choice := self.draft.recipe.diagnoses):
            self._edit(more_codes=(*choice.more_codes, name) if name else ())

    def _choose(self, role: str, name: str) -> None:
        if choice := self.draft.recipe.diagnoses:
            changes: dict[str, Any] = {role: name}
            recipe = proposals.with_ignored(self.draft.recipe, getattr(choice, role), name)
            self.draft.edit(diagnoses=replace(choice, **changes), ignored=recipe.ignored)

    def _edit(self, **changes: Any) -> None:
        if choice := self.draft.recipe.diagnoses:
            self.draft.edit(diagnoses=replace(choice, **changes))

    def _remove(self) -> None:
        self.draft.take(replace(self.draft.exports, diagnoses=None), replace(self.draft.recipe, diagnoses=None))
        self.add.setFocus()
