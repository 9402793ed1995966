"""The one interpreter of protocols."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from engine.model.arrays import Flags, Ints
from engine.model.cohort import Cohort
from engine.model.costs import REFER, VERDICTS
from engine.model.messages import Progress, no_progress
from engine.model.protocol import Protocol, Route
from engine.model.table import Column

WAITING = -1  # the verdict of a patient whose next test is not in yet


@dataclass(frozen=True, eq=False)
class Move:
    """The patients who took a step of one layer, with the step and the branch that each took."""

    patients: Ints
    step: Ints
    branch: Ints  # a position in the step's routes; -1 for a patient who waits at the step
    route: Ints  # the next step, or else the verdict's position less len(VERDICTS)


@dataclass(frozen=True, eq=False)
class Endings:
    verdict: Ints  # positions in VERDICTS, or WAITING
    step: Ints  # the last step reached; -1 if the protocol has none


def _code(route: Route) -> int:
    return route if isinstance(route, int) else VERDICTS.index(route) - len(VERDICTS)


def first_branches(protocol: Protocol) -> Ints:
    """With all steps' branches numbered in a row, where each step's begin; last, how many there are."""
    return np.cumsum([0, *(len(step.routes) for step in protocol.steps)])


def walk(
    protocol: Protocol, columns: Mapping[str, Column], count: int, pending: Mapping[str, Flags] | None = None
) -> Iterator[Move]:
    """Move all patients through the protocol, one layer at a time.

    `pending` marks, by test, the patients whose result is not in yet. They wait at the step that needs it.
    """
    steps = protocol.steps
    routes = np.array([_code(route) for step in steps for route in step.routes], dtype=np.int64)
    starts = first_branches(protocol)
    # The layer method has thousands of steps that read one test alike; those are worked in one go.
    alike: dict[object, int] = {}
    model = np.array([alike.setdefault((s.test, s.bands, s.points, s.totals), i) for i, s in enumerate(steps)])
    patients = np.arange(count if steps else 0)
    at = np.zeros(len(patients), dtype=np.int64)
    total = np.zeros(count, dtype=np.int64)
    while len(patients):
        branch = np.empty(len(patients), dtype=np.int64)
        models = model[at]
        present = np.flatnonzero(np.bincount(models))
        for position in present:
            step = steps[position]
            here = np.flatnonzero(models == position) if len(present) > 1 else slice(None)
            who = patients[here]
            taken = step.bands.place(columns[step.test], who)
            if step.points:
                total[who] += np.array(step.points)[taken]
                taken = np.searchsorted(np.array(step.totals, dtype=np.int64), total[who], side="right")
            branch[here] = taken if pending is None else np.where(pending[step.test][who], -1, taken)
        route = np.where(branch < 0, WAITING - len(VERDICTS), routes[starts[at] + branch])
        yield Move(patients, at, branch, route)
        going_on = route >= 0
        patients, at = patients[going_on], route[going_on]


def endings(
    protocol: Protocol,
    columns: Mapping[str, Column],
    count: int,
    pending: Mapping[str, Flags] | None = None,
    progress: Progress = no_progress,
) -> Endings:
    last_route = np.full(count, _code(protocol.start))
    step = np.full(count, -1)
    for move in walk(protocol, columns, count, pending):
        progress("Following the patients", 1 - len(move.patients) / count)
        last_route[move.patients] = move.route
        step[move.patients] = move.step
    return Endings((last_route + len(VERDICTS)).astype(np.int8), step)


def branch_counts(protocol: Protocol, cohort: Cohort) -> Ints:
    """Patients by [branch, is positive], with branches numbered as in `first_branches`."""
    starts = first_branches(protocol)
    counts = np.zeros(2 * starts[-1], dtype=np.int64)
    for move in walk(protocol, cohort.columns, len(cohort)):
        cells = 2 * (starts[move.step] + move.branch) + cohort.positive[move.patients]
        counts += np.bincount(cells, minlength=len(counts))
    return counts.reshape(-1, 2)


def layer_counts(protocol: Protocol, cohort: Cohort) -> Ints:
    """Patients by [layer, verdict], with those who go on counted among the referred."""
    counts = np.zeros((protocol.depth, len(VERDICTS)), dtype=np.int64)
    for layer, move in enumerate(walk(protocol, cohort.columns, len(cohort))):
        verdicts = np.where(move.route < 0, move.route + len(VERDICTS), REFER)
        counts[layer] = np.bincount(verdicts, minlength=len(VERDICTS))
    return counts


def patients_on(protocol: Protocol, cohort: Cohort, step: int, branches: tuple[int, ...]) -> Ints:
    """The patients who take one of these branches of a step."""
    for layer, move in enumerate(walk(protocol, cohort.columns, len(cohort)), 1):
        if layer == protocol.layers[step]:
            return move.patients[(move.step == step) & np.isin(move.branch, branches)]
    return np.array([], dtype=np.int64)
