from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from engine.learners.binning import Binning
from engine.learners.optimiser.banding import Banding
from engine.learners.optimiser.card.plan import NEVER, ExitThresholds
from engine.learners.optimiser.card.points import tuned
from engine.learners.optimiser.constraints import Evidence
from engine.learners.optimiser.objective import objective_of
from engine.learners.optimiser.patients import WIDTH, prepared
from engine.model.costs import Costs
from engine.model.messages import no_progress
from engine.model.protocol import Bands
from engine.model.study import Floors, Study
from engine.model.table import Measure
from engine.model.tariff import Price
from tests.engine.learners.cohorts import cohort_of, fitted, number


def band_risks(risks, direction=None, patients=100.0):
    """The risk that each bin gets, in percent."""
    counts = np.array([100 - np.array(risks), risks]) * patients / 100
    binning = Binning(Measure(name="marker", direction=direction), Bands(cuts=tuple(range(1, len(risks)))))
    log_odds = Banding.of(binning, counts).likeliest(counts, 0.15)[1][: len(risks)]
    return np.round(100 / (1 + np.exp(-log_odds)), -1).tolist()


def test_bands_turn_round_only_on_clear_evidence_and_never_against_a_direction():
    both_ends = [80, 80, 10, 10, 10, 60, 60]
    assert band_risks(both_ends) == band_risks(both_ends, "either") == both_ends
    assert (np.diff(band_risks(both_ends, patients=2)) <= 0).all()
    assert band_risks(both_ends, "higher") == [40] * 5 + [60] * 2
    assert np.count_nonzero(np.diff(np.sign([d for d in np.diff(band_risks([10, 90] * 3, "any")) if d]))) <= 1
    middle = [10, 10, 80, 80, 40]
    assert band_risks(middle, "any") == middle and (np.diff(band_risks(middle)) >= 0).all()


def test_no_band_is_a_sliver():
    assert 50 not in band_risks([10] * 16 + [50] + [90] * 16, patients=10_000)


def test_results_that_heap_at_a_round_number_get_no_band_of_their_own():
    cuts = (110, 120, 130, 140, 142, 150, 160)
    allowed = Banding.of(Binning(Measure(name="pressure"), Bands(cuts=cuts)), np.full((2, 8), 20.0)).wide_enough
    assert [allowed[first, first + 1] for first in range(8)] == [True] * 4 + [False] + [True] * 3


def test_a_skewed_test_keeps_its_narrow_bands_near_zero():
    cuts = (5, 8, 15, 100, 300, 600, 900)
    allowed = Banding.of(Binning(Measure(name="ferritin"), Bands(cuts=cuts)), np.full((2, 8), 20.0)).wide_enough
    assert all(allowed[first, first + 1] for first in range(8))


@pytest.fixture(scope="module")
def two_tests():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 600))
    prices = [Price("a", 5, "blood", 1), Price("b", 9, "blood", 4)]
    cohort = cohort_of(a + b + rng.normal(size=600) > 1, number("a", a), number("b", b), prices=prices)
    study = Study(costs=Costs(100, 300, 75, 25))
    real = prepared(cohort, study, no_progress).real
    objective = objective_of(study, cohort, (), real)
    exits = ExitThresholds(real, objective)
    cost, card = exits.card(((0,), (1,)), dict.fromkeys((0, 1), np.arange(WIDTH).clip(0, 23) // 6), passes=3)
    return Evidence(Floors(), real, real, objective), exits, cost, card


def test_no_other_limits_cost_less(two_tests):
    evidence, _, cost, card = two_tests
    others = (replace(card, limits=(pair, card.limits[1])) for pair in combinations((-NEVER, 1, 2, 3, NEVER), 2))
    assert cost == pytest.approx(evidence.evaluate(card).merit)
    assert cost == pytest.approx(min(evidence.evaluate(other).merit for other in others))


def test_tuning_makes_a_roughly_banded_card_cheaper(two_tests):
    evidence, exits, cost, card = two_tests
    bandings = list(map(Banding.of, evidence.real.binnings, evidence.real.counts.swapaxes(0, 1)))
    assert exits.card(card.rounds, tuned(card, exits, bandings).points)[0] < cost - 0.005


def test_a_card_is_found_where_no_few_tests_change_a_verdict():
    rng = np.random.default_rng(0)
    sick = rng.random(800) < 0.5
    signs = [number(f"sign {i}", rng.random(800) < np.where(sick, 0.78, 0.22)) for i in range(8)]
    assert len(fitted(cohort_of(sick, *signs), Costs(10, 600), ["card"])["card"].steps) > 4
