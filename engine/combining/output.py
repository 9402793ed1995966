"""A combined table as CSV, and as the beginning of a study."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from engine.combining.column_names import unfit_as_tests
from engine.combining.combine import Combined, Exports
from engine.combining.diagnoses import OUTCOME, POSITIVE
from engine.combining.results import read_results
from engine.combining.turnaround import minutes_and_panels
from engine.model.messages import Progress, no_progress
from engine.model.recipe import KeptTest, Recipe, UnitChoice
from engine.model.study import Label, Review, Study
from engine.model.table import Source, Table, name_key
from engine.model.tariff import Price, Rules

_CELLS_AT_ONCE = 1_000_000
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def csv_pieces(combined: Combined, progress: Progress, guard: Callable[[str], str] = str) -> Iterator[bytes]:
    """`guard` sees each distinct text once, and may reword it."""

    def written(text: str) -> str:
        text = guard(text)
        return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text

    yield (",".join(map(written, combined.columns)) + "\r\n").encode("utf-8-sig")
    columns = [(np.array([*map(written, own.texts), ""], dtype=object), own.codes) for own in combined.columns.values()]
    step = _CELLS_AT_ONCE // len(columns)
    for start in range(0, len(combined), step):
        progress("Writing the table", start / len(combined))
        cells = [texts[codes[start : start + step]].tolist() for texts, codes in columns]
        yield ("\r\n".join(map(",".join, zip(*cells, strict=True))) + "\r\n").encode()


def as_source(combined: Combined, exports: Exports, progress: Progress = no_progress) -> Source:
    combined.check()
    stem = re.sub(r"(\.\w+)?(\.gz)?$", "", exports.results.name, count=1)
    return Source(f"{stem} (combined).csv", b"".join(csv_pieces(combined, progress)))


def settled_recipe(combined: Combined) -> Recipe:
    """With the tests, their names and their units as they were found, so that a later export gives the same columns."""
    chosen = {choice.code: choice for choice in combined.recipe.units}
    kept = sorted(combined.kept, key=lambda test: test.code)
    units = (replace(chosen.get(test.code, UnitChoice(test.code)), unit=test.units.chosen) for test in kept)
    return replace(
        combined.recipe,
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
    results = read_results(exports.results, recipe, no_progress)
    minutes, panels = minutes_and_panels(exports.results, results, recipe, [test.code for test in kept])
    titles = {test.code: f"{test.name} panel" for test in kept}
    prices = tuple(
        Price(name, 0, titles.get(panels.get(test.code, ""), ""), minutes=minutes.get(test.code, 0))
        for test, name in tests
    )
    labels = {column.name: Label(unit=test.units.chosen, code=test.code) for test, column in columns}
    return Study(
        outcome=OUTCOME if combined.outcome else "",
        positive=(POSITIVE,) if combined.outcome else (),
        prices=prices if minutes or panels else (),
        ignore=ignore,
        include=include,
        patient_id=patient_id,
        rules=Rules(known=tuple(own.name for own in added if not own.not_a_test and own.name not in ignore)),
        recipe=settled_recipe(combined),
        review=Review(labels=labels),
    )


def with_turnaround(prices: Sequence[Price], earlier: Sequence[Price]) -> tuple[Price, ...]:
    """A price list that says nothing of minutes, or of groups, keeps those that the exports showed."""
    known = {name_key(price.test): price for price in earlier}
    pairs = [(price, known.get(name_key(price.test), price)) for price in prices]
    has_minutes, has_groups = any(price.minutes for price in prices), any(price.group for price in prices)
    return tuple(
        replace(new, minutes=(new if has_minutes else old).minutes, group=(new if has_groups else old).group)
        for new, old in pairs
    )
