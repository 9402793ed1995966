"""Splitting a text file into cells with pandas, two pieces at a time.

pandas does not say how many cells a row had, so each line is given a last cell of our own, whose place tells.
"""

import io
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple, TypeVar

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


Result = TypeVar("Result")


class Coded(NamedTuple):
    """Some cells of one column, with each distinct text held once."""

    codes: Ints  # for each cell, its position in `texts`
    texts: list[str]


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
        return pd.read_csv(
            io.BytesIO(lines),
            sep=self._separator,
            usecols=places,
            index_col=False,
            keep_default_na=False,
            skipinitialspace=self._separator + " " in text or "\n " in text or text[0] == " ",  # it halves the speed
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
