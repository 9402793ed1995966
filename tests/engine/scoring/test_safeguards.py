"""Rounds, red flags and missing results, on patients few enough to work by hand."""

from dataclasses import replace

import pytest

from engine.cohort.build import build_cohort
from engine.cohort.new_patients import read_new_patients
from engine.model.costs import VERDICTS, Costs
from engine.model.protocol import Bands, Step
from engine.model.tariff import Price, Rules
from engine.presentation.use.patients import note_text
from engine.protocols.assembly import assemble, obey, ordered_at_once
from engine.protocols.editing import with_round_joined, without_step
from engine.scoring.pricing import follow, mean_cost
from engine.use.applying import apply_protocol
from tests.kit import source_of, study_of, table_of

PATIENTS = """age,ecg,early,late,sick
30,normal,1,1,no
70,normal,9,9,yes
30,odd,1,1,no
30,bad,1,1,yes
30,normal,,1,no
70,normal,1,,no
30,,1,1,no
"""
PRICES = (Price("age", 0), Price("ecg", 10, minutes=10), Price("early", 2, minutes=60), Price("late", 3, minutes=90))
CARD = (
    Step("age", Bands((60,)), (1,), (0, 1, 0), rounds=(("age", "early"),)),
    Step("early", Bands((5,)), ("rule out", 2, "rule in"), (0, 2, 0), (1, 3)),
    Step("late", Bands((5,)), ("rule out", "rule in"), (0, 2, 0), (2,)),
)
FLAGS = {"rule_in_if": ('ecg = "bad"',), "never_rule_out_if": ('ecg = "odd"',)}
NO_REFERRAL = Costs(40, 100)


def made(steps=CARD, start=0, costs=None, **choices):
    cohort = build_cohort(table_of(PATIENTS), study_of(costs, prices=PRICES, folds=0, **choices))
    return obey(assemble("card", steps, start, cohort), cohort), cohort


def signs(paths):
    return "".join("-?+"[verdict] for verdict in paths.verdict)


def answers(protocol, text, blank="pending"):
    decisions = apply_protocol(protocol, read_new_patients(source_of(text), protocol.measures), blank)
    return [decisions[patient] for patient in range(len(decisions))]


def test_a_round_is_paid_for_whole_and_waits_for_its_slowest_test():
    protocol, cohort = made(waiting_cost=6)
    paths = follow(protocol, cohort)
    assert signs(paths) == "-+--??-"
    assert paths.paid.tolist() == [2, 2, 2, 2, 2, 5, 2]
    assert paths.minutes.tolist() == [60, 60, 60, 60, 60, 150, 60]
    assert mean_cost(paths, cohort.positive, Costs(40, 100, 25, 10)) == pytest.approx((17 + 51 + 100 + 20) / 7)


def test_a_neutral_missing_result_ends_nothing_while_tests_remain():
    paths = follow(*made(no_result="neutral"))
    assert (signs(paths), paths.paid.tolist()) == ("-+-----", [2, 2, 2, 2, 5, 5, 2])


@pytest.mark.parametrize(("no_result", "expected"), [(None, "-+?+???"), ("neutral", "-+?+--?")])
@pytest.mark.parametrize("costs", [None, NO_REFERRAL])
def test_red_flags_come_first_and_are_priced(costs, no_result, expected):
    paths = follow(*made(costs=costs, no_result=no_result, **FLAGS))
    assert signs(paths) == expected
    assert paths.paid.tolist()[:4] == [12, 12, 15, 10]  # one who may not be ruled out has every test
    assert paths.minutes.tolist()[:4] == [70, 70, 160, 10]


def test_red_flags_and_required_tests_hold_where_nothing_was_learned():
    paths = follow(*made((), "rule out", rules=Rules(first=("late",)), **FLAGS))
    assert (signs(paths), set(paths.paid), set(paths.minutes)) == ("--?+--?", {13}, {90})


def test_ordering_everything_obeys_the_red_flags_but_refers_nobody_for_a_blank():
    cohort = made(**FLAGS)[1]
    at_the_end = (replace(CARD[1], routes=(1,), totals=()), CARD[2])
    paths = follow(ordered_at_once(assemble("order_everything", at_the_end, 0, cohort), cohort), cohort)
    assert (signs(paths), set(paths.paid)) == ("-+?+---", {15})


def test_a_timed_test_comes_in_a_later_round():
    together = (replace(CARD[0], rounds=(("age", "late", "early"),)), *CARD[1:])
    assert made(together)[0].rounds_through[2] == (("age", "late", "early"),)
    assert made(together, rules=Rules(after=(("late", "early"),)))[0].rounds_through[2] == (("age", "early"), ("late",))


def test_apply_names_the_whole_next_round_and_notes_a_safeguard():
    protocol = made(only_if="age >= 18", **FLAGS)[0]
    new = "age,ecg,early,late\n30,,,\n,normal,,\n70,normal,,\n70,normal,1,\n30,bad,,\n9,normal,1,1\n"
    assert [(answer.decision, answer.rounds, answer.next_tests) for answer in answers(protocol, new)] == [
        ("order", (), ("ecg",)),
        ("order", (("ecg",),), ("age", "early")),
        ("order", (("ecg",), ("age",)), ("early",)),
        ("order", (("ecg",), ("age", "early")), ("late",)),
        ("rule in", (("ecg",),), ()),
        ("refer", (), ()),
    ]
    assert [note_text(answer) for answer in answers(protocol, new, "unavailable")][3:] == [
        "No result for late. Repeat the test, or refer",
        "A red flag is met",
        "The protocol is not for this patient",
    ]


@pytest.mark.parametrize(("no_result", "route"), [(None, "refer"), ("neutral", 1)])
def test_a_trees_missing_result_gives_no_verdict(no_result, route):
    tree = (
        Step("early", Bands((5,)), ("rule out", 1, "rule out")),
        Step("late", Bands((5,)), (*VERDICTS[::2], "rule in")),
    )
    assert made(tree, costs=NO_REFERRAL, no_result=no_result)[0].steps[0].routes[-1] == route


def test_rounds_can_be_joined_and_split_and_lose_a_dropped_test():
    protocol, cohort = made()
    joined = with_round_joined(protocol, 2, True, cohort)
    assert joined.rounds_through[2] == (("age", "early", "late"),)
    assert with_round_joined(joined, 2, False, cohort).rounds_through == protocol.rounds_through
    assert without_step(joined, 0, cohort).rounds_through[1] == (("early", "late"),)


def test_the_identifier_follows_the_rules_and_not_their_labels():
    protocol = made(**FLAGS)[0]
    captioned = tuple(replace(measure, caption="Other") for measure in protocol.measures)
    assert replace(protocol, method="edited", measures=captioned).identifier == protocol.identifier
    moved = (*CARD[:2], replace(CARD[2], bands=Bands((5.5,))))
    others = made()[0], made(moved, **FLAGS)[0], made(no_result="neutral", **FLAGS)[0]
    assert len({protocol.identifier, *(other.identifier for other in others)}) == 4
