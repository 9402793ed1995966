"""Bringing a test's results to one unit. Pint does the algebra, on the units as laboratories mean them."""

import math
import re
import unicodedata
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np

from engine.combining.texts import BLANK, Texts
from engine.model.arrays import Floats
from engine.model.messages import InputError
from engine.model.recipe import UnitChoice
from engine.reading.notes import quoted
from engine.reading.values.cells import unit_key

# In lower case, as exports ignore case. Pint's own list would take K/uL for kelvins and U/L for katals.
_DEFINITIONS = """
kilo- = 1e3 = k-
deci- = 1e-1 = d-
centi- = 1e-2 = c-
milli- = 1e-3 = m-
micro- = 1e-6 = u- = mc-
nano- = 1e-9 = n-
pico- = 1e-12 = p-
femto- = 1e-15 = f-
gram = [mass] = g = gm = gramm
meter = [length] = m = metre
liter = decimeter ** 3 = l = litre = ltr
cubic_millimeter = millimeter ** 3 = cumm = cmm
cubic_centimeter = centimeter ** 3 = cc
mole = [substance] = mol
equivalent = [charge] = eq = val
osmole = [osmoles] = osm = osmol
unit = [activity] = u = iu = ui = ie = e
second = [time] = s = sec = sek = sekunde = sekunden = seg = seconde
minute = 60 * second = min = minuten
hour = 60 * minute = h = hr = std = stunde
day = 24 * hour = d
year = 365.25 * day = y = yr
pascal = [pressure] = pa
mmhg = 133.322 * pascal = torr
celsius = [temperature] = cel = degc
percent = 0.01 = pct
ratio = 1
count = 1 = cell = beat = breath = copy = copies = cop
thousand = 1e3 = k = thou = thous = th = tsd
million = 1e6 = mio = mill
bpm = 1 / minute
hpf = [high_power_field]
"""
_REWRITTEN = (
    (r"[{}\[\]_]|\.$|^[x*] ?(?=1)", ""),  # UCUM's annotations stay, since {FEU} is not {DDU}
    (r"^10 ?(?:\^|\*\*?|e)? ?([1-9]\d?)(?= ?/)", r"10**\1"),
    (r"^10\((\d\d?)\)", r"10**\1"),
    (r"(?<=\d),(?=\d\d(?!\d))", "."),
    (r"microns?\b", "um"),
    (r"(?<![a-z])sq\.? ?(\w?m)\b", r"\g<1>2"),
    (r"\bcu\.? (\w?m)\b", r"\g<1>3"),
    (r"^vol\.?[ -]?(?=%)", ""),
    (r"(?<=g) ?%", "/dl"),
    (r"^m(?=/(?:ul|mcl|mm3|cumm))", "million"),
    (r"%", "percent"),
    (r"° ?c|^c$", "celsius"),
    (r" per ", "/"),
    (r"(?<=m)\^?([23])\b", r"**\1"),
    (r"^#?/", "1/"),
    (r" ", ""),
)
_COUNTS = {"G/L": "10^9/l", "G/l": "10^9/l", "Gpt/l": "10^9/l", "T/L": "10^12/l", "T/l": "10^12/l", "Tpt/l": "10^12/l"}
# These are one unit for some tests only: for ions of one charge, and for a percentage of weight in volume.
_SOMETIMES_EQUAL = (("meq/l", "mmol/l"), ("%", "g/dl"))
_MONOVALENT = re.compile(r"sod[iu]|natri|potas|kali|[ck]h?lor|bi[ck]arb|hco3|anion|la[ck]tat|lithi|^(?:na|k|cl)\b")
_ALIKE, _ENOUGH = 1.2, 5  # the ratio of two medians that shows one unit, and the results that each needs


@dataclass(frozen=True)
class Units:
    found: tuple[tuple[str, int], ...]  # (unit, results), the commonest first, each with its equivalents' results
    chosen: str
    unsettled: tuple[str, ...]  # other units, about which the user has yet to decide
    unstated: int  # results without a unit, where others have one
    equivalents: tuple[str, ...] = ()  # of the chosen unit

    @property
    def others(self) -> tuple[str, ...]:
        return tuple(unit for unit, _ in self.found if not are_equivalent(unit, self.chosen))


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry(_DEFINITIONS.splitlines())


@lru_cache(maxsize=1024)
def _quantity(unit: str) -> Any:
    text = re.sub(r"^([munp])M$", r"\1mol/l", unicodedata.normalize("NFKC", unit).replace("μ", "u"))
    text = text.casefold().replace("μ", "u").replace("×", "x")
    for pattern, replacement in _REWRITTEN:
        text = re.sub(pattern, replacement, text)
    # Only products of names, small powers and numbers reach Pint, which would work out any arithmetic.
    factor = r"(?:[a-z]+(?:\*\*[23])?|10\*\*\d\d?|\d{1,4}(?:\.\d+)?[a-z]*(?:\*\*[23])?)"
    if not re.fullmatch(rf"{factor}(?:/{factor}){{0,3}}", text):
        return None
    try:
        registry = _registry()
        return registry.Quantity(registry.parse_expression("/".join(f"({part})" for part in text.split("/"))))
    except (AttributeError, ArithmeticError, SyntaxError, TypeError, ValueError):  # Pint's errors are of these
        return None


