"""Rounds, directions, red flags and missing results, on random clinics that have all of them."""

from dataclasses import replace
from functools import cache
from itertools import islice

import numpy as np
import pytest

from engine.expressions.formula import condition, derive
from engine.learners.optimiser.card.plan import NEVER
from engine.learners.optimiser.card.search import CardSearch
from engine.learners.optimiser.fit import evidence_of, protocol_of
from engine.learners.optimiser.knowledge import binding_directions
from engine.learners.optimiser.patients import WIDTH
from engine.learners.optimiser.tree.search import TreeSearch
from engine.model.costs import RULE_IN, RULE_OUT, Costs
from engine.model.messages import no_progress
from engine.model.protocol import Safeguards
from engine.model.study import Derived, Study
from engine.model.tariff import Price, Rules
from engine.protocols.directions import broken_directions
from engine.scoring.pricing import follow, mean_cost, verdict_counts
from engine.scoring.routing import endings
from tests.engine.learners.cohorts import cohort_of, fitted, number

COSTS = Costs(600, 2000, 400, 150)
PRICES = (
    Price("ecg", 8, minutes=10),
    Price("early", 9, "blood", 0, 60),
    Price("count", 9, "blood", 0, 60),
    Price("late", 12, minutes=120),
    Price("sodium", 3, minutes=30),
)
SEEDS = range(6)


