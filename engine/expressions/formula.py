"""Derived tests and conditions, from what the user typed to a value or a span for every patient."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import reduce
from typing import Generic, Self, TypeVar

import numpy as np

from engine.expressions.syntax import (
    COMPARE,
    COMPARISONS,
    Call,
    Name,
    Node,
    Number,
    OneOf,
    inputs_of,
    is_condition,
    require_condition,
    resolved,
    written_out,
)
from engine.model.arrays import Floats, Ints
from engine.model.messages import InputError
from engine.model.protocol import Condition
from engine.model.study import Derived
from engine.model.table import YES_NO, Column, Measure
from engine.reading.values.numbers import decimals_of

# A resolved tree's value for every patient. True is 1, false is 0, and what is unknown or undefined is NaN.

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
    """A resolved tree's value for every patient, rounded. It is NaN where unknown or undefined."""
    with np.errstate(all="ignore"):
        return significant(value_of(node, columns))


def value_of(node: Node, columns: Mapping[str, Column]) -> Floats:
    """A resolved tree's value for every patient, not yet rounded."""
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
    """The result of the function or comparison of this name, with NaN where it is unknown or not finite."""
    if function in COMPARE:
        first, second = map(significant, arguments)
        return np.where(np.isnan(first + second), np.nan, COMPARE[function](first, second))
    result = _FUNCTIONS[function](*arguments)
    return np.where(np.isfinite(result), result, np.nan)


def significant(values: Floats) -> Floats:
    """The values to DIGITS significant digits, so that 14.1 - 2.1 is 12 and not a hair below it."""
    places = DIGITS - 1 - np.floor(np.log10(np.abs(values)))
    scale = 10.0 ** np.clip(places, 0, 22)  # the powers of ten that a float holds exactly
    return np.where((places >= 0) & (places <= 22), np.round(values * scale) / scale, values) + 0.0


def _clear_of_bounds(values: Floats) -> Floats:
    """`<14` is held as the float next to 14. Move it far enough for the rounding of the result to keep it below."""
    bound = significant(values)
    beside = (values != bound) & (np.nextafter(bound, values) == values)
    return np.where(beside, bound + np.sign(values - bound) * np.abs(bound) * 1e-9, values)


# Results such as `<20`, which lie anywhere in a span, and what formulas and conditions make of them.
#
# This is interval arithmetic. A comparison that the span leaves open is unknown, as it is for a blank.

T = TypeVar("T")
FAR = 1e30  # stands for the open end, since an infinity counts as undefined
LEAST_POSITIVE = 1e-300


@dataclass(frozen=True, kw_only=True, eq=False)
class Censored(Column):
    """A column in which some results are only bounds. For the others, `low` and `high` are the result."""

    low: Floats = field(repr=False)
    high: Floats = field(repr=False)

    def take(self, patients: Ints) -> Self:
        return replace(self, values=self.values[patients], low=self.low[patients], high=self.high[patients])


def stops_at_zero(measure: Measure) -> bool:
    """Whether `<20` reaches down only to zero."""
    return measure.usual is None or measure.usual[0] >= 0


class Spans(ABC, Generic[T]):
    """Works out the two ends of a tree, as numbers or as SQL. Where nothing is open, they are one object."""

    @abstractmethod
    def leaf(self, node: Node) -> tuple[T, T]: ...

    @abstractmethod
    def call(self, function: str, *arguments: T) -> T: ...

    def kept(self, value: T) -> T:
        """A value that is about to be used more than once."""
        return value

    def agreed(self, one: T, other: T) -> T:
        """What two truths both say; unknown if they differ."""
        return self._only_if(self.call("=", one, other), one)

    def of(self, node: Node) -> tuple[T, T]:
        if not isinstance(node, Call):
            return self.leaf(node)
        call, function, parts = self.call, node.function, [self.of(argument) for argument in node.arguments]
        if all(low is high for low, high in parts):
            return (exact := call(function, *(low for low, _ in parts))), exact
        if function in COMPARISONS:
            return (truth := self._compared(function, parts[0], parts[1])), truth
        if function in ("abs", "*", "/", "^", "if"):
            parts = [self._both_kept(part) for part in parts]
        lows, highs = zip(*parts, strict=True)
        if function == "-":
            return call("-", *lows[:-1], highs[-1]), call("-", *highs[:-1], lows[-1])
        if function == "abs":
            nearest = call("max", lows[0], call("-", highs[0]), self._number(0))
            return nearest, call("max", call("-", lows[0]), highs[0])
        if function == "log":
            return call("log", call("max", lows[0], self._number(LEAST_POSITIVE))), call("log", highs[0])
        if function in ("*", "/", "^"):
            return self._from_corners(function, parts[0], parts[1])
        return call(function, *lows), call(function, *highs)  # the rest rise with each argument

    def _number(self, value: float) -> T:
        return self.leaf(Number(value))[0]

    def _both_kept(self, ends: tuple[T, T]) -> tuple[T, T]:
        low = self.kept(ends[0])
        return low, low if ends[0] is ends[1] else self.kept(ends[1])

    def _only_if(self, truth: T, value: T) -> T:
        return self.call("if", truth, value, self._number(math.nan))

    def _compared(self, sign: str, left: tuple[T, T], right: tuple[T, T]) -> T:
        if sign in ("=", "<>"):
            equal = self.call("and", self._compared(">=", left, right), self._compared("<=", left, right))
            return equal if sign == "=" else self.call("not", equal)
        return self.agreed(self.call(sign, left[0], right[1]), self.call(sign, left[1], right[0]))

    def _from_corners(self, function: str, left: tuple[T, T], right: tuple[T, T]) -> tuple[T, T]:
        ends = [ends[: 1 if ends[0] is ends[1] else 2] for ends in (left, right)]
        corners = [self.kept(self.call(function, first, second)) for first in ends[0] for second in ends[1]]
        low, high = self.call("min", *corners), self.call("max", *corners)
        # The extremes lie elsewhere if a divisor or a base passes through zero.
        turning = ends[function == "/"]
        if function != "*" and len(turning) > 1:
            one_sign = self.kept(self.call(">=", self.call("*", *turning), self._number(0)))
            return self._only_if(one_sign, low), self._only_if(one_sign, high)
        return low, high