def is_known_unit(text: str) -> bool:
    return _quantity(text) is not None


def factor_between(unit: str, target: str) -> float | None:
    """By what a result in `unit` is multiplied to be in `target`, or None if that depends on the substance."""
    if unit_key(unit) == unit_key(target):
        return 1.0
    # G/L is grams or billions, whichever the other unit is.
    for pair in ((unit, target), (_COUNTS.get(unit, unit), _COUNTS.get(target, target))):
        one, other = map(_quantity, pair)
        if one is not None and other is not None and one.dimensionality == other.dimensionality and other.magnitude:
            factor = float(f"{(one / other).to_base_units().magnitude:.6g}")
            # A share of a mass is none of an amount, and HbA1c in mmol/mol is on another scale than in %.
            is_doubted = one.dimensionless and (factor != 1 or ("mol" in unit.lower()) != ("mol" in target.lower()))
            return None if is_doubted else factor
    return None


def are_equivalent(unit: str, other: str) -> bool:
    return factor_between(unit, other) == 1


def settle_unit(units: Texts, sizes: Floats, choice: UnitChoice, name: str) -> tuple[Units, Floats]:
    """The units of the test `name`, and each result's factor, which is NaN for one that is left out."""
    for unit, factor in choice.factors:
        if not 0 < factor < np.inf:
            raise InputError(f"The factor for “{choice.code}” in {unit} must be above 0.", "--factor")
    counts = np.bincount(units.codes[units.codes != BLANK], minlength=len(units.texts)).tolist()
    by_count = sorted(zip(units.texts, counts, strict=True), key=lambda item: (-item[1], item[0]))

    def given(unit: str) -> float | None:
        return next((factor for other, factor in choice.factors if are_equivalent(unit, other)), None)

    chosen = choice.unit or next((unit for unit, _ in _merged(by_count) if given(unit) is None), "")

    def is_chosen(unit: str) -> bool:
        if given(unit) is not None and unit_key(unit) != unit_key(chosen):
            return False
        return are_equivalent(unit, chosen) or (not choice.drop_others and _agree(unit, chosen, units, sizes, name))

    same = [unit for unit in units.texts if is_chosen(unit)]
    factors = [1.0 if unit in same else given(unit) or math.nan for unit in units.texts]
    found = _merged([(chosen if unit in same else unit, count) for unit, count in by_count])
    others = tuple(unit for unit, _ in found if unit != chosen and given(unit) is None)
    if choice.drop_others and found and len(others) == len(found):
        raise InputError(f"“{choice.code}” has no result in {chosen}, only in {quoted(others)}.", "--test-unit")
    # Among several units, nothing shows which one a bare number is in. A word needs none.
    by_result = units.spread(factors, 1.0 if len(same) == len(units.texts) else math.nan, float)
    by_result[~np.isfinite(sizes) & (units.codes == BLANK)] = 1
    unstated = int(np.count_nonzero((units.codes == BLANK) & np.isfinite(sizes))) if found else 0
    equivalents = tuple(unit for unit in same if unit_key(unit) != unit_key(chosen))
    return Units(found, chosen, () if choice.drop_others else others, unstated, equivalents), by_result


def _merged(counts: list[tuple[str, int]]) -> tuple[tuple[str, int], ...]:
    totals: dict[str, int] = {}
    for unit, count in counts:
        first = next((other for other in totals if are_equivalent(unit, other)), unit)
        totals[first] = totals.get(first, 0) + count
    return tuple(sorted(totals.items(), key=lambda item: -item[1]))


def _agree(unit: str, chosen: str, units: Texts, sizes: Floats, name: str) -> bool:
    """Whether two units that are equal for some tests are so for this one, as its name or its results show."""
    for pair in _SOMETIMES_EQUAL:
        if any(are_equivalent(unit, one) and are_equivalent(chosen, other) for one, other in (pair, pair[::-1])):
            if pair[0] == "meq/l" and _MONOVALENT.search(name.casefold()):
                return True
            holding = (
                units.spread([are_equivalent(text, wanted) for text in units.texts], False, bool) for wanted in pair
            )
            groups = [np.abs(sizes[held & np.isfinite(sizes)]) for held in holding]
            if min(map(len, groups)) >= _ENOUGH:
                low, high = sorted(map(np.median, groups))
                return bool(high <= _ALIKE * low)
    return False
