"""Running again unasked after a change of costs or prices, where that is quick and loses nothing."""

import math
import time
from dataclasses import replace

from PySide6.QtCore import QObject, QTimer

from app.forms.costs import stated_costs
from app.forms.rows import unpriced
from app.state.document import Document
from engine.model.study import Study

QUICK_SECONDS = 3.0  # from the start of the last run to its first protocol
PAUSE_MILLISECONDS = 250  # lets a click on Run, which is what ended the typing, arrive first


def _with_money_of(study: Study, other: Study) -> Study:
    return replace(
        study, costs=other.costs, implied=other.implied, prices=other.prices, waiting_cost=other.waiting_cost
    )


class Rerunner(QObject):
    def __init__(self, document: Document, parent: QObject) -> None:
        super().__init__(parent)
        self._document = document
        self.timer = QTimer(self, singleShot=True, interval=PAUSE_MILLISECONDS)
        self.timer.timeout.connect(self._run)
        document.opened.connect(self._forget)
        document.inputs_changed.connect(self._follow_inputs)
        document.run_began.connect(self._start_clock)
        document.analysis_changed.connect(self._stop_clock)
        self._forget()

    def _forget(self) -> None:
        """The results of a project that was opened are never recomputed unasked."""
        self.timer.stop()
        self._seen = self._document.study
        self._began: float | None = None
        self._seconds = math.inf

    def _start_clock(self) -> None:
        self.timer.stop()
        self._began = time.monotonic()

    def _stop_clock(self) -> None:
        if self._began is not None and self._document.running:
            self._seconds, self._began = time.monotonic() - self._began, None

    def _follow_inputs(self) -> None:
        before, self._seen = self._seen, self._document.study
        if _with_money_of(before, self._seen) != before and self._seconds < QUICK_SECONDS:
            self.timer.start()

    def _run(self) -> None:
        document = self._document
        analysis, study, awaited = document.analysis, document.study, document.worker.awaited
        if analysis is None or document.analysis_table is None or (awaited and awaited.key != "run"):
            return
        only_money = not _with_money_of(analysis.study, study).needs_refit(study)
        valued = stated_costs(study) or study.floors.min_sensitivity is not None
        complete = valued and not (study.prices and unpriced(document.inputs))
        would_lose = study.review.is_chosen or analysis.what_if
        if only_money and complete and not would_lose and (document.stale or document.running):
            document.run()
