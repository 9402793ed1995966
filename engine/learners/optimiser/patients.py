"""The binned patients that the searches work on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from engine.learners.optimiser.bins import WIDTH, Binning, binning_of
from engine.model.arrays import Floats, Ints
from engine.model.cohort import Cohort
from engine.model.messages import Progress
from engine.model.study import Study

MOST_OF_AN_OUTCOME = 15_000  # ample for a protocol that fits on one page
QUICK_ROWS = 2500  # in a thinned sample, or half the real patients if that is more


@dataclass(frozen=True, eq=False)
class Patients:
    """Each row stands for a share of the patients, part of it negative and part positive. All shares sum to 1."""

    binnings: tuple[Binning, ...]
    bins: Ints  # by [test, row]
    shares: Floats  # by [is positive, row]
    patients: int  # how many real ones it rests on…
    rarer: int  # …and how many of those have the rarer outcome

    def __len__(self) -> int:
        return self.shares.shape[1]

    @cached_property
    def weight(self) -> Floats:
        return self.shares.sum(axis=0)

    @cached_property
    def _cells(self) -> Ints:
        return np.ascontiguousarray(self.bins.T) + WIDTH * np.arange(len(self.binnings))

    @cached_property
    def counts(self) -> Floats:
        """Patients by [is positive, test, bin]."""
        return self.patients * np.array([[np.bincount(row, side, WIDTH) for row in self.bins] for side in self.shares])

    def tally(self, amounts: Floats, rows: Ints | None = None) -> Floats:
        """Sum amounts by [kind, one of these rows] into totals by [kind, test, bin]."""
        cells, tests = (self._cells if rows is None else self._cells.take(rows, axis=0)).ravel(), len(self.binnings)
        totals = [np.bincount(cells, kind.repeat(tests), tests * WIDTH) for kind in amounts]
        return np.array(totals, dtype=float).reshape(len(amounts), tests, WIDTH)

    @cached_property
    def thinning(self) -> Floats:
        """For a quick look at fewer rows: how many like itself each row stands for, or 0 if it is left out.

        Both outcomes are kept equally well, and rows are taken at even steps of risk.
        """
        importance = (self.shares / self.shares.sum(axis=1, keepdims=True)).mean(axis=0)
        chance = np.minimum(importance * max(QUICK_ROWS, self.patients / 2), 1)
        by_risk = np.argsort(self.shares[1] / self.weight, kind="stable")
        kept = by_risk[np.diff(np.floor(np.cumsum(chance[by_risk])), prepend=0) > 0]
        thinning = np.zeros(len(self))
        thinning[kept] = 1 / chance[kept]
        return thinning

    def thinned(self) -> Self:
        rows = np.flatnonzero(self.thinning)
        shares = self.shares.take(rows, axis=1) * self.thinning[rows]
        return replace(self, bins=self.bins.take(rows, axis=1), shares=shares / shares.sum())

    def only(self, tests: Ints) -> Self:
        return replace(self, binnings=tuple(self.binnings[test] for test in tests), bins=self.bins[tests])


def draw(cohort: Cohort, seed: int, most: int = MOST_OF_AN_OUTCOME) -> tuple[Cohort, Floats]:
    """At most so many patients of each outcome, and the share of the cohort that one of each outcome stands for."""
    rng = np.random.default_rng(seed)
    sides = [np.flatnonzero(cohort.positive == outcome) for outcome in (False, True)]
    kept = [side if len(side) <= most else rng.choice(side, most, replace=False) for side in sides]
    stands_for = np.array([len(side) / max(len(part), 1) for side, part in zip(sides, kept, strict=True)])
    return cohort.take(np.sort(np.concatenate(kept))), stands_for / len(cohort)


def binned_patients(cohort: Cohort, stands_for: Floats, study: Study, progress: Progress) -> Patients:
    """The patients as they are, with the tests that vary among them."""
    binnings, bins = [], []
    for position, column in enumerate(cohort.tests):
        progress("Binning the results", position / len(cohort.tests))
        if binning := binning_of(column, cohort.positive, study.cuts.get(column.name, ())):
            binnings.append(binning)
            bins.append(binning.bin_())
    shares = np.stack([~cohort.positive, cohort.positive]) * stands_for[:, None]
    table = np.array(bins, dtype=np.uint8).reshape(-1, len(cohort))
    return Patients(tuple(binnings), table, shares, len(cohort), min(cohort.positives, len(cohort) - cohort.positives))
