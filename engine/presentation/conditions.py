"""Conditions and formulas in the ward's words."""

from collections.abc import Iterable, Mapping

from engine.expressions.syntax import COMPARE, Call, Name, Node, Number, OneOf, inputs_of, is_condition, parse, resolved
from engine.model.messages import InputError
from engine.model.table import Measure
from engine.presentation.branches import cut_text, is_yes_no, level_names, value_name
from engine.presentation.words import listed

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
    return [name_of(test, measures) for test in tests]


def defined(test: str, measures: Measures, with_unit: bool = False) -> str:
    """Its name and, if it is derived, how to work it out."""
    measure = measures[test]
    formula = condition_text(measure.formula, measures) if measure.formula and not is_rule(measure) else ""
    aside = ", ".join(filter(None, (formula, measure.unit if with_unit else "")))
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
    own = 0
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
            own, text = 1, f"−{_number(inner, measures, _BINDING['^'])}"
        case Call("^", (base, power)):
            own, text = _BINDING["^"], f"{_number(base, measures, _TIGHTEST)}^{_number(power, measures, _TIGHTEST)}"
        case Call(sign, (left, right)) if sign in _BINDING:
            own = _BINDING[sign]
            text = f"{_number(left, measures, own)} {_SIGNS[sign]} {_number(right, measures, own + 1)}"
        case Call("abs", (Call("-", (later, earlier)),)):
            text = f"the change, up or down, from {_number(earlier, measures, 2)} to {_number(later, measures, 2)}"
        case Call("min" | "max" as function, parts):
            among = listed([_number(part, measures, 2) for part in parts], most=len(parts))
            text = f"the {'lowest' if function == 'min' else 'highest'} of {among}"
        case Call(function, (inner,)):
            return f"{'ln' if function == 'log' else function}({_number(inner, measures)})"
        case _:
            raise AssertionError(node)
    return f"({text})" if own < binding else text
