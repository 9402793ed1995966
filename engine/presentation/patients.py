"""What a protocol says about new patients."""

from collections.abc import Iterable, Sequence

import numpy as np

from engine.model.messages import InputError, Notice
from engine.model.table import Measure, Table
from engine.model.versions import SharedProtocol
from engine.presentation.audit import GROUP_NAMES
from engine.presentation.blocks import Grid, Heading
from engine.presentation.conditions import by_name, names_of
from engine.presentation.words import counted, label, listed, outcome_text, with_interval
from engine.scoring.decision_table import (
    BEYOND_LIMIT,
    BY_STEPS,
    IMPLAUSIBLE,
    MAYBE_NOT_ELIGIBLE,
    NO_RESULT,
    NOT_ELIGIBLE,
    RED_FLAG,
)
from engine.use.applying import Decision, Decisions
from engine.use.safety import GROUPS, groups_of

ACCEPT_UNITS = "--accept-units"
ANSWER_HEADINGS = ("Decision", "Risk", "Tests so far", "Note")
REASON_NOTES = {  # by the reason of a row of the decision table
    BY_STEPS: "",
    RED_FLAG: "A red flag is met",
    NO_RESULT: "Repeat the test, or refer",
    NOT_ELIGIBLE: "The protocol is not for this patient",
    IMPLAUSIBLE: "Nobody is ruled out on such a result",
    BEYOND_LIMIT: "Nobody is ruled out with a result beyond the rule-out limits",
    MAYBE_NOT_ELIGIBLE: "It is not known whether the protocol is for this patient",
}


def protocol_text(shared: SharedProtocol) -> str:
    outcome, patients = outcome_text(shared.outcome, shared.positive), counted(shared.patients, "past patient")
    validated = "" if shared.promise else ", with no held-out figures"
    return (
        f"Protocol {shared.protocol.identifier}, for {outcome}. Learned from {patients}{validated}. "
        "Use only after local validation and approval."
    )


def stop_for_units(file: str, doubts: Sequence[Notice], accepted: bool) -> None:
    """`doubts` are those of `NewPatients.other_units`."""
    if doubts and not accepted:
        columns = [f"“{doubt.column}” ({_unit_doubt(doubt)})" for doubt in doubts]
        raise InputError(
            f"{file}: the results of {listed(columns, most=len(columns))} may be in another unit than the protocol was "
            "learned in. Convert them, or confirm that the units are right.",
            ACCEPT_UNITS,
        )


def _unit_doubt(doubt: Notice) -> str:
    if "unit" in doubt.values:
        return f"given in {doubt.values['unit']}, where the protocol records no unit"
    return "far too large" if doubt.values["large"] else "far too small"


def tests_text(tests: Iterable[str], measures: Iterable[Measure]) -> str:
    return ", ".join(names_of(tests, by_name(measures)))


def action_text(decision: Decision, shared: SharedProtocol) -> str:
    """What the ward does on the verdict. A patient whom the protocol is not for gets none of its actions."""
    if decision.decision == "order" or decision.reason == NOT_ELIGIBLE:
        return ""
    return shared.actions.get(decision.decision, "").strip()


def decision_text(decision: Decision, shared: SharedProtocol) -> str:
    if not (tests := decision.next_tests):
        return ": ".join(filter(None, (decision.decision.capitalize(), action_text(decision, shared))))
    return f"Next test{'s' * (len(tests) > 1)}: {tests_text(tests, shared.protocol.measures)}"


def note_text(decision: Decision, measures: Sequence[Measure] = ()) -> str:
    """Without measures, as for a file that a program reads, tests go by their columns' names."""
    of_tests = (
        ("Unlike the past patients who were rightly ruled out:", decision.beyond_limits),
        ("Past results were whole numbers, so check the unit of", decision.fractional),
        ("Far outside the usual range, so check", decision.implausible),
        ("A bound that could lie on either side of a cut-off, so no usable result:", decision.censored),
        ("Not recognised, so taken as missing:", decision.unrecognised),
        ("No result for", decision.unavailable),
    )
    is_first = decision.reason in (NOT_ELIGIBLE, RED_FLAG)  # the other reasons follow from the tests that are named
    notes = (
        REASON_NOTES[MAYBE_NOT_ELIGIBLE] * decision.eligibility_unknown,
        REASON_NOTES[decision.reason] * is_first,
        *(f"{words} {tests_text(tests, measures)}" for words, tests in of_tests if tests),
        REASON_NOTES[decision.reason],
    )
    return ". ".join(dict.fromkeys(filter(None, notes)))


def answer_cells(decision: Decision, shared: SharedProtocol) -> tuple[str, ...]:
    """Under ANSWER_HEADINGS."""
    measures = shared.protocol.measures
    so_far = "; then ".join(tests_text(tests, measures) for tests in decision.rounds)
    risk = with_interval(decision.risk) if decision.risk else ""
    return decision_text(decision, shared), risk, so_far, note_text(decision, measures)


def tally_text(decisions: Decisions) -> str:
    counts = zip(GROUPS, np.bincount(groups_of(decisions), minlength=len(GROUPS)).tolist(), strict=True)
    return f"{listed([f'{count:,} {GROUP_NAMES[group]}' for group, count in counts if count])}."


def decisions_grid(table: Table, decisions: Decisions, shared: SharedProtocol) -> Grid:
    answers = [answer_cells(decision, shared) for decision in decisions.distinct]
    rows = tuple((str(row), *answers[which]) for row, which in zip(table.rows, decisions.which, strict=True))
    title = f"{table.name}, by protocol {shared.protocol.identifier}"
    return Grid(title, (Heading("Row"), *map(label, ANSWER_HEADINGS)), rows)
