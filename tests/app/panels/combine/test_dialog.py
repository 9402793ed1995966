"""From the hospital's raw files to a pack, and from the saved recipe to next quarter's table."""

import csv
import io
import json
from functools import partial

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

import engine
from app.cli.main import run_command
from app.panels.patients.many_patients import ManyPatients
from app.state.combining import EXAMPLE
from engine.combining import proposals
from engine.combining.again import combine_again
from engine.model.messages import Cancelled, InputError
from engine.reading.table import ENCODINGS
from tests.app.user import pdf_text

RESULTS, VISITS, DIAGNOSES = (EXAMPLE / f"{name}.csv" for name in ("results", "visits", "diagnoses"))


def rows_of(data):
    return list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"))))


def next_quarter(folder, change=lambda text: text):
    """The first visits only, without the peptide."""
    lines = [line for line in RESULTS.read_text(encoding="utf-8").splitlines()[:300] if ",BNP," not in line]
    (folder / "later.csv").write_text(change("\n".join(lines)), encoding="utf-8")
    return folder / "later.csv"


def finish(user):
    dialog = user.window.combining.dialog
    while user.window.combining.dialog:
        last = dialog.next.text() == "&Use this table"
        user.click(dialog.next)
        if user.window.combining.dialog and last and dialog.draft.combined.questions:
            user.click(dialog.sheet.go_on)
            user.click(dialog.next)
        assert not (last and user.window.combining.dialog), user.told


@pytest.fixture
def example(user):
    user.click(user.window.welcome.examples[-1])
    finish(user)
    return user


def test_from_two_raw_files_to_a_pack_and_on_to_new_patients(user, capsys):
    user.click(user.window.welcome.open, RESULTS, "Combine…")
    dialog = user.window.combining.dialog
    user.click(dialog.next)
    user.type(dialog.visits.hours, "6")
    assert dialog.tests.isVisible(), "Enter leads on"
    user.click(dialog.next)
    user.click(dialog.outcome.add, DIAGNOSES)
    user.click(dialog.next)
    assert "codes that count as positive" in user.told
    user.type(dialog.outcome.prefixes, "i21", enter=False)
    user.pick(dialog.outcome.absent, "Unknown")
    positives = DIAGNOSES.read_text(encoding="utf-8").count(",I21.")
    assert dialog.outcome.counts.text() == f"i21: {positives} rows"
    user.click(dialog.next)

    assert user.document.dirty and "No prices yet" in user.steps.price_summary.text()
    user.type_costs(false_negative="3000", false_positive="500")
    user.document.edit("a quick run", folds=0, method="card")
    analysis = user.run()
    assert (len(analysis.cohort), analysis.cohort.positive.sum()) == (387, positives)
    assert len(set(analysis.cohort.person)) < 387
    user.command("Committee pack", user.folder)
    (pack,) = user.folder.glob("pack-*")
    assert "Troponin T" in pdf_text(pack / "bedside-card.pdf")
    protocol = (pack / "protocol.json").read_text(encoding="utf-8")
    assert "TNT" in protocol and "V200" not in protocol and "P100" not in protocol

    later = next_quarter(user.folder)
    assert run_command(["apply", str(pack / "protocol.json"), str(later), "--json"]) == 0
    visits = {row["visit_id"] for row in rows_of(later.read_bytes())}
    assert len(json.loads(capsys.readouterr().out)["patients"]) == len(visits)
    user.command("New patients and the audit")
    many = user.window.findChild(ManyPatients)
    many.open(later)
    user.wait()
    assert len(many.batch.patients) == len(visits)


def test_several_named_codes_start_a_study_of_several_diagnoses(user):
    user.click(user.window.welcome.examples[-1])
    dialog = user.window.combining.dialog
    while not dialog.outcome.isVisible():
        user.click(dialog.next)
    user.type(dialog.outcome.named, "infarction = I21, I22; pneumonia = J12 - J18", enter=False)
    dialog.outcome.prefixes.setFocus()
    user.wait()
    assert not dialog.outcome.prefixes.text() and "J12-J18: " in dialog.outcome.counts.text()
    user.click(dialog.next)
    study = user.study
    assert study.recipe.diagnoses.named == (("infarction", "I21"), ("infarction", "I22"), ("pneumonia", "J12-J18"))
    assert (study.cost_matrix.diagnoses, study.normal, study.costs) == (
        ("none", "infarction", "pneumonia"),
        "none",
        None,
    )


def test_what_the_example_tells_its_study_which_outlasts_a_later_export(example):
    study = example.study
    prices = {price.test: price for price in study.prices}
    assert (prices["Troponin T"].minutes, prices["Troponin T"].group) == (pytest.approx(55, abs=2), "")
    assert prices["Creatinine"].group == prices["Glucose"].group != prices["Haemoglobin"].group != ""
    assert (study.review.labels["Troponin T"].code, study.review.labels["Troponin T"].unit) == ("TNT", "ng/L")
    assert set(example.document.inputs.test_columns) == {*prices, "age", "sex"} and "D-dimer" not in prices
    assert (study.patient_id, study.rules.known) == ("patient_id", ("age", "sex"))

    before = example.document.inputs
    example.command("Replace data", next_quarter(example.folder), VISITS, DIAGNOSES)
    finish(example)
    table = example.document.table
    assert example.study == before.study and len(table) < 50
    assert {column.name for column in table.columns} == {column.name for column in before.table.columns}


