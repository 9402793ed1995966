"""A points card, round by round."""

from dataclasses import replace
from itertools import chain, groupby

from engine.model.protocol import Bands, Protocol, Route
from engine.presentation.blocks import CardRound, CardRow, Exit, PointsCard
from engine.presentation.branches import bands_text, level_names, total_text
from engine.presentation.conditions import defined
from engine.presentation.ward import REPEAT, Ward, about, result_text
from engine.presentation.words import listed, minus
from engine.protocols.cards import Part, live_bands, parts, plainest_parts

MOST_NAMED = 5  # tests in a round's title, if its rows name them all again
ADD_UP = "Give each result the points beneath it, and stop at the first verdict."
IN_TURN = "Read downwards, and stop at the first verdict."
ANY_MISSING = "any result of a round is missing or unusable"
UNLISTED = "A value that is not listed counts as no result."


def points_card(ward: Ward, with_prices: bool = True, numbered: bool = False, drawn: bool = True) -> PointsCard:
    """The card as blocks, as plain rules if it is no more than that and not `numbered` by step.

    It serves a protocol without steps too, which is its opening rounds and one verdict.
    """
    card = ward.protocol
    found = parts(card) if numbered else plainest_parts(card)
    reads_opening = bool(found) and not card.rounds_at(0)
    rounds = ward.opening(with_prices, _needed(ward, found[0]) if reads_opening else ())
    if isinstance(card.start, str):
        rounds[-1] = replace(rounds[-1], rules=(*rounds[-1].rules, ward.ending((), -1, card.start)))
    for part in found:
        first = part.steps[0]
        schedule, ordered = card.rounds_through[first], len(card.rounds_at(first))
        rounds += (ward.heading(schedule[: len(schedule) - later], with_prices) for later in reversed(range(ordered)))
        if first and not ordered:
            rounds.append(CardRound("Then, from the results that are in"))
        needed = () if reads_opening and not first else ward.no_result(_needed(ward, part))
        rules = (*rounds[-1].rules, *needed, *_going_on(ward, card, part))
        if part.otherwise is None:
            rounds[-1] = _added_up(ward, card, part, replace(rounds[-1], rules=rules), numbered)
        else:
            rounds[-1] = replace(rounds[-1], rules=(*rules, *_plain_rules(ward, card, part, part.otherwise)))
    if _needs_every_result(ward, card, found):
        rounds = [
            replace(shown, rules=tuple(rule for rule in shown.rules if rule.action != REPEAT)) for shown in rounds
        ]
        flags_rule_in = any(rule.is_flag and rule.tone == "rule in" for shown in rounds for rule in shown.rules)
        unless = ", and no red flag rules in" if flags_rule_in else ""
        rounds.insert(0, CardRound("", rules=tuple(ward.no_result((), f"{ANY_MISSING}{unless}"))))
    if found and found[0].otherwise is None:
        title, how, values = "Points card", ADD_UP, [UNLISTED] * any(step.bands.groups for step in card.steps)
    else:
        title, how, values = "Rules", IN_TURN, _known_values(card)
    return PointsCard(title, (*ward.limits(), *rounds), " ".join([how] * drawn + values + ward.notes()))


def _needs_every_result(ward: Ward, card: Protocol, found: tuple[Part, ...]) -> bool:
    """Whether nobody who lacks a result gets a verdict, which can then be said once for all the rounds."""
    if not found or len(card.opening) > 1 or not ward.flags_need_all:
        return False
    needed = {test for flag in ward.needed_flags for test in flag.inputs}
    for part in found:
        for measure in map(card.measure, _needed(ward, part)):
            needed.update(measure.obtains if not measure.formula or ward.needs_all(measure.formula) else ())
        last = part.steps[-1]
        may_stop = any(isinstance(route, str) for route in card.steps[last].routes)
        if may_stop and not needed.issuperset(chain(*card.rounds_through[last])):
            return False
    return bool(needed)


def _needed(ward: Ward, part: Part) -> list[str]:
    """The tests of a part without which a patient is referred."""
    return [ward.protocol.steps[position].test for position in part.steps if ward.refers_without(position)]


def _going_on(ward: Ward, card: Protocol, part: Part) -> list[Exit]:
    last = part.steps[-1]
    tests = ward.go_on_without(last)
    if not tests or (len(tests) == 1 and part.otherwise == last + 1):
        return []  # a lone test's missing result meets no rule, and so goes on anyway
    lacking = ward.lacking(tests)
    onward = _exit(ward, card, (lacking,), last, last + 1)
    return [replace(onward, detail="Give the points first" if part.otherwise is None else "")]


