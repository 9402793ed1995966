"""A flowchart drawn as a tree that spreads downwards, a level to each layer."""

from dataclasses import dataclass

from PySide6.QtCore import QRectF

from app.drawing.boxes import arrow_pen, draw_box, draw_condition
from app.drawing.picture import Picture
from app.drawing.theme import Theme
from engine.presentation.blocks import Box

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
    own, label = draw_box(box, theme, width, min(width, 96)), draw_condition(box, theme, width)
    half = max(own.width, label.width) / 2
    return _Placed(own, label, branches, [(-half, half), *((left - centre, right - centre) for left, right in outline)])
