"""A card, round by round: its rules, a row of bands for each test, room to write the points, and the exits.

With several diagnoses the points stand in columns, and the verdicts in a cascade of coloured rows.
"""

import math
from collections.abc import Sequence
from itertools import count, zip_longest

from PySide6.QtCore import QRectF

from app.drawing.picture import LEGIBLE, Face, Picture, beside, flow, pen, stack
from app.drawing.theme import SIGNS, Theme
from engine.presentation.blocks import CardRound, CardRow, Exit, PointsColumn, Tone

WIDTHS = (560, 980)
PADDING, GAP = 6, 3
NAME, ACTION = 0.38, 0.36  # shares of the width: of a row's test, and of a rule's action
BLANK, WRITING = (40, 24), (54, 17)  # boxes to write in: points, and a result
TOTAL_WIDTH = 64
WIDEST_CELL = 120  # unless its words need more


def draw_rounds(rounds: Sequence[CardRound], theme: Theme, width: float, centred: bool = False) -> list[Picture]:
    """A strip for each round."""
    least, most = WIDTHS
    orders = [_bold(theme).set(word) for part in rounds if part.cascade for word in part.title.split()]
    conditions = [_plain(theme).set(text) for part in rounds for way in part.cascade for text in way.conditions]
    needed = [max((text.width + 3 * PADDING for text in texts), default=0) for texts in (orders, conditions)]
    first = next((part for part in rounds if part.columns), None)
    strips = [_round(part, theme, min(max(width, least), most), needed, part is first).within(width) for part in rounds]
    return [stack([Picture(width, 1e-9), strip], across=0.5 * centred) for strip in strips]


def _plain(theme: Theme) -> Face:
    return Face(12, theme.ink, leading=1.2)


def _bold(theme: Theme) -> Face:
    return Face(12, theme.ink, True, 1.2)


def _small(theme: Theme, bold: bool = False) -> Face:
    return Face(LEGIBLE, theme.ink, bold, 1.2)


def _round(part: CardRound, theme: Theme, width: float, needed: Sequence[float], is_first: bool) -> Picture:
    """Cascades line up, by the widths `needed` for any heading and condition. `is_first` of those with columns."""
    if part.bars:
        parts = [_limits(part, theme, width)]
    elif part.columns:
        parts = _in_columns(part, theme, width, is_first)
    elif part.cascade:
        parts = [_cascade(part, theme, width, *needed)]
    else:
        parts = [_heading(part, theme, width), _blanks(part.blanks, theme, width), *_rules(part, theme, width)]
        parts += (_row(row, theme, width) for row in part.rows)
        if part.exits:
            caption = _small(theme, True).set(part.total, TOTAL_WIDTH, 1)
            total = stack([Picture(TOTAL_WIDTH, 1e-9), _blank(theme, 1.6), caption], 1, across=1)
            parts.append(beside([_exits(part.exits, theme, width - TOTAL_WIDTH - GAP), total], GAP))
    return stack([*parts, Picture(width, 1e-9)], GAP)


def _at_both_ends(left: Picture, right: Picture, width: float) -> Picture:
    """On one line if they fit, or else the right one beneath."""
    top = 0 if left.width + PADDING + right.width <= width + 0.1 else left.height
    picture = Picture(width, max(left.height, top + right.height))
    picture.place(left, 0, 0)
    picture.place(right, width, top, 1)
    return picture


def _limits(part: CardRound, theme: Theme, width: float) -> Picture:
    """In a heavy frame: the title and what to do instead, above columns of conditions to tick."""
    room, bold = width - 2 * PADDING, _bold(theme)
    instead = bold.set(f"Instead: {_signed(part.detail, 'refer')}", room, 1)

    def in_columns(number: int) -> Picture:
        each, tall = room / number, math.ceil(len(part.bars) / number)
        ticks = [_to_tick(bar, _small(theme), theme, each - PADDING) for bar in part.bars]
        return beside(stack([Picture(each, 1e-9), *ticks[at : at + tall]]) for at in range(0, len(ticks), tall))

    ticks = min(map(in_columns, (2, 3)), key=lambda columns: round(columns.height / LEGIBLE))
    words = stack([_at_both_ends(bold.set(part.title, room), instead, room), ticks], GAP)
    picture = Picture(width, words.height + 10)
    picture.box(QRectF(1, 1, width - 2, picture.height - 2), theme.tint("refer"), pen(theme.colour("refer"), 2), 3)
    picture.place(words, PADDING, 5)
    return picture


