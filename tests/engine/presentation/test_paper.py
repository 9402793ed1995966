import csv
from dataclasses import replace
from datetime import date
from functools import cache

import numpy as np
import pytest

from engine.analysis.review import revise
from engine.analysis.run import analyse
from engine.files.tables import write_patient_lists
from engine.model.analysis import GroupMetrics
from engine.model.costs import Costs
from engine.model.messages import Notice
from engine.model.metrics import Estimate
from engine.model.study import Floors, PracticeForm, PracticeStep, ReportStyle, Review
from engine.model.tariff import Price
from engine.presentation.answer.advice import advise, doubt_text
from engine.presentation.answer.missed import missed_grid
from engine.presentation.answer.year import change_grid, yearly_changes
from engine.presentation.blocks import Chart, Grid, Space
from engine.presentation.evidence.comparison import costs_grid, ranked
from engine.presentation.paper import front_blocks, patients_grid, report, study_grid
from engine.presentation.words import with_interval
from tests.kit import study_of, table_of

TODAY = Review(practice_form=PracticeForm((PracticeStep("weak", "< 1", ">= 1"),)))


@cache
def clinic():
    """One good test, against today's poor one."""
    random, count = np.random.default_rng(1), 500
    grade = random.choice(["none", "mild", "grave"], count, p=[0.6, 0.25, 0.15])
    sick = grade != "none"
    table = table_of(
        {
            "good": np.round(random.normal(2.5 * sick), 1),
            "weak": np.round(random.normal(1.0 * sick), 1),
            "colour": ["ask Mrs Hidden", *["green"] * 3, *random.choice(["red", "blue"], count - 4)],
            "sick": grade,
        }
    )
    prices = (Price("good", 3, minutes=30), Price("weak", 1, minutes=10), Price("colour", 20))
    study = study_of(Costs(40, 100, 25, 10), prices=prices, folds=2, method="tree", review=TODAY)
    return table, analyse(table, replace(study, positive=("mild", "grave")))


def revised(**choices):
    table, analysis = clinic()
    return revise(analysis, table, replace(TODAY, **choices))


def with_floor(least):
    table, analysis = clinic()
    return revise(replace(analysis, study=replace(analysis.study, floors=Floors(least))), table, TODAY)


def with_notice(code, column="", **cohort):
    _, analysis = clinic()
    notice = Notice(code, "warning", {"summary": code}, column)
    if code in ("leak", "blanks_by_outcome", "never_verified"):
        return replace(analysis, cohort=replace(analysis.cohort, notices=(notice,), **cohort))
    return replace(analysis, reviewed=replace(analysis.reviewed, notices=(notice,)))


def with_unverified(count):
    _, analysis = clinic()
    return replace(analysis, cohort=replace(analysis.cohort, notices=(Notice("verified_alike", "info", count=count),)))


def with_extra_cost(rival, *estimate):
    reviewed = clinic()[1].reviewed
    differences = reviewed.differences | {rival: replace(reviewed.differences[rival], cost=Estimate(*estimate))}
    return replace(clinic()[1], reviewed=replace(reviewed, differences=differences))


def with_poor_later_patients():
    _, analysis = clinic()
    return replace(analysis, later=GroupMetrics("Later", analysis.comparator.metrics))


