"""The notices that a column gets once it has been read."""

import numpy as np

from engine.model.table import Column
from engine.reading.notes import ColumnNotes
from engine.reading.values.dates import looks_converted
from engine.reading.values.parsed import Parsed
from engine.reading.values.scales import is_grade, is_span, size_on
from engine.reading.values.units import unit_key

_MOST_WORDS = 400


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
    words, numbers = parsed.where(lambda t: t.kind == "word"), parsed.where(lambda t: t.kind == "number")
    if parsed.count(numbers) + parsed.cells.stored >= parsed.count(words) and not any(
        map(is_grade, parsed.chosen(words))
    ):
        parsed.note(notes, "numbers_as_labels", "warning", words)
    elif len(parsed.texts) <= _MOST_WORDS and sum(spans := [is_span(text) for text in parsed.texts]) > 1:
        parsed.note(notes, "ranges_as_labels", "warning", words & ~np.array(spans))


def note_converted(parsed: Parsed, column: Column, notes: ColumnNotes) -> None:
    """Where dates are the most, it takes a range or a titre among them to raise the doubt."""
    words = parsed.where(lambda token: token.kind == "word")
    if not words.any() or words.sum() > _MOST_WORDS:
        return
    converted = np.array([looks_converted(text) for text in parsed.texts]) & words
    others = parsed.chosen(~converted)
    results = (is_span(text) or (column.kind != "date" and size_on("titres", text)) for text in others)
    if converted.any() and (column.kind == "number" or any(results)):
        parsed.note(notes, "turned_into_dates", "warning", converted)


def note_mixed_units(parsed: Parsed, units: list[str], notes: ColumnNotes) -> None:
    others = parsed.where(lambda token: token.unit and unit_key(token.unit) != unit_key(units[0]))
    parsed.note(notes, "mixed_units", "warning", others, units=tuple(units))