def _blanks(captions: Sequence[str], theme: Theme, width: float) -> Picture:
    """Each caption with a box to write in."""
    labels = (_small(theme).set(caption, width - WRITING[0] - 3 * PADDING) for caption in captions)
    boxes = (beside([Picture(GAP), label, _blank(theme, size=WRITING)], GAP, 0.5) for label in labels)
    return flow(boxes, width, PADDING)


def _heading(part: CardRound, theme: Theme, width: float, least_height: float = 0.0) -> Picture:
    if not part.title:
        return Picture()
    room, small = width - 2 * PADDING, _small(theme)
    *lines, last = _bold(theme).lines(part.title, room)
    words = stack([*lines, _at_both_ends(last, small.set(part.detail, room, 1), room)])
    picture = Picture(width, max(words.height + 4, least_height))
    picture.box(QRectF(0, 0, width, picture.height), theme.tint("next"))
    picture.line([(0, 0.7), (width, 0.7)], pen(theme.ink, 1.4))
    picture.place(words, PADDING, 2.5)
    return picture


def _blank(theme: Theme, weight: float = 0.9, size: tuple[float, float] = BLANK) -> Picture:
    picture = Picture(*size)
    picture.box(QRectF(1, 1, picture.width - 2, picture.height - 2), pen=pen(theme.faint, weight), radius=3)
    return picture


def _signed(text: str, tone: Tone) -> str:
    return f"{SIGNS[tone]} {text}" if tone in SIGNS else text


def _action(way: Exit, theme: Theme, room: float) -> Picture:
    title, small = _signed(way.action, way.tone), _small(theme)
    detail = " · ".join(filter(None, (way.excludes, way.detail)))
    detail = detail if small.set(detail).width <= room else detail.replace(" · ", "\n")
    return stack([_bold(theme).set(title, room, 0.5), small.set(detail, room, 0.5)], across=0.5)


def _framed(text: Picture, way: Exit, theme: Theme, width: float, height: float) -> Picture:
    """As in a flowchart, a verdict has round corners."""
    picture, is_verdict = Picture(width, height), way.tone in SIGNS
    fill = theme.tint(way.tone) if is_verdict else theme.ground
    picture.box(QRectF(0.6, 0.6, width - 1.2, height - 1.2), fill, pen(theme.colour(way.tone), 1.2), 2 + 7 * is_verdict)
    picture.place(text, width / 2, height / 2, 0.5, 0.5)
    return picture


def _rules(part: CardRound, theme: Theme, width: float) -> list[Picture]:
    return [_rule(rule, not place, theme, width) for place, rule in enumerate(part.rules)]


def _rule(rule: Exit, is_first: bool, theme: Theme, width: float) -> Picture:
    """The conditions, and an arrow to what they call for."""
    plain, bold = _plain(theme), Face(12, theme.colour("rule in") if rule.is_flag else theme.ink, True, 1.2)
    room, several = (1 - ACTION) * width - 5 * PADDING, len(rule.conditions) > 1
    opener = ("If any of these:" if several else "If") if rule.conditions else "Everyone" if is_first else "Otherwise"
    label = bold.set(f"Red flag: {opener.lower()}" if rule.is_flag else opener)
    if several:
        ticks = (_to_tick(text, plain, theme, room) for text in rule.conditions)
        words = stack([label, *ticks], 2)
    else:
        words = beside([label, *(plain.set(text, room - label.width - 5) for text in rule.conditions)], 5)
    text = _action(rule, theme, ACTION * width - 2 * PADDING)
    picture = Picture(width, max(words.height, text.height + PADDING))
    middle, edge = picture.height / 2, (1 - ACTION) * width
    picture.place(words, PADDING, middle, down=0.5)
    picture.arrow([(words.width + 2 * PADDING, middle), (edge - 2, middle)], pen(theme.faint, 0.8))
    picture.place(_framed(text, rule, theme, ACTION * width, text.height + PADDING), edge, middle, down=0.5)
    return picture


def _to_tick(text: str, face: Face, theme: Theme, room: float) -> Picture:
    box = Picture(11, 14)
    box.box(QRectF(0.5, 2, 10, 10), pen=pen(theme.faint, 0.9))
    return beside([box, face.set(text, room - 16)], 5)


