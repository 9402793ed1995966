"""Cutting a test's results into bins, by entropy and at round numbers."""

import math
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache, reduce
from itertools import groupby, pairwise
from typing import Self, TypeVar

import numpy as np

from engine.learners.training import effective_size
from engine.model.arrays import Floats, Ints, by_distinct
from engine.model.cohort import Cohort
from engine.model.messages import Progress
from engine.model.protocol import Bands
from engine.model.study import Study
from engine.model.table import Column, Measure, number_text

# A test's results as bins. A protocol's bands are unions of bins.

Value = TypeVar("Value")


@dataclass(frozen=True, eq=False)
class Binning:
    measure: Measure
    bins: Bands

    @property
    def name(self) -> str:
        return self.measure.name

    @property
    def size(self) -> int:
        return self.bins.count

    @property
    def ordered(self) -> bool:
        return self.measure.kind == "number" or self.measure.ordered

    @property
    def is_directed(self) -> bool:
        """Whether it is given which results are the worse."""
        return self.ordered and self.measure.direction not in (None, "any")

    def by_risk(self, counts: Floats) -> Ints:
        """The bins from the lowest risk to the highest, given patients by [diagnosis, bin]. Later ones are worse."""
        known = counts[:, : self.size]
        sizes, grades = known.sum(axis=0), (known * np.arange(len(known))[:, None]).sum(axis=0)
        usual = grades.sum() / (sizes.sum() or 1.0)
        return np.argsort(np.round((grades + usual) / (sizes + 1), 9), kind="stable")

    def merged(self, by_bin: dict[int, Value]) -> tuple[Bands, tuple[Value, ...]]:
        """The fewest bands that give each of these bins its value, and the value of each band."""
        runs = [(value, list(run)) for value, run in groupby(by_bin, by_bin.__getitem__)]
        if not self.ordered:
            runs = [(value, [b for b in by_bin if by_bin[b] == value]) for value in dict.fromkeys(by_bin.values())]
        values = tuple(value for value, _ in runs)
        if not self.bins.groups:
            return Bands(cuts=tuple(self.bins.cuts[run[0] - 1] for _, run in runs[1:])), values
        groups = ({level for band in run for level in self.bins.groups[band]} for _, run in runs)
        return Bands(groups=tuple(tuple(filter(group.__contains__, self.measure.levels)) for group in groups)), values

    @cached_property
    def digits(self) -> Floats:
        """How hard each boundary between two bins is to remember: 1 for 100 or 0.3, 1.5 for 150, 2 for 120."""
        texts = [number_text(abs(cut)).replace(".", "").strip("0") or "0" for cut in self.bins.cuts]
        digits = np.array([len(text) - text.endswith("5") / 2 for text in texts] or [1.0] * (self.size - 1)).clip(1)
        return digits - digits.min() + 1


def log_likelihood(counts: Floats) -> Floats:
    """Of groups of patients by [diagnosis, ...], each at its own risks: its entropy times its size, negated."""
    *parts, whole = (count * np.log(np.maximum(count, 1e-300)) for count in (*counts, reduce(np.add, counts)))
    likelihood: Floats = reduce(np.add, parts) - whole
    return likelihood


# Cut-offs that are round, and so printable, before anything is scored.

SHARP_GAIN = 2.0  # the log likelihood that a cut-off must gain over the best round one to be offered too


@lru_cache(maxsize=50_000)  # the folds, and tests on one scale, meet the same pairs of results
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
    """The roundest cut-off between each two quantiles, given each row's weight by [diagnosis, row].

    All diagnoses weigh alike, so a rare one is finely binned.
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
    fit = np.round(log_likelihood(below) + log_likelihood(running[:, -1:] - below), 6)
    best = int(fit.argmax())
    offered = np.searchsorted(distinct, [cut for cut in cuts if distinct[0] < cut <= distinct[-1]]) - 1
    found = []
    if fit[best] > fit[offered].max(initial=fit.min()) + SHARP_GAIN:
        cut = roundest(float(distinct[best]), float(distinct[best + 1]), decimals)
        found = [] if cut is None else [cut]
    for side in (slice(best + 1), slice(best + 1, None)):
        found += _sharp_cuts(distinct[side], counts[:, side], cuts, decimals, depth - 1)
    return found


# Bands by entropy, for the layer method and the threshold tree.

KEPT_AS_IS = 10  # distinct values
MOST_BANDS = 4
LEAST_BAND_SHARE = 0.05
MOST_CANDIDATES = 1000
MOST_GROUPS = 50


@dataclass(frozen=True, eq=False)
class Outcomes:
    diagnosis: Ints
    width: int  # the number of diagnoses
    weight: Floats | None
    worth: float  # the independent patients for each that the weights count

    @classmethod
    def of(cls, cohort: Cohort) -> Self:
        worth = 1.0 if cohort.weight is None else min(effective_size(cohort) / cohort.weight.sum(), 1)
        return cls(cohort.diagnosis, len(cohort.differential.diagnoses), cohort.weight, worth)

    def counts(self, cells: Ints, count: int, patients: Ints | slice = slice(None)) -> Floats:
        """These patients by [cell, diagnosis], given the cell of each."""
        weight = None if self.weight is None else self.weight[patients]
        counts = np.bincount(self.width * cells.astype(np.int32) + self.diagnosis[patients], weight, self.width * count)
        table = counts.reshape(-1, self.width).astype(float)
        return table if weight is None else table.round(9)

    def among(self, patients: Ints) -> Self:
        weight = None if self.weight is None else self.weight[patients]
        return replace(self, diagnosis=self.diagnosis[patients], weight=weight)


@dataclass(frozen=True, eq=False)
class Binned(Binning):
    """A test with every patient's bin."""

    placed: Ints

    def counts(self, outcomes: Outcomes, patients: Ints | slice = slice(None)) -> Floats:
        """Patients by [bin, diagnosis], the missing bin last."""
        return outcomes.counts(self.placed[patients], self.size + 1, patients)


