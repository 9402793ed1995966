"""Merging a test's bins into a few bands, whose values keep to a shape that a clinician expects."""

from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations
from typing import Literal, Self

import numpy as np

from engine.learners.binning import Binning, log_likelihood
from engine.learners.optimiser.patients import WIDTH, Patients, digest, remembered, rounded
from engine.learners.optimiser.risk_model.blend import trend
from engine.learners.optimiser.settings import SETTINGS
from engine.model.arrays import Flags, Floats, Ints
from engine.model.table import Direction

# Beside the directions: points that run one way, whichever it is. With "any", they may turn round once.
Shape = Direction | Literal["one way"]


@dataclass(frozen=True, eq=False)
class Banding:
    """The ways in which one test may be banded. A range of bins is given as [first, last + 1]."""

    binning: Binning
    shape: Shape
    wide_enough: Flags  # by range

    @classmethod
    def of(cls, binning: Binning, real_counts: Floats) -> Self:
        """From the real patients by [diagnosis, bin].

        Unasked, a number runs one way, or is worse at both ends: for one illness, or at each for another.
        """
        counts, size = real_counts[:, : binning.size], binning.size
        wide_enough = ~np.tri(size + 1, dtype=bool)
        if binning.measure.kind == "number" and size > SETTINGS.most_bands:
            shares = rounded(over_ranges(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-9)).max(axis=0))
            least = np.full((size + 1, size + 1), SETTINGS.least_inner_band)
            least[0] = least[:, -1] = SETTINGS.least_outer_band
            wide_enough &= shares >= least
            wide_enough[1:-1, 1:-1] &= _no_sliver(np.array(binning.bins.cuts), counts.sum(axis=0))
        banding = cls(binning, (binning.ordered and binning.measure.direction) or "one way", wide_enough)
        if not binning.ordered or binning.measure.direction:
            return banding
        shapes = {banding._shape_shown(counts[[0, illness]]) for illness in range(1, len(counts))} - {"one way"}
        return replace(banding, shape="either" if len(shapes) > 1 else next(iter(shapes), "one way"))

    def _shape_shown(self, counts: Floats) -> Shape:
        """The shape of one illness's risk, given the healthy patients and those who have it, by bin."""
        both_ends = replace(self, shape="either")
        if both_ends.likeliest(counts, 1.0)[0] < self.likeliest(counts, 1.0)[0] - SETTINGS.turn_evidence:
            return "either"
        rise = round(trend(counts), 6)
        return "one way" if abs(rise) < SETTINGS.clear_trend else "higher" if rise > 0 else "lower"

    def likeliest(self, counts: Floats, penalty: float) -> tuple[float, Floats]:
        """The negated log likelihood of patients by [is positive, bin], and each bin's log odds."""
        rank = self.rank(counts[1] / (counts.sum(axis=0) + 1e-9))
        negatives, positives = ranges = np.maximum(over_ranges(counts[:, rank]), 0)
        prevalence = (counts[1].sum() + 0.5) / (counts.sum() + 1)
        log_odds = np.log((positives + prevalence / 2) / (negatives + (1 - prevalence) / 2))
        return self.cheapest(-log_likelihood(ranges) / 1000, log_odds, rank, penalty / 1000, 1000)

    def rank(self, values: Floats) -> Ints:
        """The bins in their order or, if they have none, in that of these values."""
        size = self.binning.size
        return np.arange(size) if self.binning.ordered else np.argsort(rounded(values[:size]), kind="stable")

    def cheapest(
        self, costs: Floats, values: Floats, rank: Ints, penalty: float, scale: float = 1
    ) -> tuple[float, Floats]:
        """The least cost and each bin's value, given the cost and the value of each range of bins in this rank.

        The penalty for a band is higher if it starts at a cut-off with many digits.
        """
        costs = np.where(self.wide_enough, costs, np.inf)
        costs[1:-1] += penalty * self.binning.digits[:, None]
        values = rounded(values)
        least, best = round(float(costs[0, -1]), 10), np.array([len(rank)])
        for bands in range(2, min(SETTINGS.most_bands, len(rank)) + 1):
            ranges = _bandings(len(rank), bands)
            total = costs.take(ranges).sum(axis=0)
            cheaper = np.flatnonzero(total < least - 1e-10)
            by_band = values.take(ranges.take(cheaper, axis=1))
            cheaper = cheaper[self._allows(by_band[1:] > by_band[:-1], by_band[1:] < by_band[:-1])]
            if len(cheaper):
                chosen = cheaper[rounded(total[cheaper]).argmin()]
                least, best = round(float(total[chosen]), 10), ranges[:, chosen]
        starts, ends = np.divmod(best, len(rank) + 1)
        by_bin = np.full(WIDTH, values.take(best[-1]))
        by_bin[rank] = values.take(best).repeat(ends - starts)
        return least * scale, by_bin

    def _allows(self, rises: Flags, falls: Flags) -> Flags:
        """Given each change between bands, by [change, banding]."""
        ever = np.logical_or.reduce
        if self.shape in ("higher", "lower"):
            return ~ever(falls if self.shape == "higher" else rises)
        if self.shape == "one way":
            return ~(ever(rises) & ever(falls) & self.binning.ordered)
        peak = ever(np.logical_or.accumulate(rises) & falls)
        return ~peak if self.shape == "either" else ~(peak & ever(np.logical_or.accumulate(falls) & rises))


def bandings_of(real: Patients) -> tuple[Banding, ...]:
    """For each test, the ways in which these patients allow its bins to be merged into bands."""
    key = digest([(binning.measure, binning.bins) for binning in real.binnings], real.counts)
    return remembered(("bandings", key), lambda: tuple(map(Banding.of, real.binnings, real.counts.swapaxes(0, 1))))


def _no_sliver(cuts: Floats, counts: Floats) -> Flags:
    """By [lower, upper cut-off]. Results heap at round numbers, so even 140 to 141 can hold many patients."""
    first, third = np.interp((0.25, 0.75), rounded(counts.cumsum()[:-1] / max(counts.sum(), 1e-9)), cuts)
    scale = np.minimum(np.minimum.outer(abs(cuts), abs(cuts)), third - first)
    return rounded(cuts - cuts[:, None] - SETTINGS.least_band_width * scale) >= 0


def over_ranges(amounts: Floats) -> Floats:
    """Sums of amounts by [kind, bin], by [kind, first bin, last bin + 1]."""
    running = np.zeros((len(amounts), amounts.shape[1] + 1))
    running[:, 1:] = amounts.cumsum(axis=1)
    return running[:, None, :] - running[:, :, None]


@cache
def _bandings(bins: int, bands: int) -> Ints:
    """Every way to cut so many bins into so many bands: by [band, way], the flat position of the band's range."""
    cuts = np.array(list(combinations(range(1, bins), bands - 1))).T
    edges = np.vstack([np.zeros_like(cuts[:1]), cuts, np.full_like(cuts[:1], bins)])
    return edges[:-1] * (bins + 1) + edges[1:]
