"""The choices that are made above a tab's figures."""

from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QCheckBox, QWidget

from app.panels.common.layout import Hint, button, row, tooltip
from app.panels.results.block_views import Selections
from app.state.document import Document
from engine.model.analysis import Analysis
from engine.model.messages import Progress
from engine.model.sweeps import Alternative, WhatIf
from engine.presentation.evidence.comparison import MENU, offers
from engine.presentation.layers.costs import PENALTY


def may_review(document: Document) -> bool:
    """Whether the results on show can be revised without a run."""
    return document.analysis is not None and not document.stale and not document.running


class LayerControls(QWidget):
    def __init__(self, document: Document, selections: Selections) -> None:
        super().__init__()
        self._document, self._selections = document, selections
        self.penalty = QCheckBox("Use the penalty")
        self.penalty.setToolTip(tooltip(PENALTY))
        self.use, self.back = button("Use this layer", self._use), button("Undo the pick", self._go_back)
        self.back.setToolTip("Go back to the recommended protocol.")
        self.use.setToolTip(tooltip("Use the layer method, stopped at the layer that is selected."))
        self.setLayout(row(self.penalty, self.back, self.use))
        self.penalty.clicked.connect(self._switch)
        document.changed.connect(self._refresh)
        selections.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        study, analysis, place = self._document.study, self._document.analysis, self._selections.row("layer")
        known = bool(analysis and analysis.layering and place is not None and place < len(analysis.layering.layers))
        in_use = place is not None and study.review.layer == place + 1
        in_use = in_use and not (study.review.edited or study.review.version)
        self.penalty.setEnabled(bool(analysis and analysis.layering))
        self.penalty.setChecked(study.layer_options.penalty)
        self.use.setEnabled(known and not in_use and may_review(self._document))
        self.back.setVisible(study.review.layer is not None)

    def _switch(self, penalty: bool) -> None:
        self._document.edit("the penalty", layer_options=replace(self._document.study.layer_options, penalty=penalty))

    def _use(self) -> None:
        if (place := self._selections.row("layer")) is not None:
            self._document.choose("the choice of layer", layer=place + 1)

    def _go_back(self) -> None:
        self._document.choose("the choice of layer")


class MenuControls(Hint):
    """The menu's selection is the protocol in use."""

    def __init__(self, document: Document, selections: Selections) -> None:
        super().__init__()
        self._document, self._selections = document, selections
        document.changed.connect(self._refresh)
        selections.changed.connect(self._pick)
        self._refresh()

    def _picks(self) -> list[tuple[str, ...]]:
        return [offer.picks for offer in offers(self._document.analysis)] if self._document.analysis else []

    def _in_use(self) -> int | None:
        study = self._document.study
        if replace(study.review, pick="").is_chosen:
            return None
        return next(
            (row for row, picks in enumerate(self._picks()) if (study.review.pick or study.method) in picks), None
        )

    def _refresh(self) -> None:
        several = len(self._picks()) > 1
        picking = " Click one there or in its plot to use it, with no new run."
        self.setText(f"The first table has the protocols that cost about as little as the cheapest.{picking * several}")
        self._selections.select(MENU, self._in_use())

    def _pick(self, name: str) -> None:
        place = self._selections.row(MENU)
        if name == MENU and place is not None and place != self._in_use():
            if may_review(self._document):
                self._document.choose("the choice of protocol", pick=self._picks()[place][0] if place else "")
            self._refresh()


class WhatIfControls(QWidget):
    def __init__(self, document: Document, selections: Selections) -> None:
        super().__init__()
        self._document, self._selections = document, selections
        self.explore = button("Explore other protocols", self._explore, primary=True)
        self.use, self.back = button("Use this protocol", self._use), button("Back to the recommendation", self._back)
        self._hint = Hint()
        layout = row(self.explore, self._hint, self.back, self.use)
        layout.setStretchFactor(self._hint, 1)
        self.setLayout(layout)
        for signal in (document.changed, document.worker.changed, selections.changed):
            signal.connect(self._refresh)
        self._refresh()

    def _alternative(self) -> Alternative | None:
        analysis, place = self._document.analysis, self._selections.row("alternative")
        alternatives = analysis.what_if.alternatives if analysis and analysis.what_if else ()
        return alternatives[place] if place is not None and place < len(alternatives) else None

    def _refresh(self) -> None:
        document, alternative = self._document, self._alternative()
        explored, edited = bool(document.analysis and document.analysis.what_if), document.study.review.edited
        self.explore.setVisible(not explored)
        self.explore.setEnabled(may_review(document) and not document.worker.has("what if"))
        self.use.setVisible(explored)
        self.use.setEnabled(alternative is not None and alternative.protocol != edited and may_review(document))
        self.back.setVisible(explored and edited is not None)
        self._hint.setText(
            "Select a protocol in the plot or the table."
            if explored
            else "Learns the protocol again under other costs and on resampled patients, in the background."
        )

    def _explore(self) -> None:
        if analysis := self._document.analysis:
            work, done = partial(_sweep, analysis), partial(self._keep, analysis)
            self._document.submit("what if", "Exploring other protocols", work, done)

    def _keep(self, explored: Analysis, what_if: WhatIf | None) -> None:
        """The analysis may have been revised meanwhile, or replaced by another run's."""
        analysis = self._document.finished_analysis
        if analysis and analysis.methods[0].paths is explored.methods[0].paths:
            self._document.take(replace(analysis, what_if=what_if))

    def _use(self) -> None:
        if alternative := self._alternative():
            self._document.choose("the choice of protocol", edited=alternative.protocol)

    def _back(self) -> None:
        self._document.choose("the choice of protocol")


def _sweep(analysis: Analysis, progress: Progress) -> WhatIf | None:
    from engine.analysis.what_if import explore

    return explore(analysis, progress).what_if
