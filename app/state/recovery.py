"""A copy of unsaved work, which outlives the program only if it crashes."""

import shutil
import uuid
from contextlib import suppress
from functools import partial
from pathlib import Path

from PySide6.QtCore import QLockFile, QObject, QTimer, Signal

from app.state import tasks
from app.state.document import Document
from app.state.history import Inputs
from engine.model.analysis import Analysis
from engine.model.messages import InputError, Progress

PAUSE = 3000  # milliseconds from a change to its copy
CELLS_PER_MILLISECOND = 250  # a large table takes long to write, so it is copied less often


class Slot:
    """A folder for one window's copy. Its lock tells a living window's from one that a crash left behind."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.copy = folder / "work.triwise"
        self._lock = QLockFile(f"{folder}.lock")
        self._lock.setStaleLockTime(0)

    def claim(self) -> bool:
        return self._lock.isLocked() or self._lock.tryLock(0)

    def release(self) -> None:
        self._lock.unlock()

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.release()


class Recovery(QObject):
    failed = Signal(str)

    def __init__(self, document: Document, folder: Path) -> None:
        super().__init__(document)
        self._document, self._folder = document, folder
        self._slot = Slot(folder / uuid.uuid4().hex)
        self._copied: tuple[Inputs, Analysis | None] | None = None
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self.keep)
        document.changed.connect(self._schedule)

    def abandoned(self) -> Slot | None:
        """The latest copy that no running window owns, claimed for the caller."""
        with suppress(OSError):
            for folder in sorted(self._folder.glob("*/"), key=lambda folder: -folder.stat().st_mtime):
                slot = Slot(folder)
                if folder != self._slot.folder and slot.claim():
                    if slot.copy.exists():
                        return slot
                    slot.discard()
        return None

    def adopt(self, slot: Slot) -> None:
        """Carry on with a recovered copy, so that at no moment there is none."""
        self._slot.discard()
        self._slot = slot
        self._copied = (self._document.inputs, self._document.finished_analysis)

    def keep(self) -> None:
        """Bring the copy up to date now; saved work needs none."""
        document = self._document
        self._timer.stop()
        work = (document.inputs, document.finished_analysis) if document.dirty else None
        if work == self._copied or (work and document.table is None):
            return
        self._copied = work
        job = partial(_write, self._slot, *work) if work else partial(_remove, self._slot)
        document.submit("recovery", "", job, lambda _: None, self._fail)

    def pause(self) -> None:
        self._document.changed.disconnect(self._schedule)
        self._timer.stop()

    def close(self) -> None:
        """For a clean exit, once the worker is at rest."""
        self._slot.discard()

    def _schedule(self) -> None:
        table = self._document.table
        if not self._document.dirty:
            self._timer.start(0)
        elif not self._timer.isActive():
            self._timer.start(PAUSE + (len(table) * len(table.columns) if table else 0) // CELLS_PER_MILLISECOND)

    def _fail(self, refusal: InputError) -> None:
        self.failed.emit(f"No recovery copy could be kept, so save your work soon. {refusal}")


def _write(slot: Slot, inputs: Inputs, analysis: Analysis | None, progress: Progress) -> None:
    try:
        slot.folder.parent.mkdir(parents=True, exist_ok=True)
        slot.claim()
        slot.folder.mkdir(mode=0o700, exist_ok=True)  # it holds patient data
    except OSError as error:
        raise InputError(f"{slot.folder.parent}: {error.strerror}.") from error
    tasks.save(inputs, analysis, slot.copy, progress)


def _remove(slot: Slot, progress: Progress) -> None:
    shutil.rmtree(slot.folder, ignore_errors=True)
