"""Verdicts, bands, branches, conditions and formulas in the ward's words."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from engine.expressions.syntax import COMPARE, Call, Name, Node, Number, OneOf, inputs_of, is_condition, parse, resolved
from engine.model.costs import OR, TWO_SIDES, Differential, Verdict, VerdictCosts
from engine.model.messages import InputError
from engine.model.protocol import Bands, Protocol, Route, Step
from engine.model.table import YES_NO, Column, Measure, number_text
from engine.presentation.words import listed, minus
from engine.protocols.cards import live_bands

# Verdicts in words, and their order.


def capitalised(text: str) -> str:
    """The text with a capital first letter, unless its first word has capitals of its own, as in "pH" or "COPD"."""
    return text[:1].upper() + text[1:] if text.partition(" ")[0].islower() else text


def verdict_text(verdict: Verdict) -> str:
    """A verdict or a diagnosis within a sentence. A name without a letter is quoted, lest it be read as a figure."""
    names = [name if any(map(str.isalpha, name)) else f"“{name}”" for name in verdict.split(OR)]
    return listed(names, "or", most=len(names))


def verdict_title(verdict: Verdict) -> str:
    """A verdict or a diagnosis as a heading, as in "Rule out" or "Pneumonia or heart failure"."""
    return capitalised(verdict_text(verdict))


def gravest_diagnoses(costs: VerdictCosts) -> list[int]:
    """The positions of the diagnoses, from the dearest to miss down to the normal one."""
    differential = costs.differential
    missing = costs.regrets[differential.naming].sum(axis=0)
    return sorted(range(len(missing)), key=lambda at: (at not in differential.illnesses, -missing[at]))


def gravest_first(costs: VerdictCosts) -> list[Verdict]:
    """The verdicts in the order of a cascade: by the gravest diagnosis left open, then a referral, then the normal."""
    differential, order = costs.differential, gravest_diagnoses(costs)

    def rank(verdict: Verdict) -> tuple[bool, bool, list[int]]:
        places = sorted(map(order.index, differential.left_open(verdict)))
        return verdict == differential.guarded, verdict == "refer", places

    return sorted(differential.verdicts, key=rank)


def side_of(route: Route, differential: Differential) -> int:
    """Where a branch stands: 0 on the left for the normal verdict, 1 for going on or a referral, 2 for the others."""
    return 0 if route == differential.guarded else 1 if isinstance(route, int) or route == "refer" else 2


# A step's bands and branches in words. A cut-off is printed with exactly the digits that are in use.

MISSING, ANY = "missing", "any result"
MOST_LEVELS, MOST_OF_MANY = 20, 3  # of a test with more values than the first, no more than the second are listed


@dataclass(frozen=True)
class Branch:
    condition: str
    route: Route
    taken_by: tuple[int, ...]  # positions in the step's routes


def cut_text(cut: float) -> str:
    """A cut-off with exactly its digits, and no exponent."""
    return minus(np.format_float_positional(cut + 0.0, trim="-"))


def is_yes_no(measure: Measure) -> bool:
    return measure.kind == "number" and measure.value_names[:2] == YES_NO


def value_name(value: float, measure: Measure) -> str:
    """What the ward calls this number, if anything."""
    return dict(measure.value_names).get(number_text(value), "")


def level_text(level: str, measure: Measure) -> str:
    """A category as the ward calls it, with its own spelling too if another has been given the same name."""
    names = {value: dict(measure.value_names).get(value) or value for value in (*measure.levels, level)}
    name = names[level] if list(names.values()).count(names[level]) == 1 else f"{names[level]} ({level})"
    could_mislead = any(joint in name for joint in (" or ", ", ", "; ")) or name.casefold() in (MISSING, ANY)
    return f"“{name}”" if could_mislead else name


def level_names(levels: Sequence[str], measure: Measure) -> list[str]:
    """What to print for these values of a category. A long list might identify patients, and is only counted."""
    if len(measure.levels) > MOST_LEVELS and len(levels) > MOST_OF_MANY:
        first, last = (level_text(level, measure) for level in (levels[0], levels[-1]))
        is_run = measure.ordered and tuple(levels) == measure.levels[measure.levels.index(levels[0]) :][: len(levels)]
        return [f"{first} to {last}" if is_run else f"one of {len(levels)} values (see rules.csv)"]
    return [level_text(level, measure) for level in levels]


def _whole_range(bands: Bands, first: int, last: int, measure: Measure) -> range | None:
    """The whole numbers in these bands, if both ends are closed and a fraction would count as the number below it."""
    if measure.decimals or not first or last == len(bands.cuts) or first - 1 in bands.strict:
        return None
    low, high = bands.cuts[first - 1], bands.cuts[last]
    return None if low % 1 or high % 1 else range(int(low), int(high) + (last in bands.strict))


def leaves_gaps(bands: Bands, measure: Measure) -> bool:
    """Whether a result with decimals could fall between two bands as they are written."""
    return any(_whole_range(bands, band, band, measure) for band in range(len(bands.cuts)))


def _range_text(bands: Bands, first: int, last: int, measure: Measure, unit: str) -> str:
    """Of the bands from `first` to `last`."""
    named = sorted({float(value) for value, _ in measure.value_names if re.fullmatch(r"-?\d+(\.\d+)?", value)})
    inside = (value for value in named if first <= np.searchsorted(bands.edges, value, side="right") <= last)
    names = list(filter(None, (value_name(value, measure) for value in inside)))
    whole = _whole_range(bands, first, last, measure)
    if names and (is_yes_no(measure) or (whole and whole.stop - whole.start == len(names))):
        return listed(names, "or", most=len(names))
    low = cut_text(bands.cuts[first - 1]) if first else ""
    high = cut_text(bands.cuts[last]) if last < len(bands.cuts) else ""
    above, below = ">" if first - 1 in bands.strict else "≥", "≤" if last in bands.strict else "<"
    if whole:
        text = _span(whole[0], whole[-1])
    elif low and high:
        text = f"= {low}" if low == high else f"{'> ' if above == '>' else ''}{low} to {below} {high}"
    elif low or high:
        text = f"{above} {low}" if low else f"{below} {high}"
    else:
        return "any value"
    return f"{text} {unit}".strip() + (f" ({', '.join(names)})" if names else "")


def _span(low: int, high: int) -> str:
    return cut_text(low) if low == high else f"{cut_text(low)}{' to ' if low < 0 else '–'}{cut_text(high)}"


def bands_text(bands: Bands, chosen: tuple[int, ...], measure: Measure, with_unit: bool = True) -> str:
    """The chosen bands in words, with neighbouring ranges joined."""
    present = [band for band in chosen if band < bands.count]
    if bands.groups:
        levels = [level for band in present for level in bands.groups[band]]
        if measure.ordered and set(levels) <= set(measure.levels):
            levels.sort(key=measure.levels.index)
        parts = level_names(levels, measure)
    else:
        runs = [[band for _, band in run] for _, run in groupby(enumerate(present), lambda pair: pair[1] - pair[0])]
        parts = [_range_text(bands, run[0], run[-1], measure, measure.unit if with_unit else "") for run in runs]
    parts += [MISSING] * (bands.count in chosen)
    return listed(parts, "or", most=len(parts)) if bands.groups else " or ".join(parts)


def total_text(step: Step, zone: int) -> str:
    """The totals in one zone of a card's line, as in "total ≥ 4".

    Totals are whole, so both ends of a zone can be inclusive.
    """
    low = minus(str(step.totals[zone - 1])) if zone else ""
    high = minus(str(step.totals[zone] - 1)) if zone < len(step.totals) else ""
    if low and high:
        return f"total {_span(step.totals[zone - 1], step.totals[zone] - 1)}"
    return f"total ≥ {low}" if low else f"total ≤ {high}" if high else "everyone"


def zone_text(step: Step, zone: int, briefly: bool = False) -> str:
    """What takes this route from a line of a card: a range of its total, or a verdict's lead."""
    if not step.columns:
        return total_text(step, zone)
    if zone == len(step.leads):
        return "no clear lead" if step.leads else "everyone"
    name, lead = verdict_text(str(step.routes[zone])), step.leads[zone]
    if lead < 0:
        return f"{name} is at most {-lead} behind the rest"
    if not lead:
        return f"{name} leads or ties"
    return f"{name} by {lead}+" if briefly else f"{name} leads the rest by {lead} or more"


