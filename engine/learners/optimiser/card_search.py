"""Which tests go on the card, and in what order."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from engine.learners.optimiser.cutoffs import Card, Stopper
from engine.learners.optimiser.points import Score, Scorer
from engine.learners.optimiser.stakes import Path, Stakes

MOST_TESTS = 9
TEST_FEE = 0.002  # what a test must save, as a share of the cost of testing nobody


class CardSearch:
    """A local search over orders of tests: add one, drop one, move one, exchange one."""

    def __init__(self, scorer: Scorer, stakes: Stakes, pulse: Callable[[], None]) -> None:
        self.scorer, self.stakes, self.pulse = scorer, stakes, pulse
        self.sample = scorer.sample
        self.stopper = Stopper(self.sample, stakes)
        shares = self.sample.shares.sum(axis=1)
        self.latest = Score({}, float(np.log(shares[1] / shares[0])))
        self.scores = {frozenset[int](): self.latest}
        self.points: dict = {}
        self.cards: dict[Path, Card] = {(): Card((), (), (), stakes.stop(shares)[1])}

    def score(self, tests: Path) -> Score:
        key = frozenset(tests)
        if key not in self.scores:
            self.scores[key] = self.scorer.fit(tuple(sorted(tests)), self.latest)
            self.points[key] = self.scores[key].points()
        return self.scores[key]

    def cost(self, tests: Path) -> float:
        if tests not in self.cards:
            self.pulse()
            self.score(tests)
            points = self.points[frozenset(tests)]
            self.cards[tests] = self.stopper.card(tests, tuple(points[test] for test in tests), 1)
        return self.cards[tests].cost + TEST_FEE * len(tests)

    def best(self, orders: Iterable[Path]) -> Path:
        return min(orders, key=self.cost)

    def promising(self, tests: Path, count: int) -> list[int]:
        """The tests that would add most to these, and those that would add most for their price."""
        self.latest = self.score(tests)
        gains = self.scorer.gains(self.latest, np.ones(len(self.sample)))
        gains[list(tests)] = -1
        prices = self.stakes.thrift * self.stakes.prices.next_after(tests) + TEST_FEE
        ranks = np.stack([np.argsort(-gains / prices**power, kind="stable") for power in (1, 0.5, 0)], axis=1)
        return [test for test in dict.fromkeys(ranks.ravel().tolist()) if test not in tests][:count]

    def placed(self, tests: Path, test: int) -> Path:
        """With the test put before the first dearer one."""
        prices = np.diff([self.stakes.price(tests[:layer]) for layer in range(len(tests) + 1)])
        own = [
            self.stakes.price((*tests[:layer], test)) - self.stakes.price(tests[:layer]) for layer in range(len(tests))
        ]
        place = next((layer for layer in range(len(tests)) if own[layer] < prices[layer]), len(tests))
        return (*tests[:place], test, *tests[place:])

    def grown(self, tests: Path) -> Path:
        """With the best further test at its best place, whether or not it pays."""
        likely = sorted(self.promising(tests, 6), key=lambda test: self.cost(self.placed(tests, test)))
        return self.best(order for test in likely[:2] for order in insertions(tests, test))

    def tidied(self, tests: Path) -> Path:
        """After dropping, moving and exchanging tests for as long as that pays."""
        while True:
            start = tests
            for test in start:
                self.latest = self.score(tests)
                rest = tuple(other for other in tests if other != test)
                tests = self.best([tests, rest, *insertions(rest, test)])
            for test in tests:
                rest = tuple(other for other in tests if other != test)
                others = [other for other in self.promising(rest, 3) if other != test]
                tests = self.best([tests, *(self.placed(rest, other) for other in others)])
            if len(tests) < min(MOST_TESTS, len(self.sample.scales)):
                tests = self.best([tests, self.grown(tests)])
            if self.cost(tests) > self.cost(start) - TEST_FEE / 2:
                return tests

    def run(self) -> Card:
        # Growing goes on past a loss, since tests that share a price or a meaning may pay only together.
        grown: list[Path] = [()]
        while len(grown[-1]) < min(MOST_TESTS, len(self.sample.scales)):
            grown.append(self.grown(grown[-1]))
            if len(grown[-1]) >= len(self.best(grown)) + 3:
                break
        tests = self.best([(), self.tidied(self.best(grown[1:]))])
        return self.stopper.card(tests, self.cards[tests].points, 3) if tests else self.cards[()]


def insertions(tests: Path, test: int) -> Iterator[Path]:
    return ((*tests[:place], test, *tests[place:]) for place in range(len(tests) + 1))
