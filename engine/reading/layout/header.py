"""Finding the column names, in one row or two and below any titles, and making them fit for use."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from engine.model.messages import InputError, Notice
from engine.model.table import name_key
from engine.reading.grid import CellGrid, Merged
from engine.reading.values.cells import NOT_DETECTED, bare_unit, is_date, is_number, is_unit, is_word, parse_cell, tidy
from engine.reading.values.ids import code_stem

# Titles and footnotes of a text file whose own commas are punctuation, not separators.

_LINES = 100  # at each end of the file


def quote_titles(text: str, separator: str) -> str:
    """The text with each title above the table in quotation marks, so that it stays one cell."""
    lines = text.split("\n", _LINES)
    sentences, table, widths = _sorted_out(lines[:_LINES], separator)
    for at in sentences:
        is_header = lines[at].count(separator) + 1 in widths  # typed by hand
        if at < table[0] and not is_header and not any(map(is_number, lines[table[0]].split(separator))):
            lines[at] = f'"{lines[at]}"'
    return "\n".join(lines)


def quote_footnotes(text: str, separator: str) -> str:
    """The text with each note below the table in quotation marks, so that it stays one cell."""
    lines = text.rsplit("\n", _LINES)
    rest = [lines.pop(0)] if len(lines) > _LINES else []
    sentences, table, widths = _sorted_out(lines, separator)
    for at in sentences:
        cells = lines[at].split(separator)
        first = cells[0]
        is_row = (len(first.split()) < 3 and ":" not in first) or (len(cells) in widths and any(map(is_number, cells)))
        if at > table[-1] and not is_row:
            lines[at] = f'"{lines[at]}"'
    return "\n".join([*rest, *lines])


def _sorted_out(lines: list[str], separator: str) -> tuple[list[int], list[int], range]:
    """The lines with a space after every separator, as in writing, if they are few; the table's; and its widths."""
    sentences = [
        at
        for at, line in enumerate(lines)
        if separator in ",;" and 0 < line.count(separator) == line.count(separator + " ") and '"' not in line
    ]
    table = [at for at, line in enumerate(lines) if (separator in line and at not in sentences) or line.count('"') % 2]
    if len(table) <= len(sentences):
        return [], table, range(0)
    top = re.sub(r'"[^"]*"', "x", lines[table[0]])
    return sentences, table, range(top.rstrip(separator).count(separator) + 1, top.count(separator) + 2)


# A header of two rows, where a name such as Troponin spans the columns admission and peak.

_QUALIFIER = re.compile(
    r"(on |at )?(admission|arrival|discharge|baseline)|peak|nadir|initial|final|first|last|pre|post|before|after"
    r"|left|right|min|max|mean|value|result|unit|date|time|flag|fasting|systolic|diastolic|follow.?up"
    r"|(t|d|day|week|month|visit) ?\d+|\d.*"
)


def grouped_names(
    upper: Sequence[str], lower: Sequence[str], position: int, merged: Sequence[Merged], expected: Collection[str]
) -> list[str] | None:
    """The names, if these rows are such a header. `position` is the upper one's.

    A name that says enough by itself, as CRP does under Laboratory, stays as it is.
    """
    spanning = [cell for cell in merged if position in cell.rows and cell.columns[0] < len(upper)]
    spans = [cell.columns for cell in spanning if len(cell.columns) > 1 and upper[cell.columns[0]]]
    groups = _merged_groups(upper, spans) if spans else _implied_groups(upper)
    keys = [name_key(tidy(cell)) for cell in lower]
    under = [key for key in keys if key]
    has_numbers = any(parse_cell(key).kind == "number" and not parse_cell(key).unit for key in under)
    if not under or not all(is_word(cell) and not (is_date(cell) or cell.endswith(":")) for cell in upper if cell):
        return None
    if has_numbers and not (any(position + 1 in cell.rows for cell in spanning) or counts_up(upper, lower)):
        return None
    if sum(map(bool, upper)) < 2 and (not spans or (upper[0] and len(spans[0]) > 2)):  # a title
        return None
    members: dict[str, list[str]] = defaultdict(list)
    for group, key in zip(groups, keys, strict=True):
        members[group] += [key] if group and key else []
    counts, wanted = Counter(under), set(map(name_key, expected))

    def is_vague(group: str, member_names: list[str]) -> bool:
        if any(name_key(tidy(f"{group} {key}")) in wanted for key in member_names):
            return True
        qualify = wanted.isdisjoint(member_names) and all(
            _QUALIFIER.fullmatch(key) or is_unit(bare_unit(key)) for key in member_names
        )
        return len(member_names) > 1 and (qualify or any(counts[key] > 1 for key in member_names))

    vague = {group for group, member_names in members.items() if is_vague(group, member_names)}

    def name(group: str, top: str, cell: str) -> str:
        key = name_key(tidy(cell))
        # Without merged cells nothing shows where the last group ends, and the outcome often follows it.
        belongs = spans or top or counts[key] > 1 or _QUALIFIER.fullmatch(key) or group != groups[-1]
        if cell and group in vague and belongs:
            return f"{group} {cell}"
        return top if top and len(members[group]) == 1 and is_unit(bare_unit(cell)) else cell or top

    names = list(map(name, groups, upper, lower))
    filled = [name_key(name) for name in names if name]
    return names if vague and (spans or len(set(filled)) == len(filled)) else None


