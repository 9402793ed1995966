"""CSV, TSV and TXT files."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import BinaryIO

import numpy as np

from engine.model.messages import InputError, Notice, Progress
from engine.model.table import ReadOptions, Source
from engine.reading.formats.dialect import (
    NO_SEPARATOR,
    SEPARATOR_LINE,
    codec_of,
    encoding_of,
    refusing_other_text,
    separator_of,
)
from engine.reading.formats.fields import Coded, Splitter, open_quote
from engine.reading.grid import CellGrid
from engine.reading.layout.title_lines import quote_footnotes, quote_titles
from engine.reading.limits import MAX_CELLS, MAX_ROWS, check_shape

HEAD = 1 << 18  # characters
HEAD_ROWS = 300  # at least, however wide the table
PIECE = 1 << 23
_LONGEST_CELL = 1 << 17
_START = 1 << 20
_NOT_A_TABLE = re.compile(r"\s*(\{\s*[\"\\]|\[\s*[\[{]|MIME-Version)", re.I)


def read_delimited(source: Source, options: ReadOptions, progress: Progress, most_rows: int | None = None) -> CellGrid:
    """The file's cells; with `most_rows`, a preview of its first rows, which is refused for nothing."""
    if most_rows is None:
        _check_size(source)
    encoding, content = options.encoding or encoding_of(source), io.BytesIO(source.data)
    with refusing_other_text(source.name, encoding):
        text = DelimitedText(source.name, content, encoding, is_preview=most_rows is not None)
        if most_rows is None:
            text.check_is_table()
        grid = text.grid(options.decimal_mark, len(source.data), progress, most_rows)
    if most_rows is None:
        check_shape(source.name, int(np.count_nonzero(grid.filled)) - 1, 1)
        _check_quotes(source.name, grid)
    is_stated = options.encoding or encoding.startswith("UTF")
    return replace(grid, notices=() if is_stated else (Notice("encoding", "info", {"encoding": encoding}),))


class DelimitedText:
    """A stream of bytes as pieces of whole rows, from which come either all its cells or chunks of some columns."""

    def __init__(self, name: str, content: BinaryIO, encoding: str, is_preview: bool = False) -> None:
        self._name, self._content, self._encoding = name, content, encoding
        # A preview shows what a wrong encoding does to the text, instead of refusing it.
        self._stream = io.TextIOWrapper(content, codec_of(encoding), "replace" if is_preview else "strict")
        self._start = self._stream.read(_START).lstrip("\ufeff")
        self._separator = separator_of(self._start)
        self._ends_open = False

    def check_is_table(self) -> None:
        name, start = self._name, self._start[:4096]
        if _NOT_A_TABLE.match(self._start):
            raise InputError(
                f"{name} is not a table but JSON or a web archive. If a spreadsheet opens it, save it as xlsx or CSV."
            )
        if start.count("\0") > 0.3 * len(start):
            raise InputError(
                f"{name} is not a table, or is UTF-16 that does not say so. Choose UTF-16LE.", "--encoding"
            )
        if len(re.findall(r"[\x01-\x08\x0e-\x19]", start)) > 0.01 * len(start):
            raise InputError(f"{name} is not a table. Choose a CSV, Excel, OpenDocument, SPSS or Stata file.")

    def grid(self, decimal_mark: str | None, size: int, progress: Progress, most_rows: int | None) -> CellGrid:
        """Every column of all rows, or of the first. `size` is that of the content, in bytes."""

        def pieces() -> Iterator[str]:
            for piece in self._pieces(most_rows):
                progress("Reading the file", self._content.tell() / max(size, 1))
                # In a file with one column, "" is how a patient without a result is written.
                yield re.sub(r'(?m)^""$', "NA", piece) if self._separator == NO_SEPARATOR else piece

        columns, counts = Splitter(self._name, self._separator, decimal_mark).split(pieces(), size)
        return CellGrid(
            columns, encoding=self._encoding, separator=self._separator, field_counts=counts, ends_open=self._ends_open
        )

    def chunks(self, places: Sequence[int]) -> Iterator[list[Coded]]:
        """For each piece, from row 1 on, the cells at these places as they are written."""
        return Splitter(self._name, self._separator, None).chunks(self._pieces(), places)

    def _pieces(self, most_rows: int | None = None) -> Iterator[str]:
        stream = self._stream
        stream.seek(0)
        first = stream.readline().lstrip("\ufeff")
        if SEPARATOR_LINE.fullmatch(first):  # a spreadsheet does not show that line, or count it
            first = ""
        head = first + "".join(islice(iter(stream.readline, ""), most_rows or HEAD_ROWS))
        text = quote_titles(_whole_rows(head + stream.read(0 if most_rows else HEAD), stream), self._separator)
        while not most_rows and (following := _whole_rows(stream.read(PIECE), stream)):
            if len(following) < _LONGEST_CELL < PIECE:  # so that no footnote is parted from the rows above it
                text += following
            else:
                yield text
                text = following
        self._ends_open = not text.endswith("\n")
        yield quote_footnotes(text + "\n" * self._ends_open, self._separator)


def _whole_rows(text: str, stream: io.TextIOWrapper) -> str:
    """A quote that stays open for longer than any cell is a stray one, such as a mark for inches."""
    lines, added = [text, stream.readline()], 0
    quotes = sum(line.count('"') for line in lines if '"' in line)
    while quotes % 2 and added < _LONGEST_CELL and (line := stream.readline()):
        lines.append(line)
        quotes, added = quotes + line.count('"'), added + len(line)
    return "".join(lines).replace("\x00", "")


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
            raise open_quote(name, int(column.holding(swallowed)[0]) + 1)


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
    blocks = [np.frombuffer(data, np.uint8, min(PIECE, len(data) - at), at) for at in range(0, len(data), PIECE)]
    if sum(np.count_nonzero(block == line_end) for block in blocks) <= most + 1:
        return
    rows, quotes = -1, 0
    for block in blocks:
        ends, marks = np.flatnonzero(block == line_end), np.flatnonzero(block == ord('"'))
        ends = ends[(quotes + np.searchsorted(marks, ends)) % 2 == 0]
        quotes += len(marks)
        rows += int(np.count_nonzero(np.diff(ends, prepend=-3) > 1 + (block[ends - 1] == ord("\r"))))
        check_shape(source.name, rows, width)
