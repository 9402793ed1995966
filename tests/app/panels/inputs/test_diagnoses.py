import math
import re

import pytest
from PySide6.QtWidgets import QApplication, QLabel

from app.panels.inputs.options.practice import Practice
from app.state.examples import EXAMPLES_FOLDER
from engine.model.protocol import Bands, Step
from engine.model.study import PracticeRule
from engine.protocols.assembly import assemble

COSTS = (EXAMPLES_FOLDER / "breathless.costs.csv").read_text()
PATIENTS = "\n".join((EXAMPLES_FOLDER / "breathless.csv").read_text().splitlines()[:101])
FIGURES = {"pneumonia": ("4000", "300"), "heart failure": ("5000", "500"), "embolism": ("15000", "1500")}


@pytest.fixture
def several(user):
    user.open_text(PATIENTS)
    user.click(user.steps.several)
    user.document.edit("a quick run", folds=0, method="threshold", max_tests=2)
    user.wait()
    return user


def type_figures(user, figures):
    for name, texts in figures.items():
        for entry, text in zip(user.steps.by_diagnosis.figures.entries[name], texts, strict=True):
            user.type(entry.line, text)


def cells(study):
    matrix = study.cost_matrix
    return {
        (frozenset(verdict.split(" | ")), name): cost
        for verdict, costs in zip(matrix.verdicts, matrix.cells, strict=True)
        for name, cost in zip(matrix.diagnoses, costs, strict=True)
    }


def cost(user, verdict, diagnosis):
    return cells(user.study)[frozenset(verdict.split(" | ")), diagnosis]


def place(user, verdict, diagnosis):
    matrix = user.study.cost_matrix
    return matrix.verdicts.index(verdict), matrix.diagnoses.index(diagnosis) + 1


def test_from_two_figures_for_each_diagnosis_to_an_edited_card_in_use(several):
    assert (several.study.normal, several.study.positive) == ("none", ())
    several.click(several.steps.run)
    assert several.steps.message.text() == "Type the cost of missing embolism in step 2."
    type_figures(several, FIGURES)
    assert cost(several, "pneumonia", "embolism") == 15300
    assert (cost(several, "refer", "embolism"), cost(several, "refer", "none")) == (3750, 375)
    assert len(several.run().differential.diagnoses) == 4
    type_figures(several, {"embolism": ("20000", "1500")})
    assert cost(several, "pneumonia", "embolism") == 20300 and several.document.stale
    several.command("Undo")
    assert several.document.fresh and several.steps.by_diagnosis.figures.entries["embolism"][0].line.text() == "15000"
    study = several.study
    several.command("Save project", several.folder / "several.triwise")
    several.command("Close")
    several.command("Open", several.folder / "several.triwise")
    assert several.study == study and several.document.fresh

    cohort = several.document.analysis.cohort  # in the order none, embolism, heart failure, pneumonia
    line = Step("d_dimer", Bands((1000,)), ("embolism", "refer"), columns=((), (0, 3, 0), (), ()), leads=(2,))
    several.document.edit_review("a card", edited=assemble("edited", (line,), 0, cohort))
    form = several.space.results.show_tab("edit").form
    several.wait()
    assert form.leads.fields["embolism"].text() == "2"
    several.pick(form.diagnosis, "Pneumonia")
    several.type(form.bands[0][1], "4")
    several.type(form.leads.fields["pneumonia"], "3")
    several.type(form.leads.fields["embolism"], "")
    several.pick(form.between, "Heart failure")
    (line,) = several.document.analysis.protocol.steps
    assert (line.columns[3], line.routes, line.leads) == ((4, 0, 0), ("pneumonia", "heart failure"), (3,))
    several.click(several.space.results.show_tab("edit").keep)
    assert len(several.study.review.versions) == 1

    several.command("In use")
    several.space.in_use.tabs.setCurrentIndex(1)
    many = several.space.in_use.many
    many.open(several.folder / "patients.csv")
    several.wait()
    assert "Pneumonia" in many.rows.rows[0][many.rows.headers.index("Decision")]
    several.space.in_use.tabs.setCurrentIndex(2)
    for column, is_compared in (("chest_xray", False), ("diagnosis", True)):
        several.pick(many.audit_choices.ward, column)
        assert bool(many.audit_choices.columns(None).ward) == is_compared and not several.prompts.asked


def test_the_whole_matrix(several):
    type_figures(several, FIGURES)
    several.click(several.steps.by_diagnosis.matrix)
    page, grid = several.space.matrix, several.space.matrix.grid
    for name in ("pneumonia", "heart failure"):
        page.ticks[name].click()
    several.click(page.add)
    group = [cost(several, "pneumonia | heart failure", name) for name in ("none", *FIGURES)]
    assert group == [800, 500, 300, 15800]

    changed = place(several, "pneumonia", "embolism")
    several.type_cell(grid, *changed, "9000")
    several.type_cell(grid, *place(several, "none", "embolism"), "20000")
    assert (cost(several, "pneumonia", "embolism"), cost(several, "heart failure", "embolism")) == (9000, 20500)
    assert grid.model.item(*changed).font().bold()
    assert grid.model.item(*place(several, "heart failure", "embolism")).text() == "20500"

    for text, cure in (("-5", "Give 0 or more"), ("a lot", "“pneumonia” for a patient with “embolism”")):
        several.type_cell(grid, *changed, text)
        assert cure in grid.model.item(*changed).toolTip() and cure in grid.message.text()
    several.click(several.steps.run)
    assert "Give 0 or more" in several.steps.message.text() and several.document.analysis is None
    grid.view.setCurrentIndex(grid.model.index(*changed))
    grid.view.actions()[-1].trigger()  # Clear
    assert cost(several, "pneumonia", "embolism") == 20300 and not grid.message.text()


