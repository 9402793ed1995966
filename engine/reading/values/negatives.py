"""Negative numbers as accounting formats write them: (1.2) and 1.2-."""

import re
from dataclasses import replace

import numpy as np

from engine.reading.notes import ColumnNotes
from engine.reading.values.cells import parse_cell
from engine.reading.values.parsed import Parsed

_NEGATIVE = re.compile(r"\((\d[\d.,]*)\)|(\d[\d.,]*)-")
_MOST_GRADES = 12  # distinct cells, up to which 4- may be a grade of muscle power
_TEXTS_SEEN = 1000


def with_negatives(column: Parsed, notes: ColumnNotes) -> Parsed:
    """Only among measurements of which none has a minus in front."""
    seen = [text for text in column.texts[:_TEXTS_SEEN] if _NEGATIVE.fullmatch(text)]
    if not seen or column.where(lambda token: token.value() < 0).any() or (column.cells.numbers < 0).any():
        return column
    has_decimals = any(re.search(r"[.,]\d", text) for text in seen)
    if not has_decimals and len(column.texts) + len(np.unique(column.cells.numbers)) <= _MOST_GRADES:
        return column
    sign = (
        "" if any(text.endswith("+") for text in column.texts[:_TEXTS_SEEN]) else "-"
    )  # 0.02- beside 3.5+ is a verdict
    found = [_NEGATIVE.fullmatch(text) for text in column.texts]
    tokens = [
        parse_cell(sign + (match[1] or match[2])) if match and token.kind == "word" else token
        for match, token in zip(found, column.tokens, strict=True)
    ]
    changed = np.array([new.kind != old.kind for new, old in zip(tokens, column.tokens, strict=True)])
    column.note(notes, "negatives" if sign else "lab_flags", "info", changed)
    return replace(column, tokens=tokens)
