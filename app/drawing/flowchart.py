"""A protocol's flowchart, in whichever layout is legible at the width on offer."""

from app.drawing.branching import draw_branching
from app.drawing.ladder import draw_ladder
from app.drawing.picture import Picture, stack
from app.drawing.theme import Theme
from engine.presentation.blocks import Box

BOX_WIDTHS = (190, 150, 124, 104, 88)  # tried in turn; a narrower box wraps its text more
LEAST_SCALE = 0.85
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
    return [tree] if tree.width * LEAST_SCALE <= width else []
