"""Bringing a test's results to one unit."""

from dataclasses import dataclass

import numpy as np

from engine.combining.texts import BLANK, Texts
from engine.model.arrays import Floats
from engine.model.messages import InputError
from engine.model.recipe import UnitChoice
from engine.reading.notes import quoted
from engine.reading.values.units import unit_key


@dataclass(frozen=True)
class Units:
    found: tuple[tuple[str, int], ...]  # (unit, results), the commonest first
    chosen: str
    unsettled: tuple[str, ...]  # other units, about which the user has yet to decide
    unstated: int  # results without a unit, where others have one


def settle(units: Texts, choice: UnitChoice) -> tuple[Units, Floats]:
    """Also each result's factor, which is NaN for one that is left out."""
    counts = np.bincount(units.codes[units.codes != BLANK], minlength=len(units.texts))
    spelt: dict[str, str] = {}
    totals: dict[str, int] = {}
    for count, unit in sorted(zip((-counts).tolist(), units.texts, strict=True)):
        own = spelt.setdefault(unit_key(unit), unit)
        totals[own] = totals.get(own, 0) - count
    found = tuple(sorted(totals.items(), key=lambda item: -item[1]))
    factors = {unit_key(unit): factor for unit, factor in choice.factors}
    for unit, factor in choice.factors:
        if not 0 < factor < np.inf:
            raise InputError(f"The factor for “{choice.code}” in {unit} must be above 0.", "--factor")
    chosen = choice.unit or next((unit for unit, _ in found if unit_key(unit) not in factors), "")
    factors[unit_key(chosen)] = 1.0
    others = tuple(unit for unit, _ in found if unit_key(unit) not in factors)
    if choice.drop_others and found and len(others) == len(found):
        raise InputError(f"“{choice.code}” has no result in {chosen}, only in {quoted(others)}.", "--test-unit")
    # Among several units, nothing shows which one a bare number is in.
    bare = 1.0 if set(spelt) <= {unit_key(chosen)} else np.nan
    by_result = units.spread([factors.get(unit_key(unit), np.nan) for unit in units.texts], bare, float)
    unstated = int(np.count_nonzero(units.codes == BLANK)) if found else 0
    return Units(found, chosen, () if choice.drop_others else others, unstated), by_result


def other_units(units: Units) -> tuple[str, ...]:
    return tuple(unit for unit, _ in units.found if unit_key(unit) != unit_key(units.chosen))
