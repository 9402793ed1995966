"""The search for a card: which tests go on it, and in which rounds."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import itemgetter
from typing import Generic, Protocol

import numpy as np

from engine.learners.optimiser.banding import bandings_of
from engine.learners.optimiser.card.column_points import ColumnScorer, SparseFit, tuned_columns
from engine.learners.optimiser.card.columns import ColumnCard, Columns, LeadThresholds
from engine.learners.optimiser.card.plan import (
    NEVER,
    Card,
    CardPlan,
    Earned,
    Exits,
    ExitThresholds,
    Points,
    by_price,
    lawful,
    merges,
    moves,
    panels,
    placements,
    tests_of,
    without,
)
from engine.learners.optimiser.card.points import Scorer, joint_curves, tuned, whole_points
from engine.learners.optimiser.objective import Objective, Path, Rounds
from engine.learners.optimiser.patients import WIDTH, Patients
from engine.learners.optimiser.plan import CancelCheck, Plan, Search
from engine.learners.optimiser.settings import SETTINGS
from engine.learners.optimiser.tree.plan import Tree
from engine.learners.training import by_turns
from engine.model.arrays import Flags, Floats

# Which tests go on a card, and in which rounds: a local search that adds, drops, moves and exchanges whole panels.


class Judge(Protocol):
    """What the search for a layout asks of a model of the tests."""

    patients: Patients
    counts: Floats  # by [diagnosis, row], as the model weighs them

    def centre_on(self, tests: Sequence[int]) -> bool:
        """Get ready to judge cards with about these tests. Gives whether that changes any judgement."""

    def gains(self, tests: Sequence[int]) -> Floats:
        """The log likelihood that each further test would add to these."""

    def weakest(self, tests: Sequence[int]) -> list[int]:
        """These tests, from the one that would be missed least."""

    def cost(self, rounds: Rounds) -> float:
        """About what a card of this layout would cost, complexity included."""


class Ordering:
    """A local search that adds, drops, moves and exchanges tests and whole panels."""

    def __init__(self, judge: Judge, objective: Objective, check_cancel: CancelCheck) -> None:
        self.judge, self.objective, self.check_cancel = judge, objective, check_cancel
        untested = objective.stop(objective.stopping_shares(judge.patients).sum(axis=1))[1]
        self.costs: dict[Rounds, float] = {(): untested}
        # A test's gain in log likelihood, for each patient, is about its saving.
        self._least_gain = objective.line_penalty * judge.counts.sum() / 2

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
            tests = max(options, key=lambda layout: round(options[layout][0] / options[layout][1] ** power, 6))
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
        if self.judge.centre_on(tests_of(rounds)) and rounds:
            self.costs[rounds] = min(self.cost(rounds), self._evaluate(rounds))
        return rounds

    def cost(self, rounds: Rounds) -> float:
        if rounds not in self.costs:
            self.costs[rounds] = self._evaluate(rounds)
        return self.costs[rounds]

    def _evaluate(self, rounds: Rounds) -> float:
        self.check_cancel()
        return round(self.judge.cost(rounds), 10)

    def best(self, options: Iterable[Rounds]) -> Rounds:
        return min((option if option in self.costs else self._fitting(option) for option in options), key=self.cost)

    def _fitting(self, rounds: Rounds) -> Rounds:
        """Lawful and within the limits: the weakest tests go, and the cheapest rounds join the one before."""
        while len(tests := tests_of(rounds)) > SETTINGS.most_lines or not self.objective.allows(frozenset(tests)):
            rounds = without(rounds, self.judge.weakest(tests)[:1])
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
            for test in self.judge.weakest(tests_of(rounds))[: SETTINGS.drops_tried]:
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
        return [list(options)[place] for place in by_turns(*np.array(list(options.values())).reshape(-1, 2).T)[:count]]

    def options(self, rounds: Rounds, unless: Sequence[int] = ()) -> dict[Path, tuple[float, float]]:
        """The single tests and the panels that could be added, each with its gain and its price."""
        had = tests_of(rounds)
        gains, prices = self.judge.gains(had), self.objective.next_after(tuple(had))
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
            gains = self.judge.gains(had + tests) * free
            if gains.max() <= self._least_gain:
                break
            tests.append(int(gains.argmax()))
            gained += gains.max()
        return tuple(sorted(tests)), gained


# The search for a card: layouts are tried on a thinned sample, and the best few are settled on all of it.

Priced = tuple[float, CardPlan[Earned]]


class LayoutSearch(Search, Generic[Earned]):
    """The search for a card of either kind: layouts are tried on a thinned sample, and the best get their points."""

    _exits: Callable[[Patients, Objective], Exits[Earned]]

    def __init__(self, patients: Patients, real: Patients, check_cancel: CancelCheck) -> None:
        self._patients, self._quick, self._real, self._check_cancel = patients, patients.thinned(), real, check_cancel
        self._bandings = bandings_of(real)
        self._card: CardPlan[Earned] | None = None

    @abstractmethod
    def _judge(self, objective: Objective) -> Judge:
        """A fresh model of the tests, from which later points are taken too."""

    @abstractmethod
    def _with_points(self, rounds: Rounds, exits: Exits[Earned]) -> Priced[Earned] | None:
        """The card of this layout, with points from the model."""

    @abstractmethod
    def _retuned(self, card: CardPlan[Earned], exits: Exits[Earned]) -> Earned:
        """The card's points after one pass of tuning by cost."""

    def find(self, objective: Objective) -> Plan:
        self._ordering = Ordering(self._judge(objective), objective, self._check_cancel)
        finalists: dict[tuple[int, ...], Rounds] = {}
        for rounds in self._ordering.ranked():
            behind = self._ordering.cost(rounds) - min(map(self._ordering.cost, finalists.values()), default=np.inf)
            if len(finalists) == SETTINGS.finalists or behind > SETTINGS.finalist_margin * objective.line_penalty:
                break
            finalists.setdefault(tuple(tests_of(rounds)), rounds)
        exits = self._exits(self._patients, objective)
        cards = [priced for rounds in finalists.values() if (priced := self._with_points(rounds, exits))]
        if not cards:
            self._card = None
            return self.adapt(objective)
        best = _pruned(self._tuned(min(cards, key=itemgetter(0)), exits), exits)
        self._card = best[1]
        return self._shortened(best, exits)

    def _tuned(self, best: Priced[Earned], exits: Exits[Earned]) -> Priced[Earned]:
        for _ in range(SETTINGS.tuning_passes):
            self._check_cancel()
            better = exits.tidied(best[1].rounds, self._retuned(best[1], exits))
            if not better or better[0] >= best[0]:
                break
            best = better
        return best

    def adapt(self, objective: Objective) -> Plan:
        """The same points with new limits, less any last rounds that no longer pay."""
        self._check_cancel()
        if not self._card:
            return Tree(objective.stop(objective.stopping_shares(self._patients).sum(axis=1))[0])
        exits = self._exits(self._patients, objective)
        return self._shortened(exits.card(self._card.rounds, self._card.points), exits)

    def _shortened(self, priced: Priced[Earned], exits: Exits[Earned]) -> Plan:
        (cost, card), objective = priced, exits.objective
        verdict, loss = objective.stop(objective.stopping_shares(self._patients).sum(axis=1))
        rounds = card.rounds
        while any(rounds := rounds[:-1]) and (shorter := exits.card(rounds, card.points))[0] <= cost:
            cost, card = shorter
        return self._reached(card, objective) if cost < loss else Tree(verdict)

    def smaller(self, objective: Objective, within: float) -> list[Plan]:
        """With fewer rounds, and with fewer and fewer lines."""
        if not self._card:
            return []
        exits, rounds, points = self._exits(self._quick, objective), self._card.rounds, self._card.points
        dearest = exits.card(rounds, points)[0] * (1 + within)
        layouts = [*merges(rounds), (tuple(tests_of(rounds)),), *(rounds[:count] for count in range(1, len(rounds)))]
        cards = [exits.tidied(layout, points, 1) for layout in dict.fromkeys(layouts)]
        while len(tests := tests_of(rounds)) > 1:
            self._check_cancel()
            options = (lawful(without(rounds, [test]), objective) for test in self._ordering.judge.weakest(tests)[:2])
            rounds = min(options, key=self._ordering.cost)
            cards.append(fewer := exits.tidied(rounds, points, 1))
            if not fewer or fewer[0] > dearest:
                break
        return [self._reached(card, objective) for cost, card in filter(None, cards) if cost <= dearest]

    def plainer(self, objective: Objective) -> Iterator[Plan]:
        """Each lacks the line that the one before would miss least, and has its points tuned afresh."""
        card, exits = self._card, self._exits(self._patients, objective)
        quick = self._exits(self._quick, objective)
        while card and len(card.tests) > 1:
            self._check_cancel()
            fewer = filter(None, (quick.tidied(without(card.rounds, [test]), card.points, 1) for test in card.tests))
            kept = min(fewer, key=itemgetter(0))[1]
            starts = exits.card(kept.rounds, kept.points), self._with_points(kept.rounds, exits)
            priced = self._tuned(min(filter(None, starts), key=itemgetter(0)), exits)
            card = priced[1]
            yield self._shortened(priced, exits)

    def _reached(self, card: CardPlan[Earned], objective: Objective) -> CardPlan[Earned]:
        """Without the early exits that no real patient takes."""
        verdict, last_round = card.stops(self._real, objective)
        count = len(objective.losses)
        return card.keeping(set(zip(*np.divmod(np.unique(count * last_round + verdict), count), strict=True)))


