"""Every way of dividing patients in two by one test, and which of them look promising at a node."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from engine.learners.binning.bins import Binning
from engine.learners.optimiser.objective import Objective
from engine.learners.optimiser.patients import MISSING, WIDTH, Patients, rounded
from engine.learners.optimiser.prices import Path
from engine.learners.optimiser.settings import SETTINGS
from engine.model.arrays import Flags, Floats, Ints
from engine.model.costs import REFER, RULE_IN, RULE_OUT

TINY = 1e-12
LOWER, UPPER, BOTH = range(3)


@dataclass(frozen=True, eq=False)
class Split:
    test: int
    upper: Flags  # by bin, a missing result included: whether it takes the second branch

    @property
    def cut(self) -> int:
        """The first upper bin."""
        return int(self.upper.argmax())

    def divide(self, patients: Patients, rows: Ints, refers: bool) -> tuple[Ints, Ints, Ints]:
        """The rows of each branch, and those that are referred for want of a result."""
        referred, lacking = rows[:0], patients.missing[self.test]
        if refers and lacking is not None:
            referred, rows = rows.compress(lacking.take(rows)), rows.compress(~lacking.take(rows))
        upper = self.upper.take(patients.bins[self.test].take(rows))
        return rows.compress(~upper), rows.compress(upper), referred

    def extend(self, path: Path) -> Path:
        """A test that was paid for is read again for free."""
        return path if self.test in path else (*path, self.test)


class Splits:
    def __init__(self, patients: Patients, rising: Ints, directed: Flags) -> None:
        """`rising` is by [test, cut]: 1 where the upper side is the worse, -1 where the lower is, or else 0.

        It binds the tests that are `directed`, and any other once it has been read.
        """
        self.patients = patients
        uppers = [_uppers(binning, patients.counts[:, test]) for test, binning in enumerate(patients.binnings)]
        self.upper = np.vstack(uppers)  # by [split, bin]
        self.test = np.repeat(np.arange(len(uppers)), [len(upper) for upper in uppers])
        self.cut = self.upper.argmax(axis=1)
        self._rising = rising[self.test, self.cut]
        self._directed = directed
        self._offered = np.ones(len(self.test), dtype=bool)
        self._starts = np.searchsorted(self.test, np.arange(len(uppers) + 1)).tolist()
        self._cells = np.ascontiguousarray(patients.bins.T) + WIDTH * np.arange(len(uppers))
        self._thinned = patients.shares * patients.thinning
        # A number's splits are read off running sums. A category's are summed from its bins.
        is_cut = np.array([patients.binnings[test].ordered for test in self.test])
        self._last_lower = WIDTH * self.test + self.cut - 1
        self._grouped = np.flatnonzero(~is_cut)
        lower = ~self.upper[self._grouped]
        lower &= (
            np.arange(WIDTH) < np.array([binning.size for binning in patients.binnings])[self.test[self._grouped], None]
        )
        self._member_split, member_bin = np.nonzero(lower)
        self._member_cell = WIDTH * self.test[self._grouped][self._member_split] + member_bin

    def offer(self, allows: Callable[[int, int], bool]) -> None:
        """From now on, only the splits whose test and cut it allows."""
        self._offered = np.array([allows(*own) for own in zip(self.test.tolist(), self.cut.tolist(), strict=True)])

    def promising(self, rows: Ints, path: Path, objective: Objective, prices: Floats, count: int) -> list[Split]:
        """The splits to try on these rows, given what each test would cost them. They are judged on known results."""
        shares = self._shares(rows)
        sides = self._sides(shares)
        losses = objective.losses_of(sides)
        least = losses.min(axis=0) if objective.may_refer else np.minimum(losses[RULE_OUT], losses[RULE_IN])
        if objective.no_result == "refer":
            lacking = objective.losses_of(shares[:, :, MISSING])
            prices = prices + np.maximum(lacking[REFER] - lacking[objective.verdicts].min(axis=0), 0) / 2
        sizes, price = sides[0] + sides[1], prices.take(self.test)
        saving = least[BOTH] - least[LOWER] - least[UPPER]
        # Entropy, with each outcome weighed by the cost of its mistake, sees progress where no verdict changes yet.
        weighted = sides * np.abs(objective.losses[RULE_OUT] - objective.losses[RULE_IN])[:, None, None] / 2 + TINY
        entropy = -(weighted * np.log(weighted / (weighted[0] + weighted[1]))).sum(axis=0)
        gain = rounded(entropy[BOTH] - entropy[LOWER] - entropy[UPPER])
        possible = (np.minimum(sizes[LOWER], sizes[UPPER]) * self.patients.size > 1 - 1e-6) & (price < least[BOTH])
        bound = self._directed.copy()
        bound[list(path)] = True
        rise = sides[1, UPPER] * sides[0, LOWER] - sides[1, LOWER] * sides[0, UPPER]
        possible &= self._offered & (rise * self._rising * bound.take(self.test) >= 0)
        merits = np.array(
            [gain + saving / 2 - price, saving - price, gain / (price + 3 * objective.line_penalty), gain]
        )
        chosen = self._best_by_turns(np.where(possible, rounded(merits), -np.inf), count)
        losses = losses[objective.verdicts]
        return [self._with_fallback(split, shares, losses[:, :, split], sizes[:, split]) for split in chosen]

    def _shares(self, rows: Ints) -> Floats:
        """By [is positive, test, bin]."""
        amounts, tests = self.patients.shares, self._cells.shape[1]
        if len(rows) > SETTINGS.enough_rows:
            kept = rows.compress(self.patients.thinning.take(rows) > 0)
            rows, amounts = (kept, self._thinned) if len(kept) >= SETTINGS.enough_rows else (rows, amounts)
        cells = self._cells.take(rows, axis=0).ravel()
        totals = [np.bincount(cells, side.take(rows).repeat(tests), tests * WIDTH) for side in amounts]
        return np.array(totals, dtype=float).reshape(2, tests, WIDTH)

    def _sides(self, shares: Floats) -> Floats:
        """The shares with a known result, by [is positive, LOWER or UPPER or BOTH, split]."""
        sides, running = np.empty((2, 3, len(self.test))), shares.cumsum(axis=2)
        sides[:, LOWER] = running.reshape(2, -1).take(self._last_lower, axis=1)
        if len(self._grouped):
            for side, own in zip(sides, shares, strict=True):
                side[LOWER, self._grouped] = np.bincount(self._member_split, own.take(self._member_cell))
        sides[:, BOTH] = running[:, :, MISSING - 1].take(self.test, axis=1)
        sides[:, UPPER] = np.maximum(sides[:, BOTH] - sides[:, LOWER], 0)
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
            merit[self._starts[self.test[best]] : self._starts[self.test[best] + 1]] = -np.inf
        return chosen

    def _with_fallback(self, split: int, shares: Floats, losses: Floats, sizes: Floats) -> Split:
        """A missing result takes the side that leaves the node's verdict as it stood, or else the larger side."""
        test, upper, verdicts = int(self.test[split]), self.upper[split].copy(), losses.argmin(axis=0).tolist()
        fallback = max((LOWER, UPPER), key=lambda side: (verdicts[side] == verdicts[BOTH], sizes[side]))
        upper[MISSING] = fallback == UPPER
        if not self.patients.binnings[test].ordered:
            upper[~shares[:, test].any(axis=0)] = upper[MISSING]  # so does a level that nobody at the node has
        return Split(test, upper)


def _uppers(binning: Binning, counts: Floats) -> Flags:
    bins = np.arange(binning.size)
    if binning.ordered:
        upper = bins >= bins[1:, None]
    elif binning.size <= SETTINGS.few_levels:
        upper = (np.arange(1, 2 ** (binning.size - 1))[:, None] >> bins) % 2 == 1
    else:
        upper = np.vstack([np.argsort(binning.by_risk(counts)) >= bins[1:, None], np.eye(binning.size, dtype=bool)])
    return np.pad(upper, ((0, 0), (0, WIDTH - binning.size)))
