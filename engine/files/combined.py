"""A combined table as a CSV file and as JSON, and the recipe of a project or a protocol."""

import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from engine.combining.combine import Combined
from engine.combining.output import csv_pieces
from engine.files.atomic import writing
from engine.files.csv_text import inert
from engine.files.project import load_project
from engine.files.protocol import load_protocol
from engine.model.messages import InputError, Notice, Progress
from engine.model.recipe import Recipe
from engine.presentation.notices import message


def write_combined(combined: Combined, path: Path, progress: Progress) -> None:
    with writing(path) as file:
        file.writelines(csv_pieces(combined, progress, _inert_unless_grade))


def _inert_unless_grade(text: str) -> str:
    """A grade such as ++ runs nothing, and must be read back as that grade."""
    return inert(text) if text.strip("+-/") else text


def combined_record(combined: Combined, notices: Iterable[Notice]) -> dict[str, Any]:
    return {
        "rows": len(combined),
        "columns": list(combined.columns),
        "notices": [
            {"code": notice.code, "severity": notice.severity, "message": message(notice)} for notice in notices
        ],
    }


def load_recipe(path: Path) -> Recipe:
    recipe = load_project(path).study.recipe if zipfile.is_zipfile(path) else load_protocol(path).recipe
    if recipe is None:
        raise InputError(f"{path.name} holds no recipe, because its table was not combined in Triwise's window.")
    return recipe
