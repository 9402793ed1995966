"""A tree of splits, what makes it one that a clinician would sign, and how it is written down as steps."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import pairwise

import numpy as np

from engine.learners.binning import Binning
from engine.learners.optimiser.banding import Banding
from engine.learners.optimiser.objective import Objective, Path, Rounds
from engine.learners.optimiser.patients import MISSING, WIDTH, Patients, against_rest, contrasted, rounded
from engine.learners.optimiser.plan import Plan
from engine.learners.optimiser.risk_model.additive import normal_scores
from engine.learners.optimiser.risk_model.blend import trend
from engine.learners.optimiser.settings import SETTINGS
from engine.model.arrays import Flags, Floats, Ints
from engine.model.costs import REFER, RULE_IN, RULE_OUT
from engine.model.protocol import Route, Step
from engine.model.tariff import Round

# Every way of dividing patients in two by one test, and which of them look promising at a node.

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
        digits = (
            np.resize(binning.digits, len(upper)) for binning, upper in zip(patients.binnings, uppers, strict=True)
        )
        self._digits = np.concatenate(list(digits))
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
        self._offered = np.array([allows(*split) for split in zip(self.test.tolist(), self.cut.tolist(), strict=True)])

    def promising(self, rows: Ints, path: Path, objective: Objective, prices: Floats, count: int) -> list[Split]:
        """The splits to try on these rows, given what each test would cost them. They are judged on known results."""
        shares = self._shares(rows)
        sides = self._sides(shares)
        losses = objective.losses_of(sides)
        least = reduce(np.minimum, (losses[verdict] for verdict in objective.verdicts))
        if objective.no_result == "refer":
            lacking = objective.losses_of(shares[:, :, MISSING])
            prices = prices + np.maximum(lacking[REFER] - lacking[objective.verdicts].min(axis=0), 0) / 2
        sizes, price = sides.sum(axis=0), prices.take(self.test)
        saving = least[BOTH] - least[LOWER] - least[UPPER]
        # Entropy, with each diagnosis weighed by the cost of its mistake, sees progress where no verdict changes yet.
        weighted = sides * objective.stakes[:, None, None] / 2 + TINY
        entropy = -(weighted * np.log(weighted / weighted.sum(axis=0))).sum(axis=0)
        gain = rounded(entropy[BOTH] - entropy[LOWER] - entropy[UPPER])
        possible = (np.minimum(sizes[LOWER], sizes[UPPER]) * self.patients.size > 1 - 1e-6) & (price < least[BOTH])
        bound = self._directed.copy()
        bound[list(path)] = True
        ill = sides[1:].sum(axis=0)
        rise = ill[UPPER] * sides[0, LOWER] - ill[LOWER] * sides[0, UPPER]
        if len(sides) > 2:  # a split that only tells illnesses apart may run either way
            rise *= (losses[RULE_OUT, :BOTH] <= least[:BOTH]).any(axis=0)
        possible &= self._offered & (rise * self._rising * bound.take(self.test) >= 0)
        merits = np.array(
            [gain + saving / 2 - price, saving - price, gain / (price + 3 * objective.line_penalty), gain]
        )
        if len(sides) > 2:  # each diagnosis adds sharp cut-offs, many of them a hair from a round one
            merits -= np.abs(merits) * SETTINGS.digit_share * self._digits
        chosen = self._best_by_turns(np.where(possible, rounded(merits), -np.inf), count)
        losses = losses[objective.verdicts]
        return [self._with_fallback(split, shares, losses[:, :, split], sizes[:, split]) for split in chosen]

    def _shares(self, rows: Ints) -> Floats:
        """By [diagnosis, test, bin]."""
        amounts, tests = self.patients.shares, self._cells.shape[1]
        if len(rows) > SETTINGS.enough_rows:
            kept = rows.compress(self.patients.thinning.take(rows) > 0)
            rows, amounts = (kept, self._thinned) if len(kept) >= SETTINGS.enough_rows else (rows, amounts)
        cells = self._cells.take(rows, axis=0).ravel()
        totals = [np.bincount(cells, side.take(rows).repeat(tests), tests * WIDTH) for side in amounts]
        return np.array(totals, dtype=float).reshape(-1, tests, WIDTH)

    def _sides(self, shares: Floats) -> Floats:
        """The shares with a known result, by [diagnosis, LOWER or UPPER or BOTH, split]."""
        sides, running = np.empty((len(shares), 3, len(self.test))), shares.cumsum(axis=2)
        sides[:, LOWER] = running.reshape(len(shares), -1).take(self._last_lower, axis=1)
        if len(self._grouped):
            for side, share in zip(sides, shares, strict=True):
                side[LOWER, self._grouped] = np.bincount(self._member_split, share.take(self._member_cell))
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
        ranks = (np.argsort(binning.by_risk(against_rest(counts, at))) for at in contrasted(len(counts)))
        upper = np.vstack([*(rank >= bins[1:, None] for rank in ranks), np.eye(binning.size, dtype=bool)])
    return np.pad(upper, ((0, 0), (0, WIDTH - binning.size)))


# The tree and its steps.


def with_test(rounds: Rounds, test: int, objective: Objective) -> Rounds:
    """A path's rounds once it reads this test too.

    The test is ordered with an earlier one if that costs nothing and spares a wait or a second request to one panel.
    The first goes with the opening rounds, unless a red flag would make it needless for some.
    """
    prices = objective.prices
    if any(test in tests for tests in rounds):
        return rounds
    for place, tests in enumerate(rounds):
        worth_it = prices.takes_time(test) or not prices.related[test].isdisjoint(tests)
        if worth_it and prices.comes_free(rounds[: place + 1], test):
            return (*rounds[:place], (*tests, test), *rounds[place + 1 :])
    return ((test,),) if rounds == START and not objective.flagged else (*rounds, (test,))


START: Rounds = ((),)


@dataclass(frozen=True, eq=False)
class Tree(Plan):
    """A leaf, or a split with its lower and upper branch."""

    verdict: int  # of a leaf
    split: Split | None = None
    branches: tuple["Tree", ...] = ()

    @cached_property
    def leaves(self) -> int:
        return sum(branch.leaves for branch in self.branches) or 1

    @cached_property
    def tests(self) -> frozenset[int]:
        return (
            frozenset([self.split.test]).union(*(branch.tests for branch in self.branches))
            if self.split
            else frozenset()
        )

    @cached_property
    def cuts(self) -> frozenset[tuple[int, int]]:
        """Each split's test, with its first upper bin."""
        here = [(self.split.test, self.split.cut)] if self.split else []
        return frozenset(here).union(*(branch.cuts for branch in self.branches))

    @property
    def complexity(self) -> float:
        return SETTINGS.split_penalty * (self.leaves - 1)

    def first_round(self, objective: Objective) -> Path:
        return self._ordered_with(START, 0, objective)

    def endings(self, patients: Patients, objective: Objective) -> tuple[Ints, Floats]:
        verdict, outlay = np.empty(len(patients), dtype=np.intp), np.empty((2, len(patients)))
        nodes: list[tuple[Tree, Ints, Rounds]] = [(self, np.arange(len(patients)), START)]
        for tree, rows, rounds in nodes:
            if split := tree.split:
                rounds = with_test(rounds, split.test, objective)
                sides = split.divide(patients, rows, objective.no_result == "refer")
                nodes += [
                    (branch, side, rounds) for branch, side in zip((*tree.branches, Tree(REFER)), sides, strict=True)
                ]
            elif len(rows):
                verdict[rows], (outlay[0, rows], outlay[1, rows]) = tree.verdict, objective.prices.of(rounds)
        return patients.withheld(verdict), outlay

    def steps(self, binnings: tuple[Binning, ...], objective: Objective) -> tuple[Step, ...]:
        """Successive splits of one test become one step. A test that is read again lists only the results left."""
        steps = []
        queue: list[tuple[Tree, dict[int, list[int]], Rounds]] = [(self, {}, START)] if self.split else []
        for tree, left, before in queue:  # `left` holds, by test, the bins that can reach the subtree
            assert tree.split
            test = tree.split.test
            rounds, bins = with_test(before, test, objective), left.get(test, list(range(binnings[test].size)))
            ends = [tree.after(test, bin_at) for bin_at in bins]
            route: dict[Tree, Route] = {}
            for end in dict.fromkeys(ends):
                route[end] = len(queue) if end.split else objective.differential.verdicts[end.verdict]
                if end.split:
                    queue.append((end, left | {test: [b for b, e in zip(bins, ends, strict=True) if e is end]}, rounds))
            bands, by_band = binnings[test].merged({bin_at: route[end] for bin_at, end in zip(bins, ends, strict=True)})
            ordered: tuple[Round, ...] = ()
            if len(rounds) > len(before) or tree is self:
                whole = (*rounds[:-1], tree._ordered_with(before, len(rounds) - 1, objective))
                had = objective.prices.schedule(rounds[:-1]) if len(rounds) > 1 else objective.prices.opening
                ordered = objective.prices.schedule(whole)[len(had) :]
            without_result = route.get(tree.after(test, MISSING), by_band[0])
            steps.append(Step(binnings[test].name, bands, (*by_band, without_result), rounds=ordered))
        return tuple(steps)

    def after(self, test: int, result: int) -> "Tree":
        """Where a result in this bin leads, through all successive splits of its test."""
        tree = self
        while tree.split and tree.split.test == test:
            tree = tree.branches[int(tree.split.upper[result])]
        return tree

    def _ordered_with(self, before: Rounds, place: int, objective: Objective) -> Path:
        """All tests that any path through this tree puts in that round."""
        return tuple(dict.fromkeys(test for rounds in self._paths(before, objective) for test in rounds[place]))

    def _paths(self, before: Rounds, objective: Objective) -> Iterator[Rounds]:
        if not self.split:
            yield before
            return
        for branch in self.branches:
            yield from branch._paths(with_test(before, self.split.test, objective), objective)


