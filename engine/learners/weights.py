"""How much each row counts, where a patient may have several rows and a row may stand for several patients."""

import numpy as np

from engine.model.arrays import Flags, Floats, Ints
from engine.model.cohort import Cohort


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
