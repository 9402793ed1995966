"""The ways into the combining of exports, and what becomes of the table."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QWidget

from app.panels.common import prompts
from app.state import tasks
from app.state.document import Document
from app.state.history import Inputs
from app.window.file_actions import FileActions
from engine.model.messages import Progress

if TYPE_CHECKING:
    from app.panels.combine.dialog import CombineDialog
    from app.panels.combine.step import Plan

TITLE = "Choose the laboratory's results"


class CombineActions(QObject):
    """The dialog and the engine are imported late, so that the window shows first."""

    def __init__(self, window: QWidget, document: Document, file_actions: FileActions) -> None:
        super().__init__(window)
        self._window, self._document, self._file_actions = window, document, file_actions
        self.dialog: CombineDialog | None = None
        file_actions.export_opened.connect(self.open)

    def choose(self) -> None:
        if path := prompts.file_to_open(self._window, TITLE):
            self.open(path)

    def open(self, path: Path, has_left: bool = False) -> None:
        """With `has_left` the user has already saved or given up the present work, and means to start anew."""
        from app.panels.combine.step import ask_for_sheet
        from app.state import combining

        saved = None if has_left else self._document.study.recipe

        def show(begun: tuple) -> None:
            plan, suits_saved = begun[:2], begun[2]
            if saved and suits_saved:
                self._show(plan, self._replace_data).follow_recipe(saved)
            elif has_left:
                self._show(plan, self._start_study)
            else:
                self._file_actions.leave(partial(self._show, plan, self._start_study))

        self._document.worker.cancel("run")
        work = partial(combining.begin, path, ask_for_sheet(self._window, path, TITLE), saved)
        self._document.submit("open", f"Opening {path.name}", work, show)

    def open_example(self) -> None:
        def begin(progress: Progress) -> "Plan":
            from app.state.combining import begin_example

            return begin_example(progress)

        def start() -> None:
            self._document.worker.cancel("run")
            self._document.submit("open", "Opening the example", begin, lambda plan: self._show(plan, finish))

        def finish(inputs: Inputs, paths: set[Path]) -> None:
            from app.state.combining import with_example_costs

            self._document.open(replace(inputs, study=with_example_costs(inputs.study)))

        self._file_actions.leave(start)

    def _show(self, plan: "Plan", finish: Callable[[Inputs, set[Path]], object]) -> "CombineDialog":
        from app.panels.combine.dialog import CombineDialog

        self.dialog = dialog = CombineDialog(self._document, plan, self._window)
        dialog.combined.connect(finish)
        dialog.finished.connect(self._forget)
        dialog.open()
        return dialog

    def _forget(self) -> None:
        if self.dialog:
            self.dialog.deleteLater()
        self.dialog = None

    def _start_study(self, inputs: Inputs, paths: set[Path]) -> None:
        self._document.open(inputs)
        self._document.input_paths |= paths
        self._document.mark_unsaved()

    def _replace_data(self, inputs: Inputs, paths: set[Path]) -> None:
        document = self._document
        study, reading = replace(document.study, recipe=inputs.study.recipe), document.study.reading
        document.input_paths |= paths

        def done(read: Inputs) -> None:
            document.set_inputs(tasks.suited(read, propose=False), "replacing the data")
            self._file_actions.said.emit("The study now reads the new export. Undo brings back the earlier data.")

        if reading == inputs.study.reading or inputs.source is None:
            done(replace(inputs, study=study))
        else:
            document.submit("open", "Reading the table", partial(tasks.read, inputs.source, study), done)
