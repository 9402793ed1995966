"""A card, round by round: its rules, a row of bands for each test, room to write the points, and the exits.

With several diagnoses the points stand in columns, and the verdicts in a cascade of coloured rows.
"""

import math
from collections.abc import Sequence
from itertools import count, zip_longest

from PySide6.QtCore import QRectF

from app.drawing.picture import Face, Picture, beside, flow, pen, stack
from app.drawing.theme import SIGNS, Theme
from engine.presentation.blocks import CardRound, CardRow, Exit, PointsColumn, Tone

WIDTHS, WIDEST_CASCADE = (560, 980), 1240
PADDING, GAP = 8, 4
NAME, ACTION = 0.34, 0.4  # shares of the width: of a row's test, and of a rule's action
BLANK = (40, 26)  # a box to write in
MOST_BLANKS, WRITING_HEIGHT = 7, 22  # captioned boxes in a line, and the room beneath a caption
TOTAL_WIDTH = 76
WIDEST_CELL = 120  # unless its words need more


def draw_rounds(rounds: Sequence[CardRound], theme: Theme, width: float, centred: bool = False) -> list[Picture]:
    """A strip for each round."""
    least, most = WIDTHS
    ways = [way for part in rounds for way in part.cascade]
    conditions = [Face(13, theme.ink).set(text) for way in ways for text in way.conditions]
    needed = max((condition.width + 3 * PADDING for condition in conditions), default=GAP)
    first = next((part for part in rounds if part.columns), None)
    drawn = min(max(width, least), WIDEST_CASCADE if ways else most)
    strips = [_round(part, theme, drawn, needed, part is first).within(width) for part in rounds]
    return [stack([Picture(width, 1e-9), strip], across=0.5 * centred) for strip in strips]


def _round(part: CardRound, theme: Theme, width: float, conditions: float, is_first: bool) -> Picture:
    """Cascades line up, as `conditions` is the width of the longest in any. `is_first` of those with columns."""
    if part.bars:
        return stack([_limits(part, theme, width), Picture(width, GAP)])
    if part.columns and width >= SIDE_BY_SIDE[bool(part.blanks)]:
        return _wide_round(part, theme, width, is_first)
    parts = _lead_in(part, theme, width)
    if part.cascade:
        parts.append(_cascade(part.cascade, theme, width, conditions))
    elif part.columns:
        parts += (_columns(part, theme, width, is_first), *(_rule(way, False, theme, width) for way in part.exits))
    else:
        parts += (_row(row, theme, width) for row in part.rows)
    if part.exits and not part.columns:
        caption = Face(11, theme.ink, True, 1.15).set(part.total, TOTAL_WIDTH, 1)
        total = stack([Picture(TOTAL_WIDTH, 1e-9), _blank(theme, 1.6), caption], 1, across=1)
        parts.append(beside([_exits(part.exits, theme, width - TOTAL_WIDTH - GAP), total], GAP))
    return stack([*parts, Picture(width, GAP)], 1 if part.cascade else GAP)


def _lead_in(part: CardRound, theme: Theme, width: float, most_blanks: int = MOST_BLANKS) -> list[Picture]:
    """What comes before a round's points: its heading, the boxes for its results, and its rules."""
    heading = [_heading(part, theme, width)] if part.title else []
    rules = (_rule(rule, not place, theme, width) for place, rule in enumerate(part.rules))
    return [*heading, *_blanks(part.blanks, theme, width, most_blanks), *rules]


