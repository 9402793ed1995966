"""Threshold moving: a decision tree that ignores costs, with its leaves decided by a threshold on the risk.

The tree is grown here, on counts, because scikit-learn's cannot group categories or be cancelled.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine.learners.binning import Binned, best_split
from engine.model.arrays import Flags, Ints
from engine.model.cohort import Cohort
from engine.model.messages import Progress
from engine.model.protocol import Bands, Protocol, Route, Step
from engine.protocols.assembly import assemble

DEPTH = 5
LEAST_LEAF = 5


@dataclass(frozen=True)
class RiskTree:
    risk: float
    test: str = ""  # empty in a leaf
    bands: Bands | None = None
    sides: tuple["RiskTree", ...] = ()
    missing_side: int = 0  # the side with more patients, so that a blank is no evidence


def grow_risk_tree(tests: Sequence[Binned], positive: Flags, progress: Progress) -> RiskTree:
    def grow(patients: Ints, depth: int, done: float) -> RiskTree:
        risk = float(positive[patients].mean())
        if depth == DEPTH or risk in (0, 1):
            return RiskTree(risk)
        splits = []
        for test in tests:
            progress("Growing the threshold tree", done)
            splits.append(_split(test, test.counts(positive, patients)[:-1]))
        best = max(range(len(tests)), key=lambda position: splits[position][0])
        removed, side_of = splits[best]
        if removed <= 0:
            return RiskTree(risk)
        side = side_of[tests[best].band[patients]]
        sides = tuple(grow(patients[side == s], depth + 1, done + s * 0.5 ** (depth + 1)) for s in (0, 1))
        return RiskTree(risk, tests[best].test, _two_bands(tests[best].bands, side_of[:-1]), sides, int(side_of[-1]))

    return grow(np.arange(len(positive)), 0, 0.0)


def _split(test: Binned, counts: Ints) -> tuple[float, Ints]:
    """The entropy removed by the test's best split, and each band's side, the missing band last."""
    sizes = counts[:, 0] + counts[:, 1]
    order = (
        np.argsort(counts[:, 1] / np.maximum(sizes, 1), kind="stable") if test.bands.groups else np.arange(len(counts))
    )
    removed, below = best_split(counts[order], LEAST_LEAF)
    side_of = np.zeros(len(counts) + 1, dtype=np.int8)
    side_of[order[below:]] = 1
    side_of[-1] = sizes[order[below:]].sum() > sizes[order[:below]].sum()
    return removed, side_of


def _two_bands(fine: Bands, side_of: Ints) -> Bands:
    if not fine.groups:
        return Bands(cuts=(fine.cuts[int(side_of.argmax()) - 1],))
    sides = (np.flatnonzero(side_of == side) for side in (0, 1))
    return Bands(groups=tuple(tuple(level for band in bands for level in fine.groups[band]) for bands in sides))


def at_threshold(tree: RiskTree, threshold: float, cohort: Cohort) -> Protocol:
    """Rule in where the risk reaches the threshold. A test that cannot change the verdict is not ordered."""
    steps: list[Step] = []

    def route(node: RiskTree) -> Route:
        if node.bands is None:
            return "rule in" if node.risk >= threshold else "rule out"
        routes = [route(side) for side in node.sides]
        if routes[0] == routes[1]:
            return routes[0]
        steps.append(Step(node.test, node.bands, (*routes, routes[node.missing_side])))
        return len(steps) - 1

    return assemble("threshold", steps, route(tree), cohort)
