"""Judging a fixed protocol on another file of patients whose outcomes are known."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from engine.analysis.sharing import SharedProtocol, shared_protocol
from engine.cohort.new_patients import NewPatients, read_new_patients
from engine.cohort.outcome import outcome_counts, outcome_flags, several_negatives
from engine.model.analysis import Analysis, GroupMetrics
from engine.model.cohort import Cohort
from engine.model.messages import InputError, Notice
from engine.model.table import Measure, ReadOptions, Source
from engine.reading.values.parsed import label_key
from engine.scoring.pricing import follow
from engine.validation.evaluator import Evaluator

MANY_MISSING = 0.1


def audit(shared: SharedProtocol, patients: NewPatients) -> tuple[GroupMetrics, tuple[Notice, ...]]:
    """The protocol's figures on these patients, with a blank taken as a result that could not be had."""
    table = patients.table
    outcome = table.column(shared.outcome)
    # A small batch may lack some of the positive values. If it lacks all, it may be coded otherwise, and is refused.
    occurring = {label_key(label) for label, _ in outcome_counts(outcome)}
    known, positive = outcome_flags(
        outcome, [v for v in shared.positive if label_key(v) in occurring] or shared.positive
    )
    if not known.any():
        raise InputError(f"No patient in {table.name} has an outcome in “{shared.outcome}”.")
    if shared.protocol.refers and shared.costs.losses is None:
        raise InputError("The protocol refers some patients, but its file gives no cost for a referral.")
    everyone = Cohort(tuple(patients.columns.values()), positive, table.rows, shared.tariff)
    cohort = everyone.take(np.flatnonzero(known))
    metrics = Evaluator(cohort.positive, shared.costs).metrics(follow(shared.protocol, cohort))
    notices = [
        Notice(
            "missing_elsewhere",
            "warning",
            {"patients": len(cohort), "share": test.missing / len(cohort)},
            test.name,
            test.missing,
        )
        for test in cohort.tests
        if test.missing >= MANY_MISSING * len(cohort)
    ]
    if unknown := int((~known).sum()):
        notices.append(Notice("no_outcome_elsewhere", "info", count=unknown))
    notices += several_negatives(outcome, known & ~positive)
    return GroupMetrics(table.name, metrics), tuple(replace(notice, file=table.name) for notice in notices)


@lru_cache(maxsize=1)
def _read(source: Source, measures: tuple[Measure, ...], options: ReadOptions) -> NewPatients:
    """Every revision scores the second file, but few change how it is read."""
    return read_new_patients(source, measures, options)


def external_validation(analysis: Analysis) -> tuple[GroupMetrics, tuple[Notice, ...]]:
    review, shared = analysis.study.review, shared_protocol(analysis)
    assert review.external is not None
    patients = _read(review.external, shared.protocol.measures, review.external_reading)
    group, notices = audit(shared, patients)
    unused = (patients.table.find(test.name) for test in analysis.cohort.tests if test.name not in patients.columns)
    sparse = tuple(column.name for column in unused if column and column.missing > len(patients.table) / 2)
    if sparse:
        notices += (Notice("unused_missing_elsewhere", "info", {"tests": sparse}, file=group.label),)
    of_reading = (notice for notice in patients.table.notices if notice.severity == "warning")
    return group, (*notices, *(replace(notice, file=group.label) for notice in of_reading))