def _exit(ward: Ward, card: Protocol, conditions: tuple[str, ...], step: int, route: Route) -> Exit:
    if isinstance(route, str):
        return ward.ending(conditions, step, route)
    onward = f"Go on to round {len(card.rounds_through[step]) + 1}" if card.rounds_at(route) else "Go on"
    return Exit(conditions, "next", onward)


def _added_up(ward: Ward, card: Protocol, part: Part, heading: CardRound, numbered: bool) -> CardRound:
    last, step = part.steps[-1], card.steps[part.steps[-1]]
    scored = [position for position in part.steps if numbered or any(card.steps[position].points)]
    rows, schedule = tuple(_row(ward, card, position) for position in scored), card.rounds_through[last]
    if numbered:
        rows = tuple(replace(row, test=f"{at + 1}. {row.test}") for at, row in zip(scored, rows, strict=True))
    if len(rows) > MOST_NAMED and set(schedule[-1]) == {card.steps[position].test for position in scored}:
        heading = replace(heading, title=f"Round {len(schedule)}: get the {len(rows)} results below")
    reached = replace(step, totals=step.totals[: len(part.zones) - 1])
    totals = [total_text(reached, zone) for zone in part.zones]
    if reached.totals[:1] == (1,) and all(min(other.points) >= 0 for other in card.steps):
        totals[0] = "total 0"
    exits = [_exit(ward, card, (total,), last, route) for total, route in zip(totals, step.routes, strict=False)]
    exits.sort(key=lambda way: (way.tone != "rule out") + (way.tone == "rule in"))
    if len(exits) == 1:
        if exits[0].tone == "next":
            return replace(heading, rows=rows)
        if not rows:
            return replace(heading, rules=(*heading.rules, replace(exits[0], conditions=())))
        exits[0] = replace(exits[0], conditions=("any total",))  # the points count for those who may not stop
    carried = any(any(earlier.points) for earlier in card.steps[: part.steps[0]])
    total = "Total, with all above" if carried else "Total"
    return replace(heading, rows=rows, total=total, exits=tuple(exits))


def _row(ward: Ward, card: Protocol, position: int) -> CardRow:
    """Neighbouring bands with the same points make one cell."""
    step = card.steps[position]
    if step.bands.groups:  # value by value, so that one which a red flag rules in is left out
        levels = [(level, band) for band, group in enumerate(step.bands.groups) for level in group]
        step = step.rebanded(Bands(groups=tuple((level,) for level, _ in levels)), [band for _, band in levels])
    measure, live = ward.measures[step.test], live_bands(card, step)
    bands = [band for band in live if band < step.bands.count]
    if step.bands.groups and not measure.ordered:
        bands.sort(key=step.points.__getitem__)
    cells = [tuple(run) for _, run in groupby(bands, step.points.__getitem__)]
    cells += [(step.bands.count,)] * (step.bands.count in live)
    written = (
        (bands_text(step.bands, cell, measure, with_unit=False), minus(str(step.points[cell[0]]))) for cell in cells
    )
    return CardRow(defined(step.test, ward.measures, with_unit=True), tuple(written))


def _plain_rules(ward: Ward, card: Protocol, part: Part, otherwise: Route) -> list[Exit]:
    def condition(position: int, bands: tuple[int, ...]) -> str:
        step = card.steps[position]
        return defined(step.test, ward.measures) + result_text(step.test, step.bands, bands, ward.measures)

    rules = [
        _exit(ward, card, tuple(condition(rule.step, rule.bands) for rule in run), part.steps[-1], route)
        for route, run in groupby(part.rules, lambda rule: rule.route)
    ]
    rest = _exit(ward, card, (), part.steps[-1], otherwise)
    if not (_needed(ward, part) or ward.go_on_without(part.steps[-1])):
        # Nobody should take "otherwise" to mean that every result was normal.
        named = {rule.step for rule in part.rules if card.steps[rule.step].bands.count in rule.bands}
        if unnamed := [card.steps[rule.step].test for rule in part.rules if rule.step not in named]:
            rest = replace(rest, detail=about(f"Even with {ward.lacking(unnamed)}", rest.detail))
    return [*rules, rest] if rules or isinstance(otherwise, str) else []


def _known_values(card: Protocol) -> list[str]:
    """Rules name only some values, so the rest must be told from one that counts as no result."""
    notes = []
    for step in card.steps:
        measure = card.measure(step.test)
        if names := level_names([*chain(*step.bands.groups)], measure):
            notes.append(f"{measure.title} counts as missing unless it is {listed(names, 'or', len(names))}.")
    return list(dict.fromkeys(notes))
