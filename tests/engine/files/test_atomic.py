import errno
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from engine.files import atomic
from engine.files.atomic import all_or_none, write_whole, writing, writing_together
from engine.model.messages import InputError

ROOT = Path(__file__).parents[3]
MOVE = "pathlib.Path.replace"
posix = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals, groups or locks")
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
    with writing_together(folder, lambda: [folder / "floors.csv"]) as draft:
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


@pytest.mark.parametrize("move", range(6))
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


@pytest.mark.parametrize(("step", "call", "expected"), [("os.fsync", 2, BEFORE), (MOVE, 2, AFTER), (MOVE, 4, AFTER)])
def test_the_next_write_clears_up_after_a_crash(folder, step, call, expected):
    script = f"""
import os, pathlib, sys
from engine.files.atomic import write_whole, writing_together
step, calls, folder = {step}, iter(range(100)), pathlib.Path(sys.argv[1])
{step} = lambda *given: os._exit(9) if next(calls) == {call} else step(*given)
with writing_together(folder, lambda: [folder / "floors.csv"]) as draft:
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


@pytest.mark.parametrize("move", range(8))
def test_files_in_several_folders_are_all_written_or_none(folder, tmp_path_factory, monkeypatch, move):
    other = tmp_path_factory.mktemp("other")
    (other / "live.json").write_text("old")
    monkeypatch.setattr(Path, "replace", failing(Path.replace, move, errno.EACCES))
    with pytest.raises(InputError), all_or_none():
        write_whole(other / "live.json", b"new")
        export(folder)
        write_whole(other / "lists" / "patients.csv", b"new")
    assert (content(folder), content(other)) == (BEFORE, {"live.json": "old"})


def test_an_export_cannot_move_its_files_in_while_another_does(folder, monkeypatch):
    monkeypatch.setattr(atomic, "LONGEST_WAIT", 0)
    refusals, replace = [], Path.replace

    def rival():
        with pytest.raises(InputError, match="Another program is writing") as refusal:
            write_whole(folder / "card.pdf", b"rival")
        refusals.append(refusal)

    def interrupted(*paths):
        (thread := threading.Thread(target=rival)).start()
        thread.join()
        return replace(*paths)

    monkeypatch.setattr(Path, "replace", interrupted)
    export(folder)
    assert (len(refusals), content(folder)) == (6, AFTER)


@posix
@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
@pytest.mark.parametrize("write", [export, lambda folder: write_whole(folder / "rules.csv", b"new")])
def test_a_link_still_leads_to_its_file(folder, tmp_path_factory, link, write):
    (shared := tmp_path_factory.mktemp("shared") / "ward.csv").write_text("the old text")
    link(folder / "rules.csv", shared)
    write(folder)
    assert (folder / "rules.csv").samefile(shared) and content(shared.parent) == {"ward.csv": "new"}


@posix
@pytest.mark.parametrize("may_change_group", [True, False])
def test_a_file_keeps_its_group_and_permissions(folder, monkeypatch, may_change_group):
    path = folder / "report.pdf"
    groups = {54321} if os.geteuid() == 0 else set(os.getgroups()) - {path.stat().st_gid}
    if not groups:
        pytest.skip("this user has only one group")
    os.chown(path, -1, group := groups.pop())
    path.chmod(0o640)
    if not may_change_group:
        monkeypatch.setattr(os, "chown", lambda *_: os.close(-1))
    export(folder)
    assert (path.stat().st_gid, path.stat().st_mode & 0o777, content(folder)) == (group, 0o640, AFTER)


@posix
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_ends_the_program_and_leaves_no_draft(folder, name):
    script = f"""
import pathlib, signal, sys
from engine.files.atomic import writing
signal.signal(signal.{name}, signal.SIG_DFL)
with writing(pathlib.Path(sys.argv[1], "report.pdf")) as file:
    file.write(b"patients")
    signal.raise_signal(signal.{name})
"""
    assert subprocess.run([sys.executable, "-c", script, folder], cwd=ROOT).returncode == -getattr(signal, name)
    assert content(folder) == BEFORE


@posix
@pytest.mark.parametrize("has_locks", [True, False])
def test_a_stale_draft_is_removed_from_a_network_drive(folder, monkeypatch, has_locks):
    import fcntl

    def as_over_nfs(descriptor, operation, flock=fcntl.flock):
        if not has_locks or fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
            raise OSError(errno.EBADF if has_locks else errno.ENOLCK, "")
        flock(descriptor, operation)

    (folder / ".triwise-0123abcd").mkdir()
    (lock := folder / ".triwise-0123abcd.tmp").touch()
    if not has_locks:
        os.utime(lock, (0, 0))
    monkeypatch.setattr(fcntl, "flock", as_over_nfs)
    export(folder)
    assert content(folder) == AFTER


@pytest.mark.parametrize("name", ["x" * 300, "x" * 300 + "/a.csv", "report.pdf/a.csv"])
def test_a_place_that_can_hold_no_file_is_refused_plainly(folder, name):
    with pytest.raises(InputError, match="Could not write"):
        write_whole(folder / name, b"new")
    assert content(folder) == BEFORE
