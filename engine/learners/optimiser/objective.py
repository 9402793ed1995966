"""What the searches minimise: the loss of each verdict, money, waiting and complexity."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import chain, pairwise

import numpy as np

from engine.learners.optimiser.patients import UNDECIDED, Patients
from engine.learners.optimiser.settings import SETTINGS
from engine.learners.training import tests_counted
from engine.model.arrays import Floats
from engine.model.cohort import Cohort
from engine.model.costs import REFER, Differential
from engine.model.protocol import NoResult
from engine.model.study import Study
from engine.model.tariff import Round

# What rounds of tests cost in money and time: the tariff's answers, remembered, and free of the unit of money.

Path = tuple[int, ...]  # positions among the patients' tests
Rounds = tuple[Path, ...]  # the first goes with the last opening round; an `after` rule may split any of them
Outlay = tuple[float, float]  # money, and hours; if no test has minutes, each round counts as an hour


def in_units(amount: Floats | float, unit: float) -> Floats:
    """The amount in this unit of money.

    Dropping the last digits makes the search take the same turns in euros as in cents.
    """
    return np.asarray(amount / unit, dtype=np.float32).astype(float)


class Prices:
    def __init__(self, cohort: Cohort, opening: tuple[Round, ...], names: Sequence[str], unit: float) -> None:
        self.opening, self._cohort, tariff = opening, cohort, cohort.tariff
        self._counted: dict[frozenset[int], int] = {}
        self._tariff, self._names, self._unit = tariff, names, unit
        self._schedules: dict[Rounds, tuple[Round, ...]] = {}
        self._outlays: dict[Rounds, Outlay] = {}
        self._after: dict[Path, Floats] = {}
        opened = {name for tests in opening for name in tests}
        groups = {price.test: price.group for price in tariff.prices if price.group}
        needed = [set(tariff.needs(name)) - opened for name in names]
        shared = [{(name in groups, groups.get(name, name)) for name in needs} for needs in needed]
        # By test, those that share a panel or an input with it, itself included.
        self.related = [
            {t, *(u for u, other in enumerate(shared) if groups & other)} for t, groups in enumerate(shared)
        ]
        self.is_derived = [name in tariff.inputs for name in names]

    def schedule(self, rounds: Rounds) -> tuple[Round, ...]:
        """The real columns of every round, the opening ones included."""
        if rounds not in self._schedules:
            before, tests = self.opening[:-1], list(chain(*self.opening[-1:]))
            if len(rounds) > 1:
                before, tests = self.schedule(rounds[:-1]), []
            tests += (self._names[test] for test in chain(*rounds[-1:]))
            self._schedules[rounds] = before + self._tariff.rounds(tests, set(chain(*before)))
        return self._schedules[rounds]

    def of(self, rounds: Rounds) -> Outlay:
        if rounds not in self._outlays:
            self._outlays[rounds] = self._outlay(self.schedule(rounds))
        return self._outlays[rounds]

    def of_opening(self, first: Path, count: int) -> Outlay:
        """For a patient whom a red flag decides after so many opening rounds."""
        return self._outlay(self.schedule((first,))[:count])

    def _outlay(self, schedule: tuple[Round, ...]) -> Outlay:
        money = float(np.float32(self._tariff.total(chain(*schedule)) / self._unit))
        return money, self._tariff.minutes(schedule) / 60 if self._tariff.is_timed else len(schedule)

    def comes_free(self, rounds: Rounds, test: int, even_if_slower: bool = False) -> bool:
        """Whether the test can join the last of these rounds for no money and no time."""
        if self.next_after(tuple(chain(*rounds)))[0, test] and not self.is_derived[test]:
            return False
        joined = (*rounds[:-1], (*rounds[-1], test))
        (money, hours), (with_it, hours_with_it) = self.of(rounds), self.of(joined)
        if with_it > money or len(self.schedule(joined)) > max(len(self.schedule(rounds)), 1):
            return False
        return even_if_slower or hours_with_it <= hours or not self._tariff.is_timed

    def leaves_unread(self, rounds: Rounds, count: int) -> bool:
        """Whether, after so many rounds, a result is in that nothing has read and that a later derived test uses."""
        inputs = self._tariff.inputs
        if not inputs:
            return False
        read, later = ([self._names[test] for test in chain(*part)] for part in (rounds[:count], rounds[count:]))
        unread = {name for test in later for name in inputs.get(test, ())}.intersection(self._names)
        unread -= {name for test in read for name in inputs.get(test, (test,))}
        return not unread.isdisjoint(chain(*self.schedule(rounds[:count])))

    def arrival(self, rounds: Rounds, test: int) -> int | None:
        """After how many real rounds of this schedule a test's result is in, read or not; None if it never is."""
        wanted = set(self._tariff.needs(self._names[test]))
        for count, tests in enumerate(self.schedule(rounds), 1):
            if not (wanted := wanted.difference(tests)):
                return count
        return None

    def takes_time(self, test: int) -> bool:
        return self._tariff.is_timed and self.next_after(())[1, test] > 0

    def next_after(self, path: Path) -> Floats:
        """About what each test would add, by [money or hours, test]: the least that it adds to any one of the path."""
        if path not in self._after:
            if len(path) > 1:
                added = np.minimum(self.next_after(path[:-1]), self.next_after(path[-1:]))
            else:
                added = self.next_after(()).copy() if path else np.zeros((2, len(self._names)))
                for test in self.related[path[0]] if path else range(len(self._names)):
                    added[:, test] = np.subtract(self.of((path, (test,))), self.of((path,)))
                    if path and self.of(((*path, test),)) == self.of((path,)):
                        added[:, test] = 0
            self._after[path] = added
        return self._after[path]

    def tests_counted(self, tests: frozenset[int]) -> int:
        if tests not in self._counted:
            self._counted[tests] = tests_counted([self._names[test] for test in tests], self._cohort)
        return self._counted[tests]


