"""From a path to a file's content, within the limits on its size."""

import gzip
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from engine.model.messages import InputError
from engine.model.table import Source

# How large a table may be.

MAX_ROWS = 2_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 50_000_000
MAX_BYTES = 2 * 1024**3


def check_bytes(name: str, size: int) -> None:
    """Refuse a file of this name if its size is over the limit."""
    if size > MAX_BYTES:
        raise InputError(f"{name} holds more than the limit of 2 GB of data. Save only the rows and columns you need.")


def check_shape(name: str, rows: int, columns: int) -> None:
    """Refuse a table with too many rows, columns or cells. `rows` does not count the header."""
    for count, limit, what in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise InputError(
                f"{name} has more than the limit of {limit:,} {what}. Save only the rows and columns you need."
                + " If it has a row for each result, combine it instead." * (what != "columns")
            )


def out_of_memory(name: str) -> InputError:
    """The refusal of a file that does not fit in memory."""
    return InputError(f"{name} is too large for the free memory. Save only the rows and columns you need.")


# Opening a file, unpacked if it is gzipped.


def name_of(path: Path) -> str:
    """The file's name, without the surrogates that stand for what the locale cannot decode and no report can print."""
    return path.name.encode(errors="surrogateescape").decode(errors="replace")


@contextmanager
def opened(path: Path) -> Iterator[tuple[BinaryIO, BinaryIO]]:
    """The file's content, unpacked if it is gzipped, and the file itself. Any failure to read it is an InputError."""
    name = name_of(path)
    try:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Choose a file in it.")
        with path.open("rb") as file:
            yield cast(BinaryIO, gzip.GzipFile(fileobj=file)) if file.peek(2).startswith(b"\x1f\x8b") else file, file
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{name} is damaged or cut short, and cannot be unpacked. Copy or export it again.") from None
    except FileNotFoundError:
        raise InputError(f"There is no file {path}. Check its name and folder.") from None
    except PermissionError:
        raise InputError(
            f"{name} cannot be opened. Close it in other programs, and check that you may read it."
        ) from None
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror or 'it is not an ordinary file'}.") from None
    except MemoryError:
        raise out_of_memory(name) from None


def load_source(path: str | os.PathLike[str]) -> Source:
    """The name and the whole content of the file at this path."""
    name = name_of(Path(path))
    with opened(Path(path)) as (content, file):
        check_bytes(name, os.fstat(file.fileno()).st_size)
        if content is file:
            return Source(name, file.read())
        while content.read(1 << 20):  # measured first, so that a small file which unpacks to gigabytes takes no memory
            check_bytes(name, content.tell())
        size = content.tell()
        content.seek(0)
        return Source(name, content.read(size))
