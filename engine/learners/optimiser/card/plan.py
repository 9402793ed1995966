"""A points card while it is searched for: its rounds, where it stops, and how it is written down as steps."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain
from typing import Generic, Self, TypeVar

import numpy as np

from engine.learners.binning import Binning
from engine.learners.optimiser.objective import Objective, Path, Rounds
from engine.learners.optimiser.patients import MISSING, Patients, rounded
from engine.learners.optimiser.plan import Plan
from engine.learners.optimiser.settings import SETTINGS
from engine.model.arrays import Flags, Floats, Ints
from engine.model.costs import REFER, RULE_IN, RULE_OUT
from engine.model.protocol import Route, Step
from engine.model.tariff import Round

# The card and its steps.

NEVER = 10_000  # as a limit, or negated: no total reaches it

Points = dict[int, Ints]  # by [test][bin], a missing result included
Limits = tuple[tuple[int, int], ...]  # by round: rule out below the first total, rule in from the second
Earned = TypeVar("Earned")  # a card's points, in the form that its kind has them


@dataclass(frozen=True, eq=False)
class CardPlan(Plan, Generic[Earned]):
    """A card of either kind: with one total, or with one for each diagnosis. It stops only at the end of a round."""

    rounds: Rounds
    points: Earned

    @property
    def tests(self) -> Path:
        return tuple(chain(*self.rounds))

    def first_round(self, objective: Objective) -> Path:
        return self.rounds[0]

    def endings(self, patients: Patients, objective: Objective) -> tuple[Ints, Floats]:
        verdict, last_round = self.stops(patients, objective)
        outlays = [objective.prices.of(self.rounds[: count + 1]) for count in range(len(self.rounds))]
        return verdict, np.transpose(outlays).take(last_round, axis=1)

    def ordered_in(self, number: int, objective: Objective) -> tuple[Round, ...]:
        """The real rounds that one of its rounds sets off."""
        had = objective.prices.schedule(self.rounds[:number]) if number else objective.prices.opening
        return objective.prices.schedule(self.rounds[: number + 1])[len(had) :]

    @abstractmethod
    def stops(self, patients: Patients, objective: Objective) -> tuple[Ints, Ints]:
        """Each row's verdict, and its last round."""

    @abstractmethod
    def strength(self, test: int) -> int:
        """The most points that a line's result can decide."""

    @abstractmethod
    def stops_after(self, number: int) -> bool:
        """Whether that round has any exit."""

    @abstractmethod
    def keeping(self, taken: set[tuple[int, int]]) -> Self:
        """With only these early exits, each given as its round and its verdict."""


