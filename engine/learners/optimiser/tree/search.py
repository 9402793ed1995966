"""The search for a tree: which test to read next, given the results so far."""

from operator import itemgetter

import numpy as np

from engine.learners.optimiser.objective import Objective
from engine.learners.optimiser.patients import Patients
from engine.learners.optimiser.plan import CancelCheck, Plan, Search
from engine.learners.optimiser.settings import SETTINGS
from engine.learners.optimiser.tree.directions import Directions
from engine.learners.optimiser.tree.exploring import Explorer
from engine.learners.optimiser.tree.plan import START, Tree
from engine.learners.optimiser.tree.pruning import cheapest_trees
from engine.learners.optimiser.tree.splits import Splits


class TreeSearch(Search):
    def __init__(self, patients: Patients, real: Patients, check_cancel: CancelCheck) -> None:
        self._patients, self._splits, self._check_cancel = patients, Splits(patients), check_cancel

    def find(self, objective: Objective) -> Plan:
        explorer = Explorer(self._splits, objective, self._check_cancel)
        self._root = explorer.node(np.arange(len(self._patients)), (), START)
        explorer.improve(self._root, SETTINGS.splits_played)
        return self.adapt(objective)

    def adapt(self, objective: Objective) -> Plan:
        priced = self._priced(objective)
        if objective.no_result == "neutral" and any(lacks is not None for lacks in self._patients.missing):
            # Pruning does not know where a missing result ends up, as that depends on what is left of the tree.
            priced = [(self._cost(tree, objective), tree) for _, tree in sorted(priced, key=itemgetter(0))[:4]]
        return min(priced, key=itemgetter(0))[1]

    def smaller(self, objective: Objective, within: float) -> list[Plan]:
        priced = self._priced(objective)
        dearest = min(cost for cost, _ in priced) * (1 + within)
        return [tree for cost, tree in priced if cost <= dearest]

    def _priced(self, objective: Objective) -> list[tuple[float, Tree]]:
        self._check_cancel()
        return cheapest_trees(self._root, objective, Directions(self._patients, objective.no_result == "refer"), {})

    def _cost(self, tree: Tree, objective: Objective) -> float:
        verdict, outlay = tree.endings(self._patients, objective)
        harm = (objective.losses.T.take(verdict, axis=1) * self._patients.shares).sum()
        money, hours = (outlay * self._patients.weight).sum(axis=1)
        return float(harm + objective.charge((money, hours))) + objective.line_penalty * tree.complexity
