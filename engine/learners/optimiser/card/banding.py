"""Merging a test's bins into the few bands of a card."""

import numpy as np

from engine.learners.optimiser.bins import Binning, log_likelihood
from engine.model.arrays import Floats, Ints

MOST_BANDS = 6
BAND_PENALTY = 0.15  # the log likelihood that a band must gain


def likeliest_bands(binning: Binning, counts: Floats) -> Ints:
    """The band of each bin that best explains patients by [is positive, bin]."""
    rank = np.arange(binning.size) if binning.ordered else binning.by_risk(counts)
    return cheapest_bands(binning, -log_likelihood(*np.maximum(over_ranges(counts[:, rank]), 0)), rank, BAND_PENALTY)


def over_ranges(amounts: Floats) -> Floats:
    """Sums of amounts by [kind, bin], by [kind, first bin, last bin + 1]."""
    running = np.zeros((len(amounts), amounts.shape[1] + 1))
    running[:, 1:] = amounts.cumsum(axis=1)
    return running[:, None, :] - running[:, :, None]


def cheapest_bands(binning: Binning, costs: Floats, rank: Ints, complexity_penalty: float) -> Ints:
    """The band of each bin, by dynamic programming over the cost of each range of bins in this rank.

    There are two bands at least. The penalty for a band is higher if it starts at a cut-off with many digits.
    """
    costs = costs + complexity_penalty * np.pad(binning.digits_penalty, 1)[:, None]
    costs[np.tri(len(costs), dtype=bool)] = np.inf
    cheapest, starts = [costs[0]], []
    for _ in range(MOST_BANDS - 1):
        extended = cheapest[-1][:, None] + costs
        starts.append(extended.argmin(axis=0))
        cheapest.append(extended.min(axis=0))
    cuts = 1 + int(np.argmin([cost[-1] for cost in cheapest[1:]]))
    band_of, end = np.zeros(len(rank), dtype=np.intp), len(rank)
    for start in reversed(starts[:cuts]):
        end = start[end]
        band_of[rank[end:]] += 1
    return band_of
