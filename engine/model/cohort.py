"""The patients and tests that a study analyses."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from engine.model.arrays import Flags, Floats, Ints
from engine.model.messages import Notice
from engine.model.safeguards import Safeguards
from engine.model.table import Column, Measure
from engine.model.tariff import Tariff

FEWEST_SHOWN = 5  # no smaller group of patients, nor a value of theirs, enters a file that may be shared


@dataclass(frozen=True, eq=False)
class Unverified:
    """Eligible patients with no firm diagnosis."""

    tests: tuple[Column, ...]
    person: Ints | None = field(repr=False)  # as in the cohort; -1 for a patient who has no row there
    per_verified: float  # their rows, over those of the whole cohort

    def __len__(self) -> int:
        return len(self.tests[0].values)


@dataclass(frozen=True, eq=False)
class Cohort:
    """Patients with a known outcome. Every test is a number or a category, derived ones included."""

    tests: tuple[Column, ...]
    positive: Flags = field(repr=False)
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

    def __len__(self) -> int:
        return len(self.positive)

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

    def take(self, patients: Ints) -> Self:
        return replace(
            self,
            tests=tuple(test.take(patients) for test in self.tests),
            positive=self.positive[patients],
            rows=self.rows[patients],
            person=None if self.person is None else self.person[patients],
            weight=None if self.weight is None else self.weight[patients],
        )

    def with_results(self, tests: Iterable[Column]) -> Self:
        """With the values of these tests in place of its own."""
        values = {test.name: test.values for test in tests}
        own = (replace(test, values=values[test.name]) if test.name in values else test for test in self.tests)
        return replace(self, tests=tuple(own)) if values else self

    def measures(self, tests: Iterable[str]) -> tuple[Measure, ...]:
        """What a protocol that reads these tests must keep."""
        names = (name for test in dict.fromkeys(tests) for name in (*self.columns[test].inputs, test))
        return tuple(self.columns[name].measure for name in dict.fromkeys(names))
