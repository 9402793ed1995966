"""From a table and a study to the patients and tests that are analysed."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from engine.cohort.gaps import trusted, with_gaps
from engine.cohort.knowledge import directed, eligible, safeguards
from engine.cohort.leaks import leak_notices
from engine.cohort.outcome import listed_values, outcome_flags, several_negatives
from engine.cohort.prices import is_unpriced
from engine.cohort.ranges import with_ranges
from engine.cohort.roles import found, patient_id_column, set_aside, test_columns
from engine.cohort.tariff import build_tariff
from engine.combining.layout import layout_notices, refuse_uncombined
from engine.expressions.formula import derive, truth
from engine.model.arrays import Flags, Ints
from engine.model.cohort import Cohort
from engine.model.messages import InputError, Notice, Severity
from engine.model.safeguards import Condition
from engine.model.study import Study
from engine.model.table import YES_NO, Column, Table, matching, name_key
from engine.reading.notes import counted, quoted, rows_notice

_LEAST_CASES = 2


def build_cohort(table: Table, study: Study) -> Cohort:
    refuse_uncombined(table, found(table, study.ignore))
    known, positive = _outcome(table, study)
    columns = all_columns(table, study)
    for name in (*study.ignore, *study.include, study.patient_id, study.date_column, *study.blanks_by_test):
        if name and not matching(name, columns):
            table.column(name)
    verified = trusted(study, columns, len(table))
    tests = directed(_tests(table, study, columns), study, columns)
    tariff = build_tariff(table, study, tests)
    guards = safeguards(study, columns, tests)
    meets = eligible(guards.only_if, columns, len(table))
    person = _persons(patient_id_column(table, study))
    analysed = known & verified & meets
    _check_cases(table, study, analysed, positive & analysed, person)
    in_use = {"", *(test.name for test in tests), *found(table, (study.outcome, study.date_column))}
    notices = (
        *(notice for notice in table.notices if notice.column in in_use),
        *_role_notices(table, study, tests),
        *_eligibility_notices(table, guards.only_if, columns),
        *_outcome_notices(table, study, tests, known, positive),
        *([rows_notice("not_verified", "info", table.rows[known & ~verified])] if (known & ~verified).any() else []),
    )
    eligibility = tuple(columns[name].measure for name in guards.only_if.inputs) if guards.only_if else ()
    counts = flow(table, known, meets, verified)
    cohort = Cohort(tuple(tests), positive, table.rows, tariff, person, counts, notices, guards, eligibility)
    return with_ranges(with_gaps(cohort, study, known & verified, meets))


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
    ignored = found(table, study.ignore)
    tests = test_columns(table, study)
    notices = [notice for notice in (*layout_notices(table), *table.notices) if notice.column not in ignored]
    notices += _role_notices(table, study, tests)
    with suppress(InputError):
        notices += _outcome_notices(table, study, tests, *_outcome(table, study))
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


def _outcome(table: Table, study: Study) -> tuple[Flags, Flags]:
    if not study.outcome:
        raise InputError("Choose the column that holds the outcome.", "--outcome")
    column = table.column(study.outcome)
    if not study.positive:
        raise InputError(f"Choose what counts as positive in “{column.name}”. {listed_values(column)}", "--positive")
    return outcome_flags(column, study.positive)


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
    for test in (columns[own.name.strip()] for own in study.derived if not matching(own.name, study.ignore)):
        for name in test.inputs:
            if name in aside:
                raise InputError(f"The formula of “{test.name}” reads “{name}”, which is not a test. Make it one.")
            tests.setdefault(name, columns[name])
        tests[test.name] = test
    if not tests:
        raise InputError(f"{table.name} has no column left to use as a test. Make at least one column a test.")
    return [_as_test(column) for column in tests.values()]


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


def _persons(column: Column | None) -> Ints | None:
    """A row without an id is a patient of its own."""
    if column is None:
        return None
    distinct, person = np.unique(column.values, return_inverse=True, equal_nan=False)
    return None if len(distinct) == len(person) else person


def _check_cases(table: Table, study: Study, known: Flags, positive: Flags, person: Ints | None) -> None:
    cases, others = (
        int(rows.sum()) if person is None else len(np.unique(person[rows])) for rows in (positive, known & ~positive)
    )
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
    if ids is not None and (person := _persons(ids)) is not None:
        repeated = table.rows[np.bincount(person)[person] > 1]
        notices.append(rows_notice("repeated_patients", "info", repeated, column=ids.name))
    if is_unpriced(study):
        notices.append(Notice("no_prices", "warning"))
    return notices


def _outcome_notices(
    table: Table, study: Study, tests: Sequence[Column], known: Flags, positive: Flags
) -> list[Notice]:
    notices = leak_notices(tests, known, positive, table.columns)
    if not known.all():
        notices.append(rows_notice("no_outcome", "warning", table.rows[~known]))
    return notices + several_negatives(table.column(study.outcome), known & ~positive)
