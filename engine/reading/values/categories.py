"""Reading a column as categories or as text."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from engine.model.arrays import Flags, Floats
from engine.model.table import ColumnChoice
from engine.reading.notes import ColumnNotes
from engine.reading.values.cells import folded, parse_cell, tidy
from engine.reading.values.parsed import Parsed, label_key

_PLUSES = re.compile(r"\(?(?:(\d) ?\+|\+(\d)|(\++)|(±|\+/?-|-/\+|trace))\)?", re.IGNORECASE)
_NOTHING = ("-", "(-)", "no", "n", "none", "nil", "neg", "negative", "absent", "normal")
_DEGREES = ("minimal", "slight", "low", "mild", "medium", "moderate", "high", "marked", "severe")
_RANGE = re.compile(r"(\d+(?:[.,]\d+)?) ?(?:(?:-|to) ?\d+(?:[.,]\d+)?|\+)")


def is_grade(text: str) -> bool:
    return bool(_PLUSES.fullmatch(folded(text)))


def dash_is_a_grade(texts: Sequence[str]) -> bool:
    keys = {folded(text).lower() for text in texts}
    if any(is_grade(key) or key in _DEGREES for key in keys):
        return True
    return not keys.isdisjoint(("pos", "positive")) and keys.isdisjoint(("neg", "negative"))


def _on_a_scale(level: str) -> tuple[float, int] | None:
    """Where a number, a bound or a range such as 40-59 lies."""
    if span := _RANGE.fullmatch(folded(level)):
        return float(span[1].replace(",", ".")), 2
    token = parse_cell(level)
    return (token.value(), ("<", "<=", "", ">=", ">").index(token.bound)) if token.kind == "number" else None


def _rank(level: str) -> tuple[float, int, str]:
    """Grades in their natural order, and other words by the alphabet, so that the order of rows never matters."""
    key = folded(level).casefold()
    place: tuple[float, int] | None
    if key in _NOTHING:
        place = -math.inf, 0
    elif pluses := _PLUSES.fullmatch(key):
        place = 0.5 if pluses[4] else float(pluses[1] or pluses[2] or len(pluses[3])), 2
    else:
        place = (1e300, _DEGREES.index(key)) if key in _DEGREES else _on_a_scale(level)
    return *(place or (math.inf, 0)), key + "\0" + level


def absent_texts(column: Parsed) -> Flags:
    absent = column.where(lambda token: token.kind == "missing")
    dashes = column.where(lambda token: token.kind == "dash")
    return absent | dashes if dashes.any() and not dash_is_a_grade(column.texts[:1000]) else absent


def read_categories(column: Parsed, choice: ColumnChoice, notes: ColumnNotes) -> tuple[Floats, tuple[str, ...], bool]:
    """Each cell's position among the levels, the levels, and whether they are in order."""
    absent = absent_texts(column)
    keys = [
        None if gone else label_key(text, choice.keep_case) for gone, text in zip(absent, column.texts, strict=True)
    ]
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for key, text, count in zip(keys, column.texts, column.cells.counts.tolist(), strict=True):
        if key is not None:
            spellings[key][key if parse_cell(key).kind == "dash" or _is_plain_number(key) else tidy(text)] += count
    labels = {key: min(seen, key=lambda text: (-seen[text], text)) for key, seen in spellings.items()}
    merged = [
        key is not None and len(spellings[key]) > 1 and tidy(text) != labels[key]
        for key, text in zip(keys, column.texts, strict=True)
    ]
    column.note(notes, "merged_case", "warning", np.array(merged, dtype=bool))
    stated = [label_key(level, choice.keep_case) for level in choice.order or column.cells.order]
    order = sorted(labels, key=lambda key: (stated.index(key) if key in stated else len(stated), _rank(labels[key])))
    position = {key: float(at) for at, key in enumerate(order)}
    levels = tuple(labels[key] for key in order)
    bands = all(map(_on_a_scale, levels)) and any(parse_cell(level).bound for level in levels)
    values = column.cells.spread([math.nan if key is None else position[key] for key in keys])
    return values, levels, bool(stated) or bands


def _is_plain_number(key: str) -> bool:
    return bool(re.fullmatch(r"-?\d+(\.\d+)?", key))


def read_texts(column: Parsed) -> tuple[Floats, tuple[str, ...]]:
    """Each distinct text as it is written, so that ids such as 007 and 7 stay apart."""
    absent = column.where(lambda token: token.kind in ("missing", "dash"))
    levels, codes = tuple(column.chosen(~absent)), np.where(absent, np.nan, np.cumsum(~absent) - 1)
    if len(column.replaced):
        index: dict[str, int] = {}
        codes[~absent] = [index.setdefault(text, len(index)) for text in levels]
        levels = tuple(index)
    return column.cells.spread(codes), levels
