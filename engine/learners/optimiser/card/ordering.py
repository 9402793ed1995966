"""Which tests go on a card, and in which rounds: a local search that adds, drops, moves and exchanges whole panels."""

from collections.abc import Iterable, Sequence

import numpy as np

from engine.learners.optimiser.card.exits import ExitThresholds
from engine.learners.optimiser.card.layout import by_price, lawful, merges, moves, panels, placements, tests_of, without
from engine.learners.optimiser.card.plan import layout_complexity
from engine.learners.optimiser.card.points import Scorer
from engine.learners.optimiser.objective import Objective, stopping_shares
from engine.learners.optimiser.plan import CancelCheck
from engine.learners.optimiser.prices import Path, Rounds
from engine.learners.optimiser.settings import SETTINGS
from engine.model.arrays import Flags, Floats

STEPS = 60  # between the lowest and the highest total; fine enough that rounding favours no card


class Ordering:
    def __init__(self, scorer: Scorer, objective: Objective, check_cancel: CancelCheck) -> None:
        self.scorer, self.objective, self.check_cancel = scorer, objective, check_cancel
        self.exits = ExitThresholds(scorer.patients, objective)
        self.scores = scorer.around(())
        self._centre: list[int] = []
        self.costs: dict[Rounds, float] = {(): objective.stop(stopping_shares(scorer.patients).sum(axis=1))[1]}
        # A test's gain in log likelihood, for each patient, is about its saving.
        self._least_gain = objective.line_penalty * scorer.counts.sum() / 2

    def ranked(self) -> list[Rounds]:
        """All that the search tried, the cheapest first."""
        if starts := [rounds for power in SETTINGS.price_powers for rounds in self.ladder(power)]:
            self.settle(self.best(starts))
        return sorted(filter(None, self.costs), key=self.cost)

    def ladder(self, power: float) -> list[Rounds]:
        """Ever larger cards, each with the tests that add most for this power of their price.

        Cost is no guide at first: where one verdict is far safer, it takes several tests to change anybody's.
        """
        cards: list[Rounds] = [()]
        while options := self.options(self.centre_on(cards[-1])):
            tests = max(options, key=lambda own: round(options[own][0] / options[own][1] ** power, 6))
            rounds = self._fitting(by_price(cards[-1], tests, self.objective))
            if rounds in cards or len(cards) > SETTINGS.most_lines:
                break
            cards.append(rounds)
            best = self.best(cards)
            if best and len(cards) - cards.index(best) > SETTINGS.patience:
                break
        return cards[1:]

    def centre_on(self, rounds: Rounds) -> Rounds:
        """Fit these tests exactly, so that cards like theirs are judged well."""
        if (tests := tests_of(rounds)) != self._centre:
            self.scores, self._centre = self.scorer.around(tests, self.scores), tests
            if rounds:
                self.costs[rounds] = min(self.cost(rounds), self._evaluate(rounds))
        return rounds

    def cost(self, rounds: Rounds) -> float:
        if rounds not in self.costs:
            self.costs[rounds] = self._evaluate(rounds)
        return self.costs[rounds]

    def _evaluate(self, rounds: Rounds) -> float:
        self.check_cancel()
        tests = [test for own in rounds for test in own]
        read = np.arange(len(tests)) < np.cumsum([len(own) for own in rounds])[:, None]
        log_odds = (read * self.scores.staged_weights(rounds)) @ self.scorer.features.take(tests, axis=0)
        log_odds -= log_odds.min() - 1e-4
        log_odds *= STEPS / (log_odds.max() + 1e-3)
        cost, limits = self.exits.place(rounds, list(log_odds.astype(np.intp)))
        return round(cost + self.objective.line_penalty * layout_complexity(rounds, limits), 10)

    def best(self, options: Iterable[Rounds]) -> Rounds:
        return min((own if own in self.costs else self._fitting(own) for own in options), key=self.cost)

    def _fitting(self, rounds: Rounds) -> Rounds:
        """Lawful and within the limits: the weakest tests go, and the cheapest rounds join the one before."""
        while len(tests := tests_of(rounds)) > SETTINGS.most_lines or not self.objective.allows(frozenset(tests)):
            rounds = without(rounds, self.scores.weakest(tests)[:1])
        rounds = lawful(rounds, self.objective)
        while len(rounds) > SETTINGS.most_rounds:
            cheapest = int(np.argmin(self.objective.added(rounds)[1:]))
            rounds = lawful(list(merges(rounds))[cheapest], self.objective)
        return rounds

    def grown(self, rounds: Rounds) -> Rounds:
        """With the best further tests at their best place, whether or not they pay."""

        def cost_with(tests: Path) -> float:
            return self.cost(self._fitting(by_price(rounds, tests, self.objective)))

        likely = sorted(self.promising(rounds, SETTINGS.additions_tried), key=cost_with)
        return self.best(placements(rounds, likely[0])) if likely else rounds

    def settle(self, rounds: Rounds) -> None:
        """Drop, move, exchange and add tests for as long as that pays."""
        for _ in range(SETTINGS.settling_passes):
            start = self.centre_on(rounds)
            for test in self.scores.weakest(tests_of(rounds))[: SETTINGS.drops_tried]:
                rounds = self.best([rounds, without(rounds, [test])])
            for tests in panels(self.centre_on(rounds), self.objective):
                rounds = self.best([rounds, without(rounds, tests), *moves(rounds, tests)])
            rounds = self.centre_on(self.best([rounds, *merges(rounds)]))
            for tests in panels(rounds, self.objective):
                rest = lawful(without(rounds, tests), self.objective)
                others = [new for new in self.promising(rest, SETTINGS.exchanges_tried + 1) if new != tests]
                rounds = self.best(
                    [rounds, *(by_price(rest, new, self.objective) for new in others[: SETTINGS.exchanges_tried])]
                )
            # A test that later ones make redundant may still let some patients leave before them.
            for place in reversed(range(len(rounds))):
                before, after = rounds[:place], rounds[place:]
                others = self.promising(before, SETTINGS.exchanges_tried, unless=tests_of(after))
                rounds = self.best([rounds, *((*before, new, *after) for new in others)])
            while (more := self.best([rounds, self.grown(self.centre_on(rounds))])) != rounds:
                rounds = more
            if not rounds or self.cost(rounds) > self.cost(start) - self.objective.line_penalty:
                return

    def promising(self, rounds: Rounds, count: int, unless: Sequence[int] = ()) -> list[Path]:
        """Single tests and panels, in turn those that would add most for their price, and those that would add most."""
        options = self.options(rounds, unless)
        return [list(options)[own] for own in by_turns(*np.array(list(options.values())).reshape(-1, 2).T)[:count]]

    def options(self, rounds: Rounds, unless: Sequence[int] = ()) -> dict[Path, tuple[float, float]]:
        """The single tests and the panels that could be added, each with its gain and its price."""
        had = tests_of(rounds)
        gains, prices = self.scores.gains(had), self.objective.next_after(tuple(had))
        gains[list(unless)] = 0
        options: dict[Path, tuple[float, float]] = {}
        seen: set[int] = set()
        for test in np.argsort(-gains, kind="stable")[: np.count_nonzero(gains)].tolist():
            if test not in seen or not prices[test]:
                options[(test,)] = gains[test], prices[test]
            if test not in seen:
                free = self.objective.next_after((*had, test)) == 0
                free[list(unless)] = False
                seen.update(np.flatnonzero(free & ((prices > 0) == (prices[test] > 0))).tolist())
                tests, gain = self._with_companions(had, test, free & ((prices > 0) | (prices[test] == 0)))
                options[tests] = gains[test] + gain, prices[test]
        return {
            tests: (gain, price + self.objective.line_penalty * len(tests)) for tests, (gain, price) in options.items()
        }

    def _with_companions(self, had: list[int], test: int, free: Flags) -> tuple[Path, float]:
        """The test with those that come free with it and are worth a line, and what they gain."""
        tests, gained = [test], 0.0
        while len(tests) < min(free.sum(), SETTINGS.most_lines // 2):
            gains = self.scores.gains(had + tests) * free
            if gains.max() <= self._least_gain:
                break
            tests.append(int(gains.argmax()))
            gained += gains.max()
        return tuple(sorted(tests)), gained


def by_turns(gains: Floats, prices: Floats) -> list[int]:
    """All positions, named in turn by gain for the price, by gain alone, and by a measure between the two."""
    ranks = [np.argsort(-gains / divisor, kind="stable") for divisor in (prices, np.sqrt(prices), 1)]
    return list(dict.fromkeys(np.ravel(ranks, order="F").tolist()))
