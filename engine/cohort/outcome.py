"""The outcome column's values, and which of them count as positive."""

from collections.abc import Sequence

import numpy as np

from engine.model.arrays import Flags
from engine.model.messages import InputError, Notice
from engine.model.table import Column
from engine.reading.notes import quoted
from engine.reading.values.cells import parse_cell
from engine.reading.values.parsed import label_key


def outcome_counts(column: Column) -> tuple[tuple[str, int], ...]:
    """Each value that occurs, in the column's own order, with its count."""
    distinct, counts = np.unique(column.values[~np.isnan(column.values)], return_counts=True)
    return tuple((column.label(value), int(count)) for value, count in zip(distinct, counts, strict=True))


def outcome_flags(column: Column, positive: Sequence[str]) -> tuple[Flags, Flags]:
    """Which rows have an outcome, and which have a positive one."""
    flags = np.zeros(len(column.values), dtype=bool)
    for wanted in positive:
        matching = np.isin(column.values, _values_called(column, wanted))
        if not matching.any():
            raise InputError(f"“{wanted}” does not occur in the column “{column.name}”. {listed_values(column)}")
        flags |= matching
    return ~np.isnan(column.values), flags


def several_negatives(outcome: Column, negative: Flags) -> list[Notice]:
    """A word such as "pending" must not pass for healthy in silence."""
    values = np.unique(outcome.values[negative])
    if len(values) < 2:
        return []
    labels = tuple(outcome.label(value) for value in values[:20])
    return [Notice("several_negatives", "warning", column=outcome.name, count=len(values), cells=labels)]


def listed_values(column: Column) -> str:
    distinct = np.unique(column.values[~np.isnan(column.values)])
    return f"Its values are {quoted(map(column.label, distinct[:13]), most=12)}." if len(distinct) else "It is empty."


def _values_called(column: Column, label: str) -> list[float]:
    if label in column.levels:
        return [column.levels.index(label)]
    key = label_key(label)
    if column.levels:
        return [at for at, level in enumerate(column.levels) if label_key(level) == key]
    distinct = np.unique(column.values[~np.isnan(column.values)])
    if column.kind == "number":
        distinct = distinct[np.isclose(distinct, parse_cell(key).value())]
    return [value for value in distinct.tolist() if column.label(value) == key]
