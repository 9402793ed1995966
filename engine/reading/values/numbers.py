"""Reading a column as numbers, with its decimal mark, its signs and its unit."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from engine.model.arrays import Flags, Floats
from engine.model.messages import InputError
from engine.model.table import BESIDE_ZERO, number_text
from engine.reading.notes import ColumnNotes
from engine.reading.values.cells import (
    LAB_FLAGS,
    NO_UNIT,
    NOT_DETECTED,
    TOO_LOW,
    WORD,
    folded,
    is_unit,
    parse_cell,
    unit_key,
)
from engine.reading.values.durations import HOURS, are_durations, in_hours, in_one_unit_of_time
from engine.reading.values.parsed import Parsed

# Whether `1,234` is a thousand or one and a bit.


class AmbiguousMark(InputError):
    """Neither the column nor the file shows which decimal mark is meant."""


def _proved(column: Parsed) -> set[str]:
    """The marks that a column of numbers proves. A list such as `1,2` among words proves nothing."""
    numbers = [token for token in column.tokens if token.kind == "number" and (not token.unit or is_unit(token.unit))]
    if not column.cells.stored and 2 * len(numbers) < sum(token.kind == "word" for token in column.tokens):
        return set()
    return {token.mark for token in numbers} - {""}


@dataclass(frozen=True, eq=False)
class DecimalMark:
    """The evidence of a whole file."""

    file: str
    stated: str | None = None
    separator: str = ""
    columns: Iterable[Parsed] = ()

    @cached_property
    def _of_file(self) -> set[str]:
        return set().union(*map(_proved, self.columns))

    def of(self, column: Parsed, notes: ColumnNotes) -> str:
        """The mark for those of the column's cells that could be read under either."""
        ambiguous = column.where(lambda token: token.ambiguous)
        if self.stated or not ambiguous.any():
            return self.stated or "."
        of_column = _proved(column)
        with_comma = np.array(
            [flag and "," in folded(text) for flag, text in zip(ambiguous, column.texts, strict=True)]
        )
        if not of_column and not with_comma.any() and self.separator in (",", "") and self._of_file != {","}:
            return "."
        if len(proved := of_column or self._of_file) == 1:
            mark = next(iter(proved))
            grouped = with_comma if mark == "." else ambiguous & ~with_comma
            column.note(notes, "thousands", "info", grouped, separator="," if mark == "." else ".")
            return mark
        if not proved and not with_comma.any() and self.separator != ";":
            column.note(notes, "decimal_mark", "info", ambiguous)
            return "."
        first = int(np.argmax(ambiguous))
        token, row = column.tokens[first], notes.rows[column.cells.holding(ambiguous)[0]]
        raise AmbiguousMark(
            f"{self.file}: “{column.texts[first]}” in column “{notes.name}”, row {row}, is ambiguous: it could mean "
            f"{number_text(token.point)} or {number_text(token.comma)}. Say whether the decimal mark is a point or a "
            "comma.",
            "--decimal-mark",
        )


# Negative numbers as accounting formats write them: (1.2) and 1.2-.

_NEGATIVE = re.compile(r"\((\d[\d.,]*)\)|(\d[\d.,]*)-")
_MOST_GRADES = 12  # distinct cells, up to which 4- may be a grade of muscle power
_TEXTS_SEEN = 1000


def with_negatives(column: Parsed, notes: ColumnNotes) -> Parsed:
    """The column with (1.2) and 1.2- as numbers, but only among measurements of which none has a minus in front."""
    seen = [text for text in column.texts[:_TEXTS_SEEN] if _NEGATIVE.fullmatch(text)]
    if not seen or column.where(lambda token: token.value() < 0).any() or (column.cells.numbers < 0).any():
        return column
    has_decimals = any(re.search(r"[.,]\d", text) for text in seen)
    if not has_decimals and len(column.texts) + len(np.unique(column.cells.numbers)) <= _MOST_GRADES:
        return column
    sign = (
        "" if any(text.endswith("+") for text in column.texts[:_TEXTS_SEEN]) else "-"
    )  # 0.02- beside 3.5+ is a verdict
    found = [_NEGATIVE.fullmatch(text) for text in column.texts]
    tokens = [
        parse_cell(sign + (match[1] or match[2])) if match and token.kind == "word" else token
        for match, token in zip(found, column.tokens, strict=True)
    ]
    changed = np.array([new.kind != old.kind for new, old in zip(tokens, column.tokens, strict=True)])
    column.note(notes, "negatives" if sign else "lab_flags", "info", changed)
    return replace(column, tokens=tokens)


