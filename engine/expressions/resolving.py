"""Checking a tree against the columns, and giving it their own names and levels."""

import operator
from collections.abc import Mapping

from engine.expressions.syntax import COMPARISONS, LONGEST, Call, Name, Node, Number, OneOf, Text, names_in, parse
from engine.model.messages import InputError
from engine.model.table import Measure, matching, number_text, suggest

COMPARE = dict(
    zip(COMPARISONS, (operator.lt, operator.le, operator.eq, operator.ne, operator.ge, operator.gt), strict=True)
)
_MIRRORED = dict(zip(COMPARISONS, (">", ">=", "=", "<>", "<=", "<"), strict=True))
_MANY = LONGEST
_ARGUMENTS = {  # the fewest and the most
    **dict.fromkeys(("sqrt", "log", "exp", "abs", "not"), (1, 1)),
    **dict.fromkeys(("min", "max"), (2, _MANY)),
    **dict.fromkeys(("and", "or"), (1, _MANY)),
    **dict.fromkeys(("+", "*", "/", "^", *COMPARISONS), (2, 2)),
    "-": (1, 2),
    "if": (3, 3),
}


def written_out(text: str, measures: Mapping[str, Measure]) -> str:
    """With each derived test replaced by its formula, so that it reads real columns alone."""
    text = text.strip().removeprefix("=").strip()
    for name in sorted(set(names_in(parse(text))), key=lambda name: name.span, reverse=True):
        own = matching(name.column, measures)
        if own and (inner := measures[own].formula):
            text = f"{text[: name.span[0]]}({inner}){text[name.span[1] :]}"
    return text


def resolved(text: str, measures: Mapping[str, Measure]) -> Node:
    """The tree of a text that is written out. It holds no Text, and each Name in it is a column of numbers."""
    try:
        node = _resolved(parse(text), measures)
    except RecursionError:
        raise InputError("it has too many parts. Split it into derived tests.") from None
    if not inputs_of(node):
        raise InputError("it must read at least one column.")
    return node


def inputs_of(node: Node) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name.column for name in names_in(node)))


def is_condition(node: Node) -> bool:
    """Whether it is true or false, and not a number."""
    if isinstance(node, Call) and node.function == "if":
        return all(map(is_condition, node.arguments[1:]))
    return isinstance(node, OneOf) or (isinstance(node, Call) and node.function in ("and", "or", "not", *COMPARISONS))


def require_condition(node: Node) -> None:
    if not is_condition(node):
        what = inputs_of(node)[0] if inputs_of(node) else "a number"
        raise InputError(f"“{what}” on its own is neither true nor false. Compare it with something, as in “> 0”.")


def _resolved(node: Node, measures: Mapping[str, Measure]) -> Node:
    match node:
        case Text(value):
            raise InputError(f"“{value}” is a category's value, so it can only be compared with that category.")
        case Name(column):
            measure = _measure(column, measures)
            if measure.kind not in ("number", "empty"):
                example = f' Compare it with a value, as in = "{measure.levels[0]}".' if measure.levels else ""
                raise InputError(f"“{measure.name}” does not hold numbers.{example}")
            return Name(measure.name)
        case Call(sign, (left, right)) if sign in COMPARISONS and (found := _one_of(sign, left, right, measures)):
            return found
        case Call(function, arguments):
            _check_call(function, len(arguments))
            arguments = tuple(_resolved(argument, measures) for argument in arguments)
            for argument in arguments if function in ("and", "or", "not") else arguments[: function == "if"]:
                require_condition(argument)
            return Call(function, arguments)
    return node


def _check_call(function: str, given: int) -> None:
    if function not in _ARGUMENTS:
        raise InputError(f"there is no function “{function}”. Use {', '.join(filter(str.isalpha, _ARGUMENTS))}.")
    fewest, most = _ARGUMENTS[function]
    if not fewest <= given <= most:
        wanted = f"{fewest} or more values" if most > fewest else f"{fewest} values" if fewest > 1 else "one value"
        raise InputError(f"{function} takes {wanted}.")


def _measure(name: str, measures: Mapping[str, Measure]) -> Measure:
    if (own := matching(name, measures)) is None:
        hint = "A name with spaces or symbols goes in [square brackets]."
        raise InputError(f"there is no column “{name}”. {suggest(name, list(measures))} {hint}")
    return measures[own]


def _one_of(sign: str, left: Node, right: Node, measures: Mapping[str, Measure]) -> OneOf | None:
    """None unless a category is being compared."""
    if isinstance(left, Text | Number):
        sign, left, right = _MIRRORED[sign], right, left
    if not isinstance(left, Name):
        return None
    measure = _measure(left.column, measures)
    if measure.kind not in ("category", "text"):
        if isinstance(right, Text) and measure.kind == "number":
            raise InputError(f"“{measure.name}” holds numbers, so compare it with a number and not “{right.value}”.")
        return None
    if isinstance(right, Name):
        raise InputError(f'a value of “{measure.name}” goes in double quotes, as in "{right.column}".')
    if not isinstance(right, Text | Number):
        return None
    typed = right.value if isinstance(right, Text) else number_text(right.value)
    if (level := matching(typed, measure.levels)) is None:
        raise InputError(f"“{measure.name}” has no value “{typed}”. {suggest(typed, list(measure.levels))}")
    if sign not in ("=", "<>") and not measure.ordered:
        raise InputError(f"the values of “{measure.name}” have no order. Use = or <>, or put them in order first.")
    position = measure.levels.index(level)
    return OneOf(measure.name, tuple(own for at, own in enumerate(measure.levels) if COMPARE[sign](at, position)))
