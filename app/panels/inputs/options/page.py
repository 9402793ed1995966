"""The options on one page, beside a list of its sections."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QSignalBlocker, QTimer, Signal
from PySide6.QtWidgets import QListWidget, QWidget

from app.forms.costs import stated_costs
from app.panels.common.layout import Message, button, column, hairline, panel, row, scrolling, tab_into
from app.panels.inputs.options import sections
from app.panels.inputs.options.practice import Practice
from app.state.data_summary import DataSummariser
from app.state.document import Document
from app.state.edits import red_flags
from engine.model.study import Study
from engine.model.tariff import Rules

SECTIONS = {  # by key: the title, and the page of results that shows its effect
    "safety": ("Safety", "safety"),
    "practice": ("Current practice", "answer"),
    "tests": ("Tests", "answer"),
    "checks": ("Further checks", "safety"),
    "method": ("Method", "answer"),
    "report": ("Report", "answer"),
}


def sections_in_use(study: Study) -> list[str]:
    """The keys of the sections that change the analysis from the usual one."""
    usual, review = Study(), study.review
    # Without costs, the least sensitivity is the Costs step's own limit on misses.
    floors = study.floors if stated_costs(study) or study.cost_matrix else replace(study.floors, min_sensitivity=None)
    changes = {
        "safety": floors or red_flags(study) or study.no_result,
        "practice": review.practice_form or review.practice_column or review.patients_per_year,
        "tests": study.rules != Rules() or study.derived or study.max_tests,
        "checks": _has_other_patients(study) or study.scenarios,
        "method": any(getattr(study, n) != getattr(usual, n) for n in ("method", "folds", "seed", "layer_options")),
    }
    return [key for key, change in changes.items() if change]


def _has_other_patients(study: Study) -> bool:
    return bool(study.review.prevalence or study.review.subgroup or study.review.external or study.date_column)


class OptionsPage(QWidget):
    results_wanted = Signal(str)  # the key of a page of results

    def __init__(self, document: Document, summariser: DataSummariser) -> None:
        super().__init__()
        self._document = document
        self.names = QListWidget()
        self.names.setAccessibleName("Sections of the options")
        self.names.setProperty("sections", True)
        self.names.addItems([title for title, _ in SECTIONS.values()])
        self._builders: dict[str, Callable[[Document], QWidget]] = {
            "safety": sections.safety,
            "practice": partial(Practice, summariser=summariser),
            "tests": sections.tests,
            "checks": sections.further_checks,
            "method": sections.method,
            "report": sections.report,
        }
        self._sections: list[QWidget] = []
        self._column = column(spacing=6)
        self._area = scrolling(panel(column(self._column, None)))
        self.effect, self.see = Message("info"), button("See the results", self._see)
        side = panel(column(self.names, self.effect, self.see, margin=10))
        side.setFixedWidth(self.fontMetrics().horizontalAdvance("Current practice  ✓") + 56)
        self.setLayout(row(side, self._area, spacing=0))
        self.setFocusProxy(self.names)
        self.names.setCurrentRow(0)
        self.names.currentRowChanged.connect(self._jump)
        self.names.clicked.connect(self._jump)
        self._area.verticalScrollBar().valueChanged.connect(self._follow_scroll)
        document.changed.connect(self._follow)
        document.opened.connect(self._start)
        self._follow()
        self._make_next()

    def _make_next(self) -> None:
        """One section at a time, between other events: all at once would stall the window as it starts."""
        if (place := len(self._sections)) < len(SECTIONS):
            if place:
                self._column.addWidget(hairline())
            self._sections.append(self._builders[list(SECTIONS)[place]](self._document))
            self._column.addWidget(self._sections[place])
            QTimer.singleShot(0, self, self._make_next)

    def _start(self) -> None:
        self.names.setCurrentRow(0)

    def _jump(self) -> None:
        """Bring the selected section to the top. Tab then leads from the list into it."""
        place = self.names.currentRow()
        if place < len(self._sections):
            self._area.verticalScrollBar().setValue(self._sections[place].y())
            self._mark(place)
            for section in reversed(self._sections[place:]):
                tab_into(self.names, section)

    def _follow_scroll(self, top: int) -> None:
        bar = self._area.verticalScrollBar()
        line = top + self._area.height() * (0.2 if top < bar.maximum() else 1)
        self._mark(max(sum(section.y() <= line for section in self._sections) - 1, 0))

    def _mark(self, place: int) -> None:
        with QSignalBlocker(self.names):
            self.names.setCurrentRow(place)
        self._follow()

    def _see(self) -> None:
        key = list(SECTIONS)[self.names.currentRow()]
        only_scenarios = key == "checks" and not _has_other_patients(self._document.study)
        self.results_wanted.emit("what_if" if only_scenarios else SECTIONS[key][1])

    def _follow(self) -> None:
        """Some options take effect at once and others need a run, so the page says which has happened."""
        document, used = self._document, sections_in_use(self._document.study)
        for position, (key, (title, _)) in enumerate(SECTIONS.items()):
            self.names.item(position).setText(f"{title}  ✓" if key in used else title)
        shown = document.fresh and list(SECTIONS)[self.names.currentRow()] in used
        if document.stale and not document.running:
            self.effect.say("Run again to bring the results up to date.", "warning")
        else:
            self.effect.say("The results include these options." if shown else "", "info")
        self.see.setVisible(shown)
