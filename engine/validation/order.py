"""An order of the patients that follows from their results and outcomes alone, so that no draw hangs on the file's."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.model.arrays import Flags, Ints
from engine.model.cohort import Cohort
from engine.model.table import Column

MIXER = np.uint64(0x9E3779B97F4A7C15)  # odd, with well spread bits: 2**64 over the golden ratio


def by_name(tests: Sequence[Column]) -> tuple[Column, ...]:
    return tuple(sorted(tests, key=lambda test: test.name))


def row_keys(tests: Sequence[Column], positive: Flags) -> Ints:
    """A hash of each row. Sorting by one is as good as sorting by every column, and many times quicker."""
    keys = positive.astype(np.uint64) + MIXER
    for test in by_name(tests):
        values = np.where(np.isnan(test.values), -np.inf, test.values + 0.0)
        if test.levels and not test.ordered:
            places = np.argsort(np.argsort(test.levels))
            values = np.append(places, -np.inf)[np.maximum(values, -1).astype(np.intp)]
        keys ^= values.view(np.uint64)
        for _ in range(2):
            keys ^= keys >> np.uint64(32)
            keys *= MIXER
    return keys


def content_order(cohort: Cohort) -> Ints:
    """Positions, with a patient's rows together. Any selection of whole patients keeps this order."""
    keys = row_keys(cohort.tests, cohort.positive)
    if cohort.person is None:
        return np.argsort(keys, kind="stable")
    person = np.unique(cohort.person, return_inverse=True)[1]
    totals = np.zeros(person.max() + 1, dtype=np.uint64)
    np.add.at(totals, person, keys)
    return np.lexsort((keys, person, totals[person]))


def numbered(person: Ints) -> Ints:
    """Patients whose rows stand together, numbered as they come."""
    return np.cumsum(np.diff(person, prepend=person[:1]) != 0)


def in_order(cohort: Cohort) -> Cohort:
    order = content_order(cohort)
    return cohort if (np.diff(order) > 0).all() else cohort.take(order)


def renumbered(ordered: Cohort) -> Cohort:
    """With no trace of how the ids were spelled."""
    return ordered if ordered.person is None else replace(ordered, person=numbered(ordered.person))
