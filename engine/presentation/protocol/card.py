"""A protocol as the ward reads it: a points card, a flowchart or sentences, and the bedside page."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, groupby

import numpy as np

from engine.model.analysis import Analysis
from engine.model.cohort import FEWEST_SHOWN, Cohort
from engine.model.protocol import Bands, Protocol, Route, Step
from engine.model.table import Column
from engine.presentation.blocks import (
    Block,
    Box,
    Bullets,
    CardRound,
    CardRow,
    Exit,
    Flowchart,
    Grid,
    PointsCard,
    Text,
    tone_of,
)
from engine.presentation.layers.costs import POOLED
from engine.presentation.protocol.cascade import EVERYONE, LEADING, in_columns, tree_cascade, verdict_cascade
from engine.presentation.protocol.conditions import (
    Branch,
    bands_text,
    cut_text,
    defined,
    earned_text,
    formula_text,
    is_rule,
    level_names,
    level_text,
    name_of,
    shown_branches,
    total_text,
    value_name,
    verdict_text,
    verdict_title,
)
from engine.presentation.protocol.wording import REPEAT, Ward, about, result_text
from engine.presentation.words import counted, label, listed, minus
from engine.protocols.cards import Part, live_bands, parts, plainest_parts
from engine.use.hardest_cases import HardCase, hardest_cases
from engine.validation.risks import ending_sizes

# A points card, round by round.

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
        if card.has_columns:
            rounds[-1] = _short_titled(ward, part, in_columns(ward, part, replace(rounds[-1], rules=rules), numbered))
        elif part.otherwise is None:
            added_up = _added_up(ward, card, part, replace(rounds[-1], rules=rules), numbered)
            rounds[-1] = _short_titled(ward, part, added_up)
        else:
            rounds[-1] = replace(rounds[-1], rules=(*rules, *_plain_rules(ward, card, part, part.otherwise)))
    if _needs_every_result(ward, card, found):
        rounds = [
            replace(shown, rules=tuple(rule for rule in shown.rules if rule.action != REPEAT)) for shown in rounds
        ]
        flags_rule_in = any(rule.is_flag and rule.tone == "rule in" for shown in rounds for rule in shown.rules)
        unless = ", and no red flag rules in" if flags_rule_in else ""
        rounds.insert(0, CardRound("", rules=tuple(ward.no_result((), f"{ANY_MISSING}{unless}"))))
    if card.has_columns:
        rounds.append(verdict_cascade(ward, found))
        rounds.insert(0, LEADING)
        title, how, values = "Points card", "Stop at the first verdict.", _known_values(card)
    elif found and found[0].otherwise is None:
        title, how, values = "Points card", ADD_UP, [UNLISTED] * any(step.bands.groups for step in card.steps)
    else:
        title, how, values = "Rules", IN_TURN, _known_values(card)
    return PointsCard(
        title, (*ward.limits(), *rounds), " ".join([how] * (drawn or card.has_columns) + values + ward.notes())
    )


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
    return ward.going_on(conditions, step, route)


def _short_titled(ward: Ward, part: Part, shown: CardRound) -> CardRound:
    """Without the many tests in its title, if its rows name them all again."""
    schedule = ward.protocol.rounds_through[part.steps[-1]]
    tests = {defined(test, ward.measures, with_unit=True) for test in schedule[-1]}
    if len(tests) <= MOST_NAMED or tests != {row.test for row in shown.rows} - {EVERYONE}:
        return shown
    return replace(shown, title=f"Round {len(schedule)}: get the {len(tests)} results below")


def _added_up(ward: Ward, card: Protocol, part: Part, heading: CardRound, numbered: bool) -> CardRound:
    last, step = part.steps[-1], card.steps[part.steps[-1]]
    scored = [position for position in part.steps if numbered or any(card.steps[position].points)]
    rows = tuple(_row(ward, card, position) for position in scored)
    if numbered:
        rows = tuple(replace(row, test=f"{at + 1}. {row.test}") for at, row in zip(scored, rows, strict=True))
    reached = replace(step, totals=step.totals[: len(part.zones) - 1])
    totals = [total_text(reached, zone) for zone in part.zones]
    if reached.totals[:1] == (1,) and all(min(other.points) >= 0 for other in card.steps):
        totals[0] = "total 0"
    exits = [_exit(ward, card, (total,), last, route) for total, route in zip(totals, step.routes, strict=False)]
    exits.sort(key=lambda way: (way.tone != "rule out") + (way.tone not in ("rule out", "refer", "next")))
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
    """A sentence for each category that lists its values, as rules name only some, and any other is no result."""
    notes = []
    for step in card.steps:
        measure = card.measure(step.test)
        if names := level_names([*chain(*step.bands.groups)], measure):
            notes.append(f"{measure.title} counts as missing unless it is {listed(names, 'or', len(names))}.")
    return list(dict.fromkeys(notes))


# A protocol as a flowchart: a tree step by step, and a card round by round.

MISSING_RULE = "“Missing” covers a result that cannot be had, and a value that is not listed."
REPEAT_RULE = "If a result is missing or unusable, or its value is not listed: repeat, or refer."
COUNTS = f"Counts are of all past patients, not held out. {POOLED}"


def no_result_note(ward: Ward) -> str:
    """What becomes of a patient without a usable result."""
    return (REPEAT_RULE if ward.refers_without(0) else MISSING_RULE) if ward.protocol.steps else ""


def orders_text(ward: Ward, position: int) -> str:
    """What reaching a step sets off."""
    return "; then ".join(map(ward.order, ward.protocol.rounds_at(position)))


def _patients(count: int) -> str:
    return counted(count, "patient") if count >= FEWEST_SHOWN else "few or no patients"


def flowchart(ward: Ward, cohort: Cohort | None = None) -> Flowchart:
    """The protocol as a flowchart. With a cohort, it gives prices and counts the patients."""
    protocol = ward.protocol
    on_card = {part.steps[0]: part for part in parts(protocol)} if protocol.is_card else {}
    ended = ending_sizes(protocol, cohort)[1:] if cohort else None  # by [step, verdict]
    reaching = [] if ended is None else ended.sum(axis=1).tolist()
    for position in range(len(reaching) - 1, 0, -1):
        reaching[protocol.parents[position]] += reaching[position]

    def ending(position: int, way: Branch) -> Box:
        if isinstance(way.route, int):
            return box(way.route, way.condition, _patients(reaching[way.route]) if reaching else "")
        patients = (
            "" if ended is None else _patients(int(ended[position, protocol.differential.verdicts.index(way.route)]))
        )
        verdict = ward.ending((), position, way.route)
        return Box(verdict.action, about(patients, verdict.detail), verdict.tone, way.condition)

    def box(position: int, condition: str, patients: str) -> Box:
        step, schedule = protocol.steps[position], protocol.rounds_through[position]
        ordered = protocol.rounds_at(position)
        price = ward.price(schedule, len(schedule) - len(ordered)) if cohort else ""
        detail = about(ward.wait(ordered), price, patients)
        if part := on_card.get(position):
            last = part.steps[-1]
            title = f"Round {len(schedule)}: {ward.names(protocol.steps[at].test for at in part.steps)}"
            ways = [way for way in shown_branches(protocol, last) if way.taken_by[0] in part.zones]
            ways += [Branch("if not allowed to stop", last + 1, ())] * (len(ways) < len(protocol.steps[last].routes))
            return Box(title, detail, "next", condition, tuple(ending(last, way) for way in ways))
        orders = "" if ordered == ((step.test,),) else orders_text(ward, position)
        below = tuple(ending(position, way) for way in shown_branches(protocol, position))
        formula = formula_text(step.test, ward.measures)
        detail = about(orders[:1].upper() + orders[1:], detail, formula and f"Work out {formula}")
        return Box(name_of(step.test, ward.measures), detail, "next", condition, below, position + 1)

    if isinstance(protocol.start, str):
        everyone = counted(len(cohort), "patient") if cohort else ""
        root = Box(
            ward.action(protocol.start),
            about(everyone, ward.risk(-1, protocol.start)),
            tone_of(protocol.differential, protocol.start),
        )
    else:
        root = box(0, "", counted(len(cohort), "patient") if cohort and not protocol.opening else "")
    notes = (no_result_note(ward), *ward.notes(), COUNTS if cohort else "")
    opening = [*ward.limits(), *ward.opening(cohort is not None)]
    later = dict.fromkeys(
        test for at in range(len(protocol.steps)) for tests in protocol.rounds_at(at) for test in tests
    )
    if later and (blanks := ward.blanks(later, together=False)):
        opening.append(CardRound("", blanks=blanks))
    return Flowchart("Flowchart", root, " ".join(filter(None, notes)), tuple(opening))


# A protocol in sentences: a card round by round, and anything else step by step.

MOST_WRITTEN = 80  # steps


def in_sentences(ward: Ward) -> list[str]:
    """A protocol as a list of sentences: who it is for, its rounds or steps, and its notes."""
    protocol = ward.protocol
    if protocol.is_card or not protocol.steps:
        card = points_card(ward, with_prices=False, drawn=False)
        body = [line for part in card.rounds for line in _round(part)]
        notes = card.note
    else:
        body = [*(line for part in (*ward.limits(), *ward.opening(False)) for line in _round(part)), *_steps(ward)]
        has_bands = not all(is_rule(ward.measures[step.test]) for step in protocol.steps)
        notes = " ".join((no_result_note(ward), *ward.notes())) if has_bands else ""
    return list(filter(None, (ward.audience(), ward.caution(), *body, notes)))


def _lower(text: str) -> str:
    """Without its capital, unless the first word has more, as in "COPD"."""
    return text if any(map(str.isupper, text.partition(" ")[0][1:])) else text[:1].lower() + text[1:]


def _told(rule: Exit) -> str:
    details = "; ".join(map(_lower, about(rule.excludes, rule.detail).split(" · ")))
    action = f"the verdict is {rule.action}" if rule.excludes else _lower(rule.action)
    return action + (f" [{details}]" if details else "")


def _columns(part: CardRound) -> Iterator[str]:
    """The rows and the leads of a round with a total for each diagnosis."""
    results = [
        " ".join(filter(None, (row.test, result and f"is {result}"))) for row in part.rows for result, _ in row.bands
    ]
    for place, result in enumerate(results):
        earned = [f"{column.points[place]} to {column.name}" for column in part.columns if column.points[place]]
        yield f"{result}: add {listed(earned, most=len(earned)) or 'nothing'}."
    if leads := [f"{column.name} {column.lead}" for column in part.columns if column.lead]:
        yield f"Stop if a diagnosis leads the rest by at least this much: {'; '.join(leads)}."


def _cascade(part: CardRound) -> Iterator[str]:
    for way in part.cascade:
        yield " ".join(filter(None, (f"{way.action}.", way.excludes and f"{way.excludes}.", *way.found)))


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
    if part.columns:
        yield from _columns(part)
    for row in () if part.columns else part.rows:
        yield f"{row.test}: add {'; '.join(f'{points} if {result}' for result, points in row.bands)}."
    if part.exits:
        openers = (f"If {rule.conditions[0]}," if rule.conditions else "Otherwise" for rule in part.exits)
        yield " ".join(f"{opener} {_told(rule)}." for opener, rule in zip(openers, part.exits, strict=True))
    yield from _cascade(part)


def _steps(ward: Ward) -> Iterator[str]:
    reached: set[Route] = {0}
    for position in range(min(len(ward.protocol.steps), MOST_WRITTEN)):
        if position in reached:
            reached.update(way.route for way in shown_branches(ward.protocol, position))
            yield f"Step {position + 1}: {_step(ward, position)}"
    if len(ward.protocol.steps) > MOST_WRITTEN:
        yield f"The protocol file holds all {len(ward.protocol.steps):,} steps; they are too many to print."


def _scores(step: Step) -> bool:
    """Whether any of its results earns points."""
    return any(chain(step.points, *step.columns))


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
        if _scores(step):
            bands = range(step.bands.count + (not ward.refers_without(position)))
            added = (
                f"{earned_text(step, band, protocol.differential)} if {bands_text(step.bands, (band,), measure)}"
                for band in bands
            )
            said.append(f"add {'; '.join(added)}")
        said += (f"if {way.condition}, {told(way.route)}" if ways[1:] else f"then {told(way.route)}" for way in ways)
    return ". ".join((said[0], *(text[0].upper() + text[1:] for text in said[1:]))) + "."


# The choice of form, and the hardest cases that a protocol rules out.

MOST_DRAWN = 20  # steps
MOST_ENDINGS_ON_PAPER = 4


def sentences(analysis: Analysis, protocol: Protocol) -> Block:
    """One of the analysis's protocols in words, as a block."""
    ward = Ward(analysis, protocol)
    if isinstance(protocol.start, str) and not protocol.opening:
        named = f"give every patient the verdict {verdict_text(protocol.start)}"
        act = f"{protocol.start} every patient" if protocol.differential.is_two_sided or protocol.refers else named
        return Text(f"{ward.audience()} Order no test, and {act}.".strip())
    return Bullets("The protocol in words", tuple(in_sentences(ward)))


