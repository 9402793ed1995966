"""Whole figures, and which of them stand side by side."""

from collections.abc import Sequence

from app.drawing.card import draw_rounds
from app.drawing.chart import draw_chart
from app.drawing.flowchart import draw_flowchart
from app.drawing.picture import Face, Picture, stack
from app.drawing.space import draw_space
from app.drawing.theme import Theme
from engine.presentation.blocks import Block, Chart, Flowchart, PointsCard, Space


def draw_body(diagram: Flowchart | PointsCard | Space, theme: Theme, width: float) -> Picture:
    """A diagram as one picture, without its title or note."""
    if isinstance(diagram, Space):
        return draw_space(diagram, theme, width)
    return stack(draw_strips(diagram, theme, width))


def draw_strips(diagram: Flowchart | PointsCard, theme: Theme, width: float) -> list[Picture]:
    """A diagram as strips, to be shown one below the other. A page may end after any of them."""
    if isinstance(diagram, PointsCard):
        return draw_rounds(diagram.rounds, theme, width)
    return [*draw_rounds(diagram.opening, theme, width, centred=True), *draw_flowchart(diagram.root, theme, width)]


def draw_figure(
    block: Chart | Flowchart | PointsCard | Space, theme: Theme, width: float, plot_height: float
) -> Picture:
    """A chart or diagram as a picture, with its title and its note."""
    body = draw_chart(block, theme, width, plot_height) if isinstance(block, Chart) else draw_body(block, theme, width)
    title, note = Face(12, theme.ink, True), Face(10, theme.faint, leading=1.4)
    return stack([title.set(block.title, width), body, note.set(block.note, width)], 4)


def in_rows(blocks: Sequence[Block]) -> list[list[Block]]:
    """Charts that follow each other stand in pairs, unless they need the width for the names of their rows."""

    def narrow(block: Block) -> bool:
        return isinstance(block, Chart) and not block.y_names

    rows: list[list[Block]] = []
    for block in blocks:
        if rows and len(rows[-1]) == 1 and narrow(rows[-1][0]) and narrow(block):
            rows[-1].append(block)
        else:
            rows.append([block])
    return rows
