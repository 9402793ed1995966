"""Today's practice, as the user typed it or as a column records it."""

import re
from dataclasses import dataclass

import numpy as np

from engine.cohort.outcome import outcome_flags
from engine.model.cohort import Cohort
from engine.model.costs import REFER, RULE_IN, RULE_OUT
from engine.model.messages import InputError
from engine.model.metrics import Paths
from engine.model.protocol import Bands, Protocol, Route, Step
from engine.model.study import PracticeColumn, PracticeForm, PracticeStep
from engine.model.table import Column, matching, name_key, suggest
from engine.protocols.assembly import assemble
from engine.reading.values.cells import parse_amount

COMPARISON = re.compile(r"(<=|>=|≤|≥|<|>|=)?\s*(.+)")


@dataclass(frozen=True)
class _Range:
    """From one cut up to another. A cut is a value, and whether that value itself lies below the cut."""

    low: tuple[float, bool] = (-np.inf, False)
    high: tuple[float, bool] = (np.inf, False)


def practice_protocol(form: PracticeForm, cohort: Cohort) -> Protocol:
    steps = []
    for position, typed in enumerate(form.steps):
        go_on: Route = position + 1 if position + 1 < len(form.steps) else form.otherwise
        try:
            steps.append(_step(typed, find_test(typed.test, cohort), go_on))
        except InputError as error:
            raise InputError(f"Current practice, step {position + 1}: {error}") from error
    return assemble("current_practice", steps, 0 if steps else form.otherwise, cohort)


def find_test(name: str, cohort: Cohort) -> Column:
    if (own := matching(name, cohort.columns)) is None:
        raise InputError(f"“{name}” is not one of the tests. {suggest(name, list(cohort.columns))}")
    return cohort.columns[own]


def _step(typed: PracticeStep, column: Column, go_on: Route) -> Step:
    bands, ruled_out, ruled_in = (_number_bands if column.kind == "number" else _level_bands)(typed, column)
    if ruled_out & ruled_in:
        raise InputError(f"a result of {column.name} can meet both conditions. Change one so that they do not overlap.")
    routes: list[Route] = [go_on] * (bands.count + 1)
    for band in ruled_out | ruled_in:
        routes[band] = "rule in" if band in ruled_in else "rule out"
    return Step(column.name, bands, tuple(routes))


def _parts(condition: str) -> list[str]:
    return [part.strip() for part in re.split(r"\s+or\s+", condition, flags=re.IGNORECASE) if part.strip()]


def _number_bands(typed: PracticeStep, column: Column) -> tuple[Bands, set[int], set[int]]:
    sides = [[_range(part) for part in _parts(text)] for text in (typed.rule_out_if, typed.rule_in_if)]
    cuts = sorted({cut for ranges in sides for r in ranges for cut in (r.low, r.high) if np.isfinite(cut[0])})
    starts = [_Range().low, *cuts]
    ruled_out, ruled_in = (
        {band for band, start in enumerate(starts) if any(r.low <= start < r.high for r in ranges)} for ranges in sides
    )
    strict = tuple(position for position, (_, is_strict) in enumerate(cuts) if is_strict)
    return Bands(tuple(value for value, _ in cuts), strict), ruled_out, ruled_in


def _range(text: str) -> _Range:
    match = COMPARISON.fullmatch(text)
    try:
        value = parse_amount(match[2] if match else text)
    except InputError as error:
        raise InputError(f"“{text}” is not a condition. Write it like “< 5”, “>= 14” or “< 0.4 or > 4”.") from error
    sign = ((match and match[1]) or "=").replace("<=", "≤").replace(">=", "≥")
    if sign == "=":
        return _Range((value, False), (value, True))
    return _Range(high=(value, sign == "≤")) if sign in "<≤" else _Range(low=(value, sign == ">"))


def _level_bands(typed: PracticeStep, column: Column) -> tuple[Bands, set[int], set[int]]:
    ruled_out, ruled_in = (_levels(text, column) for text in (typed.rule_out_if, typed.rule_in_if))
    rest = tuple(level for level in column.levels if level not in (*ruled_out, *ruled_in))
    groups = tuple(group for group in (ruled_out, rest, ruled_in) if group)
    out_bands, in_bands = ({i for i, group in enumerate(groups) if set(group) & set(s)} for s in (ruled_out, ruled_in))
    return Bands(groups=groups), out_bands, in_bands


def _levels(condition: str, column: Column) -> tuple[str, ...]:
    known = {name_key(level): level for level in column.levels}
    levels = []
    for part in [condition] if name_key(condition) in known else _parts(condition):
        if part not in column.levels and name_key(part) not in known:
            raise InputError(f"{column.name} has no result “{part}”. {suggest(part, list(column.levels))}")
        levels.append(part if part in column.levels else known[name_key(part)])
    return tuple(dict.fromkeys(levels))


def recorded_paths(practice: PracticeColumn, decisions: Column, cohort: Cohort) -> Paths:
    """The recorded decisions, each priced by the tests in use that the patient has a result for."""
    verdict = np.full(len(cohort), RULE_OUT, dtype=np.int8)
    if not practice.rule_in:
        raise InputError(f"Say which values of “{decisions.name}” mean that the patient was ruled in.")
    if practice.refer:
        verdict[outcome_flags(decisions, practice.refer)[1]] = REFER
    verdict[outcome_flags(decisions, practice.rule_in)[1]] = RULE_IN
    tests = [find_test(name, cohort) for name in practice.tests]
    done = np.array([~np.isnan(test.values) for test in tests]).reshape(len(tests), len(cohort))
    patterns, path = np.unique(done.T, axis=0, return_inverse=True)
    orders = tuple(cohort.tariff.orders(tests[i].name for i in np.flatnonzero(row)) for row in patterns)
    prices = np.array([cohort.tariff.total(order) for order in orders])
    return Paths(verdict, path, orders, prices, np.arange(len(orders)), np.full(len(orders), REFER, dtype=np.int8))
