"""A text file's encoding and separator."""

import codecs
import csv
import locale
import os
import re
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import dropwhile, islice

from chardetng_py import EncodingDetector

from engine.model.messages import InputError
from engine.model.table import Source
from engine.reading.values.cells import is_number

# Windows' code pages are supersets of the standards whose names people know them by.
_CODECS = {
    "UTF-8": "utf_8",
    "UTF-16": "utf_16",
    "UTF-16LE": "utf_16_le",
    "UTF-16BE": "utf_16_be",
    "Windows-1252": "cp1252",
    "Shift-JIS": "cp932",
    "GBK": "gb18030",
    "Big5": "cp950",
    "EUC-KR": "cp949",
}
_FAMILIAR = {"Shift_JIS": "Shift-JIS", "gb18030": "GBK"}  # for chardetng's names
ENCODINGS = (*_CODECS, "Windows-1250", "Windows-1251", "Windows-1253", "Windows-1254", "Mac-Roman")
_PIECE = 1 << 16

SEPARATORS = "\t;|,"
NO_SEPARATOR = "\x1f"  # of a file with one column
SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\n?', re.IGNORECASE)


def encoding_of(source: Source) -> str:
    """The encoding that chardetng guesses from the text and the computer's region. UTF-16 states itself."""
    if source.data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "UTF-16"
    detector = EncodingDetector()
    pieces = (source.data[start : start + _PIECE] for start in range(0, len(source.data), _PIECE))
    for piece in islice(dropwhile(bytes.isascii, pieces), 2):  # it reads only 5 MB a second
        detector.feed(piece, last=False)
    guess = detector.guess(tld=_region().lower().encode(), allow_utf8=True).replace("windows", "Windows")
    return _FAMILIAR.get(guess, guess)


def _region() -> str:
    """The two letters of the computer's country, or else Western Europe's, where `µmol/L` is not Central European."""
    name = os.environ.get("LC_ALL") or os.environ.get("LC_CTYPE") or os.environ.get("LANG") or ""
    if sys.platform == "win32" and not name:
        import ctypes

        name = locale.windows_locale.get(ctypes.windll.kernel32.GetUserDefaultLCID(), "")
    return country[1] if (country := re.search(r"_([A-Z]{2})\b", name)) else "FR"


def codec_of(encoding: str) -> str:
    codec = next((codec for name, codec in _CODECS.items() if name.lower() == encoding.lower()), encoding)
    try:
        "a".encode(codec)
    except (LookupError, ValueError):
        raise InputError(
            f"“{encoding}” is not an encoding. Choose from: {', '.join(ENCODINGS)}.", "--encoding"
        ) from None
    return codecs.lookup(codec).name


@contextmanager
def refusing_other_text(name: str, encoding: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise InputError(
            f"{name} is not a table, or is not {encoding} text. Choose another encoding.", "--encoding"
        ) from None


def separator_of(start: str) -> str:
    """The separator under which the file's first lines look most like a table.

    csv.Sniffer is misled by titles above the header and by decimal commas.
    """
    lines = [line for line in islice(start.split("\n"), 200) if line.strip()]
    if lines and (stated := SEPARATOR_LINE.fullmatch(lines[0])) and stated[1] != '"':
        return stated[1]
    fits = {separator: _fit(lines, separator) for separator in SEPARATORS if separator in start}
    best = max(fits, key=lambda separator: fits[separator], default=NO_SEPARATOR)
    return best if fits.get(best) else NO_SEPARATOR


def _fit(lines: list[str], separator: str) -> float:
    try:
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error:  # a quote runs on for too long
        rows = [line.split(separator) for line in lines]
    split = [row for row in rows if len(row) > 1]
    if not split or (len(rows[0]) == 1 and len(split) < min(0.3 * len(rows), 3)):
        return 0.0
    if len(rows[0]) == 1 and all(is_number(separator.join(row)) for row in split):
        return 0.0  # one column of numbers with decimal commas
    width, alike = Counter(map(len, split)).most_common(1)[0]
    cells = [cell.strip() for row in split[:40] for cell in row[:40]]
    # Under the wrong separator, cells still hold the right one. A comma before a space is only punctuation.
    others = set(SEPARATORS) - {separator}
    clean = sum(others.isdisjoint(cell.replace(", ", "")) or is_number(cell) for cell in cells) / len(cells)
    return (len(split) + alike) / len(rows) * (1 + clean) * (1 - 0.1 / width)
