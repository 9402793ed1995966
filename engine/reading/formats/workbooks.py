"""Sheets of xlsx, xls and ods workbooks, and the formats that are recognised only to be refused."""

import io
import posixpath
import re
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from xml.etree import ElementTree

import numpy as np
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from engine.model.messages import Cancelled, InputError, Progress
from engine.model.table import Source
from engine.reading.formats.markup import MarkupBook, is_markup
from engine.reading.formats.workbook_scan import as_shown, scan_ods, scan_xls, scan_xlsx
from engine.reading.grid import CellGrid, CellsBuilder, Merged, SheetMarks
from engine.reading.source import check_bytes, check_shape

# Formats that are recognised only to be named in the refusal.

_EXPORT = "which Triwise does not read. Export the table as CSV or xlsx."
_UNPACK = "which Triwise does not open. Unpack it, and choose the table in it."
_NO_TABLE = "not a table. Choose a CSV, Excel, OpenDocument, SPSS or Stata file."
_BY_START = (
    (rb"\x00{12}\xc2\xea\x81[\x60\x63]", "a SAS file", _EXPORT),
    (rb"HEADER RECORD\*{7}LIB|\*\*COMPRESSED\*\*", "a SAS transport file", _EXPORT),
    (rb".{0,200}SPSS PORT FILE", "an SPSS portable file", _EXPORT),
    (rb"RD[ABX][23]\n|[XB]\n\x00\x00\x00[\x02\x03]", "an R data file", _EXPORT),
    (rb"PAR1[\x00-\x1f]", "a Parquet file", _EXPORT),
    (rb"ARROW1\x00|FEA1\x00", "a Feather or Arrow file", _EXPORT),
    (rb"MATLAB \d\.\d MAT-file", "a MATLAB file", _EXPORT),
    (rb"\x89HDF", "an HDF5 file", _EXPORT),
    (rb"\x80[\x02\x03][]c}(]|\x80[\x04\x05]\x95", "a Python pickle", _EXPORT),
    (rb"\x00\x01\x00\x00Standard (Jet|ACE) DB", "an Access database", _EXPORT),
    (rb"SQLite format 3\x00", "an SQLite database", _EXPORT),
    (rb"[\x03\x30\x83\x8b].[\x01-\x0c][\x01-\x1f].{8}\x00\x00", "a dBase file", _EXPORT),
    (rb"7z\xbc", "a 7-Zip archive", _UNPACK),
    (rb"Rar!\x1a", "a RAR archive", _UNPACK),
    (rb".{257}ustar[\x00 ][0 ]", "a tar archive", _UNPACK),
    (rb"BZh\d1AY&SY", "a bzip2 archive", _UNPACK),
    (rb"\xfd7zXZ", "an xz archive", _UNPACK),
    (rb"\x28\xb5\x2f\xfd", "a Zstandard archive", _UNPACK),
    (rb"\x1f\x8b", "a gzip archive", _UNPACK),
    (rb"%PDF", "a PDF document", _NO_TABLE),
    (rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\x00|MM\x00\*|\x00{128}DICM", "an image", _NO_TABLE),
    (rb"\x7fELF|MZ\x90\x00", "a program", _NO_TABLE),
)
_BY_PART = (
    ("xl/workbook.bin", "a binary Excel workbook (xlsb)", _EXPORT),
    ("Index/Document.iwa", "an Apple Numbers or Pages document", _EXPORT),
    ("xdata.json", "a jamovi file", _EXPORT),
    ("word/document.xml", "a Word document", _NO_TABLE),
    ("ppt/presentation.xml", "a PowerPoint presentation", _NO_TABLE),
    ("content.xml", "an OpenDocument text or presentation", _NO_TABLE),
)


def refuse_unread(source: Source) -> None:
    """Refuse a file whose first bytes show a format that is not read, with its name and the cure."""
    for start, name, cure in _BY_START:
        if re.match(start, source.data, re.DOTALL):
            raise InputError(f"{source.name} is {name}, {cure}")


def unread_archive(source: Source, parts: Collection[str]) -> InputError:
    """The refusal of a zip archive with these parts that is no workbook."""
    name, cure = next(((name, cure) for part, name, cure in _BY_PART if part in parts), ("a zip archive", _UNPACK))
    return InputError(f"{source.name} is {name}, {cure}")


# Sheets of xlsx, xls and ods workbooks.

OLE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
ZIP = b"PK\x03\x04"

_PIECE_CELLS = 100_000


def is_workbook(source: Source) -> bool:
    return source.data.startswith((OLE, ZIP)) or is_markup(source)


def open_workbook(source: Source, encoding: str | None = None) -> "Workbook | MarkupBook":
    """The sheets of a file for which `is_workbook` holds."""
    return MarkupBook(source, encoding) if is_markup(source) else Workbook(source)


@contextmanager
def refusing_damage(source: Source) -> Iterator[None]:
    """Turn whatever a library makes of a damaged file into a plain message."""
    try:
        yield
    except (InputError, Cancelled, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except PasswordError:
        raise _locked(source) from None
    except BaseException as error:  # a panic in calamine is no Exception
        raise InputError(
            f"{source.name} is damaged, cut short or not a table. Save or export it again, as xlsx or CSV."
        ) from error


def _locked(source: Source) -> InputError:
    return InputError(f"{source.name} is protected by a password. Open it and save a copy without the password.")


def _format(source: Source) -> str:
    if source.data.startswith(OLE):
        if "EncryptedPackage".encode("utf-16-le") in source.data:
            raise _locked(source)
        return "xls"
    with zipfile.ZipFile(io.BytesIO(source.data)) as archive:
        check_bytes(source.name, sum(part.file_size for part in archive.infolist()))
        names = archive.namelist()
        if any(part.flag_bits & 1 for part in archive.infolist()):
            raise _locked(source)
        if "META-INF/manifest.xml" in names and b"encryption-data" in archive.read("META-INF/manifest.xml"):
            raise _locked(source)
        if "xl/workbook.xml" in names:
            return "xlsx"
        if "mimetype" in names and b"spreadsheet" in archive.read("mimetype"):
            return "ods"
    raise unread_archive(source, names)


def _with_usual_parts(source: Source) -> Source:
    """The workbook with its parts under xl/, where alone calamine looks. The standard lets them lie anywhere."""
    if not source.data.startswith(ZIP):
        return source
    with zipfile.ZipFile(io.BytesIO(source.data)) as old:
        parts = {name.replace("\\", "/").lstrip("/").lower(): name for name in old.namelist()}
        if "xl/workbook.xml" in old.namelist() or "_rels/.rels" not in parts:
            return source
        check_bytes(source.name, sum(part.file_size for part in old.infolist()))
        if any(part.flag_bits & 1 for part in old.infolist()):
            raise _locked(source)
        package = ElementTree.fromstring(old.read(parts["_rels/.rels"]))
        main = next((_target("", link) for link in package if link.get("Type", "").endswith("/officeDocument")), "")
        if main not in parts or not re.search(rb"<(\w+:)?workbook\b", book := old.read(parts[main])):
            return source
        folder, name = posixpath.split(main)
        links = ElementTree.fromstring(old.read(parts[posixpath.join(folder, "_rels", f"{name}.rels")]))
        data = io.BytesIO()
        with zipfile.ZipFile(data, "w") as new:
            for number, link in enumerate(links):
                kind, part = link.attrib["Type"].rpartition("/")[2], parts.get(_target(folder, link))
                usual = f"{kind}.xml" if kind in ("styles", "sharedStrings") else f"{kind}s/part{number}.xml"
                link.set("Target", usual)
                if part:
                    new.writestr(f"xl/{usual}", old.read(part))
            new.writestr("xl/workbook.xml", book)
            new.writestr("xl/_rels/workbook.xml.rels", ElementTree.tostring(links))
            for link in package:
                if _target("", link) == main:
                    link.set("Target", "xl/workbook.xml")
            new.writestr("_rels/.rels", ElementTree.tostring(package))
    return replace(source, data=data.getvalue())


def _target(folder: str, link: ElementTree.Element) -> str:
    return posixpath.normpath(posixpath.join(folder, link.get("Target", ""))).lstrip("/").lower()


def _repacked(source: Source) -> CalamineWorkbook:
    """calamine refuses a zip whose two records of a part differ, even in its time. Spreadsheets do not mind."""
    data = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(source.data)) as old, zipfile.ZipFile(data, "w") as new:
        for name in dict.fromkeys(old.namelist()):
            new.writestr(name, old.read(name))
    data.seek(0)
    return CalamineWorkbook.from_filelike(data)


class Workbook:
    """Opens a workbook once, and holds each sheet to the limits before calamine lays it out in memory."""

    def __init__(self, source: Source) -> None:
        with refusing_damage(source):
            self._source = source = _with_usual_parts(source)
            self._format = _format(source)
            # calamine lays out all the sheets of an ods file as it opens it.
            self._scans = scan_ods(source) if self._format == "ods" else {}
            try:
                self._book = CalamineWorkbook.from_filelike(io.BytesIO(source.data))
            except CalamineError:
                if self._format == "xls":
                    raise
                self._book = _repacked(source)
        sheets = [sheet for sheet in self._book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        self.sheets = tuple(sheet.name for sheet in sheets)
        self.visible = tuple(sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible)

    def _sheet(self, name: str) -> CalamineSheet:
        try:
            return self._book.get_sheet_by_name(name)
        except CalamineError:
            self._book = _repacked(self._source)
            return self._book.get_sheet_by_name(name)

    def _scan(self, sheet: str, progress: Progress) -> SheetMarks:
        if self._format == "ods":
            return self._scans.get(sheet, SheetMarks())
        return scan_xls(self._source, sheet) if self._format == "xls" else scan_xlsx(self._source, sheet, progress)

    def grid(self, name: str, progress: Progress, most_rows: int | None = None) -> CellGrid:
        with refusing_damage(self._source):
            marks = self._scan(name, progress)
            sheet = self._sheet(name)
            if sheet.start is None or sheet.end is None:
                return CellGrid((), sheet=name)
            for (top, first), (bottom, last) in sheet.merged_cell_ranges or ():
                marks.merged.append(Merged(range(top, bottom + 1), range(first, last + 1)))
            height, left = sheet.end[0] + 1, sheet.start[1]
            check_shape(self._source.name, sheet.height - 1, sheet.width)
            builders = [CellsBuilder() for _ in range(sheet.width)]
            rows, done = islice(sheet.iter_rows(), most_rows), 0
            while piece := list(islice(rows, _PIECE_CELLS // sheet.width)):
                for builder, cells in zip(builders, zip(*piece, strict=True), strict=True):
                    builder.add_values(cells)
                done += len(piece)
                progress("Reading the file", 0.7 + 0.3 * done / height)
        margin = CellsBuilder()
        margin.add_numbers(np.full(done, np.nan))
        columns = [margin.finish()] * left + [builder.finish() for builder in builders]
        return CellGrid(as_shown(columns, marks), sheet=name, marks=marks)
