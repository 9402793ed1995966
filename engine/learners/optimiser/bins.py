"""Each test's results as a few dozen bins, so that the searches work on small counts.

A protocol's bands are unions of bins. Every cut-off is thus round, and printable, before anything is scored.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise
from typing import TypeVar

import numpy as np
from scipy.special import ndtri, xlogy

from engine.model.arrays import Flags, Floats, Ints
from engine.model.protocol import Bands
from engine.model.table import Column, number_text

MISSING = 47  # the bin of a missing result; all others are lower
WIDTH = MISSING + 1
FEWEST_QUANTILES, MOST_QUANTILES = 20, 40
SHARP_GAIN = 2.0  # the log likelihood that a cut-off must gain over the best round one to be offered too
RARE_LEVEL = 3  # levels with fewer patients share a grade

Value = TypeVar("Value")


@dataclass(frozen=True, eq=False)
class Binning:
    column: Column
    bins: Bands

    @property
    def size(self) -> int:
        return self.bins.count

    @property
    def ordered(self) -> bool:
        return self.column.kind == "number" or self.column.ordered

    def bin_(self, patients: Ints | slice = slice(None)) -> Ints:
        bins = self.bins.place(self.column, patients)
        return np.where(bins == self.size, MISSING, bins).astype(np.uint8)

    def by_risk(self, counts: Floats) -> Ints:
        """The bins from the lowest risk to the highest, given patients by [is positive, bin]."""
        negatives, positives = counts[:, : self.size]
        prevalence = positives.sum() / (negatives.sum() + positives.sum())
        return np.argsort((positives + prevalence) / (negatives + positives + 1), kind="stable")

    def merged(self, by_bin: dict[int, Value]) -> tuple[Bands, tuple[Value, ...]]:
        """The fewest bands that give each of these bins its value, and the value of each band."""
        runs = [(value, list(run)) for value, run in groupby(by_bin, by_bin.__getitem__)]
        if not self.ordered:
            runs = [(value, [g for g in by_bin if by_bin[g] == value]) for value in dict.fromkeys(by_bin.values())]
        values = tuple(value for value, _ in runs)
        if not self.bins.groups:
            return Bands(cuts=tuple(self.bins.cuts[run[0] - 1] for _, run in runs[1:])), values
        groups = ({level for bin_ in run for level in self.bins.groups[bin_]} for _, run in runs)
        return Bands(groups=tuple(tuple(filter(group.__contains__, self.column.levels)) for group in groups)), values

    @cached_property
    def digits_penalty(self) -> Floats:
        """How hard each boundary between two bins is to remember: 1 for 100 or 0.3, 1.5 for 150, 2 for 120."""
        digits = [number_text(abs(cut)).replace(".", "").strip("0") or "0" for cut in self.bins.cuts]
        digits_penalty = np.array(
            [len(text) - text.endswith("5") / 2 for text in digits] or [1.0] * (self.size - 1)
        ).clip(1)
        return digits_penalty - digits_penalty.min() + 1


def binning_of(column: Column, positive: Flags, own_cuts: tuple[float, ...] = ()) -> Binning | None:
    """None for a test that cannot tell any two of these patients apart."""
    known = ~np.isnan(column.values)
    values = column.values[known]
    if not len(values) or values.min() == values.max():
        return None
    if column.kind != "number":
        bins = Bands(groups=_level_groups(column, values.astype(np.intp)))
    elif own_cuts:
        cuts = sorted({float(cut) for cut in own_cuts if values.min() < cut <= values.max()})
        bins = Bands(cuts=tuple(cuts[:: len(cuts) // MISSING + 1]))
    else:
        bins = Bands(cuts=_cuts(values, positive[known], column.decimals))
    return Binning(column, bins) if bins.count > 1 else None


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


def _cuts(values: Floats, positive: Flags, decimals: int) -> tuple[float, ...]:
    """The roundest cut-off between each two quantiles. Both outcomes weigh alike, so a rare one is finely binned."""
    distinct, position = np.unique(values, return_inverse=True)
    counts = np.stack([np.bincount(position[side], minlength=len(distinct)) for side in (~positive, positive)])
    quantiles = int(np.clip(np.sqrt(len(values)), FEWEST_QUANTILES, MOST_QUANTILES))
    marks = distinct
    if len(distinct) > quantiles:
        share = np.cumsum((counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)).sum(axis=0))
        marks = np.unique(distinct[np.searchsorted(share, np.linspace(0.01, 0.99, quantiles + 1) * share[-1])])
        marks = marks if len(marks) > 1 else distinct[[0, -1]]
    found = (roundest(low, high, decimals) for low, high in pairwise(marks.tolist()))
    cuts = [cut for cut in found if cut is not None]
    return tuple(sorted({*cuts, *_sharp_cuts(distinct, counts, cuts, decimals, depth=2)}))


def _sharp_cuts(distinct: Floats, counts: Ints, cuts: list[float], decimals: int, depth: int) -> list[float]:
    """Cut-offs at which the outcome changes so abruptly that the nearest round one will not do."""
    if not depth or len(distinct) < 2:
        return []
    below = np.cumsum(counts, axis=1)[:, :-1]
    fit = log_likelihood(*below) + log_likelihood(*(counts.sum(axis=1, keepdims=True) - below))
    best = int(fit.argmax())
    offered = np.searchsorted(distinct, [cut for cut in cuts if distinct[0] < cut <= distinct[-1]]) - 1
    found = []
    if fit[best] > fit[offered].max(initial=fit.min()) + SHARP_GAIN:
        cut = roundest(float(distinct[best]), float(distinct[best + 1]), decimals)
        found = [] if cut is None else [cut]
    for side in (slice(best + 1), slice(best + 1, None)):
        found += _sharp_cuts(distinct[side], counts[:, side], cuts, decimals, depth - 1)
    return found


def log_likelihood(negatives: Floats, positives: Floats) -> Floats:
    """Of each group of patients, at the group's own risk."""
    patients = negatives + positives
    return xlogy(negatives, negatives) + xlogy(positives, positives) - xlogy(patients, patients)


def normal_scores(counts: Floats) -> Floats:
    """Where the middle of each bin would lie in a standard normal distribution."""
    return ndtri((np.cumsum(counts) - counts / 2) / counts.sum())


def _level_groups(column: Column, levels: Ints) -> tuple[tuple[str, ...], ...]:
    counts = np.bincount(levels, minlength=len(column.levels))
    if column.ordered:
        # A level that nobody had joins its neighbour below.
        rank = np.maximum(np.cumsum(counts > 0) - 1, 0)
        bin_ = rank * min(rank[-1] + 1, MISSING) // (rank[-1] + 1)
    else:
        commonest = np.argsort(-counts, kind="stable")[: MISSING - 1]
        common = np.sort(commonest[counts[commonest] >= RARE_LEVEL])
        bin_ = np.where(counts > 0, len(common), -1)  # a level that nobody had counts as missing
        bin_[common] = np.arange(len(common))
    return tuple(tuple(column.levels[level] for level in np.flatnonzero(bin_ == g)) for g in range(bin_.max() + 1))
