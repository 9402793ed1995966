"""Two or three protocols side by side."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtWidgets import QWidget

from app.panels.common.labels import PlainLabel
from app.panels.common.layout import column, hairline, row
from app.panels.inputs.entries import Combo
from app.panels.results.section_view import BlockColumn
from app.state.document import Document
from engine.analysis.versions import comparable
from engine.model.analysis import Analysis, Result
from engine.model.messages import Progress
from engine.model.versions import Version
from engine.presentation.blocks import Block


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
