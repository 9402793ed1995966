import csv
import json
import sqlite3
from contextlib import closing
from dataclasses import replace

import pandas as pd
import pytest

import engine
from app.cli.main import run_command
from engine.files.handover.write import write_handover
from engine.files.protocol import protocol_bytes
from tests.app.user import pdf_text
from tests.engine.analysis.troponin import troponin_protocol, troponins
from tests.kit import EXAMPLES


@pytest.fixture
def apply(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shared = replace(troponin_protocol(), actions={"rule out": "Discharge"})
    (tmp_path / "p.json").write_bytes(protocol_bytes(shared))

    def run(table, *flags):
        table.to_csv("new.csv", index=False)
        return run_command(["apply", "p.json", "new.csv", *flags]), *capsys.readouterr()

    return run


def test_another_unit_stops_everything_until_it_is_accepted(apply, tmp_path):
    table = troponins(200, 1)
    table[["trop", "late"]] /= 1000
    code, out, err = apply(table, "--out", "d.csv")
    assert (code, out) == (2, "") and "“trop”" in err and "“late”" in err and not (tmp_path / "d.csv").exists()
    code, out, _ = apply(table, "--accept-units", "--json")
    assert code == 0 and json.loads(out)["notices"][0]["code"] == "other_unit"
    with pytest.raises(engine.InputError, match="another unit"):
        engine.apply(engine.load_protocol("p.json"), "new.csv")
    assert engine.apply(engine.load_protocol("p.json"), "new.csv", accept_units=True) == json.loads(out)["patients"]


def test_the_decisions_and_the_audit_are_written(apply, tmp_path):
    table = pd.DataFrame({"trop": [2, 9, 9], "late": [None, None, 30], "sick": ["no", None, "yes"]})
    _, out, _ = apply(table, "--out", "d.csv", "--audit", "audit", "--json")
    found, identifier = json.loads(out), troponin_protocol().protocol.identifier
    assert found["audit"]["conclusion"] == "watch" and "no_outcome_elsewhere" in [n["code"] for n in found["notices"]]
    rows = list(csv.DictReader((tmp_path / "d.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["rounds"], row["next_tests"], row["action"]) for row in rows] == [
        ("trop", "", "Discharge"),
        ("trop", "late", ""),
        ("trop | late", "", ""),
    ]
    assert {rows[0]["protocol"], *pd.read_csv("audit/audit.csv").protocol} == {identifier}
    assert (tmp_path / "audit" / "audit.pdf").read_bytes().startswith(b"%PDF")


def test_the_wards_decisions_are_audited_and_the_missed_listed_on_screen_alone(apply, tmp_path):
    table = pd.DataFrame(
        {"patient_id": ["Ann7", "Bo8", "Cy9"], "trop": [2, 2, 90], "late": None, "sick": ["yes", "no", "yes"]}
    )
    flags = (
        "--practice-column",
        "did",
        "--practice-rule-in",
        "ward",
        "--practice-refer",
        "ask",
        "--practice-rule-out",
        "home",
    )
    table = table.assign(did=["home", "ask", "ward"])
    _, out, _ = apply(table, *flags, "--out", "d.csv", "--audit", "audit")
    assert "Verdicts that were not followed: 1 " in out and "Ann7" in out and "Bo8" not in out
    assert "Ann7" not in (tmp_path / "audit" / "audit.csv").read_text() + pdf_text(tmp_path / "audit" / "audit.pdf")
    assert apply(table, *flags[2:])[0] == 2


def test_the_made_up_cases_pass_on_their_results_alone(apply, tmp_path):
    write_handover(troponin_protocol(), tmp_path)
    cases = pd.read_csv("test_cases.csv", dtype=str)
    assert (cases.checks.str.contains(" >") & (cases.expected_decision == "refer")).any()
    _, out, _ = apply(cases[["case", "trop", "late"]], "--json")
    assert [patient["decision"] for patient in json.loads(out)["patients"]] == cases.expected_decision.tolist()
    with closing(sqlite3.connect(":memory:")) as database:
        cases.to_sql("patients", database)
        decided = [row[0] for row in database.execute((tmp_path / "protocol.sql").read_text(encoding="utf-8"))]
    assert ((cases.expected_decision == decided) | ((cases.may_refer == "yes") & (pd.Series(decided) == "refer"))).all()


@pytest.mark.parametrize(
    ("known_as", "ids"),
    [("", ["Ann Ek", "Bo Ito", "Ann Ek"]), ("", ["4012345678", "17", "9"]), ("Klient", ["007", "8", "999"])],
)
def test_the_id_is_copied_whatever_its_name(apply, tmp_path, known_as, ids):
    (tmp_path / "p.json").write_bytes(protocol_bytes(replace(troponin_protocol(), patient_id=known_as)))
    apply(pd.DataFrame({"age": [50, 60, 50], "Klient": ids, "trop": [2, 9, 9], "late": [2, 9, 30]}), "--out", "d.csv")
    assert pd.read_csv("d.csv", dtype=str)["Klient"].tolist() == ids


@pytest.mark.parametrize("method", ["threshold", "layers"])
def test_several_diagnoses_from_the_matrix_to_the_decisions(tmp_path, capsys, method):
    table, protocol = str(EXAMPLES / "breathless.csv"), str(tmp_path / "p.json")
    study = ["--outcome", "diagnosis", "--cost-matrix", str(EXAMPLES / "breathless.costs.csv"), "--normal", "none"]
    flags = ["--never-exclude-if", "embolism", "pulse > 120", "--min-sensitivity-of", "embolism", "0.8"]
    study += ["--prices", str(EXAMPLES / "breathless.prices.csv")]
    rest = ["--method", method, "--folds", "0", "--protocol", protocol, "--json"]
    assert run_command(["analyse", table, *study, *flags, *rest]) == 0
    assert json.loads(capsys.readouterr().out)["diagnoses"]["embolism"] == 232
    assert run_command(["apply", protocol, table, "--json"]) == 0
    decisions = pd.DataFrame(json.loads(capsys.readouterr().out)["patients"]).decision
    assert set(decisions) >= {"none", "pneumonia", "heart failure", "refer"}
    assert set(decisions[pd.read_csv(table).pulse > 120]) <= {"embolism", "refer"}
