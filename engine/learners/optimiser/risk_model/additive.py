"""A logistic model with one smooth curve per test, which learns from the patients how far to trust each.

The prior variance of each test's terms is re-estimated by MacKay's evidence rule. `pooling` draws it towards that of
all tests: much gives ridge regression, little lets a few tests stand out.
"""

from dataclasses import dataclass

import numpy as np

from engine.learners.optimiser.logistic import CLOSE_ENOUGH, CONSTANT_PENALTY, MOST_STEPS, quadratic, solve, towards
from engine.learners.optimiser.patients import WIDTH
from engine.learners.optimiser.plan import CancelCheck
from engine.learners.optimiser.risk_model.terms import Terms, steepest
from engine.learners.optimiser.settings import SETTINGS
from engine.model.arrays import Floats, Ints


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
    for rows, (own_gram, own_target) in zip(folds, parts, strict=True):
        others = counts.copy()
        others[:, rows] = 0
        kept = _screened(features @ _surprise(others))
        gram, target = (grams - own_gram)[np.ix_(kept, kept)], (targets - own_target)[kept]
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
