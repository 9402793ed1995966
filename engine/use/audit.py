"""The audit of a protocol in use: was it followed, have the patients changed, and is it as safe as promised?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import NormalDist
from typing import Literal

import numpy as np

from engine.cohort.new_patients import NewPatients
from engine.cohort.outcome import listed_values, rows_known
from engine.cohort.roles import copied_rows, number_patients, patient_id_column, rows_by_id, visit_dates
from engine.model.arrays import Flags, Ints
from engine.model.cohort import FEWEST_SHOWN, count_people
from engine.model.costs import REFER, RULE_OUT, Differential
from engine.model.messages import InputError, Notice
from engine.model.metrics import Metrics
from engine.model.study import PracticeColumn, Study
from engine.model.table import Column, Table
from engine.model.tariff import Tariff
from engine.model.versions import Baseline, SharedProtocol, Shares
from engine.protocols.practice import NOT_RECORDED, stated_verdicts
from engine.use import safety as safe
from engine.use.applying import Blank, Decisions
from engine.use.baseline import FEWEST_COMPARED
from engine.use.safety import INELIGIBLE, WAITS, Outcomes, Safety, wrongly_decided
from engine.validation.evaluator import share_among

# Was the protocol followed: were its tests ordered, and did the ward act on its verdicts?


@dataclass(frozen=True)
class Use:
    """Of one test, in patients and in money."""

    test: str
    ordered: int  # by the protocol
    skipped: int  # of those, with no result in the table
    added: int  # with a result, though the protocol had stopped without it
    skipped_cost: float
    added_cost: float


@dataclass(frozen=True)
class Adherence:
    tests: tuple[Use, ...]
    skipping: int  # patients with any test skipped
    adding: int
    exact: int  # patients with neither


@dataclass(frozen=True)
class Departure:
    """The patients who got one verdict, and for whom the ward did something else."""

    verdict: int  # this and the next are positions among the verdicts
    done: int
    patients: int
    positives: int
    missed: int  # by the ward


@dataclass(frozen=True, eq=False)
class Conduct:
    """What the ward did about the verdicts."""

    compared: int  # patients with a verdict that can be set against a recorded decision
    departing: int  # those of them whose verdict was not followed
    unrecorded: int  # patients with a verdict, and no decision on record
    departures: tuple[Departure, ...]
    judges_referrals: bool  # False where the ward's column has no value for a referral
    done: Ints = field(repr=False)  # by row: a position among the verdicts, or NOT_RECORDED
    departed: Flags = field(repr=False)


def adherence(
    tariff: Tariff,
    patients: NewPatients,
    ordered: Mapping[str, Flags],
    finished: Flags,
    eligible: Flags,
    person: Ints | None,
) -> Adherence:
    """The tests that were skipped and added, given the rows for which the protocol `ordered` each.

    A free test is never counted as added, nor is any test of a patient whose path is not finished.
    """
    done = {name: ~patients.blank[name] for name, column in patients.columns.items() if not column.formula}
    charged = [price.test for price in tariff.prices if price.price and price.test not in tariff.rules.known]
    for name in charged:
        if name not in patients.columns and (column := patients.table.find(name)):
            done[name] = ~np.isnan(column.values)
    counts_as_added = set(charged) if tariff.prices else set(done) - set(tariff.rules.known)
    nobody = np.zeros(len(patients), dtype=bool)
    skipped = {name: rows & ~done[name] for name, rows in ordered.items()}
    added = {name: done[name] & ~ordered.get(name, nobody) & finished for name in done if name in counts_as_added}
    as_ordered = {name: rows & done[name] for name, rows in ordered.items()}
    skipped_cost, added_cost = (_cost(tariff, further, as_ordered) for further in (skipped, added))

    def use(name: str) -> Use:
        wanted, lacking, extra = (count_people(rows.get(name, nobody), person) for rows in (ordered, skipped, added))
        return Use(name, wanted, lacking, extra, skipped_cost.get(name, 0.0), added_cost.get(name, 0.0))

    skipping, adding = (np.logical_or.reduce([nobody, *rows.values()]) for rows in (skipped, added))
    exact = count_people(eligible, person) - count_people(eligible & (skipping | adding), person)
    tests = tuple(test for test in map(use, dict.fromkeys((*ordered, *added))) if test.ordered or test.added)
    return Adherence(tests, count_people(skipping, person), count_people(adding, person), exact)


def _cost(tariff: Tariff, further: Mapping[str, Flags], had: Mapping[str, Flags]) -> dict[str, float]:
    """What each further test adds, as `Tariff.charges` has it, for all patients at once."""
    prices = {price.test: price for price in tariff.prices if price.test not in tariff.rules.known}
    opened: dict[str, Flags] = {}
    for name, patients in had.items():
        if name in prices and (group := prices[name].group):
            opened[group] = patients | opened.get(group, False)
    costs = {}
    for name, patients in further.items():
        if price := prices.get(name):
            costs[name] = price.price * int(patients.sum())
            if price.group:
                if price.price_in_group is not None and price.group in opened:
                    costs[name] -= (price.price - price.price_in_group) * int((patients & opened[price.group]).sum())
                opened[price.group] = patients | opened.get(price.group, False)
    return costs


def conduct(
    ward: PracticeColumn,
    column: Column,
    group: Ints,
    outcomes: Outcomes,
    differential: Differential,
    person: Ints | None,
) -> Conduct:
    """The verdicts in `group` against the ward's decisions in `column`.

    A ward that records no referrals ends each with a diagnosis, so a referral then cannot be judged. Likewise, one
    that never records a group of diagnoses follows that verdict by settling on any of them.
    """
    done, has_verdict, opens = _recorded_verdicts(ward, column, differential), group < WAITS, differential.opens
    is_recorded = np.isin(np.arange(len(opens)), done)
    compared = has_verdict & (done != NOT_RECORDED) & ((group != REFER) | is_recorded[REFER])
    narrows = (opens[:, None] >= opens).all(axis=2) & ~is_recorded[:, None]  # by [verdict, decision]
    departed = compared & (done != group) & ~narrows[np.where(compared, group, REFER), done]
    missed, departures = wrongly_decided(differential.misses, done, outcomes), []
    for verdict, other in np.unique(np.c_[group, done][departed], axis=0).tolist():
        rows = departed & (group == verdict) & (done == other)
        people = (count_people(rows & kind, person) for kind in (rows, outcomes.positive, missed))
        departures.append(Departure(verdict, other, *people))
    judged, departing, unrecorded = (
        count_people(rows, person) for rows in (compared, departed, has_verdict & (done == NOT_RECORDED))
    )
    return Conduct(judged, departing, unrecorded, tuple(departures), bool(is_recorded[REFER]), done, departed)


def _recorded_verdicts(ward: PracticeColumn, column: Column, differential: Differential) -> Ints:
    """Of two sides, the only value left is the rule-out, unless that is stated. Any other value is no decision."""
    done = stated_verdicts(ward, column, differential)
    if differential.is_two_sided and not ward.rule_out:
        rest = rows_known(column) & (done == NOT_RECORDED)
        if not ward.rule_in or len(np.unique(column.values[rest])) > 1:
            meaning, flag = ("out", "--practice-rule-out") if ward.rule_in else ("in", "--practice-rule-in")
            wanted = f"Say which values of “{column.name}” mean that the patient was ruled {meaning}."
            raise InputError(f"{wanted} {listed_values(column)}", flag)
        done[rest] = RULE_OUT
    return done


# Have the patients or an assay changed?

CHANCE = 0.01  # of calling any share changed when none is, shared out among them (Bonferroni)
SHIFTED, FAR_SHIFTED = 0.10, 0.20  # the least differences in a share that matter

Change = Literal["too few", "steady", "shifted", "far shifted"]


@dataclass(frozen=True)
class Shift:
    """Of one test's shares, the one that moved most surely."""

    test: str  # empty for the verdicts
    patients: int
    change: Change
    cut: float | None = None
    level: str = ""
    before: float = 0.0
    now: float = 0.0  # the share of results below the cut, or with the level
    fewer: int = 0  # the patients on the smaller side of it