def counts_up(upper: Sequence[str], lower: Sequence[str]) -> bool:
    """Whether two names or more stand over the same rising numbers, such as days 1, 2 and 3, beside a lower name."""
    runs: dict[str, list[float]] = defaultdict(list)
    has_name = False
    for group, top, cell in zip(_implied_groups(upper), upper, lower, strict=True):
        if group and cell.isdecimal():
            runs[group].append(float(cell))
        has_name |= bool(cell) and not top and is_word(cell)
    first = next(iter(runs.values()), [])
    alike = len(runs) > 1 and all(run == first for run in runs.values())
    return has_name and alike and len(first) > 1 and first == sorted(set(first))


def _merged_groups(upper: Sequence[str], spans: Sequence[range]) -> list[str]:
    return [next((upper[span[0]] for span in spans if at in span), cell) for at, cell in enumerate(upper)]


def _implied_groups(upper: Sequence[str]) -> list[str]:
    """Saved as CSV, a merged name is followed by blanks."""
    groups = [""]
    for cell in upper:
        groups.append(cell or groups[-1])
    return groups[1:]


# The row of names.

Row = Sequence[str]

_ROWS_SEEN = 120
_CELLS_SEEN = 30_000


@dataclass(frozen=True)
class Header:
    position: int
    end: int  # the position after it, and after a second row of units or names
    names: tuple[str, ...]
    units: tuple[str, ...]


