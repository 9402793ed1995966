"""What a protocol says about new patients, and the way by which each came to their verdict."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from engine.cohort.new_patients import NewPatients, typed_patient
from engine.expressions.formula import truth
from engine.model.arrays import Ints
from engine.model.messages import InputError, Notice
from engine.model.metrics import EndingRisk, Estimate
from engine.model.protocol import Protocol
from engine.model.table import Measure, Table
from engine.model.versions import SharedProtocol
from engine.presentation.blocks import Block, Grid, Heading, Text
from engine.presentation.notices import message
from engine.presentation.protocol.conditions import (
    bands_text,
    by_name,
    condition_text,
    name_of,
    names_of,
    points_text,
    verdict_title,
)
from engine.presentation.protocol.wording import each_check, risk_basis
from engine.presentation.use.audit import group_text
from engine.presentation.versions.naming import day_text
from engine.presentation.words import NO_VALUE, counted, label, listed, minus, outcome_text, value_of, with_interval
from engine.scoring import decision_table as rows
from engine.scoring.decision_table import (
    BEYOND_LIMIT,
    BY_STEPS,
    IMPLAUSIBLE,
    MAYBE_NOT_ELIGIBLE,
    NO_RESULT,
    NOT_ELIGIBLE,
    RED_FLAG,
)
from engine.scoring.routing import Cells, Checker, Move, moves
from engine.use.applying import Blank, Decision, Decisions, apply_protocol, columns_read
from engine.use.safety import groups_of, named_groups

# The decisions.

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
NAMED_NOTES = {IMPLAUSIBLE: "Nobody is {} on such a result", BEYOND_LIMIT: "Nobody is {} beyond the limits"}


def protocol_text(shared: SharedProtocol) -> str:
    """Which protocol this is, what it was learned from, and who approved it or that somebody must."""
    outcome, patients = (
        outcome_text(shared.outcome, shared.positive, shared.protocol.differential),
        counted(shared.patients, "past patient"),
    )
    validated = "" if shared.promise else ", with no held-out figures"
    use = "Use only after local validation and approval."
    if approval := shared.approval:
        use = f"Approved by {approval.by} on {day_text(approval.on)}."
    return f"Protocol {shared.protocol.identifier}, for {outcome}. Learned from {patients}{validated}. {use}"


def stop_for_units(file: str, doubts: Sequence[Notice], accepted: bool) -> None:
    """Refuse a file with columns that may be in another unit, unless that is `accepted`.

    `doubts` are those of `NewPatients.other_units`.
    """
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
    """These tests by their labels, parted by commas."""
    return ", ".join(names_of(tests, by_name(measures)))


def action_text(decision: Decision, shared: SharedProtocol) -> str:
    """What the ward does on the verdict. A patient whom the protocol is not for gets none of its actions."""
    if decision.decision == "order" or decision.reason == NOT_ELIGIBLE:
        return ""
    return shared.actions.get(decision.decision, "").strip()


def decision_text(decision: Decision, shared: SharedProtocol) -> str:
    """One patient's verdict with the ward's action, or the tests to order next."""
    if not (tests := decision.next_tests):
        return ": ".join(filter(None, (verdict_title(decision.decision), action_text(decision, shared))))
    return f"Next test{'s' * (len(tests) > 1)}: {tests_text(tests, shared.protocol.measures)}"


def note_text(decision: Decision, protocol: Protocol | None = None) -> str:
    """All that the ward should know about one decision, such as a red flag or a doubtful result.

    Without the protocol, as for a file that a program reads, tests go by their columns' names and the words are fixed.
    """
    measures, reasons, cleared = protocol.measures if protocol else (), REASON_NOTES, "ruled out"
    if protocol and not protocol.differential.is_two_sided:
        cleared = f"given “{protocol.differential.guarded}”"
        reasons = reasons | {reason: note.format(cleared) for reason, note in NAMED_NOTES.items()}
    of_tests = (
        ("The laboratory marks as critical:", decision.critical),
        (f"Unlike the past patients who were rightly {cleared}:", decision.beyond_limits),
        ("Past results were whole numbers, so check the unit of", decision.fractional),
        ("Far outside the usual range, so check", decision.implausible),
        ("A bound that could lie on either side of a cut-off, so no usable result:", decision.censored),
        ("Not recognised, so taken as missing:", decision.unrecognised),
        ("No result for", decision.unavailable),
    )
    is_first = decision.reason in (NOT_ELIGIBLE, RED_FLAG)  # the other reasons follow from the tests that are named
    notes = (
        reasons[MAYBE_NOT_ELIGIBLE] * decision.eligibility_unknown,
        reasons[decision.reason] * is_first,
        *(f"{words} {tests_text(tests, measures)}" for words, tests in of_tests if tests),
        reasons[decision.reason],
    )
    return ". ".join(dict.fromkeys(filter(None, notes)))


def _brief(share: Estimate) -> str:
    """A share that nobody had is given by its upper bound, as "0%" would read as a certainty."""
    return value_of(share) if share.value else f"under {ceil(100 * share.high)}%"


def _risk_text(decision: Decision, protocol: Protocol, write: Callable[[Estimate], str] = _brief) -> str:
    """The risk at the patient's ending or, with several illnesses, the share of each from the likeliest."""
    if len(protocol.differential.illnesses) == 1:
        return with_interval(decision.risk) if decision.risk else ""
    illnesses = sorted(decision.risks[protocol.differential.has_normal :], key=lambda risk: -risk[1].value)
    return "; ".join(f"{name} {write(share)}" for name, share in illnesses)


