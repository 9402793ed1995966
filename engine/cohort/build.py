"""From a table and a study to the patients and tests that are analysed."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import get_args

import numpy as np

from engine.cohort.doubts import ABOUT_VALUES, leak_notices, odd_value_notices
from engine.cohort.outcome import listed_values, outcome_diagnoses, outcome_flags, outcome_notices
from engine.cohort.prices import build_tariff, is_unpriced
from engine.cohort.ranges import with_range, with_ranges
from engine.cohort.roles import (
    copied_rows,
    found,
    number_patients,
    patient_id_column,
    rows_by_id,
    set_aside,
    test_columns,
)
from engine.combining.layout import layout_notices, refuse_uncombined
from engine.expressions.formula import condition, derive, truth
from engine.model.arrays import Flags, Ints
from engine.model.cohort import Cohort, Unverified, count_people
from engine.model.messages import InputError, Notice, Progress, Severity, Value, no_progress, watched
from engine.model.protocol import Condition, Safeguards
from engine.model.study import PastBlank, Study
from engine.model.table import YES_NO, Column, Direction, Table, matching, name_key, suggest
from engine.reading.notes import counted, quoted, rows_notice
from engine.reading.values.suspects import as_confirmed, with_likely_sentinels

# What routine data lack: tests that were not ordered, and patients with no firm diagnosis.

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
    estimated += [test.name for test in cohort.tests if any(name in estimated for name in test.inputs)]
    unused = {name for name in scarce if not _is_required(name, cohort)}
    not_offered = tuple(test.name for test in cohort.tests if unused & set(cohort.tariff.needs(test.name)))
    return replace(cohort, estimated=tuple(estimated), not_offered=not_offered, notices=(*cohort.notices, *notices))


def _meaning(test: str, study: Study) -> PastBlank:
    listed = matching(test, study.blanks_by_test)
    meaning = study.blanks_by_test[listed] if listed else study.past_blanks
    if meaning not in get_args(PastBlank):
        raise InputError(f"A past blank is “not-ordered” or “unavailable”, not “{meaning}”.", "--past-blanks")
    return meaning


def _results_by_outcome(cohort: Cohort, has_result: Flags | np.bool_) -> np.ndarray:
    sides = (has_result & (cohort.diagnosis == at) for at in range(len(cohort.differential.diagnoses)))
    return np.array([side.sum() if cohort.person is None else len(np.unique(cohort.person[side])) for side in sides])


def _is_required(test: str, cohort: Cohort) -> bool:
    required = (*cohort.tariff.rules.first, *cohort.safeguards.tests)
    return any(test in cohort.tariff.needs(first) for first in required)


# A study's clinical knowledge, checked against the table: directions, red flags and eligibility.


def directed(tests: Sequence[Column], study: Study, columns: Mapping[str, Column]) -> list[Column]:
    """The tests, with their directions. One that could bind nothing, as its column is no test, is refused."""
    directions: dict[str, Direction] = {}
    by_name = {test.name: test for test in tests}
    for typed, direction in study.directions.items():
        if (name := matching(typed, columns)) is None:
            raise InputError(
                f"A direction names “{typed}”, but there is no such column. {suggest(typed, list(columns))}"
            )
        if direction not in get_args(Direction):
            raise InputError(
                f"The direction of “{name}” is “{direction}”. Choose higher, lower, either or any.", "--direction"
            )
        if matching(name, (study.outcome, study.date_column or "", study.patient_id or "")):
            continue  # a column with another role has no direction to lose
        if (test := by_name.get(name)) is None:
            raise InputError(
                f"“{name}” has a direction, but it is not a test, so the direction would bind nothing. Make it a test, "
                "or give the direction to the tests that are worked out from it.",
                "--direction",
            )
        if direction != "any" and test.kind == "category" and not test.ordered and len(test.levels) > 1:
            raise InputError(
                f"The values of “{name}” have no order, so none is higher than another. Put them in order on the "
                "Data page, or name the worst in a red flag."
            )
        directions[name] = direction
    return [replace(test, direction=directions[test.name]) if test.name in directions else test for test in tests]


def safeguards(study: Study, columns: Mapping[str, Column], tests: Sequence[Column]) -> Safeguards:
    """The study's red flags, eligibility and rule for no result, checked against these columns and tests."""
    in_use = {test.name for test in tests}

    def red_flag(text: str) -> Condition:
        flag = condition(text, columns, "The red flag")
        for name in flag.inputs:
            if name not in in_use:
                raise InputError(f"The red flag “{text}” reads “{name}”, which is not a test. Make it one.")
        return flag

    only_if = condition(study.only_if, columns, "The condition on who it is for") if study.only_if.strip() else None
    if only_if and matching(study.outcome, only_if.inputs):
        raise InputError(
            "Who the protocol is for cannot depend on the outcome, which is not known in time.", "--only-if"
        )
    differential = study.differential
    never_rule_out_if = tuple(red_flag(text) for text in study.never_rule_out_if if text.strip())
    never_exclude_if = tuple(
        (differential.diagnoses[differential.diagnosis_named(name, "--never-exclude-if")], red_flag(text))
        for name, text in study.never_exclude_if
        if text.strip()
    )
    if len(differential.illnesses) == 1:  # to exclude the only illness is to rule out
        never_rule_out_if += tuple(flag for name, flag in never_exclude_if if name == differential.diagnoses[1])
        never_exclude_if = tuple((name, flag) for name, flag in never_exclude_if if name == differential.diagnoses[0])
    elif any(text.strip() for text in study.rule_in_if):
        raise InputError(
            "With several illnesses, a red flag must name the one that it keeps open.", "--never-exclude-if"
        )
    if never_rule_out_if and not differential.has_normal:
        raise InputError("A red flag can forbid a rule-out only if one diagnosis is the normal one.", "--normal")
    return Safeguards(
        rule_in_if=tuple(red_flag(text) for text in study.rule_in_if if text.strip()),
        never_rule_out_if=never_rule_out_if,
        never_exclude_if=never_exclude_if,
        no_result=study.no_result or "refer",
        only_if=only_if,
    )


