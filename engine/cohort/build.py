"""From a table and a study to the patients and tests that are analysed."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from engine.cohort.doubts import leak_notices, odd_value_notices
from engine.cohort.gaps import trusted, with_gaps
from engine.cohort.knowledge import directed, eligible, safeguards
from engine.cohort.outcome import listed_values, outcome_diagnoses, outcome_flags, outcome_notices
from engine.cohort.prices import is_unpriced
from engine.cohort.ranges import with_ranges
from engine.cohort.roles import (
    copied_rows,
    found,
    number_patients,
    patient_id_column,
    rows_by_id,
    set_aside,
    test_columns,
)
from engine.cohort.tariff import build_tariff
from engine.combining.layout import layout_notices, refuse_uncombined
from engine.expressions.formula import derive, truth
from engine.model.arrays import Flags, Ints
from engine.model.cohort import Cohort, count_people
from engine.model.messages import InputError, Notice, Severity
from engine.model.protocol import Condition
from engine.model.study import Study
from engine.model.table import YES_NO, Column, Table, matching, name_key
from engine.reading.notes import counted, quoted, rows_notice
from engine.reading.values.suspects import as_confirmed, with_likely_sentinels

_LEAST_CASES = 2


def build_cohort(table: Table, study: Study) -> Cohort:
    """The patients and tests that the study analyses, with a notice of each doubt and of each safe reading."""
    table = _with_confirmations(table, study)
    refuse_uncombined(table, found(table, study.ignore))
    known, diagnosis = _outcome(table, study)
    columns = all_columns(table, study)
    named = (*study.ignore, *study.include, *study.confirmed, *study.context, study.patient_id, study.date_column)
    for name in (*named, *study.blanks_by_test):
        if name and not matching(name, columns):
            table.column(name)
    verified = trusted(study, columns, len(table))
    tests = directed(_tests(table, study, columns), study, columns)
    tariff = build_tariff(table, study, tests)
    guards = safeguards(study, columns, tests)
    meets = eligible(guards.only_if, columns, len(table))
    copies = None if study.patient_id == "" else copied_rows(tests)
    by_id = rows_by_id(patient_id_column(table, study))
    person = number_patients(by_id, copies)
    analysed = known & verified & meets
    _check_cases(table, study, analysed, diagnosis, person)
    in_use = {"", *(test.name for test in tests), *found(table, (study.outcome, study.date_column))}
    notices = (
        *(notice for notice in table.notices if notice.column in in_use),
        *_role_notices(table, study, tests),
        *_copy_notices(table, by_id, person),
        *_eligibility_notices(table, guards.only_if, columns),
        *_outcome_notices(table, study, known, diagnosis > 0),
        *([rows_notice("not_verified", "info", table.rows[known & ~verified])] if (known & ~verified).any() else []),
    )
    eligibility = tuple(columns[name].measure for name in guards.only_if.inputs) if guards.only_if else ()
    counts = flow(table, known, meets, verified)
    outcomes = diagnosis if study.cost_matrix else diagnosis > 0
    cohort = Cohort(tuple(tests), outcomes, table.rows, tariff, person, counts, notices, guards, eligibility)
    cohort = replace(
        cohort, context=_context(table, study), prevalence=study.review.prevalence, differential=study.differential
    )
    cohort = with_ranges(with_gaps(cohort, study, known & verified, meets))
    offered = [test for test in tests if test.name not in cohort.not_offered]
    blanks_count = {test.name for test in offered} - set(cohort.estimated)
    doubts = _doubt_notices(table, study, offered, analysed, diagnosis, blanks_count)
    confirmed = found(table, study.confirmed)
    coded = tuple(test if test.name in confirmed else with_likely_sentinels(test) for test in cohort.tests)
    return replace(cohort, tests=coded, notices=(*cohort.notices, *doubts))


def _with_confirmations(table: Table, study: Study) -> Table:
    """The table with the odd values put back into the columns where the user says that they are real."""
    confirmed = found(table, study.confirmed)
    undetected = {notice.column: notice.cells for notice in table.notices if notice.code == "not_detected"}
    columns = (as_confirmed(c, undetected.get(c.name, ())) if c.name in confirmed else c for c in table.columns)
    settled = [n for n in table.notices if n.code in ("sentinel", "not_detected") and n.column in confirmed]
    return replace(table, columns=tuple(columns), notices=tuple(n for n in table.notices if n not in settled))


def all_columns(table: Table, study: Study) -> dict[str, Column]:
    """What a condition may read: the table's columns and the derived tests."""
    columns = {column.name: column for column in table.columns}
    for derived in study.derived:
        if name_key(derived.name) in map(name_key, columns):
            raise InputError(f"There is already a column “{derived.name}”. Give the derived test another name.")
        columns[derived.name.strip()] = derive(derived, columns)
    return columns


