"""Writing a tree down as a protocol's steps."""

import numpy as np

from engine.learners.optimiser.scales import MISSING, Scale
from engine.learners.optimiser.tree_search import Tree
from engine.model.costs import VERDICTS
from engine.model.protocol import Route, Step


def tree_steps(tree: Tree, scales: tuple[Scale, ...]) -> tuple[Step, ...]:
    """Successive splits of one test become one step with several bands."""
    steps: list[Step] = []
    queue = [tree] if tree.split else []
    for node in queue:
        assert node.split
        scale = scales[node.split.test]
        routes: list[Route] = []
        for grade in (*range(scale.size), MISSING):
            end = node
            while end.split and end.split.test == node.split.test:
                end = end.branches[int(end.split.upper[grade])]
            if end.split and end not in queue:
                queue.append(end)
            routes.append(queue.index(end) if end.split else VERDICTS[end.verdict])
        *routes, fallback = routes
        if scale.ordered:
            band_of = np.cumsum([0, *(a != b for a, b in zip(routes, routes[1:], strict=False))])
        else:
            band_of = np.array([list(dict.fromkeys(routes)).index(route) for route in routes])
        firsts = np.unique(band_of, return_index=True)[1]
        steps.append(Step(scale.column.name, scale.bands(band_of), (*(routes[grade] for grade in firsts), fallback)))
    return tuple(steps)
