"""Logistic models with a smooth curve for each test, and the pairs of tests that they cannot explain."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, ndtri

from engine.learners.optimiser.patients import WIDTH, Patients, against_rest, contrasted
from engine.learners.optimiser.plan import CancelCheck
from engine.learners.optimiser.settings import SETTINGS
from engine.model.arrays import Flags, Floats, Ints

# Penalised logistic regression for many small fits, with weights and a start of the caller's choice.
#
# Features are by [feature, row]. Counts are by [is positive, row], and need not be whole.

SAFE_STEP = 0.2
CLOSE_ENOUGH = 0.1  # the step after one this short is about its square
MOST_STEPS = 25
CONSTANT_PENALTY = 0.01


def quadratic(features: Floats, counts: Floats, log_odds: Floats) -> tuple[Floats, Floats]:
    """The likelihood near these log odds as least squares: the best weights solve `gram @ weights = target`."""
    risk, patients = expit(log_odds), counts[0] + counts[1]
    variance = patients * risk * (1 - risk)
    scaled = features * np.sqrt(variance)
    return scaled @ scaled.T, features @ (counts[1] - patients * risk + variance * log_odds)


def solve(gram: Floats, target: Floats) -> Floats:
    """The weights for which `gram @ weights = target`."""
    return np.asarray(np.linalg.solve(gram, target))


def towards(
    weights: Floats, proposed: Floats, features: Floats, counts: Floats, precision: Floats, pull: Floats
) -> Floats:
    """Newton's step, halved until it improves the fit: it overshoots where an outcome is rare or the fit is sharp."""

    def loss(trial: Floats) -> float:
        log_odds = trial @ features
        softplus = np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds)))
        return float(softplus @ (counts[0] + counts[1]) - log_odds @ counts[1] + trial @ (precision @ trial / 2 - pull))

    step = proposed - weights
    if np.abs(step).max() > SAFE_STEP:
        before = loss(weights)
        while np.abs(step).max() > SAFE_STEP and loss(weights + step) > before:
            step /= 2
    return weights + step


def fit_logistic(
    features: Floats,
    counts: Floats,
    precision: Floats,
    start: Floats,
    prior: Floats | None = None,
    within: float = CLOSE_ENOUGH,
) -> Floats:
    """The weights of a penalised logistic regression, by Newton's method from `start`.

    `precision` is that of a normal prior on the weights, whose mean is `prior` or else zero. It ends at a step that
    moves no weight by `within`, whose default suits features of about unit size.
    """
    weights, pull = start, np.zeros(len(start)) if prior is None else precision @ prior
    for _ in range(MOST_STEPS):
        gram, target = quadratic(features, counts, weights @ features)
        proposed = solve(gram + precision, target + pull)
        if np.abs(proposed - weights).max() < within:
            return proposed
        weights = towards(weights, proposed, features, counts, precision, pull)
    return weights


def ridge(penalty: float, features: int) -> Floats:
    """The precision for so many features and, last, a constant."""
    return np.diag(np.append(np.full(features, penalty), CONSTANT_PENALTY))


# The curves that the additive models are built from.


@dataclass(frozen=True, eq=False)
class Terms:
    """Functions of one test each. They average zero over known results, and are zero for a missing one."""

    test: Ints
    values: Floats  # by [term, bin]
    bends: Flags  # whether the term bends a test's straight line

    def __len__(self) -> int:
        return len(self.test)

    def of(self, bins: Ints) -> Floats:
        """By [term, row], and last a constant."""
        features = np.ones((len(self) + 1, bins.shape[1]))
        for row, test, values in zip(features, self.test, self.values, strict=False):
            row[:] = values.take(bins[test])
        return features

    def only(self, kept: Ints) -> Self:
        return type(self)(self.test[kept], self.values[kept], self.bends[kept])


def normal_scores(counts: Floats) -> Floats:
    """Where the middle of each bin would lie in a standard normal distribution."""
    return ndtri((np.cumsum(counts) - counts / 2) / counts.sum())


