"""Writing a file whole or not at all."""

import contextlib
import errno
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from engine.model.messages import InputError

FIXES = {
    errno.ENOSPC: "The disk is full. Free some space, or choose another place.",
    errno.EACCES: "It may be open in another program, or read-only. Close it there, or choose another place.",
    errno.EISDIR: "A folder has that name. Choose another name.",
}


@contextlib.contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """A temporary file that takes the path's place only once it is complete and on the disk."""
    draft = path.parent / f".triwise-{secrets.token_hex(4)}.tmp"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("xb") as file:
            if path.is_file():
                shutil.copymode(path, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        fix = FIXES.get(error.errno or 0, f"{error.strerror}. Choose another place.")
        raise InputError(f"Could not write {path.name}; any earlier file is unchanged. {fix}") from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def write_whole(path: Path, data: bytes) -> None:
    with writing(path) as file:
        file.write(data)


def remove(path: Path) -> None:
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"{path.name} is of an earlier export and could not be removed. Close or delete it."
        ) from error


def refuse_overwriting(path: Path, inputs: Iterable[Path | None]) -> None:
    for given in inputs:
        if given and given.exists() and path.exists() and path.samefile(given):
            raise InputError(f"{path.name} is an input, and would be overwritten. Choose another name or folder.")
