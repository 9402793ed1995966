"""What one fit learns from: of a very long or very wide table, only as much as a protocol of one page can use."""

from dataclasses import dataclass, replace

import numpy as np

from engine.analysis.imputation import training_copies
from engine.analysis.verification import reweighted
from engine.learners.training import by_turns, effective_counts, row_weights
from engine.model.arrays import Flags, Floats, Ints
from engine.model.cohort import Cohort
from engine.model.messages import PREPARING, Progress, watched
from engine.model.table import Column, Measure
from engine.validation.cross import by_content, content_order, in_order

MOST_ROWS = 50_000  # of each diagnosis; over a hundred then lie in the tail that sets a rule-out limit
FEWEST_TESTS = 120  # that are kept of very many…
PATIENTS_A_TEST = 20  # …or more, where there are patients for them


@dataclass(frozen=True, eq=False)
class Sample:
    copies: list[Cohort]  # as `training_copies` gives them
    passed_over: tuple[Measure, ...] = ()  # real tests that no learner sees. Ordering everything still pays for them.


def sample_of(cohort: Cohort, seed: int, progress: Progress, among: Flags | None = None) -> Sample:
    """The rows and tests to learn from, with their weights and with their blanks estimated.

    With `among`, no other row enters it.
    """
    progress(PREPARING, 0.0)
    order = content_order(cohort, progress)
    order = order if among is None else order[among[order]]
    if cohort.unverified is not None:
        cohort, order = reweighted(in_order(cohort.take(order), progress), seed, progress), np.arange(len(order))
    drawn = _drawn(cohort, order, progress)
    kept = _shortlist(drawn, progress)
    narrow = replace(
        drawn,
        tests=tuple(test for test in drawn.tests if test.name in kept),
        estimated=tuple(name for name in drawn.estimated if name in kept),
    )
    left_out = (test for test in drawn.tests if test.name not in kept and test.name not in drawn.not_offered)
    passed_over = by_content([test for test in left_out if not test.formula], drawn.diagnosis)
    return Sample(training_copies(narrow, seed, progress), tuple(test.measure for test in passed_over))


def is_long(cohort: Cohort) -> bool:
    """Whether a fit draws only some of its rows."""
    return bool(cohort.totals().max() > MOST_ROWS)


def is_wide(cohort: Cohort) -> bool:
    """Whether a fit keeps only the most promising of its tests."""
    return len(cohort.tests) > most_tests(cohort)


def most_tests(cohort: Cohort) -> int:
    """How many tests a fit keeps on their merits."""
    return max(FEWEST_TESTS, cohort.people[0] // PATIENTS_A_TEST)


def _drawn(cohort: Cohort, order: Ints, progress: Progress) -> Cohort:
    """These rows or, of too many, those at even steps through them, weighted to stand for the rest."""
    sides = [order[cohort.diagnosis[order] == at] for at in range(len(cohort.differential.diagnoses))]
    if max(map(len, sides)) <= MOST_ROWS:
        return cohort if len(order) == len(cohort) else cohort.take(order)
    kept = [rows[np.linspace(0, len(rows) - 1, min(len(rows), MOST_ROWS)).astype(np.intp)] for rows in sides]
    drawn, weight = cohort.take(np.sort(np.concatenate(kept)), progress), row_weights(cohort)
    scales = np.array([weight[rows].sum() / (weight[some].sum() or 1) for rows, some in zip(sides, kept, strict=True)])
    return replace(drawn, weight=row_weights(drawn) * scales[drawn.diagnosis])


def _shortlist(cohort: Cohort, progress: Progress) -> set[str]:
    """The tests that say most alone and those that say most for their price, in turn, with all that the rules need."""
    if not is_wide(cohort):
        return set(cohort.columns)
    tariff, required = cohort.tariff, (*cohort.safeguards.tests, *cohort.tariff.rules.first)
    tests = by_content([test for test in cohort.tests if test.name not in cohort.not_offered], cohort.diagnosis)
    _, counts = effective_counts(cohort)
    gains = np.array([_association(test, counts) for test in watched(tests, progress)])
    prices = np.array([tariff.added(test.name, required) for test in tests]).round(9)
    ranked = by_turns(gains, prices + (prices.mean() or 1) / 100, powers=(1, 0))
    wanted = (*(tests[position].name for position in ranked[: most_tests(cohort)]), *required)
    return {name for test in wanted for name in (test, *tariff.needs(test))}


def _association(test: Column, counts: Floats) -> float:
    """The greatest squared score statistic, against any diagnosis, of a level, or of a result's rank or extremity."""
    known = ~np.isnan(test.values)
    values, counts = test.values[known], counts.compress(known, axis=1)
    if not len(values):
        return 0.0
    if test.levels and not test.ordered:
        features = (values == np.unique(values)[:, None]).astype(float)
    else:
        _, which, alike = np.unique(values, return_inverse=True, return_counts=True)
        ranks = ((2 * np.cumsum(alike) - alike) / len(values) - 1).take(which)
        features = np.array([ranks, np.abs(ranks)])
    weight, shares = counts.sum(axis=0), counts.sum(axis=1) / counts.sum()
    features -= (features @ weight / weight.sum())[:, None]
    variances = np.outer(features**2 @ weight, shares * (1 - shares))
    return round(float(((features @ counts.T) ** 2 / (variances + 1e-9)).max()), 6)
