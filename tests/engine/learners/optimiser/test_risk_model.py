from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from benchmarks.cohorts import World
from engine.learners.optimiser import patients as cache
from engine.learners.optimiser.patients import MISSING, draw, prepared
from engine.learners.optimiser.risk_model import smoothing
from engine.learners.optimiser.risk_model.additive import fit_logistic, ridge
from engine.learners.optimiser.risk_model.blend import blend, by_rules, exact_rules, forest_log_odds, risks
from engine.learners.optimiser.risk_model.smoothing import synthetic_patients
from engine.learners.optimiser.settings import Settings
from engine.model.costs import Costs
from engine.model.messages import no_progress
from engine.model.study import Study
from engine.model.tariff import Tariff
from tests.engine.learners.cohorts import cohort_of, fitted, number


def training_of(cohort):
    return prepared(cohort, Study(), no_progress)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_logistic_regression_agrees_with_scikit_learn(rng):
    features = rng.normal(size=(3, 500))
    positive = [1, -2, 0] @ features + rng.logistic(size=500) > 1
    design, counts = np.vstack([features, np.ones(500)]), np.array([~positive, positive], dtype=float)
    theirs = LogisticRegression(C=0.5).fit(features.T, positive)
    ours = fit_logistic(design, counts, ridge(2.0, 3), np.zeros(4))
    assert ours == pytest.approx([*theirs.coef_[0], *theirs.intercept_], abs=0.02)


def test_a_draw_keeps_all_of_a_rare_outcome():
    drawn = draw(cohort_of(np.arange(1000) < 30, number("a", np.arange(1000))), seed=0, most=50)
    assert (len(drawn), drawn.positives) == (80, 30)


@pytest.mark.parametrize("kind", ["few strong", "both ends", "interacting"])
def test_risks_come_near_the_true_ones(kind):
    cohort, truth = World(kind, tests=8).draw(1500)
    training = training_of(cohort)
    found = risks(training, training.real.bins, no_progress)
    for risk in (found.held_out[1], found.others[1]):
        assert np.mean((risk - truth) ** 2) < 0.2 * truth.var()


def test_on_noise_every_risk_is_near_the_prevalence_and_few_tests_pass():
    training = training_of(World("noise", tests=100).cohort(250))
    patients, telling = smoothing.smoothed(training, no_progress)
    assert (patients.shares[1] / patients.weight).std() < 0.06 and telling.mean() < 0.15


def test_the_forest_finds_a_corner_and_judges_no_patient_by_their_own_rows(rng):
    a, b = rng.normal(size=(2, 400))
    corner = training_of(cohort_of((a > 0) & (b > 0), number("a", a), number("b", b)))
    [held_out], _ = forest_log_odds(corner, corner.real.bins[:, :1], lambda: None)
    assert np.mean((held_out > 0) == corner.cohort.positive) > 0.95
    person = np.arange(400).repeat(3)
    noise = training_of(replace(cohort_of(rng.random(400) < 0.5, *corner.cohort.tests).take(person), person=person))
    [held_out], [fitted_to] = forest_log_odds(noise, noise.real.bins, lambda: None)
    assert (
        np.corrcoef(held_out, noise.cohort.positive)[0, 1] < 0.15 < np.corrcoef(fitted_to, noise.cohort.positive)[0, 1]
    )


def test_the_blend_ignores_a_model_that_is_wrong(rng):
    truth, error = rng.normal(0, 2, 3000), rng.normal(0, 0.2, 3000)
    positive = rng.random(3000) < expit(truth)
    opinions = np.array([truth / 2 + error, error])
    weights, intercept = blend(opinions, np.array([~positive, positive], dtype=float))
    assert weights[1] == 0 and (weights[0], intercept) == pytest.approx((1.8, 0), abs=0.25)


def test_synthetic_patients_keep_each_test_s_results_and_their_correlation(rng):
    a = rng.normal(size=500)
    b = np.where(np.arange(500) < 60, np.nan, 0.8 * a + 0.6 * rng.normal(size=500))
    training = training_of(cohort_of(a + rng.normal(size=500) > 1, number("a", a), number("b", b)))
    real = training.real.bins
    synthetic = synthetic_patients(training.real, training.counts, rng, lambda: None)
    assert (np.sort(synthetic) == np.sort(real).repeat(synthetic.shape[1] // 500, axis=1)).all()
    assert np.unique(synthetic, axis=1).shape[1] > 1.3 * np.unique(real, axis=1).shape[1]
    ours, theirs = (np.corrcoef(bins[:, bins[1] != MISSING])[0, 1] for bins in (synthetic, real))
    assert ours == pytest.approx(theirs, abs=0.06)


def test_smoothing_keeps_the_weighted_prevalence(rng):
    a = rng.normal(size=400)
    cohort = cohort_of(a + rng.normal(size=400) > 0, number("a", a))
    cohort = replace(cohort, weight=np.where(cohort.positive, 1.0, 4.0))
    patients, _ = smoothing.smoothed(training_of(cohort), no_progress)
    assert patients.shares.sum() == pytest.approx(1)
    assert patients.shares[1].sum() == pytest.approx(np.average(cohort.positive, weights=cohort.weight), abs=0.02)


def test_exact_rules_are_found_only_where_chance_cannot_explain_them(rng):
    a, b = rng.integers(10, size=(2, 200))
    training = training_of(cohort_of((a >= 6) | (b < 2), number("a", a), number("b", b)))
    risk = by_rules(exact_rules(training), training.real.bins, np.full((2, 200), np.nan))
    assert (risk[1] == training.cohort.positive).all()
    assert not exact_rules(training_of(cohort_of(a[:8] >= 6, number("a", a[:8]), number("b", b[:8]))))


def test_other_costs_and_prices_reuse_the_risk_model_and_get_the_same_answer(monkeypatch):
    cohort = World(tests=6).cohort(200)
    repriced, costs = replace(cohort, tariff=Tariff()), Costs(500, 900)
    cache.forget()
    afresh = fitted(repriced, costs, ["card"])
    cache.forget()
    fitted(cohort, methods=["tree"])
    monkeypatch.delattr(smoothing, "risks")
    assert fitted(repriced, costs, ["card"]) == afresh
    with pytest.raises(NameError):
        fitted(replace(cohort, outcomes=np.roll(cohort.positive, 1)))


def test_the_cache_forgets_what_was_used_longest_ago(monkeypatch):
    monkeypatch.setattr(cache, "SETTINGS", Settings(cache_bytes=2_500_000))
    made = []
    cache.forget()
    for key in "abacab":
        cache.remembered(key, lambda key=key: (made.append(key), np.zeros(1_000_000, dtype=np.uint8)))
    assert made == list("abcb")


def test_the_blend_keeps_the_confidence_of_models_that_are_right():
    random = np.random.default_rng(0)
    log_odds = random.normal(0, 6, 3000)
    sick = random.random(3000) < 1 / (1 + np.exp(-log_odds))
    weights, _ = blend(np.array([log_odds] * 3), np.array([~sick, sick], dtype=float))
    assert weights.sum() == pytest.approx(1, abs=0.1)
