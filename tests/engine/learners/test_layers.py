from dataclasses import astuple, replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency

from engine.cohort.build import build_cohort
from engine.learners import layers
from engine.learners.fit import learn
from engine.learners.layers import penalised
from engine.model.costs import REFER, Costs
from engine.model.messages import no_progress
from engine.model.protocol import Safeguards
from engine.model.study import LayerOptions, Study
from engine.model.tariff import Rules
from engine.protocols.assembly import cut_short
from engine.scoring.pricing import follow, stopped_after
from engine.scoring.routing import layer_counts
from tests.kit import EXAMPLES, RANDOM_PRICES, random_patients, study_of, table_of


def layerings(frame, study):
    # The paper knows no safeguards.
    cohort = replace(build_cohort(table_of(frame), study), safeguards=Safeguards())
    return *learn(cohort, study, ["layers"], no_progress).layerings, cohort


@pytest.fixture(scope="module")
def biopsy():
    study = Study(outcome="diagnosis", positive=("malignant",), costs=Costs(5, 4, 1, 2), ignore=("clump_thickness",))
    return layerings(pd.read_csv(EXAMPLES / "biopsy.csv").dropna(), study)


def test_the_check_values_of_the_biopsies(biopsy):
    layering, _, cohort = biopsy
    expected = [
        (1, "cell_size", 0.7500, 0.4000, 213, 52, 418, 182, 0.7023, 0.8153),
        (2, "cell_shape", 0.7769, 0.3821, 8, 24, 20, 48.8051, 1.3791, 0.2540),
        (3, "bare_nuclei", 0.8126, 0.3558, 10, 6, 8, 8.9613, 1.9822, 0.1070),
        (4, "chromatin", 0.8444, 0.3295, 3, 2, 1, 3.7790, 2.5375, 0.1129),
        (5, "epithelial_size", 0.8690, 0.3071, 1, 0, 1, 0, 3.0719, 0.1239),
    ]
    assert len(cohort) == 683
    for layer, row in zip(layering.layers[:5], expected, strict=True):
        assert astuple(layer) == pytest.approx(row, abs=5e-5)
    rest = [(layer.test, round(layer.balance, 4)) for layer in layering.layers[5:]]
    assert rest == [("nucleoli", 0.1493), ("adhesion", 0.1736), ("mitoses", 0.1847)]
    assert layering.chosen == 3


def test_without_the_penalty_the_thresholds_stay_put(biopsy):
    assert {(layer.alpha, layer.beta) for layer in biopsy[1].layers} == {(0.75, 0.4)}


def test_the_penalty_raises_every_loss_and_widens_the_deferral():
    first, third = (penalised(Costs(40, 100, 25, 10).regrets, layer) for layer in (1, 3))
    assert (third[first > 0] > first[first > 0]).all()
    first, third = (Costs(*losses[(2, 0, 1, 1), (0, 1, 1, 0)]).losses for losses in (first, third))
    assert third.beta < first.beta < first.alpha < third.alpha


@pytest.mark.parametrize("seed", range(8))
def test_every_patient_ends_in_exactly_one_verdict(seed):
    layering, _, cohort = layerings(random_patients(seed), study_of(prices=RANDOM_PRICES))
    arriving = len(cohort)
    for layer in layering.layers:
        assert layer.ruled_in + layer.deferred + layer.ruled_out == arriving
        arriving = layer.deferred
        short = cut_short(layering.protocol, layer.layer, cohort)
        short.check()
        paths, stopped = follow(short, cohort), stopped_after(follow(layering.protocol, cohort), layer.layer)
        so_far = layering.layers[: layer.layer]
        expected = [sum(x.ruled_out for x in so_far), layer.deferred, sum(x.ruled_in for x in so_far)]
        assert np.bincount(paths.verdict, minlength=3).tolist() == expected
        assert (paths.verdict.tolist(), paths.paid.tolist()) == (stopped.verdict.tolist(), stopped.paid.tolist())
    table = [[x.ruled_out, x.deferred, x.ruled_in] for x in layering.layers[: layering.protocol.depth]]
    assert layer_counts(layering.protocol, cohort).tolist() == table


@pytest.mark.parametrize("seed", range(8))
def test_row_order_changes_no_layer(seed):
    frame, study = random_patients(seed), study_of(prices=RANDOM_PRICES)
    straight, shuffled = layerings(frame, study)[0], layerings(frame.sample(frac=1, random_state=seed), study)[0]
    assert (shuffled.layers, shuffled.chosen, shuffled.protocol) == (
        straight.layers,
        straight.chosen,
        straight.protocol,
    )


