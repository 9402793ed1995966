"""Ways to a false “adopt”. benchmarks/advice.py runs their clinics many times."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

from benchmarks import advice as clinics
from engine.analysis.fitting import validate
from engine.analysis.review import revise
from engine.analysis.run import analyse
from engine.cohort.build import build_cohort
from engine.cohort.roles import date_questions, prevalence_questions, visit_dates
from engine.files.records import analysis_record
from engine.learners.registry import COMPARISONS
from engine.model.messages import InputError, no_progress
from engine.model.metrics import Estimate
from engine.model.study import Floors, Study
from engine.presentation.answer.advice import advise, doubt_text
from engine.presentation.answer.summary import headline
from engine.presentation.notices.fixes import with_answers
from engine.validation.floors import recommended_floors
from tests.kit import table_of


def run(frame, study, **changes):
    study = replace(study, **{"folds": 2, "method": "threshold", "confirmed": ("marker", "scan")} | changes)
    return analyse(table_of(frame), study, methods=(study.method, *COMPARISONS))


def in_clinic(name, **changes):
    clinic = clinics.CLINICS[name]
    return run(clinic.past(np.random.default_rng(0), clinic.size), clinic.study, **changes)


@cache
def sound():
    frame = clinics.ONE_GOOD_TEST(np.random.default_rng(0), 600)
    return frame, run(frame, clinics.study())


def test_the_json_gives_the_advice_and_the_saving_only_with_validation():
    frame, analysis = sound()
    record, unvalidated = analysis_record(analysis), analysis_record(run(frame, clinics.study(), folds=0))
    saving = analysis.comparator.metrics.cost.value - analysis.recommended.metrics.cost.value
    assert record["advice"] == {"level": "adopt", "reasons": ["yardstick"]}
    assert 0 < record["saving"]["low"] < record["saving"]["value"] == pytest.approx(saving)
    assert (unvalidated["advice"], unvalidated["saving"]) == (None, None)


def test_blanks_do_not_count_against_todays_rule():
    analysis = in_clinic("rule is best, 2% blank")
    assert analysis.reviewed.differences["current_practice"].cost.high > 0


def test_a_saving_from_results_that_could_not_be_had_earns_only_a_pilot():
    advice = advise(in_clinic("rule is best, 10% unavailable", method="tree"))
    assert advice.level == "pilot" and "saving_from_blanks" in advice.reasons


def test_a_stated_prevalence_governs_learning_the_policies_and_the_risks():
    clinic = clinics.CLINICS["cases and controls"]
    analysis = in_clinic("cases and controls", method="tree")
    ours, nobody = analysis.recommended.metrics, analysis.results["test_nobody"]
    assert nobody.protocol.start == "rule out" and nobody.metrics.cost.value == pytest.approx(0.02 * 3000)
    assert ours.cost.value < 70 and "at a prevalence of 2" in headline(analysis)
    assert all(end.risk.value < 0.03 for end in analysis.recommended.endings if end.verdict == "rule out")
    assert analysis.study.needs_refit(replace(analysis.study, review=replace(clinic.study.review, prevalence=0.1)))


@pytest.mark.parametrize(
    ("name", "reason"), [("prevalence falls", "no_saving_elsewhere"), ("assay reads low", "fails_elsewhere")]
)
def test_later_patients_are_checked_unasked(name, reason):
    assert reason in advise(in_clinic(name, date_column=None)).reasons
    assert in_clinic(name, date_column="").later is None


def test_the_saving_must_hold_on_a_second_file():
    frame, analysis = sound()

    def reasons(second):
        return advise(revise(analysis, table_of(frame), clinics.second_file(second, analysis.study).review)).reasons

    like = clinics.ONE_GOOD_TEST(np.random.default_rng(1), 300)
    assert not [reason for reason in reasons(like) if "saving" in reason]
    assert "no_saving_elsewhere" in reasons(like.assign(sign=np.where(like.sick == "yes", 1, -1)))


def test_a_second_file_counts_only_other_patients_and_each_of_them_once():
    frame, analysis = sound()
    new = clinics.ONE_GOOD_TEST(np.random.default_rng(1), 60)

    def on(*parts):
        return revise(analysis, table_of(frame), clinics.second_file(pd.concat(parts), analysis.study).review)

    alone, newer_export, repeated = on(new), on(frame, new), on(*[new] * 10)
    assert newer_export.reviewed.external.metrics == alone.reviewed.external.metrics
    once, often = (each.reviewed.external.difference.cost for each in (alone, repeated))
    assert (often.low, often.high) == pytest.approx((once.low, once.high))
    assert on(frame[:400]).second_file_figures is None


def test_cases_and_controls_earn_no_adopt_without_a_prevalence():
    frame = clinics.draw(np.random.default_rng(0), np.arange(400) < 200, (0.8, 3.6, 0.8))
    unasked, answered = (advise(run(frame, clinics.study(), method="tree", consecutive=said)) for said in (False, True))
    assert (unasked.level, unasked.reasons[0], answered.level) == ("pilot", "like_cases_and_controls", "adopt")


def test_nothing_is_proven_on_estimates_and_the_tipping_point_is_given():
    analysis = in_clinic("scan by severity", floors=Floors(0.75))
    (floor,) = recommended_floors(analysis)
    (doubt,) = (doubt for doubt in advise(analysis).doubts if doubt.code == "assumptions")
    assert floor.found.low > 0.75 and not floor.shown
    assert "A safety floor breaks if the untested cases' results are" in doubt_text(analysis, doubt)


def test_context_is_no_test_and_mends_the_estimates():
    random = np.random.default_rng(0)
    frame, looks = clinics.patients(shifts=(0.5, 0.5, 2))(random, 1500), random.normal(size=1500).round(2)
    scan = frame.scan + 1.5 * looks
    frame = frame.assign(scan=scan.where(looks > 0).round(2), looks=looks)
    blind, told = (run(frame, clinics.study(), folds=0, **{role: ("looks",)}) for role in ("ignore", "context"))
    errors = [abs(analysis.completed.columns["scan"].values.mean() - scan.mean()) for analysis in (blind, told)]
    assert "looks" not in told.cohort.columns and errors[1] < errors[0] / 2


def test_few_cases_repeat_their_folds_and_the_seed_changes_no_protocol():
    first, second = (in_clinic("16 cases", method="tree", folds=0, seed=seed) for seed in (0, 1))
    assert first.protocol == second.protocol and "far_too_few" in advise(first).reasons
    study = replace(first.study, folds=5, method="test_nobody")
    few, many = (validate(run.cohort, study, [study.method], no_progress)[study.method] for run in (first, sound()[1]))
    assert len(few.repeats) > 1 and not many.repeats


def test_no_saving_is_no_pilot_even_against_an_unsafe_rule():
    frame, _ = sound()
    analysis = run(frame, clinics.study("sign", 2, floors=Floors(0.8)))
    differences = analysis.reviewed.differences
    differences["current_practice"] = replace(differences["current_practice"], cost=Estimate(1, -1, 3))
    assert advise(analysis).level == "not enough evidence"


@pytest.mark.parametrize(("saving", "level"), [(3, "not enough evidence"), (15, "pilot")])
def test_a_saving_that_no_pilot_could_show_earns_none(saving, level):
    analysis = sound()[1]
    today = replace(
        analysis.reviewed.differences["current_practice"], cost=Estimate(-saving, -saving - 30, 30 - saving)
    )
    reviewed = replace(analysis.reviewed, differences=analysis.reviewed.differences | {"current_practice": today})
    analysis = replace(analysis, reviewed=reviewed)
    assert advise(analysis).level == level and "saving" in headline(analysis)


def test_dates_that_leave_no_later_patients_to_check_earn_no_adopt():
    advice = advise(run(clinics.dated(sound()[0].assign(id=np.arange(600) % 300)), clinics.study(), patient_id="id"))
    assert advice.level == "pilot" and "dates_unused" in advice.reasons


def test_a_protocol_that_rules_nobody_out_does_not_boast_of_no_misses():
    frame, _ = sound()
    analysis = run(frame, clinics.study(), never_rule_out_if=("sign > -99",), folds=0)
    assert "rules nobody out" in headline(analysis) and "misses" not in headline(analysis)


DAYS = pd.Timestamp("2022-01-01") + pd.to_timedelta(np.arange(200) * 3, "D")
SHUFFLED = np.random.default_rng(0).permutation(DAYS)
BORN = pd.Timestamp("1940-01-01") + pd.to_timedelta(np.arange(200) * 97, "D")


@pytest.mark.parametrize(
    ("dates", "found"),
    [
        ({"DOB": SHUFFLED}, []),
        ({"d1": BORN}, []),
        ({"d1": BORN, "d2": SHUFFLED}, ["d2"]),
        ({"Geburtsdatum": BORN, "Aufnahme": DAYS, "entered": SHUFFLED}, ["Aufnahme"]),
        ({"sample_date": DAYS + pd.Timedelta(days=1), "admitted": DAYS}, ["admitted"]),
        ({"d1": DAYS, "d2": SHUFFLED}, ["d1", "d2"]),
    ],
)
def test_the_date_of_the_visit_is_found_or_asked_for(dates, found):
    table = table_of(dates | {"sick": ["yes", "no"] * 100})
    assert sorted(column.name for column in visit_dates(table, Study())) == found
    assert bool(date_questions(table, Study())) == (len(found) > 1)


def test_only_a_table_like_cases_and_controls_is_asked_for_a_prevalence():
    def asked(table, study):
        return prevalence_questions(table, study, build_cohort(table, study))

    matched, study = table_of(clinics.draw(np.random.default_rng(0), np.arange(200) < 100)), clinics.study()
    ((share, everyone),) = (question.answers for question in asked(matched, study))
    assert with_answers(study, [replace(share, values=("2 %",))]).review.prevalence == 0.02
    assert not asked(matched, with_answers(study, [everyone])) and not asked(table_of(sound()[0]), study)
    with pytest.raises(InputError):
        with_answers(study, [replace(share, values=("200",))])
