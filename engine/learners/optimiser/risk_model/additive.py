"""A logistic model with one smooth curve per test, which learns from the patients how far to trust each."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from engine.learners.optimiser.bins import WIDTH, normal_scores
from engine.learners.optimiser.logistic import newton_step
from engine.learners.optimiser.patients import Patients
from engine.learners.optimiser.plan import CancelCheck
from engine.model.arrays import Flags, Floats, Ints

BENDS = 3
MOST_TERMS = 200
ROUNDS = 8
USUAL_VARIANCE = (0.15, 0.02)  # of the log odds of a straight term and of a bend, until the patients say otherwise


@dataclass(frozen=True, eq=False)
class Terms:
    """Functions of one test each. They average zero over known results, and are zero for a missing one."""

    test: Ints
    values: Floats  # by [term, bin]
    bends: Flags  # whether the term bends a test's straight line

    def of(self, bins: Ints) -> Floats:
        """By [term, row]."""
        return np.array([v.take(bins[test]) for test, v in zip(self.test, self.values.astype(np.float32), strict=True)])

    def only(self, kept: Ints) -> Self:
        return type(self)(self.test[kept], self.values[kept], self.bends[kept])


def terms_of(sample: Patients, check_cancel: CancelCheck) -> Terms:
    """A normal score and a few bends for each ordered test, and an indicator for each bin of the others."""
    found = []
    for test, binning in enumerate(sample.binnings):
        check_cancel()
        share = np.bincount(sample.bins[test], minlength=WIDTH)[: binning.size].astype(float) + 0.5
        share /= share.sum()
        # Two levels lie as far apart as two standard deviations of a number.
        if binning.size == 2:
            straight, bent = [np.array([-1.0, 1.0])], []
        elif binning.ordered:
            straight, bent = [normal_scores(share)], _bends(share)
        else:
            straight, bent = list(np.sqrt(2) * np.eye(binning.size)), []
        for bends, curves in ((False, straight), (True, bent)):
            found += [(test, np.append(c - c @ share, np.zeros(WIDTH - binning.size)), bends) for c in curves]
    return Terms(*map(np.array, zip(*found, strict=True)))


def _bends(share: Floats) -> list[Floats]:
    """The main ways in which a random smooth curve over the normal scores departs from a straight line."""
    score, root = normal_scores(share), np.sqrt(share)
    line = np.stack([np.ones_like(score), score], axis=1)
    off_line = np.eye(len(score)) - line @ np.linalg.solve(line.T * share @ line, line.T * share)
    covariance = off_line @ np.exp(-0.5 * (score[:, None] - score) ** 2) @ off_line.T
    variances, shapes = np.linalg.eigh(covariance * root * root[:, None])
    main = range(-1, -1 - min(BENDS, len(score) - 2), -1)
    return [shapes[:, k] / root * np.sqrt(max(variances[k] / variances[-1], 0)) for k in main]


@dataclass(frozen=True, eq=False)
class Curves:
    log_odds: Floats  # by [test, bin]
    intercept: float

    def at(self, bins: Ints) -> Floats:
        """Each row's log odds."""
        start = np.full(bins.shape[1], self.intercept)
        return sum((curve.take(row) for curve, row in zip(self.log_odds, bins, strict=True)), start)


def fit_additive(terms: Terms, features: Floats, positive: Flags, pooling: float, check_cancel: CancelCheck) -> Curves:
    """The prior variance of each test's terms is re-estimated by MacKay's evidence rule as the fit goes on.

    `pooling` draws it towards that of all tests: much gives ridge regression, little lets a few tests stand out.
    """
    kept = most_telling(features, positive)
    used, counts = terms.only(kept), np.array([~positive, positive], dtype=features.dtype)
    design = np.vstack([features[kept], np.ones((1, len(positive)), dtype=np.float32)])
    groups, group = np.unique(2 * used.test + used.bends, return_inverse=True)
    kind, usual = groups % 2, np.array(USUAL_VARIANCE)
    variance = usual[kind]
    weights = np.append(np.zeros(len(kept)), np.log((positive.sum() + 0.5) / ((~positive).sum() + 0.5)))
    for round_ in range(ROUNDS):
        check_cancel()
        penalty = 1 / variance[group]
        step, curvature = newton_step(design, counts, penalty, weights)
        weights += step
        if 0 < round_ < ROUNDS - 2:
            learned = np.bincount(group, 1 - penalty * np.diag(np.linalg.inv(curvature))[:-1]).clip(0)
            size = np.bincount(group, weights[:-1] ** 2)
            common = (np.bincount(kind, size, 2) + usual) / (np.bincount(kind, learned, 2) + 1)
            variance = (size + pooling * common[kind]) / (learned + pooling)
    log_odds = np.zeros((terms.test[-1] + 1, WIDTH))
    np.add.at(log_odds, used.test, weights[:-1, None] * used.values)
    return Curves(log_odds, weights[-1])


def most_telling(features: Floats, positive: Flags) -> Ints:
    surprise = (positive - positive.sum() / max(len(positive), 1)).astype(np.float32)
    return np.sort(np.argsort(-np.abs(features @ surprise), kind="stable")[:MOST_TERMS])
