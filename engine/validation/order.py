"""Orders of the patients and of the tests that follow from results and outcomes alone.

So no draw and no tie hangs on the order of a file's rows or columns, or on what a test is called.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.model.arrays import Flags, Floats, Ints
from engine.model.cohort import Cohort
from engine.model.table import Column

MIXER = np.uint64(0x9E3779B97F4A7C15)  # odd, with well spread bits: 2**64 over the golden ratio


def by_content(tests: Sequence[Column], diagnosis: Ints | Flags) -> tuple[Column, ...]:
    """The tests by the mean size of their results. Names part only those that nothing else tells apart."""
    means = {test: _mean(test) for test in tests}
    marks = dict.fromkeys(tests, 0)
    counts = Counter(means.values())
    if tied := [test for test in tests if counts[means[test]] > 1]:
        # Two rare findings may be equally common. They differ in whom they were found.
        rows = diagnosis.astype(np.uint64)
        for test in tests:
            rows += _mixed(_mixed(_numbers(test).view(np.uint64)) ^ np.float64(means[test]).view(np.uint64))
        marks |= {test: int(_mixed(_mixed(rows) ^ _numbers(test).view(np.uint64)).sum()) for test in tied}
    return tuple(sorted(tests, key=lambda test: (means[test], marks[test], test.name)))


def _mean(test: Column) -> float:
    """Without the last digits, which depend on the order of the rows."""
    values = _numbers(test) if test.levels else test.values
    known = values[np.isfinite(values)]
    return float(np.float32(np.abs(known).mean())) if len(known) else 0.0


def _numbers(test: Column) -> Floats:
    """Equal bits for equal results, however a category's levels were listed."""
    values = np.where(np.isnan(test.values), -np.inf, test.values + 0.0)
    if test.levels and not test.ordered:
        places = np.argsort(np.argsort(test.levels))
        return np.append(places, -np.inf)[np.maximum(values, -1).astype(np.intp)]
    return values


def _mixed(keys: Ints) -> Ints:
    for _ in range(2):
        keys = keys ^ (keys >> np.uint64(32))
        keys *= MIXER
    return keys


def row_keys(tests: Sequence[Column], diagnosis: Ints | Flags) -> Ints:
    """A hash of each row. Sorting by one is as good as sorting by every column, and many times quicker."""
    keys: Ints = diagnosis.astype(np.uint64) + MIXER
    for test in by_content(tests, diagnosis):
        keys = _mixed(keys ^ _numbers(test).view(np.uint64))
    return keys


def content_order(cohort: Cohort) -> Ints:
    """The rows' positions in that order, with a patient's rows together."""
    keys = row_keys((*cohort.tests, *cohort.context), cohort.diagnosis)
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
