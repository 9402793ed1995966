"""Tables in a web page or in Excel's XML, which many hospital systems export under the name of an xls file."""

import io
import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import partial
from itertools import zip_longest
from typing import Any, NamedTuple

from engine.model.messages import InputError, Progress
from engine.model.table import Source
from engine.reading.formats.delimited import codec_of, encoding_of, refusing_other_text
from engine.reading.formats.workbook_scan import as_shown, is_percent
from engine.reading.grid import CellGrid, CellsBuilder, Merged, SheetMarks
from engine.reading.source import check_shape

_START = re.compile(
    rb"\s*<(\?xml|\?mso|!doctype|!--|html|table|meta|head|body|div|style|link|title|(ss:)?workbook)"
    rb'|[^,;\t"]*<table[^>]*>\s*<t[rhb]',  # after a bare title
    re.IGNORECASE,
)
_EXCEL = "{urn:schemas-microsoft-com:office:spreadsheet}"
# Text in which this can be found is not UTF-16, whatever it says.
_CHARSET = re.compile(rb"""(?:charset|encoding) ?= ?["']?(?!utf-16|unicode)([\w-]+)""", re.IGNORECASE)


class _Cell(NamedTuple):
    value: object
    down: int = 1
    across: int = 1
    place: int = 0  # the first column in which it may stand
    is_percent: bool = False


_Row = tuple[int, Iterable[_Cell]]  # with its position


def is_markup(source: Source) -> bool:
    """Whether the content begins as a web page or Excel's XML does."""
    return bool(_START.match(source.data[:1000].replace(b"\x00", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")))


class MarkupBook:
    """A web page's tables, or the worksheets of Excel's XML, as the sheets of a workbook."""

    def __init__(self, source: Source, encoding: str | None) -> None:
        from lxml import etree

        self._name = source.name
        stated = _CHARSET.search(source.data[:2000])
        if stated and not encoding:
            encoding = stated[1].decode().upper().replace("GB2312", "GBK")  # which is what Windows means by it
        self._encoding = encoding or encoding_of(source)
        with refusing_other_text(source.name, self._encoding):
            text = source.data.decode(codec_of(self._encoding)).lstrip("\ufeff \r\n\t")
        self._is_excel = bool(re.search(r"<(\w+:)?Workbook\b", text[:2000]))
        kind = partial(etree.XMLParser, resolve_entities=False) if self._is_excel else etree.HTMLParser
        parser = kind(encoding="utf-8", recover=True, huge_tree=not self._is_excel)
        root = etree.parse(io.BytesIO(text.encode()), parser)
        for error in parser.error_log.filter_from_fatals():
            raise InputError(f"{source.name} is damaged or cut short at line {error.line}. Export it again.")
        if self._is_excel:
            self._tables = {sheet.get(_EXCEL + "Name", ""): sheet for sheet in root.iter(_EXCEL + "Worksheet")}
        else:  # a table that holds another only lays out the page
            tables = root.xpath("//table[not(.//table)]") if root.getroot() is not None else []
            self._tables = {f"Table {number}": table for number, table in enumerate(tables, 1)}
            if tables and "</table" not in text[text.lower().rfind("<tr") :].lower():
                raise InputError(f"{source.name} stops within its table, so it seems to be cut short. Export it again.")
        if not self._tables:
            raise InputError(
                f"{source.name} is not a table but a web page or XML without one. If a spreadsheet opens it, save it "
                "as xlsx or CSV."
            )
        self.sheets = self.visible = tuple(self._tables)

    def grid(self, name: str, progress: Progress, most_rows: int | None = None) -> CellGrid:
        rows: list[list[object]] = []
        marks, width = SheetMarks(), 0
        covered_until: dict[int, int] = {}  # by column, the first row below a merged cell
        for position, cells in (_excel_rows if self._is_excel else _web_rows)(self._tables[name]):
            if most_rows and position >= most_rows:
                break
            row: list[object] = []
            for cell in cells:
                check_shape(self._name, position, max(width, cell.place, len(row)) + cell.across - 1)
                while len(row) < cell.place or covered_until.get(len(row), 0) > position:
                    row.append("")
                if cell.down > 1 or cell.across > 1:
                    merged = Merged(range(position, position + cell.down), range(len(row), len(row) + cell.across))
                    marks.merged.append(merged)
                    covered_until |= dict.fromkeys(merged.columns, merged.rows.stop)
                if cell.is_percent:
                    marks.percentages[len(row)].append(position)
                row += [cell.value, *[""] * (cell.across - 1)]
            check_shape(self._name, position, width := max(width, len(row)))
            rows += [*[[]] * (position - len(rows)), row]
            progress("Reading the file", position / (position + 10_000))
        columns = []
        for values in zip_longest(*rows, fillvalue=""):
            builder = CellsBuilder()
            builder.add_values(values)
            columns.append(builder.finish())
        return CellGrid(as_shown(columns, marks), sheet=name, encoding=self._encoding, marks=marks)


def _count(text: str | None, default: int) -> int:
    return int(text) if text and text.isdecimal() and len(text) < 9 else default


def _web_rows(table: Any) -> Iterator[_Row]:
    for element in table.iter("br", "p", "div"):
        element.tail = f" {element.tail or ''}"
    for element in table.iter("sup"):  # or 10<sup>9</sup> would be 109
        element.text = f"^{element.text or ''}"

    def read(cell: Any) -> _Cell:
        text = " ".join("".join(cell.itertext()).split())
        return _Cell(text, _count(cell.get("rowspan"), 1) or 1, _count(cell.get("colspan"), 1) or 1)

    return ((position, map(read, row.iter("td", "th"))) for position, row in enumerate(table.iter("tr")))


def _excel_rows(sheet: Any) -> Iterator[_Row]:
    """Empty rows and cells are left out of the file, and the next one then states its number."""
    formats = sheet.getroottree().iter(_EXCEL + "NumberFormat")
    percent = {
        style.getparent().get(_EXCEL + "ID")
        for style in formats
        if is_percent(style.get(_EXCEL + "Format", "").replace("Percent", "%"))
    }

    def read(cell: Any) -> _Cell:
        down, across, place = (_count(cell.get(_EXCEL + key), 0) for key in ("MergeDown", "MergeAcross", "Index"))
        return _Cell(
            _excel_value(cell.find(_EXCEL + "Data")),
            down + 1,
            across + 1,
            place - 1,
            cell.get(_EXCEL + "StyleID") in percent,
        )

    position = -1
    for row in sheet.iter(_EXCEL + "Row"):
        position = max(position + 1, _count(row.get(_EXCEL + "Index"), 0) - 1)
        yield position, map(read, row.iterfind(_EXCEL + "Cell"))
        position += _count(row.get(_EXCEL + "Span"), 0)


def _excel_value(data: Any) -> object:
    text, kind = ("", "") if data is None else ("".join(data.itertext()), data.get(_EXCEL + "Type"))
    try:
        if kind == "DateTime":
            moment = datetime.fromisoformat(text)
            return moment.time() if moment.year < 1900 else moment
        return float(text) if kind == "Number" else text == "1" if kind == "Boolean" else text
    except ValueError:
        return text
