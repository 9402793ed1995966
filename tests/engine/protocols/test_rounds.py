"""Editing a card of two rounds: age and the early test, and then the late one."""

import pytest

from engine.model.messages import InputError
from engine.model.tariff import Rules
from engine.protocols import editing
from tests.engine.scoring.test_safeguards import FLAGS, made


def exits(protocol):
    return [step.test for step in protocol.steps if any(isinstance(route, str) for route in step.routes)]


def test_a_card_stops_only_at_the_end_of_a_round():
    card, cohort = made()
    with pytest.raises(InputError, match="end of a round"):
        editing.with_exits(card, 0, 0, None, cohort)
    split = editing.with_exits(editing.with_round_joined(card, 1, False, cohort), 0, 0, None, cohort)
    assert exits(split) == ["age", "early", "late"]
    assert editing.with_round_joined(split, 1, True, cohort).identifier == card.identifier
    assert exits(editing.with_round_joined(card, 2, True, cohort)) == ["late"]


def test_a_round_keeps_its_exits_when_its_last_step_goes():
    card, cohort = made()
    shorter = editing.without_step(card, 1, cohort)
    assert exits(shorter) == ["age", "late"] and shorter.rounds_through[1] == (("age",), ("late",))


def test_a_step_added_within_a_round_joins_it():
    card, cohort = made()
    assert editing.with_step_added(card, 0, 0, "ecg", cohort).rounds_through[3] == (("age", "early", "ecg"), ("late",))


def test_a_result_that_is_in_is_read_before_the_rounds_verdict():
    card, cohort = made(**FLAGS)
    assert exits(editing.with_step_added(card, 1, 1, "ecg", cohort)) == ["ecg", "late"]


def test_what_no_step_reads_is_not_ordered_unless_a_flag_needs_it():
    card, cohort = made(**FLAGS)
    cut = editing.with_route(card, 0, 0, "refer", cohort)
    assert cut.tests == ("ecg", "age") and cut.safeguards == card.safeguards


def test_rounds_that_the_rules_fix_are_refused_with_the_reason():
    card, cohort = made(rules=Rules(after=(("late", "early"),)))
    with pytest.raises(InputError, match="must follow"):
        editing.with_round_joined(card, 2, True, cohort)
    card, cohort = made(rule_in_if=("early > 90",))
    with pytest.raises(InputError, match="red flag"):
        editing.with_round_joined(card, 1, False, cohort)


def test_a_step_can_join_the_opening_round():
    card, cohort = made(**FLAGS)
    joined = editing.with_round_joined(card, 0, True, cohort)
    assert joined.opening == (("ecg", "age", "early"),)
    assert editing.with_round_joined(joined, 0, False, cohort).identifier == card.identifier
