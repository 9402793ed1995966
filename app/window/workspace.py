"""The three steps on the left, and on the right one row of tabs: the inputs, the results and the protocol in use."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QFocusEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QSplitter, QStackedWidget, QTabBar

from app.drawing.theme import screen_theme
from app.panels.common.activity import Activity
from app.panels.common.layout import button, column, hairline, panel, row, tooltip
from app.panels.inputs.diagnoses import MatrixPage
from app.panels.inputs.loader.page import DataPage
from app.panels.inputs.options.page import OptionsPage
from app.panels.inputs.prices import PricesPage
from app.panels.inputs.steps import Steps
from app.state.data_summary import DataSummariser
from app.state.document import Document
from app.window.menus import RESULT_TABS, TABS, can_open

if TYPE_CHECKING:
    from app.panels.patients.page import InUsePage
    from app.panels.results.pane import ResultsPane

KEYS = list(TABS)
STEPS_WIDTH = 360
LEAST_RESULTS_WIDTH = 820


class _Tabs(QTabBar):
    """Has a rule between the inputs and the results."""

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        place = KEYS.index(RESULT_TABS[0])
        if self.currentIndex() not in (place - 1, place):
            first = self.tabRect(place)
            with QPainter(self) as painter:
                painter.fillRect(first.left() + 1, 11, 1, first.height() - 22, screen_theme().colour("muted"))


class Workspace(QSplitter):
    def __init__(self, document: Document, export_pack: Callable[[], object]) -> None:
        super().__init__(childrenCollapsible=False, handleWidth=1)
        self.setProperty("parted", True)
        self._document = document
        self._awaiting_results = False
        self.summariser = DataSummariser(document, self)
        self.steps = Steps(document, self.summariser)
        self.data = DataPage(document, self.summariser)
        self.matrix = MatrixPage(document)
        self.prices = PricesPage(document)
        self.options = OptionsPage(document, self.summariser)
        self.results: ResultsPane | None = None
        self._in_use: InUsePage | None = None
        self.tabs, self._stack = _Tabs(drawBase=False, expanding=False), QStackedWidget()
        self.export = button("Export the pack…", export_pack)
        self.export.setToolTip("The committee's report, the bedside card, the protocol file and the CSV files")
        self.run = button("Run", document.run_wanted.emit)  # for when the steps are folded away
        self._lay_out()
        self.tabs.currentChanged.connect(self._show_page)
        self._stack.currentChanged.connect(self._follow_stack)
        self.steps.page_wanted.connect(self.turn_to)
        self.steps.notices_wanted.connect(self._show_notices)
        self.steps.diagnosis_wanted.connect(self.data.patients.standard.reveal)
        self.options.results_wanted.connect(self._show_results)
        self.steps.run_started.connect(self._await_results)
        document.opened.connect(self._start)
        document.analysis_changed.connect(self._follow_analysis)
        document.changed.connect(self._follow)
        document.run_wanted.connect(self._arrange)
        self._start()

    def _lay_out(self) -> None:
        self.tabs.setProperty("switcher", True)
        self.tabs.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        for title, question in TABS.values():
            self.tabs.setTabToolTip(self.tabs.addTab(title), tooltip(question))
        for page in (self.data, self.matrix, self.prices, self.options):
            self._stack.addWidget(page)
        activity = Activity(self._document.worker)  # for when the steps, with theirs, are folded away
        activity.setContentsMargins(14, 6, 14, 6)
        self._activity = panel(row(activity))
        self._bar = row(4, self.tabs, None, self.run, 4, self.export, 8, spacing=0)
        pages = column(self._bar, hairline(), self._stack, self._activity, spacing=0)
        pages.setStretchFactor(self._stack, 1)
        self.addWidget(self.steps)
        self.addWidget(panel(pages))
        self.setStretchFactor(1, 1)
        self.setSizes([STEPS_WIDTH, 1])

    @property
    def page(self) -> str:
        """The key of the tab on show."""
        return KEYS[self.tabs.currentIndex()]

    @property
    def in_use(self) -> "InUsePage":
        """Built when first needed, because it loads the engine."""
        if self._in_use is None:
            from app.panels.patients.page import InUsePage

            self._in_use = InUsePage(self._document)
            self._stack.addWidget(self._in_use)
        return self._in_use

    def turn_to(self, tab: str) -> None:
        self._select(tab)
        if tab in RESULT_TABS:
            self.tabs.setFocus()
        elif current := self._stack.currentWidget():
            current.setFocus()

    def turn_tab(self, step: int) -> None:
        """Go to the next page or the one before: within the tab on show, and past its end into the next tab."""
        within = self._pages_of_tab()
        if within and 0 <= (place := within.currentIndex() + step) < within.count() and within.isTabEnabled(place):
            within.setCurrentIndex(place)
        else:
            usable = [key for key in KEYS if can_open(self._document, key)]
            self._select(usable[(usable.index(self.page) + step) % len(usable)])
            if (within := self._pages_of_tab()) and within.isTabEnabled(place := 0 if step > 0 else within.count() - 1):
                within.setCurrentIndex(place)
        self.turn_to(self.page)

    def _pages_of_tab(self) -> QTabBar | None:
        if self.page in RESULT_TABS:
            return self.results.switcher if self.results else None
        if self.page == "in_use":
            return self.in_use.tabs
        return self.data.tabs.tabBar() if self.page == "data" else None

    def import_prices(self) -> None:
        self.turn_to("prices")
        self.prices.choose_file()

    def open_protocol(self, path: Path) -> None:
        self.turn_to("in_use")
        self.in_use.open(path)

    def _select(self, tab: str) -> None:
        self.tabs.setCurrentIndex(KEYS.index(tab))

    def _show_page(self) -> None:
        if self.page == "in_use":
            self._stack.setCurrentWidget(self.in_use)
        elif self.page not in RESULT_TABS:
            self._stack.setCurrentIndex(self.tabs.currentIndex())
        elif self.results:
            self.results.follow_tab(self.page)
            self._stack.setCurrentWidget(self.results)
        self._arrange()

    def _follow_stack(self, place: int) -> None:
        """An entry that reveals itself turns the stack, and the tabs follow."""
        if self._stack.widget(place) in (self.data, self.matrix, self.prices, self.options):
            self.tabs.setCurrentIndex(place)

    def _show_notices(self) -> None:
        self.turn_to("data")
        self.data.show_notices()

    def _show_results(self, key: str) -> None:
        if self.results:
            self.results.show_tab(key)
            self.tabs.setFocus()

    def _start(self) -> None:
        self._awaiting_results = False
        self._follow()
        self._select("answer" if self._document.analysis else "data")
        if self._in_use:
            self._stack.removeWidget(self._in_use)
            self._in_use.deleteLater()  # with the patients of the work that was left
            self._in_use = None
        if not self._document.analysis:
            self.steps.setFocus()  # new work begins at the first step, wherever the last was left

    def _await_results(self) -> None:
        self._awaiting_results = True

    def _follow_analysis(self) -> None:
        """Turn to the answer once in a run: the user may have turned away from its preview on purpose."""
        self._follow()
        if self._awaiting_results and self._document.running:
            self._awaiting_results = False
            self._select("answer")

    def _follow(self) -> None:
        document = self._document
        if document.analysis and self.results is None:
            from app.panels.results.pane import ResultsPane

            self.results = ResultsPane(document)
            self.results.tab_wanted.connect(self._select)
            self._stack.addWidget(self.results)
        if not can_open(document, self.page):
            self._select("data")
        for place, key in enumerate(KEYS):
            self.tabs.setTabEnabled(place, can_open(document, key))
        self.tabs.setTabVisible(KEYS.index("matrix"), can_open(document, "matrix"))
        self.tabs.setTabText(KEYS.index("answer"), "Answer (out of date)" if document.stale else "Answer")
        self._arrange()

    def focusInEvent(self, event: QFocusEvent) -> None:
        """Not by a focus proxy, which would turn the Tab key back to the steps before it ever reached the pages."""
        (self.tabs if self.steps.isHidden() else self.steps).setFocus()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._arrange()

    def _arrange(self) -> None:
        """Wide pages, and in a narrow window the options and results, take the steps' room unless those object."""
        narrow = self.window().width() < STEPS_WIDTH + LEAST_RESULTS_WIDTH
        wants_room = self.page == "in_use" or (narrow and self.page in ("options", *RESULT_TABS))
        wants_room = wants_room or (self.page == "matrix" and (narrow or self.matrix.is_wide))
        objects = self._document.source and (self.steps.message.text() or self.steps.costs.fault)
        folded = wants_room and not objects
        if folded and self.steps.isAncestorOf(self.window().focusWidget()):
            self.tabs.setFocus()
        indent = STEPS_WIDTH + 1 if folded and not narrow and self._document.source else 0
        self._bar.setContentsMargins(indent, 0, 0, 0)  # so that the tabs stay under the mouse
        self.steps.setHidden(folded)
        self._activity.setVisible(folded)
        self.run.setVisible(folded and self.page in ("matrix", "options"))
        self.run.setEnabled(not self._document.running)
        self.export.setVisible(self._document.analysis is not None and (folded or not narrow))