@dataclass(frozen=True, eq=False)
class Card(CardPlan[Points]):
    """One total decides. Patients who are still between the limits after the last round are referred."""

    limits: Limits

    @property
    def complexity(self) -> float:
        bands = sum(len(np.unique(self.points[test][:MISSING])) - 2 for test in self.tests)
        return (
            layout_complexity(self.rounds, early_exits(self.limits))
            + SETTINGS.band_penalty * bands
            + SETTINGS.point_penalty * max(map(self.strength, self.tests))
        )

    def strength(self, test: int) -> int:
        return int(self.points[test].max())

    def stops_after(self, number: int) -> bool:
        return self.limits[number] != (-NEVER, NEVER)

    def keeping(self, taken: set[tuple[int, int]]) -> Self:
        early = (
            (low if (number, RULE_OUT) in taken else -NEVER, high if (number, RULE_IN) in taken else NEVER)
            for number, (low, high) in enumerate(self.limits[:-1])
        )
        return replace(self, limits=(*early, self.limits[-1]))

    def stops(self, patients: Patients, objective: Objective) -> tuple[Ints, Ints]:
        verdict, last_round = np.full(len(patients), REFER), np.zeros(len(patients), dtype=np.intp)
        going_on = np.ones(len(patients), dtype=bool)
        totals = running_totals(patients, self.rounds, self.points)
        for number, (total, (low, high), gate) in enumerate(
            zip(totals, self.limits, gates(patients, objective, self.rounds), strict=True)
        ):
            last_round[going_on] = number
            out, ruled_in = gate.exits(total, low, high)
            verdict[going_on & out], verdict[going_on & ruled_in] = RULE_OUT, RULE_IN
            going_on &= gate.going_on(out, ruled_in)
        return patients.withheld(verdict), last_round

    def steps(self, binnings: tuple[Binning, ...], objective: Objective) -> tuple[Step, ...]:
        steps: list[Step] = []
        for number, (tests, (low, high)) in enumerate(zip(self.rounds, self.limits, strict=True)):
            for test in tests:
                by_bin = self.points[test].tolist()
                bands, points = binnings[test].merged(dict(enumerate(by_bin[: binnings[test].size])))
                onward: Route = "refer" if test == self.tests[-1] else len(steps) + 1
                zones: list[tuple[int, Route]] = [(-NEVER, onward)]  # each with its least total
                if test == tests[-1]:
                    every: list[tuple[int, int, Route]] = [
                        (-NEVER, low, "rule out"),
                        (low, high, onward),
                        (high, NEVER, "rule in"),
                    ]
                    zones = [(start, route) for start, end, route in every if start < end]
                    if low >= high and isinstance(onward, int):
                        # No total leads on, but a missing result or a red flag does.
                        zones.append((1 + sum(int(self.points[t].max()) for t in self.tests[:onward]), onward))
                totals, routes = zip(*zones, strict=True)
                rounds = self.ordered_in(number, objective) if test == tests[0] else ()
                steps.append(Step(binnings[test].name, bands, routes, (*points, by_bin[MISSING]), totals[1:], rounds))
        return tuple(steps)


def early_exits(limits: Limits) -> int:
    """How many ways out a card has before its last round."""
    return sum(abs(limit) != NEVER for pair in limits[:-1] for limit in pair)


def layout_complexity(rounds: Rounds, exits: int) -> float:
    """In lines, for these rounds with so many early exits."""
    return sum(map(len, rounds)) + SETTINGS.exit_penalty * exits + SETTINGS.round_penalty * (len(rounds) - 1)


def running_totals(patients: Patients, rounds: Rounds, points: Points) -> list[Ints]:
    """Each row's total after each round, by [round][row]."""
    nothing = np.zeros(len(patients), dtype=np.intp)
    return list(accumulate(sum((points[t].take(patients.bins[t]) for t in tests), nothing) for tests in rounds))


@dataclass(frozen=True, eq=False)
class Gate:
    """Who may leave at the end of a round, by the decision table's rules. None stands for everybody, or for nobody."""

    may_rule_out: Flags | None
    may_rule_in: Flags | None
    referred: Flags | None  # for want of a result

    def exits(self, total: Ints, low: int, high: int) -> tuple[Flags, Flags]:
        out, ruled_in = total < low, total >= high
        if self.may_rule_out is not None:
            out &= self.may_rule_out
        if self.may_rule_in is not None:
            ruled_in &= self.may_rule_in
        return out, ruled_in

    def going_on(self, out: Flags, ruled_in: Flags) -> Flags:
        return ~(out | ruled_in) if self.referred is None else ~(out | ruled_in | self.referred)


def gates(patients: Patients, objective: Objective, rounds: Rounds) -> list[Gate]:
    """For each round, which rows the red flags and missing results allow to be ruled out or in."""
    found = []
    for number, tests in enumerate(rounds, 1):
        refers, is_last, lacking = objective.no_result == "refer", number == len(rounds), None
        if refers or (objective.no_result == "neutral" and not is_last):
            for test in tests:
                if (lacks := patients.missing[test]) is not None:
                    lacking = lacks if lacking is None else lacking | lacks
        may_rule_out = may_rule_in = None if lacking is None else ~lacking
        if patients.flags and not is_last:
            forbidden = patients.flags.forbidden[RULE_OUT]
            may_rule_out = ~(forbidden if lacking is None else forbidden | lacking)
        found.append(Gate(may_rule_out, may_rule_in, lacking if refers else None))
    return found


