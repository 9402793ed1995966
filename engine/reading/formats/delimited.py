"""CSV, TSV and TXT files.

The first rows are read as text, with their exact field counts. pandas reads the rest of a long file, and converts the
columns that those rows showed to hold plain numbers.
"""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from engine.model.messages import InputError, Notice, Progress
from engine.model.table import ReadOptions, Source
from engine.reading.formats.bulk import read_bulk
from engine.reading.formats.dialect import NO_SEPARATOR, SEPARATOR_LINE, codec_of, encoding_of, separator_of
from engine.reading.grid import CellGrid, CellsBuilder
from engine.reading.layout.title_lines import reads_as_sentence, rejoin_sentences
from engine.reading.limits import MAX_CELLS, MAX_COLUMNS, MAX_ROWS, check_shape

HEAD_CELLS = 60_000
HEAD_ROWS = 300  # at least, however wide the table
_START = 1 << 20
_BLOCK = 1 << 23
_END = "\x1e"  # a line added after the last one, which only an open quote can swallow
_NOT_A_TABLE = re.compile(r"\s*(<(\?xml|!doctype|html|table|meta|head)|\{\s*[\"\\]|\[\s*[\[{]|MIME-Version)", re.I)


def read_delimited(source: Source, options: ReadOptions, progress: Progress, most_rows: int | None = None) -> CellGrid:
    if most_rows is None:
        _check_size(source)
    encoding = options.encoding or encoding_of(source)
    # A preview shows what a wrong encoding does to the text, instead of refusing it.
    errors = "strict" if most_rows is None else "replace"
    try:
        with io.TextIOWrapper(io.BytesIO(source.data), codec_of(encoding), errors) as stream:
            grid = _read(source, stream, options, progress, most_rows)
    except UnicodeError:
        raise InputError(f"{source.name} is not {encoding} text. Choose another encoding.", "--encoding") from None
    is_sure = options.encoding or encoding.startswith("UTF")
    return replace(
        grid, encoding=encoding, notices=() if is_sure else (Notice("encoding", "warning", {"encoding": encoding}),)
    )


def _read(
    source: Source, stream: io.TextIOWrapper, options: ReadOptions, progress: Progress, most_rows: int | None
) -> CellGrid:
    start = stream.read(_START).lstrip("\ufeff")
    if most_rows is None:
        _check_is_table(source.name, start)
    separator = separator_of(start)
    stream.seek(0)
    head, more = _head(source.name, stream, separator, most_rows)
    builders = []
    for cells in zip_longest(*head, fillvalue=""):
        builders.append(CellsBuilder())
        builders[-1].add_texts(cells)
    if more and most_rows is None:
        read_bulk(source, stream, separator, head, builders, options.decimal_mark, progress)
    grid = CellGrid(
        tuple(builder.finish() for builder in builders),
        separator=separator,
        field_counts=np.array([len(row) for row in head], dtype=np.int32),
        last_fields=_last_fields(source.data, separator),
    )
    if most_rows is None:
        check_shape(source.name, int(np.count_nonzero(grid.filled)) - 1, 1)
        _check_quotes(source.name, grid)
    return grid


def _head(name: str, stream: io.TextIOWrapper, separator: str, most_rows: int | None) -> tuple[list[list[str]], bool]:
    """The first rows, and whether more follow."""
    rows: list[list[str]] = []
    cells, one_column = 0, separator == NO_SEPARATOR
    sentences: dict[int, str] = {}

    def lines() -> Iterator[str]:
        started = -1
        for line in _lines(stream, one_column and not most_rows):
            if started < len(rows) and reads_as_sentence(line, separator):
                sentences[len(rows)] = line
            started = len(rows)  # a further line before the row is complete lies within a quoted cell
            yield line

    try:
        for row in csv.reader(lines(), delimiter=separator, skipinitialspace=True):
            if row == [_END]:
                rejoin_sentences(rows, sentences, is_whole=True)
                return rows, False
            if len(row) > MAX_COLUMNS:
                row = row[: max((place + 1 for place, cell in enumerate(row) if cell), default=0)]
                check_shape(name, 0, len(row))
            rows.append(row)
            cells += len(row)
            enough = cells >= HEAD_CELLS and len(rows) >= HEAD_ROWS and not one_column
            if len(rows) >= most_rows if most_rows else enough:
                rejoin_sentences(rows, sentences, is_whole=False)
                return rows, True
    except csv.Error:
        rows.append([])
    if most_rows:
        return rows, False
    raise _open_quote(name, len(rows))


