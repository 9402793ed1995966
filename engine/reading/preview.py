"""What the loader shows of a file, whether or not it can be read as a table."""

import numpy as np

from engine.model.messages import InputError, no_progress
from engine.model.table import ReadOptions, Source
from engine.reading.formats.delimited import read_delimited
from engine.reading.formats.dialect import ENCODINGS
from engine.reading.formats.labelled import is_labelled, read_labelled
from engine.reading.formats.sheets import named_sheet
from engine.reading.formats.unread import refuse_unread
from engine.reading.formats.workbooks import is_workbook, open_workbook

__all__ = ["ENCODINGS", "raw_rows", "sheet_names"]


def sheet_names(source: Source) -> tuple[str, ...]:
    """Empty for a file without sheets, or one that cannot be opened."""
    try:
        return open_workbook(source).sheets if is_workbook(source) else ()
    except InputError:
        return ()


def raw_rows(source: Source, options: ReadOptions, count: int) -> tuple[tuple[str, ...], ...]:
    """The first rows as saved, all of one length. Position 0 is the spreadsheet's row 1.

    Empty if the file cannot be opened at all; `read_table` then says why.
    """
    try:
        refuse_unread(source)
        if is_workbook(source):
            book = open_workbook(source, options.encoding)
            sheet = named_sheet(source, book, options.sheet or next(iter(book.visible), ""))
            grid = book.grid(sheet, no_progress, count)
        elif is_labelled(source):
            grid = read_labelled(source, options.encoding, no_progress, count)
        else:
            grid = read_delimited(source, options, no_progress, max(count, 1))
    except InputError:
        return ()
    return tuple(grid.shown(np.arange(min(count, len(grid)))))
