"""From a sheet's grid to its named columns, with only the patients' rows."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from engine.model.arrays import Flags, Floats, Ints
from engine.model.messages import InputError, Notice, Progress
from engine.reading.grid import CellGrid, Cells, SheetMarks
from engine.reading.layout.header import Header, Row, RowSample, find_header, sample_size, unique_names
from engine.reading.layout.redcap import joined_records
from engine.reading.notes import rows_notice
from engine.reading.values.cells import folded, is_date, is_number, parse_cell, tidy
from engine.reading.values.columns import with_pressures
from engine.reading.values.durations import restore_titres
from engine.reading.values.ids import is_id_name

# What a workbook's merged, hidden and percentage cells mean for its patients' rows.


_MOST_MERGED = 20  # rows of one patient; more are a ward's or a month's


def filled_down(grid: CellGrid, start: int) -> tuple[CellGrid, Flags]:
    """Each cell merged over rows from `start` on, repeated in those that hold anything; and the rows that gained."""
    origins: dict[int, Ints] = defaultdict(lambda: np.arange(len(grid)))
    for rows, columns in grid.marks.merged:
        if len(rows) > 1 and start <= rows[0] < len(grid) and columns[0] < len(grid.columns):
            origins[columns[0]][rows.start : rows.stop] = rows[0]
    cells, gained, unmoved = list(grid.columns), np.zeros(len(grid), dtype=bool), np.arange(len(grid))
    for place, origin in origins.items():
        moved = (origin != unmoved) & (grid.filled > 0) & cells[place].filled()[origin]
        cells[place] = cells[place].take(np.where(moved, origin, unmoved))
        gained |= moved
    return replace(grid, columns=tuple(cells)) if origins else grid, gained


def merged_runs(grid: CellGrid, start: int) -> Ints | None:
    """For each row, the first of those few that share merged cells in several columns with it, as a patient's do."""
    spans = Counter(rows for rows, _ in grid.marks.merged if 1 < len(rows) <= _MOST_MERGED and rows[0] >= start)
    runs = sorted((rows for rows, columns in spans.items() if columns > 1), key=len)
    first = np.arange(len(grid))
    for rows in runs:
        first[rows.start : rows.stop] = rows[0]
    return first if runs else None


def format_notices(grid: CellGrid, kept: Flags, gained: Flags, names: Mapping[int, str]) -> list[Notice]:
    """Notices of the merged, hidden and percentage cells among the kept rows.

    `names` are those of the columns in use, by their place in the sheet.
    """
    marks = grid.marks
    found = [("merged_cells", "", gained), ("hidden_rows", "", _among(marks.hidden_rows, len(grid)))]
    for place, name in names.items():
        if shown := marks.percentages.get(place):
            numbers, percent = ~np.isnan(grid.columns[place].numbers) & kept, np.isin(np.arange(len(grid)), shown)
            found += [("partly_percent", name, numbers & ~percent)] if (numbers & percent).any() else []
    notices = [
        rows_notice(code, "info", rows + 1, column=name)
        for code, name, flags in found
        if len(rows := np.flatnonzero(flags & kept))
    ]
    hidden = _among(marks.hidden_columns, len(grid.columns))
    return notices + [Notice("hidden_column", "info", column=name) for at, name in names.items() if hidden[at]]


def _among(spans: Iterable[range], length: int) -> Flags:
    flags = np.zeros(length, dtype=bool)
    for span in spans:
        flags[span.start : span.stop] = True
    return flags


# Finding the footnotes, keys and totals below the last patient, and the lines that a database client rules.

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
    numeric = [
        at for at, stacked in enumerate(zip(*above, strict=True)) if 2 * sum(map(is_number, stacked)) > len(stacked)
    ]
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


@dataclass(frozen=True, eq=False)
class Body:
    columns: dict[str, Cells]
    rows: Ints  # as the spreadsheet numbers them
    header_row: int
    skipped: tuple[tuple[str, int], ...]
    notices: tuple[Notice, ...]
    origin: CellGrid  # without its cells
    places: dict[str, int]  # of each column that the file itself has, from 0
    repeated: frozenset[str] = frozenset()  # the columns that the header gave one name
    split: tuple[str, ...] = ()  # the columns whose parts were added
    runs: Ints | None = None  # equal for the rows that merged cells join


