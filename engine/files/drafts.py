"""Hidden folders in which files are written before they take their places.

A draft may hold patient data, so one that a crash left behind goes at the next write to the same folder. Its lock
file, which the system releases when a program ends, tells it from a draft that another program is still writing.
"""

import contextlib
import secrets
import shutil
import stat
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

if sys.platform != "win32":
    import fcntl

LOCKS = f".triwise-{'[0-9a-f]' * 8}.tmp"  # release 1.0 gave its drafts such names, so those go too


@contextlib.contextmanager
def draft_in(folder: Path) -> Iterator[Path]:
    draft = folder / f".triwise-{secrets.token_hex(4)}"
    file = _lock_of(draft).open("xb")
    try:
        with contextlib.suppress(OSError):  # some network drives have no locks
            _hold(file)
        draft.mkdir()
        yield draft
    finally:
        file.close()
        discard(draft)


def abandoned(folder: Path) -> Iterator[Path]:
    for lock in list(folder.glob(LOCKS)):
        try:
            if not (lock.with_suffix("").exists() or lock.stat().st_size):
                continue  # its program may be about to lock it
            if sys.platform == "win32":
                lock.rename(lock)  # Windows refuses while the file is open
            else:
                with lock.open("rb") as file:
                    _hold(file)
        except OSError:
            continue
        yield lock.with_suffix("")


def discard(draft: Path) -> None:
    """The lock goes last, so that a draft which cannot be removed now is found again."""
    lock = _lock_of(draft)
    with contextlib.suppress(OSError):
        if sys.platform == "win32":  # which removes no read-only file
            for path in (*draft.rglob("*"), lock):
                path.chmod(stat.S_IWRITE)
        if draft.exists():
            shutil.rmtree(draft)
        lock.unlink()


def _lock_of(draft: Path) -> Path:
    return draft.with_name(f"{draft.name}.tmp")


def _hold(file: BinaryIO) -> None:
    if sys.platform != "win32":
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
