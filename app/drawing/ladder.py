"""A flowchart drawn as one rung to a step, with its ways out on either side. It fits any protocol to any width."""

from app.drawing.boxes import arrow_pen, draw_box, draw_condition
from app.drawing.picture import Picture, pen, stack
from app.drawing.theme import Theme
from engine.presentation.blocks import Box

STEP, EXIT = 0.25, 0.23  # shares of the width; the rest is for the arrows
GAP = 5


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
    right = [branch for branch in step.branches if branch.tone == "rule in"]
    others = [branch for branch in step.branches if branch.tone not in ("rule out", "rule in")]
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
    sides = [stack((_exit(box, theme, width, side) for box in boxes), GAP) for side, boxes in enumerate((left, right))]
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