def can_be_drawn(protocol: Protocol) -> bool:
    return len(protocol.steps) <= MOST_DRAWN


def picture(analysis: Analysis, protocol: Protocol, at_bedside: bool = False) -> Block:
    """The one form from which the protocol can best be followed. At the bedside it has blanks, and no prices."""
    if not can_be_drawn(protocol):
        return Text(
            f"With {len(protocol.steps):,} steps, this protocol is too large to draw. Its steps are listed in words."
        )
    ward = Ward(analysis, protocol, at_bedside)
    drawn: PointsCard | Flowchart
    if protocol.is_card or (protocol.opening and not protocol.steps):
        drawn = points_card(ward, with_prices=not at_bedside)
    elif any(map(_scores, protocol.steps)) or (at_bedside and not protocol.steps):
        return sentences(analysis, protocol)
    elif protocol.steps and not protocol.differential.is_two_sided:
        drawn = tree_cascade(ward, with_prices=not at_bedside)
    else:
        drawn = flowchart(ward, None if at_bedside else analysis.counted)
    if at_bedside:
        return replace(drawn, title="")
    return replace(drawn, note=" ".join(filter(None, (ward.audience(), ward.caution(), drawn.note))))


def editor_picture(analysis: Analysis, protocol: Protocol) -> Block:
    """As `picture`, but with each step numbered as in the editor: a card has its points, and a tree its boxes."""
    if can_be_drawn(protocol) and protocol.steps and not (protocol.differential.is_two_sided or protocol.is_card):
        return flowchart(Ward(analysis, protocol), analysis.counted)
    if not (protocol.is_card and can_be_drawn(protocol)):
        return picture(analysis, protocol)
    return replace(points_card(Ward(analysis, protocol), numbered=True), note="")


