"""From a cohort to the binned patients that the searches work on, and what is kept of them between runs."""

import hashlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from threading import Lock
from typing import Any, Self, TypeVar

import numpy as np

from engine.learners.binning import Binning, round_cuts
from engine.learners.optimiser.settings import SETTINGS
from engine.learners.training import effective_counts, persons, row_weights
from engine.model.arrays import Flags, Floats, Ints
from engine.model.cohort import Cohort
from engine.model.costs import REFER, Differential
from engine.model.messages import Progress
from engine.model.protocol import Bands, Protocol
from engine.model.study import Study
from engine.model.table import Column
from engine.protocols.assembly import without_rare_values
from engine.validation.cross import by_content

# What was learned from the patients alone is kept, so that new costs or prices need only new searches.

Parts = TypeVar("Parts", bound=tuple[Any, ...])

_kept: dict[Hashable, tuple[Any, int]] = {}  # with its size; the least recently used first
_lock = Lock()


def digest(description: object, *arrays: np.ndarray) -> bytes:
    """A hash of a description and of these arrays' shapes and contents, as a key for `remembered`."""
    content = hashlib.sha256(repr((description, [array.shape for array in arrays])).encode())
    for array in arrays:
        content.update(np.ascontiguousarray(array).data)
    return content.digest()


def remembered(key: Hashable, work_out: Callable[[], Parts]) -> Parts:
    """What `work_out` gives, or gave earlier under this key.

    The key must cover all that the result depends on. Its arrays become read-only.
    """
    with _lock:
        if key in _kept:
            _kept[key] = _kept.pop(key)
            return _kept[key][0]
    parts = work_out()
    arrays = [part for part in parts if isinstance(part, np.ndarray)]
    for array in arrays:
        array.flags.writeable = False
    with _lock:
        _kept[key] = parts, sum(array.nbytes for array in arrays) + 50_000  # with an allowance for all else
        while sum(size for _, size in _kept.values()) > SETTINGS.cache_bytes:
            del _kept[next(iter(_kept))]
    return parts


def forget() -> None:
    """Empty what `remembered` has kept."""
    with _lock:
        _kept.clear()


# The binned patients that the searches work on.

MISSING = 39  # the bin of a missing result; all others are lower
WIDTH = MISSING + 1
UNDECIDED = -1


def contrasted(diagnoses: int) -> range:
    """Of so many diagnoses, those that are each set against the rest. Of two, the second says all."""
    return range(diagnoses == 2, diagnoses)


def against_rest(counts: Floats, diagnosis: int) -> Floats:
    """Counts by [diagnosis, ...] as counts by [has this one, ...]."""
    return np.stack([np.delete(counts, diagnosis, axis=0).sum(axis=0), counts[diagnosis]])


def rounded(amounts: Floats) -> Floats:
    """The amounts without their last digits, which differ between processors.

    All that is compared goes through this.
    """
    return amounts.round(10)


@dataclass(frozen=True, eq=False)
class RedFlags:
    """What the opening rounds make of each row."""

    verdict: Ints  # or UNDECIDED
    rounds: Ints  # how many of them were ordered
    forbidden: Flags  # by [verdict, row]


@dataclass(frozen=True, eq=False)
class Patients:
    """Each row stands for a share of the patients, divided among the diagnoses."""

    binnings: tuple[Binning, ...]
    bins: Ints  # by [test, row]
    shares: Floats  # by [diagnosis, row]
    sizes: tuple[float, ...]  # how many independent real patients it rests on, by [diagnosis]
    differential: Differential
    flags: RedFlags | None = None

    def __len__(self) -> int:
        return self.shares.shape[1]

    @property
    def size(self) -> float:
        return sum(self.sizes)

    @property
    def cases(self) -> float:
        """The patients who do not have the commonest diagnosis."""
        return sum(sorted(self.sizes)[:-1])

    @cached_property
    def weight(self) -> Floats:
        return self.shares.sum(axis=0)

    @cached_property
    def missing(self) -> tuple[Flags | None, ...]:
        """By test; None if every row has its result."""
        return tuple(lacks if lacks.any() else None for lacks in self.bins == MISSING)

    @cached_property
    def counts(self) -> Floats:
        """Patients by [diagnosis, test, bin]."""
        totals = [[np.bincount(row, side, WIDTH) for row in self.bins] for side in self.shares]
        return self.size * np.array(totals).reshape(len(totals), -1, WIDTH)

    @cached_property
    def thinning(self) -> Floats:
        """For a quick look at fewer rows: how many like itself each row stands for, or 0 if it is left out.

        All diagnoses are kept equally well, and rows are taken at even steps of risk.
        """
        rows = max(SETTINGS.quick_rows, min(2 * self.cases, 2 * SETTINGS.quick_rows))
        if len(self) <= rows:
            return np.ones(len(self))
        importance = (self.shares / np.maximum(self.shares.sum(axis=1, keepdims=True), 1e-12)).mean(axis=0)
        chance = np.minimum(importance * rows, 1)
        grades = (self.shares * np.arange(len(self.shares))[:, None]).sum(axis=0)
        by_risk = np.lexsort((grades / np.maximum(self.weight, 1e-300), self.shares.argmax(axis=0)))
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
        flags = self.flags
        flags = flags and RedFlags(flags.verdict[rows], flags.rounds[rows], flags.forbidden[:, rows])
        return replace(self, bins=self.bins.take(rows, axis=1), shares=self.shares.take(rows, axis=1), flags=flags)

    def withheld(self, verdict: Ints) -> Ints:
        """Each row's verdict, or a referral where a red flag forbids it."""
        return np.where(self.flags.forbidden[verdict, np.arange(len(self))], REFER, verdict) if self.flags else verdict

    def only(self, tests: Ints) -> Self:
        return replace(self, binnings=tuple(self.binnings[test] for test in tests), bins=self.bins[tests])


