"""A points card: a row to a test, with a cell for each band and room to write the running total."""

from itertools import accumulate

from PySide6.QtCore import QRectF

from app.drawing.lettering import Face
from app.drawing.picture import Picture, beside, pen, stack
from app.drawing.theme import SIGNS, Theme
from engine.presentation.blocks import CardRow, PointsCard, Tone

# Each column's heading, width and tone. The test and its bands share whatever width is left.
COLUMNS: tuple[tuple[str, float, Tone | None], ...] = (
    ("Total", 48, None),
    ("Rule out if", 88, "rule out"),
    ("Otherwise", 70, None),
    ("Rule in if", 88, "rule in"),
)
WIDTHS = (600, 960)
PADDING = 5


def draw_card(card: PointsCard, theme: Theme, width: float) -> list[Picture]:
    """The heading, and then a strip for each row."""
    least, most = WIDTHS
    room = min(max(width, least), most) - sum(own for _, own, _ in COLUMNS)
    rows = (_row(number, row, theme, room) for number, row in enumerate(card.rows, 1))
    return [strip.within(width) for strip in (_heading(theme, room), *rows)]


def _strip(first: Picture, cells: list[Picture], theme: Theme, room: float, tint: float) -> Picture:
    edges = list(accumulate((width for _, width, _ in COLUMNS), initial=room))
    picture = Picture(edges[-1], max(part.height for part in (first, *cells)) + 2 * PADDING)
    picture.place(first, 0, picture.height / 2, down=0.5)
    for (_, width, tone), left, cell in zip(COLUMNS, edges, cells, strict=False):
        if tone:
            picture.box(QRectF(left, 1, width, picture.height - 3), theme.tint(tone, tint))
        picture.place(cell, left + width / 2, picture.height / 2, 0.5, 0.5)
    picture.line([(0, picture.height - 0.5), (picture.width, picture.height - 0.5)], pen(theme.faint, 0.9))
    return picture


def _heading(theme: Theme, room: float) -> Picture:
    face = Face(12, theme.ink, True)
    labels = [face.set(f"{SIGNS[tone]} {label}" if tone else label) for label, _, tone in COLUMNS]
    return _strip(face.set("Test, and the points for each result"), labels, theme, room, 0.2)


def _row(number: int, row: CardRow, theme: Theme, room: float) -> Picture:
    plain, bold = Face(12, theme.ink), Face(13, theme.ink, True)
    badge = stack([bold.set(f"{number}."), Picture(20, 1e-9)])
    inner = room - badge.width - PADDING
    name, detail = bold.set(row.test, inner), Face(11, theme.faint).set(row.detail, inner)
    title = beside([name, detail], 10, 0.75) if name.width + 10 + detail.width <= inner else stack([name, detail])
    total = Picture(36, 30)
    total.box(QRectF(0, 0, total.width, total.height), pen=pen(theme.faint), radius=3)
    ways_out = zip((bold, plain, bold), (row.rule_out, row.otherwise, row.rule_in), COLUMNS[1:], strict=True)
    cells = [total, *(face.set(text or "–", width - 4, 0.5) for face, text, (_, width, _) in ways_out)]
    return _strip(beside([badge, stack([title, _bands(row, theme, inner)], 3)]), cells, theme, room, 0.08)


def _bands(row: CardRow, theme: Theme, room: float) -> Picture:
    """Side by side as far as they fit, each with its points beneath it."""
    lines: list[list[tuple[Picture, Picture]]] = [[]]
    for result, points in row.bands:
        cell = Face(12, theme.ink).set(result, room - 12, 0.5), Face(13, theme.ink, True, 1.2).set(points)
        if lines[-1] and sum(map(_cell_width, (*lines[-1], cell))) > room:
            lines.append([])
        lines[-1].append(cell)
    return stack((_cells(line, theme) for line in lines), 3)


def _cell_width(cell: tuple[Picture, Picture]) -> float:
    return max(30, *(part.width for part in cell)) + 12


def _cells(line: list[tuple[Picture, Picture]], theme: Theme) -> Picture:
    above, below = (max(part.height for part in parts) for parts in zip(*line, strict=True))
    picture = Picture(0, above + below + 3)
    for result, points in line:
        area = QRectF(picture.width, 0, _cell_width((result, points)), picture.height)
        picture.box(area, theme.tint("next", 0.04), pen(theme.tint("next", 0.5), 0.7))
        picture.place(result, area.center().x(), above + 1.5, 0.5, 1)
        picture.place(points, area.center().x(), above + 1.5, 0.5)
        picture.width = area.right()
    return picture
