"""Rows of the file for the loader to show: as they were saved, or as they were read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from engine.model.messages import Notice, Progress
from engine.model.table import ReadOptions, Source, Table, name_key
from engine.reading.header import column_letters
from engine.reading.preview import raw_rows, sheet_names

PREVIEW_ROWS = 200
DEEPEST_ROW = 20_000  # beyond this, reading the file again to show a few cells takes too long


@dataclass(frozen=True)
class Glimpse:
    headers: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    numbers: Sequence[Any] = ()  # of the rows, as the spreadsheet has them
    numeric: Sequence[int] = ()
    marked_row: int | None = None
    marked_column: int | None = None


class _ReadRows(Sequence[Any]):
    """Words a row only when it is shown, and keeps the last, because a view asks for it cell by cell."""

    def __init__(self, table: Table, patients: Any) -> None:
        self._table, self._patients = table, patients
        self._last: tuple[int, list[str]] = (-1, [])

    def __len__(self) -> int:
        return len(self._patients)

    def __getitem__(self, position: Any) -> Any:
        patient = self._patients[position]
        if patient != self._last[0]:
            self._last = patient, [column.label(column.values[patient]) for column in self._table.columns]
        return self._last[1]


def as_read(table: Table, patients: Any = None, marked: str = "") -> Glimpse:
    names = [column.name for column in table.columns]
    return Glimpse(
        names,
        _ReadRows(table, range(len(table)) if patients is None else patients),
        table.rows if patients is None else table.rows[patients],  # type: ignore[arg-type]
        {position for position, column in enumerate(table.columns) if column.kind == "number"},  # type: ignore[arg-type]
        marked_column=names.index(marked) if marked in names else None,
    )


def as_saved(source: Source, options: ReadOptions, progress: Progress) -> tuple[Glimpse, tuple[str, ...]]:
    """The top of the file, and the names of its sheets."""
    rows = raw_rows(source, options, PREVIEW_ROWS + (options.header_row or 0))
    letters = [column_letters(position) for position in range(len(rows[0]) if rows else 0)]
    return Glimpse(letters, rows, marked_row=options.header_row and options.header_row - 1), sheet_names(source)


def cells_of(notice: Notice, source: Source, table: Table, progress: Progress) -> Glimpse:
    """The rows that a notice names, as they were saved if that is within reach."""
    header = table.options.header_row or 1
    deepest = max((*notice.rows, header))
    saved = raw_rows(source, table.options, deepest) if deepest <= DEEPEST_ROW else ()
    if len(saved) < deepest:
        return as_read(table, np.flatnonzero(np.isin(table.rows, notice.rows)), notice.column)
    names = saved[header - 1]
    alike = [position for position, name in enumerate(names) if name_key(name) == name_key(notice.column)]
    marked = alike[0] if notice.column and alike else None
    return Glimpse(names, [saved[number - 1] for number in notice.rows], notice.rows, marked_column=marked)
