"""A protocol's groups of patients as a tree, and beside it the patients of the selected group."""

from collections import deque

from PySide6.QtCore import QEvent, QModelIndex, QObject, Qt, Signal
from PySide6.QtGui import QKeySequence, QResizeEvent
from PySide6.QtWidgets import QHeaderView, QSplitter, QTreeView, QWidget

from app.panels.common.labels import Hint, ShortLabel
from app.panels.common.layout import button, column, panel, row
from app.panels.common.tables import TableView, add_command, copy_rows
from app.panels.results.grid_table import GridModel, Padded
from app.panels.results.tree_model import TreeModel
from engine.presentation.nodes import Node, NodeTree

INDENTED = 110  # pixels, that the deepest group should not be pushed past
NARROW, WIDTHS, NARROW_WIDTHS = 800, (52, 70, 70, 164), (0, 70, 0, 96)  # of the columns after the first
MOST_OPENED = 200  # groups at one press, so that the window never stalls


class TreePage(QWidget):
    picked = Signal(int)  # a group
    hovered = Signal(object)  # a group, or None
    traced = Signal(object)  # the group in which the selected patient ends, or None

    def __init__(self) -> None:
        super().__init__()
        self._to_open: deque[QModelIndex] = deque()  # groups with branches, layer by layer
        self._endings: tuple[int, ...] = ()  # of the listed patients
        self.groups, self.tree = TreeModel(self), QTreeView()
        self._set_up_tree()
        self.listed, self.patients = GridModel(self), TableView()
        self.patients.setModel(self.listed)
        self.patients.setItemDelegate(Padded(self.patients))
        self.patients.setAccessibleName("Patients of the selected group")
        self.patients.selectionModel().currentRowChanged.connect(self._trace)
        self.patients.entered.connect(self._hover_patient)
        for view in (self.tree, self.patients):
            view.setMouseTracking(True)
            view.viewport().installEventFilter(self)
        self._caption, self.status = ShortLabel(bold=True), Hint(wrap=False)
        self.deeper, self.fold = button("Open next layer", self._open_next), button("Close all", self._close_all)
        self.tools = panel(row(self.status, self.deeper, self.fold))  # for the owner to place
        halves = QSplitter(childrenCollapsible=False, handleWidth=10)
        halves.addWidget(self.tree)
        halves.addWidget(panel(column(self._caption, self.patients, spacing=4)))
        halves.setSizes([5900, 4100])
        self.setLayout(column(halves))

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
        self.tree.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        add_command(self.tree, "Copy the open groups", QKeySequence.StandardKey.Copy).triggered.connect(self._copy)
        self.tree.collapsed.connect(self._start_from_the_top)
        self.tree.selectionModel().currentChanged.connect(self._select)
        self.tree.entered.connect(self._hover_group)

    @property
    def current(self) -> Node | None:
        index = self.tree.currentIndex()
        return self.groups.node(index) if index.isValid() else None

    def show_tree(self, tree: NodeTree) -> None:
        if tree is not self.groups.tree:
            self.tree.setIndentation(min(max(INDENTED // (tree.protocol.depth + 1), 7), 16))
            self.groups.set_tree(tree)
            self._close_all()

    def select(self, group: int) -> None:
        index = self.groups.index_of(group)
        self.tree.setCurrentIndex(index)
        self.tree.scrollTo(index)

    def hover(self, group: int | None) -> None:
        if group != self.groups.hovered:
            self.groups.hovered = group
            self.tree.viewport().update()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Leave:
            self.hovered.emit(None)
        return False

    def resizeEvent(self, event: QResizeEvent) -> None:
        """In a narrow window the condition keeps its room, as the picture also shows the layer and the share."""
        narrow = self.width() < NARROW
        for place, width in enumerate(NARROW_WIDTHS if narrow else WIDTHS, 1):
            self.tree.setColumnHidden(place, not width)
            if width:
                self.tree.setColumnWidth(place, width)

    def _hover_group(self, index: QModelIndex) -> None:
        self.hovered.emit(self.groups.node(index).group)

    def _hover_patient(self, index: QModelIndex) -> None:
        self.hovered.emit(self._endings[index.row()])

    def _trace(self, index: QModelIndex) -> None:
        self.traced.emit(self._endings[index.row()] if index.isValid() else None)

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
        self.status.setText("")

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
            self.status.setText(f"Layer {layer + 1} is partly open.")
        else:
            self.status.setText(f"Layer {layer + 1} is open.")

    def _select(self, index: QModelIndex) -> None:
        if not index.isValid() or self.groups.tree is None:
            return
        node = self.groups.node(index)
        listing = self.groups.tree.patients(node)
        self._caption.say(". ".join(filter(None, (listing.grid.title, listing.grid.note))))
        self._endings = listing.groups
        self.listed.set_grid(listing.grid)
        self.patients.resizeColumnsToContents()
        self.picked.emit(node.group)