def cut_body(name: str, grid: CellGrid, header_row: int | None, expected: Collection[str], progress: Progress) -> Body:
    """The grid's named columns, with only the rows between its header and its footer.

    With `expected` names the table is a price list or new patients, where a row may hold very little.
    """
    if not grid.filled.any():
        raise InputError(f"{name} is empty." if grid.sheet is None else f"{name}: sheet “{grid.sheet}” is empty.")
    header = find_header(name, grid, header_row, expected)
    grid, gained = filled_down(grid, header.end)
    kept, skipped, notices = _patient_rows(grid, header, bool(expected))
    if not kept.any():
        raise InputError(f"{name} has column names in row {header.position + 1} but no rows below them.")
    rows, moved_to = np.flatnonzero(kept) + 1, np.cumsum(kept, dtype=np.int32) - 1
    columns = []
    for cells in grid.columns:
        columns.append(cells.keep(kept, moved_to))
        progress("Reading the file", len(columns) / len(grid.columns))
    if grid.separator:
        header = _aligned(name, grid, header, columns, rows, notices)
        notices += _short_rows(name, grid, header, columns, rows, may_be_blank=bool(expected))
        notices += _long_rows(name, grid, header, rows, may_be_blank=bool(expected))
    used = {at: title for at, title in enumerate(header.names) if title or columns[at].filled().any()}
    if unused := max(used) + 1 - len(used):
        notices.append(Notice("empty_columns", "info", count=unused))
    names, renamed = unique_names(used)
    places = dict(zip(used, names, strict=True))
    notices += renamed + format_notices(grid, kept, gained, places)
    named = {title: replace(columns[at], unit=columns[at].unit or header.units[at]) for at, title in places.items()}
    for title, cells in named.items():
        named[title] = restore_titres(title, cells)
        notices += [] if named[title] is cells else [Notice("titres_restored", "info", column=title)]
    named, records, joined = joined_records(named, rows)
    if len(records) < len(rows):
        skipped += (("Further rows of a record", len(rows) - len(records)),)
    named, split = with_pressures(named, expected)
    written = Counter(map(tidy, used.values()))
    repeated = frozenset(places[at] for at, title in used.items() if title and written[tidy(title)] > 1)
    notices = [*grid.notices, *notices, *joined, *(Notice("split", "info", column=column) for column in split)]
    origin = replace(grid, columns=(), marks=SheetMarks())
    by_name = {column: at for at, column in places.items()}
    body = Body(named, records, header.position + 1, skipped, tuple(notices), origin, by_name, repeated, tuple(split))
    runs = merged_runs(grid, header.end) if gained.any() else None
    return body if runs is None else replace(body, runs=runs[records - 1] + 1)


def _patient_rows(
    grid: CellGrid, header: Header, may_be_blank: bool
) -> tuple[Flags, tuple[tuple[str, int], ...], list[Notice]]:
    filled = grid.filled > 0
    kept = filled.copy()
    kept[: header.end] = False
    repeats = _repeated_headers(grid, header)
    kept[repeats] = False
    rules = ruled_lines(grid, header.end)
    kept[rules] = False
    positions = np.flatnonzero(kept)
    footer = positions[len(positions) if grid.named else footer_start(grid, positions, may_be_blank) :]
    kept[footer] = False
    last = int(np.flatnonzero(filled)[-1])
    empty = np.flatnonzero(~filled[header.end : last]) + header.end
    parts: tuple[tuple[str, str, Ints], ...] = (
        ("title_rows", "above the header", np.arange(header.position)),
        ("second_header", "of units or names under the header", np.arange(header.position + 1, header.end)),
        ("empty_rows", "with nothing in any cell", empty),
        ("repeated_header", "repeating the header", repeats),
        ("ruled_lines", "of ruled lines", rules),
        ("footer_rows", "of notes or totals below the table", footer),
    )
    notices = [
        rows_notice(code, "warning" if code == "footer_rows" else "info", rows + 1)
        for code, _, rows in parts
        if len(rows)
    ]
    return kept, tuple((f"Rows {what}", len(rows)) for _, what, rows in parts[1:] if len(rows)), notices


def _repeated_headers(grid: CellGrid, header: Header) -> Ints:
    """Where pages or files were joined."""
    written = grid.shown(np.array([header.position]))[0]
    rows = None
    for cells, title in zip(grid.columns, written, strict=True):
        if title and (rows is None or len(rows)):
            holding = cells.holding([text == title for text in cells.texts])
            rows = holding[holding >= header.end] if rows is None else np.intersect1d(rows, holding)
    return np.empty(0, dtype=np.int64) if rows is None or grid.named else rows


