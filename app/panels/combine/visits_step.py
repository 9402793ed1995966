"""The second step: the files of visits and patients, the window of time, and which repeat to take."""

from PySide6.QtWidgets import QCheckBox, QDoubleSpinBox, QGridLayout

from app.panels.combine.draft import Draft
from app.panels.combine.step import Step, chooser
from app.panels.common.labels import Hint, PlainLabel
from app.panels.common.layout import button, column, form, row
from engine.combining import proposals, revising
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
        self.start = chooser(lambda name: draft.edit(start=name))
        self.hours = QDoubleSpinBox(maximum=MOST_HOURS, decimals=1, suffix=" hours")
        self.hours.setSpecialValueText("No limit")
        self.hours.valueChanged.connect(lambda hours: draft.edit(within=hours or None))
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
                14,
                PlainLabel("Window of time", bold=True),
                Hint("Keep only what is known when the decision is made. Later results would give the outcome away."),
                form(("Starts at", self.start), ("Lasts", self.hours)),
                self.no_times,
                14,
                PlainLabel("If a test was repeated", bold=True),
                Hint("Each tick gives every test a column."),
                boxes,
                None,
            )
        )
        self.first_field = self.add

    def follow(self) -> None:
        exports, recipe = self.draft.exports, self.draft.recipe
        lines = [f"{own.name}, linked by “{link.to}”" for own, link in zip(exports.joins, recipe.joins, strict=True)]
        self.files.setText(
            "\n".join(lines) or "Optional: a file with a row for each visit or patient, such as its start, age and sex."
        )
        self.remove.setEnabled(bool(lines))
        starts = [(name, name) for name in revising.start_columns(exports, recipe)]
        self.start.offer([("Each row's first result", ""), *starts], recipe.start)
        if self.hours.value() != (recipe.within or 0):
            self.hours.setValue(recipe.within or 0)
        for widget in (self.start, self.hours):
            widget.setEnabled(bool(recipe.time))
        self.no_times.setHidden(bool(recipe.time))
        for take, box in self.takes.items():
            box.setChecked(take in recipe.take)

    def _remove(self) -> None:
        self.add.setFocus()
        self.draft.take(*revising.without_last_join(self.draft.exports, self.draft.recipe))

    def _take(self) -> None:
        self.draft.edit(take=tuple(take for take, box in self.takes.items() if box.isChecked()) or ("first",))
        self.follow()
