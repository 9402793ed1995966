"""CSV, TSV and TXT files: their encoding, their separator and their cells."""

import codecs
import csv
import io
import locale
import os
import re
import sys
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from itertools import dropwhile, islice
from typing import TYPE_CHECKING, BinaryIO, NamedTuple, TypeVar

import numpy as np
from chardetng_py import EncodingDetector

from engine.model.arrays import Ints
from engine.model.messages import InputError, Notice, Progress
from engine.model.table import ReadOptions, Source
from engine.reading.grid import CellGrid, Cells, CellsBuilder
from engine.reading.layout.header import quote_footnotes, quote_titles
from engine.reading.source import MAX_CELLS, MAX_COLUMNS, MAX_ROWS, check_shape
from engine.reading.values.cells import is_number, parse_cell
from engine.reading.values.ids import is_id_name

# A text file's encoding and separator.

# Windows' code pages are supersets of the standards whose names people know them by.
_CODECS = {
    "UTF-8": "utf_8",
    "UTF-16": "utf_16",
    "UTF-16LE": "utf_16_le",
    "UTF-16BE": "utf_16_be",
    "Windows-1252": "cp1252",
    "Shift-JIS": "cp932",
    "GBK": "gb18030",
    "Big5": "cp950",
    "EUC-KR": "cp949",
}
_FAMILIAR = {"Shift_JIS": "Shift-JIS", "gb18030": "GBK"}  # for chardetng's names
ENCODINGS = (*_CODECS, "Windows-1250", "Windows-1251", "Windows-1253", "Windows-1254", "Mac-Roman")
_PIECE = 1 << 16

SEPARATORS = "\t;|,"
NO_SEPARATOR = "\x1f"  # of a file with one column
SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\n?', re.IGNORECASE)


def encoding_of(source: Source) -> str:
    """The encoding that chardetng guesses from the text and the computer's region. UTF-16 states itself."""
    if source.data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "UTF-16"
    detector = EncodingDetector()
    pieces = (source.data[start : start + _PIECE] for start in range(0, len(source.data), _PIECE))
    for piece in islice(dropwhile(bytes.isascii, pieces), 2):  # it reads only 5 MB a second
        detector.feed(piece, last=False)
    guess = detector.guess(tld=_region().lower().encode(), allow_utf8=True).replace("windows", "Windows")
    return _FAMILIAR.get(guess, guess)


def _region() -> str:
    """The two letters of the computer's country, or else Western Europe's, where `µmol/L` is not Central European."""
    name = os.environ.get("LC_ALL") or os.environ.get("LC_CTYPE") or os.environ.get("LANG") or ""
    if sys.platform == "win32" and not name:
        import ctypes

        name = locale.windows_locale.get(ctypes.windll.kernel32.GetUserDefaultLCID(), "")
    return country[1] if (country := re.search(r"_([A-Z]{2})\b", name)) else "FR"


def codec_of(encoding: str) -> str:
    """Python's codec for an encoding as a user names it. An unknown one is refused."""
    codec = next((codec for name, codec in _CODECS.items() if name.lower() == encoding.lower()), encoding)
    try:
        "a".encode(codec)
    except (LookupError, ValueError):
        raise InputError(
            f"“{encoding}” is not an encoding. Choose from: {', '.join(ENCODINGS)}.", "--encoding"
        ) from None
    return codecs.lookup(codec).name


@contextmanager
def refusing_other_text(name: str, encoding: str) -> Iterator[None]:
    """Turn a failure to decode the file of this name into a plain message."""
    try:
        yield
    except UnicodeError:
        raise InputError(
            f"{name} is not a table, or is not {encoding} text. Choose another encoding.", "--encoding"
        ) from None


def separator_of(start: str) -> str:
    """The separator under which the file's first lines look most like a table.

    csv.Sniffer is misled by titles above the header and by decimal commas.
    """
    lines = [line for line in islice(start.split("\n"), 200) if line.strip()]
    if lines and (stated := SEPARATOR_LINE.fullmatch(lines[0])) and stated[1] != '"':
        return stated[1]
    fits = {separator: _fit(lines, separator) for separator in SEPARATORS if separator in start}
    best = max(fits, key=lambda separator: fits[separator], default=NO_SEPARATOR)
    return best if fits.get(best) else NO_SEPARATOR


