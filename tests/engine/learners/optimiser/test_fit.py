from dataclasses import replace

import numpy as np
import pytest

from benchmarks.cohorts import World, nobody_cost, scenario_costs
from benchmarks.optimum import problem
from engine.learners.optimiser.everything import order_everything
from engine.learners.optimiser.fit import optimise
from engine.learners.optimiser.patients import forget
from engine.learners.optimiser.risk_model.smoothing import smoothed
from engine.learners.optimiser.settings import SETTINGS
from engine.model.costs import REFER, RULE_IN, RULE_OUT, Costs
from engine.model.messages import Cancelled, no_progress
from engine.model.study import Floors, Study
from engine.model.tariff import Price, Rules, Tariff
from engine.scoring.pricing import follow
from engine.scoring.routing import branch_counts, first_branches
from tests.engine.learners.cohorts import COSTS, category, cohort_of, cost, fitted, number

BOTH = ("card", "tree")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def ward():
    """Past patients, fresh ones, costs with referral, and the protocols learned."""
    world = World("many weak", tests=12, missing=0.05, seed=1)
    past = world.cohort(400)
    costs = Costs(1000, 3000, 750, 250)
    return past, world.cohort(20_000, seed=1), costs, fitted(past, costs)


def test_protocols_beat_testing_nobody_and_ordering_everything_on_fresh_patients(ward):
    past, fresh, costs, protocols = ward
    everything = cost(order_everything(past, Study(costs=costs), no_progress), fresh, costs)
    for protocol in protocols.values():
        assert cost(protocol, fresh, costs) < min(everything, nobody_cost(fresh, costs))


def test_a_card_keeps_its_limits(ward):
    card = ward[3]["card"]
    assert card.is_card and 1 < len(card.steps) <= 10
    assert all(2 <= step.bands.count <= 4 for step in card.steps)
    assert all(type(value) is int for step in card.steps for value in (*step.points, *step.totals))
    assert all(min(step.points) == 0 and 0 < max(step.points) <= 9 for step in card.steps)


def test_a_tree_keeps_its_limits_and_sends_a_missing_result_along_a_band(ward):
    steps = ward[3]["tree"].steps
    assert 2 < sum(isinstance(route, str) for step in steps for route in step.routes[:-1]) <= 16
    assert all(step.routes[-1] in step.routes[:-1] and len(set(step.routes)) > 1 for step in steps)


def test_cut_offs_are_plain_numbers_of_the_measurement_s_precision(ward):
    cuts = [(c, p.measure(s.test).decimals) for p in ward[3].values() for s in p.steps for c in s.bands.cuts]
    assert cuts and all(type(cut) is float and round(cut, decimals) == cut for cut, decimals in cuts)


def test_every_band_of_a_tree_is_reached(ward):
    _, fresh, _, protocols = ward
    reached = branch_counts(protocols["tree"], fresh).sum(axis=1)
    assert np.delete(reached, first_branches(protocols["tree"])[1:] - 1).all()


@pytest.mark.parametrize("method", BOTH)
def test_asking_for_one_method_gives_the_same_protocol(ward, method):
    past, _, costs, protocols = ward
    assert fitted(past, costs, [method])[method] == protocols[method]


def test_the_unit_of_money_and_the_cost_of_right_verdicts_change_nothing(ward):
    past, _, _, protocols = ward
    rate = 0.0137
    prices = tuple(
        Price(price.test, price.price * rate, price.group, price.price_in_group and price.price_in_group * rate)
        for price in past.tariff.prices
    )
    costs = Costs(*(amount * rate for amount in (1000 + 40, 3000 + 500, 750 + 500, 250 + 40, 500, 40)))
    assert fitted(replace(past, tariff=Tariff(prices)), costs) == protocols


def test_only_a_referral_that_pays_is_made(ward):
    past, _, _, protocols = ward
    assert protocols["best"].refers
    assert not any(protocol.refers for protocol in fitted(past, Costs(1000, 3000, 2000, 600)).values())


def test_a_result_abnormal_at_both_ends(rng):
    sodium = rng.integers(120, 160, 500)
    cohort = cohort_of((sodium < 130) | (sodium >= 150), number("sodium", sodium, 0), number("other", rng.random(500)))
    protocols = fitted(cohort)
    assert protocols["tree"].steps[0].bands.cuts == (130, 150)
    assert cost(protocols["card"], cohort) == cost(protocols["tree"], cohort) == 0


def test_the_cheap_twin_is_ordered_and_the_dear_one_is_not(rng):
    signal = rng.normal(size=400)
    tests = number("dear", signal), number("cheap", signal)
    cohort = cohort_of(signal + rng.normal(0, 0.5, 400) > 0.5, *tests, prices=[Price("dear", 15), Price("cheap", 1)])
    assert {protocol.tests for protocol in fitted(cohort).values()} == {("cheap",)}
    on_file = replace(cohort, tariff=Tariff((Price("dear", 15), Price("cheap", 10)), Rules(known=("dear",))))
    assert {protocol.tests for protocol in fitted(on_file).values()} == {("dear",)}


