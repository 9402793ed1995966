"""Whether joining two trees under a split could give a milder verdict for a worse result."""

import numpy as np

from engine.learners.binning.bins import Binning
from engine.learners.optimiser.patients import MISSING, WIDTH, Patients
from engine.learners.optimiser.risk_model.terms import normal_scores
from engine.learners.optimiser.tree.plan import Tree
from engine.model.arrays import Flags, Floats
from engine.model.costs import REFER

Leaf = tuple[int, dict[int, int]]  # a verdict, and by test the bins that lead there, as bits

ANY = 2**WIDTH - 1


class Directions:
    def __init__(self, patients: Patients, refers: bool) -> None:
        self._refers = refers
        self._leaves: dict[Tree, list[Leaf]] = {}
        self._mildest = {
            test: _mildest_bin(binning, patients.counts[:, test, : binning.size])
            for test, binning in enumerate(patients.binnings)
            if binning.ordered and binning.measure.direction
        }

    def kept_by(self, tree: Tree) -> bool:
        """Given that both its branches keep them."""
        if not tree.split or tree.split.test not in self._mildest:
            return True
        test, (milder, worse) = tree.split.test, tree.branches
        cut, mildest, bins = int(tree.split.upper.argmax()), self._mildest[test], np.arange(MISSING)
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


def _bits(flags: Flags) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def _mildest_bin(binning: Binning, counts: Floats) -> int:
    """Where both ends are worse, the bin of least smoothed risk."""
    if binning.measure.direction != "either":
        return 0 if binning.measure.direction == "higher" else binning.size - 1
    scores = normal_scores(counts.sum(axis=0) + 0.5)
    negatives, positives = counts @ np.exp(-4 * (scores[:, None] - scores) ** 2) + 1e-9
    return int((positives / (negatives + positives)).round(9).argmin())
