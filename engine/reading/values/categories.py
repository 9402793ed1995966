"""Reading a column as categories or as text, in their natural order if they have one."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from engine.model.arrays import Flags, Floats
from engine.model.table import ColumnChoice
from engine.reading.notes import ColumnNotes
from engine.reading.values.cells import folded, is_unit, looks_converted, parse_cell, tidy, unit_key
from engine.reading.values.parsed import Parsed, label_key

# Categories that have a natural order: ranges, titres, pluses and common grades in words.


class Size(NamedTuple):
    low: float
    high: float
    unit: str = ""


_PLUSES = re.compile(r"\(?(?:(\d) ?\+|\+(\d)|(\++)|(±|\+/?-|-/\+|trace))\)?", re.IGNORECASE)
_NUMBER = r"\d+(?:[.,]\d+)*"
_RANGE = re.compile(rf"({_NUMBER}) ?(?:[-~〜]|to) ?({_NUMBER}) ?(.*)")
_TITRE = re.compile(r"([<>]=?)? ?1 ?[:/] ?([1-9]\d*)")
_NOTHING = (
    r"-|\(-\)|0|no|n|none( seen)?|nil|neg|negative|absent|normal|not (seen|detected)|non.?reactive|nr|陰性|阴性|なし"
)
_TOO_MANY = re.compile(
    r"tntc|too numerous( to count)?|numerous|innumerable|plenty|many|packed( field)?|full field|loaded|confluent|多数"
)
# Each runs from the least to the most. A word that fits no better than its neighbour shares its place.
_GRADES = {
    "yes or no": ("no|n|false|absent|neg|negative|陰性|阴性|なし", "yes|y|true|present|pos|positive|陽性|阳性|あり"),
    "level": (
        "none|nil|no",
        "extremely low|(critical(ly)?|panic) low",
        "very low",
        "low",
        "low.normal",
        "normal|medium|moderate|intermediate|average|middle|mid",
        "high.normal|borderline( high)?",
        "high|raised|elevated",
        "very high",
        "extreme|extremely high|(critical(ly)?|panic) high",
    ),
    "severity": (
        _NOTHING + "|asymptomatic|no (pain|symptoms)|no[nt].?tender",
        "minimal|trace|trivial|very mild",
        "mild|slight|軽度|轻度",
        "mild(-| to |/)moderate",
        "moderate|中等度|中度",
        "moderate(-| to |/)severe|moderately severe",
        "severe|marked|重度",
        "very severe|critical|profound|extreme",
    ),
    "amount": (
        _NOTHING,
        "trace|rare|scanty?",
        "occasional",
        "few|small|light",
        "some|moderate|medium",
        "many|large|heavy",
        "numerous|plenty|abundant|profuse|very large",
        "tntc|packed|loaded",
    ),
    "likelihood": (
        "no|none|excluded",
        "(very|highly) unlikely",
        "unlikely|improbable|doubtful",
        "possible",
        "probable|likely",
        "(very|highly) (likely|probable)",
        "definite|certain|confirmed",
    ),
    "reaction": (
        _NOTHING,
        "equivocal|borderline",
        "weak(ly)? (positive|reactive)",
        "pos|positive|reactive",
        "strong(ly)? (positive|reactive)",
    ),
    "frequency": ("never", "rarely|seldom", "sometimes|occasionally", "often|frequently", "usually", "always"),
    "quality": ("very poor", "poor", "fair", "good", "very good", "excellent"),
    "stage": tuple(rf"((stage|grade|class|nyha|asa) )?{step}" for step in ("0", "i", "ii", "iii", "iv", "v")),
}


def _key(text: str) -> str:
    return folded(text).casefold().replace("_", " ").removesuffix(".")


def is_grade(text: str) -> bool:
    """Whether the text is a grade in signs, such as + or 2+."""
    return bool(_PLUSES.fullmatch(folded(text)))


def is_span(text: str) -> bool:
    """Whether the text is a range or a titre."""
    key = _key(text)
    return bool((_RANGE.fullmatch(key) and _range(key)) or _TITRE.fullmatch(key))


def _bounded(bound: str, value: float, unit: str = "") -> Size:
    low = -math.inf if "<" in bound else math.nextafter(value, math.inf) if bound == ">" else value
    high = math.inf if ">" in bound else math.nextafter(value, -math.inf) if bound == "<" else value
    return Size(low, high, unit)


def _range(key: str) -> Size | None:
    if re.fullmatch(_NOTHING, key) and key != "0":
        return Size(-math.inf, -math.inf)
    if _TOO_MANY.fullmatch(key):
        return Size(math.inf, math.inf)
    if key in ("rare", "occasional"):  # on microscopy: more than none, and fewer than one in each field
        return Size(0, 0.25 if key == "rare" else 0.5)
    if span := _RANGE.fullmatch(key):
        low, high = parse_cell(span[1]).value(), parse_cell(span[2]).value()
        is_range = low < high and (not span[3] or is_unit(span[3]) or span[3].isalpha())
        return Size(low, high, unit_key(span[3]).lstrip("/")) if is_range else None
    token = parse_cell(f">={key[:-1]}" if re.fullmatch(r"\d\+", key) else key)
    if token.kind != "number" or (token.unit and not (token.bound or is_unit(token.unit))):
        return None
    return _bounded(token.bound, token.value(), unit_key(token.unit).lstrip("/"))


def _titre(key: str) -> Size | None:
    if titre := _TITRE.fullmatch(key):
        return _bounded(titre[1] or "", math.log2(int(titre[2])))
    return Size(-math.inf, -math.inf) if re.fullmatch(_NOTHING, key) else None


def _pluses(key: str) -> Size | None:
    if pluses := _PLUSES.fullmatch(key):
        count = 0.5 if pluses[4] else float(pluses[1] or pluses[2] or len(pluses[3]))
        return Size(count, count)
    return Size(0, 0) if re.fullmatch(_NOTHING, key) else None


def _grade(words: Sequence[str], key: str) -> Size | None:
    return next((Size(at, at) for at, word in enumerate(words) if re.fullmatch(word, key)), None)


_SCALES: dict[str, Callable[[str], Size | None]] = {
    **{name: partial(_grade, words) for name, words in _GRADES.items()},
    "pluses": _pluses,
    "titres": _titre,
    "ranges": _range,
}


@lru_cache(maxsize=4096)
def size_on(scale: str, text: str) -> Size | None:
    """Where the text lies on the named scale; None if it is off it, or there is no such scale."""
    return _SCALES[scale](_key(text)) if scale in _SCALES else None


def scale_of(levels: Sequence[str]) -> str:
    """The first scale that has a place for every level. Plain numbers may be codes, and so lie on none."""
    tokens = map(parse_cell, levels)
    if len(levels) < 2 or all(token.kind == "number" and not token.bound for token in tokens):
        return "pluses" if len(levels) > 1 and all(map(is_grade, levels)) else ""
    for scale in _SCALES:
        if all(size_on(scale, level) for level in levels):
            sizes = {size for level in levels if (size := size_on(scale, level))}
            if len(sizes) > 1 and len({size.unit for size in sizes} - {""}) < 2:
                return scale
    return ""


def placed(text: str, levels: Sequence[str], scale: str) -> float:
    """The position of the level nearest in size; NaN for a text off the scale, or too wide to belong to one level."""
    size = size_on(scale, text)
    sizes = {at: measured for at, level in enumerate(levels) if (measured := size_on(scale, level))}
    if not size or not sizes or (size.unit and {other.unit for other in sizes.values()} - {"", size.unit}):
        return math.nan
    if size.low == size.high and math.isinf(size.low):
        return min(sizes) if size.low < 0 else max(sizes)
    overlapped = sum(other.low <= size.high and size.low <= other.high for other in sizes.values())
    if overlapped > (1 if math.isinf(size.high - size.low) else 2):
        return math.nan
    middle = size.high if math.isinf(size.low) else size.low if math.isinf(size.high) else (size.low + size.high) / 2
    return min(sizes, key=lambda at: (max(sizes[at].low - middle, middle - sizes[at].high, 0), -at))


# Whole columns.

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
    scale = max(("ranges", "titres"), key=lambda scale: sum(bool(size_on(scale, text)) for text in texts))
    strays = np.array([not size_on(scale, text) for text in column.texts]) & ~absent
    words = strays & ~np.array([looks_converted(text) for text in column.texts])
    return strays if column.count(words) <= _MOST_STRAYS * (column.count(~absent) + column.cells.stored) else None


def absent_texts(column: Parsed) -> Flags:
    """Which of a column's distinct texts mean no result. A dash does, unless it is a grade."""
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