def study_notices(table: Table, study: Study) -> tuple[Notice, ...]:
    """The table's notices, and those that follow from as much of the study as is filled in."""
    table = _with_confirmations(table, study)
    ignored = found(table, study.ignore)
    tests = test_columns(table, study)
    notices = [notice for notice in (*layout_notices(table), *table.notices) if notice.column not in ignored]
    notices += _role_notices(table, study, tests)
    with suppress(InputError):
        known, diagnosis = _outcome(table, study)
        notices += _outcome_notices(table, study, known, diagnosis > 0)
        notices += _doubt_notices(table, study, tests, known, diagnosis)
    return tuple(notices)


def flow(
    table: Table, known: Flags, meets: Flags | None = None, verified: Flags | None = None
) -> tuple[tuple[str, int], ...]:
    """The count from the rows in the file to the patients analysed, given which are eligible and have an outcome."""
    within = len(table) if meets is None else int(meets.sum())
    known = known if meets is None else known & meets
    with_outcome, analysed = int(known.sum()), int((known if verified is None else known & verified).sum())
    reasons = (
        *table.skipped,
        ("Not eligible", len(table) - within),
        ("No outcome", within - with_outcome),
        ("Not verified", with_outcome - analysed),
    )
    exclusions = [(label, count) for label, count in reasons if count]
    total = analysed + sum(count for _, count in exclusions)
    return ("Rows in the file", total), *exclusions, ("Patients analysed", analysed)


def _eligibility_notices(table: Table, only_if: Condition | None, columns: Mapping[str, Column]) -> list[Notice]:
    meets = truth(only_if, columns) if only_if else np.ones(len(table))
    left_out: tuple[tuple[str, Severity, Flags], ...] = (
        ("not_eligible", "info", meets == 0),
        ("eligibility_unknown", "warning", np.isnan(meets)),
    )
    return [rows_notice(code, severity, table.rows[rows]) for code, severity, rows in left_out if rows.any()]


def _outcome(table: Table, study: Study) -> tuple[Flags, Ints]:
    if not study.outcome:
        raise InputError("Choose the column that holds the outcome.", "--outcome")
    column = table.column(study.outcome)
    literally = column.name in found(table, study.confirmed)
    if study.cost_matrix is not None:
        return outcome_diagnoses(column, study.differential.diagnoses, literally)
    if not study.positive:
        raise InputError(f"Choose what counts as positive in “{column.name}”. {listed_values(column)}", "--positive")
    known, positive = outcome_flags(column, study.positive, literally)
    return known, positive.astype(np.int8)


def _tests(table: Table, study: Study, columns: Mapping[str, Column]) -> list[Column]:
    aside = set_aside(table, study)
    for notice in table.notices:
        if notice.code == "mixed_units" and notice.column not in aside:
            raise InputError(
                f"{table.name}, column “{notice.column}” has mixed units, as in row {notice.rows[0]}: "
                f"{quoted(notice.cells)}. Convert them, or ignore the column.",
                "--ignore",
            )
    tests = {column.name: column for column in test_columns(table, study)}
    derived = (formula.name for formula in study.derived if not matching(formula.name, study.ignore))
    for test in (columns[name.strip()] for name in derived):
        for name in test.inputs:
            if name in aside:
                raise InputError(f"The formula of “{test.name}” reads “{name}”, which is not a test. Make it one.")
            tests.setdefault(name, columns[name])
        tests[test.name] = test
    if not tests:
        raise InputError(f"{table.name} has no column left to use as a test. Make at least one column a test.")
    return [_as_test(replace(column, if_confirmed=None)) for column in tests.values()]


def _context(table: Table, study: Study) -> tuple[Column, ...]:
    columns = dict.fromkeys(table.column(name) for name in study.context)
    for column in columns:
        if column.name in found(table, [study.outcome]) or column.kind == "date":
            raise InputError(f"“{column.name}” cannot be context, as it is the outcome or holds dates.", "--context")
    return tuple(_as_test(replace(column, if_confirmed=None)) for column in columns)


