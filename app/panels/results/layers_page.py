"""The Layers tab: a protocol's tree of groups beside its cost plots, then their picture, patients and tables."""

from functools import partial

from PySide6.QtCore import QEvent, QPoint
from PySide6.QtGui import QResizeEvent, QShowEvent
from PySide6.QtWidgets import QRadioButton, QToolTip, QWidget

from app.forms.costs import stated_costs
from app.panels.common.layout import Hint, PlainLabel, column, led_row, panel, row, tab_into, tooltip
from app.panels.results.block_views import BlockColumn, Selections, Sheet
from app.panels.results.controls import LayerControls
from app.panels.results.group_tree import GroupTree
from app.state.document import Document
from engine.analysis.refits import refit_layers
from engine.model.analysis import Analysis
from engine.model.messages import InputError
from engine.presentation.answer.summary import headline
from engine.presentation.layers.costs import (
    LAYER_METHOD,
    RECOMMENDED,
    LayerView,
    layer_headline,
    layer_lead,
    layer_view,
    shown_layer,
)

HEIGHT, LOW_HEIGHT = 304, 228  # of the tree and of each plot; the second on a page that is lower than LOW_PAGE
LOW_PAGE = 480
REFIT = "layers"  # the key of the job
SPACE = "Each layer is one more test. It splits the patients who are still undecided into finer groups."
PICTURE = "The same groups, each as wide as its patients"
REFITTED = "Unlike the other results, this already follows your latest costs and penalty."


