"""The risk model: it sees every test, teaches the searches, and is never part of a protocol."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from engine.learners.optimiser.additive import Terms, fit_additive, summed
from engine.learners.optimiser.forest import forest_log_odds
from engine.learners.optimiser.sample import Sample
from engine.model.arrays import Flags, Floats, Ints
from engine.model.cohort import Cohort
from engine.model.messages import Progress
from engine.validation.folds import splits

STAGE = "Estimating risks"
FOLDS = 5


def risks(
    cohort: Cohort, real: Sample, terms: Terms, others: Ints, seed: int, progress: Progress
) -> tuple[Floats, Floats]:
    """The risk of each real patient, by models that did not see them, and that of each of the other graded rows."""
    straight = terms.only(np.flatnonzero(terms.bends == 0))
    person = np.arange(len(cohort)) if cohort.person is None else np.unique(cohort.person, return_inverse=True)[1]
    rng = np.random.default_rng(seed)
    opinions = [
        _additive_log_odds(cohort, real, straight, 100.0, others, seed, lambda: progress(STAGE, 0.0)),
        _additive_log_odds(cohort, real, terms, 0.5, others, seed, lambda: progress(STAGE, 0.2)),
        forest_log_odds(real, cohort.positive, person, others, rng, lambda: progress(STAGE, 0.5)),
    ]
    held_out, fresh = (np.array(side) for side in zip(*opinions, strict=True))
    centre = held_out.mean(axis=1, keepdims=True)
    *weights, intercept = _blend(held_out - centre, cohort.positive)
    return expit(weights @ (held_out - centre) + intercept), expit(weights @ (fresh - centre) + intercept)


def _additive_log_odds(cohort, real, terms, pooling, others, seed, pulse) -> tuple[Floats, Floats]:  # type: ignore[no-untyped-def]
    features = terms.of(real.grades)
    counts = np.stack([~cohort.positive, cohort.positive]).astype(float)
    held_out = np.zeros(len(real))
    for learn, judge in splits(cohort, FOLDS, seed):
        model = fit_additive(terms, features[:, learn], counts[:, learn], pooling, pulse)
        held_out[judge] = summed(model, real.grades[:, judge])
    return held_out, summed(fit_additive(terms, features, counts, pooling, pulse), others)


def _blend(opinions: Floats, positive: Flags) -> Floats:
    """Each model's weight, then an intercept. Weights are drawn towards each other, and fall to zero on noise."""
    design = np.vstack([opinions, np.ones(len(positive))])

    def loss(weights: Floats) -> tuple[float, Floats]:
        log_odds = weights @ design
        apart = np.append(weights[:-1] - weights[:-1].mean(), 0)
        fit = (np.logaddexp(0, log_odds) - positive * log_odds).sum()
        total = weights[:-1].sum() - 1
        one = np.append(np.ones(len(opinions)), 0)
        return fit + 10.0 * apart @ apart / 2 + 2.0 * total**2 / 2, design @ (
            expit(log_odds) - positive
        ) + 10.0 * apart + 2.0 * total * one

    start = np.append(np.full(len(opinions), 1 / len(opinions)), 0)
    return minimize(loss, start, jac=True, method="SLSQP", bounds=[(0, 3)] * len(opinions) + [(-30, 30)]).x
