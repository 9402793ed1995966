"""Telling a unit of measurement from any other text after a number."""

import re
import unicodedata
from functools import lru_cache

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
    stated = (own for own in (*bracketed, *last) if not (len(own) == 1 and own.isalpha()))
    return next((own for own in stated if is_unit(own) and is_unit(own.partition("/")[0] or own)), "")
