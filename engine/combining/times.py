"""Moments in time, however they are written.

A log has millions of distinct moments but few days and times of day, so each text is cut in two and the halves are read
apart. Babel gives the names of the months and of the halves of the day.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta, timezone, tzinfo
from functools import cache, lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd

from engine.combining.texts import BLANK, Texts, TextsBuilder, as_id
from engine.model.arrays import Flags, Floats, Ints
from engine.model.messages import InputError
from engine.model.recipe import TimeFormat
from engine.reading.values.cells import folded, parse_cell

HOUR, DAY = 3_600, 86_400  # seconds
ORDERS: tuple[TimeFormat, ...] = ("dmy", "mdy", "ymd")
STEPS: dict[TimeFormat, int] = {"minutes": 60, "hours": HOUR, "days": DAY}
LOCAL = "local"  # this computer's time zone
LANGUAGES = (
    *("en", "de", "fr", "es", "it", "pt", "nl", "sv", "da", "no", "fi", "pl", "cs", "hu", "ro", "hr", "tr", "el"),
    *("ru", "uk", "ar", "he", "id", "vi", "th", "ja", "ko", "zh"),
)

_ISO = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d(?::\d\d)?")
_USUAL = re.compile(r"(\d+[-/.]\w+[-/.]\d{2,4}) (\d\d?:\d\d(?::\d\d)?(?: [AP]M)?)", re.ASCII)
_CLOCK_START = re.compile(
    r"(?<!\d)\d\d?(?::\d\d| ?[時时시点])|(?<=[ T])\d\d?(?:h ?\d\d|\.\d\d(?:\.\d\d)?(?:[.,]\d{3,})?(?![\d.]))"
)
_BARE_CLOCK = re.compile(r"(?:\D+ ?)?\d\d?(?::\d\d|h\d\d| ?[時时시点])")
_LAST_WORD = re.compile(r"(?<=[\d日일.,] )[^\W\d][^\d]*$")
_CLOCK = re.compile(
    r"(?P<before>\D*?) ?(?P<hour>\d\d?) ?[:.h時时시点] ?(?:(?P<minute>\d\d?)[分분]?(?:[:. ]?(?P<second>\d\d)[秒초]?)?)?"
    r"(?:[.,:]\d+)? ?(?P<after>\D*?) ?(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?"
)
_COMPACT = re.compile(r"((?:19|2\d)\d\d)(\d\d)(\d\d)(?:[T ]?(\d\d)(\d\d)(\d\d)?(?:\.\d+)?(Z|[-+]\d{4})?)?")  # as in HL7
# Forms that are first rewritten to a usual one.
_REWRITTEN = tuple(
    (re.compile(form), usual)
    for form, usual in (
        (r"^([A-Z]?)(\d{2,3})(\d\d)(\d\d)(?= \d\d:?\d\d)", r"\1\2-\3-\4"),  # 240131 1430
        (r"^(\w+[-/.]\w+[-/.]\d+) (\d\d)(\d\d)(?:\d\d)?$", r"\1 \2:\3"),  # 01/31/24 1430
        (r"^(\d{4}-\d\d-\d\d)-(?=\d\d[.:]\d\d[.:])", r"\1 "),  # Db2's 2024-01-31-14.30.00
        (r"^(\D+ \d\d?) (\d\d?:\d\d.*) (\d{4})$", r"\1 \3 \2"),  # Wed Jan 31 14:30:00 CET 2024
        (r"(?i)(?<=:\d\d) ?([ap])$", r" \1m"),
    )
)
_FRACTION = re.compile(r"(?<=:\d\d)[.,]\d+")
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "mez": 1, "cest": 2, "mesz": 2, "eet": 2, "eest": 3, "jst": 9, "kst": 9}
_ZONES |= {"bst": 1, "est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_ERAS = {
    "r": 2018,
    "令和": 2018,
    "h": 1988,
    "平成": 1988,
    "s": 1925,
    "昭和": 1925,
    "民國": 1911,
    "民国": 1911,
}  # year 0
_NO_DATE = "0000-00-00"  # as MySQL writes a blank
_BUDDHIST_YEARS = 543
_SPREADSHEET_DAYS = (20_000, 80_000)  # 1954 to 2119
_SPREADSHEET_EPOCH = 25_569  # its number for 1970
_UNIX_SECONDS = (5e8, 4e9)  # 1985 to 2096
_EPOCH = date(1970, 1, 1).toordinal()


@dataclass(frozen=True, eq=False)
class WrittenTimes:
    days: Texts
    clocks: Texts

    def take(self, positions: Ints) -> "WrittenTimes":
        return WrittenTimes(self.days.take(positions), self.clocks.take(positions))

    def with_clocks(self, other: "WrittenTimes") -> "WrittenTimes":
        """These days at the other column's times of day, which may also be 1050, 10.50 or a fraction of a day."""
        if other.clocks.texts:
            return WrittenTimes(self.days, other.clocks)
        width = 6 if any(text.isdigit() and len(text) > 4 for text in other.days.texts) else 4
        return WrittenTimes(self.days, other.days.mapped(lambda text: _as_clock(text, width)))


