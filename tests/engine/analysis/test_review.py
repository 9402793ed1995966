"""What is re-scored without a new fit, against values worked out by hand."""

from dataclasses import astuple, replace

import pytest

from engine.analysis.review import revise
from engine.analysis.run import analyse
from engine.analysis.versions import changed_columns
from engine.model.costs import Costs
from engine.model.messages import InputError
from engine.model.study import Floors, PracticeColumn, PracticeForm, PracticeStep, Review
from engine.presentation.notices import summary
from engine.protocols.assembly import assemble
from engine.validation.usefulness import swings
from tests.engine.scoring.test_routing import TREE
from tests.kit import TEN, TEN_STUDY, heart, source_of, table_of, ten_cohort

TABLE = table_of(TEN)
EDIT = assemble("tree", TREE, 0, ten_cohort())  # costs 8.70: 6.20 in money, and one referred positive
FORM = PracticeForm((PracticeStep("a", rule_in_if=">= 5"),))  # costs 20: one missed case and two false alarms


def with_review(study=TEN_STUDY, **choices):
    return analyse(TABLE, replace(study, review=Review(edited=EDIT, **choices)))


def test_current_practice_is_the_comparator_with_paired_differences_and_a_year():
    analysis = with_review(practice_form=FORM)
    assert analysis.comparator.training.cost.value == 20
    assert analysis.reviewed.differences["current_practice"].cost.value == pytest.approx(-11.3)
    assert astuple(analysis.comparator.training.among(1000)) == (1000, 2000, 100, 200, 0, 0, 0, 20_000)


def test_recorded_decisions_pay_for_the_tests_that_have_results():
    practice = with_review(practice_column=PracticeColumn("today", ("treat",), ("ask",), ("a", "b"))).comparator
    assert practice.training.counts == ((3, 1), (0, 1), (2, 3))
    assert practice.training.test_cost.value == pytest.approx((9 * 2 + 9 * 7) / 10)
    untested = PracticeColumn("today", ("treat",), rule_out=("home", "ask"))
    assert with_review(practice_column=untested).comparator.training.test_cost.value == 0


def test_an_edit_that_changes_nothing_has_its_parents_figures():
    table, analysis = heart()
    edited = revise(analysis, table, Review(edited=analysis.protocol))
    assert (analysis.basis, edited.basis) == ("held out", "corrected")
    assert edited.recommended.metrics == analysis.recommended.held_out
    assert edited.metrics(edited.comparator) == analysis.comparator.held_out
    assert revise(edited, table, Review()).recommended is analysis.recommended


def test_a_picked_layer_has_that_layers_figures():
    table, analysis = heart()
    picked = revise(analysis, table, Review(layer=2)).recommended
    stage = analysis.layering.stages[1]
    assert (picked.protocol.depth, picked.training, picked.held_out) == (2, stage.training, stage.held_out)
    with pytest.raises(InputError, match="no layer 99"):
        revise(analysis, table, Review(layer=99))


def test_a_referral_by_the_steps_needs_its_costs_and_one_for_no_result_is_priced_as_a_rule_in():
    study = replace(TEN_STUDY, costs=Costs(40, 100, true_positive=5), method="threshold")
    edited = with_review(study).recommended.training
    assert edited.counts[1] == (0, 1) and edited.referral_cost.value == pytest.approx(5 / 10)
    with pytest.raises(InputError, match="refers some patients"):
        analyse(TABLE, replace(study, review=Review(edited=assemble("tree", (), "refer", ten_cohort()))))


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ("ward", {"all others": (10, 8.7)}),  # each ward has five patients, but too few cases
        ("b", {"low": (5, 6.2), "all others": (5, 11.2)}),
        ("a", {"all others": (10, 8.7)}),
    ],
)
def test_subgroups(column, expected):
    groups = with_review(subgroup=column).reviewed.subgroups
    assert {g.label: (g.metrics.patients, round(g.metrics.cost.value, 2)) for g in groups} == expected


