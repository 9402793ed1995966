"""CSV that spreadsheets open as it was meant."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from engine.files.atomic import writing

NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
# The start of a cell, or of what becomes one in a spreadsheet that splits at semicolons or tabs, before a formula.
_BEFORE_FORMULA = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=[\s"\u200b\ufeff]*[-=+@－＝＋＠﹣﹦﹢﹫])')


def inert(cell: Any) -> Any:
    """The cell with an apostrophe before whatever a spreadsheet could run as a formula. Numbers and grades get none."""
    is_safe = not isinstance(cell, str) or cell in ("+", "-") or NUMBER.fullmatch(cell)
    return cell if is_safe else _BEFORE_FORMULA.sub("'", cell)


def picked(labels: Sequence[str], which: Any) -> Any:
    """A column of few distinct texts, each made inert once however many rows repeat it."""
    return pd.Index([inert(label) for label in labels], dtype=object).to_numpy()[which]


def write_records(path: Path, records: Sequence[Mapping[str, Any]], headers: Sequence[str] = ()) -> None:
    """Write the records as CSV, under these headers or else all their keys, with every text made inert."""
    headers = headers or list(dict.fromkeys(key for record in records for key in record))
    write_columns(path, {key: pd.Series([inert(row.get(key)) for row in records], dtype=object) for key in headers})


def write_columns(path: Path, columns: Mapping[str, Any]) -> None:
    """Write the named columns as CSV. Texts in the columns must be inert already."""
    frame = pd.DataFrame({inert(name): values for name, values in columns.items()})
    with writing(path) as file:
        frame.to_csv(file, index=False, encoding="utf-8-sig", lineterminator="\r\n")


def begins_with(path: Path, header: str, later: str = "") -> bool:
    """Whether this is a file of ours whose header starts so, and goes on to hold `later`."""
    start = header.encode("utf-8-sig")
    try:
        with path.open("rb") as file:
            return file.read(len(start)) == start and later.encode() in file.readline(1000)
    except OSError:
        return False
