"""What differs in the rules of several protocols."""

from collections.abc import Sequence

from engine.model.protocol import Condition, Protocol, Route
from engine.presentation.blocks import Block, Grid, Text
from engine.presentation.branches import bands_text, branches, points_text
from engine.presentation.conditions import by_name, condition_text, is_rule, name_of, names_of
from engine.presentation.ward import rule_out_bars
from engine.presentation.words import NO_VALUE, label, listed
from engine.scoring.decision_table import compile_table

MOST_STEPS = 30  # of a protocol, that are written out
NO_RESULT = {"refer": "repeat, or refer", "neutral": "goes on while tests remain", "as_routed": "follows its own route"}

Rules = dict[tuple[str, str], tuple[str, str]]  # (kind, what it is about): (its title, the rule)


def rule_differences(named: Sequence[tuple[str, Protocol | None]]) -> tuple[Block, ...]:
    """A table of the rules in which the named protocols differ. None stands for decisions read from a column."""
    notes = [f"{name} is read from a column, and has no rules." for name, protocol in named if protocol is None]
    ruled = [(name, protocol) for name, protocol in named if protocol]
    if len(ruled) < 2:
        return tuple(Text(note, "note") for note in notes)
    if len({protocol.identifier for _, protocol in ruled}) == 1:
        return (Text(" ".join((f"{listed([name for name, _ in ruled])} have the very same rules.", *notes))),)
    found = [_rules(protocol) for _, protocol in ruled]
    titles = {key: title for rules in found for key, (title, _) in rules.items()}
    kinds = ("guard", "round", "test", "total")
    rows = [
        (titles[key], *(rules[key][1] if key in rules else NO_VALUE for rules in found))
        for key in sorted(titles, key=lambda key: kinds.index(key[0]))
    ]
    if same := [row[0] for row in rows if len(set(row[1:])) == 1]:
        notes.append(f"The same in each: {'; '.join(same)}.")
    notes += (
        f"Only the first {MOST_STEPS} of the {len(own.steps):,} steps of {name} are compared."
        for name, own in ruled
        if len(own.steps) > MOST_STEPS
    )
    changed = (row for row in rows if len(set(row[1:])) > 1)
    differing = (("Identifier", *(own.identifier for _, own in ruled)), *map(_marked, changed))
    headings = (label(""), *(label(name) for name, _ in ruled))
    return (Grid("What differs in the rules", headings, differing, " ".join(notes)),)


def _marked(row: tuple[str, ...]) -> tuple[str, ...]:
    """Among three, so that the one that differs stands out."""
    title, first, *others = row
    return title, first, *("as the first" if own == first != NO_VALUE else own for own in others)


def _rules(protocol: Protocol) -> Rules:
    rules = _safeguards(protocol) | _rounds(protocol)

    def add(kind: str, about: str, title: str, text: str) -> None:
        earlier = rules.get((kind, about))
        rules[kind, about] = title, f"{earlier[1]} | {text}" if earlier else text

    def then(route: Route) -> str:
        if isinstance(route, str):
            return route
        following = protocol.measure(protocol.steps[route].test)
        return "go on" if protocol.is_card or is_rule(following) else following.title

    if isinstance(protocol.start, str):
        add("guard", "start", "With no further test", protocol.start)
    for position, step in enumerate(protocol.steps[:MOST_STEPS]):
        measure = protocol.measure(step.test)
        ways = "; ".join(f"{way.condition} → {then(way.route)}" for way in branches(step, measure))
        if not step.points:
            add("test", step.test, name_of(step.test, by_name(protocol.measures)), ways)
            continue
        bands = range(step.bands.count + (protocol.safeguards.no_result != "refer"))
        results = (bands_text(step.bands, (band,), measure, with_unit=False) for band in bands)
        points = (f"{result}: {points_text(own)}" for result, own in zip(results, step.points, strict=False))
        add(
            "test", step.test, f"{measure.title} ({measure.unit})" if measure.unit else measure.title, "; ".join(points)
        )
        if any(isinstance(route, str) for route in step.routes):
            number = len(protocol.rounds_through[position])
            add("total", str(number), f"After round {number}", ways)
    return rules


def _safeguards(protocol: Protocol) -> Rules:
    guards, measures = protocol.safeguards, by_name(protocol.measures)

    def written(conditions: Sequence[Condition | None]) -> str:
        return "; or ".join(condition_text(own.text, measures) for own in conditions if own)

    texts = {
        "Only for": written([guards.only_if]),
        "Rule in if": written(guards.rule_in_if),
        "Never rule out if": written(guards.never_rule_out_if),
        "In place of that rule-out": guards.instead if guards.never_rule_out_if else "",
        "No rule-out if": "; ".join(rule_out_bars(compile_table(protocol))),
        "A missing result": NO_RESULT[guards.no_result],
    }
    return {("guard", title): (title, text) for title, text in texts.items() if text}


def _rounds(protocol: Protocol) -> Rules:
    measures = by_name(protocol.measures)
    choices: dict[int, dict[str, None]] = {}
    for rounds in (protocol.opening, *protocol.rounds_through[:MOST_STEPS]):
        for number, tests in enumerate(rounds, 1):
            choices.setdefault(number, {})[", ".join(names_of(sorted(tests), measures))] = None
    return {("round", str(number)): (f"Round {number}", " | ".join(own)) for number, own in choices.items()}
