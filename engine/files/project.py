"""The project file: a zip of JSON and NumPy arrays, with the table, every choice and the results."""

import json
import zipfile
from dataclasses import dataclass
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from engine.files.atomic import writing
from engine.files.versions import FileFormat
from engine.model.analysis import Analysis
from engine.model.study import Study
from engine.model.table import Source, Table

FORMAT = FileFormat("project", version=1)
CONTENTS = "project.json"
MEMBER = "member"
RENAMED = {"figures": "metrics", "second": "external", "second_reading": "external_reading"}


@dataclass(frozen=True, eq=False)
class Project:
    """It holds patient data. The source is kept so that the table can be read again with other choices."""

    source: Source
    table: Table
    study: Study
    analysis: Analysis | None = None


def save_project(project: Project, path: Path | str) -> None:
    members: dict[int, tuple[str, np.ndarray | bytes]] = {}

    def set_aside(value: np.ndarray | np.generic | bytes) -> Any:
        """Bulk goes into members of its own, once however often it is used. In JSON it would stall the window."""
        if isinstance(value, np.generic):
            return value.item()
        name = f"data/{len(members)}.{'bin' if isinstance(value, bytes) else 'npy'}"
        return {MEMBER: members.setdefault(id(value), (name, value))[0]}

    content = FORMAT.header | msgspec.to_builtins(project, builtin_types=(bytes,), enc_hook=set_aside)
    with writing(Path(path)) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(CONTENTS, json.dumps(content, default=set_aside))
        for name, value in members.values():
            with archive.open(name, "w", force_zip64=True) as member:
                if isinstance(value, bytes):
                    member.write(value)
                else:
                    np.save(member, value, allow_pickle=False)


def load_project(path: Path | str) -> Project:
    """Nothing is recomputed: the results are those that were saved."""
    path = Path(path)
    with FORMAT.reading(path.name), zipfile.ZipFile(path) as archive:

        @cache
        def member(name: str) -> np.ndarray | bytes:
            data = archive.read(name)
            return np.load(BytesIO(data), allow_pickle=False) if name.endswith(".npy") else data

        def filled_in(part: dict[str, Any]) -> Any:
            part = {RENAMED.get(key, key): value for key, value in part.items()}
            return member(part[MEMBER]) if isinstance(part.get(MEMBER), str) else part

        content = FORMAT.checked(json.loads(archive.read(CONTENTS), object_hook=filled_in), path.name)
        return msgspec.convert(content, Project, builtin_types=(bytes,), dec_hook=lambda _, array: array)
