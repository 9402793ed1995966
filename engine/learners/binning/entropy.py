"""Cutting a test's results into bands by entropy, for the layer method and the threshold tree."""

from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Self

import numpy as np

from engine.learners.binning.bins import Binning
from engine.learners.weights import effective_size
from engine.model.arrays import Floats, Ints
from engine.model.cohort import Cohort
from engine.model.messages import Progress
from engine.model.protocol import Bands
from engine.model.study import Study
from engine.model.table import Column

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
        counts = np.bincount(self.width * cells.astype(np.intp) + self.diagnosis[patients], weight, self.width * count)
        return counts.reshape(-1, self.width).astype(float).round(9)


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
        binned.append(Binned(column.measure, bins, bins.place(column).astype(np.int16)))
    return binned


def _level_bands(column: Column) -> Bands:
    """A band for each level; of very many that have no order, the rarest share one."""
    counts = np.bincount(column.values[~np.isnan(column.values)].astype(np.intp), minlength=len(column.levels))
    if len(counts) <= MOST_GROUPS or column.ordered:
        return Bands(groups=tuple((level,) for level in column.levels))
    by_count = np.argsort(-counts, kind="stable")
    common, rare = np.sort(by_count[: MOST_GROUPS - 1]), np.sort(by_count[MOST_GROUPS - 1 :])
    return Bands(groups=(*((column.levels[level],) for level in common), tuple(column.levels[i] for i in rare)))


def _candidate_cuts(column: Column) -> tuple[float, ...]:
    known = np.sort(column.values[~np.isnan(column.values)])
    rounded = np.round(known, column.decimals)
    cuts = np.unique(rounded)
    if len(cuts) > MOST_CANDIDATES:
        cuts = np.unique(rounded[np.linspace(0, len(known) - 1, MOST_CANDIDATES).astype(np.intp)])
    return tuple(cuts[cuts > known[0]].tolist()) if len(known) else ()


def entropy(counts: Floats) -> Floats:
    """The entropy of the outcome in bits, times the number of patients, for counts by [..., diagnosis]."""
    parts, whole = (count * np.log(np.maximum(count, 1e-300)) for count in (counts, _sizes(counts)))
    bits: Floats = (whole - _sizes(parts)) / np.log(2)
    return bits


def _sizes(counts: Floats) -> Floats:
    """Sums over the diagnoses. NumPy's own is slow along so short an axis."""
    sizes: Floats = reduce(np.add, np.moveaxis(counts, -1, 0))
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
    removed = np.round(entropy(total) - entropy(below) - entropy(total - below), 7)
    return float(removed.max()), int(occupied[allowed[removed.argmax()]]) + 1


def coarsened(fine: Binned, outcomes: Outcomes, most: int = MOST_BANDS) -> Binned:
    """A number with many distinct values, cut by entropy into at most so many bands. Any other test stays as it is."""
    if fine.bins.groups or fine.size <= KEPT_AS_IS:
        return fine
    counts = fine.counts(outcomes)
    least, counts = LEAST_BAND_SHARE * counts.sum(), counts[:-1]
    bounds = [0, len(counts)]
    while len(bounds) <= most:
        splits = [best_split(counts[a:b], least) for a, b in pairwise(bounds)]
        best = max(range(len(splits)), key=lambda band: splits[band][0])
        if splits[best][0] <= 0:
            break
        bounds.insert(best + 1, bounds[best] + splits[best][1])
    band_of = np.searchsorted(bounds[1:], np.arange(len(counts) + 1), side="right").astype(np.int16)
    return Binned(fine.measure, Bands(cuts=tuple(fine.bins.cuts[b - 1] for b in bounds[1:-1])), band_of[fine.placed])
