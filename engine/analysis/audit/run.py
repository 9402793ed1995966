"""The whole audit of a list of decisions, and the rule by which it ends. Every count is of people, not of rows."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from engine.analysis.applying import Blank, Decisions
from engine.analysis.audit import safety as safe
from engine.analysis.audit.adherence import Adherence, Conduct, adherence, conduct
from engine.analysis.audit.baseline import FEWEST_COMPARED
from engine.analysis.audit.drift import Shift, shifts
from engine.analysis.audit.safety import GROUPS, INELIGIBLE, WAITS, Outcomes, Safety
from engine.cohort.new_patients import NewPatients
from engine.cohort.roles import copied_rows, number_patients, patient_id_column, rows_by_id, visit_dates
from engine.model.arrays import Flags, Ints
from engine.model.cohort import FEWEST_SHOWN, count_people
from engine.model.costs import REFER, RULE_IN, RULE_OUT
from engine.model.messages import InputError, Notice
from engine.model.metrics import Metrics
from engine.model.study import PracticeColumn, Study
from engine.model.table import Column, Table
from engine.model.versions import Baseline, SharedProtocol
from engine.validation.evaluator import share_among

MOST_SKIPPING = 0.1  # of patients, beyond the share of past ones who lacked a result
MOST_DEPARTING = 0.1  # of the patients whose verdict can be set against what the ward did
MOST_WAITING = 0.02  # those who wait are the hard cases, so with more the mix of verdicts says nothing

Conclusion = Literal["continue", "watch", "relearn"]
REASONS: dict[str, Conclusion] = {
    "broken": "relearn",
    "far shifted": "relearn",
    "doubtful": "watch",
    "shifted": "watch",
    "false alarms": "watch",
    "not followed": "watch",
    "overruled": "watch",
    "no promise": "watch",
    "unusable outcomes": "watch",
    "too few": "watch",
}


@dataclass(frozen=True)
class AuditColumns:
    """What the user says of the table's other columns. One that is None is found, and "" stands for none."""

    patient_id: str | None = None
    date: str | None = None
    ward: PracticeColumn | None = None  # what the ward did


AS_FOUND = AuditColumns()


@dataclass(frozen=True)
class Period:
    """A month, or several that are joined because one had too few patients to show."""

    months: tuple[str, ...]  # as yyyy-mm; "" for the patients without a date
    patients: int  # who are eligible
    ruled_out: int
    referred: int
    positives: int  # with a verdict
    missed: int
    departing: int


@dataclass(frozen=True, eq=False)
class Audit:
    shared: SharedProtocol
    file: str
    sha256: str
    blank: Blank
    rows: int
    patients: int
    eligible: int
    counts: dict[str, int]  # by GROUPS; a patient with several rows may be in several
    adherence: Adherence
    shifts: tuple[Shift, ...]
    conduct: Conduct | None = None  # None unless it is known what the ward did
    dated_by: str = ""  # the column
    periods: tuple[Period, ...] = ()
    safety: Safety = "no outcomes"
    observed: Metrics | None = None
    with_outcome: int = 0  # this and the next three: of those with a verdict, as counted and without weights
    positives: int = 0
    missed: int = 0
    false_alarms: int = 0
    missed_rows: Ints = field(default_factory=lambda: np.arange(0), repr=False)  # by the protocol, or by the ward
    notices: tuple[Notice, ...] = ()

    @property
    def reasons(self) -> tuple[str, ...]:
        """Those of REASONS that hold, the gravest first."""
        past, changes, promise = _past(self.shared), {shift.change for shift in self.shifts}, self.shared.promise
        cannot_tell = changes <= {"too few"} and self.safety in ("no outcomes", "too few")
        holds = {
            "false alarms": safe.more_false_alarms(promise.figures if promise else None, self.observed),
            "not followed": self.adherence.skipping > ((past.lacking if past else 0) + MOST_SKIPPING) * self.eligible,
            "overruled": self.conduct is not None and self.conduct.departing > MOST_DEPARTING * self.conduct.compared,
            "no promise": promise is None,
            "unusable outcomes": any(notice.code == "no_audit" for notice in self.notices),
            "too few": cannot_tell or self.eligible < FEWEST_COMPARED,
        }
        return tuple(reason for reason in REASONS if holds.get(reason, reason in (self.safety, *changes)))

    @property
    def conclusion(self) -> Conclusion:
        return REASONS[reasons[0]] if (reasons := self.reasons) else "continue"


