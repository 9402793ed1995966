"""The multi-granularity space: its measurements, colours and lettering, which the screen and the page share."""

from dataclasses import dataclass

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QFontMetricsF

from app.drawing.picture import Face, Picture, beside, flow, pen
from app.drawing.theme import DARK, SIGNS, Theme, font
from engine.presentation.blocks import Space, SpaceRow, Stretch

PIXELS = 11
LEAST_PITCH, PAPER_PITCH = 16, 22  # from one row to the next
HEAD = 32
LEAST_KEY_SCALE = 0.7  # a key that would have to be smaller above the bars stands beneath them


@dataclass(frozen=True)
class Frame:
    width: float
    left: float  # of the bars
    right: float
    pitch: float
    patients: int
    column: float  # the width of each cost
    reached: int  # how many rows have patients; the others are kept low

    def line(self, row: int) -> QRectF:
        top = HEAD + min(row, self.reached) * self.pitch + max(row - self.reached, 0) * LEAST_PITCH
        return QRectF(0, top, self.width, self.pitch if row < self.reached else LEAST_PITCH)

    def area(self, row: int, left: float, right: float) -> QRectF:
        """On whole pixels, so that edges are sharp, and never thinner than one."""
        start, end = (round(self.left + edge / self.patients * (self.right - self.left)) for edge in (left, right))
        line = self.line(row)
        gap = 1 + (line.height() >= PAPER_PITCH)
        return QRectF(start, line.top() + gap, max(end - start - 1, 1), line.height() - 2 * gap)

    def at(self, x: float, y: float) -> tuple[int, float]:
        """The row, and the place in patients."""
        below = y - self.line(self.reached).top()
        row = self.reached + below // (self.pitch if below < 0 else LEAST_PITCH)
        return int(row), (x - self.left) / (self.right - self.left) * self.patients


def frame_of(space: Space, width: float, pitch: float) -> Frame:
    """Where the space's rows and columns lie at this width, with `pitch` from one row to the next."""
    measure = QFontMetricsF(font(PIXELS, True)).horizontalAdvance
    names = max(measure(row.test) + (measure(row.mark) + 10 if row.mark else 0) for row in space.rows)
    column = max(map(measure, ("", *space.cost_headings, *(cost for row in space.rows for cost in row.costs)))) + 12
    costs = max(column * len(space.cost_headings), measure(space.cost_title)) + 6 if space.cost_headings else 0
    left, right = round(min(names + 38, max(0.26 * width, 170))), round(width - costs - 2)
    return Frame(width, left, right, pitch, space.patients, column, sum(bool(row.stretches) for row in space.rows))


def fill(stretch: Stretch, theme: Theme) -> QColor:
    """The colour of a stretch of patients.

    The undecided are a paler yellow than the referred. Those decided earlier fade into the ground.
    """
    if stretch.tone == "next":
        return theme.tint("refer", 0.64 if theme is DARK else 0.42)
    return theme.tint(stretch.tone, 0.15) if stretch.earlier else theme.colour(stretch.tone)


def bars(space: Space, frame: Frame, theme: Theme) -> list[tuple[QRectF, QColor]]:
    """The rectangle and the colour of each stretch of patients."""
    return [
        (frame.area(place, stretch.left, stretch.right), fill(stretch, theme))
        for place, row in enumerate(space.rows)
        for stretch in row.stretches
    ]