# Where a card stops: the totals below which it rules out, and from which it rules in.


class Exits(ABC, Generic[Earned]):
    """Places the exits of a card for these patients."""

    def __init__(self, patients: Patients, objective: Objective) -> None:
        self.patients, self.objective = patients, objective
        self.losses = objective.losses_of(patients.shares)  # by [verdict, row]
        if patients.flags:
            np.copyto(self.losses, self.losses[REFER].copy(), where=patients.flags.forbidden)

    @abstractmethod
    def card(self, rounds: Rounds, points: Earned, passes: int = 2) -> tuple[float, CardPlan[Earned]]:
        """The cost, complexity included, and the card."""

    @abstractmethod
    def tidied(self, rounds: Rounds, points: Earned, passes: int = 2) -> tuple[float, CardPlan[Earned]] | None:
        """Likewise, but lawful, and without the lines that earn no points. None if that leaves none."""


class ExitThresholds(Exits[Points]):
    """Places limits from the last round backwards, comparing each verdict with the cost of going on."""

    def __init__(self, patients: Patients, objective: Objective) -> None:
        super().__init__(patients, objective)
        self._verdicts = self.losses[[RULE_OUT, RULE_IN]]

    def tidied(self, rounds: Rounds, points: Points, passes: int = 2) -> tuple[float, Card] | None:
        rounds = lawful(without(rounds, [test for test in points if not points[test].any()]), self.objective)
        if not (tests := tests_of(rounds)):
            return None
        divisor = np.gcd.reduce(np.concatenate([points[test] for test in tests]))
        return self.card(rounds, {test: points[test] // divisor for test in tests}, passes)

    def card(self, rounds: Rounds, points: Points, passes: int = 2) -> tuple[float, Card]:
        cost, limits = self.place(rounds, running_totals(self.patients, rounds, points), passes)
        card = Card(rounds, points, limits)
        return round(cost + self.objective.line_penalty * card.complexity, 10), card

    def place(self, rounds: Rounds, totals: Sequence[Ints], passes: int = 1) -> tuple[float, Limits]:
        """No total is negative. The first pass takes everyone to reach every round."""
        prices, by_round = self.objective.added(rounds), gates(self.patients, self.objective, rounds)
        limits: Limits = ()
        for _ in range(passes if len(rounds) > 1 else 1):
            reach, limits = reached(totals, limits, by_round) if limits else None, ()
            ahead = self.losses[REFER].copy()  # each row's cost from here on
            for number in reversed(range(len(rounds))):
                total, gate = totals[number], by_round[number]
                extra = self._verdicts - ahead
                if gate.may_rule_out is not None:
                    extra[0] *= gate.may_rule_out
                if gate.may_rule_in is not None:
                    extra[1] *= gate.may_rule_in
                felt = extra * np.maximum(reach[number], SETTINGS.unreached_weight) if reach and number else extra
                may_stop = rounds[number] and not self.objective.prices.leaves_unread(rounds, number + 1)
                low, high = self._limits(total, felt, not limits) if may_stop else (-NEVER, NEVER)
                limits = ((low, high), *limits)
                if low > -NEVER:
                    ahead += extra[0] * (total < low)
                if high < NEVER:
                    ahead += extra[1] * (total >= high)
                if gate.referred is not None:
                    np.copyto(ahead, self.losses[REFER], where=gate.referred)
                ahead += prices[number] * self.patients.weight
        return float(ahead.sum()) + self.objective.for_the_flagged(rounds[0]), limits

    def _limits(self, total: Ints, extra: Floats, is_last: bool) -> tuple[int, int]:
        """The best two limits, given what ruling each row out, and ruling it in, would cost beyond going on."""
        by_total = np.bincount(total, extra[0]), np.bincount(total, extra[1])
        costs = np.zeros((2, len(by_total[0]) + 1))  # of ruling out below each total, and of ruling in from it
        costs[0, 1:], costs[1, 1:] = by_total[0], -by_total[1]
        costs = costs.cumsum(axis=1)
        # An early exit must earn its line, and the last round does not name a zone that nobody reaches.
        penalty = 1e-9 if is_last else self.objective.line_penalty * SETTINGS.exit_penalty
        costs[0, 0] -= penalty
        costs[1, -1] -= penalty
        low, high = rounded(costs).argmin(axis=1).tolist()
        if low > high or (is_last and not self.objective.may_refer):
            low = high = int(rounded(costs[0] + costs[1]).argmin())
        ends = {0: -NEVER, costs.shape[1] - 1: NEVER}
        return ends.get(low, low), ends.get(high, high)


def reached(totals: Sequence[Ints], limits: Limits, by_round: list[Gate]) -> list[Flags]:
    """Whether each row gets as far as each round, by [round][row]."""
    reach = [np.ones(len(totals[0]), dtype=bool)]
    for total, (low, high), gate in zip(totals, limits[:-1], by_round, strict=False):
        reach.append(reach[-1] & gate.going_on(*gate.exits(total, low, high)))
    return reach


# Arranging a card's tests in rounds.


def tests_of(rounds: Rounds) -> list[int]:
    return sorted(chain(*rounds))


def lawful(rounds: Iterable[Iterable[int]], objective: Objective) -> Rounds:
    """The rounds as a card may have them.

    Whatever is known, free or already paid for is read before the next verdict.

    The first round may stay empty, where red flags spare some patients the later ones.
    """
    waiting = [sorted(tests) for tests in rounds]
    done: Rounds = ()
    while waiting:
        tests = tuple(waiting.pop(0))
        if not tests and (done or not objective.flagged or not any(waiting)):
            continue
        for later in waiting:
            for test in [*later]:
                if objective.prices.comes_free((*done, tests), test, even_if_slower=not objective.hour_cost):
                    later.remove(test)
                    tests = tuple(sorted((*tests, test)))
        done += (tests,)
    return done


def without(rounds: Rounds, tests: Collection[int]) -> Rounds:
    """The rounds without these tests. A round may be left empty."""
    return tuple(tuple(test for test in in_round if test not in tests) for in_round in rounds)


def panels(rounds: Rounds, objective: Objective) -> list[Path]:
    """The tests of each round, grouped by what they share: those must move together to save anything."""
    related = objective.prices.related
    return list(dict.fromkeys(tuple(t for t in tests if t in related[test]) for tests in rounds for test in tests))


def placements(rounds: Rounds, tests: Path) -> Iterator[Rounds]:
    """The rounds with these tests as a round of their own, or as part of another, at every place."""
    rounds = rounds or ((),)
    for place in range(len(rounds) + 1):
        yield (*rounds[:place], tests, *rounds[place:])
    for place, in_round in enumerate(rounds):
        yield (*rounds[:place], in_round + tests, *rounds[place + 1 :])


def moves(rounds: Rounds, tests: Path) -> Iterator[Rounds]:
    """The rounds with these tests one place earlier or later, as a round of their own or as part of another."""
    place = next((place for place, in_round in enumerate(rounds) if tests[0] in in_round), None)
    if place is not None:
        rest = without(rounds, tests)
        for other in range(max(place - 1, 0), min(place + 3, len(rest) + 1)):
            yield (*rest[:other], tests, *rest[other:])
        for other in {place - 1, place + 1} & set(range(len(rest))):
            yield (*rest[:other], rest[other] + tests, *rest[other + 1 :])


def merges(rounds: Rounds) -> Iterator[Rounds]:
    """The rounds with each neighbouring pair made one, in turn."""
    for place in range(len(rounds) - 1):
        yield (*rounds[:place], rounds[place] + rounds[place + 1], *rounds[place + 2 :])


def by_price(rounds: Rounds, tests: Path, objective: Objective) -> Rounds:
    """The rounds with these tests as a round before the first that costs more than they would there."""
    for place, price in enumerate(objective.added(rounds)):
        if objective.added((*rounds[:place], tests))[-1] < price:
            return (*rounds[:place], tests, *rounds[place:])
    return (*rounds, tests)
