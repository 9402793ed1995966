"""The curves that the additive models are built from."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from engine.learners.optimiser.patients import WIDTH, Patients
from engine.learners.optimiser.plan import CancelCheck
from engine.learners.optimiser.settings import SETTINGS
from engine.model.arrays import Flags, Floats, Ints


@dataclass(frozen=True, eq=False)
class Terms:
    """Functions of one test each. They average zero over known results, and are zero for a missing one."""

    test: Ints
    values: Floats  # by [term, bin]
    bends: Flags  # whether the term bends a test's straight line

    def __len__(self) -> int:
        return len(self.test)

    def of(self, bins: Ints) -> Floats:
        """By [term, row], and last a constant."""
        features = np.ones((len(self) + 1, bins.shape[1]))
        for row, test, values in zip(features, self.test, self.values, strict=False):
            row[:] = values.take(bins[test])
        return features

    def only(self, kept: Ints) -> Self:
        return type(self)(self.test[kept], self.values[kept], self.bends[kept])


def normal_scores(counts: Floats) -> Floats:
    """Where the middle of each bin would lie in a standard normal distribution."""
    return ndtri((np.cumsum(counts) - counts / 2) / counts.sum())


def terms_of(real: Patients, counts: Floats, check_cancel: CancelCheck) -> Terms:
    """A normal score and a few bends for each ordered test, and an indicator for each bin of the others."""
    weight = counts.sum(axis=0)
    surprise = counts[1] - weight * counts[1].sum() / weight.sum()
    found, slopes = [], []
    for test, binning in enumerate(real.binnings):
        check_cancel()
        share = np.bincount(real.bins[test], weight, WIDTH)[: binning.size].astype(float) + 0.5
        share /= share.sum()
        # Two levels lie as far apart as two standard deviations of a number.
        if binning.size == 2:
            straight, bent = [np.array([-1.0, 1.0])], []
        elif binning.ordered:
            straight, bent = [normal_scores(share)], _bends(share)
        else:
            straight, bent = list(np.sqrt(2) * np.eye(binning.size)), []
        by_bin = np.bincount(real.bins[test], surprise, WIDTH)
        for bends, curves in ((False, straight), (True, bent)):
            for curve in curves:
                values = np.zeros(WIDTH)
                values[: binning.size] = curve - curve @ share
                found.append((test, values, bends))
                slopes.append(values @ by_bin)
    return Terms(*map(np.array, zip(*found, strict=True))).only(
        steepest(np.array(slopes), SETTINGS.most_terms_screened)
    )


def steepest(slopes: Floats, count: int) -> Ints:
    return np.sort(np.argsort(-np.abs(slopes).round(6), kind="stable")[:count])


def _bends(share: Floats) -> list[Floats]:
    """The main ways in which a random smooth curve over the normal scores departs from a straight line.

    Their signs differ between processors, which a model with a symmetric prior does not feel.
    """
    score, root = normal_scores(share), np.sqrt(share)
    line = np.stack([np.ones_like(score), score], axis=1)
    off_line = np.eye(len(score)) - line @ np.linalg.solve(line.T * share @ line, line.T * share)
    covariance = off_line @ np.exp(-0.5 * (score[:, None] - score) ** 2) @ off_line.T
    variances, shapes = np.linalg.eigh(covariance * root * root[:, None])
    main = range(-1, -1 - min(SETTINGS.bends, len(score) - 2), -1)
    return [shapes[:, k] / root * np.sqrt(max(variances[k] / variances[-1], 0)) for k in main]
