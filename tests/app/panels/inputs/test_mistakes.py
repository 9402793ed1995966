"""Doing without costs, and running again when they change."""

import math

from app.panels.inputs import steps


def test_a_limit_on_misses_takes_the_place_of_the_sums(heart):
    mistakes, costs = heart.steps.mistakes, heart.study.costs
    heart.click(mistakes.by_limit)
    heart.click(heart.steps.run)
    assert "how many cases may be missed" in heart.steps.message.text() and not mistakes.matrix.isVisible()
    heart.type(mistakes.limit.line, "20")
    assert mistakes.referral.line.text() == "250" and heart.study.costs.defer_negative == costs.defer_negative
    heart.type(mistakes.referral.line, "")
    assert (heart.study.costs, heart.study.floors.min_sensitivity) == (None, 0.95)
    heart.click(mistakes.by_sums)
    assert heart.study.costs == costs
    heart.command("Undo")
    assert mistakes.by_limit.isChecked() and mistakes.limit.line.text() == "20"


def test_turning_to_a_limit_drops_the_objection_to_the_sums_and_asks_for_the_limit(heart):
    heart.type(heart.steps.costs.cells["false_negative"], "")
    heart.click(heart.steps.run)
    assert "step 2" in heart.steps.message.text()
    heart.click(heart.steps.mistakes.by_limit)
    assert not heart.steps.message.text() and heart.window.focusWidget() is heart.steps.mistakes.limit.line


def test_the_costs_that_a_limit_implies_are_shown_and_adopted(heart):
    mistakes = heart.steps.mistakes
    heart.click(mistakes.by_limit)
    heart.type(mistakes.limit.line, "10")
    heart.type(mistakes.referral.line, "300")
    heart.type(mistakes.alarm.line, "1500")
    implied = heart.run().costs
    assert mistakes.by_limit.isChecked() and implied.false_positive == 1500
    assert implied.defer_positive == 300 and f"{implied.false_negative:,.0f}" in mistakes.implied.text()
    heart.type(mistakes.referral.line, "")
    assert heart.document.stale and not mistakes.adopt.isVisible()
    heart.command("Undo")
    heart.click(mistakes.adopt)
    assert (heart.study.costs, heart.study.implied) == (implied, ()) and mistakes.matrix.isVisible()


def test_a_quick_run_follows_a_change_of_costs_unless_work_would_be_lost(heart, monkeypatch):
    def change_cost(text):
        heart.type_costs(false_negative=text)
        heart.wait_until(lambda: not heart.steps.rerunner.timer.isActive())
        heart.wait()

    monkeypatch.setattr(steps, "QUICK_SECONDS", math.inf)
    heart.run()
    change_cost("3000")
    assert heart.document.fresh and heart.document.analysis.costs.false_negative == 3000
    heart.document.edit_review("edit", edited=heart.document.analysis.protocol)
    change_cost("4000")
    assert heart.document.stale and heart.study.review.edited
    heart.document.edit_review("edit", edited=None)
    heart.document.edit("seed", seed=1)
    change_cost("5000")
    assert heart.document.stale