def lettering(space: Space, frame: Frame, theme: Theme) -> Picture:
    """All of the space's picture but its bars."""
    picture = Picture(frame.width, frame.line(len(space.rows)).top() + 2)
    faint = Face(PIXELS, theme.faint)
    picture.place(faint.set("Layer"), 4, HEAD - 2, down=1)
    entries, room = _key(space, theme, frame.width - 8), frame.right - frame.left
    if (key := beside(entries, 16)).width * LEAST_KEY_SCALE <= room:
        picture.place(key.within(room), (frame.left + frame.right) / 2, HEAD - 5, 0.5, 1)
    else:
        picture.place(key := flow(entries, frame.width - 8, 16), 4, picture.height + 4)
        picture.height += key.height + 4
    if space.cost_headings:
        picture.place(faint.set(space.cost_title), frame.width - 4, HEAD - 16, 1, 1)
    for back, heading in enumerate(reversed(space.cost_headings)):
        picture.place(faint.set(heading), frame.width - 4 - back * frame.column, HEAD - 2, 1, 1)
    for place, row in enumerate(space.rows):
        _add_margins(picture, row, place, frame, theme)
        for stretch in row.stretches:
            area = frame.area(place, stretch.left, stretch.right)
            if area.width() >= 14 and not stretch.earlier:
                picture.place(_label(stretch, area.width() - 4, theme), area.center().x(), area.center().y(), 0.5, 0.5)
        if row.stretches and all(stretch.earlier for stretch in row.stretches):
            widest = max(row.stretches, key=lambda stretch: stretch.right - stretch.left)
            middle = frame.area(place, widest.left, widest.right).center()
            picture.place(Face(10, theme.faint).set("too few tested to show"), middle.x(), middle.y(), 0.5, 0.5)
        if not row.stretches:
            area = frame.area(place, 0, space.patients).adjusted(0.5, 0.5, -0.5, -0.5)
            picture.box(area, pen=pen(theme.rule, 1, Qt.PenStyle.DashLine))
            picture.place(Face(10, theme.faint).set("not reached"), area.center().x(), area.center().y(), 0.5, 0.5)
    return picture


def _add_margins(picture: Picture, row: SpaceRow, place: int, frame: Frame, theme: Theme) -> None:
    middle = frame.line(place).center().y()
    face = Face(PIXELS, theme.ink if row.stretches else theme.faint, bool(row.mark))
    mark = Face(10, theme.faint).set(row.mark)
    room = frame.left - 34 - (mark.width + 6 if row.mark else 0)
    name = QFontMetricsF(font(PIXELS, face.bold)).elidedText(
        " ".join(row.test.split()), Qt.TextElideMode.ElideMiddle, room
    )
    picture.place(face.set(row.layer), 20, middle, 1, 0.5)
    picture.place(beside([face.set(name), mark], 6, 0.5), 28, middle, down=0.5)
    for back, cost in enumerate(reversed(row.costs)):
        picture.place(face.set(cost), frame.width - 4 - back * frame.column, middle, 1, 0.5)


def _label(stretch: Stretch, room: float, theme: Theme) -> Picture:
    """The fullest wording that fits."""
    colour = fill(stretch, theme)
    light = 0.299 * colour.red() + 0.587 * colour.green() + 0.114 * colour.blue() > 135
    face, sign = Face(PIXELS, QColor("#11161f" if light else "#ffffff")), SIGNS.get(stretch.tone, "")
    measure = QFontMetricsF(font(PIXELS)).horizontalAdvance
    label = " ".join(stretch.label.split())
    whole = f"{label} ({stretch.count})" if label and stretch.count else label or stretch.count
    texts = (f"{sign} {text}".strip() for text in (whole, stretch.count, ""))
    return face.set(next((text for text in texts if measure(text) <= room), ""))


def _key(space: Space, theme: Theme, width: float) -> list[Picture]:
    def entry(text: str, *stretches: Stretch) -> Picture:
        swatch = Picture(13 * len(stretches), 13)
        for place, stretch in enumerate(stretches):
            swatch.box(QRectF(13 * place, 0, 13, 13), fill(stretch, theme))
            swatch.place(
                _label(stretch, 0 if stretch.earlier else 20, theme).scaled(0.75), 13 * place + 6.5, 6.5, 0.5, 0.5
            )
        return beside([swatch, Face(PIXELS, theme.ink).set(text, width - swatch.width - 5)], 5, 0.5)

    used = {(stretch.tone, stretch.earlier) for row in space.rows for stretch in row.stretches}
    entries = [entry(text, Stretch(0, 0, tone)) for tone, text in space.key if (tone, False) in used]
    earlier = [Stretch(0, 0, tone, earlier=True) for tone, _ in space.key if (tone, True) in used][:3]
    return [*entries, *([entry("Decided earlier", *earlier)] if earlier else [])]


def draw_space(space: Space, theme: Theme, width: float) -> Picture:
    frame = frame_of(space, width, PAPER_PITCH if len(space.rows) < 30 else LEAST_PITCH)
    words = lettering(space, frame, theme)
    picture = Picture(words.width, words.height)
    for area, colour in bars(space, frame, theme):
        picture.box(area, colour)
    picture.place(words, 0, 0)
    return picture
