"""The export's results, test by test, each read with all that its row says: comparator, specimen, unit and status."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np

from engine.combining import vocabulary
from engine.combining.export import Export
from engine.combining.layout import distinct
from engine.combining.texts import BLANK, Texts, as_code, as_id, first_positions
from engine.combining.vocabulary import Status, Word, is_called, mentions, word_of
from engine.model.arrays import Flags, Floats, Ints
from engine.model.messages import InputError, Progress, part_of
from engine.model.recipe import Recipe
from engine.model.table import BESIDE_ZERO, Column, ColumnChoice, name_key, number_text
from engine.reading.values.cells import Token, parse_cell, tidy, unit_key
from engine.reading.values.columns import read_column
from engine.reading.values.numbers import DecimalMark, settle_units
from engine.reading.values.parsed import Parsed, parse_column

_MOST_REMARKS = 200
MOST_TESTS = 20_000
FEW_VALUES = 12  # up to which a column may say what kind of result a row holds
UNDETECTED = "not detected"  # how the table says NEG and its like among numbers, which the reader knows
_WORD_SIZES = {Word.BELOW: -math.inf, Word.TRACE: BESIDE_ZERO, Word.ABOVE: math.inf}
_NAMES_A_LIMIT = re.compile(r"<|below|under|unter|inferi|\blow?\b", re.IGNORECASE)
_ROUNDED_ID = re.compile(r"\d[.,]\d+E\+\d+", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Series:
    """The results of one test in one kind of specimen, in the file's order."""

    test: str
    kind: str  # the specimen, and the values of the columns that split tests; empty for blood
    positions: Ints  # in the export
    values: Texts  # as the table will have them; blank where there is no result
    numbers: Floats  # for each of those texts; NaN for a word
    sizes: Floats  # for each of those texts, by which one is lower than another; NaN if it has no order
    decimals: int
    units: Texts
    excuses: Texts  # the words, such as “haemolysed”, that stood in place of a result

    @property
    def code(self) -> str:
        return f"{self.test} ({name_key(self.kind)})" if self.kind else self.test


@dataclass(frozen=True, eq=False)
class Results:
    """The ids, the tests and the statuses are as long as the export."""

    ids: Texts  # blank also for a row that does not count
    tests: Texts  # likewise
    filtered: int  # rows that fail the recipe's condition
    series: tuple[Series, ...]
    statuses: Ints | None
    strange: dict[str, list[str]]  # by column, the statuses and comparators that are not understood


def used_columns(export: Export, recipe: Recipe) -> set[str]:
    """The columns of the results that the recipe accounts for."""
    names = (
        *(recipe.id, recipe.test, recipe.value, recipe.worded, recipe.unit, recipe.patient, recipe.comparator),
        *(recipe.status, recipe.sample, recipe.specimen, *recipe.split_by, *recipe.ignored, *_time_columns(recipe)),
        *export.columns_in(recipe.only_if, "--results-if"),
    )
    return {export.spelling(name) for name in names if name and export.has(name)}


def _time_columns(recipe: Recipe) -> list[str]:
    clocks = (clock for _, clock in recipe.clocks)
    return [recipe.time, recipe.start, recipe.end, recipe.ordered, recipe.reported, *clocks]


def unexplained_columns(export: Export, recipe: Recipe) -> list[str]:
    """The unused columns that may say what kind of result a row holds."""
    used = used_columns(export, recipe) | {*export.dates, *recipe.carried, *_withdrawing_columns(export, recipe)}
    return [name for name in export.names if name not in used and _may_tell_kinds(export.sample.column(name), export)]


def _withdrawing_columns(export: Export, recipe: Recipe) -> list[str]:
    """The unused columns, such as a remark or a second status, that withdraw some of an id's results."""
    used, ids = used_columns(export, recipe), export.sample.column(export.spelling(recipe.id)).values
    known = ~np.isnan(ids)
    return [
        name
        for name in export.names
        if name not in used
        and any(vocabulary.withdraws(text, name) for text in export.head[name].texts[:_MOST_REMARKS])
        if distinct(ids[known], export.head[name].codes[known].astype(float)) > distinct(ids[known])
    ]