def eligible(only_if: Condition | None, columns: Mapping[str, Column], count: int) -> Flags:
    """Which of `count` past patients meet the condition. One for whom it is unknown does not."""
    if only_if is None:
        return np.ones(count, dtype=bool)
    if not (meets := truth(only_if, columns) == 1).any():
        raise InputError(f"No patient meets “{only_if.text}”, the condition on who the protocol is for.", "--only-if")
    return meets


_LEAST_CASES = 2
NOT_ELIGIBLE, NOT_VERIFIED = "Not eligible", "Not verified"  # in the flow from rows to patients


def build_cohort(table: Table, study: Study, progress: Progress = no_progress) -> Cohort:
    """The patients and tests that the study analyses, with a notice of each doubt and of each safe reading."""
    table = _with_confirmations(table, study)
    refuse_uncombined(table, found(table, study.ignore))
    known, diagnosis = read_outcome(table, study)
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
    copies = None if study.patient_id == "" else copied_rows(tests, progress)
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
    confirmed = found(table, study.confirmed)

    def coded(column: Column) -> Column:
        return column if column.name in confirmed else with_likely_sentinels(column)

    admitting = (columns[name] for name in (guards.only_if.inputs if guards.only_if else ()))
    eligibility = tuple(
        replace(column.measure, missing_codes=coded(with_range(column, person)).missing_codes) for column in admitting
    )
    counts = flow(table, known, meets, verified)
    outcomes = diagnosis if study.cost_matrix else diagnosis > 0
    cohort = Cohort(tuple(tests), outcomes, table.rows, tariff, person, counts, notices, guards, eligibility)
    cohort = replace(
        cohort, context=_context(table, study), prevalence=study.review.prevalence, differential=study.differential
    )
    cohort = with_ranges(with_gaps(cohort, study, known & verified, meets), progress)
    offered = [test for test in tests if test.name not in cohort.not_offered]
    blanks_count = {test.name for test in offered} - set(cohort.estimated)
    doubts = _doubt_notices(table, study, offered, analysed, diagnosis, blanks_count, progress)
    return replace(cohort, tests=tuple(map(coded, cohort.tests)), notices=(*cohort.notices, *doubts))


def _with_confirmations(table: Table, study: Study) -> Table:
    """The table with the odd values put back into the columns where the user says that they are real."""
    confirmed = found(table, study.confirmed)
    undetected = {notice.column: notice.cells for notice in table.notices if notice.code == "not_detected"}
    columns = (as_confirmed(c, undetected.get(c.name, ())) if c.name in confirmed else c for c in table.columns)
    settled = [n for n in table.notices if n.code in ("sentinel", *ABOUT_VALUES) and n.column in confirmed]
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
        known, diagnosis = read_outcome(table, study)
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
        (NOT_ELIGIBLE, len(table) - within),
        ("No outcome", within - with_outcome),
        (NOT_VERIFIED, with_outcome - analysed),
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


def read_outcome(table: Table, study: Study) -> tuple[Flags, Ints]:
    """Which rows have an outcome, and the position of each among the study's diagnoses."""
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
    progress: Progress = no_progress,
) -> list[Notice]:
    """The open doubts about the tests, and a notice "answered" for each that the study settles."""
    names = {test.name for test in tests}
    # Every column is looked at, so that ignoring one never hides those that were made from it.
    columns = [column for column in table.columns if column.name in names or not column.not_a_test]
    analysed = np.flatnonzero(known)
    doubts = leak_notices(columns, known, diagnosis, blanks_count, progress)
    doubts += odd_value_notices((test.take(analysed) for test in watched(tests, progress)), table.rows[analysed])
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
