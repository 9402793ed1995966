"""Which test to read next, given the results so far.

Splits are tried out, not judged on sight: each promising one is played to the end with its prices. All that was tried
stays in one graph, from which dynamic programming takes the cheapest tree within the limit on leaves.
"""

from dataclasses import dataclass, field
from itertools import product

import numpy as np

from engine.learners.optimiser.objective import Objective, Path
from engine.learners.optimiser.patients import Patients
from engine.learners.optimiser.plan import CancelCheck, Plan, Search
from engine.learners.optimiser.tree.plan import MOST_LEAVES, Tree
from engine.learners.optimiser.tree.splits import Split, Splits
from engine.model.arrays import Floats, Ints

SPLITS_TRIED = 5  # for each group on the way to the best tree
SPLITS_PLAYED = 25  # in a play-out from the root; more than a tree may keep, as some turn out not to pay
LEAST_ALLOTTED = 0.4  # a group that is due less of a split than this is not divided in a play-out


@dataclass(eq=False)
class Node:
    """Patients who have had the same tests."""

    rows: Ints
    path: Path
    shares: Floats  # by [is positive]
    loss: float  # of stopping here
    value: float  # the cost of the best tree found from here, penalties included
    untried: list[Split] | None = None  # None until they are looked for
    trials: list["Trial"] = field(default_factory=list)  # the best first


@dataclass(frozen=True, eq=False)
class Trial:
    split: Split
    spent: float  # on its test, before any weight on money
    sides: tuple[Node, ...]

    def allot(self, splits: float) -> list[tuple[Node, float]]:
        """Share further splits between the sides, by how much each stands to lose."""
        both = sum(side.loss for side in self.sides) or 1.0
        return [(side, splits * side.loss / both) for side in self.sides]


class TreeSearch(Search):
    def __init__(self, sample: Patients, check_cancel: CancelCheck) -> None:
        self._splits, self._check_cancel = Splits(sample), check_cancel

    def find(self, objective: Objective) -> Plan:
        explorer = Explorer(self._splits, objective, self._check_cancel)
        self._root = explorer.group(np.arange(len(self._splits.sample)), ())
        explorer.improve(self._root, SPLITS_PLAYED)
        return self.adapt(objective)

    def adapt(self, objective: Objective) -> Plan:
        return self.by_size(objective)[-1]

    def by_size(self, objective: Objective) -> list[Plan]:
        self._check_cancel()
        return [tree for _, tree in _cheapest(self._root, objective, {})]


class Explorer:
    """Grows the graph of groups and trials."""

    def __init__(self, splits: Splits, objective: Objective, check_cancel: CancelCheck) -> None:
        self.splits, self.sample, self.objective, self.check_cancel = splits, splits.sample, objective, check_cancel
        self.groups: dict[tuple[frozenset[int], int, bytes], Node] = {}

    def group(self, rows: Ints, path: Path) -> Node:
        shares = self.sample.shares.take(rows, axis=1).sum(axis=1)
        # The same splits in another order give the same group, which need not be explored again.
        key = (frozenset(path), int(rows.sum()), shares.tobytes())
        if key not in self.groups:
            loss = self.objective.stop(shares)[1]
            self.groups[key] = Node(
                rows, path, shares, loss, loss, None if loss > self.objective.complexity_penalty * 2 else []
            )
        return self.groups[key]

    def improve(self, group: Node, splits: float) -> None:
        """Choose among the group's promising splits by playing them out, then do the same below the winner."""
        self.play_out(group, max(splits, 1), SPLITS_TRIED)
        for trial in group.trials[:1]:
            if splits > 1 or self.value(trial) < group.loss:
                for side, allotted in trial.allot(splits - 1):
                    self.improve(side, allotted)
        self.revalue(group)

    def play_out(self, group: Node, splits: float, width: int = 1) -> None:
        """Try the group's likeliest splits, and below each only the likeliest, with about so many splits in all."""
        if splits < LEAST_ALLOTTED:
            return
        if group.untried is None:
            self.check_cancel()
            prices = group.shares.sum() * self.objective.price_weight * self.objective.prices.next_after(group.path)
            group.untried = self.splits.promising(group.rows, self.objective, prices, SPLITS_TRIED)
        while group.untried and len(group.trials) < width:
            group.trials.append(self.trial(group, group.untried.pop(0)))
        for trial in group.trials[:width]:
            for side, allotted in trial.allot(splits - 1):
                self.play_out(side, allotted)
        self.revalue(group)

    def trial(self, group: Node, split: Split) -> Trial:
        path, prices = split.extend(group.path), self.objective.prices
        spent = float(group.shares.sum()) * (prices.total(path) - prices.total(group.path))
        return Trial(split, spent, tuple(self.group(side, path) for side in split.divide(self.sample, group.rows)))

    def value(self, trial: Trial) -> float:
        return (
            self.objective.price_weight * trial.spent
            + sum(side.value for side in trial.sides)
            + self.objective.complexity_penalty
        )

    def revalue(self, group: Node) -> None:
        if group.trials:
            group.trials.sort(key=self.value)
            group.value = min(group.value, self.value(group.trials[0]))


Priced = tuple[float, Tree]  # the cost includes the penalties


def _cheapest(group: Node, objective: Objective, done: dict[Node, list[Priced]]) -> list[Priced]:
    """The cheapest trees from this group: each has more leaves than the one before it, and costs less."""
    if group not in done:
        verdict, loss = objective.stop(group.shares)
        by_leaves: dict[int, tuple[float, Split, tuple[Tree, Tree]]] = {}
        for trial in group.trials:
            own = objective.price_weight * trial.spent + objective.complexity_penalty
            for (first, lower), (second, upper) in product(*(_cheapest(side, objective, done) for side in trial.sides)):
                leaves, cost = lower.leaves + upper.leaves, own + first + second
                if leaves <= MOST_LEAVES and (leaves not in by_leaves or cost < by_leaves[leaves][0]):
                    by_leaves[leaves] = cost, trial.split, (lower, upper)
        done[group] = kept = [(loss, Tree(verdict))]
        for leaves, (cost, split, branches) in sorted(by_leaves.items()):
            if cost < kept[-1][0]:
                kept.append((cost, Tree(verdict, split, branches, leaves)))
    return done[group]
