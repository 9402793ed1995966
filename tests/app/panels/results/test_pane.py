from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QImage, QPalette
from PySide6.QtWidgets import QApplication, QLabel, QWidget

from app.drawing.theme import DARK, LIGHT
from app.panels.common import prompts
from app.panels.results.block_views import ChartView, DiagramView, GridView
from app.panels.results.pane import SectionPage
from engine.model.costs import Costs
from engine.presentation.answer.summary import headline
from tests.app.panels.results.desk import TREE, cells, layer_method, press, settle, simulated, ten


def views(page, kind):
    return [view for view in page.view.views if isinstance(view, kind)]


def click_row(qtbot, table, row):
    place = table.visualRect(table.model().index(row, 0)).center()
    qtbot.mouseClick(table.viewport(), Qt.MouseButton.LeftButton, pos=place)


def test_tabs_are_made_only_when_looked_at(pane_of, document):
    pane = pane_of(*simulated())
    assert pane.headline.text() == headline(document.analysis)
    assert list(pane.pages) == ["answer"] and not pane.banner.isVisible()


def test_no_tab_scrolls_sideways_hides_a_row_or_reads_a_name_as_markup(qtbot, pane_of):
    pane = pane_of(*simulated())
    for key in pane.keys:
        page = pane.show_tab(key)
        qtbot.wait(20)
        if isinstance(page, SectionPage):
            assert page.view.views and page.view.widget().width() <= page.view.viewport().width()
            for view in views(page, GridView):
                assert view.table.horizontalScrollBar().maximum() == view.table.verticalScrollBar().maximum() == 0
    assert pane.minimumSizeHint().width() < 560
    named = [label for label in pane.findChildren(QLabel) if "<b>marker</b> & co" in label.text()]
    assert named and all(label.textFormat() == Qt.TextFormat.PlainText for label in named)


def test_changed_inputs_put_the_results_under_a_banner(qtbot, pane_of, document):
    pane = pane_of(*ten(TREE))
    document.edit("costs", costs=Costs(50, 100, 25, 10))
    assert pane.banner.isVisible() and "earlier inputs" in pane.banner.text()
    assert not pane.show_tab("edit").form.isEnabled()
    with qtbot.waitSignal(document.run_wanted):
        press(qtbot, pane.run_again)
    document.undo()
    assert not pane.banner.isVisible() and not pane.run_again.isVisible()


def test_a_run_shows_its_preview_as_one_and_keeps_the_tab(qtbot, pane_of, document):
    pane, banners = pane_of(*simulated()), []
    pane.show_tab("layers")
    document.changed.connect(lambda: banners.append(pane.banner.text()))
    document.run()
    settle(qtbot, document)
    assert any("first look" in text for text in banners) and not pane.banner.isVisible()
    assert pane.pages["layers"].isVisible()


def test_a_layer_can_be_used_and_given_up(qtbot, pane_of, document):
    pane = pane_of(*simulated())
    learned, page = pane.headline.text(), layer_method(pane)
    click_row(qtbot, page.tables.views[0].table, 1)
    press(qtbot, page.controls.use)
    settle(qtbot, document)
    assert document.fresh and (document.analysis.protocol.method, document.analysis.protocol.depth) == ("layers", 2)
    assert "layer 2" in pane.headline.text()
    press(qtbot, page.controls.back)
    settle(qtbot, document)
    assert pane.headline.text() == learned


def test_the_penalty_switch_edits_the_study_and_follows_undo(qtbot, pane_of, document):
    switch = pane_of(*simulated())
    penalty = layer_method(switch).controls.penalty
    qtbot.keyClick(penalty, Qt.Key.Key_Space)
    assert not document.study.layer_options.penalty and document.stale
    document.undo()
    assert penalty.isChecked()


def test_an_explored_protocol_can_be_used_and_given_up(qtbot, pane_of, document, monkeypatch):
    monkeypatch.setattr("engine.analysis.what_if.RESAMPLES", 2)
    monkeypatch.setattr("engine.analysis.what_if.FACTORS", (1 / 4, 1))
    pane = pane_of(*simulated())
    page = pane.show_tab("what_if")
    press(qtbot, page.controls.explore)
    document.edit_review("a change meanwhile", patients_per_year=100)
    settle(qtbot, document)
    assert document.fresh and not page.controls.explore.isVisible()
    click_row(qtbot, views(page, GridView)[0].table, 0)
    assert views(page, ChartView)[0].plot.selected == 0
    press(qtbot, page.controls.use)
    settle(qtbot, document)
    assert document.analysis.protocol.steps == document.analysis.what_if.alternatives[0].protocol.steps
    press(qtbot, page.controls.back)
    settle(qtbot, document)
    assert document.analysis.held_out


def test_a_table_copies_and_explains_its_headings(pane_of):
    pane = pane_of(*simulated())
    table = views(pane.show_tab("alternatives"), GridView)[-2].table
    table.copy()
    heading, *rows = (line.split("\t") for line in QApplication.clipboard().text().splitlines())
    assert heading[0] == "Method" and rows == cells(table)
    assert "per patient" in table.model().headerData(1, Qt.Orientation.Horizontal, Qt.ItemDataRole.ToolTipRole)


def test_plots_and_diagrams_save_as_images(pane_of, tmp_path, monkeypatch):
    pane = pane_of(*simulated())
    monkeypatch.setattr(prompts, "file_to_save", lambda parent, title, name, filters: tmp_path / name)
    views(pane.show_tab("answer"), DiagramView)[0].save_action.trigger()
    pane.show_tab("layers").plots.views[0].save_action.trigger()
    images = [QImage(str(path)) for path in tmp_path.glob("*.png")]
    assert len(images) == 2 and all(len(set(bytes(image.constBits()))) > 50 for image in images)


def test_new_figures_make_no_new_widgets(qtbot, pane_of, document):
    pane = pane_of(*simulated())
    layer_method(pane)
    before = len(pane.findChildren(QWidget))
    for layer in (1, 2, None):
        document.edit_review("layer", layer=layer)
        settle(qtbot, document)
    assert len(pane.findChildren(QWidget)) == before


def test_plots_follow_a_change_of_theme(qapp, qtbot, pane_of):
    before = qapp.palette()
    try:
        qapp.setPalette(QPalette(QColor("#eeeeee")))
        pane = pane_of(*simulated())
        plot = pane.show_tab("layers").plots.views[0].plot
        assert plot.grab().toImage().pixelColor(1, 1) == LIGHT.ground
        qapp.setPalette(QPalette(QColor("#222222")))
        qtbot.waitUntil(lambda: plot.grab().toImage().pixelColor(1, 1) == DARK.ground)
    finally:
        qapp.setPalette(before)


def test_opening_other_work_clears_the_results(pane_of, document):
    inputs, analysis = ten(TREE)
    pane = pane_of(inputs, analysis)
    for key in pane.keys:
        pane.show_tab(key)
    document.open(replace(inputs, table=None))
    assert pane.headline.text() == "" and not pane.pages["methods"].isVisible()