class CardSearch(LayoutSearch[Points]):
    """For two diagnoses, which one total tells apart."""

    _exits = ExitThresholds

    def _judge(self, objective: Objective) -> Judge:
        self._scorer = Scorer(self._patients, self._quick, self._bandings, objective)
        return self._scorer

    def _with_points(self, rounds: Rounds, exits: Exits[Points]) -> Priced[Points] | None:
        self._check_cancel()
        scorer, tests = self._scorer, tests_of(self._ordering.centre_on(rounds))
        curves = joint_curves(scorer, rounds, scorer.scores.staged_weights(rounds))
        quick = [scorer.exits.tidied(rounds, whole_points(curves, span, tests), 1) for span in SETTINGS.spans]
        best = min(filter(None, quick), key=itemgetter(0), default=None)
        return best and exits.card(best[1].rounds, best[1].points)

    def _retuned(self, card: CardPlan[Points], exits: Exits[Points]) -> Points:
        assert isinstance(card, Card)
        return tuned(card, exits, self._bandings).points

    def ruling_in(self, plan: Plan, test: int, beyond: Flags, verdict: int, objective: Objective) -> Plan | None:
        """Those bins earn enough points to reach the rule-in total of the round that brings the result."""
        assert isinstance(plan, Card)
        prices, rounds, limits = objective.prices, list(plan.rounds), list(plan.limits)
        arrival = prices.arrival(plan.rounds, test)
        ends = [len(prices.schedule(plan.rounds[: count + 1])) for count in range(len(rounds))]
        if arrival is None or arrival == ends[-1]:
            return None
        place = next(place for place, end in enumerate(ends) if end >= arrival)
        if test in tests_of(plan.rounds[place + 1 :]) or test in tests_of(plan.rounds[:place]):
            return None
        tests = tuple(dict.fromkeys((*rounds[place], test)))
        rounds[place] = early = tuple(t for t in tests if (prices.arrival(plan.rounds, t) or 0) <= arrival)
        if early != tests:  # the others come later, as a second sample does
            rounds.insert(place + 1, tuple(t for t in tests if t not in early))
            limits.insert(place, (-NEVER, NEVER))
        points, (low, high) = {test: np.zeros(WIDTH, dtype=np.intp)} | plan.points, limits[place]
        high = min(high, 1 + sum(int(points[t].max()) for t in tests_of(tuple(rounds[: place + 1]))))
        points[test] = np.where(beyond, max(high, points[test].max()), points[test])
        limits[place] = min(low, high), high
        return Card(tuple(rounds), points, tuple(limits))


