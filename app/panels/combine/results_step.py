"""The first step: which column of the results holds what."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from app.panels.combine.draft import Draft
from app.panels.combine.step import Step, chooser, column_choices
from app.panels.common.labels import Hint, ShortLabel
from app.panels.common.layout import button, column, form, led_row
from engine.combining import revising
from engine.reading.preview import ENCODINGS

# By the recipe's field: the label, and that of choosing no column.
ROLES = {
    "id": ("One row for each", ""),
    "patient": ("Patient", "The same"),
    "test": ("Test", ""),
    "value": ("Value", ""),
    "unit": ("Unit", "None"),
    "time": ("Time of the sample", "None"),
    "ordered": ("Time of the order", "The same"),
    "reported": ("Time of the report", "None"),
}
FOUND = ("As found", None)
READING = {
    "encoding": ("Encoding", [FOUND, *((name, name) for name in ENCODINGS)]),
    "decimal_mark": ("Decimal mark", [FOUND, ("Point", "."), ("Comma", ",")]),
}


class ResultsStep(Step):
    def __init__(self, draft: Draft, use_recipe: Callable[[], object]) -> None:
        super().__init__(draft)
        self.file = ShortLabel(bold=True)
        self.saved = button("Use a saved &recipe…", use_recipe)
        self.saved.setToolTip("Take every choice from an earlier project or protocol")
        self.roles = {role: chooser(partial(self._choose, role)) for role in ROLES}
        self.reading = {option: chooser(partial(self._read_with, option)) for option in READING}
        fields = [(ROLES[role][0], combo) for role, combo in self.roles.items()]
        fields += [(READING[option][0], combo) for option, combo in self.reading.items()]
        self.setLayout(
            column(
                led_row(self.file, self.saved),
                Hint("These columns are proposed. Check them against the table on the right."),
                form(*fields),
                Hint(
                    "A patient's visits stay together in validation. The times of order and report give each test's "
                    "minutes, and show which tests come as a panel."
                ),
                None,
            )
        )
        self.first_field = self.roles["id"]

    def follow(self) -> None:
        export, recipe = self.draft.exports.results, self.draft.recipe
        self.file.say(export.name)
        for role, combo in self.roles.items():
            choices = column_choices(export, ROLES[role][1])
            if role == "patient":
                joined = (own for other in self.draft.exports.joins for own in column_choices(other))
                choices += [(label, name) for label, name in joined if not export.has(name)]
            combo.offer(choices, getattr(recipe, role))
        for option, combo in self.reading.items():
            combo.offer(READING[option][1], getattr(recipe.reading, option))

    def _choose(self, role: str, name: str) -> None:
        if name != getattr(self.draft.recipe, role):
            self.draft.change("Reading the column", partial(revising.with_column, role, name))

    def _read_with(self, option: str, value: Any) -> None:
        reading = replace(self.draft.recipe.reading, **{option: value})
        if reading != self.draft.recipe.reading:
            self.draft.change("Reading the files again", partial(revising.with_reading, reading))
