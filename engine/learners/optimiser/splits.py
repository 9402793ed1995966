"""Every way of dividing patients in two by one test, and which of them look promising for a group."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import block_diag

from engine.learners.optimiser.sample import Sample
from engine.learners.optimiser.scales import MISSING, WIDTH, Scale
from engine.learners.optimiser.stakes import Stakes
from engine.model.arrays import Flags, Floats, Ints

FEW_LEVELS = 5  # up to so many, every subset of a category's levels is a split
TINY = 1e-12


@dataclass(frozen=True, eq=False)
class Split:
    test: int
    upper: Flags  # by grade, a missing result included: whether it takes the second branch


class Splits:
    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        tallies = sample.tally(sample.shares * sample.patients)
        uppers = [_uppers(scale, tallies[:, test]) for test, scale in enumerate(sample.scales)]
        self.upper = np.vstack(uppers)  # by [split, grade]
        self.test = np.repeat(np.arange(len(uppers)), [len(upper) for upper in uppers])
        self._sum_upper = block_diag(uppers, format="csr", dtype=float)
        self._sum_upper.eliminate_zeros()

    def promising(self, rows: Ints, stakes: Stakes, prices: Floats, fee: float, count: int) -> list[Split]:
        """The splits to try on these rows, given what each test would cost them. They are judged on known results."""
        shares = self.sample.tally(self.sample.shares, rows)
        sides = np.empty((2, 3, len(self.test)))  # by [is positive, lower or upper or both, split]
        for outcome in range(2):
            sides[outcome, 1] = self._sum_upper @ shares[outcome].ravel()
            sides[outcome, 2] = shares[outcome, :, :MISSING].sum(axis=1)[self.test]
        sides[:, 0] = np.maximum(sides[:, 2] - sides[:, 1], 0)
        losses = (stakes.losses[stakes.verdicts] @ sides.reshape(2, -1)).reshape(-1, 3, len(self.test))
        saving = np.array([-1, -1, 1]) @ losses.min(axis=0)
        # Entropy, with each outcome weighed by what is at stake, sees progress where no verdict changes yet.
        at_stake = sides * np.abs(stakes.losses[0] - stakes.losses[2])[:, None, None] / 2 + TINY
        gain = np.array([1, 1, -1]) @ (at_stake * np.log(at_stake / at_stake.sum(axis=0))).sum(axis=0)
        sizes, price = sides.sum(axis=0), prices[self.test]
        possible = np.flatnonzero(
            (sizes[:2].min(axis=0) > 1.0 / self.sample.patients) & (price < losses[:, 2].min(axis=0))
        )
        gain, saving, price = gain[possible], saving[possible], price[possible]
        merits = (gain * 1.0 + saving * 0.5 - price, saving - price, gain / (price + 3 * fee), gain)
        chosen: dict[int, None] = {}
        for _ in range(count):
            for merit in merits:
                if len(chosen) < count and len(merit) and merit[best := merit.argmax()] > -np.inf:
                    chosen[possible[best]] = None
                    merit[self.test[possible] == self.test[possible[best]]] = -np.inf
        return [self._with_fallback(split, losses[:, :, split], sizes[:, split]) for split in chosen]

    def _with_fallback(self, split: int, losses: Floats, sizes: Floats) -> Split:
        """A missing result takes the side that leaves the group's verdict as it stood, or else the larger one."""
        lower, upper, standing = losses.argmin(axis=0).tolist()
        mask = self.upper[split].copy()
        mask[MISSING] = max((lower == standing, sizes[0], False), (upper == standing, sizes[1], True))[2]
        return Split(int(self.test[split]), mask)


def _uppers(scale: Scale, counts: Floats) -> Flags:
    grades = np.arange(scale.size)
    if scale.ordered:
        upper = grades >= grades[1:, None]
    elif scale.size <= FEW_LEVELS:
        upper = (np.arange(1, 2 ** (scale.size - 1))[:, None] >> grades) % 2 == 1
    else:
        upper = np.vstack([np.argsort(scale.by_risk(counts)) >= grades[1:, None], np.eye(scale.size, dtype=bool)])
    return np.pad(upper, ((0, 0), (0, WIDTH - scale.size)))
