"""How large a table may be."""

from engine.model.messages import InputError

MAX_ROWS = 2_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 50_000_000
MAX_BYTES = 2 * 1024**3


def check_bytes(name: str, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{name} holds more than the limit of 2 GB of data. Save only the rows and columns you need.")


def check_shape(name: str, rows: int, columns: int) -> None:
    """`rows` does not count the header."""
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
    return InputError(f"{name} is too large for the free memory. Save only the rows and columns you need.")
