"""Recognising a table with a row for each result, and guessing which column holds what.

A table is taken for such an export if an id repeats with different tests, and two of these hold: a column is named like
a test; one is named like a value; each test has its own unit; each has its own range of values. Every further
measurement in a row calls for one more.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from engine.combining import vocabulary as names
from engine.combining.vocabulary import is_called, mentions
from engine.model.arrays import Floats
from engine.model.messages import InputError, Notice
from engine.model.table import Column, Table
from engine.reading.values.cells import is_unit, parse_cell

_ROWS = 3_000  # that are looked at
_MOST_COLUMNS = 80  # a table with more has a column for each test
_REPEATS = 1.4  # rows for each id, on average
_NEARLY_ALWAYS = 0.9
_APART = 0.7  # the share of the variance of the values' ranks that the test explains
_FEW = 12  # distinct numbers, up to which they may be codes or flags


@dataclass(frozen=True)
class Layout:
    id: str
    test: str
    value: str
    unit: str
    is_certain: bool  # that the table has a row for each result


def layout_notices(table: Table) -> tuple[Notice, ...]:
    """A warning if the table has a row for each result."""
    layout = find_layout(table)
    if layout is None or not layout.is_certain:
        return ()
    return (Notice("row_per_result", "warning", {"id": layout.id, "test": layout.test, "value": layout.value}),)


def refuse_uncombined(table: Table, ignored: Collection[str]) -> None:
    """Refuse a table that has a row for each result.

    Ignoring the column that seems to name the tests says that it does not.
    """
    layout = find_layout(table)
    if layout and layout.is_certain and layout.test not in ignored:
        raise InputError(
            f"{table.name} has a row for each result, so “{layout.value}” mixes the tests that “{layout.test}” names. "
            "Combine it into one row for each patient first: with File > Combine exports, or with triwise combine "
            f'--id "{layout.id}" --test "{layout.test}" --value "{layout.value}". '
            f"If each row is a patient after all, ignore “{layout.test}”."
        )


def find_layout(table: Table) -> Layout | None:
    """The likeliest columns, by their names and their first rows."""
    if not 3 <= len(table.columns) <= _MOST_COLUMNS:
        return None
    rows = np.arange(min(len(table), _ROWS))
    columns = [column.take(rows) for column in table.columns if column.kind not in ("date", "empty")]
    key = max(columns, key=_as_id, default=None)
    others = [column for column in columns if column is not key]
    unit = next((column for column in others if holds_units(column)), None)
    others = [column for column in others if column is not unit]
    value = max(others, key=_as_value, default=None)
    others = [column for column in others if column is not value and _may_hold_tests(column)]
    if key is None or value is None or not others:
        return None
    numbers = _numbers(value)
    signs = {test: _signs(test, value, numbers, unit) for test in others}
    test = max(others, key=lambda test: (_varies_within(key, test), signs[test], distinct(test.values)))
    # A wide table with repeated patients has several measurements in a row, so each of those needs a further sign.
    measurements = sum(_is_measurement(column, key, test, numbers) for column in columns if column is not value)
    repeats = _varies_within(key, test) or (len(table) >= _ROWS and signs[test] > 2 and names.names_an_id(key.name))
    is_certain = repeats and signs[test] >= 2 + measurements
    return Layout(key.name, test.name, value.name, unit.name if unit else "", is_certain)


def distinct(*columns: Floats) -> int:
    """How many combinations of values occur. A blank is a value too."""
    combined = np.zeros(len(columns[0]), dtype=np.int64)
    for values in columns:
        combined = combined * len(values) + np.unique(values, return_inverse=True)[1]
    return len(np.unique(combined))


def determines(column: Column, other: Column) -> bool:
    """Whether rows that agree in the one nearly always agree in the other."""
    known = ~np.isnan(column.values + other.values)
    values = column.values[known]
    return bool(known.any()) and distinct(values) >= _NEARLY_ALWAYS * distinct(values, other.values[known])


def _as_id(column: Column) -> tuple[bool, ...]:
    name, count = column.name, distinct(column.values)
    of_a_person = names.names_an_id(name) and not mentions(names.NOT_A_PERSON, name) and not _names_tests(name)
    # A "visit" of 1, 2 or 3 counts a patient's visits.
    is_visit = is_called(names.VISIT, name) and (
        count > _FEW or column.kind != "number" or float(np.nanmax(column.values)) > 99
    )
    repeats = len(column.values) >= _REPEATS * count
    may_be = not (_names_tests(name) or is_called(names.VALUE, name) or column.decimals)
    return of_a_person and repeats, is_visit, names.names_patients(name), of_a_person, may_be and repeats


def _as_value(column: Column) -> tuple[bool, bool, bool, int, int]:
    numbers = _numbers(column)
    count = int(np.count_nonzero(~np.isnan(numbers)))
    is_code = column.not_a_test == "id" or _names_tests(column.name)
    return is_called(names.VALUE, column.name), not is_code, distinct(numbers) > _FEW, count, distinct(column.values)


def _names_tests(name: str) -> bool:
    return is_called(names.TEST, name) or (is_called(names.LABEL, name) and name.lower() != "name")


def _may_hold_tests(column: Column) -> bool:
    """Sodium's code, NA, has been read as a blank."""
    is_full = column.missing <= (0.5 if _names_tests(column.name) else 1 - _NEARLY_ALWAYS) * len(column.values)
    return is_full and not column.decimals and 2 <= distinct(column.values) < len(column.values)


