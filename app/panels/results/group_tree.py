"""A protocol's groups of patients as a tree, and the patients of the selected group."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from PySide6.QtCore import QAbstractItemModel, QEvent, QModelIndex, QObject, Qt, Signal
from PySide6.QtGui import QBrush, QKeySequence
from PySide6.QtWidgets import QHeaderView, QTreeView

from app.drawing.theme import SIGNS, screen_theme
from app.panels.common.layout import ShortLabel, button, tooltip
from app.panels.common.tables import LEFT, RIGHT, ROOT, Index, Role, TableView, add_command, copy_rows
from app.panels.results.grid_table import GridModel, Padded
from engine.presentation.layers.groups import Node, NodeTree
from engine.presentation.words import NO_VALUE, percent

# The model, which makes each group only when it is looked at.

HEADINGS = (
    ("Condition", "The result that leads to this group from the one above it."),
    ("Layer", "How many steps these patients have been through. A star marks the chosen layer."),
    ("Patients", "How many of the analysed patients are in this group."),
    ("Positive", "The share of the group who have the condition."),
    ("Verdict", "What is decided for this group. Point at “Go on” for the test that it has next."),
)
COMMONEST = ("Commonest", "The commonest diagnosis in the group. Point at it for the others.")
POSITIVE, VERDICT = 3, 4


@dataclass(eq=False)
class _Item:
    node: Node
    parent: "_Item | None"
    row: int
    children: "list[_Item] | None" = None


class TreeModel(QAbstractItemModel):
    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.tree: NodeTree | None = None
        self._top: list[_Item] = []
        self.hovered: int | None = None  # the group that the mouse is over, here or in another view
        self.chosen: int | None = None  # the layer that is marked

    def set_tree(self, tree: NodeTree | None) -> None:
        self.beginResetModel()
        self.tree, self._top = tree, [_Item(tree.root, None, 0)] if tree else []
        self.endResetModel()

    @property
    def names_diagnoses(self) -> bool:
        return self.tree is not None and not self.tree.differential.is_two_sided

    def _alignment(self, column: int) -> Qt.AlignmentFlag:
        return RIGHT if 0 < column < (POSITIVE if self.names_diagnoses else VERDICT) else LEFT

    def node(self, index: Index) -> Node:
        item: _Item = index.internalPointer()
        return item.node

    def index_of(self, group: int) -> QModelIndex:
        index = self.index(0, 0)
        for on_the_way in self.tree.groups.path(group) if self.tree else ():
            if item := next((item for item in self._below(index) if item.node.group == on_the_way), None):
                index = self.index(item.row, 0, index)
        return index

    def _below(self, parent: Index) -> list[_Item]:
        if not parent.isValid() or self.tree is None:
            return self._top
        item: _Item = parent.internalPointer()
        if item.children is None:
            nodes = self.tree.children(item.node) if item.node.has_children else ()
            item.children = [_Item(node, item, row) for row, node in enumerate(nodes)]
        return item.children

    def index(self, row: int, column: int, parent: Index = ROOT) -> QModelIndex:
        items = self._below(parent)
        return self.createIndex(row, column, items[row]) if 0 <= row < len(items) else QModelIndex()

    def parent(self, index: Index) -> QModelIndex:  # type: ignore[override]
        above = index.internalPointer().parent if index.isValid() else None
        return self.createIndex(above.row, 0, above) if above else QModelIndex()

    def hasChildren(self, parent: Index = ROOT) -> bool:
        return parent.column() == 0 and self.node(parent).has_children if parent.isValid() else bool(self._top)

    def rowCount(self, parent: Index = ROOT) -> int:
        return 0 if parent.column() > 0 else len(self._below(parent))

    def columnCount(self, parent: Index = ROOT) -> int:
        return len(HEADINGS)

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        if role == Role.TextAlignmentRole:
            return self._alignment(index.column())
        if role == Role.DisplayRole:
            return _cells(self.node(index), self.chosen)[index.column()]
        if role == Role.ToolTipRole:
            return tooltip(self.node(index).hint)
        if role == Role.BackgroundRole and index.column() == VERDICT and (tone := self.node(index).tone) in SIGNS:
            return QBrush(screen_theme().tint(tone, 0.2))
        if role == Role.BackgroundRole and self.node(index).group == self.hovered:
            return QBrush(screen_theme().tint("main"))
        return None

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        if role == Role.TextAlignmentRole:
            return self._alignment(section)
        label, explanation = COMMONEST if section == POSITIVE and self.names_diagnoses else HEADINGS[section]
        return tooltip(explanation) if role == Role.ToolTipRole else label if role == Role.DisplayRole else None


def _cells(node: Node, chosen: int | None) -> tuple[str, ...]:
    verdict = f"{SIGNS[node.tone]} {node.verdict}" if node.tone in SIGNS else "→ Go on"
    if not node.patients:
        share = NO_VALUE
    else:
        share = percent(node.share_positive) if node.differential.is_two_sided else node.shares[0]
    return (
        node.title,
        f"★ {node.layer}" if node.layer == chosen else str(node.layer or ""),
        f"{node.patients:,}",
        share,
        verdict,
    )


INDENTED = 88  # pixels, that the deepest group should not be pushed past
NARROW, WIDTHS = 535, (50, 68, 66, 90)  # pixels: the tree's, and those of the columns after the first
NARROW_NAMED, WIDTHS_NAMED = 640, (50, 68, 150, 140)  # the same, with the names of diagnoses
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
            self._fit()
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
        narrow, widths = (NARROW_NAMED, WIDTHS_NAMED) if self.model.names_diagnoses else (NARROW, WIDTHS)
        self.tree.setColumnHidden(POSITIVE, self.tree.width() < narrow)
        for place, width in enumerate(widths, 1):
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
