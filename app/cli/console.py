"""Writing to the terminal: results on standard output, everything else on standard error."""

import json
import os
import sys
import time
from collections.abc import Iterable
from typing import Any, TextIO

from engine.model.messages import Notice
from engine.presentation.blocks import Block, Bullets, Grid, Text

SECONDS_BETWEEN_REPORTS = 2.0


def silence(stream: TextIO) -> None:
    """For a stream whose reader, such as `head`, has had enough."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def tell(line: str) -> None:
    """The work goes on though nobody listens any more."""
    try:
        print(line, file=sys.stderr)
    except BrokenPipeError:
        silence(sys.stderr)


class ProgressLines:
    """Quiet during short runs."""

    def __init__(self) -> None:
        self._last = time.monotonic()

    def __call__(self, stage: str, done: float) -> None:
        if time.monotonic() - self._last >= SECONDS_BETWEEN_REPORTS:
            self._last = time.monotonic()
            tell(f"{done:4.0%} {stage}")


def print_notices(notices: Iterable[Notice]) -> None:
    for notice in notices:
        tell(f"{notice.severity}: {notice.message}")


def print_json(record: dict[str, Any]) -> None:
    print(json.dumps(record, allow_nan=False))


def print_blocks(blocks: Iterable[Block]) -> None:
    """Those that are text; a terminal has no use for drawings."""
    for block in blocks:
        if isinstance(block, Text):
            print(block.text, end="\n\n")
        elif isinstance(block, Bullets):
            items = (f"{f'{n}.' if block.numbered else '-'} {item}" for n, item in enumerate(block.items, 1))
            print(block.title, *items, sep="\n", end="\n\n")
        elif isinstance(block, Grid):
            print(*filter(None, (block.title, *_aligned(block), block.note)), sep="\n", end="\n\n")


def _aligned(grid: Grid) -> list[str]:
    rows = [tuple(heading.label for heading in grid.headings), *grid.rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    formats = [f"{{:{'>' if h.numeric else '<'}{width}}}" for h, width in zip(grid.headings, widths, strict=True)]
    return ["  ".join(formats).format(*row).rstrip() for row in rows]
