"""A points card as it is read, part by part, and the same card in the smallest numbers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from engine.expressions.formula import evaluate
from engine.expressions.syntax import Call, Name, Node, Number, OneOf, resolved
from engine.model.costs import TWO_SIDES
from engine.model.protocol import Protocol, Route, Step
from engine.model.table import Column
from engine.scoring.decision_table import onward_branch

# The same points card in the smallest numbers. Nothing is learned: every patient has the same tests and ending.

MOST_STATES = 3000  # with more ways to add up, a card is left as it is
MOST_TRIALS = 120  # of smaller points, so that showing a card never takes long

Points = tuple[tuple[int, ...], ...]  # by step, then by band


class _State(NamedTuple):
    """Patients whom neither card can tell apart."""

    stored: int
    new: int
    lacking: bool  # a result of this round
    flagged: bool  # never to be ruled out


@lru_cache(maxsize=32)
def simplified(protocol: Protocol) -> Protocol:
    """The protocol with the same decisions in smaller numbers, if it is a card of one total.

    A card's points start from 0 and are as small as could be found, and its unreachable exits and steps are gone.

    The steps that remain keep their positions and bands. One that changes no verdict has no points but 0.
    """
    if not protocol.is_card or protocol.has_columns:
        return protocol
    if not protocol.differential.is_two_sided:
        as_two_sides = len(protocol.differential.illnesses) == 1 and not protocol.safeguards.never_exclude_if
        return simplified(protocol.renamed(TWO_SIDES)).renamed(protocol.differential) if as_two_sides else protocol
    live = [live_bands(protocol, step) for step in protocol.steps]
    points = tuple(_from_zero(step.points, bands) for step, bands in zip(protocol.steps, live, strict=True))
    if (best := _with_points(protocol, live, points)) is None:
        return protocol
    points, tried = points[: len(best)], {points}
    improved = True
    while improved:
        improved = False
        for trial in _smaller(points):
            if trial not in tried and len(tried) < MOST_TRIALS:
                tried.add(trial)
                if steps := _with_points(protocol, live, trial):
                    points, best, improved = trial, steps, True
                    break
    return replace(protocol, steps=best)


def live_bands(protocol: Protocol, step: Step) -> tuple[int, ...]:
    """The bands of a step that a patient's points can come from.

    Left out are that of a missing result if it is referred, and those that a red flag on this test alone rules in.
    """
    measure, guards = protocol.measure(step.test), protocol.safeguards
    bands = tuple(range(step.bands.count + (guards.no_result != "refer")))
    flags = [resolved(rule.text, {step.test: measure}) for rule in guards.rule_in_if if rule.inputs == (step.test,)]
    flags = [flag for flag in flags if isinstance(flag, OneOf) or _limit(flag) is not None]
    if not flags:
        return bands
    # Nothing changes between one of these values and the next.
    limits = np.unique([*step.bands.cuts, *(limit for flag in flags if (limit := _limit(flag)) is not None)])
    values = np.arange(len(measure.levels))
    if len(limits):
        values = np.concatenate([limits, (limits[1:] + limits[:-1]) / 2, [limits[0] - 1, limits[-1] + 1]])
    column = Column(name=step.test, levels=measure.levels, values=np.append(values, np.nan))
    flagged = np.any([evaluate(flag, {step.test: column}) == 1 for flag in flags], axis=0)
    left = set(step.bands.place(column)[~flagged].tolist())
    return tuple(band for band in bands if band in left) if min(left) < step.bands.count else bands


def _limit(flag: Node) -> float | None:
    """The number with which it compares a test, if it does no more than that."""
    match flag:
        case Call(_, (Name(), Number(value))):
            return value
    return None


def _from_zero(points: Sequence[int], live: tuple[int, ...]) -> tuple[int, ...]:
    least = min(points[band] for band in live)
    return tuple(earned - least if band in live else 0 for band, earned in enumerate(points))


def _smaller(points: Points) -> Iterator[Points]:
    """Each has a smaller sum: a line less, then all to a coarser scale, then a line's band like the next lower."""
    for position, line in enumerate(points):
        if any(line):
            yield (*points[:position], (0,) * len(line), *points[position + 1 :])
    largest = max(map(max, points))
    for top in range(1, min(largest, 21)):
        yield tuple(tuple((2 * earned * top + largest) // (2 * largest) for earned in line) for line in points)
    for position, line in enumerate(points):
        values = sorted(set(line))
        for lower, value in pairwise(values):
            for less in dict.fromkeys((lower, max(value // 2, lower), value - 1)):
                changed = tuple(less if earned == value else earned for earned in line)
                yield (*points[:position], changed, *points[position + 1 :])


def _with_points(protocol: Protocol, live: Sequence[tuple[int, ...]], points: Points) -> tuple[Step, ...] | None:
    """The steps with these points, and the totals that route everybody as before; None if there are no such totals.

    Results are taken to combine freely, so a card that reads one test twice may keep more than it needs.
    """
    guards, steps = protocol.safeguards, []
    holding = guards.red_flags if guards.no_result == "neutral" else guards.never_rule_out_if  # if unknown, or met
    states, highest = {_State(0, 0, False, flagged) for flagged in (False, bool(holding))}, 0
    for position, (step, line) in enumerate(zip(protocol.steps, points, strict=False)):
        same_round, neutral = not protocol.rounds_at(position), guards.no_result == "neutral"
        added = {(step.points[band], line[band], neutral and band == step.bands.count) for band in live[position]}
        states = {
            _State(state.stored + stored, state.new + new, lacks or (state.lacking and same_round), state.flagged)
            for state in states
            for stored, new, lacks in added
        }
        if len(states) > MOST_STATES:
            return None
        highest += max(line)
        onward = step.routes[onward_branch(step)] if step.next_steps else None
        held = {state for state in states if state.lacking and onward is not None}
        routes = {state: step.routes[sum(state.stored >= total for total in step.totals)] for state in states - held}
        if not any(route == "rule out" and not state.flagged for state, route in routes.items()):
            instead = guards.instead if onward is None else onward
            routes = {state: instead if route == "rule out" else route for state, route in routes.items()}
        zones = _zones({(state.new, route) for state, route in routes.items()})
        stored = _zones({(state.stored, route) for state, route in routes.items()}) or []
        # Smaller points could keep every verdict and still have a higher total give the milder one.
        if zones is None or [route for _, route in zones] != [route for _, route in stored]:
            return None
        states = held | {s for s, route in routes.items() if route == onward or (s.flagged and route == "rule out")}
        if states and onward is not None and onward not in (route for _, route in zones):
            zones.append((highest + 1, onward))  # no total leads here, but a safeguard does
        totals = tuple(low for low, _ in zones[1:])
        steps.append(replace(step, points=line, totals=totals, routes=tuple(route for _, route in zones)))
        if not steps[-1].next_steps:
            break
    return tuple(steps)


def _zones(reached: set[tuple[int, Route]]) -> list[tuple[int, Route]] | None:
    """Each run of totals with one route, by its least total. None if one total would need two routes."""
    if len(dict(reached)) < len(reached):
        return None
    return [next(run) for _, run in groupby(sorted(reached), key=lambda pair: pair[1])]


# A points card as it is read: in parts that each end where a patient may stop, and as plain rules if it is no more.

MOST_RULES = 8  # in one part; with more, adding up is quicker


@dataclass(frozen=True)
class Rule:
    step: int  # whose test it reads
    bands: tuple[int, ...]
    route: Route


@dataclass(frozen=True)
class Part:
    """Only its first step orders tests, and only its last has exits."""

    steps: range
    zones: tuple[int, ...]  # those of the last step that some total reaches
    rules: tuple[Rule, ...] = ()  # the first that is met gives the route…
    otherwise: Route | None = None  # …and this if none is; None on a card that must be added up


def parts(card: Protocol) -> tuple[Part, ...]:
    """A card's lines in runs, each of which ends where a patient may stop or a round is ordered."""
    found, first, highest = [], 0, 0
    for position, step in enumerate(card.steps):
        highest += max(step.points, default=0)
        reached = [True, *(total <= highest for total in step.totals), *(True for _ in step.leads)]
        zones = tuple(zone for zone, is_reached in enumerate(reached) if is_reached)
        if any(isinstance(step.routes[zone], str) for zone in zones) or card.rounds_at(position + 1):
            found.append(Part(range(first, position + 1), zones))
            first = position + 1
    return tuple(found)


def plainest_parts(card: Protocol) -> tuple[Part, ...]:
    """A card's `parts`, as plain rules if all of them are no more than that."""
    found = parts(card)
    if card.has_columns:
        return found
    ruled, low, high = [], 0, 0  # the bounds of the total that a patient brings to a part
    for part in found:
        last = card.steps[part.steps[-1]]
        held = card.safeguards.no_result == "neutral" and bool(last.next_steps)
        lines = {at: _line(card, card.steps[at], held) for at in part.steps}
        # What is left over should be to go on, else the mildest verdict: a checklist names what is wrong.
        routes = sorted(
            dict.fromkeys(last.routes[zone] for zone in part.zones),
            key=lambda route: (isinstance(route, str), route != card.differential.guarded),
        )
        lists = [(rules, route) for route in routes if (rules := _rules(lines, last, low, high, route)) is not None]
        if not lists:
            return found
        rules, otherwise = min(lists, key=lambda pair: (len(list(groupby(r.route for r in pair[0]))), len(pair[0])))
        ruled.append(replace(part, rules=rules, otherwise=otherwise))
        low, high = _carried(card, part, low, high)
    return tuple(ruled)


def _line(card: Protocol, step: Step, held: bool) -> dict[int, int]:
    return {band: step.points[band] for band in live_bands(card, step) if band < step.bands.count or not held}


def _carried(card: Protocol, part: Part, low: int, high: int) -> tuple[int, int]:
    """Bounds of the totals that go on from a part, given those of the totals that came to it."""
    steps, guards = [card.steps[at] for at in part.steps], card.safeguards
    low, high = low + sum(min(step.points) for step in steps), high + sum(max(step.points) for step in steps)
    first, last = part.steps[0], steps[-1]
    if guards.no_result == "neutral" and first and not card.rounds_at(first):
        return low, high  # a result that an earlier part lacked still sends anyone on
    edges = (low, *last.totals, high + 1)
    ranges = [
        (max(low, edges[zone]), min(high, edges[zone + 1] - 1))
        for zone in part.zones
        if isinstance(last.routes[zone], int)
        or guards.never_exclude_if
        or (last.routes[zone] == card.differential.guarded and guards.never_rule_out_if)
    ]
    if guards.no_result == "neutral":
        ranges += (
            (low + step.points[-1] - min(step.points), high + step.points[-1] - max(step.points)) for step in steps
        )
    return min((least for least, _ in ranges), default=low), max((most for _, most in ranges), default=high)


def _rules(
    lines: dict[int, dict[int, int]], last: Step, low: int, high: int, otherwise: Route
) -> tuple[Rule, ...] | None:
    """Take away, in turn, the results that settle the route whatever the others are. `lines` has points by band.

    Each route gets one run of rules: a list that goes back and forth is harder to follow than points.
    """
    left = {position: dict(line) for position, line in lines.items()}
    rules: list[Rule] = []

    def settled(fixed: dict[int, dict[int, int]]) -> Route | None:
        choices = [line.values() for line in (left | fixed).values()]
        ends = low + sum(map(min, choices)), high + sum(map(max, choices))
        first, final = (sum(total >= edge for edge in last.totals) for total in ends)
        return last.routes[first] if first == final else None

    while settled({}) != otherwise:
        used = {rule.route for rule in rules}
        offers = [
            Rule(position, bands, route)
            for route in (*(rule.route for rule in rules[-1:]), *reversed(last.routes))
            if route != otherwise and (route not in used or route == rules[-1].route)
            for position, line in left.items()
            if (bands := tuple(band for band in line if settled({position: {band: line[band]}}) == route))
            and len(bands) < len(line)
        ]
        if not offers or len(rules) == MOST_RULES:
            return None
        rules.append(rule := offers[0])
        left[rule.step] = {band: points for band, points in left[rule.step].items() if band not in rule.bands}
    return tuple(rules)
