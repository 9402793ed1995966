"""The risk of each patient: three models that see every test, weighed by how well they predict unseen patients."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import chdtrc, expit, logit

from engine.learners.binning import log_likelihood
from engine.learners.optimiser.patients import MISSING, WIDTH, Patients, Training
from engine.learners.optimiser.plan import CancelCheck
from engine.learners.optimiser.risk_model.additive import (
    CONSTANT_PENALTY,
    Additive,
    fit_additive,
    fit_logistic,
    fit_pairs,
    normal_scores,
    refits,
    terms_of,
)
from engine.learners.optimiser.settings import SETTINGS
from engine.learners.training import persons
from engine.model.arrays import Flags, Floats, Ints
from engine.model.messages import Progress
from engine.validation.cross import splits

# A random forest, for the interactions and sharp cut-offs that an additive model misses.
#
# scikit-learn's forest would split one patient's rows between a tree and its judges, learn from what is missing, and
# take longer to load than this takes to run. Here a grove of trees grows at once, level by level, from whole counts.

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
        unseen[:, : len(real)] = [np.bincount(person, drawn)[person] == 0 for drawn in seen]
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
            sizes, cases = (np.bincount(nodes, minlength=len(self._risk)) for nodes in (node, node[positive[row]]))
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
    gain, sizes = (figure[:, np.arange(len(feature)), feature] for figure in (gain, sizes))
    first = gain.argmax(axis=0)
    gap = (sizes == sizes[first, np.arange(len(first))]).sum(axis=0)  # bins that nobody here has are shared out
    return feature, np.where(gain.max(axis=0) > 0, first + gap // 2 - (gap % 2 == 0) * (first % 2), NO_SPLIT)


def _filled(real: Patients, bins: Ints, rng: np.random.Generator) -> Ints:
    """By [row, feature]. A missing result is replaced by another patient's at random, so that no tree can spot it."""
    features = []
    for binning, test_bins, row in zip(real.binnings, real.bins, bins.copy(), strict=True):
        if (missing := row == MISSING).any():
            row[missing] = rng.choice(test_bins[test_bins != MISSING], missing.sum())
        if binning.ordered or binning.size == 2:
            features.append(row)
        else:
            features += [row == level for level in np.argsort(-np.bincount(row), kind="stable")[: SETTINGS.most_levels]]
    return np.ascontiguousarray(np.array(features, dtype=np.uint8).T)


# Patients whom a few cut-offs separate without one mistake.
#
# The smooth models would leave some doubt beside each cut-off, and the searches would buy needless tests to settle it.

Rule = tuple[int, Flags, bool]  # a test, the bins that it decides, and whether their patients are positive

BEYOND_CHANCE = 5.0  # the log likelihood that the rules must gain beyond the log of their number of choices


def exact_rules(training: Training) -> list[Rule]:
    """Rules to try in turn; whoever meets none has the opposite outcome to the last. Empty if there are no such."""
    real, counts = training.real, training.counts
    rules: list[Rule] = []
    choices = np.log(2 * sum(binning.size for binning in real.binnings))
    affordable = (-log_likelihood(*counts.sum(axis=1)) - BEYOND_CHANCE) // choices
    while len(rules) < min(SETTINGS.most_exact_rules, affordable):
        best, rule = 0.0, None
        for test, binning in enumerate(real.binnings):
            by_bin = np.array([np.bincount(real.bins[test], side, WIDTH)[: binning.size] for side in counts])
            for outcome in (0, 1):
                pure = by_bin[1 - outcome] == 0
                runs = (np.logical_and.accumulate(pure), np.logical_and.accumulate(pure[::-1])[::-1])
                for decided in runs if binning.ordered else (pure,):
                    share = round(by_bin[outcome, decided].sum() / (by_bin[outcome].sum() or 1.0), 9)
                    # A test that few have may divide those few by chance.
                    if share > best and by_bin.sum() > counts.sum() / 2 and by_bin[1 - outcome].any():
                        best, rule = share, (test, np.pad(decided, (0, WIDTH - binning.size)), bool(outcome))
        if rule is None:
            break
        rules.append(rule)
        row = real.bins[rule[0]]
        counts = counts * ~(rule[1].take(row) | (row == MISSING))
        if best == 1:
            return rules
    return []


