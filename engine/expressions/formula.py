"""Derived tests: arithmetic on columns. Python's parser reads the formula, and nothing of it is ever executed."""

import ast
import re
from collections.abc import Callable, Mapping
from functools import reduce

import numpy as np

from engine.model.arrays import Floats
from engine.model.messages import InputError
from engine.model.study import Derived
from engine.model.table import Column, matching, suggest
from engine.reading.values.numbers import decimals_of

_OPERATORS: dict[type, Callable[..., Floats]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: lambda base, power: np.where(np.isnan(base + power), np.nan, np.power(base, power)),
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_OF_ONE: dict[str, Callable[..., Floats]] = {"sqrt": np.sqrt, "log": np.log, "exp": np.exp, "abs": np.abs}
_OF_SEVERAL: dict[str, Callable[..., Floats]] = {"min": np.minimum, "max": np.maximum}
_PART = re.compile(
    r"\[(?P<quoted>(?:[^\[\]]|\[[^\[\]]*\])+)\]|(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)"
    r"|(?P<function>[^\W\d]\w*)(?=\s*\()|(?P<name>[^\W\d]\w*)"
)
_SIGNS = str.maketrans({"×": "*", "÷": "/", "−": "-", "^": "**", "\n": " ", "#": "?"})
_LONGEST = 1000
_DIGITS = 12


def derive(derived: Derived, columns: Mapping[str, Column]) -> Column:
    """The formula may read other derived tests. The result's own formula is then written out in real columns."""
    if not derived.name.strip():
        raise InputError("A derived test needs a name.")
    try:
        formula = _written_out(derived.formula, columns)
        values, inputs = _evaluate(formula, columns)
    except InputError as error:
        raise InputError(f"The formula of “{derived.name}”: {error}") from None
    values = _significant(values)
    decimals = decimals_of(np.unique(values[~np.isnan(values)]))
    if set(formula) & set("/^÷") or re.search(r"(sqrt|log|exp)\s*\(", formula, re.IGNORECASE):
        sizes = np.abs(values[~np.isnan(values) & (values != 0)])
        decimals = min(decimals, max(0, 2 - int(np.floor(np.log10(np.quantile(sizes, 0.25)))))) if len(sizes) else 0
    return Column(name=derived.name.strip(), values=values, decimals=decimals, formula=formula, inputs=inputs)


def _column(name: str, columns: Mapping[str, Column]) -> Column:
    if (own := matching(name, columns)) is None:
        hint = "A name with spaces or symbols goes in [square brackets]."
        raise InputError(f"there is no column “{name}”. {suggest(name, list(columns))} {hint}")
    column = columns[own]
    if column.kind not in ("number", "empty"):
        raise InputError(f"“{column.name}” does not hold numbers.")
    return column


def _written_out(formula: str, columns: Mapping[str, Column]) -> str:
    def expand(part: re.Match[str]) -> str:
        name = part["quoted"] or part["name"]
        inner = _column(name, columns).formula if name else ""
        return f"({inner})" if inner else part[0]

    written = _PART.sub(expand, formula.strip().removeprefix("=").strip())
    if len(written) > _LONGEST:
        raise InputError(f"it is longer than {_LONGEST} characters.")
    return written


def _evaluate(formula: str, columns: Mapping[str, Column]) -> tuple[Floats, tuple[str, ...]]:
    leaves: dict[str, Floats] = {}
    inputs: dict[str, None] = {}

    def stand_in(part: re.Match[str]) -> str:
        if part["function"]:
            return part[0].lower()
        key = f"_{len(leaves)}"
        if part["number"]:
            leaves[key] = np.array(float(part[0]))
        else:
            column = _column(part["quoted"] or part["name"], columns)
            leaves[key], inputs[column.name] = _clear_of_bounds(column.values), None
        return f" {key} "

    try:
        tree = ast.parse(_PART.sub(stand_in, formula).translate(_SIGNS).strip(), mode="eval")
        with np.errstate(all="ignore"):
            values = _value(tree.body, leaves)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise InputError("it is not complete arithmetic. Check its signs and brackets.") from None
    if not inputs:
        raise InputError("it must read at least one column.")
    return values, tuple(inputs)


def _value(node: ast.expr, leaves: Mapping[str, Floats]) -> Floats:
    match node:
        case ast.Name(id=key) if key in leaves:
            result = leaves[key]
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            result = _OPERATORS[type(operator)](_value(left, leaves), _value(right, leaves))
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            result = _OPERATORS[type(sign)](_value(operand, leaves))
        case ast.Call(ast.Name(id=name), [argument], []) if name in _OF_ONE:
            result = _OF_ONE[name](_value(argument, leaves))
        case ast.Call(ast.Name(id=name), [_, _, *_] as arguments, []) if name in _OF_SEVERAL:
            result = reduce(_OF_SEVERAL[name], (_value(argument, leaves) for argument in arguments))
        case _:
            raise InputError(
                "use only numbers, columns, + - * / ^, brackets, sqrt, log, exp or abs of one value, "
                "and min or max of several."
            )
    return np.where(np.isfinite(result), result, np.nan)


def _significant(values: Floats) -> Floats:
    """Rounded, so that 14.1 - 2.1 is 12 and not a hair below it."""
    with np.errstate(all="ignore"):
        places = _DIGITS - 1 - np.floor(np.log10(np.abs(values)))
        scale = 10.0 ** np.clip(places, 0, 22)  # the powers of ten that a float holds exactly
        return np.where((places >= 0) & (places <= 22), np.round(values * scale) / scale, values) + 0.0


def _clear_of_bounds(values: Floats) -> Floats:
    """`<14` is held as the float next to 14. Move it far enough for the rounding of the result to keep it below."""
    bound = _significant(values)
    beside = (values != bound) & (np.nextafter(bound, values) == values)
    return np.where(beside, bound + np.sign(values - bound) * np.abs(bound) * 1e-9, values)
