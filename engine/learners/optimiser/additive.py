"""A logistic model with one smooth curve per test, which learns from the patients how far to trust each."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from engine.learners.optimiser.logistic import newton_step
from engine.learners.optimiser.sample import Sample
from engine.learners.optimiser.scales import WIDTH
from engine.model.arrays import Floats, Ints

MOST_FEATURES = 200
ROUNDS = 8


@dataclass(frozen=True, eq=False)
class Terms:
    """Functions of one test each. They average zero over known results, and are zero for a missing one."""

    test: Ints
    values: Floats  # by [term, grade]
    bends: Ints  # 1 for a term that bends a test's straight line, else 0

    def of(self, grades: Ints) -> Floats:
        """By [term, row]."""
        return np.array([v[grades[test]] for test, v in zip(self.test, self.values, strict=True)], dtype=np.float32)

    def only(self, kept: Ints) -> "Terms":
        return Terms(self.test[kept], self.values[kept], self.bends[kept])


def terms_of(sample: Sample) -> Terms:
    """A normal score and a few bends for each ordered test, and an indicator for each grade of the others."""
    found = []
    for test, scale in enumerate(sample.scales):
        share = np.bincount(sample.grades[test], minlength=WIDTH)[: scale.size] + 0.5
        share /= share.sum()
        if scale.size == 2:
            straight, bent = [np.array([0.0, 2.0])], []
        elif scale.ordered:
            score = ndtri(np.cumsum(share) - share / 2)
            straight, bent = [score], _bends(score, share)
        else:
            straight, bent = list(2.0 / np.sqrt(2) * np.eye(scale.size)), []
        for bends, curves in enumerate((straight, bent)):
            found += [(test, np.pad(curve - curve @ share, (0, WIDTH - scale.size)), bends) for curve in curves]
    return Terms(*map(np.array, zip(*found, strict=True)))


def _bends(score: Floats, share: Floats) -> list[Floats]:
    """The main ways in which a random smooth curve departs from a straight line."""
    line = np.stack([np.ones_like(score), score], axis=1)
    off_line = np.eye(len(score)) - line @ np.linalg.solve(line.T * share @ line, line.T * share)
    covariance = off_line @ np.exp(-0.5 * (score[:, None] - score) ** 2 / 1.0) @ off_line.T
    root = np.sqrt(share)
    variances, shapes = np.linalg.eigh(covariance * root * root[:, None])
    main = range(-1, -1 - min(3, len(score) - 2), -1)
    return [shapes[:, k] / root * np.sqrt(max(variances[k], 0) / variances[-1]) for k in main]


def fit_additive(terms: Terms, features: Floats, counts: Floats, pooling: float, pulse: Callable[[], None]) -> Floats:
    """Log odds by [test, grade], the intercept included in the first test's.

    The prior variance of each test's terms is re-estimated by MacKay's evidence rule, and drawn towards that of all
    tests by `pooling`: a large value gives ridge regression, a small one lets a few strong tests stand out.
    """
    kept = _most_telling(terms, features, counts)
    used = terms.only(kept)
    design = np.vstack([features[kept], np.ones((1, features.shape[1]), dtype=np.float32)])
    groups, group = np.unique(2 * used.test + used.bends, return_inverse=True)
    kind = groups % 2
    usual = np.array([0.15, 0.02])
    variance = usual[kind]
    weights = np.zeros(len(design))
    weights[-1] = np.log((counts[1].sum() + 0.5) / (counts[0].sum() + 0.5))
    for round_ in range(ROUNDS):
        pulse()
        penalty = np.append(1 / variance[group], 0.01)
        step, curvature = newton_step(design, counts, penalty, weights)
        weights += step
        if 0 < round_ < ROUNDS - 2:
            learned = np.bincount(group, (1 - penalty * np.diag(np.linalg.inv(curvature)))[:-1])
            size = np.bincount(group, weights[:-1] ** 2)
            common = (np.bincount(kind, size, 2) + usual) / (np.bincount(kind, learned, 2) + 1)
            variance = (size + pooling * common[kind]) / (learned + pooling)
    log_odds = np.zeros((terms.test[-1] + 1, WIDTH))
    np.add.at(log_odds, used.test, weights[:-1, None] * used.values)
    log_odds[0] += weights[-1]
    return log_odds


def _most_telling(terms: Terms, features: Floats, counts: Floats) -> Ints:
    if len(features) <= MOST_FEATURES:
        return np.arange(len(features))
    surprise = counts[1] - counts.sum(axis=0) * counts[1].sum() / counts.sum()
    return np.sort(np.argsort(-np.abs(features @ surprise.astype(np.float32)), kind="stable")[:MOST_FEATURES])


def summed(log_odds: Floats, grades: Ints) -> Floats:
    """Each row's log odds."""
    return sum((curve[row] for curve, row in zip(log_odds, grades, strict=True)), np.zeros(grades.shape[1]))
