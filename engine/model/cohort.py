"""The patients and tests that a study analyses."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from engine.model.arrays import Flags, Floats, Ints
from engine.model.costs import TWO_SIDES, Differential
from engine.model.messages import Notice, Progress, no_progress, watched
from engine.model.metrics import outcome_scales
from engine.model.protocol import Safeguards
from engine.model.table import Column, Measure
from engine.model.tariff import Tariff

FEWEST_SHOWN = 5  # no smaller group of patients, nor a value of theirs, enters a file that may be shared


def count_people(among: Flags, person: Ints | None) -> int:
    """How many different patients the marked rows are of."""
    return int(among.sum()) if person is None else len(np.unique(person[among]))


def pool_small_groups(group: Ints, person: Ints | None) -> Ints:
    """Each row's group in a file that may be shared, given its true one as a number from 0.

    The groups that are too small are joined, with the next smallest if they are still too few, and take the number of
    the largest among them. The groups still add up to the whole, so no subtraction brings a small one back.
    """
    numbers, sizes = np.unique(group, return_counts=True)
    if person is not None:
        sizes = np.unique(np.unique(np.c_[group, person], axis=0)[:, 0], return_counts=True)[1]
    by_size, pooled = numbers[np.argsort(sizes, kind="stable")], int((sizes < FEWEST_SHOWN).sum())
    if not pooled:
        return group
    if count_people(np.isin(group, by_size[:pooled]), person) < FEWEST_SHOWN:
        pooled = min(pooled + 1, len(by_size))
    return np.where(np.isin(group, by_size[:pooled]), by_size[pooled - 1], group)


def pool_rare(cases: Sequence[Sequence[float]], illnesses: range, pooled: Iterable[int] = ()) -> tuple[int, ...]:
    """The illnesses that count as one in a file that may be shared, given the patients by [group, diagnosis].

    They are those `pooled` already, those of which any group has too few, and the next rarest while that is still so.
    """
    counts = np.round(cases)

    def is_rare(members: list[int]) -> bool:
        return any(0 < count < FEWEST_SHOWN for count in counts[:, members].sum(axis=1))

    pool = [at for at in illnesses if at in pooled or is_rare([at])]
    for at in sorted(set(illnesses) - set(pool), key=lambda at: counts[:, at].sum()):
        pool += [at] * is_rare(pool)
    return tuple(sorted(pool)) if len(pool) > 1 else ()


def round_edges(edges: Sequence[float] | Floats | Ints, total: int) -> Ints:
    """Places in a row of `total` patients, rounded so that any two are equal or at least FEWEST_SHOWN apart.

    This is for groups that lie within one another, as layers do, whose differences no pooling would hide.
    """
    rounded = FEWEST_SHOWN * np.floor(np.asarray(edges) / FEWEST_SHOWN + 0.5).astype(np.int64)
    return np.where((rounded > max(total - FEWEST_SHOWN, 0)) | (np.asarray(edges) == total), total, rounded)


def round_counts(counts: Sequence[int] | Ints) -> list[int]:
    """Counts that make up a whole, rounded by `round_edges` so that they still do."""
    edges = np.cumsum(counts)
    return [int(count) for count in np.diff(round_edges(edges, int(edges[-1])), prepend=0)]


def round_layer_counts(counts: Sequence[Sequence[int]] | Ints) -> list[list[int]]:
    """By layer, those ruled out, deferred and ruled in, rounded so that the layers still add up."""
    ruled_out, deferred, ruled_in = np.transpose(counts)
    row = round_counts([*ruled_out, deferred[-1], *ruled_in[::-1]])
    out, into = np.array(row[: len(deferred)]), np.array(row[: len(deferred) : -1])
    rounded: list[list[int]] = np.c_[out, sum(row) - np.cumsum(out + into), into].tolist()
    return rounded


@dataclass(frozen=True, eq=False)
class Unverified:
    """Eligible patients with no firm diagnosis."""

    tests: tuple[Column, ...]
    person: Ints | None = field(repr=False)  # as in the cohort; -1 for a patient who has no row there
    per_verified: float  # their rows, over those of the whole cohort
    context: tuple[Column, ...] = ()

    def __len__(self) -> int:
        return len(self.tests[0].values)


@dataclass(frozen=True, eq=False)
class Cohort:
    """Patients with a known outcome. Every test is a number or a category, derived ones included."""

    tests: tuple[Column, ...]
    outcomes: np.ndarray = field(repr=False)  # read them as `diagnosis`: those of two sides are stored as flags
    rows: Ints = field(repr=False)  # as the spreadsheet numbers them
    tariff: Tariff = field(default_factory=Tariff)
    person: Ints | None = field(default=None, repr=False)  # equal for the rows of one patient; None if all differ
    flow: tuple[tuple[str, int], ...] = ()  # (label, count): the file's rows, each exclusion, the patients analysed
    notices: tuple[Notice, ...] = ()  # of the table and of the study's use of it
    safeguards: Safeguards = field(default_factory=Safeguards)  # which every recommended protocol carries
    eligibility: tuple[Measure, ...] = ()  # of the columns that `safeguards.only_if` reads, tests or not
    weight: Floats | None = field(default=None, repr=False)  # how many patients each row stands for; None for one
    estimated: tuple[str, ...] = ()  # the tests whose blanks were not ordered, and are imputed
    not_offered: tuple[str, ...] = ()  # those with too few results to learn from
    unverified: Unverified | None = field(default=None, repr=False)  # for whom the weights stand
    context: tuple[Column, ...] = ()  # no tests, but they help to estimate blanks and weights
    prevalence: float | None = None  # the stated share of positives, at which all is learned and judged
    differential: Differential = TWO_SIDES

    def __len__(self) -> int:
        return len(self.outcomes)

    @cached_property
    def diagnosis(self) -> Ints:
        """Each row's, as a position among those of the differential."""
        return self.outcomes.astype(np.int8)

    @cached_property
    def positive(self) -> Flags:
        """Who has any illness. Where no diagnosis is normal, it only sets the first apart."""
        return self.diagnosis > 0

    def totals(self, weight: Floats | Flags | None = None) -> Floats:
        """The rows by diagnosis, or the sums of their weights."""
        return np.bincount(self.diagnosis, weight, len(self.differential.diagnoses)).astype(float)

    @cached_property
    def cases(self) -> tuple[int, ...]:
        """By diagnosis, how many patients have it in any row."""
        return tuple(count_people(self.diagnosis == at, self.person) for at in range(len(self.differential.diagnoses)))

    @cached_property
    def pooled(self) -> tuple[int, ...]:
        """The illnesses of which a file that may be shared gives figures only together, as one of them is so rare."""
        return pool_rare([self.cases], self.differential.illnesses)

    @cached_property
    def columns(self) -> dict[str, Column]:
        return {test.name: test for test in self.tests}

    @property
    def positives(self) -> int:
        return int(self.positive.sum())

    @cached_property
    def people(self) -> tuple[int, int]:
        """How many patients the rows are of, and how many of them are positive in any row."""
        if self.person is None:
            return len(self), self.positives
        return len(np.unique(self.person)), len(np.unique(self.person[self.positive]))

    def take(self, patients: Ints, progress: Progress = no_progress) -> Self:
        return replace(
            self,
            tests=tuple(test.take(patients) for test in watched(self.tests, progress)),
            context=tuple(column.take(patients) for column in self.context),
            outcomes=self.outcomes[patients],
            rows=self.rows[patients],
            person=None if self.person is None else self.person[patients],
            weight=None if self.weight is None else self.weight[patients],
        )

    def at_prevalence(self) -> Self:
        """The same rows, with the stated prevalence turned into weights, which are then no whole numbers."""
        if self.prevalence is None:
            return self
        weight = np.ones(len(self)) if self.weight is None else self.weight
        scales = outcome_scales(self.totals(weight), self.prevalence)
        return replace(self, weight=weight * scales[self.diagnosis], prevalence=None)

    def with_results(self, tests: Iterable[Column]) -> Self:
        """With the values of these tests in place of those that it has."""
        values = {test.name: test.values for test in tests}
        tests = (replace(test, values=values[test.name]) if test.name in values else test for test in self.tests)
        return replace(self, tests=tuple(tests)) if values else self

    def measures(self, tests: Iterable[str]) -> tuple[Measure, ...]:
        """What a protocol that reads these tests must keep."""
        names = (name for test in dict.fromkeys(tests) for name in (*self.columns[test].inputs, test))
        return tuple(self.columns[name].measure for name in dict.fromkeys(names))
