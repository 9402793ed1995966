"""The files and the recipe that are being worked on, and the preview that follows them."""

from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, Signal

from app.state.document import Document
from engine.combining.combine import Combined, combine
from engine.combining.export import Exports
from engine.combining.proposals import Plan
from engine.model.messages import InputError, Progress
from engine.model.recipe import Recipe

Change = Callable[[Exports, Recipe, Progress], Plan]
JOBS = PREVIEW, CHANGE, FINISH = "combine: preview", "combine: change", "combine: finish"


class Draft(QObject):
    changed = Signal()  # the files, the recipe or the preview
    refused = Signal(str)  # a change could not be made

    def __init__(self, document: Document, plan: Plan, parent: QObject) -> None:
        super().__init__(parent)
        self._document = document
        self.exports, self.recipe = plan
        self.combined: Combined | None = None  # None if the recipe is refused
        self.refusal = ""  # why there is no preview, or why it will not do as the table
        self.is_edited = False
        self._preview()

    def edit(self, **changes: Any) -> None:
        self.take(self.exports, replace(self.recipe, **changes))

    def take(self, exports: Exports, recipe: Recipe) -> None:
        if (exports, recipe) != (self.exports, self.recipe):
            self.exports, self.recipe, self.is_edited = exports, recipe, True
            self._preview()
            self.changed.emit()

    def change(self, title: str, work: Change) -> None:
        """A change that must read a file first. What the user chooses in the meantime stays."""
        files, before = self.exports, self.recipe

        def done(plan: Plan) -> None:
            if self.exports != files:  # one was removed in the meantime
                self.change(title, work)
                return
            new = {part.name: getattr(plan[1], part.name) for part in fields(Recipe)}
            self.take(plan[0], replace(self.recipe, **{k: v for k, v in new.items() if v != getattr(before, k)}))

        def refused(refusal: InputError) -> None:
            self.refused.emit(str(refusal))

        self._document.submit(CHANGE, title, partial(work, files, before), done, refused, self.changed.emit)

    def stop(self) -> None:
        for key in JOBS:
            self._document.worker.cancel(key)

    def _preview(self) -> None:
        work = partial(combine, self.exports, self.recipe)
        self._document.submit(PREVIEW, "Updating the preview", work, self._show, self._refuse)

    def _show(self, combined: Combined) -> None:
        self.combined, self.refusal = combined, ""
        try:
            combined.check()
        except InputError as refusal:
            self.refusal = str(refusal)
        self.changed.emit()

    def _refuse(self, refusal: InputError) -> None:
        self.combined, self.refusal = None, str(refusal)
        self.changed.emit()
