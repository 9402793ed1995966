"""Weighting patients with a firm diagnosis by their chance of getting one (Alonzo and Pepe 2005).

A random forest sorts all patients by how often they were verified. In each leaf, the verified stand for the others.
"""

from dataclasses import dataclass, replace

import numpy as np

from engine.model.arrays import Flags, Floats, Ints
from engine.model.cohort import Cohort
from engine.model.messages import Notice, Progress, Value
from engine.model.table import Column
from engine.validation.cross import by_content, content_order, row_keys

TREES = 40
MOST_ROWS = 10_000  # that one tree is grown on
SMALLEST_LEAF = 20
FEWEST_UNVERIFIED = 10
CLEAR = 3.0  # standard errors by which the forest must foretell verification
NEVER = 0.02  # a chance below which the verified cannot stand for the rest
FEWEST_NEVER = 0.02  # of all patients


@dataclass(frozen=True, eq=False)
class _Found:
    weight: Floats  # of the verified
    is_selective: bool
    never: int  # patients of a kind that was never verified
    telling: str  # the test that says most about who was verified


def weighted(cohort: Cohort, seed: int, progress: Progress) -> Cohort:
    """The whole cohort with its weights and notices; without any, if nothing recorded tells who was verified."""
    if cohort.unverified is None or len(cohort.unverified) < FEWEST_UNVERIFIED:
        return replace(cohort, unverified=None)
    order, count = content_order(cohort), len(cohort.unverified)
    found = _forest(cohort.take(order), seed, progress)
    if not found.is_selective:
        return replace(
            cohort, unverified=None, notices=(*cohort.notices, Notice("verified_alike", "info", count=count))
        )
    values: dict[str, Value] = {"test": found.telling, "verified": len(cohort), "patients": len(cohort) + count}
    notices = [Notice("never_verified", "warning", values, count=found.never)] if found.never else []
    weight = found.weight[np.argsort(order)]
    if weight.max() == 1:
        return replace(cohort, unverified=None, notices=(*cohort.notices, *notices))
    notices.append(
        Notice(
            "verification_weights", "warning", values | {"proves_nothing": True}, count=int(weight.sum()) - len(cohort)
        )
    )
    return replace(cohort, weight=weight, notices=(*cohort.notices, *notices))


def reweighted(training: Cohort, seed: int, progress: Progress) -> Cohort:
    """Some of the cohort, in the order of content, with weights that owe nothing to its other patients."""
    if training.unverified is None:
        return training
    return replace(training, weight=_forest(training, seed, progress).weight, unverified=None)


def _forest(cohort: Cohort, seed: int, progress: Progress) -> _Found:
    from sklearn.tree import DecisionTreeRegressor

    assert cohort.unverified is not None
    others, tests = cohort.unverified, by_content((*cohort.tests, *cohort.context), cohort.diagnosis)
    recorded = (*others.tests, *others.context)
    rows = np.argsort(row_keys(recorded, np.zeros(len(others), dtype=bool)), kind="stable")
    if others.person is not None and cohort.person is not None:
        rows = rows[(others.person[rows] < 0) | np.isin(others.person[rows], cohort.person)]
    theirs = {test.name: test.values[rows] for test in recorded}
    results = np.column_stack([_numbers(test, np.append(test.values, theirs[test.name])) for test in tests])
    count, verified = len(results), np.arange(len(results)) < len(cohort)
    stands_for = others.per_verified * len(cohort) / max(len(rows), 1)  # the rows left out of a fold were all verified
    random = np.random.default_rng(seed)
    extra, chance, votes, importance = np.zeros(len(cohort)), np.zeros(count), np.zeros(count), np.zeros(len(tests))
    for number in range(TREES):
        progress("Learning who was verified", number / TREES)
        grown_on = random.permutation(count)[: min(int(0.632 * count), MOST_ROWS)]
        leaf_size = max(SMALLEST_LEAF, len(grown_on) // 100)
        tree = DecisionTreeRegressor(min_samples_leaf=leaf_size, max_features=0.8, random_state=number)
        leaf = tree.fit(results[grown_on], verified[grown_on]).apply(results)
        have, lack = (np.bincount(leaf, side) for side in (verified, ~verified))
        extra += (lack / np.maximum(have, 1))[leaf[verified]]
        unseen = np.ones(count, dtype=bool)
        unseen[grown_on] = False
        chance += unseen * tree.tree_.value[leaf, 0, 0]
        votes += unseen
        importance += tree.feature_importances_
    chance = np.where(votes > 0, chance / np.maximum(votes, 1), verified.mean())
    never = _never(chance, verified)
    extra *= (len(rows) - never) * stands_for / max(extra.sum(), 1e-300)
    clarity = ((chance - chance.mean()) * verified).sum() / max(chance.std() * verified.std() * count**0.5, 1e-9)
    return _Found(1 + _whole(extra, cohort.diagnosis), clarity > CLEAR, never, tests[importance.argmax()].name)


def _numbers(test: Column, values: Floats) -> np.ndarray:
    """Whether a test was done says much about who was verified, so a blank is a value below all others."""
    known = ~np.isnan(values)
    if test.levels and not test.ordered:
        values = np.argsort(np.argsort(test.levels))[np.where(known, values, 0).astype(np.intp)].astype(float)
    ranks = np.zeros(len(values), dtype=np.float32)
    ranks[known] = 1 + np.unique(values[known], return_inverse=True)[1]
    return ranks


def _never(chance: Floats, verified: Flags) -> int:
    unlikely = chance < NEVER
    count = int((unlikely & ~verified).sum())
    return count if count >= max(SMALLEST_LEAF, FEWEST_NEVER * len(chance)) and verified[unlikely].mean() < NEVER else 0


def _whole(amounts: Floats, diagnosis: Ints) -> Floats:
    """Whole weights give whole counts on every page. Carrying each remainder to a like patient keeps the sums."""
    order: Ints = np.lexsort((np.round(amounts, 9), diagnosis))
    rounded = np.empty(len(amounts))
    rounded[order] = np.diff(np.rint(np.round(np.cumsum(amounts[order]), 6)), prepend=0)
    return rounded
