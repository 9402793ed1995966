"""Made-up results on either side of a protocol's cut-offs, found by changing one result of a patient at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from engine.expressions.evaluation import evaluate
from engine.expressions.resolving import inputs_of, resolved
from engine.expressions.syntax import COMPARISONS, Call, Name, Node, Number
from engine.model.arrays import Flags, Floats, Ints
from engine.model.protocol import Protocol, Step
from engine.model.table import Column, Measure, number_text

Patients = Floats  # a row for each, and a column for each real test; NaN is a result that cannot be had

MOST_DECIMALS = 6
STRIDES = np.array([sign * 2.0**power for power in range(32) for sign in (1, -1)])  # nearest first


@dataclass(frozen=True)
class Cutoff:
    value: Node
    cut: float
    strict: bool = False  # whether the cut itself is below
    own: bool = True  # False for one that only helps the search towards another


def cutoffs_in(node: Node) -> Iterator[Cutoff]:
    """The innermost first."""
    if isinstance(node, Call):
        for argument in node.arguments:
            yield from cutoffs_in(argument)
        if node.function in ("abs", "/", "log", "sqrt") and inputs_of(node.arguments[-1]):
            yield Cutoff(node.arguments[-1], 0, own=False)  # where it turns, or has no value
        elif node.function in COMPARISONS and inputs_of(node):
            left, right = node.arguments
            sign = node.function
            if isinstance(left, Number):
                left, right, sign = right, left, sign.translate(str.maketrans("<>", "><"))
            value, cut = (left, right.value) if isinstance(right, Number) else (Call("-", (left, right)), 0)
            for strict in {"<": [False], ">=": [False], "<=": [True], ">": [True]}.get(sign, [False, True]):
                yield from _with_helpers(Cutoff(value, cut, strict))


def _with_helpers(cutoff: Cutoff) -> Iterator[Cutoff]:
    """No one result moves min(a, b) past a cut-off while both are below it."""
    if isinstance(cutoff.value, Call) and cutoff.value.function in ("min", "max"):
        for argument in filter(inputs_of, cutoff.value.arguments):
            yield from _with_helpers(Cutoff(argument, cutoff.cut, cutoff.strict, own=False))
    yield cutoff


class Results:
    """The results that a protocol's patients can have, at the precision of the measurements."""

    def __init__(self, protocol: Protocol) -> None:
        self.measures = {measure.name: measure for measure in protocol.measures if not measure.formula}
        self.index = {name: position for position, name in enumerate(self.measures)}
        self.formulas = {own.name: resolved(own.formula, self.measures) for own in protocol.measures if own.formula}
        guards = protocol.safeguards
        conditions = (*filter(None, [guards.only_if]), *guards.red_flags)
        self.conditions = [resolved(condition.text, self.measures) for condition in conditions]
        self.cutoffs = cache(self._cutoffs)
        every = {cutoff for step in protocol.steps for cutoff in self.cutoffs(step.test, step.bands.cuts, ())}
        every.update(cutoff for node in self.conditions for cutoff in cutoffs_in(node))
        cuts: dict[str, list[float]] = {name: [] for name in self.measures}
        for cutoff in every:
            if isinstance(cutoff.value, Name):
                cuts[cutoff.value.column].append(cutoff.cut)
        self.scales = np.array([self._scale(name, cuts[name]) for name in self.measures])
        ranges = [self._range(name, cuts[name]) for name in self.measures]
        self.lows, self.highs = np.array(ranges).reshape(-1, 2).T

    def _scale(self, name: str, cuts: list[float]) -> float:
        decimals = (len(number_text(cut).partition(".")[2]) for cut in cuts)
        return 10.0 ** max(0, min(self.measures[name].decimals, MOST_DECIMALS), *decimals)

    def _range(self, name: str, cuts: list[float]) -> tuple[float, float]:
        measure = self.measures[name]
        if measure.kind != "number":
            return (0, len(measure.levels) - 1) if measure.levels else (np.nan, np.nan)
        if measure.value_names and all(value.isdigit() for value, _ in measure.value_names):
            values = [int(value) for value, _ in measure.value_names]
            return min(values), max(values)
        if measure.usual and measure.middle:  # most of a skewed test's range is far from any cut-off
            return measure.usual[0], min(measure.usual[1], 2 * max(measure.middle[1], *cuts, 0))
        return measure.usual or (min(0, 2 * min(cuts, default=0)), max(1, 2 * max(cuts, default=10)))

    def node(self, test: str) -> Node:
        return self.formulas.get(test, Name(test))

    def _cutoffs(self, test: str, cuts: tuple[float, ...], strict: tuple[int, ...]) -> list[Cutoff]:
        node = self.node(test)
        own = (Cutoff(node, cut, position in strict) for position, cut in enumerate(cuts))
        return [*cutoffs_in(node), *(cutoff for last in own for cutoff in _with_helpers(last))]

    def of_step(self, step: Step) -> list[Cutoff]:
        return self.cutoffs(step.test, step.bands.cuts, step.bands.strict)

    def columns(self, patients: Patients, names: tuple[str, ...] | None = None) -> dict[str, Column]:
        names = tuple(self.measures) if names is None else names
        return {name: _column(self.measures[name], patients[:, self.index[name]]) for name in names}

    def value(self, node: Node, patients: Patients) -> Floats:
        if isinstance(node, Name):
            return patients[:, self.index[node.column]]
        return evaluate(node, self.columns(patients, inputs_of(node)))

    def side(self, cutoff: Cutoff, patients: Patients) -> Ints:
        """-1 below, 1 above and 0 for no result."""
        value = self.value(cutoff.value, patients)
        return np.where(value > cutoff.cut if cutoff.strict else value >= cutoff.cut, 1, -1) * ~np.isnan(value)

    def oddness(self, patients: Patients) -> Ints:
        """How many results are missing or beyond their usual range."""
        return (~((patients >= self.lows) & (patients <= self.highs))).sum(axis=1)

    def typical(self, shares: Floats) -> Patients:
        """With each result at a share of its usual range."""
        return np.round((self.lows + shares * (self.highs - self.lows)) * self.scales) / self.scales

    def changed(self, patients: Patients, name: str, values: Floats | float) -> Patients:
        patients = patients.copy()
        patients[:, self.index[name]] = values
        return patients

    def levels(self, name: str) -> range:
        return range(len(self.measures[name].levels))

    def straddling(self, cutoff: Cutoff, patients: Patients) -> tuple[Patients, Patients]:
        """Pairs, below and above the cut-off, that differ by the least step of one result."""
        pairs = [(patients[:0], patients[:0])]
        for name in inputs_of(cutoff.value):
            if self.measures[name].kind == "number":
                pairs.append(self._along(name, cutoff, patients))
        one, other = (np.concatenate(half) for half in zip(*pairs, strict=True))
        side = self.side(cutoff, one)
        apart: Flags = side * self.side(cutoff, other) < 0
        is_below = (side < 0)[:, None]
        return np.where(is_below, one, other)[apart], np.where(is_below, other, one)[apart]

    def _along(self, name: str, cutoff: Cutoff, patients: Patients) -> tuple[Patients, Patients]:
        """Stride outwards until the side changes, then halve the gap. Results count in least steps."""
        scale = self.scales[self.index[name]]

        def at(steps: Floats | float, copies: int = 1) -> Patients:
            return self.changed(np.repeat(patients, copies, axis=0), name, steps / scale)

        if isinstance(cutoff.value, Name):
            cut = np.round(cutoff.cut * scale)
            return at(cut), at(cut + (1 if cutoff.strict else -1))
        near = np.nan_to_num(np.round(patients[:, self.index[name]] * scale))
        side = self.side(cutoff, at(near))
        tried = near[:, None] + STRIDES
        if self.lows[self.index[name]] >= 0:  # so that a divisor is tried just short of 0, and not only beyond it
            tried = np.hstack([np.maximum(tried, 1), tried])
        crossed = self.side(cutoff, at(tried.ravel(), tried.shape[1])).reshape(tried.shape) * side[:, None] < 0
        far = tried[np.arange(len(near)), crossed.argmax(axis=1)]
        while (np.abs(far - near) > 1.5).any() and (np.abs(near) < 2**52).all():
            middle = np.floor((near + far) / 2)
            same = self.side(cutoff, at(middle)) == side
            near, far = np.where(same, middle, near), np.where(same, far, middle)
        return at(near), at(far)


def _column(measure: Measure, values: Floats) -> Column:
    return Column(name=measure.name, kind=measure.kind, levels=measure.levels, ordered=measure.ordered, values=values)
