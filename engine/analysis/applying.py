"""Running a protocol on patients whose results may not all be in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Literal

import numpy as np

from engine.cohort.new_patients import NewPatients
from engine.cohort.ranges import plausible
from engine.expressions.formula import truth
from engine.model.arrays import Flags, Ints
from engine.model.costs import RULE_OUT, VERDICTS
from engine.model.messages import Notice
from engine.model.metrics import EndingRisk, Estimate
from engine.model.protocol import Protocol
from engine.model.table import Column
from engine.model.tariff import Round
from engine.reading.notes import rows_notice
from engine.scoring.censored import straddles
from engine.scoring.opening import BY_STEPS, IMPLAUSIBLE, NO_RESULT, NOT_ELIGIBLE, WAITING
from engine.scoring.pricing import step_paths
from engine.scoring.routing import endings, walk
from engine.validation.intervals import alike

Blank = Literal["pending", "unavailable"]


@dataclass(frozen=True)
class Decision:
    decision: Literal["rule in", "rule out", "refer", "order"]
    rounds: tuple[Round, ...]  # ordered so far
    next_tests: tuple[str, ...] = ()  # what is still pending of the round to order
    unrecognised: tuple[str, ...] = ()  # those of `tests` whose result could not be read, and was taken as missing
    unavailable: tuple[str, ...] = ()  # those of `tests` with no result, where the protocol has a rule for that
    reason: int = BY_STEPS  # or the safeguard that decided; see engine.scoring.opening
    eligibility_unknown: bool = False
    risk: Estimate | None = None  # of held-out patients who ended so
    implausible: tuple[str, ...] = ()  # those of `tests` whose result is far outside the usual range
    censored: tuple[str, ...] = ()  # those whose result is a bound that leaves a cut-off open, and so is not usable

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

    def __len__(self) -> int:
        return len(self.which)

    def __getitem__(self, patient: int) -> Decision:
        return self.distinct[self.which[patient]]


def columns_read(protocol: Protocol, patients: NewPatients) -> dict[str, Column]:
    """A protocol without a rule for a missing result, as in format 1, takes `<20` as just under 20."""
    return {**patients.columns, **({} if protocol.safeguards.no_result == "as_routed" else patients.censored)}


def apply_protocol(
    protocol: Protocol, patients: NewPatients, blank: Blank = "pending", risks: Sequence[EndingRisk] = ()
) -> Decisions:
    """A blank is a test not done yet ("pending"), or one that was ordered and gave no result ("unavailable")."""
    count, guards, columns = len(patients.table), protocol.safeguards, columns_read(protocol, patients)
    applies = truth(guards.only_if, columns) if guards.only_if else np.ones(count)
    pending = patients.blank if blank == "pending" else None
    ended = endings(protocol, columns, count, pending, eligible=applies != 0)
    paths = step_paths(protocol)
    path, waiting = paths.taken(ended), ended.verdict == WAITING
    ordered = {
        name: np.array([any(name in tests for tests in rounds) for rounds in paths.rounds])[path]
        for name in {name for rounds in paths.rounds for tests in rounds for name in tests}
    }
    unseen = {name: patients.unseen[name] & own for name, own in ordered.items()}
    lacking = {name: np.isnan(patients.columns[name].values) & own & ~unseen[name] for name, own in ordered.items()}
    limits = {name: own for name in ordered if (own := plausible(protocol.measure(name)))}
    implausible = _found({name: own.excludes(columns[name].values) & ordered[name] for name, own in limits.items()})
    for doubted in implausible.values():
        forbidden = doubted & (ended.verdict == RULE_OUT)
        ended.verdict[forbidden], ended.reason[forbidden] = VERDICTS.index(guards.instead), IMPLAUSIBLE
    unusable = _unusable(protocol, patients, pending)
    censored = _found({name: unusable[name] & own for name, own in ordered.items() if name in unusable})
    flags = (
        np.isnan(applies),
        *(own[name] for own in (unseen, lacking, implausible, censored) for name in sorted(own)),
    )
    which, example = alike(path, ended.step, ended.verdict, ended.reason, *(own for own in flags if own.any()))
    risk_at = {(ending.step, ending.verdict): ending.risk for ending in risks}

    def decision(patient: int) -> Decision:
        rounds, reason = paths.rounds[path[patient]], int(ended.reason[patient])
        to_come = {name for name in ordered if pending and pending[name][patient]}
        next_tests: tuple[str, ...] = ()
        if waiting[patient]:
            at = next(number for number, tests in enumerate(rounds) if to_come.intersection(tests))
            next_tests = tuple(name for name in rounds[at] if name in to_come)
            rounds = tuple(filter(None, (*rounds[:at], tuple(name for name in rounds[at] if name not in to_come))))
        tests = [name for name in chain.from_iterable(rounds) if name not in to_come]
        verdict = None if waiting[patient] else VERDICTS[ended.verdict[patient]]
        doubted = tuple(name for name in tests if name in implausible and implausible[name][patient])
        has_risk = reason not in (NO_RESULT, NOT_ELIGIBLE) and not doubted
        return Decision(
            verdict or "order",
            rounds,
            next_tests,
            unrecognised=tuple(name for name in tests if unseen[name][patient]),
            unavailable=tuple(name for name in tests if lacking[name][patient] and guards.no_result != "as_routed"),
            reason=reason,
            eligibility_unknown=bool(np.isnan(applies[patient])),
            risk=risk_at.get((int(ended.step[patient]), verdict)) if verdict and has_risk else None,
            implausible=doubted,
            censored=tuple(name for name in tests if name in censored and censored[name][patient]),
        )

    rows = patients.table.rows
    notices = (
        *(rows_notice("implausible", "warning", rows[implausible[name]], column=name) for name in sorted(implausible)),
        *(rows_notice("open_bound", "warning", rows[censored[name]], column=name) for name in sorted(censored)),
    )
    return Decisions(tuple(map(decision, example)), which, notices)


def _found(flags: dict[str, Flags]) -> dict[str, Flags]:
    return {name: own for name, own in flags.items() if own.any()}


def _unusable(protocol: Protocol, patients: NewPatients, pending: Mapping[str, Flags] | None) -> dict[str, Flags]:
    """By real column, whose bound left a red flag or a step on their path open."""
    censored, columns = patients.censored, columns_read(protocol, patients)
    if not censored or protocol.safeguards.no_result == "as_routed":
        return {}
    left_open = {name: np.zeros(len(patients), dtype=bool) for name in columns}
    for flag in protocol.safeguards.red_flags:
        unknown = np.isnan(truth(flag, columns)) & ~np.isnan(truth(flag, patients.columns))
        for name in flag.inputs:
            left_open[name] |= unknown
    for move in walk(protocol, columns, len(patients), pending):
        for position in np.unique(move.step):
            if (step := protocol.steps[position]).test in censored:
                who = move.patients[move.step == position]
                for name in censored[step.test].obtains:
                    left_open[name][who] |= straddles(step, censored[step.test], who)
    return {name: left_open[name] & (own.low < own.high) for name, own in censored.items()}
