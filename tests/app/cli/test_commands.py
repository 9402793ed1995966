import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from pypdf import PdfReader

from app.cli.main import run_command
from app.state.paths import reachable
from tests.kit import EXAMPLES, TEN

ROOT = Path(__file__).parents[3]
QUESTION = ["--outcome", "diagnosis", "--positive", "disease", "--false-positive", "1000", "--false-negative", "3000"]
HEART = [str(EXAMPLES / "heart.csv"), *QUESTION, "--prices", str(EXAMPLES / "heart.prices.csv")]
REFERRAL = ["--defer-positive", "600", "--defer-negative", "250"]
QUICK = ["--method", "threshold", "--folds", "0"]


@pytest.fixture
def triwise(capsys, tmp_path, monkeypatch, qapp):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("app.cli.console.SECONDS_BETWEEN_REPORTS", float("inf"))  # however slow the machine

    def run(*words, code=0):
        try:
            ended = run_command(list(map(str, words)))
        except SystemExit as stop:
            ended = stop.code
        out, err = capsys.readouterr()
        assert ended == code, err
        return err if code else json.loads(out) if "--json" in words else out

    return run


def test_inspect(triwise):
    found = triwise("inspect", EXAMPLES / "biopsy.csv", "--json")
    assert found["rows"] == 699
    assert {"name": "bare_nuclei", "kind": "number", "missing": 16, "min": 1, "max": 10} in found["columns"]
    assert "bare_nuclei" in triwise("inspect", EXAMPLES / "biopsy.csv")


def test_apply_repeats_the_verdicts_of_analyse(triwise):
    found = triwise(
        "analyse",
        *HEART,
        *REFERRAL,
        "--folds",
        0,
        "--protocol",
        "p.json",
        "--out",
        "out",
        "--patient-lists",
        "lists",
        "--json",
    )
    assert (found["patients"], found["positives"], found["threshold"]) == (303, 139, 0.25)
    assert [(m["name"], m["held_out"]) for m in found["methods"]] == [
        ("best", None),
        ("order_everything", None),
        ("test_nobody", None),
        ("refer_everybody", None),
    ]
    applied = triwise("apply", "p.json", EXAMPLES / "heart.csv", "--out", "new.csv", "--json")
    analysed = pd.read_csv("lists/patients.csv")
    assert [(p["row"], p["decision"], "; ".join(p["tests"])) for p in applied["patients"]] == list(
        analysed[["row", "decision", "tests"]].itertuples(index=False, name=None)
    )
    assert pd.read_csv("new.csv").decision.tolist() == analysed.decision.tolist()
    assert applied["audit"]["observed"]["test_cost"] == pytest.approx(analysed.test_cost.mean())
    assert "303 past patients" in PdfReader("out/report.pdf").pages[0].extract_text()


def test_the_same_seed_gives_the_same_result(triwise):
    words = ("analyse", *HEART, "--method", "card", "--folds", 0, "--seed", 3, "--protocol")
    assert triwise(*words, "one.json") == triwise(*words, "two.json")
    assert Path("one.json").read_bytes() == Path("two.json").read_bytes()


def test_without_referral_costs_there_are_no_layers(triwise):
    found = triwise("analyse", *HEART, *QUICK, "--json")
    assert (found["layers"], found["chosen_layer"]) == ([], None)


def test_new_patients_keep_their_ids_and_an_odd_outcome_does_not_stop_the_run(triwise):
    triwise("analyse", *HEART, *QUICK, "--protocol", "p.json")
    new = pd.read_csv(EXAMPLES / "heart.csv").head(2).assign(patient_id=["007", "7"], diagnosis="later")
    new.to_csv("new.csv", index=False)
    assert "audit" not in triwise("apply", "p.json", "new.csv", "--out", "answers.csv", "--json")
    assert pd.read_csv("answers.csv", dtype=str).patient_id.tolist() == ["007", "7"]


def test_every_committee_question_reaches_the_json_the_csv_files_and_the_pdf(triwise):
    Path("ten.csv").write_text(TEN)
    Path("prices.csv").write_text("test,price\na,2\nb,7\n")
    words = "analyse ten.csv --outcome sick --positive yes --false-positive 40 --false-negative 100 --prices prices.csv"
    words += " --defer-positive 25 --defer-negative 10 --method layers --folds 2 --ignore ward --min-sensitivity 0.9"
    words += " --first a --after b a --practice-column today --practice-rule-in treat --practice-test a"
    words += " --practice-rule-out home --practice-rule-out ask"
    words += " --patients-per-year 1000 --what-if --prevalence 0.1 --subgroup ward --date-column year --second ten.csv"
    found = triwise(
        *words.split(), "--derive", "twice", "2 * a", "--title", "Ward <b>study</b> \u0379", "--out", "out", "--json"
    )
    assert "undrawable" in [notice["code"] for notice in found["notices"]]
    parts = {"floors", "per_year", "other_patients", "frontier", "tornado", "false_negative_range", "stability"}
    assert parts <= found.keys() and parts <= {path.stem for path in Path("out").iterdir()}
    assert {row["kind"] for row in found["other_patients"]} == {"reweighted", "subgroup", "later", "second_file"}
    today = next(row for row in found["per_year"] if row["name"] == "current_practice")
    assert (today["tests"], today["money"], today["missed"], today["false_alarms"]) == (820, 1640, 40, 360)  # at 10%
    text = " ".join(" ".join(page.extract_text() for page in PdfReader("out/report.pdf").pages).split())
    for phrase in (
        "Ward <b>study</b>",
        "Safety floors",
        "current practice",
        "case mix",
        "Re-priced",
        "Refitted",
        "By ward",
    ):
        assert phrase in text