@dataclass(frozen=True, eq=False)
class Times:
    seconds: Floats  # since 1970 as the clock showed it, or since the start; NaN if blank or unreadable
    offsets: Floats | None  # of each one's zone from UTC, in seconds and NaN for none; None if none has a zone
    has_clock: bool
    is_dated: bool  # False of plain numbers that count from the start

    @property
    def zoneless(self) -> Flags:
        """Which are times of day without a zone."""
        known = ~np.isnan(self.seconds) & self.has_clock & self.is_dated
        return known if self.offsets is None else known & np.isnan(self.offsets)


class TimesBuilder:
    """Collects a column piece by piece."""

    def __init__(self) -> None:
        self._parts = TextsBuilder(), TextsBuilder()

    def add(self, codes: Ints, texts: Sequence[str]) -> None:
        halves = list(map(_split, texts))
        for side, builder in enumerate(self._parts):
            places, distinct = pd.factorize(np.array([half[side] for half in halves], dtype=object))
            builder.add(Texts(codes, texts).spread(places, BLANK, np.int32), distinct.tolist())

    def finish(self) -> WrittenTimes:
        days, clocks = (builder.finish() for builder in self._parts)
        return WrittenTimes(days.mapped(lambda day: "" if day == _NO_DATE or not as_id(day) else day), clocks)


def split_times(column: Texts) -> WrittenTimes:
    """A column of moments, each cut into its day and its time of day."""
    builder = TimesBuilder()
    builder.add(column.codes, column.texts)
    return builder.finish()


def _split(text: str) -> tuple[str, str]:
    if _ISO.fullmatch(text):
        return text[:10], text[11:]
    if usual := _USUAL.fullmatch(text):  # which spares millions of times the searches below
        return usual[1], usual[2]
    text = _FRACTION.sub("", folded(text))
    if compact := _COMPACT.fullmatch(text):
        year, month, day, hour, minute, second, zone = compact.groups("")
        return f"{year}-{month}-{day}", hour and f"{hour}:{minute}:{second or '00'}{zone}"
    for form, rewritten in _REWRITTEN:
        text = form.sub(rewritten, text)
    if _BARE_CLOCK.match(text) and text.count(":") < 3 and not re.match(r"[^:]*\d{4}", text):
        return "", text
    if not (clock := _CLOCK_START.search(text, 6)):
        return text, ""
    day, rest = text[: clock.start()], text[clock.start() :]
    if (word := _LAST_WORD.search(day)) and _half_of_day(word[0]):
        day, rest = day[: word.start()], word[0] + rest
    return day.rstrip(" Tt,:"), rest


