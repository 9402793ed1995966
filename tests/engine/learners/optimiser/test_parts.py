from itertools import combinations

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from engine.learners.optimiser.bins import MISSING, WIDTH, Binning, binning_of, roundest
from engine.learners.optimiser.card.banding import likeliest_bands
from engine.learners.optimiser.card.exits import ExitThresholds
from engine.learners.optimiser.card.plan import Card
from engine.learners.optimiser.logistic import fit_logistic
from engine.learners.optimiser.objective import objective_of
from engine.learners.optimiser.patients import binned_patients, draw
from engine.learners.optimiser.risk_model.synthetic import synthetic_patients
from engine.learners.optimiser.tree.plan import Tree
from engine.learners.optimiser.tree.splits import Split
from engine.model.cohort import Cohort
from engine.model.costs import RULE_IN, RULE_OUT, Costs
from engine.model.messages import no_progress
from engine.model.protocol import Bands, Protocol
from engine.model.study import Study
from engine.model.table import Column
from engine.model.tariff import Price, Tariff
from engine.scoring.pricing import follow, mean_cost


def binning(name, levels):
    column = Column(name=name, kind="category", levels=tuple(levels), values=np.array([]))
    return Binning(column, Bands(groups=tuple((level,) for level in levels)))


def by_bin(*points):
    return np.pad(points, (0, WIDTH - len(points)))


@pytest.fixture(scope="module")
def cohort():
    rng = np.random.default_rng(0)
    first = rng.normal(size=600)
    second = 0.8 * first + 0.6 * rng.normal(size=600)
    positive = first + second + rng.normal(size=600) > 1
    second[:60] = np.nan
    tests = tuple(
        Column(name=name, values=v.round(1), decimals=1) for name, v in zip("ab", (first, second), strict=True)
    )
    return Cohort(tests, positive, np.arange(600), Tariff((Price("a", 5, "blood", 1), Price("b", 9, "blood", 4))))


@pytest.mark.parametrize(
    ("low", "high", "decimals", "cut"),
    [
        (87, 113, 0, 100),
        (121, 128, 0, 125),
        (0.0061, 0.0072, 4, 0.007),
        (-3, 2, 0, 0),
        (-17, -12, 1, -15),
        (5, 6, 0, 6),
    ],
)
def test_the_roundest_cut_off_of_a_range(low, high, decimals, cut):
    assert roundest(low, high, decimals) == cut


def test_no_cut_off_is_finer_than_the_measurements():
    assert roundest(1.21, 1.24, decimals=1) is None


def test_a_sharp_cut_off_is_offered_exactly():
    values = np.arange(5000.0)
    assert 3217 in binning_of(Column(name="marker", values=values), values >= 3217).bins.cuts


def test_bands_fall_where_the_risk_changes():
    marker = Binning(Column(name="marker", values=np.array([])), Bands(cuts=(1, 2, 3, 4, 5, 6)))
    positives = np.array([9, 9, 1, 1, 1, 6, 6]) * 10.0
    assert likeliest_bands(marker, np.array([100 - positives, positives])).tolist() == [0, 0, 1, 1, 1, 2, 2]


def test_logistic_regression_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(3, 500))
    positive = [1, -2, 0] @ features + rng.logistic(size=500) > 1
    ours = fit_logistic(np.vstack([features, np.ones(500)]), np.array([~positive, positive]), 2.0, np.zeros(4))
    theirs = LogisticRegression(C=0.5).fit(features.T, positive)
    assert ours == pytest.approx([*theirs.coef_[0], *theirs.intercept_], abs=0.05)


def test_a_draw_stands_for_the_whole_cohort(cohort):
    drawn, stands_for = draw(cohort, seed=0, most=50)
    assert (len(drawn), drawn.positives) == (100, 50)
    assert stands_for * 50 == pytest.approx([1 - cohort.positive.mean(), cohort.positive.mean()])


