"""What each patient's path and verdict cost."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from engine.model.arrays import Flags, Floats, Ints
from engine.model.cohort import Cohort
from engine.model.costs import REFER, TWO_SIDES, Differential, VerdictCosts
from engine.model.messages import Progress, no_progress
from engine.model.metrics import Paths, outcome_scales
from engine.model.protocol import Protocol
from engine.model.tariff import Round, Tariff
from engine.scoring.routing import Endings, branch_counts, endings, first_branches


@dataclass(frozen=True, eq=False)
class StepPaths:
    """The distinct paths of a protocol, described as in Paths. The first ones end within the opening rounds."""

    of_step: Ints
    rounds: tuple[tuple[Round, ...], ...]
    before: Ints
    if_stopped: Ints

    def taken(self, ended: Endings) -> Ints:
        return np.where(ended.step < 0, ended.opened, self.of_step[ended.step]).astype(np.int32)


def step_paths(protocol: Protocol, if_stopped: Sequence[int] | None = None) -> StepPaths:
    """The distinct paths through a protocol, each with its rounds, and the one on which each step lies."""
    rounds = [protocol.opening[:count] for count in range(len(protocol.opening) + 1)]
    before, stopped = list(range(len(rounds))), [REFER] * len(rounds)
    of_step = [len(protocol.opening)] * (len(protocol.steps) + 1)  # the last is for step -1
    paths: dict[object, int] = {}
    for position, (step, parent) in enumerate(zip(protocol.steps, protocol.parents, strict=True)):
        key = (of_step[parent], step.test, step.rounds, REFER if if_stopped is None else if_stopped[position])
        if key not in paths:
            paths[key] = len(rounds)
            rounds.append(protocol.rounds_through[position])
            before.append(key[0])
            stopped.append(key[-1])
        of_step[position] = paths[key]
    return StepPaths(np.array(of_step, dtype=np.int32), tuple(rounds), np.array(before), np.array(stopped, np.int8))


def priced_paths(
    verdict: Ints,
    path: Ints,
    rounds: Sequence[tuple[Round, ...]],
    before: Ints,
    if_stopped: Ints,
    tariff: Tariff,
    differential: Differential = TWO_SIDES,
) -> Paths:
    """The patients' verdicts and paths, with each path's orders, prices and waits under this tariff."""
    # A line that reads a result which is in already has the very rounds of the line before it.
    distinct = {id(taken): taken for taken in rounds}
    ordered = {key: tuple(chain.from_iterable(taken)) for key, taken in distinct.items()}
    totals = {key: tariff.total(order) for key, order in ordered.items()}
    minutes = {key: tariff.minutes(taken) for key, taken in distinct.items() if tariff.is_timed}
    orders, prices = tuple(ordered[id(taken)] for taken in rounds), np.array([totals[id(taken)] for taken in rounds])
    waits = np.array([minutes[id(taken)] for taken in rounds]) if tariff.is_timed else None
    return Paths(
        verdict,
        path,
        orders,
        prices,
        before,
        if_stopped,
        tuple(rounds),
        waits,
        tariff.waiting_cost,
        differential=differential,
        known=tariff.rules.known,
    )


def follow(
    protocol: Protocol, cohort: Cohort, if_stopped: Sequence[int] | None = None, progress: Progress = no_progress
) -> Paths:
    """Run the protocol on past patients: a missing result is paid for, and takes the route for one.

    `if_stopped` gives, by step, the verdict of those who would have taken it had the protocol been cut short there.
    By default they are referred.
    """
    ended = endings(protocol, cohort.columns, len(cohort), progress=progress)
    paths = step_paths(protocol, if_stopped)
    shape = paths.rounds, paths.before, paths.if_stopped
    return priced_paths(ended.verdict, paths.taken(ended), *shape, cohort.tariff, protocol.differential)


def cheapest_stops(protocol: Protocol, cohort: Cohort, costs: VerdictCosts) -> list[int]:
    """By step, the cheapest single verdict for the patients who reach it."""
    if not protocol.steps:
        return []
    reaching = np.add.reduceat(branch_counts(protocol, cohort), first_branches(protocol)[:-1])
    reaching = reaching * outcome_scales(cohort.totals(), cohort.prevalence)
    reaching[~reaching.any(axis=1), 0] = 1  # where nobody comes, the first verdict
    return [int(verdict) for verdict in costs.cheapest_verdicts(reaching)]


def stopped_after(paths: Paths, layer: int) -> Paths:
    """The paths had the protocol ended at this layer. The same object if nobody went further."""
    depth, ends, stopped = [0] * len(paths.before), list(range(len(paths.before))), [-1] * len(paths.before)
    for path, before in enumerate(paths.before.tolist()):
        depth[path] = 0 if before == path else depth[before] + 1
        if depth[path] > layer:
            ends[path] = ends[before]
            stopped[path] = paths.if_stopped[path] if depth[before] == layer else stopped[before]
    if max(depth) <= layer:
        return paths
    early = np.array(stopped, dtype=np.int8)[paths.path]
    verdict = np.where(early < 0, paths.verdict, early)
    return replace(paths, verdict=verdict, path=np.array(ends, dtype=np.int32)[paths.path])


def harms(verdict: Ints, diagnosis: Ints | Flags, costs: VerdictCosts) -> Floats:
    """Each patient's entry of the cost matrix."""
    return costs.matrix[verdict, diagnosis.astype(np.intp)]


