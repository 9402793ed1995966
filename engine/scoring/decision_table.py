"""A protocol with all its safeguards, compiled into one table of rows that say "when this, then that".

A patient starts at stage 0 and goes down its rows. A row that fits and adds points lets them go on down; any other
row that fits is followed at once, and the last row of a stage fits everyone. Whoever is given a verdict then goes down
the `vetoes`, of which the first that fits replaces it. Every check is true or false, never unknown.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain
from typing import Any, Literal, TypeVar

from engine.cohort.ranges import plausible
from engine.model.costs import RULE_IN, RULE_OUT, VERDICTS, Verdict
from engine.model.messages import Progress, no_progress
from engine.model.protocol import Bands, Condition, Limit, Protocol, Route, Step
from engine.model.tariff import Round

GUARDED = VERDICTS[RULE_OUT]  # of a study with two sides; any protocol's is `differential.guarded`
# Why a row stands in the table.
BY_STEPS, RED_FLAG, NO_RESULT, NOT_ELIGIBLE, IMPLAUSIBLE, BEYOND_LIMIT, MAYBE_NOT_ELIGIBLE = REASONS = range(7)

Key = TypeVar("Key")
Truth = Literal["true", "false", "unknown"]
# A bound such as `<20` fits if every value that it could have does, if some value does, or as just under 20.
BoundFits = Literal["every", "some", "stated"]


@dataclass(frozen=True)
class Pending:
    """One of these real tests has no result in yet."""

    tests: Round


@dataclass(frozen=True)
class Judged:
    """The condition comes out as one of these."""

    condition: Condition
    truths: tuple[Truth, ...]


@dataclass(frozen=True)
class InBands:
    """The test, real or derived, has a result, which lies in the chosen bands."""

    test: str
    bands: Bands
    chosen: tuple[int, ...]
    bound: BoundFits = "every"


@dataclass(frozen=True)
class Unusable:
    """The test has no result that can be read, or one in none of the groups, or a bound across one of the cuts."""

    test: str
    bands: Bands


@dataclass(frozen=True)
class Unreadable:
    """The real test's cell is not blank, yet holds no number, no known category, or a number marked as critical."""

    test: str


@dataclass(frozen=True)
class Fractional:
    """The real test's result is a number, neither whole nor a bound."""

    test: str


@dataclass(frozen=True)
class Total:
    """Every total from the least to the most lies in the chosen zones. One equal to a cut is in the zone above it."""

    cuts: tuple[int, ...]
    chosen: tuple[int, ...]


@dataclass(frozen=True)
class Leads:
    """The highest total among these columns, less the highest among the others, is at least so much."""

    columns: tuple[int, ...]
    by: int


@dataclass(frozen=True)
class Reached:
    """The stages gave this verdict. Only vetoes ask."""

    verdict: Verdict


@dataclass(frozen=True)
class AnyOf:
    checks: tuple["Check", ...]


Check = Pending | Judged | InBands | Unusable | Unreadable | Fractional | Total | Leads | Reached | AnyOf


@dataclass(frozen=True)
class Order:
    """The patient waits for these tests."""

    tests: Round


@dataclass(frozen=True)
class AddPoints:
    """Where a bound fits several such rows of a stage, the fewest join the least total and the most the most."""

    points: int
    column: int = 0  # the diagnosis, on a card with a total for each


@dataclass(frozen=True, slots=True)
class GoTo:
    stage: int  # a later one, to which no other stage leads


@dataclass(frozen=True)
class Decide:
    verdict: Verdict


Effect = Order | AddPoints | GoTo | Decide


@dataclass(frozen=True, slots=True)
class Row:
    when: tuple[Check, ...]  # all must hold; none for everyone
    then: Effect
    reason: int = BY_STEPS
    new_only: bool = False  # past patients pass it by: they are eligible, and an old file's figures stay as they were


@dataclass(frozen=True, slots=True)
class Stage:
    rows: tuple[Row, ...]
    parent: int  # the stage that leads here; -1 for the first
    step: int = -1  # of the protocol; -1 for the start and the opening rounds


