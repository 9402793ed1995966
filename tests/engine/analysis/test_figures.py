"""The headline figures describe the printed protocol, and no two of them contradict each other."""

from dataclasses import astuple, replace

import numpy as np
import pandas as pd
import pytest

from benchmarks.simulated import CLINICS, learned, truth
from engine.analysis.review import revise
from engine.analysis.run import analyse
from engine.cohort.build import build_cohort
from engine.files.records import analysis_record
from engine.model.costs import VERDICTS, Costs
from engine.model.messages import InputError, OpenQuestions
from engine.model.metrics import Estimate
from engine.model.study import Floors, Review
from engine.model.tariff import Price
from engine.presentation.answer import summary
from engine.presentation.answer.advice import advise, doubt_text
from engine.validation.floors import recommended_floors
from engine.validation.optimism import expected_counts
from engine.validation.usefulness import likelihood_ratios, net_benefit, patients_to_show, swings
from tests.engine.validation.test_validation import CRUDE, EVALUATOR
from tests.kit import heart, random_patients, study_of, table_of


def test_what_needs_no_outcome_is_the_printed_protocols_and_the_rest_follows_from_the_counts():
    analysis = heart()[1]
    for result in (method for method in analysis.methods if method.as_printed):
        held_out, training = result.held_out, result.training
        assert list(map(sum, held_out.counts)) == list(map(sum, training.counts)) and held_out.positives == 139
        assert (held_out.test_cost.value, held_out.tests) == (training.test_cost.value, training.tests)
        harm = (np.array(held_out.counts) * analysis.costs.matrix).sum() / 303
        assert held_out.cost.value == pytest.approx(held_out.test_cost.value + harm)
        assert held_out.sensitivity.value == pytest.approx(1 - held_out.missed / 139)
        if difference := analysis.reviewed.differences.get(result.name):
            assert difference.cost.value == pytest.approx(
                analysis.recommended.held_out.cost.value - held_out.cost.value
            )
    overfitted = analysis.results["threshold"]
    assert analysis.recommended.as_printed and overfitted.held_out.missed > overfitted.training.missed + 5


def test_methods_that_print_the_same_protocol_do_not_differ():
    analysis = heart()[1]
    twin = analysis.results[analysis.protocol.method]
    assert twin.held_out == analysis.recommended.held_out
    assert analysis.reviewed.differences[twin.name].cost == Estimate(0, 0, 0)


def test_a_protocol_that_learned_noise_by_heart_shows_no_gain():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(400, 8)).round(2)).add_prefix("noise ")
    frame["diagnosis"] = np.where(np.arange(400) < 200, "yes", "no")
    study = replace(CLINICS["routine"].study(2), costs=Costs(100, 100, 45, 45), prices=())
    # One division into folds can be lucky by several units.
    by_seed = [learned(frame, replace(study, seed=seed), ("layers", "threshold"))[1] for seed in range(3)]
    for results in zip(*by_seed, strict=True):
        assert all(result.training.cost.value < 42 for result in results)
        assert np.mean([result.held_out.cost.value for result in results]) > 44


def test_the_endings_and_the_calibration_add_up_to_the_count_table():
    result = heart()[1].recommended
    for verdict, counts in zip(VERDICTS, result.held_out.counts, strict=True):
        endings = [ending for ending in result.endings if ending.verdict == verdict]
        slack = 4 * sum(not ending.patients for ending in endings) + 1e-6
        assert sum(ending.patients for ending in endings) == pytest.approx(sum(counts), abs=slack)
        assert sum(ending.patients * ending.risk.value for ending in endings) == pytest.approx(counts[1], abs=slack)
    bands = result.calibration
    assert sum(band.patients * band.observed.value for band in bands) == pytest.approx(139, abs=8)
    assert bands[0].observed.high < bands[-1].observed.low and bands[0].predicted < bands[-1].predicted


def test_a_protocol_that_refers_far_more_new_patients_keeps_the_folds_figures():
    table, analysis = heart()
    picked = revise(analysis, table, Review(layer=len(analysis.layering.layers))).recommended
    assert not picked.as_printed and picked.held_out.referred.value > picked.training.referred.value + 0.02


def test_optimism_adds_errors_and_keeps_both_margins():
    sums = np.array([[880.0, 0, 20], [4, 0, 96]])
    optimism = np.array([[-3, 0, 3], [3, 0, -3]]) / np.array([[900], [100]])
    assert expected_counts(sums, optimism).tolist() == [[877, 0, 23], [7, 0, 93]]
    assert expected_counts(sums, -optimism).tolist() == sums.tolist()


