from PySide6.QtCore import Qt
from PySide6.QtTest import QAbstractItemModelTester

from app.panels.common.tables import clipboard_rows
from engine.presentation.layers.groups import NodeTree
from tests.app.panels.results.desk import TREE, cells, layer_method, press, recommended, simulated, ten


def shown(page):
    """The open groups, as they are copied."""
    page.tree.actions()[0].trigger()
    headings, *rows = clipboard_rows()
    assert headings[0] == "Condition"
    return rows


def test_it_opens_one_layer_at_a_time(qtbot, pane_of):
    pane = pane_of(*ten(TREE))
    page = recommended(pane).groups
    first = [
        ["All patients", "", "10", "50.0%", "→ Go on"],
        ["a: < 4", "1", "3", "33.3%", "▼ Rule out"],
        ["a: ≥ 4 or missing", "1", "7", "57.1%", "→ Go on"],
    ]
    assert len(shown(page)) == 6
    press(qtbot, page.fold)
    assert shown(page) == first
    press(qtbot, page.deeper)
    assert shown(page)[3:] == [
        ["b: low", "2", "3", "0%", "▼ Rule out"],
        ["b: missing", "2", "1", "100%", "◆ Refer"],
        ["b: high", "2", "3", "100%", "▲ Rule in"],
    ]
    assert not page.deeper.isEnabled()
    QAbstractItemModelTester(page.model, QAbstractItemModelTester.FailureReportingMode.Fatal)


def test_a_node_reached_by_keyboard_lists_its_patients(qtbot, pane_of):
    pane = pane_of(*ten(TREE))
    page = recommended(pane).groups
    qtbot.keyClick(page.tree, Qt.Key.Key_Down)
    assert [row[:4] for row in cells(page.patients)] == [
        ["2", "negative", "rule out", "1"],
        ["3", "negative", "rule out", "2"],
        ["4", "positive", "rule out", "3"],
    ]
    assert pane.selections.row("step") == 0


def test_only_the_nodes_on_show_are_made(pane_of, monkeypatch):
    opened, children = [], NodeTree.children
    monkeypatch.setattr(NodeTree, "children", lambda tree, node: opened.append(node.layer) or children(tree, node))
    pane = pane_of(*simulated())
    page = layer_method(pane).groups
    opened.clear()
    page.show_tree(NodeTree(page.model.tree.protocol, page.model.tree.cohort), None)
    page.tree.grab()
    assert 0 < len(opened) < len(page.model.tree.protocol.steps)
