"""The study's versions: a table, the selected one's protocol and form, and a comparison of any of them."""

from datetime import date

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from app.panels.common.labels import tooltip
from app.panels.common.layout import button, column, panel, row, scrolling
from app.panels.results.compare_page import Comparison
from app.panels.results.controls import may_review
from app.panels.results.section_view import SectionView
from app.panels.results.selection import Selections
from app.panels.results.version_form import VersionForm
from app.state.document import Document
from engine.analysis.versions import free_name, with_shown_kept
from engine.model.analysis import Analysis
from engine.presentation.versions.comparing import VERSIONS, version_blocks

FORM_WIDTH = 290


def may_keep(document: Document) -> bool:
    """Results for earlier inputs may be kept too: the next run would replace them."""
    analysis, review = document.analysis, document.study.review
    is_settled = analysis is not None and analysis.study.review == review and not document.running
    return is_settled and (review.edited is not None or not review.version)


class VersionsPage(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document, self._selections = document, Selections(self)
        self.keep = button("Keep as a version", self.keep_shown, primary=True)
        self.keep.setToolTip(tooltip("Keep the protocol that is in use, with its terms, whatever is run later."))
        self.back = button("Back to the recommendation", self._go_back)
        self.form, self.comparison = VersionForm(document), Comparison(document)
        self.view = SectionView(self._selections, self.comparison)
        self.compare = button("Compare protocols", self._show_comparison)
        left = scrolling(panel(column(self.keep, self.compare, self.back, 2, self.form, None, margin=12)))
        left.setFixedWidth(FORM_WIDTH)
        self.setLayout(row(left, self.view, spacing=0))
        self._selections.changed.connect(self._refresh)
        document.changed.connect(self._refresh)

    def show_analysis(self, analysis: Analysis) -> None:
        self._refresh()
        self.comparison.show_analysis(analysis)

    def _show_comparison(self) -> None:
        self.view.scroll_to(self.comparison)
        self.comparison.sides[0].setFocus()

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def keep_shown(self) -> None:
        document, review = self._document, self._document.study.review
        if (analysis := document.analysis) and may_keep(document):
            kept = with_shown_kept(review, analysis, free_name(review, "Version"), date.today())
            document.edit("keeping the version", review=kept)
            self.select(len(review.versions))
            self.form.name.setFocus()
            self.form.name.selectAll()

    def select(self, place: int) -> None:
        self._selections.select(VERSIONS, place)

    def _refresh(self) -> None:
        document, review, place = self._document, self._document.study.review, self._selections.row(VERSIONS)
        last = len(review.versions) - 1
        place = last if place is None else min(max(place, 0), last)
        self.keep.setEnabled(may_keep(document))
        self.back.setVisible(review.is_chosen)
        self.back.setEnabled(may_review(document))
        self.form.setVisible(place >= 0)
        self.form.setEnabled(place >= 0)
        if place >= 0:
            self.form.show_version(review.versions[place])
        if document.analysis and self.isVisible():
            self.view.show_blocks(version_blocks(document.analysis, review, place))
            self._selections.select(VERSIONS, place if place >= 0 else None)

    def _go_back(self) -> None:
        self._document.choose("the choice of protocol")
