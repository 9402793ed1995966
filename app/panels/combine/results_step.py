"""The first step: which column of the results holds what."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtWidgets import QWidget

from app.panels.combine.draft import Draft
from app.panels.combine.step import Step, chooser, column_choices, show_text, text_field
from app.panels.common.labels import Hint, ShortLabel
from app.panels.common.layout import button, column, form, led_row
from engine.combining import proposals
from engine.reading.notes import quoted
from engine.reading.table import ENCODINGS

# By the recipe's field: the label, and that of choosing no column.
ROLES = {
    "id": ("One row for each", ""),
    "patient": ("Patient", "The same"),
    "test": ("Test", ""),
    "value": ("Value", ""),
    "worded": ("Or else the value in", "None"),
    "comparator": ("Comparator (<, >)", "None"),
    "unit": ("Unit", "None"),
    "specimen": ("Specimen", "None"),
    "status": ("Status", "None"),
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
        self.clock = chooser(self._choose_clock)
        self.condition = text_field('such as ward = "ED"', lambda text: draft.edit(only_if=text))
        self.answered = Hint()
        self.forget = button("Ask again", lambda: draft.edit(split_by=(), ignored=(), tests=None, units=()))
        fields: list[tuple[str, QWidget]] = [(ROLES[role][0], combo) for role, combo in self.roles.items()]
        fields.insert(list(ROLES).index("time") + 1, ("Its time of day", self.clock))
        fields.append(("Only rows where", self.condition))
        fields += [(READING[option][0], combo) for option, combo in self.reading.items()]
        self.roles["patient"].setToolTip("A patient's visits stay together in validation")
        for role in ("ordered", "reported"):
            self.roles[role].setToolTip("Gives each test's minutes, and shows which tests come as a panel")
        self.setLayout(
            column(
                led_row(self.file, self.saved),
                form(*fields),
                led_row(self.answered, self.forget),
                None,
            )
        )
        self.first_field = self.roles["id"]

    def follow(self) -> None:
        export, recipe = self.draft.exports.results, self.draft.recipe
        self.file.say(f"Proposed for {export.name}")
        for role, combo in self.roles.items():
            choices = column_choices(export, ROLES[role][1])
            if role == "patient":
                joined = (choice for other in self.draft.exports.joins for choice in column_choices(other))
                choices += [(label, name) for label, name in joined if not export.has(name)]
            combo.offer(choices, getattr(recipe, role))
        self.clock.offer(column_choices(export, "In the same column"), dict(recipe.clocks).get(recipe.time, ""))
        self.clock.setEnabled(bool(recipe.time))
        show_text(self.condition, recipe.only_if)
        for option, combo in self.reading.items():
            combo.offer(READING[option][1], getattr(recipe.reading, option))
        answers = {"Tests are split by {}.": recipe.split_by, "{} changes no meaning.": recipe.ignored}
        self.answered.setText(" ".join(text.format(quoted(names)) for text, names in answers.items() if names))
        self.forget.setVisible(bool(recipe.split_by or recipe.ignored))

    def _choose_clock(self, name: str) -> None:
        recipe = self.draft.recipe
        clocks = dict(recipe.clocks)
        recipe = proposals.with_ignored(recipe, clocks.pop(recipe.time, ""), name)
        self.draft.edit(clocks=(*clocks.items(), *[(recipe.time, name)] * bool(name)), ignored=recipe.ignored)

    def _choose(self, role: str, name: str) -> None:
        if name != getattr(self.draft.recipe, role):
            self.draft.change("Reading the column", partial(proposals.with_column, role, name))

    def _read_with(self, option: str, value: Any) -> None:
        reading = replace(self.draft.recipe.reading, **{option: value})
        if reading != self.draft.recipe.reading:
            self.draft.change("Reading the files again", partial(proposals.with_reading, reading))
