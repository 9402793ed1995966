"""Rules that contradict each other or a floor, on the ten patients who can be counted by hand."""

from dataclasses import replace

import pytest

from engine.analysis.run import analyse
from engine.model.costs import Costs
from engine.model.messages import InputError
from engine.model.protocol import Bands, Step
from engine.model.study import Derived, Floors, Review
from engine.model.tariff import Rules
from engine.presentation.answer.alarms import found_alarms
from engine.protocols.assembly import assemble
from tests.kit import TEN, TEN_STUDY, table_of, ten_cohort

CONFLICTS = ("flags_against_specificity", "flags_against_referrals", "required_against_spending")


def run(**choices):
    return analyse(table_of(TEN), replace(TEN_STUDY, method="threshold", **choices))


@pytest.mark.parametrize("kind", ["rule_in_if", "never_rule_out_if"])
@pytest.mark.parametrize(
    ("direction", "agrees", "contradicts"),
    [("higher", "a > 8", "a < 3"), ("lower", "a <= 2", "a = 5"), ("either", "a < 2 or a > 9", "3 < a < 7")],
)
def test_a_flag_that_a_worse_result_would_lift_is_refused(kind, direction, agrees, contradicts):
    assert run(directions={"a": direction}, **{kind: (agrees,)}).protocol.safeguards.red_flags
    with pytest.raises(InputError, match=f"“{contradicts}” contradicts the direction of “a”"):
        run(directions={"a": direction}, **{kind: (contradicts,)})


@pytest.mark.parametrize(
    ("choices", "floors", "found"),
    [
        # Two of the five negative patients have an `a` of 5 or more.
        ({"rule_in_if": ("a >= 5",)}, Floors(min_specificity=0.7), {"flags_against_specificity": 0.6}),
        ({"rule_in_if": ("a >= 5",)}, Floors(min_specificity=0.6), {}),
        ({"never_rule_out_if": ("a >= 5",)}, Floors(min_specificity=0.9), {}),
        ({"never_rule_out_if": ("a >= 5",), "costs": Costs(40, 100)}, Floors(min_specificity=0.9), {}),
        (
            {"never_rule_out_if": ("a >= 5",)},
            Floors(min_specificity=0.9, max_referred=0.1),
            {"flags_against_referrals": 0.8},
        ),
        (
            {"rule_in_if": ("a > 11",), "rules": Rules(first=("b",))},
            Floors(max_test_cost=8),
            {"required_against_spending": 9},
        ),
        ({"rules": Rules(first=("b",))}, Floors(max_test_cost=7), {}),
    ],
)
def test_a_floor_that_the_rules_put_out_of_reach_is_named(choices, floors, found):
    analysis = run(floors=floors, **choices)
    conflicts = {notice.code: notice.values["found"] for notice in analysis.all_notices if notice.code in CONFLICTS}
    assert conflicts == pytest.approx(found)
    assert sum("contradict" in alarm.text for alarm in found_alarms(analysis)) == len(found)


@pytest.mark.parametrize(
    ("direction", "is_broken"), [("higher", True), ("lower", True), ("either", False), ("any", False)]
)
def test_an_edit_that_breaks_a_direction_or_keeps_its_own_fallback_is_reported(direction, is_broken):
    steps = [Step("a", Bands((3, 3.5)), ("rule in", "rule out", "rule in", "rule out"))]
    analysis = run(directions={"a": direction}, review=Review(edited=assemble("edited", steps, 0, ten_cohort())))
    codes = {notice.code for notice in analysis.all_notices}
    assert ("direction_broken" in codes) == is_broken and "own_no_result" in codes


def test_one_flag_may_take_over_where_another_ends():
    analysis = run(directions={"a": "higher"}, never_rule_out_if=("6 <= a < 10",), rule_in_if=("a >= 10",))
    assert len(analysis.protocol.safeguards.red_flags) == 2


def test_a_flag_on_a_rise_does_not_contradict_the_direction_of_its_first_result():
    rise = {"derived": (Derived("rise", "year - a"),), "never_rule_out_if": ("rise > 2015",)}
    analysis = run(ignore=("ward", "today"), prices=(), directions={"a": "higher", "rise": "higher"}, **rise)
    assert analysis.protocol.safeguards.red_flags


def test_a_direction_on_a_column_that_is_no_test_is_refused():
    with pytest.raises(InputError, match="“year” has a direction, but it is not a test"):
        run(directions={"year": "higher"})
