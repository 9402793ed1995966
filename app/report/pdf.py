"""A report as a PDF, laid out in pages. No widget is used, so this needs no display."""

import math
import re
import sys
import unicodedata
from collections.abc import Iterator
from dataclasses import fields, is_dataclass, replace
from itertools import count
from pathlib import Path

from PySide6.QtCore import QBuffer, QMarginsF, QRectF
from PySide6.QtGui import QPageSize, QPainter, QPdfWriter, QTextLayout
from PySide6.QtWidgets import QApplication

from app.drawing.picture import Face, Picture, beside, pen, stack
from app.drawing.theme import PAPER, font
from app.report.typesetting import BODY, CAPTION, Piece, height_of, kept_together, paginate, set_blocks
from engine.files.atomic import write_whole
from engine.model.messages import Notice
from engine.model.version import VERSION
from engine.presentation.blocks import Block, Flowchart, Grid, PointsCard, Report, Section, Text

# Finding the characters of a report that no font on this computer can draw.

UNSEEN = {"Cc", "Cf", "Zl", "Zp"}  # Unicode's categories of controls, joiners and line breaks, which need no glyph


def undrawable(report: Report) -> str:
    """The report's characters that no font here can draw, each once. There must be an application already."""
    characters = sorted({character for text in _texts(report) for character in text})
    return "".join(each for each in characters if unicodedata.category(each) not in UNSEEN and not _has_glyph(each))


def _texts(part: object) -> Iterator[str]:
    if isinstance(part, str):
        yield part
    elif isinstance(part, tuple):
        for each in part:
            yield from _texts(each)
    elif is_dataclass(part):
        yield from _texts(tuple(getattr(part, field.name) for field in fields(part)))


def _has_glyph(character: str) -> bool:
    """A layout falls back on the system's fonts just as the page does. Glyph 0 is the empty box of every font."""
    layout = QTextLayout(character, font(12))
    layout.beginLayout()
    layout.createLine()
    layout.endLayout()
    return not any(0 in run.glyphIndexes() for run in layout.glyphRuns())


# A report laid out as pages.

MARGIN, TOP, BOTTOM = 58, 54, 36
TERM_WIDTH = 135
SIGN_OFF_HEIGHT = 50
STICKER = (250, 104)  # 66 by 28 mm at full size
SMALL = Face(9, PAPER.faint)
# The first section shrinks until it fits its page, its text half as fast as its diagram. If it is too long even at
# the last of these scales of (text, diagram), it runs on at full size instead; but a paper to be signed never does.
SCALES = (*((1 - step / 40, 1 - step / 20) for step in range(9)), (0.75, 0.57), (0.7, 0.55), (0.62, 0.55))
EASY_SCALE = 0.8  # a diagram that had to be smaller than this is printed again at the end
# A card for the bedside is read at arm's length, so the text about it shrinks before its diagram gets hard to read.
LONE_SCALES = ((1.1, 1.15), *SCALES[:4], (0.8, 0.85), SCALES[4], (0.8, 0.8), *SCALES[5:])


def lay_out(report: Report, paper_width: float, paper_height: float) -> list[Picture]:
    """A picture of each page of the report, on paper of this size."""
    width = paper_width - 2 * MARGIN
    footer = SMALL.set(report.footer, width - 90).within(width, 60)
    foot = paper_height - BOTTOM - max(footer.height, 12)
    height = foot - 18 - TOP
    bodies, diagram_scale = _opening(report, width, height)
    if len(report.sections) > 1:
        pieces = []
        enlarged = _at_full_size(report.sections[0]) if diagram_scale < EASY_SCALE else ()
        for section in report.sections[1:]:
            pieces += [_section_title(section.title, width), *set_blocks(section.blocks, width)]
        pieces += set_blocks(enlarged, width)
        bodies += paginate([*pieces, *_glossary(report, width)], height)
    pages = []
    for number, body in enumerate(bodies, 1):
        page = Picture(paper_width, paper_height)
        page.place(body, MARGIN, TOP)
        page.line([(MARGIN, foot - 6), (MARGIN + width, foot - 6)], pen(PAPER.rule, 0.6))
        page.place(footer, MARGIN, foot)
        page.place(SMALL.set(f"Page {number} of {len(bodies)}"), MARGIN + width, foot, 1)
        pages.append(page)
    return pages