def _limits(part: CardRound, theme: Theme, width: float) -> Picture:
    """In a heavy frame: the title and what to do instead, above two columns of conditions to tick."""
    room, bold = (width - 3 * PADDING) / 2, Face(13, theme.ink, True)
    instead = bold.set(f"A rule-out becomes {SIGNS['refer']} {part.detail}", room, 1)
    title = bold.set(part.title, width - instead.width - 3 * PADDING)
    ticks = [beside([_tick_box(theme), Face(12, theme.ink).set(bar, room - 20)], 7) for bar in part.bars]
    half = (len(ticks) + 1) // 2
    columns, top = (stack(ticks[:half], 1), stack(ticks[half:], 1)), max(title.height, instead.height) + PADDING
    picture = Picture(width, top + max(column.height for column in columns) + 6)
    picture.box(QRectF(1, 1, width - 2, picture.height - 2), theme.tint("refer"), pen(theme.colour("refer"), 2), 3)
    picture.place(title, PADDING, 5)
    picture.place(instead, width - PADDING, 5, 1)
    for number, column in enumerate(columns):
        picture.place(column, PADDING + number * (room + PADDING), top)
    return picture


def _blanks(captions: Sequence[str], theme: Theme, width: float, most: int) -> list[Picture]:
    """Lines of captioned boxes to write in."""
    lines = math.ceil(len(captions) / most)
    across = math.ceil(len(captions) / max(lines, 1))
    room = (width - GAP * (across - 1)) / max(across, 1)
    labels = [Face(10, theme.faint, leading=1.15).set(caption, room - PADDING) for caption in captions]
    boxes = [Picture(room, max(label.height for label in labels) + WRITING_HEIGHT) for _ in labels]
    for box, label in zip(boxes, labels, strict=True):
        box.box(QRectF(0.5, 0.5, room - 1, box.height - 1), pen=pen(theme.faint, 0.9), radius=3)
        box.place(label, GAP, 2)
    return [beside(boxes[line * across : (line + 1) * across], GAP) for line in range(lines)]


def _heading(part: CardRound, theme: Theme, width: float) -> Picture:
    detail = Face(12, theme.ink).set(part.detail, width / 3, 1)
    title = Face(13, theme.ink, True).set(part.title, width - detail.width - 4 * PADDING)
    picture = Picture(width, max(title.height, detail.height) + PADDING)
    picture.box(QRectF(0, 0, width, picture.height), theme.tint("next"))
    picture.line([(0, 0.7), (width, 0.7)], pen(theme.ink, 1.4))
    picture.place(title, PADDING, picture.height / 2, down=0.5)
    picture.place(detail, width - PADDING, picture.height / 2, 1, 0.5)
    return picture


def _blank(theme: Theme, weight: float = 0.9) -> Picture:
    picture = Picture(*BLANK)
    picture.box(QRectF(1, 1, picture.width - 2, picture.height - 2), pen=pen(theme.faint, weight), radius=3)
    return picture


def _signed(text: str, tone: Tone) -> str:
    return f"{SIGNS[tone]} {text}" if tone in SIGNS else text


def _action(way: Exit, theme: Theme, room: float) -> Picture:
    title, small = _signed(way.action, way.tone), Face(11, theme.ink, leading=1.22)
    detail = " · ".join(filter(None, (way.excludes, way.detail)))
    detail = detail if small.set(detail).width <= room else detail.replace(" · ", "\n")
    return stack([Face(13, theme.ink, True).set(title, room, 0.5), small.set(detail, room, 0.5)], across=0.5)


def _framed(text: Picture, way: Exit, theme: Theme, width: float, height: float) -> Picture:
    """As in a flowchart, a verdict has round corners."""
    picture, is_verdict = Picture(width, height), way.tone in SIGNS
    fill = theme.tint(way.tone) if is_verdict else theme.ground
    picture.box(QRectF(0.6, 0.6, width - 1.2, height - 1.2), fill, pen(theme.colour(way.tone), 1.2), 2 + 7 * is_verdict)
    picture.place(text, width / 2, height / 2, 0.5, 0.5)
    return picture


