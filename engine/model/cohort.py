"""The patients and tests that a study analyses."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from engine.model.arrays import Flags, Floats, Ints
from engine.model.messages import Notice
from engine.model.safeguards import Safeguards
from engine.model.table import Column, Measure
from engine.model.tariff import Tariff

FEWEST_SHOWN = 5  # no smaller group of patients, nor a value of theirs, enters a file that may be shared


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

    def __len__(self) -> int:
        return len(self.positive)

    @cached_property
    def columns(self) -> dict[str, Column]:
        return {test.name: test for test in self.tests}

    @property
    def positives(self) -> int:
        return int(self.positive.sum())

    def take(self, patients: Ints) -> Self:
        return replace(
            self,
            tests=tuple(test.take(patients) for test in self.tests),
            positive=self.positive[patients],
            rows=self.rows[patients],
            person=None if self.person is None else self.person[patients],
            weight=None if self.weight is None else self.weight[patients],
        )

    def measures(self, tests: Iterable[str]) -> tuple[Measure, ...]:
        """What a protocol that reads these tests must keep."""
        names = (name for test in dict.fromkeys(tests) for name in (*self.columns[test].inputs, test))
        return tuple(self.columns[name].measure for name in dict.fromkeys(names))