def _as_clock(text: str, width: int) -> str:
    if text.isdigit() and len(text) <= width:
        return ":".join(re.findall("..", text.zfill(width)))
    if re.fullmatch(r"0[.,](?:\d|\d{3,}|[6-9]\d)", text):
        return str(timedelta(seconds=round(float(text.replace(",", ".")) * DAY)))
    return text


def _word_key(word: str) -> str:
    return re.sub(r"[\W_]", "", word).casefold()


@cache
def _month_names(language: str) -> dict[str, int]:
    from babel import Locale

    names: dict[str, int] = {}
    for by_width in Locale(language).months.values():
        for width in ("wide", "abbreviated"):
            names |= {_word_key(name): month for month, name in by_width[width].items()}
    starts = [(name[:length], month) for name, month in names.items() for length in (3, 4)]
    unique = {start: month for start, month in starts if all(start != other or month == at for other, at in starts)}
    return {name: month for name, month in (unique | names).items() if name.isalpha()} | {"mrz": 3}


@cache
def _half_of_day(word: str) -> str:
    """ "am" or "pm" for such a word in any language, and otherwise nothing."""
    from babel import Locale

    if (key := _word_key(word)) in ("am", "pm", ""):
        return key
    for language in LANGUAGES:
        for width in ("abbreviated", "wide"):
            names = Locale(language).day_periods["format"][width]
            for half in ("am", "pm"):
                if _word_key(names.get(half, "")) == key:
                    return half
    return ""


def _months_in(words: set[str]) -> dict[str, int]:
    """The months of the language that knows most of these words, since one word may be two languages' months."""
    best: dict[str, int] = {}
    for language in LANGUAGES:
        if len(best) == len(words):
            break
        names = _month_names(language)
        best = max(best, {word: names[word] for word in words if word in names}, key=len)
    return best


def _days_by_order(texts: Sequence[str]) -> dict[TimeFormat, Floats]:
    """Days since 1970 under each order of day, month and year. A date that shows its order has it under all."""
    return _read_days(tuple(texts))


@lru_cache(maxsize=16)
def _read_days(texts: tuple[str, ...]) -> dict[TimeFormat, Floats]:
    parts = [re.findall(r"\d+|[^\W\d_]+", text.casefold()) if len(text) < 50 else [] for text in texts]
    shaped = [part for part in parts if sum(map(str.isdecimal, part)) == 2]
    months = _months_in({word for part in shaped for word in part if not word.isdecimal()})
    return {order: np.array([_day(part, order, months) for part in parts], dtype=float) for order in ORDERS}


def _day(parts: list[str], order: TimeFormat, months: dict[str, int]) -> float:
    numbers = ["1" if part == "元年" else part for part in parts if part.isdecimal() or part == "元年"]
    era = _ERAS.get(parts[0].removesuffix("元年"), 0) if parts else 0
    named = [months[part] for part in parts if part in months]
    if len(numbers) == 2 and named:
        year, day = numbers if len(numbers[0]) > 2 or (order == "ymd" and len(numbers[1]) < 3) else numbers[::-1]
        month = str(named[-1])  # the Spanish "mar" may be Tuesday first
    elif len(numbers) != 3:
        return math.nan
    elif era or len(numbers[0]) > 2 or {"年", "년"} & set(parts):
        year, month, day = numbers
    else:
        day, month, year = (numbers[order.index(letter)] for letter in "dmy")
    if len(day) > 2 or len(year) > 4 or (len(year) < 2 and not era):
        return math.nan
    count = int(year)
    if era or len(year) == 3:
        count += era or _ERAS["民國"]
    elif len(year) == 2:
        count += 1900 if count >= 69 else 2000  # the POSIX rule
    elif count > 2400:
        count -= _BUDDHIST_YEARS
    try:
        return date(count, int(month), int(day)).toordinal() - _EPOCH
    except ValueError:
        return math.nan