class LayersPage(QWidget):
    """The tree holds the selected group, and `selections` the selected layer. The picture follows both."""

    def __init__(self, document: Document, selections: Selections) -> None:
        from app.drawing.space_plot import SpacePlot  # pyqtgraph is slow to load, and the window opens without it

        super().__init__()
        self._document, self._selections = document, selections
        self._analysis: Analysis | None = None
        self._refitted: Analysis | None = None  # its layer method, at costs or options that were changed since
        self._asked: object = None  # those costs and options
        self._view: LayerView | None = None
        self.in_use, self.method = QRadioButton("The protocol in use"), QRadioButton("The paper's layer method")
        self.controls = LayerControls(document, selections)
        self.headline, self.lead = PlainLabel(scale=1.14), Hint()
        self.groups, self.picture = GroupTree(self), SpacePlot()
        self.plots, self.tables = BlockColumn(selections, paired=False), BlockColumn(selections)
        self._lay_out()
        self.in_use.setChecked(True)
        self.method.toggled.connect(self._switch)
        self.picture.picked.connect(self._pick)
        self.picture.hovered.connect(self._hover)
        self.picture.hinted.connect(self._hint)
        self.groups.picked.connect(self._follow_group)
        self.groups.hovered.connect(self._hover_group)
        self.groups.traced.connect(self.picture.trace)
        selections.changed.connect(self._follow_layer)
        selections.hovered.connect(self._follow_hover)
        document.opened.connect(self._start)
        document.inputs_changed.connect(self._follow_costs)

    def _lay_out(self) -> None:
        groups = self.groups
        self.in_use.setMinimumHeight(self.controls.sizeHint().height())  # so that nothing moves when those are shown
        top = column(
            row(self.in_use, self.method, None, self.controls, spacing=14), self.headline, self.lead, spacing=4
        )
        title = led_row(PlainLabel("Multi-granularity space", bold=True), groups.deeper, groups.fold)
        tree = column(title, Hint(SPACE), groups.tree, spacing=4)
        picture = column(PlainLabel(PICTURE, bold=True), self.picture, spacing=0)
        space = column(tree, picture, column(groups.caption, groups.patients, spacing=4), spacing=12)
        space.setStretch(2, 1)
        halves = row(panel(space), column(self.plots, None), spacing=18)
        halves.setStretch(0, 58)
        halves.setStretch(1, 42)
        self.sheet = Sheet(top, halves, self.tables)
        self.setLayout(column(self.sheet))

    @property
    def key(self) -> str:
        return LAYER_METHOD if self.method.isChecked() else RECOMMENDED

    def show_analysis(self, analysis: Analysis) -> None:
        self._analysis, self._refitted, self._asked = analysis, None, None
        self._document.worker.cancel(REFIT)
        self.method.setEnabled(analysis.layering is not None)
        self.method.setToolTip(tooltip("" if analysis.layering else layer_lead(analysis)))
        if analysis.layering is None and self.method.isChecked():
            self.in_use.setChecked(True)
        else:
            self._switch()

    def resizeEvent(self, event: QResizeEvent) -> None:
        height = LOW_HEIGHT if self.height() < LOW_PAGE else HEIGHT
        self.groups.tree.setFixedHeight(height)
        self.plots.set_plot_height(height)

    def showEvent(self, event: QShowEvent) -> None:
        self._follow_costs()

    def _start(self) -> None:
        self._analysis = self._refitted = None
        self.in_use.setChecked(True)

    def _switch(self) -> None:
        self._load()
        self._follow_costs()

    def _follow_costs(self) -> None:
        """The layer method alone is quick to learn, so it follows a change of costs without waiting for a run."""
        document, analysis = self._document, self._analysis
        if analysis is None or self.key != LAYER_METHOD or not self.isVisible():
            return
        study, learned = document.study, (analysis.study.verdict_costs, analysis.study.layer_options)
        costs = study.verdict_costs if study.cost_matrix or stated_costs(study) else learned[0]
        options = study.layer_options
        try:
            costs.check()
        except InputError:
            return
        if (costs, options) == (self._asked or learned) or costs.differential != analysis.differential:
            return
        self._asked = costs, options
        if self._asked == learned:
            document.worker.cancel(REFIT)
            self._take_refit(None)
        else:
            document.submit(REFIT, "", partial(refit_layers, analysis, costs, options), self._take_refit)

    def _take_refit(self, refitted: Analysis | None) -> None:
        self._refitted = refitted
        self._load()

    def _load(self) -> None:
        if self._analysis is None:
            return
        analysis, is_method = self._analysis, self.key == LAYER_METHOD
        news = ""
        if is_method and (refitted := self._refitted):
            analysis, news = (refitted, REFITTED) if refitted.layering else (analysis, layer_lead(refitted))
        self._view = view = layer_view(analysis, self.key, self.groups.model.tree)
        layering = analysis.layering if is_method else None
        self.controls.setVisible(is_method)
        self.headline.setText(layer_headline(analysis, layering) if layering else headline(analysis))
        self.lead.setText(f"{view.lead} {news}".strip())
        self.lead.setVisible(bool(self.lead.text()))
        layer, chosen = self._selections.row(self.key), shown_layer(analysis, layering) if layering else None
        if chosen and (layer is None or chosen != self.groups.model.chosen):
            layer = chosen - 1
        self.picture.show_space(view.space)
        self.groups.show_tree(view.space.tree, chosen)
        self.plots.show_blocks(view.charts)
        self.tables.show_blocks(view.grids)
        if layer is not None and layer < view.space.layers:
            self._pick(layer + 1, None)
        for part in (self.tables, self.plots):
            tab_into(self.groups.patients, part)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange and self._view:
            self.picture.follow_theme()

    def _pick(self, layer: int, group: int | None) -> None:
        """A layer alone selects the group in it that is nearest of kin to the one selected before."""
        if self._view is None:
            return
        if group is None:
            current = self.groups.current
            group = self._view.space.related(layer, current.group if current else None)
        if group is not None:
            self.groups.select(group)
        self._settle(layer, group)

    def _follow_group(self, group: int) -> None:
        if tree := self.groups.model.tree:
            self._settle(tree.node(group).layer, group)

    def _settle(self, layer: int, group: int | None) -> None:
        self.picture.select(layer, group)
        self._selections.select(self.key, layer - 1 if layer else None)

    def _follow_layer(self, name: str) -> None:
        place = self._selections.row(name)
        if name == self.key and place is not None and self.picture.selected[0] != place + 1 < self.picture.rows:
            self._pick(place + 1, None)

    def _hover(self, layer: int | None, group: int | None) -> None:
        self._selections.hovered.emit(self.key, layer - 1 if layer else None)
        self.picture.hover(layer, group)
        self.groups.hover(group)

    def _hover_group(self, group: int | None) -> None:
        tree = self.groups.model.tree
        self._hover(tree.node(group).layer if tree and group is not None else None, group)

    def _follow_hover(self, name: str, place: int | None) -> None:
        layer = None if place is None else place + 1
        if name == self.key and layer != self.picture.pointed[0]:
            self.picture.hover(layer, None)

    def _hint(self, text: str, place: QPoint) -> None:
        QToolTip.showText(place, tooltip(text), self.picture)
