"""What calamine does not tell: how far a sheet reaches before it is loaded, and what is hidden or a percentage."""

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import IO
from xml.etree import ElementTree
from xml.parsers import expat

import numpy as np

from engine.model.messages import InputError, Progress
from engine.model.table import Source
from engine.reading.grid import Cells, Merged, SheetMarks
from engine.reading.source import MAX_CELLS, check_shape

_BLOCK = 1 << 21
_SPARSE_AREA = 10_000_000  # calamine takes 32 bytes for each cell of the rectangle, filled or not
_LEAST_CELL_BYTES = 15  # <c><v>1</v></c>
_BUILT_IN_PERCENT = ("9", "10")  # ECMA-376, 18.8.30
_REFERENCE = re.compile(rb"""\br=["']([A-Z]+)(\d+)""")
_HIDDEN = re.compile(rb"""<(?:\w+:)?(row|col)( [^>]*?\bhidden=["'](?:1|true)[^>]*)""")
_DIMENSION = re.compile(rb"""dimension ref=["'][A-Z]+\d+:([A-Z]+)(\d+)""")


def _check_reach(name: str, sheet: str, rows: int, columns: int, filled_rows: int) -> None:
    if rows * columns > _SPARSE_AREA and filled_rows < rows / 10:
        raise InputError(
            f"{name}: sheet “{sheet}” reaches row {rows:,} and column {columns:,} but is mostly empty, which is too "
            "large to load. Delete the stray cells far from the table, or copy the table to a new workbook."
        )
    check_shape(name, rows - 1, columns)


def is_percent(number_format: str) -> bool:
    """Whether a workbook's number format shows a hundred times the stored value."""
    return "%" in re.sub(r'"[^"]*"|[\\_*].|\[[^]]*\]', "", number_format)


def as_shown(columns: Sequence[Cells], marks: SheetMarks) -> tuple[Cells, ...]:
    """The columns with 12 where a workbook stores 0.12 and shows 12%, as its CSV says too."""
    shown = list(columns)
    for place, cells in enumerate(columns):
        rows = np.array(marks.percentages.get(place, []), dtype=np.int64)
        rows = rows[rows < len(cells)]
        rows = rows[~np.isnan(cells.numbers[rows])]
        if len(rows):
            others = np.setdiff1d(np.flatnonzero(~np.isnan(cells.numbers)), rows)
            # Among percentages of some size, numbers that never pass 1 are shares that lack the format.
            if (cells.numbers[others] <= 1).all() and np.median(cells.numbers[rows]) > 0.05:
                rows = np.union1d(rows, others)
            cells.numbers[rows] = [float(f"{share * 100:.15g}") for share in cells.numbers[rows].tolist()]
            shown[place] = replace(cells, unit="%")
    return tuple(shown)


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def scan_xlsx(source: Source, sheet: str, progress: Progress) -> SheetMarks:
    """The marks of one sheet of an xlsx file, found without loading its cells."""
    marks = SheetMarks()
    with zipfile.ZipFile(io.BytesIO(source.data)) as archive:
        part, styles = _sheet_part(archive, sheet), b"|".join(_percent_styles(archive))
        percent_cell = re.compile(rb"""c (?=[^>]*\bs=["'](?:%s)["'])[^>]*?\br=["']([A-Z]+)(\d+)""" % styles)
        with archive.open(part) as stream:
            start = stream.read(65536)
            # Formatted empty cells count towards the stated size, so it is believed only of a huge sheet.
            if (stated := _DIMENSION.search(start)) and part.file_size > MAX_CELLS * _LEAST_CELL_BYTES:
                check_shape(source.name, int(stated[2]) - 1, _column_number(stated[1]))
            prefix = tag[1] if (tag := re.search(rb"<(\w+:|)worksheet", start)) else b""
            height = width = filled_rows = 0
            for block in _whole_rows(start, stream, b"</%srow>" % prefix):
                ends = list(_row_ends(block, prefix))
                filled_rows += len(ends)
                height = max(height, filled_rows, *(int(row) for _, row in ends[-1:]))
                width = max([width, *map(_column_number, {letters for letters, _ in ends})])
                _check_reach(source.name, sheet, height, width, filled_rows)
                for letters, row in percent_cell.findall(block) if styles else ():
                    marks.percentages[_column_number(letters) - 1].append(int(row) - 1)
                _note_hidden(block, marks)
                progress("Reading the file", 0.2 * stream.tell() / part.file_size)
    return marks


def _note_hidden(block: bytes, marks: SheetMarks) -> None:
    """A filter hides rows just as a user does."""
    for kind, attributes in _HIDDEN.findall(block) if b"hidden=" in block else ():
        numbers = {key: int(value) for key, value in re.findall(rb"""\b(r|min|max)=["'](\d+)""", attributes)}
        if kind == b"col":
            marks.hidden_columns.append(range(numbers[b"min"] - 1, numbers[b"max"]))
        elif b"r" in numbers:
            marks.hidden_rows.append(range(numbers[b"r"] - 1, numbers[b"r"]))


def _whole_rows(start: bytes, stream: IO[bytes], row_end: bytes) -> Iterator[bytes]:
    rest = start
    while block := stream.read(_BLOCK):
        whole, end, rest = (rest + block).rpartition(row_end)
        yield whole + end
        rest = rest[-8 * _BLOCK :]
    yield rest


