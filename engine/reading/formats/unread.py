"""Formats that are recognised only to be named in the refusal."""

import re
from collections.abc import Collection

from engine.model.messages import InputError
from engine.model.table import Source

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
    for start, name, cure in _BY_START:
        if re.match(start, source.data, re.DOTALL):
            raise InputError(f"{source.name} is {name}, {cure}")


def unread_archive(source: Source, parts: Collection[str]) -> InputError:
    name, cure = next(((name, cure) for part, name, cure in _BY_PART if part in parts), ("a zip archive", _UNPACK))
    return InputError(f"{source.name} is {name}, {cure}")
