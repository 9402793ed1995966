"""Threshold moving: a decision tree that ignores costs, with its leaves decided by their expected costs.

The tree is grown here, on counts, because scikit-learn's cannot group categories or be cancelled.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import itemgetter

import numpy as np

from engine.learners.binning import Binned, Outcomes, best_split
from engine.learners.training import within_limit
from engine.model.arrays import Floats, Ints
from engine.model.cohort import Cohort
from engine.model.costs import RULE_IN, RULE_OUT, Verdict, VerdictCosts
from engine.model.messages import Progress
from engine.model.protocol import Bands, Protocol, Route, Step
from engine.protocols.assembly import assemble
from engine.validation.cross import by_content

DEPTH = 5
LEAST_LEAF = 5
MOST_TESTS = 60  # that a tree chooses among


@dataclass(frozen=True)
class RiskTree:
    shares: tuple[float, ...]  # by diagnosis
    test: str = ""  # empty in a leaf
    bands: Bands | None = None
    sides: tuple["RiskTree", ...] = ()
    missing_side: int = 0  # the side with more patients, so that a blank is no evidence


def grow_risk_tree(tests: Sequence[Binned], cohort: Cohort, most_tests: int | None, progress: Progress) -> RiskTree:
    """The entropy tree of these patients, on at most `most_tests` tests.

    If it reads too many tests, it is grown again on those that removed most entropy.
    """
    places = {test.name: place for place, test in enumerate(by_content(cohort.tests, cohort.diagnosis))}
    tests = sorted(tests, key=lambda test: places[test.name])  # for the sake of ties
    outcomes, removed_by = Outcomes.of(cohort), defaultdict[str, float](float)
    tests = _shortlist(tests, outcomes, progress)
    tree = _grown(tests, outcomes, removed_by, progress)
    kept = within_limit(sorted(removed_by, key=lambda name: -removed_by[name]), cohort, most_tests)
    if len(kept) == len(removed_by):
        return tree
    tests = [test for test in tests if test.name in kept]
    return _grown(tests, outcomes, removed_by, progress) if tests else RiskTree(tree.shares)


def _shortlist(tests: Sequence[Binned], outcomes: Outcomes, progress: Progress) -> Sequence[Binned]:
    """Of very many tests, those whose best split of all patients removes most entropy."""
    if len(tests) <= MOST_TESTS:
        return tests
    removed = []
    for test in tests:
        progress("Growing the threshold tree", 0.0)
        removed.append(_split(test, test.counts(outcomes)[:-1], LEAST_LEAF / outcomes.worth)[0])
    return [tests[place] for place in np.sort(np.argsort(np.negative(removed), kind="stable")[:MOST_TESTS])]


def _grown(tests: Sequence[Binned], outcomes: Outcomes, removed_by: dict[str, float], progress: Progress) -> RiskTree:
    least = LEAST_LEAF / outcomes.worth

    def grow(patients: Ints, depth: int, done: float) -> RiskTree:
        counts = tests[0].counts(outcomes, patients).sum(axis=0)
        shares = tuple((counts / counts.sum()).tolist())
        if depth == DEPTH or max(shares) == 1:
            return RiskTree(shares)
        splits, theirs = [], outcomes.among(patients)
        for test in tests:
            progress("Growing the threshold tree", done)
            splits.append(_split(test, theirs.counts(test.placed.take(patients), test.size + 1)[:-1], least))
        best = max(range(len(tests)), key=lambda position: splits[position][0])
        removed, side_of = splits[best]
        if removed <= 0:
            return RiskTree(shares)
        removed_by[tests[best].name] += removed
        side = side_of[tests[best].placed[patients]]
        sides = tuple(grow(patients[side == s], depth + 1, done + s * 0.5 ** (depth + 1)) for s in (0, 1))
        bands, _ = tests[best].merged(dict(sorted(enumerate(side_of[:-1].tolist()), key=itemgetter(1))))
        return RiskTree(shares, tests[best].name, bands, sides, int(side_of[-1]))

    return grow(np.arange(len(outcomes.diagnosis)), 0, 0.0)


def _split(test: Binned, counts: Floats, least: float) -> tuple[float, Ints]:
    """The entropy removed by the test's best split, and each band's side, the missing band last."""
    sizes, orders = counts.sum(axis=1), [np.arange(len(counts))]
    if not test.ordered:  # by the share of each diagnosis in turn; of two, one says all
        shares = counts.T[counts.shape[1] == 2 :] / np.maximum(sizes, 1e-9)
        orders = list(np.argsort(shares, kind="stable"))
    removed, below, order = max(((*best_split(counts[order], least), order) for order in orders), key=itemgetter(0))
    side_of = np.zeros(len(counts) + 1, dtype=np.int8)
    side_of[order[below:]] = 1
    side_of[-1] = sizes[order[below:]].sum() > sizes[order[:below]].sum()
    return removed, side_of


def at_least_cost(tree: RiskTree, costs: VerdictCosts, cohort: Cohort) -> Protocol:
    """The tree with each leaf's verdict of least expected cost. Between two diagnoses it never refers."""
    if two_sided := costs.two_sided:
        return at_threshold(tree, two_sided.threshold, cohort)
    return _decided(tree, lambda shares: costs.cheapest_for(np.array(shares)), cohort)


def at_threshold(tree: RiskTree, threshold: float, cohort: Cohort) -> Protocol:
    """The tree of two diagnoses that rules in where the risk reaches the threshold."""
    verdicts = cohort.differential.verdicts
    return _decided(tree, lambda shares: verdicts[RULE_IN if shares[1] >= threshold else RULE_OUT], cohort)


def _decided(tree: RiskTree, verdict_at: Callable[[tuple[float, ...]], Verdict], cohort: Cohort) -> Protocol:
    """A test that cannot change the verdict is not ordered."""
    steps: list[Step] = []

    def route(node: RiskTree) -> Route:
        if node.bands is None:
            return verdict_at(node.shares)
        routes = [route(side) for side in node.sides]
        if routes[0] == routes[1]:
            return routes[0]
        steps.append(Step(node.test, node.bands, (*routes, routes[node.missing_side])))
        return len(steps) - 1

    return assemble("threshold", steps, route(tree), cohort)
