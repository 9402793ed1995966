"""Penalised logistic regression for many small fits, with weights and a start of the caller's choice.

Features are by [feature, row]. Counts are by [is positive, row], and need not be whole.
"""

import numpy as np
from scipy.special import expit

from engine.model.arrays import Floats

LONGEST_STEP = 4.0  # Newton's method overshoots where an outcome is rare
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


def towards(weights: Floats, better: Floats) -> Floats:
    step = better - weights
    return weights + step / max(1.0, np.abs(step).max() / LONGEST_STEP)


def fit_logistic(
    features: Floats, counts: Floats, precision: Floats, start: Floats, prior: Floats | None = None
) -> Floats:
    """`precision` is that of a normal prior on the weights, whose mean is `prior` or else zero."""
    weights, pull = start, 0.0 if prior is None else precision @ prior
    for _ in range(MOST_STEPS):
        gram, target = quadratic(features, counts, weights @ features)
        weights, before = towards(weights, solve(gram + precision, target + pull)), weights
        if np.abs(weights - before).max() < CLOSE_ENOUGH:
            break
    return weights


def ridge(penalty: float, features: int) -> Floats:
    """The precision for so many features and, last, a constant."""
    return np.diag(np.append(np.full(features, penalty), CONSTANT_PENALTY))