def test_the_intervals_hold_the_printed_protocols_true_figures():
    clinic, held = CLINICS["skewed"], []
    for seed in range(3):
        (result,) = learned(clinic.draw(200, seed), clinic.study(2), ("card",))[1]
        true = truth(clinic, result, 8000)
        for name in ("cost", "test_cost", "sensitivity", "specificity", "referred"):
            found = getattr(result.held_out, name)
            held.append(found.low <= getattr(true, name).value <= found.high)
    assert sum(held) >= len(held) - 1


def test_the_comparator_is_the_cheapest_simple_policy_and_the_json_has_intervals():
    analysis = heart()[1]
    found = analysis_record(analysis)
    assert found["comparator"] == "test_nobody" and "against 410.56 for referring everybody" in summary.headline(
        analysis
    )
    for record in (found["recommended"], *found["methods"]):
        assert all(low <= record["held_out"][key] <= high for key, (low, high) in record["intervals"].items())


@pytest.mark.parametrize(("saving", "words"), [((-5, -9, 1), "may be chance"), ((2, -1, 5), "there is no saving")])
def test_the_headline_says_when_no_saving_is_shown(saving, words):
    analysis = heart()[1]
    difference = replace(analysis.reviewed.differences["test_nobody"], cost=Estimate(*saving))
    doubtful = replace(analysis, reviewed=replace(analysis.reviewed, differences={"test_nobody": difference}))
    assert words in summary.headline(doubtful) and "no saving" not in summary.headline(analysis)


def test_many_rows_of_three_positive_patients_prove_nothing():
    person = np.repeat(np.arange(20), 30)
    frame = {"patient_id": [f"p{who}" for who in person], "x": person, "sick": np.where(person > 16, "yes", "no")}
    analysis = analyse(table_of(frame), study_of(folds=0, floors=Floors(min_sensitivity=0.95), confirmed=("x",)))
    (check,) = recommended_floors(analysis)
    assert (check.cases, replace(check, held_out=True).shown) == (3, False) and "from 20 patients" in summary.headline(
        analysis
    )
    assert any("About 670 patients" in doubt_text(analysis, doubt) for doubt in advise(analysis).doubts)


def test_the_year_is_reckoned_at_the_other_prevalence():
    table, analysis = heart()
    review = Review(prevalence=0.02, patients_per_year=1000)
    with pytest.raises(InputError, match="Run the analysis again"):
        revise(analysis, table, review)
    analysis = analyse(table, replace(analysis.study, review=review, folds=2))
    year = analysis.year
    ours, theirs = (year.metrics[name].among(1000) for name in ("best", "test_nobody"))
    assert ours.missed == pytest.approx(20 * analysis.recommended.held_out.missed / 139)
    assert (theirs.missed, theirs.cost) == pytest.approx((20, 20 * analysis.costs.false_negative))
    assert 1000 * year.difference.cost.value == pytest.approx(ours.cost - theirs.cost)


def test_the_tornado_takes_in_waiting():
    study = study_of(Costs(400, 900), prices=(Price("marker", 1, minutes=30),), waiting_cost=10, folds=0, method="card")
    analysis = analyse(table_of(random_patients(0)[["marker", "sick"]]), study)
    analysis = revise(replace(analysis, baseline="test_nobody"), table_of(random_patients(0)), Review())
    saving = -analysis.reviewed.differences["test_nobody"].cost.value
    found = {swing.name: (swing.lowered, swing.raised) for swing in swings(analysis)}
    assert found["Cost of an hour's wait"] == pytest.approx((saving + 2.5, saving - 2.5))


def test_a_leak_warning_outlives_the_column_that_it_follows_from_and_stops_the_run():
    kind = np.arange(200) % 5
    frame = {"kind": kind, "is_4": (kind == 4) * 1, "is_0": (kind == 0) * 1, "sick": np.where(kind > 2, "yes", "no")}
    table, study = table_of(frame), study_of(ignore=("kind",), folds=0)
    assert {notice.column for notice in build_cohort(table, study).notices if notice.code == "leak"} == {"is_4", "is_0"}
    with pytest.raises(OpenQuestions, match="is_4"):
        analyse(table, study)


def test_likelihood_ratios_net_benefit_and_the_patients_needed_by_hand():
    crude = EVALUATOR.metrics(CRUDE)
    ratios = likelihood_ratios(crude)
    assert {verdict: ratio.value for verdict, ratio in ratios.items()} == pytest.approx(
        {"rule out": 1 / 3, "rule in": 2}
    )
    assert all(low < 1 < high for _, low, high in map(astuple, ratios.values()))
    assert net_benefit(crude, 0.2) == pytest.approx((4 - 2 / 4) / 10)
    assert patients_to_show(Estimate(-5, -15, 5), 300) == 1200 and not patients_to_show(Estimate(-5, -9, -1), 300)