def _exits(exits: Sequence[Exit], theme: Theme, width: float) -> Picture:
    """Side by side, each with room in proportion to its words."""
    face = Face(13, theme.ink, True, 1.2)
    shares = [max(_action(way, theme, 1.1 * width / len(exits)).width, WIDEST_CELL) + PADDING for way in exits]
    widths = [(width - GAP * (len(exits) - 1)) * share / sum(shares) for share in shares]
    texts = []
    for way, each in zip(exits, widths, strict=True):
        total = face.set(" or ".join(way.conditions).capitalize(), each - PADDING, 0.5)
        texts.append(stack([total, _action(way, theme, each - PADDING)], across=0.5))
    height = max(text.height for text in texts) + PADDING
    boxes = zip(texts, exits, widths, strict=True)
    return beside((_framed(text, way, theme, each, height) for text, way, each in boxes), GAP)


def _row(row: CardRow, theme: Theme, width: float) -> Picture:
    name = _plain(theme).set(row.test, NAME * width - 2 * PADDING)
    bands = _bands(row, theme, (1 - NAME) * width - BLANK[0] - PADDING)
    picture = Picture(width, max(name.height, bands.height))
    for part, x, across in ((name, PADDING, 0), (bands, NAME * width, 0), (_blank(theme), width, 1)):
        picture.place(part, x, picture.height / 2, across, 0.5)
    return picture


def _bands(row: CardRow, theme: Theme, room: float) -> Picture:
    """Side by side as far as they fit, each with its points beneath it."""
    lines: list[list[tuple[Picture, Picture]]] = [[]]
    for result, points in row.bands:
        cell = _small(theme).set(result, room - 12, 0.5), _bold(theme).set(points)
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
    picture = Picture(0, above + below + 2)
    for (result, points), width in zip(line, widths, strict=True):
        area = QRectF(picture.width, 0, width, picture.height)
        picture.box(area, theme.tint("next", 0.04), pen(theme.tint("next", 0.5), 0.7))
        picture.place(result, area.center().x(), above + 1, 0.5, 1)
        picture.place(points, area.center().x(), above + 1, 0.5)
        picture.width = area.right()
    return picture


# A column of points for each diagnosis.

WIDEST_COLUMN, COLUMNS = 0.135, 0.55  # of one and of all, as shares of the width
RESULTS = 0.45  # the most that a band's words take of the rest
LEADS = "Stop, with this verdict, if it leads by"
TALLEST_NAME = 96  # of a diagnosis that has to stand upright


def _in_columns(part: CardRound, theme: Theme, width: float, is_first: bool) -> list[Picture]:
    """The points, and beneath them the other ways out as words. A result is written beside its points."""
    exits: list[Picture] = []
    has_leads = any(column.lead for column in part.columns)
    for way in part.exits:
        condition = "Else, if" if exits or has_leads else "If"
        opener = f"{condition} {way.conditions[0]}:" if way.conditions else "Otherwise:"
        words = _small(theme).set(opener, width), _small(theme, True).set(_signed(way.action, way.tone), width)
        exits.append(flow(words, width, GAP))
    blanks = _blanks([text for text in part.blanks if all(text != row.test for row in part.rows)], theme, width)
    above = [_heading(part, theme, width), *_rules(part, theme, width)] if part.rules else []
    below = stack([*exits[:-1], _at_both_ends(blanks, stack(exits[-1:]), width)], 1, 1)
    return [*above, stack([_columns(part, theme, width, is_first), below])]


