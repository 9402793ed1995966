"""The recommendation on subgroups and on a second file, and what the report says of the patients."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise

import numpy as np

from engine.analysis.evidence import lacking_results
from engine.analysis.fitting import evaluator_of
from engine.analysis.refits import cohort_column
from engine.analysis.sharing import shared_protocol
from engine.cohort.new_patients import NewPatients, read_new_patients
from engine.cohort.roles import copied_rows, visit_dates
from engine.model.analysis import Analysis, GroupMetrics, Result, Trial
from engine.model.arrays import Flags, Ints
from engine.model.cohort import FEWEST_SHOWN, Cohort, count_people, pool_small_groups
from engine.model.messages import InputError, Notice
from engine.model.metrics import Allowance, Metrics, Paths
from engine.model.protocol import Bands, Protocol
from engine.model.table import Column, Measure, ReadOptions, Source, Table
from engine.protocols.practice import find_test, recorded_paths
from engine.scoring.pricing import follow, select
from engine.use.applying import apply_protocol
from engine.use.audit import number_people
from engine.use.safety import decided_paths, observed, read_outcomes

# The recommendation's figures by the values of any column.

MOST_SUBGROUPS = 12
OTHERS = "all others"


def subgroups(analysis: Analysis, table: Table) -> tuple[GroupMetrics, ...]:
    """The figures of the protocol on show and of its comparator, by the values of the study's subgroup column."""
    name, cohort = analysis.study.review.subgroup, analysis.cohort
    column = cohort.columns.get(name) or cohort_column(table, name, cohort)
    if analysis.ids and column.name == analysis.ids.name:
        raise InputError(f"“{column.name}” tells patients apart, which no report may. Choose another subgroup column.")
    evaluator = evaluator_of(cohort, analysis.study)
    group, labels = _pooled(*_grouped(column, analysis.study.cuts.get(column.name, ())), cohort)

    def metrics(result: Result, among: Flags) -> Metrics:
        allowance = analysis.allowance(result)
        # Fewer patients have fewer results to impute from.
        imputations = np.array(allowance.imputations) / np.sqrt(among.mean())
        allowance = replace(allowance, imputations=tuple(map(tuple, imputations.tolist())))
        return evaluator.among(among).metrics(select(analysis.paths(result), among), allowance)

    def comparator(among: Flags) -> Metrics | None:
        if analysis.comparator.among is None:
            return metrics(analysis.comparator, among)
        decided = among & analysis.comparator.among
        return metrics(analysis.comparator, decided) if decided.sum() >= FEWEST_SHOWN else None

    members = ((label, group == position) for position, label in enumerate(labels))
    return tuple(
        GroupMetrics(label, metrics(analysis.recommended, among), comparator(among))
        for label, among in members
        if among.any()
    )


def _pooled(group: Ints, labels: list[str], cohort: Cohort) -> tuple[Ints, list[str]]:
    """Small groups lose their names, and join any without one. So do those with too few positives or negatives."""
    shown = pool_small_groups(group, cohort.person)
    nameless = [*np.unique(shown[shown != group]), *(code for code, label in enumerate(labels) if label == OTHERS)]
    shown = np.where(np.isin(shown, nameless), len(labels), shown)

    def is_telling(code: int) -> bool:
        counts = (count_people((shown == code) & side, cohort.person) for side in (cohort.positive, ~cohort.positive))
        return any(0 < count < FEWEST_SHOWN for count in counts)

    by_size = sorted(np.unique(shown[shown < len(labels)]).tolist(), key=lambda code: np.count_nonzero(shown == code))
    for code in sorted(by_size, key=lambda code: not is_telling(code)):
        if is_telling(code) or is_telling(len(labels)):
            shown[shown == code] = len(labels)
    return shown, [*labels, OTHERS]


def _grouped(column: Column, cuts: tuple[float, ...]) -> tuple[Ints, list[str]]:
    """A few values each make a group; more numbers or dates are cut at the user's bands or at their quartiles."""
    codes, labels = column.categories()
    if column.kind in ("number", "date") and (cuts or len(labels) > 6):
        quartiles = np.nanquantile(column.values, [0.25, 0.5, 0.75], method="lower")
        bands = Bands(tuple(np.unique(cuts or np.round(quartiles, column.decimals)).tolist()))
        edges = [column.label(cut) for cut in bands.cuts]
        between = [f"{low} to < {high}" for low, high in pairwise(edges)]
        return bands.place(column), [f"< {edges[0]}", *between, f"≥ {edges[-1]}", "missing"]
    if column.kind == "text" or len(labels) > MOST_SUBGROUPS:
        # The commonest values only: a rare one might name a patient.
        counts = np.bincount(codes[codes >= 0], minlength=len(labels))
        common = [code for code in np.argsort(-counts, kind="stable")[:MOST_SUBGROUPS] if counts[code] >= 10]
        if not common:
            raise InputError(f"No value of “{column.name}” is shared by ten patients. Choose another subgroup column.")
        group = np.full(len(labels) + 1, len(common))
        group[common], group[-1] = np.arange(len(common)), len(common) + 1
        return group[codes], [*(labels[code] for code in common), OTHERS, "missing"]
    return np.where(codes < 0, len(labels), codes), [*labels, "missing"]


