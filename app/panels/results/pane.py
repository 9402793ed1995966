"""The right-hand side of the window: the answer in a sentence, and tabs with the evidence."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QStackedWidget, QTabBar, QWidget

from app.panels.common.labels import Message, PlainLabel, ShortLabel, caption, tooltip
from app.panels.common.layout import Part, button, column, hairline, panel, row, tab_into
from app.panels.results.compare_page import ComparePage
from app.panels.results.controls import MenuControls, WhatIfControls
from app.panels.results.editor import EditorPage
from app.panels.results.layers_page import LayersPage
from app.panels.results.section_view import SectionView
from app.panels.results.selection import Selections
from app.panels.results.versions_page import VersionsPage
from app.state.document import Document
from engine.model.analysis import Analysis
from engine.presentation.blocks import Block
from engine.presentation.sections import Page, Tab, tabs
from engine.presentation.summary import headline
from engine.presentation.versions import in_use_text

CONTROLS: dict[str, Callable[[Document, Selections], QWidget]] = {"menu": MenuControls, "what_if": WhatIfControls}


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


PageWidget = SectionPage | LayersPage | EditorPage | VersionsPage | ComparePage


def _bar(name: str, style: str) -> QTabBar:
    bar = QTabBar(drawBase=False, expanding=False, usesScrollButtons=True)
    bar.setAccessibleName(name)
    bar.setProperty(style, True)
    return bar


def _fill(bar: QTabBar, titles: list[str], current: int) -> None:
    bar.blockSignals(True)
    if list(map(caption, titles)) != [bar.tabText(place) for place in range(bar.count())]:
        while bar.count():
            bar.removeTab(0)
        for title in titles:
            bar.addTab(caption(title))
    bar.setCurrentIndex(current)
    bar.blockSignals(False)


class ResultsPane(QWidget):
    """A page is made when it is first looked at, and brought up to date only while it is on show."""

    def __init__(self, document: Document, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self._document = document
        self.selections = Selections(self)
        self.pages: dict[str, PageWidget] = {}
        self.tabs: tuple[Tab, ...] = ()
        self._up_to_date: set[str] = set()
        self._wanted: dict[int, str] = {}  # by tab, the page that the user last chose, which a preview may lack
        self._place = 0
        self._run: object = None
        self.headline, self.banner, self.in_use = PlainLabel(scale=1.14), Message("warning"), ShortLabel()
        self.in_use.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.run_again = button("Run again", document.run_wanted.emit)
        self.bar, self.switcher = _bar("Results", "pages"), _bar("Pages of this tab", "switcher")
        self._switching, self._stack = panel(column(self.switcher, hairline(), spacing=0)), QStackedWidget()
        self._lay_out()
        self.bar.currentChanged.connect(self._choose_tab)
        self.switcher.currentChanged.connect(self._choose_page)
        document.opened.connect(self._start_afresh)
        document.analysis_changed.connect(self._redraw)
        document.inputs_changed.connect(self._outdate_versions)
        document.changed.connect(self._announce)
        self._redraw()
        self._announce()

    def _lay_out(self) -> None:
        banner_row, tab_row = row(self.banner, self.run_again), row(self.bar, self.in_use, 14, spacing=0)
        banner_row.setStretchFactor(self.banner, 1)
        tab_row.setStretchFactor(self.in_use, 1)
        top = column(banner_row, self.headline)
        top.setContentsMargins(14, 12, 14, 4)
        layout = column(panel(top), tab_row, hairline(), self._switching, self._stack, spacing=0)
        layout.setStretchFactor(self._stack, 1)
        self.setLayout(layout)

    @property
    def keys(self) -> list[str]:
        """Of the pages of all tabs."""
        return [page.key for tab in self.tabs for page in tab.pages]

    def show_tab(self, key: str) -> PageWidget:
        self._place = next(place for place, tab in enumerate(self.tabs) if key in (own.key for own in tab.pages))
        self._wanted[self._place] = key
        self._show_current()
        return self.pages[key]

    def _start_afresh(self) -> None:
        self._wanted, self._place = {}, 0

    def _outdate_versions(self) -> None:
        """They change with the study, also where the analysis cannot follow."""
        self._up_to_date -= {"versions", "compare"}

    def _redraw(self) -> None:
        analysis = self._document.analysis
        self._up_to_date.clear()
        self._stack.setVisible(analysis is not None)
        self.headline.setText(headline(analysis) if analysis else "")
        self.in_use.say(in_use_text(analysis) if analysis else "")
        if self._run is not (run := analysis and analysis.cohort):
            self._run = run
            self.selections.clear()
        self.tabs = tabs(analysis) if analysis else ()
        self._show_current()

    def _choose_tab(self, place: int) -> None:
        self._place = place
        self._show_current()

    def _choose_page(self, place: int) -> None:
        self.show_tab(self.tabs[self._place].pages[place].key)

    def _show_current(self) -> None:
        _fill(self.bar, [tab.title for tab in self.tabs], self._place)
        for place, tab in enumerate(self.tabs):
            self.bar.setTabToolTip(place, tooltip(tab.question))
        pages = self.tabs[self._place].pages if self.tabs else ()
        place = next((at for at, own in enumerate(pages) if own.key == self._wanted.get(self._place)), 0)
        _fill(self.switcher, [page.title for page in pages], place)
        self._switching.setVisible(len(pages) > 1)
        if pages and (analysis := self._document.analysis):
            self._show_page(pages[place], analysis)

    def _show_page(self, page: Page, analysis: Analysis) -> None:
        if page.key not in self.pages:
            self.pages[page.key] = self._make_page(page)
            self._stack.addWidget(self.pages[page.key])
            tab_into(self.switcher, self.pages[page.key])
        widget = self.pages[page.key]
        self._stack.setCurrentWidget(widget)
        if page.key not in self._up_to_date:
            self._up_to_date.add(page.key)
            widget.show_analysis(analysis)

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
        return ComparePage(document) if page.key == "compare" else LayersPage(document, selections)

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