CASES = {
    "sound": (lambda: clinic()[1], "adopt", None),
    "an unused leak": (lambda: with_notice("leak", "colour"), "adopt", None),
    "a proven floor": (lambda: with_floor(0.7), "adopt", None),
    "no practice": (lambda: revised(practice_form=None), "pilot", "no_practice"),
    "unsure saving": (lambda: with_extra_cost("current_practice", -1, -3, 1), "pilot", "saving_unsure"),
    "everything is cheaper": (lambda: with_extra_cost("order_everything", 1, -1, 3), "adopt", "yardstick"),
    "an unproven floor": (
        lambda: with_floor(clinic()[1].recommended.metrics.sensitivity.value - 0.001),
        "pilot",
        "floor_not_shown",
    ),
    "more misses": (
        lambda: revised(practice_form=PracticeForm((PracticeStep("weak", "< -3"),), "rule in")),
        "pilot",
        "misses_more",
    ),
    "estimates": (lambda: with_notice("rests_on_estimates"), "pilot", "assumptions"),
    "no saving": (lambda: with_extra_cost("current_practice", 0, -1, 1), "not enough evidence", "no_saving"),
    "nobody is cheaper": (lambda: with_extra_cost("test_nobody", 1, -1, 3), "not enough evidence", "simple_policy"),
    "a broken floor": (lambda: with_floor(1), "not enough evidence", "floor_broken"),
    "a direction": (lambda: with_notice("direction_broken"), "not enough evidence", "direction_broken"),
    "a leak": (lambda: with_notice("leak", "good"), "not enough evidence", "leak"),
    "telling blanks": (lambda: with_notice("blanks_by_outcome", "good"), "not enough evidence", "leak"),
    "telling blanks, imputed": (lambda: with_notice("blanks_by_outcome", "good", estimated=("good",)), "adopt", None),
    "a few unverified": (lambda: with_unverified(30), "adopt", None),
    "many unverified": (lambda: with_unverified(10_000), "pilot", "assumptions"),
    "never verified": (lambda: with_notice("never_verified"), "not enough evidence", "never_verified"),
    "worse later": (with_poor_later_patients, "not enough evidence", "far_worse_elsewhere"),
}


@pytest.mark.parametrize("case", CASES)
def test_each_fault_alone_lowers_the_advice(case):
    build, level, reason = CASES[case]
    advice = advise(build())
    codes = [reason.code for reason in (*advice.alarms, *advice.doubts)]
    assert advice.level == level
    assert reason in codes if reason else not codes


def test_page_one_counts_the_patients_whom_the_weights_stand_for():
    random = np.random.default_rng(2)
    sick = random.random(400) < 0.2
    marker = np.round(random.normal(2.0 * sick), 1)
    verified = random.random(400) < np.where(marker > 1, 0.95, 0.3)
    table = table_of({"marker": marker, "sick": np.where(verified, np.where(sick, "yes", "no"), "")})
    study = replace(study_of(Costs(40, 100), folds=0, method="threshold"), positive=("yes",))
    analysis = analyse(table, study)
    question, positives = front_blocks(analysis)[0].text, analysis.recommended.metrics.positives
    assert f"firm diagnosis, {(sick & verified).sum()} (" in question and f"about {positives / 400:.1%}" in question
    (too_few,) = (doubt_text(analysis, doubt) for doubt in advise(analysis).doubts if doubt.code == "too_few")
    assert int(too_few.split("About ")[1].split()[0]) > 400


def test_extra_spending_and_waiting_are_named_per_1000_or_per_year():
    _, analysis = clinic()
    more = analysis.recommended.metrics.test_cost.value - 1
    assert (
        f"{1000 * more:,.0f} more on tests" in yearly_changes(analysis)[0]
        and "hours of waiting" in yearly_changes(analysis)[0]
    )
    assert change_grid(analysis).title.startswith("Per 1,000")
    year = {row[0]: row[1:] for row in change_grid(revised(patients_per_year=6000)).rows}
    assert (year["Money on tests"][1], year["Hours of waiting"][1]) == ("6,000", "1,000")
    assert year["Money on tests"][2].startswith(f"+{6000 * more:,.0f}")


def test_a_constant_has_no_interval():
    nobody = clinic()[1].results["test_nobody"].metrics
    assert not any("(" in with_interval(figure) for figure in (nobody.sensitivity, nobody.referred, nobody.test_cost))
    assert "(" in with_interval(nobody.cost)


def test_more_misses_than_a_simple_policy_are_named_too():
    analysis = revised(practice_form=None)
    analysis = replace(analysis, baseline="test_nobody")
    assert f"{2 * analysis.recommended.metrics.missed} more missed cases" in yearly_changes(analysis)[0]


