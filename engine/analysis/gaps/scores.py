"""A test's results on a normal scale, on which skewed, graded and categorical tests can all be regressed."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import chdtrc, ndtri

from engine.model.arrays import Flags, Floats, Ints
from engine.model.table import Column

MOST_KNOTS = 200
FEW_VALUES = 10


def on_grid(values: Floats) -> Floats:
    """Sums and products of such numbers are exact, so that no processor or order of addition can change a draw."""
    return np.rint(values * 1024) / 1024


@dataclass(frozen=True, eq=False)
class Scale:
    results: Floats  # distinct, in the order of their scores
    scores: Floats
    has_order: bool

    @classmethod
    def of(cls, test: Column, values: Floats, diagnosis: Ints | Flags) -> Self:
        """From recorded results. Categories with no order of their own are put in that of their diagnoses."""
        results, which, counts = np.unique(values, return_inverse=True, return_counts=True)
        has_order = not test.levels or test.ordered
        if not has_order:
            risks = (np.bincount(which, diagnosis) + diagnosis.mean()) / (counts + 1)
            order = np.lexsort((np.array(test.levels)[results.astype(np.intp)], risks))
            results, counts = results[order], counts[order]
        return cls(results, np.round(ndtri((np.cumsum(counts) - counts / 2) / len(values)), 9), has_order)

    @property
    def is_graded(self) -> bool:
        return len(self.results) <= FEW_VALUES or not self.has_order

    def scored(self, values: Floats) -> Floats:
        """A blank gets the middle score."""
        step = len(self.results) // MOST_KNOTS + 1 if self.has_order else 1
        knots = np.unique([*range(0, len(self.results), step), len(self.results) - 1])
        knots = knots[np.argsort(self.results[knots])]
        scores = np.interp(values, self.results[knots], self.scores[knots])
        return on_grid(np.where(np.isnan(values), 0, scores))

    def nearest(self, scores: Floats) -> Floats:
        """Only a result that some patient had is ever imputed."""
        return self.results[np.searchsorted((self.scores[1:] + self.scores[:-1]) / 2, scores)]

    def outcome_p(self, scores: Floats, diagnosis: Ints) -> float:
        """Of a chi-square test of the grades, or else the quartiles, against the outcome."""
        groups = scores if self.is_graded else np.searchsorted(ndtri([0.25, 0.5, 0.75]), scores)
        which = np.unique(groups, return_inverse=True)[1]
        counts = np.array([np.bincount(which, diagnosis == present) for present in np.unique(diagnosis)])
        if min(counts.shape) < 2:
            return 1.0
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(diagnosis)
        return float(chdtrc((len(counts) - 1) * (counts.shape[1] - 1), ((counts - expected) ** 2 / expected).sum()))
