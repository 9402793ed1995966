"""The one form that layers, cards, trees and typed protocols all take, with its safeguards."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import astuple, dataclass, field, replace
from enum import StrEnum
from functools import cache, cached_property
from itertools import chain, pairwise
from typing import Literal, Self

import numpy as np

from engine.model.arrays import Floats, Ints
from engine.model.costs import TWO_SIDES, Differential, Verdict
from engine.model.messages import InputError
from engine.model.table import Column, Direction, Measure
from engine.model.tariff import Round

# Clinical knowledge that overrides a protocol's steps. With named diagnoses, a rule-out is the normal verdict.

# What happens when a result that the protocol reads cannot be had:
#   refer      the patient is referred, unless a red flag rules them in
#   neutral    it earns no points, or takes the step's fallback, but ends the protocol only where no test remains
#   as_routed  the step's own route for a missing result holds, as in today's practice and in format 1
NoResult = Literal["refer", "neutral", "as_routed"]


@dataclass(frozen=True)
class Condition:
    """In the language of `engine.expressions`, with derived tests written out in real columns."""

    text: str
    inputs: tuple[str, ...]


@dataclass(frozen=True)
class Limit:
    """The results of one test, real or derived, with which nobody is ruled out. It may name none."""

    test: str
    low: float | None = None  # any result below this
    high: float | None = None  # any result from this upwards
    worse: Direction | None = None  # the side on which a bound such as `>20` may hide a result beyond the limit
    levels: tuple[str, ...] = ()  # of a category
    whole_below: float | None = None  # past results were whole, so a fraction below this may be in another unit


@dataclass(frozen=True)
class Safeguards:
    rule_in_if: tuple[Condition, ...] = ()
    never_rule_out_if: tuple[Condition, ...] = ()
    instead: Verdict = "refer"  # of a rule-out that a red flag forbids; format 2 ruled in where referral had no costs
    no_result: NoResult = "as_routed"
    only_if: Condition | None = None  # who the protocol is for
    limits: tuple[Limit, ...] = ()  # they hold for every result in hand, ordered or not
    old_default: bool = False  # `no_result` is what format 1 or 2 took unasked, and so may not lead to a rule-out
    never_exclude_if: tuple[tuple[str, Condition], ...] = ()  # each forbids every verdict that excludes its diagnosis

    @property
    def red_flags(self) -> tuple[Condition, ...]:
        return (*self.rule_in_if, *self.never_rule_out_if, *(flag for _, flag in self.never_exclude_if))

    @property
    def tests(self) -> tuple[str, ...]:
        """Those that the red flags read, which every patient therefore has."""
        return tuple(dict.fromkeys(name for flag in self.red_flags for name in flag.inputs))


# Steps and protocols.

Route = int | Verdict  # the position of the next step, or the end


@dataclass(frozen=True)
class Bands:
    """Ranges of a number, or groups of a category's levels. A missing result is one more band, the last."""

    cuts: tuple[float, ...] = ()  # ascending; a value equal to a cut is in the band above it…
    strict: tuple[int, ...] = ()  # …except at these positions, as in a typed "> 12"
    groups: tuple[tuple[str, ...], ...] = ()  # a level in no group counts as missing

    @property
    def count(self) -> int:
        """The number of bands without that of a missing result, and so the position of that one."""
        return len(self.groups) or len(self.cuts) + 1

    @property
    def edges(self) -> Floats:
        """The least value of each band but the first."""
        edges = np.array(self.cuts, dtype=float)
        for position in self.strict:
            edges[position] = np.nextafter(edges[position], np.inf)
        return edges

    def place(self, column: Column, patients: Ints | slice = slice(None)) -> Ints:
        """Each patient's band."""
        values = column.values[patients]
        if self.groups:
            band_of = {level: band for band, group in enumerate(self.groups) for level in group}
            lookup = np.array([*(band_of.get(level, self.count) for level in column.levels), self.count])
            return lookup.take(np.fmin(values, len(column.levels)).astype(np.intp))
        if len(self.cuts) > min(len(values) // 500, 100):
            return np.searchsorted(np.append(self.edges, np.nan), values, side="right")
        below = np.isnan(values) * np.uint8(
            self.count
        )  # for a few cuts, comparing is many times quicker than searching
        for edge in self.edges:
            below += values >= edge
        return below.astype(np.intp)


@dataclass(frozen=True)
class Step:
    """Order its `rounds`, and its own test if the patient has not had that by then. Read the test, and branch.

    Without points, there is a route for each band, the missing one included. With points (one for each such band),
    they are added to the running total, and there is a route for each zone between the `totals`. A total equal to
    one of them is in the zone above it.

    With `columns`, each diagnosis has a running total. The first verdict among the routes whose lead is at least its
    entry in `leads` is given, and the last route takes everyone else. A verdict's lead is the highest total among the
    diagnoses that it leaves open, less the highest among those that it excludes.
    """

    test: str
    bands: Bands
    routes: tuple[Route, ...]
    points: tuple[int, ...] = ()
    totals: tuple[int, ...] = ()
    rounds: tuple[Round, ...] = ()  # of real columns; a later step may read one of them
    columns: tuple[tuple[int, ...], ...] = ()  # by diagnosis, points as in `points`; empty for one that earns none here
    leads: tuple[int, ...] = ()  # one for each route but the last

    @property
    def adds_points(self) -> bool:
        """Whether it is a line of a card, of either form."""
        return bool(self.points or self.columns)

    @property
    def band_points(self) -> tuple[tuple[int, ...], ...]:
        """A card's points by [band][column], the missing band last. A card with one total has one column."""
        blank = (0,) * (self.bands.count + 1)
        return tuple(zip(*(column or blank for column in self.columns or (self.points,)), strict=True))

    @property
    def next_steps(self) -> tuple[int, ...]:
        return tuple({route: None for route in self.routes if isinstance(route, int)})

    def rebanded(self, bands: Bands, like: Sequence[int]) -> Self:
        """With new bands, each of which takes the points or the route of an old one."""
        if self.adds_points:
            points, *columns = (
                old and tuple(old[band] for band in (*like, -1)) for old in (self.points, *self.columns)
            )
            return replace(self, bands=bands, points=points, columns=tuple(columns))
        return replace(self, bands=bands, routes=tuple(self.routes[band] for band in (*like, -1)))


class Origin(StrEnum):
    """Where the protocol on show comes from. A result that the run did not learn bears its origin as its name."""

    LEARNED = "learned"
    PICKED_LAYER = "picked_layer"
    VERSION = "version"
    EDITED = "edited"


@dataclass(frozen=True)
class Protocol:
    """A flat list of steps. Each but the first follows exactly one earlier step, so a step fixes the path to it."""

    method: str
    measures: tuple[Measure, ...]  # of its tests, and of the inputs of those that are derived
    steps: tuple[Step, ...]
    start: Route = 0  # a verdict if there are no steps
    opening: tuple[Round, ...] = ()  # for everybody, before the steps: required tests, and those of the red flags
    safeguards: Safeguards = field(default_factory=Safeguards)
    is_old: bool = False  # from a file of format 1 or 2, whose identifier and wide plausible ranges it keeps
    differential: Differential = TWO_SIDES  # whose verdicts its routes name

    @cached_property
    def tests(self) -> tuple[str, ...]:
        """The tests that it may order or read, in order of first use."""
        names = [name for tests in self.opening for name in tests]
        for step in self.steps:
            inputs = self.measure(step.test).inputs if step.rounds else ()
            names += (*(name for tests in step.rounds for name in tests if name not in inputs), step.test)
        return tuple(dict.fromkeys(names))

    @cached_property
    def rounds_through(self) -> tuple[tuple[Round, ...], ...]:
        """By step, the rounds that a patient has had when it is read. One more, the last, is for step -1."""
        obtains = {measure.name: measure.obtains for measure in self.measures}

        @cache
        def extended(before: tuple[Round, ...], wanted: tuple[Round, ...], test: str) -> tuple[Round, ...]:
            for tests in (*wanted, *((name,) for name in obtains[test])):
                new = tuple(name for name in tests if not any(name in earlier for earlier in before))
                before += (new,) if new else ()
            return before

        through = [self.opening] * (len(self.steps) + 1)
        for position, (step, parent) in enumerate(zip(self.steps, self.parents, strict=True)):
            through[position] = extended(through[parent], step.rounds, step.test)
        return tuple(through)

    def rounds_at(self, position: int) -> tuple[Round, ...]:
        """The rounds that reaching a step sets off; none if it reads a result that is in."""
        return self.rounds_through[position][len(self.rounds_through[self.parents[position]]) :]

    @cached_property
    def identifier(self) -> str:
        """Of all that can change a verdict, and of no label. It is printed on paper, so it must never move."""
        guards = self.safeguards
        rules: list[object] = [
            self.start,
            [sorted(tests) for tests in self.opening],
            [
                [
                    *(
                        step.test,
                        self.measure(step.test).formula,
                        [sorted(tests) for tests in self.rounds_at(position)],
                    ),
                    *([float(cut) for cut in step.bands.cuts], step.bands.strict, list(map(sorted, step.bands.groups))),
                    *(step.points, step.totals, step.routes),
                ]
                for position, step in enumerate(self.steps)
            ],
            [[flag.text for flag in flags] for flags in (guards.rule_in_if, guards.never_rule_out_if)],
            [guards.never_rule_out_if and guards.instead, guards.no_result, guards.only_if and guards.only_if.text],
        ]
        if guards.limits or not self.is_old:
            limits = sorted(guards.limits, key=lambda limit: limit.test)
            measures = sorted(self.measures, key=lambda measure: measure.name)
            rules += [self.is_old, guards.old_default, [*map(_limit_terms, limits)], [*map(_reading_terms, measures)]]
        if not self.differential.is_two_sided:
            rules += [astuple(self.differential), [[step.columns, step.leads] for step in self.steps]]
            rules += [[[diagnosis, flag.text] for diagnosis, flag in guards.never_exclude_if]]
        digest = hashlib.sha256(json.dumps(rules, default=int).encode()).hexdigest().upper()
        return f"{digest[:4]}-{digest[4:8]}"

    @cached_property
    def parents(self) -> tuple[int, ...]:
        """The step before each step; -1 for the first."""
        parents = [-1] * len(self.steps)
        for position, step in enumerate(self.steps):
            for following in step.next_steps:
                parents[following] = position
        return tuple(parents)

    @cached_property
    def layers(self) -> tuple[int, ...]:
        """Each step's layer, from 1."""
        layers: list[int] = []
        for parent in self.parents:
            layers.append(layers[parent] + 1 if parent >= 0 else 1)
        return tuple(layers)

    @property
    def is_edited(self) -> bool:
        """Whether it was changed by hand, be it now or before it was kept or saved."""
        return self.method == Origin.EDITED

    @property
    def depth(self) -> int:
        return max(self.layers, default=0)

    @property
    def is_card(self) -> bool:
        return bool(self.steps) and all(step.adds_points and len(step.next_steps) <= 1 for step in self.steps)

    @property
    def has_columns(self) -> bool:
        """Whether it keeps a total for each diagnosis."""
        return any(step.columns for step in self.steps)

    @property
    def refers(self) -> bool:
        """Whether its steps leave any patient undecided. A safeguard may refer in any protocol."""
        routes = (step.routes if step.adds_points else step.routes[:-1] for step in self.steps)
        return self.start == "refer" or any("refer" in usable for usable in routes)

    def tests_through(self, position: int) -> tuple[str, ...]:
        """The tests read on the way to a step, and at it; empty for step -1."""
        tests: list[str] = []
        while position >= 0:
            tests.insert(0, self.steps[position].test)
            position = self.parents[position]
        return tuple(tests)

    def measure(self, name: str) -> Measure:
        return self._measures[name]

    @cached_property
    def _measures(self) -> dict[str, Measure]:
        return {measure.name: measure for measure in self.measures}

    def renamed(self, differential: Differential) -> Self:
        """The same rules, with the verdicts that stand at the same positions of another differential."""
        if differential == self.differential:
            return self
        names: dict[Route, Route] = dict(zip(self.differential.verdicts, differential.verdicts, strict=True))
        steps = tuple(replace(step, routes=tuple(names.get(to, to) for to in step.routes)) for step in self.steps)
        return replace(self, steps=steps, start=names.get(self.start, self.start), differential=differential)

    def check(self) -> None:
        """Refuse a protocol that was typed, edited or damaged into something that cannot run."""
        kinds = {measure.name: measure.kind for measure in self.measures}
        followers = sorted(following for step in self.steps for following in step.next_steps)
        if followers != list(range(1, len(self.steps))) or (self.start != 0 if self.steps else self.start == 0):
            raise InputError("Every step but the first must follow exactly one other step.")
        if not self.steps and isinstance(self.start, int):
            raise InputError("A protocol without steps needs a verdict.")
        if any(name not in kinds for measure in self.measures for name in measure.inputs):
            raise InputError("A derived test reads a column that the protocol does not describe.")
        real = {measure.name for measure in self.measures if not measure.formula}
        if not real >= {name for measure in self.measures for name in measure.inputs}:
            raise InputError("A derived test must be written out in real columns.")
        opening = [name for tests in self.opening for name in tests]
        if not real >= {*opening, *(name for step in self.steps for tests in step.rounds for name in tests)}:
            raise InputError("A round orders a test that the protocol does not describe.")
        if len(opening) != len(set(opening)) or not all(self.opening):
            raise InputError("Each opening round needs a test, and a test can be in one round only.")
        if not set(opening) >= set(self.safeguards.tests):
            raise InputError("Every test that a red flag reads must be in the opening rounds.")
        if self.safeguards.only_if and not real >= set(self.safeguards.only_if.inputs):
            raise InputError("The condition on who it is for reads a column that the protocol does not describe.")
        for limit in self.safeguards.limits:
            if fault := _limit_fault(limit, kinds.get(limit.test, "")):
                raise InputError(f"The rule-out limit of “{limit.test}”: {fault}")
        for position, step in enumerate(self.steps):
            if fault := _fault(step, position, kinds.get(step.test, "")) or _column_fault(step, self.differential):
                raise InputError(f"Step {position + 1} ({step.test}): {fault}")
        self._check_verdicts()

    def _check_verdicts(self) -> None:
        guards, verdicts = self.safeguards, self.differential.verdicts
        for route in {self.start, guards.instead}.union(*(step.routes for step in self.steps)):
            if not isinstance(route, int) and route not in verdicts:
                raise InputError(f"“{route}” is not one of its verdicts, which are: {', '.join(verdicts)}.")
        if self.has_columns and any(step.points for step in self.steps):
            raise InputError("A card has either one total, or one for each diagnosis.")
        if any(diagnosis not in self.differential.diagnoses for diagnosis, _ in guards.never_exclude_if):
            raise InputError("A red flag names a diagnosis that the protocol does not have.")
        if (guards.never_rule_out_if or guards.limits) and not self.differential.has_normal:
            raise InputError("Only a protocol with a normal diagnosis can have limits or red flags on ruling out.")
        if guards.rule_in_if and len(self.differential.illnesses) > 1:
            raise InputError("A red flag cannot rule in where there are several illnesses.")


def _limit_terms(limit: Limit) -> list[object]:
    ends = [None if end is None else float(end) for end in (limit.low, limit.high, limit.whole_below)]
    return [limit.test, *ends, limit.worse, sorted(limit.levels)]


def _reading_terms(measure: Measure) -> list[object]:
    """What decides how a new patient's cell is read."""
    levels = measure.levels if measure.ordered or measure.scale else sorted(measure.levels)
    return [
        *(measure.name, measure.kind, measure.formula, levels, measure.scale),
        *(sorted(measure.missing_codes), sorted(dict(measure.replacements).items())),
        measure.unit == "h",  # a cell may then read 1:30
        bool(measure.usual and measure.usual[0] < 0),  # `<20` then reaches below zero
    ]


def _limit_fault(limit: Limit, kind: str) -> str:
    numbers = [end for end in (limit.low, limit.high, limit.whole_below) if end is not None]
    if not kind:
        return "the protocol does not describe this test."
    if numbers if kind != "number" else limit.levels:
        return "it does not fit the kind of test."
    if not np.isfinite(numbers).all():
        return "each end must be a number."
    crossed = limit.low is not None and limit.high is not None and limit.low >= limit.high
    return "its upper end must be greater than its lower end." if crossed else ""


def _fault(step: Step, position: int, kind: str) -> str:
    bands = step.bands
    if not kind:
        return "the protocol does not describe this test."
    if bands.cuts if kind != "number" else bands.groups:
        return "its bands do not fit the kind of test."
    if not set(bands.strict) <= set(range(len(bands.cuts))) or not np.isfinite(bands.cuts).all():
        return "each cut-off must be a number."
    if any(low >= high for low, high in (*pairwise(bands.edges), *pairwise(step.totals))):
        return "each cut-off must be greater than the one before it."
    levels = [level for group in bands.groups for level in group]
    if len(levels) != len(set(levels)) or not all(bands.groups):
        return "each band needs a result, and a result can be in one band only."
    if any(points and len(points) != bands.count + 1 for points in (step.points, *step.columns)):
        return "each band needs its points, and so does a missing result."
    if any(abs(points) > 10**9 for points in chain(step.points, step.totals, step.leads, *step.columns)):
        return "points can have at most nine digits."
    if len(step.routes) != 1 + (len(step.leads) if step.columns else len(step.totals) if step.points else bands.count):
        return "each branch needs a verdict or a next step."
    return "it leads back to an earlier step." if any(other <= position for other in step.next_steps) else ""


def _column_fault(step: Step, differential: Differential) -> str:
    if not step.columns:
        return "a lead needs a column of points for each diagnosis." if step.leads else ""
    if len(step.columns) != len(differential.diagnoses):
        return "each diagnosis needs its column of points, though it may be empty."
    if any(isinstance(route, int) or route == "refer" for route in step.routes[:-1]):
        return "a lead must give a verdict that excludes some diagnosis."
    return ""
