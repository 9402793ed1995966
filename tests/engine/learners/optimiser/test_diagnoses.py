"""Cards and trees for several diagnoses."""

from dataclasses import replace
from functools import cache
from unittest import mock

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from engine.expressions.formula import condition
from engine.learners.fit import learn
from engine.learners.optimiser.card.column_points import Multinomial
from engine.learners.optimiser.card.columns import ColumnCard, Columns, LeadThresholds, Line
from engine.learners.optimiser.card.search import ColumnSearch
from engine.learners.optimiser.constraints import Evidence
from engine.learners.optimiser.fit import evidence_of, protocol_of
from engine.learners.optimiser.patients import MISSING, WIDTH, prepared
from engine.learners.optimiser.risk_model.blend import by_rules, exact_rules
from engine.learners.optimiser.settings import SETTINGS
from engine.learners.optimiser.tree.search import TreeSearch
from engine.model.cohort import Cohort
from engine.model.costs import CostMatrix
from engine.model.messages import no_progress
from engine.model.protocol import Safeguards
from engine.model.study import Floors, Study
from engine.model.tariff import Price, Rules, Tariff
from engine.protocols.directions import broken_directions
from engine.scoring.pricing import follow, mean_cost, verdict_counts
from tests.engine.learners.cohorts import category, number

NAMES = ("well", "flu", "clot", "fluid")
ROWS = {
    "well": (0, 900, 3000, 1200),
    "flu": (300, 0, 3300, 1500),
    "clot": (600, 1500, 0, 1800),
    "fluid": (300, 1200, 3300, 0),
    "flu | fluid": (400, 150, 3400, 150),
    "refer": (300, 500, 600, 500),
}
SEEDS = range(3)


def study_of(rows=ROWS, names=NAMES, normal="well", **choices):
    return Study(cost_matrix=CostMatrix(names, tuple(rows), tuple(rows.values())), normal=normal, **choices)


