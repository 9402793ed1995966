"""The second step: the files of visits and patients, the window of time, and which repeat to take."""

from dataclasses import replace
from typing import Any

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QCheckBox, QDoubleSpinBox, QGridLayout

from app.panels.combine.draft import Draft
from app.panels.combine.step import Step, chooser, show_text, text_field
from app.panels.common.labels import Hint, PlainLabel
from app.panels.common.layout import button, column, form, led_row, row
from engine.combining import proposals
from engine.combining.combine import TIES, TIME_FORMATS
from engine.model.recipe import Take

TAKES: dict[Take, str] = {
    "first": "First",
    "last": "Last",
    "second": "Second",
    "lowest": "Lowest",
    "highest": "Highest",
    "change": "Second less first",
}
MOST_HOURS = 1_000_000


class VisitsStep(Step):
    def __init__(self, draft: Draft) -> None:
        super().__init__(draft)
        self.files = PlainLabel()
        self.add = button("&Add a file…", lambda: self.add_file("Add visits or patients", proposals.with_visits))
        self.remove = button("Remove the last", self._remove)
        self.start = chooser(lambda name: self._choose_edge("start", name))
        self.end = chooser(lambda name: self._choose_edge("end", name))
        self.end.setToolTip("A result that has a patient but no visit goes to the visit of its time")
        self.opens = QDoubleSpinBox(minimum=-MOST_HOURS, maximum=MOST_HOURS, decimals=1, suffix=" hours")
        self.opens.setToolTip("Negative for before the start")
        self.opens.valueChanged.connect(lambda hours: draft.edit(opens=hours))
        self.every = QCheckBox("Every result, whenever it was taken")
        self.every.clicked.connect(lambda every: draft.edit(unlimited=every, within=None, opens=None))
        self.time_format = chooser(lambda time_format: draft.edit(time_format=time_format))
        self.zone = text_field("Only if some times have one", lambda zone: draft.edit(time_zone=zone))
        self.ties = chooser(lambda ties: draft.edit(ties=ties))
        self.hours = QDoubleSpinBox(maximum=MOST_HOURS, decimals=1, suffix=" hours")
        self.ties.setAccessibleName("Of differing results at one time")
        self.ties.setMinimumWidth(220)
        self.hours.setSpecialValueText("No limit")
        self.hours.valueChanged.connect(lambda hours: draft.edit(within=hours or None, unlimited=False))
        self.takes = {take: QCheckBox(label) for take, label in TAKES.items()}
        self.no_times = Hint("A window needs the time of each sample, which is chosen in the first step.")
        boxes = QGridLayout()
        for position, box in enumerate(self.takes.values()):
            boxes.addWidget(box, *divmod(position, 3))
            box.clicked.connect(self._take)
        self.setLayout(
            column(
                PlainLabel("Visits and patients", bold=True),
                self.files,
                row(self.add, self.remove, None),
                6,
                PlainLabel("Window of time", bold=True),
                Hint("Keep only what is known when the decision is made. Later results would give the outcome away."),
                form(
                    ("A visit starts at", self.start),
                    ("It ends at", self.end),
                    ("Results count from", self.opens),
                    ("Until", self.hours),
                    ("", self.every),
                    ("Times are written as", self.time_format),
                    ("Time zone", self.zone),
                ),
                self.no_times,
                6,
                PlainLabel("Columns for a repeated test", bold=True),
                boxes,
                led_row(PlainLabel("Of differing results at one time, take"), self.ties),
                None,
            )
        )
        self.first_field = self.add

    def follow(self) -> None:
        exports, recipe = self.draft.exports, self.draft.recipe
        lines = [f"{file.name}, linked by “{link.to}”" for file, link in zip(exports.joins, recipe.joins, strict=True)]
        self.files.setText(
            "\n".join(lines) or "Optional: a file with a row for each visit or patient, such as its start, age and sex."
        )
        self.remove.setEnabled(bool(lines))
        dates = [(name, name) for name in proposals.date_columns(exports, recipe)]
        self.start.offer([("Its first result", ""), *dates], recipe.start)
        self.end.offer([("Not known", ""), *dates], recipe.end)
        takes_all = recipe.unlimited and recipe.opens is None
        self.every.setChecked(takes_all)
        for box, hours in ((self.opens, recipe.opens), (self.hours, recipe.within)):
            box.setEnabled(bool(recipe.time) and not takes_all)
            if box.value() != (hours or 0):
                with QSignalBlocker(box):
                    box.setValue(hours or 0)
        self.time_format.offer(
            [("As found", None), *((text, key) for key, text in TIME_FORMATS.items())], recipe.time_format
        )
        self.ties.offer([("Ask", None), *((text, key) for key, text in TIES.items())], recipe.ties)
        show_text(self.zone, recipe.time_zone)
        for widget in (self.start, self.end, self.every, self.time_format, self.zone):
            widget.setEnabled(bool(recipe.time))
        self.no_times.setHidden(bool(recipe.time))
        for take, tick in self.takes.items():
            tick.setChecked(take in recipe.take)

    def _choose_edge(self, role: str, name: str) -> None:
        recipe = self.draft.recipe
        changes: dict[str, Any] = {role: name}
        recipe = proposals.with_ignored(replace(recipe, **changes), getattr(recipe, role), name)
        self.draft.take(self.draft.exports, proposals.with_clocks(self.draft.exports, recipe))

    def _remove(self) -> None:
        self.add.setFocus()
        self.draft.take(*proposals.without_last_join(self.draft.exports, self.draft.recipe))

    def _take(self) -> None:
        self.draft.edit(take=tuple(take for take, box in self.takes.items() if box.isChecked()) or ("first",))
        self.follow()
