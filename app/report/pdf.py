"""Write a report as a PDF. No widget is used, so this needs no display and runs on any thread."""

import re
import sys
from pathlib import Path

from PySide6.QtCore import QBuffer, QMarginsF
from PySide6.QtGui import QPageSize, QPainter, QPdfWriter
from PySide6.QtWidgets import QApplication

from app.report.glyphs import undrawable
from app.report.pages import lay_out
from engine.files.atomic import write_whole
from engine.model.messages import Notice
from engine.model.version import VERSION
from engine.presentation.blocks import Report

PIXELS_PER_INCH = 96
PLATFORM = "windows" if sys.platform == "win32" else "offscreen"  # which on Windows has none of the system's fonts


def write_pdf(report: Report, path: Path) -> tuple[Notice, ...]:
    """Gives what the user should hear about the file."""
    if QApplication.instance() is None:
        # Fonts need an application. PySide keeps it alive from here on.
        QApplication(["triwise", "-platform", PLATFORM])
    write_whole(path, _render(report))
    lost = undrawable(report)
    return (Notice("undrawable", "warning", {"characters": lost}, file=path.name),) if lost else ()


def _render(report: Report) -> bytes:
    buffer = QBuffer()
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    writer = QPdfWriter(buffer)
    writer.setResolution(PIXELS_PER_INCH)
    writer.setPageSize(QPageSize(QPageSize.PageSizeId[report.paper]))
    writer.setPageMargins(QMarginsF())
    writer.setTitle(report.title)
    writer.setAuthor(report.author)
    writer.setCreator(f"Triwise {VERSION}")
    pages = lay_out(report, writer.width(), writer.height())
    with QPainter(writer) as painter:
        for number, page in enumerate(pages):
            if number:
                writer.newPage()
            page.paint(painter)
    return _with_spaces(bytes(buffer.data().data()))


def _with_spaces(pdf: bytes) -> bytes:
    """Qt declares the space glyph to be a tab, which spoils searching and copying. No offset in the file moves."""
    letters = re.compile(rb"(?m)^(<[0-9A-F]{4}> <[0-9A-F]{4}> )(\[(?:<[0-9A-F]{4,8}> )+\])")
    return letters.sub(lambda found: found[1] + re.sub(rb"<0009>|<00A0>", b"<0020>", found[2]), pdf)
