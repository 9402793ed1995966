"""Running a protocol on patients whose results may not all be in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Literal

import numpy as np

from engine.cohort.new_patients import NewPatients
from engine.cohort.ranges import plausible
from engine.expressions.formula import truth
from engine.model.arrays import Flags, Ints
from engine.model.costs import TWO_SIDES, Differential, Verdict
from engine.model.messages import Notice
from engine.model.metrics import EndingRisk, Estimate
from engine.model.protocol import Protocol
from engine.model.table import Column
from engine.model.tariff import Round
from engine.reading.notes import rows_notice
from engine.scoring.decision_table import (
    BEYOND_LIMIT,
    BY_STEPS,
    NO_RESULT,
    RED_FLAG,
    DecisionTable,
    Fractional,
    Row,
    Unreadable,
    compile_table,
    tests_read,
    unusable_at,
)
from engine.scoring.pricing import step_paths
from engine.scoring.routing import WAITING, Cells, Checker, Endings, endings, moves
from engine.validation.evaluator import alike

Blank = Literal["pending", "unavailable"]


@dataclass(frozen=True)
class Decision:
    decision: Verdict  # or "order"
    rounds: tuple[Round, ...]  # ordered so far
    next_tests: tuple[str, ...] = ()  # what is still pending of the round to order
    unrecognised: tuple[str, ...] = ()  # of `tests`, and any other that barred a rule-out: they could not be read
    unavailable: tuple[str, ...] = ()  # those of `tests` with no result, where the protocol has a rule for that
    reason: int = BY_STEPS  # or the safeguard that decided; see engine.scoring.decision_table
    eligibility_unknown: bool = False
    risk: Estimate | None = None  # of any illness, among held-out patients who ended so
    implausible: tuple[str, ...] = ()  # those of `tests` whose result is far outside the usual range
    censored: tuple[str, ...] = ()  # those whose result is a bound that leaves a cut-off open, and so is not usable
    beyond_limits: tuple[str, ...] = ()  # the tests, ordered or not, whose rule-out limits stopped the patient
    fractional: tuple[str, ...] = ()  # those of them whose result is a small fraction, where past results were whole
    risks: tuple[tuple[str, Estimate], ...] = ()  # with a cost matrix, each diagnosis and its share at this ending
    critical: tuple[str, ...] = ()  # like `unrecognised`, but with a number that the laboratory marks as critical

    @property
    def tests(self) -> tuple[str, ...]:
        return tuple(chain.from_iterable(self.rounds))

    @property
    def next_test(self) -> str | None:
        return self.next_tests[0] if self.next_tests else None


@dataclass(frozen=True, eq=False)
class Decisions:
    """Many patients share few answers, so each distinct answer is kept once."""

    distinct: tuple[Decision, ...]
    which: Ints
    notices: tuple[Notice, ...] = ()
    differential: Differential = TWO_SIDES

    def __len__(self) -> int:
        return len(self.which)

    def __getitem__(self, patient: int) -> Decision:
        return self.distinct[self.which[patient]]


def columns_read(patients: NewPatients) -> dict[str, Column]:
    """Each test's results, with the span of any that is only a bound."""
    return {**patients.columns, **patients.censored}