def _columns(part: CardRound, theme: Theme, width: float, is_first: bool) -> Picture:
    """A line for each result that earns points, a box for each total, and the leads beneath."""
    each = width * min(WIDEST_COLUMN, COLUMNS / len(part.columns))
    left, hairline = width - each * len(part.columns), pen(theme.tint("next", 0.5), 0.6)
    small, bold = _small(theme), _small(theme, True)
    widest = max((small.set(result).width for row in part.rows for result, _ in row.bands), default=0)
    start = left - min(max(widest + PADDING, 0.25 * left), RESULTS * left)

    def line(label: Picture, cells: Sequence[Picture], x: float, across: float = 0.0, down: float = 0.5) -> Picture:
        picture = Picture(width, max(each.height for each in (label, *cells)))
        picture.place(label, x, picture.height / 2, across, 0.5)
        for place, cell in enumerate(cells):
            picture.place(cell, left + (place + 0.5) * each, down * picture.height, 0.5, down)
        return picture

    names = _column_names(part.columns, theme, each - 4, is_first)
    heading = Picture() if part.rules else _heading(part, theme, left, max(name.height for name in names) + 3)
    lines, places = [line(heading, names, 0, down=1)], count()
    for row in part.rows:
        bands = []
        for (result, _), place in zip(row.bands, places, strict=False):
            points = [bold.set(column.points[place]) for column in part.columns]
            bands.append(line(small.set(result, left - start - GAP), points, start))
            bands[-1].line([(start, 0), (width, 0)], hairline)
        blank = _blank(theme, size=WRITING) if row.test in part.blanks else Picture()
        room = start - 2 * PADDING
        name = _at_both_ends(small.set(row.test, room - blank.width - PADDING), blank, room)
        results = stack(bands)
        lines.append(block := Picture(width, max(name.height, results.height)))
        block.place(name, PADDING, 0)
        block.place(results, 0, 0)
        block.line([(0, 0), (width, 0)], pen(theme.faint, 0.7))
    boxes = [_blank(theme, 1.6, (min(each - 2, BLANK[0]), 20)) for _ in part.columns]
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
    picture = Picture(width, table.height + 1)
    for place, column in enumerate(part.columns):
        picture.box(QRectF(left + place * each + 1, 0, each - 2, table.height), theme.tint(column.tone))
        picture.box(QRectF(left + place * each + 1, 0, each - 2, 2), theme.colour(column.tone))
    picture.place(table, 0, 0)
    return picture


def _column_names(columns: Sequence[PointsColumn], theme: Theme, room: float, is_first: bool) -> list[Picture]:
    """Level, unless a word would be broken. Then they stand upright in the first round, and later their signs do."""
    face = _small(theme, True)
    words = [word for column in columns for word in column.name.split()]
    if all(face.set(word).width <= room for word in words):
        return [face.set(_signed(column.name, column.tone), room, 0.5) for column in columns]
    names = (face.set(column.name * is_first, TALLEST_NAME).upright().within(room) for column in columns)
    return [stack([name, face.set(SIGNS[column.tone])], 1, 0.5) for name, column in zip(names, columns, strict=True)]


# A cascade: a coloured row for each verdict, with a line for each way to it.

ORDER, LONGEST = (0.19, 0.26), 0.34  # shares of the width: of a box's heading, and the most of its conditions
VERDICT = 0.5  # its share of the rest, beside what its patients had


def _cascade(part: CardRound, theme: Theme, width: float, word: float, conditions: float) -> Picture:
    """A tree's box has its heading beside its rows, and a card's list of verdicts above them."""
    order = min(max(word, ORDER[0] * width), ORDER[1] * width) if conditions else 0
    first = min(conditions, LONGEST * width) or 4
    rest, share = width - order - first, VERDICT if any(any(way.found) for way in part.cascade) else 1
    widths = (first, share * rest, (1 - share) * rest)
    rows = stack((_cascade_row(way, theme, widths) for way in part.cascade), 1)
    if not order:
        return stack([_heading(part, theme, width), rows], 1)
    picture = beside([_heading(part, theme, order, rows.height), rows])
    picture.line([(0, 0.7), (width, 0.7)], pen(theme.ink, 1.4))
    return picture


def _cascade_row(way: Exit, theme: Theme, widths: tuple[float, float, float]) -> Picture:
    plain, small = _plain(theme), _small(theme)
    (left, middle, right), width = widths, sum(widths)
    action = _bold(theme).set(_signed(way.action, way.tone), middle - 2 * PADDING)
    words = [action, small.set(way.excludes, middle - 2 * PADDING)]
    verdict = beside(words, PADDING, 0.6)
    if verdict.width > middle - 2 * PADDING:
        verdict = stack(words)
    lines = [
        (plain.set(condition, left - 2 * PADDING - 4), small.set(found, right - PADDING))
        for condition, found in zip_longest(way.conditions, way.found, fillvalue="")
    ]
    heights = [max(part.height for part in parts) + 1 for parts in lines]
    picture = Picture(width, max(sum(heights), verdict.height + 1))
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
