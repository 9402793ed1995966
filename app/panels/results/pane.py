"""The right-hand side of the window: the answer in a sentence, and tabs with the evidence."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QStackedWidget, QTabBar, QWidget

from app.panels.common.labels import Message, PlainLabel, caption
from app.panels.common.layout import Part, button, column, hairline, panel, row
from app.panels.results.controls import WhatIfControls
from app.panels.results.editor import EditorPage
from app.panels.results.layers_page import LayersPage
from app.panels.results.section_view import SectionView
from app.panels.results.selection import Selections
from app.state.document import Document
from engine.model.analysis import Analysis
from engine.presentation.blocks import Section
from engine.presentation.sections import tabs
from engine.presentation.summary import headline

CONTROLS = {"what_if": WhatIfControls}
OWN_TABS = {"protocol": [("edit", "Edit")]}  # by the section that they follow


class SectionPage(QWidget):
    def __init__(self, selections: Selections, controls: QWidget | None) -> None:
        super().__init__()
        self.view, self.controls = SectionView(selections), controls
        self.build: Callable[[], Section] = partial(Section, "", ())
        above: list[Part] = [column(controls, margin=10), hairline()] if controls else []
        self.setLayout(column(*above, self.view, spacing=0))

    def show_analysis(self, analysis: Analysis) -> None:
        self.view.show_blocks(self.build().blocks)


Page = SectionPage | LayersPage | EditorPage


class ResultsPane(QWidget):
    """A tab is made when it is first looked at, and brought up to date only while it is on show."""

    def __init__(self, document: Document, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self._document = document
        self.selections = Selections(self)
        self.pages: dict[str, Page] = {}
        self._builders: dict[str, Callable[[], Section]] = {}
        self._up_to_date: set[str] = set()
        self._wanted = ""  # the tab that the user last chose, which a preview may lack
        self._run: object = None
        self.headline, self.banner = PlainLabel(scale=1.14), Message("warning")
        self.run_again = button("Run again", document.run_wanted.emit)
        self.bar = QTabBar(drawBase=False, expanding=False, usesScrollButtons=True)
        self.bar.setAccessibleName("Results")
        self.bar.setProperty("pages", True)
        self._stack = QStackedWidget()
        banner_row = row(self.banner, self.run_again)
        banner_row.setStretchFactor(self.banner, 1)
        top = column(banner_row, self.headline)
        top.setContentsMargins(14, 12, 14, 4)
        layout = column(panel(top), self.bar, hairline(), self._stack, spacing=0)
        layout.setStretchFactor(self._stack, 1)
        self.setLayout(layout)
        self.bar.currentChanged.connect(self._choose)
        document.opened.connect(self._start_afresh)
        document.analysis_changed.connect(self._redraw)
        document.changed.connect(self._announce)
        self._redraw()
        self._announce()

    @property
    def keys(self) -> list[str]:
        return [self.bar.tabData(place) for place in range(self.bar.count())]

    def show_tab(self, key: str) -> Page:
        self.bar.setCurrentIndex(self.keys.index(key))
        return self.pages[key]

    def _start_afresh(self) -> None:
        self._wanted = ""

    def _redraw(self) -> None:
        analysis = self._document.analysis
        self._up_to_date.clear()
        self._stack.setVisible(analysis is not None)
        self.headline.setText(headline(analysis) if analysis else "")
        if self._run is not (run := analysis and analysis.cohort):
            self._run = run
            self.selections.clear()
        found = tabs(analysis) if analysis else ()
        self._builders = {tab.key: tab.build for tab in found}
        titles = [(tab.key, tab.title) for tab in found]
        self._set_tabs([entry for title in titles for entry in (title, *OWN_TABS.get(title[0], ()))])
        self._show_current()

    def _set_tabs(self, titles: list[tuple[str, str]]) -> None:
        self.bar.blockSignals(True)
        if [key for key, _ in titles] != self.keys:
            while self.bar.count():
                self.bar.removeTab(0)
            for key, title in titles:
                self.bar.setTabData(self.bar.addTab(caption(title)), key)
        self.bar.setCurrentIndex(self.keys.index(self._wanted) if self._wanted in self.keys else 0)
        self.bar.blockSignals(False)

    def _choose(self, place: int) -> None:
        self._wanted = self.bar.tabData(place)
        self._show_current()

    def _show_current(self) -> None:
        if (analysis := self._document.analysis) is None:
            return
        key = self.bar.tabData(self.bar.currentIndex())
        if key not in self.pages:
            self.pages[key] = self._make_page(key)
            self._stack.addWidget(self.pages[key])
        page = self.pages[key]
        self._stack.setCurrentWidget(page)
        if key not in self._up_to_date:
            if isinstance(page, SectionPage):
                page.build = self._builders[key]
            page.show_analysis(analysis)
            self._up_to_date.add(key)

    def _make_page(self, key: str) -> Page:
        if key == "layers":
            return LayersPage(self._document, self.selections)
        if key == "edit":
            return EditorPage(self._document)
        return SectionPage(self.selections, CONTROLS[key](self._document, self.selections) if key in CONTROLS else None)

    def _announce(self) -> None:
        document, analysis = self._document, self._document.analysis
        if analysis and not analysis.finished and not document.stale:
            self.banner.say("A first look, on the training patients. Validation is still running.", "info")
        elif analysis and document.stale:
            fix = "A run is under way." if document.running else "Run again to bring them up to date."
            self.banner.say(f"These results are for earlier inputs. {fix}", "warning")
        else:
            reason = document.review_refusal if analysis else ""
            self.banner.say(reason and f"These results do not show your last change. {reason}", "error")
        self.run_again.setVisible(document.stale and not document.running)
