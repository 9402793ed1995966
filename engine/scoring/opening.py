"""What happens before a protocol's first step: the rounds that everybody has, and the red flags."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from engine.expressions.formula import truth
from engine.model.arrays import Flags, Ints
from engine.model.costs import REFER, RULE_IN, RULE_OUT, VERDICTS
from engine.model.protocol import Protocol
from engine.model.table import Column

WAITING = -1  # the verdict of a patient whose next round is not in yet
BY_STEPS, RED_FLAG, NO_RESULT, NOT_ELIGIBLE, IMPLAUSIBLE = range(5)  # why a patient's path ended

Pending = Mapping[str, Flags]


@dataclass(frozen=True, eq=False)
class Opening:
    going_on: Flags  # to the first step, if there is one
    verdict: Ints  # of the others
    reason: Ints
    rounds: Ints  # how many of the opening rounds were ordered
    never_out: Flags


def opening(
    protocol: Protocol,
    columns: Mapping[str, Column],
    count: int,
    pending: Pending | None = None,
    eligible: Flags | None = None,
) -> Opening:
    """A red flag that is met rules in at once, even while the rest of its round is pending."""
    guards = protocol.safeguards
    going_on, never_out = np.ones(count, dtype=bool), np.zeros(count, dtype=bool)
    verdict, reason, rounds = (np.full(count, value, dtype=np.int8) for value in (WAITING, BY_STEPS, 0))

    def end(patients: Flags, with_verdict: int, because: int) -> None:
        patients = patients & going_on
        verdict[patients], reason[patients], going_on[patients] = with_verdict, because, False

    if eligible is not None:
        end(~eligible, REFER, NOT_ELIGIBLE)
    met = {flag: truth(flag, columns) for flag in guards.red_flags}
    ordered: set[str] = set()
    for tests in protocol.opening:
        ordered.update(tests)
        rounds[going_on] += 1
        for flag in guards.rule_in_if:
            if ordered.issuperset(flag.inputs):
                end(met[flag] == 1, RULE_IN, RED_FLAG)
        if pending is not None:
            end(np.logical_or.reduce([pending[test] for test in tests]), WAITING, BY_STEPS)
    if guards.no_result == "refer":
        for found in met.values():
            end(np.isnan(found), REFER, NO_RESULT)
    for flag in guards.never_rule_out_if:
        never_out |= met[flag] == 1
    if not isinstance(protocol.start, int):
        if VERDICTS.index(protocol.start) == RULE_OUT:
            end(never_out, VERDICTS.index(guards.instead), RED_FLAG)
        verdict[going_on] = VERDICTS.index(protocol.start)
    return Opening(going_on, verdict, reason, rounds, never_out)
