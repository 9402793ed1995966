"""One value for each row of the table, out of a test's repeated results."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from engine.combining.results import UNDETECTED
from engine.combining.texts import BLANK, Texts
from engine.model.arrays import Flags, Floats, Ints
from engine.model.recipe import Take
from engine.model.table import BESIDE_ZERO, Column, number_text

_DIGITS = 12  # of a product or a difference; the rest is the noise of binary fractions


@dataclass(frozen=True, eq=False)
class Repeats:
    """A test's results that may enter the table."""

    column: Column
    rows: Ints  # of the table
    seconds: Floats
    sizes: Floats
    factors: Floats

    def keep(self, kept: Ints | Flags) -> Self:
        column = replace(self.column, values=self.column.values[kept])
        return type(self)(column, self.rows[kept], self.seconds[kept], self.sizes[kept], self.factors[kept])

    def in_order(self) -> Self:
        """By row and time, with ties as the file has them."""
        return self.keep(np.lexsort((self.seconds, self.rows)))

    def simultaneous(self) -> int:
        """Once in order: how many rows' second result has the time of their first."""
        is_first = np.diff(self.rows, prepend=-1) != 0
        return int(np.count_nonzero(is_first[:-1] & ~is_first[1:] & (np.diff(self.seconds) == 0)))


def taken(repeats: Repeats, take: Take, row_count: int) -> Texts:
    """`repeats` must be in order."""
    codes = np.full(row_count, BLANK, dtype=np.int32)
    if take in ("lowest", "highest"):
        sizes = repeats.sizes * repeats.factors
        repeats = repeats.keep(np.lexsort((sizes if take == "lowest" else -sizes, repeats.rows)))
    else:  # a result without a time has no place in the order, unless none of its row has one
        timed = ~np.isnan(repeats.seconds)
        repeats = repeats.keep(timed | (np.bincount(repeats.rows, timed, row_count) == 0)[repeats.rows])
    firsts = np.flatnonzero(np.diff(repeats.rows, prepend=-1))
    counts = np.diff(firsts, append=len(repeats.rows))
    at = firsts[counts > 1] + 1 if take in ("second", "change") else firsts + (counts - 1) * (take == "last")
    if take != "change":
        codes[repeats.rows[at]], texts = _written(repeats.keep(at))
    elif repeats.column.kind == "number":
        values = np.where(repeats.column.values == UNDETECTED, np.nan, repeats.column.values * repeats.factors)
        decimals = repeats.column.decimals if (repeats.factors == 1).all() else _DIGITS - 3
        codes[repeats.rows[at]], changes = pd.factorize(np.round(values[at] - values[at - 1], decimals))
        texts = [number_text(change) for change in changes]
    else:
        texts = []
    return Texts(codes, texts)


def _written(repeats: Repeats) -> tuple[Ints, list[str]]:
    codes, texts = np.empty(len(repeats.rows), dtype=np.int32), list[str]()
    for factor in np.unique(repeats.factors):
        alike = repeats.factors == factor
        own, values = pd.factorize(repeats.column.values[alike])
        codes[alike] = own + len(texts)
        texts += [_text(repeats.column, value, factor) for value in values.tolist()]
    return codes, texts


def _text(column: Column, value: float, factor: float) -> str:
    if value == UNDETECTED:
        return "not detected"
    is_plain = value == round(value, column.decimals) and abs(value) != BESIDE_ZERO
    text = number_text(value) if is_plain and column.kind == "number" else column.label(value)
    if factor == 1:
        return text
    bare = text.lstrip("<>")
    return text.removesuffix(bare) + number_text(float(f"{float(bare) * factor:.{_DIGITS}g}"))
