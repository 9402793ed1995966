"""Synthetic patients who resemble the real ones, on whom the searches place their cut-offs."""

from dataclasses import replace

import numpy as np

from engine.learners.optimiser.patients import MISSING, Patients, Training, remembered
from engine.learners.optimiser.plan import CancelCheck
from engine.learners.optimiser.risk_model.additive import normal_scores
from engine.learners.optimiser.risk_model.blend import (
    STAGE,
    by_rules,
    exact_rules,
    marginal_evidence,
    risks,
    summing_to_one,
)
from engine.learners.optimiser.settings import SETTINGS
from engine.model.arrays import Flags, Floats, Ints
from engine.model.messages import Progress

# Making the patients.
#
# Each is a real patient whose results are nudged. The nudges are correlated as the results are, so that a cheap test
# stays as good a stand-in for a dear one as it really is, and each test keeps its own distribution (a Gaussian copula).


def synthetic_patients(real: Patients, counts: Floats, rng: np.random.Generator, check_cancel: CancelCheck) -> Ints:
    """Bins by [test, row]. A real row has offspring in step with its count, and they lack the same results."""
    weight, rows = counts.sum(axis=0) / counts.sum(), SETTINGS.synthetic_rows
    diagnosis = counts.argmax(axis=0)
    by_outcome = np.argsort(diagnosis, kind="stable")
    parents = by_outcome[np.searchsorted(np.cumsum(weight[by_outcome]), (np.arange(rows) + 0.5) / rows)]
    ranks = [
        np.arange(binning.size) if binning.ordered else binning.by_risk(real.counts[:, test])
        for test, binning in enumerate(real.binnings)
    ]
    scores = np.array([_scores(row, rank, weight) for row, rank in zip(real.bins, ranks, strict=True)])
    kept, mixing = _nudges(scores, diagnosis, weight, real.size)
    noise = rng.standard_normal((len(scores), rows // 2))
    bins = real.bins.take(parents, axis=1)
    for row, rank, keep, nudge in zip(bins, ranks, kept, mixing @ noise, strict=True):
        check_cancel()
        nudged = keep.take(parents)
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


def _nudges(scores: Floats, diagnosis: Ints, weight: Floats, patients: float) -> tuple[Floats, Floats]:
    """Each patient drawn towards the mean of their diagnosis, and the mixing of noise that restores the spread."""
    present, position = np.unique(diagnosis, return_inverse=True)
    means = np.transpose([np.average(scores, axis=1, weights=weight * (diagnosis == at)) for at in present])
    typical = means.take(position, axis=1)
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


# A few hundred patients are too few to place cut-offs on, so the searches get thousands of likely ones.


def smoothed(training: Training, progress: Progress) -> tuple[Patients, Flags]:
    """The real rows and then synthetic ones, with risks in place of outcomes; and which tests are more than noise."""
    bins, shares, telling = remembered(("smoothed", training.key), lambda: _smoothed(training, progress))
    return replace(training.real, bins=bins, shares=shares), telling


def _smoothed(training: Training, progress: Progress) -> tuple[Ints, Floats, Flags]:
    real, counts = training.real, training.counts
    if real.cases >= SETTINGS.plenty_of_cases and not (real.bins == MISSING).any():
        # So many patients leave noise too little to save, and a test that tells only with another is not lost.
        return real.bins, real.shares.copy(), np.ones(len(real.binnings), dtype=bool)
    synthetic = synthetic_patients(real, counts, np.random.default_rng(training.seed), lambda: progress(STAGE, 0))
    found = risks(training, synthetic, progress)
    weight = counts.sum(axis=0) / counts.sum()
    real_weight = real.cases / (real.cases + SETTINGS.equal_weight_cases)
    # The true outcomes correct what the model has wrong, but the searches would fit the noise of a few.
    outcomes = training.cohort.diagnosis == np.arange(len(counts))[:, None]
    surprise = _unexplained(outcomes - found.held_out, real.bins, counts.sum(axis=0))
    bins, telling = np.hstack([real.bins, synthetic]), found.telling | marginal_evidence(training)
    risk = np.hstack(
        [
            found.held_out + real_weight**SETTINGS.outcome_power * surprise,
            summing_to_one(np.array(list(map(_at_prevalence, found.others, found.held_out @ weight)))),
        ]
    )
    if rules := exact_rules(training):
        risk = by_rules(rules, bins, risk)
        telling[[test for path, _ in rules for test, _ in path]] = True
    # From here on, every processor works with the same digits.
    risk = summing_to_one(risk.clip(0, 1).round(6))
    weight = np.append(real_weight * weight, np.full(synthetic.shape[1], (1 - real_weight) / synthetic.shape[1]))
    shares = risk * weight * training.stands_for[:, None]
    return bins, shares / shares.sum(), telling


def _at_prevalence(risk: Floats, prevalence: float) -> Floats:
    """Nudging thins out the patients in whom many results are bad at once, which shifts the mean risk a little."""
    for _ in range(3):
        odds_ratio = np.exp(np.clip((prevalence - risk.mean()) / ((risk * (1 - risk)).mean() + 1e-9), -0.3, 0.3))
        risk = risk * odds_ratio / (1 - risk + risk * odds_ratio)
    return risk


def _unexplained(surprise: Floats, bins: Ints, weight: Floats) -> Floats:
    """The part of the surprise, by [diagnosis, row], that cannot be told from which results are missing."""
    missing = bins == MISSING
    if not missing.any():
        return surprise
    pattern = missing[missing.any(axis=1)].astype(float)
    pattern -= np.average(pattern, axis=1, weights=weight, keepdims=True)
    weighted = pattern * weight
    return surprise - np.linalg.solve(weighted @ pattern.T + np.eye(len(pattern)), weighted @ surprise.T).T @ pattern