@dataclass(frozen=True, eq=False)
class DecisionTable:
    protocol: Protocol  # whose measures say how cells are read and derived tests worked out
    stages: tuple[Stage, ...]  # the start, each opening round, and then each step
    vetoes: tuple[Row, ...]  # they read every result in hand, ordered or not
    notes: dict[str, Any]  # what the interpreter has worked out from the stages

    @property
    def first_step(self) -> int:
        """The stage of the protocol's step 0."""
        return len(self.protocol.opening) + 1


def compile_table(protocol: Protocol, progress: Progress = no_progress) -> DecisionTable:
    """The table that decides as the protocol's steps, safeguards and rule-out limits do together."""
    kept = vars(protocol)  # beside its cached properties: the layer method's is run many times, and is slow to compile
    if "stages" not in kept:
        compiler = _Compiler(protocol)
        stages = list(compiler.opening_stages())
        for position in range(len(protocol.steps)):
            if not position % 1000:
                progress("Following the patients", 0.0)
            stages.append(compiler.step_stage(position))
        kept["stages"] = tuple(stages), {}
    if "vetoes" not in kept:
        kept["vetoes"] = tuple(_Compiler(protocol).vetoes())
    return DecisionTable(protocol, kept["stages"][0], kept["vetoes"], kept["stages"][1])


def replace_limits(protocol: Protocol, limits: tuple[Limit, ...]) -> Protocol:
    """The protocol with these rule-out limits. They are only vetoes, so its stages need no compiling anew."""
    limited = replace(protocol, safeguards=replace(protocol.safeguards, limits=limits))
    vars(limited).update({name: kept for name, kept in vars(protocol).items() if name in ("stages", "rounds_through")})
    return limited


def tests_read(*checks: Check) -> tuple[str, ...]:
    """The tests, real or derived, that these checks name."""
    names: list[str] = []
    for check in checks:
        match check:
            case InBands(test) | Unusable(test) | Unreadable(test) | Fractional(test):
                names.append(test)
            case Pending(tests) | Judged(Condition(_, tests)):
                names += tests
            case AnyOf(others):
                names += tests_read(*others)
    return tuple(dict.fromkeys(names))


def forbidding_flags(protocol: Protocol, verdict: Verdict) -> tuple[Condition, ...]:
    """The red flags that forbid a verdict when they are met."""
    guards, excluded = protocol.safeguards, protocol.differential.excluded(verdict)
    flags = tuple(flag for diagnosis, flag in guards.never_exclude_if if diagnosis in excluded)
    return (*guards.never_rule_out_if, *flags) if verdict == protocol.differential.guarded else flags


def limit_checks(limit: Limit) -> Iterator[tuple[Check, ...]]:
    """Each way of breaking a rule-out limit. A bound that is open towards the worse side may hide any value there."""
    for cut, band, side in ((limit.low, 0, "lower"), (limit.high, 1, "higher")):
        if cut is not None:
            bound: BoundFits = "some" if limit.worse in (side, "either") else "stated"
            yield (InBands(limit.test, Bands((cut,)), (band,), bound),)
    if limit.levels:
        yield (InBands(limit.test, Bands(groups=(limit.levels,)), (0,)),)
    if limit.whole_below is not None:
        yield Fractional(limit.test), InBands(limit.test, Bands((limit.whole_below,)), (0,), "stated")


def unusable_at(step: Step) -> Unusable:
    """The check for a result that this step cannot use.

    A bound does no harm across a cut that changes neither the points nor the route.
    """
    effects, bands = step.band_points if step.adds_points else step.routes, step.bands
    telling = [at for at in range(len(bands.cuts)) if effects[at] != effects[at + 1]]
    strict = tuple(new for new, old in enumerate(telling) if old in bands.strict)
    return Unusable(step.test, Bands(tuple(bands.cuts[at] for at in telling), strict, bands.groups))


def onward_branch(step: Step) -> int:
    """The branch of a patient who may not stop here; -1 where no test remains."""
    return next((branch for branch, route in enumerate(step.routes) if isinstance(route, int)), -1)