def _fit(lines: list[str], separator: str) -> float:
    try:
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error:  # a quote runs on for too long
        rows = [line.split(separator) for line in lines]
    split = [row for row in rows if len(row) > 1]
    if not split or (len(rows[0]) == 1 and len(split) < min(0.3 * len(rows), 3)):
        return 0.0
    if len(rows[0]) == 1 and all(is_number(separator.join(row)) for row in split):
        return 0.0  # one column of numbers with decimal commas
    width, alike = Counter(map(len, split)).most_common(1)[0]
    cells = [cell.strip() for row in split[:40] for cell in row[:40]]
    # Under the wrong separator, cells still hold the right one. A comma before a space is only punctuation.
    others = set(SEPARATORS) - {separator}
    clean = sum(others.isdisjoint(cell.replace(", ", "")) or is_number(cell) for cell in cells) / len(cells)
    return (len(split) + alike) / len(rows) * (1 + clean) * (1 - 0.1 / width)


# Splitting a text file into cells with pandas, two pieces at a time.
#
# pandas does not say how many cells a row had, so each line is given a last cell of our own, whose place tells.

if TYPE_CHECKING:
    import pandas as pd

_END = "\x1e"
_BLANKS = ["", "NA", "N/A", "NaN", "nan", "NULL", "#N/A", "?", "."]
_NO_MARK = "\x02"  # under which pandas leaves every fraction as text, for the whole file to decide


Result = TypeVar("Result")


class Coded(NamedTuple):
    """Some cells of one column, with each distinct text held once."""

    codes: Ints  # for each cell, its position in `texts`
    texts: list[str]


def open_quote(name: str, row: int) -> InputError:
    """The refusal of a file with an unclosed quotation mark in this row."""
    return InputError(
        f"{name}: a quotation mark in row {row} is not closed, so the rows after it run together. "
        "Remove it, or export the file again if it was cut short."
    )