def _as_test(column: Column) -> Column:
    """Learners know only numbers and categories."""
    if column.kind == "date":
        raise InputError(
            f"“{column.name}” holds dates, which cannot be a test. Ignore it, or give an age or a duration instead.",
            "--ignore",
        )
    if column.kind == "number" and column.range == (0, 1) and not column.decimals:
        return replace(column, value_names=YES_NO)
    if column.kind in ("number", "category"):
        return column
    return replace(column, kind="category" if column.kind == "text" else "number")


def _check_cases(table: Table, study: Study, known: Flags, diagnosis: Ints, person: Ints | None) -> None:
    names = study.differential.diagnoses
    sizes = [count_people(known & (diagnosis == position), person) for position in range(len(names))]
    if study.cost_matrix is not None:
        size, name = min(zip(sizes, names, strict=True))
        has = f"“{table.column(study.outcome).name}” has {counted(size, 'patient')} with “{name}”"
        cure = "Add patients, merge it with another diagnosis, or take it out of the cost matrix and the table"
        if size < _LEAST_CASES:
            raise InputError(f"{has}: too few to learn from. {cure}.")
        if size < study.folds:
            raise InputError(
                f"{has}: too few to validate in {study.folds} folds. {cure}; or use fewer folds.", "--folds"
            )
        return
    others, cases = sizes
    counts = f"“{table.column(study.outcome).name}” has {cases:,} positive and {counted(others, 'negative patient')}"
    if not cases or not others:
        raise InputError(f"{counts}: only one class. A protocol is learned from patients of both kinds.")
    if min(cases, others) < _LEAST_CASES:
        raise InputError(f"{counts}: too few cases to learn from. Add patients.")
    if min(cases, others) < study.folds:
        raise InputError(
            f"{counts}: too few cases to validate in {study.folds} folds, which needs {study.folds} of each. "
            "Add patients, or use fewer folds.",
            "--folds",
        )


def _role_notices(table: Table, study: Study, tests: Sequence[Column]) -> list[Notice]:
    placed = set_aside(table, study) | {test.name for test in tests}
    notices = [
        Notice("not_a_test", "info", {"reason": column.not_a_test}, column.name)
        for column in table.columns
        if column.name not in placed
    ]
    ids = patient_id_column(table, study)
    if ids is not None and (person := rows_by_id(ids)) is not None:
        repeated = table.rows[np.bincount(person)[person] > 1]
        notices.append(rows_notice("repeated_patients", "info", repeated, column=ids.name))
    if is_unpriced(study):
        notices.append(Notice("no_prices", "warning"))
    return notices


def _copy_notices(table: Table, by_id: Ints | None, person: Ints | None) -> list[Notice]:
    """Of the rows that only their results show to be one patient's."""
    if person is None:
        return []
    joined = np.bincount(person)[person] > (1 if by_id is None else np.bincount(by_id)[by_id])
    return [rows_notice("identical_rows", "info", table.rows[joined])] if joined.any() else []


def _outcome_notices(table: Table, study: Study, known: Flags, positive: Flags) -> list[Notice]:
    left_out = [] if known.all() else [rows_notice("no_outcome", "warning", table.rows[~known])]
    return left_out + outcome_notices(table.column(study.outcome), known, positive)


def _doubt_notices(
    table: Table,
    study: Study,
    tests: Sequence[Column],
    known: Flags,
    diagnosis: Ints,
    blanks_count: Collection[str] = (),
) -> list[Notice]:
    """The open doubts about the tests, and a notice "answered" for each that the study settles."""
    names = {test.name for test in tests}
    # Every column is looked at, so that ignoring one never hides those that were made from it.
    columns = [column for column in table.columns if column.name in names or not column.not_a_test]
    analysed = np.flatnonzero(known)
    doubts = leak_notices(columns, known, diagnosis, blanks_count)
    doubts += odd_value_notices((test.take(analysed) for test in tests), table.rows[analysed])
    answers = dict.fromkeys(found(table, study.confirmed) & names, "confirmed")
    answers |= dict.fromkeys(found(table, study.ignore), "ignored")
    notices = []
    for doubt in doubts:
        if answer := answers.get(doubt.column):
            values = doubt.values | {"doubt": doubt.code, "answer": answer}
            notices.append(Notice("answered", "info", values, doubt.column, doubt.count))
        elif doubt.column in names:
            notices.append(doubt)
    return notices