def mean_cost(paths: Paths, diagnosis: Ints | Flags, costs: VerdictCosts) -> float:
    """The cost per patient of these paths, unweighted: money, waiting and harm."""
    return float((paths.paid + paths.waiting + harms(paths.verdict, diagnosis, costs)).mean())


def tests_had(paths: Paths) -> Floats:
    """How many tests each patient had ordered."""
    counts = np.zeros(len(paths.orders))
    for path in np.flatnonzero(np.bincount(paths.path)).tolist():
        counts[path] = len(set(paths.orders[path]).difference(paths.known))
    return counts[paths.path]


def verdict_counts(verdict: Ints, diagnosis: Ints | Flags, differential: Differential = TWO_SIDES) -> Ints:
    """Patients by [verdict, diagnosis]."""
    cells = len(differential.diagnoses) * verdict.astype(np.intp) + diagnosis
    return np.bincount(cells, minlength=differential.opens.size).reshape(differential.opens.shape)


def merge(parts: Sequence[tuple[Ints, Paths]]) -> Paths:
    """Join the paths of separate sets of patients, each with their positions in the whole."""
    count = sum(len(patients) for patients, _ in parts)
    verdict, path = np.empty(count, dtype=np.int8), np.empty(count, dtype=np.int32)
    orders: list[tuple[str, ...]] = []
    before = []
    for patients, part in parts:
        verdict[patients], path[patients] = part.verdict, part.path + len(orders)
        before.append(part.before + len(orders))
        orders += part.orders
    prices = np.concatenate([part.prices for _, part in parts])
    if_stopped = np.concatenate([part.if_stopped for _, part in parts])
    rounds = tuple(taken for _, part in parts for taken in part.rounds)
    timed = [part.waits for _, part in parts if part.waits is not None]
    waits, waiting_cost = np.concatenate(timed) if timed else None, parts[0][1].waiting_cost
    return Paths(
        verdict,
        path,
        tuple(orders),
        prices,
        np.concatenate(before),
        if_stopped,
        rounds,
        waits,
        waiting_cost,
        differential=parts[0][1].differential,
        known=parts[0][1].known,
    )


def select(paths: Paths, patients: Ints | Flags) -> Paths:
    """The paths of only these patients."""
    return replace(paths, verdict=paths.verdict[patients], path=paths.path[patients])