def audit(
    shared: SharedProtocol, patients: NewPatients, decisions: Decisions, blank: Blank, columns: AuditColumns = AS_FOUND
) -> Audit:
    """Hold a protocol to its promise, given the `decisions` of `apply_protocol` under this meaning of a blank."""
    table, group = patients.table, safe.groups_of(decisions)
    person, dates = _people(shared, patients, columns.patient_id), _dates(table, columns.date)
    wanted = [(*decision.tests, *decision.next_tests) for decision in decisions.distinct]
    ordered = {
        name: np.array([name in tests for tests in wanted])[decisions.which]
        for name in dict.fromkeys(name for tests in sorted(wanted, key=len, reverse=True) for name in tests)
    }
    found = Audit(
        shared,
        table.name,
        table.sha256,
        blank,
        len(table),
        count_people(np.ones(len(table), dtype=bool), person),
        count_people(group != INELIGIBLE, person),
        {name: count_people(group == place, person) for place, name in enumerate(GROUPS)},
        adherence(shared.tariff, patients, ordered, group < WAITS, group != INELIGIBLE, person),
        _shifts(past, patients, ordered, decisions, person) if (past := _past(shared)) else (),
    )
    positive = np.zeros(len(table), dtype=bool)
    try:
        if safe.has_outcomes(shared, table):
            outcomes = safe.read_outcomes(shared, table)
            positive = outcomes.positive
            found = _with_safety(found, decisions, outcomes, group, person)
    except InputError as refusal:  # no reason to withhold the decisions, or the rest of the audit
        found = replace(found, notices=(Notice("no_audit", "warning", {"reason": str(refusal)}),))
    ward = columns.ward
    done = conduct(ward, table.column(ward.column), group, positive, person) if ward else None
    sent_home = (group == RULE_OUT) | (done.done == RULE_OUT if done else False)
    found = replace(found, conduct=done, missed_rows=np.flatnonzero(positive & sent_home))
    if dates is None:
        return found
    departed = done.departed if done else np.zeros(len(table), dtype=bool)
    return replace(found, dated_by=dates.name, periods=_periods(dates, group, positive, departed, person))


def _people(shared: SharedProtocol, patients: NewPatients, named: str | None) -> Ints | None:
    """A number for each row, equal for one patient's; None if all differ. Any id joins rows, and so do copies."""
    if named == "":
        return None
    table, read = patients.table, (shared.outcome, *patients.columns)
    ids = [patient_id_column(table, Study(include=read))]
    ids += [table.column(named)] if named else [table.find(shared.patient_id)] if shared.patient_id else []
    results = [column for column in table.columns if not column.not_a_test and column.name != shared.outcome]
    return number_patients(*map(rows_by_id, ids), copied_rows(results) if results else None)


def _dates(table: Table, named: str | None) -> Column | None:
    """No conclusion hangs on the months, so the likeliest column is taken, and the audit names it."""
    dates = next(iter(visit_dates(table, Study(date_column=named))), None)
    if dates and dates.kind != "date":
        raise InputError(f"“{dates.name}” holds no dates. Name the date of the visit or sample.", "--date-column")
    return dates


def _periods(dates: Column, group: Ints, positive: Flags, departed: Flags, person: Ints | None) -> tuple[Period, ...]:
    eligible = group != INELIGIBLE
    dated = ~np.isnan(dates.values)
    month = np.full(len(group), np.inf)
    month[dated] = np.floor(dates.values[dated]).astype("datetime64[D]").astype("datetime64[M]").astype(float)
    joined: list[list[float]] = [[]]
    for number in np.unique(month[eligible]).tolist():
        joined[-1].append(number)
        if count_people(eligible & np.isin(month, joined[-1]), person) >= FEWEST_SHOWN:
            joined.append([])
    if len(joined) < 2:
        return ()
    too_few = joined.pop()
    joined[-1] += too_few

    def period(numbers: list[float]) -> Period:
        rows, out = eligible & np.isin(month, numbers), group == RULE_OUT
        kinds = (rows, out, group == REFER, positive & (group < WAITS), positive & out, departed)
        names = tuple(str(np.datetime64(int(number), "M")) if np.isfinite(number) else "" for number in numbers)
        return Period(names, *(count_people(rows & kind, person) for kind in kinds))

    return tuple(map(period, joined))


def _past(shared: SharedProtocol) -> Baseline | None:
    past = shared.baseline
    return past if past and past.protocol == shared.protocol.identifier else None


def _shifts(
    past: Baseline, patients: NewPatients, ordered: dict[str, Flags], decisions: Decisions, person: Ints | None
) -> tuple[Shift, ...]:
    compared, results, group = list(past.tests), {}, safe.groups_of(decisions)
    for shares in past.tests:
        column = patients.columns[shares.test]
        results[shares.test] = replace(column, values=np.where(ordered.get(shares.test, False), column.values, np.nan))
    if past.verdicts and np.mean(group == WAITS) <= MOST_WAITING:
        compared.append(past.verdicts)
        verdicts = np.where(group < WAITS, safe.verdicts_of(decisions), np.nan)
        results[past.verdicts.test] = Column(name="", levels=decisions.differential.verdicts, values=verdicts)
    return shifts(compared, results, person)


def _with_safety(found: Audit, decisions: Decisions, outcomes: Outcomes, group: Ints, person: Ints | None) -> Audit:
    weights = safe.follow_up_weights(group, outcomes.known, person)
    metrics, notices = safe.observed(found.shared, decisions, outcomes, weights, person)
    positives, waiting = (count_people(outcomes.positive & rows, person) for rows in (group < WAITS, group == WAITS))
    # A referral needs no outcome to be counted, so this is the list's own share.
    referred = share_among(float(np.mean(group[group != INELIGIBLE] == REFER)), found.eligible)
    return replace(
        found,
        safety=safe.judged(found.shared.promise, metrics, positives, waiting),
        observed=replace(metrics, referred=referred),
        with_outcome=count_people(outcomes.known & (group < WAITS), person),
        positives=positives,
        missed=count_people(outcomes.positive & (group == RULE_OUT), person),
        false_alarms=count_people(outcomes.known & ~outcomes.positive & (group == RULE_IN), person),
        notices=(*notices, *[Notice("outcomes_uneven", "warning")] * (weights is not None)),
    )
