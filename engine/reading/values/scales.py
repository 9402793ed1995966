"""Categories that have a natural order: ranges, titres, pluses and common grades in words."""

import math
import re
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from engine.reading.values.cells import folded, parse_cell
from engine.reading.values.units import is_unit, unit_key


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
    return bool(_PLUSES.fullmatch(folded(text)))


def is_span(text: str) -> bool:
    """Whether it is a range or a titre."""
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
    sizes = {at: own for at, level in enumerate(levels) if (own := size_on(scale, level))}
    if not size or not sizes or (size.unit and {own.unit for own in sizes.values()} - {"", size.unit}):
        return math.nan
    if size.low == size.high and math.isinf(size.low):
        return min(sizes) if size.low < 0 else max(sizes)
    overlapped = sum(own.low <= size.high and size.low <= own.high for own in sizes.values())
    if overlapped > (1 if math.isinf(size.high - size.low) else 2):
        return math.nan
    middle = size.high if math.isinf(size.low) else size.low if math.isinf(size.high) else (size.low + size.high) / 2
    return min(sizes, key=lambda at: (max(sizes[at].low - middle, middle - sizes[at].high, 0), -at))
