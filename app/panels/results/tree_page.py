"""A protocol's groups of patients, layer by layer, and the patients of the selected group."""

from collections import deque

from PySide6.QtCore import QModelIndex, Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QComboBox, QHeaderView, QSplitter, QTreeView, QWidget

from app.panels.common.labels import Hint, PlainLabel
from app.panels.common.layout import button, column, panel, row
from app.panels.common.tables import TableView, add_command, copy_rows
from app.panels.results.grid_table import GridModel, Padded
from app.panels.results.selection import Selections
from app.panels.results.tree_model import TreeModel
from engine.model.analysis import Analysis
from engine.model.protocol import Protocol
from engine.presentation.nodes import NodeTree

INDENTED = 280  # pixels, that the deepest group should not be pushed past
MOST_OPENED = 200  # groups at one press, so that the window never stalls


class TreePage(QWidget):
    def __init__(self, selections: Selections) -> None:
        super().__init__()
        self._selections = selections
        self._analysis: Analysis | None = None
        self._shown: Protocol | None = None
        self._to_open: deque[QModelIndex] = deque()  # groups with branches, layer by layer
        self.which = QComboBox()
        self.which.setAccessibleName("Protocol shown")
        self.which.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.groups, self.tree = TreeModel(self), QTreeView()
        self._set_up_tree()
        self.listed, self.patients = GridModel(self), TableView()
        self.patients.setModel(self.listed)
        self.patients.setItemDelegate(Padded(self.patients))
        self.patients.setAccessibleName("Patients of the selected group")
        self._caption, self.status = PlainLabel(bold=True), Hint()
        self.deeper, self.fold = button("Open next layer", self._open_next), button("Close all", self._close_all)
        halves = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False, handleWidth=10)
        halves.addWidget(self.tree)
        halves.addWidget(panel(column(self._caption, self.patients, spacing=4)))
        halves.setSizes([600, 300])
        top = row(self.which, self.status, self.deeper, self.fold)
        top.setStretchFactor(self.status, 1)
        layout = column(top, halves, margin=12)
        layout.setStretchFactor(halves, 1)
        self.setLayout(layout)
        self.which.activated.connect(self._load)
        selections.changed.connect(self._follow)

    def _set_up_tree(self) -> None:
        self.tree.setModel(self.groups)
        self.tree.setAccessibleName("Groups of patients")
        self.tree.setItemDelegate(Padded(self.tree))
        self.tree.setUniformRowHeights(True)
        self.tree.setAllColumnsShowFocus(True)
        header = self.tree.header()
        header.setStretchLastSection(False)
        header.setSectionsMovable(False)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        for place, width in enumerate((60, 84, 80, 260), 1):
            header.resizeSection(place, width)
        add_command(self.tree, "Copy the open groups", QKeySequence.StandardKey.Copy).triggered.connect(self._copy)
        self.tree.collapsed.connect(self._start_from_the_top)
        self.tree.selectionModel().currentChanged.connect(self._select)

    def show_analysis(self, analysis: Analysis) -> None:
        self._analysis, chosen = analysis, self.which.currentIndex()
        self.which.clear()
        self.which.addItem("Recommended protocol", "step")
        if analysis.layering:
            self.which.addItem("Layer method", "layer")
        self.which.setCurrentIndex(min(max(chosen, 0), self.which.count() - 1))
        self._load()

    def _load(self) -> None:
        if (analysis := self._analysis) is None:
            return
        layering = analysis.layering if self.which.currentData() == "layer" else None
        protocol = layering.protocol if layering else analysis.protocol
        if protocol is self._shown:
            return
        self._shown = protocol
        self.tree.setIndentation(min(max(INDENTED // (protocol.depth + 1), 7), 16))
        self.groups.set_tree(NodeTree(protocol, analysis.cohort))
        self._close_all()
        self._follow(self.which.currentData())

    def _copy(self) -> None:
        columns, index = range(self.groups.columnCount()), self.groups.index(0, 0)
        rows = [[self.groups.headerData(place, Qt.Orientation.Horizontal) for place in columns]]
        while index.isValid():
            rows.append([index.siblingAtColumn(place).data() for place in columns])
            index = self.tree.indexBelow(index)
        copy_rows(rows)

    def _close_all(self) -> None:
        root = self.groups.index(0, 0)
        self.tree.collapseAll()
        self.tree.expand(root)
        self.tree.setCurrentIndex(root)
        self._start_from_the_top()
        self.status.setText("Counts are of the training patients.")

    def _start_from_the_top(self) -> None:
        self._to_open = deque([self.groups.index(0, 0)])

    def _open_next(self) -> None:
        groups, waiting, opened, layer = self.groups, self._to_open, 0, 0
        while waiting and opened < MOST_OPENED and (not opened or groups.node(waiting[0]).layer == layer):
            index = waiting.popleft()
            if not self.tree.isExpanded(index):
                self.tree.expand(index)
                opened, layer = opened + 1, groups.node(index).layer
            below = (groups.index(place, 0, index) for place in range(groups.rowCount(index)))
            waiting.extend(filter(groups.hasChildren, below))
        if not waiting:
            self.status.setText("Every layer is open.")
        elif groups.node(waiting[0]).layer == layer:
            self.status.setText(f"Layer {layer + 1} is partly open. Press again for more of it.")
        else:
            self.status.setText(f"Layer {layer + 1} is open.")

    def _select(self, index: QModelIndex) -> None:
        if not index.isValid() or self.groups.tree is None:
            return
        node = self.groups.node(index)
        grid = self.groups.tree.patients(node)
        self._caption.setText(f"{grid.title} {grid.note}".strip())
        self.listed.set_grid(grid)
        self.patients.resizeColumnsToContents()
        if node.layer:
            self._selections.select(self.which.currentData(), node.layer - 1)

    def _follow(self, name: str) -> None:
        place, current = self._selections.row(name), self.tree.currentIndex()
        if name != self.which.currentData() or place is None or not current.isValid():
            return
        if self.groups.node(current).layer != place + 1:
            index = self.groups.first_at(place + 1)
            if self.groups.node(index).layer == place + 1:
                self.tree.setCurrentIndex(index)
                self.tree.scrollTo(index)
