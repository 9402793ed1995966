"""The risk model: it sees every test, teaches the searches, and is never part of a protocol."""

from functools import partial

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from engine.learners.optimiser.patients import Patients
from engine.learners.optimiser.plan import CancelCheck
from engine.learners.optimiser.risk_model.additive import Terms, fit_additive, terms_of
from engine.learners.optimiser.risk_model.forest import forest_log_odds
from engine.learners.optimiser.risk_model.pairs import fit_pairs
from engine.model.arrays import Flags, Floats, Ints
from engine.model.cohort import Cohort
from engine.model.messages import Progress
from engine.validation.folds import splits

STAGE = "Estimating risks"
FOLDS = 5
ALL_ALIKE, FEW_STAND_OUT = 100.0, 0.2  # see `pooling` in fit_additive
# Precisions of the priors on the blend: that the models deserve equal weights, and that those sum to 1.
EQUAL_WEIGHTS, WHOLE_WEIGHT = 10.0, 2.0


def risks(cohort: Cohort, real: Patients, others: Ints, seed: int, progress: Progress) -> tuple[Floats, Floats]:
    """The risk of each real patient, by models that did not see them, and that of each of the other binned rows."""
    terms = terms_of(real, partial(progress, STAGE, 0.1))
    opinions = [
        _logistic_log_odds(cohort, real, others, terms, seed, partial(progress, STAGE, 0.1), flexible=False),
        _logistic_log_odds(cohort, real, others, terms, seed, partial(progress, STAGE, 0.3), flexible=True),
        forest_log_odds(cohort, real, others, seed, partial(progress, STAGE, 0.6)),
    ]
    held_out, fresh = (np.array(side) for side in zip(*opinions, strict=True))
    centre = held_out.mean(axis=1, keepdims=True)
    weights, intercept = _blend(held_out - centre, cohort.positive)
    return expit(weights @ (held_out - centre) + intercept), expit(weights @ (fresh - centre) + intercept)


def _logistic_log_odds(
    cohort: Cohort, real: Patients, others: Ints, terms: Terms, seed: int, check_cancel: CancelCheck, flexible: bool
) -> tuple[Floats, Floats]:
    """A plain ridge regression, or a flexible one with curves, a few strong tests and pairs of tests."""
    straight = terms.only(np.flatnonzero(~terms.bends))
    terms, pooling = (terms, FEW_STAND_OUT) if flexible else (straight, ALL_ALIKE)
    features = terms.of(real.bins)

    def predict(learn: Ints, bins: Ints) -> Floats:
        known, positive = real.bins.take(learn, axis=1), cohort.positive[learn]
        curves = fit_additive(terms, features.take(learn, axis=1), positive, pooling, check_cancel)
        pairs = fit_pairs(straight, known, positive, curves.at(known)) if flexible else None
        return pairs.correct(curves.at(bins), bins) if pairs else curves.at(bins)

    held_out = np.zeros(len(real))
    for learn, unseen in splits(cohort, FOLDS, seed):
        held_out[unseen] = predict(learn, real.bins[:, unseen])
    return held_out, predict(np.arange(len(real)), others)


def _blend(opinions: Floats, positive: Flags) -> tuple[Floats, float]:
    """A weight for each model, and an intercept. This calibrates too: on pure noise the weights fall to nothing."""
    models = len(opinions)
    design = np.vstack([opinions, np.ones(len(positive))])
    usual = np.append(np.full(models, 1 / models), 0)
    precision = np.pad(EQUAL_WEIGHTS * (np.eye(models) - 1 / models) + WHOLE_WEIGHT, (0, 1))

    def loss_and_slope(weights: Floats) -> tuple[float, Floats]:
        log_odds, pull = weights @ design, precision @ (weights - usual)
        loss = (np.logaddexp(0, log_odds) - positive * log_odds).sum() + pull @ (weights - usual) / 2
        return loss / len(positive), (design @ (expit(log_odds) - positive) + pull) / len(positive)

    bounds = [(0, 3)] * models + [(-30, 30)]
    found = minimize(loss_and_slope, usual, jac=True, method="SLSQP", bounds=bounds, tol=1e-9).x
    return found[:-1], found[-1]