# What makes a tree one that a clinician would sign: few and wide bands, and no milder verdict for a worse result.

Leaf = tuple[int, dict[int, int]]  # how grave its verdict is, and by test the bins that lead there, as bits

ANY = 2**WIDTH - 1


class Legibility:
    def __init__(self, patients: Patients, real: Patients, bandings: Sequence[Banding], refers: bool) -> None:
        self._bandings, self._refers = bandings, refers
        self._gravest = RULE_IN if len(real.sizes) == 2 else REFER  # of several illnesses, none is milder than another
        self._leaves: dict[Tree, list[Leaf]] = {}
        self._kept: dict[tuple[Tree, int, int], bool] = {}
        self._mildest: dict[int, tuple[int, ...]] = {}  # by test, the bins that a tree may take for the mildest
        self.rising = np.zeros((len(bandings), WIDTH), dtype=np.intp)  # as `Splits` takes it
        self.directed = np.zeros(len(bandings), dtype=bool)  # whether that binds a test's first reading too
        for test, banding in enumerate(bandings):
            if banding.binning.ordered and banding.shape != "any":
                counts = [
                    against_rest(side.counts[:, test, : banding.binning.size], 0)[::-1] for side in (patients, real)
                ]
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
        if (key := (tree, test, mildest)) not in self._kept:
            below = all(self._runs(branch, test, mildest) for branch in tree.branches)
            self._kept[key] = below and (tree.split.test != test or self._split_runs(tree, mildest))
        return self._kept[key]

    def _split_runs(self, tree: Tree, mildest: int) -> bool:
        assert tree.split
        test, (milder, worse) = tree.split.test, tree.branches
        cut = tree.split.cut
        near_bits, far_bits = _span(mildest, cut), _span(cut, MISSING)
        if cut <= mildest:
            milder, worse, near_bits, far_bits = worse, milder, _span(cut, mildest + 1), _span(0, cut)
        mild = [
            (at, leaf) for at, leaf in self._leaves_of(worse) if at < self._gravest and leaf.get(test, ANY) & far_bits
        ]
        return not mild or not any(
            all(bits & other.get(t, ANY) for t, bits in leaf.items() if t != test)
            for verdict, leaf in self._leaves_of(milder)
            if verdict and leaf.get(test, ANY) & near_bits
            for other_verdict, other in mild
            if verdict > other_verdict
        )

    def _leaves_of(self, tree: Tree) -> list[Leaf]:
        if not tree.split:
            return [(min(tree.verdict, self._gravest), {})]
        if tree not in self._leaves:
            test, upper, lacking = tree.split.test, _bits(tree.split.upper), self._refers << MISSING
            self._leaves[tree] = [(REFER, {test: lacking})] * self._refers + [
                (verdict, leaf | {test: bits})
                for branch, side in zip(tree.branches, (ANY ^ upper, upper), strict=True)
                for verdict, leaf in self._leaves_of(branch)
                if (bits := leaf.get(test, ANY) & side & ~lacking)
            ]
        return self._leaves[tree]


def _span(first: int, end: int) -> int:
    """The bins from the first up to the end, as bits."""
    return (1 << end) - (1 << first)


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
