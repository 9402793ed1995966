"""How a table's columns share the width, on the screen and on the page."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from engine.presentation.blocks import Grid

Ruler = Callable[[str], float]
LONGEST_WORD = 150  # a longer one may be broken


@dataclass(frozen=True)
class Need:
    """A column's widths: wrapped as far as it can be, with only its heading wrapped, and not wrapped at all."""

    least: float
    cells: float
    most: float


def needs(grid: Grid, heading_width: Ruler, cell_width: Ruler, padding: float, sample: int = 300) -> list[Need]:
    found = []
    for column, heading in enumerate(grid.headings):
        cells = {row[column] for row in grid.rows[:sample]}
        parts = {part for cell in cells for part in (two_lines(cell).split("\n") if heading.numeric else cell.split())}
        words = [*map(heading_width, heading.label.split()), *map(cell_width, parts)]
        whole = max(map(cell_width, cells), default=0.0)
        # Prose in a column one word wide is hard to read.
        least = max(min(max(words, default=0.0), LONGEST_WORD), 0.0 if heading.numeric else min(whole, 84))
        widths = (least, max(least, whole), max(least, whole, heading_width(heading.label)))
        found.append(Need(*(width + padding for width in widths)))
    return found


def two_lines(figure: str) -> str:
    """A figure that must wrap does so before its interval."""
    return figure.replace(" (", "\n(", 1)


def share_out(columns: Sequence[Need], width: float) -> list[float]:
    """Widths that add up to `width`, unless even the least are more. The cheapest wants are met first."""
    widths = [column.least for column in columns]
    for wanted in ([column.cells for column in columns], [column.most for column in columns]):
        short = sorted(range(len(widths)), key=lambda column: wanted[column] - widths[column])
        for served, column in enumerate(short):
            fair = max(width - sum(widths), 0.0) / (len(short) - served)
            widths[column] += min(wanted[column] - widths[column], fair)
    spare = max(width - sum(widths), 0.0)
    return [own + spare / len(widths) for own in widths]