def shifts(past: list[Shares], results: Mapping[str, Column], person: Ints | None = None) -> tuple[Shift, ...]:
    """How each test's shares have moved. `results` are NaN wherever the protocol did not order the test."""
    comparisons = sum(len(test.shares) for test in past)
    sure = NormalDist().inv_cdf(1 - CHANCE / 2 / max(comparisons, 1))
    return tuple(_shift(test, results[test.test], person, sure) for test in past)


def _shift(past: Shares, column: Column, person: Ints | None, sure: float) -> Shift:
    known = ~np.isnan(column.values)
    people, rows = count_people(known, person), int(known.sum())
    if people < FEWEST_COMPARED or not past.shares:
        return Shift(past.test, people, "too few")
    patients = rows if person is None else rows**2 / (np.bincount(person[known]) ** 2).sum()  # Kish's effective number
    among = [column.values < cut for cut in past.cuts]
    among += [column.values == column.levels.index(level) for level in past.levels]
    now, before = np.array([np.count_nonzero(flags) for flags in among]) / rows, np.array(past.shares)
    moved = np.abs(now - before)
    pooled = (now * patients + before * past.patients + 0.5) / (patients + past.patients + 1)
    error = np.sqrt(pooled * (1 - pooled) * (1 / patients + 1 / past.patients))
    z = (moved - 0.5 / patients) / error  # with a continuity correction
    at = int(np.where(z > sure, moved, 0).argmax() if (z > sure).any() else moved.argmax())
    change: Change = "steady"
    if z[at] > sure and moved[at] >= SHIFTED:
        change = "far shifted" if moved[at] >= FAR_SHIFTED else "shifted"
    cut, level = (past.cuts[at], "") if past.cuts else (None, past.levels[at])
    fewer = min(count_people(side, person) for side in (among[at], known & ~among[at]))
    return Shift(past.test, people, change, cut, level, float(before[at]), float(now[at]), fewer)


