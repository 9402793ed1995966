"""A protocol's groups of patients as a tree, and the patients of the selected group."""

from collections import deque
from collections.abc import Iterator
from itertools import islice

from PySide6.QtCore import QEvent, QModelIndex, QObject, Qt, Signal
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QHeaderView, QTreeView

from app.panels.common.labels import ShortLabel
from app.panels.common.layout import button
from app.panels.common.tables import TableView, add_command, copy_rows
from app.panels.results.grid_table import GridModel, Padded
from app.panels.results.tree_model import POSITIVE, TreeModel
from engine.presentation.layers.groups import Node, NodeTree

INDENTED = 88  # pixels, that the deepest group should not be pushed past
NARROW, WIDTHS = 535, (50, 68, 66, 90)  # pixels: the tree's, and those of the columns after the first
LEAST_LIST_HEIGHT = 180
FIRST_ROWS = 12  # layers are opened at the start until there are so many groups to see
MOST_OPENED = 200  # groups at one press, so that the window never stalls


class GroupTree(QObject):
    """Its widgets are for the owner to place."""

    picked = Signal(int)  # a group
    hovered = Signal(object)  # a group, or None
    traced = Signal(object)  # the group in which the selected patient ends, or None

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._to_open: deque[QModelIndex] = deque()  # groups with branches, layer by layer
        self._endings: tuple[int, ...] = ()  # of the listed patients
        self.model, self.tree = TreeModel(self), QTreeView()
        self._set_up_tree()
        self.listed, self.patients = GridModel(self.tree), TableView()
        self.patients.setModel(self.listed)
        self.patients.setItemDelegate(Padded(self.patients))
        self.patients.setAccessibleName("Patients of the selected group")
        self.patients.selectionModel().currentRowChanged.connect(self._trace)
        self.patients.entered.connect(self._hover_patient)
        for view in (self.tree, self.patients):
            view.setMouseTracking(True)
            view.viewport().installEventFilter(self)
        self.caption = ShortLabel(bold=True)
        self.patients.setMinimumHeight(LEAST_LIST_HEIGHT)
        self.deeper, self.fold = button("Open next layer", self._open_next), button("Close all", self._close_all)

    def _set_up_tree(self) -> None:
        self.tree.setModel(self.model)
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
        return self.model.node(index) if index.isValid() else None

    def show_tree(self, tree: NodeTree, chosen: int | None) -> None:
        """Show these groups, with those of the `chosen` layer marked."""
        self.model.chosen = chosen
        self.tree.viewport().update()
        if tree is not self.model.tree:
            self.tree.setIndentation(min(max(INDENTED // (tree.protocol.depth + 1), 8), 16))
            self.model.set_tree(tree)
            self._close_all()
            while self._to_open and len(list(islice(self._open_groups(), FIRST_ROWS))) < FIRST_ROWS:
                self._open_next()

    def select(self, group: int) -> None:
        index = self.model.index_of(group)
        self.tree.setCurrentIndex(index)
        self.tree.scrollTo(index, QTreeView.ScrollHint.PositionAtCenter)

    def hover(self, group: int | None) -> None:
        if group != self.model.hovered:
            self.model.hovered = group
            self.tree.viewport().update()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Leave:
            self.hovered.emit(None)
        elif event.type() == QEvent.Type.Resize:
            self._fit()
        return False

    def _fit(self) -> None:
        """In a narrow window the condition keeps its room."""
        self.tree.setColumnHidden(POSITIVE, self.tree.width() < NARROW)
        for place, width in enumerate(WIDTHS, 1):
            self.tree.setColumnWidth(place, width)

    def _hover_group(self, index: QModelIndex) -> None:
        self.hovered.emit(self.model.node(index).group)

    def _hover_patient(self, index: QModelIndex) -> None:
        self.hovered.emit(self._endings[index.row()])

    def _trace(self, index: QModelIndex) -> None:
        self.traced.emit(self._endings[index.row()] if index.isValid() else None)

    def _open_groups(self) -> Iterator[QModelIndex]:
        index = self.model.index(0, 0)
        while index.isValid():
            yield index
            index = self.tree.indexBelow(index)

    def _copy(self) -> None:
        columns = range(self.model.columnCount())
        rows = [[index.siblingAtColumn(place).data() for place in columns] for index in self._open_groups()]
        copy_rows([[self.model.headerData(place, Qt.Orientation.Horizontal) for place in columns], *rows])

    def _close_all(self) -> None:
        root = self.model.index(0, 0)
        self.tree.collapseAll()
        self.tree.expand(root)
        self.tree.setCurrentIndex(root)
        self._start_from_the_top()

    def _start_from_the_top(self) -> None:
        self._to_open = deque([self.model.index(0, 0)])
        self.deeper.setEnabled(True)

    def _open_next(self) -> None:
        groups, waiting, opened, layer = self.model, self._to_open, 0, 0
        while waiting and opened < MOST_OPENED and (not opened or groups.node(waiting[0]).layer == layer):
            index = waiting.popleft()
            if not self.tree.isExpanded(index):
                self.tree.expand(index)
                opened, layer = opened + 1, groups.node(index).layer
            below = (groups.index(place, 0, index) for place in range(groups.rowCount(index)))
            waiting.extend(filter(groups.hasChildren, below))
        self.deeper.setEnabled(bool(waiting))

    def _select(self, index: QModelIndex) -> None:
        if not index.isValid() or self.model.tree is None:
            return
        node = self.model.node(index)
        listing = self.model.tree.patients(node)
        self.caption.say(". ".join(filter(None, (listing.grid.title, listing.grid.note))))
        self._endings = listing.groups
        self.listed.set_grid(listing.grid)
        self.patients.resizeColumnsToContents()
        self.picked.emit(node.group)