def _may_tell_kinds(column: Column, export: Export) -> bool:
    name, texts = column.name, export.head[column.name].texts
    if len(texts) > FEW_VALUES or column.decimals or (texts and all(map(vocabulary.is_lab_flag, texts))):
        return False
    if vocabulary.names_an_id(name) and (not texts or 5 * distinct(column.values) > len(column.values)):
        return False
    is_a_copy = is_called(vocabulary.VALUE, name) or is_called(vocabulary.UNIT, name) or "value" in name.lower()
    return not (is_a_copy or mentions(vocabulary.CIRCUMSTANCE, name) or export.head_times(name).clocks.texts)


_last_read: WeakKeyDictionary[Export, tuple[tuple[object, ...], Results]] = WeakKeyDictionary()


def read_results(export: Export, recipe: Recipe, progress: Progress) -> Results:
    """The results as the recipe reads them, after one pass over the export for every column that may be needed.

    They are remembered, so that a preview follows the other choices quickly.
    """
    roles = {"--id": recipe.id, "--test": recipe.test, "--value": recipe.value}
    roles |= {flag: name for flag, name in (("--unit", recipe.unit), ("--time", recipe.time)) if name}
    if len({export.spelling(name, flag) for flag, name in roles.items()}) < len(roles):
        raise InputError("The id, the test, the value, the unit and the time must each have a column of their own.")
    required = [recipe.id, recipe.test, recipe.value, recipe.unit, recipe.worded, recipe.comparator, recipe.status]
    required += [recipe.specimen, *recipe.split_by, "", *_withdrawing_columns(export, recipe)]
    optional = filter(export.has, (recipe.patient, recipe.sample, *recipe.carried))
    others = (*export.columns_in(recipe.only_if, "--results-if"), *unexplained_columns(export, recipe))
    export.load((*required, *optional, *others), filter(export.has, _time_columns(recipe)), part_of(progress, 0, 0.85))
    choices = (*required, recipe.only_if)
    if export not in _last_read or _last_read[export][0] != choices:
        _last_read.pop(export, None)
        _last_read[export] = choices, _read(export, recipe, part_of(progress, 0.85, 1))
    return _last_read[export][1]


def _read(export: Export, recipe: Recipe, progress: Progress) -> Results:
    # Exports that were put end to end repeat their header.
    id_name, test_name = export.spelling(recipe.id), export.spelling(recipe.test)
    ids = export.texts(recipe.id).mapped(lambda text: "" if text == id_name else as_id(text))
    ids = _without_filler(ids)
    tests = export.texts(recipe.test).mapped(lambda text: "" if text == test_name else as_code(text))
    if rounded := next(filter(_ROUNDED_ID.fullmatch, ids.texts), None):
        raise InputError(
            f"{export.name}: a spreadsheet has rounded the ids in “{recipe.id}”, as in “{rounded}”, so different "
            "patients may share one. Use the export as it came from the laboratory's system."
        )
    if not ((ids.codes != BLANK) & (tests.codes != BLANK)).any():
        raise InputError(f"{export.name} has no row with both “{recipe.id}” and “{recipe.test}”. Choose other columns.")
    filtered = 0
    if recipe.only_if:
        failing = ~export.rows_meeting(recipe.only_if, "--results-if", recipe)
        filtered = int(np.count_nonzero(failing & (tests.codes != BLANK)))
        ids.codes[failing] = tests.codes[failing] = BLANK
        if (ids.codes == BLANK).all():
            raise InputError(f"No result of {export.name} meets “{recipe.only_if}”.", "--results-if")
    kinds = _kinds(export, recipe, len(ids))
    groups = tests.paired(kinds, lambda test, kind: test and f"{test}\n{kind}") if kinds.texts else tests
    if len(groups.texts) > MOST_TESTS:
        raise InputError(
            f"{export.name} has more than {MOST_TESTS:,} different tests in “{recipe.test}”. Choose the column that "
            "names the test.",
            "--test",
        )
    values = _values(export, recipe)
    units = export.texts(recipe.unit).mapped(_stated) if recipe.unit else Texts.blank(len(ids))
    usable = np.flatnonzero(groups.codes != BLANK).astype(np.int32)
    by_group = usable[np.argsort(groups.codes[usable].astype(np.int16), kind="stable")]
    ends = np.cumsum(np.bincount(groups.codes[usable], minlength=len(groups.texts)))
    mark, series = export.decimal_mark(_whole(values, recipe.value)), []
    for group, positions, end in zip(groups.texts, np.split(by_group, ends[:-1]), ends, strict=True):
        if len(positions):
            series.append(_series(export, group, positions, values.take(positions), units.take(positions), mark))
        progress("Reading the values", end / len(usable))
    return Results(
        ids, tests, filtered, tuple(series), _statuses(export, recipe), _strange(export, recipe, tests.codes != BLANK)
    )


