"""Every way of dividing patients in two by one test, and which of them look promising for a group."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import block_diag

from engine.learners.optimiser.bins import MISSING, WIDTH, Binning
from engine.learners.optimiser.objective import Objective, Path
from engine.learners.optimiser.patients import Patients
from engine.model.arrays import Flags, Floats, Ints
from engine.model.costs import RULE_IN, RULE_OUT

FEW_LEVELS = 5  # up to so many, every subset of a category's levels is a split
ENOUGH_ROWS = 600  # a group that keeps so many after thinning is judged on those
TINY = 1e-12
LOWER, UPPER, BOTH = range(3)


@dataclass(frozen=True, eq=False)
class Split:
    test: int
    upper: Flags  # by bin, a missing result included: whether it takes the second branch

    def divide(self, sample: Patients, rows: Ints) -> tuple[Ints, Ints]:
        upper = self.upper.take(sample.bins[self.test].take(rows))
        return rows.compress(~upper), rows.compress(upper)

    def extend(self, path: Path) -> Path:
        """A test that was paid for is read again for free."""
        return path if self.test in path else (*path, self.test)


class Splits:
    def __init__(self, sample: Patients) -> None:
        self.sample = sample
        uppers = [_uppers(binning, sample.counts[:, test]) for test, binning in enumerate(sample.binnings)]
        self.upper = np.vstack(uppers)  # by [split, bin]
        self.test = np.repeat(np.arange(len(uppers)), [len(upper) for upper in uppers])
        self._one_patient = (1 - 1e-9) / sample.patients
        self._sum_upper = block_diag(uppers, format="csr", dtype=float)
        self._sum_upper.eliminate_zeros()

    def promising(self, rows: Ints, objective: Objective, prices: Floats, count: int) -> list[Split]:
        """The splits to try on these rows, given what each test would cost them. They are judged on known results."""
        shares = self._shares(rows)
        sides = self._sides(shares)
        losses = (objective.losses[objective.verdicts] @ sides.reshape(2, -1)).reshape(-1, *sides.shape[1:])
        least, sizes, price = losses.min(axis=0), sides.sum(axis=0), prices[self.test]
        saving = least[BOTH] - least[LOWER] - least[UPPER]
        # Entropy, with each outcome weighed by what is at stake, sees progress where no verdict changes yet.
        weighted = sides * np.abs(objective.losses[RULE_OUT] - objective.losses[RULE_IN])[:, None, None] / 2 + TINY
        impurity = -(weighted * np.log(weighted / weighted.sum(axis=0))).sum(axis=0)
        gain = impurity[BOTH] - impurity[LOWER] - impurity[UPPER]
        possible = (np.minimum(sizes[LOWER], sizes[UPPER]) > self._one_patient) & (price < least[BOTH])
        merits = np.array(
            [gain + saving / 2 - price, saving - price, gain / (price + 3 * objective.complexity_penalty), gain]
        )
        chosen = self._best_by_turns(np.where(possible, merits, -np.inf), count)
        return [self._with_fallback(split, shares, losses[:, :, split], sizes[:, split]) for split in chosen]

    def _shares(self, rows: Ints) -> Floats:
        """By [is positive, test, bin]."""
        thinning = self.sample.thinning.take(rows)
        if len(kept := np.flatnonzero(thinning)) < ENOUGH_ROWS:
            return self.sample.tally(self.sample.shares.take(rows, axis=1), rows)
        return self.sample.tally(self.sample.shares.take(rows[kept], axis=1) * thinning[kept], rows[kept])

    def _sides(self, shares: Floats) -> Floats:
        """The shares with a known result, by [is positive, LOWER or UPPER or BOTH, split]."""
        sides = np.empty((2, 3, len(self.test)))
        sides[:, UPPER] = [self._sum_upper @ outcome.ravel() for outcome in shares]
        sides[:, BOTH] = shares[:, :, :MISSING].sum(axis=2).take(self.test, axis=1)
        sides[:, LOWER] = np.maximum(sides[:, BOTH] - sides[:, UPPER], 0)
        return sides

    def _best_by_turns(self, merits: Floats, count: int) -> list[int]:
        """Each kind of merit in turn names its best split, of a test that it has not named before."""
        chosen: list[int] = []
        for merit in [*merits] * count:
            best = int(merit.argmax())
            if len(chosen) == count or merit[best] == -np.inf:
                break
            if best not in chosen:
                chosen.append(best)
            merit[self.test == self.test[best]] = -np.inf
        return chosen

    def _with_fallback(self, split: int, shares: Floats, losses: Floats, sizes: Floats) -> Split:
        """A missing result takes the side that leaves the group's verdict as it stood, or else the larger side."""
        test, upper, verdicts = int(self.test[split]), self.upper[split].copy(), losses.argmin(axis=0).tolist()
        fallback = max((LOWER, UPPER), key=lambda side: (verdicts[side] == verdicts[BOTH], sizes[side]))
        upper[MISSING] = fallback == UPPER
        if not self.sample.binnings[test].ordered:
            upper[~shares[:, test].any(axis=0)] = upper[MISSING]  # so does a level that nobody in the group has
        return Split(test, upper)


def _uppers(binning: Binning, counts: Floats) -> Flags:
    bins = np.arange(binning.size)
    if binning.ordered:
        upper = bins >= bins[1:, None]
    elif binning.size <= FEW_LEVELS:
        upper = (np.arange(1, 2 ** (binning.size - 1))[:, None] >> bins) % 2 == 1
    else:
        upper = np.vstack([np.argsort(binning.by_risk(counts)) >= bins[1:, None], np.eye(binning.size, dtype=bool)])
    return np.pad(upper, ((0, 0), (0, WIDTH - binning.size)))
