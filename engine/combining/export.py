"""One of the hospital's files: its first rows at once, and whole columns when they are asked for."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from engine.combining.texts import BLANK, Texts, TextsBuilder
from engine.combining.times import TimesBuilder, WrittenTimes, share_of_dates, split_times
from engine.expressions.formula import condition, truth
from engine.expressions.syntax import Call, Name, Node, Text, names_in, parse
from engine.model.arrays import Flags, Ints
from engine.model.messages import InputError, Notice, Progress, no_progress
from engine.model.table import Column, ColumnChoice, ReadOptions, Table, name_key
from engine.reading.chunks import SAMPLE_ROWS, LongFile
from engine.reading.grid import Cells
from engine.reading.table import AS_FOUND, Sheet
from engine.reading.values.columns import read_column
from engine.reading.values.numbers import AmbiguousMark, DecimalMark
from engine.reading.values.parsed import Parsed, parse_column

_TIMES_SEEN = 300  # cells, by which a column of times is known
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
        first_rows = _first_rows(sheet)
        self.sample = _sample(first_rows, options)
        self.head = {name: _as_texts(cells) for name, cells in first_rows.body.columns.items()}  # as written

    @cached_property
    def dates(self) -> tuple[str, ...]:
        """The columns whose first rows hold dates."""
        named = {column.name for column in self.sample.columns if column.not_a_test == "date"}
        return tuple(name for name in self.names if name in named or share_of_dates(self.head_times(name)) > 0.7)

    def head_times(self, name: str) -> WrittenTimes:
        """A column's first cells, cut into days and times of day."""
        column = self.head[self.spelling(name)]
        return split_times(column.take(np.flatnonzero(column.codes != BLANK)[:_TIMES_SEEN]))

    @property
    def loaded(self) -> tuple[str, ...]:
        return tuple(self._texts)

    def spelling(self, name: str, flag: str = "") -> str:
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
        plain = {name: TextsBuilder() for name in map(self.spelling, filter(None, texts)) if name not in self._texts}
        timed = {name: TimesBuilder() for name in map(self.spelling, filter(None, times)) if name not in self._times}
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
        return self._texts[self.spelling(name)]

    def times(self, name: str) -> WrittenTimes:
        self.load([], [name])
        return self._times[self.spelling(name)]

    def columns_in(self, text: str, flag: str) -> list[str]:
        """The columns that a condition reads."""
        return (
            list(dict.fromkeys(self.spelling(name.column, flag) for name in names_in(_parsed(text, flag))))
            if text
            else []
        )

    def rows_meeting(self, text: str, flag: str, any_value: bool) -> Flags:
        """Which rows meet the condition. With `any_value` it may name a value that no row has."""
        names = self.columns_in(text, flag)
        self.load(names)
        values = {name: list[str]() for name in names}
        for name, value in _compared_values(_parsed(text, flag)):
            values[self.spelling(name)].append(value)
        columns = {name: self._for_condition(name, values[name], any_value) for name in names}
        try:
            return truth(condition(text, columns), columns) == 1
        except InputError as error:
            raise InputError(f"{self.name}: {error}", flag) from None

    def _for_condition(self, name: str, values: list[str], any_value: bool) -> Column:
        """A column that is compared with a text is read as written, and its blank is a value like any other."""
        cells = self.texts(name)
        if not values:
            parsed = parse_column(cells.cells(), ColumnChoice(name))
            if parsed.where(lambda token: token.kind == "number").any():
                rows = self.rows(np.arange(len(cells)))
                return read_column(parsed, ColumnChoice(name, "number"), self.decimal_mark([parsed]), rows)[0]
        levels = {name_key(text): text for text in (*cells.texts, "", *(values if any_value else ()))}
        places = {key: place for place, key in enumerate(levels)}
        positions = cells.spread([places[name_key(text)] for text in cells.texts], places[""], float)
        return Column(name=name, kind="category", levels=tuple(levels.values()), values=positions)

    def decimal_mark(self, evidence: Iterable[Parsed]) -> DecimalMark:
        return DecimalMark(self.name, self.options.decimal_mark, self.separator, evidence)


@dataclass(frozen=True)
class Exports:
    """The files of one table."""

    results: Export
    joins: tuple[Export, ...] = ()  # one for each of the recipe's
    names: Export | None = None
    diagnoses: Export | None = None
    recognised: tuple[str, ...] = ()  # columns that nobody named or saw proposed, of which the user is told

    @property
    def paths(self) -> set[Path]:
        return {export.path for export in (self.results, *self.joins, self.names, self.diagnoses) if export}


def beside(options: ReadOptions, sheet: str | None = None) -> ReadOptions:
    """Those options of the results that hold for the other files too."""
    return ReadOptions(sheet=sheet, encoding=options.encoding, decimal_mark=options.decimal_mark)


def _parsed(text: str, flag: str) -> Node:
    try:
        return parse(text)
    except InputError as error:
        raise InputError(f"The condition “{text.strip()}”: {error}", flag) from None


def _compared_values(node: Node) -> Iterator[tuple[str, str]]:
    """Each column that is compared with a text, and that text."""
    match node:
        case Call(_, (Name(name), Text(value)) | (Text(value), Name(name))):
            yield name, value
        case Call(_, arguments):
            for argument in arguments:
                yield from _compared_values(argument)


def _first_rows(sheet: Sheet) -> Sheet:
    kept = np.arange(len(sheet.body.rows)) < SAMPLE_ROWS
    moved_to = np.cumsum(kept, dtype=np.int32) - 1
    columns = {name: cells.keep(kept, moved_to) for name, cells in sheet.body.columns.items()}
    return replace(sheet, body=replace(sheet.body, columns=columns, rows=sheet.body.rows[kept]))


def _sample(sheet: Sheet, options: ReadOptions) -> Table:
    body = sheet.body

    def reader(cells: Parsed, choice: ColumnChoice, decimal_mark: DecimalMark) -> tuple[Column, list[Notice]]:
        try:
            return read_column(cells, choice, decimal_mark, body.rows)
        except AmbiguousMark:  # the whole file may yet settle it
            return read_column(cells, replace(choice, kind="text"), decimal_mark, body.rows)

    return sheet.table(options, reader, no_progress)


def _as_texts(cells: Cells) -> Texts:
    written = cells.as_text()
    codes = np.full(len(cells), BLANK, dtype=np.int32)
    codes[written.at] = written.codes
    # A stored 1.234 must not be mistaken for a thousand.
    numbers = [text + "0" * bool(_THREE_DECIMALS.fullmatch(text)) for text in written.texts[len(cells.texts) :]]
    return Texts(codes, [*cells.texts, *numbers])
