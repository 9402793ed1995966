"""Stored files that were changed by hand, damaged, or made to do harm."""

import io
import json
import struct
import zipfile
from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np
import pytest

from engine.files.project import load_project, save_project
from engine.files.protocol import load_protocol, protocol_bytes
from engine.model.messages import InputError
from engine.model.metrics import EndingRisk, Estimate
from engine.model.table import Column, Source
from tests.samples.answers import FOLDER

PROJECT, PROTOCOL = FOLDER / "project-1-edit.triwise", FOLDER / "protocol-1-tree.json"


def part(content, place):
    for key in filter(None, place.split(".")):
        content = content[int(key) if isinstance(content, list) else key]
    return content


@pytest.fixture(params=["released", "current"])
def project(request, tmp_path):
    """Opens the sample after a change to its JSON or to its members."""
    origin = PROJECT
    if request.param == "current":
        save_project(load_project(PROJECT), origin := tmp_path / "current.triwise")

    def opened(change=lambda _: None, members=(), method=zipfile.ZIP_DEFLATED):
        with zipfile.ZipFile(origin) as archive:
            parts = {name: archive.read(name) for name in archive.namelist()}
        change(content := json.loads(parts["project.json"]))
        with zipfile.ZipFile(tmp_path / "changed.triwise", "w", method, compresslevel=1) as archive:
            for name, data in (parts | {"project.json": json.dumps(content)} | dict(members)).items():
                archive.writestr(name, data)
        return load_project(tmp_path / "changed.triwise")

    return opened


def changed_protocol(tmp_path, change, released=False):
    promising = replace(load_protocol(PROTOCOL), endings=(EndingRisk(0, "rule out", 50, Estimate(0.02, 0, 0.1)),))
    change(content := json.loads(PROTOCOL.read_bytes() if released else protocol_bytes(promising)))
    (tmp_path / "changed.json").write_text(json.dumps(content))
    return load_protocol(tmp_path / "changed.json")


@pytest.mark.parametrize(
    ("place", "key", "typed"),
    [
        ("", "analysis", "analyses"),
        ("study", "floors", "floor"),
        ("study.review.edited.steps.0.bands", "strict", "Strict"),
        ("analysis.reviewed.differences.threshold.cost", "low", "lo"),
    ],
)
def test_a_projects_unknown_and_missing_keys_are_named(project, place, key, typed):
    with pytest.raises(InputError, match=f"changed.triwise.*no key “{typed}”.*Did you mean “{key}”"):
        project(lambda content: part(content, place).update({typed: part(content, place).pop(key)}))
    with pytest.raises(InputError, match=f"“{key}” is missing"):
        project(lambda content: part(content, place).pop(key))


def test_a_tests_name_is_never_taken_for_a_key(project):
    cuts = {"member": [1.0], "second": [2.0], "figures": [3.0]}
    assert list(project(lambda content: content["study"].update(cuts=cuts)).study.cuts) == list(cuts)


def array_header(shape):
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), {"descr": "<f8", "fortran_order": False, "shape": shape})
    return file.getvalue()


def test_a_project_that_would_fill_the_memory_is_refused(project):
    with pytest.raises(InputError, match="would unpack to 48 MB"):
        project(members={"data/1.npy": array_header((6 * 2**20,)) + bytes(48 * 2**20)})
    with pytest.raises(InputError, match="does not hold the numbers"):
        project(members={"data/1.npy": array_header((10**11,))})
    with pytest.raises(InputError, match="not packed as"):
        project(method=zipfile.ZIP_BZIP2)
    with pytest.raises(InputError, match="damaged"):
        project(members={"project.json": "[" * 100_000})


def test_a_member_that_is_longer_than_it_says_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "lying.triwise", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("project.json", " " * 3_000_000)
    data = (tmp_path / "lying.triwise").read_bytes()
    (tmp_path / "lying.triwise").write_bytes(data.replace(struct.pack("<I", 3_000_000), struct.pack("<I", 9)))
    with pytest.raises(InputError, match="damaged"):
        load_project(tmp_path / "lying.triwise")


