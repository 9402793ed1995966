"""What the engine tells its caller: refusals, notices and progress."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

Severity = Literal["info", "warning"]


class InputError(Exception):
    """Bad or ambiguous input. The message names the file, row or column, and the cure."""

    def __init__(self, message: str, flag: str = "") -> None:
        super().__init__(message)
        self.flag = flag  # the command-line flag that settles it, which the window has no use for


class Cancelled(Exception):
    """Raised by a progress callable to stop the work."""


@dataclass(frozen=True)
class Notice:
    """Something that was changed, set aside or deserves a second look."""

    code: str
    severity: Severity
    summary: str  # never quotes a cell, so it may be printed in a report
    detail: str = ""  # may quote cells and row numbers, so it stays on the screen
    column: str = ""
    count: int = 0
    rows: tuple[int, ...] = ()  # the first rows concerned, as the spreadsheet numbers them
    cells: tuple[str, ...] = ()  # the distinct cells concerned, for a cure to act on

    @property
    def message(self) -> str:
        return f"{self.summary} {self.detail}".strip()


# Takes the name of the stage and the share done, from 0 to 1. Long work calls it several times a second.
Progress = Callable[[str, float], None]


def no_progress(stage: str, done: float) -> None:
    """The progress callable of a caller who does not watch."""


def part_of(progress: Progress, start: float, end: float, stage: str = "") -> Progress:
    """Map a task's own 0…1 onto its part of a larger one, under another name if one is given."""
    return lambda own_stage, done: progress(stage or own_stage, start + (end - start) * done)
