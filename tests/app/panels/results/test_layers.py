from dataclasses import replace

import pytest
from PySide6.QtCore import QEvent, QPoint, QPointF, QRect, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPalette
from PySide6.QtWidgets import QApplication

from app.drawing.space import fill
from app.drawing.theme import DARK, LIGHT
from engine.presentation.blocks import Stretch
from tests.app.panels.results.desk import TREE, cells, layer_method, recommended, settle, simulated, ten

LEFT = Qt.MouseButton.LeftButton


def point_at(widget, place):
    none = Qt.MouseButton.NoButton
    event = QMouseEvent(
        QEvent.Type.MouseMove,
        QPointF(place),
        widget.mapToGlobal(QPointF(place)),
        none,
        none,
        Qt.KeyboardModifier.NoModifier,
    )
    QApplication.sendEvent(widget, event)


def place_of(picture, layer, patient):
    """Near the corner of that patient's part of a row, clear of any label."""
    area = picture.frame.area(layer, patient, patient + 1)
    return QPointF(area.left() + 6, area.top() + 1).toPoint()


@pytest.mark.parametrize(("window", "theme"), [("#eeeeee", LIGHT), ("#222222", DARK)])
def test_each_patient_is_painted_in_the_colour_of_their_group(qapp, qtbot, pane_of, window, theme):
    before, picture = qapp.palette(), recommended(pane_of(*ten(TREE))).picture
    out, on, refer, into = (fill(Stretch(0, 1, tone), theme) for tone in ("rule out", "next", "refer", "rule in"))
    earlier = fill(Stretch(0, 1, "rule out", earlier=True), theme)
    expected = [[on] * 10, [out] * 3 + [on] * 7, [earlier] * 3 + [out] * 3 + [refer] + [into] * 3]
    try:
        qapp.setPalette(QPalette(QColor(window)))
        qapp.processEvents()
        image = picture.grab().toImage()
        assert [[image.pixelColor(place_of(picture, layer, i)) for i in range(10)] for layer in range(3)] == expected
    finally:
        qapp.setPalette(before)


def test_a_click_on_a_group_selects_it_in_the_tree_and_lists_its_patients(qtbot, pane_of):
    page = recommended(pane_of(*ten(TREE)))
    before = page.picture.grab().toImage()
    qtbot.mouseClick(page.picture.viewport(), LEFT, pos=place_of(page.picture, 2, 8))
    assert page.groups.current.title == "b: high" and page.picture.grab().toImage() != before
    assert [[*row[1:3], row[4]] for row in cells(page.groups.patients)] == [["positive", "rule in", "high"]] * 3


def test_the_arrow_keys_reach_every_group(qtbot, pane_of):
    page, reached = recommended(pane_of(*ten(TREE))), []
    for key in ("Down", "Left", "Right", "Down", "Home", "Right", "End", "Up", "Up"):
        qtbot.keyClick(page.picture, getattr(Qt.Key, f"Key_{key}"))
        reached.append(page.groups.current.title)
    on = "a: ≥ 4 or missing"
    assert reached == [on, "a: < 4", on, "b: high", "b: low", "b: missing", "b: high", on, "All patients"]


def test_it_opens_on_the_protocol_in_use_with_the_tree_beside_the_plots(qtbot, pane_of):
    pane = pane_of(*simulated())
    page = pane.show_tab("layers")
    qtbot.wait(20)
    assert page.headline.text() == pane.headline.text() and page.groups.model.tree.protocol.method != "layers"
    tree, plot = (QRect(w.mapTo(pane, QPoint()), w.size()) for w in (page.groups.tree, page.plots.views[0].plot))
    assert min(tree.height(), plot.height()) >= 300 and tree.right() < plot.left()
    assert pane.rect().contains(tree) and pane.rect().contains(plot)


def test_the_layer_method_has_its_own_headline_and_its_chosen_layer_is_marked(pane_of, document):
    page = layer_method(pane_of(*simulated()))
    layering, groups = document.analysis.layering, page.groups
    assert f"{layering.held_out.cost.value:,.2f} a patient" in page.headline.text()
    assert page.lead.text().startswith(f"The layer method chooses layer {layering.chosen} because")
    assert groups.tree.currentIndex().siblingAtColumn(1).data() == f"★ {layering.chosen}"
    assert {view.plot.selected for view in page.plots.views} == {layering.chosen - 1}


def test_a_cost_moves_the_thresholds_and_the_balance_to_those_of_a_run(qtbot, pane_of, document):
    page = layer_method(pane_of(*simulated()))

    def plotted():
        settle(qtbot, document)
        return [[series.y for series in view.block.series] for view in page.plots.views[1:]]

    before, costs = plotted(), document.study.costs
    document.edit("costs", costs=replace(costs, false_negative=3 * costs.false_negative), folds=0)
    at_once = plotted()
    assert all(new != old for new, old in zip(at_once, before, strict=True)) and document.stale
    assert "not held out" in page.headline.text() and not page.controls.use.isEnabled()
    document.undo()
    assert plotted() == before and "Held out" in page.headline.text()
    document.redo()
    document.run()
    assert plotted() == at_once and document.fresh


def test_tab_leads_from_the_switch_to_the_tree_the_picture_and_the_patients(pane_of):
    page = recommended(pane_of(*ten(TREE)))
    page.groups.fold.setFocus()
    stops = []
    for _ in range(3):
        page.focusNextChild()
        stops.append(page.focusWidget())
    assert stops == [page.groups.tree, page.picture, page.groups.patients]


def test_a_selected_patient_is_traced_to_their_verdict(pane_of):
    page = recommended(pane_of(*ten(TREE)))
    page.groups.patients.selectRow([row[2] for row in cells(page.groups.patients)].index("refer"))
    assert page.picture.space.extent(page.picture.traced) == (2, 6, 7)


def test_a_layer_selected_in_one_view_is_selected_in_all(qtbot, pane_of):
    page = layer_method(pane_of(*simulated()))
    qtbot.wait(20)
    table, plot, tree = page.tables.views[0].table, page.plots.views[0].plot, page.groups

    def selected():
        return {table.selected + 1, plot.selected + 1, tree.current.layer, page.picture.selected[0]}

    table.selectRow(2)
    assert selected() == {3}
    qtbot.mouseClick(plot.viewport(), LEFT, pos=plot.place_of(2, plot.viewRect().center().y()))
    assert selected() == {2}
    tree.tree.setCurrentIndex(tree.model.index(0, 0, tree.model.index(0, 0)))
    assert selected() == {1}
    qtbot.mouseClick(page.picture.viewport(), LEFT, pos=page.picture.frame.line(3).topLeft().toPoint())
    assert selected() == {3}


def test_hovering_in_one_view_shows_in_the_others(qtbot, pane_of):
    page = recommended(pane_of(*ten(TREE)))
    qtbot.wait(20)
    picture, plot, tree = page.picture, page.plots.views[0].plot, page.groups
    point_at(picture.viewport(), place_of(picture, 1, 0))
    first = tree.model.index(0, 0, tree.model.index(0, 0))
    assert plot.glowing == 0 and first.data(Qt.ItemDataRole.BackgroundRole) is not None
    point_at(plot.viewport(), plot.place_of(2, 0))
    assert picture.pointed == (2, None)
    point_at(tree.tree.viewport(), tree.tree.visualRect(first).center())
    assert picture.space.extent(picture.pointed[1]) == (1, 0, 3)
    QApplication.sendEvent(tree.tree.viewport(), QEvent(QEvent.Type.Leave))
    assert picture.pointed == (None, None) and plot.glowing is None
