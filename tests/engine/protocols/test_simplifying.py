"""What is printed routes every patient as the stored card does."""

from itertools import product

import numpy as np
import pytest

from engine.model.protocol import Bands, Protocol, Safeguards, Step
from engine.model.table import Measure
from engine.protocols.cards import Rule, plainest_parts, simplified
from engine.scoring.routing import endings
from tests.cards import every_patient, random_card


def card_of(*steps, no_result="refer"):
    measures = tuple(Measure(name=step.test) for step in steps)
    return Protocol("card", measures, steps, safeguards=Safeguards(no_result=no_result))


@pytest.mark.parametrize("no_result", ["refer", "neutral", "as_routed"])
def test_every_patient_ends_at_the_same_step_with_the_same_verdict(no_result):
    for seed in range(30):
        card = random_card(seed, no_result)
        plain, (columns, count) = simplified(card), every_patient(card)
        plain.check()
        before, after = endings(card, columns, count), endings(plain, columns, count)
        assert np.array_equal((before.verdict, before.step), (after.verdict, after.step)), seed
        assert all(min(step.points) == 0 for step in plain.steps)
        reached = set(zip(after.step.tolist(), after.verdict.tolist(), strict=True))
        if no_result == "neutral" and "a" in card.safeguards.tests:
            continue  # a missing `a` leaves its flag unknown, which bars exits that the totals alone would reach
        for position, (verdict, name) in product(range(len(plain.steps)), enumerate(("rule out", "refer", "rule in"))):
            assert name not in plain.steps[position].routes or (position, verdict) in reached, seed


def test_points_become_small_and_an_idle_line_and_exit_go():
    card = card_of(
        Step("a", Bands((1,)), (1,), (-20, 20, 0), rounds=(("a", "b", "c", "idle"),)),
        Step("b", Bands((1,)), (2,), (-10, 31, 0)),
        Step("idle", Bands((1,)), (3,), (0, 1, 0)),
        Step("c", Bands((1,)), ("rule out", "rule in", "refer"), (0, 39, 0), (30, 500)),
    )
    plain = simplified(card)
    assert [step.points for step in plain.steps] == [(0, 1, 0), (0, 1, 0), (0, 0, 0), (0, 1, 0)]
    assert (plain.steps[-1].totals, plain.steps[-1].routes) == ((2,), ("rule out", "rule in"))
    assert [part.otherwise for part in plainest_parts(plain)] == [None]  # two of three is no checklist


def test_smaller_points_never_give_a_higher_total_the_milder_verdict():
    verdicts = ("rule out", "refer", "rule in")
    card = card_of(
        Step("a", Bands((1, 2)), (1,), (0, 2, 10, 0), rounds=(("a", "b"),)),
        Step("b", Bands((1, 2)), verdicts, (0, 7, 13, 0), (10, 13)),
    )
    assert simplified(card).steps[-1].routes == verdicts


def test_a_card_that_is_two_plain_rules_becomes_them():
    card = card_of(
        Step("tsh", Bands((6,)), ("rule out", 1), (-17, 4, 0), (-5,)),
        Step("fti", Bands((64,)), ("rule out", "rule in"), (3, -9, 0), (0,)),
    )
    assert [(part.rules, part.otherwise) for part in plainest_parts(simplified(card))] == [
        ((Rule(0, (0,), "rule out"),), 1),
        ((Rule(1, (0,), "rule in"),), "rule out"),
    ]


def test_a_card_on_which_any_finding_rules_in_becomes_a_checklist():
    card = card_of(
        Step("a", Bands((1,)), (1,), (-2, 5, 0), rounds=(("a", "b", "c"),)),
        Step("b", Bands((1, 2)), (2,), (4, -1, 9, 0)),
        Step("c", Bands((1,)), ("rule out", "rule in"), (0, 6, 0), (1,)),
    )
    (part,) = plainest_parts(simplified(card))
    assert part.rules == (Rule(0, (1,), "rule in"), Rule(1, (0, 2), "rule in"), Rule(2, (1,), "rule in"))
    assert part.otherwise == "rule out"
