import json
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from engine.analysis import fitting
from engine.analysis.sharing import shared_protocol
from engine.files.project import Project, load_project, save_project
from engine.files.protocol import load_protocol, save_protocol
from engine.files.records import analysis_record
from engine.model.costs import Costs
from engine.model.messages import InputError
from engine.presentation.paper import report
from engine.reading.source import load_source
from tests.kit import EXAMPLES, heart

ROOT = Path(__file__).parents[3]


@pytest.fixture
def project():
    table, analysis = heart()
    return Project(load_source(EXAMPLES / "heart.csv"), table, analysis.study, analysis)


@pytest.fixture
def saved(project, tmp_path):
    save_project(project, tmp_path / "heart.triwise")
    return tmp_path / "heart.triwise"


def test_a_project_opens_whole_without_being_recomputed(project, saved, monkeypatch):
    monkeypatch.delattr(fitting, "learn")
    opened = load_project(saved)
    assert (opened.source, opened.study) == (project.source, project.study)
    assert report(opened.analysis) == report(project.analysis)
    assert analysis_record(opened.analysis) == analysis_record(project.analysis)
    for ours, theirs in zip(opened.table.columns, project.table.columns, strict=True):
        assert ours.measure == theirs.measure and np.array_equal(ours.values, theirs.values)


def test_an_unfinished_study_with_impossible_costs_is_saved_as_typed(project, tmp_path):
    unfinished = replace(project, study=replace(project.study, costs=Costs(-1, float("inf"))), analysis=None)
    save_project(unfinished, tmp_path / "draft.triwise")
    assert load_project(tmp_path / "draft.triwise").study == unfinished.study


def test_a_project_from_a_newer_release_says_so(tmp_path):
    with zipfile.ZipFile(tmp_path / "new.triwise", "w") as archive:
        archive.writestr("project.json", '{"format": "triwise project", "version": 99}')
    with pytest.raises(InputError, match=r"new\.triwise was saved by a newer"):
        load_project(tmp_path / "new.triwise")


def test_a_damaged_project_gives_a_plain_message_and_never_other_results(project, saved):
    whole, random = saved.read_bytes(), np.random.default_rng(0)
    damaged = [b"", b"a,b\n1,2\n", whole[: len(whole) // 2]]
    for position in (*random.integers(0, len(whole), 15), *random.integers(len(whole) - 4000, len(whole), 15)):
        damaged.append(whole[:position] + bytes([whole[position] ^ 0xFF]) + whole[position + 1 :])
    refused = 0
    for content in damaged:
        saved.write_bytes(content)
        try:
            assert analysis_record(load_project(saved).analysis) == analysis_record(project.analysis)
        except InputError as error:
            refused += "heart.triwise" in str(error)
    assert refused > len(damaged) / 2


def resave_in_another_process(path, sabotage):
    script = f"""
import os, sys
from engine.files import project
opened = project.load_project(sys.argv[1])
{sabotage}
project.save_project(opened, sys.argv[1])
"""
    return subprocess.run([sys.executable, "-c", script, path], cwd=ROOT, capture_output=True, text=True)


def test_being_killed_during_a_save_leaves_the_old_file(saved):
    before = saved.read_bytes()
    assert resave_in_another_process(saved, "project.np.save = lambda *_, **__: os._exit(9)").returncode == 9
    assert saved.read_bytes() == before


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file sizes")
def test_running_out_of_room_leaves_the_old_file_and_no_litter(saved):
    before = saved.read_bytes()
    done = resave_in_another_process(saved, "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))")
    assert "InputError: Could not write heart.triwise; any earlier file is unchanged" in done.stderr
    assert saved.read_bytes() == before and list(saved.parent.iterdir()) == [saved]


def test_a_full_disk_is_named_as_the_cause(project, saved, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(InputError, match="disk is full"):
        save_project(replace(project, analysis=None), saved)
    assert saved.read_bytes() == before


@pytest.fixture
def protocol_file(tmp_path):
    save_protocol(heart()[1], tmp_path / "protocol.json")
    return tmp_path / "protocol.json"


def test_a_protocol_file_is_small_and_keeps_its_terms(protocol_file):
    assert load_protocol(protocol_file) == shared_protocol(heart()[1])
    content = json.loads(protocol_file.read_text(encoding="utf-8"))
    assert content["costs"]["false_negative"] == 3000 and len(content["tariff"]["prices"]) == 13
    assert content["held_out"]["cost"]["value"] == heart()[1].recommended.held_out.cost.value
    assert protocol_file.stat().st_size < 20_000


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_protocol_file_saved_again_by_notepad_still_opens(protocol_file, encoding):
    protocol_file.write_text(protocol_file.read_text(encoding="utf-8"), encoding=encoding, newline="\r\n")
    assert load_protocol(protocol_file) == shared_protocol(heart()[1])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content.update(version=99), "newer Triwise"),
        (lambda content: content.update(format="other"), "not a Triwise protocol"),
        (lambda content: content.pop("costs"), "damaged"),
        (lambda content: content["protocol"]["steps"][0].update(routes=["maybe"]), "damaged"),
        (lambda content: content["protocol"]["steps"][0]["routes"].append(99), "damaged"),
        (lambda content: content["protocol"].update(measures=[]), "damaged"),
    ],
)
def test_a_protocol_file_that_cannot_be_trusted_is_refused(protocol_file, damage, message):
    content = json.loads(protocol_file.read_text(encoding="utf-8"))
    damage(content)
    protocol_file.write_text(json.dumps(content))
    with pytest.raises(InputError, match=message):
        load_protocol(protocol_file)


def test_a_save_does_not_overwrite_what_another_saved_meanwhile(saved):
    mine, theirs = load_project(saved), load_project(saved)
    for folds in (3, 4):
        save_project(replace(theirs, study=replace(theirs.study, folds=folds)), saved)
    before = saved.read_bytes()
    with pytest.raises(InputError, match="another name"):
        save_project(mine, saved)
    assert saved.read_bytes() == before
    save_project(mine, saved, overwrite=True)
    assert load_project(saved).study == mine.study
