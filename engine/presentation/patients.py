"""What a protocol says about new patients, and how it fared where their outcomes are known."""

from collections.abc import Iterable, Sequence

import numpy as np

from engine.analysis.applying import Blank, Decision, Decisions
from engine.analysis.sharing import SharedProtocol
from engine.cohort.new_patients import NewPatients
from engine.model.analysis import GroupMetrics
from engine.model.costs import VERDICTS
from engine.model.messages import Notice
from engine.model.protocol import Protocol
from engine.model.table import Measure, Table
from engine.presentation.blocks import Block, Grid, Heading, Text
from engine.presentation.branches import bands_text, points_text
from engine.presentation.conditions import by_name, names_of
from engine.presentation.notices import summary
from engine.presentation.others import groups_grid
from engine.presentation.words import Money, counted, label, listed, minus, outcome_text
from engine.protocols.simplifying import simplified
from engine.scoring.opening import NO_RESULT, NOT_ELIGIBLE, RED_FLAG, WAITING
from engine.scoring.routing import walk


def protocol_text(shared: SharedProtocol) -> str:
    outcome, patients = outcome_text(shared.outcome, shared.positive), counted(shared.patients, "past patient")
    validated = "" if shared.held_out else ", with no held-out figures"
    return f"For {outcome}. Learned from {patients}{validated}. Use only after local validation and approval."


def tests_text(tests: Iterable[str], measures: Iterable[Measure]) -> str:
    return ", ".join(names_of(tests, by_name(measures)))


def decision_text(decision: Decision, measures: Sequence[Measure]) -> str:
    if not decision.next_tests:
        return decision.decision.capitalize()
    return f"Next test{'s' * (len(decision.next_tests) > 1)}: {tests_text(decision.next_tests, measures)}"


def note_text(decision: Decision, measures: Sequence[Measure] = ()) -> str:
    """Without measures, as for a file that a program reads, tests go by their columns' names."""
    notes = []
    if decision.reason == NOT_ELIGIBLE:
        notes.append("The protocol is not for this patient")
    if decision.eligibility_unknown:
        notes.append("A blank leaves it unknown whether the protocol is for this patient")
    if decision.reason == RED_FLAG:
        notes.append("A red flag is met")
    if decision.unrecognised:
        notes.append(f"Not recognised, so taken as missing: {tests_text(decision.unrecognised, measures)}")
    if decision.unavailable:
        notes.append(f"No result for {tests_text(decision.unavailable, measures)}")
    if decision.reason == NO_RESULT:
        notes.append("Repeat the test, or refer")
    return ". ".join(notes)


def tally_text(decisions: Decisions) -> str:
    counts = dict.fromkeys(("rule out", "refer", "rule in", "order"), 0)
    for decision, count in zip(decisions.distinct, np.bincount(decisions.which).tolist(), strict=True):
        counts[decision.decision] += count
    names = ("ruled out", "referred", "ruled in", "in need of another test")
    return f"{listed([f'{count:,} {name}' for name, count in zip(names, counts.values(), strict=True) if count])}."


def decisions_grid(table: Table, decisions: Decisions, measures: Sequence[Measure]) -> Grid:
    answers = [
        (decision_text(own, measures), tests_text(own.tests, measures), note_text(own, measures))
        for own in decisions.distinct
    ]
    rows = tuple((str(row), *answers[which]) for row, which in zip(table.rows, decisions.which, strict=True))
    return Grid(table.name, (Heading("Row"), label("Decision"), label("Tests so far"), label("")), rows)


def path_grid(protocol: Protocol, patients: NewPatients, patient: int, blank: Blank = "pending") -> Grid:
    """The steps that led one patient to their verdict or their next test, with the points of the printed card."""
    protocol, one = simplified(protocol), np.array([patient])
    columns = {name: column.take(one) for name, column in patients.columns.items()}
    pending = {name: flags[one] for name, flags in patients.blank.items()} if blank == "pending" else None
    rows, total = [], 0
    for move in walk(protocol, columns, 1, pending):
        step, branch = protocol.steps[move.step[0]], move.branch[0]
        column, measure = columns[step.test], protocol.measure(step.test)
        verdict = int(move.route[0]) + len(VERDICTS)
        if verdict == WAITING:
            rows.append((measure.title, "not in yet", "", "", "order it"))
            break
        band, route = int(step.bands.place(column)[0]), step.routes[branch] if branch >= 0 else VERDICTS[verdict]
        total += step.points[band] if step.points else 0
        points = f"{points_text(step.points[band])} (total {minus(str(total))})" if step.points else ""
        read = column.label(column.values[0])
        result = "not recognised" if patients.unseen[step.test][patient] else dict(measure.value_names).get(read, read)
        then = "go on" if isinstance(route, int) else route
        rows.append((measure.title, result or "–", bands_text(step.bands, (band,), measure), points, then))
    headings = (label("Test"), label("Result"), label("Band"), Heading("Points"), label("Then"))
    shown = [i for i in range(len(headings)) if i != 3 or any(step.points for step in protocol.steps)]
    return Grid("Path", tuple(headings[i] for i in shown), tuple(tuple(row[i] for i in shown) for row in rows))


def has_outcomes(shared: SharedProtocol, patients: NewPatients) -> bool:
    column = patients.table.find(shared.outcome)
    return column is not None and column.missing < len(patients.table)


def audit_blocks(shared: SharedProtocol, observed: GroupMetrics, notices: tuple[Notice, ...]) -> tuple[Block, ...]:
    """From what engine.analysis.external_validation.audit found."""
    groups = [GroupMetrics("Promised (held out)", shared.held_out)] if shared.held_out else []
    note = "A blank counts here as a test that was ordered and gave no result."
    if not groups:
        note += " This protocol has no held-out figures to compare with."
    grid = groups_grid(
        "Audit",
        [*groups, GroupMetrics("Observed", observed.metrics)],
        Money.at(shared.costs, shared.currency, shared.tariff.prices),
        note,
    )
    return (grid, *(Text(summary(n), "warning" if n.severity == "warning" else "note") for n in notices))
