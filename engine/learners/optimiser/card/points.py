"""A card's points, from a logistic model on the bands of its tests."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from engine.learners.optimiser.bins import WIDTH
from engine.learners.optimiser.card.plan import Points
from engine.learners.optimiser.logistic import fit_logistic
from engine.learners.optimiser.objective import Path
from engine.learners.optimiser.patients import Patients
from engine.model.arrays import Floats, Ints

WIDEST_SPAN = 30  # the points between the lowest and the highest band of the strongest test
RIDGE = 0.1  # slight, as the risk model has done the shrinking


@dataclass(frozen=True, eq=False)
class Score:
    weights: dict[int, Floats]  # log odds by [test][band]
    intercept: float
    points: dict[int, Ints]  # by [test][bin]

    def in_order(self, tests: Path) -> Points:
        return tuple(self.points[test] for test in tests)


class Scorer:
    """Fits scores to a sample, and remembers them."""

    def __init__(self, sample: Patients, band_of: list[Ints]) -> None:
        self.sample = sample
        self._members = [_members(bands) for bands in band_of]
        self._centred = [_centred(member, sample.counts[:, test]) for test, member in enumerate(self._members)]
        self._by_row: dict[int, Floats] = {}
        negatives, positives = sample.shares.sum(axis=1)
        self._scores = {frozenset[int](): Score({}, float(np.log(positives / negatives)), {})}

    def score(self, tests: Path, near: Score | None = None) -> Score:
        """A score that shares most of these tests makes the fit quicker."""
        if (key := frozenset(tests)) not in self._scores:
            self._scores[key] = self._fit(sorted(tests), near or self.score(()))
        return self._scores[key]

    def gains(self, score: Score) -> Floats:
        """About how much each test would add to the score's log likelihood: the score statistic of its bands."""
        log_odds = sum((weights @ self._features(test) for test, weights in score.weights.items()), score.intercept)
        risk, weight = expit(log_odds), self.sample.weight
        by_row = np.array([self.sample.shares[1] - weight * risk, weight * risk * (1 - risk)])
        gains = []
        for members, by_bin in zip(self._members, self.sample.tally(by_row).swapaxes(0, 1), strict=True):
            slope, curvature = by_bin @ members.T
            curvature += 0.5 / self.sample.patients
            gains.append((slope**2 / curvature).sum() - slope.sum() ** 2 / curvature.sum())
        return np.array(gains)

    def _features(self, test: int) -> Floats:
        if test not in self._by_row:
            self._by_row[test] = self._centred[test].take(self.sample.bins[test], axis=1)
        return self._by_row[test]

    def _fit(self, tests: list[int], near: Score) -> Score:
        features = np.vstack([*map(self._features, tests), np.ones((1, len(self.sample)), dtype=np.float32)])
        starts = [near.weights.get(test, np.zeros(len(self._members[test]))) for test in tests]
        counts = self.sample.shares * self.sample.patients
        fitted = fit_logistic(features, counts, RIDGE, np.concatenate([*starts, [near.intercept]]))
        weights = dict(zip(tests, np.split(fitted, np.cumsum([len(start) for start in starts])), strict=False))
        effects = {test: self._from_neutral(test, weights[test]) for test in tests}
        per_log_odds = WIDEST_SPAN / (max(np.ptp(effect) for effect in effects.values()) or 1.0)
        points = {test: np.rint(per_log_odds * e @ self._members[test]).astype(int) for test, e in effects.items()}
        return Score(weights, fitted[-1], points)

    def _from_neutral(self, test: int, weights: Floats) -> Floats:
        """Shift a test's log odds so that zero, which a missing result gets, stands for a likelihood ratio of 1."""
        negatives, positives = self.sample.counts[:, test] @ self._members[test].T + 1e-9
        raised, lowered = negatives @ np.exp(weights) / negatives.sum(), positives @ np.exp(-weights) / positives.sum()
        return weights - np.log(raised / lowered) / 2


def _members(band_of: Ints) -> Floats:
    """By [band, bin]: 1 where the bin is in the band. A missing result is in none."""
    members = np.zeros((band_of.max() + 1, WIDTH))
    members[band_of, np.arange(len(band_of))] = 1
    return members


def _centred(members: Floats, counts: Floats) -> Floats:
    """Less the mean over known results, so that a missing one has no weight of its own and cannot become evidence."""
    patients = members @ counts.sum(axis=0)
    return (members - np.outer(patients / (patients.sum() or 1.0), members.sum(axis=0))).astype(np.float32)