def terms_of(real: Patients, counts: Floats, check_cancel: CancelCheck) -> Terms:
    """A normal score and a few bends for each ordered test, and an indicator for each bin of the others."""
    weight = counts.sum(axis=0)
    surprises = [_surprise(against_rest(counts, at)) for at in contrasted(len(counts))]
    found, slopes = [], []
    for test, binning in enumerate(real.binnings):
        check_cancel()
        share = np.bincount(real.bins[test], weight, WIDTH)[: binning.size].astype(float) + 0.5
        share /= share.sum()
        # Two levels lie as far apart as two standard deviations of a number.
        if binning.size == 2:
            straight, bent = [np.array([-1.0, 1.0])], []
        elif binning.ordered:
            straight, bent = [normal_scores(share)], _bends(share)
        else:
            straight, bent = list(np.sqrt(2) * np.eye(binning.size)), []
        by_bin = np.array([np.bincount(real.bins[test], surprise, WIDTH) for surprise in surprises])
        for bends, curves in ((False, straight), (True, bent)):
            for curve in curves:
                values = np.zeros(WIDTH)
                values[: binning.size] = curve - curve @ share
                found.append((test, values, bends))
                slopes.append(np.abs(by_bin @ values).max())
    return Terms(*map(np.array, zip(*found, strict=True))).only(
        steepest(np.array(slopes), SETTINGS.most_terms_screened)
    )


def steepest(slopes: Floats, count: int) -> Ints:
    """The positions of the `count` largest slopes, of either sign, in their own order."""
    return np.sort(np.argsort(-np.abs(slopes).round(6), kind="stable")[:count])


def _bends(share: Floats) -> list[Floats]:
    """The main ways in which a random smooth curve over the normal scores departs from a straight line.

    Their signs differ between processors, which a model with a symmetric prior does not feel.
    """
    score, root = normal_scores(share), np.sqrt(share)
    line = np.stack([np.ones_like(score), score], axis=1)
    off_line = np.eye(len(score)) - line @ np.linalg.solve(line.T * share @ line, line.T * share)
    covariance = off_line @ np.exp(-0.5 * (score[:, None] - score) ** 2) @ off_line.T
    variances, shapes = np.linalg.eigh(covariance * root * root[:, None])
    main = range(-1, -1 - min(SETTINGS.bends, len(score) - 2), -1)
    return [shapes[:, k] / root * np.sqrt(max(variances[k] / variances[-1], 0)) for k in main]


# The fit, which learns from the patients how far to trust each test.
#
# The prior variance of each test's terms is re-estimated by MacKay's evidence rule. `pooling` draws it towards that of
# all tests: much gives ridge regression, little lets a few tests stand out.


@dataclass(frozen=True, eq=False)
class Additive:
    terms: Terms
    weights: Floats  # of each term, and last the intercept
    z_squared: Floats  # of each term, given all others and without its own prior

    def curves(self, tests: int) -> Floats:
        """Log odds by [test, bin]."""
        curves = np.zeros((tests, WIDTH))
        np.add.at(curves, self.terms.test, self.weights[:-1, None] * self.terms.values)
        return curves

    def at(self, bins: Ints) -> Floats:
        """Each row's log odds."""
        start = np.full(bins.shape[1], self.weights[-1])
        return sum((curve.take(row) for curve, row in zip(self.curves(len(bins)), bins, strict=True)), start)


class _Prior:
    def __init__(self, terms: Terms, pooling: float) -> None:
        groups, self._group = np.unique(2 * terms.test + terms.bends, return_inverse=True)
        self._kind, self._pooling = groups % 2, pooling
        self._usual = np.array([SETTINGS.straight_variance, SETTINGS.bend_variance])
        self.penalty = np.append(1 / self._usual[self._kind][self._group], CONSTANT_PENALTY)

    def solve(self, gram: Floats, target: Floats) -> Floats:
        return solve(gram + np.diag(self.penalty), target)

    def update(self, gram: Floats, target: Floats) -> Floats:
        """Returns each term's z squared."""
        covariance = np.linalg.inv(gram + np.diag(self.penalty))
        weights, variance = (covariance @ target)[:-1], np.diag(covariance)[:-1]
        from_patients = (1 - self.penalty[:-1] * variance).clip(1e-9)
        learned, size = np.bincount(self._group, from_patients), np.bincount(self._group, weights**2)
        common = (np.bincount(self._kind, size, 2) + self._usual) / (np.bincount(self._kind, learned, 2) + 1)
        self.penalty[:-1] = ((learned + self._pooling) / (size + self._pooling * common[self._kind]))[self._group]
        return weights**2 / (variance * from_patients)


