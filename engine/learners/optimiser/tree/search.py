"""Which test to read next, given the results so far.

Splits are tried out, not judged on sight: each promising one is played to the end with its prices. All that was tried
stays in one graph, from which dynamic programming takes the cheapest tree within the limit on leaves.
"""

from dataclasses import dataclass, field
from itertools import product

import numpy as np

from engine.learners.optimiser.objective import Path, Stakes
from engine.learners.optimiser.patients import Sample
from engine.learners.optimiser.plan import Plan, Pulse, Search
from engine.learners.optimiser.tree.plan import MOST_LEAVES, Tree
from engine.learners.optimiser.tree.splits import Split, Splits
from engine.model.arrays import Floats, Ints

SPLITS_TRIED = 5  # for each group on the way to the best tree
SPLITS_PLAYED = 25  # in a play-out from the root; more than a tree may keep, as some turn out not to pay
LEAST_ALLOTTED = 0.4  # a group that is due less of a split than this is not divided in a play-out


@dataclass(eq=False)
class Group:
    """Patients who have had the same tests."""

    rows: Ints
    path: Path
    shares: Floats  # by [is positive]
    loss: float  # of stopping here
    value: float  # the cost of the best tree found from here, fees included
    untried: list[Split] | None = None  # None until they are looked for
    trials: list["Trial"] = field(default_factory=list)  # the best first


@dataclass(frozen=True, eq=False)
class Trial:
    split: Split
    spent: float  # on its test, before any weight on money
    sides: tuple[Group, ...]

    def allot(self, splits: float) -> list[tuple[Group, float]]:
        """Share further splits between the sides, by how much each stands to lose."""
        both = sum(side.loss for side in self.sides) or 1.0
        return [(side, splits * side.loss / both) for side in self.sides]


class TreeSearch(Search):
    def __init__(self, sample: Sample, pulse: Pulse) -> None:
        self._splits, self._pulse = Splits(sample), pulse

    def find(self, stakes: Stakes) -> Plan:
        explorer = Explorer(self._splits, stakes, self._pulse)
        self._root = explorer.group(np.arange(len(self._splits.sample)), ())
        explorer.improve(self._root, SPLITS_PLAYED)
        return self.adapt(stakes)

    def adapt(self, stakes: Stakes) -> Plan:
        return self.by_size(stakes)[-1]

    def by_size(self, stakes: Stakes) -> list[Plan]:
        self._pulse()
        return [tree for _, tree in _cheapest(self._root, stakes, {})]


class Explorer:
    """Grows the graph of groups and trials."""

    def __init__(self, splits: Splits, stakes: Stakes, pulse: Pulse) -> None:
        self.splits, self.sample, self.stakes, self.pulse = splits, splits.sample, stakes, pulse
        self.groups: dict[tuple[frozenset[int], int, bytes], Group] = {}

    def group(self, rows: Ints, path: Path) -> Group:
        shares = self.sample.shares.take(rows, axis=1).sum(axis=1)
        # The same splits in another order give the same group, which need not be explored again.
        key = (frozenset(path), int(rows.sum()), shares.tobytes())
        if key not in self.groups:
            loss = self.stakes.stop(shares)[1]
            self.groups[key] = Group(rows, path, shares, loss, loss, None if loss > self.stakes.fee * 2 else [])
        return self.groups[key]

    def improve(self, group: Group, splits: float) -> None:
        """Choose among the group's promising splits by playing them out, then do the same below the winner."""
        self.play_out(group, max(splits, 1), SPLITS_TRIED)
        for trial in group.trials[:1]:
            if splits > 1 or self.value(trial) < group.loss:
                for side, allotted in trial.allot(splits - 1):
                    self.improve(side, allotted)
        self.revalue(group)

    def play_out(self, group: Group, splits: float, width: int = 1) -> None:
        """Try the group's likeliest splits, and below each only the likeliest, with about so many splits in all."""
        if splits < LEAST_ALLOTTED:
            return
        if group.untried is None:
            self.pulse()
            prices = group.shares.sum() * self.stakes.thrift * self.stakes.prices.next_after(group.path)
            group.untried = self.splits.promising(group.rows, self.stakes, prices, SPLITS_TRIED)
        while group.untried and len(group.trials) < width:
            group.trials.append(self.trial(group, group.untried.pop(0)))
        for trial in group.trials[:width]:
            for side, allotted in trial.allot(splits - 1):
                self.play_out(side, allotted)
        self.revalue(group)

    def trial(self, group: Group, split: Split) -> Trial:
        path, prices = split.extend(group.path), self.stakes.prices
        spent = float(group.shares.sum()) * (prices.total(path) - prices.total(group.path))
        return Trial(split, spent, tuple(self.group(side, path) for side in split.divide(self.sample, group.rows)))

    def value(self, trial: Trial) -> float:
        return self.stakes.thrift * trial.spent + sum(side.value for side in trial.sides) + self.stakes.fee

    def revalue(self, group: Group) -> None:
        if group.trials:
            group.trials.sort(key=self.value)
            group.value = min(group.value, self.value(group.trials[0]))


Priced = tuple[float, Tree]  # the cost includes the fees


def _cheapest(group: Group, stakes: Stakes, done: dict[Group, list[Priced]]) -> list[Priced]:
    """The cheapest trees from this group: each has more leaves than the one before it, and costs less."""
    if group not in done:
        verdict, loss = stakes.stop(group.shares)
        by_leaves: dict[int, tuple[float, Split, tuple[Tree, Tree]]] = {}
        for trial in group.trials:
            own = stakes.thrift * trial.spent + stakes.fee
            for (first, lower), (second, upper) in product(*(_cheapest(side, stakes, done) for side in trial.sides)):
                leaves, cost = lower.leaves + upper.leaves, own + first + second
                if leaves <= MOST_LEAVES and (leaves not in by_leaves or cost < by_leaves[leaves][0]):
                    by_leaves[leaves] = cost, trial.split, (lower, upper)
        done[group] = kept = [(loss, Tree(verdict))]
        for leaves, (cost, split, branches) in sorted(by_leaves.items()):
            if cost < kept[-1][0]:
                kept.append((cost, Tree(verdict, split, branches, leaves)))
    return done[group]
