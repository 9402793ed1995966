"""A first recipe for an export, and its growth as other files are added."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from engine.combining import column_names as names
from engine.combining.column_names import is_called, mentions
from engine.combining.combine import Exports, load_results
from engine.combining.export import Export
from engine.combining.layout import Layout, determines, distinct, find_layout, layout_notices
from engine.combining.links import find_link
from engine.combining.rows import make_rows
from engine.combining.texts import as_code
from engine.model.messages import InputError, Progress
from engine.model.recipe import CodeNames, Diagnoses, Link, Recipe
from engine.model.table import Column

USUAL_SHARE = 0.2  # of the rows, that a test must have to be proposed
USUAL_HOURS = 24.0
_LARGE = 1 << 20  # bytes
_TEXT_FILES = (".csv", ".tsv", ".txt", ".gz")
_MOST_LEVELS = 200  # of a column that is tried as the patient's own, where the first rows cannot show it


def is_long_export(path: Path) -> bool:
    """Whether a large text file's first rows show a row for each result. What cannot be read is left to the reader."""
    try:
        is_large_text = path.stat().st_size > _LARGE and path.suffix.lower() in _TEXT_FILES
        return is_large_text and bool(layout_notices(Export(path).sample))
    except (InputError, OSError):
        return False


def propose(export: Export) -> tuple[Exports, Recipe]:
    if len(export.names) < 3:
        raise InputError(f"{export.name} needs at least three columns: an id, the test and its value.")
    layout = find_layout(export.sample)
    layout = layout or Layout(export.names[0], export.names[1], export.names[2], "", is_certain=False)
    dates = date_columns(export)
    start = _first(dates, names.START) if len(dates) > 1 else ""
    others = [name for name in dates if name != start and not mentions(names.NOT_OF_A_RESULT, name)]
    reported, ordered = _first(others, names.REPORTED), _first(others, names.ORDERED)
    plain = [name for name in others if name not in (reported, ordered)]
    time = _first(plain, names.COLLECTED) or next(iter(plain), ordered or reported)
    recipe = Recipe(
        id=layout.id,
        test=layout.test,
        value=layout.value,
        unit=layout.unit,
        time=time,
        ordered="" if ordered == time else ordered,
        reported="" if reported == time else reported,
        start=start if time else "",
        within=USUAL_HOURS if start and time else None,
        min_share=USUAL_SHARE,
        reading=export.options,
    )
    return with_own_labels(Exports(export), with_own_columns(export, recipe))


def date_columns(export: Export) -> list[str]:
    return [column.name for column in export.sample.columns if column.kind == "date" or column.not_a_test == "date"]


def _first(candidates: Sequence[str], pattern: re.Pattern[str]) -> str:
    return next((name for name in candidates if mentions(pattern, name)), "")


def with_own_columns(export: Export, recipe: Recipe) -> Recipe:
    """With the patient's id, and the other columns that seem to hold one value for each id."""
    key, test = export.sample.column(export.own(recipe.id, "--id")), export.sample.find(recipe.test)
    roles = (recipe.id, recipe.test, recipe.value, recipe.unit, recipe.time, recipe.ordered, recipe.reported)
    used = {export.own(name) for name in roles if name and export.has(name)}
    others = [column for column in export.sample.columns if column.name not in used]
    patient = "" if names.names_patients(key.name) else next(filter(names.names_patients, (c.name for c in others)), "")
    carried = tuple(column.name for column in others if column.name != patient and _is_of_the_id(column, key, test))
    return replace(recipe, patient=patient, carried=carried)


def _is_of_the_id(column: Column, key: Column, test: Column | None) -> bool:
    known = ~np.isnan(key.values)
    ids, values = key.values[known], column.values[known]
    if column.kind == "empty" or is_called(names.UNIT, column.name) or is_called(names.OF_A_RESULT, column.name):
        return False
    if mentions(names.OUTCOME, column.name):
        return True  # so that the user hears of it if it varies
    if distinct(ids, values) > distinct(ids) or (column.kind == "date" and not mentions(names.START, column.name)):
        return False
    is_shown = len(ids) >= 2 * distinct(ids)
    if names.names_an_id(column.name):
        return is_shown and not mentions(names.NOT_A_PERSON, column.name)
    return is_shown or (distinct(values) <= _MOST_LEVELS and not (test and determines(test, column)))


def with_own_labels(exports: Exports, recipe: Recipe) -> tuple[Exports, Recipe]:
    """Results that give both a test's code and its name are their own dictionary."""
    export = exports.results
    if exports.names not in (None, export):
        return exports, recipe
    test = export.sample.column(recipe.test)
    for column in export.sample.columns:
        is_label = is_called(names.LABEL, column.name) and column.levels and column is not test
        if is_label and determines(test, column) and 2 * distinct(column.values) > distinct(test.values):
            return replace(exports, names=export), replace(recipe, names=CodeNames(test.name, column.name))
    return replace(exports, names=None), replace(recipe, names=None)


def link_to(exports: Exports, recipe: Recipe, other: Export, progress: Progress) -> Link:
    results = load_results(exports.results, recipe, progress)
    return find_link(other, make_rows(exports.results, results, recipe, exports.joins, progress).links())


def with_join(exports: Exports, recipe: Recipe, other: Export, progress: Progress) -> tuple[Exports, Recipe]:
    link = link_to(exports, recipe, other, progress)
    if not (recipe.patient or names.names_patients(recipe.id)):
        recipe = replace(
            recipe, patient=next((n for n in other.names if n != link.key and names.names_patients(n)), "")
        )
    return replace(exports, joins=(*exports.joins, other)), replace(recipe, joins=(*recipe.joins, link))


def with_visits(exports: Exports, recipe: Recipe, other: Export, progress: Progress) -> tuple[Exports, Recipe]:
    """Joined, and with a window from the start of the visit, if this file has one and there is none yet."""
    exports, recipe = with_join(exports, recipe, other, progress)
    start = _first(date_columns(other), names.START)
    if recipe.start or not (start and recipe.time):
        return exports, recipe
    return exports, replace(recipe, start=start, within=USUAL_HOURS if recipe.within is None else recipe.within)


def with_dictionary(exports: Exports, recipe: Recipe, other: Export, progress: Progress) -> tuple[Exports, Recipe]:
    codes = set(load_results(exports.results, recipe, progress).tests.texts)
    other.load(other.names, (), progress)
    key = max(other.names, key=lambda name: len(codes.intersection(map(as_code, other.texts(name).texts))))
    worded = [column for column in other.sample.columns if column.name != key and column.levels]
    if not worded or codes.isdisjoint(map(as_code, other.texts(key).texts)):
        raise InputError(f"{other.name} needs a column with the codes of “{recipe.test}”, and one with their names.")
    label = max(worded, key=lambda column: (is_called(names.LABEL, column.name), len(column.levels)))
    return replace(exports, names=other), replace(recipe, names=CodeNames(key, label.name))


def with_diagnoses(exports: Exports, recipe: Recipe, other: Export, progress: Progress) -> tuple[Exports, Recipe]:
    link = link_to(exports, recipe, other, progress)
    candidates = [name for name in other.names if name != link.key and name not in date_columns(other)]
    if not candidates:
        raise InputError(f"{other.name} needs a column of codes beside “{link.key}”.")
    code = next(filter(None, (_first(candidates, pattern) for pattern in names.DIAGNOSIS_CODES)), candidates[-1])
    diagnoses = replace(recipe.diagnoses, link=link, code=code) if recipe.diagnoses else Diagnoses(link, code)
    return replace(exports, diagnoses=other), replace(recipe, diagnoses=diagnoses)
