"""The project file: a zip of JSON and NumPy arrays, with the table, every choice and the results."""

import contextlib
import json
import zipfile
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from engine.files.archive import check_sizes, read_array, read_bytes
from engine.files.atomic import writing
from engine.files.schema.convert import from_record, to_record
from engine.files.versions import FileFormat
from engine.model.project import Project as Project

FORMAT = FileFormat("project", cure="Use another copy.")
CONTENTS = "project.json"
MEMBER = "member"


def save_project(project: Project, path: Path | str) -> None:
    members: dict[int, tuple[str, np.ndarray | bytes]] = {}

    def stored(value: Any) -> Any:
        """Bulk goes into members of its own, once however often it is used. In JSON it would stall the window."""
        if not isinstance(value, np.ndarray | bytes):
            return to_record(value)
        name = f"data/{len(members)}.{'bin' if isinstance(value, bytes) else 'npy'}"
        return {MEMBER: members.setdefault(id(value), (name, value))[0]}

    content = json.dumps(FORMAT.header | to_record(project), default=stored)
    with writing(Path(path)) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(CONTENTS, content)
        for name, value in members.values():
            with archive.open(name, "w", force_zip64=True) as member:
                if isinstance(value, bytes):
                    member.write(value)
                else:
                    np.save(member, value, allow_pickle=False)


def load_project(path: Path | str) -> Project:
    """Nothing is recomputed: the results are those that were saved."""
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
            return from_record(content, Project, version, complete=True, fetch=fetch)
