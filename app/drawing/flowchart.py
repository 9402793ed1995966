"""A protocol's flowchart, as a spreading tree or as a ladder, whichever is legible at the width on offer."""

from dataclasses import dataclass

from PySide6.QtCore import QRectF
from PySide6.QtGui import QPen

from app.drawing.picture import Face, Picture, beside, pen, stack
from app.drawing.theme import SIGNS, Theme
from engine.presentation.blocks import ILLNESS_TONES, Box

# The boxes and arrows of which flowcharts are made.

PADDING = 7


def draw_box(box: Box, theme: Theme, width: float, least_width: float = 0.0, least_height: float = 0.0) -> Picture:
    """One box of a flowchart. A step has square corners. A verdict has round ones, and its sign."""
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
    """The words on the arrow that leads to this box."""
    return Face(12, theme.ink, leading=1.22).set(box.condition, width, across)


def arrow_pen(theme: Theme) -> QPen:
    return pen(theme.faint, 1.1)


# A flowchart drawn as a tree that spreads downwards, a level to each layer.

GAP = 10  # between neighbours
DROP = 10  # from a box to its fork
SHAFT = 20  # of an arrow, beside its label


@dataclass
class _Placed:
    box: Picture
    label: Picture
    branches: list["_Placed"]
    outline: list[tuple[float, float]]  # how far left and right it reaches on each level, from its own centre
    offset: float = 0.0  # from the centre of its parent


def draw_branching(root: Box, theme: Theme, box_width: float) -> Picture:
    """A flowchart as a tree that spreads downwards, as wide as it needs to be."""
    top = _arrange(root, theme, box_width)
    left, right = min(left for left, _ in top.outline), max(right for _, right in top.outline)
    picture = Picture(right - left)
    level = [(top, -left)]
    while level:
        below = [(branch, x + branch.offset) for node, x in level for branch in node.branches]
        y = picture.height
        fork = y + max(node.box.height for node, _ in level) + DROP
        picture.height = fork + SHAFT + max(branch.label.height for branch, _ in below) if below else fork - DROP
        for node, x in level:
            picture.place(node.box, x, y, 0.5)
            for branch in node.branches:
                end = x + branch.offset
                path = [(x, y + node.box.height), (x, fork), (end, fork), (end, picture.height)]
                picture.arrow(path, arrow_pen(theme))
        for branch, x in below:
            label, middle = branch.label, (fork + picture.height) / 2 - 2
            picture.box(QRectF(x - 2, middle - label.height / 2, 4, label.height), theme.ground)
            picture.place(label, x, middle, 0.5, 0.5)
        level = below
    return picture


