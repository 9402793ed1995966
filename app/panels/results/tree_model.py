"""A protocol's groups of patients, as a model that makes each one only when it is looked at."""

from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import QAbstractItemModel, QModelIndex, QObject, Qt
from PySide6.QtGui import QBrush

from app.drawing.theme import SIGNS, screen_theme
from app.panels.common.labels import tooltip
from app.panels.common.tables import LEFT, RIGHT, ROOT, Index, Role
from engine.presentation.layers.groups import Node, NodeTree
from engine.presentation.words import NO_VALUE, percent

HEADINGS = (
    ("Condition", "The result that leads to this group from the one above it."),
    ("Layer", "How many steps these patients have been through. A star marks the chosen layer."),
    ("Patients", "How many of the analysed patients are in this group."),
    ("Positive", "The share of the group who have the condition."),
    ("Verdict", "What is decided for this group. Point at “Go on” for the test that it has next."),
)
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
            return RIGHT if 0 < index.column() < VERDICT else LEFT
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
            return RIGHT if 0 < section < VERDICT else LEFT
        label, explanation = HEADINGS[section]
        return tooltip(explanation) if role == Role.ToolTipRole else label if role == Role.DisplayRole else None


def _cells(node: Node, chosen: int | None) -> tuple[str, ...]:
    verdict = f"{SIGNS[node.tone]} {node.verdict}" if node.tone in SIGNS else "→ Go on"
    share = percent(node.share_positive) if node.patients else NO_VALUE
    return (
        node.title,
        f"★ {node.layer}" if node.layer == chosen else str(node.layer or ""),
        f"{node.patients:,}",
        share,
        verdict,
    )
