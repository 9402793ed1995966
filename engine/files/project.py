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
from engine.files.versions import Format
from engine.model.analysis import Analysis
from engine.model.study import Study
from engine.model.table import Source, Table

FORMAT = Format("project", version=1)
CONTENTS = "project.json"


@dataclass(frozen=True, eq=False)
class Project:
    """It holds patient data. The source is kept so that the table can be read again with other choices."""

    source: Source
    table: Table
    study: Study
    analysis: Analysis | None = None


def save_project(project: Project, path: Path | str) -> None:
    arrays: dict[int, tuple[str, np.ndarray]] = {}

    def set_aside(value: np.ndarray | np.generic) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        return arrays.setdefault(id(value), (f"arrays/{len(arrays)}.npy", value))[0]

    content = FORMAT.header | msgspec.to_builtins(project, enc_hook=set_aside)
    with writing(Path(path)) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(CONTENTS, json.dumps(content))
        for name, array in arrays.values():
            with archive.open(name, "w") as member:
                np.save(member, array, allow_pickle=False)


def load_project(path: Path | str) -> Project:
    """Nothing is recomputed: the results are those that were saved."""
    path = Path(path)
    with FORMAT.reading(path.name), zipfile.ZipFile(path) as archive:

        @cache
        def array(name: str) -> np.ndarray:
            return np.load(BytesIO(archive.read(name)), allow_pickle=False)

        content = FORMAT.content(archive.read(CONTENTS), path.name)
        return msgspec.convert(content, Project, dec_hook=lambda _, name: array(name))
