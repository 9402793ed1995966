"""The risk of each patient: three models that see every test, weighed by how well they predict unseen patients."""

from dataclasses import dataclass
from functools import partial, reduce
from operator import itemgetter

import numpy as np
from scipy.special import chdtrc, expit

from engine.learners.binning import log_likelihood
from engine.learners.optimiser.patients import MISSING, WIDTH, Patients, Training, against_rest, contrasted
from engine.learners.optimiser.plan import CancelCheck
from engine.learners.optimiser.risk_model.additive import (
    CLOSE_ENOUGH,
    CONSTANT_PENALTY,
    Additive,
    Pairs,
    Terms,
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
    """The log odds of each contrasted diagnosis, by [diagnosis, row], give or take a constant.

    They are for the real rows, by the trees that did not see the patient, and for the other binned rows, by all trees.
    """
    rng = np.random.default_rng([training.seed, 1])
    real, person, diagnosis = training.real, persons(training.cohort), training.cohort.diagnosis.astype(np.intp)
    most = np.minimum(SETTINGS.most_seen / (SETTINGS.share_seen * np.maximum(real.sizes, 1)), 1)
    chance = (training.counts * most[:, None]).sum(axis=0)  # that a tree takes a row of a patient whom it may see
    prevalence = np.bincount(diagnosis, chance, len(most)) / chance.sum()
    bins = np.hstack([real.bins, others])
    votes, voters = np.zeros((bins.shape[1], len(most))), np.zeros((bins.shape[1], 1))
    for _ in range(SETTINGS.groves):
        table = _filled(real, bins, rng)
        seen = (rng.random((SETTINGS.trees_a_grove, person.max() + 1)) < SETTINGS.share_seen)[:, person]
        seen &= rng.random(seen.shape) < chance
        grove = _Grove(table, seen, diagnosis, prevalence, rng, check_cancel)
        unseen = np.ones((len(seen), len(table)), dtype=bool)
        unseen[:, : len(real)] = [np.bincount(person, drawn)[person] == 0 for drawn in seen]
        for start in range(0, len(table), ROWS_AT_ONCE):
            check_cancel()
            rows = slice(start, start + ROWS_AT_ONCE)
            votes[rows] += grove.votes(table[rows], unseen[:, rows])
        voters += unseen.sum(axis=0)[:, None]
    risk = np.where(voters > 0, votes / np.maximum(voters, 1), prevalence)
    risk = ((1 - SETTINGS.doubt) * risk + SETTINGS.doubt * prevalence).T / most[:, None] + 1e-300
    sides = (np.log(against_rest(risk, at)) for at in contrasted(len(risk)))
    log_odds = np.array([has_it - lacks_it for lacks_it, has_it in sides])
    return log_odds[:, : len(real)], log_odds[:, len(real) :]


class _Grove:
    """Nodes are numbered level by level: the children of node k of a level are nodes 2k and 2k + 1 of the next."""

    def __init__(
        self,
        table: Ints,
        seen: Flags,
        diagnosis: Ints,
        prevalence: Floats,
        rng: np.random.Generator,
        check_cancel: CancelCheck,
    ) -> None:
        features, width = table.shape[1], int(table.max()) + 1
        tried = min(int(np.ceil(SETTINGS.share_of_features * features)), SETTINGS.most_features)
        node, row = np.nonzero(seen)
        smallest = max(2 * LEAST_LEAF, len(row) // len(seen) // 100)
        self._trees, self._levels = len(seen), []
        self._risk, kinds = np.tile(prevalence, (len(seen), 1)), len(prevalence)
        for depth in range(SETTINGS.forest_depth + 1):
            check_cancel()
            cases = np.bincount(node * kinds + diagnosis[row], minlength=self._risk.size).reshape(-1, kinds)
            sizes = cases.sum(axis=1)
            np.divide(cases, sizes[:, None], out=self._risk, where=sizes[:, None] > 0)
            mixed = (cases.max(axis=1) < sizes) & (sizes >= smallest)
            if depth == SETTINGS.forest_depth or not mixed.any():
                break
            node, row = node[mixed[node]], row[mixed[node]]
            place, count = (np.cumsum(mixed) - 1)[node], int(mixed.sum())
            offered = rng.permuted(np.tile(np.arange(features), (count, 1)), axis=1)[:, :tried]
            cells = table.take(offered.take(place, axis=0) + features * row[:, None]) * np.intp(count * tried)
            cells += (place * tried + diagnosis[row] * (width * count * tried))[:, None]
            cells += np.arange(tried)
            counts = np.bincount(cells.ravel(), minlength=kinds * width * count * tried).reshape(
                -1, width, count, tried
            )
            feature, cut = np.zeros(len(mixed), dtype=np.intp), np.full(len(mixed), NO_SPLIT, dtype=np.uint8)
            chosen, cut[mixed] = _best_cuts(counts)
            feature[mixed] = offered[np.arange(count), chosen]
            self._levels.append((feature, cut))
            node = 2 * node + (table.take(feature[node] + features * row) > cut[node])
            self._risk = self._risk.repeat(2, axis=0)

    def votes(self, table: Ints, voting: Flags) -> Floats:
        """Risks by [row, diagnosis], summed over the trees that are voting, by [tree, row]."""
        starts = table.shape[1] * np.arange(len(table))
        node = np.arange(self._trees)[:, None].repeat(len(table), axis=1)
        for feature, cut in self._levels:
            cells = feature.take(node)
            cells += starts
            upper = table.take(cells) > cut.take(node)
            node += node
            node += upper
        risks = np.vstack([self._risk, np.zeros_like(self._risk[0])])
        votes: Floats = risks.take(np.where(voting, node, -1), axis=0).sum(axis=0)
        return votes


def _best_cuts(counts: Ints) -> tuple[Ints, Ints]:
    """By Gini's rule, from counts by [diagnosis, bin, node, feature]: the feature, and its last lower bin."""
    below = counts.astype(np.float32)
    for lower, upper in zip(below.swapaxes(0, 1), below.swapaxes(0, 1)[1:], strict=False):
        upper += lower  # several times as quick as cumsum along this axis
    sizes = reduce(np.add, below)
    others = sizes[-1] - sizes
    gaps = ((below[at] * sizes[-1] - below[at, -1] * sizes) ** 2 for at in contrasted(len(below)))
    gain = reduce(np.add, gaps) / np.maximum(sizes * others, 1)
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

Path = tuple[tuple[int, Flags], ...]  # tests, each with the bins in which its result must lie
Rule = tuple[Path, int]  # with the diagnosis of all who meet it

BEYOND_CHANCE = 5.0  # the log likelihood that the rules must gain beyond the log of their number of choices
FEWEST_IN_A_LEAF = 5
MOST_BY_HEART = 0.01  # the patients in smaller leaves, as a share of those without the commonest diagnosis


def exact_rules(training: Training) -> list[Rule]:
    """Rules that give every patient's diagnosis, with fewer cut-offs than chance would need. Empty if there are none.

    For two diagnoses they form a short list, and for more a small tree. A tree can learn any table by heart, and then
    has many leaves of a few patients, so one with more than a trace of those is refused.
    """
    real, counts = training.real, training.counts
    choices = np.log(2 * sum(binning.size for binning in real.binnings))
    affordable = (-log_likelihood(counts.sum(axis=1)) - BEYOND_CHANCE) // choices
    if len(counts) == 2:
        divide, cuts_left = _purest_end, min(SETTINGS.most_exact_rules, affordable)
    else:
        divide, cuts_left = _best_split, min(SETTINGS.most_exact_splits, affordable)
    rules: list[Rule] = []
    nodes: list[tuple[Path, Ints]] = [((), np.arange(len(real)))]
    by_heart = 0.0
    for path, rows in nodes:
        among = counts.take(rows, axis=1)
        if len(present := np.flatnonzero(among.any(axis=1))) <= 1:
            rules += [(path, diagnosis) for diagnosis in present.tolist()]
            by_heart += among.sum() * (among.sum() < FEWEST_IN_A_LEAF)
            continue
        best, chosen = 0.0, None
        for test, binning in enumerate(real.binnings if cuts_left >= 1 else ()):
            by_bin = np.array([np.bincount(real.bins[test, rows], side, WIDTH)[: binning.size] for side in among])
            # A test that few have may divide those few by chance.
            if by_bin.sum() > among.sum() / 2 and by_bin.any(axis=1).sum() > 1:
                merit, side = divide(by_bin.astype(float), binning.ordered)
                best, chosen = (merit, (test, side)) if merit > best else (best, chosen)
        if chosen is None:
            return []
        (test, side), cuts_left = chosen, cuts_left - 1
        for bins in (np.pad(part, (0, WIDTH - len(side))) for part in (side, ~side)):
            nodes.append(((*path, (test, bins)), rows[bins.take(real.bins[test, rows])]))
    cases = counts.sum() - counts.sum(axis=1).max()
    return rules if len(counts) == 2 or by_heart <= MOST_BY_HEART * cases else []


def _purest_end(counts: Floats, ordered: bool) -> tuple[float, Flags]:
    """Of patients by [is positive, bin], the greatest share of one outcome that is found alone, and its bins."""
    ends = []
    for cases, others in (counts, counts[::-1]):
        pure = others == 0
        runs = (np.logical_and.accumulate(pure), np.logical_and.accumulate(pure[::-1])[::-1])
        ends += [(round(cases[run].sum() / cases.sum(), 9), run) for run in (runs if ordered else (pure,))]
    return max(ends, key=itemgetter(0))


def _best_split(counts: Floats, ordered: bool) -> tuple[float, Flags]:
    """Of patients by [diagnosis, bin], the most log likelihood that one split gains, and the bins on one side."""
    size = counts.shape[1]
    sides = np.tri(size - 1, size, dtype=bool) if ordered else np.eye(size, dtype=bool)
    inside, total = counts @ sides.T, counts.sum(axis=1, keepdims=True)
    gains = (log_likelihood(inside) + log_likelihood(np.maximum(total - inside, 0)) - log_likelihood(total)).round(6)
    best = np.flatnonzero(gains == gains.max())
    return float(gains.max()), sides[best[len(best) // 2]]


def by_rules(rules: list[Rule], bins: Ints, otherwise: Floats) -> Floats:
    """Risks by [diagnosis, row], which are `otherwise` where a row lacks a result that its rule needs."""
    risk, certain = otherwise, np.eye(len(otherwise))[:, :, None]
    for path, diagnosis in rules:
        risk = np.where(np.all([kept.take(bins[test]) for test, kept in path], axis=0), certain[diagnosis], risk)
    return risk


GROUPS = 5  # into which a number is cut, to look for any pattern at all


def marginal_evidence(training: Training) -> Flags:
    """By test: whether it bears on some diagnosis on its own."""
    found, diagnoses = [], contrasted(len(training.counts))
    for binning, row in zip(training.real.binnings, training.real.bins, strict=True):
        counts = np.array([np.bincount(row, side, WIDTH)[: binning.size] for side in training.counts], dtype=float)
        found.append(any(_bears_on(against_rest(counts, at), binning.ordered, len(diagnoses)) for at in diagnoses))
    return np.array(found)


def _bears_on(counts: Floats, ordered: bool, looks: int) -> bool:
    """Whether patients by [is positive, bin] differ by more than chance would make them, in so many looks."""
    if counts.sum(axis=1).min() <= 0:
        return False
    if not ordered or counts.shape[1] == 2:
        return _pattern_p(counts) < SETTINGS.trend_p / looks
    sizes = counts.sum(axis=0)
    group = (GROUPS * (np.cumsum(sizes) - sizes / 2) / sizes.sum()).astype(np.intp)
    grouped = np.array([np.bincount(group, side) for side in counts], dtype=float)
    has_trend = chdtrc(1, trend(counts) ** 2) < SETTINGS.trend_p / looks
    return bool(has_trend or _pattern_p(grouped) < SETTINGS.any_pattern_p / looks)


def adjusted_evidence(model: Additive, tests: int, looks: int) -> Flags:
    """By test: whether it adds to all others, in one of so many models. Bends must reach a stricter level."""
    terms = model.terms
    straight = np.bincount(terms.test, ~terms.bends, tests)[terms.test]
    level = np.where(terms.bends, SETTINGS.adjusted_p / 10, SETTINGS.adjusted_p / np.maximum(straight, 1))
    return np.bincount(terms.test, chdtrc(1, model.z_squared) < level / looks, tests) > 0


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


# The blend.

STAGE = "Estimating risks"


@dataclass(frozen=True, eq=False)
class Risks:
    held_out: Floats  # by [diagnosis, real row], from models that did not see the patient
    others: Floats
    telling: Flags  # by test: whether it clearly adds to the others


def risks(training: Training, others: Ints, progress: Progress) -> Risks:
    """The risks of the real rows, and of `others`, which are bins by [test, row].

    Each diagnosis is set against the rest, and a row's risks are then scaled to sum to 1.
    """
    bins, check_cancel = training.real.bins, partial(progress, STAGE, 0.2)
    folds = [rows for _, rows in splits(training.cohort, SETTINGS.inner_folds, training.seed) if len(rows)]
    terms = terms_of(training.real, training.counts, check_cancel)
    features, diagnoses = terms.of(bins), contrasted(len(training.counts))
    risk, telling = np.zeros((len(training.counts), bins.shape[1] + others.shape[1])), np.zeros(len(bins), dtype=bool)
    by_forest = np.hstack(forest_log_odds(training, others, check_cancel))
    for done, (diagnosis, forest) in enumerate(zip(diagnoses, by_forest, strict=True)):
        counts = against_rest(training.counts, diagnosis)
        if not counts[1].any():
            continue
        check_cancel = partial(progress, STAGE, 0.5 + 0.5 * done / len(diagnoses))
        plain, flexible, model, pairs = _additive_opinions(terms, features, bins, counts, others, folds, check_cancel)
        opinions = np.array([plain, flexible, forest])
        opinions -= np.average(opinions[:, : bins.shape[1]], axis=1, weights=counts.sum(axis=0), keepdims=True)
        weights, intercept = blend(opinions[:, : bins.shape[1]], counts)
        risk[diagnosis] = expit(weights @ opinions + intercept)
        telling |= adjusted_evidence(model, len(bins), len(diagnoses))
        if pairs:
            telling[pairs.first.test] = telling[pairs.second.test] = True
    held_out, fresh = np.hsplit(summing_to_one(risk), [bins.shape[1]])
    return Risks(held_out, fresh, telling)


def summing_to_one(risk: Floats) -> Floats:
    """Risks by [diagnosis, row] that agree with those of the contrasted diagnoses as nearly as they can."""
    return np.stack([1 - risk[1], risk[1]]) if len(risk) == 2 else risk / np.maximum(risk.sum(axis=0), 1e-300)


def _additive_opinions(
    terms: Terms,
    features: Floats,
    bins: Ints,
    counts: Floats,
    others: Ints,
    folds: list[Ints],
    check_cancel: CancelCheck,
) -> tuple[Floats, Floats, Additive, Pairs | None]:
    """The log odds of the real rows, held out, and then of the others: by straight lines, and by curves and pairs.

    The model with curves follows, and its pairs.
    """
    is_straight, held_out = ~terms.bends, np.zeros((2, bins.shape[1]))
    straight, straight_features = terms.only(np.flatnonzero(is_straight)), features[np.append(is_straight, True)]
    plain = fit_additive(straight, straight_features, counts, SETTINGS.ridge_pooling, check_cancel)
    by_fold = refits(straight, straight_features, counts, SETTINGS.ridge_pooling, plain.at(bins), folds)
    for rows, log_odds in zip(folds, by_fold, strict=True):
        held_out[0, rows] = log_odds[rows]

    flexible = fit_additive(terms, features, counts, SETTINGS.sparse_pooling, check_cancel)
    fitted = flexible.at(bins)
    pairs = fit_pairs(straight, straight_features, bins, counts, fitted)
    fresh = pairs.correct(flexible.at(others), others) if pairs else flexible.at(others)
    by_fold = refits(terms, features, counts, SETTINGS.sparse_pooling, fitted, folds)
    for rows, log_odds in zip(folds, by_fold, strict=True):
        check_cancel()
        rest = counts.copy()
        rest[:, rows] = 0
        refitted = pairs and fit_pairs(straight, straight_features, bins, rest, log_odds)
        held_out[1, rows] = refitted.correct(log_odds[rows], bins[:, rows]) if refitted else log_odds[rows]
    return np.append(held_out[0], plain.at(others)), np.append(held_out[1], fresh), flexible, pairs


def blend(opinions: Floats, counts: Floats) -> tuple[Floats, float]:
    """A weight for each model, and an intercept. This calibrates too: on pure noise the weights fall to nothing."""
    models = len(opinions)
    design = np.vstack([opinions, np.ones(counts.shape[1])])
    usual = np.append(np.full(models, 1 / models), np.log(counts[1].sum() / counts[0].sum()))
    precision = np.pad(SETTINGS.equal_weights * (np.eye(models) - 1 / models) + SETTINGS.whole_weight, (0, 1))
    precision[-1, -1] = CONSTANT_PENALTY
    kept = list(range(models + 1))
    within = CLOSE_ENOUGH / np.abs(design).max()  # log odds are large, so a small step in a weight still moves them far
    while True:
        among_kept = precision[np.ix_(kept, kept)]
        prior = np.linalg.solve(among_kept, (precision @ usual)[kept])  # given that the other weights are zero
        weights = np.zeros(models + 1)
        start = usual[kept] * (np.array(kept) == models)
        weights[kept] = fit_logistic(design[kept], counts, among_kept, start, prior, within)
        if weights[:-1].min() >= 0:
            return weights[:-1], weights[-1]
        kept.remove(int(weights[:-1].round(9).argmin()))
