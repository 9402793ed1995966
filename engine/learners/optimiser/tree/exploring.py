"""Splits are tried out, not judged on sight: each promising one is played to the end with its prices."""

from dataclasses import dataclass, field

import numpy as np

from engine.learners.optimiser.objective import Objective, stopping_shares
from engine.learners.optimiser.plan import CancelCheck
from engine.learners.optimiser.prices import Outlay, Path, Rounds
from engine.learners.optimiser.settings import SETTINGS
from engine.learners.optimiser.tree.plan import with_test
from engine.learners.optimiser.tree.splits import Split, Splits
from engine.model.arrays import Floats, Ints
from engine.model.costs import REFER


@dataclass(eq=False)
class Node:
    """Patients who have had the same tests."""

    rows: Ints
    path: Path
    rounds: Rounds
    shares: Floats  # as `Objective.stop` takes them
    loss: float  # of stopping here
    value: float  # the cost of the best tree found from here, complexity included
    untried: list[Split] | None = None  # None until they are looked for
    trials: list["Trial"] = field(default_factory=list)  # the best first


@dataclass(frozen=True, eq=False)
class Trial:
    split: Split
    outlay: Outlay  # on its test, for all the node's patients
    referred: tuple[float, float]  # the negative and the positive share who lack the result
    sides: tuple[Node, ...]

    def cost(self, objective: Objective) -> float:
        """Without that of its sides."""
        (negative, positive), (negatives, positives) = objective.losses[REFER].tolist(), self.referred
        return (
            objective.charge(self.outlay)
            + negative * negatives
            + positive * positives
            + objective.line_penalty * SETTINGS.split_penalty
        )

    def allot(self, splits: float) -> list[tuple[Node, float]]:
        """Share further splits between the sides, by how much each stands to lose."""
        both = sum(side.loss for side in self.sides) or 1.0
        return [(side, splits * side.loss / both) for side in self.sides]


class Explorer:
    """Grows a graph of nodes and trials."""

    def __init__(self, splits: Splits, objective: Objective, check_cancel: CancelCheck) -> None:
        self.splits, self.patients, self.objective, self.check_cancel = splits, splits.patients, objective, check_cancel
        self.nodes: dict[tuple[frozenset[int], int, bytes], Node] = {}
        self._shares = stopping_shares(self.patients)[: 4 if self.patients.flags else 2]

    def node(self, rows: Ints, path: Path, rounds: Rounds) -> Node:
        shares = np.zeros(4)
        shares[: len(self._shares)] = self._shares.take(rows, axis=1).sum(axis=1)
        # The same splits in another order give the same node, which need not be explored again.
        key = (frozenset(path), int(rows.sum()), shares.tobytes())
        if key not in self.nodes:
            loss = self.objective.stop(shares)[1]
            worth_a_look = loss > self.objective.line_penalty * SETTINGS.split_penalty * 2
            self.nodes[key] = Node(rows, path, rounds, shares, loss, loss, None if worth_a_look else [])
        return self.nodes[key]

    def improve(self, node: Node, splits: float) -> None:
        """Choose among the node's promising splits by playing them out, then do the same below the winner."""
        self.play_out(node, max(splits, 1), SETTINGS.splits_tried)
        for trial in node.trials[:1]:
            if splits > 1 or self.value(trial) < node.loss:
                for side, allotted in trial.allot(splits - 1):
                    self.improve(side, allotted)
        self.revalue(node)

    def play_out(self, node: Node, splits: float, width: int = 1) -> None:
        """Try the node's likeliest splits, and below each only the likeliest, with about so many splits in all."""
        if splits < SETTINGS.least_allotted:
            return
        if node.untried is None:
            self.check_cancel()
            prices = node.shares[:2].sum() * self.objective.next_after(node.path)
            if len(node.path) == self.objective.most_tests:
                prices[np.isin(np.arange(len(prices)), node.path, invert=True)] = 1e9
            node.untried = self.splits.promising(node.rows, node.path, self.objective, prices, SETTINGS.splits_tried)
        while node.untried and len(node.trials) < width:
            node.trials.append(self.trial(node, node.untried.pop(0)))
        for trial in node.trials[:width]:
            for side, allotted in trial.allot(splits - 1):
                self.play_out(side, allotted)
        self.revalue(node)

    def trial(self, node: Node, split: Split) -> Trial:
        path, rounds = split.extend(node.path), with_test(node.rounds, split.test, self.objective)
        after, before = self.objective.prices.of(rounds), self.objective.prices.of(node.rounds)
        share = float(node.shares[0] + node.shares[1])
        *sides, referred = split.divide(self.patients, node.rows, self.objective.no_result == "refer")
        lacking = self.patients.shares.take(referred, axis=1).sum(axis=1).tolist() if len(referred) else (0.0, 0.0)
        outlay = share * (after[0] - before[0]), share * (after[1] - before[1])
        return Trial(split, outlay, (lacking[0], lacking[1]), tuple(self.node(side, path, rounds) for side in sides))

    def value(self, trial: Trial) -> float:
        return trial.cost(self.objective) + sum(side.value for side in trial.sides)

    def revalue(self, node: Node) -> None:
        if node.trials:
            node.trials.sort(key=self.value)
            node.value = min(node.value, self.value(node.trials[0]))
