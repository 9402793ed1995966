"""Penalised logistic regression for many small fits, with weights and a start of the caller's choice.

Features are by [feature, row]. Counts are by [is positive, row], and need not be whole.
"""

import numpy as np
from scipy.special import expit

from engine.model.arrays import Floats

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
    return np.asarray(np.linalg.solve(gram, target))


def towards(
    weights: Floats, proposed: Floats, features: Floats, counts: Floats, precision: Floats, pull: Floats
) -> Floats:
    """Newton's step, halved until it improves the fit: it overshoots where an outcome is rare or the fit is sharp."""

    def loss(own: Floats) -> float:
        log_odds = own @ features
        softplus = np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds)))
        return float(softplus @ (counts[0] + counts[1]) - log_odds @ counts[1] + own @ (precision @ own / 2 - pull))

    step = proposed - weights
    if np.abs(step).max() > SAFE_STEP:
        before = loss(weights)
        while np.abs(step).max() > SAFE_STEP and loss(weights + step) > before:
            step /= 2
    return weights + step


def fit_logistic(
    features: Floats, counts: Floats, precision: Floats, start: Floats, prior: Floats | None = None
) -> Floats:
    """`precision` is that of a normal prior on the weights, whose mean is `prior` or else zero."""
    weights, pull = start, np.zeros(len(start)) if prior is None else precision @ prior
    for _ in range(MOST_STEPS):
        gram, target = quadratic(features, counts, weights @ features)
        proposed = solve(gram + precision, target + pull)
        if np.abs(proposed - weights).max() < CLOSE_ENOUGH:
            return proposed
        weights = towards(weights, proposed, features, counts, precision, pull)
    return weights


def ridge(penalty: float, features: int) -> Floats:
    """The precision for so many features and, last, a constant."""
    return np.diag(np.append(np.full(features, penalty), CONSTANT_PENALTY))
