"""Splitting patients into those to learn from and those to judge by."""

import numpy as np

from engine.model.arrays import Ints
from engine.model.cohort import Cohort


def fold_numbers(cohort: Cohort, folds: int, seed: int) -> Ints:
    """Each row's fold, from 0. Outcomes are spread evenly, and a patient's rows stay together.

    scikit-learn's StratifiedGroupKFold loops over the groups in Python, which takes minutes on a million patients.
    """
    person = np.arange(len(cohort)) if cohort.person is None else np.unique(cohort.person, return_inverse=True)[1]
    ever_positive = np.bincount(person, weights=cohort.positive) > 0
    shuffled = np.random.default_rng(seed).permutation(len(ever_positive))
    dealt = shuffled[np.argsort(ever_positive[shuffled], kind="stable")]
    fold = np.empty(len(dealt), dtype=np.int16)
    fold[dealt] = np.arange(len(dealt)) % folds
    return fold[person]


def splits(cohort: Cohort, folds: int, seed: int) -> list[tuple[Ints, Ints]]:
    """For each fold, the positions of the training rows and of the held-out rows."""
    fold = fold_numbers(cohort, folds, seed)
    return [(np.flatnonzero(fold != number), np.flatnonzero(fold == number)) for number in range(folds)]