# The whole audit of a list of decisions, and the rule by which it ends. Every count is of people, not of rows.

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
    ruled_out: int  # given the normal verdict
    referred: int
    positives: int  # with a verdict
    missed: int
    departing: int


@dataclass(frozen=True)
class Finding:
    """Of one illness, among the patients with a verdict."""

    illness: int  # its position among the diagnoses
    cases: int
    missed: int
    safety: Safety


@dataclass(frozen=True, eq=False)
class Audit:
    shared: SharedProtocol
    file: str
    sha256: str
    blank: Blank
    rows: int
    patients: int
    eligible: int
    counts: dict[str, int]  # by the name of a group; a patient with several rows may be in several
    adherence: Adherence
    shifts: tuple[Shift, ...]
    conduct: Conduct | None = None  # None unless it is known what the ward did
    dated_by: str = ""  # the column
    periods: tuple[Period, ...] = ()
    findings: tuple[Finding, ...] = ()  # none without outcomes
    observed: Metrics | None = None
    with_outcome: int = 0  # this and the next three: of those with a verdict, as counted and without weights
    positives: int = 0
    missed: int = 0
    false_alarms: int = 0
    missed_rows: Ints = field(default_factory=lambda: np.arange(0), repr=False)  # by the protocol, or by the ward
    notices: tuple[Notice, ...] = ()

    @property
    def differential(self) -> Differential:
        return self.shared.protocol.differential

    @property
    def safety(self) -> Safety:
        """The worst finding of any illness."""
        return safe.worst(finding.safety for finding in self.findings)

    @property
    def reasons(self) -> tuple[str, ...]:
        """Those of REASONS that hold, the gravest first."""
        past, changes, promise = _past(self.shared), {shift.change for shift in self.shifts}, self.shared.promise
        cannot_tell = changes <= {"too few"} and all(finding.safety == "too few" for finding in self.findings)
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
    table, group, differential = patients.table, safe.groups_of(decisions), decisions.differential
    person, dates = number_people(shared, patients, columns.patient_id), _dates(table, columns.date)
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
        {name: count_people(group == place, person) for name, place in safe.named_groups(differential).items()},
        adherence(shared.tariff, patients, ordered, group < WAITS, group != INELIGIBLE, person),
        _shifts(past, patients, ordered, decisions, person) if (past := _past(shared)) else (),
    )
    nobody = np.zeros(len(table), dtype=bool)
    outcomes = Outcomes(nobody, nobody, nobody.astype(np.int8), ())
    try:
        if safe.has_outcomes(shared, table):
            outcomes = safe.read_outcomes(shared, table)
            found = _with_safety(found, decisions, outcomes, group, person)
    except InputError as refusal:  # no reason to withhold the decisions, or the rest of the audit
        found = replace(found, notices=(Notice("no_audit", "warning", {"reason": str(refusal)}),))
    ward = columns.ward
    done = conduct(ward, table.column(ward.column), group, outcomes, differential, person) if ward else None
    missed = wrongly_decided(differential.misses, group, outcomes)
    by_ward = wrongly_decided(differential.misses, done.done, outcomes) if done else nobody
    found = replace(found, conduct=done, missed_rows=np.flatnonzero(missed | by_ward))
    if dates is None:
        return found
    ruled_out, cases = (group == RULE_OUT) & differential.has_normal, outcomes.positive & (group < WAITS)
    counted = ruled_out, group == REFER, cases, missed, done.departed if done else nobody
    return replace(found, dated_by=dates.name, periods=_periods(dates, group, counted, person))