def _rule(rule: Exit, is_first: bool, theme: Theme, width: float) -> Picture:
    """The conditions, and an arrow to what they call for."""
    plain, bold = Face(13, theme.ink), Face(13, theme.colour("rule in") if rule.is_flag else theme.ink, True)
    room, several = (1 - ACTION) * width - 5 * PADDING, len(rule.conditions) > 1
    opener = ("If any of these:" if several else "If") if rule.conditions else "Everyone" if is_first else "Otherwise"
    label = bold.set(f"Red flag: {opener.lower()}" if rule.is_flag else opener)
    if several:
        ticks = (beside([_tick_box(theme), plain.set(text, room - 20)], 7) for text in rule.conditions)
        words = stack([label, *ticks], 2)
    else:
        words = beside([label, *(plain.set(text, room - label.width - 5) for text in rule.conditions)], 5)
    text = _action(rule, theme, ACTION * width - 2 * PADDING)
    picture = Picture(width, max(words.height + GAP, text.height + PADDING))
    middle, edge = picture.height / 2, (1 - ACTION) * width
    picture.place(words, PADDING, middle, down=0.5)
    picture.arrow([(words.width + 2 * PADDING, middle), (edge - 2, middle)], pen(theme.faint, 0.8))
    picture.place(_framed(text, rule, theme, ACTION * width, text.height + PADDING), edge, middle, down=0.5)
    return picture


def _tick_box(theme: Theme) -> Picture:
    picture = Picture(12, 15)
    picture.box(QRectF(0.5, 3, 11, 11), pen=pen(theme.faint, 0.9))
    return picture


def _exits(exits: Sequence[Exit], theme: Theme, width: float) -> Picture:
    each = (width - GAP * (len(exits) - 1)) / len(exits)
    room, face = each - 2 * PADDING, Face(14, theme.ink, True)
    totals = [face.set(" or ".join(way.conditions).capitalize(), room, 0.5) for way in exits]
    texts = [stack([total, _action(way, theme, room)], across=0.5) for total, way in zip(totals, exits, strict=True)]
    height = max(text.height for text in texts) + PADDING
    return beside((_framed(text, way, theme, each, height) for text, way in zip(texts, exits, strict=True)), GAP)


def _row(row: CardRow, theme: Theme, width: float) -> Picture:
    name = Face(13, theme.ink).set(row.test, NAME * width - 2 * PADDING)
    bands = _bands(row, theme, (1 - NAME) * width - BLANK[0] - PADDING)
    picture = Picture(width, max(name.height, bands.height))
    for part, x, across in ((name, PADDING, 0), (bands, NAME * width, 0), (_blank(theme), width, 1)):
        picture.place(part, x, picture.height / 2, across, 0.5)
    return picture


def _bands(row: CardRow, theme: Theme, room: float) -> Picture:
    """Side by side as far as they fit, each with its points beneath it."""
    lines: list[list[tuple[Picture, Picture]]] = [[]]
    for result, points in row.bands:
        cell = Face(12, theme.ink).set(result, room - 12, 0.5), Face(13, theme.ink, True, 1.2).set(points)
        if lines[-1] and sum(map(_cell_width, (*lines[-1], cell))) > room:
            lines.append([])
        lines[-1].append(cell)
    return stack((_cells(line, theme, room) for line in lines), 3)


def _cell_width(cell: tuple[Picture, Picture]) -> float:
    return max(30, *(part.width for part in cell)) + 12


def _cells(line: list[tuple[Picture, Picture]], theme: Theme, room: float) -> Picture:
    above, below = (max(part.height for part in parts) for parts in zip(*line, strict=True))
    widths = list(map(_cell_width, line))
    even = min(WIDEST_CELL, room / len(line))
    if sum(max(least, even) for least in widths) <= room + 0.01:
        widths = [max(least, even) for least in widths]
    else:
        widths = [least + max(room - sum(widths), 0) / len(line) for least in widths]
    picture = Picture(0, above + below + 3)
    for (result, points), width in zip(line, widths, strict=True):
        area = QRectF(picture.width, 0, width, picture.height)
        picture.box(area, theme.tint("next", 0.04), pen(theme.tint("next", 0.5), 0.7))
        picture.place(result, area.center().x(), above + 1.5, 0.5, 1)
        picture.place(points, area.center().x(), above + 1.5, 0.5)
        picture.width = area.right()
    return picture


# A column of points for each diagnosis.

