"""What one cell's text says, taken on its own."""

import math
import re
import unicodedata
from collections.abc import Sequence
from datetime import date
from functools import lru_cache
from typing import Literal, NamedTuple

from engine.model.messages import InputError

# Telling a unit of measurement from any other text after a number.

CURRENCY = r"(?:US|CA|AU|NZ|HK|[CAR])?[$€£¥₹₩₽₺￥￡]|USD|EUR|GBP|CAD|AUD|CHF|JPY|CNY|INR|SEK|NOK|DKK|kr\.?|zł|円|元"
NO_UNIT = "no unit"  # of plain numbers that cannot be taken to share the unit of other cells
LAB_FLAGS = frozenset({"H", "L", "HH", "LL", "*", "**", "↑", "↓"})  # a laboratory's mark on an abnormal result

_UNIT = re.compile(
    r"[kdcmunpf]?(?:g|l|m|mol|eq|iu|u|s|pa|v|kat|osm|cal|hz)[23]?|mmhg|cmh2o|bpm|(?:m?g)?%|‰|°[cf]?|[cf]|lb|oz"
    r"|in|inch(?:es)?|ft"
    r"|(?:year|yr|month|mo|week|wk|day|hour|hr|minute|min|second|sec|point|beat|cell|unit)s?|[ydh]|歳|岁"
    r"|[^ ]* ?/ ?[^\W\d].*|/?x?10\^?\d+.*"
)


@lru_cache(maxsize=1024)
def unit_key(unit: str) -> str:
    """What two spellings of one unit have in common."""
    key = unicodedata.normalize("NFKC", unit).casefold().replace("μ", "u").replace("mcg", "ug").replace("×", "x")
    key = re.sub(r"^[x*]|[ ^]|\.$", "", key)
    return re.sub(r"^(?:years?|yrs?)$", "y", key) if key.startswith("y") else re.sub(r"(?<=[a-z]{3})s$", "", key)


@lru_cache(maxsize=1024)
def is_unit(text: str) -> bool:
    key = unit_key(text)
    return bool(_UNIT.fullmatch(key) or re.fullmatch(CURRENCY, text)) and key.lstrip("#") not in ("n/a", "n/d")


def bare_unit(text: str) -> str:
    """A unit as a row of units writes it, without its brackets."""
    return text[1:-1].strip() if text[:1] + text[-1:] in ("()", "[]") else text


def unit_in_name(name: str) -> str:
    """The unit that a header states, as in “glucose (mg/dL)” or “glucose, mg/dL”; else nothing."""
    bracketed = re.findall(r"[(\[] ?([^()\[\]]+?) ?[)\]]", name)
    last = re.findall(r"[ ,_](%|[^ ,_()\[\]]+/[^ ,_()\[\]]{1,4})$", name)
    # A lone letter is as likely a side or a sex, and a slash may only join two names.
    stated = (word for word in (*bracketed, *last) if not (len(word) == 1 and word.isalpha()))
    return next((word for word in stated if is_unit(word) and is_unit(word.partition("/")[0] or word)), "")