def other_forms(analysis: Analysis, protocol: Protocol) -> tuple[Block, ...]:
    """The forms of a protocol that `picture` does not give.

    A card of plain rules has no totals for a flowchart to branch on.
    """
    scores = any(map(_scores, protocol.steps))
    is_cascade = bool(protocol.steps) and not (scores or protocol.is_card or protocol.differential.is_two_sided)
    if not can_be_drawn(protocol) or not (scores or is_cascade):
        return (sentences(analysis, protocol),)
    ward = Ward(analysis, protocol)
    if is_cascade:
        return sentences(analysis, protocol), flowchart(ward, analysis.counted)
    if not protocol.is_card:
        return (flowchart(ward, analysis.counted),)
    adds_up = any(part.rows for part in points_card(ward).rounds)
    return (sentences(analysis, protocol), *([flowchart(ward, analysis.counted)] if adds_up else []))


def hardest_grid(analysis: Analysis, on_paper: bool = False) -> tuple[Block, ...]:
    """The worst made-up patients whom each ending rules out, with what today's rule would do; nothing if none does."""
    protocol, cases = analysis.protocol, hardest_cases(analysis)
    steps = list(dict.fromkeys(case.step for case in cases))[: MOST_ENDINGS_ON_PAPER if on_paper else None]
    if not steps:
        return ()
    practice = analysis.results.get("current_practice")
    has_rule = bool(practice and practice.protocol)

    def row(case: HardCase) -> tuple[str, ...]:
        by_round = protocol.is_card or case.step < 0
        ending = f"Round {len(protocol.rounds_through[case.step])}" if by_round else f"Step {case.step + 1}"
        results = "; ".join(_result_text(analysis.cohort.columns[name], value) for name, value in case.results.items())
        return ending, results, *[verdict_title(case.today or "test further")] * has_rule

    rows = tuple(row(case) for step in sorted(steps) for case in cases if case.step == step)
    normal = protocol.differential.guarded
    endings = sum(normal in step.routes for step in protocol.steps)
    kind, title = "that rule out", "The hardest cases that it still rules out"
    if not protocol.differential.is_two_sided:
        kind, title = f"with the verdict “{normal}”", f"The hardest cases that still get the verdict “{normal}”"
    notes = (
        "These patients are made up, at the edges of the cut-offs and limits. Would you sign for each?",
        "A second patient at one ending is the worst whom current practice would treat more gravely."
        * (len(rows) > len(steps)),
        f"They are of {len(steps)} of its {endings:,} endings {kind}, the most used." * (len(steps) < endings),
    )
    headings = (label("Ending"), label("Results"), *[label("Current practice")] * has_rule)
    return (Grid(title, headings, rows, " ".join(filter(None, notes))),)


def _result_text(test: Column, value: float) -> str:
    if np.isnan(value):
        return f"{test.title}: missing"
    if test.kind != "number":
        return f"{test.title}: {level_text(test.levels[int(value)], test)}"
    return f"{test.title}: {value_name(value, test) or f'{cut_text(value)} {test.unit}'}".strip()
