"""A combined table as CSV, and as the beginning of a study: with its recipe, its tests' minutes and their panels."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from engine.combining.combine import Combined
from engine.combining.diagnoses import OUTCOME
from engine.combining.export import Exports
from engine.combining.results import Series, read_results
from engine.combining.texts import BLANK
from engine.combining.times import in_one_zone
from engine.combining.units import are_equivalent
from engine.combining.vocabulary import unfit_as_tests
from engine.combining.window import Calendar
from engine.model.arrays import Floats, Ints
from engine.model.messages import Progress, no_progress
from engine.model.recipe import KeptTest, Recipe, UnitChoice
from engine.model.study import Label, Review, Study
from engine.model.table import Source, Table, name_key
from engine.model.tariff import Price, Rules

TOGETHER = 0.8  # of the orders that hold either of two tests, the share that must hold both
LEAST_ORDERS = 5
_CELLS_AT_ONCE = 1_000_000
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def csv_pieces(combined: Combined, progress: Progress, guard: Callable[[str], str] = str) -> Iterator[bytes]:
    """The table as UTF-8, piece by piece. `guard` sees each distinct text once, and may reword it."""

    def written(text: str) -> str:
        text = guard(text)
        return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text

    yield (",".join(map(written, combined.columns)) + "\r\n").encode("utf-8-sig")
    columns = [
        (np.array([*map(written, column.texts), ""], dtype=object), column.codes)
        for column in combined.columns.values()
    ]
    step = _CELLS_AT_ONCE // len(columns)
    for start in range(0, len(combined), step):
        progress("Writing the table", start / len(combined))
        cells = [texts[codes[start : start + step]].tolist() for texts, codes in columns]
        yield ("\r\n".join(map(",".join, zip(*cells, strict=True))) + "\r\n").encode()


def as_source(combined: Combined, exports: Exports, progress: Progress = no_progress) -> Source:
    """The combined table as the content of a CSV file, to be read like any other."""
    combined.check()
    stem = re.sub(r"(\.\w+)?(\.gz)?$", "", exports.results.name, count=1)
    return Source(f"{stem} (combined).csv", b"".join(csv_pieces(combined, progress)))


def settled_recipe(combined: Combined) -> Recipe:
    """The recipe with the tests, their names and their units as found, so that a later export gives these columns."""
    chosen = {choice.code: choice for choice in combined.recipe.units}
    kept = sorted(combined.kept, key=lambda test: test.code)
    units = []
    for test in kept:
        choice = chosen.get(test.code, UnitChoice(test.code))
        # Only this export's results have shown these to be one unit.
        shown = ((unit, 1.0) for unit in test.units.equivalents if not are_equivalent(unit, test.units.chosen))
        units.append(replace(choice, unit=test.units.chosen, factors=(*choice.factors, *shown)))
    return replace(
        combined.recipe,
        is_old=False,
        tests=tuple(KeptTest(test.code, test.name) for test in kept),
        units=tuple(choice for choice in units if choice != UnitChoice(choice.code)),
    )


def first_study(combined: Combined, exports: Exports, table: Table) -> Study:
    """What the exports tell about the study. `table` is the combined table as it was read."""
    recipe, kept = combined.recipe, combined.kept
    key = next(iter(combined.columns))
    patient = table.find(recipe.patient) if recipe.patient else None
    patient_id = patient.name if patient else key
    # A test is known by its code, whatever its name suggests.
    columns = [(test, column) for test in kept for name in test.columns if (column := table.find(name))]
    include = tuple(column.name for _, column in columns if column.not_a_test == "id" and column.kind == "number")
    tests = [(test, column.name) for test, column in columns if column.name in include or not column.not_a_test]
    added = [column for name in combined.added if (column := table.find(name)) and column.name != patient_id]
    ignore = (*[key] * (key != patient_id), *unfit_as_tests(column.name for column in added))
    minutes, panels = _minutes_and_panels(combined, exports)
    titles = {test.code: f"{test.name} panel" for test in kept}
    prices = tuple(
        Price(name, 0, titles.get(panels.get(test.code, ""), ""), minutes=minutes.get(test.code, 0))
        for test, name in tests
    )
    labels = {column.name: Label(unit=test.units.chosen, code=test.laboratory_code) for test, column in columns}
    return Study(
        outcome=OUTCOME if combined.outcome else "",
        positive=combined.outcome.found if combined.outcome else (),
        prices=prices if minutes or panels else (),
        ignore=ignore,
        include=include,
        patient_id=patient_id,
        rules=Rules(
            known=tuple(column.name for column in added if not column.not_a_test and column.name not in ignore)
        ),
        recipe=settled_recipe(combined),
        review=Review(labels=labels),
    )


def with_turnaround(prices: Sequence[Price], earlier: Sequence[Price]) -> tuple[Price, ...]:
    """The prices, with the `earlier` minutes and groups that the exports showed if the list has none of those."""
    known = {name_key(price.test): price for price in earlier}
    pairs = [(price, known.get(name_key(price.test), price)) for price in prices]
    has_minutes, has_groups = any(price.minutes for price in prices), any(price.group for price in prices)
    return tuple(
        replace(new, minutes=(new if has_minutes else old).minutes, group=(new if has_groups else old).group)
        for new, old in pairs
    )


def _minutes_and_panels(combined: Combined, exports: Exports) -> tuple[dict[str, float], dict[str, str]]:
    """By a kept test's code: its median minutes from order to report, and the code of its panel's commonest test."""
    recipe = combined.recipe
    by_code = {series.code: series for series in read_results(exports.results, recipe, no_progress).series}
    tests = [by_code[test.code] for test in combined.kept if test.code in by_code]
    if not (tests and recipe.reported and (ordering := recipe.ordered or recipe.time)):
        return {}, {}
    both = list(map(Calendar(exports, recipe).column, (ordering, recipe.reported)))
    if not all(times.has_clock for times in both) or both[0].is_dated != both[1].is_dated:
        return {}, {}
    ordered, reported = in_one_zone(both, recipe.time_zone)
    minutes = {}
    for test in tests if recipe.time_zone or (both[0].offsets is None) == (both[1].offsets is None) else ():
        waits = reported[test.positions] - ordered[test.positions]
        if len(waits := waits[waits >= 0]):
            minutes[test.code] = float(np.round(np.median(waits) / 60))
    return minutes, _panels(tests, combined.ids.codes, ordered)


def _panels(tests: Sequence[Series], ids: Ints, seconds: Floats) -> dict[str, str]:
    """An order is one id at one moment."""
    timed = [test.positions[~np.isnan(seconds[test.positions]) & (ids[test.positions] != BLANK)] for test in tests]
    positions = np.concatenate(timed)
    moments, distinct = pd.factorize(seconds[positions])
    orders = pd.factorize(ids[positions].astype(np.int64) * len(distinct) + moments)[0]
    which = np.repeat(np.arange(len(tests), dtype=np.int32), list(map(len, timed)))
    shape = len(tests), orders.max(initial=0) + 1
    holds = sparse.csr_array((np.ones(len(orders), dtype=bool), (which, orders)), shape=shape).astype(np.int32)
    both = (holds @ holds.T).toarray()
    either = both.diagonal() + both.diagonal()[:, None] - both
    together = (both >= TOGETHER * either) & (both >= LEAST_ORDERS)
    panels: dict[str, str] = {}
    for first, test in enumerate(tests):
        members = [tests[at].code for at in np.flatnonzero(together[first]).tolist() if tests[at].code not in panels]
        if test.code not in panels and len(members) > 1:
            panels |= dict.fromkeys(members, test.code)
    return panels
