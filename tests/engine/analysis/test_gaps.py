"""Tests that were seldom ordered and patients with no firm diagnosis, in simulated clinics whose truth is known."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

from benchmarks import clinics
from benchmarks.simulated import CLINICS, cohort_of, learned, truth
from engine.analysis.imputation import estimates, for_scoring, redrawn, stacked, training_copies
from engine.analysis.review import revise
from engine.analysis.run import analyse
from engine.analysis.verification import weighted
from engine.cohort.build import build_cohort
from engine.files.project import Project, load_project, save_project
from engine.files.tables import write_tables
from engine.model.messages import InputError, no_progress
from engine.model.study import Derived, Floors, PracticeForm, PracticeRule, Review
from engine.presentation.answer import summary
from engine.presentation.answer.advice import advise, doubt_text
from engine.presentation.answer.alarms import found_alarms
from engine.presentation.layers.groups import NodeTree
from engine.validation.cross import splits
from engine.validation.floors import recommended_floors
from tests.engine.learners import cohorts
from tests.kit import source_of, study_of, table_of

ROUTINE = CLINICS["routine"]


def codes(holder):
    return {notice.code for notice in getattr(holder, "all_notices", holder.notices)}


def completed(cohort):
    return cohort.with_results(estimates(training_copies(cohort, 0, no_progress)[0]))


@cache
def both_gaps():
    frame = clinics.routine(500, 0, unscanned=0.6, unverified=True)[["marker", "scan", "diagnosis"]]
    table = table_of(frame)
    return frame, table, analyse(table, replace(ROUTINE, prices={"marker": 20, "scan": 80}).study(2))


def test_imputed_results_do_not_count_as_cases():
    frame = clinics.routine(800, 0)[["scan", "diagnosis"]]
    frame["scan"] = frame.scan.where(frame.index % 4 == 0)
    had = frame[frame.diagnosis == "yes"].scan.count()
    analysis = analyse(table_of(frame), replace(ROUTINE, prices={"scan": 80}).study(2))
    assert analysis.cohort.positive.sum() > 100
    (doubt,) = (doubt for doubt in advise(analysis).doubts if doubt.code == "few_recorded")
    assert f"“scan” was recorded for only {had} of the positive patients" in doubt_text(analysis, doubt)


def test_the_best_test_is_kept_though_three_in_four_never_had_it():
    ratios = []
    for seed in range(3):  # the target is for the mean, and single clinics scatter around it
        frames = (clinics.routine(1500, seed, unscanned=share) for share in (0, 0.75))
        whole, gappy = (learned(frame, ROUTINE.study(0))[1][0] for frame in frames)
        true = truth(ROUTINE, gappy, 8000).cost.value
        assert "scan" in gappy.protocol.tests
        ratios.append((true / truth(ROUTINE, whole, 8000).cost.value, gappy.metrics.cost.value / true))
    dearer, reported = np.mean(ratios, axis=0)
    assert dearer < 1.05 and reported == pytest.approx(1, rel=0.15)


@pytest.mark.parametrize("name", ["skewed", "graded", "correlated"])
def test_estimates_are_spread_as_the_true_results_are_in_each_outcome(name):
    clinic = CLINICS[name]
    frame = clinic.draw(3000, 0)
    cohort = completed(cohort_of(clinic.seldom_ordered(frame, 0.75, True, 0), clinic.study()))
    for test in clinic.dear:
        values = cohort.columns[test].values
        assert set(values) <= set(frame[test])
        for side in (cohort.positive, ~cohort.positive):
            for cut in frame[test][side].quantile([0.25, 0.5, 0.75]):
                assert (values[side] <= cut).mean() == pytest.approx((frame[test][side] <= cut).mean(), abs=0.1)


def test_two_tests_that_say_the_same_still_do_and_a_derived_one_follows_its_inputs():
    clinic = CLINICS["correlated"]
    frame = clinic.draw(2000, 0)
    study = replace(clinic.study(), derived=(Derived("both", "panel + assay"),))
    cohort = completed(cohort_of(clinic.seldom_ordered(frame, 0.6, False, 0), study))
    assay, panel, both = (cohort.columns[name].values for name in ("assay", "panel", "both"))
    assert both == pytest.approx(assay + panel)
    assert np.corrcoef(np.log(assay[~cohort.positive]), panel[~cohort.positive])[0, 1] == pytest.approx(0.64, abs=0.1)


def test_a_rows_copies_weigh_one_patient_and_recorded_results_are_never_changed():
    cohort = cohort_of(clinics.routine(200, 0, unscanned=0.5), ROUTINE.study())
    stack = stacked(training_copies(cohort, 0, no_progress))
    assert len(stack) > 2 * len(cohort) and np.bincount(stack.person, stack.weight) == pytest.approx(np.ones(200))
    recorded = cohort.columns["scan"].values[stack.rows - 2]
    assert (stack.columns["scan"].values == recorded).sum() == 100


def test_a_value_that_few_patients_share_is_never_handed_on():
    values = ["see note"] * 3 + ["dark", "clear"] * 30 + [None] * 237
    frame = {"look": values, "age": np.arange(300) % 50, "sick": ["yes", "yes", "no"] * 100}
    look = completed(build_cohort(table_of(frame), study_of())).columns["look"]
    assert not look.missing and (look.values == look.levels.index("see note")).sum() == 3


def test_a_held_out_patient_is_scored_on_what_their_own_fold_recorded():
    """A test that works in the training patients alone must not work in the held-out ones."""
    random, study = np.random.default_rng(0), study_of(folds=2)
    sick = np.arange(800) % 2 == 0
    grade = np.where(random.random(800) < 0.25, sick ^ (random.random(800) < 0.3), np.nan)
    cohort = build_cohort(table_of({"grade": grade, "sick": np.where(sick, "yes", "no")}), study)
    scored = for_scoring(cohort, study, no_progress).columns["grade"].values
    for _, fold in splits(cohort, 2, 0):
        for side in (fold[sick[fold]], fold[~sick[fold]]):
            assert scored[side].mean() == pytest.approx(np.nanmean(grade[side]), abs=0.01)


def test_noise_with_most_results_blank_shows_no_gain():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.lognormal(size=(500, 4)).round(2)).add_prefix("noise ")
    frame = frame.mask(random.random(frame.shape) < 0.8).assign(diagnosis=np.where(np.arange(500) < 100, "yes", "no"))
    (result,) = learned(frame, replace(ROUTINE.study(2), prices=()), ("tree",))[1]
    assert result.held_out.cost.value > 0.95 * 800


def test_blanks_widen_the_intervals():
    scorer, (result,) = learned(clinics.routine(600, 0, unscanned=0.8), ROUTINE.study(0), ("threshold",))
    doubting = replace(
        scorer, redrawn=redrawn(cohort_of(clinics.routine(600, 0, unscanned=0.8), scorer.study), 0, no_progress)
    )
    plain, wide = result.training.cost, doubting.result("best", result.protocol, staged=False).training.cost
    assert wide.value == plain.value and wide.high - wide.low > 1.15 * (plain.high - plain.low)


def test_a_test_with_too_few_results_is_not_offered_unless_its_blanks_are_unavailable():
    frame = clinics.routine(300, 0)
    frame["scan"] = frame.scan.where((frame.diagnosis == "yes") | (frame.index < 8))
    analysis = analyse(table_of(frame), replace(ROUTINE.study(0), method="threshold"))
    assert all("scan" not in result.protocol.tests for result in analysis.methods)
    assert any("“scan” has a result for fewer than 10" in item for item in summary.caveats(analysis).items)
    assert not cohort_of(frame, replace(ROUTINE.study(), blanks_by_test={"Scan": "unavailable"})).not_offered


def test_todays_rule_reads_the_same_estimates_as_the_protocol():
    _, table, analysis = both_gaps()
    revised = revise(analysis, table, Review(practice_form=PracticeForm(rules=(PracticeRule("rule in", "scan > 40"),))))
    assert ((revised.comparator.paths.verdict == 2) == (analysis.completed.columns["scan"].values > 40)).all()
    assert revised.comparator.allowance.imputations
    assert {"practice_on_estimates", "rests_on_estimates", "verification_weights"} <= codes(revised)


def test_no_estimate_is_passed_off_as_a_result(tmp_path):
    frame, _, analysis = both_gaps()
    write_tables(analysis, tmp_path)
    patients, missed = (pd.read_csv(tmp_path / f"{name}.csv") for name in ("patients", "missed_cases"))
    lacking = frame.scan.isna()[patients.row - 2].to_numpy() & patients.tests.str.contains("scan")
    assert lacking.any() and (patients.estimated_tests == "scan").tolist() == lacking.tolist()
    assert missed.scan.fillna(0).tolist() == frame.scan[missed.row - 2].fillna(0).tolist()
    tree = NodeTree(analysis.protocol, analysis.counted, analysis.cohort)
    grid = tree.patients(tree.root).grid
    scan = [heading.label for heading in grid.headings].index("scan")
    assert [row[scan] == "estimated" for row in grid.rows] == frame.scan.isna()[patients.row - 2].tolist()


def test_a_project_keeps_its_estimates_and_weights(tmp_path):
    frame, table, analysis = both_gaps()
    save_project(Project(source_of(frame), table, analysis.study, analysis), tmp_path / "p.triwise")
    again = revise(load_project(tmp_path / "p.triwise").analysis, table, analysis.study.review).reviewed
    assert (again.differences, again.unweighted) == (analysis.reviewed.differences, analysis.reviewed.unweighted)


def test_the_drawing_counts_the_patients_of_the_headline():
    _, _, analysis = both_gaps()
    groups = NodeTree(analysis.protocol, analysis.counted).groups
    drawn = np.bincount(groups.route[groups.last] + 3, minlength=3)
    assert drawn.tolist() == list(map(sum, analysis.recommended.held_out.counts)) and drawn.sum() == 500


def test_weights_give_the_true_specificity_where_leaving_patients_out_does_not():
    scorer, (result,) = learned(clinics.routine(4000, 0, unverified=True), replace(ROUTINE.study(0)), ("threshold",))
    true, plain = truth(ROUTINE, result, 8000), replace(scorer.evaluator, weight=None).metrics(result.paths)
    assert result.training.specificity.value == pytest.approx(true.specificity.value, abs=0.015)
    assert plain.specificity.value < true.specificity.value - 0.025
    assert result.training.positives / result.training.patients == pytest.approx(0.2, abs=0.015)


def test_saying_who_was_verified_is_the_same_as_leaving_the_others_blank():
    frame = clinics.routine(400, 0, unverified=True)
    marked = frame.assign(biopsy=np.where(frame.diagnosis.isna(), "no", "yes"), diagnosis=frame.diagnosis.fillna("no"))
    told, blank = (
        cohort_of(marked, replace(ROUTINE.study(), verified_if='biopsy = "yes"')),
        cohort_of(frame, ROUTINE.study()),
    )
    assert weighted(told, 0, no_progress).weight.tolist() == weighted(blank, 0, no_progress).weight.tolist()
    assert ("Not verified", frame.diagnosis.isna().sum()) in told.flow
    with pytest.raises(InputError, match="No patient meets"):
        cohort_of(frame, replace(ROUTINE.study(), verified_if="age > 200"))


def test_diagnoses_that_are_missing_by_chance_need_no_weights():
    frame = clinics.routine(600, 0)
    cohort = cohort_of(frame.assign(diagnosis=frame.diagnosis.where(frame.index % 3 > 0)), ROUTINE.study())
    cohort = weighted(cohort, 0, no_progress)
    assert cohort.weight is None and "verified_alike" in codes(cohort)


def test_the_data_cannot_tell_about_a_kind_of_patient_who_was_never_verified():
    frame = clinics.routine(600, 0)
    study = replace(
        ROUTINE.study(0), verified_if="marker >= 12", method="threshold", floors=Floors(min_specificity=0.1)
    )
    analysis = analyse(table_of(frame), study)
    assert "cannot tell" in summary.headline(analysis) and "“marker”" in found_alarms(analysis)[0].text
    assert not replace(recommended_floors(analysis)[0], held_out=True).shown


def test_a_blank_is_estimated_from_its_one_relative_among_many_tests():
    results = np.random.default_rng(0).normal(size=(60, 200))
    twin = np.where(np.arange(200) % 4, results[41] + results[0] / 10, np.nan)
    tests = [cohorts.number(f"test {position}", values) for position, values in enumerate([*results[1:], twin])]
    cohort = replace(cohorts.cohort_of(np.arange(200) < 80, *tests), estimated=("test 59",))
    copy = training_copies(cohort, 0, no_progress)[0]
    blank = copy.rows % 4 == 0
    assert np.corrcoef(copy.columns["test 59"].values[blank], copy.columns["test 40"].values[blank])[0, 1] > 0.9
