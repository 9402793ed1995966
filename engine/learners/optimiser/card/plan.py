"""A points card, and how it is written down as steps."""

from dataclasses import dataclass
from itertools import accumulate, chain

import numpy as np

from engine.learners.binning.bins import Binning
from engine.learners.optimiser.objective import Objective
from engine.learners.optimiser.patients import MISSING, Patients
from engine.learners.optimiser.plan import Plan
from engine.learners.optimiser.prices import Path, Rounds
from engine.learners.optimiser.settings import SETTINGS
from engine.model.arrays import Flags, Floats, Ints
from engine.model.costs import REFER, RULE_IN, RULE_OUT
from engine.model.protocol import Route, Step

NEVER = 10_000  # as a limit, or negated: no total reaches it

Points = dict[int, Ints]  # by [test][bin], a missing result included
Limits = tuple[tuple[int, int], ...]  # by round: rule out below the first total, rule in from the second


@dataclass(frozen=True, eq=False)
class Card(Plan):
    """It stops only at the end of a round. Patients who are still between the limits after the last are referred."""

    rounds: Rounds
    points: Points
    limits: Limits

    @property
    def tests(self) -> Path:
        return tuple(chain(*self.rounds))

    @property
    def complexity(self) -> float:
        bands = sum(len(np.unique(self.points[test][:MISSING])) - 2 for test in self.tests)
        largest = max(int(self.points[test].max()) for test in self.tests)
        return (
            layout_complexity(self.rounds, self.limits)
            + SETTINGS.band_penalty * bands
            + SETTINGS.point_penalty * largest
        )

    def first_round(self, objective: Objective) -> Path:
        return self.rounds[0]

    def endings(self, patients: Patients, objective: Objective) -> tuple[Ints, Floats]:
        verdict, last_round = self.stops(patients, objective)
        outlays = [objective.prices.of(self.rounds[: count + 1]) for count in range(len(self.rounds))]
        return verdict, np.transpose(outlays).take(last_round, axis=1)

    def stops(self, patients: Patients, objective: Objective) -> tuple[Ints, Ints]:
        """Each row's verdict, and its last round."""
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
        if patients.flags:
            verdict[patients.flags.never_out & (verdict == RULE_OUT)] = REFER
        return verdict, last_round

    def steps(self, binnings: tuple[Binning, ...], objective: Objective) -> tuple[Step, ...]:
        steps: list[Step] = []
        for number, (tests, (low, high)) in enumerate(zip(self.rounds, self.limits, strict=True)):
            had = objective.prices.schedule(self.rounds[:number]) if number else objective.prices.opening
            ordered = objective.prices.schedule(self.rounds[: number + 1])[len(had) :]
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
                rounds = ordered if test == tests[0] else ()
                steps.append(Step(binnings[test].name, bands, routes, (*points, by_bin[MISSING]), totals[1:], rounds))
        return tuple(steps)


def layout_complexity(rounds: Rounds, limits: Limits) -> float:
    exits = sum(abs(limit) != NEVER for pair in limits[:-1] for limit in pair)
    return sum(map(len, rounds)) + SETTINGS.exit_penalty * exits + SETTINGS.round_penalty * (len(rounds) - 1)


def running_totals(patients: Patients, rounds: Rounds, points: Points) -> list[Ints]:
    """By [round][row]."""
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
    found = []
    for number, tests in enumerate(rounds, 1):
        refers, is_last, lacking = objective.no_result == "refer", number == len(rounds), None
        if refers or (objective.no_result == "neutral" and not is_last):
            for test in tests:
                if (lacks := patients.missing[test]) is not None:
                    lacking = lacks if lacking is None else lacking | lacks
        may_rule_out = may_rule_in = None if lacking is None else ~lacking
        if patients.flags and not is_last:
            may_rule_out = ~(patients.flags.never_out if lacking is None else patients.flags.never_out | lacking)
        found.append(Gate(may_rule_out, may_rule_in, lacking if refers else None))
    return found
