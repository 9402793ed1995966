"""A random forest, for the interactions and sharp cut-offs that an additive model misses.

scikit-learn's own forest would split one patient's rows between a tree and its judges, and learn from what is missing.
"""

import numpy as np
from scipy.special import logit
from sklearn.tree import DecisionTreeRegressor

from engine.learners.optimiser.bins import MISSING
from engine.learners.optimiser.patients import Patients
from engine.learners.optimiser.plan import CancelCheck
from engine.model.arrays import Floats, Ints
from engine.model.cohort import Cohort

TREES = 80
TREES_A_FILLING = 16  # then the missing results are drawn afresh
SHARE_SEEN, MOST_ROWS_SEEN = 0.7, 3000  # by each tree
SHARE_OF_FEATURES, MOST_FEATURES = 0.35, 20  # at each split
MOST_LEVELS = 12  # of a category, the commonest
DOUBT = 0.02  # the weight of the prevalence, which keeps log odds finite


def forest_log_odds(
    cohort: Cohort, real: Patients, others: Ints, seed: int, check_cancel: CancelCheck
) -> tuple[Floats, Floats]:
    """For the real rows, by the trees that did not see the patient, and for the other binned rows, by all trees."""
    rng = np.random.default_rng(seed)
    state = np.random.RandomState(rng.integers(2**31))
    person = np.arange(len(cohort)) if cohort.person is None else np.unique(cohort.person, return_inverse=True)[1]
    bins, outcome = np.hstack([real.bins, others]), cohort.positive.astype(float)
    votes, voters = np.zeros((2, bins.shape[1]))
    for number in range(TREES):
        if number == 0 or (number % TREES_A_FILLING == 0 and (bins == MISSING).any()):
            table = _filled(real, bins, rng, check_cancel)
        check_cancel()
        seen = np.flatnonzero((rng.random(person.max() + 1) < min(SHARE_SEEN, MOST_ROWS_SEEN / len(real)))[person])
        if not len(seen):
            continue
        features = min(int(np.ceil(SHARE_OF_FEATURES * table.shape[1])), MOST_FEATURES)
        tree = DecisionTreeRegressor(max_features=features, min_samples_leaf=2, random_state=state)
        vote = tree.fit(table[seen], outcome[seen], check_input=False).predict(table, check_input=False)
        vote[seen] = 0
        votes += vote
        voters += 1
        voters[seen] -= 1
    risk = np.divide(votes, voters, out=np.full(len(votes), outcome.mean()), where=voters > 0)
    log_odds = logit((1 - DOUBT) * risk + DOUBT * outcome.mean())
    return log_odds[: len(real)], log_odds[len(real) :]


def _filled(real: Patients, bins: Ints, rng: np.random.Generator, check_cancel: CancelCheck) -> Floats:
    """By [row, feature]. A missing result is replaced by another patient's at random, so that no tree can spot it."""
    features = []
    for binning, own, row in zip(real.binnings, real.bins, bins.copy(), strict=True):
        check_cancel()
        missing = row == MISSING
        row[missing] = rng.choice(own[own != MISSING], missing.sum())
        if binning.ordered or binning.size == 2:
            features.append(row)
        else:
            features += [row == bin_ for bin_ in np.argsort(-np.bincount(row), kind="stable")[:MOST_LEVELS]]
    return np.ascontiguousarray(np.transpose(features), dtype=np.float32)
