import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

from engine.files.atomic import write_whole, writing, writing_together
from engine.model.messages import InputError

ROOT = Path(__file__).parents[3]
BEFORE = {"card.pdf": "old", "report.pdf": "old", "floors.csv": "old", "minutes.txt": "the user's"}
AFTER = {"card.pdf": "new", "report.pdf": "new", "rules.csv": "new", "minutes.txt": "the user's"}


@pytest.fixture
def folder(tmp_path):
    for name, text in BEFORE.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def content(folder):
    return {path.name: path.read_text() if path.is_file() else None for path in folder.iterdir()}


def export(folder):
    with writing_together(folder, [folder / "floors.csv"]) as draft:
        for name in ("card.pdf", "report.pdf", "rules.csv"):
            write_whole(draft / name, b"new")


def failing(function, at, code):
    calls = iter(range(100))

    def sometimes(*arguments):
        if next(calls) == at:
            raise OSError(code, os.strerror(code))
        return function(*arguments)

    return sometimes


def test_a_set_replaces_the_earlier_one_and_spares_the_users_files(folder):
    export(folder)
    assert content(folder) == AFTER


def test_a_disk_that_fills_at_the_last_file_changes_nothing(folder, monkeypatch):
    monkeypatch.setattr(os, "fsync", failing(os.fsync, 2, errno.ENOSPC))
    with pytest.raises(InputError, match=r"rules\.csv.*disk is full"):
        export(folder)
    assert content(folder) == BEFORE


@pytest.mark.parametrize("move", range(3, 9))  # after the three within the draft
def test_a_file_that_is_held_open_changes_nothing(folder, monkeypatch, move):
    monkeypatch.setattr(Path, "replace", failing(Path.replace, move, errno.EACCES))
    with pytest.raises(InputError, match=r"Could not write \w+\.(pdf|csv).*open in another program"):
        export(folder)
    assert content(folder) == BEFORE


@pytest.mark.parametrize("write", [export, lambda folder: write_whole(folder / "report.pdf", b"new")])
def test_a_read_only_file_changes_nothing_and_leaves_no_draft(folder, write):
    (folder / "report.pdf").chmod(0o444)
    with pytest.raises(InputError, match=r"report\.pdf.*read-only"):
        write(folder)
    assert content(folder) == BEFORE


def test_a_folder_with_a_files_name_is_left_alone(folder):
    (folder / "rules.csv").mkdir()
    with pytest.raises(InputError, match="A folder has that name"):
        export(folder)
    assert content(folder) == BEFORE | {"rules.csv": None}


@pytest.mark.parametrize(("move", "expected"), [(2, BEFORE), (5, AFTER), (7, AFTER)])
def test_the_next_write_clears_up_after_a_crash(folder, move, expected):
    script = f"""
import os, pathlib, sys
from engine.files.atomic import write_whole, writing_together
replace, calls, folder = pathlib.Path.replace, iter(range(100)), pathlib.Path(sys.argv[1])
pathlib.Path.replace = lambda *paths: os._exit(9) if next(calls) == {move} else replace(*paths)
with writing_together(folder, [folder / "floors.csv"]) as draft:
    for name in ("card.pdf", "report.pdf", "rules.csv"):
        write_whole(draft / name, b"new")
"""
    assert subprocess.run([sys.executable, "-c", script, folder], cwd=ROOT).returncode == 9
    assert not {"old", "new"} <= set(content(folder).values())
    (folder / ".triwise-0123abcd.tmp").write_text("patients, as release 1.0 left them")
    write_whole(folder / "other", b"later")
    assert content(folder) == expected | {"other": "later"}


def test_a_draft_that_is_still_being_written_is_not_cleared_up(tmp_path):
    with writing(tmp_path / "slow") as file:
        file.write(b"slow")
        write_whole(tmp_path / "quick", b"quick")
    assert content(tmp_path) == {"slow": "slow", "quick": "quick"}
