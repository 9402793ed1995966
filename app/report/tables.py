"""A table on the page."""

from collections.abc import Sequence

from PySide6.QtCore import QRectF

from app.drawing.columns import Need, needs, share_out, two_lines
from app.drawing.lettering import Face
from app.drawing.picture import Picture, pen
from app.drawing.theme import PAPER
from app.report.pieces import Piece, run_of
from engine.presentation.blocks import Grid

HEADING, CELL, MARKED = Face(10, PAPER.faint, True), Face(11, PAPER.ink), Face(11, PAPER.ink, True)
PADDING = 7
LEAST_SCALE = 0.82


def table_pieces(grid: Grid, width: float) -> list[Piece]:
    """A table too wide even in small print goes on below, with its first column repeated."""
    widest = CELL if grid.marked is None else MARKED
    wants = needs(
        grid, lambda text: HEADING.set(text).width, lambda text: widest.set(text).width, 2 * PADDING, len(grid.rows)
    )
    pieces: list[Piece] = []
    for columns in _column_groups(wants, width / LEAST_SCALE):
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
    row = Picture(sum(widths.values()), max(12, *(text.height for text in texts.values())) + 7)
    if face is MARKED:
        row.box(QRectF(0, 0, row.width, row.height), PAPER.tint("main", 0.08))
    left, down = 0.0, float(face is HEADING)
    for column, words in texts.items():
        across = float(grid.headings[column].numeric)
        x = left + PADDING + across * (widths[column] - 2 * PADDING)
        row.place(words, x, 3.5 + down * (row.height - 7), across, down)
        left += widths[column]
    rule = pen(PAPER.ink, 0.9) if face is HEADING else pen(PAPER.rule, 0.6)
    row.line([(0, row.height - 0.4), (row.width, row.height - 0.4)], rule)
    return row
