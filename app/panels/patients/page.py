"""The In use tab: a study's protocol, or a saved one, on new patients."""

from pathlib import Path

from PySide6.QtGui import QFocusEvent, QShowEvent
from PySide6.QtWidgets import QStackedWidget, QTabBar, QWidget

from app.panels.common import prompts
from app.panels.common.layout import Hint, Message, PlainLabel, button, column, hairline, led_row, row, tab_into
from app.panels.inputs.entries import Combo
from app.panels.patients.many_patients import ManyPatients
from app.panels.patients.one_patient import OnePatient
from app.state.document import Document
from engine.analysis.versions import usable_protocols
from engine.files.protocol import load_protocol
from engine.model.messages import InputError
from engine.model.versions import SharedProtocol
from engine.presentation.answer.alarms import alarm_refusal
from engine.presentation.use.patients import protocol_text

ONE, TABLE, AUDIT = range(3)
OUTDATED = "This is the protocol of the last run. The inputs have changed since."


class InUsePage(QWidget):
    """It follows the study's protocol, until a version or a protocol file is chosen."""

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self._shared: SharedProtocol | None = None
        self._usable: list[tuple[str, SharedProtocol]] = []
        self._listed_for: tuple[object, object] = (None, None)  # the analysis and the review behind `_usable`
        self._chosen = ""  # the name of one of those, once the user has picked it
        self._from_file = False
        self.name, self.about, self.message = PlainLabel(bold=True, scale=1.14), Hint(), Message()
        self.choice = Combo()
        self.choice.setAccessibleName("This study's protocols")
        self.choice.setPlaceholderText("This study's protocols")
        self.choice.setMinimumWidth(220)
        self.open_protocol = button("Open a protocol file…", self._choose_file)
        self.accept_alarms = button("Accept the alarms, and use it", self._accept)
        self._offered: tuple[SharedProtocol | None, str] = (None, "")
        self._accepted: SharedProtocol | None = None
        self.one, self.many = OnePatient(), ManyPatients(document)
        self.tabs, self._stack = QTabBar(drawBase=False, expanding=False), QStackedWidget()
        self._lay_out()
        self._use(None, "")
        self.choice.activated.connect(self._choose)
        self.tabs.currentChanged.connect(self._turn)
        document.changed.connect(self._follow_study)

    def _lay_out(self) -> None:
        self.tabs.setProperty("pages", True)
        for title in ("One patient", "A table of patients", "Audit"):
            self.tabs.addTab(title)
        self._stack.addWidget(self.one)
        self._stack.addWidget(self.many)
        top = column(led_row(column(self.name, self.about, spacing=2), self.choice, self.open_protocol), self.message)
        top.addLayout(row(self.accept_alarms, None))
        top.setContentsMargins(14, 8, 8, 0)
        layout = column(top, row(self.tabs, None), hairline(), self._stack, spacing=0)
        layout.setStretchFactor(self._stack, 1)
        self.setLayout(layout)

    def open(self, path: Path) -> None:
        """Use the protocol in this file, or say why it cannot be read."""
        self._document.input_paths.add(path)
        try:
            self._use(load_protocol(path), path.name)
        except InputError as refusal:
            self.message.say(str(refusal), "error")
        else:
            self._from_file = True
            self.choice.setCurrentIndex(-1)

    def showEvent(self, event: QShowEvent) -> None:
        self._follow_study()

    def focusInEvent(self, event: QFocusEvent) -> None:
        """Not by a focus proxy, which would make the Tab key skip the choice of protocol and of page."""
        fields = self.one.fields.values() if self.one.isVisible() else ()
        (next(iter(fields), self.tabs) if self._shared else self.open_protocol).setFocus()

    def _turn(self, place: int) -> None:
        self._stack.setCurrentWidget(self.one if place == ONE else self.many)
        self.many.turn(to_audit=place == AUDIT)

    def _follow_study(self) -> None:
        if not self.isVisible():
            return
        document = self._document
        analysis, review = document.finished_analysis, document.study.review
        if self._listed_for[0] is not analysis or self._listed_for[1] is not review:
            self._listed_for, self._usable = (analysis, review), list(usable_protocols(review, analysis))
        names = [name for name, _ in self._usable]
        place = None if self._from_file or not names else names.index(self._chosen) if self._chosen in names else 0
        self.choice.offer([(name, at) for at, name in enumerate(names)], place)
        self.choice.setVisible(bool(names))
        if place is not None:
            self._use(self._usable[place][1], names[place])
            if place == 0 and self._shared and analysis and not (document.fresh or analysis.shown_version):
                self.message.say(OUTDATED, "warning")
        elif self._offered[0] and not self._from_file:
            self._use(None, "")

    def _choose(self, place: int) -> None:
        self._chosen, self._from_file = self._usable[place][0], False
        self._follow_study()

    def _choose_file(self) -> None:
        if path := prompts.file_to_open(self, "Open a protocol", "Protocols (*.json);;All files (*)"):
            self.open(path)

    def _accept(self) -> None:
        self._accepted = self._offered[0]
        self._use(*self._offered)

    def _use(self, shared: SharedProtocol | None, name: str) -> None:
        """A protocol with an alarm is named, but decides for nobody until it is approved or its alarms are accepted."""
        self._offered = shared, name
        self.name.setText(name or "No protocol yet")
        self.about.setText(protocol_text(shared) if shared else "Open a protocol file, or run an analysis first.")
        refusal = alarm_refusal(shared) if shared and shared != self._accepted else ""
        self.message.say(refusal, "error")
        self.accept_alarms.setVisible(bool(refusal))
        shared = None if refusal else shared
        for part in (self.tabs, self._stack):
            part.setEnabled(shared is not None)
        for shown in (self.one, self.many):  # an earlier protocol's answers must not stand under this one's name
            shown.setVisible(not refusal and shown is self._stack.currentWidget())
        before, self._shared = self._shared, shared
        if shared and shared != before:
            self.one.use(shared)
            self.many.use(shared)
            tab_into(self.tabs, self.one)
