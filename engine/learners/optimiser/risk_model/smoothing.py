"""A few hundred patients are too few to place cut-offs on, so the searches get thousands of likely ones."""

from dataclasses import replace

import numpy as np

from engine.learners.optimiser.cache import remembered
from engine.learners.optimiser.patients import MISSING, Patients
from engine.learners.optimiser.preparing import Training
from engine.learners.optimiser.risk_model.blend import STAGE, risks
from engine.learners.optimiser.risk_model.exact_rules import by_rules, exact_rules
from engine.learners.optimiser.risk_model.screening import marginal_evidence
from engine.learners.optimiser.risk_model.synthetic import synthetic_patients
from engine.learners.optimiser.settings import SETTINGS
from engine.model.arrays import Flags, Floats, Ints
from engine.model.messages import Progress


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
    # Where results all but settle the outcome, real patients carry little noise, and nudging blurs sharp borders.
    noise = weight @ (training.cohort.positive - found.held_out) ** 2 / (counts.sum(axis=1) / counts.sum()).prod()
    cases = real.cases * max(SETTINGS.usual_noise / max(round(noise, 4), 1e-4), 1)
    real_weight = cases / (cases + SETTINGS.equal_weight_cases)
    # The true outcomes correct what the model has wrong, but the searches would fit the noise of a few.
    surprise = _unexplained(training.cohort.positive - found.held_out, real.bins, counts.sum(axis=0))
    bins, telling = np.hstack([real.bins, synthetic]), found.telling | marginal_evidence(training)
    risk = np.append(
        found.held_out + real_weight**SETTINGS.outcome_power * surprise,
        _at_prevalence(found.others, weight @ found.held_out),
    )
    if rules := exact_rules(training):
        risk = by_rules(rules, bins, risk)
        telling[[test for test, _, _ in rules]] = True
    # From here on, every processor works with the same digits.
    risk = risk.clip(0, 1).round(6)
    weight = np.append(real_weight * weight, np.full(len(found.others), (1 - real_weight) / len(found.others)))
    shares = np.stack([1 - risk, risk]) * weight * training.stands_for[:, None]
    return bins, shares / shares.sum(), telling


def _at_prevalence(risk: Floats, prevalence: float) -> Floats:
    """Nudging thins out the patients in whom many results are bad at once, which shifts the mean risk a little."""
    for _ in range(3):
        odds_ratio = np.exp(np.clip((prevalence - risk.mean()) / ((risk * (1 - risk)).mean() + 1e-9), -0.3, 0.3))
        risk = risk * odds_ratio / (1 - risk + risk * odds_ratio)
    return risk


def _unexplained(surprise: Floats, bins: Ints, weight: Floats) -> Floats:
    """The part of each outcome's surprise that cannot be told from which results are missing."""
    missing = bins == MISSING
    if not missing.any():
        return surprise
    pattern = missing[missing.any(axis=1)].astype(float)
    pattern -= np.average(pattern, axis=1, weights=weight, keepdims=True)
    weighted = pattern * weight
    return surprise - np.linalg.solve(weighted @ pattern.T + np.eye(len(pattern)), weighted @ surprise) @ pattern
