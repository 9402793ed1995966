"""Rule-out limits: nobody is ruled out with a result unlike those of the past patients who were rightly ruled out."""

import math
from collections.abc import Callable
from functools import cache, partial

import numpy as np

from engine.model.arrays import Flags, Floats
from engine.model.cohort import FEWEST_SHOWN, Cohort
from engine.model.costs import RULE_OUT
from engine.model.protocol import Limit, Protocol
from engine.model.table import Column, Direction, Measure
from engine.protocols.directions import worse_side
from engine.scoring.decision_table import replace_limits
from engine.scoring.routing import endings

TAIL = 0.005  # the share of those rightly ruled out who lie beyond the point from which a limit is widened
WIDENING = 0.25  # as a share of that point's distance from the median
FEWEST = 20  # patients rightly ruled out; with fewer, all who were negative stand in for them
LARGEST_SLIP = 10.0  # a result in a unit a thousand times as large is hardly ever above this
WIDE = 5  # a test whose greatest result is so many times its median may run into the thousands


def with_limits(protocol: Protocol, cohort: Cohort) -> Protocol:
    """The protocol with a limit, learned from these patients, for each of its tests that lacks one.

    A test that only says who the protocol is for has no worse side, and so gets a loose limit at both ends.
    One that rules nobody out needs none, and one from an older file keeps its ranges.
    """
    return limiter(cohort)(protocol)


def limiter(cohort: Cohort) -> Callable[[Protocol], Protocol]:
    """`with_limits` for many protocols of one cohort. Each test's worse side is found once."""
    return partial(_with_limits, cohort=cohort, worse_of=cache(partial(worse_side, cohort=cohort)))


def _with_limits(protocol: Protocol, cohort: Cohort, worse_of: Callable[[Column], Direction]) -> Protocol:
    guards, tests = protocol.safeguards, {*protocol.tests}
    tests.update(name for test in protocol.tests for name in protocol.measure(test).inputs)
    of_eligibility = guards.only_if.inputs if guards.only_if else ()  # an age of 999 shows nobody to be an adult
    admitting = {name for name in of_eligibility if name not in tests and protocol.measure(name).kind == "number"}
    tests = ((tests | admitting) & cohort.columns.keys()) - {limit.test for limit in guards.limits}
    guarded = protocol.differential.guarded
    rules_out = protocol.start == guarded or any(guarded in step.routes for step in protocol.steps)
    if protocol.is_old or not (tests and rules_out):
        return protocol
    cleared = (endings(protocol, cohort.columns, len(cohort)).verdict == RULE_OUT) & ~cohort.positive
    learned = (
        _limit(measure, cohort, cleared, None if measure.name in admitting else worse_of)
        for measure in protocol.measures
        if measure.name in tests
    )
    return replace_limits(protocol, (*guards.limits, *learned))


def _limit(measure: Measure, cohort: Cohort, cleared: Flags, worse_of: Callable[[Column], Direction] | None) -> Limit:
    test = cohort.columns[measure.name]
    known = ~np.isnan(test.values)
    like = cleared & known if np.count_nonzero(cleared & known) >= FEWEST else ~cohort.positive & known
    if np.count_nonzero(like) < 2 * FEWEST_SHOWN:
        return Limit(test.name)
    if test.kind != "number":
        return Limit(
            test.name, levels=tuple(level for level in _ominous(test, cohort, like) if level in measure.levels)
        )
    worse, everyone, typical = worse_of(test) if worse_of else None, test.values[known], np.sort(test.values[like])
    tails = np.quantile(typical, [TAIL, 1 - TAIL])
    lowest = float(tails[0] if worse in ("lower", "either") else everyone.min())
    highest = float(tails[1] if worse in ("higher", "either") else everyone.max())
    median, finest = float(typical[len(typical) // 2] + typical[~(len(typical) // 2)]) / 2, 10.0**-test.decimals
    below = WIDENING * (median - lowest)
    if everyone.min() >= 0:  # such results crowd towards zero, so their distance is a ratio
        below = lowest * (1 - (lowest / median) ** WIDENING) if lowest else 0.0
    low = _widened(lowest, below, finest, -1)
    high = _widened(highest + finest / 2, WIDENING * (highest - median), finest, 1)  # the limit itself is beyond
    whole_below = _whole_below(test, everyone, low) if worse in ("higher", "either") else None
    return Limit(test.name, low, high, worse, whole_below=whole_below)


def _ominous(test: Column, cohort: Cohort, like: Flags) -> list[str]:
    """The levels that hardly anyone rightly ruled out had, and that are commoner among the positive patients."""
    known = ~np.isnan(test.values)
    typical, positive, negative = (
        np.bincount(test.values[who].astype(np.intp), minlength=len(test.levels)) / max(int(who.sum()), 1)
        for who in (like, known & cohort.positive, known & ~cohort.positive)
    )
    return [test.levels[at] for at in np.flatnonzero((typical <= TAIL) & (positive > negative))]


def _widened(point: float, margin: float, finest: float, outwards: int) -> float:
    """The next round number past the margin beyond a point, so that it shows no patient's result."""
    step = finest
    if margin > finest:
        power = 10.0 ** math.floor(round(math.log10(margin), 9))
        step = power * max(digit for digit in (1, 2, 5) if digit <= round(margin / power, 6))
    steps = round((point + outwards * margin) / step, 6)
    return float(f"{(math.ceil(steps) if outwards > 0 else math.floor(steps)) * step:.12g}") + 0.0


def _whole_below(test: Column, values: Floats, low: float) -> float | None:
    """A troponin of 1.2 among whole ng/L may be 1,200, given in µg/L or with a point between the thousands."""
    if test.formula or test.decimals or not 0 <= low < LARGEST_SLIP:
        return None
    return LARGEST_SLIP if values.max() > max(WIDE * np.median(values), 2 * LARGEST_SLIP) else None
