"""Pairs of tests that mean more, or less, together than an additive model allows. Only clear ones are admitted."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from engine.learners.optimiser.logistic import fit_logistic
from engine.learners.optimiser.risk_model.additive import Terms, most_telling
from engine.model.arrays import Flags, Floats, Ints

MOST_PAIRS = 12
RIDGE = 2.0


@dataclass(frozen=True, eq=False)
class Pairs:
    """A correction to log odds, by products of two straight terms."""

    first: Terms
    second: Terms
    weights: Floats  # of each product, then of the log odds themselves, then the constant

    def correct(self, log_odds: Floats, bins: Ints) -> Floats:
        return self.weights @ _design(self.first, self.second, log_odds, bins)


def fit_pairs(terms: Terms, bins: Ints, positive: Flags, log_odds: Floats) -> Pairs | None:
    """None unless some product's score statistic is beyond what the best of so many would reach by chance."""
    terms = terms.only(most_telling(terms.of(bins), positive))
    features, risk = terms.of(bins), expit(log_odds).astype(np.float32)
    slope = features * (positive - risk) @ features.T
    # The larger of the modelled and the seen variance, so that one surprising patient does not make a pair.
    spread = features**2 * np.maximum(risk * (1 - risk), (positive - risk) ** 2 / 2) @ (features**2).T
    statistic = np.where(terms.test[:, None] < terms.test, slope**2 / (spread + RIDGE), 0)
    best = np.argsort(-statistic, axis=None, kind="stable")[:MOST_PAIRS]
    clear = best[statistic.flat[best] > 2 * np.log(statistic.size + 1)]
    if not len(clear):
        return None
    first, second = map(terms.only, np.unravel_index(clear, statistic.shape))
    design = _design(first, second, log_odds, bins)
    unchanged = np.append(np.zeros(len(clear)), [1, 0])
    return Pairs(first, second, fit_logistic(design, np.array([~positive, positive]), RIDGE, unchanged))


def _design(first: Terms, second: Terms, log_odds: Floats, bins: Ints) -> Floats:
    return np.vstack([first.of(bins) * second.of(bins), log_odds, np.ones(len(log_odds))])
