"""A sheet's cells as saved, with what a workbook says of them, before anything is known about headers or kinds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from engine.model.arrays import Flags, Floats, Ints
from engine.model.messages import Notice
from engine.model.table import number_text

# What a workbook says of a sheet's cells, besides their values. Rows and columns count from 0.


class Merged(NamedTuple):
    rows: range
    columns: range


@dataclass(eq=False)
class SheetMarks:
    merged: list[Merged] = field(default_factory=list)
    hidden_rows: list[range] = field(default_factory=list)
    hidden_columns: list[range] = field(default_factory=list)
    percentages: dict[int, list[int]] = field(default_factory=lambda: defaultdict(list))  # by column, the rows


# The cells.

PADDING = " \t\r\n\x00\x1a\xa0\u200b\u3000\ufeff"


@dataclass(frozen=True, eq=False)
class Cells:
    """One column. Each distinct text is held once, so it is parsed once however long the table."""

    numbers: Floats  # those that the file stores as numbers; NaN for a text or a blank
    at: Ints  # the positions of the text cells, ascending
    codes: Ints  # for each of those, its position in `texts`
    texts: Sequence[str]
    unit: str = ""  # that the file states outside the cells
    order: tuple[str, ...] = ()  # of the value labels, where the file declares them ordinal
    missing_codes: tuple[str, ...] = ()  # that the file declares, or labels with a word such as "unknown"

    def __len__(self) -> int:
        return len(self.numbers)

    @cached_property
    def counts(self) -> Ints:
        """How often each text occurs."""
        return np.bincount(self.codes, minlength=len(self.texts))

    @cached_property
    def stored(self) -> int:
        """How many cells are stored as numbers."""
        return len(self) - int(np.count_nonzero(np.isnan(self.numbers)))

    def filled(self) -> Flags:
        filled = ~np.isnan(self.numbers)
        filled[self.at] = True
        return filled

    def holding(self, chosen: Sequence[bool] | Flags) -> Ints:
        """The positions of the cells that hold one of the chosen texts."""
        flags = np.asarray(chosen, dtype=bool)
        return self.at[flags[self.codes]] if flags.any() else self.at[:0]

    def spread(self, values: Sequence[float] | Floats) -> Floats:
        """Every cell's value, given that of each text. Only the text cells' values may be written to afterwards."""
        if not len(self.at):
            return self.numbers
        if len(self.at) == len(self):
            return np.asarray(values, dtype=float)[self.codes]
        spread = self.numbers.copy()
        spread[self.at] = np.asarray(values, dtype=float)[self.codes]
        return spread

    def shown(self, positions: Ints) -> list[str]:
        """A few cells as text."""
        slots = np.searchsorted(self.at, positions.astype(self.at.dtype))
        return [
            self.texts[self.codes[slot]]
            if slot < len(self.at) and self.at[slot] == position
            else ("" if np.isnan(number) else number_text(number))
            for position, slot, number in zip(positions, slots, self.numbers[positions], strict=True)
        ]

    def keep(self, kept: Flags, moved_to: Ints) -> Self:
        """Only the kept rows. `moved_to` gives the new position of each."""
        stays = kept[self.at]
        first, count = int(kept.argmax()), int(moved_to[-1]) + 1
        unbroken = kept[first : first + count].all()  # as in most files, which then need no copy
        codes = self.codes[stays]
        used = np.bincount(codes, minlength=len(self.texts)) > 0
        return replace(
            self,
            numbers=self.numbers[first : first + count] if unbroken else self.numbers[kept],
            at=moved_to[self.at[stays]],
            codes=(np.cumsum(used, dtype=np.int32) - 1)[codes],
            texts=[text for text, is_used in zip(self.texts, used.tolist(), strict=True) if is_used],
        )

    def take(self, positions: Ints) -> Self:
        """The cells at these positions, which may repeat."""
        codes = np.full(len(self), -1, dtype=np.int32)
        codes[self.at] = self.codes
        codes = codes[positions]
        at = np.flatnonzero(codes >= 0).astype(np.int32)
        used, renumbered = np.unique(codes[at], return_inverse=True)
        texts = [self.texts[code] for code in used.tolist()]
        return replace(self, numbers=self.numbers[positions], at=at, codes=renumbered, texts=texts)

    def as_text(self) -> Self:
        """The same cells, with the stored numbers written out."""
        stored = np.flatnonzero(~np.isnan(self.numbers))
        if not len(stored):
            return self
        index = {text: code for code, text in enumerate(self.texts)}
        distinct, which = np.unique(self.numbers[stored], return_inverse=True)
        codes = np.full(len(self), -1, dtype=np.int32)
        codes[self.at] = self.codes
        codes[stored] = np.array([index.setdefault(number_text(number), len(index)) for number in distinct])[which]
        at = np.flatnonzero(codes >= 0)
        return replace(self, numbers=np.full(len(self), np.nan), at=at, codes=codes[at], texts=list(index))

    def reworded(self, texts: Sequence[str]) -> Self:
        """The same cells with these texts in place of `self.texts`. Equal ones merge, and empty ones are blank."""
        codes, builder = np.full(len(self), -1), CellsBuilder()
        codes[self.at] = self.codes
        builder.add_coded(codes, texts, self.numbers)
        cells = builder.finish()
        return replace(self, at=cells.at, codes=cells.codes, texts=cells.texts)


class CellsBuilder:
    """Collects a column piece by piece."""

    def __init__(self) -> None:
        self._index: dict[str, int] = {}
        self._numbers: Floats = np.empty(0)
        self._at: list[Ints] = [np.empty(0, dtype=np.int32)]
        self._codes: list[Ints] = [np.empty(0, dtype=np.int32)]
        self._length = 0

    def reserve(self, rows: int) -> None:
        """Make room at once, which spares a long column from being copied as it grows."""
        if rows > len(self._numbers):
            earlier, self._numbers = self._numbers, np.empty(rows)
            self._numbers[: self._length] = earlier[: self._length]

    def add_numbers(self, numbers: Floats) -> None:
        end = self._length + len(numbers)
        if end > len(self._numbers):
            self.reserve(max(end, 2 * self._length))
        self._numbers[self._length : end] = numbers
        self._length = end

    def add_coded(self, codes: Ints, texts: Sequence[str], numbers: Floats | None = None) -> None:
        """Cells given as positions in `texts`, or as -1 where they are blank or among the `numbers`."""
        index = self._index
        stripped = (text.strip(PADDING) for text in texts)
        known = np.array([*(index.setdefault(text, len(index)) if text else -1 for text in stripped), -1], np.int32)
        mapped = known[codes]
        at = np.flatnonzero(mapped >= 0).astype(np.int32)
        self._at.append(at + self._length)
        self._codes.append(mapped[at])
        self.add_numbers(np.full(len(codes), np.nan) if numbers is None else numbers)

    def add_texts(self, cells: Sequence[str], numbers: Floats | None = None) -> None:
        distinct = {text: code for code, text in enumerate(dict.fromkeys(cells))}
        self.add_coded(np.fromiter(map(distinct.__getitem__, cells), np.int32, len(cells)), list(distinct), numbers)

    def add_values(self, cells: Sequence[object]) -> None:
        """Cells as a workbook or a statistics file types them."""
        types = set(map(type, cells))
        if types <= {float, int}:
            numbers = np.array(cells, dtype=float)
            if not np.isinf(numbers).any():
                return self.add_numbers(numbers)
        if types == {str}:
            return self.add_texts(cells)  # type: ignore[arg-type]
        numbers = np.array([cell if type(cell) in (float, int) else np.nan for cell in cells], dtype=float)
        numbers[np.isinf(numbers)] = np.nan
        self.add_texts(["" if type(cell) in (float, int) else _written(cell) for cell in cells], numbers)

    def finish(self) -> Cells:
        numbers = self._numbers[: self._length]
        return Cells(numbers, np.concatenate(self._at), np.concatenate(self._codes), list(self._index))


def _written(cell: object) -> str:
    if isinstance(cell, bool):
        return "TRUE" if cell else "FALSE"
    if isinstance(cell, timedelta):
        return f"{number_text(round(cell / timedelta(hours=1), 4))} h"
    return "" if cell is None else str(cell)


def text_cells(texts: Sequence[str]) -> Cells:
    builder = CellsBuilder()
    builder.add_texts(texts)
    return builder.finish()


@dataclass(frozen=True, eq=False)
class CellGrid:
    """Columns of equal length. Position 0 is the spreadsheet's row 1."""

    columns: tuple[Cells, ...]
    sheet: str | None = None
    encoding: str | None = None
    separator: str = ""
    field_counts: Ints = field(default_factory=lambda: np.empty(0, dtype=np.int32))  # of a text file's rows
    ends_open: bool = False  # no line end follows a text file's last line
    named: bool = False  # the format itself puts the names in row 1
    marks: SheetMarks = field(default_factory=SheetMarks)
    notices: tuple[Notice, ...] = ()

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    @cached_property
    def filled(self) -> Ints:
        """How many cells of each row hold something."""
        filled = np.zeros(len(self), dtype=np.int16)
        for column in self.columns:
            filled += column.filled()
        return filled

    def shown(self, positions: Ints) -> list[tuple[str, ...]]:
        """A few rows as text."""
        return list(zip(*(column.shown(positions) for column in self.columns), strict=True))
