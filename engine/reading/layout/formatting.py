"""What a workbook's merged, hidden and percentage cells mean for its patients' rows."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from engine.model.arrays import Flags, Ints
from engine.model.messages import Notice
from engine.reading.grid import CellGrid
from engine.reading.notes import rows_notice


def filled_down(grid: CellGrid, start: int) -> tuple[CellGrid, Flags]:
    """Each cell merged over rows from `start` on, repeated in those that hold anything; and the rows that gained."""
    origins: dict[int, Ints] = defaultdict(lambda: np.arange(len(grid)))
    for rows, columns in grid.marks.merged:
        if len(rows) > 1 and start <= rows[0] < len(grid) and columns[0] < len(grid.columns):
            origins[columns[0]][rows.start : rows.stop] = rows[0]
    cells, gained, own = list(grid.columns), np.zeros(len(grid), dtype=bool), np.arange(len(grid))
    for place, origin in origins.items():
        moved = (origin != own) & (grid.filled > 0) & cells[place].filled()[origin]
        cells[place] = cells[place].take(np.where(moved, origin, own))
        gained |= moved
    return replace(grid, columns=tuple(cells)) if origins else grid, gained


def format_notices(grid: CellGrid, kept: Flags, gained: Flags, names: Mapping[int, str]) -> list[Notice]:
    """`names` are those of the columns in use, by their place in the sheet."""
    marks = grid.marks
    found = [("merged_cells", "", gained), ("hidden_rows", "", _among(marks.hidden_rows, len(grid)))]
    for place, name in names.items():
        if shown := marks.percentages.get(place):
            numbers, percent = ~np.isnan(grid.columns[place].numbers) & kept, np.isin(np.arange(len(grid)), shown)
            found += [("partly_percent", name, numbers & ~percent)] if (numbers & percent).any() else []
    notices = [
        rows_notice(code, "info", rows + 1, column=name)
        for code, name, flags in found
        if len(rows := np.flatnonzero(flags & kept))
    ]
    hidden = _among(marks.hidden_columns, len(grid.columns))
    return notices + [Notice("hidden_column", "info", column=name) for at, name in names.items() if hidden[at]]


def _among(spans: Iterable[range], length: int) -> Flags:
    flags = np.zeros(length, dtype=bool)
    for span in spans:
        flags[span.start : span.stop] = True
    return flags
