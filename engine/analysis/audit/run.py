"""The whole audit of a list of decisions, and the rule by which it ends."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from engine.analysis.applying import Blank, Decisions
from engine.analysis.audit import safety as safe
from engine.analysis.audit.adherence import Adherence, adherence
from engine.analysis.audit.baseline import FEWEST_COMPARED
from engine.analysis.audit.drift import Shift, shifts
from engine.analysis.audit.safety import GROUPS, INELIGIBLE, WAITS, Safety
from engine.cohort.new_patients import NewPatients
from engine.model.arrays import Flags, Ints
from engine.model.baseline import Baseline
from engine.model.costs import RULE_OUT, VERDICTS
from engine.model.messages import InputError, Notice
from engine.model.metrics import Metrics
from engine.model.table import Column
from engine.model.versions import SharedProtocol
from engine.validation.intervals import share

MOST_SKIPPING = 0.1  # of patients, beyond the share of past ones who lacked a result
MOST_WAITING = 0.02  # those who wait are the hard cases, so with more the mix of verdicts says nothing

Conclusion = Literal["continue", "watch", "relearn"]
REASONS: dict[str, Conclusion] = {
    "broken": "relearn",
    "far shifted": "relearn",
    "doubtful": "watch",
    "shifted": "watch",
    "false alarms": "watch",
    "not followed": "watch",
    "no promise": "watch",
    "unusable outcomes": "watch",
    "too few": "watch",
}


@dataclass(frozen=True, eq=False)
class Audit:
    shared: SharedProtocol
    file: str
    sha256: str
    blank: Blank
    counts: dict[str, int]  # by GROUPS; they add up to the list of decisions
    adherence: Adherence
    shifts: tuple[Shift, ...]
    safety: Safety = "no outcomes"
    observed: Metrics | None = None
    with_outcome: int = 0  # this and the next two: of those with a verdict, as counted and without weights
    positives: int = 0
    missed: int = 0
    notices: tuple[Notice, ...] = ()

    @property
    def eligible(self) -> int:
        return sum(self.counts.values()) - self.counts["not eligible"]

    @property
    def reasons(self) -> tuple[str, ...]:
        """Those of REASONS that hold, the gravest first."""
        past, changes = _past(self.shared), {shift.change for shift in self.shifts}
        cannot_tell = changes <= {"too few"} and self.safety in ("no outcomes", "too few")
        holds = {
            "false alarms": safe.more_false_alarms(self.shared.held_out, self.observed),
            "not followed": self.adherence.skipping > ((past.lacking if past else 0) + MOST_SKIPPING) * self.eligible,
            "no promise": self.shared.held_out is None,
            "unusable outcomes": any(notice.code == "no_audit" for notice in self.notices),
            "too few": cannot_tell or self.eligible < FEWEST_COMPARED,
        }
        return tuple(reason for reason in REASONS if holds.get(reason, reason in (self.safety, *changes)))

    @property
    def conclusion(self) -> Conclusion:
        return REASONS[reasons[0]] if (reasons := self.reasons) else "continue"


def audit(shared: SharedProtocol, patients: NewPatients, decisions: Decisions, blank: Blank) -> Audit:
    """`decisions` are those of `apply_protocol` under this meaning of a blank."""
    table, group = patients.table, safe.groups_of(decisions)
    wanted = [(*decision.tests, *decision.next_tests) for decision in decisions.distinct]
    ordered = {
        name: np.array([name in own for own in wanted])[decisions.which]
        for name in dict.fromkeys(name for own in sorted(wanted, key=len, reverse=True) for name in own)
    }
    found = Audit(
        shared,
        table.name,
        table.sha256,
        blank,
        dict(zip(GROUPS, np.bincount(group, minlength=len(GROUPS)).tolist(), strict=True)),
        adherence(shared.tariff, patients, ordered, group < WAITS, group != INELIGIBLE),
        _shifts(past, patients, ordered, group) if (past := _past(shared)) else (),
    )
    try:
        return _with_safety(found, patients, decisions, group) if safe.has_outcomes(shared, table) else found
    except InputError as refusal:  # no reason to withhold the decisions, or the rest of the audit
        return replace(found, notices=(Notice("no_audit", "warning", {"reason": str(refusal)}),))


def _past(shared: SharedProtocol) -> Baseline | None:
    past = shared.baseline
    return past if past and past.protocol == shared.protocol.identifier else None


def _shifts(past: Baseline, patients: NewPatients, ordered: dict[str, Flags], group: Ints) -> tuple[Shift, ...]:
    compared, results = list(past.tests), {}
    for own in past.tests:
        column = patients.columns[own.test]
        results[own.test] = replace(column, values=np.where(ordered.get(own.test, False), column.values, np.nan))
    if past.verdicts and np.mean(group == WAITS) <= MOST_WAITING:
        compared.append(past.verdicts)
        results[past.verdicts.test] = Column(name="", levels=VERDICTS, values=np.where(group < WAITS, group, np.nan))
    return shifts(compared, results)


def _with_safety(found: Audit, patients: NewPatients, decisions: Decisions, group: Ints) -> Audit:
    outcomes = safe.read_outcomes(found.shared, patients.table)
    weights = safe.follow_up_weights(group, outcomes.known)
    metrics, notices = safe.observed(found.shared, decisions, outcomes, weights)
    positives = np.bincount(group[outcomes.positive], minlength=len(GROUPS)).tolist()
    return replace(
        found,
        safety=safe.judged(found.shared.held_out, metrics, sum(positives[:WAITS]), positives[WAITS]),
        # A referral needs no outcome to be counted, so this is the list's own share.
        observed=replace(metrics, referred=share(found.counts["refer"], found.eligible)),
        with_outcome=int((outcomes.known & (group < WAITS)).sum()),
        positives=sum(positives[:WAITS]),
        missed=positives[RULE_OUT],
        notices=(*notices, *[Notice("outcomes_uneven", "warning")] * (weights is not None)),
    )
