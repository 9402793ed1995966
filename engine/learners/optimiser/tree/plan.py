"""A tree of splits, and how it is written down as steps."""

from dataclasses import dataclass

import numpy as np

from engine.learners.optimiser.bins import MISSING, Binning
from engine.learners.optimiser.objective import Path, Prices
from engine.learners.optimiser.patients import Patients
from engine.learners.optimiser.plan import Plan
from engine.learners.optimiser.tree.splits import Split
from engine.model.arrays import Floats, Ints
from engine.model.costs import VERDICTS
from engine.model.protocol import Route, Step

MOST_LEAVES = 16


@dataclass(frozen=True, eq=False)
class Tree(Plan):
    """A leaf, or a split with its lower and upper branch."""

    verdict: int
    split: Split | None = None
    branches: tuple["Tree", ...] = ()
    leaves: int = 1

    @property
    def size(self) -> int:
        return self.leaves - 1

    def endings(self, sample: Patients, prices: Prices) -> tuple[Ints, Floats]:
        verdict, paid = np.empty(len(sample), dtype=np.intp), np.empty(len(sample))
        groups: list[tuple[Tree, Ints, Path]] = [(self, np.arange(len(sample)), ())]
        for tree, rows, path in groups:
            if split := tree.split:
                path = split.extend(path)
                groups += [(b, side, path) for b, side in zip(tree.branches, split.divide(sample, rows), strict=True)]
            else:
                verdict[rows], paid[rows] = tree.verdict, prices.total(path)
        return verdict, paid

    def steps(self, binnings: tuple[Binning, ...]) -> tuple[Step, ...]:
        """Successive splits of one test become one step. A test that is read again lists only the results left."""
        steps = []
        left: dict[Tree, dict[int, list[int]]] = {self: {}}  # by test, the bins that can reach each subtree
        queue = [self] if self.split else []
        for tree in queue:
            assert tree.split
            test = tree.split.test
            bins = left[tree].get(test, list(range(binnings[test].size)))
            ends = [tree._after(test, bin_) for bin_ in bins]
            for end in dict.fromkeys(end for end in ends if end.split):
                queue.append(end)
                left[end] = left[tree] | {test: [g for g, other in zip(bins, ends, strict=True) if other is end]}
            routes: list[Route] = [
                queue.index(end) if end.split else VERDICTS[end.verdict] for end in (*ends, tree._after(test, MISSING))
            ]
            bands, by_band = binnings[test].merged(dict(zip(bins, routes, strict=False)))
            steps.append(Step(binnings[test].column.name, bands, (*by_band, routes[-1])))
        return tuple(steps)

    def _after(self, test: int, bin_: int) -> "Tree":
        """Where this result leads, through all successive splits of its test."""
        tree = self
        while tree.split and tree.split.test == test:
            tree = tree.branches[int(tree.split.upper[bin_])]
        return tree
