"""The Layers tab: a protocol's space, above its tree and patients, its cost plots or its tables."""

from collections.abc import Sequence

from PySide6.QtCore import QEvent, QPoint, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QComboBox, QSplitter, QStackedWidget, QTabBar, QToolTip, QWidget

from app.drawing.space import LEAST_PITCH, MOST_PITCH
from app.panels.common.labels import Hint, tooltip
from app.panels.common.layout import column, panel, row, scrolling
from app.panels.results.block_views import PLOT_HEIGHT, ChartView
from app.panels.results.controls import LayerControls
from app.panels.results.section_view import SectionView
from app.panels.results.selection import Selections
from app.panels.results.tree_page import TreePage
from app.state.document import Document
from engine.model.analysis import Analysis
from engine.presentation.blocks import Block
from engine.presentation.layer_views import LAYER_METHOD, LayerView, layer_view, view_titles

DETAILS = ("Tree and patients", "Cost plots", "Tables")
PICTURE_SHARE = 0.56  # of the height, at most, until the user moves the divider
DETAILS_HEIGHT, ABOVE_PLOT, LEAST_PLOT = 255, 62, 125


class FittedPlots(SectionView):
    """Its first row of plots is seen whole, so that it can be read against the picture."""

    def show_blocks(self, blocks: Sequence[Block]) -> None:
        super().show_blocks(blocks)
        self._fit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit()

    def _fit(self) -> None:
        for view in self.views:
            if isinstance(view, ChartView):
                view.set_plot_height(min(max(self.height() - ABOVE_PLOT, LEAST_PLOT), PLOT_HEIGHT))


class LayersPage(QWidget):
    """The tree holds the selected group, and `selections` the selected layer. The picture follows both."""

    def __init__(self, document: Document, selections: Selections) -> None:
        from app.drawing.space_plot import SpacePlot  # pyqtgraph is slow to load, and the window opens without it

        super().__init__()
        self._selections = selections
        self._analysis: Analysis | None = None
        self._view: LayerView | None = None
        self._wanted, self._divided = LAYER_METHOD, False
        self.which = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.which.setAccessibleName("Protocol shown")
        self.controls, self.lead, self.picture = LayerControls(document, selections), Hint(), SpacePlot()
        self.details = QTabBar(drawBase=False, expanding=False)
        self.details.setAccessibleName("Details")
        self.details.setProperty("switcher", True)
        for title in DETAILS:
            self.details.addTab(title)
        self.groups, self.plots, self.tables = TreePage(), FittedPlots(selections), SectionView(selections)
        self._scroller, self._stack = scrolling(self.picture), QStackedWidget()
        self._halves = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False, handleWidth=4)
        self._lay_out()
        self.which.activated.connect(self._choose)
        self.details.currentChanged.connect(self._show_details)
        self._halves.splitterMoved.connect(self._keep_division)
        self.picture.picked.connect(self._pick)
        self.picture.hovered.connect(self._hover)
        self.picture.hinted.connect(self._hint)
        self.groups.picked.connect(self._follow_group)
        self.groups.hovered.connect(self._hover_group)
        self.groups.traced.connect(self.picture.trace)
        selections.changed.connect(self._follow_layer)
        selections.hovered.connect(self._follow_hover)

    def _lay_out(self) -> None:
        for page in (self.groups, self.plots, self.tables):
            self._stack.addWidget(page)
        self._halves.addWidget(self._scroller)
        self._halves.addWidget(panel(column(row(self.details, None, self.groups.tools), self._stack, spacing=2)))
        top = row(self.which, self.controls, None, spacing=14)
        top.setStretchFactor(self.controls, 1000)
        layout = column(top, self.lead, self._halves, spacing=6)
        layout.setContentsMargins(12, 8, 12, 8)
        layout.setStretchFactor(self._halves, 1)
        self.setLayout(layout)

    @property
    def key(self) -> str:
        return str(self.which.currentData())

    def show_analysis(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self.which.clear()
        for key, title in view_titles(analysis).items():
            self.which.addItem(title, key)
        self.which.setCurrentIndex(max(self.which.findData(self._wanted), 0))
        self._load()

    def _choose(self) -> None:
        self._wanted = self.key
        self._load()

    def _load(self) -> None:
        if self._analysis is None:
            return
        self._view = view = layer_view(self._analysis, self.key, self.groups.groups.tree)
        layer = self._selections.row(self.key)
        self.controls.setVisible(self.key == LAYER_METHOD)
        self.lead.setText(view.lead)
        self.lead.setVisible(bool(view.lead))
        self.picture.show_space(view.space)
        self.groups.show_tree(view.space.tree)
        if layer is not None and layer < view.space.layers:
            self._pick(layer + 1, None)
        self._show_details()
        self._divide()

    def _show_details(self) -> None:
        """Plots and tables are made only when they are looked at."""
        self._stack.setCurrentIndex(self.details.currentIndex())
        page = self._stack.currentWidget()
        self.groups.tools.setVisible(page is self.groups)
        if self._view and isinstance(page, SectionView):
            page.show_blocks(self._view.charts if page is self.plots else self._view.grids)

    def _keep_division(self) -> None:
        self._divided = True

    def _divide(self) -> None:
        if not self._divided:
            self.layout().activate()  # type: ignore[union-attr]
            room = self._halves.height() - self._halves.handleWidth()
            least, most = map(self.picture.height_at, (LEAST_PITCH, MOST_PITCH))
            height = min(max(room - DETAILS_HEIGHT, least), most, int(PICTURE_SHARE * room))
            self._halves.setSizes([height, room - height])

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._divide()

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
        if tree := self.groups.groups.tree:
            self._settle(tree.node(group).layer, group)

    def _settle(self, layer: int, group: int | None) -> None:
        self.picture.select(layer, group)
        self._scroller.ensureVisible(0, int(self.picture.frame.line(layer).center().y()), 0, 2 * MOST_PITCH)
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
        tree = self.groups.groups.tree
        self._hover(tree.node(group).layer if tree and group is not None else None, group)

    def _follow_hover(self, name: str, place: int | None) -> None:
        layer = None if place is None else place + 1
        if name == self.key and layer != self.picture.pointed[0]:
            self.picture.hover(layer, None)

    def _hint(self, text: str, place: QPoint) -> None:
        QToolTip.showText(place, tooltip(text), self.picture)
