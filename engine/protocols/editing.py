"""The user's changes to a protocol. Each gives a new protocol, or refuses with the reason."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from engine.model.cohort import Cohort
from engine.model.messages import InputError
from engine.model.protocol import Bands, Limit, Protocol, Route, Step
from engine.protocols.assembly import (
    assemble,
    is_within_round,
    obey,
    passing_step,
    rerouted,
    without_tests,
    without_unread,
)


def with_cuts(protocol: Protocol, position: int, cuts: Sequence[float], cohort: Cohort) -> Protocol:
    """Move a number's cut-offs. With more or fewer of them, a band takes after the one in which it begins."""
    step = protocol.steps[position]
    if len(cuts) == len(step.bands.cuts):
        return _changed(protocol, position, replace(step, bands=replace(step.bands, cuts=tuple(cuts))), cohort)
    like = [0, *np.searchsorted(step.bands.cuts, cuts, side="right").tolist()]
    strict = {step.bands.cuts[index] for index in step.bands.strict}
    bands = Bands(tuple(cuts), tuple(index for index, cut in enumerate(cuts) if cut in strict))
    return _changed(protocol, position, step.rebanded(bands, like), cohort)


def with_level_in(protocol: Protocol, position: int, level: str, band: int | None, cohort: Cohort) -> Protocol:
    """Move a category's level to another band or, with None, to a new one. A band left empty goes."""
    step = protocol.steps[position]
    was_in = next((index for index, group in enumerate(step.bands.groups) if level in group), step.bands.count)
    groups = [(index, tuple(x for x in group if x != level)) for index, group in enumerate(step.bands.groups)]
    if band is None:
        groups.append((was_in, (level,)))
    else:
        groups[band] = (band, (*groups[band][1], level))
    like, kept = zip(*((index, group) for index, group in groups if group), strict=True)
    return _changed(protocol, position, step.rebanded(Bands(groups=kept), like), cohort)


def with_points(protocol: Protocol, position: int, band: int, points: int, cohort: Cohort) -> Protocol:
    step = protocol.steps[position]
    changed = (*step.points[:band], points, *step.points[band + 1 :])
    return _changed(protocol, position, replace(step, points=changed), cohort)


def exits(step: Step) -> tuple[int | None, Route | None, int | None]:
    """Of a card's step: the highest total ruled out, the route between, and the lowest total ruled in.

    The route is None where no total lies between.
    """
    routes, totals = list(step.routes), list(step.totals)
    if len(routes) == 1:
        return None, routes[0], None
    rule_out = totals[0] - 1 if routes[0] == "rule out" else None
    rule_in = totals[-1] if routes[-1] == "rule in" else None
    between = routes[rule_out is not None : len(routes) - (rule_in is not None)]
    return rule_out, between[0] if between else None, rule_in


def with_exits(
    protocol: Protocol, position: int, rule_out: int | None, rule_in: int | None, cohort: Cohort
) -> Protocol:
    """On a card, rule out at or below one total and rule in from another. None closes that way out."""
    step = protocol.steps[position]
    if len(step.routes) == 1 and is_within_round(protocol, position) and (rule_out, rule_in) != (None, None):
        raise InputError(
            f"Step {position + 1}: a card stops only at the end of a round. Let the next step start a round first."
        )
    between = exits(step)[1]
    totals: list[int] = []
    routes: list[Route] = ["refer" if between is None else between]
    if rule_out is not None:
        totals, routes = [rule_out + 1], ["rule out", *routes]
    if rule_in is not None:
        if rule_out is not None and rule_in <= rule_out:
            raise InputError(f"Step {position + 1}: the total that rules in must be above the total that rules out.")
        if totals == [rule_in]:  # no total is left between
            totals, routes = [], ["rule out"]
        totals.append(rule_in)
        routes.append("rule in")
    return _changed(protocol, position, replace(step, totals=tuple(totals), routes=tuple(routes)), cohort)


def with_round_joined(protocol: Protocol, position: int, joined: bool, cohort: Cohort) -> Protocol:
    """Order a step's tests with the round before it, or in a round of their own.

    A card stops only at the end of a round, so joining closes the exits of the step before.
    """
    steps, opening = list(protocol.steps), protocol.opening
    earlier = protocol.parents[position]
    while earlier >= 0 and not protocol.rounds_at(earlier):
        earlier = protocol.parents[earlier]
    rounds = protocol.rounds_at(earlier) if earlier >= 0 else opening
    if not rounds:
        raise InputError(f"Step {position + 1} is in the first round, so there is none before it to join.")
    if joined:
        rounds = (*rounds[:-1], (*rounds[-1], *(name for tests in protocol.rounds_at(position) for name in tests)))
        if (before := protocol.parents[position]) >= 0 and protocol.is_card:
            steps[before] = replace(steps[before], routes=(position,), totals=())
    else:
        read = {
            name for test in protocol.tests_through(protocol.parents[position]) for name in _obtains(test, protocol)
        }
        following, moved = position, []
        while following >= 0 and not protocol.rounds_at(following):
            moved += [name for name in _obtains(steps[following].test, protocol) if name not in read]
            following = steps[following].next_steps[0] if len(steps[following].next_steps) == 1 else -1
        rounds = without_tests(moved, rounds)
        steps[position] = replace(steps[position], rounds=(tuple(moved),) if moved else steps[position].rounds)
    if earlier >= 0:
        steps[earlier] = replace(steps[earlier], rounds=rounds)
    changed = _checked(steps, protocol.start, replace(protocol, opening=opening if earlier >= 0 else rounds), cohort)
    was_apart = joined and protocol.rounds_at(position)
    if was_apart and len(changed.rounds_through[position]) >= len(protocol.rounds_through[position]):
        raise InputError(f"Step {position + 1} must follow a test of the round before, so it cannot join that round.")
    if not joined and not changed.rounds_at(position):
        raise InputError(f"Step {position + 1} reads a result that a red flag, a rule or an earlier step needs sooner.")
    return changed