def apply_protocol(
    protocol: Protocol,
    patients: NewPatients,
    blank: Blank = "pending",
    risks: Sequence[EndingRisk] = (),
    only_ordered: bool = False,
) -> Decisions:
    """Each patient's verdict or next round, with the reasons, and the risk of their ending if `risks` has it.

    A blank is a test not done yet ("pending"), or one that was ordered and gave no result ("unavailable").
    The rule-out limits hold for every result in hand, or with `only_ordered` for those that the path ordered.
    """
    count, guards, table = len(patients), protocol.safeguards, compile_table(protocol)
    columns = columns_read(patients)
    cells = Cells(patients.blank if blank == "pending" else None, patients.unseen, only_ordered)
    ended, checker = endings(table, columns, count, cells), Checker(protocol, columns, count, cells)
    paths = step_paths(protocol)
    path, waiting = paths.taken(ended), ended.verdict == WAITING
    ordered = {
        name: np.array([any(name in tests for tests in rounds) for rounds in paths.rounds])[path]
        for name in sorted({name for rounds in paths.rounds for tests in rounds for name in tests})
    }
    unknown = np.isnan(truth(guards.only_if, columns)) if guards.only_if else np.zeros(count, dtype=bool)
    beyond = _vetoing(table, ended, checker, lambda veto: veto.reason == BEYOND_LIMIT)
    fractional = _vetoing(table, ended, checker, lambda veto: Fractional in map(type, veto.when))
    unread = _vetoing(table, ended, checker, lambda veto: Unreadable in map(type, veto.when))
    unseen = _found({name: patients.unseen[name] & (had | unread.get(name, False)) for name, had in ordered.items()})
    critical = _found({name: found & ~np.isnan(columns[name].values) for name, found in unseen.items()})
    unseen = _found({name: found & np.isnan(columns[name].values) for name, found in unseen.items()})
    lacking = _found({name: patients.blank[name] & had for name, had in ordered.items()})
    ranges = {name: wide for name in ordered if (wide := plausible(protocol.measure(name)))}
    implausible = _found({name: wide.excludes(columns[name].values) & ordered[name] for name, wide in ranges.items()})
    left_open = _left_open(table, patients, cells, checker)
    told = (ended.reason == NO_RESULT) | (guards.no_result == "neutral")  # otherwise the bound did no harm
    censored = _found({name: left_open[name] & had & told for name, had in ordered.items() if name in left_open})
    flags = chain.from_iterable(
        found.values() for found in (unseen, critical, lacking, implausible, censored, beyond, fractional)
    )
    which, example = alike(path, ended.step, ended.verdict, ended.reason, unknown, *flags)
    ending_at, differential = {(ending.step, ending.verdict): ending for ending in risks}, protocol.differential

    def decision(patient: int) -> Decision:
        rounds, reason = paths.rounds[path[patient]], int(ended.reason[patient])
        to_come = {name for name in ordered if cells.pending and cells.pending[name][patient]}
        next_tests: tuple[str, ...] = ()
        if waiting[patient]:
            at = next(number for number, tests in enumerate(rounds) if to_come.intersection(tests))
            next_tests = tuple(name for name in rounds[at] if name in to_come)
            rounds = tuple(filter(None, (*rounds[:at], tuple(name for name in rounds[at] if name not in to_come))))
        tests = [name for name in chain.from_iterable(rounds) if name not in to_come]

        def among(names: Sequence[str], found: dict[str, Flags]) -> tuple[str, ...]:
            return tuple(name for name in dict.fromkeys(names) if name in found and found[name][patient])

        verdict = "order" if waiting[patient] else differential.verdicts[ended.verdict[patient]]
        doubted, in_hand = among(tests, implausible), [*tests, *among(list(unread), unread)]
        has_risk = reason in (BY_STEPS, RED_FLAG) and not doubted
        ending = ending_at.get((int(ended.step[patient]), verdict)) if has_risk else None
        return Decision(
            verdict,
            rounds,
            next_tests,
            unrecognised=among(in_hand, unseen),
            critical=among(in_hand, critical),
            unavailable=among(tests, lacking) if guards.no_result != "as_routed" or reason == NO_RESULT else (),
            reason=reason,
            eligibility_unknown=bool(unknown[patient]),
            risk=ending.risk if ending and differential.has_normal else None,
            risks=tuple(zip(differential.diagnoses, ending.shares if ending else (), strict=False)),
            implausible=doubted,
            censored=among(tests, censored),
            beyond_limits=among(list(beyond), beyond),
            fractional=among(list(fractional), fractional),
        )

    rows = patients.table.rows
    notices = (
        *(rows_notice("implausible", "warning", rows[found], column=name) for name, found in implausible.items()),
        *(rows_notice("open_bound", "warning", rows[found], column=name) for name, found in censored.items()),
    )
    return Decisions(tuple(map(decision, example)), which, notices, differential)


def _found(flags: dict[str, Flags]) -> dict[str, Flags]:
    return {name: found for name, found in flags.items() if found.any()}


def _vetoing(
    table: DecisionTable, ended: Endings, checker: Checker, is_wanted: Callable[[Row], bool]
) -> dict[str, Flags]:
    """By test, the stopped patients whose result fits one of the wanted vetoes, the first to fit or not."""
    found: dict[str, Flags] = {}
    stopped = np.flatnonzero(ended.veto >= 0)
    for veto in filter(is_wanted, table.vetoes if len(stopped) else ()):
        fitting = found.setdefault(tests_read(*veto.when)[0], np.zeros(len(ended.veto), dtype=bool))
        of_verdict = stopped[np.array([other.when[0] == veto.when[0] for other in table.vetoes])[ended.veto[stopped]]]
        fitting[of_verdict] |= checker.fits_all(veto.when[1:], of_verdict)  # its first check is of the verdict
    return _found(found)


def _left_open(table: DecisionTable, patients: NewPatients, cells: Cells, checker: Checker) -> dict[str, Flags]:
    """By real column, whose bound left a red flag or a step on their path open."""
    protocol, censored = table.protocol, patients.censored
    left_open = {name: np.zeros(len(patients), dtype=bool) for name in patients.columns}
    for flag in protocol.safeguards.red_flags if censored else ():
        unknown = np.isnan(truth(flag, checker.columns)) & ~np.isnan(truth(flag, patients.columns))
        for name in flag.inputs:
            left_open[name] |= unknown
    for move in moves(table, checker.columns, len(patients), cells) if censored else ():
        for position in np.unique(move.step[move.step >= 0]):
            if (step := protocol.steps[position]).test in censored:
                who = move.patients[move.step == position]
                across = checker.fits(unusable_at(step), who) & ~np.isnan(censored[step.test].values[who])
                for name in censored[step.test].obtains:
                    left_open[name][who] |= across
    return {name: left_open[name] & (column.low < column.high) for name, column in censored.items()}
