"""A text export of any length, read a piece at a time and only in the columns that are wanted."""

import csv
import gzip
import io
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO, TextIO, TypeVar, cast

import numpy as np
import pandas as pd

from engine.model.messages import InputError, Progress
from engine.reading.formats.dialect import SEPARATOR_LINE, codec_of, refusing_other_text
from engine.reading.grid import PADDING

Item = TypeVar("Item")

MAX_RESULTS = 25_000_000
PIECE = 200_000  # rows
_GZIP = b"\x1f\x8b"
_FORECAST_MARGIN = 1.05  # the first rows foretell a file's length only roughly


@contextmanager
def opened(path: Path) -> Iterator[tuple[BinaryIO, BinaryIO]]:
    """The file's content, unpacked if it is gzipped, and the file itself."""
    try:
        with path.open("rb") as file:
            packed = file.peek(2).startswith(_GZIP)
            yield cast(BinaryIO, gzip.GzipFile(fileobj=file)) if packed else file, file
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise InputError(f"{path.name} is damaged, or was cut short. Export or copy it again.") from None
    except FileNotFoundError:
        raise InputError(f"There is no file {path}. Check its name and folder.") from None
    except OSError as error:
        raise InputError(
            f"{path.name} cannot be opened: {error.strerror}. Close it in other programs, and check that it is a file "
            "that you may read."
        ) from None


def records(stream: TextIO, separator: str) -> Iterator[list[str]]:
    """The rows as a spreadsheet numbers them. The stream is left just after the last one that is taken."""
    first = stream.readline().lstrip("\ufeff")
    lines = chain([] if SEPARATOR_LINE.fullmatch(first) else [first], iter(stream.readline, ""))
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _read_ahead(items: Iterator[Item]) -> Iterator[Item]:
    """pandas splits the next piece on the other core, while the caller works on this one."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


class _Headed(io.TextIOBase):
    """The rest of a stream, under a made-up header that fixes the number of columns."""

    def __init__(self, header: str, stream: TextIO) -> None:
        self._header, self._stream = header, stream

    def read(self, size: int | None = -1) -> str:
        header, self._header = self._header, ""
        return header + self._stream.read(size or -1).replace("\x00", " ")


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str
    separator: str
    header_row: int
    width: int

    def pieces(self, places: Sequence[int], progress: Progress) -> Iterator[list[np.ndarray]]:
        """For each piece of the file, the texts in the columns at these places."""
        name, rows = self.path.name, 0
        try:
            with refusing_other_text(name, self.encoding), opened(self.path) as (content, file):
                size = self.path.stat().st_size
                frames = self._frames(io.TextIOWrapper(content, codec_of(self.encoding)), places)
                for piece, done in _read_ahead((frame, file.tell() / size) for frame in frames):
                    self._check_width(piece[str(self.width)].to_numpy(), rows)
                    rows += len(piece)
                    if rows > MAX_RESULTS or rows / done > _FORECAST_MARGIN * MAX_RESULTS:
                        raise InputError(
                            f"{name} has about {round(rows / done, -5):,.0f} rows, and the limit is {MAX_RESULTS:,}. "
                            "Export a shorter period, or fewer tests."
                        )
                    progress(f"Reading {name}", done)
                    yield [piece[str(place)].to_numpy() for place in places]
        except (pd.errors.ParserError, csv.Error) as error:
            if "memory" in str(error):
                raise MemoryError from None
            raise InputError(
                f"{name}: a quotation mark after row {self.header_row + rows} is not closed. "
                "Remove it, or export the file again if it was cut short."
            ) from None

    def _frames(self, stream: TextIO, places: Sequence[int]) -> Iterator[pd.DataFrame]:
        list(islice(records(stream, self.separator), self.header_row))
        # One column more than the header has, to catch a row whose cells have slipped.
        header = self.separator.join(map(str, range(self.width + 1))) + "\n"
        yield from pd.read_csv(
            _Headed(header, stream),
            sep=self.separator,
            usecols=[str(place) for place in {*places, self.width}],
            index_col=False,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
            chunksize=PIECE,
        )

    def _check_width(self, beyond: np.ndarray, rows_before: int) -> None:
        for position in np.flatnonzero(beyond != ""):
            if beyond[position].strip(PADDING):
                raise InputError(
                    f"{self.path.name}, row {self.header_row + rows_before + position + 1} has more cells than there "
                    "are column names. Put any cell that holds the separator in quotation marks, or export it again."
                )
