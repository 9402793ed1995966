"""Dates as they are written in cells."""

import math
import re
from collections.abc import Sequence
from datetime import date

from engine.reading.values.cells import folded

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_TIME = r"(?:[t ,:]+(?P<hour>\d\d?):(?P<minute>\d\d)(?::\d\d(?:\.\d+)?)? ?(?P<half>[ap]m)? ?(?:z|utc|[-+][\d:]+)?)?"
_FORMS = [
    re.compile(form + _TIME)
    for form in (
        r"(?P<year>\d{4})[-/.年] ?(?P<month>\d\d?)[-/.月] ?(?P<day>\d\d?)日?",
        r"(?P<first>\d\d?)(?P<gap>[-/.]) ?(?P<second>\d\d?)(?P=gap) ?(?P<year>\d{4}|\d\d)",
        rf"(?P<day>\d\d?)[-. ]*{_MONTH}[-, ]*(?P<year>\d{{4}}|\d\d)",
        rf"{_MONTH} (?P<day>\d\d?),? (?P<year>\d{{4}})",
    )
]
_CONVERTED = re.compile(rf"\d\d?[-. ]+{_MONTH}|(?:{'|'.join(_MONTHS)})[-. ]+\d\d|\d\d?月\d\d?日|\d\d?:\d\d:00( [ap]m)?")
_EPOCH = date(1970, 1, 1).toordinal()


def parse_date(text: str, day_first: bool = True) -> float:
    """Days since 1970, or NaN."""
    text = folded(text).lower()
    match = next(filter(None, (form.fullmatch(text) for form in _FORMS)), None)
    if match is None:
        return math.nan
    parts = match.groupdict()
    day, month = parts.get("day") or parts["first"], parts.get("month") or parts["second"]
    if "first" in parts and not day_first:
        day, month = month, day
    year = int(parts["year"])
    if len(parts["year"]) == 2:
        year += 1900 if year >= 69 else 2000  # the POSIX rule
    hour = int(parts["hour"] or 0)
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"] == "pm")
    try:
        days = date(year, _MONTHS.index(month) + 1 if month in _MONTHS else int(month), int(day)).toordinal()
    except ValueError:
        return math.nan
    return days - _EPOCH + (hour * 60 + int(parts["minute"] or 0)) / 1440


def is_date(text: str) -> bool:
    return not (math.isnan(parse_date(text)) and math.isnan(parse_date(text, day_first=False)))


def looks_converted(text: str) -> bool:
    """Whether a spreadsheet may have made it of 3-5 or 1:40, as it makes 5-Mar and 01:40:00."""
    return bool(_CONVERTED.fullmatch(folded(text).lower())) or is_date(text)


def parse_dates(texts: Sequence[str]) -> tuple[list[float], bool]:
    """The dates under the order of day and month that fits more of them, and whether the other fits as well."""
    day_first = [parse_date(text) for text in texts]
    month_first = [
        days if text[:4].isdigit() else parse_date(text, day_first=False)
        for text, days in zip(texts, day_first, strict=True)
    ]
    lead = sum(map(math.isnan, month_first)) - sum(map(math.isnan, day_first))
    differ = any(abs(one - other) > 0 for one, other in zip(day_first, month_first, strict=True))
    return month_first if lead < 0 else day_first, lead == 0 and differ


def in_one_order(texts: Sequence[str]) -> bool:
    """Whether these dates follow one another alike, whether the day or the month comes first."""
    readings = ((parse_date(text), parse_date(text, day_first=False)) for text in texts)
    month_first = [other for _, other in sorted(pair for pair in readings if not math.isnan(sum(pair)))]
    return month_first == sorted(month_first)