def test_tests_that_pay_only_by_sharing_a_scan_are_found(rng):
    parts = rng.normal(size=(3, 1000))
    prices = [Price(name, 28, "scan", 0) for name in "abc"]
    cohort = cohort_of(parts.sum(axis=0) > 0, *map(number, "abc", parts), prices=prices)
    protocols = fitted(cohort, Costs(90, 90))
    assert all(set(protocol.tests) == set("abc") for protocol in protocols.values())


def test_best_is_a_tree_where_one_result_decides_which_test_matters(rng):
    sex, first, second = rng.integers(2, size=(3, 600))
    tests = category("sex", sex, "fm"), category("first", first, "ny"), category("second", second, "ny")
    prices = [Price("sex", 1), Price("first", 10), Price("second", 10)]
    cohort = cohort_of(np.where(sex, first, second) == 1, *tests, prices=prices)
    best = fitted(cohort)["best"]
    assert best.method == "tree" and cost(best, cohort) == 11


def test_best_tests_nobody_where_tests_cost_more_than_mistakes(rng):
    signal = rng.normal(size=200)
    protocols = fitted(cohort_of(signal > 0, number("scan", signal), prices=[Price("scan", 60)]))
    assert {(p.method, p.steps, p.start) for p in protocols.values()} == {
        (method, (), "rule in") for method in ("card", "tree", "test_nobody")
    }


def test_noise_among_many_tests_is_not_bought():
    world = World("noise", tests=120)
    past, fresh = world.cohort(200), world.cohort(5000, seed=1)
    costs = scenario_costs(past, "low")
    assert cost(fitted(past, costs)["best"], fresh, costs) < 1.1 * nobody_cost(fresh, costs)


@pytest.mark.parametrize("patients", [400, 12_000])
def test_a_missing_result_is_not_evidence(rng, patients):
    positive = rng.random(patients) < 0.4
    blank_if_ill = np.where(positive & (rng.random(patients) < 0.9), np.nan, rng.normal(size=patients))
    cohort = cohort_of(positive, number("scan", blank_if_ill), prices=[Price("scan", 3)])
    assert not any(protocol.steps for protocol in fitted(cohort, Costs(100, 100)).values())


def test_the_user_s_own_cuts_are_the_only_ones(rng):
    signal = rng.normal(10, 2, 400)
    protocols = fitted(cohort_of(signal > 11, number("marker", signal)), cuts={"marker": (7.25, 10.55, 99.0)})
    for protocol in protocols.values():
        assert {10.55} <= {cut for step in protocol.steps for cut in step.bands.cuts} <= {7.25, 10.55}


def test_an_ordered_category_keeps_its_order_and_another_is_grouped_freely(rng):
    level = rng.integers(4, size=400)
    for ordered, groups in ((True, {("a",), ("b",), ("c",), ("d",)}), (False, {("a", "c"), ("b", "d")})):
        grade = replace(category("grade", level, "abcd", ordered), direction="any")
        tree = fitted(cohort_of(level % 2 == 1, grade))["tree"]
        assert set(tree.steps[0].bands.groups) == groups


def test_a_patient_s_repeated_rows_are_not_taken_for_confirmation():
    world = World("noise", tests=10, prevalence=0.5)
    person = np.repeat(np.arange(60), 8)
    repeated = replace(world.cohort(60).take(person), person=person)
    assert not fitted(repeated, Costs(100, 100))["best"].steps


@pytest.mark.parametrize(("patients", "positives"), [(1, 1), (2, 1), (4, 2), (6, 0), (9, 3), (60, 2), (60, 57)])
def test_tiny_and_awkward_cohorts_get_a_protocol(rng, patients, positives):
    cohort = cohort_of(
        np.arange(patients) < positives,
        number("constant", np.ones(patients)),
        number("blank", np.full(patients, np.nan)),
        number("rarely done", np.where(np.arange(patients) % 30 < 2, np.arange(patients), np.nan)),
        number("huge", rng.normal(size=patients) * 1e14),
        category("ward", rng.integers(200, size=patients), map(str, range(200))),
        category("one level", np.zeros(patients), ["only"]),
    )
    study = Study(costs=COSTS, floors=Floors(min_sensitivity=0.9, min_npv=0.9))
    everything = order_everything(cohort, study, no_progress)
    everything.check()
    assert set(everything.tests) == set(cohort.columns)
    for protocol in (*fitted(cohort).values(), *fitted(cohort, floors=study.floors).values()):
        assert not {"constant", "blank", "one level"} & set(protocol.tests)


def test_cancelling_stops_every_stage(ward):
    past, _, costs, _ = ward
    for stage in ("Binning the results", "Estimating risks", "Searching for a card", "Searching for a tree"):

        def cancel(now, done, stage=stage):
            if now == stage:
                raise Cancelled

        with pytest.raises(Cancelled):
            forget()
            optimise(past, Study(costs=costs), cancel)


