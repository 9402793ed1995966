"""The safe reading of a column that is not what it seems: codes for "not measured", dates, and personal matters."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.model.arrays import Floats, Ints
from engine.model.table import Column, number_text
from engine.reading.notes import ColumnNotes
from engine.reading.values.cells import TOO_LOW, folded
from engine.reading.values.ids import name_words
from engine.reading.values.parsed import Parsed

NINES = tuple(10.0**digits - less for digits in range(2, 9) for less in (1, 2))
_REPEATED = tuple(int(digit * length) for digit in "5678" for length in (3, 4, 5))
_WORD_LIMITS = 32_767, 32_768, 65_535  # the most that a device can store
_POSITIVE_CODES = (*NINES, 99.9, 99.99, 999.9, 999.99, 9999.9, 9999.99, *_REPEATED, 997, *_WORD_LIMITS)
_CODES = (*_POSITIVE_CODES, *(-code for code in _POSITIVE_CODES), 9, -1, -7, -8, -9, -77, -88, -97)
MEASUREMENT = 8  # distinct values, up to which a column may be a score or a set of codes
_SERIAL_DATES = 32_874, 51_136  # 1990 and 2040, as a spreadsheet counts days

_PERSONAL_NAMES = re.compile(
    r"\b(?:race|racial|ethni\w*|hispanic|latino|caste|tribe|indigenous|nationalit\w*|citizen\w*|immigra\w*|religi\w*"
    r"|insur\w*|uninsured|payer|payor|medicaid|medicare|marital|married|marr\w+ status|civil status|language|income"
    r"|salary|education\w*|employment|unemployed|deprivation|socio ?economic\w*|sexual orientation|zip|zipcode"
    r"|post(?:al)? ?code|country of birth|birth ?place|address|city|county|fips|latitude|longitude|ssn|passport"
    r"|phone|e ?mail|maiden"
    r"|rasse|familienstand|\w*versicher\w*|krankenkasse|kostenträger|konfession|staatsangehörigkeit|einkommen"
    r"|muttersprache|plz|[eé]tat civil|situation (?:familiale|matrimoniale)|assurance|mutuelle|revenus?|langue"
    r"|raza|raça|razza|etnia|etnicit\w*|estado civil|stato civile|seguro|aseguradora|assicurazione|nacionalidade?"
    r"|burgerlijke staat|\w*verzeker\w*|национальность|семейное положение)\b"
    r"|民族|种族|人種|婚姻|医保|保险|保険|宗教|国籍"
)
# As in a stroke's RACE score and its item on language
_EXAMINED = re.compile(r"score|scale|nihss|deficit|impair|disorder|delay|speech|best|\btest")
_PERSONAL_VALUES = re.compile(
    r"caucasian|asian|hispanic|latino|african|married|divorced|widow|medicare|medicaid|insured|self pay"
    r"|christian|catholic|protestant|muslim|jewish|hindu|verheiratet|geschieden|verwitwet|divorc[ié]|casad[oa]|viud[oa]"
)


def screen_column(column: Column, parsed: Parsed, notes: ColumnNotes) -> Column:
    """The column with its sentinels missing, or with the reason why it is no test."""
    if column.not_a_test:
        return column
    if _is_personal(column):
        column = replace(column, not_a_test="personal")
    if column.kind != "number":
        return _without_coded_levels(column, notes)
    distinct, counts = np.unique(column.values[~np.isnan(column.values)], return_counts=True)
    if len(distinct) > MEASUREMENT and _SERIAL_DATES[0] <= distinct[0] and distinct[-1] < _SERIAL_DATES[1]:
        return replace(column, not_a_test="date")
    words = parsed.where(lambda token: token.kind == "word")
    words[words] = [folded(text).lower() in TOO_LOW for text in parsed.chosen(words)]
    if words.any():
        with_zeros = column.values.copy()
        with_zeros[parsed.cells.holding(words)] = 0
        column = replace(column, if_confirmed=with_zeros)
    if not (sentinels := _sentinels(distinct, counts)):
        return column
    codes, is_code = [number_text(code) for code in sentinels], np.isin(column.values, sentinels)
    notes.add("sentinel", "info", np.flatnonzero(is_code), codes)
    return replace(
        column,
        values=np.where(is_code, np.nan, column.values),
        if_confirmed=column.values if column.if_confirmed is None else column.if_confirmed,
        missing_codes=(*column.missing_codes, *codes),
    )


def with_likely_sentinels(test: Column) -> Column:
    """The test with missing codes for the sentinels that its past results lack, but a new patient's may hold."""
    if test.usual is None or test.range is None or test.range[0] < 0:
        return test
    low, high = test.usual
    # Only where results keep within narrow bounds, as a pulse does, can 999 be no result.
    beyond = (code for code in ("999", "9999") if high <= 8 * low and 3 * test.range[1] <= int(code))
    codes = (*test.missing_codes, "-99", "-999", *beyond)
    return replace(test, missing_codes=tuple(dict.fromkeys(codes)))


