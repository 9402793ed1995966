"""Freezes the samples of the current formats: `python -m tests.samples.write`. Those of a release stay untouched."""

import json
import tempfile
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

import engine
from engine.analysis.review import revise
from engine.analysis.run import analyse
from engine.analysis.versions import approved, with_shown_kept
from engine.analysis.what_if import explore
from engine.files.project import Project
from engine.files.schema.keys import VERSION
from engine.model.costs import CostMatrix, Costs
from engine.model.protocol import Bands, Protocol, Step
from engine.model.recipe import Diagnoses, Link, Recipe
from engine.model.study import (
    MISTAKES,
    Derived,
    Floors,
    Label,
    LayerOptions,
    PracticeColumn,
    PracticeForm,
    PracticeRule,
    PracticeStep,
    ReportStyle,
    Review,
    Scenario,
    Study,
)
from engine.model.table import ColumnChoice, Measure, ReadOptions, Source
from engine.model.tariff import Price, Rules
from engine.reading.table import read_table
from tests.samples.answers import FOLDER, answers


def made_up(seed, count):
    random = np.random.default_rng(seed)
    sick = random.random(count) < 0.4
    early = np.round(random.normal(10 + 3 * sick, 2.5), 1)
    tests = pd.DataFrame(
        {
            "years": np.round(random.normal(55 + 8 * sick, 10)),
            "early": early,
            "late": np.round(early + random.normal(3 * sick, 1.3), 1),
            "grade": np.where(random.random(count) < 0.04, 99, random.binomial(4, 0.25 + 0.4 * sick)),
            "scan": np.where(random.random(count) < 0.1 + 0.7 * sick, "dark", random.choice(["clear", "faint"], count)),
        }
    )
    return tests.mask(random.random(tests.shape) < 0.04).assign(
        patient_id=[f"p{row % (count - 5)}" for row in range(count)],
        seen=pd.date_range("2020-01-01", periods=count, freq="5D"),
        ward=random.choice(["east", "west"], count),
        today=np.select([early < 10, early < 13], ["home", "ask"], "treat"),
        sick=np.where(sick, "yes", "no"),
        cause=np.select([~sick, tests.years > 62], ["none", "slow"], "quick"),
    )


def source(name, seed, count):
    return Source(name, made_up(seed, count).to_csv(index=False).encode())


