"""A report laid out as pages."""

from PySide6.QtCore import QRectF

from app.drawing.lettering import Face
from app.drawing.picture import Picture, beside, pen, stack
from app.drawing.theme import PAPER
from app.report.pieces import Piece, height_of, paginate
from app.report.typesetting import GUTTER, set_blocks
from engine.presentation.blocks import Grid, Report

MARGIN, TOP, BOTTOM = 58, 54, 36
SMALL = Face(9, PAPER.faint)
# The first section shrinks until it fits its page. If it is too long even at the last scale, at which its text is
# about 5.5 points, it runs on at full size instead.
SCALES = (1.0, 0.95, 0.9, 0.85, 0.8, 0.75, 0.7, 0.65, 0.6)
LONE_SCALES = (1.15, 1.08, *SCALES)  # a card for the bedside is read at arm's length


def lay_out(report: Report, paper_width: float, paper_height: float) -> list[Picture]:
    width = paper_width - 2 * MARGIN
    footer = SMALL.set(report.footer, width - 90).within(width, 60)
    foot = paper_height - BOTTOM - max(footer.height, 12)
    height = foot - 18 - TOP
    bodies = _opening(report, width, height)
    if len(report.sections) > 1:
        pieces = []
        for section in report.sections[1:]:
            pieces += [_section_title(section.title, width), *set_blocks(section.blocks, width)]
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


def _opening(report: Report, width: float, height: float) -> list[Picture]:
    for scale in SCALES if len(report.sections) > 1 else LONE_SCALES:
        pieces = _opening_pieces(report, width / scale)
        if height_of(pieces) * scale <= height:
            return [page.scaled(scale) for page in paginate(pieces, height / scale + 1)]
    return paginate(_opening_pieces(report, width), height)


def _opening_pieces(report: Report, width: float) -> list[Piece]:
    """The report's title serves as that of the first section."""
    rule = Picture(width, 8)
    rule.box(QRectF(0, 5, width, 2), PAPER.colour("main"))
    title = Face(24, PAPER.colour("main"), True, 1.22).set(report.title, width)
    masthead = stack([title, Face(11, PAPER.faint).set(report.byline, width), rule], 4)
    return [Piece(masthead), *set_blocks(report.sections[0].blocks if report.sections else (), width)]


def _section_title(title: str, width: float) -> Piece:
    rule = Picture(width, 1)
    rule.line([(0, 0.5), (width, 0.5)], pen(PAPER.colour("main"), 0.9))
    return Piece(stack([Face(16, PAPER.colour("main"), True).set(title, width), rule], 4), 28, keep=True)


def _glossary(report: Report, width: float) -> list[Piece]:
    grids = (block for section in report.sections for block in section.blocks if isinstance(block, Grid))
    terms = {(heading.label, heading.explanation) for grid in grids for heading in grid.headings}
    each = (width - GUTTER) / 2
    entries = [
        stack([Face(10, PAPER.ink, True).set(label, each), Face(10, PAPER.ink).set(text, each), Picture(each, 1)])
        for label, text in sorted(terms, key=lambda term: (term[0].casefold(), term))
        if label and text
    ]
    rows = [Piece(beside(entries[first : first + 2], GUTTER), 6) for first in range(0, len(entries), 2)]
    return [_section_title("Glossary", width), *rows] if rows else []
