"""A resolved tree's value for every patient. True is 1, false is 0, and what is unknown or undefined is NaN."""

from collections.abc import Callable, Mapping
from functools import reduce

import numpy as np

from engine.expressions.resolving import COMPARE
from engine.expressions.syntax import Call, Name, Node, Number, OneOf
from engine.model.arrays import Floats
from engine.model.table import Column

DIGITS = 12


def _settled_by(decisive: float, *parts: Floats) -> Floats:
    """One false part settles `and`, and one true part `or`, whatever is unknown beside it."""
    settled = reduce(np.logical_or, (part == decisive for part in parts))
    return np.where(settled, decisive, np.where(np.isnan(sum(parts)), np.nan, 1 - decisive))


_FUNCTIONS: dict[str, Callable[..., Floats]] = {
    "+": np.add,
    "-": lambda first, second=None: -first if second is None else first - second,
    "*": np.multiply,
    "/": np.divide,
    "^": lambda base, power: np.where(np.isnan(base + power), np.nan, np.power(base, power)),
    "sqrt": np.sqrt,
    "log": np.log,
    "exp": np.exp,
    "abs": np.abs,
    "min": lambda *parts: reduce(np.minimum, parts),
    "max": lambda *parts: reduce(np.maximum, parts),
    "and": lambda *parts: _settled_by(0, *parts),
    "or": lambda *parts: _settled_by(1, *parts),
    "not": lambda truth: 1 - truth,
    "if": lambda truth, then, otherwise: np.where(np.isnan(truth), np.nan, np.where(truth == 1, then, otherwise)),
}


def evaluate(node: Node, columns: Mapping[str, Column]) -> Floats:
    with np.errstate(all="ignore"):
        return significant(value_of(node, columns))


def value_of(node: Node, columns: Mapping[str, Column]) -> Floats:
    """Not yet rounded."""
    match node:
        case Number(value):
            result = np.array(value)
        case Name(name):
            result = _clear_of_bounds(columns[name].values)
        case OneOf(name, levels):
            column = columns[name]
            among = np.isin(column.values, [column.levels.index(level) for level in levels])
            result = np.where(np.isnan(column.values), np.nan, among)
        case Call(function, arguments):
            return called(function, *(value_of(argument, columns) for argument in arguments))
    return np.where(np.isfinite(result), result, np.nan)


def called(function: str, *arguments: Floats) -> Floats:
    if function in COMPARE:
        first, second = map(significant, arguments)
        return np.where(np.isnan(first + second), np.nan, COMPARE[function](first, second))
    result = _FUNCTIONS[function](*arguments)
    return np.where(np.isfinite(result), result, np.nan)


def significant(values: Floats) -> Floats:
    """Rounded, so that 14.1 - 2.1 is 12 and not a hair below it."""
    places = DIGITS - 1 - np.floor(np.log10(np.abs(values)))
    scale = 10.0 ** np.clip(places, 0, 22)  # the powers of ten that a float holds exactly
    return np.where((places >= 0) & (places <= 22), np.round(values * scale) / scale, values) + 0.0


def _clear_of_bounds(values: Floats) -> Floats:
    """`<14` is held as the float next to 14. Move it far enough for the rounding of the result to keep it below."""
    bound = significant(values)
    beside = (values != bound) & (np.nextafter(bound, values) == values)
    return np.where(beside, bound + np.sign(values - bound) * np.abs(bound) * 1e-9, values)