def _opening(report: Report, width: float, height: float) -> tuple[list[Picture], float]:
    """The first section's pages, and the scale of its diagram."""

    def fitted(text: float, diagram: float, source: Report = report) -> list[Picture]:
        pieces = _opening_pieces(source, width / text, diagram / text)
        pages, most = paginate(pieces, height / text), 2 if report.sign_off else 1
        fits = len(pages) <= most and height_of(pieces) * text <= most * height
        return [page.scaled(text) for page in pages] if fits else []

    def is_unbroken(text: float, diagram: float) -> bool:
        groups = kept_together(_opening_pieces(report, width / text, diagram / text))
        return max(map(height_of, groups)) * text <= height

    # A protocol to be signed is better a little smaller than parted between the pages.
    for text, diagram in SCALES if report.sign_off else ():
        if diagram >= EASY_SCALE and is_unbroken(text, diagram) and (page := fitted(text, diagram)):
            return page, diagram
    scales = SCALES if len(report.sections) > 1 else LONE_SCALES
    for text, diagram in scales:
        if page := fitted(text, diagram):
            # A narrower diagram can be far shorter, and so leave room for larger text after all.
            larger = (fitted(other, diagram) for other, _ in scales[:4:2] if other > text)
            return next(filter(None, larger), page), diagram
    if not report.sign_off:
        return paginate(_opening_pieces(report, width), height), 1.0
    smaller = (fitted(0.9**step, 0.9**step, _without_diagrams(report)) for step in count())
    return next(filter(None, smaller)), 0.0


def _without_diagrams(report: Report) -> Report:
    first, pointer = report.sections[0], "{} is too large for these pages, and stands at the end of the appendix."
    blocks = (Text(pointer.format(b.title)) if isinstance(b, Flowchart | PointsCard) else b for b in first.blocks)
    return replace(report, sections=(replace(first, blocks=tuple(blocks)),))


def _at_full_size(section: Section) -> tuple[Block, ...]:
    diagrams = (block for block in section.blocks if isinstance(block, Flowchart | PointsCard))
    return tuple(replace(block, title=f"{block.title}, at full size") for block in diagrams)


def _opening_pieces(report: Report, width: float, diagram_scale: float = 1.0) -> list[Piece]:
    """The report's title serves as that of the first section."""
    rule = Picture(width, 8)
    rule.box(QRectF(0, 5, width, 2), PAPER.colour("main"))
    room = width - STICKER[0] - 12 if report.sticker else width
    title = Face(24, PAPER.colour("main"), True, 1.22).set(report.title, room)
    head = stack([title, Face(11, PAPER.faint).set(report.byline, room), Picture(room, 1e-9)], 4)
    masthead = stack([beside([head, _form_box(report.sticker, STICKER)], 12, 1), rule], 4 if report.sticker else 0)
    blocks = report.sections[0].blocks if report.sections else ()
    if not report.sign_off:
        return [Piece(masthead), *set_blocks(blocks, width, diagram_scale)]
    # The protocol is signed for, so it stands whole above the signatures wherever a page can hold both.
    *body, last = set_blocks(blocks, width, diagram_scale, math.inf)
    return [Piece(masthead), *body, replace(last, keep=True), Piece(_sign_off(report.sign_off, width), 16)]


def _sign_off(boxes: tuple[tuple[str, str], ...], width: float) -> Picture:
    size = ((width - 8 * (len(boxes) - 1)) / len(boxes), SIGN_OFF_HEIGHT)
    return stack([CAPTION.set("Sign-off"), beside([_form_box(caption, size, entry) for caption, entry in boxes], 8)], 5)


def _form_box(caption: str, size: tuple[float, float], entry: str = "") -> Picture:
    if not caption:
        return Picture()
    box = Picture(*size)
    box.box(QRectF(0, 0, *size), pen=pen(PAPER.faint, 0.8), radius=5)
    box.place(SMALL.set(caption), 8, 5)
    box.place(BODY.set(entry, size[0] - 16).within(size[0] - 16, size[1] - 23), 8, 20)
    return box


def _section_title(title: str, width: float) -> Piece:
    rule = Picture(width, 1)
    rule.line([(0, 0.5), (width, 0.5)], pen(PAPER.colour("main"), 0.9))
    return Piece(stack([Face(16, PAPER.colour("main"), True).set(title, width), rule], 4), 28, keep=True)


def _glossary(report: Report, width: float) -> list[Piece]:
    grids = (block for section in report.sections for block in section.blocks if isinstance(block, Grid))
    terms = {(heading.label, heading.explanation) for grid in grids for heading in grid.headings}
    rows: list[Piece] = []
    for label, text in sorted(terms, key=lambda term: (term[0].casefold(), term)):
        if label and text:
            term = stack([Face(10, PAPER.ink, True).set(label, TERM_WIDTH), Picture(TERM_WIDTH, 1e-9)])
            entry = beside([term, Face(10, PAPER.ink).set(text, width - TERM_WIDTH - 8)], 8)
            rows.append(Piece(entry, 3 if rows else 10, keep=len(rows) < 3))
    return [_section_title("Glossary", width), *rows] if rows else []


# Writing the file.

PIXELS_PER_INCH = 96
PLATFORM = "windows" if sys.platform == "win32" else "offscreen"  # which on Windows has none of the system's fonts


def write_pdf(report: Report, path: Path) -> tuple[Notice, ...]:
    """Write the report as a PDF, on any thread, and give what the user should hear about the file."""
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
