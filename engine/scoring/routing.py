"""The one interpreter of protocols."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from engine.expressions.formula import with_derived
from engine.expressions.spans import Censored
from engine.model.arrays import Flags, Ints
from engine.model.cohort import Cohort
from engine.model.costs import REFER, VERDICTS
from engine.model.messages import Progress, no_progress
from engine.model.protocol import Protocol, Route, Step
from engine.model.table import Column
from engine.model.tariff import Round
from engine.scoring.censored import usable_bands
from engine.scoring.opening import BY_STEPS, NO_RESULT, RED_FLAG, WAITING, Opening, Pending, opening


@dataclass(frozen=True, eq=False)
class Move:
    """The patients who took a step of one layer, with the step and the branch that each took."""

    patients: Ints
    step: Ints
    branch: Ints  # a position in the step's routes; -1 for a patient who waits, or whom a safeguard ends otherwise
    route: Ints  # the next step, or else the verdict's position less len(VERDICTS)
    reason: Ints  # BY_STEPS, or the safeguard that ended the patient's path here
    held: Flags  # sent on by a safeguard, though the result or the total gave a verdict


@dataclass(frozen=True, eq=False)
class Endings:
    verdict: Ints  # positions in VERDICTS, or WAITING
    step: Ints  # the last step reached; -1 before the first
    reason: Ints  # BY_STEPS, RED_FLAG, NO_RESULT or NOT_ELIGIBLE
    opened: Ints  # how many of the opening rounds were ordered


def route_code(route: Route) -> int:
    return route if isinstance(route, int) else VERDICTS.index(route) - len(VERDICTS)


def first_branches(protocol: Protocol) -> Ints:
    """With all steps' branches numbered in a row, where each step's begin; last, how many there are."""
    return np.cumsum([0, *(len(step.routes) for step in protocol.steps)])


def onward_branch(step: Step) -> int:
    """The branch of a patient who may not stop here; -1 where no test remains."""
    onward = [branch for branch, route in enumerate(step.routes) if isinstance(route, int)]
    return onward[0] if onward else -1


def walk(
    protocol: Protocol,
    columns: Mapping[str, Column],
    count: int,
    pending: Pending | None = None,
    opened: Opening | None = None,
) -> Iterator[Move]:
    """Move the patients whom the opening rounds leave undecided through the steps, one layer at a time.

    `pending` marks, by real column, the patients whose result is not in yet. They wait at the step that orders it.
    """
    steps, guards = protocol.steps, protocol.safeguards
    opened = opened or opening(protocol, columns, count, pending)
    columns = with_derived(columns, protocol.measures)
    routes = np.array([route_code(route) for step in steps for route in step.routes], dtype=np.int64)
    starts = first_branches(protocol)
    guarded = guards.no_result != "as_routed" or bool(guards.never_rule_out_if)
    onward = np.array([onward_branch(step) if guarded else -1 for step in steps], dtype=np.int64)
    # The layer method has thousands of steps that read one test alike; those are worked in one go.
    with_rounds = pending is not None or any(step.points for step in steps)
    rounds = [protocol.rounds_at(position) if with_rounds else () for position in range(len(steps))]
    alike: dict[object, int] = {}
    censored = {name for name, column in columns.items() if isinstance(column, Censored)}
    keys = (
        (step.test, step.bands, step.points, step.totals, own, step.test in censored and step.routes)
        for step, own in zip(steps, rounds, strict=True)
    )
    model = np.array([alike.setdefault(key, position) for position, key in enumerate(keys)])
    on_card = np.array([bool(step.points) for step in steps])

    patients = np.flatnonzero(opened.going_on) if steps else np.array([], dtype=np.int64)
    at = np.zeros(len(patients), dtype=np.int64)
    total = np.zeros(count, dtype=np.int64)
    lacking = np.zeros(count, dtype=bool)  # this step's result or, on a card, any that this round has read
    while len(patients):
        branch, waits = np.empty(len(patients), dtype=np.int64), np.zeros(len(patients), dtype=bool)
        models = model[at]
        present = np.flatnonzero(np.bincount(models))
        for position in present:
            step = steps[position]
            here = np.flatnonzero(models == position) if len(present) > 1 else slice(None)
            who = patients[here]
            taken = usable_bands(step, columns[step.test], who)
            in_same_round = bool(step.points) and not rounds[position]
            lacking[who] = (taken == step.bands.count) | (lacking[who] if in_same_round else False)
            if step.points:
                total[who] += np.array(step.points)[taken]
                taken = np.searchsorted(np.array(step.totals, dtype=np.int64), total[who], side="right")
            branch[here] = taken
            if pending is not None:
                waits[here] = _waiting(rounds[position], pending, who)
        route, reason = routes[starts[at] + branch], np.full(len(patients), BY_STEPS, dtype=np.int8)
        held = np.zeros(len(patients), dtype=bool)
        if guarded:
            forbidden = opened.never_out[patients] & (route == route_code("rule out"))
            held = (forbidden & on_card[at]) | (lacking[patients] & (guards.no_result == "neutral"))
            held &= (route < 0) & (onward[at] >= 0)
            branch = np.where(held, onward[at], branch)
            route = routed = routes[starts[at] + branch]
            forbidden &= route == route_code("rule out")
            refer = lacking[patients] & (guards.no_result == "refer")
            route = np.select([refer, forbidden], [route_code("refer"), route_code(guards.instead)], route)
            reason[forbidden], reason[refer] = RED_FLAG, NO_RESULT
            branch[(route != routed) | (refer & on_card[at])] = -1
        branch[waits], route[waits], reason[waits] = -1, WAITING - len(VERDICTS), BY_STEPS
        yield Move(patients, at, branch, route, reason, held)
        going_on = route >= 0
        patients, at = patients[going_on], route[going_on]


def _waiting(rounds: Sequence[Round], pending: Pending, patients: Ints) -> Flags:
    waits = np.zeros(len(patients), dtype=bool)
    for tests in rounds:
        for test in tests:
            waits |= pending[test][patients]
    return waits


def endings(
    protocol: Protocol,
    columns: Mapping[str, Column],
    count: int,
    pending: Pending | None = None,
    progress: Progress = no_progress,
    eligible: Flags | None = None,
) -> Endings:
    opened = opening(protocol, columns, count, pending, eligible)
    verdict, reason, step = opened.verdict.copy(), opened.reason.copy(), np.full(count, -1)
    for move in walk(protocol, columns, count, pending, opened):
        progress("Following the patients", 1 - len(move.patients) / count)
        ends = move.route < 0
        who = move.patients[ends]
        verdict[who], reason[who], step[who] = move.route[ends] + len(VERDICTS), move.reason[ends], move.step[ends]
    return Endings(verdict, step, reason, opened.rounds)


def branch_counts(protocol: Protocol, cohort: Cohort) -> Ints:
    """Patients by [branch, is positive], numbered as in `first_branches`. Those whom a safeguard ends are in none."""
    starts = first_branches(protocol)
    counts = np.zeros(2 * starts[-1], dtype=np.int64)
    for move in walk(protocol, cohort.columns, len(cohort)):
        cells = 2 * (starts[move.step] + move.branch) + cohort.positive[move.patients]
        counts += np.bincount(cells[move.branch >= 0], minlength=len(counts))
    return counts.reshape(-1, 2)


def layer_counts(protocol: Protocol, cohort: Cohort) -> Ints:
    """Patients by [layer, verdict], with those who go on counted among the referred."""
    counts = np.zeros((protocol.depth, len(VERDICTS)), dtype=np.int64)
    for layer, move in enumerate(walk(protocol, cohort.columns, len(cohort))):
        verdicts = np.where(move.route < 0, move.route + len(VERDICTS), REFER)
        counts[layer] = np.bincount(verdicts, minlength=len(VERDICTS))
    return counts
