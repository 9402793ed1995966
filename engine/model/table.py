"""A spreadsheet as it was read, and the choices that steer the reading."""

import hashlib
import re
from collections.abc import Collection
from dataclasses import dataclass, field, fields, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Literal, Self

import numpy as np

from engine.model.arrays import Floats, Ints
from engine.model.messages import InputError, Notice
from engine.model.options import option

Kind = Literal["number", "category", "text", "date", "empty"]
NotATest = Literal[
    "", "id", "constant", "empty", "date", "stray_cells", "free_text", "mixed_units", "redcap", "split", "personal"
]
# Which results are worse: "either" for both ends, and "any" if the middle may be.
Direction = Literal["higher", "lower", "either", "any"]

YES_NO = (("0", "no"), ("1", "yes"))  # the value names of a column that holds nothing else
BESIDE_ZERO = 1e-12  # stands for `>0`; any other such bound is the float next to it, which for 0 has 300 digits


@dataclass(frozen=True)
class Source:
    """A file's name, without its folder, and its content."""

    name: str
    data: bytes = field(repr=False)

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.data).hexdigest()


@dataclass(frozen=True)
class ColumnChoice:
    """The user's corrections to how one column is read."""

    name: str
    kind: Kind | None = None
    missing_codes: tuple[str, ...] = ()
    replacements: tuple[tuple[str, str], ...] = ()  # (cell, read as): merges categories, or makes ND a number
    order: tuple[str, ...] = ()
    keep_case: bool = False


def _with_missing_code(choices: tuple[ColumnChoice, ...], column: str, code: str) -> tuple[ColumnChoice, ...]:
    by_name = {choice.name: choice for choice in choices}
    choice = by_name.get(column, ColumnChoice(column))
    return tuple((by_name | {column: replace(choice, missing_codes=(*choice.missing_codes, code))}).values())


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. What is left as None is worked out from the file."""

    sheet: str | None = option(None, "--sheet NAME", "reading", "The sheet of a workbook.", since=1)
    header_row: int | None = option(
        None, "--header-row N", "reading", "The row of names, as the spreadsheet numbers it.", since=1
    )
    encoding: str | None = option(None, "--encoding NAME", "reading", "The encoding of a text file.", since=1)
    decimal_mark: Literal[".", ","] | None = option(
        None,
        "--decimal-mark MARK",
        "reading",
        "For cells such as 1,234 that could be either. It covers the price list too.",
        since=1,
    )
    columns: tuple[ColumnChoice, ...] = option(
        (),
        "--missing-code COLUMN VALUE",
        "reading",
        "For inspect and analyse: a value that means missing, in the outcome too.",
        since=1,
        add=_with_missing_code,
    )


@dataclass(frozen=True, kw_only=True)
class Measure:
    """What a column measures, without any patient's value. A protocol keeps this to read new patients alike."""

    name: str
    kind: Kind = "number"
    levels: tuple[str, ...] = ()
    ordered: bool = False
    scale: str = ""  # that the reader found the levels to lie on, which places a level never seen
    unit: str = ""
    decimals: int = 0  # the precision of the measurements, to which cut-offs are rounded
    missing_codes: tuple[str, ...] = ()
    replacements: tuple[tuple[str, str], ...] = ()
    formula: str = ""  # for a derived test
    inputs: tuple[str, ...] = ()  # the columns that the formula reads
    direction: Direction | None = None  # of a number, or of an ordered category's levels
    usual: tuple[float, float] | None = None  # where nearly all past results lay, rounded outwards
    middle: tuple[float, float] | None = None  # likewise, the middle half of those above zero
    caption: str = ""  # what the ward calls it
    value_names: tuple[tuple[str, str], ...] = ()  # (level or number, what the ward calls it)
    code: str = ""  # the laboratory's own

    @property
    def title(self) -> str:
        return self.caption or self.name

    @property
    def obtains(self) -> tuple[str, ...]:
        """The real columns behind it."""
        return self.inputs or (self.name,)


