"""The search for a tree: splits are tried out, and the cheapest tree among them is kept."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import product
from operator import itemgetter

import numpy as np

from engine.learners.optimiser.banding import bandings_of
from engine.learners.optimiser.objective import Objective, Outlay, Path, Rounds
from engine.learners.optimiser.patients import MISSING, Patients
from engine.learners.optimiser.plan import CancelCheck, Plan, Search
from engine.learners.optimiser.settings import SETTINGS
from engine.learners.optimiser.tree.plan import START, Legibility, Split, Splits, Tree, with_test
from engine.model.arrays import Flags, Floats, Ints
from engine.model.costs import REFER

# Splits are tried out, not judged on sight: each promising one is played to the end with its prices.


@dataclass(eq=False)
class Node:
    """Patients who have had the same tests."""

    rows: Ints
    path: Path
    rounds: Rounds
    shares: Floats  # as `Objective.stop` takes them
    weight: float  # their share of all patients
    loss: float  # of stopping here
    value: float  # the cost of the best tree found from here, complexity included
    untried: list[Split] | None = None  # None until they are looked for
    trials: list["Trial"] = field(default_factory=list)  # the best first


@dataclass(frozen=True, eq=False)
class Trial:
    split: Split
    outlay: Outlay  # on its test, for all the node's patients
    referred: Floats | None  # by diagnosis, the share who lack the result
    sides: tuple[Node, ...]

    def cost(self, objective: Objective) -> float:
        """Without that of its sides."""
        harm = 0.0 if self.referred is None else float((objective.losses[REFER] * self.referred).sum())
        return objective.charge(self.outlay) + harm + objective.line_penalty * SETTINGS.split_penalty

    def allot(self, splits: float) -> list[tuple[Node, float]]:
        """Share further splits between the sides, by how much each stands to lose."""
        both = sum(side.loss for side in self.sides) or 1.0
        return [(side, splits * side.loss / both) for side in self.sides]


class Explorer:
    """Grows a graph of nodes and trials."""

    def __init__(self, splits: Splits, objective: Objective, check_cancel: CancelCheck) -> None:
        self.splits, self.patients, self.objective, self.check_cancel = splits, splits.patients, objective, check_cancel
        self.nodes: dict[tuple[frozenset[int], int, bytes], Node] = {}
        self._width = int(np.clip(len(self.patients.sizes) - 2, SETTINGS.splits_tried, SETTINGS.most_splits_tried))
        self._shares = objective.stopping_shares(self.patients)

    def node(self, rows: Ints, path: Path, rounds: Rounds) -> Node:
        shares = self._shares.take(rows, axis=1).sum(axis=1)
        # The same splits in another order give the same node, which need not be explored again.
        key = (frozenset(path), int(rows.sum()), shares.tobytes())
        if key not in self.nodes:
            loss = self.objective.stop(shares)[1]
            worth_a_look = loss > self.objective.line_penalty * SETTINGS.split_penalty * 2
            weight = float(shares[: len(self.patients.shares)].sum())
            self.nodes[key] = Node(rows, path, rounds, shares, weight, loss, loss, None if worth_a_look else [])
        return self.nodes[key]

    def improve(self, node: Node, splits: float) -> None:
        """Choose among the node's promising splits by playing them out, then do the same below the winner."""
        self.play_out(node, max(splits, 1), self._width)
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
            prices = node.weight * self.objective.next_after(node.path)
            if len(node.path) == self.objective.most_tests:
                prices[np.isin(np.arange(len(prices)), node.path, invert=True)] = 1e9
            node.untried = self.splits.promising(node.rows, node.path, self.objective, prices, self._width)
        while node.untried and len(node.trials) < width:
            node.trials.append(self.trial(node, node.untried.pop(0)))
        for trial in node.trials[:width]:
            for side, allotted in trial.allot(splits - 1):
                self.play_out(side, allotted)
        self.revalue(node)

    def trial(self, node: Node, split: Split) -> Trial:
        path, rounds = split.extend(node.path), with_test(node.rounds, split.test, self.objective)
        after, before = self.objective.prices.of(rounds), self.objective.prices.of(node.rounds)
        *sides, referred = split.divide(self.patients, node.rows, self.objective.no_result == "refer")
        lacking = self.patients.shares.take(referred, axis=1).sum(axis=1) if len(referred) else None
        outlay = node.weight * (after[0] - before[0]), node.weight * (after[1] - before[1])
        return Trial(split, outlay, lacking, tuple(self.node(side, path, rounds) for side in sides))

    def value(self, trial: Trial) -> float:
        return trial.cost(self.objective) + sum(side.value for side in trial.sides)

    def revalue(self, node: Node) -> None:
        if node.trials:
            node.trials.sort(key=self.value)
            node.value = min(node.value, self.value(node.trials[0]))