# Reading a column as numbers.

_FEW_LABELS = 10
_SIGNIFICANT = 6  # digits of a computed value that are worth printing in a cut-off


@dataclass(frozen=True, eq=False)
class Numbers:
    values: Floats
    distinct: Floats  # ascending, with each bound as written
    decimals: int
    unreadable: Flags  # by text


def are_labels(column: Parsed) -> bool:
    """Whether the cells that begin with a digit name a few states, as "100% oxygen" does beside "room air"."""
    numbers = column.where(lambda token: token.kind == "number")
    if column.cells.stored or not 0 < numbers.sum() <= _FEW_LABELS:
        return False
    tokens = list(compress(column.tokens, numbers))
    if not all((token.unit or token.flagged) and token.value().is_integer() for token in tokens):
        return False
    if all(token.flagged for token in tokens):  # as in "0 (negative)" and "1 (positive)"
        return len(tokens) > 1 and max(token.value() for token in tokens) <= _FEW_LABELS
    words = column.chosen(column.where(lambda token: token.kind == "word"))
    has_names = any(folded(word).lower() not in NOT_DETECTED and not word[:1].isdigit() for word in words)
    if all(is_unit(token.unit) and " " not in token.unit for token in tokens):
        return has_names and column.count(numbers) >= 2 * len(tokens)
    return has_names or len(tokens) <= 2 < column.count(numbers)


def as_words(column: Parsed) -> Parsed:
    """The column with its numbers taken for words."""
    return replace(column, tokens=[WORD if token.kind == "number" else token for token in column.tokens])


def as_measured(column: Parsed, notes: ColumnNotes, expected: str | None = None) -> Parsed:
    """The column with numbers for the cells that only the rest of it explains: 1:45, 7 months, 32+6 and (1.2).

    `expected` is the unit in a protocol, which may be empty; None for a table of past patients.
    """
    is_clock = are_durations(column, notes.name) if expected is None else expected == HOURS
    return in_one_unit_of_time((in_hours if is_clock else with_negatives)(column, notes), notes, expected)


def settle_units(column: Parsed, expected: str = "") -> tuple[Parsed, list[str]]:
    """The column with `2b` and the like as words, and its units, the commonest first."""
    stated = [column.cells.unit] if column.cells.unit else []
    if not column.where(lambda token: token.unit).any():
        return column, stated
    written: Counter[str] = Counter()
    for at in np.flatnonzero(column.where(lambda token: token.kind == "number")).tolist():
        written[column.tokens[at].unit] += int(column.cells.counts[at])
    plain = written.pop("", 0) + column.cells.stored
    keys: Counter[str] = Counter()
    for unit, count in written.items():
        keys[unit_key(unit)] += count
    flags = LAB_FLAGS if plain and plain >= written["L"] and unit_key(expected) != "l" else frozenset()
    # An unfamiliar unit counts if it stands apart from the number throughout; where one is expected, even in one row.
    throughout = len(keys) == 1 and written.total() > max(plain, 0 if expected else 2)
    throughout = throughout and all(" " in text for text in column.chosen(column.where(lambda token: token.unit)))
    units: dict[str, str] = {unit_key(unit): unit for unit in stated}
    # 1c, 2d and 3f are stages, where 1g and 500mg are weights.
    letters_are_units = all(map(is_unit, written)) and (
        any(len(unit) > 1 for unit in written) or (len(keys) == 1 and written.total() > plain)
    )
    for unit, _ in sorted(written.items(), key=lambda item: (-keys[unit_key(item[0])], -item[1], item[0])):
        familiar = is_unit(unit) and (len(unit) > 1 or not (unit.isascii() and unit.isalpha()) or letters_are_units)
        if unit not in flags and (familiar or throughout or unit_key(unit) == unit_key(expected)):
            units.setdefault(unit_key(unit), unit)
    if len(units) == 1 and not (stated or expected) and _plain_numbers_differ(column, *units):
        units = {unit_key(NO_UNIT): NO_UNIT, **units}
    tokens = [
        token if not token.unit or token.unit in flags or unit_key(token.unit) in units else WORD
        for token in column.tokens
    ]
    return replace(column, tokens=tokens), list(units.values())


