"""Cross-validation of any learner, on folds that follow from the patients' results alone."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from threadpoolctl import threadpool_limits

from engine.model.arrays import Flags, Floats, Ints
from engine.model.cohort import Cohort
from engine.model.messages import Progress, no_progress, watched
from engine.model.metrics import Paths
from engine.model.table import Column
from engine.scoring.pricing import merge
from engine.validation.optimism import Folds, Tally

# Orders of the patients and of the tests that follow from results and outcomes alone.
#
# So no draw and no tie hangs on the order of a file's rows or columns, or on what a test is called.

MIXER = np.uint64(0x9E3779B97F4A7C15)  # odd, with well spread bits: 2**64 over the golden ratio

# A run asks for these many times, and each takes a pass over the patients.
_means: WeakKeyDictionary[Column, float] = WeakKeyDictionary()
_orders: WeakKeyDictionary[Cohort, Ints] = WeakKeyDictionary()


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
    if test not in _means:
        values = _numbers(test) if test.levels else test.values
        known = values[np.isfinite(values)]
        _means[test] = float(np.float32(np.abs(known, out=known).mean())) if len(known) else 0.0
    return _means[test]


def _numbers(test: Column) -> Floats:
    """Equal bits for equal results, however a category's levels were listed."""
    if test.levels and not test.ordered:
        places = np.append(np.argsort(np.argsort(test.levels)), -np.inf)
        return places.take(np.fmin(test.values, len(test.levels)).astype(np.intp))
    return np.fmax(test.values, -np.inf) + 0.0


def _mixed(keys: Ints) -> Ints:
    for _ in range(2):
        keys = keys ^ (keys >> np.uint64(32))
        keys *= MIXER
    return keys


def row_keys(tests: Sequence[Column], diagnosis: Ints | Flags, progress: Progress = no_progress) -> Ints:
    """A hash of each row. Sorting by one is as good as sorting by every column, and many times quicker."""
    keys: Ints = diagnosis.astype(np.uint64) + MIXER
    for test in watched(by_content(tests, diagnosis), progress):
        keys = _mixed(keys ^ _numbers(test).view(np.uint64))
    return keys


def content_order(cohort: Cohort, progress: Progress = no_progress) -> Ints:
    """The rows' positions in that order, with a patient's rows together."""
    if cohort not in _orders:
        order = _by_keys(cohort, row_keys((*cohort.tests, *cohort.context), cohort.diagnosis, progress))
        order.flags.writeable = False
        _orders[cohort] = order
    return _orders[cohort]


def _by_keys(cohort: Cohort, keys: Ints) -> Ints:
    if cohort.person is None:
        return np.argsort(keys, kind="stable")
    person = np.unique(cohort.person, return_inverse=True)[1]
    totals = np.zeros(person.max() + 1, dtype=np.uint64)
    np.add.at(totals, person, keys)
    return np.lexsort((keys, person, totals[person]))


def numbered(person: Ints) -> Ints:
    """Patients whose rows stand together, numbered as they come."""
    return np.cumsum(np.diff(person, prepend=person[:1]) != 0)


def in_order(cohort: Cohort, progress: Progress = no_progress) -> Cohort:
    """The cohort with its rows in the order of content."""
    order = content_order(cohort, progress)
    return cohort if (np.diff(order) > 0).all() else cohort.take(order, progress)


def renumbered(ordered: Cohort) -> Cohort:
    """The cohort with its patients numbered as they come, and so no trace of how the ids were spelled."""
    return ordered if ordered.person is None else replace(ordered, person=numbered(ordered.person))


# Splitting patients into those to learn from and those to judge by.


def fold_numbers(cohort: Cohort, folds: int, seed: int) -> Ints:
    """Each row's fold, from 0. Diagnoses are spread evenly, and a patient's rows stay together.

    scikit-learn's StratifiedGroupKFold loops over the groups in Python, which takes minutes on a million patients.
    """
    order, fold = content_order(cohort), np.empty(len(cohort), dtype=np.int16)
    fold[order] = _dealt(cohort, order, folds, seed)
    return fold