class RowSample:
    """Some rows that hold something, and what each column is like in them."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows = rows
        # A header that is repeated on each page must not pass for a category.
        self.seen = [Counter(filter(None, cells)) for cells in zip(*dict.fromkeys(map(tuple, rows)), strict=True)]
        self.words = {cell for cell in set().union(*self.seen) if is_word(cell) and not is_date(cell)}
        self.numeric = [self._is_numeric(seen) for seen in self.seen]

    def _is_numeric(self, seen: Counter[str]) -> bool:
        numbers = sum(count for cell, count in seen.items() if cell not in self.words and is_number(cell))
        return numbers > 0 and numbers + 2 >= sum(count for cell, count in seen.items() if cell in self.words)

    def is_label(self, column: int, cell: str) -> bool:
        """Whether the cell is a word that its column holds nowhere else."""
        return cell in self.words and self.seen[column][cell] == 1


def sample_size(grid: CellGrid) -> int:
    """How many rows are looked at for the header: fewer in a very wide sheet."""
    return max(min(_ROWS_SEEN, _CELLS_SEEN // len(grid.columns)), 20)


def first_rows(grid: CellGrid, start: int = 0) -> tuple[list[int], RowSample]:
    """The positions and the cells of the first filled rows from `start` on."""
    positions = np.flatnonzero(grid.filled[start:])[: sample_size(grid)] + start
    return positions.tolist(), RowSample(grid.shown(positions))


def find_header(name: str, grid: CellGrid, header_row: int | None, expected: Collection[str] = ()) -> Header:
    """The grid's header: at `header_row` if that is given, or else the row most like column names.

    `expected` holds names that the caller knows the table to have.
    """
    if grid.named:
        return Header(0, 1, grid.shown(np.array([0]))[0], ("",) * len(grid.columns))
    if header_row is not None and not (1 <= header_row <= len(grid) and grid.filled[header_row - 1]):
        raise InputError(f"{name} has nothing in row {header_row}. Choose the row of column names.", "--header-row")
    positions, sample = first_rows(grid, header_row - 1 if header_row else 0)
    best = 0 if header_row else _naming(sample, expected)
    if best is None:
        best = _most_like_names(name, positions, sample)
    position, names = positions[best], sample.rows[best]
    end, units = position + 1, ("",) * len(names)
    if grouped := _grouped(grid, positions, sample, best, expected):
        best, names = grouped
        top, end = position, positions[best] + 1
        position = min(top, end - 2)
        if end - position > 2:  # the first of three rows names only the columns that the others leave blank
            names = [lower or upper for upper, lower in zip(grid.shown(np.array([top]))[0], names, strict=True)]
    below = sample.rows[best + 1] if positions[best + 1 : best + 2] == [end] else ()
    if below and _is_second_header(sample, names, below, only_units=bool(expected or grouped)):
        end += 1
        if any(lower and not upper for upper, lower in zip(names, below, strict=True)):
            names = [lower or upper for upper, lower in zip(names, below, strict=True)]
        else:
            units = tuple(unit if is_unit(unit) else "" for unit in map(bare_unit, map(tidy, below)))
    elif position and grid.filled[position - 1] > 1 and not grouped:
        # A name merged over two rows is stored in the upper one.
        above = grid.shown(np.array([position - 1]))[0]
        names = [lower or (upper if upper in sample.words else "") for upper, lower in zip(above, names, strict=True)]
    return Header(position, end, tuple(names), units)


def _grouped(
    grid: CellGrid, positions: list[int], sample: RowSample, best: int, expected: Collection[str]
) -> tuple[int, list[str]] | None:
    """The lower row of a header of two rows, either of which may have looked the most like names; and the names."""
    spanning = {cell.rows[0] for cell in grid.marks.merged if len(cell.columns) > 1}
    has_third_row = positions[best] + 1 in spanning.intersection(positions[best + 1 : best + 2])
    for lower in (best + 2, best, best + 1) if has_third_row else (best, best + 1):
        if 0 < lower < len(positions) - 1 and positions[lower] == positions[lower - 1] + 1:
            upper, row = sample.rows[lower - 1 : lower + 1]
            cells = [(at, cell) for at, cell in enumerate(row) if cell]
            is_patient = any(sample.seen[at][cell] > 1 or _is_one_of_the_ids(sample, at, cell) for at, cell in cells)
            has_signs = grid.marks.merged or not all(row) or any(sample.numeric[at] for at, _ in cells)
            is_patient = lower > best and (is_patient or not has_signs) and not counts_up(upper, row)
            names = None if is_patient else grouped_names(upper, row, positions[lower - 1], grid.marks.merged, expected)
            if names:
                return lower, names
    return None


def names_found(row: Row, expected: Collection[str]) -> int:
    """How many of the expected names stand in this row."""
    return len({name_key(tidy(cell)) for cell in row} & set(map(name_key, expected)))


def _naming(sample: RowSample, expected: Collection[str]) -> int | None:
    found = [names_found(row, expected) for row in sample.rows] if expected else [0]
    if not max(found):
        return None
    # A line such as "Test: troponin" above the table may hold an expected name too.
    labels = [sum(cell in sample.words for cell in row) for row in sample.rows]
    return max(range(len(found)), key=lambda row: (found[row], labels[row]))


def _most_like_names(name: str, positions: list[int], sample: RowSample) -> int:
    # A word says little in a column of ids or notes, where every cell is a word of its own.
    telling = [
        numeric or max(seen.values(), default=0) > 1 for numeric, seen in zip(sample.numeric, sample.seen, strict=True)
    ]

    def likeness(index: int) -> tuple[float, int, bool]:
        row = sample.rows[index]
        labels = {cell: 1 if telling[at] else 0.25 for at, cell in enumerate(row) if sample.is_label(at, cell)}
        numbers = sum(bool(cell) and cell not in sample.words for cell in row)
        touches_next = positions[index + 1 : index + 2] == [positions[index] + 1]
        score = sum(labels.values()) * (1 - 0.5 * numbers / len(row))
        is_detail = row[0].endswith(":") and not any(row[2:])  # such as "Ward:", "North"
        return score / 4 if is_detail else score, sum(map(bool, row)), touches_next

    # The names come no later than the first full row of results.
    widest = max(sum(map(bool, row)) for row in sample.rows)
    results = (
        index
        for index, row in enumerate(sample.rows)
        if index and sum(bool(cell) and not sample.is_label(at, cell) for at, cell in enumerate(row)) > 0.75 * widest
    )
    best = max(range(min(next(results, len(positions)) + 2, len(positions))), key=likeness)
    if _is_a_patient(sample, sample.rows[best], telling):
        raise InputError(
            f"{name} seems to have no row of column names. Add one above the patients, or choose the header row.",
            "--header-row",
        )
    return best


def _is_a_patient(sample: RowSample, row: Row, telling: list[bool]) -> bool:
    labels = [at for at, cell in enumerate(row) if sample.is_label(at, cell)]
    if not any(map(is_number, row)) or any(sample.numeric[at] for at in labels):
        return False
    repeats = any(sample.seen[at][cell] > 1 for at, cell in enumerate(row) if cell in sample.words)
    return repeats or not any(telling[at] for at in labels)


def _is_second_header(sample: RowSample, names: Row, row: Row, only_units: bool) -> bool:
    filled = [(at, cell) for at, cell in enumerate(row) if cell.strip("-")]
    if not filled:
        return _is_row_of_dashes(sample, row)
    if not all(cell in sample.words or is_unit(bare_unit(cell)) for _, cell in filled):
        return False
    if only_units and not all(sample.numeric[at] or is_unit(bare_unit(cell)) for at, cell in filled):
        return False
    over_numbers = [bare_unit(cell) for at, cell in filled if sample.numeric[at]]
    if any(map(is_number, over_numbers)) or any(sample.seen[at][cell] > 1 for at, cell in filled):
        return False
    if 2 * sum(map(is_unit, over_numbers)) >= max(len(over_numbers), 1):
        return True
    if any(cell.lower() in NOT_DETECTED or _is_one_of_the_ids(sample, at, cell) for at, cell in filled):
        return False
    completes = any(not names[at] for at, _ in filled)
    return not only_units and len(set(over_numbers)) >= (1 if completes else max(2, sum(sample.numeric) / 4))


def _is_one_of_the_ids(sample: RowSample, column: int, cell: str) -> bool:
    """As P1 is among P2 and P3."""
    stem = code_stem(cell)
    return bool(stem) and any(other != cell and code_stem(other) == stem for other in sample.seen[column])


def _is_row_of_dashes(sample: RowSample, row: Row) -> bool:
    """An underline, or a row of units in which no number has one. A patient's dashes would come with an id."""
    dashed = [at for at, cell in enumerate(row) if cell]
    underline = all(len(row[at]) > 2 for at in dashed)
    return underline or (1 < len(dashed) < len(row) and all(sample.numeric[at] for at in dashed))


def column_letters(position: int) -> str:
    """A spreadsheet's letters for the column at this position from 0, as in "AB"."""
    letters = ""
    while position >= 0:
        letters, position = chr(ord("A") + position % 26) + letters, position // 26 - 1
    return letters


def unique_names(written: dict[int, str]) -> tuple[list[str], list[Notice]]:
    """A name for each column, given what the header says at each position of the sheet."""
    tidied = [tidy(name) for name in written.values()]
    taken, names = set(tidied), []
    changes: dict[str, list[str]] = {"blank_names": [], "repeated_names": []}
    for position, tidy_name in zip(written, tidied, strict=True):
        name = stem = tidy_name or f"Column {column_letters(position)}"
        if not tidy_name or tidy_name in names:
            number = 1
            while name in taken:
                number += 1
                name = f"{stem} ({number})"
            taken.add(name)
            changes["repeated_names" if tidy_name else "blank_names"].append(name)
        names.append(name)
    first_spelling = {name_key(name): name for name in reversed(names)}
    changes["names_alike"] = [name for name in names if first_spelling[name_key(name)] != name]
    return names, [Notice(code, "info", {"names": tuple(new)}, count=len(new)) for code, new in changes.items() if new]