def test_within_three_percent_of_the_exact_optimum(seed=1):
    case = problem(seed)
    limited, unrestricted = case.optimum()
    assert unrestricted <= case.cost(fitted(case.patients(5000, seed), case.costs)["best"]) <= 1.03 * limited


def test_ordering_everything_charges_all_and_decides_near_the_true_risks():
    world = World("few strong", tests=8, prevalence=0.1)
    past, (fresh, risk) = world.cohort(40_000), world.draw(20_000, seed=1)
    costs = Costs(1000, 3000, 750, 250)
    paths = follow(order_everything(past, Study(costs=costs), no_progress), fresh)
    assert (paths.paid == past.tariff.total(past.columns)).all()
    expected = costs.matrix @ [1 - risk, risk]
    assert expected[paths.verdict, np.arange(len(risk))].mean() < 1.03 * expected.min(axis=0).mean()


def shares(paths, positive):
    out, referred, ruled_in = (paths.verdict == verdict for verdict in (RULE_OUT, REFER, RULE_IN))
    return {
        "min_sensitivity": 1 - out[positive].mean(),
        "min_specificity": 1 - ruled_in[~positive].mean(),
        "min_npv": 1 - positive[out].mean(),
        "max_referred": referred.mean(),
        "max_test_cost": paths.paid.mean(),
    }


@pytest.fixture(scope="module")
def clinic():
    """Past patients, fresh ones, costs, and what the protocol without floors achieves on the fresh ones."""
    world, costs = World("few strong", tests=6, seed=1), Costs(1000, 1000, 300, 300)
    past, fresh = world.cohort(800), world.cohort(20_000, seed=1)
    return past, fresh, costs, shares(follow(fitted(past, costs)["best"], fresh), fresh.positive)


@pytest.mark.parametrize(
    "floors",
    [
        {"min_sensitivity": 0.95},
        {"min_npv": 0.95},
        {"max_referred": 0.0},
        {"max_test_cost": 12.0},
        {"min_sensitivity": 0.9, "min_specificity": 0.98},
    ],
)
def test_floors_that_bind_hold_on_fresh_patients(clinic, floors):
    past, fresh, costs, without = clinic
    method = "best" if len(floors) > 1 else "card"
    best = fitted(past, costs, [method], floors=Floors(**floors))[method]
    reached = shares(follow(best, fresh), fresh.positive)
    for name, floor in floors.items():
        sign = 1 if name.startswith("min") else -1
        assert sign * without[name] < sign * floor <= sign * reached[name]
    assert cost(best, fresh, costs) < nobody_cost(fresh, costs)


def test_floors_that_cannot_be_kept_give_a_near_miss(clinic):
    past, fresh, _, _ = clinic
    best = fitted(past, Costs(1000, 1000), ["card"], floors=Floors(min_sensitivity=0.95, min_specificity=0.95))["card"]
    reached = shares(follow(best, fresh), fresh.positive)
    assert min(reached["min_sensitivity"], reached["min_specificity"]) > 0.65


def test_a_floor_decides_the_verdict_even_if_no_test_varies():
    cohort = cohort_of(np.arange(100) < 10, number("constant", np.ones(100)))
    assert fitted(cohort)["best"].start == "rule out"
    assert fitted(cohort, floors=Floors(min_sensitivity=0.9))["best"].start == "rule in"


def test_a_limit_on_spending_may_be_met_exactly(rng):
    parts = rng.normal(size=(2, 300))
    cohort = cohort_of(parts.sum(axis=0) > 0, *map(number, "ab", parts), prices=[Price("a", 0.7), Price("b", 0.9)])
    assert fitted(cohort, floors=Floors(max_test_cost=0.7))["best"].tests == ("a",)


@pytest.mark.parametrize(("margin", "is_found"), [(SETTINGS.surprise_margin, True), (np.inf, False)])
def test_real_misses_correct_a_model_that_underrates_a_small_group(monkeypatch, margin, is_found):
    """Treatment all but excludes the illness, and the model takes it to do so four times as well as it does."""
    random = np.random.default_rng(1)
    treated, sick = random.random(6000) < 0.15, random.random(6000) < 0.08
    sick &= ~treated | (random.random(6000) < 0.35)
    marker = random.lognormal(np.where(sick, 3, 0), 0.5)
    cohort = cohort_of(sick, number("treated", treated), number("marker", marker), prices=[Price("marker", 25)])

    def underrating(training, progress):
        patients, telling = smoothed(training, progress)
        row = patients.bins[[binning.name for binning in patients.binnings].index("treated")]
        moved = 0.75 * row * patients.shares[1]
        return replace(patients, shares=patients.shares + np.array([moved, -moved])), telling

    monkeypatch.setattr("engine.learners.optimiser.fit.smoothed", underrating)
    monkeypatch.setattr("engine.learners.optimiser.constraints.SETTINGS", replace(SETTINGS, surprise_margin=margin))
    protocol = fitted(cohort, Costs(200, 2000), ["best"])["best"]
    assert ((follow(protocol, cohort).verdict[sick & treated] == RULE_IN).mean() > 0.9) == is_found