def test_a_million_rows_open_however_well_they_pack(tmp_path):
    project, rows = load_project(FOLDER / "project-1-draft.triwise"), 1_000_000
    empty = tuple(Column(name=name, kind="empty", values=np.full(rows, np.nan)) for name in "abcd")
    table = replace(project.table, columns=empty, rows=np.arange(rows, dtype=np.int32))
    save_project(replace(project, source=Source("x.csv", b"1,,,,\n" * rows), table=table), tmp_path / "big.triwise")
    assert len(load_project(tmp_path / "big.triwise").table) == rows


NAMES = [f"test {number}" for number in range(2000)]


@pytest.mark.parametrize("released", [True, False])
@pytest.mark.parametrize(
    ("place", "keys", "message"),
    [
        ("protocol.steps.0.bands", {"Strict": [0]}, r"“Strict” in protocol.steps\[0\].bands. Did you mean “strict”"),
        ("protocol.steps.0.bands", {"cuts": ["5"]}, r"got str in protocol.steps\[0\].bands.cuts\[0\]"),
        ("", {"version": "1"}, "whole number"),
        ("tariff.rules", {"after": [["early", "late"], ["late", "early"]]}, "circle"),
        ("tariff.inputs", {"early": ["rise"]}, "circle"),
        ("tariff.rules", {"after": list(pairwise(NAMES))}, "too many tests before"),
        ("tariff.rules", {"after": list(combinations(NAMES[:40], 2))}, "too many tests before"),
        ("protocol.measures.-1", {"formula": "rise + 1", "inputs": ["rise"]}, "real columns"),
        ("protocol.measures.-1", {"formula": "rise + late - early"}, "formula of “rise”"),
        ("protocol.measures.-1", {"formula": "late - grade"}, "“inputs”"),
        ("protocol.measures.-1", {"formula": "(" * 900 + "late - early" + ")" * 900}, "brackets"),
    ],
)
def test_a_protocol_that_cannot_run_is_refused_with_the_reason(tmp_path, released, place, keys, message):
    with pytest.raises(InputError, match=f"changed.json is damaged.*{message}"):
        changed_protocol(tmp_path, lambda content: part(content, place).update(keys), released)


def test_a_key_of_a_later_format_is_unknown_to_an_earlier_one(tmp_path):
    with pytest.raises(InputError, match="Format 1 has no key “opening”"):
        changed_protocol(tmp_path, lambda content: content["protocol"].update(opening=[]), released=True)


def test_a_key_that_is_given_twice_is_refused(tmp_path):
    (tmp_path / "twice.json").write_bytes(PROTOCOL.read_bytes().replace(b'"cuts":', b'"cuts": [], "cuts":', 1))
    with pytest.raises(InputError, match="“cuts” is given twice"):
        load_protocol(tmp_path / "twice.json")


@pytest.mark.parametrize(
    "change",
    [
        lambda content: part(content, "protocol.steps.-1.routes").reverse(),
        lambda content: part(content, "protocol.safeguards").update(no_result="neutral"),
        lambda content: content.pop("identifier"),
    ],
)
def test_rules_changed_by_hand_lose_the_promises(tmp_path, change):
    shared = changed_protocol(tmp_path, change)
    assert (shared.protocol.method, shared.held_out, shared.endings) == ("edited", None, ())


def test_a_new_label_or_a_left_out_default_keeps_the_promises(tmp_path):
    def change(content):
        part(content, "protocol.measures.0").update(caption="Grade at triage")
        part(content, "protocol.steps.0").pop("points")

    shared = changed_protocol(tmp_path, change)
    assert shared.protocol.method == "tree" and shared.held_out and shared.endings


@pytest.mark.parametrize("counts", [[], [[1, 2]], [[5, -1], [0, 0], [2, 3]]])
def test_held_out_counts_must_fit_the_verdicts(tmp_path, counts):
    with pytest.raises(InputError, match="“counts” must hold"):
        changed_protocol(tmp_path, lambda content: content["held_out"].update(counts=counts))
