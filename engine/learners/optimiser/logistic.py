"""Ridge logistic regression for thousands of small fits, where scikit-learn's checks would take most of the time."""

import numpy as np
from scipy.special import expit

from engine.model.arrays import Floats

LONGEST_STEP = 4.0  # in log odds; Newton's method overshoots where an outcome is rare


def newton_step(
    features: Floats, counts: Floats, penalty: Floats, weights: Floats, offset: Floats | float = 0.0
) -> tuple[Floats, Floats]:
    """The change to the weights, and the curvature. Features are by [feature, row], counts by [is positive, row]."""
    risk = expit(weights.astype(features.dtype) @ features + offset)
    patients = counts[0] + counts[1]
    scaled = features * np.sqrt(patients * risk * (1 - risk)).astype(features.dtype)
    curvature = scaled @ scaled.T + np.diag(penalty)
    slope = features @ (counts[1] - patients * risk).astype(features.dtype) - penalty * weights
    step = np.linalg.solve(curvature, slope)
    return step / max(1.0, np.abs(step).max() / LONGEST_STEP), curvature


def fit_logistic(
    features: Floats,
    counts: Floats,
    penalty: Floats,
    start: Floats | None = None,
    offset: Floats | float = 0.0,
    tolerance: float = 0.1,
) -> Floats:
    weights = np.zeros(len(features)) if start is None else start
    for _ in range(25):
        step, _ = newton_step(features, counts, penalty, weights, offset)
        weights = weights + step
        if np.abs(step).max() < tolerance:
            break
    return weights
