"""One of the hospital's files: its first rows at once, and whole columns when they are asked for."""

import codecs
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice, zip_longest
from pathlib import Path

import numpy as np
import pandas as pd

from engine.combining.streaming import TextFile, opened, records
from engine.combining.texts import BLANK, Texts, TextsBuilder
from engine.combining.times import TimesBuilder, WrittenTimes, split_times
from engine.model.arrays import Ints
from engine.model.messages import InputError, Notice, Progress, no_progress
from engine.model.table import Column, ColumnChoice, ReadOptions, Source, Table
from engine.reading.formats.dialect import codec_of, encoding_of, refusing_other_text
from engine.reading.formats.labelled import is_labelled
from engine.reading.formats.workbooks import is_workbook
from engine.reading.grid import PADDING, Cells
from engine.reading.source import load_source
from engine.reading.table import AS_FOUND, Sheet, open_sheet
from engine.reading.values.columns import read_column
from engine.reading.values.decimal_mark import AmbiguousMark, DecimalMark
from engine.reading.values.parsed import Parsed

SAMPLE_ROWS = 3_000
_HEAD_BYTES = 1 << 23  # from which the encoding is told
_THREE_DECIMALS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


class Export:
    """The reader finds the header and the dialect. A text file is then streamed, and any other is read whole."""

    def __init__(self, path: Path, options: ReadOptions = AS_FOUND, progress: Progress = no_progress) -> None:
        self.path, self.options = path, options
        self._texts: dict[str, Texts] = {}
        self._times: dict[str, WrittenTimes] = {}
        self._file: TextFile | None = None
        with opened(path) as (content, _):
            head = Source(path.name, content.read(_HEAD_BYTES))
        if is_workbook(head) or is_labelled(head):
            sheet = open_sheet(load_source(path), options, (), progress)
            self._texts = {name: _as_texts(cells) for name, cells in sheet.body.columns.items()}
        else:
            sheet = self._open_text(head)
        self.name, self.separator = sheet.source.name, sheet.body.origin.separator
        self.names = tuple(sheet.body.columns)
        self._rows = sheet.body.rows
        self.sample = _sample(sheet, options)

    def _open_text(self, head: Source) -> Sheet:
        encoding = self.options.encoding or encoding_of(replace(head, data=_whole_lines(head.data)))
        with refusing_other_text(head.name, encoding):
            text = codecs.getincrementaldecoder(codec_of(encoding))("replace").decode(head.data)
        start = _first_lines(text)
        as_utf8 = replace(self.options, encoding="UTF-8")
        sheet = open_sheet(replace(head, data=start.encode()), as_utf8, (), no_progress)
        body, separator = sheet.body, sheet.body.origin.separator
        rows = list(islice(records(io.StringIO(start), separator), body.header_row - 1, None))
        used = [at for at, cells in enumerate(zip_longest(*rows, fillvalue="")) if "".join(cells).strip(PADDING)]
        if len(used) != len(body.columns):
            raise InputError(f"{head.name} has rows that do not fit its column names. Export it again.", "--header-row")
        self._places = dict(zip(body.columns, used, strict=True))
        self._file = TextFile(self.path, encoding, separator, body.header_row, len(rows[0]))
        return sheet

    @property
    def encoding(self) -> str:
        """Empty unless it is a text file."""
        return self._file.encoding if self._file else ""

    @property
    def loaded(self) -> tuple[str, ...]:
        return tuple(self._texts)

    def own(self, name: str, flag: str = "") -> str:
        """The file's own spelling of a column's name."""
        try:
            return self.sample.column(name).name
        except InputError as error:
            raise InputError(str(error), flag) from None

    def has(self, *names: str) -> bool:
        return all(self.sample.find(name) is not None for name in names if name)

    def rows(self, positions: Ints) -> Ints:
        """As a spreadsheet numbers them."""
        return positions + self._file.header_row + 1 if self._file else self._rows[positions]

    def load(self, texts: Iterable[str], times: Iterable[str] = (), progress: Progress = no_progress) -> None:
        """Fetch all these columns in one pass. Empty names are passed over."""
        plain = {name: TextsBuilder() for name in map(self.own, filter(None, texts)) if name not in self._texts}
        timed = {name: TimesBuilder() for name in map(self.own, filter(None, times)) if name not in self._times}
        for name in [name for name in timed if name in self._texts]:
            self._times[name] = split_times(self._texts[name])
            del timed[name]
        if self._file is None or not (plain or timed):
            return
        builders: list[TextsBuilder | TimesBuilder] = [*plain.values(), *timed.values()]
        for piece in self._file.pieces([self._places[name] for name in (*plain, *timed)], progress):
            for builder, cells in zip(builders, piece, strict=True):
                codes, distinct = pd.factorize(cells)
                builder.add(codes, distinct.tolist())
        self._texts |= {name: builder.finish() for name, builder in plain.items()}
        self._times |= {name: builder.finish() for name, builder in timed.items()}

    def texts(self, name: str) -> Texts:
        self.load([name])
        return self._texts[self.own(name)]

    def times(self, name: str) -> WrittenTimes:
        self.load([], [name])
        return self._times[self.own(name)]

    def decimal_mark(self, evidence: Iterable[Parsed]) -> DecimalMark:
        return DecimalMark(self.name, self.options.decimal_mark, self.separator, evidence)


def beside(options: ReadOptions, sheet: str | None = None) -> ReadOptions:
    """Those options of the results that hold for the other files too."""
    return ReadOptions(sheet=sheet, encoding=options.encoding, decimal_mark=options.decimal_mark)


def _whole_lines(data: bytes) -> bytes:
    """Without the character that the cut may have halved."""
    if len(data) < _HEAD_BYTES:
        return data
    end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
    return data[: end + (end % 2 and data[end : end + 1] == b"\x00")]  # a line end in UTF-16 has two bytes


def _first_lines(text: str) -> str:
    lines: Sequence[str] = list(islice(io.StringIO(text, newline=None), SAMPLE_ROWS + 1))
    if len(lines) > SAMPLE_ROWS:  # end between two rows, and not within a quoted cell
        closed = np.flatnonzero(np.cumsum([line.count('"') for line in lines]) % 2 == 0)
        lines = lines[: closed[-1] + 1] if len(closed) and closed[-1] > SAMPLE_ROWS // 2 else lines
    return "".join(lines)


def _sample(sheet: Sheet, options: ReadOptions) -> Table:
    kept = np.arange(len(sheet.body.rows)) < SAMPLE_ROWS
    moved_to = np.cumsum(kept, dtype=np.int32) - 1
    columns = {name: cells.keep(kept, moved_to) for name, cells in sheet.body.columns.items()}
    body = replace(sheet.body, columns=columns, rows=sheet.body.rows[kept])

    def reader(cells: Parsed, choice: ColumnChoice, decimal_mark: DecimalMark) -> tuple[Column, list[Notice]]:
        try:
            return read_column(cells, choice, decimal_mark, body.rows)
        except AmbiguousMark:  # the whole file may yet settle it
            return read_column(cells, replace(choice, kind="text"), decimal_mark, body.rows)

    return replace(sheet, body=body).table(options, reader, no_progress)


def _as_texts(cells: Cells) -> Texts:
    written = cells.as_text()
    codes = np.full(len(cells), BLANK, dtype=np.int32)
    codes[written.at] = written.codes
    # A stored 1.234 must not be mistaken for a thousand.
    numbers = [text + "0" * bool(_THREE_DECIMALS.fullmatch(text)) for text in written.texts[len(cells.texts) :]]
    return Texts(codes, [*cells.texts, *numbers])
