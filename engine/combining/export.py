"""One of the hospital's files: its first rows at once, and whole columns when they are asked for."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from engine.combining.texts import BLANK, Texts, TextsBuilder
from engine.combining.times import TimesBuilder, WrittenTimes, split_times
from engine.model.arrays import Ints
from engine.model.messages import InputError, Notice, Progress, no_progress
from engine.model.table import Column, ColumnChoice, ReadOptions, Table
from engine.reading.chunks import SAMPLE_ROWS, LongFile
from engine.reading.grid import Cells
from engine.reading.table import AS_FOUND, Sheet
from engine.reading.values.columns import read_column
from engine.reading.values.decimal_mark import AmbiguousMark, DecimalMark
from engine.reading.values.parsed import Parsed

_THREE_DECIMALS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


class Export:
    """The columns of a file, each fetched when it is first wanted."""

    def __init__(self, path: Path, options: ReadOptions = AS_FOUND, progress: Progress = no_progress) -> None:
        self.path, self.options = path, options
        self._file = LongFile(path, options, progress)
        sheet, self.encoding = self._file.sheet, self._file.encoding
        whole = {} if self._file.is_text else sheet.body.columns
        self._texts = {name: _as_texts(cells) for name, cells in whole.items()}
        self._times: dict[str, WrittenTimes] = {}
        self.name, self.separator = sheet.source.name, sheet.body.origin.separator
        self.names = tuple(sheet.body.columns)
        self.sample = _sample(sheet, options)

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
        return self._file.rows(positions)

    def load(self, texts: Iterable[str], times: Iterable[str] = (), progress: Progress = no_progress) -> None:
        """Fetch all these columns in one pass. Empty names are passed over."""
        plain = {name: TextsBuilder() for name in map(self.own, filter(None, texts)) if name not in self._texts}
        timed = {name: TimesBuilder() for name in map(self.own, filter(None, times)) if name not in self._times}
        for name in [name for name in timed if name in self._texts]:
            self._times[name] = split_times(self._texts[name])
            del timed[name]
        if not (plain or timed):
            return
        builders: list[TextsBuilder | TimesBuilder] = [*plain.values(), *timed.values()]
        for chunk in self._file.chunks([*plain, *timed], progress):
            for builder, cells in zip(builders, chunk, strict=True):
                builder.add(*cells)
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
