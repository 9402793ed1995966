"""Which tests go on a card, and in what order: a local search that adds, drops, moves and exchanges one at a time."""

from collections.abc import Iterable

import numpy as np

from engine.learners.optimiser.card.exits import ExitThresholds
from engine.learners.optimiser.card.plan import MOST_TESTS
from engine.learners.optimiser.card.points import Scorer
from engine.learners.optimiser.objective import Objective, Path
from engine.learners.optimiser.plan import CancelCheck
from engine.model.arrays import Floats

ADDITIONS_TRIED = 6
EXCHANGES_TRIED = 3
PATIENCE = 3  # tests that share a price or a meaning may pay only together, so growing goes on past a loss


class Ordering:
    def __init__(self, scorer: Scorer, objective: Objective, check_cancel: CancelCheck) -> None:
        self.scorer, self.objective, self.check_cancel = scorer, objective, check_cancel
        self.exits = ExitThresholds(scorer.sample, objective)
        self.longest = min(MOST_TESTS, len(scorer.sample.binnings))
        self.near = scorer.score(())
        self.costs: dict[Path, float] = {(): objective.stop(scorer.sample.shares.sum(axis=1))[1]}

    def ranked(self) -> list[Path]:
        """All orders that the search tried, the cheapest first."""
        grown: list[Path] = [()]
        while len(grown[-1]) < min(self.longest, len(self.best(grown)) + PATIENCE):
            grown.append(self.grown(grown[-1]))
        self.settle(self.best(grown[1:]))
        return sorted(filter(None, self.costs), key=self.cost)

    def cost(self, tests: Path) -> float:
        if tests not in self.costs:
            self.check_cancel()
            self.costs[tests] = self.exits.card(tests, self.scorer.score(tests, self.near).in_order(tests))[0]
        return self.costs[tests]

    def best(self, orders: Iterable[Path]) -> Path:
        return min(orders, key=self.cost)

    def grown(self, tests: Path) -> Path:
        """With the best further test at its best place, whether or not it pays."""
        likely = sorted(self.promising(tests, ADDITIONS_TRIED), key=lambda test: self.cost(self.placed(tests, test)))
        return self.best(order for test in likely[:2] for order in _insertions(tests, test))

    def settle(self, tests: Path) -> None:
        """Drop, move, exchange and add tests for as long as that pays."""
        while True:
            start = tests
            for test in start:
                self.near, rest = self.scorer.score(tests), _without(tests, test)
                tests = self.best([tests, rest, *_insertions(rest, test)])
            for test in tests:
                rest = _without(tests, test)
                tests = self.best([tests, *(self.placed(rest, new) for new in self.promising(rest, EXCHANGES_TRIED))])
            if len(tests) < self.longest:
                tests = self.best([tests, self.grown(tests)])
            if self.cost(tests) > self.cost(start) - self.objective.complexity_penalty / 2:
                return

    def promising(self, tests: Path, count: int) -> list[int]:
        """By turns, the tests that would add most to these for their price, and those that would add most."""
        self.near = self.scorer.score(tests, self.near)
        gains = self.scorer.gains(self.near)
        prices = (
            self.objective.price_weight * self.objective.prices.next_after(tests) + self.objective.complexity_penalty
        )
        gains[list(tests)] = -1
        return [test for test in by_turns(gains, prices) if test not in tests][:count]

    def placed(self, tests: Path, test: int) -> Path:
        """With the test put before the first one that costs more than it would there."""
        for place, price in enumerate(self.objective.added(tests)):
            if self.objective.added((*tests[:place], test))[-1] < price:
                return (*tests[:place], test, *tests[place:])
        return (*tests, test)


def by_turns(gains: Floats, prices: Floats) -> list[int]:
    """All tests, named in turn by gain for the price, by gain alone, and by a measure between the two."""
    ranks = [np.argsort(-gains / prices**power, kind="stable") for power in (1, 0.5, 0)]
    return list(dict.fromkeys(np.ravel(ranks, order="F").tolist()))


def _insertions(tests: Path, test: int) -> list[Path]:
    return [(*tests[:place], test, *tests[place:]) for place in range(len(tests) + 1)]


def _without(tests: Path, test: int) -> Path:
    return tuple(other for other in tests if other != test)
