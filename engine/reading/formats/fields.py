"""Splitting a text file into cells with pandas, two pieces at a time.

pandas does not say how many cells a row had, so each line is given a last cell of our own, whose place tells.
"""

import io
import re
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from engine.model.arrays import Ints
from engine.model.messages import InputError
from engine.reading.grid import Cells, CellsBuilder
from engine.reading.limits import MAX_CELLS, MAX_COLUMNS, check_shape
from engine.reading.values.cells import parse_cell
from engine.reading.values.ids import is_id_name

if TYPE_CHECKING:
    import pandas as pd

_END = "\x1e"
_BLANKS = ["", "NA", "N/A", "NaN", "nan", "NULL", "#N/A", "?", "."]
_NO_MARK = "\x02"  # under which pandas leaves every fraction as text, for the whole file to decide


def open_quote(name: str, row: int) -> InputError:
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
        self._mark, self._plain = _NO_MARK, set[int]()

    def split(self, pieces: Iterator[str], size: int) -> tuple[tuple[Cells, ...], Ints]:
        """The columns, and each row's count of cells. A piece is whole lines; `size` is about that of them all."""
        import pandas as pd

        try:
            self._add(*self._parse(head := next(pieces)))
            with ThreadPoolExecutor(2) as pool:
                started = (pool.submit(self._parse, text) for text in self._after_head(pieces, size / len(head)))
                waiting = deque(islice(started, 2))
                while waiting:
                    waiting += islice(started, 1)
                    self._add(*waiting.popleft().result())
        except pd.errors.ParserError as error:
            if opened := re.search(r"starting at row (\d+)", str(error)):
                raise open_quote(self._name, sum(map(len, self._counts)) + int(opened[1])) from None
            if "memory" in str(error):
                raise MemoryError from None
            raise InputError(f"{self._name} cannot be read to its end: it is damaged. Export it again.") from None
        return tuple(builder.finish() for builder in self._builders), np.concatenate(self._counts)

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

    def _parse(self, text: str) -> tuple["pd.DataFrame", Ints]:
        import pandas as pd

        separator, plain = self._separator, self._plain
        width = len(self._builders) or text.count(separator) // text.count("\n") + 4
        while True:
            places = range(min(width, MAX_COLUMNS) + 1)
            lines = f"{separator.join(map(str, places))}\n".encode()
            lines += text.encode().replace(b"\n", f"{separator}{_END}\n".encode())
            piece = pd.read_csv(
                io.BytesIO(lines),
                sep=separator,
                decimal=self._mark,
                usecols=places,
                index_col=False,
                dtype={place: "category" if self._builders else object for place in places if place not in plain},
                na_values=dict.fromkeys(plain, _BLANKS),
                keep_default_na=False,
                skipinitialspace=" " in text,  # which slows pandas by half
                low_memory=False,
            )
            counts = np.zeros(len(piece), dtype=np.int32)
            for place, (_, cells) in enumerate(piece.items()):
                if cells.dtype.kind not in "if":
                    counts[(cells == _END).to_numpy(bool)] = place
            if counts.all():
                return piece, counts
            if width >= MAX_COLUMNS:  # a spreadsheet may end each row with thousands of separators
                check_shape(self._name, 0, MAX_COLUMNS + (piece.iloc[counts == 0, -1] != "").any())
                return piece, np.where(counts, counts, MAX_COLUMNS)
            width *= 2

    def _add(self, piece: "pd.DataFrame", counts: Ints) -> None:
        while len(self._builders) < counts.max():
            self._builders.append(CellsBuilder())
            self._builders[-1].add_numbers(np.full(sum(map(len, self._counts)), np.nan))
        self._counts.append(counts)
        within = self._separator + _END  # at a line end in a quoted cell
        for place, builder in enumerate(self._builders):
            if place >= piece.shape[1]:
                builder.add_numbers(np.full(len(piece), np.nan))
            elif (cells := piece.iloc[:, place]).dtype.kind in "if" and not np.isinf(cells.to_numpy()).any():
                builder.add_numbers(cells.to_numpy())
            else:
                codes, texts = cells.factorize()
                builder.add_coded(codes, ["" if t == _END else str(t).replace(within, "") for t in texts.tolist()])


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
