"""Synthetic patients who resemble the real ones.

Each is a real patient whose results are nudged. The nudges are correlated as the results are, so that a cheap test
stays as good a stand-in for a dear one as it really is, and each test keeps its own distribution (a Gaussian copula).
"""

import numpy as np

from engine.learners.optimiser.patients import MISSING, Patients
from engine.learners.optimiser.plan import CancelCheck
from engine.learners.optimiser.risk_model.terms import normal_scores
from engine.learners.optimiser.settings import SETTINGS
from engine.model.arrays import Flags, Floats, Ints


def synthetic_patients(real: Patients, counts: Floats, rng: np.random.Generator, check_cancel: CancelCheck) -> Ints:
    """Bins by [test, row]. A real row has offspring in step with its count, and they lack the same results."""
    weight, rows = counts.sum(axis=0) / counts.sum(), SETTINGS.synthetic_rows
    positive = counts[1] > 0
    by_outcome = np.argsort(positive, kind="stable")
    parents = by_outcome[np.searchsorted(np.cumsum(weight[by_outcome]), (np.arange(rows) + 0.5) / rows)]
    ranks = [
        np.arange(binning.size) if binning.ordered else binning.by_risk(real.counts[:, test])
        for test, binning in enumerate(real.binnings)
    ]
    scores = np.array([_scores(row, rank, weight) for row, rank in zip(real.bins, ranks, strict=True)])
    kept, mixing = _nudges(scores, positive, weight, real.size)
    noise = rng.standard_normal((len(scores), rows // 2))
    bins = real.bins.take(parents, axis=1)
    for row, rank, own, nudge in zip(bins, ranks, kept, mixing @ noise, strict=True):
        check_cancel()
        nudged = own.take(parents)
        nudged[0::2] += nudge  # opposite nudges in pairs, so that chance shifts nothing
        nudged[1::2] -= nudge
        known = np.flatnonzero(row != MISSING)
        steps = np.rint(nudged[known].clip(-8, 8) * 4000).astype(np.int16)  # these sort alike on every processor
        row[known[np.argsort(steps, kind="stable")]] = rank.repeat(np.bincount(row, minlength=MISSING)[rank])
    return bins


def _scores(row: Ints, rank: Ints, weight: Floats) -> Floats:
    """Each row's standardised result, or zero if it is missing."""
    share = np.bincount(row, weight, MISSING + 1)[rank].astype(float)
    known = normal_scores(share + 0.5 / len(row))
    known -= known @ share / share.sum()
    by_bin = np.zeros(MISSING + 1)
    by_bin[rank] = known / np.sqrt(known**2 @ share / share.sum() + 1e-9)
    return by_bin.take(row)


def _nudges(scores: Floats, positive: Flags, weight: Floats, patients: float) -> tuple[Floats, Floats]:
    """Each patient drawn towards the mean of their outcome, and the mixing of noise that restores the covariance."""
    means = (np.average(scores, axis=1, weights=weight * side, keepdims=True) for side in (positive, ~positive))
    typical = np.where(positive, *means)
    kept = typical + SETTINGS.likeness * (scores - typical)
    covariance = _credible(scores * weight @ scores.T, patients)
    variances, axes = np.linalg.eigh(covariance - kept * weight @ kept.T)
    # The symmetric root does not depend on the signs of the axes.
    return kept, axes * np.sqrt(np.where(variances > 1e-6, variances, 0)) @ axes.T


def _credible(covariance: Floats, patients: float) -> Floats:
    """Correlations that chance could explain are dropped, lest a cheap test seem to stand in for a dear one."""
    squared = covariance**2 / (np.outer(np.diag(covariance), np.diag(covariance)) + 1e-18)
    chance = (1 - squared) ** 2 / patients
    return covariance * np.clip(1 - SETTINGS.scepticism * chance / (squared + 1e-18), 0, 1)
