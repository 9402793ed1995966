"""The ward's page for several diagnoses: a tree as a cascade, gravest first, and a card with a column for each."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, groupby, zip_longest
from string import ascii_uppercase

import numpy as np

from engine.model.costs import Verdict
from engine.model.protocol import Bands, Protocol, Route, Step
from engine.presentation.blocks import (
    Block,
    CardRound,
    CardRow,
    Exit,
    Flowchart,
    Grid,
    PointsCard,
    PointsColumn,
    Text,
    diagnosis_tone,
)
from engine.presentation.protocol.conditions import (
    bands_text,
    capitalised,
    defined,
    points_text,
    shown_branches,
    verdict_title,
    zone_text,
)
from engine.presentation.protocol.wording import Ward, about, result_text
from engine.presentation.words import label
from engine.protocols.cards import Part, live_bands

# A tree as a cascade. It has a box for each order, and in it a line for each way on from the results that are in.

MARK = "(!)"  # on a verdict that a safeguard may forbid
MARKED = f"{MARK} Check the red flags and limits first"
ONE_LINE = "Start in box A, and in each box follow the one line that fits"
UNLISTED = "The gravest verdicts stand first. A value that no line lists counts as missing."
NO_LINE = "no line fits, as a result is missing or unusable"

Results = dict[str, tuple[Bands, tuple[int, ...]]]  # by test, the bands in which its result lies


def tree_cascade(ward: Ward, with_prices: bool) -> PointsCard:
    """A tree with named verdicts as blocks, each ending with its action, what it excludes and what its patients had."""
    protocol, boxes = ward.protocol, []
    starts = [0]  # the first step of each box
    for number, first in enumerate(starts):
        lines = list(_lines(ward, first, {}))
        onward = [route for _, _, route in lines if isinstance(route, int)]
        starts += dict.fromkeys(onward)
        ways = [_verdict_row(ward, verdict, lines) for verdict in ward.verdicts]
        going_on = [
            Exit((_fitting(ward, results),), "next", f"Go to box {ascii_uppercase[starts.index(route)]}")
            for results, _, route in lines
            if isinstance(route, int)
        ]
        rows = [way for way in ways if way.conditions]
        rows[len(rows) - any(way.tone == "rule out" for way in rows) : 0] = going_on
        schedule, ordered = protocol.rounds_through[first], protocol.rounds_at(first)
        orders = "; then ".join(map(ward.order, ordered)) or "from the results that are in"
        price = ward.price(schedule, len(schedule) - len(ordered)) if with_prices else ""
        title = f"{ascii_uppercase[number]}. {capitalised(orders)}"
        boxes.append(CardRound(title, about(ward.wait(ordered), price), cascade=tuple(rows)))
    later = dict.fromkeys(chain.from_iterable(chain(*map(protocol.rounds_at, range(len(protocol.steps))))))
    rules = ward.no_result((), NO_LINE) if ward.refers_without(0) else []
    before = CardRound(
        ONE_LINE, _marked(ward), tuple(rules), blanks=ward.blanks(later, together=False) if later else ()
    )
    note = " ".join((UNLISTED, *ward.notes()))
    return PointsCard("Cascade", (*ward.limits(), *ward.opening(with_prices), before, *boxes), note)


def _lines(ward: Ward, position: int, known: Results) -> Iterator[tuple[Results, int, Route]]:
    """Each way from this step to a verdict or an order: the results on it, its last step, and where it leads."""
    protocol, step = ward.protocol, ward.protocol.steps[position]
    for way in shown_branches(protocol, position):
        result = (step.bands, way.taken_by)
        results = known | {step.test: _both(known[step.test], result) if step.test in known else result}
        if not results[step.test][1]:
            continue
        if isinstance(way.route, int) and ward.is_at_hand(way.route):
            yield from _lines(ward, way.route, results)
        else:
            yield results, position, way.route


def _both(*looks: tuple[Bands, tuple[int, ...]]) -> tuple[Bands, tuple[int, ...]]:
    """The results of one test that meet all these conditions on it."""
    is_missing = all(bands.count in chosen for bands, chosen in looks)
    if looks[0][0].groups:
        levels = dict.fromkeys(level for bands, _ in looks for level in chain(*bands.groups))
        finest = Bands(groups=tuple((level,) for level in levels))
        places = [
            [next((at for at, group in enumerate(bands.groups) if level in group), bands.count) for level in levels]
            for bands, _ in looks
        ]
    else:
        cuts = sorted({(cut, at in bands.strict) for bands, _ in looks for at, cut in enumerate(bands.cuts)})
        finest = Bands(tuple(cut for cut, _ in cuts), tuple(at for at, (_, is_strict) in enumerate(cuts) if is_strict))
        places = [np.searchsorted(bands.edges, [-np.inf, *finest.edges], "right").tolist() for bands, _ in looks]
    fits = np.all([np.isin(at, chosen) for at, (_, chosen) in zip(places, looks, strict=True)], axis=0)
    return finest, (*np.flatnonzero(fits).tolist(), *[finest.count] * is_missing)


def _fitting(ward: Ward, results: Results) -> str:
    """As in "crp ≥ 50 and (x-ray is clear or oedema)"."""
    texts = [
        defined(test, ward.measures) + result_text(test, *result, ward.measures) for test, result in results.items()
    ]
    return " and ".join(f"({text})" if " or " in text and texts[1:] else text for text in texts)


def _verdict_row(ward: Ward, verdict: Verdict, lines: Sequence[tuple[Results, int, Route]]) -> Exit:
    return _row(ward, verdict, [(_fitting(ward, results), step) for results, step, route in lines if route == verdict])


def _row(ward: Ward, verdict: Verdict, endings: Sequence[tuple[str, int]]) -> Exit:
    """A verdict's row, given the condition and the step of each of its endings."""
    found = tuple((risk := ward.risk(step, verdict)) and f"Had {risk}" for _, step in endings)
    way = ward.ending((condition for condition, _ in endings), -1, verdict)
    return replace(way, action=f"{way.action} {MARK}" if ward.reminder(verdict) else way.action, detail="", found=found)