# Judging a fixed protocol on other patients, beside today's practice: the later ones, or a second file.

MANY_MISSING = 0.1


@lru_cache(maxsize=2)
def _read(source: Source, measures: tuple[Measure, ...], options: ReadOptions) -> NewPatients:
    """Every revision scores the second file, but few change how it is read."""
    return read_new_patients(source, measures, options)


def compare_later(analysis: Analysis) -> GroupMetrics | None:
    """The figures of the later patients, with those of today's practice on them if that is known."""
    later, trial = analysis.later, analysis.trial
    if later is None or trial is None:
        return later
    return _on_later(GroupMetrics(later.label, later.metrics), analysis, trial, trial.protocol)


def edit_on_later(analysis: Analysis) -> GroupMetrics | None:
    """As `compare_later`, for an edit or a kept version on show, of which the method's trial says nothing."""
    result, later, trial = analysis.recommended, analysis.later, analysis.trial
    if later is None or trial is None or not result.is_corrected:
        return None
    evaluator = evaluator_of(analysis.cohort.take(np.flatnonzero(trial.among)), analysis.study)
    group = GroupMetrics(later.label, evaluator.metrics(select(result.paths, trial.among)))
    return _on_later(group, analysis, trial, analysis.protocol)


def _on_later(group: GroupMetrics, analysis: Analysis, trial: Trial, protocol: Protocol) -> GroupMetrics:
    if (practice := analysis.results.get("current_practice")) is None:
        return group
    cohort = analysis.cohort.take(np.flatnonzero(trial.among)).with_results(trial.imputed)
    theirs = follow(practice.protocol, cohort) if practice.protocol else select(practice.paths, trial.among)
    decided = None if practice.among is None else practice.among[trial.among]
    return _compared(group, analysis, cohort, follow(protocol, cohort), theirs, decided)


def _compared(
    group: GroupMetrics, analysis: Analysis, cohort: Cohort, ours: Paths, theirs: Paths, decided: Flags | None
) -> GroupMetrics:
    """Only those count whom today's practice decided, with every result that it reads."""
    among = ~lacking_results(theirs, cohort, cohort.columns) & (True if decided is None else decided)
    if among.sum() < FEWEST_SHOWN:
        return group
    evaluator, ours, theirs = (
        evaluator_of(cohort, analysis.study).among(among),
        select(ours, among),
        select(theirs, among),
    )
    comparator = evaluator.metrics(theirs) if among.all() else None  # it is shown beside the figures of all
    return replace(group, comparator=comparator, difference=evaluator.difference(ours, theirs))


def _compared_on_second(
    group: GroupMetrics, analysis: Analysis, everyone: Cohort, who: Ints, ours: Paths
) -> GroupMetrics:
    """Raises InputError if the second file lacks what today's practice needs."""
    review, protocol = analysis.study.review, analysis.comparator.protocol
    assert review.external is not None
    column = review.practice_column
    priced = (find_test(name, analysis.cohort.columns).name for name in (column.tests if column else ()))
    measures = protocol.measures if protocol else analysis.cohort.measures(priced)
    patients = _read(review.external, measures, review.external_reading)
    cohort = replace(everyone, tests=tuple(patients.columns.values())).take(who)
    if protocol:
        return _compared(group, analysis, cohort, ours, follow(protocol, cohort), None)
    assert column is not None
    decisions = patients.table.column(column.column).take(who)
    return _compared(group, analysis, cohort, ours, *recorded_paths(column, decisions, cohort))


