"""What a protocol says about new patients, and how it fared where their outcomes are known."""

import numpy as np

from engine.analysis.applying import Blank, Decision, Decisions
from engine.analysis.sharing import SharedProtocol
from engine.cohort.new_patients import NewPatients
from engine.model.analysis import GroupMetrics
from engine.model.costs import VERDICTS
from engine.model.messages import Notice
from engine.model.protocol import Protocol
from engine.model.table import Table
from engine.presentation.blocks import Block, Grid, Heading, Text
from engine.presentation.branches import bands_text, points_text
from engine.presentation.notices import summary
from engine.presentation.others import groups_grid
from engine.presentation.words import Money, counted, label, listed, minus, outcome_text
from engine.scoring.opening import NO_RESULT, NOT_ELIGIBLE, RED_FLAG, WAITING
from engine.scoring.routing import walk


def protocol_text(shared: SharedProtocol) -> str:
    outcome, patients = outcome_text(shared.outcome, shared.positive), counted(shared.patients, "past patient")
    validated = "" if shared.held_out else ", with no held-out figures"
    return f"For {outcome}. Learned from {patients}{validated}. Use only after local validation and approval."


def decision_text(decision: Decision) -> str:
    if not decision.next_tests:
        return decision.decision.capitalize()
    return f"Next test{'s' * (len(decision.next_tests) > 1)}: {', '.join(decision.next_tests)}"


def note_text(decision: Decision) -> str:
    notes = []
    if decision.reason == NOT_ELIGIBLE:
        notes.append("The protocol is not for this patient")
    if decision.eligibility_unknown:
        notes.append("A blank leaves it unknown whether the protocol is for this patient")
    if decision.reason == RED_FLAG:
        notes.append("A red flag is met")
    if decision.unrecognised:
        notes.append(f"Not recognised, so taken as missing: {', '.join(decision.unrecognised)}")
    if decision.unavailable:
        notes.append(f"No result for {', '.join(decision.unavailable)}")
    if decision.reason == NO_RESULT:
        notes.append("Repeat the test, or refer")
    return ". ".join(notes)


def tally_text(decisions: Decisions) -> str:
    counts = dict.fromkeys(("rule out", "refer", "rule in", "order"), 0)
    for decision, count in zip(decisions.distinct, np.bincount(decisions.which).tolist(), strict=True):
        counts[decision.decision] += count
    names = ("ruled out", "referred", "ruled in", "in need of another test")
    return f"{listed([f'{count:,} {name}' for name, count in zip(names, counts.values(), strict=True) if count])}."


def decisions_grid(table: Table, decisions: Decisions) -> Grid:
    answers = [(decision_text(answer), ", ".join(answer.tests), note_text(answer)) for answer in decisions.distinct]
    rows = tuple((str(row), *answers[which]) for row, which in zip(table.rows, decisions.which, strict=True))
    return Grid(table.name, (Heading("Row"), label("Decision"), label("Tests so far"), label("")), rows)


def path_grid(protocol: Protocol, patients: NewPatients, patient: int, blank: Blank = "pending") -> Grid:
    """The steps that led one patient to their verdict or their next test."""
    one = np.array([patient])
    columns = {name: column.take(one) for name, column in patients.columns.items()}
    pending = {name: flags[one] for name, flags in patients.blank.items()} if blank == "pending" else None
    rows, total = [], 0
    for move in walk(protocol, columns, 1, pending):
        step, branch = protocol.steps[move.step[0]], move.branch[0]
        column = columns[step.test]
        verdict = int(move.route[0]) + len(VERDICTS)
        if verdict == WAITING:
            rows.append((step.test, "not in yet", "", "", "order it"))
            break
        band, route = int(step.bands.place(column)[0]), step.routes[branch] if branch >= 0 else VERDICTS[verdict]
        total += step.points[band] if step.points else 0
        points = f"{points_text(step.points[band])} (total {minus(str(total))})" if step.points else ""
        result = "not recognised" if patients.unseen[step.test][patient] else column.label(column.values[0]) or "–"
        then = "go on" if isinstance(route, int) else route
        rows.append((step.test, result, bands_text(step.bands, (band,), protocol.measure(step.test)), points, then))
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