def _without_filler(ids: Texts) -> Texts:
    """A 0 or -1 with far more results than any other id stands for none, as data warehouses write it."""
    fillers = [code for code, text in enumerate(ids.texts) if text == "-1" or not text.strip("0")]
    if fillers and len(ids.texts) > FEW_VALUES:
        counts = np.bincount(ids.codes[ids.codes != BLANK], minlength=len(ids.texts))
        most = np.delete(counts, fillers).max(initial=0)
        heaped = {ids.texts[code] for code in fillers if counts[code] > 2 * most}
        return ids.mapped(lambda text: "" if text in heaped else text)
    return ids


def _kinds(export: Export, recipe: Recipe, length: int) -> Texts:
    """Serum, plasma and an unstated specimen are all blood, which needs no mention."""
    kinds = Texts.blank(length)
    for name in filter(None, (recipe.specimen, *recipe.split_by)):
        spellings: dict[str, str] = {}
        column = export.texts(name).mapped(_stated)
        column = column.mapped(lambda text: spellings.setdefault(name_key(text), text))  # noqa: B023
        if name == recipe.specimen:
            column = column.mapped(lambda text: "" if vocabulary.is_blood(text) else text)
        kinds = kinds.paired(column, lambda *both: ", ".join(filter(None, both)))
    return kinds


def _values(export: Export, recipe: Recipe) -> Texts:
    values = export.texts(recipe.value)
    if recipe.worded:
        values = values.paired(export.texts(recipe.worded), _fuller)
    if recipe.comparator:
        signs = export.texts(recipe.comparator).mapped(lambda text: vocabulary.comparator_of(text) or "")
        values = values.paired(signs, lambda value, sign: sign + value if sign and _is_bare(value) else value)
    return values


def _fuller(value: str, words: str) -> str:
    """The value, or the words where it is blank or has lost their sign."""
    if not _stated(value):
        return words
    is_bound = words[:1] in "<>≤≥" and words and parse_cell(words).value() == parse_cell(value).value()
    return words if is_bound else value


def _is_bare(text: str) -> bool:
    return (token := parse_cell(text)).kind == "number" and not token.bound


def _statuses(export: Export, recipe: Recipe) -> Ints | None:
    statuses = None
    if recipe.status:
        column = export.texts(recipe.status)
        meanings = (vocabulary.status_of(text, recipe.status) for text in column.texts)
        stated = [Status.FINAL if status is None else status for status in meanings]
        statuses = column.spread(stated, Status.FINAL, np.int8)
    for name in _withdrawing_columns(export, recipe):
        column = export.texts(name)
        statuses = np.full(len(column), Status.FINAL, np.int8) if statuses is None else statuses
        withdrawn = column.spread([vocabulary.withdraws(text, name) for text in column.texts], False, bool)
        statuses[withdrawn & (statuses > Status.VOID)] = Status.VOID
    return statuses


