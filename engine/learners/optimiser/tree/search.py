"""The search for a tree: which test to read next, given the results so far."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from operator import itemgetter

import numpy as np

from engine.learners.optimiser.banding import bandings_of
from engine.learners.optimiser.objective import Objective
from engine.learners.optimiser.patients import Patients
from engine.learners.optimiser.plan import CancelCheck, Plan, Search
from engine.learners.optimiser.prices import Rounds
from engine.learners.optimiser.settings import SETTINGS
from engine.learners.optimiser.tree.exploring import Explorer, Node
from engine.learners.optimiser.tree.legibility import Legibility
from engine.learners.optimiser.tree.plan import START, Tree, with_test
from engine.learners.optimiser.tree.pruning import Priced, cheapest_trees
from engine.learners.optimiser.tree.splits import Split, Splits
from engine.model.arrays import Flags
from engine.model.costs import RULE_IN


class TreeSearch(Search):
    def __init__(self, patients: Patients, real: Patients, check_cancel: CancelCheck) -> None:
        self._patients, self._real, self._check_cancel = patients, real, check_cancel

    def find(self, objective: Objective) -> Plan:
        refers = objective.no_result == "refer"
        self._legibility = Legibility(self._patients, self._real, bandings_of(self._real), refers)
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

    def ruling_in(self, plan: Plan, test: int, beyond: Flags, objective: Objective) -> Plan | None:
        """A split goes before each one that orders the test."""
        is_upper = not beyond[0]
        split = Split(test, beyond if is_upper else ~beyond)

        def guarded(tree: Tree, before: Rounds) -> Tree:
            if not tree.split:
                return tree
            rounds = with_test(before, tree.split.test, objective)
            if objective.prices.arrival(rounds, test):
                return Tree(tree.verdict, split, (tree, Tree(RULE_IN)) if is_upper else (Tree(RULE_IN), tree))
            branches = tuple(guarded(branch, rounds) for branch in tree.branches)
            return tree if branches == tree.branches else replace(tree, branches=branches)

        assert isinstance(plan, Tree)
        tree = guarded(plan, START)
        return tree if tree is not plan and self._legibility.keeps_directions(tree, tree.tests) else None

    def _priced(self, objective: Objective) -> list[Priced]:
        self._check_cancel()
        return cheapest_trees(self._root, objective, self._legibility, {})

    def _cost(self, tree: Tree, objective: Objective) -> float:
        verdict, outlay = tree.endings(self._patients, objective)
        harm = (objective.losses.T.take(verdict, axis=1) * self._patients.shares).sum()
        money, hours = (outlay * self._patients.weight).sum(axis=1)
        return float(harm + objective.charge((money, hours))) + objective.line_penalty * tree.complexity
