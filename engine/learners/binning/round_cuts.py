"""Cut-offs that are round, and so printable, before anything is scored."""

import math
from itertools import pairwise

import numpy as np

from engine.learners.binning.bins import log_likelihood
from engine.model.arrays import Floats

SHARP_GAIN = 2.0  # the log likelihood that a cut-off must gain over the best round one to be offered too


def roundest(low: float, high: float, decimals: int) -> float | None:
    """The number with the fewest digits above `low` and up to `high`; of several, the nearest to the middle."""
    if low < 0 <= high:
        return 0.0
    for digits in range(-math.ceil(math.log10(max(abs(low), abs(high)))), decimals + 1):
        for multiple in (5, 1):
            step = multiple * 10.0**-digits
            nearest = round((low + high) / 2 / step)
            for steps in (nearest, nearest + 1):
                if low < (cut := round(steps * step, digits)) <= high:
                    return float(cut)
    return None


def round_cuts(values: Floats, by_outcome: Floats, decimals: int, quantiles: int) -> tuple[float, ...]:
    """The roundest cut-off between each two quantiles, given each row's weight by [is positive, row].

    Both outcomes weigh alike, so a rare one is finely binned.
    """
    distinct, position = np.unique(values, return_inverse=True)
    counts = np.stack([np.bincount(position, side) for side in by_outcome]).astype(float)
    marks = distinct
    if len(distinct) > quantiles:
        share = np.cumsum((counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-9)).sum(axis=0)).round(9)
        marks = np.unique(distinct[np.searchsorted(share, np.linspace(0.01, 0.99, quantiles + 1) * share[-1])])
        marks = marks if len(marks) > 1 else distinct[[0, -1]]
    found = (roundest(low, high, decimals) for low, high in pairwise(marks.tolist()))
    cuts = [cut for cut in found if cut is not None]
    return tuple(sorted({*cuts, *_sharp_cuts(distinct, counts, cuts, decimals, depth=2)}))


def _sharp_cuts(distinct: Floats, counts: Floats, cuts: list[float], decimals: int, depth: int) -> list[float]:
    """Cut-offs at which the outcome changes so abruptly that the nearest round one will not do."""
    if not depth or len(distinct) < 2:
        return []
    running = np.cumsum(counts, axis=1)
    below = running[:, :-1]
    fit = np.round(log_likelihood(*below) + log_likelihood(*(running[:, -1:] - below)), 6)
    best = int(fit.argmax())
    offered = np.searchsorted(distinct, [cut for cut in cuts if distinct[0] < cut <= distinct[-1]]) - 1
    found = []
    if fit[best] > fit[offered].max(initial=fit.min()) + SHARP_GAIN:
        cut = roundest(float(distinct[best]), float(distinct[best + 1]), decimals)
        found = [] if cut is None else [cut]
    for side in (slice(best + 1), slice(best + 1, None)):
        found += _sharp_cuts(distinct[side], counts[:, side], cuts, decimals, depth - 1)
    return found
