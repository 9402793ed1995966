"""The outcome column's values, and which of them count as positive."""

from collections.abc import Sequence

import numpy as np

from engine.model.arrays import Flags
from engine.model.messages import InputError
from engine.model.table import Column
from engine.reading.notes import quoted
from engine.reading.parsed import label_key


def outcome_counts(column: Column) -> tuple[tuple[str, int], ...]:
    """Each value that occurs, in the column's own order, with its count."""
    distinct, counts = np.unique(column.values[~np.isnan(column.values)], return_counts=True)
    return tuple((column.label(value), int(count)) for value, count in zip(distinct, counts, strict=True))


def outcome_flags(column: Column, positive: Sequence[str]) -> tuple[Flags, Flags]:
    """Which rows have an outcome, and which have a positive one."""
    known = ~np.isnan(column.values)
    distinct = np.unique(column.values[known])
    labels = [column.label(value) for value in distinct]
    chosen = np.zeros(len(labels), dtype=bool)
    for wanted in positive:
        key = label_key(wanted)
        matches = [label == wanted if wanted in labels[:1000] else label_key(label) == key for label in labels]
        if not any(matches):
            values = f"Its values are {quoted(labels, most=12)}." if labels else "It is empty."
            raise InputError(f"“{wanted}” does not occur in the column “{column.name}”. {values}")
        chosen |= matches
    return known, np.isin(column.values, distinct[chosen])