def test_an_edited_protocol_file_is_scored_and_not_held_out(triwise):
    triwise("analyse", *HEART, *QUICK, "--protocol", "p.json")
    practice = ["--practice-step", "oldpeak", "< 1", ">= 2", "--practice-otherwise", "rule in"]
    found = triwise("analyse", *HEART, *QUICK, "--edited", "p.json", *practice, "--json")
    assert (found["recommended"]["method"], found["recommended"]["held_out"]) == ("edited", None)
    assert found["methods"][-1]["name"] == "current_practice"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["inspect", "nowhere.csv"], "nowhere.csv"),
        (["analyse", *HEART, "--outcome", "diagnoses"], "Did you mean “diagnosis”"),
        (["analyse", *HEART, "--positive", "healthy"], "“healthy”|only one class"),
        (["analyse", *HEART, "--false-negative", "nan"], "missed case must be a number"),
        (["analyse", *HEART, "--false-negative", "many"], "--false-negative"),
        (["analyse", *HEART, "--defer-positive", "5"], "too, or neither"),
        (["analyse", *HEART, "--prices", "negative.csv"], "negative.csv"),
        (["analyse", *HEART, "--out", "negative.csv"], "Name a folder"),
        (["analyse", *HEART, "--practice-test", "age"], "--practice-column"),
        (["analyse", str(EXAMPLES / "heart.csv")], "Give both costs"),
        (["apply", "negative.csv", "negative.csv"], "not a Triwise protocol"),
        (["analyze", "heart.csv"], "analyse"),
    ],
)
def test_bad_input_gets_one_plain_message(triwise, words, message):
    Path("negative.csv").write_text("test,price\nage,-1\n")
    said = triwise(*words, code=2)
    assert any(part in said for part in message.split("|")) and said.count("\n") == 1


@pytest.mark.parametrize("output", [["--patient-lists", "."], ["--protocol", "patients.csv"]])
def test_an_export_never_overwrites_the_input(triwise, output):
    shutil.copy(EXAMPLES / "heart.csv", "patients.csv")
    assert "would be overwritten" in triwise("analyse", "patients.csv", *QUESTION, *QUICK, *output, code=2)
    assert Path("patients.csv").read_bytes() == (EXAMPLES / "heart.csv").read_bytes()


def test_files_may_lie_deeper_than_windows_usual_limit(triwise):
    deep = Path(*["Clinical audit of the chest pain unit"] * 8)
    reachable(deep).mkdir(parents=True)
    shutil.copy(EXAMPLES / "heart.csv", reachable(deep / "heart.csv"))
    triwise("analyse", deep / "heart.csv", *QUESTION, *QUICK, "--protocol", deep / "p.json")
    assert len(triwise("apply", deep / "p.json", deep / "heart.csv", "--json")["patients"]) == 303


def test_no_command_needs_a_display_and_only_the_pdf_needs_qt(tmp_path):
    bare = {k: v for k, v in os.environ.items() if k not in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")}

    def imports_qt(*words):
        command = [sys.executable, "-X", "importtime", "-m", "app", *map(str, words)]
        return b"PySide6" in subprocess.run(command, cwd=ROOT, env=bare, capture_output=True, check=True).stderr

    assert not imports_qt("analyse", *HEART, *QUICK, "--protocol", tmp_path / "p.json")
    assert not imports_qt("apply", tmp_path / "p.json", EXAMPLES / "heart.csv")
    assert imports_qt("analyse", *HEART, *QUICK, "--out", tmp_path)


def test_what_is_skipped_in_the_price_list_gets_a_notice(triwise):
    Path("prices.csv").write_text("Fees\n" + (EXAMPLES / "heart.prices.csv").read_text())
    notices = triwise("analyse", *HEART, *QUICK, "--prices", "prices.csv", "--json")["notices"]
    assert "Price list: Skipped 1 row above the header. Row 1." in [notice["message"] for notice in notices]


def test_a_protocol_that_was_edited_by_hand_gives_no_traceback(triwise):
    triwise("analyse", *HEART, *QUICK, "--protocol", "p.json")
    content = json.loads(Path("p.json").read_text())
    content["protocol"] |= {"steps": [], "start": "refer"}
    Path("p.json").write_text(json.dumps(content))
    assert list(triwise("apply", "p.json", EXAMPLES / "heart.csv", "--json")) == ["patients", "notices"]
    content["tariff"]["prices"][0]["price"] = float("nan")
    Path("p.json").write_text(json.dumps(content))
    assert "p.json is damaged" in triwise("apply", "p.json", EXAMPLES / "heart.csv", "--json", code=2)


def test_two_directions_for_one_test_are_refused(tmp_path, capsys):
    (table := tmp_path / "ward.csv").write_text("hb,dx\n90,1\n140,0\n")
    flags = "--outcome dx --positive 1 --false-positive 1 --false-negative 3 --direction hb higher --direction hb lower"
    assert run_command(["analyse", str(table), *flags.split()]) == 2
    assert "“hb” is given both “higher” and “lower”" in capsys.readouterr().err
