"""A few hundred patients are too few to place cut-offs on, so the searches get thousands of likely ones."""

from dataclasses import replace

import numpy as np

from engine.learners.optimiser.bins import MISSING
from engine.learners.optimiser.patients import Patients
from engine.learners.optimiser.risk_model.blend import STAGE, risks
from engine.learners.optimiser.risk_model.synthetic import synthetic_patients
from engine.model.arrays import Floats, Ints
from engine.model.cohort import Cohort
from engine.model.messages import Progress

# Both count the patients with the rarer outcome.
EQUAL_WEIGHT_CASES = 600  # with so many, the real patients weigh as much as the made-up ones
PLENTY = 4000  # with so many, the real patients will do, unless results are missing


def smoothed(cohort: Cohort, real: Patients, stands_for: Floats, seed: int, progress: Progress) -> Patients:
    """The real patients and their synthetic patients, each with a risk in place of an outcome."""
    if real.rarer >= PLENTY and not (real.bins == MISSING).any():
        return real
    real_weight = real.rarer / (real.rarer + EQUAL_WEIGHT_CASES)
    synthetic = synthetic_patients(real, np.random.default_rng(seed), lambda: progress(STAGE, 0))
    own_risk, synthetic_risk = risks(cohort, real, synthetic, seed, progress)
    # The true outcomes correct what the model has wrong, but the searches would fit the noise of a few.
    own_risk += real_weight**2 * _unexplained(cohort.positive - own_risk, real.bins)
    risk = np.append(own_risk, synthetic_risk).clip(0, 1)
    rows = [len(own_risk), len(synthetic_risk)]
    weight = np.repeat(np.divide([real_weight, 1 - real_weight], rows), rows)
    shares = np.stack([1 - risk, risk]) * weight * stands_for[:, None]
    return replace(real, bins=np.hstack([real.bins, synthetic]), shares=shares / shares.sum())


def _unexplained(surprise: Floats, bins: Ints) -> Floats:
    """The part of each outcome's surprise that cannot be told from which results are missing."""
    missing = bins == MISSING
    if not missing.any():
        return surprise
    pattern = missing[missing.any(axis=1)].astype(np.float32)
    pattern -= pattern.mean(axis=1, keepdims=True)
    return surprise - np.linalg.solve(pattern @ pattern.T + np.eye(len(pattern)), pattern @ surprise) @ pattern