def test_a_matrix_is_imported_or_pasted_in_any_order(several):
    several.command("Matrix")
    page = several.space.matrix
    (path := several.folder / "costs.csv").write_text(COSTS.replace("5300", ""))
    several.click(page.choose, path)
    assert "costs.csv, row 3" in page.grid.message.text() and math.isnan(cost(several, "none", "embolism"))
    several.click(page.choose, EXAMPLES_FOLDER / "breathless.costs.csv")
    imported = cells(several.study)
    assert cost(several, "refer", "embolism") == 1200 and several.study.normal == "none"
    several.command("Undo")
    QApplication.clipboard().setText(COSTS.replace(",", "\t"))
    several.click(page.paste)
    assert cells(several.study) == imported
    QApplication.clipboard().setText("4000\t5000\t16000\n0\t5300\t15300\n")
    page.grid.view.setCurrentIndex(page.grid.model.index(0, 2))
    several.click(page.paste)
    assert cells(several.study) == imported | {(frozenset(["none"]), "embolism"): 16000}


def test_twelve_diagnoses_without_a_normal_one_fit_the_screen(user):
    user.open_text("x,diagnosis\n" + "\n".join(f"{row % 17},illness {chr(97 + row % 12)}" for row in range(120)))
    user.click(user.steps.several)
    type_figures(user, {"illness a": ("100", "10"), "illness b": ("200", "20")})
    assert (user.study.normal, cost(user, "illness a", "illness b"), cost(user, "illness b", "illness a")) == (
        "",
        210,
        120,
    )
    user.command("Matrix")
    view = user.space.matrix.grid.view
    assert user.window.size().toTuple() == (1366, 700)
    assert not view.horizontalScrollBar().maximum() and not view.verticalScrollBar().maximum()


def test_the_options_go_by_diagnosis_and_survive_two_sides_and_other_data(several):
    several.options("Safety")
    several.type("least sensitivity for embolism", "95")
    flag = several.add_row("red flags")
    several.pick(flag.verdict, "Never exclude embolism")
    several.type(flag.line, "pulse > 0")
    assert several.study.floors.min_sensitivity_of == (("embolism", 0.95),)
    assert several.study.never_exclude_if == (("embolism", "pulse > 0"),)
    cases = PATIENTS.count("embolism")
    assert f"{cases} of the {cases} embolism" in flag.count.text()
    several.options("Current practice")
    practice = several.window.findChild(Practice)
    several.pick(practice.way, "As rules")
    several.pick(practice.rules.rows[0].verdict, "Pneumonia")
    several.type(practice.rules.rows[0].line, "crp > 50")
    assert several.study.review.practice_form.rules == (PracticeRule("pneumonia", "crp > 50"),)
    several.options("Report")
    several.type("action for embolism", "anticoagulate")
    assert several.study.review.actions == {"embolism": "anticoagulate"}
    several.click(several.steps.two_sides)
    assert (several.study.cost_matrix, several.study.never_rule_out_if) == (None, ("pulse > 0",))
    assert set(several.study.positive) == set(FIGURES) and not several.study.floors

    several.command("Undo")
    type_figures(several, FIGURES)
    (path := several.folder / "new.csv").write_text(PATIENTS.replace("heart failure", "asthma"))
    several.command("Replace data", path)
    assert "no diagnosis “asthma”" in several.steps.data_message.text()
    several.click(several.steps.match)
    assert cost(several, "pneumonia", "embolism") == 15300 and math.isnan(cost(several, "none", "asthma"))
    assert several.steps.match.isHidden() and not several.steps.data_message.text()


def test_no_page_speaks_of_two_sides(several):
    type_figures(several, FIGURES)
    several.run()
    space, said = several.space, set()

    def read():
        several.wait()
        said.update(label.text() for label in space.findChildren(QLabel) if label.isVisible())

    several.options("Safety")
    read()
    for key in space.results.keys:
        space.results.show_tab(key)
        read()
    assert "% of the verdicts “none” are right" in said and "Limits of the verdict “none”" in said
    assert not [text for text in said if re.search(r"rule[sd]?[ -](out|in)\b|positive|negative|scenario", text, re.I)]


def test_without_a_normal_diagnosis_its_floors_show_only_until_they_are_cleared(several):
    several.options("Safety")
    sensitivity, specificity = several.field("Least sensitivity"), several.field("Least specificity")
    several.type(sensitivity.line, "95")
    several.pick(several.steps.normal, "(all are illnesses)")
    assert sensitivity.isVisible() and not specificity.isVisible()
    several.type(sensitivity.line, "")
    assert not sensitivity.isVisible()
    several.pick(several.steps.normal, "none")
    assert sensitivity.isVisible() and specificity.isVisible()
