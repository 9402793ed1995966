"""A points card: a row to a test, with room to write the running total."""

from itertools import accumulate

from PySide6.QtCore import QRectF

from app.drawing.lettering import Face
from app.drawing.picture import Picture, beside, pen, stack
from app.drawing.theme import SIGNS, Theme
from engine.presentation.blocks import CardRow, PointsCard, Tone

# Each column's heading, share of the width and tone.
COLUMNS: tuple[tuple[str, float, Tone | None], ...] = (
    ("Test", 0.245, None),
    ("Result", 0.185, None),
    ("Points", 0.075, None),
    ("Total", 0.085, None),
    ("Rule out if", 0.145, "rule out"),
    ("Otherwise", 0.125, None),
    ("Rule in if", 0.14, "rule in"),
)
WIDTHS = (670, 900)
PADDING = 6


def draw_card(card: PointsCard, theme: Theme, width: float) -> list[Picture]:
    """The heading, and then a strip for each row."""
    least, most = WIDTHS
    widths = [share * min(max(width, least), most) for _, share, _ in COLUMNS]
    rows = (_row(number, row, theme, widths) for number, row in enumerate(card.rows, 1))
    return [strip.within(width) for strip in (_heading(theme, widths), *rows)]


def _strip(height: float, theme: Theme, widths: list[float], tint: float) -> Picture:
    picture = Picture(sum(widths), height)
    for (_, _, tone), right, width in zip(COLUMNS, accumulate(widths), widths, strict=True):
        if tone:
            picture.box(QRectF(right - width, 0, width, height), theme.tint(tone, tint))
    picture.line([(0, height - 0.5), (picture.width, height - 0.5)], pen(theme.faint, 0.9))
    return picture


def _heading(theme: Theme, widths: list[float]) -> Picture:
    picture = _strip(26, theme, widths, 0.2)
    for column, ((label, _, tone), right, width) in enumerate(zip(COLUMNS, accumulate(widths), widths, strict=True)):
        text = Face(12, theme.ink, True).set(f"{SIGNS[tone]} {label}" if tone else label)
        across = 0.0 if column < 2 else 0.5
        picture.place(text, right - width * (1 - across), picture.height / 2, across, 0.5)
    return picture


def _row(number: int, row: CardRow, theme: Theme, widths: list[float]) -> Picture:
    plain, bold = Face(13, theme.ink), Face(13, theme.ink, True)
    badge = stack([bold.set(f"{number}."), Picture(20, 1e-9)])
    room = widths[0] - badge.width - PADDING
    test = beside([badge, stack([bold.set(row.test, room), Face(11, theme.faint).set(row.detail, room)])])
    bands = stack(_band(*band, theme, widths, ruled=place > 0) for place, band in enumerate(row.bands))
    cells = zip((bold, plain, bold), (row.rule_out, row.otherwise, row.rule_in), widths[4:], strict=True)
    ways_out = [face.set(text or "–", width - PADDING, 0.5) for face, text, width in cells]
    height = max(30, *(part.height for part in (test, bands, *ways_out))) + 2 * PADDING - 3
    picture = _strip(height, theme, widths, 0.08)
    picture.place(test, 0, PADDING)
    picture.place(bands, widths[0], PADDING - 1.5)
    centres = [right - width / 2 for right, width in zip(accumulate(widths), widths, strict=True)]
    picture.box(QRectF(centres[3] - 18, height / 2 - 14, 36, 28), pen=pen(theme.faint), radius=3)
    for text, centre in zip(ways_out, centres[4:], strict=True):
        picture.place(text, centre, height / 2, 0.5, 0.5)
    return picture


def _band(result: str, points: str, theme: Theme, widths: list[float], ruled: bool) -> Picture:
    text, number = Face(13, theme.ink).set(result, widths[1]), Face(13, theme.ink, True).set(points).within(widths[2])
    picture = Picture(widths[1] + widths[2], text.height + 3)
    if ruled:
        picture.line([(0, 0), (picture.width - 6, 0)], pen(theme.rule, 0.7))
    picture.place(text, 0, 1.5)
    picture.place(number, picture.width - min(12, widths[2] - number.width), picture.height / 2, 1, 0.5)
    return picture
