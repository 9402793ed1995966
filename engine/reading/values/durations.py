"""Durations written as hours and minutes."""

import re
from dataclasses import replace

import numpy as np

from engine.reading.notes import ColumnNotes
from engine.reading.values.cells import Token
from engine.reading.values.ids import name_words
from engine.reading.values.parsed import Parsed

HOURS = "h"

_DURATION = re.compile(r"(?:(\d{1,5}) days?,? )?(\d{1,5}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?")
_NAME = re.compile(r"\b(duration|dauer|durée|elapsed|delay|wait|waiting|stay|los|tat|turnaround|interval|since|to)\b")


def are_durations(column: Parsed, name: str) -> bool:
    """08:30 may as well be a time of day, so the name must say otherwise, or some cell must reach a whole day."""
    words = column.where(lambda token: token.kind == "word" or ":" in token.unit)
    if not words.any() or not any(":" in text for text in column.texts[:20]):
        return False
    found = [match for text in column.chosen(words) if (match := _DURATION.fullmatch(text))]
    if 2 * len(found) <= words.sum():
        return False
    return bool(_NAME.search(name_words(name))) or any(match[1] or int(match[2]) >= 24 for match in found)


def in_hours(column: Parsed, notes: ColumnNotes) -> Parsed:
    tokens, changed = list(column.tokens), np.zeros(len(column.tokens), dtype=bool)
    for at in np.flatnonzero(column.where(lambda token: token.kind == "word" or ":" in token.unit)).tolist():
        if match := _DURATION.fullmatch(column.texts[at]):
            days, hours, minutes, seconds = (float(part or 0) for part in match.groups())
            value = round(24 * days + hours + minutes / 60 + seconds / 3600, 4)
            tokens[at], changed[at] = Token("number", value, value), True
    column.note(notes, "durations", "info", changed)
    return replace(column, tokens=tokens, cells=replace(column.cells, unit=HOURS)) if changed.any() else column