def _marked(ward: Ward) -> str:
    """What the mark on a verdict means, if any has it."""
    return MARKED if any(map(ward.reminder, ward.verdicts)) else ""


# A card with a total for each diagnosis.

EVERYONE = "Everyone, to start"
LEADING = CardRound(
    "Add up each column; a result with no line earns nothing", "a lead is a total less the next highest"
)


def in_columns(ward: Ward, part: Part, heading: CardRound, numbered: bool) -> CardRound:
    """A round of such a card: the results that earn points, the lead that names each diagnosis, and other ways out."""
    card, differential, last = ward.protocol, ward.differential, part.steps[-1]
    rows: list[CardRow] = []
    points: list[tuple[int, ...]] = []  # by [line of the table][diagnosis]
    start = _head_start(card)
    if not part.steps[0] and any(start):
        rows, points = [CardRow(EVERYONE, (("", ""),))], [start]
    for position in part.steps:
        results = _earning(ward, card.steps[position], (0,) * len(start) if position else start, numbered)
        name = f"{position + 1}. " * numbered + defined(card.steps[position].test, ward.measures, with_unit=True)
        rows += [CardRow(name, tuple((result, "") for result in results))] * bool(results)
        points += results.values()
    step = card.steps[last]
    plain = _plain_leads(card, step)
    leads = {step.routes[zone]: str(step.leads[zone]) for zone in reversed(plain)}
    columns = tuple(
        PointsColumn(
            verdict_title(differential.diagnoses[at]),
            diagnosis_tone(differential, at),
            tuple(points_text(line[at]) if line[at] else "" for line in points),
            leads.get(differential.verdicts[differential.naming[at]], ""),
        )
        for at in ward.diagnoses
    )
    exits = []
    for zone, route in enumerate(step.routes):
        conditions = (zone_text(step, zone),) * (zone < len(step.leads))
        if isinstance(route, int):
            exits += [ward.going_on(conditions, last, route)] * bool(step.leads)
        elif zone not in plain:
            exits.append(replace(ward.ending(conditions, last, route), detail="", excludes=""))
    total = "Totals, with all above" if part.steps[0] else "Totals"
    return replace(heading, rows=tuple(rows), total=total, columns=columns, exits=tuple(exits))


