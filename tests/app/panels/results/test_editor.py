"""On ten patients, with a missed case at 100, a false alarm at 40, and the tests a and b at 2 and 7."""

import pytest
from PySide6.QtCore import Qt

from app.panels.results.block_views import GridView
from engine.model.costs import REFER, RULE_OUT
from engine.model.study import Review
from tests.app.panels.results.desk import CARD, ONE_STEP, TREE, cells, choose, enter, press, settle, ten


@pytest.fixture
def edit(pane_of):
    def open_editor(steps):
        pane = pane_of(*ten(steps))
        return pane, pane.show_tab("edit")

    return open_editor


@pytest.fixture
def steps(qtbot, document):
    def now():
        settle(qtbot, document)
        assert document.fresh
        return document.analysis.protocol.steps

    return now


def test_the_figures_follow_a_cut_off(qtbot, edit, steps):
    pane, page = edit(ONE_STEP)
    table = next(view for view in page.view.views if isinstance(view, GridView)).table
    assert cells(table)[1][:5] == ["Edited", "24.00", "2.00", "1", "3"]
    enter(qtbot, page.form.cuts, "3")
    assert steps()[0].bands.cuts == (3,)
    assert cells(table)[1][:5] == ["Edited", "14.00", "2.00", "0", "3"]
    assert "14.00" in pane.headline.text() and "not held out" in pane.headline.text().lower()


def test_undo_and_the_way_back_restore_the_form(qtbot, edit, steps, document):
    _, page = edit(ONE_STEP)
    enter(qtbot, page.form.cuts, "3; 8")
    assert steps()[0].bands.cuts == (3, 8)
    document.undo()
    assert steps() == ONE_STEP and page.form.cuts.text() == "4"
    press(qtbot, page.back)
    assert steps() == document.analysis.results["layers"].protocol.steps
    assert document.study.review == Review() and not page.back.isVisible()


def test_what_cannot_be_read_stays_as_typed_with_the_reason(qtbot, edit, steps):
    _, page = edit(ONE_STEP)
    enter(qtbot, page.form.cuts, "twelve")
    assert "“twelve” is not a number" in page.refusal.text() and page.refusal.isVisible()
    assert steps() == ONE_STEP and page.form.cuts.text() == "twelve"


def test_quick_edits_build_on_each_other(qtbot, edit, steps):
    _, page = edit(ONE_STEP)
    enter(qtbot, page.form.cuts, "6")
    choose(page.form.bands[2][2], "Refer")
    (step,) = steps()
    assert (step.bands.cuts, step.routes) == ((6,), ("rule out", "rule in", "refer"))


def test_the_rule_out_limits_can_be_changed_and_cleared(qtbot, edit, steps, document):
    _, page = edit(TREE)

    def limits():
        steps()
        return {limit.test: limit for limit in document.analysis.protocol.safeguards.limits}

    enter(qtbot, page.limits.ends["high"], "1.5")
    assert limits()["a"].high == 1.5 and document.analysis.recommended.paths.verdict.tolist()[:2] == [RULE_OUT, REFER]
    enter(qtbot, page.limits.ends["low"], "3")
    assert "upper end must be greater" in page.refusal.text()
    enter(qtbot, page.limits.ends["low"], "")
    enter(qtbot, page.limits.ends["high"], "")
    assert limits()["a"].high is None
    choose(page.limits.test, "b")
    page.limits.levels.item(0).setCheckState(Qt.CheckState.Checked)
    assert limits()["b"].levels == (page.limits.levels.item(0).text(),)


def test_a_result_moves_to_another_band(qtbot, edit, steps):
    _, page = edit(TREE)
    choose(page.step, "2. b")
    choose(page.form.level, "low")
    choose(page.form.band, "high")
    press(qtbot, page.form.move_level)
    assert steps()[1].bands.groups == (("high", "low"),)


def test_a_cards_points_and_totals_change(qtbot, edit, steps):
    _, page = edit(CARD)
    enter(qtbot, page.form.bands[0][1], "-5")
    enter(qtbot, page.form.rule_in, "1")
    assert (steps()[0].points, steps()[0].totals, steps()[0].routes) == (
        (-5, 1, 0),
        (-1, 1),
        ("rule out", 1, "rule in"),
    )
    enter(qtbot, page.form.rule_in, "-7")
    assert "must be above" in page.refusal.text()
    choose(page.step, "2. b")
    choose(page.form.between, "Rule in")
    assert "refer" not in steps()[1].routes


def test_steps_are_added_and_removed(qtbot, edit, steps, document):
    _, page = edit(ONE_STEP)
    choose(page.test, "b")
    choose(page.place, "After step 1, if ≥ 4")
    press(qtbot, page.add)
    assert [step.test for step in steps()] == ["a", "b"] and page.step.currentText() == "2. b"
    assert document.analysis.recommended.training.test_cost.value == pytest.approx(2 + 0.6 * 7)
    press(qtbot, page.remove)
    assert steps() == ONE_STEP
    press(qtbot, page.remove)
    assert steps() == () and not page.remove.isVisible()
    press(qtbot, page.add)
    assert len(steps()) == 1
