"""What one cell's text says, taken on its own."""

import math
import re
import unicodedata
from functools import lru_cache
from typing import Literal, NamedTuple

from engine.model.messages import InputError
from engine.reading.values.units import CURRENCY, is_unit

MISSING = frozenset({"", "na", "n/a", "n.a.", "n.a", "n/d", "<na>", "nan", "nat", "null", "(null)", "\\n", "?", "."})
NOT_DETECTED = frozenset({"nd", "n.d.", "n.d", "not detected", "undetectable", "undetected", "bdl", "<lod", "<loq"})

# Unicode's own compatibility folding would turn 10⁹ into 109.
_FOLDED = {
    **{wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)},
    **dict.fromkeys(map(ord, "−‐‑‒–—"), "-"),
    **dict.fromkeys(map(ord, "\x00\u200b\u200e\u200f\ufeff"), ""),
    **dict.fromkeys(map(ord, "≤≦⩽"), "<="),
    **dict.fromkeys(map(ord, "≥≧⩾"), ">="),
    ord("’"): "'",
    ord("٫"): ".",
}
_RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺", "0123456789-+", "^")
_ERROR = re.compile(r"#[^\W\d][\w/¡ ]*[!?]|#n/?[avbd]|#¡.+!|#¿.+\?|#{3,}|#getting_data|err:\d{3}")
_PLAIN = re.compile(r"-?(?:\d{1,15}|\d{1,15}\.(?:\d{1,2}|\d{4,20})|0\.\d{3})")
_THREE_DECIMALS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_POWER = r"10(?:\^[-+]?\d{1,3}|[⁻⁺]?[⁰¹²³⁴⁵⁶⁷⁸⁹]{1,3})"
_NUMBER = re.compile(
    rf"(?P<bound>[<>]=?|=[<>])? ?(?P<sign>[-+])? ?(?:(?P<money>{CURRENCY}) ?(?P<late_sign>-)?)?"
    rf"(?:(?P<bare>{_POWER})|(?P<digits>[.,]?\d+(?:[.,']\d+| \d{{3}}(?!\d))*)"
    rf"(?:[eE](?P<exponent>[-+]?\d{{1,3}})| ?[x×*] ?(?P<power>{_POWER})$)?)"
    rf"(?:(?P<full_stop>\.)| ?(?P<unit>(?:[x×*] ?)?{_POWER} ?/.+|(?:{CURRENCY})"
    r"|(?:[^\W\d⁰¹²³⁴⁵⁶⁷⁸⁹½¼¾]|[%‰°℃℉㎎-㏿*↑↓]|/\D).*))?"
)
_UNDER_MARK = {
    mark: re.compile(
        rf"(\d*|[1-9]\d{{0,2}}(?:[{other}' ]\d{{3}})+|[1-9]\d?(?:[{other}]\d\d)+[{other}]\d{{3}})(?:[{mark}](\d+))?"
    )
    for mark, other in (".,", ",.")
}
_LONGEST_NUMBER = 60
# What a laboratory writes beside a number to say how it reads it.
_VERDICT = (
    r"(?i:(?:weak(?:ly)? |strong(?:ly)? )?(?:pos|neg)(?:itive?|ative?|\.)?|(?:non.?)?reactive|(?:not )?detected"
    r"|equivocal|borderline|indeterminate)|弱?[阳陽阴陰]性"
)
_LEVEL = r"(?i:(?:critical(?:ly)? )?(?:high|low)|hi|lo|(?:ab)?normal|critical)"
_FLAG = rf"(?:HH?|LL?|[A!]|\*+|\++|-|±|\+/?-|{_VERDICT}|{_LEVEL})"
_FLAGGED = re.compile(
    rf"(?:[(\[]{_FLAG}[)\]] ?|(?:HH?|LL?) |[↑↓▲▼*]+ ?)(.+)"
    rf"|(?:{_VERDICT}|\++|-) ?[(\[](.+)[)\]]|(?:{_VERDICT})[:,]? ?([<>\d].*)"
    rf"|(.+?)(?: ?[(\[](?:{_FLAG}|[↑↓])[)\]]| (?i:high|low)| ?[↑↓▲▼!]+)|(.+ \S*/\S+) (?:HH?|LL?|\*+)"
    rf"|([<>\d].*?),? ?(?:{_VERDICT})|(.*\d[.,]\d+)(?: ?(?:\++|±|\+/-)| -)|(.*\d\d) (?:\++|-)"
)
# A limit in words. One digit before a plus is a grade.
_LIMITS = [
    (sign, re.compile(rf"(?:{before}) ?([-\d].*)|(.*?\d.*?) ?(?:{after})", re.IGNORECASE))
    for sign, before, after in (
        ("<", "less than|below|under|小于|小於", "未満"),
        (">", "(?:more|greater) than|above|over|大于|大於", "超"),
        ("<=", "up to|at most", "以下|(?:or|and) (?:less|under|below|younger)"),
        (">=", "at least", r"以上|(?:or|and) (?:more|over|above|older)|(?<=\d\d)\+"),
    )
]


