"""The pages of results, under the answer in a sentence."""

from collections.abc import Callable

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QStackedWidget, QTabBar, QWidget

from app.panels.common.layout import (
    Message,
    Part,
    PlainLabel,
    ShortLabel,
    button,
    column,
    hairline,
    panel,
    row,
    tab_into,
)
from app.panels.results.block_views import SectionView, Selections, Sheet
from app.panels.results.controls import MenuControls, WhatIfControls
from app.panels.results.editor import EditorPage
from app.panels.results.layers_page import LayersPage
from app.panels.results.versions_page import VersionsPage
from app.state.document import Document
from engine.model.analysis import Analysis
from engine.presentation.answer.summary import headline
from engine.presentation.blocks import Block
from engine.presentation.sections import PAGES, Page
from engine.presentation.versions.naming import in_use_text

CONTROLS: dict[str, Callable[[Document, Selections], QWidget]] = {
    "alternatives": MenuControls,
    "what_if": WhatIfControls,
}


class SectionPage(QWidget):
    def __init__(
        self, blocks: Callable[[Analysis], tuple[Block, ...]], selections: Selections, controls: QWidget | None
    ) -> None:
        super().__init__()
        self._blocks, self.view, self.controls = blocks, SectionView(selections), controls
        above: list[Part] = [column(controls, margin=10), hairline()] if controls else []
        self.setLayout(column(*above, self.view, spacing=0))

    def show_analysis(self, analysis: Analysis) -> None:
        self.view.show_blocks(self._blocks(analysis))


PageWidget = SectionPage | LayersPage | EditorPage | VersionsPage


class ResultsPane(QWidget):
    """A page is made when it is first looked at, and brought up to date only while it is on show."""

    tab_wanted = Signal(str)  # the key of the window's tab that holds the page on show

    def __init__(self, document: Document, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self._document = document
        self.selections = Selections(self)
        self.pages: dict[str, PageWidget] = {}
        self._up_to_date: set[str] = set()
        self._page = PAGES[0]
        self._last_seen: dict[str, Page] = {}  # by tab
        self._cohort: object = None
        self._finished = False
        self.headline, self.banner, self.in_use = PlainLabel(scale=1.14), Message("warning"), ShortLabel()
        self.in_use.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.run_again = button("Run again", document.run_wanted.emit)
        self.switcher, self._stack = QTabBar(drawBase=False, expanding=False), QStackedWidget()
        self.switcher.setAccessibleName("Pages of this tab")
        self.switcher.setProperty("pages", True)
        self._lay_out()
        self.switcher.currentChanged.connect(self._choose_page)
        document.opened.connect(self._start_afresh)
        document.analysis_changed.connect(self._redraw)
        document.inputs_changed.connect(self._outdate_versions)
        document.changed.connect(self._announce)
        self._redraw()
        self._announce()

    def _lay_out(self) -> None:
        banner, tab_row = row(self.banner, self.run_again), row(self.switcher, self.in_use, 14, spacing=0)
        banner.setStretchFactor(self.banner, 1)
        banner.setContentsMargins(14, 6, 14, 0)
        tab_row.setStretchFactor(self.in_use, 1)
        self.headline.setContentsMargins(14, 8, 14, 3)
        self.in_use.setContentsMargins(0, 0, 0, 4)
        self._banner, self._heading = panel(banner), panel(column(self.headline, tab_row, hairline(), spacing=0))
        layout = column(self._banner, self._heading, self._stack, spacing=0)
        layout.setStretchFactor(self._stack, 1)
        self.setLayout(layout)

    @property
    def keys(self) -> list[str]:
        """Of the pages of all tabs."""
        return [page.key for page in PAGES]

    @property
    def _siblings(self) -> list[Page]:
        return [page for page in PAGES if page.tab == self._page.tab]

    def show_tab(self, key: str) -> PageWidget:
        """Turn to the page with this key, in whichever tab it is, and give its widget."""
        self._turn(next(page for page in PAGES if page.key == key))
        self.tab_wanted.emit(self._page.tab)
        return self.pages[key]

    def follow_tab(self, tab: str) -> None:
        """Turn to the page that was last seen in one of the window's tabs."""
        self._turn(self._last_seen.get(tab) or next(page for page in PAGES if page.tab == tab))

    def _choose_page(self, place: int) -> None:
        self._turn(self._siblings[place])

    def _start_afresh(self) -> None:
        self._last_seen, self._page = {}, PAGES[0]
        for sheet in self.findChildren(Sheet):
            sheet.scroll_to()

    def _outdate_versions(self) -> None:
        """They change with the study, also where the analysis cannot follow."""
        self._up_to_date.discard("versions")

    def _redraw(self) -> None:
        analysis = self._document.analysis
        self._up_to_date.clear()
        self._stack.setVisible(analysis is not None)
        self.headline.setText(headline(analysis) if analysis else "")
        self.in_use.say(in_use_text(analysis) if analysis else "")
        cohort, finished = (analysis.cohort, analysis.finished) if analysis else (None, False)
        if cohort is not self._cohort:
            self.selections.clear()
        is_news = cohort is not self._cohort or finished != self._finished
        self._cohort, self._finished = cohort, finished
        if is_news and isinstance(answer := self.pages.get("answer"), SectionPage):
            answer.view.scroll_to()  # the gravest warnings are at the top
        self._turn(self._page)

    def _turn(self, page: Page) -> None:
        self._page = self._last_seen[page.tab] = page
        self._fill_switcher()
        self._heading.setHidden(page.key == "layers")  # it has a headline for each protocol that it shows
        if (analysis := self._document.analysis) is None:
            return
        if page.key not in self.pages:
            self.pages[page.key] = self._make_page(page)
            self._stack.addWidget(self.pages[page.key])
            tab_into(self.switcher, self.pages[page.key])
        widget = self.pages[page.key]
        self._stack.setCurrentWidget(widget)
        if page.key not in self._up_to_date:
            self._up_to_date.add(page.key)
            widget.show_analysis(analysis)

    def _fill_switcher(self) -> None:
        bar, pages = self.switcher, self._siblings
        bar.blockSignals(True)
        if bar.tabData(0) != pages[0].key:
            while bar.count():
                bar.removeTab(0)
            for page in pages:
                bar.setTabData(bar.addTab(page.title), page.key)
        bar.setCurrentIndex(pages.index(self._page))
        bar.blockSignals(False)
        bar.setVisible(len(pages) > 1)

    def _make_page(self, page: Page) -> PageWidget:
        document, selections = self._document, self.selections
        if page.blocks:
            controls = CONTROLS[page.key](document, selections) if page.key in CONTROLS else None
            return SectionPage(page.blocks, selections, controls)
        if page.key == "edit":
            editor = EditorPage(document)
            editor.keep_wanted.connect(self._keep)
            return editor
        if page.key == "versions":
            versions = VersionsPage(document)
            versions.form.edit_wanted.connect(self._edit)
            return versions
        return LayersPage(document, selections)

    def _edit(self) -> None:
        self.show_tab("edit")

    def _keep(self) -> None:
        if isinstance(page := self.show_tab("versions"), VersionsPage):
            page.keep_shown()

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
        self._banner.setVisible(bool(self.banner.text()))
