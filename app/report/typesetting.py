"""Each kind of block, tables included, set as the pieces of which pages are made."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from PySide6.QtCore import QRectF

from app.drawing.figure import draw_figure, draw_strips, in_rows
from app.drawing.picture import LEGIBLE, Face, Need, Picture, beside, needs, pen, share_out, stack, two_lines
from app.drawing.theme import PAPER
from engine.presentation.blocks import Block, Bullets, Chart, Flowchart, Grid, PointsCard, Space, Text

# The unit of page layout.


@dataclass(frozen=True)
class Piece:
    """A strip as wide as the text, which is never split across pages."""

    picture: Picture
    space: float = 0.0  # above it, except at the top of a page
    keep: bool = False  # on the same page as the next piece
    heading: Picture | None = None  # repeated above it if it opens a page


def height_of(pieces: list[Piece]) -> float:
    return sum(piece.space + piece.picture.height for piece in pieces)


def run_of(pictures: list[Picture], space: float, heading: Picture | None = None) -> list[Piece]:
    """Lines or rows that may be parted, but not so as to leave the first or the last alone on a page."""
    last = len(pictures) - 1
    return [
        Piece(picture, 0.0 if place else space, place in (0, last - 1) and place != last, heading)
        for place, picture in enumerate(pictures)
    ]


def paginate(pieces: list[Piece], height: float) -> list[Picture]:
    """The pieces as pages of this height, with those that belong together on one page where they fit."""
    pages = [Picture()]
    for group in kept_together(pieces):
        if pages[-1].height + height_of(group) > height >= height_of(group) and pages[-1].height:
            pages.append(Picture())
        for piece in group:
            if pages[-1].height + piece.space + piece.picture.height > height and pages[-1].height:
                pages.append(Picture())
            _add(pages[-1], piece, height)
    return pages


def _add(page: Picture, piece: Piece, height: float) -> None:
    if page.height:
        page.height += piece.space
    elif piece.heading:
        heading = piece.heading.within(piece.heading.width, height / 3)
        page.place(heading, 0, 0)
        page.height = heading.height
    picture = piece.picture.within(max(piece.picture.width, 1), height - page.height)
    page.place(picture, 0, page.height)
    page.height += picture.height
    page.width = max(page.width, picture.width)


def kept_together(pieces: list[Piece]) -> list[list[Piece]]:
    """The pieces in runs that a page break should not part."""
    groups: list[list[Piece]] = []
    for piece in pieces:
        if groups and groups[-1][-1].keep:
            groups[-1].append(piece)
        else:
            groups.append([piece])
    return groups


# A table on the page.

HEADING, CELL, MARKED = Face(LEGIBLE, PAPER.faint, True), Face(LEGIBLE, PAPER.ink), Face(LEGIBLE, PAPER.ink, True)
PADDING = 7


def table_pieces(grid: Grid, width: float) -> list[Piece]:
    """A grid as pieces of this width. One that is too wide goes on below, with its first column repeated."""
    widest = CELL if grid.marked is None else MARKED
    wants = needs(
        grid, lambda text: HEADING.set(text).width, lambda text: widest.set(text).width, 2 * PADDING, len(grid.rows)
    )
    pieces: list[Piece] = []
    for columns in _column_groups(wants, width):
        widths = dict(zip(columns, share_out([wants[column] for column in columns], width), strict=True))
        heading = _row([heading.label for heading in grid.headings], grid, widths, HEADING).within(width)
        rows = [
            _row(row, grid, widths, MARKED if place == grid.marked else CELL).within(width)
            for place, row in enumerate(grid.rows)
        ]
        pieces += [Piece(heading, 10 if pieces else 3, keep=bool(rows)), *run_of(rows, 0, heading)]
    return pieces


def _column_groups(wants: list[Need], width: float) -> list[list[int]]:
    groups = [[0]]
    for column in range(1, len(wants)):
        if len(groups[-1]) > 1 and sum(wants[other].least for other in (*groups[-1], column)) > width:
            groups.append([0])
        groups[-1].append(column)
    return groups


def _row(cells: Sequence[str], grid: Grid, widths: dict[int, float], face: Face) -> Picture:
    texts = {}
    for column, width in widths.items():
        text, numeric, room = cells[column], grid.headings[column].numeric, width - 2 * PADDING
        if numeric and face is not HEADING and face.set(text).width > room + 0.05:
            text = two_lines(text)
        texts[column] = face.set(text, room, float(numeric))
    row = Picture(sum(widths.values()), max(12, *(text.height for text in texts.values())) + 4)
    if face is MARKED:
        row.box(QRectF(0, 0, row.width, row.height), PAPER.tint("main", 0.08))
    left, down = 0.0, float(face is HEADING)
    for column, words in texts.items():
        across = float(grid.headings[column].numeric)
        x = left + PADDING + across * (widths[column] - 2 * PADDING)
        row.place(words, x, 2 + down * (row.height - 4), across, down)
        left += widths[column]
    rule = pen(PAPER.ink, 0.9) if face is HEADING else pen(PAPER.rule, 0.6)
    row.line([(0, row.height - 0.4), (row.width, row.height - 0.4)], rule)
    return row


# The other kinds of block.

BODY, NOTE = Face(12, PAPER.ink, leading=1.35), Face(LEGIBLE, PAPER.faint, leading=1.25)
LEAD, CAPTION = Face(15, PAPER.ink, leading=1.42), Face(12, PAPER.ink, True)
VERDICT = Face(18, PAPER.colour("main"), True)
SPACE, GUTTER = 13, 24
SHORT_TEXT, SHORT_DIAGRAM = 340, 720  # no taller than this, a block is kept on one page


def set_blocks(blocks: Sequence[Block], width: float, short_diagram: float = SHORT_DIAGRAM) -> list[Piece]:
    """The blocks as pieces of this width."""
    pieces: list[Piece] = []
    for row in in_rows(blocks):
        if isinstance(block := row[0], Text):
            pieces += _paragraph(block, width)
        elif isinstance(block, Chart):
            pieces.append(Piece(_charts([chart for chart in row if isinstance(chart, Chart)], width), SPACE))
        elif isinstance(block, Bullets) and block.lead:
            pieces.append(Piece(_panel(block, width), 12))
        elif isinstance(block, Space):
            pieces[-1:] = (replace(lead, keep=True) for lead in pieces[-1:])
            pieces.append(Piece(draw_figure(block, PAPER, width, 0), SPACE))
        else:
            pieces += _captioned(block, width, short_diagram)
    return pieces


def _paragraph(text: Text, width: float) -> list[Piece]:
    if text.style != "warning":
        face = {"lead": LEAD, "body": BODY, "note": NOTE}[text.style]
        return run_of(face.lines(text.text, width), 7)
    words = BODY.set(text.text, width - 24)
    panel = Picture(width, words.height + 8)
    panel.box(QRectF(0, 0, width, panel.height), PAPER.tint("refer"))
    panel.box(QRectF(0, 0, 3, panel.height), PAPER.colour("refer"))
    panel.place(words, 13, 4)
    return [Piece(panel, 7)]


def _panel(bullets: Bullets, width: float) -> Picture:
    room = width - 32
    head = stack([VERDICT.set(bullets.title, room), CAPTION.set(bullets.lead, room)], 3)
    words = stack([head, *paginate(_bullets(bullets, room), math.inf)], 6)
    panel = Picture(width, words.height + 22)
    panel.box(QRectF(0, 0, width, panel.height), PAPER.tint("main", 0.08))
    panel.box(QRectF(0, 0, 4, panel.height), PAPER.colour("main"))
    panel.place(words, 18, 10)
    return panel


def _charts(charts: list[Chart], width: float) -> Picture:
    each = (width - GUTTER * (len(charts) - 1)) / len(charts)
    return beside((draw_figure(chart, PAPER, each, 135 if len(charts) > 1 else 170) for chart in charts), GUTTER)


def _captioned(block: Bullets | Grid | Flowchart | PointsCard, width: float, short_diagram: float) -> list[Piece]:
    if isinstance(block, Bullets):
        body = _bullets(block, width)
    elif isinstance(block, Grid):
        body = table_pieces(block, width)
    else:
        body = [Piece(strip, 0 if place else 4) for place, strip in enumerate(draw_strips(block, PAPER, width))]
    if height_of(body) <= (SHORT_TEXT if isinstance(block, Bullets | Grid) else short_diagram):
        body = [replace(piece, keep=piece is not body[-1]) for piece in body]
    if not body:
        return []
    if not isinstance(block, Bullets) and block.note:
        body = [*body[:-1], replace(body[-1], keep=True), *run_of(NOTE.lines(block.note, width), 5)]
    return [Piece(CAPTION.set(block.title, width), SPACE if block.title else 0, keep=True), *body]


def _bullets(bullets: Bullets, width: float) -> list[Piece]:
    indent = 8 + BODY.set(f"{len(bullets.items)}." if bullets.numbered else "•").width
    pieces = []
    for number, item in enumerate(bullets.items, 1):
        lines: list[Picture] = []
        for text in BODY.lines(item, width - indent):
            line = Picture(width, text.height)
            if not lines:
                line.place(BODY.set(f"{number}." if bullets.numbered else "•"), indent - 7, 0, 1)
            line.place(text, indent, 0)
            lines.append(line)
        pieces += run_of(lines, 3)
    return pieces
