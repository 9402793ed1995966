"""Protocols that the user types or edits, and the clinical rules."""

import pytest

from engine.model.messages import InputError
from engine.model.study import PracticeForm, PracticeStep
from engine.model.tariff import Rules
from engine.protocols import editing
from engine.protocols.assembly import assemble, obey
from engine.protocols.practice import practice_protocol
from engine.scoring.pricing import follow
from tests.engine.scoring.test_routing import CARD, TREE
from tests.kit import ten_cohort

COHORT = ten_cohort()


def signs(protocol, cohort=COHORT):
    """The ten verdicts: - ruled out, ? referred, + ruled in. Their `a` is 1 2 3 5 6 7 9 10 12 and blank."""
    protocol.check()
    return "".join("-?+"[code] for code in follow(protocol, cohort).verdict)


def typed(*steps):
    return practice_protocol(PracticeForm(tuple(PracticeStep(*step) for step in steps), "refer"), COHORT)


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([("a", "< 3", ">= 10")], "--?????++?"),
        ([("A ", "≤ 3", "> 10")], "---?????+?"),
        ([("a", "", "<2 OR >9")], "+??????++?"),
        ([("a", "= 5", "6")], "???-+?????"),
        ([("b", "Low", "")], "--?-??-??-"),
        ([("b", "", "low or high")], "+++++?++++"),
        ([("a", "< 3", ""), ("b", "low", "high")], "--+-+?-++-"),
        ([("a", "", ""), ("b", "", ""), ("a", "", "≥ 9")], "??????+++?"),
    ],
)
def test_current_practice_decides_as_typed(steps, expected):
    assert signs(typed(*steps)) == expected


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (("a", "< 5", "> 3"), "both conditions"),
        (("b", "low", "low"), "both conditions"),
        (("a", "small", ""), "not a condition"),
        (("a", "<", ""), "not a condition"),
        (("b", "hihg", ""), "Did you mean “high”"),
        (("ward", "", ""), "not one of the tests"),
    ],
)
def test_a_step_that_cannot_be_followed_is_refused(step, message):
    with pytest.raises(InputError, match=f"step 1.*{message}"):
        typed(step)


@pytest.mark.parametrize(
    ("steps", "edit", "arguments", "expected"),
    [
        (TREE, editing.with_cuts, (0, (3, 10)), "--+-+?-++-"),
        (TREE, editing.with_cuts, (0, (4, 9)), "----+?+++-"),
        (TREE, editing.with_cuts, (0, (3, 6, 10)), "--+-+?-++-"),
        (TREE, editing.with_cuts, (0, (10,)), "-------++-"),
        (TREE, editing.with_level_in, (1, "high", 0), "-----?-++-"),
        (TREE, editing.with_route, (1, 2, "rule in"), "--+-++-++-"),
        (TREE, editing.with_step_added, (1, 0, "a"), "--+-+?-++-"),
        (TREE, editing.with_step_added, (0, 1, "a"), "--+-+?-++-"),
        (TREE, editing.with_step_added, (None, 0, "b"), "--+-+?-++-"),
        (TREE, editing.without_step, (0,), "--+-+?-++-"),
        (TREE, editing.without_step, (1,), "--?????++?"),
        (CARD, editing.with_points, (1, 0, 3), "--+++?+++?"),
        (CARD, editing.with_exits, (0, None, None), "--+-+?-++-"),
        (CARD, editing.with_exits, (0, 5, 6), "-------++-"),
        (CARD, editing.with_exits, (1, 2, 5), "--+?++?++-"),
        (CARD, editing.without_step, (1,), "--?????++-"),
    ],
)
def test_an_edit_changes_the_verdicts_that_it_should(steps, edit, arguments, expected):
    assert signs(edit(assemble("tree", steps, 0, COHORT), *arguments, COHORT)) == expected


def test_edits_that_cannot_run_are_refused():
    card = assemble("card", CARD, 0, COHORT)
    with pytest.raises(InputError, match="greater than the one before"):
        editing.with_cuts(card, 0, (10, 3), COHORT)
    with pytest.raises(InputError, match="must be above"):
        editing.with_exits(card, 0, 5, 5, COHORT)


@pytest.mark.parametrize("steps", [TREE, CARD])
@pytest.mark.parametrize("rules", [Rules(first=("b",)), Rules(after=(("a", "b"),))])
def test_a_required_test_is_ordered_once_and_paid_for_but_changes_no_verdict(steps, rules):
    cohort = ten_cohort(rules=rules)
    protocol = obey(assemble("tree", steps, 0, cohort), cohort)
    assert [step.test for step in protocol.steps] == ["a", "b"]
    assert protocol.rounds_through[1] == (("b",), ("a",))
    assert signs(protocol, cohort) == "--+-+?-++?"
    assert set(follow(protocol, cohort).paid) == {9}
    assert obey(protocol, cohort) == protocol
