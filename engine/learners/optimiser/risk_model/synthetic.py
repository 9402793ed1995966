"""Made-up patients who resemble the real ones.

Each is a real patient whose results are nudged. The nudges are correlated as the results are, so that a cheap test
stays as good a stand-in for a dear one as it really is, and each test keeps its own distribution (a Gaussian copula).
"""

import numpy as np

from engine.learners.optimiser.bins import MISSING, normal_scores
from engine.learners.optimiser.patients import Patients
from engine.learners.optimiser.plan import CancelCheck
from engine.model.arrays import Flags, Floats, Ints

ROWS = 12_000
LIKENESS = 0.7  # how much a synthetic patient keeps of what sets the real patient apart from others with that outcome
SCEPTICISM = 2.0  # a correlation counts once its square is so many times its sampling variance


def synthetic_patients(real: Patients, rng: np.random.Generator, check_cancel: CancelCheck) -> Ints:
    """Grades by [test, row]. Every real patient has equally many synthetic patients, with the same results missing."""
    parents = np.tile(np.arange(len(real)), max(ROWS // len(real), 1))
    scores, pools = zip(*(_scores(real, test) for test in range(len(real.binnings))), strict=True)
    nudged = _nudged(np.array(scores), real.shares[1] > 0, parents, rng, check_cancel)
    bins = real.bins.take(parents, axis=1)
    for row, score, pool in zip(bins, nudged, pools, strict=True):
        check_cancel()
        known = np.flatnonzero(row != MISSING)
        row[known[np.argsort(score[known])]] = pool.repeat(len(known) // len(pool))
    return bins


def _scores(real: Patients, test: int) -> tuple[Floats, Ints]:
    """Each row's standardised result, zero if it is missing, and the known bins from the lowest to the highest."""
    binning, bins = real.binnings[test], real.bins[test]
    rank = np.arange(binning.size) if binning.ordered else binning.by_risk(real.counts[:, test])
    places = np.argsort(rank)[bins[bins != MISSING]]
    known = normal_scores(np.bincount(places).astype(float) + 0.5)[places]
    scores = np.zeros(len(real))
    scores[bins != MISSING] = (known - known.mean()) / (known.std() or 1.0)
    return scores, rank[np.sort(places)]


def _nudged(
    scores: Floats, positive: Flags, parents: Ints, rng: np.random.Generator, check_cancel: CancelCheck
) -> Floats:
    """Draw each patient towards the mean of their outcome, and add the noise that restores the covariance."""
    typical = np.where(positive, *(scores[:, side].mean(axis=1, keepdims=True) for side in (positive, ~positive)))
    kept = typical + LIKENESS * (scores - typical)
    check_cancel()
    variances, axes = np.linalg.eigh(_credible_covariance(scores) - kept @ kept.T / len(positive))
    mixing = (axes * np.sqrt(variances.clip(0)) @ axes.T).astype(np.float32)
    nudged = kept.astype(np.float32).take(parents, axis=1)
    for part in np.array_split(nudged, len(scores) // 50 + 1, axis=1):
        check_cancel()
        part += mixing @ rng.standard_normal(part.shape, dtype=np.float32)
    return nudged


def _credible_covariance(scores: Floats) -> Floats:
    """Correlations that chance could explain are dropped, lest a cheap test seem to stand in for a dear one."""
    patients = scores.shape[1]
    covariance = scores @ scores.T / patients
    squared = covariance**2 / (np.outer(np.diag(covariance), np.diag(covariance)) + 1e-18)
    chance = (1 - squared) ** 2 / patients
    return covariance * np.clip(1 - SCEPTICISM * chance / (squared + 1e-18), 0, 1)
