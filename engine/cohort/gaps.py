"""What routine data lack: tests that were not ordered, and patients with no firm diagnosis."""

from collections.abc import Mapping
from dataclasses import replace
from typing import get_args

import numpy as np

from engine.expressions.formula import condition, truth
from engine.model.arrays import Flags
from engine.model.cohort import Cohort, Unverified
from engine.model.messages import InputError, Notice, Value
from engine.model.study import PastBlank, Study
from engine.model.table import Column, matching

FEWEST_RESULTS = 10  # in each outcome, of a test that most of its patients lack


def trusted(study: Study, columns: Mapping[str, Column], count: int) -> Flags:
    """The rows whose outcome may be believed, if they have one."""
    if not study.verified_if.strip():
        return np.ones(count, dtype=bool)
    verified = condition(study.verified_if, columns, "The condition on who was verified")
    if not (meets := truth(verified, columns) == 1).any():
        raise InputError(f"No patient meets “{verified.text}”, the condition on who was verified.", "--verified-if")
    return meets


def with_gaps(everyone: Cohort, study: Study, verified: Flags, eligible: Flags) -> Cohort:
    """Of all the table's rows, the patients analysed, with what is to be made up for."""
    analysed, others = verified & eligible, np.flatnonzero(eligible & ~verified)
    cohort = everyone if analysed.all() else everyone.take(np.flatnonzero(analysed))
    if len(others):
        left = everyone.take(others)
        person = left.person
        if person is not None and cohort.person is not None:
            person = np.where(np.isin(person, cohort.person), person, -1)
        cohort = replace(cohort, unverified=Unverified(left.tests, person, len(others) / len(cohort), left.context))
    return _with_blanks(cohort, study)


def _with_blanks(cohort: Cohort, study: Study) -> Cohort:
    estimated, scarce, notices = [], [], []
    for test in cohort.tests:
        if test.missing and not test.formula and _meaning(test.name, study) == "not-ordered":
            results = _results_by_outcome(cohort, ~np.isnan(test.values))
            if (results < np.minimum(FEWEST_RESULTS, _results_by_outcome(cohort, np.True_) / 2)).any():
                scarce.append(test.name)
                values: dict[str, Value] = {"least": FEWEST_RESULTS, "required": _is_required(test.name, cohort)}
                notices.append(Notice("too_few_results", "warning", values, test.name))
            else:
                estimated.append(test.name)
    if estimated:
        blanks = sum(cohort.columns[name].missing for name in estimated)
        notices.append(Notice("blanks_estimated", "info", {"tests": tuple(estimated)}, count=blanks))
    estimated += [test.name for test in cohort.tests if set(test.inputs) & set(estimated)]
    unused = {name for name in scarce if not _is_required(name, cohort)}
    not_offered = tuple(test.name for test in cohort.tests if unused & set(cohort.tariff.needs(test.name)))
    return replace(cohort, estimated=tuple(estimated), not_offered=not_offered, notices=(*cohort.notices, *notices))


def _meaning(test: str, study: Study) -> PastBlank:
    own = matching(test, study.blanks_by_test)
    meaning = study.blanks_by_test[own] if own else study.past_blanks
    if meaning not in get_args(PastBlank):
        raise InputError(f"A past blank is “not-ordered” or “unavailable”, not “{meaning}”.", "--past-blanks")
    return meaning


def _results_by_outcome(cohort: Cohort, has_result: Flags | np.bool_) -> np.ndarray:
    sides = (has_result & (cohort.diagnosis == at) for at in range(len(cohort.differential.diagnoses)))
    return np.array([side.sum() if cohort.person is None else len(np.unique(cohort.person[side])) for side in sides])


def _is_required(test: str, cohort: Cohort) -> bool:
    required = (*cohort.tariff.rules.first, *cohort.safeguards.tests)
    return any(test in cohort.tariff.needs(own) for own in required)
