"""A protocol in sentences: a card round by round, and anything else step by step."""

from collections.abc import Iterator

from engine.model.protocol import Route
from engine.presentation.blocks import CardRound, Exit
from engine.presentation.branches import bands_text, points_text
from engine.presentation.conditions import defined, is_rule
from engine.presentation.flowcharts import no_result_note, orders_text, shown_branches
from engine.presentation.points_card import points_card
from engine.presentation.ward import Ward

MOST_WRITTEN = 80  # steps


def in_sentences(ward: Ward) -> list[str]:
    protocol = ward.protocol
    if protocol.is_card or not protocol.steps:
        card = points_card(ward, with_prices=False, drawn=False)
        body = [line for part in card.rounds for line in _round(part)]
        notes = card.note
    else:
        body = [*(line for part in (*ward.limits(), *ward.opening(False)) for line in _round(part)), *_steps(ward)]
        has_bands = not all(is_rule(ward.measures[step.test]) for step in protocol.steps)
        notes = " ".join((no_result_note(ward), *ward.notes())) if has_bands else ""
    return list(filter(None, (ward.audience(), *body, notes)))


def _lower(text: str) -> str:
    return text[:1].lower() + text[1:]


def _told(rule: Exit) -> str:
    details = "; ".join(map(_lower, rule.detail.split(" · ")))
    return _lower(rule.action) + (f" [{details}]" if details else "")


def _round(part: CardRound) -> Iterator[str]:
    if part.bars:
        yield f"{part.title} {'; or '.join(part.bars)}. Instead, {_lower(part.detail)}."
    elif part.title:
        yield f"{part.title}; {part.detail}." if part.detail else f"{part.title}."
    for rule in part.rules:
        opener = (
            f"If {', or '.join(rule.conditions)}," if rule.conditions else "Otherwise" if part.rules[1:] else "Then"
        )
        yield f"Red flag: {_lower(opener)} {_told(rule)}." if rule.is_flag else f"{opener} {_told(rule)}."
    for row in part.rows:
        yield f"{row.test}: add {'; '.join(f'{points} if {result}' for result, points in row.bands)}."
    if part.exits:
        yield " ".join(f"If {rule.conditions[0]}, {_told(rule)}." for rule in part.exits)


def _steps(ward: Ward) -> Iterator[str]:
    reached: set[Route] = {0}
    for position in range(min(len(ward.protocol.steps), MOST_WRITTEN)):
        if position in reached:
            reached.update(way.route for way in shown_branches(ward.protocol, position))
            yield f"Step {position + 1}: {_step(ward, position)}"
    if len(ward.protocol.steps) > MOST_WRITTEN:
        yield f"The protocol file holds all {len(ward.protocol.steps):,} steps; they are too many to print."


def _step(ward: Ward, position: int) -> str:
    protocol, step = ward.protocol, ward.protocol.steps[position]
    measure, ordered = ward.measures[step.test], protocol.rounds_at(position)

    def told(route: Route) -> str:
        return f"go to step {route + 1}" if isinstance(route, int) else _told(ward.ending((), position, route))

    said = ["; ".join(filter(None, (orders_text(ward, position), ward.wait(ordered))))] if ordered else []
    ways = shown_branches(protocol, position)
    if is_rule(measure) and step.routes[0] == step.routes[-1] != step.routes[1]:
        said += (f"if {defined(step.test, ward.measures)}, {told(step.routes[1])}", f"otherwise {told(step.routes[0])}")
    else:
        if ordered != ((step.test,),):
            said.append(f"{'work out' if measure.formula else 'look at'} {defined(step.test, ward.measures)}")
        if any(step.points):
            bands = range(step.bands.count + (not ward.refers_without(position)))
            added = (
                f"{points_text(step.points[band])} if {bands_text(step.bands, (band,), measure)}" for band in bands
            )
            said.append(f"add {'; '.join(added)}")
        said += (f"if {way.condition}, {told(way.route)}" if ways[1:] else f"then {told(way.route)}" for way in ways)
    return ". ".join((said[0], *(text[0].upper() + text[1:] for text in said[1:]))) + "."
