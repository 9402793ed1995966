"""One thread that runs numbered jobs, one after another."""

import gc
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import Any

from PySide6.QtCore import QObject, QThread, QTimer, Signal

from engine.model.messages import Cancelled, InputError, Progress

PROGRESS_INTERVAL = 0.05  # seconds; the window needs no more news than this
COLLECT_INTERVAL = 500  # milliseconds
STACK_BYTES = 16 * 2**20  # as Python's own threads have on macOS, where Qt's would get only 512 KB


@dataclass(eq=False)
class Job:
    """`work` runs on the thread and must touch no widget. The three callbacks run on the window's thread."""

    key: str  # a later job of the same key replaces this one
    title: str  # shown while it runs; empty for work that the user need not hear of, and cannot cancel
    work: Callable[[Progress], Any]
    done: Callable[[Any], object]
    refused: Callable[[InputError], object]
    ended: Callable[[], object] | None = None  # comes last, and once, however the job ends
    number: int = 0
    cancelled: bool = False
    result: Any = None
    error: Exception | None = None


class _Thread(QThread):
    progressed = Signal(int, str, float)
    ended = Signal(int)

    job: Job | None = None
    _told = ("", 0.0)

    def run(self) -> None:
        assert self.job is not None
        try:
            self.job.result = self.job.work(self._progress)
        except Cancelled:
            pass
        except MemoryError:
            self.job.error = InputError("There is not enough memory. Close other programs, or use a smaller table.")
        except Exception as error:
            self.job.error = error
        finally:
            self.ended.emit(self.job.number)

    def _progress(self, stage: str, done: float) -> None:
        assert self.job is not None
        if self.job.cancelled:
            raise Cancelled
        now = time.monotonic()
        if stage != self._told[0] or now - self._told[1] >= PROGRESS_INTERVAL:
            self._told = (stage, now)
            self.progressed.emit(self.job.number, stage, done)


class Worker(QObject):
    progressed = Signal(str, float)  # the stage and the share done, of a job with a title
    changed = Signal()  # a job was added, or has ended
    crashed = Signal(object)  # an exception that is no refusal

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._numbers = count(1)
        self._waiting: deque[Job] = deque()
        self._thread = _Thread(self)
        self._thread.setStackSize(STACK_BYTES)
        self._thread.progressed.connect(self._relay)
        self._thread.ended.connect(self._finish_if_current)
        self._collector = QTimer(self, interval=COLLECT_INTERVAL)
        self._collector.timeout.connect(self._collect)

    @property
    def idle(self) -> bool:
        """Whether the thread is at rest, even from cancelled work."""
        return self._thread.job is None and not self._waiting

    @property
    def jobs(self) -> list[Job]:
        """Those whose result is still awaited, the running one first."""
        return [job for job in (self._thread.job, *self._waiting) if job and not job.cancelled]

    @property
    def awaited(self) -> Job | None:
        """What the user is waiting for."""
        return next((job for job in self.jobs if job.title), None)

    def has(self, key: str) -> bool:
        return any(job.key == key for job in self.jobs)

    def submit(self, job: Job) -> None:
        self.cancel(job.key)
        job.number = next(self._numbers)
        self._waiting.append(job)
        self._start_next()
        self.changed.emit()

    def cancel(self, key: str | None = None) -> None:
        """Drop the job of this key, or else the awaited one. A result that still arrives is ignored."""
        self._drop([job for job in self.jobs if (job.title if key is None else job.key == key)][:1])

    def cancel_all(self, but: str = "") -> None:
        self._drop([job for job in self.jobs if job.key != but])

    def stop(self) -> None:
        """Drop everything and wait for the thread, as must be done before the program ends."""
        while not self.idle:
            self.cancel_all()
            self._finish()

    def _drop(self, jobs: list[Job]) -> None:
        for job in jobs:
            job.cancelled = True
        self._waiting = deque(job for job in self._waiting if not job.cancelled)
        for job in jobs:
            if job.ended:
                job.ended()
        if jobs:
            self.changed.emit()

    def _start_next(self) -> None:
        if self._thread.job is None and self._waiting:
            # The collector runs on whichever thread allocates, and a widget that dies off its own thread crashes Qt.
            gc.disable()
            if not self._collector.isActive():
                self._collector.start()
            self._thread.job = self._waiting.popleft()
            self._thread.start()

    def _collect(self) -> None:
        gc.collect(1)

    def _relay(self, number: int, stage: str, done: float) -> None:
        if any(job.number == number and job.title for job in self.jobs):
            self.progressed.emit(stage, done)

    def _finish_if_current(self, number: int) -> None:
        if self._thread.job and self._thread.job.number == number:
            self._finish()

    def _finish(self) -> None:
        self._thread.wait()
        job, self._thread.job = self._thread.job, None
        self._collector.stop()
        gc.enable()
        try:
            if job and not job.cancelled:
                self._deliver(job)
        finally:
            self._start_next()
            self.changed.emit()

    def _deliver(self, job: Job) -> None:
        try:
            if job.error is None:
                job.done(job.result)
            elif isinstance(job.error, InputError):
                job.refused(job.error.with_traceback(None))
            else:
                self.crashed.emit(job.error)
        finally:
            if job.ended:
                job.ended()
