"""A report as a PDF, laid out in pages. No widget is used, so this needs no display."""

import math
import re
import sys
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import fields, is_dataclass, replace
from itertools import takewhile
from pathlib import Path

from PySide6.QtCore import QBuffer, QMarginsF, QRectF
from PySide6.QtGui import QPageSize, QPainter, QPdfWriter, QTextLayout
from PySide6.QtWidgets import QApplication

from app.drawing.picture import LEGIBLE, Face, Picture, beside, pen, stack
from app.drawing.theme import PAPER, font
from app.report.typesetting import BODY, CAPTION, SHORT_DIAGRAM, Piece, height_of, kept_together, paginate, set_blocks
from engine.files.atomic import write_whole
from engine.model.messages import Notice
from engine.model.version import VERSION
from engine.presentation.blocks import Block, Flowchart, Grid, PointsCard, Report, Text
from engine.presentation.protocol.cascade import figures_apart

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

MARGIN, TOP, BOTTOM = 38, 32, 26
TERM_WIDTH = 135
SIGN_OFF_HEIGHT = 46
STICKER = (250, 104)  # 66 by 28 mm
SMALL = Face(LEGIBLE, PAPER.faint)
CARD_SCALES = (1.25, 1.12, 1.0)  # a card is read at arm's length, and so is as large as one page allows


def lay_out(report: Report, paper_width: float, paper_height: float) -> list[Picture]:
    """A picture of each page of the report, on paper of this size."""
    width = paper_width - 2 * MARGIN
    footer = SMALL.set(report.footer, width - 150).within(width, 60)
    foot = paper_height - BOTTOM - max(footer.height, 12)
    height = foot - 6 - TOP
    if report.sticker:
        bodies = _card_pages(report, width, height)
    elif report.sign_off:
        bodies = _signed_pages(report, width, height)
    else:
        bodies = paginate(_opening(report, report.sections[0].blocks, width), height)
    if len(report.sections) > 1:
        pieces = []
        for section in report.sections[1:]:
            pieces += [_section_title(section.title, width), *set_blocks(section.blocks, width)]
        bodies += paginate([*pieces, *_glossary(report, width)], height)
    pages = []
    for number, body in enumerate(bodies, 1):
        page, turn = Picture(paper_width, paper_height), " · turn over" * bool(report.sticker and bodies[number:])
        page.place(body, MARGIN, TOP)
        page.line([(MARGIN, foot - 3), (MARGIN + width, foot - 3)], pen(PAPER.rule, 0.6))
        page.place(footer, MARGIN, foot)
        page.place(SMALL.set(f"Page {number} of {len(bodies)}{turn}"), MARGIN + width, foot, 1)
        pages.append(page)
    return pages


def _card_pages(report: Report, width: float, height: float) -> list[Picture]:
    """One page if that holds it all. Otherwise what is worked from comes first, and the figures and notes follow."""
    blocks = report.sections[0].blocks
    opening = tuple(takewhile(lambda block: isinstance(block, Text), blocks))
    rest = blocks[len(opening) :]

    def pieces(blocks: Sequence[Block], scale: float = 1.0) -> list[Piece]:
        room = (width - STICKER[0] - 10) / scale
        words = paginate([_masthead(report, room, 18), *set_blocks(opening, room)], math.inf)[0]
        head = Picture(width / scale, max(words.height, STICKER[1] / scale))
        head.place(words, 0, 0)
        head.place(_form_box(report.sticker, STICKER).scaled(1 / scale), head.width, 0, 1)
        return [Piece(head), *set_blocks(blocks, head.width, 0)]

    for scale in CARD_SCALES:
        if height_of(whole := pieces(rest, scale)) * scale <= height:
            return [page.scaled(scale) for page in paginate(whole, math.inf)]
    forms = [figures_apart(rest, keeps_excluded) for keeps_excluded in (True, False)]
    for worked, overleaf in forms:
        if height_of(front := pieces(worked)) <= height:
            return paginate(front, height) + paginate(set_blocks(overleaf, width), height)
    worked, overleaf = forms[0]
    return min((paginate(each, height) for each in (whole, pieces(worked) + set_blocks(overleaf, width))), key=len)


def _signed_pages(report: Report, width: float, height: float) -> list[Picture]:
    """Two pages, with the protocol whole above the signatures if they can hold it, or else on the next."""

    def pieces(blocks: Sequence[Block], scale: float = 1.0) -> list[Piece]:
        *body, last = _opening(report, blocks, width / scale, math.inf)
        return [*body, replace(last, keep=True), Piece(_sign_off(report.sign_off, width / scale), 10)]

    blocks = report.sections[0].blocks
    whole = pieces(blocks)
    if len(pages := paginate(whole, height)) <= 2 and max(map(height_of, kept_together(whole))) <= height:
        return pages
    diagrams = [block for block in blocks if isinstance(block, Flowchart | PointsCard)]
    words = [Text(f"{b.title} follows the sign-off.") if isinstance(b, Flowchart | PointsCard) else b for b in blocks]
    scale = 1.0
    while len(pages := paginate(pieces(words, scale), height / scale)) > 2:
        scale *= 0.95
    following = paginate(set_blocks(diagrams, width), height) if diagrams else []
    return [*(page.scaled(scale) for page in pages), *following]


def _masthead(report: Report, width: float, pixels: int) -> Piece:
    title = Face(pixels, PAPER.colour("main"), True, 1.22).set(report.title, width)
    rule = Picture(width, 3)
    rule.box(QRectF(0, 1, width, 2), PAPER.colour("main"))
    return Piece(stack([title, SMALL.set(report.byline, width), rule], 2))


def _opening(
    report: Report, blocks: Sequence[Block], width: float, short_diagram: float = SHORT_DIAGRAM
) -> list[Piece]:
    """The report's title serves as that of the first section."""
    return [_masthead(report, width, 24), *set_blocks(blocks, width, short_diagram)]


def _sign_off(boxes: tuple[tuple[str, str], ...], width: float) -> Picture:
    each = (width - 8 * (len(boxes) - 1)) / len(boxes)
    size = each, max(SIGN_OFF_HEIGHT, *(min(BODY.set(entry, each - 16).height, 66) + 23 for _, entry in boxes))
    return stack([CAPTION.set("Sign-off"), beside([_form_box(caption, size, entry) for caption, entry in boxes], 8)], 5)


def _form_box(caption: str, size: tuple[float, float], entry: str = "") -> Picture:
    box = Picture(*size)
    box.box(QRectF(0, 0, *size), pen=pen(PAPER.faint, 0.8), radius=5)
    box.place(SMALL.set(caption), 8, 4)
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
            term = stack([Face(LEGIBLE, PAPER.ink, True).set(label, TERM_WIDTH), Picture(TERM_WIDTH, 1e-9)])
            entry = beside([term, Face(LEGIBLE, PAPER.ink).set(text, width - TERM_WIDTH - 8)], 8)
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