def branches(step: Step, measure: Measure, joined: bool = True, differential: Differential = TWO_SIDES) -> list[Branch]:
    """A step's branches. If joined, bands with one route make one branch, and they stand in the order of `side_of`."""
    if step.adds_points:
        return [Branch(zone_text(step, zone), route, (zone,)) for zone, route in enumerate(step.routes)]
    if not joined:
        return [Branch(bands_text(step.bands, (i,), measure), route, (i,)) for i, route in enumerate(step.routes)]
    found = []
    for route in dict.fromkeys(step.routes):
        taken_by = tuple(band for band, taken in enumerate(step.routes) if taken == route)
        condition = ANY if len(taken_by) == len(step.routes) else bands_text(step.bands, taken_by, measure)
        found.append(Branch(condition, route, taken_by))
    return sorted(found, key=lambda branch: side_of(branch.route, differential))


def open_branches(protocol: Protocol, position: int) -> list[Branch]:
    """A step's branches, without those that an earlier look at the same test has excluded."""
    step = protocol.steps[position]
    measure = protocol.measure(step.test)
    earlier: list[tuple[Step, int]] = []  # each with the step that it led to
    while (parent := protocol.parents[position]) >= 0:
        if protocol.steps[parent].test == step.test and not protocol.steps[parent].adds_points:
            earlier.append((protocol.steps[parent], position))
        position = parent
    every = branches(step, measure, differential=protocol.differential)
    if step.adds_points or not earlier:
        return every
    edges = [edge for cutting in (step, *(before for before, _ in earlier)) for edge in cutting.bands.edges]
    results = [np.nan, *(range(len(measure.levels)) or (-np.inf, *edges))]
    column = Column(name=step.test, levels=measure.levels, values=np.array(results, dtype=float))
    arrives = [[before.routes[band] == led_to for band in before.bands.place(column)] for before, led_to in earlier]
    possible = set(step.bands.place(column)[np.all(arrives, axis=0)].tolist())
    ways = ((way.route, tuple(band for band in way.taken_by if band in possible)) for way in every)
    return [Branch(bands_text(step.bands, bands, measure), route, bands) for route, bands in ways if bands]


