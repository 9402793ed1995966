"""Each test's usual range: kept from past patients, so that new results in another unit or by a slip stand out.

The usual range runs from the fifth lowest past patient to the fifth highest, rounded outwards to one digit. The middle
half is kept likewise. A test with under ten results has neither.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from engine.model.arrays import Flags, Floats, Ints
from engine.model.cohort import FEWEST_SHOWN, Cohort
from engine.model.messages import Progress, no_progress, watched
from engine.model.table import YES_NO, Column, Measure
from engine.reading.values.cells import unit_in_name

NARROW = 8  # a range whose top is at most so many times its bottom keeps well clear of zero
BELOW = 4  # how many times below such a range a result is still plausible
ABOVE = (3, 20)  # and above any range: the ratio of its ends, within these bounds
WIDTHS = 2  # the same for a test that can be negative, in widths of its range
SURE_PERCENTAGE = 5  # where a percentage is always this large, one below 1 is a fraction

FEWEST_LOW, FEWEST, MANY = 3, 5, 20  # results, from which a whole column is judged
MOST = 0.8
BEYOND = 1.5  # how many times past the usual range most results lie, in another unit
UNDER_QUARTILE = (20, 4)  # how many times under the lower quartile their median lies: of a few results, and of MANY
OVER_QUARTILE = 10  # and how many times over the upper quartile nine in ten of them


def with_ranges(cohort: Cohort, progress: Progress = no_progress) -> Cohort:
    """The cohort with each numeric test's usual range recorded."""
    return replace(cohort, tests=tuple(with_range(test, cohort.person) for test in watched(cohort.tests, progress)))


def with_range(test: Column, person: Ints | None) -> Column:
    """The test with its usual range. The most extreme patients are left out, so that no end is a patient's result."""
    if test.kind != "number" or test.formula:
        return test
    if test.value_names == YES_NO:
        return replace(test, usual=(0.0, 1.0))
    usual, middle = _inner(test.values, person, 0), None
    if usual and usual[0] >= 0:
        middle = _inner(np.where(test.values > 0, test.values, np.nan), person, 0.25)
    return replace(test, usual=usual, middle=middle) if usual and usual[0] < usual[1] else test


def _inner(values: Floats, person: Ints | None, share: float) -> tuple[float, float] | None:
    lows = highs = values
    if person is not None:
        lows, highs = np.full((2, person.max() + 1), np.nan)
        np.fmin.at(lows, person, values)
        np.fmax.at(highs, person, values)
    lows, highs = lows[~np.isnan(lows)], highs[~np.isnan(highs)]
    if len(lows) < 2 * FEWEST_SHOWN:
        return None
    rank = max(FEWEST_SHOWN, int(share * len(lows))) - 1
    low, high = np.partition(lows, rank)[rank], np.partition(highs, -rank - 1)[-rank - 1]
    return _one_digit(low, math.floor), _one_digit(high, math.ceil)


def _one_digit(value: float, outwards: Callable[[float], int]) -> float:
    digits, power = f"{value:.9e}".split("e")
    return float(f"{outwards(float(digits))}e{power}")


@dataclass(frozen=True)
class Plausible:
    """Wider than the usual range, as real patients do lie outside that."""

    least: float
    most: float
    finest: float = 0.0  # a result between zero and this is far finer than the assay reports

    def excludes(self, values: Floats) -> Flags:
        return (values < self.least) | (values > self.most) | ((values > 0) & (values < self.finest))


def plausible(measure: Measure) -> Plausible | None:
    """The bounds within which a new result of this test can be believed; None if it has no usual range."""
    if measure.usual is None:
        return None
    low, high = measure.usual
    if measure.value_names[:2] == YES_NO:
        return Plausible(low, high)
    if low < 0:
        return Plausible(low - WIDTHS * (high - low), high + WIDTHS * (high - low))
    is_percentage = "%" in (measure.unit, unit_in_name(measure.name)) and low >= SURE_PERCENTAGE
    least = low / BELOW if measure.middle and (high <= NARROW * low or is_percentage) else 0.0
    most = high * (min(max(high / low, ABOVE[0]), ABOVE[1]) if low else ABOVE[1])
    # Small whole numbers are grades or counts, of which none at all is no surprise.
    least = 0.0 if low <= 2 and not measure.decimals else least
    return Plausible(least, most, 0.0 if least else float(f"1e{-measure.decimals - 1}"))


def in_other_units(columns: Iterable[Column]) -> dict[str, bool]:
    """The columns that look as if they were in another unit, and whether their results are too large."""
    found = ((column.name, _too_large(column)) for column in columns)
    return {name: large for name, large in found if large is not None}


def _too_large(column: Column) -> bool | None:
    """Zero is the same in every unit, and a sicker population still overlaps the usual range."""
    if column.usual is None or column.value_names[:2] == YES_NO:
        return None
    (low, high), sizes = column.usual, np.abs(column.values) if column.usual[0] < 0 else column.values
    count = np.count_nonzero(sizes > 0)

    def below(limit: float) -> int:
        return int(np.count_nonzero((sizes > 0) & (sizes < limit)))

    if count >= FEWEST:
        if np.count_nonzero(sizes > BEYOND * max(high, -low)) >= (0.5 if count >= MANY else MOST) * count:
            return True
        if below(low / BEYOND) >= MOST * count and high <= NARROW * low:
            return False
    if (limits := plausible(column)) and below(limits.finest) >= max(2, count / 2):
        return False
    if column.middle:
        lower, upper = column.middle
        if count >= MANY and below(OVER_QUARTILE * upper) <= 0.1 * count:
            return True
        if below(lower / UNDER_QUARTILE[int(count >= MANY)]) >= max(FEWEST_LOW, count / 2):
            return False
    return None
