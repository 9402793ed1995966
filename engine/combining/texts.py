"""A long column in which each distinct text is held, and so interpreted, only once."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from engine.model.arrays import Flags, Ints
from engine.reading.grid import PADDING, Cells
from engine.reading.values.cells import parse_cell, tidy

BLANK = -1
_WHOLE = re.compile(r"(\d+)[.,]0{1,2}")


@dataclass(frozen=True, eq=False)
class Texts:
    codes: Ints  # positions in `texts`, or BLANK
    texts: Sequence[str]

    @classmethod
    def blank(cls, length: int) -> Self:
        return cls(np.full(length, BLANK, dtype=np.int32), [])

    def __len__(self) -> int:
        return len(self.codes)

    def at(self, position: int) -> str:
        code = self.codes[position]
        return "" if code == BLANK else self.texts[code]

    def spread(self, by_text: Sequence[object] | np.ndarray, blank: object, dtype: type) -> np.ndarray:
        """Every cell's value, given that of each text."""
        return np.append(np.asarray(by_text, dtype=dtype), np.array([blank], dtype=dtype))[self.codes]

    def mapped(self, reword: Callable[[str], str]) -> Self:
        """Texts that become equal are merged, and those that become empty are blank."""
        index: dict[str, int] = {}
        codes = [index.setdefault(text, len(index)) if text else BLANK for text in map(reword, self.texts)]
        return type(self)(self.spread(codes, BLANK, np.int32), list(index))

    def take(self, positions: Ints | Flags) -> Self:
        """These cells, with only the texts that they use. A position of BLANK gives a blank."""
        codes = self.codes[positions]
        if positions.dtype != bool:
            codes[positions == BLANK] = BLANK
        filled = codes != BLANK
        codes[filled], used = pd.factorize(codes[filled])
        return type(self)(codes, [self.texts[code] for code in used.tolist()])

    def paired(self, other: "Texts", join: Callable[[str, str], str]) -> Self:
        """Each cell joined with the other column's in its row. A blank is the empty text."""
        width = len(other.texts) + 1
        codes, pairs = pd.factorize((self.codes.astype(np.int64) + 1) * width + other.codes + 1)
        ours, theirs = ["", *self.texts], ["", *other.texts]
        return type(self)(codes, [join(ours[pair // width], theirs[pair % width]) for pair in pairs.tolist()]).mapped(
            str
        )

    def cells(self) -> Cells:
        """As the reader takes them."""
        at = np.flatnonzero(self.codes != BLANK)
        return Cells(np.full(len(self), np.nan), at, self.codes[at], self.texts)


class TextsBuilder:
    """Collects a column piece by piece."""

    def __init__(self) -> None:
        self._index: dict[str, int] = {}
        self._pieces: list[Ints] = [np.empty(0, dtype=np.int32)]

    def add(self, codes: Ints, texts: Sequence[str]) -> None:
        index = self._index
        places = [index.setdefault(text, len(index)) for text in texts]
        self._pieces.append(Texts(codes, texts).spread(places, BLANK, np.int32))

    def finish(self) -> Texts:
        return Texts(np.concatenate(self._pieces), list(self._index)).mapped(lambda text: text.strip(PADDING))


def as_code(text: str) -> str:
    """The text without what spreadsheets and data frames add to a code, as in 123.0 and ="0123"."""
    if text.isalnum():
        return text
    if text.startswith('="') and text.endswith('"'):
        text = text[2:-1]
    return whole[1] if (whole := _WHOLE.fullmatch(text)) else tidy(text)


def as_id(text: str) -> str:
    """The text as a code, or nothing if it stands for a blank. NULL is no id, whereas the test NA is sodium."""
    return "" if not text[-1].isdigit() and parse_cell(text).kind in ("missing", "dash") else as_code(text)


def first_positions(groups: Ints, count: int) -> Ints:
    """Where each of the groups 0 to `count` - 1 first occurs, or BLANK."""
    first = np.full(count + 1, len(groups))  # the last is for the blanks
    np.minimum.at(first, groups, np.arange(len(groups)))
    return np.where(first == len(groups), BLANK, first)[:-1]
