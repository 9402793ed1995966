"""The sums from which every figure is worked out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from engine.model.arrays import Flags, Floats, Ints
from engine.model.costs import VERDICTS, Costs
from engine.model.metrics import Paths, outcome_scales
from engine.scoring.pricing import harms, merge, stopped_after, tests_had

# Sums are held by [is positive, part]. The first parts count the patients with each verdict.
VERDICT_PARTS = slice(len(VERDICTS))
MONEY, MINUTES, TESTS = range(len(VERDICTS), len(VERDICTS) + 3)
SHAPE = (2, TESTS + 1)


def parts(paths: Paths) -> Floats:
    """By [part, row]."""
    verdicts = (paths.verdict == verdict for verdict in range(len(VERDICTS)))
    return np.array([*verdicts, paths.paid, paths.minutes, tests_had(paths)], dtype=float)


def ending_codes(paths: Paths) -> Ints:
    return paths.path.astype(np.int64) * len(VERDICTS) + paths.verdict


@dataclass(frozen=True, eq=False)
class Tally:
    """How many patients of each outcome took each path to each verdict."""

    paths: Paths
    positive: Flags
    count: Floats

    @classmethod
    def of(cls, paths: Paths, positive: Flags, weight: Floats | None = None) -> Self:
        counts = np.bincount(2 * ending_codes(paths) + positive, weight).astype(float)
        taken = np.flatnonzero(counts)
        path, verdict = np.divmod(taken // 2, len(VERDICTS))
        return cls(replace(paths, verdict=verdict, path=path), taken % 2 == 1, counts[taken])

    @classmethod
    def joined(cls, tallies: Sequence[Self]) -> Self:
        ends = np.cumsum([len(tally.count) for tally in tallies])
        places = [
            (np.arange(end - len(tally.count), end), tally.paths) for tally, end in zip(tallies, ends, strict=True)
        ]
        positive, count = np.concatenate([tally.positive for tally in tallies]), [tally.count for tally in tallies]
        return cls(merge(places), positive, np.concatenate(count))

    def stopped_after(self, layer: int) -> Self:
        return replace(self, paths=stopped_after(self.paths, layer))

    def mean_cost(self, costs: Costs, prevalence: float | None = None) -> float:
        paths, scales = self.paths, outcome_scales(np.bincount(self.positive, self.count, 2), prevalence)
        each = paths.paid + paths.waiting + harms(paths.verdict, self.positive, costs)
        return float(np.average(each, weights=self.count * scales[self.positive.astype(np.intp)]))

    @property
    def sums(self) -> Floats:
        weighted = parts(self.paths) * self.count
        return np.array([weighted[:, self.positive == outcome].sum(axis=1) for outcome in (False, True)])


def outcome_totals(sums: Floats) -> Floats:
    """The negative and the positive patients, in a shape that scales the sums."""
    return sums[..., VERDICT_PARTS].sum(axis=-1, keepdims=True)


def rates(sums: Floats) -> Floats:
    """Per patient of each outcome."""
    return sums / np.maximum(outcome_totals(sums), 1e-300)
