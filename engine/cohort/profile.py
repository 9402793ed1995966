"""A column's histogram and missing count, by outcome."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from engine.model.arrays import Flags, Floats, Ints
from engine.model.table import Column

_MOST_BINS = 12


@dataclass(frozen=True)
class Profile:
    """Counts for each bin, and of blanks. Until an outcome is chosen, every row's is unknown."""

    labels: tuple[str, ...]
    negative: tuple[int, ...]
    positive: tuple[int, ...]
    unknown: tuple[int, ...]
    missing_negative: int
    missing_positive: int
    missing_unknown: int

    @property
    def totals(self) -> tuple[int, ...]:
        return tuple(map(sum, zip(self.negative, self.positive, self.unknown, strict=True)))

    @property
    def missing(self) -> int:
        return self.missing_negative + self.missing_positive + self.missing_unknown


def column_profile(column: Column, known: Flags | None = None, positive: Flags | None = None) -> Profile:
    present = ~np.isnan(column.values)
    values = column.values[present]
    own, labels = _level_bins(column, values) if column.levels else _number_bins(column, values)
    bins = np.full(len(present), len(labels))
    bins[present] = own
    outcome = 2 if known is None or positive is None else np.where(known, positive, 2)
    counts = np.bincount(3 * bins + outcome, minlength=3 * len(labels) + 3).reshape(-1, 3)
    negatives, positives, unknowns = map(tuple, counts[:-1].T.tolist())
    return Profile(labels, negatives, positives, unknowns, *counts[-1].tolist())


def _level_bins(column: Column, values: Floats) -> tuple[Ints, tuple[str, ...]]:
    codes = values.astype(np.int64)
    if len(column.levels) <= _MOST_BINS:
        return codes, column.levels
    commonest = np.sort(np.argsort(-np.bincount(codes, minlength=len(column.levels)), kind="stable")[: _MOST_BINS - 1])
    place = np.full(len(column.levels), len(commonest))
    place[commonest] = np.arange(len(commonest))
    return place[codes], (*(column.levels[code] for code in commonest), "others")


def _number_bins(column: Column, values: Floats) -> tuple[Ints, tuple[str, ...]]:
    distinct = np.unique(values)
    if len(distinct) <= _MOST_BINS:
        return np.searchsorted(distinct, values), tuple(map(column.label, distinct))
    # The outer bins are open, so that one extreme result does not squeeze the rest into a single bar.
    low, high = np.quantile(values[:: len(values) // 20_000 + 1], (0.01, 0.99))
    if high <= low:
        low, high = distinct[0], distinct[-1]
    rough = max((high - low) / _MOST_BINS, 10.0**-column.decimals)
    power = 10 ** np.floor(np.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    first = np.floor(low / step) + 1
    edges = [float(f"{edge * step:.12g}") for edge in np.arange(first, max(np.ceil(high / step), first + 1))]
    names = [column.label(edge) for edge in edges]
    labels = (f"< {names[0]}", *(f"{start} to < {end}" for start, end in pairwise(names)), f"≥ {names[-1]}")
    return np.searchsorted(edges, values, side="right"), labels
