"""Finding the footnotes, keys and totals below the last patient, and the lines that a database client rules."""

import re
from collections.abc import Sequence

import numpy as np

from engine.model.arrays import Ints
from engine.reading.grid import CellGrid
from engine.reading.layout.header import Row, RowSample, sample_size
from engine.reading.values.cells import folded, is_number
from engine.reading.values.dates import is_date

_MOST_NOTES = 30
_SUMMARY = re.compile(
    r"((grand |sub)?totals?|sum|summe|gesamt|mean|average|avg|median|sd|std|stdev|min|max|minimum|maximum|count"
    r"|mittelwert|durchschnitt|somme|moyenne|promedio|totale|合計|合计|总计|總計|小計|小计|平均[値值]?)( ?[:(].*)?",
    re.IGNORECASE,
)
_NOTE = re.compile(
    r"[*†‡#※`(©]|--|n ?=|(notes?|source|end of|page \d+|exported|printed|generated)\b"
    r"|.*:( |$)|[\u3040-\u9fff]+[\d)]*:",
    re.IGNORECASE,
)
_UNSPACED = re.compile(r"[\u3040-\u9fff]{2}")  # Chinese and Japanese take about two characters to a word
_RULE = re.compile(r"[-=_~─═+┼|: ]*")
_BANNER = re.compile(
    r"\(?\d[\d,]* (rows?|records?|row\(s\)|record\(s\)|zeilen?|lignes?|filas?)\b.*|(completion time|elapsed|time): .*",
    re.IGNORECASE,
)
_KEY_HEADING = re.compile(r"(key|legend|legende|codes?|coding|codebook|abbreviations)( to .*)?:?", re.IGNORECASE)
_KEY_ENTRY = re.compile(r"[\w+-]{1,4} ?= ?[^\W\d].*|\d{1,3}(: ?| - )[^\W\d].*|\d [^\W\d]{2,}")


def ruled_lines(grid: CellGrid, start: int) -> Ints:
    """The rows from `start` on that hold nothing but a line such as `----+----`."""
    rows = np.empty(0, dtype=np.int64)
    for cells in grid.columns[:2]:
        is_rule = [text[0] in "-=_~─═+" and len(text) > 1 and bool(_RULE.fullmatch(text)) for text in cells.texts]
        rows = np.union1d(rows, cells.holding(is_rule))
    rows = rows[rows >= start]
    lines = [all(map(_RULE.fullmatch, row)) and max(len(c.strip("+")) for c in row) > 2 for row in grid.shown(rows)]
    return rows[np.array(lines, dtype=bool)]


def footer_start(grid: CellGrid, positions: Ints, may_be_blank: bool) -> int:
    """How many of these filled rows come before the footer.

    Where patients `may_be_blank`, a row is never a note merely because it holds little.
    """
    seen = positions[-sample_size(grid) :]
    if len(seen) < 2:
        return len(positions)
    sample = RowSample(grid.shown(seen))
    after_gap = np.flatnonzero(np.diff(seen) > 1) + 1
    end, least = len(seen), max(len(seen) - _MOST_NOTES, 1)
    end = next((start for start in range(least, end) if _starts_key(sample, start)), end)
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


def _starts_key(sample: RowSample, start: int) -> bool:
    """Whether the rows from here on explain the codes, under a heading such as Key or in cells such as `1=Male`."""
    cells = [(at, cell) for at, cell in enumerate(sample.rows[start]) if cell]
    if not all(sample.is_label(at, cell) or _KEY_ENTRY.fullmatch(cell) for at, cell in cells):
        return False
    above, block = sample.rows[:start], sample.rows[start:]
    headed = all(_KEY_HEADING.fullmatch(cell) for _, cell in cells)
    is_entry = [any(_KEY_ENTRY.fullmatch(cell) for cell in row) for row in block]
    if any(_KEY_ENTRY.fullmatch(cell) for row in above for cell in row) or not (headed or any(is_entry[:2])):
        return False
    numeric = [at for at, own in enumerate(zip(*above, strict=True)) if 2 * sum(map(is_number, own)) > len(own)]
    most_numbers = int(headed and len(numeric) > 1)  # a code beside its meaning
    return bool(numeric) and all(
        sum(is_number(row[at]) for at in numeric) <= most_numbers and any(cell in sample.words for cell in row)
        for row in block
    )


def _is_note(sample: RowSample, index: int, apart: bool, may_be_blank: bool) -> bool:
    (column, first), *rest = ((at, cell) for at, cell in enumerate(sample.rows[index]) if cell)
    if not rest and _BANNER.fullmatch(first):
        return True
    used = [at for at, seen in enumerate(sample.seen) if seen]
    has_category = any(sample.seen[at][cell] > 1 for at, cell in rest if cell in sample.words)
    if has_category or column > used[0] + 1:
        return False
    if not sample.is_label(column, first):  # a lone date under other things is that of the export
        return (
            not rest and is_date(first) and sum(map(is_date, sample.seen[column])) == 1 < len(sample.seen[column]) - 1
        )
    text = folded(first)
    if _SUMMARY.fullmatch(text) and (text != "Max" or apart or sample.numeric[column] or "Min" in sample.seen[column]):
        return apart or _is_total(sample, column, rest, may_be_blank)
    marked = bool(_NOTE.match(text))
    has_result = any(sample.numeric[at] and is_number(cell) for at, cell in rest)
    if has_result and (may_be_blank or not (apart or marked)):
        return False
    if rest and (2 * (len(rest) + 1) > len(used) or not (apart or marked or " " in text)):
        return False
    above = [row[column] for row in sample.rows[: max(index // 2, 1)] if row[column] in sample.words]
    if marked:
        return not any(map(_NOTE.match, above))
    longer_by = _word_count(text) - max(map(_word_count, above), default=1)
    if may_be_blank or len(used) == 1:
        return not rest and longer_by >= (1 if apart else 3)
    return longer_by > 0 or (not rest and (apart or sample.numeric[column] or _is_foreign(text, above)))


def _word_count(text: str) -> int:
    return max(len(text.split()), len(_UNSPACED.findall(text)))


def _is_foreign(text: str, above: Sequence[str]) -> bool:
    """Whether a word of its own cannot be a patient's: it stands under categories, or under ids that hold digits."""
    numbered = [any(map(str.isdigit, cell)) for cell in (text, *above)]
    return len(above) > 2 and (2 * len(set(above)) <= len(above) or (all(numbered[1:]) and not numbered[0]))


def _is_total(sample: RowSample, column: int, rest: list[tuple[int, str]], may_be_blank: bool) -> bool:
    """Among categories, "total" may be a kind of operation. The row's other cells are then like everyone's."""
    if not rest:
        return not may_be_blank
    has_ids = max(sample.seen[column].values()) == 1
    return sample.numeric[column] or has_ids or any(sample.seen[at][cell] == 1 for at, cell in rest)


def _is_summary_block(above: Sequence[Row], block: Sequence[Row]) -> bool:
    """Whether rows set apart at the foot all lack much of what every patient has."""
    always = [at for at, cells in enumerate(zip(*above, strict=True)) if sum(map(bool, cells)) >= 0.95 * len(cells)]
    return (
        len(above) >= max(5, len(block))
        and len(always) > 1
        and all(sum(not row[at] for at in always) >= 0.4 * len(always) for row in block)
        and not any(row[always[0]] and row[always[-1]] for row in block)
    )
