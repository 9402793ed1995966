"""Deciding what kind of column a set of cells is, and reading it as that."""

import re
from collections.abc import Collection
from dataclasses import replace
from itertools import islice

import numpy as np

from engine.model.arrays import Flags, Ints
from engine.model.messages import Notice
from engine.model.table import Column, ColumnChoice, Kind, NotATest, matching
from engine.reading.grid import Cells
from engine.reading.notes import ColumnNotes
from engine.reading.values.categories import (
    absent_texts,
    is_grade,
    is_span,
    off_scale,
    read_categories,
    read_texts,
    size_on,
)
from engine.reading.values.cells import (
    NOT_DETECTED,
    folded,
    in_one_order,
    is_date,
    looks_converted,
    parse_cell,
    parse_dates,
    states_a_result,
    unit_key,
)
from engine.reading.values.ids import are_numbered_codes, are_serial_numbers, counts_patients, is_id_name, name_words
from engine.reading.values.numbers import DecimalMark, are_labels, as_measured, as_words, read_numbers, settle_units
from engine.reading.values.parsed import Parsed, parse_column
from engine.reading.values.suspects import screen_column

# Blood pressures, which are written as two numbers in one cell.

_PRESSURE = re.compile(r"(\d{2,3}) ?/ ?(\d{2,3}|p|palp|-+)(?: ?mm ?hg)?", re.IGNORECASE)
_LEAST, _MOST = 40, 320  # of a systolic pressure
_TEXTS_SEEN = 200


def part_names(name: str) -> tuple[str, str]:
    """The names of the two tests into which a blood pressure is split."""
    return f"{name} systolic", f"{name} diastolic"


def are_pressures(cells: Cells) -> bool:
    """Whether most cells are blood pressures, such as 120/80.

    Unlike an acuity of 20/40 or a score of 28/30, most have the greater number first.
    """
    texts = [text for text in cells.texts[:_TEXTS_SEEN] if parse_cell(text).kind in ("word", "number")]
    pairs = (_PRESSURE.fullmatch(folded(text)) for text in texts if "/" in text or not text.isascii())
    likely = [
        bool(pair and _LEAST <= int(pair[1]) <= _MOST and pair[2].isdigit() and 20 <= int(pair[2]) < int(pair[1]))
        for pair in pairs
    ]
    return 2 * sum(likely) > len(texts) and 2 * cells.stored < len(cells.at)


def with_pressures(columns: dict[str, Cells], expected: Collection[str]) -> tuple[dict[str, Cells], list[str]]:
    """Each column of pressures followed by its two parts; and the names of those columns."""
    result, split = {}, []
    for name, cells in columns.items():
        result[name] = cells
        parts = part_names(name)
        is_wanted = any(matching(part, expected) for part in parts)
        if (is_wanted or are_pressures(cells)) and not any(matching(part, columns) for part in parts):
            result |= {part: _part(cells, number) for number, part in enumerate(parts, 1)}
            split.append(name)
    return result, split


def _part(cells: Cells, number: int) -> Cells:
    """Any other cell goes into both parts as it is, but a lone number is the systolic pressure."""
    cells = cells.as_text()
    texts = [
        pair[number] if (pair := _PRESSURE.fullmatch(folded(text))) else "" if number == 2 and text.isdigit() else text
        for text in cells.texts
    ]
    return replace(cells.reworded(texts), unit="", order=())


# The notices that a column gets once it has been read.

_MOST_WORDS = 400
_FEWEST_LOST = 3


def note_changes(parsed: Parsed, column: Column, notes: ColumnNotes) -> None:
    """Count what the user's choices changed, and the cells that held no result."""
    notes.add("declared_missing", "info", parsed.declared)
    notes.add("replaced", "info", parsed.replaced)
    if column.missing:
        missing = np.isnan(column.values)
        missing[parsed.declared] = False
        missing[parsed.cells.holding(parsed.where(lambda token: token.kind in ("word", "number")))] = False
        notes.add("missing", "info", np.flatnonzero(missing))


def note_words_among_numbers(parsed: Parsed, notes: ColumnNotes) -> None:
    """Warn where a few words have made categories of a column of numbers or ranges."""
    words, numbers = parsed.where(lambda t: t.kind == "word"), parsed.where(lambda t: t.kind == "number")
    if parsed.count(numbers) + parsed.cells.stored >= parsed.count(words) and not any(
        map(is_grade, parsed.chosen(words))
    ):
        parsed.note(notes, "numbers_as_labels", "warning", words)
    elif len(parsed.texts) <= _MOST_WORDS and sum(spans := [is_span(text) for text in parsed.texts]) > 1:
        parsed.note(notes, "ranges_as_labels", "warning", words & ~np.array(spans))


def note_converted(parsed: Parsed, column: Column, notes: ColumnNotes) -> None:
    """Warn of cells that a spreadsheet has probably turned into dates or times.

    Where dates are the most, it takes a range or a titre among them to raise the doubt.
    """
    words = parsed.where(lambda token: token.kind == "word")
    if not words.any() or words.sum() > _MOST_WORDS:
        return
    converted = np.array([looks_converted(text) for text in parsed.texts]) & words
    others = parsed.chosen(~converted)
    results = (is_span(text) or (column.kind != "date" and size_on("titres", text)) for text in others)
    if converted.any() and (column.kind == "number" or any(results)):
        parsed.note(notes, "turned_into_dates", "warning", converted)


