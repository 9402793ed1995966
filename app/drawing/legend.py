"""Markers, and the key that explains a chart's series."""

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor, QPainterPath

from app.drawing.lettering import Face
from app.drawing.picture import Picture, beside, pen, stack
from app.drawing.theme import DASHES, MARKERS, Theme
from engine.presentation.blocks import Chart, Series, Tone

MOST_MARKERS = 30  # a line through more points goes without
_CORNERS = {
    "s": ((-0.85, -0.85), (0.85, -0.85), (0.85, 0.85), (-0.85, 0.85)),
    "d": ((0, -1.25), (1.1, 0), (0, 1.25), (-1.1, 0)),
    "t": ((-1.15, -0.9), (1.15, -0.9), (0, 1.15)),
    "t1": ((-1.15, 0.9), (1.15, 0.9), (0, -1.15)),
}


def add_marker(picture: Picture, x: float, y: float, tone: Tone, theme: Theme, radius: float = 3.2) -> None:
    if corners := _CORNERS.get(MARKERS[tone]):
        picture.area(((x + radius * across, y + radius * down) for across, down in corners), theme.colour(tone))
    else:
        circle = QPainterPath()
        circle.addEllipse(QPointF(x, y), radius, radius)
        picture.shape(circle, theme.colour(tone))


def has_markers(series: Series) -> bool:
    return series.form == "points" or (series.form == "line" and len(series.x) <= MOST_MARKERS)


def bar_colour(series: Series, theme: Theme) -> QColor:
    """A span is pale, so that its tick shows. Stacked verdicts differ in lightness, for print in black and white."""
    return theme.tint(series.tone, {"rule in": 1.0, "rule out": 0.7}.get(series.tone, 0.45))


def draw_legend(chart: Chart, theme: Theme, width: float, pixels: int = 11) -> Picture:
    """Nothing for a single series, which the title and the axes describe."""
    named = [series for series in chart.series if series.name] if len(chart.series) > 1 else []
    lines: list[Picture] = []
    for series in named:
        entry = beside([_swatch(series, theme), Face(pixels, theme.ink).set(series.name, width - 30)], 5, 0.5)
        if lines and lines[-1].width + 14 + entry.width <= width:
            entry = beside([lines.pop(), entry], 14)
        lines.append(entry)
    return stack(lines, 2)


def _swatch(series: Series, theme: Theme) -> Picture:
    picture = Picture(24 if series.form == "line" else 11, 11)
    if series.form in ("stack", "span"):
        picture.box(QRectF(0, 0, 11, 11), bar_colour(series, theme))
    if series.form == "line":
        picture.line([(0, 5.5), (24, 5.5)], pen(theme.colour(series.tone), 1.6, DASHES[series.tone]))
    if has_markers(series):
        add_marker(picture, picture.width / 2, 5.5, series.tone, theme)
    return picture
