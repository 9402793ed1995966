"""The binned patients that the searches work on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from engine.learners.binning.bins import Binning
from engine.learners.optimiser.settings import SETTINGS
from engine.model.arrays import Flags, Floats, Ints

MISSING = 39  # the bin of a missing result; all others are lower
WIDTH = MISSING + 1
UNDECIDED = -1


def rounded(amounts: Floats) -> Floats:
    """Without the last digits, which differ between processors. All that is compared goes through this."""
    return amounts.round(10)


@dataclass(frozen=True, eq=False)
class RedFlags:
    """What the opening rounds make of each row."""

    verdict: Ints  # or UNDECIDED
    rounds: Ints  # how many of them were ordered
    never_out: Flags


@dataclass(frozen=True, eq=False)
class Patients:
    """Each row stands for a share of the patients, part of it negative and part positive."""

    binnings: tuple[Binning, ...]
    bins: Ints  # by [test, row]
    shares: Floats  # by [is positive, row]
    sizes: tuple[float, float]  # how many independent real patients it rests on, by [is positive]
    flags: RedFlags | None = None

    def __len__(self) -> int:
        return self.shares.shape[1]

    @property
    def size(self) -> float:
        return sum(self.sizes)

    @property
    def cases(self) -> float:
        """The patients with the rarer outcome."""
        return min(self.sizes)

    @cached_property
    def weight(self) -> Floats:
        return self.shares.sum(axis=0)

    @cached_property
    def missing(self) -> tuple[Flags | None, ...]:
        """By test; None if every row has its result."""
        return tuple(lacks if lacks.any() else None for lacks in self.bins == MISSING)

    @cached_property
    def counts(self) -> Floats:
        """Patients by [is positive, test, bin]."""
        totals = [[np.bincount(row, side, WIDTH) for row in self.bins] for side in self.shares]
        return self.size * np.array(totals).reshape(2, -1, WIDTH)

    @cached_property
    def thinning(self) -> Floats:
        """For a quick look at fewer rows: how many like itself each row stands for, or 0 if it is left out.

        Both outcomes are kept equally well, and rows are taken at even steps of risk.
        """
        rows = max(SETTINGS.quick_rows, min(2 * self.cases, 2 * SETTINGS.quick_rows))
        if len(self) <= rows:
            return np.ones(len(self))
        importance = (self.shares / np.maximum(self.shares.sum(axis=1, keepdims=True), 1e-12)).mean(axis=0)
        chance = np.minimum(importance * rows, 1)
        by_risk = np.argsort(self.shares[1] / np.maximum(self.weight, 1e-300), kind="stable")
        kept = by_risk[np.diff(np.floor(np.cumsum(chance[by_risk]) + 0.5), prepend=0) > 0]
        thinning = np.zeros(len(self))
        thinning[kept] = 1 / chance[kept]
        return thinning

    def thinned(self) -> Self:
        rows = np.flatnonzero(self.thinning)
        shares = self.shares.take(rows, axis=1) * self.thinning[rows]
        return replace(self.take(rows), shares=shares * (self.weight.sum() / shares.sum()))

    def undecided(self) -> Self:
        """Those whom no red flag decides. Their shares sum to less than 1."""
        return self.take(np.flatnonzero(self.flags.verdict == UNDECIDED)) if self.flags else self

    def take(self, rows: Ints) -> Self:
        flags = self.flags and RedFlags(self.flags.verdict[rows], self.flags.rounds[rows], self.flags.never_out[rows])
        return replace(self, bins=self.bins.take(rows, axis=1), shares=self.shares.take(rows, axis=1), flags=flags)

    def only(self, tests: Ints) -> Self:
        return replace(self, binnings=tuple(self.binnings[test] for test in tests), bins=self.bins[tests])
