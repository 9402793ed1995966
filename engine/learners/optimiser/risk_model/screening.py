"""Which tests have shown, on the real outcomes, that they are more than noise.

A free test needs only the slightest saving to be worth its line, and chance alone provides that.
"""

import numpy as np
from scipy.special import chdtrc

from engine.learners.optimiser.patients import WIDTH
from engine.learners.optimiser.preparing import Training
from engine.learners.optimiser.risk_model.additive import Additive
from engine.learners.optimiser.risk_model.terms import normal_scores
from engine.learners.optimiser.settings import SETTINGS
from engine.model.arrays import Flags, Floats

GROUPS = 5  # into which a number is cut, to look for any pattern at all


def marginal_evidence(training: Training) -> Flags:
    """By test: whether it bears on the outcome on its own."""
    found = []
    for binning, row in zip(training.real.binnings, training.real.bins, strict=True):
        counts = np.array([np.bincount(row, side, WIDTH)[: binning.size] for side in training.counts], dtype=float)
        if counts.sum(axis=1).min() <= 0:
            found.append(False)
        elif not binning.ordered or binning.size == 2:
            found.append(_pattern_p(counts) < SETTINGS.trend_p)
        else:
            sizes = counts.sum(axis=0)
            group = (GROUPS * (np.cumsum(sizes) - sizes / 2) / sizes.sum()).astype(np.intp)
            grouped = np.array([np.bincount(group, side) for side in counts], dtype=float)
            found.append(
                chdtrc(1, trend(counts) ** 2) < SETTINGS.trend_p or _pattern_p(grouped) < SETTINGS.any_pattern_p
            )
    return np.array(found)


def adjusted_evidence(model: Additive, tests: int) -> Flags:
    """By test: whether it bears on the outcome given all other tests. Bends must reach a stricter level."""
    terms = model.terms
    straight = np.bincount(terms.test, ~terms.bends, tests)[terms.test]
    level = np.where(terms.bends, SETTINGS.adjusted_p / 10, SETTINGS.adjusted_p / np.maximum(straight, 1))
    return np.bincount(terms.test, chdtrc(1, model.z_squared) < level, tests) > 0


def trend(counts: Floats) -> float:
    """The score statistic of a trend over the bins' normal scores, in standard errors."""
    sizes, risk = counts.sum(axis=0), counts[1].sum() / (counts.sum() + 1e-9)
    scores = normal_scores(sizes + 0.5)
    scores -= scores @ sizes / (sizes.sum() + 1e-9)
    return float(scores @ counts[1] / np.sqrt(risk * (1 - risk) * (scores**2 @ sizes) + 1e-9))


def _pattern_p(counts: Floats) -> float:
    """Pearson's chi-square test."""
    counts = counts[:, counts.any(axis=0)]
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    return float(chdtrc(max(counts.shape[1] - 1, 1), ((counts - expected) ** 2 / expected).sum()))
