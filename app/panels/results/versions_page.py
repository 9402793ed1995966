"""The study's versions: their table, the selected one's form, and a comparison."""

from collections.abc import Callable, Sequence
from datetime import date
from functools import partial

from PySide6.QtCore import QDate, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QDateEdit, QWidget

from app.panels.common import prompts
from app.panels.common.layout import (
    Hint,
    Message,
    PlainLabel,
    button,
    column,
    form,
    hairline,
    panel,
    row,
    scrolling,
    tooltip,
)
from app.panels.inputs.entries import Combo, Entry
from app.panels.results.block_views import BlockColumn, SectionView, Selections
from app.panels.results.controls import may_review
from app.panels.results.step_form import Field
from app.state.document import Document
from engine.analysis import versions
from engine.analysis.versions import comparable, free_name, with_shown_kept
from engine.model.analysis import Analysis, Result
from engine.model.messages import InputError, Progress
from engine.model.study import Review
from engine.model.versions import Version
from engine.presentation.blocks import Block
from engine.presentation.versions.comparing import VERSIONS, ApprovalTerms, approval_terms, version_blocks
from engine.presentation.versions.naming import locked_text

# One version's name, note and approval, and what can be done with it.

APPROVE_ANYWAY = "Approve against the advice"


class VersionForm(Entry):
    edit_wanted = Signal()

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self._version: Version | None = None
        self.name, self.note, self.by = Field(), Field(empty="why it was made"), Field(empty="a person or committee")
        self.use, self.copy = button("Use", self._use), button("Edit a copy", self._copy)
        self.export, self.delete = button("Export…", self._export), button("Delete", self._delete)
        self.use.setToolTip(tooltip("Show, export and apply this version, in place of the present protocol."))
        self.export.setToolTip(tooltip("Write its bedside card, protocol file and hand-over, whatever is in use."))
        self.on = QDateEdit(QDate.currentDate())
        self.on.setDisplayFormat("yyyy-MM-dd")
        self.approve = button("Approve and lock", self._approve)
        self._approval = panel(column(form(("Approved by", self.by), ("On", self.on)), row(self.approve, None)))
        self.locked, self.refusal = Hint(), Message()
        fields = form(("Name", self.name), ("Note", self.note))
        actions = row(self.use, self.copy), row(self.export, self.delete)
        self.setLayout(
            column(hairline(), 2, fields, *actions, 2, hairline(), 2, self._approval, self.locked, self.refusal)
        )
        self.name.typed.connect(self.confirm)
        self.note.typed.connect(self.confirm)

    def show_version(self, version: Version) -> None:
        if version is not self._version:
            if self._version is None or self._version.shared is not version.shared:
                self.by.clear()
            self._version = version
            self.revert()
        review, is_open = self._document.study.review, version.approval is None
        in_use = review.version == version.name and review.edited is None
        self.use.setEnabled(may_review(self._document) and not in_use)
        self.copy.setEnabled(may_review(self._document))
        for widget in (self.name, self.note, self.delete):
            widget.setEnabled(is_open)
        self._approval.setVisible(is_open)
        self.locked.setVisible(not is_open)
        self.locked.setText(locked_text(version))

    def revert(self) -> None:
        if version := self._version:
            self.name.setText(version.name)
            self.note.setText(version.note)
            self.note.setCursorPosition(0)
            self.refusal.say("")

    def confirm(self) -> None:
        version, name, note = self._version, self.name.text(), self.note.text()
        if version and (name, note) != (version.name, version.note):
            self._change("the version's name or note", versions.described, name, note)

    def _change(self, label: str, change: Callable[..., Review], *arguments: object) -> None:
        if self._version is None:
            return
        try:
            review = change(self._document.study.review, self._version.name, *arguments)
        except InputError as refusal:
            self.revert()
            self.refusal.say(str(refusal))
        else:
            self._document.edit(label, review=review)

    def _approve(self) -> None:
        self.confirm()
        on = date(self.on.date().year(), self.on.date().month(), self.on.date().day())
        document, version, by = self._document, self._version, self.by.text()
        if version is None or (analysis := document.finished_analysis) is None:
            return
        table = document.table if may_review(document) else None

        def judge(progress: Progress) -> ApprovalTerms:
            versions.check_approval(version, by, on)
            return approval_terms(analysis, table, version)

        def record(terms: ApprovalTerms) -> None:
            if version is not self._version:
                return
            if (
                not terms.question
                or prompts.ask(self, "Approve and lock", terms.question, APPROVE_ANYWAY, "Cancel") == APPROVE_ANYWAY
            ):
                self._change("the approval", versions.approved, by, on, terms.promise, terms.against)

        document.submit("approve", "Judging the version", judge, record, lambda refusal: self.refusal.say(str(refusal)))

    def _delete(self) -> None:
        self._change("deleting the version", versions.without_version)

    def _use(self) -> bool:
        from engine.analysis.kept import check_scorable

        self.confirm()
        if self._version is None or (analysis := self._document.analysis) is None:
            return False
        try:
            check_scorable(self._version, analysis)
        except InputError as refusal:
            self.refusal.say(f"{refusal} You can still export it, and apply it to new patients.")
            return False
        self._document.choose("the choice of version", version=self._version.name)
        return True

    def _copy(self) -> None:
        if self._use():
            self.edit_wanted.emit()

    def _export(self) -> None:
        self.confirm()
        self._document.export_wanted.emit(self._version)


# Two or three protocols side by side.


class Comparison(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self._wanted: list[str] = []  # once the user has chosen
        self.sides, self.view = (Combo(), Combo(), Combo()), BlockColumn()
        top = row()
        for word, place, side in zip(("", "with", "and"), ("First", "Second", "Third"), self.sides, strict=True):
            side.setAccessibleName(f"{place} protocol to compare")
            side.activated.connect(self._choose)
            if word:
                top.addWidget(PlainLabel(word, wrap=False))
            top.addWidget(side, 1)
        self.setLayout(column(hairline(), PlainLabel("Compare", scale=1.1), top, self.view, spacing=12))
        document.opened.connect(self._wanted.clear)
        document.inputs_changed.connect(self._follow_versions)

    def show_analysis(self, analysis: Analysis) -> None:
        offered = comparable(self._document.study.review, analysis)
        choices = [(name, key) for key, (name, _) in offered.items()]
        known = self._wanted and all(key in offered for key in self._wanted if key)
        keys = self._wanted if known else [*list(offered)[:2], "", ""][:3]
        for side, key in zip(self.sides, keys, strict=True):
            side.offer(choices if side is self.sides[0] else [*choices, ("nothing", "")], key)
        chosen = [offered[key] for key in dict.fromkeys(keys) if key]
        self._document.submit("compare", "", partial(_compared, analysis, chosen), self.view.show_blocks)

    def _choose(self) -> None:
        self._wanted[:] = [side.value for side in self.sides]
        self._follow_versions()

    def _follow_versions(self) -> None:
        if self.isVisible() and (analysis := self._document.analysis):
            self.show_analysis(analysis)


def _compared(
    analysis: Analysis, chosen: Sequence[tuple[str, Result | Version]], progress: Progress
) -> tuple[Block, ...]:
    from engine.analysis.kept import sides
    from engine.presentation.versions.comparing import side_by_side_blocks

    return side_by_side_blocks(analysis, sides(analysis, chosen, progress))


# The page.

FORM_WIDTH = 290


def may_keep(document: Document) -> bool:
    """Whether there is a protocol on show that can be kept as a new version.

    Results for earlier inputs may be kept too: the next run would replace them.
    """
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
