"""The three steps on the left, and on the right the pages that need room: data, prices, options and results."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QFocusEvent, QResizeEvent
from PySide6.QtWidgets import QSplitter, QStackedWidget, QTabBar

from app.panels.common.activity import Activity
from app.panels.common.layout import button, column, hairline, panel, row
from app.panels.inputs.loader.page import DataPage
from app.panels.inputs.options.page import OptionsPage
from app.panels.inputs.prices import PricesPage
from app.panels.inputs.steps import Steps
from app.state.data_summary import DataSummariser
from app.state.document import Document

if TYPE_CHECKING:
    from app.panels.results.pane import ResultsPane

PAGES = ("Data", "Prices", "Options", "Results")
STEPS_WIDTH = 384
LEAST_RESULTS_WIDTH = 820


class Workspace(QSplitter):
    def __init__(self, document: Document, export_pack: Callable[[], object]) -> None:
        super().__init__(childrenCollapsible=False, handleWidth=1)
        self.setProperty("parted", True)
        self._document = document
        self._awaiting_results = False
        self.summariser = DataSummariser(document, self)
        self.steps = Steps(document, self.summariser)
        self.data = DataPage(document, self.summariser)
        self.prices = PricesPage(document)
        self.options = OptionsPage(document, self.summariser)
        self.results: ResultsPane | None = None
        self._results_layout = column()
        self._results_page = panel(self._results_layout)
        self.tabs, self._stack = QTabBar(drawBase=False, expanding=False), QStackedWidget()
        self.tabs.setProperty("switcher", True)
        self.tabs.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        for name, page in zip(PAGES, (self.data, self.prices, self.options, self._results_page), strict=True):
            self.tabs.addTab(name)
            self._stack.addWidget(page)
        self.export = button("Export the pack…", export_pack)
        self.export.setToolTip("The committee's report, the bedside card, the protocol file and the CSV files")
        self.addWidget(self.steps)
        self._activity = panel(row(Activity(document.worker)))  # for when the steps, with their own, are folded away
        self._activity.setMinimumWidth(STEPS_WIDTH)
        bar = row(self.tabs, None, self._activity, self.export, 12)
        self.addWidget(panel(column(bar, hairline(), self._stack, spacing=0)))
        self.setStretchFactor(1, 1)
        self.setSizes([STEPS_WIDTH, 1])
        self.tabs.currentChanged.connect(self._stack.setCurrentIndex)
        self._stack.currentChanged.connect(self.tabs.setCurrentIndex)
        self.steps.page_wanted.connect(self.turn_to)
        self.steps.notices_wanted.connect(self._show_notices)
        self.steps.diagnosis_wanted.connect(self.data.patients.standard.reveal)
        self.options.results_wanted.connect(self._show_results)
        self.steps.run_started.connect(self._await_results)
        document.opened.connect(self._start)
        document.analysis_changed.connect(self._follow_analysis)
        document.changed.connect(self._follow)
        document.run_wanted.connect(self._arrange)
        self.tabs.currentChanged.connect(self._arrange)
        self._start()

    @property
    def page(self) -> str:
        return PAGES[self.tabs.currentIndex()]

    def turn_to(self, page: str) -> None:
        self.tabs.setCurrentIndex(PAGES.index(page))
        if current := self._stack.currentWidget():
            current.setFocus()

    def turn_tab(self, step: int) -> None:
        """Move along the tabs or sections of the page on show."""
        if self.page == "Options":
            names = self.options.names
            names.setCurrentRow((names.currentRow() + step) % names.count())
        elif self.page != "Prices":
            bar = self.results.bar if self.results and self.page == "Results" else self.data.tabs.tabBar()
            bar.setCurrentIndex((bar.currentIndex() + step) % bar.count())
        self.turn_to(self.page)

    def import_prices(self) -> None:
        self.turn_to("Prices")
        self.prices.choose_file()

    def _show_notices(self) -> None:
        self.turn_to("Data")
        self.data.show_notices()

    def _show_results(self, key: str) -> None:
        self.turn_to("Results")
        if self.results and key in self.results.keys:
            self.results.show_tab(key)

    def _start(self) -> None:
        self._awaiting_results = False
        self._follow()
        self.tabs.setCurrentIndex(PAGES.index("Results" if self._document.analysis else "Data"))
        if not self._document.analysis:
            self.steps.setFocus()  # new work begins at the first step, wherever the last was left

    def _await_results(self) -> None:
        self._awaiting_results = True

    def _follow_analysis(self) -> None:
        """Turn to the results once in a run: the user may have turned away from its preview on purpose."""
        self._follow()
        if self._awaiting_results and self._document.running:
            self._awaiting_results = False
            self.tabs.setCurrentIndex(PAGES.index("Results"))

    def _follow(self) -> None:
        document = self._document
        if document.analysis and self.results is None:
            from app.panels.results.pane import ResultsPane

            self.results = ResultsPane(document)
            self._results_layout.addWidget(self.results)
            self._results_page.setFocusProxy(self.results.bar)
        usable = (True, document.table is not None, document.table is not None, document.analysis is not None)
        if not usable[self.tabs.currentIndex()]:
            self.tabs.setCurrentIndex(0)
        for position, enabled in enumerate(usable):
            self.tabs.setTabEnabled(position, enabled)
        self.tabs.setTabText(PAGES.index("Results"), "Results (out of date)" if document.stale else "Results")
        self.export.setVisible(document.analysis is not None)
        self._arrange()

    def focusInEvent(self, event: QFocusEvent) -> None:
        """Not by a focus proxy, which would turn the Tab key back to the steps before it ever reached the pages."""
        self.steps.setFocus()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._arrange()

    def _arrange(self) -> None:
        """In a narrow window the results take the room of the steps, unless those have something to say."""
        narrow = self.window().width() < STEPS_WIDTH + LEAST_RESULTS_WIDTH
        folded = narrow and self.page == "Results" and not (self.steps.message.text() or self.steps.costs.fault)
        if folded and self.steps.isAncestorOf(self.window().focusWidget()):
            self._results_page.setFocus()
        self.steps.setHidden(folded)
        self._activity.setVisible(folded)
