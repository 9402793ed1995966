"""A random forest, for the interactions and sharp cut-offs that an additive model misses.

scikit-learn's forest would split one patient's rows between a tree and its judges, learn from what is missing, and
take longer to load than this takes to run. Here a grove of trees grows at once, level by level, from whole counts.
"""

import numpy as np
from scipy.special import logit

from engine.learners.optimiser.patients import MISSING, Patients
from engine.learners.optimiser.plan import CancelCheck
from engine.learners.optimiser.preparing import Training
from engine.learners.optimiser.settings import SETTINGS
from engine.learners.weights import persons
from engine.model.arrays import Flags, Floats, Ints

LEAST_LEAF = 2
NO_SPLIT = 255  # no bin lies above it
ROWS_AT_ONCE = 2048  # so that a walk stays in the processor's cache


def forest_log_odds(training: Training, others: Ints, check_cancel: CancelCheck) -> tuple[Floats, Floats]:
    """For the real rows, by the trees that did not see the patient, and for the other binned rows, by all trees."""
    rng = np.random.default_rng([training.seed, 1])
    real, person, positive = training.real, persons(training.cohort), training.cohort.positive
    most = np.minimum(SETTINGS.most_seen / (SETTINGS.share_seen * np.array(real.sizes)), 1)
    chance = (training.counts * most[:, None]).sum(axis=0)  # that a tree takes a row of a patient whom it may see
    prevalence = chance[positive].sum() / chance.sum()
    bins = np.hstack([real.bins, others])
    votes, voters = np.zeros((2, bins.shape[1]))
    for _ in range(SETTINGS.groves):
        table = _filled(real, bins, rng)
        seen = (rng.random((SETTINGS.trees_a_grove, person.max() + 1)) < SETTINGS.share_seen)[:, person]
        seen &= rng.random(seen.shape) < chance
        grove = _Grove(table, seen, positive, prevalence, rng, check_cancel)
        unseen = np.ones((len(seen), len(table)), dtype=bool)
        unseen[:, : len(real)] = [np.bincount(person, own)[person] == 0 for own in seen]
        for start in range(0, len(table), ROWS_AT_ONCE):
            check_cancel()
            rows = slice(start, start + ROWS_AT_ONCE)
            votes[rows] += (grove.risks(table[rows]) * unseen[:, rows]).sum(axis=0)
        voters += unseen.sum(axis=0)
    risk = np.divide(votes, voters, out=np.full(len(votes), prevalence), where=voters > 0)
    log_odds = logit((1 - SETTINGS.doubt) * risk + SETTINGS.doubt * prevalence)
    return log_odds[: len(real)], log_odds[len(real) :]


class _Grove:
    """Nodes are numbered level by level: the children of node k of a level are nodes 2k and 2k + 1 of the next."""

    def __init__(
        self,
        table: Ints,
        seen: Flags,
        positive: Flags,
        prevalence: float,
        rng: np.random.Generator,
        check_cancel: CancelCheck,
    ) -> None:
        features, width = table.shape[1], int(table.max()) + 1
        tried = min(int(np.ceil(SETTINGS.share_of_features * features)), SETTINGS.most_features)
        node, row = np.nonzero(seen)
        smallest = max(2 * LEAST_LEAF, len(row) // len(seen) // 100)
        self._trees, self._levels = len(seen), []
        self._risk = np.full(len(seen), prevalence)
        for depth in range(SETTINGS.forest_depth + 1):
            check_cancel()
            sizes, cases = (np.bincount(own, minlength=len(self._risk)) for own in (node, node[positive[row]]))
            np.divide(cases, sizes, out=self._risk, where=sizes > 0)
            mixed = (cases > 0) & (cases < sizes) & (sizes >= smallest)
            if depth == SETTINGS.forest_depth or not mixed.any():
                break
            node, row = node[mixed[node]], row[mixed[node]]
            place, count = (np.cumsum(mixed) - 1)[node], int(mixed.sum())
            offered = rng.permuted(np.tile(np.arange(features), (count, 1)), axis=1)[:, :tried]
            cells = table.take(offered.take(place, axis=0) + features * row[:, None]) * np.intp(count * tried)
            cells += (place * tried + positive[row] * (width * count * tried))[:, None]
            cells += np.arange(tried)
            counts = np.bincount(cells.ravel(), minlength=2 * width * count * tried).reshape(2, width, count, tried)
            feature, cut = np.zeros(len(mixed), dtype=np.intp), np.full(len(mixed), NO_SPLIT, dtype=np.uint8)
            chosen, cut[mixed] = _best_cuts(counts)
            feature[mixed] = offered[np.arange(count), chosen]
            self._levels.append((feature, cut))
            node = 2 * node + (table.take(feature[node] + features * row) > cut[node])
            self._risk = self._risk.repeat(2)

    def risks(self, table: Ints) -> Floats:
        """By [tree, row]."""
        starts = table.shape[1] * np.arange(len(table))
        node = np.arange(self._trees)[:, None].repeat(len(table), axis=1)
        for feature, cut in self._levels:
            cells = feature.take(node)
            cells += starts
            upper = table.take(cells) > cut.take(node)
            node += node
            node += upper
        return self._risk.take(node)


def _best_cuts(counts: Ints) -> tuple[Ints, Ints]:
    """By Gini's rule, from counts by [is positive, bin, node, feature]: the feature, and its last lower bin."""
    below = counts.astype(np.float32)
    for lower, upper in zip(below.swapaxes(0, 1), below.swapaxes(0, 1)[1:], strict=False):
        upper += lower  # several times as quick as cumsum along this axis
    cases, sizes = below[1], below[0] + below[1]
    others = sizes[-1] - sizes
    gain = (cases * sizes[-1] - cases[-1] * sizes) ** 2 / np.maximum(sizes * others, 1)
    gain *= np.minimum(sizes, others) >= LEAST_LEAF
    feature = gain.max(axis=0).argmax(axis=1)
    gain, sizes = (own[:, np.arange(len(feature)), feature] for own in (gain, sizes))
    first = gain.argmax(axis=0)
    gap = (sizes == sizes[first, np.arange(len(first))]).sum(axis=0)  # bins that nobody here has are shared out
    return feature, np.where(gain.max(axis=0) > 0, first + gap // 2 - (gap % 2 == 0) * (first % 2), NO_SPLIT)


def _filled(real: Patients, bins: Ints, rng: np.random.Generator) -> Ints:
    """By [row, feature]. A missing result is replaced by another patient's at random, so that no tree can spot it."""
    features = []
    for binning, own, row in zip(real.binnings, real.bins, bins.copy(), strict=True):
        if (missing := row == MISSING).any():
            row[missing] = rng.choice(own[own != MISSING], missing.sum())
        if binning.ordered or binning.size == 2:
            features.append(row)
        else:
            features += [row == level for level in np.argsort(-np.bincount(row), kind="stable")[: SETTINGS.most_levels]]
    return np.ascontiguousarray(np.array(features, dtype=np.uint8).T)
