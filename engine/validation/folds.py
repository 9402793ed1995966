"""Splitting patients into those to learn from and those to judge by."""

import numpy as np

from engine.model.arrays import Ints
from engine.model.cohort import Cohort
from engine.validation.order import content_order, numbered


def fold_numbers(cohort: Cohort, folds: int, seed: int) -> Ints:
    """Each row's fold, from 0. Diagnoses are spread evenly, and a patient's rows stay together.

    scikit-learn's StratifiedGroupKFold loops over the groups in Python, which takes minutes on a million patients.
    """
    order = content_order(cohort)
    return _dealt(cohort, order, folds, seed)[np.argsort(order)]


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
