"""Which test to read next, given the results so far.

Splits are tried out, not judged on sight: each promising one is played to the end with its prices. All that was tried
stays in one graph, from which dynamic programming takes the cheapest tree within the limit on leaves.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from engine.learners.optimiser.splits import Split, Splits
from engine.learners.optimiser.stakes import Path, Stakes
from engine.model.arrays import Ints

MOST_LEAVES = 16
LEAF_FEE = 0.002  # what a leaf must save, as a share of the cost of testing nobody


@dataclass(frozen=True, eq=False)
class Tree:
    cost: float
    leaves: int = 1
    verdict: int = 0
    split: Split | None = None
    branches: tuple["Tree", ...] = ()


@dataclass(eq=False)
class Node:
    """A group of patients who have had the same tests."""

    rows: Ints
    path: Path
    share: float
    leaf: Tree
    value: float  # the cost of the best tree found from here, fees included
    untried: list[Split] | None = None
    trials: list["Trial"] = field(default_factory=list)  # the best first


@dataclass(frozen=True, eq=False)
class Trial:
    split: Split
    spent: float
    sides: tuple[Node, Node]

    def value(self) -> float:
        return self.spent + self.sides[0].value + self.sides[1].value

    def allot(self, splits: float) -> list[tuple[Node, float]]:
        """Share further splits between the sides by how much each stands to lose."""
        both = self.sides[0].leaf.cost + self.sides[1].leaf.cost + 1e-12
        return [(side, splits * side.leaf.cost / both) for side in self.sides]


class TreeSearch:
    def __init__(self, splits: Splits, stakes: Stakes, pulse: Callable[[], None]) -> None:
        self.splits, self.sample, self.stakes, self.pulse = splits, splits.sample, stakes, pulse
        self.fee = LEAF_FEE
        self.nodes: dict[tuple[frozenset[int], bytes], Node] = {}

    def run(self) -> Tree:
        root = self.node(np.arange(len(self.sample)), ())
        for _ in range(1):
            self.improve(root, 15)
        return min(self.cheapest(root, {}), key=lambda tree: tree.cost + self.fee * tree.leaves)

    def node(self, rows: Ints, path: Path) -> Node:
        key = (frozenset(path), rows.tobytes())
        if key not in self.nodes:
            shares = self.sample.shares.take(rows, axis=1).sum(axis=1)
            verdict, loss = self.stakes.stop(shares)
            untried: list[Split] | None = None if loss > 2 * self.fee else []
            self.nodes[key] = Node(rows, path, shares.sum(), Tree(loss, 1, verdict), loss, untried)
        return self.nodes[key]

    def trial(self, node: Node, split: Split) -> Trial:
        path = node.path if split.test in node.path else (*node.path, split.test)
        upper = split.upper.take(self.sample.grades[split.test].take(node.rows))
        spent = node.share * (self.stakes.price(path) - self.stakes.price(node.path))
        return Trial(split, spent, (self.node(node.rows[~upper], path), self.node(node.rows[upper], path)))

    def play_out(self, node: Node, splits: float, width: int = 1) -> None:
        """Try the node's likeliest splits, and below each only the likeliest, with about so many splits in all."""
        if splits < 0.5:
            return
        if node.untried is None:
            self.pulse()
            prices = node.share * self.stakes.thrift * self.stakes.prices.next_after(node.path)
            node.untried = self.splits.promising(node.rows, self.stakes, prices, self.fee, 5)
        while node.untried and len(node.trials) < width:
            node.trials.append(self.trial(node, node.untried.pop(0)))
        for trial in node.trials[:width]:
            for side, allotted in trial.allot(splits - 1):
                self.play_out(side, allotted)
        self.revalue(node)

    def improve(self, node: Node, splits: float) -> None:
        """Choose among all of the node's promising splits by playing them out, then do the same below the winner."""
        self.play_out(node, max(splits, 1), 5)
        for trial in node.trials[: 1 if not node.path else 1]:
            if splits > 1 or trial.value() + self.fee < node.leaf.cost:
                for side, allotted in trial.allot(splits - 1):
                    self.improve(side, allotted)
        self.revalue(node)

    def revalue(self, node: Node) -> None:
        if node.trials:
            node.trials.sort(key=Trial.value)
            node.value = min(node.value, node.trials[0].value() + self.fee)

    def cheapest(self, node: Node, done: dict[Node, list[Tree]]) -> list[Tree]:
        """The cheapest trees from this node, each with more leaves than the last and worth their fees."""
        if node not in done:
            best: dict[int, Tree] = {}
            for trial in node.trials:
                for lower in self.cheapest(trial.sides[0], done):
                    for upper in self.cheapest(trial.sides[1], done):
                        leaves, cost = lower.leaves + upper.leaves, trial.spent + lower.cost + upper.cost
                        if leaves <= MOST_LEAVES and (leaves not in best or cost < best[leaves].cost):
                            best[leaves] = Tree(cost, leaves, node.leaf.verdict, trial.split, (lower, upper))
            done[node] = kept = [node.leaf]
            for _, tree in sorted(best.items()):
                if tree.cost + self.fee * tree.leaves < kept[-1].cost + self.fee * kept[-1].leaves:
                    kept.append(tree)
        return done[node]