def note_unread_results(parsed: Parsed, column: Column, notes: ColumnNotes) -> None:
    """Note the cells that state a result, such as HIGH or 5-Mar, which was lost, if they are more than a few slips.

    Unlike a spoiled sample, they stand for results of one kind, so estimates cannot make up for them.
    """
    words = parsed.where(lambda token: token.kind == "word")
    if column.kind not in ("number", "category") or not words.any():
        return
    is_lost = np.zeros(len(words), dtype=bool)
    is_lost[parsed.cells.codes[np.isnan(column.values[parsed.cells.at])]] = True
    if any(notice.code == "turned_into_dates" for notice in notes.notices):
        is_lost |= [looks_converted(text) for text in parsed.texts]
    is_lost &= words
    is_lost[is_lost] = [states_a_result(text) for text in parsed.chosen(is_lost)]
    if parsed.count(is_lost) >= max(_FEWEST_LOST, len(column.values) / 100):
        parsed.note(notes, "unread_results", "warning", is_lost)


def note_mixed_units(parsed: Parsed, units: list[str], notes: ColumnNotes) -> None:
    others = parsed.where(lambda token: token.unit and unit_key(token.unit) != unit_key(units[0]))
    parsed.note(notes, "mixed_units", "warning", others, units=tuple(units))


_FEW = 10  # distinct numbers, up to which they may be codes among other codes
_MOST_LEVELS = 100


def read_column(
    parsed: Parsed, choice: ColumnChoice, decimal_mark: DecimalMark, rows: Ints
) -> tuple[Column, list[Notice]]:
    """A parsed column, read as the kind that the user chose or else that its cells show, and its notices."""
    notes = ColumnNotes(choice.name, rows)
    if choice.kind is None and are_labels(parsed):
        parsed = as_words(parsed)
    elif choice.kind in (None, "number"):
        parsed = as_measured(parsed, notes)
    parsed, units = settle_units(parsed)
    kind = choice.kind or _kind(parsed, choice)
    blank = Column(
        name=choice.name,
        kind=kind,
        values=np.empty(0),
        missing_codes=choice.missing_codes,
        replacements=choice.replacements,
    )
    if kind == "number" and len(units) > 1:
        note_mixed_units(parsed, units, notes)
        column = replace(_labels(parsed, replace(blank, kind="text"), choice, notes), not_a_test="mixed_units")
    elif kind == "number":
        column = _numbers(parsed, replace(blank, unit="".join(units)), decimal_mark, notes)
    elif kind == "date":
        column = _dates(parsed, blank, choice, notes)
    elif kind == "empty":
        column = replace(blank, values=np.full(len(rows), np.nan), not_a_test="empty")
    else:
        column = _labels(parsed, blank, choice, notes)
        if choice.kind is None and not column.ordered and column.not_a_test != "id":
            note_words_among_numbers(parsed, notes)
    note_changes(parsed, column, notes)
    note_converted(parsed, column, notes)
    note_unread_results(parsed, column, notes)
    return screen_column(column, parsed, notes), notes.notices


def _kind(column: Parsed, choice: ColumnChoice) -> Kind:
    numbers, words = column.where(lambda t: t.kind == "number"), column.where(lambda t: t.kind == "word")
    stored = column.cells.stored
    number_count, word_count = column.count(numbers) + stored, column.count(words)
    if not number_count + word_count:
        return "empty"
    if choice.order or column.cells.order:
        return "category"
    some_words = list(islice(column.chosen(words), 200))
    if word_count > number_count and sum(map(is_date, some_words)) > 0.7 * len(some_words):
        return "date"
    if not is_id_name(choice.name) and _are_spans(column, numbers):
        return "category"
    if _are_written_ids(column, some_words, choice.name, number_count, word_count):
        return "text"
    if number_count > stored == 0 and _are_signed_grades(column, numbers):
        return "category"
    bounds = column.count(column.where(lambda token: token.bound))
    if number_count > bounds and _are_numbers(column, some_words, number_count, word_count):
        return "number"
    distinct = int(numbers.sum() + words.sum())
    if distinct > 20 and not choice.keep_case and distinct < 4 * _MOST_LEVELS:
        distinct = len({text.casefold() for text in column.chosen(numbers | words)})
    free = distinct > _MOST_LEVELS or (distinct > _FEW and 2 * distinct > number_count + word_count)
    prose = distinct == word_count > 2 and all(len(text.split()) > 2 for text in some_words)
    return "text" if free or prose else "category"


def _are_spans(column: Parsed, numbers: Flags) -> bool:
    """Ranges or titres, with no more plain numbers than a count under the microscope has."""
    if off_scale(column, absent_texts(column)) is None:
        return False
    stored = column.cells.numbers
    return len(np.unique(stored[~np.isnan(stored)])) + int(numbers.sum()) <= 2 * _FEW


