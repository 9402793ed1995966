"""Dates and durations, which SPSS and Stata store as numbers with a display format."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta

_SPSS_EPOCH, _STATA_EPOCH = datetime(1582, 10, 14), datetime(1960, 1, 1)


def _months(count: float) -> datetime:
    return datetime(_STATA_EPOCH.year + int(count // 12), int(count % 12) + 1, 1)


_FORMATS: dict[str, Callable[[float], datetime | timedelta]] = {
    r"[AEJS]?DATE|QYR|MOYR|WKYR|YMDHMS": lambda seconds: _SPSS_EPOCH + timedelta(seconds=round(seconds)),
    r"[DM]?TIME": lambda seconds: timedelta(seconds=seconds),
    r"%-?t[cC]": lambda milliseconds: _STATA_EPOCH + timedelta(seconds=milliseconds // 1000),
    r"%-?t?d": lambda days: _STATA_EPOCH + timedelta(days=days),
    r"%-?tw": lambda weeks: _months(weeks // 52 * 12) + timedelta(weeks=weeks % 52),
    r"%-?tm": _months,
    r"%-?tq": lambda quarters: _months(3 * quarters),
    r"%-?th": lambda halves: _months(6 * halves),
    r"%-?ty": lambda year: datetime(int(year), 1, 1),
}


def as_times(cells: list[object], display_format: str, kept: Callable[[float], bool]) -> list[object]:
    """A number that is to be `kept`, or that can be no date, stays a number."""
    convert = next((own for start, own in _FORMATS.items() if re.match(start, display_format)), None)
    if convert is None:
        return cells

    def converted(cell: object) -> object:
        try:
            return convert(cell) if isinstance(cell, int | float) and not kept(cell) else cell
        except (OverflowError, ValueError):
            return cell

    return list(map(converted, cells))
