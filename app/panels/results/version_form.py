"""One version's name, note and approval, and what can be done with it."""

from collections.abc import Callable
from datetime import date

from PySide6.QtCore import QDate, Signal
from PySide6.QtWidgets import QDateEdit

from app.panels.common import prompts
from app.panels.common.labels import Hint, Message, tooltip
from app.panels.common.layout import button, column, form, hairline, panel, row
from app.panels.inputs.entries import Entry
from app.panels.results.controls import may_review
from app.panels.results.step_form import Field
from app.state.document import Document
from engine.analysis import versions
from engine.model.messages import InputError, Progress
from engine.model.study import Review
from engine.model.versions import Version
from engine.presentation.versions.comparing import ApprovalTerms, approval_terms
from engine.presentation.versions.naming import locked_text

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
