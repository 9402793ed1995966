"""The export's results, test by test, with their values read as any column's cells are."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from engine.combining.export import Export
from engine.combining.texts import BLANK, Texts, as_code, as_id
from engine.model.arrays import Floats, Ints
from engine.model.messages import InputError, Progress
from engine.model.recipe import Recipe
from engine.model.table import Column, ColumnChoice
from engine.reading.values.cells import NOT_DETECTED, folded, parse_cell, tidy
from engine.reading.values.columns import read_column
from engine.reading.values.decimal_mark import DecimalMark
from engine.reading.values.numbers import settle_units
from engine.reading.values.parsed import Parsed, parse_column
from engine.reading.values.units import unit_key

MOST_TESTS = 20_000
UNDETECTED = -np.inf  # below every number. The table says "not detected", and the reader asks what that means.
_ROUNDED_ID = re.compile(r"\d[.,]\d+E\+\d+", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Series:
    """One test's results that have an id, in the file's order."""

    code: str
    positions: Ints  # in the export
    column: Column
    sizes: Floats  # by which one result is lower than another; NaN for words that have no order
    units: Texts
    words: Texts  # that stood in place of a number


@dataclass(frozen=True, eq=False)
class Results:
    ids: Texts
    tests: Texts
    series: tuple[Series, ...]


_last_read: WeakKeyDictionary[Export, tuple[tuple[str, ...], Results]] = WeakKeyDictionary()


def read_results(export: Export, recipe: Recipe, progress: Progress) -> Results:
    """Remembered, so that a preview follows the other choices quickly."""
    roles = (recipe.id, recipe.test, recipe.value, recipe.unit)
    if export not in _last_read or _last_read[export][0] != roles:
        _last_read.pop(export, None)
        _last_read[export] = roles, _read(export, recipe, progress)
    return _last_read[export][1]


def _read(export: Export, recipe: Recipe, progress: Progress) -> Results:
    # Exports that were put end to end repeat their header.
    ids = export.texts(recipe.id).mapped(lambda text: "" if text == export.own(recipe.id) else as_id(text))
    if rounded := next(filter(_ROUNDED_ID.fullmatch, ids.texts), None):
        raise InputError(
            f"{export.name}: a spreadsheet has rounded the ids in “{recipe.id}”, as in “{rounded}”, so different "
            "patients may share one. Use the export as it came from the laboratory's system."
        )
    tests, values = export.texts(recipe.test).mapped(as_code), export.texts(recipe.value)
    if len(tests.texts) > MOST_TESTS:
        raise InputError(
            f"{export.name} has more than {MOST_TESTS:,} different tests in “{recipe.test}”. Choose the column that "
            "names the test.",
            "--test",
        )
    units = export.texts(recipe.unit).mapped(_as_unit) if recipe.unit else Texts(np.full(len(ids), BLANK, np.int32), [])
    usable = np.flatnonzero((ids.codes != BLANK) & (tests.codes != BLANK)).astype(np.int32)
    if not len(usable):
        raise InputError(f"{export.name} has no row with both “{recipe.id}” and “{recipe.test}”. Choose other columns.")
    by_test = usable[np.argsort(tests.codes[usable].astype(np.int16), kind="stable")]
    ends = np.cumsum(np.bincount(tests.codes[usable], minlength=len(tests.texts)))
    mark, series = export.decimal_mark(_whole(values, recipe.value)), []
    for code, positions, end in zip(tests.texts, np.split(by_test, ends[:-1]), ends, strict=True):
        if len(positions):
            series.append(_series(export, code, positions, values.take(positions), units.take(positions), mark))
        progress("Reading the values", end / len(usable))
    return Results(ids, tests, tuple(series))


def _whole(values: Texts, name: str) -> Iterator[Parsed]:
    """The evidence of all tests for the decimal mark, gathered only if some value is ambiguous."""
    yield parse_column(values.cells(), ColumnChoice(name))


def _as_unit(text: str) -> str:
    return "" if parse_cell(text).kind in ("missing", "dash") else tidy(text)


def _series(export: Export, code: str, positions: Ints, values: Texts, units: Texts, mark: DecimalMark) -> Series:
    choice = ColumnChoice("value")
    parsed, in_cells = settle_units(parse_column(values.cells(), choice))
    if in_cells:
        parsed, units = _without_units(parsed, values, units, in_cells)
    column = read_column(parsed, choice, mark, export.rows(positions))[0]
    if column.kind != "number":
        numbers = values.spread([token.value() for token in parsed.tokens], np.nan, float)
        return Series(code, positions, column, column.values if column.ordered else numbers, units, _only(values, []))
    undetected = np.array([folded(text).lower() in NOT_DETECTED for text in values.texts], dtype=bool)
    column = replace(column, values=np.where(values.spread(undetected, False, bool), UNDETECTED, column.values))
    words = parsed.where(lambda token: token.kind == "word") & ~undetected
    return Series(code, positions, column, column.values, units, _only(values, list(parsed.chosen(words))))


def _only(values: Texts, words: list[str]) -> Texts:
    if not words:
        return Texts(np.broadcast_to(np.int32(BLANK), len(values)), [])
    kept = set(words)
    return values.mapped(lambda text: text if text in kept else "")


def _without_units(parsed: Parsed, values: Texts, units: Texts, in_cells: list[str]) -> tuple[Parsed, Texts]:
    """A unit that is written after the number counts as if it stood in the column of units."""
    code_of = {unit_key(unit): len(units.texts) + at for at, unit in enumerate(in_cells)}
    own = values.spread([code_of.get(unit_key(token.unit), BLANK) for token in parsed.tokens], BLANK, np.int32)
    bare = replace(parsed, tokens=[token._replace(unit="") for token in parsed.tokens])
    return bare, Texts(np.where(own == BLANK, units.codes, own), [*units.texts, *in_cells])