def clinic(seed, patients=400):
    """With referral and a group, with only the group, or with neither and no normal diagnosis."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(4, patients, p=[0.4, 0.25, 0.15, 0.2])
    study = study_of(dict(list(ROWS.items())[: 6 - seed]), normal="well" * (seed < 2))

    def result(name, shifts, direction=None):
        values = rng.normal(size=patients) + np.array(shifts)[truth]
        return number(name, np.where(rng.random(patients) < 0.05, np.nan, values), direction=direction)

    given = "higher" if seed < 2 else None
    tests = (
        result("pulse", (0, 0.8, 1.5, 0.4), given),
        result("crp", (0, 2.5, 0.8, 0), given),
        result("bnp", (0, -1.5, 0.5, 2.5)),
        result("scan", (0, 0, 3, 0)),
        category("legs", np.where(rng.random(patients) < 0.6, truth % 3, rng.integers(3, size=patients)), "abc"),
    )
    columns = {test.name: test for test in tests}
    guards = Safeguards(
        never_exclude_if=(("clot", condition("pulse > 2.2", columns)), ("fluid", condition('legs = "c"', columns)))[
            seed:
        ],
        no_result=("refer", "neutral")[seed > 0],
    )
    rules = Rules(known=("pulse", "legs"), after=(("scan", "crp"),) * (seed == 0))
    panel = ("blood", 0) if seed else ()
    prices = Price("crp", 9, *panel, minutes=60), Price("bnp", 9, *panel, minutes=60), Price("scan", 40, minutes=120)
    tariff = Tariff(prices, rules=rules, waiting_cost=5 * seed)
    return Cohort(tests, truth, np.arange(patients), tariff, safeguards=guards, differential=study.differential), study


@cache
def searched(seed, kind):
    cohort, study = clinic(seed)
    evidence = evidence_of(cohort, study, no_progress)
    patients, real = evidence.patients.undecided().thinned(), evidence.real.undecided()
    search = kind(patients, real, lambda: None)
    return cohort, study, evidence, search, search.find(evidence.objective)


@pytest.mark.parametrize("kind", [ColumnSearch, TreeSearch])
@pytest.mark.parametrize("seed", SEEDS)
def test_the_search_prices_what_the_decision_table_does_and_keeps_the_directions(seed, kind):
    cohort, study, evidence, search, found = searched(seed, kind)
    objective, differential = evidence.objective, study.differential
    cautious = replace(objective, losses=objective.losses * [1, 1, 8, 1])
    assert len(found.tests) > 2
    for plan in (found, search.adapt(cautious), *search.smaller(objective, 0.2)[:3]):
        protocol = protocol_of("best", plan, evidence, cohort)
        protocol.check()
        assert not broken_directions(protocol, cohort)
        (shares, (money, hours)), paths = evidence.outcome(plan, evidence.real), follow(protocol, cohort)
        assert shares * len(cohort) == pytest.approx(verdict_counts(paths.verdict, cohort.diagnosis, differential))
        assert money * objective.unit == pytest.approx(paths.paid, rel=1e-5)
        assert hours * 60 == pytest.approx(paths.waits[paths.path])


@pytest.mark.parametrize("seed", SEEDS)
def test_leads_are_placed_at_the_cost_that_they_have_and_none_is_better_moved(seed):
    *_, evidence, _, found = searched(seed, ColumnSearch)
    patients, objective = evidence.patients.undecided(), evidence.objective
    cost, card = LeadThresholds(patients, objective).card(found.rounds, found.points, passes=3)
    evidence = Evidence(Floors(), patients, patients, objective)
    merit = evidence.evaluate(card).merit
    assert cost == pytest.approx(merit + objective.for_the_flagged(card.rounds[0]))
    for at, (verdict, by) in enumerate(card.leads[0] if len(card.rounds) > 1 else ()):
        first = (*card.leads[0][:at], (verdict, by + 1), *card.leads[0][at + 1 :])
        assert evidence.evaluate(replace(card, leads=(first, *card.leads[1:]))).merit > merit - 1e-3


@pytest.mark.parametrize("seed", SEEDS)
def test_most_cells_of_a_card_are_empty(seed):
    card = searched(seed, ColumnSearch)[-1]
    cells = np.hstack([card.points.lines[test].cells for test in card.tests])
    assert 0 < np.count_nonzero(cells) < cells.size / 2 and np.abs(cells).max() <= max(SETTINGS.spans)


def test_a_worse_result_never_leads_past_an_early_verdict_to_the_normal_one():
    """A high `a` makes a clot as likely as flu, so the patient would go on to `c`, which can clear them."""
    rng, study = np.random.default_rng(0), study_of(dict(list(ROWS.items())[:4]))
    a, b, c = rng.integers(2, size=(3, 600))
    truth = np.where(b & (c | (1 - a)), 1 + (a & (rng.random(600) < 0.5)), 3 * (rng.random(600) < 0.03))
    tests = number("a", np.where(a, rng.integers(5, 7, 600), 1), direction="higher"), number("b", b), number("c", 2 * c)
    cohort = Cohort(tests, truth, np.arange(600), Tariff((Price("c", 50),)), differential=study.differential)
    evidence = evidence_of(cohort, study, no_progress)
    at = {binning.name: test for test, binning in enumerate(evidence.real.binnings)}

    def line(name, cut, *points):
        band = (np.arange(WIDTH) > np.searchsorted(evidence.real.binnings[at[name]].bins.cuts, cut)).astype(int)
        band[MISSING] = 2
        return at[name], Line(band, np.full(2, 0.5), np.array(points))

    none = (0, 0)
    lines = line("a", 1, none, none, (0, 4), none), line("b", 0, none, (0, 4), none, none)
    points = Columns(dict([*lines, line("c", 0, (6, 0), none, none, none)]), np.array([0, -2, -2, -9]))
    rounds = ((at["a"], at["b"]), (at["c"],))
    placed = LeadThresholds(evidence.patients, evidence.objective).card(rounds, points)[1]
    careless = ColumnCard(rounds, points, (((2, 2),), ((3, 0), (2, 0))), placed.otherwise)
    broken = [broken_directions(protocol_of("card", card, evidence, cohort), cohort) for card in (careless, placed)]
    assert broken == [("a",), ()]


def test_multinomial_regression_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    results = rng.normal(size=(2, 600))
    truth = (np.array([[0, 0], [2, 0], [1, -2]]) @ results + rng.gumbel(size=(3, 600))).argmax(axis=0)
    features = np.vstack([np.ones(600), results]).repeat(3, axis=0)
    risk = Multinomial(features, np.arange(9) % 3, np.eye(3)[truth].T).fit(np.zeros(9))[1]
    theirs = LogisticRegression(C=1 / SETTINGS.points_ridge).fit(results.T, truth).predict_proba(results.T)
    assert np.abs(risk.T - theirs).max() < 0.02


def test_a_cascade_is_found_with_its_cut_offs_and_a_diagnosis_that_nobody_has_does_no_harm():
    a, b, c = np.random.default_rng(0).integers(100, size=(3, 600))
    truth, names = np.select([a >= 40, b < 30, c < 50], [0, 1, 2], 3), (*NAMES, "unseen")
    study = study_of({name: tuple(1000 * (other != name) for other in names) for name in names}, names)
    tariff = Tariff(tuple(Price(name, 10) for name in "abc"))
    cohort = Cohort(
        tuple(map(number, "abc", (a, b, c))), truth, np.arange(600), tariff, differential=study.differential
    )
    best = learn(cohort, study, ["best"], no_progress).protocols["best"]
    assert [(step.test, *step.bands.cuts) for step in best.steps] == [("a", 40), ("b", 30), ("c", 50)]
    assert not best.is_card and (follow(best, cohort).verdict == study.differential.naming[truth]).all()


def test_a_tree_is_taken_for_the_truth_only_if_it_makes_no_mistake():
    a, b, male = np.random.default_rng(0).integers((20, 20, 2), size=(600, 3)).T
    truth, study = np.select([a >= 10 + 4 * male, b < 5, b < 12], [0, 1, 2], 3), study_of()
    tests = number("a", a), number("b", b), category("sex", male, "fm")
    exact, noisy = (
        prepared(Cohort(tests, outcomes, np.arange(600), Tariff(), differential=study.differential), study, no_progress)
        for outcomes in (truth, np.where(np.arange(600) < 30, (truth + 1) % 4, truth))
    )
    assert (by_rules(exact_rules(exact), exact.real.bins, np.zeros((4, 600))) == np.eye(4)[truth].T).all()
    assert not exact_rules(noisy)


def test_a_tree_that_has_learned_a_few_odd_patients_by_heart_is_not_the_truth():
    random, study = np.random.default_rng(0), study_of()
    results = random.normal(size=(6, 400)).round(2)
    truth = np.digitize(results[0] + random.normal(0, 0.06, 400), (0.5, 1, 1.5))
    cohort = Cohort(
        tuple(map(number, "abcdef", results)), truth, np.arange(400), Tariff(), differential=study.differential
    )
    training = prepared(cohort, study, no_progress)
    assert not exact_rules(training)
    with mock.patch("engine.learners.optimiser.risk_model.blend.MOST_BY_HEART", 1):
        assert exact_rules(training)  # so few cut-offs would have passed for the truth


def test_a_floor_for_one_diagnosis_and_the_limit_on_tests_bind_the_card_and_the_tree():
    (past, study), fresh = clinic(2), clinic(2, 5000)[0]
    study = replace(study, max_tests=3, floors=Floors(min_sensitivity_of=(("flu", 0.95),)))

    def sensitivity(protocol):
        return study.differential.opens[follow(protocol, fresh).verdict[fresh.diagnosis == 1], 1].mean()

    assert sensitivity(protocol_of("tree", searched(2, TreeSearch)[-1], searched(2, TreeSearch)[2], past)) < 0.95
    all_flu = study.verdict_costs.matrix[2, fresh.diagnosis].mean()
    for protocol in learn(past, study, ["card", "tree"], no_progress).protocols.values():
        assert sensitivity(protocol) >= 0.95 and len(protocol.tests) <= 3
        assert mean_cost(follow(protocol, fresh), fresh.diagnosis, study.verdict_costs) < 0.8 * all_flu
