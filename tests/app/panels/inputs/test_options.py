"""A path through the window for each of the committee's questions."""

import pytest

from app.panels.inputs.options.practice import Practice
from app.panels.inputs.options.sections import ExternalFile
from engine.model.costs import Costs
from engine.model.study import Floors, LayerOptions


def test_the_method_s_settings_reach_the_run(heart):
    heart.options("Method")
    heart.pick("Recommend", "The layer method")
    for name, text in (("Folds", "2"), ("Seed", "11"), ("p below", "0.01")):
        heart.type(name, text)
    heart.type("V at least", "0.8", enter=False)
    study = heart.run().study
    assert (study.method, study.folds, study.seed) == ("layers", 2, 11)
    assert study.layer_options == LayerOptions(True, 0.01, 0.8)


def test_a_floor_is_kept(heart):
    heart.options("Safety")
    heart.type("Least sensitivity", "97.5")
    heart.type("Most spent on tests", "40")
    analysis = heart.run()
    assert analysis.study.floors == Floors(min_sensitivity=0.975, max_test_cost=40)
    assert analysis.recommended.training.sensitivity.value >= 0.975
    assert "safety" in heart.steps.option_summary.whole


def test_a_bad_option_on_a_hidden_page_is_brought_into_view(heart):
    heart.options("Safety")
    heart.type(field := heart.field("Least sensitivity").line, "0.95")
    heart.options("Report")
    heart.command("Data")
    heart.type_costs(false_negative="3000")
    heart.click(heart.steps.run)
    assert heart.document.analysis is None and "95 rather than 0.95" in heart.steps.message.text()
    assert field.isVisible() and field.text() == "0.95"


@pytest.fixture
def practice(heart):
    heart.run()
    heart.options("Current practice")
    return heart.window.findChild(Practice)


def test_typed_practice_is_scored_without_a_new_run(heart, practice):
    paths = heart.document.analysis.recommended.paths
    heart.pick(practice.way, "As steps")
    heart.type_row(practice.grid, 0, "ca", "", ">= 1")
    heart.pick("Otherwise", "Refer")
    heart.type("Patients a year", "1,200")
    analysis = heart.document.analysis
    assert heart.document.fresh and analysis.recommended.paths is paths
    assert analysis.study.review.patients_per_year == 1200
    counts, ca = analysis.comparator.training.counts, heart.document.table.column("ca").values
    assert [sum(pair) for pair in counts] == [0, (ca < 1).sum(), (ca >= 1).sum()]


def test_a_refused_practice_is_explained_kept_and_not_exported(heart, practice):
    heart.pick(practice.way, "As steps")
    heart.type_row(practice.grid, 0, "age", "young")
    assert "“young” is not a condition" in practice.message.text()
    assert practice.grid.rows[0] == ["age", "young", ""] and not heart.document.fresh
    heart.command("Committee pack")
    assert "“young” is not a condition" in heart.told
    heart.pick(practice.way, "Not given")
    assert heart.document.fresh


def test_practice_is_read_from_a_column(heart, practice):
    heart.pick(practice.way, "From a column")
    heart.pick("column of decisions", "thal")
    heart.tick("values for ruled in", "reversible")
    heart.tick("values for ruled out", "normal")
    heart.tick("values for ruled out", "fixed")
    heart.tick("tests in use today", "restecg")
    analysis = heart.run()
    assert "thal" not in analysis.cohort.columns
    assert analysis.comparator.training.test_cost.value == pytest.approx(15.5)
    thal = heart.document.table.column("thal")
    assert sum(analysis.comparator.training.counts[2]) == (thal.values == thal.levels.index("reversible")).sum()


def test_a_column_of_decisions_that_was_a_test_makes_the_result_stale(heart, practice):
    heart.pick(practice.way, "From a column")
    heart.pick("column of decisions", "cp")
    assert heart.document.stale


def test_clinical_rules_and_a_derived_test_reach_the_run(heart):
    heart.options("Tests")
    row = heart.add_row("derived tests")
    heart.type(row.name, "reserve")
    heart.type(row.line, "220 - age - thalch")
    assert "Did you mean “thalach”?" in row.message.text()
    heart.type(row.line, "220 - age - thalach")
    heart.tick("tests already known", "age")
    heart.tick("tests required first", "restecg")
    heart.type_row(heart.grid("order of tests"), 0, "ca", "exang")
    cohort = heart.run().cohort
    assert cohort.columns["reserve"].values[0] == 220 - 63 - 150
    assert cohort.tariff.total(["reserve", "ca"]) == pytest.approx(15.5 + 102.9 + 87.3 + 100.9)


def test_other_patients(heart):
    heart.document.edit("the directions", directions={})
    heart.options("Further checks")
    heart.pick("Later patients", "age")
    heart.type("Prevalence", "10")
    assert heart.run().later.metrics.patients < 303
    heart.options("Further checks")
    heart.pick("Subgroups", "sex")
    second = heart.folder / "elsewhere.csv"
    second.write_text("\n".join(heart.copy_of("heart.csv").read_text().splitlines()[:101]))
    heart.click(heart.window.findChild(ExternalFile).choose, second)
    reviewed = heart.document.analysis.reviewed
    assert heart.document.fresh and heart.study.review.prevalence == 0.1 and reviewed.reweighted
    assert sorted(group.metrics.patients for group in reviewed.subgroups) == [97, 206]
    assert reviewed.external.metrics.patients == 100


def test_cost_scenarios(heart):
    heart.options("Further checks")
    grid = heart.grid("cost scenarios")
    heart.type_row(grid, 0, "Cautious", "20000")
    assert "false alarm" in grid.message.text()
    heart.type_cell(grid, 0, 2, "400")
    assert {each.name: each.costs for each in heart.run().scenarios}["Cautious"] == Costs(400, 20000, 5000, 100)


def test_tab_leads_from_the_steps_to_the_pages(heart):
    heart.steps.options.setFocus()
    heart.window.focusNextChild()
    assert heart.window.focusWidget() is heart.space.tabs


def test_tab_leads_from_the_list_through_the_sections_fields(heart):
    heart.options("Method")
    heart.space.options.setFocus()
    reached = []
    for _ in range(3):
        heart.window.focusNextChild()
        reached.append(heart.window.focusWidget().accessibleName().lower())
    assert reached == ["recommend", "folds", "seed"]
