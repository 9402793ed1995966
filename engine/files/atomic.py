"""Writing a file, or any number of files in any folders, whole or not at all.

A replaced file keeps its group and permissions, and a link still leads to it.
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
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from engine.model.messages import InputError

# Hidden folders in which files are written before they take their places, and the locks that guard them.
#
# A draft may hold patient data, so one that a crash left behind goes at the next write to the same folder. Its lock
# file, which the system releases when a program ends, tells it from a draft that another program is still writing.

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


_IN_USE = "It may be open in another program, or read-only. Close it there, or choose another place."
FIXES = {
    errno.ENOSPC: "The disk is full. Free some space, or choose another place.",
    errno.EACCES: _IN_USE,
    errno.EPERM: _IN_USE,
    errno.EISDIR: "A folder has that name. Choose another name.",
    errno.ENAMETOOLONG: "Its name is too long. Choose a shorter one.",
    errno.EBUSY: "Another program is writing to that folder. Try again, or choose another place.",
}
NEW, OLD = "new", "old"  # within a draft

# It is called when no other Triwise can write to the folder. It gives the files to remove, or raises to stop.
LastLook = Callable[[], Iterable[Path]]


@dataclass
class _Batch:
    """Files that will take their places together."""

    closing: contextlib.ExitStack
    drafts: dict[Path, Path] = field(default_factory=dict)  # by their folders
    last_looks: list[LastLook] = field(default_factory=list)

    def staging(self, folder: Path) -> Path:
        """Where the files for this folder wait. Within a draft, that is the folder itself."""
        folder = real_path(folder)
        if any(folder.is_relative_to(draft) for draft in self.drafts.values()):
            return folder
        if folder not in self.drafts:
            for lacking in reversed([place for place in (folder, *folder.parents) if not place.exists()]):
                lacking.mkdir(exist_ok=True)
                self.closing.callback(_remove_if_empty, lacking)
            self.drafts[folder] = self.closing.enter_context(draft_in(folder))
            (self.drafts[folder] / NEW).mkdir()
            with turn_in(folder):
                _clear_up(folder)
        return self.drafts[folder] / NEW

    def finish(self) -> None:
        for folder, draft in list(self.drafts.items()):
            for new in list((draft / NEW).iterdir()):
                target = real_path(folder / new.name)
                if target != folder / new.name:  # a link stays, and its file is replaced
                    with _plainly(new):
                        shutil.move(new, self.staging(target.parent) / target.name)
        with contextlib.ExitStack() as turns:
            for folder in sorted(self.drafts):
                with _plainly(folder):
                    turns.enter_context(turn_in(folder))
                    _clear_up(folder)
            outdated = [real_path(old.parent) / old.name for look in self.last_looks for old in look()]
            _swap(list(self.drafts.values()), outdated)


_batch: ContextVar[_Batch | None] = ContextVar("batch", default=None)


@contextlib.contextmanager
def all_or_none() -> Iterator[_Batch]:
    """Whatever this module writes within the block takes its place at the block's end, or nothing changes."""
    if batch := _batch.get():
        yield batch
        return
    with unwinding_on_signals(), contextlib.ExitStack() as closing:
        batch = _Batch(closing)
        closing.callback(_batch.reset, _batch.set(batch))
        yield batch
        batch.finish()


@contextlib.contextmanager
def writing(path: Path, last_look: LastLook = tuple) -> Iterator[BinaryIO]:
    """A temporary file that takes the path's place only once it is complete and on the disk."""
    with _plainly(path), all_or_none() as batch:
        batch.last_looks.append(last_look)
        _check_replaceable(target := real_path(path))
        with (new := batch.staging(target.parent) / target.name).open("wb") as file:
            _take_over(target, new)  # before it holds anything that others may not read
            yield file
            file.flush()
            os.fsync(file.fileno())


def write_whole(path: Path, data: bytes) -> None:
    """Put these bytes at the path completely, or leave it as it was."""
    with writing(path) as file:
        file.write(data)


@contextlib.contextmanager
def writing_together(folder: Path, outdated: LastLook = tuple) -> Iterator[Path]:
    """A folder to fill. Its files then go into `folder` and the outdated ones leave, or nothing changes."""
    with _plainly(folder), all_or_none() as batch:
        batch.last_looks.append(outdated)
        yield batch.staging(folder)


