"""The combined table as it would be, and what became of everything else."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QWidget

from app.panels.combine.draft import Draft
from app.panels.common.labels import Message, PlainLabel
from app.panels.common.layout import column
from app.panels.common.tables import TableView, TextModel
from app.panels.inputs.loader.notices import ICONS
from engine.combining.combine import Combined
from engine.presentation.combining import preview_grid, size_text
from engine.presentation.notices import message

WIDEST_COLUMN = 170


class Preview(QWidget):
    def __init__(self, draft: Draft) -> None:
        super().__init__()
        self._draft = draft
        self._shown: Combined | None = None
        self.title, self.refusal = PlainLabel("Reading the results…", bold=True, scale=1.15), Message("warning")
        self.model, self.view = TextModel(self), TableView()
        self.view.setProperty("roomy", True)
        self.view.setAccessibleName("The combined table")
        self.view.setModel(self.model)
        self.view.horizontalHeader().setMaximumSectionSize(WIDEST_COLUMN)
        self.view.horizontalHeader().setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.notices = QListWidget()
        self.notices.setWordWrap(True)
        self.notices.setSpacing(2)
        self.notices.setAccessibleName("What became of the rest")
        self.notices.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        layout = column(self.title, self.refusal, self.view, self.notices)
        layout.setStretchFactor(self.view, 5)
        layout.setStretchFactor(self.notices, 3)
        self.setLayout(layout)
        draft.changed.connect(self._follow)

    def _follow(self) -> None:
        combined = self._draft.combined
        unsettled = combined and any(test.units.unsettled for test in combined.kept)
        self.refusal.say(f"{self._draft.refusal} Do so under Tests." if unsettled else self._draft.refusal)
        if combined is None and self._draft.refusal:
            self.title.setText("No table yet")
        if combined is self._shown:
            return
        self._shown = combined
        self.notices.clear()
        if combined is None:
            self.model.set_rows((), ())
            return
        self.title.setText(size_text(combined))
        grid = preview_grid(combined)
        numeric = [at for at, heading in enumerate(grid.headings) if heading.numeric]
        self.model.set_rows([heading.label for heading in grid.headings], grid.rows, numeric)
        self.view.resizeColumnsToContents()
        for notice in sorted(combined.notices, key=lambda notice: notice.severity != "warning"):
            QListWidgetItem(self.style().standardIcon(ICONS[notice.severity]), message(notice), self.notices)