def _row_ends(block: bytes, prefix: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The column letters and row number of each row's last cell with a value."""
    value_end, text_end, cell = b"</%sv>" % prefix, b"</%sis>" % prefix, b"<%sc " % prefix
    for row in block.split(b"</%srow>" % prefix):
        last = row.rfind(value_end)
        last = max(last, row.rfind(text_end, max(last, 0)))
        if last >= 0 and (reference := _REFERENCE.search(row, max(row.rfind(cell, 0, last), 0), last)):
            yield reference[1], reference[2]


def _sheet_part(archive: zipfile.ZipFile, sheet: str) -> zipfile.ZipInfo:
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    entry = next(entry for entry in sheets if entry.get("name") == sheet)
    link = next(value for key, value in entry.items() if key.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(other.attrib["Target"] for other in links if other.get("Id") == link)
    return next(part for part in archive.infolist() if part.filename.lower().endswith(target.lstrip("/").lower()))


def _percent_styles(archive: zipfile.ZipFile) -> list[bytes]:
    if "xl/styles.xml" not in archive.namelist():
        return []
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    percent = dict.fromkeys(_BUILT_IN_PERCENT, True)
    for custom in styles.iterfind("{*}numFmts/{*}numFmt"):
        percent[custom.get("numFmtId", "")] = is_percent(custom.get("formatCode", ""))
    formats = (style.get("numFmtId", "") for style in styles.iterfind("{*}cellXfs/{*}xf"))
    return [b"%d" % number for number, number_format in enumerate(formats) if percent.get(number_format)]


def scan_xls(source: Source, sheet: str) -> SheetMarks:
    """The marks of one sheet of an xls file. Its size needs no check, as the format's own limits are below ours."""
    import xlrd

    with xlrd.open_workbook(
        file_contents=source.data,
        formatting_info=True,
        on_demand=True,
        logfile=io.StringIO(),
        ignore_workbook_corruption=True,
    ) as book:
        formats = {key for key, shown in book.format_map.items() if is_percent(shown.format_str or "")}
        styles = {style.xf_index for style in book.xf_list if style.format_key in formats}
        cells = book.sheet_by_name(sheet)
        return SheetMarks(
            hidden_rows=[range(row, row + 1) for row, about in cells.rowinfo_map.items() if about.hidden],
            hidden_columns=[range(column, column + 1) for column, about in cells.colinfo_map.items() if about.hidden],
            percentages={
                column: [row for row in range(cells.nrows) if cells.cell_xf_index(row, column) in styles]
                for column in range(cells.ncols if styles else 0)
            },
        )


class _OdsWalk:
    """Follows an ods file's rows and cells, each of which may stand for many."""

    def __init__(self, name: str) -> None:
        self.scans: dict[str, SheetMarks] = {}
        self._name, self._sheet, self._counted = name, "", False
        self._row = self._repeats = self._column = self._width = self._filled_rows = self._described = 0

    def enter(self, tag: str, attributes: dict[str, str]) -> None:
        if tag in ("table:table-cell", "table:covered-table-cell"):
            first = self._column
            self._column += int(attributes.get("table:number-columns-repeated", 1))
            if kind := attributes.get("office:value-type"):
                self._fill(first, kind)
                if "table:number-rows-spanned" in attributes or "table:number-columns-spanned" in attributes:
                    down, across = (
                        int(attributes.get(f"table:number-{way}-spanned", 1)) for way in ("rows", "columns")
                    )
                    merged = Merged(range(self._row, self._row + down), range(first, first + across))
                    self.scans[self._sheet].merged.append(merged)
        elif tag == "table:table-column":
            first = self._described
            self._described += int(attributes.get("table:number-columns-repeated", 1))
            if attributes.get("table:visibility", "visible") != "visible":
                self.scans[self._sheet].hidden_columns.append(range(first, self._described))
        elif tag == "table:table-row":
            self._row += self._repeats
            self._repeats, self._column = int(attributes.get("table:number-rows-repeated", 1)), 0
            self._counted = False
            if attributes.get("table:visibility", "visible") != "visible":
                self.scans[self._sheet].hidden_rows.append(range(self._row, self._row + self._repeats))
        elif tag == "table:table":
            self._sheet = attributes.get("table:name", "")
            self.scans[self._sheet] = SheetMarks()
            self._row = self._repeats = self._width = self._filled_rows = self._described = 0

    def _fill(self, first: int, kind: str) -> None:
        if not self._counted or self._column > self._width:
            self._filled_rows += 0 if self._counted else self._repeats
            self._counted, self._width = True, max(self._width, self._column)
            _check_reach(self._name, self._sheet, self._row + self._repeats, self._width, self._filled_rows)
        for column in range(first, self._column) if kind == "percentage" else ():
            self.scans[self._sheet].percentages[column].extend(range(self._row, self._row + self._repeats))


def scan_ods(source: Source) -> dict[str, SheetMarks]:
    """The marks of every sheet of an ods file, by its name."""
    walk, parser = _OdsWalk(source.name), expat.ParserCreate()
    parser.StartElementHandler = walk.enter
    with zipfile.ZipFile(io.BytesIO(source.data)) as archive, archive.open("content.xml") as stream:
        parser.ParseFile(stream)
    return walk.scans
