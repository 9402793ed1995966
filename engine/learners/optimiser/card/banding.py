"""Merging a test's grades into the few bands of a card."""

import numpy as np

from engine.learners.optimiser.bins import Scale, log_likelihood
from engine.model.arrays import Floats, Ints

MOST_BANDS = 6
BAND_FEE = 0.15  # the log likelihood that a band must gain


def likeliest_bands(scale: Scale, counts: Floats) -> Ints:
    """The band of each grade that best explains patients by [is positive, grade]."""
    rank = np.arange(scale.size) if scale.ordered else scale.by_risk(counts)
    return cheapest_bands(scale, -log_likelihood(*np.maximum(over_ranges(counts[:, rank]), 0)), rank, BAND_FEE)


def over_ranges(amounts: Floats) -> Floats:
    """Sums of amounts by [kind, grade], by [kind, first grade, last grade + 1]."""
    running = np.zeros((len(amounts), amounts.shape[1] + 1))
    running[:, 1:] = amounts.cumsum(axis=1)
    return running[:, None, :] - running[:, :, None]


def cheapest_bands(scale: Scale, costs: Floats, rank: Ints, fee: float) -> Ints:
    """The band of each grade, by dynamic programming over the cost of each range of grades in this rank.

    There are two bands at least. The fee for a band is higher if it starts at a cut-off with many digits.
    """
    costs = costs + fee * np.pad(scale.fuss, 1)[:, None]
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