def test_a_saved_recipe_makes_the_same_table_of_the_same_files(example):
    example.command("Save project", project := example.folder / "study.triwise")
    out = example.folder / "table.csv"
    words = ["combine", RESULTS, "--recipe", project, "--join", VISITS, "--diagnoses", DIAGNOSES, "--out", out]
    assert run_command(list(map(str, words))) == 0
    assert out.read_bytes() == example.document.source.data
    recipe = engine.load_project(project).study.recipe
    assert combine_again(recipe, [DIAGNOSES, VISITS, RESULTS])[0].data == out.read_bytes()
    with pytest.raises(InputError, match="also needs the file"):
        combine_again(recipe, [RESULTS])
    with pytest.raises(InputError, match="“Troponin T” comes in different units"):
        combine_again(recipe, [next_quarter(example.folder, lambda text: text.replace("ng/L", "ug/L")), VISITS])

    def cancel(stage, done):
        raise Cancelled

    with pytest.raises(Cancelled):
        combine_again(recipe, [RESULTS, VISITS], cancel)


def test_two_units_are_settled_in_the_window(user):
    def mixed(text):
        return text.replace("mmol/L", "mg/dL", 1)

    user.command("Combine exports", path := next_quarter(user.folder, mixed))
    dialog = user.window.combining.dialog
    for _ in range(4):
        user.click(dialog.next)
    assert "“Glucose” comes in different units" in dialog.preview.refusal.text() and dialog.sheet.isVisible()
    dialog.sheet.reject()
    user.click(dialog.back)
    assert dialog.tests.units.isVisible()
    user.type(dialog.tests.units.factors[0], "10", enter=False)
    dialog.tests.list.setCurrentItem(dialog.tests.list.topLevelItem(0))
    QTest.keyClick(dialog.tests.list, Qt.Key.Key_Space)
    dropped = dialog.tests.list.topLevelItem(0).text(0)
    user.click(dialog.close_button, "Go on")
    finish(user)
    first = rows_of(user.document.source.data)[0]
    written = next(row["result"] for row in rows_of(path.read_bytes()) if row["unit"] == "mg/dL")
    assert float(first["Glucose"]) == pytest.approx(10 * float(written)) and dropped not in first


def test_the_whole_row_is_proposed_and_the_rest_is_asked_on_one_sheet(user):
    rows = [
        f"V{visit},{test},{value},{status},{origin},{ward},2024-03-13,{hour}:00"
        for visit in range(100, 130)
        for test, value, status, origin, ward, hour in (
            ("K", 7, "cancelled", "a", "ED", 8),
            ("K", 1, "final", "b", "ED", 9),
            ("K", 4.5, "final", "a", "ED", 10),
            ("Na", visit, "final", "a", "ED", 10),
            ("Na", 99, "final", "a", "ICU", 7),
        )
    ]
    (path := user.folder / "lab.csv").write_text("\n".join(["visit_id,test,value,status,origin,ward,date,time", *rows]))
    user.command("Combine exports", path)
    dialog = user.window.combining.dialog
    assert (dialog.results.roles["status"].value, dialog.results.clock.value) == ("status", "time")
    user.type(dialog.results.condition, 'ward = "ED"')
    user.click(dialog.preview.answer)
    user.click(dialog.sheet.go_on)
    assert not dialog.preview.answer.isVisible()
    finish(user)
    first = rows_of(user.document.source.data)[0]
    assert (first["K (a)"], first["K (b)"], first["Na"]) == ("4.5", "1", "100")
    assert combine_again(user.study.recipe, [path])[0].data == user.document.source.data


def test_an_export_that_is_opened_as_it_is_cannot_be_run(user):
    user.command("Open", next_quarter(user.folder), "Open as it is")
    assert "row_per_result" in {notice.code for notice in user.space.summariser.summary.notices}
    user.document.edit("a question", outcome="unit", positive=("ng/L",), costs=engine.Costs(1, 1))
    user.click(user.steps.run)
    assert "Combine exports" in user.steps.message.text() and user.document.analysis is None


def test_a_file_that_is_removed_while_another_change_is_read_stays_removed(user):
    user.click(user.window.welcome.examples[-1])
    dialog = user.window.combining.dialog
    dialog.draft.change("Reading the column", partial(proposals.with_column, "unit", ""))
    dialog.visits.remove.click()
    user.wait()
    assert (dialog.draft.exports.joins, dialog.draft.recipe.joins, dialog.draft.recipe.unit) == ((), (), "")
    assert dialog.draft.combined


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_any_encoding_is_either_used_or_refused_in_words(encoding, capsys):
    flags = ("--id", "visit_id", "--test", "test_code", "--value", "result", "--encoding", encoding)
    refused = encoding.startswith("UTF-16")
    assert run_command(["combine", str(RESULTS), *flags]) == (2 if refused else 0)
    assert not refused or "results.csv" in capsys.readouterr().err
