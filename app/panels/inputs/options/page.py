"""The list of sections, and the one that is open."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QListWidget, QStackedWidget, QWidget

from app.forms.costs import stated_costs
from app.panels.common.labels import Message
from app.panels.common.layout import button, column, led_row, panel, row, scrolling, tab_into
from app.panels.inputs.options import others, safety, simple, tests
from app.panels.inputs.options.practice import Practice
from app.state.data_summary import DataSummariser
from app.state.document import Document
from engine.model.study import Study
from engine.model.tariff import Rules


def in_use(study: Study) -> dict[str, bool]:
    """Each section's name, and whether it changes the analysis from the usual one."""
    usual, review = Study(), study.review
    # Without costs, the least sensitivity is the Costs step's own limit on misses.
    floors = study.floors if stated_costs(study) else replace(study.floors, min_sensitivity=None)
    return {
        "Safety": bool(floors or study.rule_in_if or study.never_rule_out_if or study.no_result),
        "Current practice": bool(review.practice_form or review.practice_column or review.patients_per_year),
        "Tests": bool(study.rules != Rules() or study.derived or study.max_tests),
        "Further checks": _has_other_patients(study) or bool(study.scenarios),
        "Method": any(getattr(study, n) != getattr(usual, n) for n in ("method", "folds", "seed", "layer_options")),
        "Report": False,
    }


def _has_other_patients(study: Study) -> bool:
    return bool(study.review.prevalence or study.review.subgroup or study.review.external or study.date_column)


class OptionsPage(QWidget):
    results_wanted = Signal(str)  # the key of a tab

    def __init__(self, document: Document, summariser: DataSummariser) -> None:
        super().__init__()
        self._document = document
        self.names = QListWidget()
        self.names.setAccessibleName("Sections of the options")
        self.names.setProperty("sections", True)
        self.names.setFixedWidth(self.fontMetrics().horizontalAdvance("Current practice  ✓") + 36)
        self.names.addItems(list(in_use(document.study)))
        self._stack = QStackedWidget()
        self._builders: tuple[Callable[[Document], QWidget], ...] = (
            safety.safety,
            partial(Practice, summariser=summariser),
            tests.tests,
            others.further_checks,
            simple.method,
            simple.report,
        )
        self._areas = [scrolling() for _ in self._builders]
        for area in self._areas:
            self._stack.addWidget(area)
        self.effect, self.see = Message("info"), button("See the results", self._see)
        self._foot = panel(column(led_row(self.effect, self.see), margin=16))
        sections = column(self._stack, self._foot, spacing=0)
        sections.setStretch(0, 1)
        self.setLayout(row(column(self.names, margin=10), sections, spacing=0))
        self.setFocusProxy(self.names)
        self.names.currentRowChanged.connect(self._stack.setCurrentIndex)
        self._stack.currentChanged.connect(self.names.setCurrentRow)
        self.names.setCurrentRow(0)
        self.names.currentRowChanged.connect(self._make)
        self.names.currentRowChanged.connect(self._follow)
        document.changed.connect(self._follow)
        self._follow()
        self._make_next()

    def _make_next(self) -> None:
        """One section at a time, between other events: all at once would stall the window as it starts."""
        unmade = [place for place, area in enumerate(self._areas) if area.widget() is None]
        if unmade:
            self._make(unmade[0])
            QTimer.singleShot(0, self, self._make_next)

    def _make(self, place: int) -> None:
        if self._areas[place].widget() is None:
            self._areas[place].setWidget(self._builders[place](self._document))
            tab_into(self.names, self._areas[place])

    def _see(self) -> None:
        study = self._document.study
        tabs = {"Safety": "safety", "Further checks": "others" if _has_other_patients(study) else "what_if"}
        self.results_wanted.emit(tabs.get(list(in_use(study))[self.names.currentRow()], "answer"))

    def _follow(self) -> None:
        """Some options take effect at once and others need a run, so the page says which has happened."""
        document, sections = self._document, in_use(self._document.study)
        for position, (name, used) in enumerate(sections.items()):
            self.names.item(position).setText(f"{name}  ✓" if used else name)
        shown = document.fresh and list(sections.values())[self.names.currentRow()]
        if document.stale and not document.running:
            self.effect.say("The results are for earlier inputs. Run again to bring them up to date.", "warning")
        else:
            self.effect.say("The results include these options." if shown else "", "info")
        self.see.setVisible(shown)
        self._foot.setHidden(not self.effect.text())