def answer_cells(decision: Decision, shared: SharedProtocol) -> tuple[str, ...]:
    """One decision as the cells under ANSWER_HEADINGS."""
    protocol = shared.protocol
    so_far = "; then ".join(tests_text(tests, protocol.measures) for tests in decision.rounds)
    return decision_text(decision, shared), _risk_text(decision, protocol), so_far, note_text(decision, protocol)


def tally_text(decisions: Decisions) -> str:
    """How many patients got each decision, as a sentence."""
    found = Counter(groups_of(decisions).tolist())
    counts = [
        f"{found[at]:,} {group_text(name)}" for name, at in named_groups(decisions.differential).items() if found[at]
    ]
    return f"{listed(counts, most=len(counts))}."


def decisions_grid(table: Table, decisions: Decisions, shared: SharedProtocol) -> Grid:
    """A row for each new patient, with the decision."""
    answers = [answer_cells(decision, shared) for decision in decisions.distinct]
    rows = tuple((str(row), *answers[which]) for row, which in zip(table.rows, decisions.which, strict=True))
    title = f"{table.name}, by protocol {shared.protocol.identifier}"
    return Grid(title, (Heading("Row"), *map(label, ANSWER_HEADINGS)), rows)


# The way by which one patient came to their verdict or their next round, read from the decision table.

Line = tuple[str, str, str, str, str]
POINTS = 3  # the column
FINDINGS = {rows.BEYOND_LIMIT: "beyond its limit", rows.IMPLAUSIBLE: "implausible", rows.NO_RESULT: "not usable"}
ONE = np.array([0])


