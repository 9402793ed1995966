"""Opening, saving and replacing files, without ever losing work unasked."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from app.panels.common import prompts
from app.panels.inputs import entries
from app.state import tasks
from app.state.document import Document
from app.state.examples import Example
from app.state.history import Inputs
from app.state.home import Home
from app.state.recovery import Recovery, Slot
from engine.model.analysis import Analysis
from engine.model.messages import InputError
from engine.model.project import ChangedElsewhere

SUFFIX = ".triwise"
PROJECTS = f"Triwise projects (*{SUFFIX})"
ANYTHING = prompts.SPREADSHEETS.replace("Spreadsheets (", f"Spreadsheets and projects (*{SUFFIX} ")
PATIENT_DATA = "A project file contains the patient data. Keep it as safe as the spreadsheet."
SAVE_TITLE = "Save the project (it contains patient data)"
WRITING = "write "  # starts the key of each job that must finish before the work is left
MOST_CHANGES = 20

Then = Callable[[], object]


class FileActions(QObject):
    said = Signal(str)  # news for the status bar
    recent_changed = Signal()
    protocol_opened = Signal(object)
    export_opened = Signal(object, bool)  # a file with a row for each result, and whether it starts a new study

    def __init__(self, window: QWidget, document: Document, home: Home, recovery: Recovery) -> None:
        super().__init__(window)
        self._window, self._document, self._home, self._recovery = window, document, home, recovery
        self._after_writing: Then | None = None
        self._fingerprint: str | None = None  # of the project's file, as this window last opened or saved it
        document.worker.changed.connect(self._resume)

    def leave(self, then: Then) -> None:
        """Do something that ends the present work, once it is saved or the user has given it up."""
        document = self._document
        if self._writing():
            self._after_writing = then
            document.worker.cancel("run")
            return
        unconfirmed = entries.confirm_all(self._window)
        if not (document.dirty or document.worker.has("read") or unconfirmed):
            then()
            return
        answers = ("Save", "Don't save", "Cancel") if document.table else ("Don't save", "Cancel")
        question = f"Your work on {self.name} has changes that are not saved.\n\n{PATIENT_DATA}"
        answer = prompts.ask(self._window, "Save your work?", question, *answers)
        if answer == "Save":
            self.save(then)
        elif answer == "Don't save":
            then()

    def _writing(self) -> bool:
        return any(job.key.startswith(WRITING) for job in self._document.worker.jobs)

    def _resume(self) -> None:
        if self._after_writing and not self._writing():
            then, self._after_writing = self._after_writing, None
            self.leave(then)

    @property
    def name(self) -> str:
        """Of the project, or else of the spreadsheet."""
        named = self._document.path or self._document.source
        return named.name if named else ""

    # Opening

    def choose(self, title: str = "Open", filters: str = ANYTHING) -> None:
        if path := prompts.file_to_open(self._window, title, filters):
            self.open(path)

    def choose_project(self) -> None:
        self.choose("Open a project", PROJECTS)

    def open(self, path: Path) -> None:
        """A project, a protocol or a spreadsheet."""
        if path.suffix.lower() == ".json":
            self.protocol_opened.emit(path)
        else:
            self.leave(partial(self._open, path))

    def _open(self, path: Path) -> None:
        def take_table(inputs: Inputs) -> None:
            self._document.open(inputs)
            self._document.input_paths.add(path)
            self._remember(path)

        def take_or_combine(inputs: Inputs | None) -> None:
            if inputs is not None:
                take_table(inputs)
                return
            question = f"{path.name} has a row for each result. A study needs one row for each patient."
            answer = prompts.ask(self._window, "Combine the results?", question, "Combine…", "Open as it is", "Cancel")
            if answer == "Combine…":
                self.export_opened.emit(path, True)
            elif answer == "Open as it is":
                self._document.submit("open", title, partial(tasks.open_table, path), take_table, refused)

        def take_project(project: tuple[str | None, Inputs, Analysis | None]) -> None:
            self._fingerprint, inputs, analysis = project
            self._document.open(inputs, analysis, path)
            self._remember(path)

        def refused(refusal: InputError) -> None:
            self._home.forget(path)
            self.recent_changed.emit()
            prompts.tell(self._window, "The file cannot be opened", str(refusal))

        self._document.worker.cancel("run")
        title = f"Opening {path.name}"
        if path.suffix.lower() == SUFFIX:
            self._document.submit("open", title, partial(tasks.open_to_edit, path), take_project, refused)
        else:
            self._document.submit("open", title, partial(tasks.open_unless_export, path), take_or_combine, refused)

    def open_example(self, example: Example) -> None:
        def start() -> None:
            self._document.worker.cancel("run")
            self._document.submit("open", "Opening the example", example.read, self._document.open)

        self.leave(start)

    def close(self) -> None:
        self.leave(lambda: self._document.open(Inputs()))

    def _remember(self, path: Path) -> None:
        self._home.remember(path)
        self.recent_changed.emit()

    # Replacing the data

    def replace_data(self) -> None:
        document = self._document
        if path := prompts.file_to_open(self._window, "Replace the data, and keep the study"):
            document.worker.cancel("run")
            work = partial(tasks.replace_table, path, document.inputs)
            document.submit("open", f"Reading {path.name}", work, partial(self._take_data, path))

    def _take_data(self, path: Path, found: tuple[Inputs, Sequence[str]] | None) -> None:
        if found is None:
            self.export_opened.emit(path, False)
            return
        document, (new, changes) = self._document, found
        document.input_paths.add(path)
        new = replace(new, study=replace(document.study, reading=new.study.reading))
        document.set_inputs(tasks.suited(new, propose=False), "replacing the data")
        if new.table is None:
            return
        lines = [f"•  {change}" for change in changes[:MOST_CHANGES]] or ["No column has changed."]
        if len(changes) > MOST_CHANGES:
            lines.append(f"…and {len(changes) - MOST_CHANGES:,} more.")
        heading = f"The study now reads the {len(new.table):,} rows of {path.name}. Undo brings back the earlier data."
        prompts.tell(self._window, "Data replaced", "\n".join([heading, "", *lines]))

    # Saving

    def save(self, then: Then | None = None) -> None:
        self._save(self._document.path, then)

    def save_as(self) -> None:
        self._save(None, None)

    def _save(self, path: Path | None, then: Then | None) -> None:
        document = self._document
        if unconfirmed := entries.confirm_all(self._window):
            text = f"{unconfirmed[0].fault}\n\nUntil it is corrected, this entry cannot be saved."
            if prompts.ask(self._window, "Save", text, "Save the rest", "Correct it") != "Save the rest":
                unconfirmed[0].reveal()
                return
        path = path or prompts.file_to_save(self._window, SAVE_TITLE, Path(self.name).stem + SUFFIX, PROJECTS)
        if path is None:
            return
        if then:
            document.worker.cancel("run")
        elif document.running:
            self.said.emit("The project will be saved as soon as the run ends, or is cancelled.")
        # The work is taken when the job's turn comes, so that it includes what a run or a reading ahead of it found.
        document.submit(WRITING + "project", f"Saving {path.name}", lambda _: None, lambda _: self._write(path, then))

    def _write(self, path: Path, then: Then | None, overwrite: bool = False) -> None:
        from engine.files.atomic import real_path, refuse_overwriting

        document = self._document
        inputs, analysis = document.inputs, document.finished_analysis

        def done(fingerprint: str) -> None:
            self._fingerprint = fingerprint
            document.mark_saved(inputs, analysis, path)
            self._remember(path)
            self.said.emit(f"Saved {path.name}. {PATIENT_DATA}")
            if then:
                then()

        def refused(refusal: InputError) -> None:
            if isinstance(refusal, ChangedElsewhere):
                self._settle_conflict(path, refusal, then)
            else:
                self._not_saved(refusal)

        try:
            refuse_overwriting(path, list(document.input_paths))
        except InputError as refusal:
            self._not_saved(refusal)
            return
        is_same = document.path is not None and real_path(path) == real_path(document.path)
        work = partial(
            tasks.save, inputs, analysis, path, expected=self._fingerprint if is_same and not overwrite else None
        )
        document.submit(WRITING + "project", f"Saving {path.name}", work, done, refused)

    def _settle_conflict(self, path: Path, refusal: InputError, then: Then | None) -> None:
        self._after_writing = None
        answers = ("Save a copy…", "Replace theirs", "Cancel")
        answer = prompts.ask(self._window, "The project has changed", str(refusal), *answers)
        if answer == "Replace theirs":
            self._write(path, then, overwrite=True)
        elif answer == "Save a copy…" and (
            copy := prompts.file_to_save(self._window, SAVE_TITLE, f"{path.stem} (my copy){SUFFIX}", PROJECTS)
        ):
            self._write(copy, then)

    def _not_saved(self, refusal: InputError) -> None:
        self._after_writing = None
        prompts.tell(self._window, "The project was not saved", str(refusal))

    # After a crash

    def offer_recovery(self) -> bool:
        """Say whether unsaved work is being brought back."""
        if (slot := self._recovery.abandoned()) is None:
            return False
        when = datetime.fromtimestamp(slot.copy.stat().st_mtime)
        text = f"Triwise did not close properly. It kept a copy of your unsaved work from {when:%d %B %Y at %H:%M}."
        answer = prompts.ask(self._window, "Recover your work?", text, "Recover", "Discard", "Ask me next time")
        if answer == "Recover":
            work = partial(tasks.open_project, slot.copy)
            self._document.submit("open", "Recovering your work", work, partial(self._recover, slot))
        elif answer == "Discard":
            slot.discard()
        else:
            slot.release()
        return answer == "Recover"

    def _recover(self, slot: Slot, project: tuple[Inputs, Analysis | None]) -> None:
        self._document.open(*project)
        self._document.mark_unsaved()
        self._recovery.adopt(slot)
        self.said.emit("Your work is back. It is not saved yet.")
