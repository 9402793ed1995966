"""Completed copies of a cohort: to learn from, to score held-out patients on, and to measure the doubt."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.analysis.gaps.imputation import impute
from engine.analysis.gaps.verification import reweighted
from engine.model.cohort import Cohort
from engine.model.messages import Progress
from engine.model.study import Study
from engine.model.table import Column
from engine.validation.cross import content_order, fold_numbers, in_order, renumbered

MOST_COPIES, MOST_ROWS = 5, 8000  # that a learner is given
MANY_BLANKS = 0.2  # of a test's results; with fewer, more copies teach nothing more
FEWEST_REDRAWN, MOST_REDRAWN, REDRAWN_CELLS, MOST_REDRAWN_ROWS = 3, 20, 300_000, 20_000
LEARNING, SCORING, DOUBT = range(3)  # each purpose has its own stream of random numbers


def training_copies(cohort: Cohort, seed: int, progress: Progress) -> list[Cohort]:
    """In the order of content, with weights. The first is a typical one; the others carry the model's own doubt."""
    progress("Preparing the patients", 0.0)
    cohort = renumbered(reweighted(in_order(cohort), seed, progress))
    if not cohort.estimated:
        return [cohort]
    blanks = max(cohort.columns[name].missing for name in cohort.estimated) / len(cohort)
    count = min(max(MOST_ROWS // len(cohort), 1), MOST_COPIES) if blanks >= MANY_BLANKS else 1
    random = np.random.default_rng([seed, LEARNING])
    return [impute(cohort, random, progress, bootstrap=bool(number)) for number in range(count)]


def stacked(copies: Sequence[Cohort]) -> Cohort:
    """One cohort in which a row's differing copies share its weight."""
    first = copies[0]
    if len(copies) == 1:
        return first
    values = {name: np.array([own.columns[name].values for own in copies]) for name in first.estimated}
    differs = np.logical_or.reduce([np.ptp(np.nan_to_num(own), axis=0) > 0 for own in values.values()])
    row, copy = np.nonzero(differs[:, None] | (np.arange(len(copies)) == 0))
    stack = first.take(row).with_results(replace(first.columns[n], values=own[copy, row]) for n, own in values.items())
    weight = (1 if stack.weight is None else stack.weight) / np.bincount(row)[row]
    return replace(stack, weight=weight, person=row if stack.person is None else stack.person)


def estimates(copy: Cohort) -> tuple[Column, ...]:
    """A copy's imputed tests, back in the order of the file."""
    order = np.argsort(copy.rows) if copy.estimated else copy.rows
    return tuple(copy.columns[name].take(order) for name in copy.estimated)


def typical(cohort: Cohort, seed: int, progress: Progress) -> Cohort:
    """One copy of patients from whom nothing is learned."""
    return impute(in_order(cohort), np.random.default_rng([seed, SCORING]), progress) if cohort.estimated else cohort


def for_scoring(cohort: Cohort, study: Study, progress: Progress) -> Cohort:
    """The cohort as its patients are scored while they are held out. Nothing is ever learned from it."""
    if not cohort.estimated:
        return cohort
    ordered, random = in_order(cohort), np.random.default_rng([study.seed, SCORING])
    progress("Preparing the patients", 0.0)
    fold = fold_numbers(ordered, study.folds, study.seed)
    return cohort.with_results(estimates(impute(ordered, random, progress, fold=fold)))


def redrawn(cohort: Cohort, seed: int, progress: Progress) -> tuple[Cohort, ...]:
    """Proper imputations, whose spread is the doubt that the blanks leave. Of a large cohort, a sample shows that."""
    if not cohort.estimated:
        return ()
    sample = renumbered(cohort.take(content_order(cohort)[:MOST_REDRAWN_ROWS]))
    sample = replace(sample, notices=(), unverified=None)
    count = min(max(REDRAWN_CELLS // (len(sample) * len(cohort.estimated)), FEWEST_REDRAWN), MOST_REDRAWN)
    random = np.random.default_rng([seed, DOUBT])
    return tuple(impute(sample, random, progress, bootstrap=True) for _ in range(count))