def _head_start(card: Protocol) -> tuple[int, ...]:
    """By diagnosis, what most results of the first line earn. Given to everyone, it leaves most of its cells empty."""
    first = card.steps[0]
    columns = zip(*(first.band_points[band] for band in live_bands(card, first)), strict=True)
    return tuple(Counter(sorted(column, key=abs)).most_common(1)[0][0] for column in columns)


def _earning(ward: Ward, step: Step, start: tuple[int, ...], keeps_all: bool) -> dict[str, tuple[int, ...]]:
    """The results of a line that earn anything beyond `start`, in words, each with its points by diagnosis."""
    live, measure = live_bands(ward.protocol, step), ward.measures[step.test]
    earned = {band: tuple(np.subtract(step.band_points[band], start).tolist()) for band in live}
    present = [band for band in live if band < step.bands.count]
    cells = [tuple(run) for _, run in groupby(present, earned.__getitem__)] + [(step.bands.count,)] * (
        len(live) > len(present)
    )
    return {
        bands_text(step.bands, cell, measure, with_unit=False): earned[cell[0]]
        for cell in cells
        if keeps_all or any(earned[cell[0]])
    }


def _plain_leads(card: Protocol, step: Step) -> list[int]:
    """The routes that name a clear leader whom no earlier route could take, and so may be read in any order."""
    named = [set(card.differential.left_open(str(route))) for route in step.routes[:-1]]
    return [
        zone
        for zone, lead in enumerate(step.leads)
        if lead > 0
        and len(named[zone]) == 1
        and all(not named[zone] & named[before] and lead + step.leads[before] > 0 for before in range(zone))
    ]


def verdict_cascade(ward: Ward, parts: Sequence[Part]) -> CardRound:
    """The verdicts of such a card, gravest first, each with what its patients had, by the round in which they stop."""
    card, rows = ward.protocol, []
    for verdict in ward.verdicts:
        steps = [part.steps[-1] for part in parts if verdict in card.steps[part.steps[-1]].routes]
        risks = ((len(card.rounds_through[step]), ward.risk(step, verdict)) for step in steps)
        found = tuple(f"In round {number}, had {risk}." for number, risk in risks if risk)
        rows += [replace(_row(ward, verdict, ()), found=found)] * bool(steps)
    return CardRound("The verdicts, gravest first", _marked(ward), cascade=tuple(rows))


# A page too full for its figures.

HAD = "What such patients turned out to have"


def figures_apart(blocks: Sequence[Block], keeps_excluded: bool) -> tuple[list[Block], list[Block]]:
    """What the ward works from, and what can stand overleaf: what each ending's patients had, and the notes.

    Unless it `keeps_excluded`, what each verdict excludes goes overleaf too.
    """

    def bare(part: CardRound) -> CardRound:
        ways = (replace(way, found=(), excludes=way.excludes * keeps_excluded) for way in part.cascade)
        return replace(part, cascade=tuple(ways))

    worked: list[Block] = []
    overleaf: list[Block] = []
    for block in blocks:
        if isinstance(block, PointsCard):
            overleaf += _endings_grid(block.rounds, not keeps_excluded)
            block = replace(block, rounds=tuple(map(bare, block.rounds)))
        if isinstance(block, PointsCard | Flowchart):
            worked.append(replace(block, note=""))
            overleaf.append(Text(block.note, "note"))
        else:
            (overleaf if isinstance(block, Text) else worked).append(block)
    return worked, overleaf


def _endings_grid(rounds: Sequence[CardRound], with_excluded: bool) -> list[Grid]:
    rows = []
    for part in rounds:
        for way in part.cascade:
            excludes = way.excludes * with_excluded
            verdict = "\n".join(filter(None, (way.action.removesuffix(f" {MARK}"), excludes)))
            lines = [f"{part.title[0]}. {condition}" for condition in way.conditions]
            endings = zip_longest(lines, way.found or ("",), fillvalue="")
            rows += [(line, verdict, found) for line, found in endings if found or excludes]
    first = 0 if any(line for line, _, _ in rows) else 1
    headings = (label("Box and line"), label("Verdict"), label("Patients who end there"))
    return [Grid(HAD, headings[first:], tuple(row[first:] for row in rows))] * bool(rows)
