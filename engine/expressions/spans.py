"""Results such as `<20`, which lie anywhere in a span, and what formulas and conditions make of them.

This is interval arithmetic. A comparison that the span leaves open is unknown, as it is for a blank.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Generic, Self, TypeVar

import numpy as np

from engine.expressions.evaluation import called, evaluate, significant, value_of
from engine.expressions.resolving import inputs_of
from engine.expressions.syntax import COMPARISONS, Call, Name, Node, Number
from engine.model.arrays import Floats, Ints
from engine.model.table import Column, Measure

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
        ends = [own[: 1 if own[0] is own[1] else 2] for own in (left, right)]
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
        if isinstance(node, Name) and isinstance(own := self._columns[node.column], Censored):
            low, high = (value_of(node, {node.column: replace(own, values=end)}) for end in (own.low, own.high))
            return low, high
        return (exact := value_of(node, self._columns)), exact

    def call(self, function: str, *arguments: Floats) -> Floats:
        return called(function, *arguments)


def ends_of(node: Node, columns: Mapping[str, Column]) -> tuple[Floats, Floats] | None:
    """The least and the greatest value for each patient; None if it reads no censored result."""
    own = {name: columns[name] for name in inputs_of(node)}
    if not (censored := [column for column in own.values() if isinstance(column, Censored)]):
        return None
    who = np.flatnonzero(np.logical_or.reduce([column.low < column.high for column in censored]))
    low = evaluate(node, own)
    high = low.copy()
    with np.errstate(all="ignore"):
        ends = _OfColumns({name: column.take(who) for name, column in own.items()}).of(node)
        low[who], high[who] = map(significant, ends)
    return low, high