def splits(cohort: Cohort, folds: int, seed: int) -> list[tuple[Ints, Ints]]:
    """For each fold, the positions of the training rows and of the held-out rows, each in the order of content."""
    order = content_order(cohort)
    fold = _dealt(cohort, order, folds, seed)
    return [(order[fold != number], order[fold == number]) for number in range(folds)]


def strata(cohort: Cohort, order: Ints) -> tuple[Ints, Ints]:
    """For rows in the order of content, each one's patient; and each patient's diagnosis, the last if they differ."""
    person = np.arange(len(cohort)) if cohort.person is None else numbered(cohort.person[order])
    diagnosis = np.zeros(person.max() + 1, dtype=np.int8)
    np.maximum.at(diagnosis, person, cohort.diagnosis[order])
    return person, diagnosis


def _dealt(cohort: Cohort, order: Ints, folds: int, seed: int) -> Ints:
    person, diagnosis = strata(cohort, order)
    shuffled = np.random.default_rng(seed).permutation(len(diagnosis))
    dealt = shuffled[np.argsort(diagnosis[shuffled], kind="stable")]
    fold = np.empty(len(dealt), dtype=np.int16)
    fold[dealt] = np.arange(len(dealt)) % folds
    return fold[person]


# Cross-validation of any learner.

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# With fewer, the work is mostly Python's, however many the tests, and a second thread only gets in the way.
ROWS_FOR_THREADS = 10_000
VALIDATING = "Validating on held-out patients"


@contextmanager
def one_thread_of_algebra() -> Iterator[None]:
    """The algebra's own threads would fight the folds', and their number can change the last digit of a sum."""
    import scipy.special  # noqa: F401  # it brings an OpenBLAS of its own, and only a loaded one can be limited

    with threadpool_limits(1):
        yield


def each(
    work: Callable[[Item, Progress], Outcome], items: Sequence[Item], cohort: Cohort, progress: Progress, stage: str
) -> list[Outcome]:
    """Do like pieces of work on a cohort, two at a time if it is large. Each more thread would need its own copy."""
    done = [0.0] * len(items)

    def one(position: int) -> Outcome:
        def report(_: str, share: float) -> None:
            done[position] = share
            progress(f"{stage}, {min(done.count(1.0) + 1, len(items))} of {len(items)}", sum(done) / len(done))

        report("", 0.0)
        outcome = work(items[position], report)
        report("", 1.0)
        return outcome

    if len(cohort) < ROWS_FOR_THREADS:
        return [one(position) for position in range(len(items))]
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(one, range(len(items))))


@dataclass(frozen=True, eq=False)
class Fold:
    training: Flags
    held_out: Ints  # positions
    neighbour: Ints  # those of the training rows that the fold before holds out


# Gives under each name the held-out patients' paths, and the training patients' tally.
FoldWork = Callable[[Fold, Progress], dict[Item, tuple[Paths, Tally]]]


def cross_validate(
    work: FoldWork[Item], cohort: Cohort, folds: int, seed: int, progress: Progress
) -> dict[Item, Folds]:
    """Every patient's path, each under what was learned without them."""
    fold = fold_numbers(cohort, folds, seed)
    held_out = [np.flatnonzero(fold == number) for number in range(folds)]

    def one_fold(number: int, report: Progress) -> dict[Item, tuple[Paths, Tally]]:
        return work(Fold(fold != number, held_out[number], held_out[number - 1]), report)

    def joined(name: Item) -> Folds:
        progress(VALIDATING, 1.0)
        by_path, tallies = zip(*(found.pop(name) for found in by_fold), strict=True)
        paths = merge(list(zip(held_out, by_path, strict=True)))
        return Folds(paths, Tally.of(paths, cohort.diagnosis, cohort.weight), Tally.joined(tallies), len(cohort))

    by_fold = each(one_fold, range(folds), cohort, progress, VALIDATING)
    return {name: joined(name) for name in list(by_fold[0])}
