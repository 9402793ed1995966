"""Estimating the results that were not ordered, and the completed copies of a cohort that hold them.

Each test is regressed on up to eight others or context columns, with slopes for each outcome. So two tests that few
patients had together come out nearly independent. Derived tests are worked out from the imputed inputs. Held-out
patients draw only on their own fold: drawing on the training patients would hand a chance pattern back as a gain.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import chdtrc, chdtri, ndtri

from engine.expressions.formula import worked_out
from engine.model.arrays import Flags, Floats, Ints, by_distinct
from engine.model.cohort import Cohort
from engine.model.messages import PREPARING, Progress, no_progress, watched
from engine.model.protocol import Protocol
from engine.model.study import Study
from engine.model.table import Column
from engine.protocols.assembly import without_rare_values
from engine.validation.cross import by_content, content_order, fold_numbers, in_order, renumbered

# A test's results on a normal scale, on which skewed, graded and categorical tests can all be regressed.

MOST_KNOTS = 200
FEW_VALUES = 10


def on_grid(values: Floats) -> Floats:
    """The values, rounded to multiples of 1/1024.

    Sums and products of such numbers are exact, so that no processor or order of addition can change a draw.
    """
    return np.rint(values * 1024) / 1024


@dataclass(frozen=True, eq=False)
class Scale:
    results: Floats  # distinct, in the order of their scores
    scores: Floats
    has_order: bool

    @classmethod
    def of(cls, test: Column, values: Floats, diagnosis: Ints | Flags) -> Self:
        """From recorded results. Categories with no order of their own are put in that of their diagnoses."""
        results, which, counts = np.unique(values, return_inverse=True, return_counts=True)
        has_order = not test.levels or test.ordered
        if not has_order:
            risks = (np.bincount(which, diagnosis) + diagnosis.mean()) / (counts + 1)
            order = np.lexsort((np.array(test.levels)[results.astype(np.intp)], risks))
            results, counts = results[order], counts[order]
        return cls(results, np.round(ndtri((np.cumsum(counts) - counts / 2) / len(values)), 9), has_order)

    @property
    def is_graded(self) -> bool:
        return len(self.results) <= FEW_VALUES or not self.has_order

    @cached_property
    def _knots(self) -> tuple[Floats, Floats]:
        """Some results in ascending order, and their scores."""
        if self.has_order:
            last = len(self.results) - 1
            knots = np.append(np.arange(0, last, len(self.results) // MOST_KNOTS + 1), last)
        else:
            knots = np.argsort(self.results)
        return self.results[knots], self.scores[knots]

    def scored(self, values: Floats) -> Floats:
        """A blank gets the middle score."""
        return by_distinct(lambda some: on_grid(np.where(np.isnan(some), 0, np.interp(some, *self._knots))), values)

    def nearest(self, scores: Floats) -> Floats:
        """Only a result that some patient had is ever imputed."""
        return self.results[np.searchsorted((self.scores[1:] + self.scores[:-1]) / 2, scores)]

    def outcome_p(self, scores: Floats, diagnosis: Ints) -> float:
        """Of a chi-square test of the grades, or else the quartiles, against the outcome."""
        groups = scores if self.is_graded else np.searchsorted(ndtri([0.25, 0.5, 0.75]), scores)
        distinct = np.unique(groups)
        cells = len(distinct) * diagnosis.astype(np.intp) + np.searchsorted(distinct, groups)
        counts = np.bincount(cells, minlength=len(distinct) * (int(diagnosis.max()) + 1)).reshape(-1, len(distinct))
        counts = counts[counts.any(axis=1)]
        if min(counts.shape) < 2:
            return 1.0
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(diagnosis)
        return float(chdtrc((len(counts) - 1) * (counts.shape[1] - 1), ((counts - expected) ** 2 / expected).sum()))


# Imputing the results that were not ordered, by chained equations with local residual draws.
#
# Each test is regressed on the outcome and the tests most like it. A blank gets its own prediction, plus the residual
# of a like patient who has the result (Schenker and Taylor 1996; Morris, White and Royston 2014).

STAGE = "Estimating the results that were not ordered"
MOST_RESULTS = 2000  # of each outcome, to fit one test's regression on
MOST_PREDICTORS = 8
MOST_CANDIDATES = 32  # among which they are chosen; of more tests, a first look keeps the likeliest
CLEAR = 2.5  # standard errors. Chance likeness, once imputed, would pass for a large sample's proof.
CLEAR_P = 0.01
RIDGE, OWN_SLOPE_RIDGE = 1.0, 10.0  # in patients; the second draws each outcome's slopes to the common ones
NEAR, NEAR_IF_GRADED, FEWEST_NEAR = 0.25, 0.1, 8  # the share of donors on either side, and their least number
SWEEPS = 10  # after the first, for a test that is all but blank: the chain mixes more slowly the more is missing


@dataclass(frozen=True, eq=False)
class _Test:
    scale: Scale
    known: Ints  # the rows that its regression is fitted on
    blank: Ints


def impute(
    cohort: Cohort, random: np.random.Generator, progress: Progress, bootstrap: bool = False, fold: Ints | None = None
) -> Cohort:
    """One completed copy of a cohort that is in the order of content.

    With `bootstrap` the model is itself drawn anew (Rubin's Bayesian bootstrap), which makes the imputation proper.
    With `fold` a patient's donors are of their own fold. How a test tells the outcomes apart there is then owed to
    that fold's recorded results alone, and chance in the training patients cannot come back as a gain.
    """
    real = by_content(
        [test for test in (*cohort.tests, *cohort.context) if not test.formula and test.missing < len(cohort)],
        cohort.diagnosis,
    )
    width = len(cohort.differential.diagnoses)
    scores, tests = np.empty((len(real), len(cohort)), dtype=np.float32), {}
    by_diagnosis, estimated = [cohort.diagnosis == diagnosis for diagnosis in range(width)], set(cohort.estimated)
    for position, column in enumerate(real):
        progress(STAGE, 0.0)
        usable = _usable(column, cohort) if column.name in estimated else ~np.isnan(column.values)
        sides = (np.flatnonzero(usable & has) for has in by_diagnosis)
        known = np.concatenate([side[:: len(side) // MOST_RESULTS + 1] for side in sides])
        scale = Scale.of(column, column.values[known], cohort.diagnosis[known])
        scores[position] = scale.scored(column.values)
        if column.name in estimated and column.missing:
            tests[position] = _Test(scale, known, np.flatnonzero(np.isnan(column.values)))
    chain = _Chain(scores, cohort.diagnosis, width, _weights(cohort, random, bootstrap), fold, random, not bootstrap)
    ready = np.isin(np.arange(len(real)), list(tests), invert=True)
    draws: dict[int, Floats] = {}
    candidates = _candidates(real, scores, cohort.diagnosis, progress)
    for sweep in range(1 + SWEEPS):
        for position, gaps in sorted(tests.items(), key=lambda item: len(item[1].blank)):
            if not sweep or (len(tests) > 1 and sweep <= SWEEPS * len(gaps.blank) / len(cohort) + 0.5):
                progress(STAGE, sweep / (1 + SWEEPS))
                others = candidates[position][ready[candidates[position]]]
                is_wide = ready.sum() - ready[position] > MOST_PREDICTORS
                drawn = chain.drawn(gaps, position, others, CLEAR if is_wide else 1)
                draws[position], scores[position, gaps.blank] = drawn, gaps.scale.scored(drawn)
                ready[position] = True
    del chain, scores  # before the copies are made

    def completed(position: int) -> Column:
        values = real[position].values.copy()
        values[tests[position].blank] = draws[position]
        return replace(real[position], values=values)

    filled = cohort.with_results(map(completed, watched(tests, progress, STAGE)))
    derived = (test for test in cohort.tests if test.formula and test.name in estimated)
    return filled.with_results(worked_out(test.measure, filled.columns) for test in derived)


def _candidates(tests: Sequence[Column], scores: np.ndarray, diagnosis: Ints, progress: Progress) -> list[Ints]:
    """For each test, the others whose recorded results vary most clearly with it, given the outcome."""
    everyone = np.arange(len(tests))
    if len(tests) <= MOST_CANDIDATES + 1:
        return [np.delete(everyone, position) for position in everyone]
    sides = []
    for rows in (np.flatnonzero(diagnosis == present) for present in np.unique(diagnosis)):
        rows = rows[:: len(rows) // MOST_RESULTS + 1]
        known, side = ~np.isnan([test.values[rows] for test in tests]), scores[:, rows].astype(float)
        means = (side * known).sum(axis=1, keepdims=True) / np.maximum(known.sum(axis=1, keepdims=True), 1)
        sides.append((on_grid(side - means) * known, known.astype(float)))
    found: list[Ints] = []
    for block in np.array_split(everyone, len(tests) // 100 + 1):
        progress(STAGE, 0.0)
        products = np.array([side[block] @ side.T for side, _ in sides])
        shared = np.array([known[block] @ known.T for _, known in sides]) + 1
        clarity = np.abs([*(products / np.sqrt(shared)), products.sum(axis=0) / np.sqrt(shared.sum(axis=0))]).max(
            axis=0
        )
        clarity[np.arange(len(block)), block] = -1
        least = np.partition(clarity, -MOST_CANDIDATES)[:, -MOST_CANDIDATES]
        for row, likely in zip(clarity, clarity >= least[:, None], strict=True):
            others = np.flatnonzero(likely)
            found.append(np.sort(others[np.argsort(-row[others], kind="stable")[:MOST_CANDIDATES]]))
    return found


def _usable(test: Column, cohort: Cohort) -> Flags:
    """A value that few patients share is not handed on: its copies would let a protocol print it."""
    known = ~np.isnan(test.values)
    if not test.levels or test.ordered:
        return known
    named = without_rare_values(Protocol("", (test.measure,), ()), cohort).measure(test.name).levels
    if len(named) == len(test.levels):
        return known
    common = np.isin(test.values, np.flatnonzero(np.isin(test.levels, named)))
    return common if common.any() else known


def _weights(cohort: Cohort, random: np.random.Generator, bootstrap: bool) -> Floats:
    weight = np.ones(len(cohort)) if cohort.weight is None else cohort.weight
    if not bootstrap:
        return weight
    drawn = np.ceil(random.exponential(size=len(cohort)) * 64) / 64
    return weight * (drawn if cohort.person is None else drawn[cohort.person])


@dataclass(frozen=True, eq=False)
class _Chain:
    scores: np.ndarray  # by [test, row]
    diagnosis: Ints
    width: int  # the number of diagnoses
    weight: Floats
    fold: Ints | None
    random: np.random.Generator
    evenly: bool  # use every donor fairly, so that a single copy adds little noise of its own

    def drawn(self, test: _Test, position: int, others: Ints, least_clarity: float) -> Floats:
        """New results for a test's blanks, given the other tests that may predict it."""
        scores, diagnosis = self.scores[position, test.known].astype(float), self.diagnosis[test.known]
        candidates = self._among(others, test.known)
        chosen = _predictors(scores, candidates, diagnosis, least_clarity)
        design, common = self._design(candidates[chosen], diagnosis), self.width + len(chosen)
        by_outcome = test.scale.outcome_p(scores, diagnosis) < CLEAR_P or _outcome_adds(
            design[:common], scores, self.width
        )
        penalty = np.repeat([1e-6, RIDGE, OWN_SLOPE_RIDGE], [self.width, len(chosen), len(design) - common])
        used = np.arange(len(design)) if by_outcome else np.array([0, *range(self.width, common)])
        weighted = design[used] * self.weight[test.known]
        slopes = np.zeros(len(design))
        slopes[used] = on_grid(np.linalg.solve(weighted @ design[used].T + np.diag(penalty[used]), weighted @ scores))
        predictors = self._among(others[chosen], test.blank)
        theirs, ours = slopes @ design, slopes @ self._design(predictors, self.diagnosis[test.blank])
        donor = self._donors(test, theirs, ours, by_outcome)
        return test.scale.nearest(scores[donor] + (ours - theirs[donor]) * test.scale.has_order)

    def _among(self, tests: Ints, rows: Ints) -> Floats:
        return self.scores.take(self.scores.shape[1] * tests[:, None] + rows).astype(float)

    def _kinds(self, rows: Ints, by_outcome: bool) -> Ints:
        return self.width * (0 if self.fold is None else self.fold[rows]) + self.diagnosis[rows] * int(by_outcome)

    def _design(self, predictors: Floats, diagnosis: Ints) -> Floats:
        """A constant, each diagnosis but the first, the predictors, and their further slopes within each diagnosis."""
        has = diagnosis == np.arange(1, self.width)[:, None]
        return np.vstack([np.ones(len(diagnosis)), has, predictors, *(predictors * (row - 0.5) for row in has)])

    def _donors(self, test: _Test, theirs: Floats, ours: Floats, by_outcome: bool) -> Ints:
        """For each blank, a position among the known."""
        kinds = [self._kinds(rows, by_outcome) for rows in (test.known, test.blank)]
        donor, near = np.empty(len(ours), dtype=np.intp), NEAR_IF_GRADED if test.scale.is_graded else NEAR
        for kind in np.flatnonzero(np.bincount(kinds[1])):
            wanting = np.flatnonzero(kinds[1] == kind)
            pools = (kinds[0] == kind, kinds[0] % self.width == kind % self.width, kinds[0] >= 0)
            pool = next(np.flatnonzero(kin) for kin in pools if kin.any())
            pool = pool[np.argsort(theirs[pool], kind="stable")]
            reach = max(int(near * len(pool)), FEWEST_NEAR)
            offered, wanted = theirs[pool], ours[wanting]
            low = np.maximum(offered.searchsorted(wanted) - reach, 0)
            high = np.minimum(offered.searchsorted(wanted, side="right") + reach, len(pool))
            running = np.concatenate([[0], np.cumsum(self.weight[test.known[pool]])])
            chance = self.random.uniform(0.001, 0.999, len(wanting))
            if self.evenly:
                chance = (self.random.permutation(len(wanting)) + chance) / len(wanting)
            drawn = running[low] + chance * (running[high] - running[low])
            donor[wanting] = pool[np.searchsorted(running, drawn) - 1]
        return donor


def _predictors(scores: Floats, candidates: Floats, diagnosis: Ints, least_clarity: float) -> Ints:
    """The tests most clearly related to this one, among patients with any one diagnosis or among all."""
    sizes = np.bincount(diagnosis)
    sides, sizes = (diagnosis[:, None] == np.flatnonzero(sizes)).astype(float), sizes[sizes > 0]  # by [row, diagnosis]
    ours, theirs = scores @ sides, candidates @ sides
    covariance = candidates @ (sides * scores[:, None]) - theirs * ours / sizes
    spreads = (candidates**2 @ sides - theirs**2 / sizes) * (scores**2 @ sides - ours**2 / sizes)
    by_outcome = (covariance * np.sqrt(sizes / np.maximum(spreads, 1e-9))).T
    overall = np.sqrt(sizes / len(diagnosis)) @ by_outcome
    clarity = np.round(np.maximum(np.abs(by_outcome).max(axis=0), np.abs(overall)), 6)
    best = np.argsort(-clarity, kind="stable")[:MOST_PREDICTORS]
    return best[clarity[best] > least_clarity]


def _outcome_adds(design: Floats, scores: Floats, width: int) -> bool:
    """Whether the diagnosis, in the design's rows from 1 up to `width`, clearly says more than the other tests do."""
    inverse = np.linalg.inv(design @ design.T + 0.01 * np.eye(len(design)))
    slopes = inverse @ (design @ scores)
    noise = ((scores - slopes @ design) ** 2).sum() / max(len(scores) - len(design), 1)
    wald = slopes[1:width] @ np.linalg.solve(inverse[1:width, 1:width], slopes[1:width])
    return bool(wald > chdtri(width - 1, chdtrc(1, CLEAR**2)) * noise + 1e-6)


# Completed copies of a cohort: to learn from, to score held-out patients on, and to measure the doubt.

MOST_COPIES, MOST_ROWS = 5, 8000  # that a learner is given
MANY_BLANKS = 0.2  # of a test's results; with fewer, more copies teach nothing more
FEWEST_REDRAWN, MOST_REDRAWN, REDRAWN_CELLS, MOST_REDRAWN_ROWS = 3, 20, 300_000, 20_000
LEARNING, SCORING, DOUBT = range(3)  # each purpose has its own stream of random numbers


def training_copies(cohort: Cohort, seed: int, progress: Progress) -> list[Cohort]:
    """The completed copies of a cohort to learn from, in the order of content.

    The first is a typical one; the others carry the model's own doubt.
    """
    cohort = renumbered(in_order(cohort, progress))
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
    values = {name: np.array([completed.columns[name].values for completed in copies]) for name in first.estimated}
    differs = np.logical_or.reduce([np.ptp(np.nan_to_num(drawn), axis=0) > 0 for drawn in values.values()])
    row, copy = np.nonzero(differs[:, None] | (np.arange(len(copies)) == 0))
    stack = first.take(row).with_results(
        replace(first.columns[n], values=drawn[copy, row]) for n, drawn in values.items()
    )
    weight = (1 if stack.weight is None else stack.weight) / np.bincount(row)[row]
    return replace(stack, weight=weight, person=row if stack.person is None else stack.person)


def estimates(copy: Cohort, progress: Progress = no_progress) -> tuple[Column, ...]:
    """A copy's imputed tests, back in the order of the file."""
    order = np.argsort(copy.rows) if copy.estimated else copy.rows
    return tuple(copy.columns[name].take(order) for name in watched(copy.estimated, progress, STAGE))


def typical(cohort: Cohort, seed: int, progress: Progress) -> Cohort:
    """One copy of patients from whom nothing is learned."""
    return impute(in_order(cohort), np.random.default_rng([seed, SCORING]), progress) if cohort.estimated else cohort


def for_scoring(cohort: Cohort, study: Study, progress: Progress) -> Cohort:
    """The cohort as its patients are scored while they are held out. Nothing is ever learned from it."""
    if not cohort.estimated:
        return cohort
    progress(PREPARING, 0.0)
    order, random = content_order(cohort, progress), np.random.default_rng([study.seed, SCORING])
    fold = fold_numbers(cohort, study.folds or 1, study.seed)
    completed = impute(in_order(cohort, progress), random, progress, fold=fold[order])
    return cohort.with_results(estimates(completed, progress))


def redrawn(cohort: Cohort, seed: int, progress: Progress) -> tuple[Cohort, ...]:
    """Proper imputations, whose spread is the doubt that the blanks leave. Of a large cohort, a sample shows that."""
    if not cohort.estimated:
        return ()
    sample = renumbered(cohort.take(content_order(cohort)[:MOST_REDRAWN_ROWS]))
    sample = replace(sample, notices=(), unverified=None)
    count = min(max(REDRAWN_CELLS // (len(sample) * len(cohort.estimated)), FEWEST_REDRAWN), MOST_REDRAWN)
    random = np.random.default_rng([seed, DOUBT])
    return tuple(impute(sample, random, progress, bootstrap=True) for _ in range(count))