def _strange(export: Export, recipe: Recipe, counting: Flags) -> dict[str, list[str]]:
    """A column that the recipe's condition reads is left to that, and one with a single value tells nothing apart."""
    readers: dict[str, Callable[[str], object]] = {
        recipe.status: partial(vocabulary.status_of, column=recipe.status),
        recipe.comparator: vocabulary.comparator_of,
    }
    filtered, strange = export.columns_in(recipe.only_if, "--results-if"), {}
    for name in filter(None, readers):
        column = export.texts(name).take(counting).mapped(_stated)
        varies = len(column.texts) + (column.codes == BLANK).any() > 1
        if varies and export.spelling(name) not in filtered:
            strange[name] = [text for text in column.texts if readers[name](text) is None]
    return {name: texts for name, texts in strange.items() if texts}


def _whole(values: Texts, name: str) -> Iterator[Parsed]:
    """The evidence of all tests for the decimal mark, gathered only if some value is ambiguous."""
    yield parse_column(values.cells(), ColumnChoice(name))


def _stated(text: str) -> str:
    """The cell, unless it only says that there is nothing."""
    return "" if parse_cell(text).kind in ("missing", "dash") else tidy(text)


def _series(export: Export, group: str, positions: Ints, cells: Texts, units: Texts, mark: DecimalMark) -> Series:
    test, _, kind = group.partition("\n")
    excuses = Texts(np.broadcast_to(np.int32(BLANK), len(cells)), [])
    words = {text: word_of(text) for text in cells.texts if parse_cell(text).kind == "word"}
    if Word.NO_RESULT in words.values() and word_of(test) != Word.NO_RESULT:  # the test may be one of haemolysis
        excuses = cells.mapped(lambda text: text if words.get(text) == Word.NO_RESULT else "")
        cells = cells.mapped(lambda text: "" if words.get(text) == Word.NO_RESULT else text)
    choice = ColumnChoice("value")
    parsed, in_cells = settle_units(parse_column(cells.cells(), choice))
    if in_cells:
        parsed, units = _without_units(parsed, cells, units, in_cells)
    column = read_column(parsed, choice, mark, export.rows(positions))[0]
    read = column.values[first_positions(cells.codes, len(cells.texts))].tolist()
    results = {
        text: _result(column, value, token, tidy(text), words.get(text))
        for text, token, value in zip(cells.texts, parsed.tokens, read, strict=True)
    }
    values = cells.mapped(lambda text: results[text][0])
    by_text = {written: figures for written, *figures in results.values()}
    numbers, sizes = np.array([by_text[text] for text in values.texts], dtype=float).reshape(-1, 2).T
    return Series(test, kind, positions, values, numbers, sizes, column.decimals, units, excuses)


def _result(column: Column, value: float, token: Token, text: str, word: Word | None) -> tuple[str, float, float]:
    """One cell as the table will have it, its number, and its size."""
    word_size = _WORD_SIZES.get(word or Word.NO_RESULT, math.nan)
    if column.kind != "number":
        number = math.nan if column.ordered else token.value()
        size = value if column.ordered else number if token.kind == "number" else word_size
        return column.label(value), number, size
    if not math.isnan(value) and not word:
        is_plain = value == round(value, column.decimals) and abs(value) != BESIDE_ZERO
        inclusive = token.bound if token.bound.endswith("=") else ""
        return inclusive + number_text(value) if is_plain else column.label(value), value, value
    if token.kind in ("missing", "dash"):
        return "", math.nan, math.nan
    return UNDETECTED if word == Word.BELOW and not _NAMES_A_LIMIT.search(text) else text, math.nan, word_size


def _without_units(parsed: Parsed, values: Texts, units: Texts, in_cells: list[str]) -> tuple[Parsed, Texts]:
    """A unit that is written after the number counts as if it stood in the column of units."""
    code_of = {unit_key(unit): len(units.texts) + at for at, unit in enumerate(in_cells)}
    after = values.spread([code_of.get(unit_key(token.unit), BLANK) for token in parsed.tokens], BLANK, np.int32)
    bare = replace(parsed, tokens=[token._replace(unit="") for token in parsed.tokens])
    return bare, Texts(np.where(after == BLANK, units.codes, after), [*units.texts, *in_cells]).mapped(str)
