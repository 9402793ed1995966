"""How much a protocol's own patients flatter it, as the folds show, and its counts once that is allowed for."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from engine.model.arrays import Floats
from engine.model.costs import REFER, RULE_IN, RULE_OUT
from engine.model.metrics import Paths
from engine.scoring.pricing import stopped_after
from engine.validation.tally import VERDICT_PARTS, Tally, outcome_totals, rates

ERRORS = ((1, RULE_OUT), (0, RULE_IN))  # (is positive, verdict)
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


def expected_counts(sums: Floats, optimism: Floats) -> Floats:
    """Whole patients by [is positive, verdict], with as many of each verdict and of each outcome as were observed."""
    counts = sums[:, VERDICT_PARTS]
    target = np.maximum(counts + optimism[:, VERDICT_PARTS] * outcome_totals(sums), 0.01 * counts)
    for cell in ERRORS:
        target[cell] = max(target[cell], counts[cell])
    sizes = counts.sum(axis=0)
    positives = whole(raked((target[1] + 1e-6) / (target[0] + 1e-6), sizes, counts[1].sum()))
    return np.array([sizes - positives, positives])


def raked(odds: Floats, sizes: Floats, positives: float) -> Floats:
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