def by_rules(rules: list[Rule], bins: Ints, otherwise: Floats) -> Floats:
    """Each row's risk, which is `otherwise` where a rule lacks its result."""
    risk = np.full(bins.shape[1], float(not rules[-1][2]))
    for test, decided, positive in reversed(rules):
        risk = np.where(bins[test] == MISSING, otherwise, np.where(decided.take(bins[test]), positive, risk))
    return risk


# Which tests have shown, on the real outcomes, that they are more than noise.
#
# A free test needs only the slightest saving to be worth its line, and chance alone provides that.

GROUPS = 5  # into which a number is cut, to look for any pattern at all


def marginal_evidence(training: Training) -> Flags:
    """By test: whether it bears on the outcome on its own."""
    found = []
    for binning, row in zip(training.real.binnings, training.real.bins, strict=True):
        counts = np.array([np.bincount(row, side, WIDTH)[: binning.size] for side in training.counts], dtype=float)
        if counts.sum(axis=1).min() <= 0:
            found.append(False)
        elif not binning.ordered or binning.size == 2:
            found.append(_pattern_p(counts) < SETTINGS.trend_p)
        else:
            sizes = counts.sum(axis=0)
            group = (GROUPS * (np.cumsum(sizes) - sizes / 2) / sizes.sum()).astype(np.intp)
            grouped = np.array([np.bincount(group, side) for side in counts], dtype=float)
            found.append(
                chdtrc(1, trend(counts) ** 2) < SETTINGS.trend_p or _pattern_p(grouped) < SETTINGS.any_pattern_p
            )
    return np.array(found)


def adjusted_evidence(model: Additive, tests: int) -> Flags:
    """By test: whether it bears on the outcome given all other tests. Bends must reach a stricter level."""
    terms = model.terms
    straight = np.bincount(terms.test, ~terms.bends, tests)[terms.test]
    level = np.where(terms.bends, SETTINGS.adjusted_p / 10, SETTINGS.adjusted_p / np.maximum(straight, 1))
    return np.bincount(terms.test, chdtrc(1, model.z_squared) < level, tests) > 0


def trend(counts: Floats) -> float:
    """The score statistic of a trend over the bins' normal scores, in standard errors."""
    sizes, risk = counts.sum(axis=0), counts[1].sum() / (counts.sum() + 1e-9)
    scores = normal_scores(sizes + 0.5)
    scores -= scores @ sizes / (sizes.sum() + 1e-9)
    return float(scores @ counts[1] / np.sqrt(risk * (1 - risk) * (scores**2 @ sizes) + 1e-9))


def _pattern_p(counts: Floats) -> float:
    """Pearson's chi-square test."""
    counts = counts[:, counts.any(axis=0)]
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    return float(chdtrc(max(counts.shape[1] - 1, 1), ((counts - expected) ** 2 / expected).sum()))


# Three models that see every test, weighed by how well they predict patients whom they did not see.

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
        pair_model = pairs and fit_pairs(straight, straight_features, bins, rest, log_odds)
        held_out[1, rows] = pair_model.correct(log_odds[rows], bins[:, rows]) if pair_model else log_odds[rows]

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
        among_kept = precision[np.ix_(kept, kept)]
        prior = np.linalg.solve(among_kept, (precision @ usual)[kept])  # given that the other weights are zero
        weights = np.zeros(models + 1)
        weights[kept] = fit_logistic(design[kept], counts, among_kept, usual[kept] * (np.array(kept) == models), prior)
        if weights[:-1].min() >= 0:
            return weights[:-1], weights[-1]
        kept.remove(int(weights[:-1].round(9).argmin()))
