"""The study being worked on. Panels edit it and listen to it, and never call each other."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Signal

from app.state import tasks
from app.state.history import History, Inputs
from app.state.worker import Job, Worker
from engine.analysis.versions import choosing, with_edit_kept
from engine.model.analysis import Analysis
from engine.model.messages import InputError, OpenQuestions, Progress
from engine.model.options import value_at, with_value
from engine.model.study import Study
from engine.model.table import ReadOptions, Source, Table

Result = TypeVar("Result")


class Document(QObject):
    changed = Signal()  # anything: inputs, analysis, staleness, a refusal, or being saved
    inputs_changed = Signal()  # the source, the table or the study
    analysis_changed = Signal()  # `analysis` is another object, or None
    opened = Signal()  # other work has taken the place of everything
    refused = Signal(str)  # a job without a handler of its own was refused; the window shows why
    run_wanted = Signal()  # emit this to have the window confirm what is being typed, and run
    run_began = Signal()
    questioned = Signal(object)  # a run stopped at these questions; the window puts them
    export_wanted = Signal(object)  # emit this to have the window export a version
    _previewed = Signal(object, object)

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.worker = Worker(self)
        self._previewed.connect(self._show_preview)
        self._run: object = None  # stands for the run in progress, to tell its previews from late ones
        self._reading: ReadOptions | None = None
        self._run_when_read = False
        self.open(Inputs())

    # What there is

    @property
    def inputs(self) -> Inputs:
        return self.history.now

    @property
    def source(self) -> Source | None:
        return self.inputs.source

    @property
    def table(self) -> Table | None:
        return self.inputs.table

    @property
    def study(self) -> Study:
        return self.inputs.study

    @property
    def analysis(self) -> Analysis | None:
        """What to show: the preview of a run in progress, else the last finished analysis."""
        return self._preview or self.finished_analysis

    @property
    def analysis_table(self) -> Table | None:
        """The table that `analysis` was made from; None if the data have changed since."""
        analysis, table = self.analysis, self.table
        if analysis is None or table is None:
            return None
        same = (analysis.file_name, analysis.sha256, analysis.study.reading)
        return table if same == (table.name, table.sha256, self.study.reading) else None

    @property
    def stale(self) -> bool:
        """Whether the analysis answers other inputs than the present ones, so that only a run can refresh it."""
        analysis = self.analysis
        if analysis is None:
            return False
        if self.analysis_table is None or analysis.study.needs_refit(self.study):
            return True
        # The column of today's decisions belongs to the review, but naming it takes it out of the tests.
        practice, learned = self.study.review.practice_column, analysis.cohort.columns.keys()
        return bool(practice and practice.column in learned) or not learned >= set(self.inputs.test_columns)

    @property
    def fresh(self) -> bool:
        """Whether the analysis is finished and reflects every choice, those of the review included."""
        analysis = self.analysis
        return bool(analysis and analysis.finished and not self.stale and analysis.study.review == self.study.review)

    @property
    def asked(self) -> Study:
        """The study to base an edit on: with the reading options last asked for, though the reading may not be done."""
        return replace(self.study, reading=self._reading) if self._reading else self.study

    @property
    def running(self) -> bool:
        return self._run is not None

    @property
    def dirty(self) -> bool:
        return self._saved != (self.inputs, self.finished_analysis)

    # Opening and saving

    def open(self, inputs: Inputs, analysis: Analysis | None = None, path: Path | None = None) -> None:
        """Start afresh with these inputs, which count as saved."""
        self._run = None
        self.worker.cancel_all(but="recovery")
        self.history = History(inputs)
        self.finished_analysis = analysis
        self._preview: Analysis | None = None
        self.path = path  # of the project file
        self.input_paths: set[Path] = set()  # files that were read, which no export may overwrite
        self.run_refusal = ""  # why the last run was refused, until the inputs change
        self.review_refusal = ""  # why the analysis does not reflect `study.review`
        self._saved: tuple[Inputs, Analysis | None] | None = (inputs, analysis)
        self.opened.emit()
        self.analysis_changed.emit()
        self._after_edit()

    def mark_saved(self, inputs: Inputs, analysis: Analysis | None, path: Path) -> None:
        self._saved, self.path = (inputs, analysis), path
        self.changed.emit()

    def mark_unsaved(self) -> None:
        self._saved = None
        self.changed.emit()

    # Editing

    def edit(self, label: str, **changes: Any) -> None:
        """Change fields of the study, as one step that Undo names by its label, such as "costs"."""
        self.set_study(replace(self.asked, **changes), label)

    def edit_review(self, label: str, **changes: Any) -> None:
        """Change fields of the review. The analysis follows by itself, or `review_refusal` says why not."""
        self.edit(label, review=replace(self.study.review, **changes))

    def choose(self, label: str, **choice: Any) -> None:
        """Show another protocol, as `choosing` names it; with no choice, the recommendation."""
        if analysis := self.analysis:
            self.edit(label, review=choosing(self.study.review, analysis, date.today(), **choice))

    def set_study(self, study: Study, label: str) -> None:
        """New reading options take effect once the file has been read again; the rest at once."""
        if study.reading != self.asked.reading:
            self._read_again(study.reading, label)
        self.set_inputs(replace(self.inputs, study=replace(study, reading=self.study.reading)), label)

    def set_inputs(self, inputs: Inputs, label: str) -> None:
        if inputs != self.inputs:
            self.history.push(inputs, label)
            self._after_edit()

    def _read_again(self, reading: ReadOptions, label: str) -> None:
        def done(read: Inputs) -> None:
            merged = replace(read, study=replace(self.study, reading=reading))
            self.set_inputs(tasks.suited(merged), label)
            if self._run_when_read:
                self._start_run()

        def ended() -> None:
            replaced = self._reading is None
            self._reading, self._run_when_read = None, False
            if not replaced:
                self.inputs_changed.emit()  # a cancelled reading must not linger in the widgets

        if self.source is not None:
            self.worker.cancel("run")
            self._reading = None
            self.worker.cancel("read")
            self._reading = reading
            work = partial(tasks.read, self.source, replace(self.study, reading=reading))
            self.submit("read", f"Reading {self.source.name}", work, done, ended=ended)

    def undo(self) -> None:
        if self._reading is not None:
            self.worker.cancel("read")  # that is the last step, though it has not arrived yet
        else:
            self.history.undo()
            self._after_edit()

    def redo(self) -> None:
        self.worker.cancel("read")
        self.history.redo()
        self._after_edit()

    def _after_edit(self) -> None:
        self.run_refusal = ""
        self._follow_review()
        self.inputs_changed.emit()
        self.changed.emit()

    # Work on the thread

    def submit(
        self,
        key: str,
        title: str,
        work: Callable[[Progress], Result],
        done: Callable[[Result], object],
        refused: Callable[[InputError], object] | None = None,
        ended: Callable[[], object] | None = None,
    ) -> None:
        """Run `work(progress)` on the thread, then `done(result)` here. See `Job` for the arguments."""
        self.worker.submit(Job(key, title, work, done, refused or self._tell, ended))

    def _tell(self, refusal: InputError) -> None:
        self.refused.emit(str(refusal))

    def run(self) -> None:
        """Analyse the present inputs. The new recommendation is shown, and an edit is kept as a version."""
        if self._reading is not None:
            self._run_when_read = True
        else:
            self._start_run()

    def _start_run(self) -> None:
        if (table := self.table) is None:
            return
        self.worker.cancel("run")
        before = self.inputs
        self._run = run = object()
        review, last = self.study.review, self.finished_analysis
        review = with_edit_kept(review, last, date.today()) if last else review
        self.edit("the choice of protocol", review=replace(review, layer=None, pick="", version=""))
        self.worker.cancel("revise")
        self.run_refusal = ""
        work = partial(tasks.analyse, table, self.study, partial(self._previewed.emit, run))
        ended = partial(self._end_run, before, self.inputs, self.finished_analysis)
        self.submit("run", "Starting the analysis", work, self._take, self._refuse_run, ended)
        self.run_began.emit()
        self.changed.emit()

    def _show_preview(self, run: object, preview: Analysis) -> None:
        if run is self._run:
            self._preview = preview
            self.analysis_changed.emit()
            self.changed.emit()

    def take(self, analysis: Analysis) -> None:
        """Carry on from a fuller version of the present analysis, such as one with its sweeps added."""
        self._take(analysis)
        self._follow_review()

    def _take(self, analysis: Analysis) -> None:
        self.finished_analysis, self._preview = analysis, None
        self.analysis_changed.emit()
        self.changed.emit()

    def _refuse_run(self, refusal: InputError) -> None:
        if isinstance(refusal, OpenQuestions):
            self.run_refusal = "The run is waiting for your answers about the data. Run again to give them."
            self.questioned.emit(refusal.questions)
        else:
            self.run_refusal = str(refusal)

    def _end_run(self, before: Inputs, started: Inputs, earlier: Analysis | None) -> None:
        if not self.running:
            return
        self._run = None
        if self.finished_analysis is earlier and before is not started and self.inputs is started:
            self.history.undo()  # the earlier analysis stays, and so do the edits to its protocol
            self.inputs_changed.emit()
        if self._preview is not None:
            self._preview = None
            self.analysis_changed.emit()
        self._follow_review()
        self.changed.emit()

    def _follow_review(self) -> None:
        self.worker.cancel("revise")
        self.review_refusal = ""
        analysis, table, review = self.analysis, self.analysis_table, self.study.review
        if analysis and table is not None and not self.running and analysis.study.review != review:
            self.submit("revise", "", partial(tasks.revise, analysis, table, review), self._take, self._refuse_review)

    def _refuse_review(self, refusal: InputError) -> None:
        self.review_refusal = str(refusal)
        if isinstance(refusal, OpenQuestions):
            self.review_refusal = "This protocol reads values that may be slips. Answer for them, and choose it again."
            self.questioned.emit(refusal.questions)
        self.changed.emit()


# One part of the study, as seen by the widget that edits it.


class Setting(QObject):
    """It speaks only when its value changes by another hand, so that a widget keeps what is being typed in it."""

    changed = Signal()

    def __init__(
        self, document: Document, label: str, get: Callable[[Study], Any], put: Callable[[Study, Any], Study]
    ) -> None:
        super().__init__()
        self.document, self.label, self._get, self._put = document, label, get, put
        self._seen = self.value
        document.inputs_changed.connect(self._check)
        document.opened.connect(self.announce)

    @property
    def value(self) -> Any:
        return self._get(self.document.asked)

    def set(self, value: Any) -> None:
        study = self._put(self.document.asked, value)
        self._seen = self._get(study)
        self.document.set_study(study, self.label)

    def announce(self) -> None:
        self._seen = self.value
        self.changed.emit()

    def _check(self) -> None:
        if self.value != self._seen:
            self.announce()


def setting_at(document: Document, path: str, label: str) -> Setting:
    """A field by its dotted path, such as "review.style.title"."""
    return Setting(document, label, partial(value_at, path=path), lambda study, value: with_value(study, path, value))