MISSING = frozenset({"", "na", "n/a", "n.a.", "n.a", "n/d", "<na>", "nan", "nat", "null", "(null)", "\\n", "?", "."})
NOT_DETECTED = frozenset({"nd", "n.d.", "n.d", "not detected", "undetectable", "undetected", "bdl", "<lod", "<loq"})
# In a column that is known to hold numbers, these say the same.
TOO_LOW = NOT_DETECTED | {"neg", "neg.", "negative", "negativ", "négatif", "negativo", "none seen", "阴性", "陰性"}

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
_CRITICAL = re.compile(r"(?<![A-Za-z])(?:HH|LL)(?![A-Za-z])|(?i:critical)|!|↑↑|↓↓|\*\*")
_STATES_A_RESULT = re.compile(
    r"(?i)^[<>+]|^\W*\d|\d$|\b(?:hi|lo|hh|ll|high|low|elevated|raised|above|below|over|under|exceeds?|critical|tntc"
    r"|(?:ab)?normal|wnl|pos|positi[fv]\w*|trace|hoch|niedrig|erhöht|élevé|alto|bajo)\b|[阳陽]性"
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
    """What one cell's text is, with its number and its unit if it has them."""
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


def is_marked_critical(text: str) -> bool:
    """Whether a number's cell bears a laboratory's mark for a result that needs action at once."""
    return bool(_CRITICAL.search(folded(text)))


def states_a_result(text: str) -> bool:
    """Whether a cell that is no number says how high the result was, and not just why there is none."""
    return folded(text).lower() not in TOO_LOW and bool(_STATES_A_RESULT.search(folded(text)))


def is_number(text: str) -> bool:
    """Whether the cell is a number, with at most a familiar unit."""
    token = parse_cell(text)
    return token.kind == "number" and (not token.unit or is_unit(token.unit))


def is_word(text: str) -> bool:
    """Whether the cell holds something that is neither a number nor a sign of a blank."""
    return parse_cell(text).kind not in ("missing", "dash") and not is_number(text)


def parse_amount(text: str) -> float:
    """One number as it is typed or pasted. A point is a decimal point, as everywhere in the window."""
    token, typed = parse_cell(text), text.strip()
    if token.kind != "number" or token.bound or (token.unit and not re.fullmatch(CURRENCY, token.unit)):
        raise InputError(f"“{typed}” is not a number." if typed else "Type a number.")
    if token.ambiguous and "," in folded(text):
        raise InputError(f"Type {token.point:g} without the comma, or {token.comma:g} if the comma is a decimal mark.")
    return token.value()


# Dates as they are written in cells.

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_TIME = r"(?:[t ,:]+(?P<hour>\d\d?):(?P<minute>\d\d)(?::\d\d(?:\.\d+)?)? ?(?P<half>[ap]m)? ?(?:z|utc|[-+][\d:]+)?)?"
_FORMS = [
    re.compile(form + _TIME)
    for form in (
        r"(?P<year>\d{4})[-/.年] ?(?P<month>\d\d?)[-/.月] ?(?P<day>\d\d?)日?",
        r"(?P<first>\d\d?)(?P<gap>[-/.]) ?(?P<second>\d\d?)(?P=gap) ?(?P<year>\d{4}|\d\d)",
        rf"(?P<day>\d\d?)[-. ]*{_MONTH}[-, ]*(?P<year>\d{{4}}|\d\d)",
        rf"{_MONTH} (?P<day>\d\d?),? (?P<year>\d{{4}})",
    )
]
_CONVERTED = re.compile(rf"\d\d?[-. ]+{_MONTH}|(?:{'|'.join(_MONTHS)})[-. ]+\d\d|\d\d?月\d\d?日|\d\d?:\d\d:00( [ap]m)?")
_EPOCH = date(1970, 1, 1).toordinal()


def parse_date(text: str, day_first: bool = True) -> float:
    """The text's date as days since 1970, or NaN."""
    text = folded(text).lower()
    match = next(filter(None, (form.fullmatch(text) for form in _FORMS)), None)
    if match is None:
        return math.nan
    parts = match.groupdict()
    day, month = parts.get("day") or parts["first"], parts.get("month") or parts["second"]
    if "first" in parts and not day_first:
        day, month = month, day
    year = int(parts["year"])
    if len(parts["year"]) == 2:
        year += 1900 if year >= 69 else 2000  # the POSIX rule
    hour = int(parts["hour"] or 0)
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"] == "pm")
    try:
        days = date(year, _MONTHS.index(month) + 1 if month in _MONTHS else int(month), int(day)).toordinal()
    except ValueError:
        return math.nan
    return days - _EPOCH + (hour * 60 + int(parts["minute"] or 0)) / 1440


def is_date(text: str) -> bool:
    """Whether the text is a date, with the day or the month first."""
    return not (math.isnan(parse_date(text)) and math.isnan(parse_date(text, day_first=False)))


def looks_converted(text: str) -> bool:
    """Whether a spreadsheet may have made it of 3-5 or 1:40, as it makes 5-Mar and 01:40:00."""
    return bool(_CONVERTED.fullmatch(folded(text).lower())) or is_date(text)


def parse_dates(texts: Sequence[str]) -> tuple[list[float], bool]:
    """The dates under the order of day and month that fits more of them, and whether the other fits as well."""
    day_first = [parse_date(text) for text in texts]
    month_first = [
        days if text[:4].isdigit() else parse_date(text, day_first=False)
        for text, days in zip(texts, day_first, strict=True)
    ]
    lead = sum(map(math.isnan, month_first)) - sum(map(math.isnan, day_first))
    differ = any(abs(one - other) > 0 for one, other in zip(day_first, month_first, strict=True))
    return month_first if lead < 0 else day_first, lead == 0 and differ


def in_one_order(texts: Sequence[str]) -> bool:
    """Whether these dates follow one another alike, whether the day or the month comes first."""
    readings = ((parse_date(text), parse_date(text, day_first=False)) for text in texts)
    month_first = [other for _, other in sorted(pair for pair in readings if not math.isnan(sum(pair)))]
    return month_first == sorted(month_first)
