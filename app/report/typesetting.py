"""Each kind of block, set as pieces of a page."""

import math
from collections.abc import Sequence
from dataclasses import replace

from PySide6.QtCore import QRectF

from app.drawing.figure import draw_figure, draw_strips, in_rows
from app.drawing.lettering import Face
from app.drawing.picture import Picture, beside, stack
from app.drawing.theme import PAPER
from app.report.pieces import Piece, height_of, paginate, run_of
from app.report.tables import table_pieces
from engine.presentation.blocks import Block, Bullets, Chart, Flowchart, Grid, PointsCard, Space, Text

BODY, NOTE = Face(12, PAPER.ink, leading=1.42), Face(10, PAPER.faint, leading=1.4)
LEAD, CAPTION = Face(15, PAPER.ink, leading=1.42), Face(12, PAPER.ink, True)
VERDICT = Face(18, PAPER.colour("main"), True)
SPACE, GUTTER = 16, 24
SHORT_TEXT, SHORT_DIAGRAM = 340, 720  # no taller than this, a block is kept on one page


def set_blocks(
    blocks: Sequence[Block], width: float, diagram_scale: float = 1.0, short_diagram: float = SHORT_DIAGRAM
) -> list[Piece]:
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
            pieces += _captioned(block, width, diagram_scale, short_diagram)
    return pieces


def _paragraph(text: Text, width: float) -> list[Piece]:
    if text.style != "warning":
        face = {"lead": LEAD, "body": BODY, "note": NOTE}[text.style]
        return run_of(face.lines(text.text, width), 9)
    words = BODY.set(text.text, width - 24)
    panel = Picture(width, words.height + 12)
    panel.box(QRectF(0, 0, width, panel.height), PAPER.tint("refer"))
    panel.box(QRectF(0, 0, 3, panel.height), PAPER.colour("refer"))
    panel.place(words, 13, 6)
    return [Piece(panel, 9)]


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


def _captioned(
    block: Bullets | Grid | Flowchart | PointsCard, width: float, scale: float, short_diagram: float
) -> list[Piece]:
    if isinstance(block, Bullets):
        body = _bullets(block, width)
    elif isinstance(block, Grid):
        body = table_pieces(block, width)
    else:
        body = run_of([strip.scaled(scale) for strip in draw_strips(block, PAPER, width / scale)], 6)
    if height_of(body) <= (SHORT_TEXT if isinstance(block, Bullets | Grid) else short_diagram):
        body = [replace(piece, keep=piece is not body[-1]) for piece in body]
    if not body:
        return []
    if not isinstance(block, Bullets) and block.note:
        body = [*body[:-1], replace(body[-1], keep=True), *run_of(NOTE.lines(block.note, width), 5)]
    return [Piece(CAPTION.set(block.title, width), SPACE if block.title else 4, keep=True), *body]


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
