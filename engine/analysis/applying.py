"""Running a protocol on patients whose results may not all be in."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Literal

import numpy as np

from engine.cohort.new_patients import NewPatients
from engine.expressions.formula import truth
from engine.model.arrays import Ints
from engine.model.costs import VERDICTS
from engine.model.metrics import EndingRisk, Estimate
from engine.model.protocol import Protocol
from engine.model.tariff import Round
from engine.scoring.opening import BY_STEPS, NO_RESULT, NOT_ELIGIBLE, WAITING
from engine.scoring.pricing import step_paths
from engine.scoring.routing import endings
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

    def __len__(self) -> int:
        return len(self.which)

    def __getitem__(self, patient: int) -> Decision:
        return self.distinct[self.which[patient]]


def apply_protocol(
    protocol: Protocol, patients: NewPatients, blank: Blank = "pending", risks: Sequence[EndingRisk] = ()
) -> Decisions:
    """A blank is a test not done yet ("pending"), or one that was ordered and gave no result ("unavailable")."""
    count, guards = len(patients.table), protocol.safeguards
    applies = truth(guards.only_if, patients.columns) if guards.only_if else np.ones(count)
    pending = patients.blank if blank == "pending" else None
    ended = endings(protocol, patients.columns, count, pending, eligible=applies != 0)
    paths = step_paths(protocol)
    path, waiting = paths.taken(ended), ended.verdict == WAITING
    ordered = {
        name: np.array([any(name in tests for tests in rounds) for rounds in paths.rounds])[path]
        for name in {name for rounds in paths.rounds for tests in rounds for name in tests}
    }
    unseen = {name: patients.unseen[name] & own for name, own in ordered.items()}
    lacking = {name: np.isnan(patients.columns[name].values) & own & ~unseen[name] for name, own in ordered.items()}
    flags = (np.isnan(applies), *(own[name] for name in sorted(ordered) for own in (unseen, lacking)))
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
        has_risk = verdict and reason not in (NO_RESULT, NOT_ELIGIBLE)
        return Decision(
            verdict or "order",
            rounds,
            next_tests,
            unrecognised=tuple(name for name in tests if unseen[name][patient]),
            unavailable=tuple(name for name in tests if lacking[name][patient] and guards.no_result != "as_routed"),
            reason=reason,
            eligibility_unknown=bool(np.isnan(applies[patient])),
            risk=risk_at.get((int(ended.step[patient]), verdict)) if verdict and has_risk else None,
        )

    return Decisions(tuple(map(decision, example)), which)
