"""What every learner is given and keeps to: the weight of each row, and the limit on tests."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from engine.model.arrays import Flags, Floats, Ints
from engine.model.cohort import Cohort

# How much each row counts, where a patient may have several rows and a row may stand for several patients.


def row_weights(cohort: Cohort) -> Floats:
    return np.ones(len(cohort)) if cohort.weight is None else cohort.weight


def persons(cohort: Cohort) -> Ints:
    """Each row's patient, numbered from 0."""
    return np.arange(len(cohort)) if cohort.person is None else np.unique(cohort.person, return_inverse=True)[1]


def effective_size(cohort: Cohort, among: Flags | slice = slice(None)) -> float:
    """How many independent patients these rows are worth (Kish). A patient's further rows confirm nothing."""
    totals = np.bincount(persons(cohort)[among], row_weights(cohort)[among])
    if cohort.weight is None or not totals.any():
        return float(np.count_nonzero(totals))
    return round(float(totals.sum() ** 2 / (totals**2).sum()), 6)


def effective_counts(cohort: Cohort) -> tuple[tuple[float, ...], Floats]:
    """Each diagnosis's effective size, and the weights by [diagnosis, row] that add up to it."""
    has = cohort.diagnosis == np.arange(len(cohort.differential.diagnoses))[:, None]
    sizes, counts = tuple(effective_size(cohort, rows) for rows in has), has * row_weights(cohort)
    return sizes, counts * (sizes / np.maximum(counts.sum(axis=1), 1e-300))[:, None]


# The limit on the number of tests that a protocol's learned part may read, and which get the room.


def by_turns(gains: Floats, prices: Floats, powers: Sequence[float] = (1, 0.5, 0)) -> list[int]:
    """All positions, named in turn by gain over each power of the price: from gain for the price to gain alone."""
    ranks = [np.argsort(-gains / prices**power, kind="stable") for power in powers]
    return list(dict.fromkeys(np.ravel(ranks, order="F").tolist()))


def tests_counted(tests: Collection[str], cohort: Cohort) -> int:
    """Those that are read or, if that is more, those ordered for them beyond what the rules require anyway."""
    tariff = cohort.tariff
    required = {name for test in (*tariff.rules.first, *cohort.safeguards.tests) for name in tariff.needs(test)}
    return max(len(tests), len({name for test in tests for name in tariff.needs(test)} - required))


def within_limit(tests: Iterable[str], cohort: Cohort, most: int | None) -> list[str]:
    """Those of the tests, taken in turn, for which there is still room under a limit of `most`."""
    kept: list[str] = []
    for test in tests:
        if most is None or tests_counted([*kept, test], cohort) <= most:
            kept.append(test)
    return kept
