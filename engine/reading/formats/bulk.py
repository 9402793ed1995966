"""The long remainder of a text file, read by pandas two pieces at a time."""

import io
import re
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, zip_longest
from typing import TYPE_CHECKING, cast

import numpy as np

from engine.model.messages import InputError, Progress
from engine.model.table import Source
from engine.reading.grid import CellsBuilder
from engine.reading.limits import MAX_CELLS
from engine.reading.values.cells import parse_cell
from engine.reading.values.ids import is_id_name

if TYPE_CHECKING:
    import pandas as pd

PIECE = 1 << 23  # characters
_LONGEST_CELL = 1 << 17  # likewise
_BLANKS = ["", "NA", "N/A", "NaN", "nan", "NULL", "#N/A", "?", "."]
_NO_MARK = "\x02"  # under which pandas leaves every fraction as text, for the whole file to decide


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
    header = separator.join(names) + "\n"  # made up, to fix the number of columns

    def parse(text: str) -> "pd.DataFrame":
        return pd.read_csv(
            io.BytesIO((header + text).encode()),
            sep=separator,
            decimal=mark,
            usecols=names,
            index_col=False,
            dtype={name: "category" for name, is_plain in zip(names, plain, strict=True) if not is_plain},
            na_values={name: _BLANKS if is_plain else [] for name, is_plain in zip(names, plain, strict=True)},
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=" " in text,  # which slows pandas by half
            low_memory=False,
        )

    rows = len(head)
    try:
        with ThreadPoolExecutor(2) as pool:
            position = cast(io.BytesIO, stream.buffer).tell
            started = ((pool.submit(parse, text), position() / len(source.data)) for text in _pieces(stream))
            waiting = deque(islice(started, 2))
            while waiting:
                parsing, done = waiting.popleft()
                waiting += islice(started, 1)
                piece = parsing.result()
                for builder, (_, cells) in zip(builders, piece.items(), strict=True):
                    if rows == len(head):
                        builder.reserve(min(int(1.2 * (rows + len(piece)) / done), MAX_CELLS // len(names)))
                    _add(builder, cells)
                rows += len(piece)
                progress("Reading the file", done)
    except pd.errors.ParserError as error:
        if "memory" in str(error):
            raise MemoryError from None
        opened = re.search(r"starting at row (\d+)", str(error))
        where = f"a quotation mark in row {rows + int(opened[1])} is not closed" if opened else "it is damaged"
        raise InputError(f"{source.name} cannot be read to its end: {where}. Export it again.") from None


def _pieces(stream: io.TextIOWrapper) -> Iterator[str]:
    """Whole rows. A quote that stays open for longer than any cell is a stray one, such as a mark for inches."""
    while text := stream.read(PIECE) + stream.readline():
        lines, quotes, added = [text], text.count('"') if '"' in text else 0, 0
        while quotes % 2 and added < _LONGEST_CELL and (line := stream.readline()):
            lines.append(line)
            quotes, added = quotes + line.count('"'), added + len(line)
        yield "".join(lines).replace("\x00", " ")


def _add(builder: CellsBuilder, cells: "pd.Series") -> None:
    if cells.dtype.kind in "if" and not np.isinf(numbers := cells.to_numpy()).any():
        builder.add_numbers(numbers)
    else:
        codes, distinct = cells.factorize()
        builder.add_coded(codes, [str(cell) for cell in distinct.tolist()])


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
