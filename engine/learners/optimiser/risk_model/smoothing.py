"""A few hundred patients are too few to place cut-offs on, so the searches get thousands of likely ones."""

from dataclasses import replace

import numpy as np

from engine.learners.optimiser.bins import MISSING
from engine.learners.optimiser.patients import Sample
from engine.learners.optimiser.risk_model.blend import STAGE, risks
from engine.learners.optimiser.risk_model.synthetic import look_alikes
from engine.model.arrays import Floats, Ints
from engine.model.cohort import Cohort
from engine.model.messages import Progress

# Both count the patients with the rarer outcome.
EVEN_SAY = 600  # with so many, the real patients weigh as much as the made-up ones
PLENTY = 4000  # with so many, the real patients will do, unless results are missing


def smoothed(cohort: Cohort, real: Sample, stands_for: Floats, seed: int, progress: Progress) -> Sample:
    """The real patients and their look-alikes, each with a risk in place of an outcome."""
    if real.rarer >= PLENTY and not (real.grades == MISSING).any():
        return real
    real_say = real.rarer / (real.rarer + EVEN_SAY)
    made_up = look_alikes(real, np.random.default_rng(seed), lambda: progress(STAGE, 0))
    own_risk, made_up_risk = risks(cohort, real, made_up, seed, progress)
    # The true outcomes correct what the model has wrong, but the searches would fit the noise of a few.
    own_risk += real_say**2 * _unexplained(cohort.positive - own_risk, real.grades)
    risk = np.append(own_risk, made_up_risk).clip(0, 1)
    rows = [len(own_risk), len(made_up_risk)]
    say = np.repeat(np.divide([real_say, 1 - real_say], rows), rows)
    shares = np.stack([1 - risk, risk]) * say * stands_for[:, None]
    return replace(real, grades=np.hstack([real.grades, made_up]), shares=shares / shares.sum())


def _unexplained(surprise: Floats, grades: Ints) -> Floats:
    """The part of each outcome's surprise that cannot be told from which results are missing."""
    missing = grades == MISSING
    if not missing.any():
        return surprise
    pattern = missing[missing.any(axis=1)].astype(np.float32)
    pattern -= pattern.mean(axis=1, keepdims=True)
    return surprise - np.linalg.solve(pattern @ pattern.T + np.eye(len(pattern)), pattern @ surprise) @ pattern
