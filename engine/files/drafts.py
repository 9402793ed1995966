"""Hidden folders in which files are written before they take their places, and the locks that guard them.

A draft may hold patient data, so one that a crash left behind goes at the next write to the same folder. Its lock
file, which the system releases when a program ends, tells it from a draft that another program is still writing.
"""

import contextlib
import errno
import os
import secrets
import shutil
import signal
import stat
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path

if sys.platform != "win32":
    import fcntl

LOCKS = f".triwise-{'[0-9a-f]' * 8}.tmp"  # release 1.0 gave its drafts such names, so those go too
TURN = ".triwise-turn.tmp"
ENDING_SIGNALS = tuple(getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name))
LONGEST_WAIT = 30  # seconds, for another program to put its files in place
_LONGEST_WRITE = 24 * 3600  # seconds, after which a draft counts as abandoned on a drive that has no locks


@contextlib.contextmanager
def draft_in(folder: Path) -> Iterator[Path]:
    """A new hidden folder, which is removed on leaving."""
    draft = folder / f".triwise-{secrets.token_hex(4)}"
    try:
        with _lock_of(draft).open("xb") as file:
            _hold(file.fileno())
            draft.mkdir()
            yield draft
    finally:
        discard(draft)


def abandoned(folder: Path) -> Iterator[Path]:
    """The drafts in this folder whose programs have ended."""
    for lock in list(folder.glob(LOCKS)):
        try:
            is_old = time.time() - lock.stat().st_mtime > _LONGEST_WRITE
            if not (is_old or lock.with_suffix("").exists() or lock.stat().st_size):
                continue  # its program may be about to lock it
            if sys.platform == "win32":
                lock.rename(lock)  # Windows refuses while the file is open
            else:
                with lock.open("r+b" if os.access(lock, os.W_OK) else "rb") as file:  # NFS locks only for a writer
                    if not (_hold(file.fileno()) or is_old):
                        continue
        except OSError:
            continue
        yield lock.with_suffix("")


def discard(draft: Path) -> None:
    """Remove a draft. The lock goes last, so that a draft which cannot be removed now is found again."""
    lock = _lock_of(draft)
    with contextlib.suppress(OSError):
        if sys.platform == "win32":  # which removes no read-only file
            for path in (*draft.rglob("*"), lock):
                path.chmod(stat.S_IWRITE)
        if draft.exists():
            shutil.rmtree(draft)
        lock.unlink()


@contextlib.contextmanager
def turn_in(folder: Path) -> Iterator[None]:
    """Wait until no other Triwise is moving files into this folder, and keep the others waiting meanwhile."""
    lock, deadline = folder / TURN, time.monotonic() + LONGEST_WAIT
    while (descriptor := _taken(lock)) is None:
        if time.monotonic() > deadline:
            raise OSError(errno.EBUSY, "")
        time.sleep(0.02)
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            lock.unlink()
        os.close(descriptor)


def _taken(lock: Path) -> int | None:
    """The descriptor that holds this lock, or None while another does."""
    if sys.platform == "win32":  # which deletes a temporary file when its program ends
        try:
            return os.open(lock, os.O_CREAT | os.O_EXCL | os.O_TEMPORARY)
        except (FileExistsError, PermissionError):
            return None
    descriptor = os.open(lock, os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW)
    with contextlib.suppress(OSError):
        os.fchmod(descriptor, 0o666)  # it is empty, and the folder's other users must be able to wait for it
    with contextlib.suppress(BlockingIOError, FileNotFoundError):
        _hold(descriptor)
        if os.path.samestat(os.fstat(descriptor), lock.stat()):  # else its last holder has just removed it
            return descriptor
    os.close(descriptor)
    return None


@contextlib.contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """Let a signal that would end the program at once first leave this block, so that its drafts are removed."""
    is_main = threading.current_thread() is threading.main_thread()
    caught = [number for number in ENDING_SIGNALS if is_main and signal.getsignal(number) == signal.SIG_DFL]
    received: list[int] = []

    def unwind(number: int, _: object) -> None:
        received.append(number)
        if len(received) == 1:  # a second must not break off the clearing up
            raise SystemExit(128 + number)

    try:
        for number in caught:
            signal.signal(number, unwind)
        yield
    finally:
        for number in caught:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])


def _lock_of(draft: Path) -> Path:
    return draft.with_name(f"{draft.name}.tmp")


def _hold(descriptor: int) -> bool:
    """Lock the file, and say whether its drive has locks. Raises BlockingIOError if another program holds it."""
    if sys.platform != "win32":
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise
        except OSError:
            return False
    return True