def fit_additive(terms: Terms, features: Floats, counts: Floats, pooling: float, check_cancel: CancelCheck) -> Additive:
    """The additive logistic model of these counts, on the most promising of the terms."""
    kept = _screened(features @ _surprise(counts))
    design = features if len(kept) == len(features) else features[kept]
    terms = terms.only(kept[:-1])
    prior = _Prior(terms, pooling)
    weights = np.append(np.zeros(len(terms)), np.log((counts[1].sum() + 0.5) / (counts[0].sum() + 0.5)))
    for step in range(MOST_STEPS):
        check_cancel()
        gram, target = quadratic(design, counts, weights @ design)
        if 0 < step <= SETTINGS.variance_updates:
            z_squared = prior.update(gram, target)
        before, proposed = weights, prior.solve(gram, target)
        weights = towards(weights, proposed, design, counts, np.diag(prior.penalty), np.zeros(len(weights)))
        if step >= SETTINGS.variance_updates and np.abs(weights - before).max() < CLOSE_ENOUGH:
            break
    return Additive(terms, weights, z_squared)


def refits(
    terms: Terms, features: Floats, counts: Floats, pooling: float, log_odds: Floats, folds: list[Ints]
) -> list[Floats]:
    """All rows' log odds, by a model that leaves out each fold in turn.

    The likelihood is taken as quadratic around `log_odds`, so that one pass over the patients serves all folds.
    """
    parts = [quadratic(features.take(rows, axis=1), counts[:, rows], log_odds[rows]) for rows in folds]
    grams, targets = (sum(side) for side in zip(*parts, strict=True))
    found = []
    for rows, (fold_gram, fold_target) in zip(folds, parts, strict=True):
        others = counts.copy()
        others[:, rows] = 0
        kept = _screened(features @ _surprise(others))
        gram, target = (grams - fold_gram)[np.ix_(kept, kept)], (targets - fold_target)[kept]
        prior = _Prior(terms.only(kept[:-1]), pooling)
        for _ in range(SETTINGS.variance_updates):
            prior.update(gram, target)
        weights = np.zeros(len(features))
        weights[kept] = prior.solve(gram, target)
        found.append(weights @ features)
    return found


def _surprise(counts: Floats) -> Floats:
    return counts[1] - counts.sum(axis=0) * counts[1].sum() / (counts.sum() or 1.0)


def _screened(slopes: Floats) -> Ints:
    """The terms that say most on their own, and the constant."""
    return np.append(steepest(slopes[:-1], SETTINGS.most_terms), len(slopes) - 1)


# Pairs of tests that mean more, or less, together than an additive model allows. Only clear ones are admitted.


@dataclass(frozen=True, eq=False)
class Pairs:
    """A correction to log odds, by products of two straight terms."""

    first: Terms
    second: Terms
    weights: Floats  # of the log odds themselves, then of each product, then the constant

    def correct(self, log_odds: Floats, bins: Ints) -> Floats:
        return self.weights @ _design(self.first, self.second, log_odds, bins)


def fit_pairs(terms: Terms, features: Floats, bins: Ints, counts: Floats, log_odds: Floats) -> Pairs | None:
    """A model of the pairs of tests that add to these log odds.

    None unless some product's score statistic is beyond what the best of so many would reach by chance.
    """
    features, risk, weight = features[:-1], expit(log_odds), counts.sum(axis=0)
    slope = features * (counts[1] - weight * risk) @ features.T
    # The larger of the modelled and the seen variance, so that one surprising patient does not make a pair.
    seen = (counts[0] * risk**2 + counts[1] * (1 - risk) ** 2) / 2
    squares = features**2 * np.sqrt(np.maximum(weight * risk * (1 - risk), seen))
    statistic = np.round(slope**2 / (squares @ squares.T + SETTINGS.pair_ridge), 6)
    statistic[terms.test[:, None] >= terms.test] = 0
    clear = np.flatnonzero(statistic > 2 * np.log(statistic.size + 1))
    if not len(clear):
        return None
    clear = clear[np.argsort(-statistic.flat[clear], kind="stable")[: SETTINGS.most_pairs]]
    first, second = map(terms.only, np.unravel_index(clear, statistic.shape))
    unchanged = np.append(1.0, np.zeros(len(clear) + 1))
    precision = ridge(SETTINGS.pair_ridge, len(clear) + 1)
    return Pairs(first, second, fit_logistic(_design(first, second, log_odds, bins), counts, precision, unchanged))


def _design(first: Terms, second: Terms, log_odds: Floats, bins: Ints) -> Floats:
    return np.vstack([log_odds, first.of(bins) * second.of(bins)])
