"""Moments in time. A log has millions of distinct ones but few days and clock times, so those are read apart."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from engine.combining.texts import BLANK, Texts, TextsBuilder
from engine.model.arrays import Floats, Ints
from engine.reading.values.cells import parse_cell
from engine.reading.values.dates import parse_dates

DAY = 86_400  # seconds
_CLOCK_START = re.compile(r"(?<!\d)\d\d?:\d\d")
_CLOCK = re.compile(
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d))?(?:[.,]\d+)? ?(?P<half>[ap]m)? ?"
    r"(?P<zone>z|utc|gmt|(?P<sign>[-+])(?P<zone_hours>\d\d):?(?P<zone_minutes>\d\d)?)?"
)
_COMPACT = re.compile(r"((?:19|2\d)\d\d)(\d\d)(\d\d)(?:T?(\d\d)(\d\d)(\d\d)?(Z|[-+]\d{4})?)?")  # as HL7 writes them
_FRACTION = re.compile(r"[.,]\d+")
_SPREADSHEET_DAYS = (20_000, 80_000)  # 1954 to 2119
_SPREADSHEET_EPOCH = 25_569  # its number for 1970


@dataclass(frozen=True, eq=False)
class WrittenTimes:
    days: Texts
    clocks: Texts

    def take(self, positions: Ints) -> "WrittenTimes":
        return WrittenTimes(self.days.take(positions), self.clocks.take(positions))


@dataclass(frozen=True, eq=False)
class Times:
    seconds: Floats  # since 1970, in UTC where a zone is given; NaN if blank or unreadable
    dated: bool  # False of plain numbers, which can only put results in order
    has_clock: bool
    has_zone: bool
    order_assumed: bool  # the day could be the month


class TimesBuilder:
    def __init__(self) -> None:
        self._parts = TextsBuilder(), TextsBuilder()

    def add(self, codes: Ints, texts: Sequence[str]) -> None:
        halves = list(map(_split, texts))
        for side, builder in enumerate(self._parts):
            own, distinct = pd.factorize(np.array([half[side] for half in halves], dtype=object))
            builder.add(Texts(codes, texts).spread(own, BLANK, np.int32), distinct.tolist())

    def finish(self) -> WrittenTimes:
        days, clocks = (builder.finish() for builder in self._parts)
        return WrittenTimes(days.mapped(lambda day: day.rstrip(" Tt,:")), clocks)


def split_times(column: Texts) -> WrittenTimes:
    builder = TimesBuilder()
    builder.add(column.codes, column.texts)
    return builder.finish()


def _split(text: str) -> tuple[str, str]:
    if clock := _CLOCK_START.search(text, 6):
        day, rest = text[: clock.start()], text[clock.start() :]
        return day, _FRACTION.sub("", rest) if "." in rest else rest
    if compact := _COMPACT.fullmatch(text):
        year, month, day, hour, minute, second, zone = compact.groups("")
        return f"{year}-{month}-{day}", hour and f"{hour}:{minute}:{second or '00'}{zone}"
    return text, ""


def read_times(written: WrittenTimes, other_days: Sequence[str] = ()) -> Times:
    """Where this column cannot show whether the day or the month comes first, the `other_days` may."""
    texts = list(written.days.texts)
    days, order_assumed = parse_dates(texts)
    if order_assumed and other_days:
        days, order_assumed = parse_dates([*texts, *other_days])
    by_text, dated = np.array(days[: len(texts)]), True
    if texts and np.isnan(by_text).all():
        by_text = np.array([parse_cell(text).value() for text in texts])
        known = by_text[~np.isnan(by_text)]
        dated = bool(((known > _SPREADSHEET_DAYS[0]) & (known < _SPREADSHEET_DAYS[1])).all())
        by_text -= _SPREADSHEET_EPOCH * dated
    clocks = [_CLOCK.fullmatch(text.lower()) for text in written.clocks.texts]
    seconds = written.days.spread(np.round(by_text * DAY), math.nan, float)
    seconds += written.clocks.spread([_seconds(clock) if clock else math.nan for clock in clocks], 0, float)
    has_clock = bool(np.nansum(seconds % DAY))
    return Times(seconds, dated, has_clock, any(clock and clock["zone"] for clock in clocks), order_assumed)


def _seconds(clock: re.Match[str]) -> float:
    hour, minute = int(clock["hour"]), int(clock["minute"])
    if hour > 24 or minute > 59:
        return math.nan
    if clock["half"]:
        hour = hour % 12 + 12 * (clock["half"] == "pm")
    offset = int(clock["zone_hours"] or 0) * 60 + int(clock["zone_minutes"] or 0)
    return (hour * 60 + minute - (-offset if clock["sign"] == "-" else offset)) * 60 + int(clock["second"] or 0)
