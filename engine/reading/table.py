"""From a file's content to a table, or to a preview of it."""

import re
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import repeat
from weakref import WeakKeyDictionary

import numpy as np

from engine.model.arrays import Ints
from engine.model.messages import InputError, Notice, Progress, no_progress, part_of
from engine.model.table import Column, ColumnChoice, ReadOptions, Source, Table, matching
from engine.reading.formats.delimited import ENCODINGS, read_delimited
from engine.reading.formats.labelled import is_labelled, read_labelled
from engine.reading.formats.sheets import named_sheet, read_grid
from engine.reading.formats.workbooks import is_workbook, open_workbook, refuse_unread
from engine.reading.layout.body import Body, cut_body
from engine.reading.layout.redcap import is_bookkeeping
from engine.reading.source import out_of_memory
from engine.reading.values.columns import read_column
from engine.reading.values.ids import is_id_name, mark_ids, may_name_patients
from engine.reading.values.numbers import DecimalMark
from engine.reading.values.parsed import Parsed, parse_column

# The table.

MERGED_ROWS = "Merged rows"
AS_FOUND = ReadOptions()
_ROWS_FOR_THREADS = 100_000  # with fewer, the work is mostly Python's own

ColumnReader = Callable[[Parsed, ColumnChoice, DecimalMark], tuple[Column, list[Notice]]]


@dataclass(frozen=True, eq=False)
class Sheet:
    """A file's patients, with their cells not yet interpreted."""

    source: Source
    body: Body
    sheets: tuple[str, ...]

    def used(self, options: ReadOptions) -> ReadOptions:
        origin = self.body.origin
        return replace(options, sheet=origin.sheet, header_row=self.body.header_row, encoding=origin.encoding)

    def find(self, name: str) -> str | None:
        return matching(name, self.body.columns)

    def _choices(self, options: ReadOptions) -> list[ColumnChoice]:
        """One for each column. The missing codes of the file and of all choices that name it add up."""
        choices = {
            name: ColumnChoice(name, missing_codes=read.missing_codes) for name, read in self.body.columns.items()
        }
        for choice in options.columns:
            if column := self.find(choice.name):
                codes = dict.fromkeys((*choices[column].missing_codes, *choice.missing_codes))
                choices[column] = replace(choice, name=column, missing_codes=tuple(codes))
        return list(choices.values())

    def table(self, options: ReadOptions, reader: ColumnReader, progress: Progress) -> Table:
        choices = self._choices(options)
        parsed = []
        for choice in choices:
            parsed.append(parse_column(self.body.columns[choice.name], choice))
            progress("Reading the columns", 0.3 * len(parsed) / len(choices))
        decimal_mark = DecimalMark(self.source.name, options.decimal_mark, self.body.origin.separator, parsed)
        columns, notices = [], list(self.body.notices)
        source, body = self.source, self.body
        with ThreadPoolExecutor(2 if len(body.rows) >= _ROWS_FOR_THREADS else 1) as pool:
            sha256 = pool.submit(lambda: source.sha256)
            for column, own_notices in pool.map(reader, parsed, choices, repeat(decimal_mark)):
                if column.name in body.split:
                    column = replace(column, not_a_test="split")
                elif is_bookkeeping(column.name, body.columns[column.name]):
                    column = replace(column, not_a_test="redcap")
                columns.append(column)
                notices += own_notices
                progress("Reading the columns", 0.3 + 0.7 * len(columns) / len(choices))
        used = self.used(options)
        return Table(
            source.name, sha256.result(), mark_ids(columns), body.rows, used, self.sheets, body.skipped, tuple(notices)
        )


def open_sheet(source: Source, options: ReadOptions, expected: Collection[str], progress: Progress) -> Sheet:
    """A file's sheet, cut to its named columns and its patients' rows, but with no cell interpreted yet.

    `expected` holds the names of columns that the caller is looking for.
    """
    try:
        grid, sheets = read_grid(source, options, expected, part_of(progress, 0, 0.9))
        body = cut_body(source.name, grid, options.header_row, expected, part_of(progress, 0.9, 1))
    except MemoryError:
        raise out_of_memory(source.name) from None
    return Sheet(source, body, sheets)


# The cells of each open file, with the options that led to them, so that a change to one column rereads no file.
_opened: WeakKeyDictionary[Source, tuple[ReadOptions, Body, tuple[str, ...]]] = WeakKeyDictionary()


def _remembered(source: Source, options: ReadOptions, progress: Progress) -> Sheet:
    asked = replace(options, columns=())
    if known := _opened.get(source):
        sheet = Sheet(source, *known[1:])
        if asked in (known[0], sheet.used(known[0])):
            return sheet
    sheet = open_sheet(source, options, (), progress)
    _opened[source] = asked, sheet.body, sheet.sheets
    return sheet


def read_table(source: Source, options: ReadOptions = AS_FOUND, progress: Progress = no_progress) -> Table:
    """A file's content as a table of typed columns, with a notice of all that was changed or skipped."""
    progress("Reading the file", 0)
    sheet = _remembered(source, options, part_of(progress, 0, 0.7))
    try:
        table = sheet.table(options, partial(read_column, rows=sheet.body.rows), part_of(progress, 0.7, 1))
    except MemoryError:
        raise out_of_memory(source.name) from None
    if len(table.columns) == 1 and not options.columns:
        _check_lone_column(source.name, table.columns[0])
    return table if sheet.body.runs is None else _with_runs(table, sheet.body.runs)


def _with_runs(table: Table, runs: Ints) -> Table:
    """With an id for the rows that merged cells join, unless the table's own already joins them."""
    later = np.flatnonzero(np.diff(runs) == 0) + 1
    ids = (column for column in table.columns if column.not_a_test == "id" or is_id_name(column.name))
    ids = (column for column in ids if may_name_patients(column.name))
    if table.find(MERGED_ROWS) or any((column.values[later] == column.values[later - 1]).all() for column in ids):
        return table
    column = Column(name=MERGED_ROWS, values=runs.astype(float), not_a_test="id")
    return replace(table, columns=(*table.columns, column))


def _check_lone_column(name: str, column: Column) -> None:
    if re.search(r"[;|]|,(?! )", column.name):
        raise InputError(
            f"{name} has whole rows in its only column, “{column.name[:60]}”. "
            "Split it with the spreadsheet's Text to Columns, and save it again."
        )
    if column.not_a_test == "free_text":
        raise InputError(
            f"{name} is not a table: it holds lines of text, with no commas, semicolons or tabs between columns."
        )


# What the loader shows of a file, whether or not it can be read as a table.

__all__ = ["ENCODINGS", "raw_rows", "sheet_names"]


def sheet_names(source: Source) -> tuple[str, ...]:
    """The names of a file's sheets; empty for a file without sheets, or one that cannot be opened."""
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
