"""The record of unexpected errors. An error's message may quote a patient's value, so only its place is kept."""

import platform
import traceback
from datetime import datetime
from pathlib import Path

from engine.model.version import VERSION


def describe(error: BaseException) -> str:
    """The kind of each error in the chain, and the lines of code that led to it."""
    lines: list[str] = []
    seen: list[BaseException] = []
    cause: BaseException | None = error
    while cause is not None and cause not in seen:
        seen.append(cause)
        lines.append(f"{'Caused by ' if lines else ''}{type(cause).__module__}.{type(cause).__qualname__}")
        for frame, number in traceback.walk_tb(cause.__traceback__):
            lines.append(f"  {frame.f_globals.get('__name__', '?')}, line {number}, in {frame.f_code.co_name}")
        cause = cause.__cause__ or cause.__context__
    return "\n".join(lines)


def record(error: BaseException, log: Path) -> bool:
    """Add the error to the log, and say whether that was possible."""
    heading = f"{datetime.now():%Y-%m-%d %H:%M:%S}  Triwise {VERSION}, {platform.platform()}"
    try:
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("a", encoding="utf-8") as file:
            file.write(f"{heading}\n{describe(error)}\n\n")
    except OSError:
        return False
    return True