class Token(NamedTuple):
    """A cell's reading. A number has a value under each decimal mark, which is NaN if that mark cannot be meant."""

    kind: Literal["missing", "dash", "number", "word"]
    point: float = math.nan
    comma: float = math.nan
    bound: str = ""
    unit: str = ""
    flagged: bool = False  # as high, low, positive or negative, by a mark that can be no unit

    @property
    def ambiguous(self) -> bool:
        return self.point < self.comma or self.comma < self.point

    @property
    def mark(self) -> str:
        """The decimal mark that this cell proves, if any."""
        if math.isnan(self.point) == math.isnan(self.comma):
            return ""
        return "," if math.isnan(self.point) else "."

    def value(self, mark: str = ".") -> float:
        return self.comma if (self.mark or mark) == "," else self.point


BLANK, DASH, WORD = Token("missing"), Token("dash"), Token("word")


def tidy(text: str) -> str:
    """The text with single spaces and composed accents, as it is shown."""
    return " ".join(unicodedata.normalize("NFC", text.replace("\x00", "")).split())


def folded(text: str) -> str:
    """The text with plain forms for full-width characters, dashes and signs."""
    return tidy(text if text.isascii() else text.translate(_FOLDED))


@lru_cache(maxsize=16_384)  # the columns of a wide table repeat each other's cells
def parse_cell(text: str) -> Token:
    if _PLAIN.fullmatch(text):
        value = float(text)
        return Token("number", value, math.nan if "." in text else value)
    if _THREE_DECIMALS.fullmatch(text):
        return Token("number", float(text), float(text.replace(".", "")))
    text = folded(text)
    if text.startswith('="') and text.endswith('"'):  # how exports stop Excel from dropping leading zeros
        text = text[2:-1]
    lowered = text.lower()  # but Na is sodium
    if (lowered in MISSING and text != "Na") or (text.startswith(("#", "Err:")) and _ERROR.fullmatch(lowered)):
        return BLANK
    if not text.strip("-"):
        return DASH
    if len(text) > _LONGEST_NUMBER:
        return WORD
    if flagged := _FLAGGED.fullmatch(text):
        text = flagged[flagged.lastindex or 0]
    if text[0].isdigit() or " " in text or not text.isascii():  # which spares a million ids the search
        limits = ((sign, limit) for sign, pattern in _LIMITS if (limit := pattern.fullmatch(text)))
        text = next((sign + (limit[1] or limit[2]) for sign, limit in limits), text)
    token = _number(match) if (match := _NUMBER.fullmatch(text.removeprefix("'"))) else WORD
    return token._replace(flagged=True) if flagged and token.kind == "number" else token


def _number(match: re.Match[str]) -> Token:
    power = match["bare"] or match["power"]
    exponent = power[2:].translate(_RAISED) if power else match["exponent"] or "0"
    sign = "-" if "-" in (match["sign"], match["late_sign"]) else ""
    values = []
    for pattern in _UNDER_MARK.values():
        parts = pattern.fullmatch(match["digits"] or "1")
        whole = re.sub(r"\D", "", parts[1]) if parts else ""
        value = float(f"{sign}0{whole}.{parts[2] or 0}e{exponent}") if parts else math.nan
        values.append(value if math.isfinite(value) else math.nan)
    if match["exponent"] and values[0] < values[1] and "." in match["digits"]:
        values[1] = math.nan  # nobody groups thousands before an exponent
    elif match["exponent"] and values[1] < values[0] and "," in match["digits"]:
        values[0] = math.nan
    if all(map(math.isnan, values)) or (match["money"] and match["unit"]):
        return WORD
    if match["full_stop"] and not (match["digits"] or "").isdigit():
        return WORD
    bound = {"=<": "<=", "=>": ">="}.get(match["bound"], match["bound"] or "")
    return Token("number", values[0], values[1], bound, match["money"] or match["unit"] or "")


def is_number(text: str) -> bool:
    """Whether the cell is a number, with at most a familiar unit."""
    token = parse_cell(text)
    return token.kind == "number" and (not token.unit or is_unit(token.unit))


def is_word(text: str) -> bool:
    return parse_cell(text).kind not in ("missing", "dash") and not is_number(text)


def parse_amount(text: str) -> float:
    """One number as it is typed or pasted. A point is a decimal point, as everywhere in the window."""
    token, typed = parse_cell(text), text.strip()
    if token.kind != "number" or token.bound or (token.unit and not re.fullmatch(CURRENCY, token.unit)):
        raise InputError(f"“{typed}” is not a number." if typed else "Type a number.")
    if token.ambiguous and "," in folded(text):
        raise InputError(f"Type {token.point:g} without the comma, or {token.comma:g} if the comma is a decimal mark.")
    return token.value()
