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
from engine.reading.values.dates import looks_converted
from engine.reading.values.parsed import Parsed, label_key
from engine.reading.values.scales import is_grade, is_span, scale_of, size_on

_FEW_SPANS, _MOST_SPANS = 10, 100
_MOST_STRAYS = 0.1  # of the cells in a column of ranges or titres


def _dash_is_a_grade(texts: Sequence[str]) -> bool:
    keys = {folded(text).lower() for text in texts}
    if any(is_grade(key) or key in ("minimal", "slight", "mild", "moderate", "marked", "severe") for key in keys):
        return not keys & {"none", "absent", "nil", "neg", "negative"} or any(map(is_grade, keys))
    return not keys.isdisjoint(("pos", "positive")) and keys.isdisjoint(("neg", "negative"))


def _rank(level: str, scale: str) -> tuple[float, float, str]:
    """Off a scale, "none" and numbers come first and words go by the alphabet, so the order of rows never matters."""
    size, token = size_on(scale or "ranges", level), parse_cell(level)
    place = size[:2] if size else (token.value() if token.kind == "number" else math.inf, math.inf)
    return *place, folded(level).casefold() + "\0" + level


def off_scale(column: Parsed, absent: Flags) -> Flags | None:
    """Among ranges or titres, the texts that are neither. None for any other column."""
    texts = list(column.chosen(~absent))
    like_codes = len(texts) > max(_FEW_SPANS, 0.9 * len(column.cells.at))  # such as telephone numbers
    if like_codes or len(texts) > _MOST_SPANS or sum(map(is_span, texts)) < 2:
        return None
    scale = max(("ranges", "titres"), key=lambda own: sum(bool(size_on(own, text)) for text in texts))
    strays = np.array([not size_on(scale, text) for text in column.texts]) & ~absent
    words = strays & ~np.array([looks_converted(text) for text in column.texts])
    return strays if column.count(words) <= _MOST_STRAYS * (column.count(~absent) + column.cells.stored) else None


def absent_texts(column: Parsed) -> Flags:
    absent = column.where(lambda token: token.kind == "missing")
    dashes = column.where(lambda token: token.kind == "dash")
    return absent | dashes if dashes.any() and not _dash_is_a_grade(column.texts[:1000]) else absent


def read_categories(column: Parsed, choice: ColumnChoice, notes: ColumnNotes) -> tuple[Floats, tuple[str, ...], str]:
    """Each cell's position among the levels, the levels, and the scale that they lie on, if any."""
    absent = absent_texts(column)
    is_stated = bool(choice.order or column.cells.order)
    if not (is_stated or choice.kind) and (strays := off_scale(column, absent)) is not None:
        column.note(notes, "stray_text", "warning", strays, kind="range or titre")
        absent = absent | strays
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
    column.note(notes, "merged_case", "info", np.array(merged, dtype=bool))
    stated = [label_key(level, choice.keep_case) for level in choice.order or column.cells.order]
    scale = "" if is_stated else scale_of(list(labels.values()))
    order = sorted(
        labels, key=lambda key: (stated.index(key) if key in stated else len(stated), _rank(labels[key], scale))
    )
    position = {key: float(at) for at, key in enumerate(order)}
    levels = tuple(labels[key] for key in order)
    values = column.cells.spread([math.nan if key is None else position[key] for key in keys])
    return values, levels, scale


def _is_plain_number(key: str) -> bool:
    return bool(re.fullmatch(r"-?\d+(\.\d+)?", key))


def read_texts(column: Parsed) -> tuple[Floats, tuple[str, ...]]:
    """Each distinct text as it is written, so that ids such as 007 and 7 stay apart."""
    absent = column.where(lambda token: token.kind in ("missing", "dash"))
    texts = list(column.chosen(~absent))
    levels = tuple(sorted(dict.fromkeys(texts) if len(column.replaced) else texts))
    codes = np.full(len(absent), np.nan)
    codes[~absent] = list(map(dict(zip(levels, range(len(levels)), strict=True)).__getitem__, texts))
    return column.cells.spread(codes), levels