def shown_branches(protocol: Protocol, position: int) -> list[Branch]:
    """The branches that a patient can take. Where every missing result is referred, a note says so once."""
    step, ways = protocol.steps[position], open_branches(protocol, position)
    if step.adds_points:
        return ways
    live, measure = live_bands(protocol, step), protocol.measure(step.test)
    shown = []
    for way in ways:
        if bands := tuple(band for band in way.taken_by if band in live):
            condition = way.condition if bands == way.taken_by else bands_text(step.bands, bands, measure)
            shown.append(Branch(condition, way.route, bands))
    return shown or ways


def earned_text(step: Step, band: int, differential: Differential) -> str:
    """The points of one band of a card's line, as in "+2", or "+2 to embolism and +1 to pneumonia"."""
    if not step.columns:
        return points_text(step.points[band])
    earned = zip(step.band_points[band], differential.diagnoses, strict=True)
    parts = [f"{points_text(points)} to {verdict_text(name)}" for points, name in earned if points]
    return listed(parts, most=len(parts)) or "0"


def points_text(points: int) -> str:
    """Points with their sign, as in "+2", or "0"."""
    return minus(f"{points:+}") if points else "0"


# Conditions and formulas.

Measures = Mapping[str, Measure]

_SIGNS = {"<": "<", "<=": "≤", "=": "=", "<>": "≠", ">=": "≥", ">": ">", "+": "+", "-": "−", "*": "×", "/": "÷"}
_OPPOSITE = {"<": ">=", "<=": ">", "=": "<>", "<>": "=", ">=": "<", ">": "<=", "and": "or", "or": "and"}
_MIRRORED = {"<": ">", "<=": ">=", ">=": "<=", ">": "<"}
_BINDING = {"+": 1, "-": 1, "*": 2, "/": 2, "^": 3}
_TIGHTEST = 4
_KEEP_UNIT = ("+", "-", "abs", "min", "max")


def by_name(measures: Iterable[Measure]) -> dict[str, Measure]:
    return {measure.name: measure for measure in measures}


def condition_text(text: str, measures: Measures) -> str:
    """Of a condition or a formula that is written out in these columns."""
    node = resolved(text, measures)
    return _condition(node, measures) if is_condition(node) else _number(node, measures)


def alternatives(text: str, measures: Measures) -> tuple[str, ...]:
    """A condition as a list, any one of which meets it."""
    node = resolved(text, measures)
    parts = node.arguments if isinstance(node, Call) and node.function == "or" else (node,)
    return tuple(_condition(part, measures) for part in parts)


def is_rule(measure: Measure) -> bool:
    """Whether it is one of today's rules, which has its own text for a name."""
    try:
        return bool(measure.formula) and not measure.caption and is_condition(parse(measure.name))
    except InputError:
        return False


def name_of(test: str, measures: Measures) -> str:
    """What a reader is to call a test."""
    if (measure := measures.get(test)) is None:
        return test
    return condition_text(measure.formula, measures) if is_rule(measure) else measure.title


def names_of(tests: Iterable[str], measures: Measures) -> list[str]:
    """What a reader is to call each of these tests."""
    return [name_of(test, measures) for test in tests]