def _plain_numbers_differ(column: Parsed, key: str) -> bool:
    """Whether the few cells that state this unit lie so far from the many without one that they differ in it."""
    values = np.abs(column.cells.spread([token.value() for token in column.tokens]))
    has_unit = np.zeros(len(values), dtype=bool)
    has_unit[column.cells.holding(column.where(lambda token: token.unit and unit_key(token.unit) == key))] = True
    stated, plain = values[has_unit & (values > 0)], values[~has_unit & (values > 0)]
    if not 0 < len(stated) < len(plain) - _FEW_LABELS:
        return False
    return bool(np.median(stated) < plain.min() / 2 or np.median(stated) > 2 * plain.max())


def read_numbers(column: Parsed, unit: str, decimal_mark: DecimalMark, notes: ColumnNotes) -> Numbers:
    """A column's values under its decimal mark, with notices of the cells that are no plain numbers."""
    import pandas as pd

    mark = decimal_mark.of(column, notes)
    by_text = np.array([token.value(mark) for token in column.tokens])
    values = column.cells.spread(by_text)
    distinct = np.sort(pd.unique(values))  # quicker than sorting a million results
    distinct = distinct[~np.isnan(distinct)]
    decimals = decimals_of(distinct)
    rounded = _rounded(distinct, decimals)
    if (rounded != distinct).any() and _is_rounded(distinct, decimals):
        # A formula's 13.999999999999998 is the 14 that the spreadsheet shows.
        values, distinct = _rounded(values, decimals), np.unique(rounded)
    for sign, direction in (("<", -np.inf), (">", np.inf)):
        at = column.cells.holding([token.bound == sign for token in column.tokens])
        values[at] = np.where(values[at] == 0, np.sign(direction) * BESIDE_ZERO, np.nextafter(values[at], direction))
    words = column.where(lambda token: token.kind == "word")
    undetected = words.copy()
    undetected[words] = [folded(text).lower() in TOO_LOW for text in column.chosen(words)]
    bounds = column.where(lambda token: token.bound)
    with_unit = column.where(lambda token: token.unit and unit_key(token.unit) == unit_key(unit))
    flagged = (column.where(lambda token: token.unit) & ~with_unit) | column.where(lambda token: token.flagged)
    column.note(notes, "bounds", "info", bounds)
    column.note(notes, "unit", "info", with_unit)
    if with_unit.any() and not column.cells.unit:
        bare = ~np.isnan(values) & (values != 0)
        bare[column.cells.holding(with_unit)] = False
        notes.add("unit_assumed", "info", np.flatnonzero(bare))
    column.note(notes, "lab_flags", "info", flagged)
    column.note(notes, "not_detected", "warning", undetected)
    column.note(notes, "stray_text", "warning", words & ~undetected, kind="number")
    return Numbers(values, distinct, decimals, words)


def _rounded(values: Floats, decimals: int) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        return np.where(np.abs(values) < 1e15, np.round(values, decimals), values)


def _is_rounded(values: Floats, decimals: int) -> bool:
    return bool((np.abs(_rounded(values, decimals) - values) <= 1e-14 * np.abs(values)).all())


def decimals_of(distinct: Floats) -> int:
    """The decimals to which these values were measured, or a sensible number if they were computed."""
    sizes = np.abs(distinct[:: len(distinct) // 2000 + 1])
    sizes = sizes[sizes > 0]
    if not len(sizes):
        return 0
    most = int(np.clip(_SIGNIFICANT - 1 - np.floor(np.log10(np.sort(sizes)[len(sizes) // 4])), 2, 15))
    return next((count for count in range(most) if _is_rounded(sizes, count) and _is_rounded(distinct, count)), most)