def _lines(stream: io.TextIOWrapper, one_column: bool) -> Iterator[str]:
    first = stream.readline().lstrip("\ufeff")
    if not SEPARATOR_LINE.fullmatch(first):  # a spreadsheet does not show that line, or count it
        yield first
    for line in iter(stream.readline, ""):
        # In a file with one column, "" is how a patient without a result is written.
        yield "NA" if one_column and line.strip() == '""' else line
    yield _END


def _last_fields(data: bytes, separator: str) -> int:
    line = re.split(r"[\r\n]", data[-65536:].decode("latin-1").replace("\x00", ""))[-1]
    return len(next(csv.reader([line], delimiter=separator)))


def _open_quote(name: str, row: int) -> InputError:
    return InputError(
        f"{name}: a quotation mark in row {row} is not closed, so the rows after it run together. "
        "Remove it, or export the file again if it was cut short."
    )


def _check_quotes(name: str, grid: CellGrid) -> None:
    """Two stray quotation marks make one cell of all the rows between them."""
    gaps = int(np.median(grid.field_counts)) - 1
    for column in grid.columns if gaps > 1 else ():
        swallowed = [
            "\n" in text
            and (
                text.count(grid.separator) == gaps * text.count("\n") > 3
                or sum(line.count(grid.separator) == gaps for line in text.split("\n")) > 2
            )
            for text in column.texts
        ]
        if any(swallowed):
            raise _open_quote(name, int(column.holding(swallowed)[0]) + 1)


def _check_is_table(name: str, start: str) -> None:
    if _NOT_A_TABLE.match(start):
        raise InputError(
            f"{name} is not a table but a web page, XML or JSON. If a spreadsheet opens it, save it as xlsx or CSV."
        )
    if len(re.findall(r"[\x01-\x08\x0e-\x19]", start[:4096])) > 0.01 * len(start[:4096]):
        raise InputError(f"{name} is not a table. Choose a CSV, Excel, OpenDocument, SPSS or Stata file.")


def _check_size(source: Source) -> None:
    """Hold the file to the limits on its bytes alone, before any memory goes into text."""
    data = source.data
    if len(data) < MAX_ROWS:
        return
    start = data[:_START].decode("latin-1").replace("\x00", "").replace("\r", "\n")
    separator = separator_of(start)
    lines = [line for line in start.split("\n", 400)[:400] if line]
    widths = [re.sub(r'"[^"]*"', "", line).rstrip(separator).count(separator) + 1 for line in lines]
    width = int(np.median(widths or [1]))
    check_shape(source.name, 0, width)
    most = min(MAX_ROWS, MAX_CELLS // width)
    line_end = ord("\n" if b"\n" in data[:_START] else "\r")
    blocks = [np.frombuffer(data, np.uint8, min(_BLOCK, len(data) - at), at) for at in range(0, len(data), _BLOCK)]
    if sum(np.count_nonzero(block == line_end) for block in blocks) <= most + 1:
        return
    rows, quotes = -1, 0
    for block in blocks:
        ends, decimal_mark = np.flatnonzero(block == line_end), np.flatnonzero(block == ord('"'))
        ends = ends[(quotes + np.searchsorted(decimal_mark, ends)) % 2 == 0]
        quotes += len(decimal_mark)
        rows += int(np.count_nonzero(np.diff(ends, prepend=-3) > 1 + (block[ends - 1] == ord("\r"))))
        check_shape(source.name, rows, width)
