"""Writing to the terminal: results on standard output, everything else on standard error."""

import errno
import json
import os
import re
import sys
import time
from collections.abc import Iterable, Sequence
from io import TextIOWrapper
from typing import Any, TextIO

from engine.model.messages import Answer, InputError, Question, group_questions
from engine.presentation.blocks import Block, Bullets, Grid, Text

SECONDS_BETWEEN_REPORTS = 2.0
CLOSED_PIPE = (errno.EPIPE, errno.EINVAL)  # the second is Windows'


def prepare_streams() -> None:
    """Set output to files and pipes to UTF-8. Windows would give them a code page that has no “−” or “≥”."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="backslashreplace")


def _write(text: str, stream: TextIO) -> None:
    """The work goes on though a reader, such as `head`, has had enough."""
    try:
        print(text, file=stream, flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # or Python would try again as it ends
        if stream is sys.stdout and error.errno not in CLOSED_PIPE:
            raise InputError(f"The output could not be written. {error.strerror}. Send it elsewhere.") from error


def tell(line: str) -> None:
    """Print a line to standard error."""
    _write(line, sys.stderr)


def tell_questions(questions: Sequence[Question]) -> None:
    """List every question, with its examples and the flag of each answer."""
    groups = group_questions(questions)
    for number, group in enumerate(groups, 1):
        tell(f"Question {number}. {group[0].heading or group[0].text}")
        for question in group:
            if question.heading:
                tell(f"  {question.text}")
            if question.examples:
                tell(f"    For example: {', '.join(f'“{example}”' for example in question.examples)}")
            for position, answer in enumerate(question.answers):
                tell(f"    {_as_typed(answer)}  ({'' if position else 'suggested: '}{answer.label})")
    flags = ", ".join(dict.fromkeys(answer.flag for question in questions for answer in question.answers))
    count = "1 question is" if len(groups) == 1 else f"{len(groups)} questions are"
    tell(f"triwise: {count} open. Run the command again with your answers ({flags}).")


def _as_typed(answer: Answer) -> str:
    """In double quotation marks where needed, since those work in every system's shell."""
    values = (
        value if re.fullmatch(r"[\w.:/-]+", value) else '"' + value.replace('"', '\\"') + '"' for value in answer.values
    )
    return " ".join((answer.flag, *values, answer.typed)).strip()


class ProgressLines:
    """Quiet during short runs."""

    def __init__(self) -> None:
        self._last = time.monotonic()

    def __call__(self, stage: str, done: float) -> None:
        if time.monotonic() - self._last >= SECONDS_BETWEEN_REPORTS:
            self._last = time.monotonic()
            tell(f"{done:4.0%} {stage}")


def print_json(record: dict[str, Any]) -> None:
    _write(json.dumps(record, allow_nan=False), sys.stdout)


def print_blocks(blocks: Iterable[Block]) -> None:
    """Print those of the blocks that are text; a terminal has no use for drawings."""
    for block in blocks:
        if isinstance(block, Text):
            _paragraph(block.text)
        elif isinstance(block, Bullets):
            items = (f"{f'{n}.' if block.numbered else '-'} {item}" for n, item in enumerate(block.items, 1))
            _paragraph(block.title, *items)
        elif isinstance(block, Grid):
            _paragraph(*filter(None, (block.title, *_aligned(block), block.note)))


def _paragraph(*lines: str) -> None:
    _write("\n".join(lines) + "\n", sys.stdout)


def _aligned(grid: Grid) -> list[str]:
    rows = [tuple(heading.label for heading in grid.headings), *grid.rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    formats = [f"{{:{'>' if h.numeric else '<'}{width}}}" for h, width in zip(grid.headings, widths, strict=True)]
    return ["  ".join(formats).format(*row).rstrip() for row in rows]