@dataclass(frozen=True, eq=False)
class Objective:
    """Amounts are shares of the avoidable cost of testing nobody."""

    differential: Differential
    losses: Floats  # by [verdict, diagnosis], beyond the cost of the right verdict
    may_refer: bool
    prices: Prices
    unit: float  # in money
    line_penalty: float  # what a card's line must save
    hour_cost: float
    no_result: NoResult
    flagged: float  # the share whom the last opening round decides, and who pay for whatever joins it
    guarded: tuple[int, ...]  # the verdicts that a red flag forbids for some patients
    most_tests: int | None
    price_weight: float = 1.0  # of money against harm; above 1 under a limit on spending

    @cached_property
    def verdicts(self) -> list[int]:
        """Those that a plan may choose."""
        return [verdict for verdict in range(len(self.losses)) if self.may_refer or verdict != REFER]

    @cached_property
    def stakes(self) -> Floats:
        """By diagnosis, the mean loss of naming another one instead."""
        named = self.losses[self.differential.naming]
        stakes: Floats = np.abs(named - named.diagonal()).sum(axis=0) / (len(named) - 1)
        return stakes

    def allows(self, tests: frozenset[int]) -> bool:
        return self.most_tests is None or self.prices.tests_counted(tests) <= self.most_tests

    def charge(self, outlay: Outlay) -> float:
        return self.price_weight * outlay[0] + self.hour_cost * outlay[1]

    def added(self, rounds: Rounds) -> list[float]:
        """What each round adds for a patient who has it."""
        totals = [self.charge(self.prices.of(rounds[:count])) for count in range(len(rounds) + 1)]
        return [after - before for before, after in pairwise(totals)]

    def next_after(self, path: Path) -> Floats:
        money, hours = self.prices.next_after(path)
        return self.price_weight * money + self.hour_cost * hours

    def for_the_flagged(self, first: Path) -> float:
        """What joining these tests to the opening costs the patients whom a red flag decides."""
        if not self.flagged:
            return 0.0
        joined = self.prices.of_opening(first, len(self.prices.opening))
        return self.flagged * (self.charge(joined) - self.charge(self.prices.of(())))

    def losses_of(self, shares: Floats) -> Floats:
        """By [verdict, ...], for shares by [diagnosis, ...]. A matrix product would round by processor."""
        return reduce(np.add, map(np.multiply.outer, self.losses.T, shares))

    def stopping_shares(self, patients: Patients) -> Floats:
        """By row: the share of each diagnosis, and the same again for each guarded verdict, if it is forbidden."""
        held = [patients.flags.forbidden[verdict] for verdict in self.guarded] if patients.flags else []
        return np.vstack([patients.shares, *(patients.shares * rows for rows in held)])

    def stop(self, shares: Floats) -> tuple[int, float]:
        """The cheapest single verdict for a group, and its loss, given the sums of its `stopping_shares`."""
        totals, *held = shares.reshape(-1, self.losses.shape[1])
        losses = (self.losses * totals).sum(axis=1).tolist()
        for verdict, referred in zip(self.guarded, held, strict=True):
            losses[verdict] += float(((self.losses[REFER] - self.losses[verdict]) * referred).sum())
        verdict = min(self.verdicts, key=losses.__getitem__)
        return verdict, losses[verdict]


def objective_of(study: Study, cohort: Cohort, opening: tuple[Round, ...], patients: Patients) -> Objective:
    """The objective of a study, for these patients and after these opening rounds."""
    costs, guards, flags = study.verdict_costs, cohort.safeguards, patients.flags
    losses = costs.regrets
    untested = (losses * patients.shares.sum(axis=1)).sum(axis=1)
    # Referring may be free, and one that has no costs of its own is nobody's choice.
    unit = float(np.delete(untested, [] if costs.prices_referral else REFER).min() or losses.max())
    decided_last = flags and patients.weight[(flags.verdict != UNDECIDED) & (flags.rounds == len(opening))].sum()
    # What chance can save shrinks with the root of the cases, and of the harm that even all tests would leave.
    losses = in_units(losses, unit)
    unavoidable = reduce(np.add, map(np.multiply.outer, losses.T, patients.shares)).min(axis=0).sum()
    chance_saving = float(np.sqrt(np.clip(2 * unavoidable, 0.1, 1) / max(patients.cases, 1)))
    return Objective(
        differential=patients.differential,
        losses=losses,
        may_refer=costs.may_refer,
        prices=Prices(cohort, opening, [binning.name for binning in patients.binnings], unit),
        unit=unit,
        line_penalty=max(
            SETTINGS.line_penalty * chance_saving, SETTINGS.least_line_penalty / (len(patients.sizes) - 1)
        ),
        hour_cost=float(in_units(cohort.tariff.waiting_cost, unit)) if cohort.tariff.is_timed else 0.0,
        no_result=guards.no_result,
        flagged=float(decided_last or 0),
        guarded=tuple(np.flatnonzero(flags.forbidden.any(axis=1)).tolist()) if flags else (),
        most_tests=study.max_tests,
    )
