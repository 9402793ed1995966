"""A card's bands and their points."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from engine.learners.optimiser.logistic import fit_logistic
from engine.learners.optimiser.sample import Sample
from engine.learners.optimiser.scales import MISSING, WIDTH, Scale, log_likelihood
from engine.model.arrays import Floats, Ints

MOST_BANDS = 6
WIDEST_SPAN = 30


def best_bands(scale: Scale, counts: Floats, fee: float, offset: Floats | None = None) -> Ints:
    """The band of each grade that best explains counts by [is positive, grade], at a fee for each band."""
    rank = np.arange(scale.size) if scale.ordered else scale.by_risk(counts)
    running = np.pad(np.cumsum(counts[:, rank], axis=1), ((0, 0), (1, 0)))
    between = np.maximum(running[:, None, :] - running[:, :, None], 0)
    return _partition(log_likelihood(*between) - fee, rank)


def _partition(worth: Floats, rank: Ints) -> Ints:
    """Dynamic programming over the worth of a band by [first grade, last grade + 1], with grades in this rank."""
    worth = np.where(np.tri(len(worth), dtype=bool), -np.inf, worth)
    best, starts = [worth[0]], []
    for _ in range(MOST_BANDS - 1):
        extended = best[-1][:, None] + worth
        starts.append(extended.argmax(axis=0))
        best.append(extended.max(axis=0))
    band_of, end = np.zeros(len(rank), dtype=np.intp), len(rank)
    for start in reversed(starts[: 1 + int(np.argmax([fit[-1] for fit in best[1:]]))]):
        end = start[end]
        band_of[rank[end:]] += 1
    return band_of


@dataclass(frozen=True, eq=False)
class Score:
    """A logistic model on the bands of some tests."""

    effects: dict[int, Floats]  # log odds by grade, for each test; zero for a missing result
    intercept: float

    def log_odds(self, sample: Sample) -> Floats:
        start = np.full(len(sample), self.intercept)
        return sum((effect[sample.grades[test]] for test, effect in self.effects.items()), start)

    def points(self) -> dict[int, Ints]:
        widest = max(np.ptp(effect) for effect in self.effects.values()) or 1.0
        return {test: np.rint(effect * WIDEST_SPAN / widest).astype(np.intp) for test, effect in self.effects.items()}


class Scorer:
    """Fits scores to a sample, with each test's bands fixed."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.counts = sample.shares * sample.patients
        self.tallies = sample.tally(self.counts)
        self._designs: dict[int, tuple[Floats, Floats]] = {}

    def _design(self, test: int) -> tuple[Floats, Floats]:
        """The indicator of each band by [band, grade] and by [band, row]."""
        if test not in self._designs:
            band_of = best_bands(self.sample.scales[test], self.tallies[:, test], 0.15)
            by_grade = np.zeros((band_of.max() + 1, WIDTH), dtype=np.float32)
            by_grade[band_of, np.arange(len(band_of))] = 1
            # Centring leaves a missing result at the average of the known ones, with no weight of its own.
            known = self.tallies[:, test, :MISSING].sum(axis=0)
            by_grade[:, : len(band_of)] -= (by_grade[:, :MISSING] @ known / known.sum())[:, None]
            self._designs[test] = by_grade, by_grade[:, self.sample.grades[test]]
        return self._designs[test]

    def fit(self, tests: tuple[int, ...], near: Score | None = None) -> Score:
        designs = [self._design(test) for test in tests]
        features = np.vstack([*(by_row for _, by_row in designs), np.ones((1, len(self.sample)), dtype=np.float32)])
        start = np.zeros(len(features))
        ends = np.cumsum([len(by_grade) for by_grade, _ in designs])
        if near:
            start[-1] = near.intercept
            for test, (by_grade, _), end in zip(tests, designs, ends, strict=True):
                if test in near.effects:
                    effect = near.effects[test][by_grade.argmax(axis=1)]
                    start[end - len(by_grade) : end] = effect - effect.mean()
        penalty = np.append(np.full(len(features) - 1, 0.1), 0.01)
        weights = fit_logistic(features, self.counts, penalty, start, tolerance=0.3)
        parts = np.split(weights, ends)
        return Score({test: part @ d[0] for test, d, part in zip(tests, designs, parts, strict=False)}, weights[-1])

    def gains(self, score: Score, attention: Floats) -> Floats:
        """About how much each test would add to the score's log likelihood, with rows weighed by `attention`."""
        risk = expit(score.log_odds(self.sample))
        weight = self.sample.weight * attention
        slope, curvature = self.sample.tally(
            np.stack([self.sample.shares[1] * attention - weight * risk, weight * risk * (1 - risk)])
        )[:, :, :MISSING]
        slope -= curvature * slope.sum(axis=1, keepdims=True) / (curvature.sum(axis=1, keepdims=True) + 1e-12)
        gains = np.zeros(len(slope))
        for test in range(len(slope)):
            member = (self._design(test)[0] > 0)[:, :MISSING]
            gains[test] = ((member @ slope[test]) ** 2 / (member @ curvature[test] + 0.5 / self.sample.patients)).sum()
        return gains
