"""Judging a fixed protocol on other patients, beside today's practice: the later ones, or a second file."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

import numpy as np

from engine.analysis.applying import apply_protocol
from engine.analysis.audit.safety import decided_paths, observed, read_outcomes
from engine.analysis.evidence import lacking_results
from engine.analysis.sharing import shared_protocol
from engine.analysis.validating import evaluator_of
from engine.cohort.new_patients import NewPatients, read_new_patients
from engine.model.analysis import Analysis, GroupMetrics
from engine.model.arrays import Flags, Ints
from engine.model.cohort import FEWEST_SHOWN, Cohort
from engine.model.messages import InputError, Notice
from engine.model.metrics import Paths
from engine.model.table import Measure, ReadOptions, Source
from engine.protocols.practice import find_test, recorded_paths
from engine.scoring.pricing import follow, select

MANY_MISSING = 0.1


@lru_cache(maxsize=2)
def _read(source: Source, measures: tuple[Measure, ...], options: ReadOptions) -> NewPatients:
    """Every revision scores the second file, but few change how it is read."""
    return read_new_patients(source, measures, options)


def compare_later(analysis: Analysis) -> GroupMetrics | None:
    """The figures of the later patients, with those of today's practice on them if that is known."""
    later, trial, practice = analysis.later, analysis.trial, analysis.results.get("current_practice")
    if later is None or trial is None:
        return later
    later = GroupMetrics(later.label, later.metrics)
    if practice is None:
        return later
    cohort = analysis.cohort.take(np.flatnonzero(trial.among)).with_results(trial.imputed)
    theirs = follow(practice.protocol, cohort) if practice.protocol else select(practice.paths, trial.among)
    decided = None if practice.among is None else practice.among[trial.among]
    return _compared(later, analysis, cohort, follow(trial.protocol, cohort), theirs, decided)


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
    outcomes = read_outcomes(shared, patients.table)
    metrics, notices = observed(shared, decisions, outcomes)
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


def _often_missing(patients: NewPatients, known: Flags) -> list[Notice]:
    count = int(known.sum())
    missing = {name: int(np.isnan(column.values[known]).sum()) for name, column in patients.columns.items()}
    return [
        Notice("missing_elsewhere", "warning", {"patients": count, "share": blanks / count}, name, blanks)
        for name, blanks in missing.items()
        if blanks >= MANY_MISSING * count
    ]
