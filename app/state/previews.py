"""Rows of the file for the loader to show: as they were saved, or as they were read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from engine.model.arrays import Ints
from engine.model.messages import Notice, Progress
from engine.model.table import ReadOptions, Source, Table, name_key
from engine.reading.layout.header import column_letters
from engine.reading.table import raw_rows, sheet_names

PREVIEW_ROWS = 200
DEEPEST_ROW = 20_000  # beyond this, reading the file again to show a few cells takes too long


@dataclass(frozen=True)
class Preview:
    headers: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    numbers: Sequence[Any] = ()  # of the rows, as the spreadsheet has them
    numeric: Sequence[int] = ()
    marked_row: int | None = None
    marked_column: int | None = None


class _Lazy(Sequence[Any]):
    """Items that are made only when they are shown."""

    def __init__(self, length: int, make: Callable[[int], Any]) -> None:
        self._positions, self._make = range(length), make

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, position: Any) -> Any:
        return self._make(self._positions[position])


def as_read(table: Table, patients: Ints | None = None, marked: str = "") -> Preview:
    columns, chosen = table.columns, np.arange(len(table)) if patients is None else patients

    def cells(row: int) -> Sequence[str]:
        return _Lazy(len(columns), lambda place: columns[place].label(columns[place].values[chosen[row]]))

    names = [column.name for column in columns]
    return Preview(
        names,
        _Lazy(len(chosen), cells),
        _Lazy(len(chosen), lambda row: table.rows[chosen[row]]),
        [position for position, column in enumerate(columns) if column.kind == "number"],
        marked_column=names.index(marked) if marked in names else None,
    )


def as_saved(source: Source, options: ReadOptions, progress: Progress) -> tuple[Preview, tuple[str, ...]]:
    """The top of the file, and the names of its sheets."""
    rows = raw_rows(source, options, PREVIEW_ROWS + (options.header_row or 0))
    letters = [column_letters(position) for position in range(len(rows[0]) if rows else 0)]
    return Preview(letters, rows, marked_row=options.header_row and options.header_row - 1), sheet_names(source)


def cells_of(notice: Notice, source: Source, table: Table, progress: Progress) -> Preview:
    """The rows that a notice names, as they were saved if that is within reach."""
    header = table.options.header_row or 1
    deepest = max((*notice.rows, header))
    saved = raw_rows(source, table.options, deepest) if deepest <= DEEPEST_ROW else ()
    if len(saved) < deepest:
        return as_read(table, np.flatnonzero(np.isin(table.rows, notice.rows)), notice.column)
    names = saved[header - 1]
    alike = [position for position, name in enumerate(names) if name_key(name) == name_key(notice.column)]
    marked = alike[0] if notice.column and alike else None
    return Preview(names, [saved[number - 1] for number in notice.rows], notice.rows, marked_column=marked)