class _Path:
    def __init__(self, protocol: Protocol, patients: NewPatients, patient: int, blank: Blank) -> None:
        one = np.array([patient])
        self.table, self.measures = rows.compile_table(protocol), by_name(protocol.measures)
        self.unseen = {name: flags[one] for name, flags in patients.unseen.items()}
        self.pending = {name: flags[one] for name, flags in patients.blank.items()} if blank == "pending" else None
        columns = {name: column.take(one) for name, column in columns_read(patients).items()}
        cells = Cells(self.pending, self.unseen)
        self.checker, self.moves = Checker(protocol, columns, 1, cells), list(moves(self.table, columns, 1, cells))
        self.read = {protocol.steps[move.step[0]].test for move in self.moves if move.step[0] >= 0}

    def line(self, test: str, band: str = "", points: str = "", then: str = "") -> Line:
        column = self.checker.columns[test]
        read = column.label(column.values[0])
        result = dict(self.measures[test].value_names).get(read, read) or NO_VALUE
        if self.pending and any(self.pending[name][0] for name in self.measures[test].obtains):
            result = "not in yet"
        elif test in self.unseen and self.unseen[test][0] and not read:
            result = "not recognised"
        return name_of(test, self.measures), result, band, points, then

    def judged(self, check: rows.Judged, then: str) -> Line:
        kind = "Only for" if check.condition == self.table.protocol.safeguards.only_if else "Red flag"
        met = truth(check.condition, self.checker.columns)[0]
        found = "unknown" if np.isnan(met) else "met" if met else "not met"
        return f"{kind}: {condition_text(check.condition.text, self.measures)}", found, "", "", then

    def lines(self, decision: Decision) -> Iterator[Line]:
        opening, before = self.table.protocol.opening, self.moves[0].least[0]
        for move in self.moves:
            number = int(move.stage[0])
            stage = self.table.stages[number]
            followed = stage.rows[move.row[0]]
            if 0 < number <= len(opening):  # a test that a step reads has its line there
                yield from (self.line(test) for test in opening[number - 1] if test not in self.read)
            for passed in stage.rows[: move.row[0]] if stage.step < 0 else ():
                yield from (self.judged(check, "go on") for check in passed.when if isinstance(check, rows.Judged))
            if isinstance(followed.then, rows.Order):
                if stage.step >= 0:
                    yield from (self.line(test, then="order it") for test in decision.next_tests)
                return
            if stage.step >= 0:
                yield self.step(move, before, _then(followed))
            if followed.reason != rows.BY_STEPS and followed.when:
                yield from self.safeguard(followed)
            if move.veto[0] >= 0:
                for veto in self.table.vetoes:
                    if (
                        veto.when[0] == self.table.vetoes[move.veto[0]].when[0]
                        and self.checker.fits_all(veto.when[1:], ONE)[0]
                    ):
                        yield from self.safeguard(veto, " instead")
            before = move.least[0]

    def step(self, move: Move, before: Ints, then: str) -> Line:
        step, least, most = self.table.protocol.steps[move.step[0]], int(move.least[0, 0]), int(move.most[0, 0])
        low, high = (int(band[0]) for band in self.checker.placed(step.test, step.bands, True))
        total = " to ".join(dict.fromkeys(minus(str(end)) for end in (least, most)))
        points = f"{points_text(least - int(before[0]))} (total {total})" if least == most else f"total {total}"
        band = bands_text(step.bands, tuple(range(low, high + 1)), self.measures[step.test])
        if step.columns:
            points = self._column_points(before, move.least[0], shows_totals=bool(step.leads))
        return self.line(step.test, band, points if step.adds_points else "", then)

    def _column_points(self, before: Ints, totals: Ints, shows_totals: bool) -> str:
        """What a line of a card adds to each diagnosis, and all the totals where it compares them."""
        columns = list(zip(self.table.protocol.differential.diagnoses, totals.tolist(), before.tolist(), strict=True))
        earned = ", ".join(f"{name} {points_text(now - was)}" for name, now, was in columns if now != was) or "0"
        sums = ", ".join(f"{name} {minus(str(now))}" for name, now, _ in columns)
        return f"{earned} (totals: {sums})" if shows_totals else earned

    def safeguard(self, row: rows.Row, instead: str = "") -> Iterator[Line]:
        """A line for each thing that made this row fit."""
        for check in each_check(row.when[-1]):
            if isinstance(check, rows.Judged) and self.checker.fits(check, ONE)[0]:
                yield self.judged(check, _then(row) + instead)
            elif self.checker.fits(check, ONE)[0]:
                yield from (
                    self.line(test, FINDINGS[row.reason], "", _then(row) + instead) for test in rows.tests_read(check)
                )


