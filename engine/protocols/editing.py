"""The user's changes to a protocol. Each gives a new protocol, or refuses with the reason."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from engine.model.cohort import Cohort
from engine.model.costs import RULE_IN, RULE_OUT, VERDICTS, Verdict
from engine.model.messages import InputError
from engine.model.protocol import Bands, Limit, Origin, Protocol, Route, Step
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


def with_points(
    protocol: Protocol, position: int, band: int, points: int, cohort: Cohort, diagnosis: int = 0
) -> Protocol:
    """Give a band of a card's line these points: in the column of `diagnosis`, if the card has one for each."""
    step = protocol.steps[position]
    changed = tuple(points if at == band else old[diagnosis] for at, old in enumerate(step.band_points))
    if not step.columns:
        return _changed(protocol, position, replace(step, points=changed), cohort)
    columns = (*step.columns[:diagnosis], changed if any(changed) else (), *step.columns[diagnosis + 1 :])
    return _changed(protocol, position, replace(step, columns=columns), cohort)


def leads(step: Step) -> dict[Verdict, int]:
    """Of a line of a card with columns: each verdict that it may give, in order, with the lead that this needs."""
    found: dict[Verdict, int] = {}
    for verdict, lead in zip(step.routes, step.leads, strict=False):
        found.setdefault(str(verdict), lead)
    return found


def with_lead(protocol: Protocol, position: int, verdict: Verdict, lead: int | None, cohort: Cohort) -> Protocol:
    """On a card with columns, give a verdict at this line once it leads by so much. None closes that way out.

    A new verdict comes before those that leave more diagnoses open, which would otherwise hide it.
    """
    step, differential = protocol.steps[position], protocol.differential
    verdict, needed = differential.verdict_named(verdict), leads(step)
    if lead is None:
        needed.pop(verdict, None)
    elif verdict in needed:
        needed[verdict] = lead
    else:
        _refuse_within_round(protocol, position)
        ways, width = list(needed.items()), len(differential.left_open(verdict))
        wider = (at for at, (other, _) in enumerate(ways) if len(differential.left_open(other)) > width)
        ways.insert(next(wider, len(ways)), (verdict, lead))
        needed = dict(ways)
    changed = replace(step, routes=(*needed, step.routes[-1]), leads=tuple(needed.values()))
    return _changed(protocol, position, changed, cohort)


def _refuse_within_round(protocol: Protocol, position: int) -> None:
    if len(protocol.steps[position].routes) == 1 and is_within_round(protocol, position):
        raise InputError(
            f"Step {position + 1}: a card stops only at the end of a round. Let the next step start a round first."
        )


def exits(step: Step, verdicts: Sequence[Verdict] = VERDICTS) -> tuple[int | None, Route | None, int | None]:
    """Of a step of a card with one total: the highest total ruled out, the route between, and the lowest ruled in.

    The route is None where no total lies between. `verdicts` are those of the card's differential.
    """
    routes, totals = list(step.routes), list(step.totals)
    if len(routes) == 1:
        return None, routes[0], None
    rule_out = totals[0] - 1 if routes[0] == verdicts[RULE_OUT] else None
    rule_in = totals[-1] if routes[-1] == verdicts[RULE_IN] else None
    between = routes[rule_out is not None : len(routes) - (rule_in is not None)]
    return rule_out, between[0] if between else None, rule_in


def with_exits(
    protocol: Protocol, position: int, rule_out: int | None, rule_in: int | None, cohort: Cohort
) -> Protocol:
    """On a card with one total, rule out at or below one total and rule in from another. None closes that way out."""
    step, verdicts = protocol.steps[position], protocol.differential.verdicts
    if (rule_out, rule_in) != (None, None):
        _refuse_within_round(protocol, position)
    between = exits(step, verdicts)[1]
    totals: list[int] = []
    routes: list[Route] = ["refer" if between is None else between]
    if rule_out is not None:
        totals, routes = [rule_out + 1], [verdicts[RULE_OUT], *routes]
    if rule_in is not None:
        if rule_out is not None and rule_in <= rule_out:
            raise InputError(f"Step {position + 1}: the total that rules in must be above the total that rules out.")
        if totals == [rule_in]:  # no total is left between
            totals, routes = [], [verdicts[RULE_OUT]]
        totals.append(rule_in)
        routes.append(verdicts[RULE_IN])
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
            steps[before] = replace(steps[before], routes=(position,), totals=(), leads=())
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
    if protocol.is_card and protocol.has_columns:
        added = replace(added, points=(), columns=((),) * len(protocol.differential.diagnoses))
    if position is not None and branch < len(steps[position].leads):
        raise InputError(f"Step {position + 1}: a lead ends the card. Add the test for those whom no lead decides.")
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
        steps[position] = replace(step, routes=(len(steps),), totals=(), leads=())
        added = replace(added, routes=step.routes, totals=step.totals, leads=step.leads)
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
    if step.columns:
        heir = onward if isinstance(onward, int) else before
        if position and steps[before].columns and (shares_round or not step.next_steps):
            steps[before], heir = replace(steps[before], routes=step.routes, leads=step.leads), before
        if heir >= 0 and steps[heir].columns:  # what a missing result earned holds the head starts, which must stay
            steps[heir] = _with_head_starts(steps[heir], step.band_points[-1])
    if isinstance(onward, int) and step.rounds and not protocol.rounds_at(onward):
        # The rest of its round is still ordered together.
        steps[onward] = replace(steps[onward], rounds=step.rounds)
    return _checked(steps, onward if position == 0 else 0, protocol, cohort)


def _with_head_starts(step: Step, starts: Sequence[int]) -> Step:
    """The line of a card, with each diagnosis's head start added to all its bands."""
    columns = (np.array(step.band_points) + starts).T.tolist()
    return replace(step, columns=tuple(tuple(column) if any(column) else () for column in columns))


def _changed(protocol: Protocol, position: int, step: Step, cohort: Cohort) -> Protocol:
    return _checked(
        [*protocol.steps[:position], step, *protocol.steps[position + 1 :]], protocol.start, protocol, cohort
    )


def _checked(steps: Sequence[Step], start: Route, like: Protocol, cohort: Cohort) -> Protocol:
    protocol = obey(without_unread(assemble(Origin.EDITED, steps, start, cohort, like), like), cohort, like.safeguards)
    protocol.check()
    return replace(protocol, is_old=False)
