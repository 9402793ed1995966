"""What rounds of tests cost in money and time: the tariff's answers, remembered, and free of the unit of money."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from engine.learners.limits import tests_counted
from engine.model.arrays import Floats
from engine.model.cohort import Cohort
from engine.model.tariff import Round

Path = tuple[int, ...]  # positions among the patients' tests
Rounds = tuple[Path, ...]  # the first goes with the last opening round; an `after` rule may split any of them
Outlay = tuple[float, float]  # money, and hours; if no test has minutes, each round counts as an hour


def in_units(amount: Floats | float, unit: float) -> Floats:
    """Dropping the last digits makes the search take the same turns in euros as in cents."""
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
        self.related = [{t, *(u for u, other in enumerate(shared) if own & other)} for t, own in enumerate(shared)]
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
        read, later = ([self._names[test] for test in chain(*own)] for own in (rounds[:count], rounds[count:]))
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
