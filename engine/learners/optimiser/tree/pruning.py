"""The cheapest trees among all the splits that were tried, by dynamic programming."""

from itertools import product

from engine.learners.optimiser.objective import Objective
from engine.learners.optimiser.patients import MISSING
from engine.learners.optimiser.settings import SETTINGS
from engine.learners.optimiser.tree.exploring import Node
from engine.learners.optimiser.tree.legibility import Legibility
from engine.learners.optimiser.tree.plan import Tree
from engine.learners.optimiser.tree.splits import Split

Priced = tuple[float, Tree]  # the cost includes the complexity


def cheapest_trees(
    node: Node, objective: Objective, legibility: Legibility, done: dict[Node, list[Priced]]
) -> list[Priced]:
    """From this node. Each costs less than all that are smaller, and is legible and within the limit on tests."""
    if node not in done:
        verdict, loss = objective.stop(node.shares)
        by_size: dict[tuple[int, int], Priced] = {}
        for trial in node.trials:
            own = trial.cost(objective)
            below = [cheapest_trees(side, objective, legibility, done) for side in trial.sides]
            for (first, lower), (second, upper) in product(*below):
                leaves, cost, tests = lower.leaves + upper.leaves, own + first + second, 0
                if cost >= loss or leaves > SETTINGS.most_leaves:
                    continue
                if objective.most_tests:
                    tests = objective.prices.tests_counted(lower.tests | upper.tests | {trial.split.test, *node.path})
                if tests <= (objective.most_tests or 0) and cost < by_size.get((leaves, tests), (loss,))[0]:
                    tree = _joined(verdict, trial.split, (lower, upper), objective)
                    if legibility.kept_by(tree):
                        by_size[leaves, tests] = cost, tree
        done[node] = kept = [(loss, Tree(verdict))]
        counted = [0]
        for (_, tests), (cost, tree) in sorted(by_size.items()):
            if all(cost < other or tests < its_tests for (other, _), its_tests in zip(kept, counted, strict=True)):
                kept.append((cost, tree))
                counted.append(tests)
    return done[node]


def _joined(verdict: int, split: Split, branches: tuple[Tree, Tree], objective: Objective) -> Tree:
    """By the neutral rule, a missing result goes on to another test if the step has one."""
    side = int(split.upper[MISSING])
    own, other = (branches[which].after(split.test, MISSING).split for which in (side, 1 - side))
    if objective.no_result == "neutral" and other and not own:
        split = Split(split.test, split.upper.copy())
        split.upper[MISSING] = not side
    return Tree(verdict, split, branches)