WIDEST_COLUMN, COLUMNS = 140, 0.62  # of one, in pixels, and of all, as a share of the width
LEADS = "Stop, with this verdict, if it leads by"
SIDE_BY_SIDE = (1000, 880)  # the widths from which a round's heading stands beside its points: without blanks, and with
LEAD_IN = 0.36  # its share of the width
TALLEST_NAME = 96  # of a diagnosis that has to stand upright


def _wide_round(part: CardRound, theme: Theme, width: float, is_first: bool) -> Picture:
    """The heading beside the points, and the exits as words beneath them, so that many rounds fit one page."""
    left, room = LEAD_IN * width, (1 - LEAD_IN) * width - PADDING
    plain, bold = Face(13, theme.ink, leading=1.2), Face(13, theme.ink, True, 1.2)
    exits = []
    for way in part.exits:
        opener = f"Else, if {way.conditions[0]}:" if way.conditions else "Otherwise:"
        exits.append(flow([plain.set(opener, room), bold.set(_signed(way.action, way.tone), room)], room, 5))
    points = stack([_columns(part, theme, room, is_first), flow(exits, room, 3 * PADDING)], 2, 1)
    picture = beside([stack(_lead_in(part, theme, left, 4), GAP), points], PADDING)
    picture.line([(0, 0.7), (width, 0.7)], pen(theme.ink, 1.4))
    picture.height += GAP
    return picture


def _columns(part: CardRound, theme: Theme, width: float, is_first: bool) -> Picture:
    """A line for each result that earns points, a box for each total, and the leads beneath."""
    each = min(WIDEST_COLUMN, COLUMNS * width / len(part.columns))
    left, hairline = width - each * len(part.columns), pen(theme.tint("next", 0.5), 0.6)
    plain, bold = Face(13, theme.ink, leading=1.2), Face(13, theme.ink, True, 1.2)

    def line(label: Picture, cells: Sequence[Picture], x: float, across: float = 0.0, down: float = 0.5) -> Picture:
        picture = Picture(width, max(each.height for each in (label, *cells)) + 3)
        picture.place(label, x, picture.height / 2, across, 0.5)
        for place, cell in enumerate(cells):
            picture.place(cell, left + (place + 0.5) * each, 1.5 + down * (picture.height - 3), 0.5, down)
        return picture

    lines, places = [line(Picture(), _column_names(part.columns, theme, each - 4, is_first), 0, down=1)], count()
    for row in part.rows:
        bands = []
        for (result, _), place in zip(row.bands, places, strict=False):
            points = [bold.set(column.points[place]) for column in part.columns]
            bands.append(line(plain.set(result, 0.5 * left - PADDING), points, 0.5 * left))
            bands[-1].line([(0.5 * left, 0), (width, 0)], hairline)
        name, results = plain.set(row.test, 0.5 * left - 2 * PADDING), stack(bands)
        lines.append(block := Picture(width, max(name.height + 3, results.height)))
        block.place(name, PADDING, 1.5)
        block.place(results, 0, 0)
        block.line([(0, 0), (width, 0)], pen(theme.faint, 0.7))
    boxes = [_blank(theme, 1.6).within(each - 2, 24) for _ in part.columns]
    leads = [bold.set(column.lead or "–") for column in part.columns]
    totals = [(part.total, boxes), *[(LEADS, leads)] * any(column.lead for column in part.columns)]
    if totals[1:] and each >= 2 * BLANK[0]:
        leads = [bold.set(f"by {column.lead}+" if column.lead else "–") for column in part.columns]
        totals = [
            (f"{part.total}. Stop if it leads", [beside(pair, GAP, 0.5) for pair in zip(boxes, leads, strict=True)])
        ]
    for number, (label, cells) in enumerate(totals):
        lines.append(line(bold.set(label, left - PADDING, 1), cells, left - PADDING, 1))
        if not number:
            lines[-1].line([(0, 0), (width, 0)], pen(theme.ink, 1))
    table = stack(lines)
    picture = Picture(width, table.height)
    for place, column in enumerate(part.columns):
        picture.box(QRectF(left + place * each + 1, 0, each - 2, table.height), theme.tint(column.tone))
        picture.box(QRectF(left + place * each + 1, -1, each - 2, 2), theme.colour(column.tone))
    picture.place(table, 0, 0)
    return picture


