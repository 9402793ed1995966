"""Finding the footnotes and totals below the last patient."""

import re
from collections.abc import Sequence

import numpy as np

from engine.model.arrays import Ints
from engine.reading.cells import folded, is_number
from engine.reading.grid import Grid
from engine.reading.header import Row, Sample

_MOST_NOTES = 30
_ROWS_SEEN = 90
_SUMMARY = re.compile(
    r"((grand |sub)?totals?|sum|summe|gesamt|mean|average|avg|median|sd|std|stdev|min|max|minimum|maximum|count"
    r"|合計|合计|总计|平均)( ?[:(].*)?",
    re.IGNORECASE,
)
_NOTE = re.compile(r"[*†‡#※`(©]|--|(notes?|source|n ?=|end of|page \d|exported|printed|generated)\b|.*:( |$)", re.I)


def footer_start(grid: Grid, positions: Ints, may_be_blank: bool) -> int:
    """How many of these filled rows come before the footer.

    Where patients `may_be_blank`, a row is never a note merely because it holds little.
    """
    seen = positions[-_ROWS_SEEN:]
    if len(seen) < 2:
        return len(positions)
    sample = Sample(grid.shown(seen))
    after_gap = np.flatnonzero(np.diff(seen) > 1) + 1
    end, least = len(seen), max(len(seen) - _MOST_NOTES, 1)
    while end > least:
        start = int(max(after_gap[after_gap < end], default=0))
        apart = start >= least
        if _is_note(sample, end - 1, apart, may_be_blank):
            end -= 1
        elif apart and not may_be_blank and _is_summary_block(sample.rows[:start], sample.rows[start:end]):
            end = start
        else:
            break
    return len(positions) - (len(seen) - end)


def _is_note(sample: Sample, index: int, apart: bool, may_be_blank: bool) -> bool:
    filled = [(at, cell) for at, cell in enumerate(sample.rows[index]) if cell]
    column, first = filled[0]
    text = folded(first)
    if not sample.is_label(column, first) or column > next(at for at, seen in enumerate(sample.seen) if seen) + 1:
        return False
    if _SUMMARY.fullmatch(text):
        others = any(sample.seen[at][cell] > 1 for at, cell in filled if cell in sample.words)
        if may_be_blank and len(filled) == 1 and not apart:
            return False
        return not others and (text.lower() != "max" or sample.numeric[column] or apart)  # Max may be a patient
    if may_be_blank and any(sample.numeric[at] and is_number(cell) for at, cell in filled):
        return False
    width = sum(map(bool, sample.seen))
    if len(filled) > 1 and (2 * len(filled) > width or not (apart or _NOTE.match(text) or " " in text)):
        return False
    if any(sample.seen[at][cell] > 1 for at, cell in filled if cell in sample.words):
        return False
    above = [row[column] for row in sample.rows[: max(index // 2, 1)] if row[column]]
    if _NOTE.match(text):
        return not any(_NOTE.match(cell) for cell in above if cell in sample.words)
    words, usual = len(text.split()), max((len(cell.split()) for cell in above), default=1)
    if may_be_blank or width == 1:
        return words >= usual + (1 if apart else 3) and len(filled) == 1
    return words > usual or (len(filled) == 1 and (apart or sample.numeric[column]))


def _is_summary_block(above: Sequence[Row], block: Sequence[Row]) -> bool:
    """Whether rows set apart at the foot all lack much of what every patient has."""
    always = [at for at, cells in enumerate(zip(*above, strict=True)) if sum(map(bool, cells)) >= 0.95 * len(cells)]
    return (
        len(above) >= max(5, len(block))
        and len(always) > 1
        and all(sum(not row[at] for at in always) >= 0.4 * len(always) for row in block)
        and not any(row[always[0]] and row[always[-1]] for row in block)
    )
