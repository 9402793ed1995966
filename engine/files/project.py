"""The project file: a zip of JSON and NumPy arrays, with the table, the study and its results."""

import contextlib
import json
import math
import zipfile
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from engine.files.atomic import real_path, writing
from engine.files.schema.convert import DAMAGE, FileFormat, from_record, to_record
from engine.model.messages import InputError
from engine.model.project import ChangedElsewhere
from engine.model.project import Project as Project
from engine.model.table import Table

# Reading a project's zip archive without trusting the sizes that it states.

# We pack at deflate's level 1, which shrinks nothing more than 230-fold. A table's row numbers all differ and pack to
# over a byte each, so no one array or file of a true project is many times the size of the whole.
MOST_IN_ALL = 250
MOST_IN_ONE = 100
ALWAYS_ALLOWED = 16 * 1024**2


def check_sizes(archive: zipfile.ZipFile, packed: int) -> None:
    """Refuse an archive of `packed` bytes that would unpack to far more than a project does."""
    members = archive.infolist()
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise InputError("It is not packed as Triwise packs a project.")  # the other methods unpack without a bound
    sizes = [member.file_size for member in members]
    if max(sum(sizes) - MOST_IN_ALL * packed, max(sizes) - MOST_IN_ONE * packed) > ALWAYS_ALLOWED:
        raise InputError(f"It would unpack to {sum(sizes) / 1024**2:,.0f} MB, far more than a project of its size.")


def read_bytes(archive: zipfile.ZipFile, name: str) -> bytes:
    with archive.open(name) as member:
        return member.read(archive.getinfo(name).file_size)  # asked for all, zipfile unpacks past the stated size


def read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    """The archive's array of this name.

    NumPy sets aside as much memory as the header asks for, so that is compared with the data first.
    """
    data = read_bytes(archive, name)
    file = BytesIO(data)
    np.lib.format.read_magic(file)
    shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    if dtype.kind not in "biuf" or math.prod(shape) * dtype.itemsize != len(data) - file.tell():
        raise InputError(f"Its part {name} does not hold the numbers that it says.")
    return np.load(BytesIO(data), allow_pickle=False)


# Saving and loading.

FORMAT = FileFormat("project", cure="Use another copy.")
CONTENTS = "project.json"
MEMBER = "member"


# What each file held when it was last opened or saved: by this program, and for the projects of one table.
_last_seen: dict[Path, str] = {}
_last_seen_with: WeakKeyDictionary[Table, dict[Path, str]] = WeakKeyDictionary()


def save_project(project: Project, path: Path | str, overwrite: bool = False) -> None:
    """Write the project to this path.

    Unless `overwrite` is set, it is refused if the file has changed since this program opened or saved it.
    """
    seen = _last_seen | _last_seen_with.get(project.table, {})
    _remember(project, path, write_project(project, Path(path), None if overwrite else seen.get(real_path(path))))


def _remember(project: Project, path: Path | str, fingerprint: str) -> None:
    for seen in (_last_seen, _last_seen_with.setdefault(project.table, {})):
        seen[real_path(path)] = fingerprint


def fingerprint_of(path: Path) -> str | None:
    """The checksums of a project file, which tell whether it is still what it was. None if there is no file."""
    try:
        with zipfile.ZipFile(path) as archive:
            return _fingerprint(archive)
    except OSError:  # which the opening or saving that follows will report
        return None
    except DAMAGE:
        return ""


def _fingerprint(archive: zipfile.ZipFile) -> str:
    return "".join(f"{member.CRC:08x}" for member in archive.infolist())


def write_project(project: Project, path: Path, expected: str | None) -> str:
    """Write the project, and give the new file's fingerprint. If one is `expected`, no other file is replaced."""

    def refuse_change() -> tuple[()]:
        if expected is not None and fingerprint_of(path) not in (expected, None):
            raise ChangedElsewhere(
                f"Somebody else, or another window, has saved {path.name} since you opened or saved it. "
                "Save yours under another name, so that neither is lost."
            )
        return ()

    members: dict[int, tuple[str, np.ndarray | bytes]] = {}

    def stored(value: Any) -> Any:
        """Bulk goes into members of its own, once however often it is used. In JSON it would stall the window."""
        if not isinstance(value, np.ndarray | bytes):
            return to_record(value)
        name = f"data/{len(members)}.{'bin' if isinstance(value, bytes) else 'npy'}"
        return {MEMBER: members.setdefault(id(value), (name, value))[0]}

    content = json.dumps(FORMAT.header | to_record(project), default=stored)
    with (
        writing(path, refuse_change) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr(CONTENTS, content)
        for name, value in members.values():
            with archive.open(name, "w", force_zip64=True) as member:
                if isinstance(value, bytes):
                    member.write(value)
                else:
                    np.save(member, value, allow_pickle=False)
    return _fingerprint(archive)


def load_project(path: Path | str) -> Project:
    """The project at this path. Nothing is recomputed: the results are those that were saved."""
    path = Path(path)
    with contextlib.ExitStack() as closing:
        with FORMAT.reading(path.name):
            archive = closing.enter_context(zipfile.ZipFile(path))
            check_sizes(archive, path.stat().st_size)
            data = read_bytes(archive, CONTENTS)
        version, content = FORMAT.parsed(data, path.name)

        @cache
        def member(name: str, is_array: bool) -> np.ndarray | bytes:
            return read_array(archive, name) if is_array else read_bytes(archive, name)

        def fetch(hint: Any, reference: dict[str, str]) -> np.ndarray | bytes:
            return member(reference[MEMBER], hint is not bytes)

        with FORMAT.reading(path.name):
            project = from_record(content, Project, version, complete=True, fetch=fetch)
    _remember(project, path, _fingerprint(archive))
    return project