def test_synthetic_patients_keep_each_test_s_results_and_their_correlation(cohort):
    real = binned_patients(*draw(cohort, 0), Study(), no_progress)
    synthetic = synthetic_patients(real, np.random.default_rng(0), lambda: None)
    copies = synthetic.shape[1] // len(real)
    assert (np.sort(synthetic) == np.sort(real.bins).repeat(copies, axis=1)).all()
    assert (synthetic[:, : len(real)] != real.bins).mean() > 0.5
    ours, theirs = (np.corrcoef(bins[:, bins[1] != MISSING])[0, 1] for bins in (synthetic, real.bins))
    assert ours == pytest.approx(theirs, abs=0.06)


def test_a_card_costs_what_the_interpreter_says_and_no_other_limits_cost_less(cohort):
    costs = Costs(100, 300, 75, 25)
    sample = binned_patients(*draw(cohort, 0), Study(), no_progress)
    objective = objective_of(costs, cohort.tariff, sample)
    points = tuple(by_bin(*(np.arange(binning.size) // 4 - 2)) for binning in sample.binnings)
    found, card = ExitThresholds(sample, objective).card((0, 1), points, passes=3)

    def cost(limits):
        steps = Card(card.tests, points, limits).steps(sample.binnings)
        return mean_cost(follow(Protocol("card", cohort.measures("ab"), steps), cohort), cohort.positive, costs)

    assert cost(card.limits) == pytest.approx((found - 2 * objective.complexity_penalty) * objective.unit)
    others = [cost((first, card.limits[1])) for first in combinations(range(-3, 5), 2)]
    assert cost(card.limits) == pytest.approx(min(others))


def test_a_card_lists_no_zone_or_test_that_cannot_be_reached():
    card = Card((0, 1, 0), (by_bin(-5, 5), by_bin(-2, 2), by_bin(1, 1)), ((-9, 5), (-1, -1), (0, 0)))
    steps = card.steps((binning("sign", "ny"), binning("scan", "ny")))
    assert [(step.routes, step.totals) for step in steps] == [((1, "rule in"), (5,)), (("rule out", "rule in"), (-1,))]


def test_a_category_that_is_read_again_lists_only_the_levels_left():
    def split(test, upper, lower_branch, upper_branch):
        return Tree(RULE_OUT, Split(test, np.isin(np.arange(WIDTH), upper)), (lower_branch, upper_branch))

    again = split(0, [1, 2, MISSING], Tree(RULE_OUT), Tree(RULE_IN))
    tree = split(0, [2], split(1, [1], Tree(RULE_OUT), again), Tree(RULE_IN))
    steps = tree.steps((binning("pain", "abc"), binning("scan", "ny")))
    assert [(step.bands.groups, step.routes) for step in steps if step.test == "pain"] == [
        ((("a", "b"), ("c",)), (1, "rule in", 1)),
        ((("a",), ("b",)), ("rule out", "rule in", "rule in")),
    ]


def test_bands_that_make_no_difference_are_merged():
    card = Card((0, 1), (by_bin(-9, -1, 1, 7, 13), by_bin(-4, 4)), ((-5, 5), (0, 0)))
    first = card.steps((binning("tsh", "abcde"), binning("scan", "ny")))[0]
    # A missing scan earns 0 points, so it tells -1 from 1; nothing tells 1 from 0.
    assert (first.bands.groups, first.points) == ((("a",), ("b",), ("c",), ("d", "e")), (-9, -1, 0, 7, 0))


def test_a_test_that_can_change_no_verdict_is_left_off_the_card():
    card = Card((0, 1), (by_bin(-2, 1), by_bin(-15, 15)), ((-9, 9), (-5, -5)))
    steps = card.steps((binning("sign", "ny"), binning("scan", "ny")))
    assert [(step.test, step.routes) for step in steps] == [("scan", ("rule out", "rule in"))]
