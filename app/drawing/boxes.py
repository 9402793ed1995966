"""The boxes and arrows of which flowcharts are made."""

from PySide6.QtCore import QRectF
from PySide6.QtGui import QPen

from app.drawing.lettering import Face
from app.drawing.picture import Picture, beside, pen, stack
from app.drawing.theme import SIGNS, Theme
from engine.presentation.blocks import Box

PADDING = 7


def draw_box(box: Box, theme: Theme, width: float, least_width: float = 0.0, least_height: float = 0.0) -> Picture:
    """A step has square corners. A verdict has round ones, and its sign."""
    title = (
        f"{SIGNS[box.tone]} {box.title}"
        if box.tone in SIGNS
        else f"{box.number}.\u00a0{box.title}"
        if box.number
        else box.title
    )
    room = width - 2 * PADDING
    small = Face(11, theme.faint, leading=1.22)
    detail = box.detail if small.set(box.detail).width <= room else box.detail.replace(" · ", "\n")
    parts = [Face(13, theme.ink, True).set(title, room, 0.5), small.set(detail, room, 0.5)]
    text = beside(parts, 8, 0.6)
    if text.width > least_width - 2 * PADDING:
        text = stack(parts, across=0.5)
    picture = Picture(max(text.width + 2 * PADDING, least_width), max(text.height + 8, least_height))
    area = QRectF(0.6, 0.6, picture.width - 1.2, picture.height - 1.2)
    if box.tone in SIGNS:
        picture.box(area, theme.tint(box.tone), pen(theme.colour(box.tone), 1.2), 11)
    else:
        picture.box(area, theme.tint(box.tone, 0.05), pen(theme.colour(box.tone), 1.2), 2)
    picture.place(text, picture.width / 2, picture.height / 2, 0.5, 0.5)
    return picture


def draw_condition(box: Box, theme: Theme, width: float, across: float = 0.5) -> Picture:
    return Face(12, theme.ink, leading=1.22).set(box.condition, width, across)


def arrow_pen(theme: Theme) -> QPen:
    return pen(theme.faint, 1.1)