def share_of_dates(written: WrittenTimes) -> float:
    """The share of the distinct days that are dates under some order."""
    texts = written.days.texts[:200]
    return max(float(np.mean(~np.isnan(days))) for days in _days_by_order(texts).values()) if texts else 0.0


def are_clocks(written: WrittenTimes) -> bool:
    """Whether nearly all of the times of day are readable."""
    clocks = written.clocks.texts[:200]
    return sum(not math.isnan(_clock(text)[0]) for text in clocks) > 0.9 * len(clocks)


def possible_orders(texts: Sequence[str]) -> list[TimeFormat]:
    """The orders that fit most of these days and give them different dates, the likeliest first.

    There is none if no order is needed, as for 2024-12-31.
    """
    readings = _days_by_order(texts)
    fitting = {order: int(np.count_nonzero(~np.isnan(days))) for order, days in readings.items()}
    if all(np.array_equal(days, readings["dmy"], equal_nan=True) for days in readings.values()):
        return []
    orders = [order for order in ORDERS if fitting[order] == max(fitting.values())]
    if "ymd" in orders:
        orders = [order for order in orders if not _mistakes_days_for_years(readings[order])] or orders
    are_months_named = np.array_equal(readings["dmy"], readings["mdy"], equal_nan=True)
    return orders[:1] if are_months_named and any(map(str.isalpha, "".join(texts))) else orders


def fits_order(texts: Sequence[str], order: TimeFormat) -> bool:
    """Whether this order makes dates of as many of these days as any does."""
    unread = {other: np.count_nonzero(np.isnan(days)) for other, days in _days_by_order(texts).items()}
    return unread.get(order) == min(unread.values())


def _mistakes_days_for_years(days: Floats) -> bool:
    """Whether the dates fall in many years, but on hardly more than one day of the month."""
    dates = pd.to_datetime(days[~np.isnan(days)], unit="D")
    return bool(dates.year.nunique() >= 3 * max(dates.day.nunique(), 1))


def are_offsets(written: WrittenTimes) -> bool:
    """Whether the column holds plain numbers that are neither a spreadsheet's days nor Unix times."""
    numbers = _numbers(written.days.texts[:2000])
    return 2 * int(np.count_nonzero(~np.isnan(numbers))) > len(numbers) and _counted_days(numbers) is None


def _numbers(texts: Sequence[str]) -> Floats:
    return np.array([parse_cell(text).value() for text in texts], dtype=float)


def _counted_days(numbers: Floats) -> Floats | None:
    known = numbers[~np.isnan(numbers)]
    for (low, high), per_day, epoch in (
        (_SPREADSHEET_DAYS, 1, _SPREADSHEET_EPOCH),
        (_UNIX_SECONDS, DAY, 0),
        (np.multiply(_UNIX_SECONDS, 1000), 1000 * DAY, 0),
    ):
        if ((known > low) & (known < high)).all():
            return numbers / per_day - epoch
    return None


def read_times(written: WrittenTimes, form: TimeFormat | None) -> Times:
    """The moments, with dates read in this order, or plain numbers in this step."""
    texts = written.days.texts
    if form in STEPS and share_of_dates(written) < 0.5:
        return Times(
            written.days.spread(np.round(_numbers(texts) * STEPS[form], 3), math.nan, float), None, True, False
        )
    days = _days_by_order(texts)[form if form in ORDERS else "dmy"]
    if np.isnan(days).all() and (counted := _counted_days(_numbers(texts))) is not None:
        days = counted
    by_day = np.round(days * DAY)
    clocks, offsets = np.array([_clock(text) for text in written.clocks.texts]).reshape(-1, 2).T
    seconds = written.days.spread(by_day, math.nan, float) + written.clocks.spread(clocks, 0, float)
    has_clock = bool(np.nansum(by_day % DAY) or np.nansum(clocks))
    zones = None if np.isnan(offsets).all() else written.clocks.spread(offsets, math.nan, float)
    return Times(seconds, zones, has_clock, True)