@dataclass(frozen=True, kw_only=True, eq=False)
class Column(Measure):
    """Values are numbers, days since 1970, or positions in `levels` for a category or a text. NaN is missing."""

    values: Floats = field(repr=False)
    not_a_test: NotATest = ""  # why the reader proposes to leave it out
    if_confirmed: Floats | None = field(default=None, repr=False)  # with its sentinels, and 0 for "ND"; None if alike

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    @cached_property
    def measure(self) -> Measure:
        return Measure(**{part.name: getattr(self, part.name) for part in fields(Measure)})

    @cached_property
    def missing(self) -> int:
        return int(np.isnan(self.values).sum())

    @property
    def range(self) -> tuple[float, float] | None:
        """The least and the greatest number or date."""
        if self.kind not in ("number", "date") or self.missing == len(self.values):
            return None
        return float(np.nanmin(self.values)), float(np.nanmax(self.values))

    def take(self, patients: Ints) -> Self:
        return replace(self, values=self.values[patients], if_confirmed=None)

    def label(self, value: float) -> str:
        """One value as the user knows it; empty if it is missing. A cell of `<14` is never shown as 14."""
        if np.isnan(value):
            return ""
        if self.kind == "date":
            return str(np.datetime64(int(np.floor(value)), "D"))
        if self.kind != "number":
            return self.levels[int(value)]
        bound = round(float(value), self.decimals)
        beside = value != bound and (np.nextafter(bound, value) == value or (not bound and abs(value) == BESIDE_ZERO))
        return f"{'<' if value < bound else '>'}{number_text(bound)}" if beside else number_text(value)

    def categories(self) -> tuple[Ints, tuple[str, ...]]:
        """Each row's position among the distinct values (-1 if missing), and their labels, whatever the kind."""
        known = ~np.isnan(self.values)
        codes = np.full(len(self.values), -1, dtype=np.int64)
        distinct, codes[known] = np.unique(self.values[known], return_inverse=True)
        return codes, tuple(self.label(value) for value in distinct)


@dataclass(frozen=True, eq=False)
class Table:
    """One sheet's patients."""

    name: str  # of the file
    sha256: str
    columns: tuple[Column, ...]
    rows: Ints = field(repr=False)  # each patient's row, as the spreadsheet numbers it
    options: ReadOptions = field(default_factory=ReadOptions)  # as used, with what was worked out filled in
    sheets: tuple[str, ...] = ()
    skipped: tuple[tuple[str, int], ...] = ()  # (reason, count) of the file's rows that hold no patient
    notices: tuple[Notice, ...] = ()

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    def find(self, name: str) -> Column | None:
        return None if (found := matching(name, self._by_name)) is None else self._by_name[found]

    def column(self, name: str) -> Column:
        if (column := self.find(name)) is None:
            nearest = suggest(name, [column.name for column in self.columns])
            raise column_lacking(f"{self.name} has no column “{name}”. {nearest}", name, self.options.encoding)
        return column


def column_lacking(message: str, name: str, encoding: str | None) -> InputError:
    """The refusal of a missing column, with a hint about the encoding where that may be to blame.

    A name beyond ASCII may be there after all, garbled by a wrong guess of the encoding.
    """
    if name.isascii() or not encoding or encoding.upper().startswith("UTF"):
        return InputError(message)
    return InputError(f"{message} The text was read as {encoding}; if that is wrong, choose another.", "--encoding")


def unguarded(text: str) -> str:
    """The text without the apostrophes by which spreadsheets and our CSV files keep it from running as a formula."""
    return re.sub(r"""(?:^|(?<=[;\s]))'(?=[\s"]*[-=+@－＝＋＠﹣﹦﹢﹫])""", "", text) if "'" in text else text


def name_key(name: str) -> str:
    """What two spellings of one name have in common."""
    return " ".join(unguarded(name).removeprefix("'").split()).casefold()


def matching(name: str, names: Collection[str]) -> str | None:
    """That name if it is among the names, or else the first that differs from it only in case or spacing."""
    key = name_key(name)
    return name if name in names else next((other for other in names if name_key(other) == key), None)


def suggest(name: str, names: list[str]) -> str:
    """A sentence that offers the nearest of the names, or lists the first few."""
    by_key = {name_key(other): other for other in names}
    if nearest := get_close_matches(name_key(name), by_key, n=1, cutoff=0.5):
        return f"Did you mean “{by_key[nearest[0]]}”?"
    return f"Choose from: {', '.join(names[:8])}{', …' if len(names) > 8 else '.'}"


def number_text(value: float) -> str:
    """The shortest plain digits that give this number back, or the bound that a `<` or `>` cell stood for."""
    digits = float(f"{value:.15g}")
    return np.format_float_positional(digits + 0.0, trim="-")
