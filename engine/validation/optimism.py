"""How much a protocol's own patients flatter it, as the folds show, and its counts once that is allowed for."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from engine.model.arrays import Floats
from engine.model.costs import REFER, TWO_SIDES, Differential
from engine.model.metrics import Paths
from engine.scoring.pricing import stopped_after
from engine.validation.tally import Tally, outcome_totals, rates

LEAST_DRIFT = 0.02  # in the share referred; less than this changes no one's mind
DRIFT_ERRORS = 2.5  # standard errors


@dataclass(frozen=True, eq=False)
class Folds:
    """How the folds' protocols did."""

    paths: Paths  # of every patient, under the protocol that was learned without them
    unseen: Tally  # of those paths
    seen: Tally  # on the patients whom each protocol was learned from
    repeats: tuple["Folds", ...] = ()  # the same with the patients dealt anew, which steadies the optimism

    def stopped_after(self, layer: int) -> Self:
        tallies = self.unseen.stopped_after(layer), self.seen.stopped_after(layer)
        repeats = tuple(repeat.stopped_after(layer) for repeat in self.repeats)
        return type(self)(stopped_after(self.paths, layer), *tallies, repeats)

    @property
    def optimism(self) -> tuple[float, ...]:
        """Empty for a protocol that looks its patients up, and refers new ones: the folds' figures then stand.

        Burman (1989) would take off one fold's share, which flatters a protocol that has learned its patients by heart.
        """
        unseen, seen = np.sum([(folds.unseen.sums, folds.seen.sums) for folds in (self, *self.repeats)], axis=0)
        gap, totals = rates(unseen) - rates(seen), outcome_totals(unseen)
        referred, drift = (sums[:, REFER].sum() / totals.sum() for sums in (unseen, gap * totals))
        if drift > max(LEAST_DRIFT, DRIFT_ERRORS * math.sqrt(referred * (1 - referred) / len(self.paths.path))):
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
    """Rounded by largest remainder, which keeps their sum."""
    rounded = np.floor(amounts + 1e-6)
    rounded[np.argsort(np.round(rounded - amounts, 6), kind="stable")[: round(amounts.sum() - rounded.sum())]] += 1
    return rounded
