"""What makes a tree one that a clinician would sign: few and wide bands, and no milder verdict for a worse result."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from engine.learners.optimiser.banding import Banding
from engine.learners.optimiser.patients import MISSING, WIDTH, Patients
from engine.learners.optimiser.risk_model.screening import trend
from engine.learners.optimiser.risk_model.terms import normal_scores
from engine.learners.optimiser.settings import SETTINGS
from engine.learners.optimiser.tree.plan import Tree
from engine.model.arrays import Flags, Floats
from engine.model.costs import REFER

Leaf = tuple[int, dict[int, int]]  # a verdict, and by test the bins that lead there, as bits

ANY = 2**WIDTH - 1


class Legibility:
    def __init__(self, patients: Patients, real: Patients, bandings: Sequence[Banding], refers: bool) -> None:
        self._bandings, self._refers = bandings, refers
        self._leaves: dict[Tree, list[Leaf]] = {}
        self._kept: dict[tuple[Tree, int], bool] = {}
        self._mildest: dict[int, tuple[int, ...]] = {}  # by test, the bins that a tree may take for the mildest
        self.rising = np.zeros((len(bandings), WIDTH), dtype=np.intp)  # as `Splits` takes it
        self.directed = np.zeros(len(bandings), dtype=bool)  # whether that binds a test's first reading too
        for test, banding in enumerate(bandings):
            if banding.binning.ordered and banding.shape != "any":
                counts = [side.counts[:, test, : banding.binning.size] for side in (patients, real)]
                self._mildest[test] = mildest = _mildest_bins(banding, *counts)
                self.rising[test] = np.where(np.arange(WIDTH) > mildest[0], 1, -1)
                self.directed[test] = len(mildest) == 1

    def allows(self, test: int, cuts: Iterable[int]) -> bool:
        """Whether one tree may cut this test in all these places."""
        banding = self._bandings[test]
        if banding.binning.measure.kind != "number":
            return True
        edges = [0, *sorted(cuts), banding.binning.size]
        inner = pairwise(edges[1:-1])
        return len(edges) <= SETTINGS.most_bands + 1 and all(banding.wide_enough[band] for band in inner)

    def kept_by(self, tree: Tree) -> bool:
        """Whether a tree is legible, given that both its branches are."""
        assert tree.split
        lower, upper = tree.branches
        tests = {tree.split.test} | (lower.tests & upper.tests)
        few_bands = all(self.allows(test, (cut for other, cut in tree.cuts if other == test)) for test in tests)
        return few_bands and self.keeps_directions(tree, tests)

    def keeps_directions(self, tree: Tree, tests: Iterable[int]) -> bool:
        """Whether each of these tests runs one way in the whole tree, or is worse at both ends, as it must."""
        bound = (test for test in tests if test in self._mildest)
        return all(any(self._runs(tree, test, mildest) for mildest in self._mildest[test]) for test in bound)

    def _runs(self, tree: Tree, test: int, mildest: int) -> bool:
        """Whether, in the whole tree, no result of the test gives a milder verdict than one nearer to this bin."""
        if not tree.split or test not in tree.tests:
            return True
        if tree.split.test == test:
            if (tree, mildest) not in self._kept:
                self._kept[tree, mildest] = self._split_runs(tree, mildest)
            if not self._kept[tree, mildest]:
                return False
        return all(self._runs(branch, test, mildest) for branch in tree.branches)

    def _split_runs(self, tree: Tree, mildest: int) -> bool:
        assert tree.split
        test, (milder, worse) = tree.split.test, tree.branches
        cut, bins = tree.split.cut, np.arange(MISSING)
        near, far = (mildest <= bins) & (bins < cut), bins >= cut
        if cut <= mildest:
            milder, worse, near, far = worse, milder, (cut <= bins) & (bins <= mildest), bins < cut
        near_bits, far_bits = _bits(near), _bits(far)
        return not any(
            verdict > other_verdict and all(bits & other.get(t, ANY) for t, bits in leaf.items() if t != test)
            for verdict, leaf in self._leaves_of(milder)
            if leaf.get(test, ANY) & near_bits
            for other_verdict, other in self._leaves_of(worse)
            if other.get(test, ANY) & far_bits
        )

    def _leaves_of(self, tree: Tree) -> list[Leaf]:
        if not tree.split:
            return [(tree.verdict, {})]
        if tree not in self._leaves:
            test, upper, lacking = tree.split.test, _bits(tree.split.upper), self._refers << MISSING
            self._leaves[tree] = [(REFER, {test: lacking})] * self._refers + [
                (verdict, leaf | {test: bits})
                for branch, side in zip(tree.branches, (ANY ^ upper, upper), strict=True)
                for verdict, leaf in self._leaves_of(branch)
                if (bits := leaf.get(test, ANY) & side & ~lacking)
            ]
        return self._leaves[tree]


def _bits(flags: Flags) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def _mildest_bins(banding: Banding, counts: Floats, real_counts: Floats) -> tuple[int, ...]:
    """The bins from which results may grow worse, the likeliest first. With both ends worse, that of least risk."""
    last = banding.binning.size - 1
    if banding.shape == "one way":
        return (0, last) if round(trend(real_counts), 6) >= 0 else (last, 0)
    if banding.shape != "either":
        return (0,) if banding.shape == "higher" else (last,)
    scores = normal_scores(counts.sum(axis=0) + 0.5)
    negatives, positives = counts @ np.exp(-4 * (scores[:, None] - scores) ** 2) + 1e-9
    return (int((positives / (negatives + positives)).round(9).argmin()),)
