"""From a sheet's grid to its named columns, with only the patients' rows."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from engine.model.arrays import Flags, Ints
from engine.model.messages import InputError, Notice, Progress
from engine.reading.grid import CellGrid, Cells
from engine.reading.layout.footer import footer_start, ruled_lines
from engine.reading.layout.formatting import filled_down, format_notices
from engine.reading.layout.header import Header, find_header, unique_names
from engine.reading.layout.redcap import joined_records
from engine.reading.marks import SheetMarks
from engine.reading.notes import rows_notice
from engine.reading.values.cells import tidy
from engine.reading.values.durations import restore_titres
from engine.reading.values.ids import is_id_name
from engine.reading.values.pressures import with_pressures


@dataclass(frozen=True, eq=False)
class Body:
    columns: dict[str, Cells]
    rows: Ints  # as the spreadsheet numbers them
    header_row: int
    skipped: tuple[tuple[str, int], ...]
    notices: tuple[Notice, ...]
    origin: CellGrid  # without its cells
    places: dict[str, int]  # of each column that the file itself has, from 0
    repeated: frozenset[str] = frozenset()  # the columns that the header gave one name
    split: tuple[str, ...] = ()  # the columns whose parts were added


def cut_body(name: str, grid: CellGrid, header_row: int | None, expected: Collection[str], progress: Progress) -> Body:
    """With `expected` names the table is a price list or new patients, where a row may hold very little."""
    if not grid.filled.any():
        raise InputError(f"{name} is empty." if grid.sheet is None else f"{name}: sheet “{grid.sheet}” is empty.")
    header = find_header(name, grid, header_row, expected)
    grid, gained = filled_down(grid, header.end)
    kept, skipped, notices = _patient_rows(grid, header, bool(expected))
    if not kept.any():
        raise InputError(f"{name} has column names in row {header.position + 1} but no rows below them.")
    rows, moved_to = np.flatnonzero(kept) + 1, np.cumsum(kept, dtype=np.int32) - 1
    columns = []
    for cells in grid.columns:
        columns.append(cells.keep(kept, moved_to))
        progress("Reading the file", len(columns) / len(grid.columns))
    if grid.separator:
        header = _aligned(name, grid, header, columns, rows, notices)
        notices += _short_rows(name, grid, header, rows, may_be_blank=bool(expected))
        notices += _long_rows(name, grid, header, rows, may_be_blank=bool(expected))
    used = {at: title for at, title in enumerate(header.names) if title or columns[at].filled().any()}
    if unused := max(used) + 1 - len(used):
        notices.append(Notice("empty_columns", "info", count=unused))
    names, renamed = unique_names(used)
    places = dict(zip(used, names, strict=True))
    notices += renamed + format_notices(grid, kept, gained, places)
    named = {title: replace(columns[at], unit=columns[at].unit or header.units[at]) for at, title in places.items()}
    for title, cells in named.items():
        named[title] = restore_titres(title, cells)
        notices += [] if named[title] is cells else [Notice("titres_restored", "info", column=title)]
    named, records, joined = joined_records(named, rows)
    if len(records) < len(rows):
        skipped += (("Further rows of a record", len(rows) - len(records)),)
    named, split = with_pressures(named, expected)
    written = Counter(map(tidy, used.values()))
    repeated = frozenset(places[at] for at, title in used.items() if title and written[tidy(title)] > 1)
    notices = [*grid.notices, *notices, *joined, *(Notice("split", "info", column=column) for column in split)]
    origin = replace(grid, columns=(), marks=SheetMarks())
    by_name = {column: at for at, column in places.items()}
    return Body(named, records, header.position + 1, skipped, tuple(notices), origin, by_name, repeated, tuple(split))


def _patient_rows(
    grid: CellGrid, header: Header, may_be_blank: bool
) -> tuple[Flags, tuple[tuple[str, int], ...], list[Notice]]:
    filled = grid.filled > 0
    kept = filled.copy()
    kept[: header.end] = False
    repeats = _repeated_headers(grid, header)
    kept[repeats] = False
    rules = ruled_lines(grid, header.end)
    kept[rules] = False
    positions = np.flatnonzero(kept)
    footer = positions[len(positions) if grid.named else footer_start(grid, positions, may_be_blank) :]
    kept[footer] = False
    last = int(np.flatnonzero(filled)[-1])
    empty = np.flatnonzero(~filled[header.end : last]) + header.end
    parts: tuple[tuple[str, str, Ints], ...] = (
        ("title_rows", "above the header", np.arange(header.position)),
        ("second_header", "of units or names under the header", np.arange(header.position + 1, header.end)),
        ("empty_rows", "with nothing in any cell", empty),
        ("repeated_header", "repeating the header", repeats),
        ("ruled_lines", "of ruled lines", rules),
        ("footer_rows", "of notes or totals below the table", footer),
    )
    notices = [
        rows_notice(code, "warning" if code == "footer_rows" else "info", rows + 1)
        for code, _, rows in parts
        if len(rows)
    ]
    return kept, tuple((f"Rows {what}", len(rows)) for _, what, rows in parts[1:] if len(rows)), notices


def _repeated_headers(grid: CellGrid, header: Header) -> Ints:
    """Where pages or files were joined."""
    written = grid.shown(np.array([header.position]))[0]
    rows = None
    for cells, title in zip(grid.columns, written, strict=True):
        if title and (rows is None or len(rows)):
            holding = cells.holding([text == title for text in cells.texts])
            rows = holding[holding >= header.end] if rows is None else np.intersect1d(rows, holding)
    return np.empty(0, dtype=np.int64) if rows is None or grid.named else rows


def _aligned(
    name: str, grid: CellGrid, header: Header, columns: list[Cells], rows: Ints, notices: list[Notice]
) -> Header:
    """Refuse a row with more cells than the header, whose values may sit under the wrong names."""
    width = int(grid.field_counts[header.position : header.end].max())
    beyond = [cells.filled() for cells in columns[width:]]
    if not np.any(beyond):
        return header
    counts = grid.field_counts[rows - 1]
    first = columns[0].as_text()
    if (counts == width + 1).all() and len(first.texts) == len(rows) > 2 and not is_id_name(tidy(header.names[0])):
        notices.append(Notice("row_names", "info"))
        return replace(header, names=("Row", *header.names[:-1]), units=("", *header.units[:-1]))
    raise slipped_row(name, rows[np.any(beyond, axis=0)][0], width, header.position + 1)


def slipped_row(name: str, row: int, width: int, header_row: int) -> InputError:
    return InputError(
        f"{name}: row {row} has more cells than the {width} of the header in row {header_row}, so its values may be "
        "under the wrong names. Put a value that holds the separator in quotation marks, or give the extra column a "
        "name."
    )


def _short_rows(name: str, grid: CellGrid, header: Header, rows: Ints, may_be_blank: bool) -> list[Notice]:
    width = max(at + 1 for at, title in enumerate(header.names) if title)
    short = rows[grid.field_counts[rows - 1] < width]
    ends_short = grid.ends_open and len(grid) in short
    if ends_short and not may_be_blank and len(rows) > 2 and not (short < rows[-1]).any():
        raise InputError(
            f"{name} stops in the middle of row {rows[-1]}, so it seems to be cut short (truncated). "
            "Export it again, or complete or delete that row."
        )
    return [rows_notice("short_rows", "warning", short)] if len(short) else []


def _long_rows(name: str, grid: CellGrid, header: Header, rows: Ints, may_be_blank: bool) -> list[Notice]:
    """A blank last cell hides the slip that `_aligned` refuses. A separator that ends many rows is only a habit.

    One new patient's row does not stop the others, as its results are set aside later.
    """
    counts, width = grid.field_counts[rows - 1], int(grid.field_counts[header.position : header.end].max())
    spare = counts - max(np.median(counts), width)
    long, is_filled = rows[spare > 0], grid.columns[width - 1].filled()[rows - 1]
    slipped = rows[(spare == 1) & is_filled]
    if len(slipped) and len(long) <= max(1, len(rows) / 20) and not (may_be_blank or is_filled.all()):
        raise slipped_row(name, slipped[0], width, header.position + 1)
    return [rows_notice("long_rows", "warning" if may_be_blank else "info", long)] if len(long) else []
