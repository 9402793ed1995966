"""The graded patients that the searches work on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.learners.optimiser.scales import WIDTH, Scale, scale_of
from engine.model.arrays import Floats, Ints
from engine.model.cohort import Cohort
from engine.model.messages import Progress
from engine.model.study import Study


@dataclass(frozen=True, eq=False)
class Sample:
    """Each row stands for a share of the patients, part of it negative and part positive. All shares sum to 1."""

    scales: tuple[Scale, ...]
    grades: Ints  # by [test, row]
    shares: Floats  # by [is positive, row]
    patients: int  # how many real ones it rests on

    def __len__(self) -> int:
        return self.shares.shape[1]

    @cached_property
    def weight(self) -> Floats:
        return self.shares.sum(axis=0)

    @cached_property
    def _cells(self) -> Ints:
        return np.ascontiguousarray(self.grades.T) + WIDTH * np.arange(len(self.scales))

    def tally(self, amounts: Floats, rows: Ints | slice = slice(None)) -> Floats:
        """Sum amounts by [kind, row] into totals by [kind, test, grade]."""
        cells, tests = self._cells[rows].ravel(), len(self.scales)
        totals = [np.bincount(cells, np.repeat(kind, tests), tests * WIDTH) for kind in amounts[:, rows]]
        return np.reshape(totals, (len(amounts), tests, WIDTH))


def draw(cohort: Cohort, most: int, seed: int) -> tuple[Cohort, Floats]:
    """At most so many patients of each outcome, and the share of the cohort that one of each outcome stands for."""
    rng = np.random.default_rng(seed)
    sides = [np.flatnonzero(cohort.positive == outcome) for outcome in (False, True)]
    kept = [side if len(side) <= most else rng.choice(side, most, replace=False) for side in sides]
    stands_for = np.array([len(side) / max(len(part), 1) for side, part in zip(sides, kept, strict=True)])
    return cohort.take(np.sort(np.concatenate(kept))), stands_for / len(cohort)


def graded(cohort: Cohort, stands_for: Floats, study: Study, progress: Progress) -> Sample:
    """The patients as they are, with the tests that vary among them."""
    scales, grades = [], []
    for position, column in enumerate(cohort.tests):
        progress("Grading the results", position / len(cohort.tests))
        if scale := scale_of(column, cohort.positive, study.cuts.get(column.name, ())):
            scales.append(scale)
            grades.append(scale.grade())
    shares = np.stack([~cohort.positive, cohort.positive]) * stands_for[:, None]
    return Sample(tuple(scales), np.array(grades, dtype=np.uint8).reshape(-1, len(cohort)), shares, len(cohort))
