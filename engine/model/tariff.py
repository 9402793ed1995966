"""What it costs to order a test, given what the patient has already had."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from engine.model.options import option

Round = tuple[str, ...]  # tests that are ordered together: one blood draw, one panel, one visit


@dataclass(frozen=True)
class Price:
    """Tests of one group share a blood draw or a scan: the first costs `price`, later ones `price_in_group`."""

    test: str
    price: float
    group: str = ""
    price_in_group: float | None = None
    minutes: float = 0.0  # from order to result


@dataclass(frozen=True)
class Rules:
    """Clinical limits on the order of tests."""

    known: tuple[str, ...] = option((), "--known TEST", "tests", "On file already, and so free.", since=1)
    first: tuple[str, ...] = option(
        (), "--first TEST", "tests", "Ordered for every patient, in the first round.", since=1
    )
    after: tuple[tuple[str, str], ...] = option(
        (), "--after TEST EARLIER", "tests", "Allowed only in a later round than another.", since=1
    )


@dataclass(frozen=True)
class Tariff:
    """Prices, rules and formulas, all under the cohort's own column names. Without prices, tests are free."""

    prices: tuple[Price, ...] = ()
    rules: Rules = field(default_factory=Rules)
    inputs: dict[str, tuple[str, ...]] = field(default_factory=dict)  # of each derived test
    waiting_cost: float = 0.0  # of an hour

    @cached_property
    def _charged(self) -> dict[str, Price]:
        return {price.test: price for price in self.prices if price.test not in self.rules.known}

    @cached_property
    def is_timed(self) -> bool:
        return any(price.minutes for price in self._charged.values())

    def needs(self, test: str) -> tuple[str, ...]:
        """The columns to obtain, in order, to read this test: what it must follow, then it or its inputs."""
        earlier = [before for later, before in self.rules.after if later == test]
        needed = [name for other in (*earlier, *self.inputs.get(test, ())) for name in self.needs(other)]
        return tuple(dict.fromkeys(needed if test in self.inputs else [*needed, test]))

    def orders(self, tests: Iterable[str]) -> tuple[str, ...]:
        """The columns obtained, each once and in order, by a patient whose path reads these tests."""
        path = list(tests)
        path = [*self.rules.first, *path] if path else []
        if self.rules.after or self.inputs:
            path = [name for test in path for name in self.needs(test)]
        return tuple(dict.fromkeys(path))

    def charges(self, tests: Iterable[str]) -> dict[str, float]:
        """What is paid for each column on a path, with whatever the rules and formulas add to it."""
        charges, opened = {}, set()
        for name in self.orders(tests):
            if price := self._charged.get(name):
                in_group = price.price_in_group if price.group in opened else None
                charges[name] = price.price if in_group is None else in_group
                if price.group:
                    opened.add(price.group)
        return charges

    def total(self, tests: Iterable[str]) -> float:
        return float(sum(self.charges(tests).values()))

    def running_totals(self, tests: Sequence[str]) -> list[float]:
        """The total of the first test, of the first two, and so on."""
        unpaid, paid, totals = self.charges(tests), 0.0, []
        for test in tests:
            for name in self.orders([test]):
                paid += unpaid.pop(name, 0.0)
            totals.append(paid)
        return totals

    def added(self, test: str, path: tuple[str, ...]) -> float:
        """What one more test adds to the price of a path."""
        return self.total((*path, test)) - self.total(path)

    def minutes(self, rounds: Iterable[Round]) -> float:
        """Each round waits for its slowest test. A known test is in already."""
        charged = self._charged
        return float(sum(max((charged[t].minutes for t in tests if t in charged), default=0) for tests in rounds))

    def rounds(self, tests: Iterable[str], had: Collection[str] = ()) -> tuple[Round, ...]:
        """The fewest rounds that obtain these tests for a patient who has had others."""
        number: dict[str, int] = {}
        for name in dict.fromkeys(name for test in tests for name in self.needs(test) if name not in had):
            number[name] = max((number[other] + 1 for other in self._follows(name) if other in number), default=0)
        count = max(number.values(), default=-1) + 1
        return tuple(tuple(name for name in number if number[name] == round_number) for round_number in range(count))

    def _follows(self, test: str) -> list[str]:
        return [name for later, earlier in self.rules.after if later == test for name in self.needs(earlier)]