def _positions(effects: Sequence[Key]) -> dict[Key, tuple[int, ...]]:
    """Where each distinct route, or number of points, stands."""
    found: dict[Key, tuple[int, ...]] = {}
    for position, effect in enumerate(effects):
        found[effect] = (*found.get(effect, ()), position)
    return found


def _waiting(tests: Round) -> Row:
    return Row((Pending(tests),), Order(tests))


def _any_of(*checks: Check) -> Check:
    return checks[0] if len(checks) == 1 else AnyOf(checks)


def _implausible(protocol: Protocol, rounds: tuple[Round, ...]) -> Check | None:
    """What files of formats 1 and 2 have in place of limits: a wide range for each result that was ordered."""
    checks: list[Check] = []
    for test in chain.from_iterable(rounds):
        if wide := plausible(protocol.measure(test)):
            checks.append(InBands(test, Bands((wide.least, wide.most), (1,)), (0, 2), "stated"))
            checks += [InBands(test, Bands((0.0, wide.finest), (0,)), (1,), "stated")] if wide.finest else []
    return _any_of(*checks) if checks else None


class _Compiler:
    def __init__(self, protocol: Protocol) -> None:
        self.protocol, self.guards = protocol, protocol.safeguards
        self.first_step = len(protocol.opening) + 1
        self.refers = self.guards.no_result == "refer"
        self.follows_bounds = self.refers and not protocol.is_old  # down every way that they leave open
        self.bound: BoundFits = "stated" if self.guards.no_result == "as_routed" else "every"
        self.guarded = protocol.differential.guarded
        self.forbidding = {verdict: forbidding_flags(protocol, verdict) for verdict in protocol.differential.verdicts}
        self.flags_met = {
            verdict: [Judged(flag, ("true",)) for flag in flags] for verdict, flags in self.forbidding.items()
        }
        # The layer method has thousands of steps, which share few checks and few patterns of routes.
        self.in_bands, self.waiting, self.decide = cache(InBands), cache(_waiting), cache(Decide)
        self.any_of, self.implausible = cache(_any_of), cache(partial(_implausible, protocol))
        self.patterns: dict[object, tuple[tuple[Row, ...], list[tuple[int, int]]]] = {}

    def _unknown_flags(self, verdict: Verdict) -> list[Judged]:
        """That a red flag which might have kept the patient from this verdict cannot be judged."""
        ruling_in = self.guards.rule_in_if if verdict == self.guarded else ()
        return [Judged(flag, ("unknown",)) for flag in (*ruling_in, *self.forbidding[verdict])]

    def effect(self, route: Route) -> Effect:
        return GoTo(self.first_step + route) if isinstance(route, int) else self.decide(route)

    def opening_stages(self) -> Iterator[Stage]:
        """A red flag that is met rules in at once, even while the rest of its round is pending."""
        only_if, ordered = self.guards.only_if, set[str]()
        rule_in = Decide(self.protocol.differential.verdicts[RULE_IN])
        rows = [Row((Judged(only_if, ("false",)),), Decide("refer"), NOT_ELIGIBLE, True)] if only_if else []
        for stage, tests in enumerate(self.protocol.opening):
            yield Stage((*rows, Row((), GoTo(stage + 1))), stage - 1)
            unjudged = [flag for flag in self.guards.rule_in_if if not ordered.issuperset(flag.inputs)]
            ordered.update(tests)
            due = (flag for flag in unjudged if ordered.issuperset(flag.inputs))
            rows = [
                *(Row((Judged(flag, ("true",)),), rule_in, RED_FLAG) for flag in due),
                self.waiting(tests),
            ]
        if self.refers:
            rows += (Row((Judged(flag, ("unknown",)),), Decide("refer"), NO_RESULT) for flag in self.guards.red_flags)
        yield Stage((*rows, *self._routed((), self.protocol.start, -1)), self.first_step - 2)

    def step_stage(self, position: int) -> Stage:
        step = self.protocol.steps[position]
        rows: Iterable[Row]
        if step.columns:
            rows = self._column_rows(position)
        elif step.points:
            rows = self._card_rows(position)
        else:
            rows = (
                self._tree_rows(position) if self.protocol.is_old or self.guards.old_default else self._like(position)
            )
        waits = map(self.waiting, self.protocol.rounds_at(position))
        return Stage((*waits, *rows), self.first_step + self.protocol.parents[position], position)

    def _like(self, position: int) -> list[Row]:
        """A tree's rows, taken from the first step that reads and branches alike, and pointed at this one's steps."""
        step = self.protocol.steps[position]
        routes = step.routes
        key = step.test, step.bands, *[route if isinstance(route, str) else routes.index(route) for route in routes]
        if (pattern := self.patterns.get(key)) is None:
            rows = tuple(self._tree_rows(position))
            onward = ((at, row.then.stage) for at, row in enumerate(rows) if isinstance(row.then, GoTo))
            pattern = self.patterns[key] = rows, [(at, routes.index(stage - self.first_step)) for at, stage in onward]
        pointed = list(pattern[0])
        for at, branch in pattern[1]:
            pointed[at] = Row(pointed[at].when, self.effect(routes[branch]), pointed[at].reason)
        return pointed

    def _tree_rows(self, position: int) -> Iterator[Row]:
        step = self.protocol.steps[position]
        for route, chosen in self._branches(step.routes[:-1]):
            yield from self._routed((self.in_bands(step.test, step.bands, chosen, self.bound),), route, position)
        fallback = step.routes[-1]
        if self.refers:
            yield Row((), self.effect("refer"), NO_RESULT)
        elif self.guards.no_result == "neutral" and not isinstance(fallback, int) and step.next_steps:
            yield Row((), self.effect(step.next_steps[0]), NO_RESULT)
        else:
            yield from self._routed((), fallback, position)

    def _card_rows(self, position: int) -> Iterator[Row]:
        step = self.protocol.steps[position]
        bound: BoundFits = "some" if self.follows_bounds else self.bound
        lacking = unusable_at(step) if bound == "every" else Unusable(step.test, Bands(groups=step.bands.groups))
        yield (
            Row((lacking,), Decide("refer"), NO_RESULT) if self.refers else Row((lacking,), AddPoints(step.points[-1]))
        )
        for points, chosen in _positions(step.points[:-1]).items():
            yield Row((InBands(step.test, step.bands, chosen, bound),), AddPoints(int(points)))
        ends = tuple(zone for zone, route in enumerate(step.routes) if not isinstance(route, int))
        if self.guards.no_result == "neutral" and ends and step.next_steps:
            lacks = _any_of(*map(unusable_at, self._read_in_round(position)))
            yield Row((Total(step.totals, ends), lacks), self.effect(step.next_steps[0]), NO_RESULT)
        branches = self._branches(step.routes)
        may_fit_none = self.follows_bounds and len(branches[-1][1]) < len(step.routes)
        for route, chosen in branches:
            is_last = route == branches[-1][0] and not may_fit_none
            yield from self._routed(() if is_last else (Total(step.totals, chosen),), route, position)
        if may_fit_none:
            yield Row((), Decide("refer"), NO_RESULT)

    def _column_rows(self, position: int) -> Iterator[Row]:
        """A bound that leaves any column's points in doubt is an unusable result, so no total is ever in doubt."""
        step = self.protocol.steps[position]
        lacking = unusable_at(step)
        if self.bound == "stated":
            lacking = Unusable(step.test, Bands(groups=step.bands.groups))
        earned: list[tuple[Check, tuple[int, ...]]] = [
            (InBands(step.test, step.bands, chosen, self.bound), points)
            for points, chosen in _positions(step.band_points[:-1]).items()
        ]
        if self.refers:
            yield Row((lacking,), Decide("refer"), NO_RESULT)
        else:
            earned.append((lacking, step.band_points[-1]))
        for check, points in earned:
            yield from (Row((check,), AddPoints(int(gain), column)) for column, gain in enumerate(points) if gain)
        leads = [
            Leads(self.protocol.differential.left_open(str(verdict)), int(by))
            for verdict, by in zip(step.routes, step.leads, strict=False)
        ]
        if self.guards.no_result == "neutral" and leads and step.next_steps:
            lacks = _any_of(*map(unusable_at, self._read_in_round(position)))
            yield Row((_any_of(*leads), lacks), self.effect(step.next_steps[0]), NO_RESULT)
        for when, route in zip((*((lead,) for lead in leads), ()), step.routes, strict=True):
            yield from self._routed(when, route, position)

    def _branches(self, routes: Sequence[Route]) -> list[tuple[Route, tuple[int, ...]]]:
        """Each route with its bands or zones, the verdicts first.

        A bound that lies between the guarded verdict and a next step takes that step. If the patient earns the verdict
        there, every value that the bound could have gives it.
        """
        found = _positions(routes)
        earned = found.get(self.guarded, ()) if self.guarded and self.follows_bounds else ()
        verdicts = [(route, chosen) for route, chosen in found.items() if not isinstance(route, int)]
        return verdicts + [(route, tuple(sorted(at + earned))) for route, at in found.items() if isinstance(route, int)]

    def _routed(self, when: tuple[Check, ...], route: Route, position: int) -> Iterator[Row]:
        """The row that takes a route, after those that keep a patient from its verdict on this path."""
        step = self.protocol.steps[position] if position >= 0 else None
        if not isinstance(route, int):
            onward = step.next_steps[:1] if step and step.adds_points else ()
            seeks_more = onward and self.guards.no_result == "neutral" and not self.protocol.is_old
            if held := self.flags_met[route] + (self._unknown_flags(route) if seeks_more else []):
                yield Row(
                    (*when, self.any_of(*held)), self.effect(onward[0] if onward else self.guards.instead), RED_FLAG
                )
        if route == self.guarded:
            if self.protocol.is_old and (slips := self.implausible(self.protocol.rounds_through[position])):
                yield Row((*when, slips), Decide(self.guards.instead), IMPLAUSIBLE, True)
            if self.guards.old_default and step:
                lacks = dict.fromkeys(unusable_at(self.protocol.steps[at]) for at in self._path(position))
                yield Row((*when, self.any_of(*lacks)), Decide("refer"), NO_RESULT, True)
        yield Row(when, self.effect(route))

    def _path(self, position: int) -> list[int]:
        path: list[int] = []
        while position >= 0:
            path.insert(0, position)
            position = self.protocol.parents[position]
        return path

    def _read_in_round(self, position: int) -> list[Step]:
        """The steps of a card since its last round was ordered, this one included."""
        steps: list[Step] = []
        for at in self._path(position):
            step = self.protocol.steps[at]
            steps = [*steps, step] if step.adds_points and not self.protocol.rounds_at(at) else [step]
        return steps

    def vetoes(self) -> Iterator[Row]:
        for verdict in self.protocol.differential.verdicts:
            for reason, when, new_only in self._doubts(verdict):
                yield Row((Reached(verdict), *when), Decide("refer"), reason, new_only)

    def _doubts(self, verdict: Verdict) -> Iterator[tuple[int, tuple[Check, ...], bool]]:
        """Why the verdict may be withheld, when it is, and whether only from new patients."""
        if self.guards.only_if and verdict == self.guarded:
            yield MAYBE_NOT_ELIGIBLE, (Judged(self.guards.only_if, ("unknown",)),), True
        if self.guards.no_result == "neutral":
            yield from ((NO_RESULT, (check,), self.protocol.is_old) for check in self._unknown_flags(verdict))
        limits = self.guards.limits if verdict == self.guarded else ()
        for limit in limits:
            yield from ((BEYOND_LIMIT, checks, False) for checks in limit_checks(limit))
        if self.refers:
            limited = (self.protocol.measure(limit.test) for limit in limits)
            yield from ((NO_RESULT, (Unreadable(measure.name),), False) for measure in limited if not measure.formula)
