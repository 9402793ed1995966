"""Who the patients are, and how their diagnoses are known, beside the count from the file to the analysis."""

from PySide6.QtWidgets import QHeaderView, QWidget

from app.forms import fields as typed
from app.panels.common.layout import column, panel, row, scrolling
from app.panels.common.tables import TableView, TextModel
from app.panels.inputs.conditions import uses
from app.panels.inputs.entries import TextEntry
from app.panels.inputs.options.section import topic
from app.state.data_summary import DataSummariser
from app.state.document import Document, setting_at

FLOW_WIDTH = 270
VERIFIED = (
    "Often only the worrying patients get the definitive test, and the rest are written down as healthy. The cases "
    "among them are never found, so every protocol looks more sensitive than it is, and nothing in the file shows "
    "that. If so, say who was really checked: only their outcomes are then believed, and they are weighted to stand "
    "for the others."
)


class Patients(QWidget):
    def __init__(self, document: Document, summariser: DataSummariser) -> None:
        super().__init__()
        self._summariser = summariser
        self.standard = TextEntry(
            setting_at(document, "review.style.reference_standard", "how the diagnosis was established"),
            typed.TEXT,
            empty="such as: biopsy, or follow-up for 30 days",
            width=0,
        )
        self.verified, self.eligible = uses.verification(document), uses.eligibility(document)
        questions = column(
            topic("How was the diagnosis established?", "The report quotes your answer.", self.standard),
            topic("Whose diagnosis was really checked?", VERIFIED, self.verified),
            topic(
                "Who is the protocol for?",
                "Other patients are left out and counted, as are those for whom a blank leaves it unknown.",
                self.eligible,
            ),
            None,
            spacing=14,
        )
        questions.setContentsMargins(0, 0, 8, 0)
        self.flow, view = TextModel(self), TableView()
        self.flow.set_rows(("Step", "Rows"), [], (1,))
        view.setModel(self.flow)
        view.setProperty("roomy", True)
        view.setAccessibleName("Patient flow")
        view.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        view.horizontalHeader().setSectionResizeMode(1, QHeaderView.ResizeMode.ResizeToContents)
        flow = topic("Patient flow", "From the file to the analysis.", view)
        flow.setMaximumWidth(FLOW_WIDTH)
        layout = row(scrolling(panel(questions)), flow, spacing=16)
        layout.setContentsMargins(0, 8, 0, 0)
        layout.setStretch(0, 2)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        self.setFocusProxy(self.standard)
        summariser.changed.connect(self._follow)
        self._follow()

    def _follow(self) -> None:
        summary = self._summariser.summary
        last = len(summary.flow) - 1
        rows = [
            (label, f"−{count:,}" if 0 < position < last else f"{count:,}")
            for position, (label, count) in enumerate(summary.flow)
        ]
        rows += [(f"    {side}", f"{count:,}") for side, count in summary.analysed]
        self.flow.set_rows(("Step", "Rows"), rows, (1,))