# The cheapest trees among all the splits that were tried, by dynamic programming.

Priced = tuple[float, Tree]  # the cost includes the complexity


class Pruner:
    """Finds the cheapest trees among all that were tried. A tree is built and judged once, whatever the objective."""

    def __init__(self, legibility: Legibility) -> None:
        self._legibility, self._leaf = legibility, cache(Tree)
        self._joined: dict[tuple[Split, Tree, Tree], Tree | None] = {}

    def cheapest_trees(self, node: Node, objective: Objective, done: dict[Node, list[Priced]]) -> list[Priced]:
        """From this node. Each costs less than all that are smaller, and is legible and within the limit on tests."""
        if node not in done:
            verdict, loss = objective.stop(node.shares)
            options = []
            for trial in node.trials:
                trial_cost = trial.cost(objective)
                below = [self.cheapest_trees(side, objective, done) for side in trial.sides]
                for (first, lower), (second, upper) in product(*below):
                    leaves, cost, tests = lower.leaves + upper.leaves, trial_cost + first + second, 0
                    if cost >= loss or leaves > SETTINGS.most_leaves:
                        continue
                    if objective.most_tests:
                        read = lower.tests | upper.tests | {trial.split.test, *node.path}
                        tests = objective.prices.tests_counted(read)
                    if tests <= (objective.most_tests or 0):
                        options.append(((leaves, tests, cost), (trial.split, lower, upper)))
            done[node] = kept = [(loss, self._leaf(verdict))]
            least = [loss] * ((objective.most_tests or 0) + 1)  # the cost so far, by the tests allowed
            for (_, tests, cost), parts in sorted(options, key=itemgetter(0)):
                if cost < least[tests] and (tree := self._legible(parts, objective)):
                    kept.append((cost, tree))
                    least[tests:] = [min(other, cost) for other in least[tests:]]
        return done[node]

    def _legible(self, parts: tuple[Split, Tree, Tree], objective: Objective) -> Tree | None:
        if parts not in self._joined:
            tree = _joined(parts[0], parts[1:], objective)
            self._joined[parts] = tree if self._legibility.kept_by(tree) else None
        return self._joined[parts]


def _joined(split: Split, branches: tuple[Tree, Tree], objective: Objective) -> Tree:
    """By the neutral rule, a missing result goes on to another test if the step has one."""
    side = int(split.upper[MISSING])
    this, other = (branches[which].after(split.test, MISSING).split for which in (side, 1 - side))
    if objective.no_result == "neutral" and other and not this:
        split = Split(split.test, split.upper.copy())
        split.upper[MISSING] = not side
    return Tree(REFER, split, branches)


# The search for a tree: which test to read next, given the results so far.


