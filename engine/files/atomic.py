"""Writing a file, or a set of files, whole or not at all."""

import contextlib
import errno
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from engine.files.drafts import abandoned, discard, draft_in
from engine.model.messages import InputError

FIXES = {
    errno.ENOSPC: "The disk is full. Free some space, or choose another place.",
    errno.EACCES: "It may be open in another program, or read-only. Close it there, or choose another place.",
    errno.EISDIR: "A folder has that name. Choose another name.",
}
NEW, OLD = "new", "old"  # within a draft


@contextlib.contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """A temporary file that takes the path's place only once it is complete and on the disk."""
    with _plainly(path), _draft(path.parent) as draft:
        with (draft / "file").open("xb") as file:
            _take_over(path, draft / "file")
            yield file
            file.flush()
            os.fsync(file.fileno())
        (draft / "file").replace(path)


def write_whole(path: Path, data: bytes) -> None:
    with writing(path) as file:
        file.write(data)


@contextlib.contextmanager
def writing_together(folder: Path, outdated: Iterable[Path] = ()) -> Iterator[Path]:
    """An empty folder to fill. Its files then go into `folder` and the outdated ones leave, or nothing changes."""
    with _plainly(folder), _draft(folder) as draft:
        (draft / NEW).mkdir()
        yield draft / NEW
        for new in (draft / NEW).iterdir():
            with _plainly(folder / new.name):
                _take_over(folder / new.name, new)
        (draft / OLD).mkdir()
        _swap(draft, outdated)


def _swap(draft: Path, outdated: Iterable[Path] = ()) -> None:
    """Every old file leaves before a new one comes, so that not even a crash shows the two side by side."""
    arriving = sorted((draft / NEW).iterdir())
    leaving = [*outdated, *(draft.parent / new.name for new in arriving)]
    moves = [(old, draft / OLD / old.name) for old in leaving if os.path.lexists(old)]
    moves += [(new, draft.parent / new.name) for new in arriving]
    with contextlib.ExitStack() as undo:
        for origin, target in moves:
            with _plainly(origin):
                origin.replace(target)
            undo.callback(target.replace, origin)
        undo.pop_all()


def _draft(folder: Path) -> contextlib.AbstractContextManager[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    for left in abandoned(folder):
        if (left / OLD).is_dir():  # its files are complete, and the crash came while they were being moved
            with contextlib.suppress(OSError, InputError):
                _swap(left)
        discard(left)
    return draft_in(folder)


def _take_over(old: Path, new: Path) -> None:
    """The new file gets the old one's permissions. Renaming would replace a read-only file, so that is refused here."""
    if old.is_dir():
        raise IsADirectoryError(errno.EISDIR, "")
    if old.exists():
        if not old.stat().st_mode & 0o222:
            raise PermissionError(errno.EACCES, "")
        with contextlib.suppress(OSError):  # a memory stick or a network drive may keep none
            shutil.copymode(old, new)


@contextlib.contextmanager
def _plainly(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        fix = FIXES.get(error.errno or 0, f"{error.strerror}. Choose another place.")
        raise InputError(f"Could not write {path.name}; any earlier file is unchanged. {fix}") from error


def refuse_overwriting(path: Path, inputs: Iterable[Path | None]) -> None:
    for given in inputs:
        if given and given.exists() and path.exists() and path.samefile(given):
            raise InputError(f"{path.name} is an input, and would be overwritten. Choose another name or folder.")