@pytest.mark.parametrize(("seed", "rate"), list(enumerate([0.001, 0.37, 3, 151.7, 1e6])))
def test_the_unit_of_money_changes_no_layer(seed, rate):
    prices = tuple(
        replace(p, price=p.price * rate, price_in_group=p.price_in_group and p.price_in_group * rate)
        for p in RANDOM_PRICES
    )
    original = layerings(random_patients(seed), study_of(Costs(40, 100, 25, 10), prices=RANDOM_PRICES))[0]
    other = layerings(random_patients(seed), study_of(Costs(*(rate * c for c in (40, 100, 25, 10))), prices=prices))[0]
    assert (other.chosen, other.protocol) == (original.chosen, original.protocol)
    for ours, theirs in zip(original.layers, other.layers, strict=True):
        converted = replace(ours, decision_cost=ours.decision_cost * rate, test_cost=ours.test_cost * rate)
        assert astuple(theirs) == pytest.approx(astuple(converted))


def test_a_coarser_copy_is_dropped_but_a_finer_test_is_not():
    fine = np.tile(np.arange(4), 30)
    sick = np.where((fine == 3) | ((fine == 2) & (np.arange(120) < 60)), "yes", "no")
    frame = {"coarse": fine // 2, "fine": fine, "same": 7, "idle": np.arange(120) // 4 % 3, "sick": sick}
    study = study_of(include=("same",))
    fates = {entry.test: entry for entry in layerings(frame, study)[0].ranking}
    assert list(fates) == ["fine", "coarse", "same", "idle"]
    assert (fates["coarse"].copy_of, fates["coarse"].cramers_v) == ("fine", pytest.approx(1))
    assert fates["same"].constant and fates["idle"].kept and fates["idle"].gain == 0
    assert fates["fine"].chi_square == pytest.approx(chi2_contingency(pd.crosstab(fine, sick), correction=False)[0])
    # Where the two tell the same about the outcome, the coarse one comes first, and the finer one still stays.
    frame["sick"] = np.where(fine >= 2, "yes", "no")
    assert [x.test for x in layerings(frame, study)[0].layers] == ["coarse", "fine", "idle"]
    lenient = replace(study, layer_options=LayerOptions(min_v=0.5))
    assert [x.test for x in layerings(frame, lenient)[0].layers] == ["coarse", "idle"]


def test_numbers_get_at_most_four_bands_of_a_twentieth_or_the_users_own():
    frame = random_patients(1, 400)[["marker", "sick"]]
    layering, _, cohort = layerings(frame, study_of())
    sizes = np.bincount(layering.protocol.steps[0].bands.place(cohort.tests[0]))[:-1]
    assert len(sizes) == 4 and sizes.min() >= 20
    assert layerings(frame, study_of(cuts={"Marker": (12.5, 9)}))[0].protocol.steps[0].bands.cuts == (9, 12.5)


def test_a_combination_never_seen_is_referred_and_pays_for_the_tests_so_far():
    study = study_of(prices=RANDOM_PRICES)
    layering = layerings(random_patients(0).dropna(), study)[0]
    first = layering.layers[0]
    unseen = build_cohort(table_of(random_patients(0)), study)
    blank = np.isnan(unseen.columns[first.test].values)
    paths = follow(layering.protocol, unseen)
    assert blank.any() and set(paths.verdict[blank]) == {REFER} and set(paths.paid[blank]) == {first.test_cost}


def test_clinical_rules_reorder_the_layers():
    study = study_of(prices=RANDOM_PRICES, rules=Rules(first=("noise",), after=(("marker", "scan"),)))
    order = [layer.test for layer in layerings(random_patients(0), study)[0].layers]
    assert order[0] == "noise" and order.index("scan") < order.index("marker")


def test_the_tests_are_compared_alike_in_blocks(monkeypatch):
    frame = random_patients(0).assign(twin=lambda frame: frame["grade"] * 2)
    whole = layerings(frame, study_of())[0].ranking
    monkeypatch.setattr(layers, "BANDS_AT_ONCE", 8)
    monkeypatch.setattr(layers, "ROWS_AT_ONCE", 40)
    assert layerings(frame, study_of())[0].ranking == whole
    assert any(entry.copy_of for entry in whole)
