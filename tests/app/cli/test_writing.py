"""A command writes all its files or none, and meets its limits with a plain message."""

import shutil
import sys

import pytest

from app.cli.main import run_command
from tests.kit import EXAMPLES

ANALYSE = """analyse heart.csv --outcome diagnosis --positive disease --false-positive 1 --false-negative 3
    --method threshold --folds 0""".split()  # noqa: SIM905
LONG = "x" * 300
TOO_LONG = LONG if sys.platform == "win32" else "too long"  # Windows gives no such reason


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, qapp):
    shutil.copy(EXAMPLES / "heart.csv", tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def content(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_analyse_writes_nothing_if_its_last_file_is_refused(folder):
    (folder / "live.json").write_text("in use")
    (folder / "lists" / "patients.csv").mkdir(parents=True)
    before = content(folder)
    assert run_command([*ANALYSE, "--protocol", "live.json", "--out", "pack", "--patient-lists", "lists"]) == 2
    assert content(folder) == before


def test_apply_writes_no_decisions_if_its_audit_is_refused(folder, capsys):
    assert run_command([*ANALYSE, "--protocol", "p.json"]) == 0
    (folder / "audit" / "audit.pdf").mkdir(parents=True)
    before = content(folder)
    assert run_command(["apply", "p.json", "heart.csv", "--out", "decisions.csv", "--audit", "audit"]) == 2
    assert "audit.pdf" in capsys.readouterr().err and content(folder) == before


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--out", LONG], TOO_LONG),
        (["--protocol", LONG], TOO_LONG),
        (["--prices", LONG], TOO_LONG),
        (["--derive", "sum", "age" + "+1" * 400], "operations in a row"),
    ],
)
def test_a_limit_is_met_with_a_plain_message(capsys, words, message):
    assert run_command([*ANALYSE, *words]) == 2
    assert message in capsys.readouterr().err