class TreeSearch(Search):
    def __init__(self, patients: Patients, real: Patients, check_cancel: CancelCheck) -> None:
        self._patients, self._real, self._check_cancel = patients, real, check_cancel

    def find(self, objective: Objective) -> Plan:
        refers = objective.no_result == "refer"
        self._legibility = Legibility(self._patients, self._real, bandings_of(self._real), refers)
        self._pruner = Pruner(self._legibility)
        splits = Splits(self._patients, self._legibility.rising, self._legibility.directed)
        self._root = self._explored(splits, objective)
        priced = self._priced(objective)
        if self._root.value < min(cost for cost, _ in priced) - objective.line_penalty * SETTINGS.split_penalty:
            # Its branches cut a test in too many places. Explore again, with the cuts that served most patients.
            first, cuts = self._root, self._main_cuts()
            splits.offer(
                lambda test, cut: cut in cuts[test] or (bool(cuts[test]) and not self._patients.binnings[test].ordered)
            )
            self._root = self._explored(splits, objective)
            self._root.trials += first.trials
            priced = self._priced(objective)
        return self._cheapest(priced, objective)

    def _explored(self, splits: Splits, objective: Objective) -> Node:
        explorer = Explorer(splits, objective, self._check_cancel)
        root = explorer.node(np.arange(len(self._patients)), (), START)
        explorer.improve(root, SETTINGS.splits_played)
        return root

    def _main_cuts(self) -> defaultdict[int, set[int]]:
        nodes, savings = [self._root], defaultdict[tuple[int, int], float](float)
        for node in nodes:
            if node.value < node.loss:
                trial = node.trials[0]
                savings[trial.split.test, trial.split.cut] += node.loss - node.value
                nodes += trial.sides
        cuts = defaultdict[int, set[int]](set)
        for test, cut in sorted(savings, key=lambda split: -savings[split]):
            if self._legibility.allows(test, {*cuts[test], cut}):
                cuts[test].add(cut)
        return cuts

    def adapt(self, objective: Objective) -> Plan:
        return self._cheapest(self._priced(objective), objective)

    def _cheapest(self, priced: list[Priced], objective: Objective) -> Tree:
        if objective.no_result == "neutral" and any(lacks is not None for lacks in self._patients.missing):
            # Pruning does not know where a missing result ends up, as that depends on what is left of the tree.
            priced = [(self._cost(tree, objective), tree) for _, tree in sorted(priced, key=itemgetter(0))[:4]]
        return min(priced, key=itemgetter(0))[1]

    def smaller(self, objective: Objective, within: float) -> list[Plan]:
        priced = self._priced(objective)
        dearest = min(cost for cost, _ in priced) * (1 + within)
        return [tree for cost, tree in priced if cost <= dearest]

    def plainer(self, objective: Objective) -> Iterator[Plan]:
        return (tree for _, tree in sorted(self._priced(objective), key=itemgetter(0)))

    def ruling_in(self, plan: Plan, test: int, beyond: Flags, verdict: int, objective: Objective) -> Plan | None:
        """A split goes before each one that orders the test."""
        is_upper = not beyond[0]
        split = Split(test, beyond if is_upper else ~beyond)

        def guarded(tree: Tree, before: Rounds) -> Tree:
            if not tree.split:
                return tree
            rounds = with_test(before, tree.split.test, objective)
            if objective.prices.arrival(rounds, test):
                return Tree(tree.verdict, split, (tree, Tree(verdict)) if is_upper else (Tree(verdict), tree))
            branches = tuple(guarded(branch, rounds) for branch in tree.branches)
            return tree if branches == tree.branches else replace(tree, branches=branches)

        assert isinstance(plan, Tree)
        tree = guarded(plan, START)
        return tree if tree is not plan and self._legibility.keeps_directions(tree, tree.tests) else None

    def _priced(self, objective: Objective) -> list[Priced]:
        self._check_cancel()
        return self._pruner.cheapest_trees(self._root, objective, {})

    def _cost(self, tree: Tree, objective: Objective) -> float:
        verdict, outlay = tree.endings(self._patients, objective)
        harm = (objective.losses.T.take(verdict, axis=1) * self._patients.shares).sum()
        money, hours = (outlay * self._patients.weight).sum(axis=1)
        return float(harm + objective.charge((money, hours))) + objective.line_penalty * tree.complexity