def _aligned(
    name: str, grid: CellGrid, header: Header, columns: list[Cells], rows: Ints, notices: list[Notice]
) -> Header:
    """Refuse a row with more cells than the header, whose values may sit under the wrong names."""
    width = int(grid.field_counts[header.position : header.end].max())
    beyond = [cells.filled() for cells in columns[width:]]
    if not np.any(beyond):
        return header
    counts = grid.field_counts[rows - 1]
    first = columns[0].as_text()
    if (counts == width + 1).all() and len(first.texts) == len(rows) > 2 and not is_id_name(tidy(header.names[0])):
        notices.append(Notice("row_names", "info"))
        return replace(header, names=("Row", *header.names[:-1]), units=("", *header.units[:-1]))
    raise slipped_row(name, rows[np.any(beyond, axis=0)][0], width, header.position + 1)


def slipped_row(name: str, row: int, width: int, header_row: int) -> InputError:
    """The refusal of a row that has more cells than the header."""
    return InputError(
        f"{name}: row {row} has more cells than the {width} of the header in row {header_row}, so its values may be "
        "under the wrong names. Put a value that holds the separator in quotation marks, or give the extra column a "
        "name."
    )


def _short_rows(
    name: str, grid: CellGrid, header: Header, columns: list[Cells], rows: Ints, may_be_blank: bool
) -> list[Notice]:
    """Some programs leave out a row's last cells if they are empty. A past patient's that lacks another is refused."""
    width = max(at + 1 for at, title in enumerate(header.names) if title)
    short = rows[grid.field_counts[rows - 1] < width]
    ends_short = grid.ends_open and len(grid) in short
    if ends_short and not may_be_blank and len(rows) > 2 and not (short < rows[-1]).any():
        raise InputError(
            f"{name} stops in the middle of row {rows[-1]}, so it seems to be cut short (truncated). "
            "Export it again, or complete or delete that row."
        )
    if len(short) and not may_be_blank and len(slipped := rows[_moved_left(columns[:width], np.isin(rows, short))]):
        raise InputError(
            f"{name}: row {slipped[0]} has fewer cells than the header, and some of its values belong under the next "
            "name. Put in the cell that it lacks, empty if need be, or delete the row."
        )
    return [rows_notice("short_rows", "info", short)] if len(short) else []


def _moved_left(columns: list[Cells], is_short: Flags) -> Flags:
    """The short rows with a cell that is unlike its column's in the whole rows, and like the next column's."""
    moved = np.zeros(len(is_short), dtype=bool)
    if np.count_nonzero(~is_short) < 10 * np.count_nonzero(is_short):  # then it is the habit of the file's program
        return moved

    def read(cells: Cells) -> tuple[Floats, Flags]:
        tokens = list(map(parse_cell, cells.texts))
        is_word = np.zeros(len(is_short), dtype=bool)
        is_word[cells.holding([token.kind == "word" for token in tokens])] = True
        return cells.spread([token.value() for token in tokens]), is_word

    def fit(cells: tuple[Floats, Flags], column: tuple[Floats, Flags], margin: float) -> Flags:
        usual = column[0][~is_short & ~np.isnan(column[0])]
        reach = margin * np.ptp(usual) if len(usual) else 0
        is_within = (cells[0] >= usual.min(initial=np.inf) - reach) & (cells[0] <= usual.max(initial=-np.inf) + reach)
        return is_within | (cells[1] & column[1][~is_short].any())

    for cells, following in pairwise(map(read, columns)):
        is_used = (~np.isnan(cells[0]) | cells[1])[~is_short].mean() > 0.5
        moved |= is_used & is_short & ~fit(cells, cells, 0.25) & fit(cells, following, 0.1)
    return moved


def _long_rows(name: str, grid: CellGrid, header: Header, rows: Ints, may_be_blank: bool) -> list[Notice]:
    """A blank last cell hides the slip that `_aligned` refuses. A separator that ends many rows is only a habit.

    One new patient's row does not stop the others, as its results are set aside later.
    """
    counts, width = grid.field_counts[rows - 1], int(grid.field_counts[header.position : header.end].max())
    spare = counts - max(np.median(counts), width)
    long, is_filled = rows[spare > 0], grid.columns[width - 1].filled()[rows - 1]
    slipped = rows[(spare == 1) & is_filled]
    if len(slipped) and len(long) <= max(1, len(rows) / 20) and not (may_be_blank or is_filled.all()):
        raise slipped_row(name, slipped[0], width, header.position + 1)
    return [rows_notice("long_rows", "warning" if may_be_blank else "info", long)] if len(long) else []
