"""A few hundred patients are too few to place cut-offs on, so the searches get thousands of likely ones."""

import numpy as np

from engine.learners.optimiser.additive import Terms, terms_of
from engine.learners.optimiser.risk import risks
from engine.learners.optimiser.sample import Sample
from engine.learners.optimiser.scales import MISSING
from engine.model.arrays import Floats, Ints
from engine.model.cohort import Cohort
from engine.model.messages import Progress

NEIGHBOURS = 10


def smoothed(cohort: Cohort, real: Sample, stands_for: Floats, seed: int, progress: Progress) -> Sample:
    """The real patients and made-up ones like them, each with a risk in place of an outcome."""
    rng = np.random.default_rng(seed)
    terms = terms_of(real)
    made_up = _look_alikes(real, terms, rng, progress)
    own_risk, made_up_risk = risks(cohort, real, terms, made_up, seed, progress)
    own_risk = np.clip(own_risk + 0.7 * _unexplained(cohort.positive - own_risk, real.grades), 0, 1)
    risk = np.append(own_risk, made_up_risk)
    rarer = min(cohort.positives, len(cohort) - cohort.positives)
    real_share = rarer / (rarer + 600.0)
    weight = np.repeat([real_share, (1 - real_share) * len(real) / len(made_up_risk)], [len(real), len(made_up_risk)])
    shares = np.stack([1 - risk, risk]) * weight
    shares *= (real.shares.sum(axis=1) / shares.sum(axis=1))[:, None] if 0 else stands_for[:, None]
    return Sample(real.scales, np.hstack([real.grades, made_up]), shares / shares.sum(), real.patients)


def _look_alikes(real: Sample, terms: Terms, rng: np.random.Generator, progress: Progress) -> Ints:
    """Copies of real patients with some results swapped for a near neighbour's (MUNGE: Bucilua and others, 2006)."""
    rows = 3000
    parents = rng.permutation(len(real))[:rows]
    place = terms.only(np.flatnonzero(terms.bends == 0)).of(real.grades)
    length = (place**2).sum(axis=0)
    count = min(NEIGHBOURS, len(real) - 1)
    nearest = []
    for part in np.array_split(parents, len(parents) // 200 + 1):
        progress("Estimating risks", 0.0)
        distance = length - 2 * place[:, part].T @ place
        distance[np.arange(len(part)), part] = np.inf
        nearest.append(np.argpartition(distance, count - 1, axis=1)[:, :count])
    copies = np.tile(np.arange(len(parents)), rows // len(parents))
    donors = np.vstack(nearest)[copies, rng.integers(count, size=len(copies))]
    swapped = rng.random((len(real.scales), len(copies))) < 0.4
    return np.where(swapped, real.grades[:, donors], real.grades[:, parents[copies]])


def _unexplained(surprise: Floats, grades: Ints) -> Floats:
    """The part of each outcome's surprise that the pattern of missing results does not predict."""
    missing = grades == MISSING
    pattern = missing[missing.any(axis=1)].T.astype(float)
    if not pattern.size:
        return surprise
    pattern -= pattern.mean(axis=0)
    return surprise - pattern @ np.linalg.solve(pattern.T @ pattern + np.eye(pattern.shape[1]), pattern.T @ surprise)