def holds_units(column: Column) -> bool:
    """Whether the column's values, helped by its name, show it to hold units of measurement."""
    if not column.levels or column.kind == "number":
        return False
    # Single letters such as F and M, or H and L, are units too, but seldom meant so.
    units = sum(is_unit(level) and len(level) > 1 for level in column.levels)
    return units >= (1 if is_called(names.UNIT, column.name) else max(2, len(column.levels) / 2))


def _numbers(column: Column) -> Floats:
    if column.kind == "number":
        return column.values
    used, which = np.unique(np.nan_to_num(column.values, nan=-1).astype(int), return_inverse=True)
    return np.array([parse_cell(column.levels[at]).value() if at >= 0 else np.nan for at in used])[which]


def _signs(test: Column, value: Column, numbers: Floats, unit: Column | None) -> int:
    """How many of four things speak for it: its name, the value's name, its own units, and its own range of values."""
    has_units = unit is not None and distinct(unit.values) > 1 and determines(test, unit)
    named = _names_tests(test.name) + is_called(names.VALUE, value.name)
    return named + has_units + _sets_apart(test.values, numbers)


def _sets_apart(groups: Floats, numbers: Floats) -> bool:
    known = ~np.isnan(groups + numbers)
    _, which, counts = np.unique(numbers[known], return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - counts / 2)[which]
    group = np.unique(groups[known], return_inverse=True)[1]
    sizes = np.bincount(group)
    if len(sizes) < 2 or len(ranks) < 2 * len(sizes) or len(counts) <= len(sizes):
        return False
    within = ranks - (np.bincount(group, ranks) / sizes)[group]
    return bool(within.var() <= (1 - _APART) * ranks.var())


def _varies_within(key: Column, test: Column) -> bool:
    known = ~np.isnan(key.values)
    return distinct(key.values[known], test.values[known]) >= _REPEATS * distinct(key.values[known]) > 0


def _is_measurement(column: Column, key: Column, test: Column, numbers: Floats) -> bool:
    """Whether it holds numbers that are not the patient's, the test's or a copy of the value."""
    if column.kind != "number" or column.not_a_test or column is test or distinct(column.values) <= 3:
        return False
    if is_called(names.VALUE, column.name) or mentions(names.LIMIT, column.name) or names.names_an_id(column.name):
        return False
    return not (determines(key, column) or determines(test, column) or np.mean(column.values == numbers) > 0.5)
