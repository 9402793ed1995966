"""Pairs of tests that mean more, or less, together than an additive model allows. Only clear ones are admitted."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from engine.learners.optimiser.logistic import fit_logistic, ridge
from engine.learners.optimiser.risk_model.terms import Terms
from engine.learners.optimiser.settings import SETTINGS
from engine.model.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Pairs:
    """A correction to log odds, by products of two straight terms."""

    first: Terms
    second: Terms
    weights: Floats  # of the log odds themselves, then of each product, then the constant

    def correct(self, log_odds: Floats, bins: Ints) -> Floats:
        return self.weights @ _design(self.first, self.second, log_odds, bins)


def fit_pairs(terms: Terms, features: Floats, bins: Ints, counts: Floats, log_odds: Floats) -> Pairs | None:
    """None unless some product's score statistic is beyond what the best of so many would reach by chance."""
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