def with_limit(protocol: Protocol, test: str, cohort: Cohort, **changes: Any) -> Protocol:
    """Change fields of a test's rule-out limit. One that is emptied stays so, and is not learned again."""
    limits = {limit.test: limit for limit in protocol.safeguards.limits}
    limits[test] = replace(limits.get(test, Limit(test)), **changes)
    guards = replace(protocol.safeguards, limits=tuple(limits.values()))
    return _checked(protocol.steps, protocol.start, replace(protocol, safeguards=guards), cohort)


def _obtains(test: str, protocol: Protocol) -> tuple[str, ...]:
    return protocol.measure(test).obtains


def with_route(protocol: Protocol, position: int, branch: int, route: Route, cohort: Cohort) -> Protocol:
    """Send a branch to a verdict, or to a step that follows this one. Steps that nobody can reach go."""
    step = protocol.steps[position]
    if isinstance(route, int) and route not in step.next_steps:
        raise InputError(f"Step {route + 1} does not follow step {position + 1}. Add a step to this branch instead.")
    routes = (*step.routes[:branch], route, *step.routes[branch + 1 :])
    return _changed(protocol, position, replace(step, routes=routes), cohort)


def with_step_added(protocol: Protocol, position: int | None, branch: int, test: str, cohort: Cohort) -> Protocol:
    """Order a test on a branch of a step or, with None, first of all. It changes no verdict until it is edited.

    Within a card's round, it joins that round if the rules allow.
    """
    steps = list(protocol.steps)
    onward = protocol.start if position is None else steps[position].routes[branch]
    added = passing_step(cohort.columns[test], onward, protocol.is_card)
    if position is None:
        return _checked([*steps, added], len(steps), protocol, cohort)
    routes = list(steps[position].routes)
    routes[branch] = len(steps)
    # Branches that shared the next step go on sharing it, through the new one.
    shared: dict[Route, Route] = {onward: len(steps)} if isinstance(onward, int) else {}
    steps[position] = rerouted(replace(steps[position], routes=tuple(routes)), shared)
    changed = _checked([*steps, added], protocol.start, protocol, cohort)
    if protocol.is_card and len(routes) == 1 and is_within_round(protocol, position):
        with suppress(InputError):
            return with_round_joined(changed, position + 1, True, cohort)
    if protocol.is_card and changed.is_card and is_within_round(changed, position):
        # Its result is in already, so it is read before the round's verdict.
        step = protocol.steps[position]
        steps[position] = replace(step, routes=(len(steps),), totals=())
        added = replace(added, routes=step.routes, totals=step.totals)
        return _checked([*steps, added], protocol.start, protocol, cohort)
    return changed


def without_step(protocol: Protocol, position: int, cohort: Cohort) -> Protocol:
    """Skip a step: its patients go to the step after it if there is just one, or else where a missing result goes."""
    step = protocol.steps[position]
    onward = step.next_steps[0] if len(step.next_steps) == 1 else step.routes[-1]
    steps = [rerouted(other, {position: onward}) for other in protocol.steps]
    before = protocol.parents[position]
    shares_round = position > 0 and len(steps[before].routes) == 1 and is_within_round(protocol, before)
    if step.points and position and steps[before].points and (shares_round or not step.next_steps):
        # The step before now ends the round or the card, so it must decide as this one did.
        shift = step.points[-1]
        steps[before] = replace(steps[before], routes=step.routes, totals=tuple(t - shift for t in step.totals))
    if isinstance(onward, int) and step.rounds and not protocol.rounds_at(onward):
        # The rest of its round is still ordered together.
        steps[onward] = replace(steps[onward], rounds=step.rounds)
    return _checked(steps, onward if position == 0 else 0, protocol, cohort)


def _changed(protocol: Protocol, position: int, step: Step, cohort: Cohort) -> Protocol:
    return _checked(
        [*protocol.steps[:position], step, *protocol.steps[position + 1 :]], protocol.start, protocol, cohort
    )


def _checked(steps: Sequence[Step], start: Route, like: Protocol, cohort: Cohort) -> Protocol:
    protocol = obey(without_unread(assemble("edited", steps, start, cohort, like), like), cohort, like.safeguards)
    protocol.check()
    return replace(protocol, is_old=False)
