"""Judging a fixed protocol on another file of patients whose outcomes are known."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from engine.analysis.applying import apply_protocol
from engine.analysis.audit.safety import observed, read_outcomes
from engine.analysis.sharing import shared_protocol
from engine.cohort.new_patients import NewPatients, read_new_patients
from engine.model.analysis import Analysis, GroupMetrics
from engine.model.arrays import Flags
from engine.model.messages import Notice
from engine.model.table import Measure, ReadOptions, Source

MANY_MISSING = 0.1


@lru_cache(maxsize=1)
def _read(source: Source, measures: tuple[Measure, ...], options: ReadOptions) -> NewPatients:
    """Every revision scores the second file, but few change how it is read."""
    return read_new_patients(source, measures, options)


def external_validation(analysis: Analysis) -> tuple[GroupMetrics, tuple[Notice, ...]]:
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
    name = patients.table.name
    return GroupMetrics(name, metrics), tuple(replace(notice, file=name) for notice in notices)


def _often_missing(patients: NewPatients, known: Flags) -> list[Notice]:
    count = int(known.sum())
    missing = {name: int(np.isnan(column.values[known]).sum()) for name, column in patients.columns.items()}
    return [
        Notice("missing_elsewhere", "warning", {"patients": count, "share": own / count}, name, own)
        for name, own in missing.items()
        if own >= MANY_MISSING * count
    ]