def _then(row: rows.Row) -> str:
    return row.then.verdict if isinstance(row.then, rows.Decide) else "go on"


def path_grid(protocol: Protocol, patients: NewPatients, patient: int, decision: Decision, blank: Blank) -> Grid:
    """A line for each result and safeguard on the way of one of the patients, who was given this decision."""
    lines = list(dict.fromkeys(_Path(protocol, patients, patient, blank).lines(decision)))
    headings = (label("Test"), label("Result"), label("Band"), Heading("Points"), label("Then"))
    shown = [at for at in range(len(headings)) if at != POINTS or any(line[POINTS] for line in lines)]
    return Grid("Path", tuple(headings[at] for at in shown), tuple(tuple(line[at] for at in shown) for line in lines))


# The answer for one patient whose results are typed in as they arrive.


RISK = "Risk {risk}: the share of cases to expect here, {basis}."
RISKS = "What such patients turn out to have, {basis}: {risk}."


@dataclass(frozen=True)
class Answer:
    decision: Decision
    blocks: tuple[Block, ...]  # the path, and anything doubtful about what was typed


def fields_by_round(protocol: Protocol) -> list[tuple[str, list[Measure]]]:
    """The results to ask for, each under the earliest round that can order it."""
    earliest: dict[str, int] = {}
    for rounds in dict.fromkeys(protocol.rounds_through):
        for number, tests in enumerate(rounds, 1):
            earliest |= {test: min(number, earliest.get(test, number)) for test in tests}
    found: dict[int, list[Measure]] = {}
    for measure in protocol.measures:
        if not measure.formula:
            found.setdefault(earliest.get(measure.name, 0), []).append(measure)
    return [(f"Round {number}" if number else "Who it is for", found[number]) for number in sorted(found)]


def typed_answer(
    protocol: Protocol, results: Mapping[str, str], unavailable: Collection[str] = (), risks: Sequence[EndingRisk] = ()
) -> Answer:
    """The decision on one patient's typed results, with the blocks that explain it.

    A test that is `unavailable` follows the rule for a missing result. A slip of the keys never does.
    """
    patient = typed_patient(protocol.measures, {name: results[name] for name in results if name not in unavailable})
    for name in results:
        if patient.unseen[name][0] and np.isnan(patient.columns[name].values[0]):
            raise InputError(
                f"{protocol.measure(name).title}: “{results[name]}” cannot be read. Type a number, or leave it empty."
            )
    for notice in patient.unchecked_units:
        raise InputError(
            f"{protocol.measure(notice.column).title}: the protocol records no unit, so “{notice.values['unit']}” "
            "cannot be checked. Type the number alone, in the unit of the past patients' results."
        )
    pending = {name for name in patient.blank if patient.blank[name][0] and name not in unavailable}
    blank = {m.name: np.array([not pending.isdisjoint(m.inputs or (m.name,))]) for m in protocol.measures}
    patient = replace(patient, blank=blank)
    doubts = (Text(message(notice), "warning") for notice in patient.table.notices if notice.severity == "warning")
    decision = apply_protocol(protocol, patient, risks=risks)[0]
    note, path = note_text(decision, protocol), path_grid(protocol, patient, 0, decision, "pending")
    risk, sentence = (
        _risk_text(decision, protocol, with_interval),
        RISK if len(protocol.differential.illnesses) == 1 else RISKS,
    )
    blocks: tuple[Block, ...] = (
        *([Text(f"{note}.", "warning")] if note else []),
        *([Text(sentence.format(risk=risk, basis=risk_basis(protocol)))] if risk else []),
        *doubts,
        *([path] if path.rows else []),
    )
    return Answer(decision, blocks)
