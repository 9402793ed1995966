"""What programs rely on. A release may add to these lists, but never take from them."""

import inspect
import json
import re
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

import engine
from app.cli.arguments import build_parser
from app.cli.main import run_command
from engine.analysis import run
from engine.files.records import analysis_record, table_record
from tests.engine.analysis.test_diagnoses import SOME
from tests.kit import EXAMPLES, TEN, heart, table_of

MANUAL = Path(__file__).parents[1] / "docs" / "command-line.md"

NAMES = {
    "Costs": "false_positive false_negative defer_positive defer_negative true_positive true_negative",
    "Floors": "min_sensitivity min_specificity min_npv max_referred max_test_cost",
    "InputError": "message",
    "ReadOptions": "sheet header_row encoding decimal_mark",
    "Study": "outcome positive costs prices ignore floors method folds seed",
    "analyse": "data study",
    "apply": "shared path blank options accept_units",
    "audit": "shared path",
    "load_project": "path",
    "load_protocol": "path",
    "read": "path options",
    "read_prices": "path",
    "results": "analysed",
    "save_project": "project path",
    "read_cost_matrix": "path",
    "save_protocol": "analysed path",
}
READING = "help json sheet header-row encoding decimal-mark "
FLAGS = {
    "inspect": READING + "missing-code ",
    "apply": READING + "blank out patient-id join audit accept-units",
    "combine": READING
    + """id test value unit time take join start within test-names keep test-unit factor diagnoses code
    positive-code recipe out results-if diagnoses-if split-by ignore ties from time-format time-zone no-diagnosis""",
    "analyse": READING
    + "missing-code "
    + """outcome positive false-positive false-negative defer-positive defer-negative true-positive true-negative
    prices ignore patient-id method no-penalty layer edited folds seed min-sensitivity min-specificity min-npv
    max-referred max-test-cost known first after derive practice-step practice-otherwise practice-column
    practice-rule-in practice-refer practice-test patients-per-year what-if prevalence subgroup date-column second
    past-blanks verified-if only-if waiting-cost direction rule-in-if never-rule-out-if no-result max-tests
    practice-rule protocol out title author currency paper setting reference-standard full-appendix""",
}


def test_the_public_names_and_their_arguments():
    assert sorted(engine.__all__) == sorted(NAMES)
    for name, promised in NAMES.items():
        offered = list(inspect.signature(getattr(engine, name)).parameters)
        by_keyword_only = name == "Study"
        assert set(promised.split()) <= set(offered) if by_keyword_only else " ".join(offered).startswith(promised)
        assert f"`{name}" in MANUAL.read_text(encoding="utf-8")


@pytest.mark.parametrize("command", FLAGS)
def test_the_flags(command, capsys):
    with pytest.raises(SystemExit):
        build_parser().parse_args([command, "--help"])
    offered = set(re.findall(r"(?m)^  (?:-h, )?--([\w-]+)", capsys.readouterr().out))
    assert offered >= set(FLAGS[command].split())
    assert offered <= set(re.findall(r"--([\w-]+)", MANUAL.read_text(encoding="utf-8")))


def test_the_json_keys():
    table, analysis = heart()
    read, found = table_record(table), analysis_record(analysis)
    keys = {
        "rows columns notices": read,
        "name kind missing min max": read["columns"][0],
        "code severity message": table_record(table_of(TEN))["notices"][0],
        "patients positives threshold notices layers chosen_layer recommended comparator advice saving methods": found,
        "layer test alpha beta ruled_in deferred ruled_out decision_cost test_cost balance": found["layers"][0],
        "method tests held_out intervals": found["recommended"],
        "name held_out intervals": found["methods"][0],
        "cost test_cost sensitivity specificity referred minutes": found["recommended"]["held_out"],
    }
    assert [" ".join(record) for record in keys.values()] == list(keys)


def test_the_manuals_python_example(tmp_path, monkeypatch, capsys):
    for name in ("heart.csv", "heart.prices.csv"):
        (tmp_path / name).write_bytes((EXAMPLES / name).read_bytes())
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(re.search(r"```python\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)[1], names)
    assert len(names["answers"]) == 303
    assert list(names["answers"][0]) == ["row", "decision", "tests", "next_test", "rounds", "next_tests", "risk"]
    assert engine.results(engine.load_project("heart.triwise")) == engine.results(names["project"])


def test_the_manuals_python_example_of_several_diagnoses(tmp_path, monkeypatch, capsys):
    for name in ("breathless.costs.csv", "breathless.prices.csv"):
        (tmp_path / name).write_bytes((EXAMPLES / name).read_bytes())
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(run, "analyse", partial(run.analyse, methods=SOME))  # for speed
    past = pd.read_csv(EXAMPLES / "breathless.csv", keep_default_na=False)
    past[["pulse", "crp", "bnp", "d_dimer", "diagnosis"]][:600].to_csv("breathless.csv", index=False)
    prices = pd.read_csv("breathless.prices.csv")
    prices[prices.iloc[:, 0].isin(["pulse", "crp", "bnp", "d_dimer"])].to_csv("breathless.prices.csv", index=False)
    new = past[600:900].assign(ward="home", visit=[f"{number // 2:04}" for number in range(300)])
    new.to_csv("new.csv", index=False)
    names, page = {}, MANUAL.with_name("diagnoses.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    results = engine.results(names["project"])
    assert results["diagnoses"] == past.diagnosis[:600].value_counts().to_dict()
    engine.save_project(names["project"], "breathless.triwise")
    assert engine.results(engine.load_project("breathless.triwise")) == results
    assert names["audit"]["promised"]["sensitivities"] == results["recommended"]["held_out"]["sensitivities"]

    flags = "--patient-id visit --practice-column ward --practice-rule-out home --json"
    assert run_command(["apply", "breathless.json", "new.csv", *flags.split()]) == 0
    printed = json.loads(capsys.readouterr().out)
    ward = {"practice_column": "ward", "practice_rule_out": "home"}
    assert printed["patients"] == names["answers"] and len({answer["decision"] for answer in names["answers"]}) > 3
    assert printed["audit"] == engine.audit(names["protocol"], "new.csv", patient_id="visit", **ward)
    assert printed["audit"]["patients"] == 150 and printed["audit"]["not_followed"] > 50
    with pytest.raises(engine.InputError, match="no recipe"):
        engine.apply(names["protocol"], "new.csv", join=["breathless.csv"])