def _column_names(columns: Sequence[PointsColumn], theme: Theme, room: float, is_first: bool) -> list[Picture]:
    """Level, unless a word would be broken. Then they stand upright in the first round, and later their signs do."""
    face = Face(11, theme.ink, True, 1.15)
    words = [word for column in columns for word in column.name.split()]
    if all(face.set(word).width <= room for word in words):
        return [face.set(_signed(column.name, column.tone), room, 0.5) for column in columns]
    names = (face.set(column.name * is_first, TALLEST_NAME).upright().within(room) for column in columns)
    return [stack([name, face.set(SIGNS[column.tone])], 1, 0.5) for name, column in zip(names, columns, strict=True)]


# A cascade: a coloured row for each verdict, with a line for each way to it.

SHORT, LONGEST = 0.1, 0.4  # conditions, as shares of the width
MOST_IN_ONE_COLUMN, TWO_COLUMNS = 6, 900  # verdicts, and the least width for two
VERDICT, LONE_VERDICT = 0.56, 0.38  # its share of the rest, with conditions and without


def _cascade(ways: Sequence[Exit], theme: Theme, width: float, conditions: float) -> Picture:
    """Many verdicts with short conditions stand in two columns, where there is room."""
    if len(ways) > MOST_IN_ONE_COLUMN and width >= TWO_COLUMNS and conditions < SHORT * width:
        half, each = (len(ways) + 1) // 2, width / 2 - GAP
        return beside((_cascade(part, theme, each, conditions) for part in (ways[:half], ways[half:])), 2 * GAP)
    first = min(conditions, LONGEST * width)
    share = VERDICT if conditions > GAP else LONE_VERDICT if any(any(way.found) for way in ways) else 1
    widths = (first, share * (width - first), (1 - share) * (width - first))
    return stack((_cascade_row(way, theme, widths) for way in ways), 2)


def _cascade_row(way: Exit, theme: Theme, widths: tuple[float, float, float]) -> Picture:
    plain, small = Face(13, theme.ink, leading=1.2), Face(11, theme.ink, leading=1.15)
    (left, middle, right), width = widths, sum(widths)
    action = Face(13, theme.ink, True, 1.2).set(_signed(way.action, way.tone), middle - 2 * PADDING)
    words = [action, small.set(way.excludes, middle - 2 * PADDING)]
    verdict = beside(words, PADDING, 0.6)
    if verdict.width > middle - 2 * PADDING:
        verdict = stack(words)
    lines = [
        (plain.set(condition, left - 2 * PADDING - 4), small.set(found, right - PADDING))
        for condition, found in zip_longest(way.conditions, way.found, fillvalue="")
    ]
    heights = [max(part.height for part in parts) + GAP for parts in lines]
    picture = Picture(width, max(sum(heights), verdict.height + GAP + 1))
    is_verdict, top, spare = way.tone in SIGNS, 0.0, (picture.height - sum(heights)) / max(len(lines), 1)
    picture.box(QRectF(0, 0, width, picture.height), theme.tint(way.tone, 0.08 if is_verdict else 0.04))
    picture.box(QRectF(left, 0, middle, picture.height), theme.tint(way.tone, 0.22 if is_verdict else 0.04))
    picture.box(QRectF(0, 0, 4, picture.height), theme.colour(way.tone) if is_verdict else theme.rule)
    picture.place(verdict, left + PADDING, picture.height / 2, down=0.5)
    for (condition, found), height in zip(lines, heights, strict=True):
        for start, end in ((4, left), (left + middle, width)) if top else ():
            picture.line([(start, top), (end, top)], pen(theme.tint(way.tone, 0.5), 0.7))
        picture.place(condition, PADDING + 4, top + (height + spare) / 2, down=0.5)
        picture.place(found, left + middle + PADDING, top + (height + spare) / 2, down=0.5)
        top += height + spare
    return picture
