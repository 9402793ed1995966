"""One of the hospital's files: its first rows at once, and whole columns when they are asked for."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from engine.combining.texts import BLANK, Texts, TextsBuilder
from engine.combining.times import (
    DAY,
    Times,
    TimesBuilder,
    WrittenTimes,
    possible_orders,
    read_times,
    share_of_dates,
    split_times,
)
from engine.expressions.formula import condition, truth
from engine.expressions.syntax import COMPARISONS, Call, Name, Node, Text, name_text, names_in, parse
from engine.model.arrays import Flags, Ints
from engine.model.messages import InputError, Notice, Progress, no_progress
from engine.model.recipe import Recipe, TimeFormat
from engine.model.table import Column, ColumnChoice, ReadOptions, Table, name_key
from engine.reading.chunks import SAMPLE_ROWS, LongFile
from engine.reading.grid import Cells
from engine.reading.table import AS_FOUND, Sheet
from engine.reading.values.cells import is_date
from engine.reading.values.columns import read_column
from engine.reading.values.numbers import AmbiguousMark, DecimalMark
from engine.reading.values.parsed import Parsed, parse_column

_TIMES_SEEN = 300  # cells, by which a column of times is known
_ISO_DATE = re.compile(r"\b\d{4}-\d\d?-\d\d?(?!\d)")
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

    def rows_meeting(self, text: str, flag: str, recipe: Recipe) -> Flags:
        """Which rows meet the condition. That of a settled recipe may name a value that no row has."""
        self.load(self.columns_in(text, flag))
        text, columns = self._with_dates(text, flag, recipe.time_format)
        tree = _parsed(text, flag)
        values = {self.spelling(name.column): list[str]() for name in names_in(tree) if name.column not in columns}
        for name, value in _compared_values(tree):
            values[self.spelling(name)].append(value)
        columns |= {name: self._for_condition(name, texts, recipe.is_settled) for name, texts in values.items()}
        try:
            return truth(condition(text, columns), columns) == 1
        except InputError as error:
            raise InputError(f"{self.name}: {error}", flag) from None

    def _with_dates(self, text: str, flag: str, order: TimeFormat | None) -> tuple[str, dict[str, Column]]:
        """The condition with its dates as days since 1970, and the columns that it then reads in their place.

        A comparison goes by whole days, unless every date in it has a time of day.
        """
        if bare := _ISO_DATE.search(re.sub(r'"[^"]*"|“[^”]*”|\[[^]]*]', "", text)):
            raise InputError(f'A date in a condition goes in double quotes, as in "{bare[0]}".', flag)
        changes: dict[tuple[int, int], str] = {}
        columns = {}
        for comparison in _comparisons(_parsed(text, flag)):
            names = [name for name in names_in(comparison) if self.spelling(name.column) in self.dates]
            typed = [side.value for side in comparison.arguments if isinstance(side, Text)]
            stated = [value for value in typed if _ISO_DATE.match(value) and is_date(value)]
            if names and typed != stated and comparison.function not in ("=", "<>"):
                raise InputError(f'Write the date “{typed[0]}” with its year first, as in "2024-12-31".', flag)
            if not names or len(names) + len(stated) < 2:
                continue
            times = {name: self._dated(name.column, order) for name in names}
            by_day = not all((*(read.has_clock for read in times.values()), *(":" in value for value in stated)))
            for name, read in times.items():
                key = f"{'day' if by_day else 'moment'} of column {self.names.index(self.spelling(name.column))}"
                columns[key] = Column(name=key, values=read.seconds // DAY if by_day else read.seconds / DAY)
                if changes.setdefault(name.span, name_text(key)) != name_text(key):
                    raise InputError("Give both ends of a span of dates a time of day, or neither.", flag)
            for side in (side for side in comparison.arguments if isinstance(side, Text)):
                seconds = read_times(split_times(Texts(np.zeros(1, np.int32), [side.value])), None).seconds.item()
                changes[side.span] = f"({seconds // DAY if by_day else seconds / DAY!r})"
        for (start, end), new in sorted(changes.items(), reverse=True):
            text = text[:start] + new + text[end:]
        return text, columns

    def _dated(self, name: str, order: TimeFormat | None) -> Times:
        written = self.times(name)
        if (orders := possible_orders(written.days.texts)) and order not in orders:
            if len(orders) > 1:
                raise InputError(
                    f"The dates in “{name}” can be read in more than one order. State it.", "--time-format"
                )
            order = orders[0]
        return read_times(written, order)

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


def _comparisons(node: Node) -> Iterator[Call]:
    if isinstance(node, Call) and node.function in COMPARISONS:
        yield node
    elif isinstance(node, Call):
        for argument in node.arguments:
            yield from _comparisons(argument)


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