def _are_signed_grades(column: Parsed, numbers: Flags) -> bool:
    """As in -, +1 and +2, where the dash is the lowest grade and no missing result."""
    return all(map(is_grade, column.chosen(numbers))) and bool(column.where(lambda token: token.kind == "dash").any())


def _are_numbers(column: Parsed, words: list[str], number_count: int, word_count: int) -> bool:
    """Whether the words are strays among numbers, rather than the numbers codes among words."""
    if not word_count or all(folded(word).lower() in NOT_DETECTED for word in words):
        return True
    values = column.cells.spread([token.value() for token in column.tokens])
    distinct = np.unique(values[~np.isnan(values)])
    if len(distinct) > _FEW:
        return number_count > word_count or len(words) <= 5
    if (distinct != np.round(distinct)).any() or np.abs(distinct).max() > _FEW:
        return number_count >= word_count
    return not any(map(is_grade, words)) and word_count <= max(1, number_count / 10) < number_count


def _are_written_ids(column: Parsed, words: list[str], name: str, number_count: int, word_count: int) -> bool:
    """Whether reading the cells as numbers or categories could make two ids one."""
    named = is_id_name(name)
    if named and word_count:
        return len(column.texts) > 2 or word_count <= 2
    if not number_count and are_numbered_codes(words):
        return True
    padded = [text for text in column.texts if text[:1] == "0" and len(text) > 1 and text.isdigit()]
    if any(len(text) > 15 and text.isdigit() for text in column.texts) or (padded and named):
        return True
    if not padded or not all(token.kind != "number" or token.point == token.comma for token in column.tokens):
        return False
    longest, unpadded = max(map(len, padded)), {text.lstrip("0") for text in padded}
    return (longest > 2 and not unpadded.isdisjoint(column.texts)) or (
        longest > 3 and len(column.texts) >= number_count
    )


def _numbers(parsed: Parsed, blank: Column, decimal_mark: DecimalMark, notes: ColumnNotes) -> Column:
    numbers = read_numbers(parsed, blank.unit, decimal_mark, notes)
    distinct, filled = numbers.distinct, int(np.count_nonzero(~np.isnan(numbers.values)))
    whole = numbers.decimals == 0 and not blank.unit
    reason: NotATest = ""
    may_be_id = whole or not (blank.unit or name_words(blank.name) == "index")
    if (may_be_id and is_id_name(blank.name) and len(distinct) > min(2, filled - 1)) or (
        whole and (are_serial_numbers(distinct, filled) or counts_patients(blank.name, distinct))
    ):
        reason = "id"
    elif not filled or (len(distinct) == 1 and np.nanmin(numbers.values) == np.nanmax(numbers.values)):
        reason = "constant" if filled else "empty"
    elif filled and distinct[0] > 10_000 and {"date", "dob", "timestamp"} & set(name_words(blank.name).split()):
        reason = "date"  # as 20240131, or as a spreadsheet's count of days
    elif re.fullmatch(r"Column [A-Z]+", blank.name) and 10 * filled < len(numbers.values):
        reason = "stray_cells"
    return replace(blank, values=numbers.values, decimals=numbers.decimals, not_a_test=reason)


def _labels(parsed: Parsed, blank: Column, choice: ColumnChoice, notes: ColumnNotes) -> Column:
    if parsed.cells.stored:
        parsed = parse_column(parsed.cells.as_text(), choice)
    if blank.kind == "text":
        values, levels = read_texts(parsed)
        codes = len(levels) > 0.9 * len(parsed.cells.at) and not any(" " in level for level in levels[:200])
        reason: NotATest = "id" if codes or is_id_name(blank.name) or are_numbered_codes(levels[:200]) else "free_text"
        return replace(blank, values=values, levels=levels, not_a_test=reason)
    values, levels, scale = read_categories(parsed, choice, notes)
    ordered = bool(scale or choice.order or parsed.cells.order)
    return replace(
        blank,
        values=values,
        levels=levels,
        ordered=ordered,
        scale=scale,
        not_a_test="constant" if len(levels) < 2 else "",
    )


def _dates(parsed: Parsed, blank: Column, choice: ColumnChoice, notes: ColumnNotes) -> Column:
    days, ambiguous = parse_dates(parsed.texts)
    if ambiguous and choice.kind is None and not in_one_order(parsed.texts):
        parsed.note(notes, "dates_as_text", "info", ~np.isnan(days))
        return replace(_labels(parsed, replace(blank, kind="text"), choice, notes), not_a_test="date")
    present = parsed.where(lambda token: token.kind in ("word", "number"))
    values = replace(parsed.cells, numbers=np.full(len(parsed.cells), np.nan)).spread(np.where(present, days, np.nan))
    strays = np.union1d(parsed.cells.holding(present & np.isnan(days)), np.flatnonzero(~np.isnan(parsed.cells.numbers)))
    notes.add("stray_text", "warning", strays, list(dict.fromkeys(parsed.cells.shown(strays[:200]))), kind="date")
    if ambiguous:
        parsed.note(notes, "date_order", "info", ~np.isnan(days))
    return replace(blank, values=values, not_a_test="date")
