"""Changing the protocol by hand, with the figures beside it."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from app.panels.common.layout import Hint, Message, PlainLabel, button, column, form, hairline, panel, row, scrolling
from app.panels.inputs.entries import Combo
from app.panels.results.block_views import SectionView
from app.panels.results.controls import may_review
from app.panels.results.step_form import Change, LimitsForm, StepForm
from app.panels.results.versions_page import may_keep
from app.state.document import Document
from engine.model.analysis import Analysis
from engine.model.cohort import Cohort
from engine.model.messages import InputError
from engine.model.protocol import Protocol
from engine.presentation.protocol.conditions import branches
from engine.presentation.versions.comparing import edit_blocks, round_text, step_title, way_to
from engine.protocols import editing

FORM_WIDTH = 330


class EditorPage(QWidget):
    keep_wanted = Signal()

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self._protocol: Protocol | None = None  # as the form shows it
        self._position = 0
        self.step, self._way, self.form, self.refusal = Combo(), Hint(), StepForm(), Message()
        self.remove = button("Remove this step", self._remove)
        self._existing = panel(column(form(("Step", self.step)), self._way, self.form, row(self.remove, None)))
        self.test, self.place, self.add = Combo(), Combo(), button("Add step", self._add)
        adding = column(
            PlainLabel("Order another test", bold=True),
            form(("Test", self.test), ("When", self.place)),
            row(self.add, None),
        )
        self.back = button("Drop the edits", self._go_back)
        self.keep = button("Keep as a version", self.keep_wanted.emit, primary=True)
        self.limits = LimitsForm()
        self._fields = panel(column(self._existing, 4, hairline(), self.limits, 4, hairline(), adding, None, margin=12))
        left = panel(
            column(scrolling(self._fields), column(self.refusal, row(self.keep, self.back), margin=10), spacing=0)
        )
        left.setFixedWidth(FORM_WIDTH)
        self.view = SectionView()
        self.setLayout(row(left, self.view, spacing=0))
        self.step.activated.connect(self._choose_step)
        self.form.changed.connect(self._apply)
        self.limits.changed.connect(self._apply)
        document.changed.connect(self._refresh)

    def show_analysis(self, analysis: Analysis) -> None:
        self.view.show_blocks(edit_blocks(analysis))
        self._refresh()

    def _refresh(self) -> None:
        """The form runs ahead of the analysis, so that quick edits build on each other."""
        analysis, edited = self._document.analysis, self._document.study.review.edited
        self._fields.setEnabled(may_review(self._document))
        self.back.setVisible(edited is not None)
        self.keep.setVisible(edited is not None)
        self.keep.setEnabled(may_keep(self._document))
        if analysis is None:
            return
        review = self._document.study.review
        ahead = edited or (review.version_named(review.version).protocol if review.version else None)
        protocol = analysis.protocol if ahead is None or self._document.fresh else ahead
        if protocol is not self._protocol:
            self._protocol = protocol
            tests = [(test.title, test.name) for test in analysis.cohort.tests]
            self.test.offer(tests, next((name for _, name in tests if name not in protocol.tests), tests[0][1]))
            self._show_step()
            self.limits.show_protocol(protocol)

    def _choose_step(self, position: int) -> None:
        self._position = position
        self._show_step()

    def _show_step(self) -> None:
        if (protocol := self._protocol) is None:
            return
        self.refusal.say("")
        self._existing.setVisible(bool(protocol.steps))
        places: list[tuple[str, int]] = [("First of all", -1)]
        if protocol.steps:
            self._position = position = min(self._position, len(protocol.steps) - 1)
            self.step.offer([(step_title(protocol, i), i) for i in range(len(protocol.steps))], position)
            self._way.setText(f"{round_text(protocol, position)} {way_to(protocol, position)}".strip())
            self.form.show_step(protocol, position)
            step = protocol.steps[position]
            ways = branches(step, protocol.measure(step.test), joined=False, differential=protocol.differential)
            places += [
                (f"After step {position + 1}, if {way.condition}", way.taken_by[0])
                for way in ways
                if way.taken_by[0] >= len(step.leads)
            ]
        self.place.offer(places, -1)

    def _apply(self, change: Change) -> None:
        analysis = self._document.analysis
        if analysis is None or self._protocol is None or not may_review(self._document):
            return
        try:
            changed = change(self._protocol, self._position, analysis.cohort)
        except InputError as refusal:
            self.refusal.say(str(refusal))
            return
        self.refusal.say("")
        if changed.identifier != self._protocol.identifier:
            self._document.edit_review("the protocol", edited=changed)

    def _remove(self) -> None:
        self._apply(editing.without_step)

    def _add(self) -> None:
        test, branch = self.test.value, self.place.value

        def change(protocol: Protocol, position: int, cohort: Cohort) -> Protocol:
            changed = editing.with_step_added(protocol, None if branch < 0 else position, branch, test, cohort)
            added = 0 if branch < 0 else changed.steps[position].routes[branch]
            self._position = added if isinstance(added, int) else position
            return changed

        self._apply(change)

    def _go_back(self) -> None:
        self._document.edit_review("dropping the edits", edited=None)
