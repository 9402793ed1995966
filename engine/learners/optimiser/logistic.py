"""Ridge logistic regression for thousands of small fits, where scikit-learn's checks would take most of the time.

Features are by [feature, row], and the last is the constant. Counts are by [is positive, row], and need not be whole.
"""

import numpy as np
from scipy.special import expit

from engine.model.arrays import Floats

LONGEST_STEP = 4.0  # in log odds; Newton's method overshoots where an outcome is rare
CLOSE_ENOUGH = 0.3  # the step after one this short would not change a card's points
MOST_STEPS = 25
CONSTANT_PENALTY = 0.01


def newton_step(features: Floats, counts: Floats, penalty: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The change to the weights, and the curvature. There is a penalty for each feature but the constant."""
    risk, patients = expit(weights.astype(features.dtype) @ features), counts[0] + counts[1]
    scaled = features * np.sqrt(patients * risk * (1 - risk))
    penalty = np.append(penalty, CONSTANT_PENALTY)
    curvature = scaled @ scaled.T + np.diag(penalty)
    step = np.linalg.solve(curvature, features @ (counts[1] - patients * risk) - penalty * weights)
    return step / max(1.0, np.abs(step).max() / LONGEST_STEP), curvature


def fit_logistic(features: Floats, counts: Floats, penalty: float, start: Floats) -> Floats:
    weights, counts, penalties = start, counts.astype(features.dtype), np.full(len(features) - 1, penalty)
    for _ in range(MOST_STEPS):
        step, _ = newton_step(features, counts, penalties, weights)
        weights = weights + step
        if np.abs(step).max() < CLOSE_ENOUGH:
            break
    return weights
