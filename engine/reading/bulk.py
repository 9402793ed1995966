"""The long remainder of a text file, read by pandas a piece at a time."""

import io
import re
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any, cast

import numpy as np

from engine.model.messages import InputError, Progress
from engine.model.table import Source
from engine.reading.cells import parse_cell
from engine.reading.grid import CellsBuilder
from engine.reading.ids import is_id_name
from engine.reading.limits import MAX_CELLS

_PIECE_CELLS = 1_000_000
_BLANKS = ["", "NA", "N/A", "NaN", "nan", "NULL", "#N/A", "?", "."]
_NO_MARK = "\x02"  # under which pandas leaves every fraction as text, for the whole file to decide


class _Remainder(io.TextIOBase):
    """The rest of the stream under a made-up header, which fixes the number of columns."""

    def __init__(self, stream: io.TextIOWrapper, header: str) -> None:
        self._stream, self._header = stream, header

    def read(self, size: int | None = -1, /) -> str:
        header, self._header = self._header, ""
        return header + self._stream.read(size).replace("\x00", " ")


def read_bulk(
    source: Source,
    stream: io.TextIOWrapper,
    separator: str,
    head: list[list[str]],
    builders: list[CellsBuilder],
    stated_mark: str | None,
    progress: Progress,
) -> None:
    """Add the remaining rows to the builders, which hold the head."""
    import pandas as pd

    # One column more than any row so far, to catch a row with too many cells.
    builders.append(CellsBuilder())
    builders[-1].add_numbers(np.full(len(head), np.nan))
    columns = list(zip_longest(*head, fillvalue=""))
    mark = stated_mark or _mark(columns, separator)
    mark = _NO_MARK if mark == separator else mark
    plain = [_is_plain(cells, mark) for cells in columns] + [True]
    names = [str(place) for place in range(len(builders))]
    try:
        with pd.read_csv(
            _Remainder(stream, separator.join(names) + "\n"),
            sep=separator,
            decimal=mark,
            usecols=names,
            index_col=False,
            dtype={name: object for name, is_plain in zip(names, plain, strict=True) if not is_plain},
            na_values={name: _BLANKS if is_plain else [] for name, is_plain in zip(names, plain, strict=True)},
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
            chunksize=max(_PIECE_CELLS // len(names), 1000),
        ) as pieces:
            for number, piece in enumerate(pieces):
                done = cast(io.BytesIO, stream.buffer).tell() / len(source.data)
                for builder, (_, cells) in zip(builders, piece.items(), strict=True):
                    if not number:
                        builder.reserve(min(int(1.2 * (len(head) + len(piece)) / done), MAX_CELLS // len(names)))
                    _add(builder, cells.to_numpy())
                progress("Reading the file", done)
    except pd.errors.ParserError as error:
        if "memory" in str(error):
            raise MemoryError from None
        opened = re.search(r"starting at row (\d+)", str(error))
        where = f"a quotation mark in row {len(head) + int(opened[1])} is not closed" if opened else "it is damaged"
        raise InputError(f"{source.name} cannot be read to its end: {where}. Export it again.") from None


def _add(builder: CellsBuilder, cells: np.ndarray[Any, Any]) -> None:
    import pandas as pd

    if cells.dtype.kind in "if" and not np.isinf(cells).any():
        builder.add_numbers(cells.astype(float, copy=False))
    else:
        codes, distinct = pd.factorize(cells)
        builder.add_coded(codes, [str(cell) for cell in distinct])


def _mark(columns: Sequence[Sequence[str]], separator: str) -> str:
    proved = {parse_cell(cell).mark for cells in columns for cell in set(cells[-100:])} - {""}
    if not proved and separator == ",":
        return "."
    return proved.pop() if len(proved) == 1 else _NO_MARK


def _is_plain(cells: Sequence[str], mark: str) -> bool:
    """Whether converting the column loses nothing, as it would with an id's leading zeros."""
    number = re.compile(rf"-?(?:0|[1-9]\d{{0,14}})(?:{re.escape(mark)}\d+)?(?:[eE][-+]?\d+)?")
    others = {cell for cell in set(cells) if not number.fullmatch(cell.strip())}
    if any(is_id_name(cell) or re.fullmatch(r"0\d+|\d{16,}", cell) for cell in others):
        return False
    other_mark = ",." if mark == _NO_MARK else ",.".replace(mark, "")
    if any(token.mark and token.mark in other_mark for token in map(parse_cell, others)):
        return False
    return len(others - set(_BLANKS)) <= 10 and len(others) < len(set(cells))
