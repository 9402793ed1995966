"""What the worker is busy with, and the way to stop it."""

from PySide6.QtWidgets import QProgressBar, QWidget

from app.panels.common.layout import Hint, button, column, row
from app.state.worker import Worker

STEPS = 1000


class Activity(QWidget):
    """Hidden while the user is waiting for nothing."""

    def __init__(self, worker: Worker) -> None:
        super().__init__()
        self._worker = worker
        self._number = 0
        self.stage, self.queue = Hint(), Hint()
        self.bar = QProgressBar(textVisible=False)
        self.bar.setProperty("slim", True)
        self.bar.setFixedHeight(8)
        self.cancel = button("Cancel", worker.cancel)
        self.cancel.setToolTip("Stop (Esc)")
        self.setLayout(row(column(self.stage, self.bar, self.queue, spacing=3), self.cancel, spacing=10))
        worker.changed.connect(self._follow)
        worker.progressed.connect(self._advance)
        self.hide()
        self._follow()

    def _follow(self) -> None:
        job = self._worker.awaited
        if job and job.number != self._number:
            self._number = job.number
            self.stage.setText(f"{job.title}…")
            self.bar.setRange(0, 0)
        waiting = [other.title for other in self._worker.jobs if other.title and other is not job]
        self.queue.setText(f"Next: {'; '.join(waiting)}" if waiting else "")
        self.queue.setHidden(not waiting)
        if self.parent():
            self.setVisible(job is not None)

    def _advance(self, stage: str, done: float) -> None:
        self.stage.setText(f"{stage}…")
        self.bar.setRange(0, STEPS)
        self.bar.setValue(round(done * STEPS))
