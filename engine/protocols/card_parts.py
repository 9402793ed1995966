"""A points card as it is read: in parts that each end where a patient may stop, and as plain rules if it is no more."""

from dataclasses import dataclass, replace
from itertools import groupby

from engine.model.protocol import Protocol, Route, Step
from engine.protocols.simplifying import live_bands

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
    found, first, highest = [], 0, 0
    for position, step in enumerate(card.steps):
        highest += max(step.points)
        zones = tuple(zone for zone in range(len(step.routes)) if not zone or step.totals[zone - 1] <= highest)
        if any(isinstance(step.routes[zone], str) for zone in zones) or card.rounds_at(position + 1):
            found.append(Part(range(first, position + 1), zones))
            first = position + 1
    return tuple(found)


def plainest_parts(card: Protocol) -> tuple[Part, ...]:
    """As plain rules, if all of them are no more than that."""
    found = parts(card)
    ruled, low, high = [], 0, 0  # the bounds of the total that a patient brings to a part
    for part in found:
        last = card.steps[part.steps[-1]]
        held = card.safeguards.no_result == "neutral" and bool(last.next_steps)
        lines = {at: _line(card, card.steps[at], held) for at in part.steps}
        # What is left over should be to go on, else the mildest verdict: a checklist names what is wrong.
        routes = sorted(
            dict.fromkeys(last.routes[zone] for zone in part.zones),
            key=lambda own: (isinstance(own, str), own != "rule out"),
        )
        lists = [(rules, own) for own in routes if (rules := _rules(lines, last, low, high, own)) is not None]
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
    low, high = low + sum(min(own.points) for own in steps), high + sum(max(own.points) for own in steps)
    first, last = part.steps[0], steps[-1]
    if guards.no_result == "neutral" and first and not card.rounds_at(first):
        return low, high  # a result that an earlier part lacked still sends anyone on
    edges = (low, *last.totals, high + 1)
    ranges = [
        (max(low, edges[zone]), min(high, edges[zone + 1] - 1))
        for zone in part.zones
        if isinstance(last.routes[zone], int) or (last.routes[zone] == "rule out" and guards.never_rule_out_if)
    ]
    if guards.no_result == "neutral":
        ranges += ((low + own.points[-1] - min(own.points), high + own.points[-1] - max(own.points)) for own in steps)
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
        own = [line.values() for line in (left | fixed).values()]
        ends = low + sum(map(min, own)), high + sum(map(max, own))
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
