"""Using the current recommendation, or a saved protocol, on new patients."""

from pathlib import Path

from PySide6.QtWidgets import QDialog, QTabWidget, QWidget

from app.panels.common import prompts
from app.panels.common.activity import Activity
from app.panels.common.labels import Hint, Message, PlainLabel
from app.panels.common.layout import button, column, row, size_to_screen, tab_into
from app.panels.inputs.entries import Combo
from app.panels.patients.many_patients import READING, ManyPatients
from app.panels.patients.one_patient import OnePatient
from app.state.document import Document
from engine.analysis.versions import usable_protocols
from engine.files.protocol import load_protocol
from engine.model.messages import InputError
from engine.model.versions import SharedProtocol
from engine.presentation.patients import protocol_text


class NewPatientsDialog(QDialog):
    """It keeps the protocol that it was given, whatever happens to the study meanwhile."""

    def __init__(self, document: Document, parent: QWidget | None = None, protocol_path: Path | None = None) -> None:
        super().__init__(parent)
        self._document = document
        self.setWindowTitle("New patients")
        size_to_screen(self, 1080, 680)
        self.name, self.about, self.message = PlainLabel("No protocol yet", bold=True, scale=1.1), Hint(), Message()
        self.about.setText("Open a protocol file, or run an analysis first.")
        analysis = document.finished_analysis
        self._usable = usable_protocols(document.study.review, analysis)
        self._outdated = self._usable[0][1] if analysis and not (document.fresh or analysis.shown_version) else None
        self.choice = Combo()
        self.choice.setAccessibleName("This study's protocols")
        self.choice.setPlaceholderText("This study's protocols")
        self.choice.setMinimumWidth(220)
        self.choice.offer([(name, at) for at, (name, _) in enumerate(self._usable)], 0 if self._usable else None)
        self.choice.activated.connect(self._use_chosen)
        self.open_protocol = button("Open a protocol file…", self._choose)
        self.one, self.many, self.tabs = OnePatient(), ManyPatients(document), QTabWidget()
        self.tabs.setEnabled(False)
        for part in (self.tabs, self.tabs.tabBar()):
            part.setProperty("pages", True)
        self.tabs.addTab(self.one, "&One patient")
        self.tabs.addTab(self.many, "A &table of patients")
        top = row(column(self.name, self.about, spacing=2), self.choice, self.open_protocol)
        top.setStretch(0, 1)
        bottom = row(Activity(document.worker), None, button("Close", self.reject))
        bottom.setStretch(0, 4)
        layout = column(top, self.message, self.tabs, bottom, spacing=10, margin=14)
        layout.setStretchFactor(self.tabs, 1)
        self.setLayout(layout)
        self.finished.connect(self._stop_reading)
        self.choice.setVisible(bool(self._usable))
        if protocol_path:
            self._open(protocol_path)
        elif self._usable:
            self._use_chosen()

    def _use_chosen(self) -> None:
        name, shared = self._usable[self.choice.value]
        self._use(shared, name)
        if shared is self._outdated:
            self.message.say("This is the protocol of the last run. The inputs have changed since.", "warning")

    def _choose(self) -> None:
        if path := prompts.file_to_open(self, "Open a protocol", "Protocols (*.json);;All files (*)"):
            self._open(path)

    def _open(self, path: Path) -> None:
        self._document.input_paths.add(path)
        try:
            self._use(load_protocol(path), path.name)
            self.choice.setCurrentIndex(-1)
        except InputError as refusal:
            self.message.say(str(refusal), "error")

    def _use(self, shared: SharedProtocol, name: str) -> None:
        self.name.setText(name)
        self.about.setText(protocol_text(shared))
        self.message.say("")
        self.tabs.setEnabled(True)
        self.one.use(shared)
        self.many.use(shared)
        tab_into(self.tabs.tabBar(), self.one)
        if self.tabs.currentWidget() is self.one and self.one.fields:
            next(iter(self.one.fields.values())).setFocus()

    def _stop_reading(self) -> None:
        self._document.worker.cancel(READING)