def as_confirmed(column: Column, undetected: Sequence[str] = ()) -> Column:
    """The column for a user who says that its odd values are real: sentinels are results, and `undetected` cells 0."""
    if column.if_confirmed is None:
        return column
    restored = np.unique(column.if_confirmed[np.isnan(column.values) & ~np.isnan(column.if_confirmed)])
    kept = len(column.missing_codes) - np.count_nonzero(restored)  # the sentinels are its last codes, and none is 0
    return replace(
        column,
        levels=column.levels and (*column.levels, *column.missing_codes[kept:]),
        values=column.if_confirmed,
        if_confirmed=None,
        missing_codes=column.missing_codes[:kept],
        replacements=(*column.replacements, *((cell, "0") for cell in undetected)),
    )


def _without_coded_levels(column: Column, notes: ColumnNotes) -> Column:
    """Among words, a number such as 9 or -99 is no category."""
    codes = [level for level in column.levels if re.fullmatch(r"-?\d+", level) and int(level) in (*_CODES, 77, 88)]
    words = [level for level in column.levels if level not in codes]
    if not codes or len(words) < 2 or any(re.match(r"\W*\d", word) for word in words):
        return column
    places = np.array([*map((words + codes).index, column.levels), np.nan])
    values = places[np.nan_to_num(column.values, nan=-1).astype(np.intp)]
    notes.add("sentinel", "info", np.flatnonzero(values >= len(words)), codes)
    return replace(
        column,
        levels=tuple(words),
        values=np.where(values < len(words), values, np.nan),
        if_confirmed=values,
        missing_codes=(*column.missing_codes, *codes),
    )


def _is_personal(column: Column) -> bool:
    telling = sum(bool(_PERSONAL_VALUES.search(name_words(level))) for level in column.levels[:50])
    words = name_words(column.name)
    is_named_so = bool(_PERSONAL_NAMES.search(words)) and not _EXAMINED.search(words)
    return is_named_so or telling >= max(1, len(column.levels[:50]) / 4)


def _sentinels(distinct: Floats, counts: Ints) -> list[float]:
    """The usual codes for a missing result that lie far from all other values."""
    is_code = np.isin(distinct, _CODES)
    if counts.sum() < 10:  # so few results do not show how far the others reach
        is_code &= (distinct >= 999) | (distinct <= -99)
    # A code with a neighbour, such as a saturation of 98 beside 97, is a result, and so are those that it leads to.
    for _ in range(is_code.sum()):
        rest = distinct[~is_code]
        if len(rest) < 2:
            return []
        is_code[is_code] = [_is_far(code, rest, distinct, counts) for code in distinct[is_code]]
    return [float(code) for code in distinct[is_code]]


def _is_far(code: float, rest: Floats, distinct: Floats, counts: Ints) -> bool:
    low, high = rest[0], rest[-1]
    if code == 9:  # as in 0 for no, 1 for yes and 9 for not known
        return bool(low >= 0 and high <= 3 and (rest % 1 == 0).all())
    if code > 0:
        is_heaped = counts[distinct == code][0] >= 3
        return bool(code > 1.25 * high and (is_heaped or code > high + (high - low) / 2))
    if code == -1 and low == 0:  # it may be the next step down
        return bool(len(rest) > MEASUREMENT and (rest[1] < 1 or counts[distinct == -1] > counts[distinct == 0]))
    if low >= 0 and len(rest) > MEASUREMENT:
        return True
    return bool(code != -1 and code < min(low - (high - low) / 2, 1.3 * low))
