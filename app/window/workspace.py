"""The three steps on the left, and on the right the pages that need room: data, prices, options and results."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMenu, QPushButton, QSplitter, QStackedWidget, QTabBar, QWidget

from app.panels.common.layout import column, hairline, panel, row
from app.panels.inputs.loader.page import DataPage
from app.panels.inputs.options.page import OptionsPage
from app.panels.inputs.prices import PricesPage
from app.panels.inputs.steps import Steps
from app.state.document import Document
from app.state.survey import Surveyor

PAGES = ("Data", "Prices", "Options", "Results")
STEPS_WIDTH = 384


class Workspace(QSplitter):
    def __init__(self, document: Document, export_menu: QMenu) -> None:
        super().__init__(childrenCollapsible=False, handleWidth=1)
        self.setProperty("parted", True)
        self._document = document
        self._awaiting_results = False
        self.surveyor = Surveyor(document, self)
        self.steps = Steps(document, self.surveyor)
        self.data = DataPage(document, self.surveyor)
        self.prices = PricesPage(document)
        self.options = OptionsPage(document, self.surveyor)
        self.results: QWidget | None = None
        self._results_layout = column()
        self.tabs, self._stack = QTabBar(drawBase=False, expanding=False), QStackedWidget()
        self.tabs.setProperty("switcher", True)
        self.tabs.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        for name, page in zip(PAGES, (self.data, self.prices, self.options, panel(self._results_layout)), strict=True):
            self.tabs.addTab(name)
            self._stack.addWidget(page)
        self.export = QPushButton("Export")
        self.export.setMenu(export_menu)
        self.addWidget(self.steps)
        self.addWidget(panel(column(row(self.tabs, None, self.export, 12), hairline(), self._stack, spacing=0)))
        self.setStretchFactor(1, 1)
        self.setSizes([STEPS_WIDTH, 1])
        self.setFocusProxy(self.steps)
        self.tabs.currentChanged.connect(self._stack.setCurrentIndex)
        self._stack.currentChanged.connect(self.tabs.setCurrentIndex)
        self.steps.page_wanted.connect(self.turn_to)
        self.steps.notices_wanted.connect(self._show_notices)
        self.steps.run_started.connect(self._await_results)
        document.opened.connect(self._start)
        document.analysis_changed.connect(self._follow_analysis)
        document.changed.connect(self._follow)
        self._start()

    @property
    def page(self) -> str:
        return PAGES[self.tabs.currentIndex()]

    def turn_to(self, page: str) -> None:
        self.tabs.setCurrentIndex(PAGES.index(page))
        if current := self._stack.currentWidget():
            current.setFocus()

    def import_prices(self) -> None:
        self.turn_to("Prices")
        self.prices.choose_file()

    def _show_notices(self) -> None:
        self.turn_to("Data")
        self.data.show_notices()

    def _start(self) -> None:
        self._awaiting_results = False
        self._follow()
        self.tabs.setCurrentIndex(PAGES.index("Results" if self._document.analysis else "Data"))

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
        usable = (True, document.table is not None, document.table is not None, document.analysis is not None)
        if not usable[self.tabs.currentIndex()]:
            self.tabs.setCurrentIndex(0)
        for position, enabled in enumerate(usable):
            self.tabs.setTabEnabled(position, enabled)
        self.tabs.setTabText(PAGES.index("Results"), "Results (out of date)" if document.stale else "Results")
        self.export.setVisible(document.analysis is not None)
