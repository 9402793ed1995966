"""The sums from which every figure is worked out, and how much a protocol's own patients flatter them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from engine.model.arrays import Flags, Floats, Ints
from engine.model.costs import REFER, TWO_SIDES, Differential, VerdictCosts
from engine.model.metrics import Paths, outcome_scales
from engine.scoring.pricing import harms, merge, stopped_after, tests_had

# The sums.

# Sums are held by [diagnosis, part]. The first parts count the patients with each verdict.
MONEY, MINUTES, TESTS = range(-3, 0)
VERDICT_PARTS = slice(MONEY)


def parts(paths: Paths) -> Floats:
    """What each row adds to the sums, by [part, row]: its verdict, money, minutes and number of tests."""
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


# How much a protocol's own patients flatter it, as the folds show, and its counts once that is allowed for.

LEAST_DRIFT = 0.02  # in the share referred; less than this changes no one's mind
DRIFT_ERRORS = 2.5  # standard errors


@dataclass(frozen=True, eq=False)
class Folds:
    """How the folds' protocols did."""

    paths: Paths  # of every patient, under the protocol that was learned without them
    unseen: Tally  # of those paths
    seen: Tally  # on the patients whom each protocol was learned from
    rows: int
    repeats: tuple["Folds", ...] = ()  # the same with the patients dealt anew, which steadies the optimism

    def stopped_after(self, layer: int) -> Self:
        tallies = self.unseen.stopped_after(layer), self.seen.stopped_after(layer)
        repeats = tuple(repeat.stopped_after(layer) for repeat in self.repeats)
        return type(self)(stopped_after(self.paths, layer), *tallies, self.rows, repeats)

    @property
    def optimism(self) -> tuple[float, ...]:
        """Empty for a protocol that looks its patients up, and refers new ones: the folds' figures then stand.

        Burman (1989) would take off one fold's share, which flatters a protocol that has learned its patients by heart.
        """
        unseen, seen = np.sum([(folds.unseen.sums, folds.seen.sums) for folds in (self, *self.repeats)], axis=0)
        gap, totals = rates(unseen) - rates(seen), outcome_totals(unseen)
        referred, drift = (sums[:, REFER].sum() / totals.sum() for sums in (unseen, gap * totals))
        if drift > max(LEAST_DRIFT, DRIFT_ERRORS * math.sqrt(referred * (1 - referred) / self.rows)):
            return ()
        return tuple(np.round(gap, 12).ravel().tolist())


def expected_counts(counts: Floats, optimism: Floats, differential: Differential = TWO_SIDES) -> Floats:
    """Whole patients by [diagnosis, verdict], with as many of each verdict and of each diagnosis as were observed."""
    totals = counts.sum(axis=1)
    target = np.maximum(counts + optimism * totals[:, None], 0.01 * counts)
    target = np.where(differential.opens.T, target, np.maximum(target, counts))
    return rake_counts(target + 1e-6, counts.sum(axis=0), totals, whole)


def rake_counts(target: Floats, sizes: Floats, totals: Floats, rounded: Callable[[Floats], Floats]) -> Floats:
    """Counts by [diagnosis, group] like the target, but with these sizes of groups and totals of diagnoses.

    From the last, each diagnosis is set against those before it, among the patients who are left.
    """
    counts, left = np.zeros_like(target), sizes
    for diagnosis in range(len(target) - 1, 0, -1):
        odds = target[diagnosis] / target[:diagnosis].sum(axis=0)
        counts[diagnosis] = rounded(_scale_odds(odds, left, totals[diagnosis]))
        left = np.maximum(left - counts[diagnosis], 0)
    counts[0] = left
    return counts


def _scale_odds(odds: Floats, sizes: Floats, positives: float) -> Floats:
    """Each group's positives, with all odds scaled alike until they add up (Deming and Stephan 1940)."""
    groups, low, high = list(zip(odds.tolist(), sizes.tolist(), strict=True)), -60.0, 60.0
    for _ in range(45):
        middle = (low + high) / 2
        found = [size / (1 + math.exp(-middle) / chance) for chance, size in groups]
        low, high = (middle, high) if sum(found) < positives else (low, middle)
    return np.array(found)


def whole(amounts: Floats) -> Floats:
    """The amounts rounded by largest remainder, which keeps their sum."""
    rounded = np.floor(amounts + 1e-6)
    rounded[np.argsort(np.round(rounded - amounts, 6), kind="stable")[: round(amounts.sum() - rounded.sum())]] += 1
    return rounded