def _arrange(box: Box, theme: Theme, width: float) -> _Placed:
    """Each branch is pushed up against those on its left, and their parent is centred above them."""
    branches = [_arrange(branch, theme, width) for branch in box.branches]
    outline: list[tuple[float, float]] = []
    for branch in branches:
        clearances = (right + GAP - left for (_, right), (left, _) in zip(outline, branch.outline, strict=False))
        branch.offset = max(clearances, default=0.0)
        moved = [(left + branch.offset, right + branch.offset) for left, right in branch.outline]
        shared = [(left, right) for (left, _), (_, right) in zip(outline, moved, strict=False)]
        outline = shared + (outline[len(shared) :] or moved[len(shared) :])
    centre = (branches[(len(branches) - 1) // 2].offset + branches[len(branches) // 2].offset) / 2 if branches else 0
    for branch in branches:
        branch.offset -= centre
    if len(outline) > 1:  # above a spread of branches there is room to spare
        width = max(width, min(0.6 * max(right - left for left, right in outline), 170))
    drawn, label = draw_box(box, theme, width, min(width, 96)), draw_condition(box, theme, width)
    half = max(drawn.width, label.width) / 2
    return _Placed(
        drawn, label, branches, [(-half, half), *((left - centre, right - centre) for left, right in outline)]
    )


# A flowchart drawn as one rung to a step, with its ways out on either side. It fits any protocol to any width.

STEP, EXIT = 0.25, 0.23  # shares of the width; the rest is for the arrows
RUNG_GAP = 5


def draw_ladder(root: Box, theme: Theme, width: float) -> list[Picture]:
    """The rungs. Where a step has several next steps, all but one are pointed to by number, and come further down."""
    rungs: list[Picture] = []
    starts = [root]
    for first in starts:
        step: Box | None = first
        entry = Picture() if first is root else _divider(theme, width)
        while step:
            left, onward, right = _ways_out(step, starts)
            rungs.append(stack([entry, _rung(step, left, right, theme, width)], across=0.5))
            step, entry = onward, _descent(onward, theme, width) if onward else Picture()
    return rungs


def _ways_out(step: Box, starts: list[Box]) -> tuple[list[Box], Box | None, list[Box]]:
    """The boxes on the left, the one below and those on the right. Steps that are pointed to join `starts`."""
    left = [branch for branch in step.branches if branch.tone == "rule out"]
    right = [branch for branch in step.branches if branch.tone in (*ILLNESS_TONES, "group")]
    others = [branch for branch in step.branches if branch.tone not in ("rule out", *ILLNESS_TONES, "group")]
    onward = max(others, key=lambda branch: bool(branch.branches), default=None)
    for branch in others:
        if branch is onward:
            continue
        if branch.branches:
            starts.append(branch)
            branch = Box(f"Go to step {branch.number}", "", "muted", branch.condition)
        (left if len(left) < len(right) else right).append(branch)
    return left, onward, right


def _divider(theme: Theme, width: float) -> Picture:
    picture = Picture(width, 15)
    picture.line([(0, 7.5), (width, 7.5)], pen(theme.rule))
    return picture


def _descent(step: Box, theme: Theme, width: float) -> Picture:
    label = draw_condition(step, theme, width / 2 - 8, 0)
    picture = Picture(width, label.height + 7)
    picture.arrow([(width / 2, 0), (width / 2, picture.height)], arrow_pen(theme))
    picture.place(label, width / 2 + 8, 3)
    return picture


def _rung(step: Box, left: list[Box], right: list[Box], theme: Theme, width: float) -> Picture:
    """The step is as tall as its ways out, so that every arrow runs straight."""
    sides = [
        stack((_exit(box, theme, width, side) for box in boxes), RUNG_GAP) for side, boxes in enumerate((left, right))
    ]
    middle = draw_box(step, theme, STEP * width, STEP * width, max(side.height for side in sides))
    picture = Picture(width, middle.height)
    picture.place(middle, width / 2, 0, 0.5)
    for side, exits in enumerate(sides):
        picture.place(exits, side * width, picture.height / 2, side, 0.5)
    return picture


def _exit(box: Box, theme: Theme, width: float, side: int) -> Picture:
    reach = (1 - STEP) / 2 * width
    shaft = reach - EXIT * width
    label, verdict = draw_condition(box, theme, shaft - 14), draw_box(box, theme, EXIT * width, EXIT * width)
    picture = Picture(reach, max(verdict.height, label.height + 12))
    y = max(picture.height / 2, label.height + 2)
    start, end = (0.0, shaft) if side else (reach, reach - shaft)
    picture.place(label, (start + end) / 2, y - 2, 0.5, 1)
    picture.arrow([(start, y), (end, y)], arrow_pen(theme))
    picture.place(verdict, side * reach, picture.height, side, 1)
    return picture


# The choice of layout.

BOX_WIDTHS = (190, 150, 124, 104, 88)  # tried in turn; a narrower box wraps its text more
MOST_LEVELS, MOST_BOXES = 7, 40  # of a spreading tree
LADDER_WIDTHS = (620, 1200)


def draw_flowchart(root: Box, theme: Theme, width: float) -> list[Picture]:
    """Strips of the given width, to be shown one below the other. A page may end after any of them."""
    strips = _as_tree(root, theme, width)
    if not strips:
        least, most = LADDER_WIDTHS
        strips = draw_ladder(root, theme, min(max(width, least), most))
    return [stack([Picture(width, 1e-9), strip.within(width)], across=0.5) for strip in strips]


def _as_tree(root: Box, theme: Theme, width: float) -> list[Picture]:
    levels = [[root]]
    while below := [branch for box in levels[-1] for branch in box.branches]:
        levels.append(below)
    is_chain = all(sum(bool(box.branches) for box in level) <= 1 for level in levels)
    if len(levels) > (3 if is_chain else MOST_LEVELS) or sum(map(len, levels)) > MOST_BOXES:
        return []
    for box_width in BOX_WIDTHS:
        tree = draw_branching(root, theme, box_width)
        if tree.width <= width:
            break
    return [tree] if tree.width <= width else []
