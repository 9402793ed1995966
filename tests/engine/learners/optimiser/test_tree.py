import numpy as np
import pytest

from engine.learners.optimiser.banding import bandings_of
from engine.learners.optimiser.objective import objective_of
from engine.learners.optimiser.patients import MISSING, WIDTH, prepared
from engine.learners.optimiser.tree.plan import Legibility, Split, Tree
from engine.learners.optimiser.tree.search import TreeSearch
from engine.model.costs import RULE_IN, RULE_OUT
from engine.model.messages import no_progress
from engine.model.study import Study
from engine.model.tariff import Price
from tests.engine.learners.cohorts import COSTS, category, cohort_of, number

OUT, IN = Tree(RULE_OUT), Tree(RULE_IN)


def split(test, upper, lower_branch, upper_branch):
    return Tree(RULE_OUT, Split(test, np.isin(np.arange(WIDTH), upper)), (lower_branch, upper_branch))


def set_up(cohort):
    real = prepared(cohort, Study(), no_progress).real
    return real, objective_of(Study(costs=COSTS), cohort, (), real)


def test_the_search_looks_past_a_split_that_changes_no_verdict():
    a, b, c = np.random.default_rng(0).integers(2, size=(3, 800))
    prices = [Price(name, 1) for name in "abc"]
    tests = (number(name, values, direction="any") for name, values in zip("abc", (a, b, c), strict=True))
    real, objective = set_up(cohort_of(a != b, *tests, prices=prices))
    tree = TreeSearch(real, real, lambda: None).find(objective)
    assert ({real.binnings[test].name for test in tree.tests}, tree.leaves) == ({"a", "b"}, 4)
    assert ((tree.endings(real, objective)[0] == RULE_IN) == (a != b)).all()


def test_a_number_has_four_bands_at_most_over_the_whole_tree():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 3000))
    real, objective = set_up(cohort_of(a + b > 0, number("a", a), number("b", b)))
    tree = TreeSearch(real, real, lambda: None).find(objective)
    assert tree.leaves > 4 and np.bincount([test for test, _ in tree.cuts]).max() == 3


@pytest.mark.parametrize(
    ("when_low", "when_high", "kept"),
    [
        (split(1, [1], OUT, IN), IN, True),
        (split(1, [1], OUT, IN), split(1, [1], IN, OUT), False),
        (split(1, [1], OUT, IN), split(2, [1], OUT, IN), False),
        (split(1, [1], OUT, split(2, [1], OUT, IN)), split(2, [1], OUT, IN), True),
    ],
)
def test_a_worse_result_may_not_lead_to_a_milder_verdict(when_low, when_high, kept):
    a, b, c = np.random.default_rng(0).integers(2, size=(3, 100)) + np.arange(3)[:, None]  # so that they sort thus
    real, _ = set_up(cohort_of(a == 1, number("a", a, direction="higher"), number("b", b), number("c", c)))
    assert Legibility(real, real, bandings_of(real), False).kept_by(split(0, [1], when_low, when_high)) == kept


def test_a_category_that_is_read_again_lists_only_the_levels_left():
    rows = np.arange(60)
    real, objective = set_up(cohort_of(rows < 20, category("pain", rows % 3, "abc"), category("scan", rows % 2, "ny")))
    steps = split(1, [2], split(0, [1], OUT, split(1, [1, 2, MISSING], OUT, IN)), IN).steps(real.binnings, objective)
    assert [(step.bands.groups, step.routes) for step in steps if step.test == "pain"] == [
        ((("a", "b"), ("c",)), (1, "rule in", 1)),
        ((("a",), ("b",)), ("rule out", "rule in", "rule in")),
    ]
