"""A tree of splits, and how it is written down as steps."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.learners.binning.bins import Binning
from engine.learners.optimiser.objective import Objective
from engine.learners.optimiser.patients import MISSING, Patients
from engine.learners.optimiser.plan import Plan
from engine.learners.optimiser.prices import Path, Rounds
from engine.learners.optimiser.settings import SETTINGS
from engine.learners.optimiser.tree.splits import Split
from engine.model.arrays import Floats, Ints
from engine.model.costs import REFER, RULE_OUT, VERDICTS
from engine.model.protocol import Route, Step
from engine.model.tariff import Round


def with_test(rounds: Rounds, test: int, objective: Objective) -> Rounds:
    """A path's rounds once it reads this test too.

    The test is ordered with an earlier one if that costs nothing and spares a wait or a second request to one panel.
    The first goes with the opening rounds, unless a red flag would make it needless for some.
    """
    prices = objective.prices
    if any(test in tests for tests in rounds):
        return rounds
    for place, tests in enumerate(rounds):
        worth_it = prices.takes_time(test) or not prices.related[test].isdisjoint(tests)
        if worth_it and prices.comes_free(rounds[: place + 1], test):
            return (*rounds[:place], (*tests, test), *rounds[place + 1 :])
    return ((test,),) if rounds == START and not objective.flagged else (*rounds, (test,))


START: Rounds = ((),)


@dataclass(frozen=True, eq=False)
class Tree(Plan):
    """A leaf, or a split with its lower and upper branch."""

    verdict: int
    split: Split | None = None
    branches: tuple["Tree", ...] = ()

    @cached_property
    def leaves(self) -> int:
        return sum(branch.leaves for branch in self.branches) or 1

    @cached_property
    def tests(self) -> frozenset[int]:
        return frozenset([self.split.test]).union(*(own.tests for own in self.branches)) if self.split else frozenset()

    @cached_property
    def cuts(self) -> frozenset[tuple[int, int]]:
        """Each split's test, with its first upper bin."""
        own = [(self.split.test, self.split.cut)] if self.split else []
        return frozenset(own).union(*(branch.cuts for branch in self.branches))

    @property
    def complexity(self) -> float:
        return SETTINGS.split_penalty * (self.leaves - 1)

    def first_round(self, objective: Objective) -> Path:
        return self._ordered_with(START, 0, objective)

    def endings(self, patients: Patients, objective: Objective) -> tuple[Ints, Floats]:
        verdict, outlay = np.empty(len(patients), dtype=np.intp), np.empty((2, len(patients)))
        nodes: list[tuple[Tree, Ints, Rounds]] = [(self, np.arange(len(patients)), START)]
        for tree, rows, rounds in nodes:
            if split := tree.split:
                rounds = with_test(rounds, split.test, objective)
                sides = split.divide(patients, rows, objective.no_result == "refer")
                nodes += [(own, side, rounds) for own, side in zip((*tree.branches, Tree(REFER)), sides, strict=True)]
            elif len(rows):
                verdict[rows], (outlay[0, rows], outlay[1, rows]) = tree.verdict, objective.prices.of(rounds)
        if patients.flags:
            verdict[patients.flags.never_out & (verdict == RULE_OUT)] = REFER
        return verdict, outlay

    def steps(self, binnings: tuple[Binning, ...], objective: Objective) -> tuple[Step, ...]:
        """Successive splits of one test become one step. A test that is read again lists only the results left."""
        steps = []
        queue: list[tuple[Tree, dict[int, list[int]], Rounds]] = [(self, {}, START)] if self.split else []
        for tree, left, before in queue:  # `left` holds, by test, the bins that can reach the subtree
            assert tree.split
            test = tree.split.test
            rounds, bins = with_test(before, test, objective), left.get(test, list(range(binnings[test].size)))
            ends = [tree.after(test, own) for own in bins]
            route: dict[Tree, Route] = {}
            for end in dict.fromkeys(ends):
                route[end] = len(queue) if end.split else VERDICTS[end.verdict]
                if end.split:
                    queue.append((end, left | {test: [b for b, e in zip(bins, ends, strict=True) if e is end]}, rounds))
            bands, by_band = binnings[test].merged({own: route[end] for own, end in zip(bins, ends, strict=True)})
            ordered: tuple[Round, ...] = ()
            if len(rounds) > len(before) or tree is self:
                whole = (*rounds[:-1], tree._ordered_with(before, len(rounds) - 1, objective))
                had = objective.prices.schedule(rounds[:-1]) if len(rounds) > 1 else objective.prices.opening
                ordered = objective.prices.schedule(whole)[len(had) :]
            without_result = route.get(tree.after(test, MISSING), by_band[0])
            steps.append(Step(binnings[test].name, bands, (*by_band, without_result), rounds=ordered))
        return tuple(steps)

    def after(self, test: int, result: int) -> "Tree":
        """Where a result in this bin leads, through all successive splits of its test."""
        tree = self
        while tree.split and tree.split.test == test:
            tree = tree.branches[int(tree.split.upper[result])]
        return tree

    def _ordered_with(self, before: Rounds, place: int, objective: Objective) -> Path:
        """All tests that any path through this tree puts in that round."""
        return tuple(dict.fromkeys(test for rounds in self._paths(before, objective) for test in rounds[place]))

    def _paths(self, before: Rounds, objective: Objective) -> Iterator[Rounds]:
        if not self.split:
            yield before
            return
        for branch in self.branches:
            yield from branch._paths(with_test(before, self.split.test, objective), objective)