def number_people(shared: SharedProtocol, patients: NewPatients, named: str | None) -> Ints | None:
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


def _periods(dates: Column, group: Ints, counted: Sequence[Flags], person: Ints | None) -> tuple[Period, ...]:
    """The months, each with its eligible patients and those of them in each of the `counted` rows."""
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
        rows = eligible & np.isin(month, numbers)
        names = tuple(str(np.datetime64(int(number), "M")) if np.isfinite(number) else "" for number in numbers)
        return Period(names, *(count_people(rows & kind, person) for kind in (rows, *counted)))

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
        verdicts = np.where(group < WAITS, group, np.nan)
        results[past.verdicts.test] = Column(name="", levels=decisions.differential.verdicts, values=verdicts)
    return shifts(compared, results, person)


def _with_safety(found: Audit, decisions: Decisions, outcomes: Outcomes, group: Ints, person: Ints | None) -> Audit:
    differential = found.differential
    weights = safe.follow_up_weights(differential.verdicts, group, outcomes.known, person)
    metrics, notices = safe.observed(found.shared, decisions, outcomes, weights, person)
    missed = wrongly_decided(differential.misses, group, outcomes)

    def finding(illness: int) -> Finding:
        ill = outcomes.known & (outcomes.diagnosis == illness)
        cases, waiting, lost = (count_people(ill & rows, person) for rows in (group < WAITS, group == WAITS, missed))
        return Finding(illness, cases, lost, safe.judged(found.shared.promise, metrics, illness, cases, waiting))

    # A referral needs no outcome to be counted, so this is the list's own share.
    referred = share_among(float(np.mean(group[group != INELIGIBLE] == REFER)), found.eligible)
    return replace(
        found,
        findings=tuple(map(finding, differential.illnesses)),
        observed=replace(metrics, referred=referred),
        with_outcome=count_people(outcomes.known & (group < WAITS), person),
        positives=count_people(outcomes.positive & (group < WAITS), person),
        missed=count_people(missed, person),
        false_alarms=count_people(wrongly_decided(differential.false_alarms, group, outcomes), person),
        notices=(*notices, *[Notice("outcomes_uneven", "warning")] * (weights is not None)),
    )
