"""Three models that see every test, weighed by how well they predict patients whom they did not see."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit

from engine.learners.optimiser.logistic import CONSTANT_PENALTY, fit_logistic
from engine.learners.optimiser.preparing import Training
from engine.learners.optimiser.risk_model.additive import fit_additive, refits
from engine.learners.optimiser.risk_model.forest import forest_log_odds
from engine.learners.optimiser.risk_model.pairs import fit_pairs
from engine.learners.optimiser.risk_model.screening import adjusted_evidence
from engine.learners.optimiser.risk_model.terms import terms_of
from engine.learners.optimiser.settings import SETTINGS
from engine.model.arrays import Flags, Floats, Ints
from engine.model.messages import Progress
from engine.validation.cross import splits

STAGE = "Estimating risks"


@dataclass(frozen=True, eq=False)
class Risks:
    held_out: Floats  # of each real row, by models that did not see the patient
    others: Floats
    telling: Flags  # by test: whether it clearly adds to the others


def risks(training: Training, others: Ints, progress: Progress) -> Risks:
    """`others` are bins by [test, row]."""
    bins, counts, check_cancel = training.real.bins, training.counts, partial(progress, STAGE, 0.2)
    folds = [rows for _, rows in splits(training.cohort, SETTINGS.inner_folds, training.seed) if len(rows)]
    terms = terms_of(training.real, counts, check_cancel)
    features, is_straight = terms.of(bins), ~terms.bends
    straight, straight_features = terms.only(np.flatnonzero(is_straight)), features[np.append(is_straight, True)]
    held_out, fresh = np.zeros((3, len(training.real))), np.zeros((3, others.shape[1]))

    plain = fit_additive(straight, straight_features, counts, SETTINGS.ridge_pooling, check_cancel)
    fresh[0] = plain.at(others)
    by_fold = refits(straight, straight_features, counts, SETTINGS.ridge_pooling, plain.at(bins), folds)
    for rows, log_odds in zip(folds, by_fold, strict=True):
        held_out[0, rows] = log_odds[rows]

    flexible = fit_additive(terms, features, counts, SETTINGS.sparse_pooling, check_cancel)
    fitted = flexible.at(bins)
    pairs = fit_pairs(straight, straight_features, bins, counts, fitted)
    fresh[1] = pairs.correct(flexible.at(others), others) if pairs else flexible.at(others)
    by_fold = refits(terms, features, counts, SETTINGS.sparse_pooling, fitted, folds)
    for rows, log_odds in zip(folds, by_fold, strict=True):
        check_cancel()
        rest = counts.copy()
        rest[:, rows] = 0
        own = pairs and fit_pairs(straight, straight_features, bins, rest, log_odds)
        held_out[1, rows] = own.correct(log_odds[rows], bins[:, rows]) if own else log_odds[rows]

    held_out[2], fresh[2] = forest_log_odds(training, others, partial(progress, STAGE, 0.6))
    centre = np.average(held_out, axis=1, weights=counts.sum(axis=0), keepdims=True)
    weights, intercept = blend(held_out - centre, counts)
    telling = adjusted_evidence(flexible, len(bins))
    if pairs:
        telling[pairs.first.test] = telling[pairs.second.test] = True
    return Risks(
        expit(weights @ (held_out - centre) + intercept), expit(weights @ (fresh - centre) + intercept), telling
    )


def blend(opinions: Floats, counts: Floats) -> tuple[Floats, float]:
    """A weight for each model, and an intercept. This calibrates too: on pure noise the weights fall to nothing."""
    models = len(opinions)
    design = np.vstack([opinions, np.ones(counts.shape[1])])
    usual = np.append(np.full(models, 1 / models), np.log(counts[1].sum() / counts[0].sum()))
    precision = np.pad(SETTINGS.equal_weights * (np.eye(models) - 1 / models) + SETTINGS.whole_weight, (0, 1))
    precision[-1, -1] = CONSTANT_PENALTY
    kept = list(range(models + 1))
    while True:
        own = precision[np.ix_(kept, kept)]
        prior = np.linalg.solve(own, (precision @ usual)[kept])  # given that the other weights are zero
        weights = np.zeros(models + 1)
        weights[kept] = fit_logistic(design[kept], counts, own, usual[kept] * (np.array(kept) == models), prior)
        if weights[:-1].min() >= 0:
            return weights[:-1], weights[-1]
        kept.remove(int(weights[:-1].round(9).argmin()))
