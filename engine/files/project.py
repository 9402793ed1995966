"""The project file: a zip of JSON and NumPy arrays, with the table, every choice and the results."""

import contextlib
import json
import zipfile
from functools import cache
from os.path import realpath
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from engine.files.archive import check_sizes, read_array, read_bytes
from engine.files.atomic import writing
from engine.files.schema.convert import from_record, to_record
from engine.files.versions import DAMAGE, FileFormat
from engine.model.project import ChangedElsewhere
from engine.model.project import Project as Project
from engine.model.table import Table

FORMAT = FileFormat("project", cure="Use another copy.")
CONTENTS = "project.json"
MEMBER = "member"


# What each file held when it was last opened or saved: by this program, and for the projects of one table.
_last_seen: dict[str, str] = {}
_last_seen_with: WeakKeyDictionary[Table, dict[str, str]] = WeakKeyDictionary()


def save_project(project: Project, path: Path | str, overwrite: bool = False) -> None:
    """Write the project to this path.

    Unless `overwrite` is set, it is refused if the file has changed since this program opened or saved it.
    """
    seen = _last_seen | _last_seen_with.get(project.table, {})
    _remember(project, path, write_project(project, Path(path), None if overwrite else seen.get(realpath(path))))


def _remember(project: Project, path: Path | str, fingerprint: str) -> None:
    for seen in (_last_seen, _last_seen_with.setdefault(project.table, {})):
        seen[realpath(path)] = fingerprint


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