def _swap(drafts: Sequence[Path], outdated: Iterable[Path] = ()) -> None:
    """Every old file leaves before a new one comes, so that not even a crash shows the two side by side."""
    arriving = {draft.parent / new.name: new for draft in drafts for new in sorted((draft / NEW).iterdir())}
    in_place = set()
    for target, new in arriving.items():
        with _plainly(target):
            _check_replaceable(target)
            if not _take_over(target, new):
                in_place.add(target)
    replaced = [old for old in dict.fromkeys((*outdated, *arriving)) if os.path.lexists(old)]
    if len({*arriving, *replaced}) == 1 and not in_place:  # one step, during which the file is never absent
        replaced = [old for old in replaced if old not in arriving]
    kept = {draft.parent: draft / OLD for draft in drafts}
    with contextlib.ExitStack() as undo:

        def move(origin: Path, target: Path) -> None:
            undo.callback(lambda: os.path.lexists(origin) or target.replace(origin))
            origin.replace(target)

        for folder in kept.values():
            with _plainly(folder.parent.parent):
                folder.mkdir(exist_ok=True)
        for old in replaced:
            with _plainly(old):
                (_copy if old in in_place else move)(old, kept[old.parent] / old.name)
        for target, new in arriving.items():
            with _plainly(target):
                if target in in_place:
                    undo.callback(_copy, kept[target.parent] / target.name, target)
                    _copy(new, target)
                elif replaced or len(arriving) > 1:
                    move(new, target)
                else:
                    new.replace(target)
        undo.pop_all()


def _copy(origin: Path, target: Path) -> None:
    with origin.open("rb") as source, target.open("wb") as file:
        shutil.copyfileobj(source, file)
        file.flush()
        os.fsync(file.fileno())


def _clear_up(folder: Path) -> None:
    for draft in abandoned(folder):
        if os.path.isdir(draft / OLD):  # its files are complete, and the crash came while they were being moved
            with contextlib.suppress(OSError, InputError):
                _swap([draft])
        discard(draft)


def _check_replaceable(old: Path) -> None:
    """Renaming would replace a read-only file or a device, so that is refused here."""
    with contextlib.suppress(FileNotFoundError):
        mode = old.stat().st_mode
        if old.is_dir():
            raise IsADirectoryError(errno.EISDIR, "")
        if not old.is_file():
            raise OSError(errno.EINVAL, "It is not an ordinary file")
        if not (mode & 0o222 and os.access(old, os.W_OK)):
            raise PermissionError(errno.EACCES, "")


def _take_over(old: Path, new: Path) -> bool:
    """Give the new file the old one's owner, group and permissions, and say whether it can then stand in for it.

    It cannot if the old file has other names, or a group that this user may not give.
    """
    if not old.exists():
        return True
    status = old.stat()
    if sys.platform == "win32":
        _copy_access_list(old, new)
    else:
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with contextlib.suppress(OSError):
                os.chown(new, owner, group)
    with contextlib.suppress(OSError):  # a memory stick or a network drive may keep none
        shutil.copystat(old, new)  # on Linux, with its access list
        os.utime(new)
    return status.st_nlink < 2 and new.stat().st_gid == status.st_gid


def _copy_access_list(old: Path, new: Path) -> None:
    """Windows would give the new file the access list of its folder."""
    if sys.platform == "win32":
        import ctypes

        security, access_list = ctypes.windll.advapi32, 4  # DACL_SECURITY_INFORMATION
        descriptor, needed = ctypes.create_string_buffer(1 << 17), ctypes.c_ulong()
        if security.GetFileSecurityW(str(old), access_list, descriptor, len(descriptor), ctypes.byref(needed)):
            security.SetFileSecurityW(str(new), access_list, descriptor)


def real_path(path: Path | str) -> Path:
    """Where the path's links lead, if the system can tell. Wine cannot for a long path."""
    try:
        return Path(os.path.realpath(path))
    except OSError:
        return Path(os.path.abspath(path))


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()


@contextlib.contextmanager
def _plainly(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        fix = FIXES.get(error.errno or 0, f"{error.strerror}. Choose another place.")
        raise InputError(f"Could not write {path.name}; any earlier file is unchanged. {fix}") from error


def refuse_overwriting(path: Path, inputs: Iterable[Path | None]) -> None:
    """Raise an InputError if the path leads to one of the inputs."""
    for given in inputs:
        if given and os.path.exists(given) and os.path.exists(path) and path.samefile(given):
            raise InputError(f"{path.name} is an input, and would be overwritten. Choose another name or folder.")