class Splitter:
    """The first piece is kept as text. Later ones have the columns converted that it showed to hold plain numbers."""

    def __init__(self, name: str, separator: str, stated_mark: str | None) -> None:
        self._name, self._separator, self._stated_mark = name, separator, stated_mark
        self._builders: list[CellsBuilder] = []
        self._counts: list[Ints] = []
        self._rows = 0
        self._mark, self._plain = _NO_MARK, set[int]()

    def split(self, pieces: Iterator[str], size: int) -> tuple[tuple[Cells, ...], Ints]:
        """The columns, and each row's count of cells. A piece is whole lines; `size` is about that of them all."""
        with self._refusing_damage():
            self._add(*self._parse(head := next(pieces)))
            for piece, counts in _two_at_a_time(self._parse, self._after_head(pieces, size / len(head))):
                self._add(piece, counts)
        return tuple(builder.finish() for builder in self._builders), np.concatenate(self._counts)

    def chunks(self, pieces: Iterator[str], places: Sequence[int]) -> Iterator[list[Coded]]:
        """For each piece, the texts at these places. Nothing is kept, so the file may be of any length."""

        def pick(text: str) -> list[Coded]:
            piece = self._frame(text, sorted(set(places)), dtype=object, na_filter=False)
            return [self._coded(piece[str(place)]) for place in places]

        with self._refusing_damage():
            for chunk in _two_at_a_time(pick, pieces):
                self._rows += len(chunk[0].codes)
                yield chunk

    @contextmanager
    def _refusing_damage(self) -> Iterator[None]:
        import pandas as pd

        try:
            yield
        except pd.errors.ParserError as error:
            if opened := re.search(r"starting at row (\d+)", str(error)):
                raise open_quote(self._name, self._rows + int(opened[1])) from None
            if "memory" in str(error):
                raise MemoryError from None
            raise InputError(f"{self._name} cannot be read to its end: it is damaged. Export it again.") from None

    def _after_head(self, pieces: Iterator[str], growth: float) -> Iterator[str]:
        for number, text in enumerate(pieces):
            if not number:
                columns = [builder.finish().texts for builder in self._builders]
                mark = self._stated_mark or _mark(columns, self._separator)
                self._mark = _NO_MARK if mark == self._separator else mark
                self._plain = {place for place, texts in enumerate(columns) if _is_plain(texts, self._mark)}
                for builder in self._builders:
                    builder.reserve(min(int(1.2 * growth * len(self._counts[0])), MAX_CELLS // len(columns)))
            yield text

    def _frame(self, text: str, places: Sequence[int], **conversions: object) -> "pd.DataFrame":
        """The cells at these ascending places, in columns that are named after them."""
        import pandas as pd

        lines = f"{self._separator.join(map(str, range(places[-1] + 1)))}\n".encode()
        lines += text.encode().replace(b"\n", f"{self._separator}{_END}\n".encode())
        is_padded = " " in text and (self._separator + " " in text or "\n " in text or text[0] == " ")
        return pd.read_csv(
            io.BytesIO(lines),
            sep=self._separator,
            usecols=places,
            index_col=False,
            keep_default_na=False,
            skipinitialspace=is_padded,  # it halves the speed
            low_memory=False,
            **conversions,
        )

    def _coded(self, cells: "pd.Series") -> Coded:
        within = self._separator + _END  # at a line end in a quoted cell
        codes, texts = cells.factorize()
        return Coded(codes, ["" if text == _END else str(text).replace(within, "") for text in texts.tolist()])

    def _parse(self, text: str) -> tuple["pd.DataFrame", Ints]:
        plain = self._plain
        width = len(self._builders) or text.count(self._separator) // text.count("\n") + 4
        while True:
            places = range(min(width, MAX_COLUMNS) + 1)
            piece = self._frame(
                text,
                places,
                decimal=self._mark,
                dtype={place: object for place in places if place not in plain},  # as a category, 007 would become 7
                na_values=dict.fromkeys(plain, _BLANKS),
            )
            counts = np.zeros(len(piece), dtype=np.int32)
            for place, (_, cells) in reversed(list(enumerate(piece.items()))):
                if cells.dtype.kind not in "if":
                    counts[(cells == _END).to_numpy(bool) & (counts == 0)] = place
                if counts.all():
                    return piece, counts
            if width >= MAX_COLUMNS:  # a spreadsheet may end each row with thousands of separators
                check_shape(self._name, 0, MAX_COLUMNS + (piece.iloc[counts == 0, -1] != "").any())
                return piece, np.where(counts, counts, MAX_COLUMNS)
            width *= 2

    def _add(self, piece: "pd.DataFrame", counts: Ints) -> None:
        while len(self._builders) < counts.max():
            self._builders.append(CellsBuilder())
            self._builders[-1].add_numbers(np.full(self._rows, np.nan))
        self._counts.append(counts)
        self._rows += len(counts)
        for place, builder in enumerate(self._builders):
            if place >= piece.shape[1]:
                builder.add_numbers(np.full(len(piece), np.nan))
            elif (cells := piece.iloc[:, place]).dtype.kind in "if" and not np.isinf(cells.to_numpy()).any():
                builder.add_numbers(cells.to_numpy())
            else:
                builder.add_coded(*self._coded(cells))


def _two_at_a_time(parse: Callable[[str], Result], pieces: Iterator[str]) -> Iterator[Result]:
    with ThreadPoolExecutor(2) as pool:
        started = (pool.submit(parse, text) for text in pieces)
        waiting = deque(islice(started, 2))
        while waiting:
            waiting += islice(started, 1)
            yield waiting.popleft().result()


def _mark(columns: Sequence[Sequence[str]], separator: str) -> str:
    proved = {parse_cell(text).mark for texts in columns for text in texts[-100:]} - {""}
    if not proved and separator == ",":
        return "."
    return proved.pop() if len(proved) == 1 else _NO_MARK


def _is_plain(texts: Sequence[str], mark: str) -> bool:
    """Whether converting the column loses nothing, as it would with an id's leading zeros."""
    number = re.compile(rf"-?(?:0|[1-9]\d{{0,14}})(?:{re.escape(mark)}\d+)?(?:[eE][-+]?\d+)?")
    others = {text for text in texts if not number.fullmatch(text)}
    if any(is_id_name(text) or re.fullmatch(r"0\d+|\d{16,}", text) for text in others):
        return False
    other_mark = ",." if mark == _NO_MARK else ",.".replace(mark, "")
    if any(token.mark and token.mark in other_mark for token in map(parse_cell, others)):
        return False
    return len(others - set(_BLANKS)) <= 10 and len(others) < len(texts)


# CSV, TSV and TXT files.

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