class ColumnSearch(LayoutSearch[Columns]):
    """For more than two diagnoses, each of which has its column."""

    _exits = LeadThresholds

    def _judge(self, objective: Objective) -> Judge:
        self._scorer = ColumnScorer(self._patients, self._quick, self._bandings, objective)
        return self._scorer

    def _with_points(self, rounds: Rounds, exits: Exits[Columns]) -> Priced[Columns] | None:
        self._check_cancel()
        fit = SparseFit(self._patients, self._scorer, rounds)
        exits = LeadThresholds(fit.patients, exits.objective)
        cards = (exits.tidied(rounds, fit.whole_points(span)) for span in SETTINGS.column_spans)
        return min(filter(None, cards), key=itemgetter(0), default=None)

    def _retuned(self, card: CardPlan[Columns], exits: Exits[Columns]) -> Columns:
        assert isinstance(card, ColumnCard)
        return tuned_columns(card, self._patients, exits.objective, self._bandings)

    def ruling_in(self, plan: Plan, test: int, beyond: Flags, verdict: int, objective: Objective) -> Plan | None:
        """No points would be sure to outweigh all that the other columns may have earned."""
        return None


def _pruned(best: Priced[Earned], exits: Exits[Earned]) -> Priced[Earned]:
    """Every line and every round must earn its place with the final points."""
    for test in sorted(best[1].tests, key=best[1].strength)[: SETTINGS.drops_tried // 2]:
        best = min(
            filter(None, [best, exits.tidied(without(best[1].rounds, [test]), best[1].points)]), key=itemgetter(0)
        )
    # A round without an exit is no round of its own.
    for place in reversed(range(len(best[1].rounds) - 1)):
        if place < len(best[1].rounds) - 1 and not best[1].stops_after(place):
            merged = exits.tidied(list(merges(best[1].rounds))[place], best[1].points)
            best = min(filter(None, [best, merged]), key=itemgetter(0))
    return best