# From a cohort to binned patients.


@dataclass(frozen=True, eq=False)
class Training:
    """The real patients, as the risk model learns from them."""

    cohort: Cohort  # as drawn, with its tests in the order of content
    real: Patients
    counts: Floats  # by [diagnosis, row]: the independent patients that a row is worth
    stands_for: Floats  # by [diagnosis]: the share of the whole cohort that one such patient stands for
    seed: int
    key: bytes  # equal for equal content


def prepared(cohort: Cohort, study: Study, progress: Progress) -> Training:
    """The cohort's patients, drawn and binned. They keep the tests that vary among them."""
    whole = cohort.totals(row_weights(cohort)) / row_weights(cohort).sum()
    drawn = draw(cohort, study.seed, SETTINGS.most_rows // len(whole))
    drawn = replace(drawn, tests=by_content(drawn.tests, drawn.diagnosis))
    sizes, counts = effective_counts(drawn)
    stands_for = whole / np.maximum(sizes, 1e-300)
    tests = drawn.tests
    described = [(test.name, test.kind, test.levels, test.ordered, test.decimals) for test in tests]
    key = digest(
        (described, sorted(study.cuts.items()), study.seed, SETTINGS),
        *(counts, stands_for, persons(drawn), *(test.values for test in tests)),
    )

    def binned() -> tuple[list[tuple[str, Bands]], Ints]:
        found, rows = [], []
        for position, column in enumerate(tests):
            progress("Binning the results", position / len(tests))
            if bins := bins_of(column, drawn, counts, study.cuts.get(column.name, ())):
                found.append((column.name, bins))
                placed = bins.place(column)
                rows.append(np.where(placed == bins.count, MISSING, placed).astype(np.uint8))
        return found, np.array(rows, dtype=np.uint8).reshape(-1, len(drawn))

    found, table = remembered(("bins", key), binned)
    binnings = tuple(Binning(drawn.columns[name].measure, bins) for name, bins in found)
    real = Patients(binnings, table, counts * stands_for[:, None], sizes, cohort.differential)
    return Training(drawn, real, counts, stands_for, study.seed, key)


def draw(cohort: Cohort, seed: int, most: int) -> Cohort:
    """At most so many rows of each diagnosis."""
    rng = np.random.default_rng(seed)
    sides = [np.flatnonzero(cohort.diagnosis == at) for at in range(len(cohort.differential.diagnoses))]
    kept = [side if len(side) <= most else rng.choice(side, most, replace=False) for side in sides]
    return cohort.take(np.sort(np.concatenate(kept)))


def bins_of(column: Column, cohort: Cohort, counts: Floats, given_cuts: tuple[float, ...] = ()) -> Bands | None:
    """A test's bins, or None if it cannot tell any two of these patients apart."""
    known = ~np.isnan(column.values)
    values = column.values[known]
    if not len(values) or values.min() == values.max():
        return None
    if column.kind != "number":
        bins = Bands(groups=_level_groups(column, cohort, values.astype(np.intp)))
    elif given_cuts:
        cuts = sorted({float(cut) for cut in given_cuts if values.min() < cut <= values.max()})
        bins = Bands(cuts=tuple(cuts[:: len(cuts) // MISSING + 1]))
    else:
        counts = counts.compress(known, axis=1)
        cases = np.sort(counts.sum(axis=1))[:-1].sum()
        quantiles = np.round(SETTINGS.quantiles_a_root * np.cbrt(cases), 6)
        quantiles = np.clip(quantiles, SETTINGS.fewest_quantiles, SETTINGS.most_quantiles)
        bins = Bands(cuts=round_cuts(values, counts, column.decimals, int(quantiles)))
    return bins if bins.count > 1 else None


def _level_groups(column: Column, cohort: Cohort, levels: Ints) -> tuple[tuple[str, ...], ...]:
    counts = np.bincount(levels, minlength=len(column.levels))
    if column.ordered:
        # A level that nobody had joins its neighbour below.
        rank = np.maximum(np.cumsum(counts > 0) - 1, 0)
        group = rank * min(rank[-1] + 1, MISSING) // (rank[-1] + 1)
    else:
        # A level that a protocol may not name counts as missing. Of very many others, the rarest share a bin.
        named = without_rare_values(Protocol("", (column.measure,), ()), cohort).measure(column.name).levels
        counts[np.isin(column.levels, named, invert=True)] = 0
        commonest = np.argsort(-counts, kind="stable")[: MISSING - 1]
        common = np.sort(commonest[counts[commonest] > 0])
        group = np.where(counts > 0, len(common), -1)
        group[common] = np.arange(len(common))
    return tuple(tuple(column.levels[level] for level in np.flatnonzero(group == g)) for g in range(group.max() + 1))