PLAIN = Study(
    outcome="sick",
    positive=("yes",),
    costs=Costs(200, 500, 90, 45),
    prices=(
        *(Price("years", 1), Price("early", 3, "blood", 1), Price("late", 3, "blood", 2)),
        *(Price("grade", 2), Price("scan", 9)),
    ),
    ignore=("ward", "today", "cause"),
    folds=2,
    seed=3,
    reading=ReadOptions(columns=(ColumnChoice("grade", missing_codes=("99",)),)),
)
RULED = replace(
    PLAIN,
    derived=(Derived("rise", "late - early"), Derived("ratio", "rise / early")),
    rules=Rules(known=("years",), first=("grade",), after=(("late", "early"), ("scan", "early"))),
)
EDIT = Protocol(
    "edited",
    (
        *(Measure(name="early"), Measure(name="late"), Measure(name="scan", kind="category")),
        Measure(name="rise", formula="late - early", inputs=("late", "early")),
    ),
    (
        Step("rise", Bands(cuts=(0.5, 3), strict=(1,)), ("rule out", 1, "rule in", "rule out")),
        Step("scan", Bands(groups=(("clear", "faint"), ("dark",))), ("rule out", "rule in", "refer")),
    ),
)
STUDIES = {
    "rules": replace(
        RULED,
        method="card",
        floors=Floors(min_sensitivity=0.9, max_referred=0.4),
        date_column="seen",
        review=Review(
            practice_form=PracticeForm((PracticeStep("early", "< 9", "> 14"), PracticeStep("scan", "", "dark"))),
            patients_per_year=4000,
            prevalence=0.1,
            subgroup="ward",
            external=source("other.csv", 1, 60),
            style=ReportStyle("Made-up clinic", "The laboratory", "€", "Letter", "Simulated patients."),
        ),
    ),
    "sweeps": replace(
        PLAIN,
        costs=Costs(200, 500, true_positive=20),
        scenarios=(Scenario("Dear misses", Costs(200, 2000, 90, 45)),),
    ),
    "layer": replace(
        PLAIN,
        method="layers",
        cuts={"early": (9.0, 13.0)},
        layer_options=LayerOptions(penalty=False),
        review=Review(layer=3, practice_column=PracticeColumn("today", ("treat",), ("ask",), ("early", "scan"))),
    ),
    "tree": replace(RULED, method="tree"),
    "edit": replace(RULED, method="threshold", folds=0, review=Review(edited=EDIT)),
    "ward": replace(
        RULED,
        prices=tuple(replace(price, minutes=20 * price.price) for price in PLAIN.prices),
        waiting_cost=6,
        directions={"late": "higher", "grade": "higher"},
        rule_in_if=("grade >= 4",),
        never_rule_out_if=("early > 14 or grade = 3",),
        max_tests=3,
        only_if="years >= 35",
        verified_if='ward = "east" or early > 9',
        blanks_by_test={"scan": "unavailable"},
        recipe=Recipe(
            "patient_id", "test", "value", take=("highest",), diagnoses=Diagnoses(Link("id", "id"), "icd", ("I21",))
        ),
        review=Review(
            practice_form=PracticeForm(
                rules=(PracticeRule("rule in", 'rise > 2 and scan = "dark"'),), otherwise="refer"
            ),
            labels={"early": Label("Early marker", "ng/L", code="L-17")},
            actions={"rule out": "discharge"},
            style=ReportStyle(reference_standard="Made up", setting="Nowhere", full_appendix=True),
        ),
    ),
    "floor": replace(PLAIN, costs=Costs(0, 0), implied=MISTAKES, floors=Floors(min_sensitivity=0.9)),
    "several": replace(
        PLAIN,
        outcome="cause",
        positive=(),
        costs=None,
        cost_matrix=CostMatrix(
            ("none", "quick", "slow"),
            ("none", "quick", "slow", "quick | slow", "refer"),
            ((0, 900, 500), (200, 0, 700), (150, 1050, 0), (300, 120, 120), (140, 260, 200)),
        ),
        normal="none",
        ignore=("ward", "today", "sick"),
        method="card",
        floors=Floors(min_sensitivity_of=(("quick", 0.7),)),
        never_exclude_if=(("quick", "early > 17"),),
    ),
    "draft": replace(RULED, costs=Costs(-1, 500), floors=Floors(min_npv=0.99)),
}


def write(case, study):
    name, data = f"{VERSION}-{case}", source("made-up.csv", 0, 150)
    table = read_table(data, study.reading)
    analysis = None if case == "draft" else analyse(table, study)
    if case == "ward":
        kept = with_shown_kept(study.review, analysis, "First", date(2026, 1, 5), "For the committee")
        analysis = revise(analysis, table, approved(kept, "First", "The committee", date(2026, 2, 2)))
    study = analysis.study if analysis else study
    project = Project(data, table, study, explore(analysis) if case == "sweeps" else analysis)
    engine.save_project(project, FOLDER / f"project-{name}.triwise")
    if analysis:
        engine.save_protocol(project, FOLDER / f"protocol-{name}.json")
    with tempfile.TemporaryDirectory() as scratch:
        expected = json.dumps(answers(name, Path(scratch)), separators=(",", ":"))
    (FOLDER / f"expected-{name}.json").write_text(expected + "\n", encoding="utf-8", newline="\n")


if __name__ == "__main__":
    for case, study in STUDIES.items():
        write(case, study)
