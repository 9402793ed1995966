"""Which test to read next, given the results so far.

Splits are tried out, not judged on sight: each promising one is played to the end with its prices. All that was tried
stays in one graph, from which dynamic programming takes the cheapest tree for each number of leaves.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from engine.learners.optimiser.sample import Sample
from engine.learners.optimiser.scales import MISSING, WIDTH, log_likelihood
from engine.learners.optimiser.stakes import Path, Stakes
from engine.model.arrays import Flags, Ints

MOST_LEAVES = 16
DEEPEST = 8
LEAF_FEE = 0.001  # what a leaf must save, as a share of the cost of testing nobody


@dataclass(frozen=True, eq=False)
class Split:
    test: int
    upper: Flags  # by grade: whether it takes the second branch


@dataclass(frozen=True, eq=False)
class Tree:
    cost: float
    leaves: int = 1
    verdict: int = 0
    split: Split | None = None
    branches: tuple["Tree", ...] = ()


@dataclass(eq=False)
class Node:
    rows: Ints
    path: Path  # the tests paid for
    depth: int
    share: float
    leaf: Tree
    value: float  # of the best tree found from here, fees included
    untried: list[Split] | None = None
    tried: list[tuple[Split, float, "Node", "Node"]] = field(default_factory=list)  # with the money that each spends


class TreeSearch:
    def __init__(self, sample: Sample, stakes: Stakes, pulse: Callable[[], None]) -> None:
        self.sample, self.stakes, self.pulse = sample, stakes, pulse
        self.unordered = np.flatnonzero([not scale.ordered and scale.size > 2 for scale in sample.scales])
        self.floor = stakes.losses[stakes.verdicts].min(axis=0)
        self.fee = LEAF_FEE
        self.nodes: dict[tuple[frozenset[int], bytes], Node] = {}

    def run(self) -> Tree:
        root = self.node(np.arange(len(self.sample)), (), 0)
        self.improve(root, 6)
        return min(self.cheapest(root, {}), key=lambda tree: tree.cost + self.fee * tree.leaves)

    def node(self, rows: Ints, path: Path, depth: int) -> Node:
        key = (frozenset(path), rows.astype(np.int32).tobytes())
        if key not in self.nodes:
            shares = self.sample.shares.take(rows, axis=1).sum(axis=1)
            verdict, loss = self.stakes.stop(shares)
            node = self.nodes[key] = Node(rows, path, depth, shares.sum(), Tree(loss, 1, verdict), loss)
            if depth >= DEEPEST or loss - self.floor @ shares < 3 * self.fee:
                node.untried = []
        return self.nodes[key]

    def play_out(self, node: Node, width: int = 1) -> None:
        """Try the node's likeliest splits, and below each only the likeliest."""
        if node.untried is None:
            self.pulse()
            node.untried = self.promising(node)
        while node.untried and len(node.tried) < width:
            split = node.untried.pop(0)
            path = node.path if split.test in node.path else (*node.path, split.test)
            upper = split.upper.take(self.sample.grades[split.test].take(node.rows))
            low, high = (self.node(node.rows[side], path, node.depth + 1) for side in (~upper, upper))
            spent = node.share * (self.stakes.price(path) - self.stakes.price(node.path))
            node.tried.append((split, spent, low, high))
            self.play_out(low)
            self.play_out(high)
        self.revalue(node)

    def revalue(self, node: Node) -> None:
        node.tried.sort(key=lambda tried: tried[1] + tried[2].value + tried[3].value)
        for _, spent, low, high in node.tried[:1]:
            node.value = min(node.value, spent + low.value + high.value + self.fee)

    def improve(self, node: Node, width: int) -> None:
        self.play_out(node, width)
        for _, spent, low, high in node.tried[: 2 if node.depth < 1 else 1]:
            if node.depth < 2 or spent + low.value + high.value < node.leaf.cost:
                self.improve(low, width)
                self.improve(high, width)
        self.revalue(node)

    def promising(self, node: Node) -> list[Split]:
        counts = self.sample.tally(self.sample.shares, node.rows)
        known, missing = counts[:, :, :MISSING], counts[:, :, MISSING:]
        rank = np.tile(np.arange(MISSING), (counts.shape[1], 1))
        if len(self.unordered):
            part = known[:, self.unordered]
            prior = 1e-9 * part[1].sum(axis=1, keepdims=True) / (part.sum(axis=(0, 2))[:, None] + 1e-18)
            rank[self.unordered] = np.argsort((part[1] + prior) / (part.sum(axis=0) + 1e-9), axis=1, kind="stable")
            known[:, self.unordered] = np.take_along_axis(part, rank[None, self.unordered], axis=2)
        below = known.cumsum(axis=2)
        whole = below[:, :, -1:]
        above = np.maximum(whole - below, 0)
        losses = self.stakes.losses[self.stakes.verdicts]
        loss_below, loss_above = (np.tensordot(losses, side, 1) for side in (below, above))
        standing = (loss_below + loss_above).argmin(axis=0)
        keeps_below, keeps_above = loss_below.argmin(axis=0) == standing, loss_above.argmin(axis=0) == standing
        size_below, size_above = below.sum(axis=0), above.sum(axis=0)
        missing_above = np.where(keeps_below == keeps_above, size_above > size_below, keeps_above)
        saving = (loss_below + loss_above).min(axis=0) - loss_below.min(axis=0) - loss_above.min(axis=0)
        tilt = np.abs(self.stakes.losses[0] - self.stakes.losses[2])[:, None, None] / 2
        gain = log_likelihood(*(below * tilt)) + log_likelihood(*(above * tilt)) - log_likelihood(*(whole * tilt))
        possible = np.minimum(size_below, size_above) > 1.0 / self.sample.patients
        price = node.share * self.stakes.thrift * self.stakes.prices.next_after(node.path)[:, None]
        possible &= price < node.leaf.cost - self.floor @ counts[:, 0].sum(axis=1)
        merits = [gain * 1.0 + saving * 0.5 - price, saving - price, gain / (price + 3 * self.fee), gain]
        ranked = []
        for merit in merits:
            merit = np.where(possible, merit, -np.inf)
            cuts, best = merit.argmax(axis=1), merit.max(axis=1)
            ranked.append(
                [(t, int(cuts[t])) for t in np.argsort(-best, kind="stable")[:6].tolist() if best[t] > -np.inf]
            )
        splits = []
        for test, cut in list(dict.fromkeys(choice for row in zip(*ranked, strict=True) for choice in row))[:6]:
            upper = np.zeros(WIDTH, dtype=bool)
            upper[rank[test, cut + 1 :]] = True
            upper[MISSING] = missing_above[test, cut]
            splits.append(Split(test, upper))
        return splits

    def cheapest(self, node: Node, done: dict[Node, list[Tree]]) -> list[Tree]:
        """The cheapest trees from this node, each with more leaves than the last and worth their fees."""
        if node not in done:
            best = {1: node.leaf}
            for split, spent, low, high in node.tried:
                for first in self.cheapest(low, done):
                    for second in self.cheapest(high, done):
                        leaves, cost = first.leaves + second.leaves, spent + first.cost + second.cost
                        if leaves <= MOST_LEAVES and (leaves not in best or cost < best[leaves].cost):
                            best[leaves] = Tree(cost, leaves, node.leaf.verdict, split, (first, second))
            done[node] = kept = [node.leaf]
            for _, tree in sorted(best.items()):
                if tree.cost + self.fee * tree.leaves < kept[-1].cost + self.fee * kept[-1].leaves:
                    kept.append(tree)
        return done[node]
