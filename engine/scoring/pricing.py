"""What each patient's path and verdict cost."""

from collections.abc import Sequence

import numpy as np

from engine.model.arrays import Flags, Floats, Ints
from engine.model.cohort import Cohort
from engine.model.costs import VERDICTS, Costs
from engine.model.figures import Paths
from engine.model.protocol import Protocol
from engine.scoring.routing import endings


def step_paths(protocol: Protocol) -> tuple[Ints, tuple[tuple[str, ...], ...]]:
    """For each step, the position of its path among the distinct ones, and the tests obtained on each of those.

    One more entry, the last, is the empty path, so that step -1 finds it.
    """
    obtains = {measure.name: measure.inputs or (measure.name,) for measure in protocol.measures}
    orders: list[tuple[str, ...]] = [()]
    extended: dict[tuple[int, str], int] = {}
    path_of = [0] * (len(protocol.steps) + 1)
    for position, (step, parent) in enumerate(zip(protocol.steps, protocol.parents, strict=True)):
        key = (path_of[parent], step.test)
        if key not in extended:
            extended[key] = len(orders)
            orders.append(tuple(dict.fromkeys((*orders[key[0]], *obtains[step.test]))))
        path_of[position] = extended[key]
    return np.array(path_of, dtype=np.int32), tuple(orders)


def follow(protocol: Protocol, cohort: Cohort) -> Paths:
    """Run the protocol on past patients: a missing result is paid for, and takes the route for one."""
    ended = endings(protocol, cohort.columns, len(cohort))
    path_of, orders = step_paths(protocol)
    return Paths(ended.verdict, path_of[ended.step], orders, np.array([cohort.tariff.total(o) for o in orders]))


def harms(verdict: Ints, positive: Flags, costs: Costs) -> Floats:
    """Each patient's entry of the cost matrix."""
    return costs.matrix[verdict, positive.astype(np.intp)]


def mean_cost(paths: Paths, positive: Flags, costs: Costs) -> float:
    return float((paths.paid + harms(paths.verdict, positive, costs)).mean())


def verdict_counts(verdict: Ints, positive: Flags) -> Ints:
    """Patients by [verdict, is positive]."""
    return np.bincount(2 * verdict + positive, minlength=2 * len(VERDICTS)).reshape(-1, 2)


def merge(parts: Sequence[tuple[Ints, Paths]]) -> Paths:
    """Join the paths of separate sets of patients, each with their positions in the whole."""
    count = sum(len(patients) for patients, _ in parts)
    verdict, path, offset = np.empty(count, dtype=np.int8), np.empty(count, dtype=np.int32), 0
    for patients, part in parts:
        verdict[patients], path[patients] = part.verdict, part.path + offset
        offset += len(part.orders)
    orders = tuple(order for _, part in parts for order in part.orders)
    return Paths(verdict, path, orders, np.concatenate([part.prices for _, part in parts]))


def select(paths: Paths, patients: Ints | Flags) -> Paths:
    return Paths(paths.verdict[patients], paths.path[patients], paths.orders, paths.prices)
