"""Files of every released format open whole, and give the figures and verdicts that they gave when they were saved."""

import json
import math
import zipfile
from unittest.mock import ANY

import pytest

import engine
from engine.analysis.review import revise
from engine.cohort.new_patients import read_new_patients
from engine.files.records import analysis_record
from engine.presentation.notices import summary
from engine.presentation.paper import report
from engine.reading.source import load_source
from tests.samples.answers import FOLDER, NEW_PATIENTS, answers

NAMES = sorted(path.stem.removeprefix("project-") for path in FOLDER.glob("project-*.triwise"))


def losses(old, new, place=""):
    """Where something old is gone or changed. Keys may be added."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [loss for key in old for loss in losses(old[key], new.get(key, "(gone)"), f"{place}.{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [loss for at in range(len(old)) for loss in losses(old[at], new[at], f"{place}[{at}]")]
    same = new == pytest.approx(old, rel=1e-9, nan_ok=True) if isinstance(old, float) else new == old
    return [] if same else [f"{place}: {old!r} became {new!r}"]


def stored(path):
    """A project's content with its members in place, less what format 1 held as sentences."""
    with zipfile.ZipFile(path) as archive:

        def filled(record):
            if list(record) == ["member"]:
                return archive.read(record["member"])
            return {key: value for key, value in record.items() if key not in ("summary", "detail", "not_a_test")}

        content = json.loads(archive.read("project.json"), object_hook=filled)
    return content | {"version": None}


def refer_the_unearned(name, expected):
    """The one change of verdict: a rule-out on an unusable result, or without known eligibility, became a referral."""
    protocol = engine.load_protocol(FOLDER / f"protocol-{name}.json").protocol
    patients = read_new_patients(load_source(NEW_PATIENTS), protocol.measures)
    read = {column for step in protocol.steps for column in protocol.measure(step.test).obtains}
    for old_answers in expected["apply"].values():
        for patient, old in enumerate(old_answers):
            unusable = any(math.isnan(patients.columns[test].values[patient]) for test in read & set(old["tests"]))
            if old["decision"] == "rule out" and (unusable or "not known whether" in old.get("note", "")):
                old |= {"decision": "refer", "risk": None, "note": ANY}


@pytest.mark.parametrize("name", NAMES)
def test_a_sample_gives_all_that_it_gave(name, tmp_path):
    expected = json.loads((FOLDER / f"expected-{name}.json").read_text(encoding="utf-8"))
    if "apply" in expected and name[0] in "12":
        refer_the_unearned(name, expected)
    assert losses(expected, answers(name, tmp_path)) == []


@pytest.mark.parametrize("name", NAMES)
def test_a_sample_is_not_stale_and_loses_nothing_when_saved_again(name, tmp_path):
    project = engine.load_project(FOLDER / f"project-{name}.triwise")
    engine.save_project(project, tmp_path / "again.triwise")
    assert losses(stored(FOLDER / f"project-{name}.triwise"), stored(tmp_path / "again.triwise")) == []
    assert engine.load_project(tmp_path / "again.triwise").study == project.study
    if project.analysis:
        assert project.study == project.analysis.study
        assert (project.study.review.style.title or "") in report(project.analysis).title


def test_format_1_means_what_it_meant():
    project = engine.load_project(FOLDER / "project-1-rules.triwise")
    shared = engine.load_protocol(FOLDER / "protocol-1-rules.json")
    assert (project.study.past_blanks, project.study.no_result) == ("unavailable", "neutral")
    assert shared.protocol == project.analysis.protocol and shared.protocol.safeguards.no_result == "as_routed"
    assert shared.held_out == project.analysis.recommended.held_out
    assert [project.table.column(name).not_a_test for name in ("patient_id", "seen")] == ["id", "date"]
    with zipfile.ZipFile(FOLDER / "project-1-rules.triwise") as archive:
        notices = json.loads(archive.read("project.json"))["analysis"]["cohort"]["notices"]
    assert [summary(notice) for notice in project.analysis.cohort.notices] == [old["summary"] for old in notices] != []


@pytest.mark.parametrize("name", ["1-rules", "1-layer", "1-edit"])
def test_an_old_projects_edit_and_practice_score_as_before_when_it_is_revised(name):
    project = engine.load_project(FOLDER / f"project-{name}.triwise")
    revised = revise(project.analysis, project.table, project.study.review)
    for before in project.analysis.reviewed.results:
        after = revised.results[before.name]
        assert after.training.counts == before.training.counts
        assert after.training.cost.value == pytest.approx(before.training.cost.value)
    assert revised.comparator.name == project.analysis.comparator.name
    assert analysis_record(revised)["recommended"]["method"] == engine.results(project)["recommended"]["method"]