def _clock(text: str) -> tuple[float, float]:
    """The seconds since midnight and the zone's offset, each NaN if there is none."""
    if not (clock := _CLOCK.fullmatch(text.lower())):
        return math.nan, math.nan
    hour, minute, offset = int(clock["hour"]), int(clock["minute"] or 0), math.nan
    words = f"{clock['before']} {clock['after']}".split()
    if words and words[-1] in _ZONES:
        offset = _ZONES[words.pop()] * HOUR
    if clock["sign"]:
        offset = int(f"{clock['sign']}1") * (int(clock["hours"]) * HOUR + int(clock["minutes"] or 0) * 60)
    marker = "".join(word for word in words if word not in ("h", "hrs", "uhr"))
    half = _half_of_day(marker) if marker else ""
    if hour > 24 or minute > 59 or (marker and not half):
        return math.nan, math.nan
    if half and hour <= 12:
        hour = hour % 12 + 12 * (half == "pm")
    return hour * HOUR + minute * 60 + int(clock["second"] or 0), offset


def in_one_zone(columns: Sequence[Times], zone: str) -> list[Floats]:
    """The columns' seconds on one clock.

    A time without a zone is in `zone`, or else in that of the nearest time that has one. If a column has only dates,
    all are compared as their clocks showed them.
    """
    zoned = [(times.seconds, times.offsets) for times in columns if times.offsets is not None]
    if not zoned or not all(times.has_clock for times in columns):
        return [times.seconds for times in columns]
    moments = []
    for times in columns:
        offsets = np.full(len(times.seconds), np.nan) if times.offsets is None else times.offsets.copy()
        if (lacking := times.zoneless).any():
            bare = times.seconds[lacking]
            offsets[lacking] = _offsets_in(zone, bare) if zone else _nearest_offsets(zoned, bare)
        moments.append(times.seconds - offsets)
    return moments


def lacks_a_zone(columns: Sequence[Times]) -> bool:
    """Whether some times have a zone, and others that they are compared with have none."""
    are_zoned = any(times.offsets is not None for times in columns) and all(times.has_clock for times in columns)
    return are_zoned and any(times.zoneless.any() for times in columns)


def shows_local_zone(columns: Sequence[Times]) -> bool:
    """Whether the stated zones look like one place's. UTC does not: systems everywhere write it."""
    offsets = np.concatenate([pd.unique(times.offsets) for times in columns if times.offsets is not None])
    local = offsets[~np.isnan(offsets) & (offsets != 0)]
    return len(local) > 0 and bool(np.ptp(local) <= HOUR)


def _nearest_offsets(zoned: Sequence[tuple[Floats, Floats]], seconds: Floats) -> Floats:
    known, offsets = (np.concatenate(part) for part in zip(*zoned, strict=True))
    usable = ~np.isnan(known + offsets)
    if np.nanmax(np.abs(offsets)) > HOUR:  # then UTC is not the winter's time of that place
        usable &= offsets != 0
    known, first = np.unique(known[usable], return_index=True)
    return offsets[usable][first][np.searchsorted((known[1:] + known[:-1]) / 2, seconds)]


def _offsets_in(zone: str, seconds: Floats) -> Floats:
    hours, which = np.unique(seconds // HOUR, return_inverse=True)
    place = _zone(zone)
    clocks = pd.to_datetime(hours, unit="h").to_pydatetime()
    offsets = [(clock.replace(tzinfo=place) if place else clock.astimezone()).utcoffset() for clock in clocks]
    return np.array([offset.total_seconds() for offset in offsets])[which]


def _zone(name: str) -> tzinfo | None:
    if name == LOCAL:
        return None
    try:
        offset = _clock(f"0:00 {name}")[1]
        return ZoneInfo(name) if math.isnan(offset) else timezone(timedelta(seconds=offset))
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(
            f"“{name}” is no time zone. Give one such as Europe/Berlin or +01:00.", "--time-zone"
        ) from None
