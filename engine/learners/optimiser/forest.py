"""A forest of randomised trees, for the interactions and sharp cut-offs that an additive model misses."""

from collections.abc import Callable

import numpy as np
from scipy.special import logit
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor

from engine.learners.optimiser.sample import Sample
from engine.learners.optimiser.scales import MISSING
from engine.model.arrays import Flags, Floats, Ints

FILLINGS = 8  # how many times the missing results are drawn afresh
MOST_ROWS_A_TREE = 3000


def forest_log_odds(
    real: Sample, positive: Flags, person: Ints, others: Ints, rng: np.random.Generator, pulse: Callable[[], None]
) -> tuple[Floats, Floats]:
    """For the real rows, by the trees that did not see the patient, and for the other graded rows, by all trees."""
    grades = np.hstack([real.grades, others])
    votes, voters = np.zeros((2, grades.shape[1]))
    outcome = positive.astype(float)
    state = np.random.RandomState(rng.integers(2**31))
    table = None
    for _ in range(FILLINGS):
        if table is None or (grades == MISSING).any():
            table = _filled(real, grades, rng)
        for _ in range(12):
            pulse()
            seen = (rng.random(person.max() + 1) < min(0.7, MOST_ROWS_A_TREE / len(real)))[person]
            rows = np.flatnonzero(seen)
            if not len(rows):
                continue
            kind = ExtraTreeRegressor if 0 else DecisionTreeRegressor
            tree = kind(max_features=0.35, min_samples_leaf=2, random_state=state)
            tree.fit(table[rows], outcome[rows], check_input=False)
            unseen = np.append(~seen, np.ones(others.shape[1], dtype=bool))
            votes += unseen * tree.predict(table, check_input=False)
            voters += unseen
    risk = (votes + outcome.mean() * 1e-6) / (voters + 1e-6)
    doubt = 0.02
    log_odds = logit((1 - doubt) * risk + doubt * outcome.mean())
    return log_odds[: len(real)], log_odds[len(real) :]


def _filled(real: Sample, grades: Ints, rng: np.random.Generator) -> Floats:
    """By [row, feature]. A missing result is replaced by another patient's at random, so that no tree can spot it."""
    features = []
    for scale, known, row in zip(real.scales, real.grades, grades.copy(), strict=True):
        missing = row == MISSING
        row[missing] = rng.choice(known[known != MISSING], missing.sum())
        if scale.ordered or scale.size == 2:
            features.append(row)
        else:
            commonest = np.argsort(-np.bincount(row), kind="stable")[:12]
            features += [row == grade for grade in commonest]
    return np.ascontiguousarray(np.transpose(features), dtype=np.float32)
