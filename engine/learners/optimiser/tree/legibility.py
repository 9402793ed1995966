"""What makes a tree one that a clinician would sign: few and wide bands, and no milder verdict for a worse result."""

from collections.abc import Iterable, Iterator, Sequence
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
from engine.model.table import Direction

Leaf = tuple[int, dict[int, int]]  # a verdict, and by test the bins that lead there, as bits

ANY = 2**WIDTH - 1


class Legibility:
    def __init__(self, patients: Patients, real: Patients, bandings: Sequence[Banding], refers: bool) -> None:
        self._bandings, self._refers = bandings, refers
        self._leaves: dict[Tree, list[Leaf]] = {}
        self._mildest = {
            test: _mildest_bin(direction, patients.counts[:, test, : banding.binning.size])
            for test, banding in enumerate(bandings)
            if (direction := _direction(banding, real.counts[:, test, : banding.binning.size]))
        }
        self.rising = np.zeros((len(bandings), WIDTH), dtype=np.intp)  # as `Splits` takes it
        for test, mildest in self._mildest.items():
            self.rising[test] = np.where(np.arange(WIDTH) > mildest, 1, -1)

    def allows(self, test: int, cuts: Iterable[int]) -> bool:
        """Whether one tree may cut this test in all these places."""
        banding = self._bandings[test]
        if banding.binning.measure.kind != "number":
            return True
        edges = [0, *sorted(cuts), banding.binning.size]
        inner = pairwise(edges[1:-1])
        return len(edges) <= SETTINGS.most_bands + 1 and all(banding.wide_enough[band] for band in inner)

    def kept_by(self, tree: Tree) -> bool:
        """Given that both its branches keep it."""
        assert tree.split
        lower, upper = tree.branches
        for test in {tree.split.test} | (lower.tests & upper.tests):
            if not self.allows(test, (cut for own, cut in tree.cuts if own == test)):
                return False
        test = tree.split.test
        if test not in self._mildest:
            return True
        if self._bandings[test].binning.measure.direction:
            return self._keeps_direction(tree)
        # Without a direction, a test may count either way in different branches, but does not zigzag along a path.
        return test not in lower.tests | upper.tests or all(map(self._keeps_direction, _splits_of(tree, test)))

    def _keeps_direction(self, tree: Tree) -> bool:
        assert tree.split
        test, (milder, worse) = tree.split.test, tree.branches
        cut, mildest, bins = tree.split.cut, self._mildest[test], np.arange(MISSING)
        near, far = (mildest <= bins) & (bins < cut), bins >= cut
        if cut <= mildest:
            milder, worse, near, far = worse, milder, (cut <= bins) & (bins <= mildest), bins < cut
        near_bits, far_bits = _bits(near), _bits(far)
        return not any(
            verdict > other_verdict and all(bits & other.get(t, ANY) for t, bits in own.items() if t != test)
            for verdict, own in self._leaves_of(milder)
            if own.get(test, ANY) & near_bits
            for other_verdict, other in self._leaves_of(worse)
            if other.get(test, ANY) & far_bits
        )

    def _leaves_of(self, tree: Tree) -> list[Leaf]:
        if not tree.split:
            return [(tree.verdict, {})]
        if tree not in self._leaves:
            test, upper, lacking = tree.split.test, _bits(tree.split.upper), self._refers << MISSING
            self._leaves[tree] = [(REFER, {test: lacking})] * self._refers + [
                (verdict, own | {test: bits})
                for branch, side in zip(tree.branches, (ANY ^ upper, upper), strict=True)
                for verdict, own in self._leaves_of(branch)
                if (bits := own.get(test, ANY) & side & ~lacking)
            ]
        return self._leaves[tree]


def _splits_of(tree: Tree, test: int) -> Iterator[Tree]:
    if tree.split and test in tree.tests:
        yield from [tree] * (tree.split.test == test)
        for branch in tree.branches:
            yield from _splits_of(branch, test)


def _bits(flags: Flags) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def _direction(banding: Banding, real_counts: Floats) -> Direction | None:
    """The one that was given, or else the real patients' trend, unless it clearly turns round."""
    binning = banding.binning
    if not binning.ordered or binning.measure.direction:
        return binning.measure.direction if binning.ordered else None
    if banding.shape == "one turn" or binning.size == 2 or binning.measure.kind != "number":
        return None
    return "higher" if round(trend(real_counts), 6) >= 0 else "lower"


def _mildest_bin(direction: Direction, counts: Floats) -> int:
    """Where both ends are worse, the bin of least smoothed risk."""
    if direction != "either":
        return 0 if direction == "higher" else counts.shape[1] - 1
    scores = normal_scores(counts.sum(axis=0) + 0.5)
    negatives, positives = counts @ np.exp(-4 * (scores[:, None] - scores) ** 2) + 1e-9
    return int((positives / (negatives + positives)).round(9).argmin())
