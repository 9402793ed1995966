"""Reading a column as numbers."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from engine.model.arrays import Flags, Floats
from engine.model.table import BESIDE_ZERO
from engine.reading.notes import ColumnNotes
from engine.reading.values.cells import NOT_DETECTED, WORD, folded
from engine.reading.values.decimal_mark import DecimalMark
from engine.reading.values.parsed import Parsed
from engine.reading.values.units import LAB_FLAGS, is_unit, unit_key

_SIGNIFICANT = 6  # digits of a computed value that are worth printing in a cut-off


@dataclass(frozen=True, eq=False)
class Numbers:
    values: Floats
    distinct: Floats  # ascending, with each bound as written
    decimals: int
    unreadable: Flags  # by text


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
    tokens = [
        token if not token.unit or token.unit in flags or unit_key(token.unit) in units else WORD
        for token in column.tokens
    ]
    return replace(column, tokens=tokens), list(units.values())


def read_numbers(column: Parsed, unit: str, decimal_mark: DecimalMark, notes: ColumnNotes) -> Numbers:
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
    undetected[words] = [folded(text).lower() in NOT_DETECTED for text in column.chosen(words)]
    bounds = column.where(lambda token: token.bound)
    with_unit = column.where(lambda token: token.unit and unit_key(token.unit) == unit_key(unit))
    flagged = (column.where(lambda token: token.unit) & ~with_unit) | column.where(lambda token: token.flagged)
    column.note(notes, "bounds", "info", bounds)
    column.note(notes, "unit", "info", with_unit)
    if with_unit.any() and not column.cells.unit:
        bare = ~np.isnan(values) & (values != 0)
        bare[column.cells.holding(with_unit)] = False
        notes.add("unit_assumed", "warning", np.flatnonzero(bare))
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