def test_missed_cases_are_split_by_outcome_and_square_with_their_list(tmp_path):
    _, analysis = clinic()
    write_patient_lists(analysis, tmp_path)
    with (tmp_path / "missed_cases.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    printed = [row["sick"] for row in rows if row["missed_by"] == "printed protocol"]
    (grid,) = missed_grid(analysis)
    missed = {row[0]: int(row[2]) for row in grid.rows}
    assert missed.pop("All cases") == sum(missed.values()) == analysis.recommended.metrics.missed
    assert all(missed[outcome] >= printed.count(outcome) for outcome in ("grave", "mild")) and len(grid.headings) == 4
    assert len(printed) == analysis.recommended.training.missed > 0
    assert all(f"count of {analysis.recommended.metrics.missed} missed" in row["note"] for row in rows)


def test_a_folds_miss_names_the_test_that_the_printed_protocol_lacks(tmp_path):
    _, analysis = clinic()
    other = replace(analysis.recommended, held_out_paths=analysis.results["order_everything"].paths)
    other = replace(other, held_out_paths=replace(other.held_out_paths, verdict=0 * other.paths.verdict))
    methods = tuple(other if result.name == other.name else result for result in analysis.methods)
    write_patient_lists(replace(analysis, methods=methods), tmp_path)
    last = (tmp_path / "missed_cases.csv").read_text(encoding="utf-8-sig").splitlines()[-1]
    assert "validation" in last and "colour" in last.partition("It read")[2].partition("the printed one lacks")[0]


def test_the_table_of_the_patients_shows_no_extreme_and_no_small_cell():
    table, analysis = clinic()
    (grid,) = patients_grid(analysis)
    rows = {row[0].strip(): row[1:] for row in grid.rows}
    assert set(rows) == {"good", "weak", "colour", "red", "blue", "other"}
    assert rows["other"] == ("few or none", "few or none")
    for outcome, total in enumerate(np.bincount(analysis.cohort.positive)):
        assert sum(int(rows[colour][outcome].split()[0]) for colour in ("red", "blue")) == total
    good = table.column("good").values[analysis.cohort.positive]
    assert float(rows["good"][1].split()[0]) == pytest.approx(np.median(good), abs=0.051)
    assert f"{good.max():.1f}" not in rows["good"][1]
    assert "Hidden" not in repr(report(analysis)) and "green" not in repr(report(analysis))


def test_what_was_not_given_is_not_stated():
    rows = dict(study_grid(revised(style=ReportStyle(reference_standard="Biopsy"))).rows)
    assert (rows["Reference standard"], rows["Setting"], rows["Dates"]) == ("Biopsy", "not stated", "not stated")


def test_methods_that_were_not_chosen_have_their_tables_only_on_request():
    def shown(full):
        whole = report(revised(style=ReportStyle(full_appendix=full)), date(2027, 3, 9))
        assert "9 Mar 2027" in whole.byline
        return [b.title for section in whole.sections for b in section.blocks if isinstance(b, Grid | Chart | Space)]

    short, full = shown(False), shown(True)
    assert "Ranking of the tests" in full and "Ranking of the tests" not in short
    assert {"The multi-granularity space", "Thresholds at each layer", "Calibration, held out"} <= set(short)
    methods = costs_grid(revised()).title
    assert methods in full and methods not in short
    for titles in (short, full):
        assert len(set(filter(None, titles))) == len(list(filter(None, titles)))


def test_a_variant_that_equals_the_protocol_is_no_row():
    _, analysis = clinic()
    copy = replace(analysis.recommended, name="safest")
    other = replace(analysis.results["layers"], name="simplest", held_out=analysis.results["threshold"].held_out)
    other = replace(other, protocol=replace(other.protocol, steps=(), start="rule out"))
    kept = tuple(result for result in analysis.methods if result.name not in ("safest", "simplest"))
    names = [result.name for result in ranked(replace(analysis, methods=(*kept, copy, other)))]
    assert "simplest" in names and "safest" not in names


def test_a_change_names_what_it_is_against_and_counts_one_case_as_one():
    analysis = revised(practice_form=None, patients_per_year=len(clinic()[1].cohort))
    analysis = replace(analysis, baseline="test_nobody")
    fewer = replace(analysis.year.difference, missed=Estimate(*[-1 / len(analysis.cohort)] * 3))
    analysis = replace(analysis, reviewed=replace(analysis.reviewed, year=replace(analysis.year, difference=fewer)))
    assert "against referring everybody untested, it means 1 missed case fewer" in yearly_changes(analysis)[0]