def test_a_number_is_grouped_by_its_quartiles():
    table, analysis = heart()
    groups = revise(analysis, table, Review(subgroup="age")).reviewed.subgroups
    assert [group.label for group in groups] == ["< 48", "48 to < 56", "56 to < 61", "≥ 61"]
    assert sum(group.metrics.missed for group in groups) == pytest.approx(analysis.recommended.held_out.missed, abs=2)


def test_no_result_is_shown_with_under_five_positive_or_negative_patients():
    table, analysis = heart()
    groups = revise(analysis, table, Review(subgroup="ca")).reviewed.subgroups
    counts = [(group.metrics.positives, group.metrics.patients - group.metrics.positives) for group in groups]
    assert len(groups) > 2 and min(map(min, counts)) >= 5 and sum(map(sum, counts)) == len(analysis.cohort)


def test_ids_never_become_subgroup_labels():
    with pytest.raises(InputError, match="tells patients apart"):
        with_review(subgroup="patient_id")


def test_a_second_file_is_scored_and_its_missing_tests_are_named():
    external = source_of("sick,b,a\nyes,,1\nno,,5\nyes,,20\nno,high,4\n,low,4\n", "other.csv")
    reviewed = with_review(external=external).reviewed
    assert reviewed.external.metrics.cost.value == pytest.approx((102 + 19 + 2 + 49) / 4)
    warning = next(notice for notice in reviewed.notices if notice.code == "missing_elsewhere")
    assert (warning.column, warning.count) == ("b", 3)


def test_the_tornado_re_prices_the_saving():
    found = {swing.name: (swing.lowered, swing.raised) for swing in swings(with_review(practice_form=FORM))}
    assert found == {
        "Cost of a missed case": pytest.approx((11.3 - 5, 11.3 + 5)),
        "Cost of a false alarm": pytest.approx((11.3 - 4, 11.3 + 4)),
        "Price of b": pytest.approx((11.3 + 2.1, 11.3 - 2.1)),
        "Cost of referring a positive patient": pytest.approx((11.3 + 1.25, 11.3 - 1.25)),
    }


@pytest.mark.parametrize(
    ("floors", "expected"),
    [
        (Floors(min_sensitivity=0.95), {"floor_not_shown"}),
        (Floors(max_test_cost=1), {"floor_broken", "floor_alternatives"}),
        (Floors(1, 1, max_referred=0, max_test_cost=0), {"floor_broken", "floor_not_shown", "nothing_qualifies"}),
    ],
)
def test_no_floor_fails_in_silence(floors, expected):
    assert {notice.code for notice in with_review(replace(TEN_STUDY, floors=floors)).reviewed.notices} == expected


def test_changed_columns():
    new = table_of(TEN.replace(",year,", ",month,").replace("p1,1,low", "p1,1,odd"))
    assert changed_columns(TABLE, new) == ("“month” is new.", "“b” has new values: odd.", "“year” is gone.")


def test_a_second_files_notices_name_it_and_a_third_outcome_is_reported():
    external = source_of("sick,b,a\nyes,low,1\nno,low,lost\npending,high,20\n", "other.csv")
    summaries = {notice.code: summary(notice) for notice in with_review(external=external).reviewed.notices}
    assert summaries["outcome_not_known"].startswith("other.csv: “sick”") and "several_negatives" not in summaries
    assert summaries["stray_text"].startswith("other.csv: “a”")


def test_a_revision_does_not_read_the_second_file_again(monkeypatch):
    analysis = with_review(external=source_of("sick,b,a\nyes,low,1\nno,high,4\n", "again.csv"))
    monkeypatch.delattr("engine.analysis.other_patients.read_new_patients")
    revised = revise(analysis, TABLE, replace(analysis.study.review, patients_per_year=100))
    assert revised.reviewed.external == analysis.reviewed.external
