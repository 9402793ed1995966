"""A test's results as bins. A protocol's bands are unions of bins."""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import TypeVar

import numpy as np

from engine.model.arrays import Floats, Ints
from engine.model.protocol import Bands
from engine.model.table import Measure, number_text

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

    def by_risk(self, counts: Floats) -> Ints:
        """The bins from the lowest risk to the highest, given patients by [is positive, bin]."""
        negatives, positives = counts[:, : self.size]
        prevalence = positives.sum() / (negatives.sum() + positives.sum() or 1.0)
        return np.argsort(np.round((positives + prevalence) / (negatives + positives + 1), 9), kind="stable")

    def merged(self, by_bin: dict[int, Value]) -> tuple[Bands, tuple[Value, ...]]:
        """The fewest bands that give each of these bins its value, and the value of each band."""
        runs = [(value, list(run)) for value, run in groupby(by_bin, by_bin.__getitem__)]
        if not self.ordered:
            runs = [(value, [b for b in by_bin if by_bin[b] == value]) for value in dict.fromkeys(by_bin.values())]
        values = tuple(value for value, _ in runs)
        if not self.bins.groups:
            return Bands(cuts=tuple(self.bins.cuts[run[0] - 1] for _, run in runs[1:])), values
        groups = ({level for own in run for level in self.bins.groups[own]} for _, run in runs)
        return Bands(groups=tuple(tuple(filter(group.__contains__, self.measure.levels)) for group in groups)), values

    @cached_property
    def digits(self) -> Floats:
        """How hard each boundary between two bins is to remember: 1 for 100 or 0.3, 1.5 for 150, 2 for 120."""
        texts = [number_text(abs(cut)).replace(".", "").strip("0") or "0" for cut in self.bins.cuts]
        digits = np.array([len(text) - text.endswith("5") / 2 for text in texts] or [1.0] * (self.size - 1)).clip(1)
        return digits - digits.min() + 1


def log_likelihood(negatives: Floats, positives: Floats) -> Floats:
    """Of each group of patients, at the group's own risk: the entropy of its outcomes times its size, negated."""
    terms = [count * np.log(np.maximum(count, 1e-300)) for count in (negatives, positives, negatives + positives)]
    return terms[0] + terms[1] - terms[2]
