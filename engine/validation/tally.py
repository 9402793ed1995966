"""The sums from which every figure is worked out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from engine.model.arrays import Flags, Floats, Ints
from engine.model.costs import VerdictCosts
from engine.model.metrics import Paths, outcome_scales
from engine.scoring.pricing import harms, merge, stopped_after, tests_had

# Sums are held by [diagnosis, part]. The first parts count the patients with each verdict.
MONEY, MINUTES, TESTS = range(-3, 0)
VERDICT_PARTS = slice(MONEY)


def parts(paths: Paths) -> Floats:
    """By [part, row]."""
    verdicts = (paths.verdict == verdict for verdict in range(len(paths.differential.verdicts)))
    return np.array([*verdicts, paths.paid, paths.minutes, tests_had(paths)], dtype=float)


def ending_codes(paths: Paths) -> Ints:
    """For each patient a number, equal where both path and verdict are."""
    return paths.path.astype(np.int64) * len(paths.differential.verdicts) + paths.verdict


@dataclass(frozen=True, eq=False)
class Tally:
    """How many patients of each diagnosis took each path to each verdict."""

    paths: Paths
    diagnosis: Ints
    count: Floats

    @classmethod
    def of(cls, paths: Paths, diagnosis: Ints | Flags, weight: Floats | None = None) -> Self:
        verdicts, diagnoses = paths.differential.opens.shape
        counts = np.bincount(diagnoses * ending_codes(paths) + diagnosis, weight).astype(float)
        taken = np.flatnonzero(counts)
        path, verdict = np.divmod(taken // diagnoses, verdicts)
        return cls(replace(paths, verdict=verdict, path=path), taken % diagnoses, counts[taken])

    @classmethod
    def joined(cls, tallies: Sequence[Self]) -> Self:
        ends = np.cumsum([len(tally.count) for tally in tallies])
        places = [
            (np.arange(end - len(tally.count), end), tally.paths) for tally, end in zip(tallies, ends, strict=True)
        ]
        diagnosis, count = np.concatenate([tally.diagnosis for tally in tallies]), [tally.count for tally in tallies]
        return cls(merge(places), diagnosis, np.concatenate(count))

    def stopped_after(self, layer: int) -> Self:
        return replace(self, paths=stopped_after(self.paths, layer))

    def mean_cost(self, costs: VerdictCosts, prevalence: float | None = None) -> float:
        paths, totals = self.paths, np.bincount(self.diagnosis, self.count, len(costs.differential.diagnoses))
        each = paths.paid + paths.waiting + harms(paths.verdict, self.diagnosis, costs)
        return float(np.average(each, weights=self.count * outcome_scales(totals, prevalence)[self.diagnosis]))

    @property
    def sums(self) -> Floats:
        weighted, diagnoses = parts(self.paths) * self.count, range(len(self.paths.differential.diagnoses))
        return np.array([weighted[:, self.diagnosis == diagnosis].sum(axis=1) for diagnosis in diagnoses])


def outcome_totals(sums: Floats) -> Floats:
    """The patients of each diagnosis, in a shape that scales the sums."""
    return sums[..., VERDICT_PARTS].sum(axis=-1, keepdims=True)


def rates(sums: Floats) -> Floats:
    """Per patient of each diagnosis."""
    return sums / np.maximum(outcome_totals(sums), 1e-300)