def finely_binned(cohort: Cohort, study: Study, progress: Progress) -> list[Binned]:
    """Each test at the finest bands that may be used: the user's own, or one for each distinct result."""
    binned = []
    for position, column in enumerate(cohort.tests):
        progress("Binning the results", position / len(cohort.tests))
        if column.kind != "number":
            bins = _level_bands(column)
        else:
            bins = Bands(cuts=study.cuts.get(column.name) or _candidate_cuts(column))
        binned.append(Binned(column.measure, bins, _placed(column, bins)))
    return binned


def _placed(column: Column, bins: Bands) -> Ints:
    if bins.groups:
        return bins.place(column).astype(np.int16)
    return by_distinct(lambda some: bins.place(Column(name="", values=some)).astype(np.int16), column.values)


def _level_bands(column: Column) -> Bands:
    """A band for each level; of very many that have no order, the rarest share one."""
    if len(column.levels) <= MOST_GROUPS or column.ordered:
        return Bands(groups=tuple((level,) for level in column.levels))
    counts = np.bincount(column.values[~np.isnan(column.values)].astype(np.intp), minlength=len(column.levels))
    by_count = np.argsort(-counts, kind="stable")
    common, rare = np.sort(by_count[: MOST_GROUPS - 1]), np.sort(by_count[MOST_GROUPS - 1 :])
    return Bands(groups=(*((column.levels[level],) for level in common), tuple(column.levels[i] for i in rare)))


def _candidate_cuts(column: Column) -> tuple[float, ...]:
    known = np.sort(column.values[~np.isnan(column.values)])
    rounded = np.round(known, column.decimals)
    cuts = np.append(rounded[:1], rounded[1:][rounded[1:] != rounded[:-1]])
    if len(cuts) > MOST_CANDIDATES:
        cuts = np.unique(rounded[np.linspace(0, len(known) - 1, MOST_CANDIDATES).astype(np.intp)])
    return tuple(cuts[cuts > known[0]].tolist()) if len(known) else ()


def entropy(counts: Floats) -> Floats:
    """The entropy of the outcome in bits, times the number of patients, for counts by [..., diagnosis]."""
    return -log_likelihood(np.moveaxis(counts, -1, 0)) / np.log(2)


def _sizes(counts: Floats) -> Floats:
    """Sums over the diagnoses. NumPy's own is slow along so short an axis."""
    sizes: Floats = reduce(np.add, (counts[..., at] for at in range(counts.shape[-1])))
    return sizes


def best_split(counts: Floats, least: float) -> tuple[float, int]:
    """The entropy removed by the best cut of these bands, and how many lie below it. Each side keeps `least`."""
    occupied = np.flatnonzero(_sizes(counts))
    running = counts[occupied].cumsum(axis=0)
    sizes = _sizes(running)
    allowed = np.flatnonzero(np.minimum(sizes, sizes[-1:] - sizes) >= max(least, 1) - 1e-9)
    if not len(allowed):
        return 0.0, 0
    below, total = running[allowed], running[-1]
    bits = entropy(np.concatenate([below, total - below, running[-1:]]))
    removed = np.round(bits[-1] - bits[: len(below)] - bits[len(below) : -1], 7)
    return float(removed.max()), int(occupied[allowed[removed.argmax()]]) + 1


def coarsened(fine: Binned, outcomes: Outcomes, most: int = MOST_BANDS) -> Binned:
    """A number with many distinct values, cut by entropy into at most so many bands. Any other test stays as it is."""
    if fine.bins.groups or fine.size <= KEPT_AS_IS:
        return fine
    counts = fine.counts(outcomes)
    least, counts = LEAST_BAND_SHARE * counts.sum(), counts[:-1]
    bounds = [0, len(counts)]
    split = cache(lambda low, high: best_split(counts[low:high], least))
    while len(bounds) <= most:
        splits = [split(*band) for band in pairwise(bounds)]
        best = max(range(len(splits)), key=lambda band: splits[band][0])
        if splits[best][0] <= 0:
            break
        bounds.insert(best + 1, bounds[best] + splits[best][1])
    band_of = np.searchsorted(bounds[1:], np.arange(len(counts) + 1), side="right").astype(np.int16)
    return Binned(
        fine.measure, Bands(cuts=tuple(fine.bins.cuts[b - 1] for b in bounds[1:-1])), band_of.take(fine.placed)
    )
