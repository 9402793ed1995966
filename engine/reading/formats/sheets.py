"""From a file of any format to the grid of the sheet that is meant.

Unasked, it is the first sheet, if it is a table and at least half the size of any other, or has over 1,000 rows. If
several later sheets could hold the patients, the user must choose.
"""

from collections.abc import Collection
from dataclasses import replace

from engine.model.messages import InputError, Notice, Progress
from engine.model.table import ReadOptions, Source, matching, suggest
from engine.reading.formats.delimited import read_delimited
from engine.reading.formats.labelled import is_labelled, read_labelled
from engine.reading.formats.markup import MarkupBook
from engine.reading.formats.workbooks import Workbook, is_workbook, open_workbook, refuse_unread
from engine.reading.grid import CellGrid
from engine.reading.layout.header import first_rows, names_found
from engine.reading.notes import quoted

_SURELY_PATIENTS = 1000  # rows, in a first sheet that is a table


def read_grid(
    source: Source, options: ReadOptions, expected: Collection[str], progress: Progress
) -> tuple[CellGrid, tuple[str, ...]]:
    """The grid of the sheet that is meant, and the names of all the file's sheets."""
    if not source.data:
        raise InputError(f"{source.name} is empty.")
    refuse_unread(source)
    if is_labelled(source):
        return read_labelled(source, options.encoding, progress), ()
    if not is_workbook(source):
        return read_delimited(source, options, progress), ()
    book = open_workbook(source, options.encoding)
    if options.sheet is not None:
        return book.grid(named_sheet(source, book, options.sheet), progress), book.sheets
    grid = _choose(source, book, expected, progress)
    if others := [sheet for sheet in book.visible if sheet != grid.sheet]:
        grid = replace(grid, notices=(Notice("sheet", "info", {"sheet": str(grid.sheet), "others": tuple(others)}),))
    return grid, book.sheets


def named_sheet(source: Source, book: Workbook | MarkupBook, name: str) -> str:
    """The book's own spelling of this sheet's name. An unknown one is refused with a suggestion."""
    if (sheet := matching(name, book.sheets)) is None:
        raise InputError(f"{source.name} has no sheet “{name}”. {suggest(name, list(book.sheets))}", "--sheet")
    return sheet


def _choose(source: Source, book: Workbook | MarkupBook, expected: Collection[str], progress: Progress) -> CellGrid:
    grids: list[CellGrid] = []
    for sheet in book.visible or book.sheets:
        grid = book.grid(sheet, progress)
        if grid.filled.any():
            grids.append(grid)
            if len(grids) == 1 and not expected and len(grid) > _SURELY_PATIENTS and _is_table(grid):
                break
    if not grids:
        raise InputError(f"{source.name} is empty.")
    if expected:
        return max(grids, key=lambda grid: max(names_found(row, expected) for row in first_rows(grid)[1].rows))
    tables = [grid for grid in grids if _is_table(grid)] if len(grids) > 1 else []
    if len(tables) < 2:
        return (tables or grids)[0]
    sizes = [int(grid.filled.sum()) for grid in tables]
    if tables[0] is grids[0] and 2 * sizes[0] >= max(sizes):
        return tables[0]
    large = [grid for grid, size in zip(tables, sizes, strict=True) if 10 * size >= max(sizes)]
    if len(large) == 1 and tables[0] is not grids[0]:
        return large[0]
    sheets = quoted((str(grid.sheet) for grid in (large if len(large) > 1 else tables)), most=12)
    raise InputError(f"{source.name} has several sheets that could hold the patients: {sheets}. Choose one.", "--sheet")


def _is_table(grid: CellGrid) -> bool:
    """Whether some columns run down the sheet with numbers or repeated words, as a description's do not."""
    sample = first_rows(grid)[1]
    long = [at for at, seen in enumerate(sample.seen) if seen.total() >= max(len(set(sample.rows)) / 2, 3)]
    results = [at for at in long if sample.numeric[at] or 2 * len(sample.seen[at]) <= sample.seen[at].total() + 2]
    return len(long) >= 2 and 2 * len(results) >= len(long) and 4 * len(long) >= sum(map(bool, sample.seen))