def external_validation(analysis: Analysis) -> tuple[GroupMetrics, tuple[Notice, ...]]:
    """The figures of the protocol on show on the study's second file, and the notices about that file."""
    review, shared = analysis.study.review, shared_protocol(analysis)
    assert review.external is not None
    patients = _read(review.external, shared.protocol.measures, review.external_reading)
    decisions = apply_protocol(shared.protocol, patients, "unavailable", only_ordered=True)
    outcomes, person = read_outcomes(shared, patients.table), number_people(shared, patients, None)
    if (seen := outcomes.known & _seen_before(analysis, patients)).any():
        others = outcomes.known & ~seen
        notice = Notice("seen_before" if others.any() else "all_seen_before", "warning", count=int(seen.sum()))
        known = others if others.any() else outcomes.known
        outcomes = replace(outcomes, known=known, notices=(*outcomes.notices, notice))
    metrics, notices = observed(shared, decisions, outcomes, person=person)
    notices = (*patients.other_units(), *_often_missing(patients, outcomes.known), *notices, *decisions.notices)
    unused = (patients.table.find(test.name) for test in analysis.cohort.tests if test.name not in patients.columns)
    sparse = tuple(column.name for column in unused if column and column.missing > len(patients.table) / 2)
    if sparse:
        notices += (Notice("unused_missing_elsewhere", "info", {"tests": sparse}),)
    notices += tuple(notice for notice in patients.table.notices if notice.severity == "warning")
    name, (who, ours) = patients.table.name, decided_paths(shared, decisions, outcomes)
    everyone = Cohort(
        (),
        outcomes.diagnosis,
        patients.table.rows,
        analysis.cohort.tariff,
        person,
        prevalence=analysis.cohort.prevalence,
        differential=analysis.differential,
    )
    if everyone.prevalence:
        metrics = replace(evaluator_of(everyone.take(who), analysis.study), costs=shared.verdict_costs).metrics(ours)
    group = GroupMetrics(name, metrics)
    if analysis.comparator.name == "current_practice":
        with suppress(InputError):  # the advice then says that nothing was compared
            group = _compared_on_second(group, analysis, everyone, who, ours)
    return group, tuple(replace(notice, file=name) for notice in notices)


def _seen_before(analysis: Analysis, patients: NewPatients) -> Flags:
    """The second file's rows that copy one of the study's beyond chance, as those of a newer export do."""
    count, joined = len(analysis.cohort), []
    for ours in (*(test for test in analysis.cohort.tests if not test.formula), *filter(None, [analysis.ids])):
        theirs = patients.columns.get(ours.name) or patients.table.find(ours.name)
        if theirs is None or bool(theirs.levels) != bool(ours.levels):
            continue
        values = theirs.values
        if ours.levels:
            codes = {level: code for code, level in enumerate(dict.fromkeys((*ours.levels, *theirs.levels)))}
            recoded = np.array([*(codes[level] for level in theirs.levels), np.nan])
            values = recoded[np.fmin(values, len(theirs.levels)).astype(np.intp)]
        joined.append(Column(name=ours.name, values=np.concatenate([ours.values, values])))
    copies = copied_rows(joined) if joined else None
    return np.zeros(len(patients), dtype=bool) if copies is None else np.isin(copies[count:], copies[:count])


def _often_missing(patients: NewPatients, known: Flags) -> list[Notice]:
    count = int(known.sum())
    missing = {name: int(np.isnan(column.values[known]).sum()) for name, column in patients.columns.items()}
    return [
        Notice("missing_elsewhere", "warning", {"patients": count, "share": blanks / count}, name, blanks)
        for name, blanks in missing.items()
        if blanks >= MANY_MISSING * count
    ]


# What the report says of the patients, beyond the protocol's figures.


def outcomes(analysis: Analysis, table: Table) -> Column | None:
    """Each patient's outcome, if several values count as positive."""
    column = cohort_column(table, analysis.study.outcome, analysis.cohort)
    return (
        column
        if analysis.differential.is_two_sided and len(np.unique(column.values[analysis.cohort.positive])) > 1
        else None
    )


def period(analysis: Analysis, table: Table) -> tuple[str, ...]:
    """The first and last month, or year. The few earliest and latest patients are passed over, so that none shows."""
    if len(columns := visit_dates(table, analysis.study)) != 1:
        return ()
    dates = cohort_column(table, columns[0].name, analysis.cohort)
    known = np.sort(dates.values[~np.isnan(dates.values)])
    if len(known) < 2 * FEWEST_SHOWN:
        return ()
    ends = known[[FEWEST_SHOWN - 1, -FEWEST_SHOWN]]
    if dates.kind == "date":
        return tuple(dates.label(end)[: len("yyyy-mm")] for end in ends)
    are_years = not dates.decimals and ends[0] >= 1900 and ends[1] <= 2200
    return tuple(map(dates.label, ends)) if are_years else ()


def without_estimates(analysis: Analysis) -> GroupMetrics | None:
    """The figures of the patients who had every test that the protocol orders for them, if some did not."""
    cohort, result = analysis.cohort, analysis.recommended
    paths = analysis.paths(result)
    lacking = lacking_results(paths, cohort, cohort.estimated)
    if min(lacking.sum(), (~lacking).sum()) < FEWEST_SHOWN:  # or a few would show by subtraction
        return None
    evaluator = evaluator_of(cohort, analysis.study).among(~lacking)
    metrics = evaluator.metrics(select(paths, ~lacking), Allowance(analysis.allowance(result).optimism))
    return GroupMetrics("Those who needed no estimate", metrics)