def formula_text(test: str, measures: Measures) -> str:
    """How to work a derived test out; empty for any other."""
    measure = measures[test]
    return condition_text(measure.formula, measures) if measure.formula and not is_rule(measure) else ""


def defined(test: str, measures: Measures, with_unit: bool = False) -> str:
    """Its name and, if it is derived, how to work it out."""
    aside = ", ".join(filter(None, (formula_text(test, measures), measures[test].unit if with_unit else "")))
    return name_of(test, measures) + (f" ({aside})" if aside else "")


def _condition(node: Node, measures: Measures, negated: bool = False, within: str = "") -> str:
    """A negation is carried inwards, which keeps the meaning even where a result is unknown."""
    match node:
        case OneOf(column, levels):
            measure = measures[column]
            names = level_names(levels, measure)
            text = f"{measure.title} is {'not ' * negated}{listed(names, 'or', len(names)) or 'none of its values'}"
            return f"({text})" if within and len(names) > 1 else text
        case Call("not", (inner,)):
            return _condition(inner, measures, not negated, within)
        case Call("and" | "or" as word, parts):
            joint = _OPPOSITE[word] if negated else word
            text = f" {joint} ".join(_condition(part, measures, negated, joint) for part in parts)
            return f"({text})" if within not in ("", joint) else text
        case Call("if", (test, then, otherwise)):
            first, second = (_condition(part, measures, negated, "if") for part in (then, otherwise))
            text = f"{first} if {_condition(test, measures, within='if')}, otherwise {second}"
            return f"({text})" if within else text
        case Call(sign, (left, right)):
            return _comparison(_OPPOSITE[sign] if negated else sign, left, right, measures)
    raise AssertionError(node)


def _comparison(sign: str, left: Node, right: Node, measures: Measures) -> str:
    if not inputs_of(left) and inputs_of(right):
        sign, left, right = _MIRRORED.get(sign, sign), right, left
    if isinstance(left, Name) and isinstance(right, Number):
        measure = measures[left.column]
        meeting = [value for value in (0, 1) if COMPARE[sign](value, right.value)]
        if is_yes_no(measure) and len(meeting) == 1:
            return f"{measure.title}: {value_name(meeting[0], measure)}"
        if sign in ("=", "<>") and (name := value_name(right.value, measure)):
            return f"{measure.title} is {'not ' * (sign == '<>')}{name}"
    unit = "" if inputs_of(right) else _unit(left, measures)
    return f"{_number(left, measures)} {_SIGNS[sign]} {_number(right, measures)} {unit}".strip()


def _unit(node: Node, measures: Measures) -> str:
    if isinstance(node, Name):
        return measures[node.column].unit
    if isinstance(node, Call) and node.function in _KEEP_UNIT:
        units = {_unit(part, measures) for part in node.arguments if inputs_of(part)}
        return units.pop() if len(units) == 1 else ""
    return ""


def _number(node: Node, measures: Measures, binding: int = 0) -> str:
    """In brackets if it binds less tightly than what it stands in."""
    tightness = 0
    match node:
        case Number(value):
            return cut_text(value)
        case Name(column):
            return measures[column].title
        case _ if is_condition(node):
            return f"(1 if {_condition(node, measures)}, otherwise 0)"
        case Call("if", (test, then, otherwise)):
            first, second = _number(then, measures), _number(otherwise, measures)
            return f"({first} if {_condition(test, measures)}, otherwise {second})"
        case Call("-", (inner,)):
            tightness, text = 1, f"−{_number(inner, measures, _BINDING['^'])}"
        case Call("^", (base, power)):
            tightness, text = (
                _BINDING["^"],
                f"{_number(base, measures, _TIGHTEST)}^{_number(power, measures, _TIGHTEST)}",
            )
        case Call(sign, (left, right)) if sign in _BINDING:
            tightness = _BINDING[sign]
            text = f"{_number(left, measures, tightness)} {_SIGNS[sign]} {_number(right, measures, tightness + 1)}"
        case Call("abs", (Call("-", (later, earlier)),)):
            text = f"the change, up or down, from {_number(earlier, measures, 2)} to {_number(later, measures, 2)}"
        case Call("min" | "max" as function, parts):
            among = listed([_number(part, measures, 2) for part in parts], most=len(parts))
            text = f"the {'lowest' if function == 'min' else 'highest'} of {among}"
        case Call(function, (inner,)):
            return f"{'ln' if function == 'log' else function}({_number(inner, measures)})"
        case _:
            raise AssertionError(node)
    return f"({text})" if tightness < binding else text