class _OfColumns(Spans[Floats]):
    def __init__(self, columns: Mapping[str, Column]) -> None:
        self._columns = columns

    def leaf(self, node: Node) -> tuple[Floats, Floats]:
        if isinstance(node, Name) and isinstance(column := self._columns[node.column], Censored):
            low, high = (
                value_of(node, {node.column: replace(column, values=end)}) for end in (column.low, column.high)
            )
            return low, high
        return (exact := value_of(node, self._columns)), exact

    def call(self, function: str, *arguments: Floats) -> Floats:
        return called(function, *arguments)


def ends_of(node: Node, columns: Mapping[str, Column]) -> tuple[Floats, Floats] | None:
    """The least and the greatest value for each patient; None if it reads no censored result."""
    read = {name: columns[name] for name in inputs_of(node)}
    if not (censored := [column for column in read.values() if isinstance(column, Censored)]):
        return None
    who = np.flatnonzero(np.logical_or.reduce([column.low < column.high for column in censored]))
    low = evaluate(node, read)
    high = low.copy()
    with np.errstate(all="ignore"):
        ends = _OfColumns({name: column.take(who) for name, column in read.items()}).of(node)
        low[who], high[who] = map(significant, ends)
    return low, high


# From what the user typed.


@contextmanager
def _faults_of(what: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{what}: {error}") from None


def derive(derived: Derived, columns: Mapping[str, Column]) -> Column:
    """A derived test as a column, worked out from these columns.

    The formula may read other derived tests. The result's own formula is then written out in real columns.
    """
    if not derived.name.strip():
        raise InputError("A derived test needs a name.")
    with _faults_of(f"The formula of “{derived.name}”"):
        formula = written_out(derived.formula, columns)
        node = resolved(formula, columns)
    values = evaluate(node, columns)
    decimals = decimals_of(np.unique(values[~np.isnan(values)]))
    if re.search(r"[/^÷]|\*\*|(sqrt|log|exp)\s*\(", formula, re.IGNORECASE) and not is_condition(node):
        sizes = np.abs(values[~np.isnan(values) & (values != 0)])
        decimals = min(decimals, max(0, 2 - int(np.floor(np.log10(np.quantile(sizes, 0.25)))))) if len(sizes) else 0
    return Column(
        name=derived.name.strip(),
        values=values,
        decimals=decimals,
        formula=formula,
        inputs=inputs_of(node),
        value_names=YES_NO if is_condition(node) else (),
    )


def with_derived(columns: Mapping[str, Column], measures: Iterable[Measure]) -> dict[str, Column]:
    """The columns, and those of these derived tests that they lack."""
    lacking = (measure for measure in measures if measure.formula and measure.name not in columns)
    return {**columns, **{measure.name: worked_out(measure, columns) for measure in lacking}}


def worked_out(measure: Measure, columns: Mapping[str, Column]) -> Column:
    """A derived test's results for these patients."""
    node = resolved(measure.formula, columns)
    values, ends = evaluate(node, columns), ends_of(node, columns)
    if ends:
        return Censored(**asdict(measure), values=values, low=ends[0], high=ends[1])
    return Column(**asdict(measure), values=values)


def condition(text: str, measures: Mapping[str, Measure], what: str = "The condition") -> Condition:
    """The typed text as a condition, checked against these measures. `what` names it in a refusal."""
    with _faults_of(f"{what} “{text.strip()}”"):
        written = written_out(text, measures)
        node = resolved(written, measures)
        require_condition(node)
    return Condition(written, inputs_of(node))


def truth(checked: Condition, columns: Mapping[str, Column]) -> Floats:
    """1 where it is met, 0 where it is not, and NaN where a blank or a censored result leaves that unknown."""
    node = resolved(checked.text, columns)
    ends = ends_of(node, columns)
    return ends[0] if ends else evaluate(node, columns)