def clinic(seed):
    """`count` is declared worse when lower, which these patients contradict in every other clinic."""
    rng = np.random.default_rng(seed)
    sick = rng.random(400) < 0.3

    def result(name, strength, direction=None):
        values = rng.normal(size=len(sick)) + sick * strength
        return number(name, np.where(rng.random(len(sick)) < 0.05, np.nan, values), direction=direction)

    tests = [
        result("age", 0.6),
        result("ecg", 0.9, "higher"),
        result("early", 1.2, "higher"),
        result("count", (-0.8, 0.8)[seed % 2], "lower"),
        result("late", 1.8),
        result("sodium", rng.choice([-1.8, 1.8], len(sick)), "either"),
    ]
    columns = {test.name: test for test in tests}
    tests.append(derive(Derived("rise", "late - early"), columns))
    rules = Rules(known=("age",), first=("ecg",) * (seed % 3 == 0), after=(("late", "early"),))
    cohort = cohort_of(
        sick, *tests, prices=PRICES, rules=rules, inputs={"rise": ("late", "early")}, waiting_cost=(0, 15)[seed % 4 < 2]
    )
    guards = Safeguards(
        rule_in_if=(condition("ecg > 2", columns),) * (seed % 3 != 2),
        never_rule_out_if=(condition("age > 1.2", columns),) * (seed < 4),
        no_result=("refer", "neutral")[seed % 2 == seed // 3],
    )
    return replace(cohort, safeguards=guards)


def costs_of(seed):
    return COSTS if seed % 5 < 4 else replace(COSTS, defer_positive=None, defer_negative=None)


@cache
def search_of(seed, kind):
    cohort = clinic(seed)
    evidence = evidence_of(cohort, Study(costs=costs_of(seed)), no_progress)
    return cohort, evidence, kind(evidence.patients.undecided(), evidence.real.undecided(), lambda: None)


@cache
def searched(seed, kind):
    cohort, evidence, search = search_of(seed, kind)
    plan = search.find(evidence.objective)
    return cohort, evidence, plan, protocol_of("best", plan, evidence, cohort)


def related_plans(seed, kind):
    """The plan found, a plainer one, those that rule in on each test's worst results, and cards with random limits."""
    (_, evidence, plan, _), search = searched(seed, kind), search_of(seed, kind)[2]
    rng, bins = np.random.default_rng(seed), np.arange(WIDTH)
    plans = [plan, *islice(search.plainer(evidence.objective), 1)]
    for test, binning in enumerate(evidence.real.binnings):
        if binning.measure.direction == "higher":
            beyond = (bins >= binning.size - rng.integers(1, 5)) & (bins < binning.size)
            plans.append(search.ruling_in(plan, test, beyond, RULE_IN, evidence.objective))
    for _ in range(2 * (kind is CardSearch)):
        limits = np.sort(rng.integers(1, 15, size=(len(plan.rounds), 2))).tolist()
        plans.append(replace(plan, limits=tuple(map(tuple, limits))))
    return filter(None, plans)


@pytest.mark.parametrize("kind", [CardSearch, TreeSearch])
@pytest.mark.parametrize("seed", SEEDS)
def test_the_search_prices_what_the_decision_table_does_and_keeps_the_directions(seed, kind):
    cohort, evidence, _, found = searched(seed, kind)
    assert len(found.steps) > 1
    for plan in related_plans(seed, kind):
        protocol = protocol_of("best", plan, evidence, cohort)
        protocol.check()
        assert not broken_directions(protocol, cohort)
        shares, (money, hours) = evidence.outcome(plan, evidence.real)
        paths, objective = follow(protocol, cohort), evidence.objective
        assert shares * len(cohort) == pytest.approx(verdict_counts(paths.verdict, cohort.positive))
        assert money * objective.unit == pytest.approx(paths.paid, rel=1e-5)
        assert hours * 60 == pytest.approx(paths.waits[paths.path])
        cost = (objective.losses * shares).sum() + objective.charge((money.mean(), hours.mean()))
        assert cost * objective.unit == pytest.approx(mean_cost(paths, cohort.positive, costs_of(seed)), rel=1e-5)


@pytest.mark.parametrize("limit", [-NEVER, 3, NEVER])
def test_a_round_that_decides_every_total_still_passes_on_those_who_lack_a_result(limit):
    cohort, evidence, card, _ = searched(0, CardSearch)
    card = replace(card, limits=((limit, limit), *card.limits[1:]))
    assert cohort.safeguards.no_result == "neutral"
    protocol = protocol_of("best", card, evidence, cohort)
    paths = follow(protocol, cohort)
    assert len(protocol.steps) == len(card.tests) > len(card.rounds[0])
    shares = evidence.outcome(card, evidence.real)[0]
    assert shares * len(cohort) == pytest.approx(verdict_counts(paths.verdict, cohort.positive))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_card_reads_all_that_is_in_before_it_stops(seed):
    card = searched(seed, CardSearch)[3]
    for position, step in enumerate(card.steps[:-1]):
        if step.totals:
            had = {"age", *(name for tests in card.rounds_through[position] for name in tests)}
            had |= {"early", "count"} if had & {"early", "count"} else set()
            assert not any(had.issuperset(card.measure(later.test).obtains) for later in card.steps[position + 1 :])
            assert card.rounds_at(position + 1)


def test_a_card_does_not_stop_on_others_while_the_input_of_its_derived_test_lies_unread():
    rng = np.random.default_rng(0)
    sick, base = rng.random(900) < 0.3, rng.normal(0, 3, 900)
    early = number("early", base + 1.2 * sick)
    columns = {"early": early, "late": number("late", early.values + rng.normal(3 * sick))}
    tests = (number("age", rng.normal(2 * sick)), *columns.values(), derive(Derived("rise", "late - early"), columns))
    cohort = cohort_of(
        sick, *tests, prices=[Price("late", 25)], rules=Rules(first=("early",)), inputs={"rise": ("late", "early")}
    )
    card = fitted(cohort, Costs(300, 600), ["card"])["card"]
    first_exit = next(position for position, step in enumerate(card.steps) if step.totals)
    assert "rise" in card.tests and {"early", "rise"} & set(card.tests_through(first_exit))


def test_dear_waiting_puts_the_tests_in_one_round():
    rng = np.random.default_rng(0)
    sick = rng.random(500) < 0.4
    tests = [number(name, rng.normal(1.5 * sick)) for name in "ab"]
    prices = [Price(name, 6, minutes=60) for name in "ab"]
    for waiting_cost, rounds in ((0, 2), (30, 1)):
        card = fitted(cohort_of(sick, *tests, prices=prices, waiting_cost=waiting_cost), Costs(400, 500), ["card"])[
            "card"
        ]
        assert (len(card.steps), len(card.rounds_through[1])) == (2, rounds)


@pytest.mark.parametrize(
    ("formula", "direction"),
    [("a + b", "higher"), ("1 - a", "lower"), ("c - a", None), ("a - b", None), ("a > 0 or c > 0", "any")],
)
def test_a_derived_test_inherits_a_direction_that_all_its_inputs_imply(formula, direction):
    values = np.random.default_rng(0).normal(size=(3, 50))
    columns = {
        name: number(name, results, direction=way)
        for name, results, way in zip("abc", values, ("higher", "higher", None), strict=True)
    }
    cohort = cohort_of(values[0] > 0, *columns.values(), derive(Derived("d", formula), columns))
    assert binding_directions(cohort)["d"] == direction


def verdicts(protocol, **results):
    """With an axis for each test."""
    grid = np.meshgrid(*results.values(), indexing="ij")
    columns = {name: number(name, values.ravel()) for name, values in zip(results, grid, strict=True)}
    return endings(protocol, columns, grid[0].size).verdict.reshape(grid[0].shape)


@pytest.mark.parametrize("method", ["card", "tree"])
def test_the_middle_is_worst_only_where_the_user_allows_it(method):
    """Patients on dialysis have the highest troponins, and no infarction."""
    rng = np.random.default_rng(0)
    sick = np.arange(400) < 100
    troponin = np.append(rng.lognormal(np.where(sick, 3.6, 1.7)[:-30], 0.6), rng.uniform(200, 600, 30))
    for direction, highest in ((None, RULE_IN), ("any", RULE_OUT)):
        protocol = fitted(cohort_of(sick, number("troponin", troponin, direction=direction)), methods=[method])[method]
        assert verdicts(protocol, troponin=[3, 50, 300]).tolist() == [RULE_OUT, RULE_IN, highest]


def test_a_number_runs_the_same_way_in_every_branch_of_a_tree():
    rng = np.random.default_rng(0)
    group, marker = rng.integers(2, size=600), rng.normal(size=600)
    sick = np.where(group, marker > -1, marker < -1)
    for direction, ways in ((None, 1), ("any", 2)):
        cohort = cohort_of(sick, number("group", group), number("marker", marker, direction=direction))
        by_group = verdicts(fitted(cohort, methods=["tree"])["tree"], group=[0, 1], marker=np.arange(-2, 2, 0.2))
        assert len(set(np.sign(np.diff(by_group)).ravel()) - {0}) == ways


def test_a_first_result_and_its_rise_both_count():
    rng = np.random.default_rng(0)
    sick = rng.random(500) < 0.3
    early = number("early", rng.normal(20 + 6 * sick, 4), direction="higher")
    columns = {"early": early, "late": number("late", early.values + rng.normal(1.5 * sick), direction="higher")}
    rise = replace(derive(Derived("rise", "late - early"), columns), direction="higher")
    cohort = cohort_of(sick, early, rise, columns["late"], inputs={"rise": ("late", "early")})
    card = fitted(cohort, methods=["card"])["card"]
    assert len(card.tests) > 1 and "rise" in card.tests and not broken_directions(card, cohort)


@pytest.mark.parametrize("method", ["card", "tree"])
def test_a_first_result_that_settles_the_matter_does_not_wait_for_the_second(method):
    rng = np.random.default_rng(0)
    sick, steady = rng.random(800) < 0.15, rng.lognormal(2, 0.8, 800)
    peak = sick * rng.lognormal(5, 1, 800)
    early, late = number("early", steady + peak * rng.random(800) ** 4), number("late", rng.normal(steady + peak))
    rise = derive(Derived("rise", "late - early"), {"early": early, "late": late})
    rules = {"rules": Rules(after=(("late", "early"),)), "inputs": {"rise": ("late", "early")}}
    cohort = cohort_of(sick, early, late, rise, prices=[Price("early", 5), Price("late", 5)], **rules)
    protocol = fitted(cohort, Costs(2000, 20_000), [method])[method]
    ended = endings(protocol, {"early": number("early", [900, 15]), "late": number("late", [900, 90])}, 2)
    assert ended.verdict.tolist() == [RULE_IN, RULE_IN]
    assert [protocol.rounds_through[step][-1] for step in ended.step] == [("early",), ("late",)]


@pytest.mark.parametrize("most", [1, 3])
def test_the_limit_on_tests_binds_every_method(most):
    cohort = replace(clinic(5), safeguards=Safeguards())
    methods = ("card", "tree", "layers", "threshold", "simplest", "safest", "quickest")
    protocols = fitted(cohort, Costs(600, 1400, 600, 300), methods, max_tests=most)
    assert protocols["card"].steps and protocols["tree"].steps
    for protocol in protocols.values():
        assert len({name for tests in protocol.rounds_through for ordered in tests for name in ordered}) <= most
