"""The appendix. It repeats nothing of the first two pages."""

from dataclasses import replace

from engine.learners.registry import LAYERED
from engine.model.analysis import Analysis
from engine.presentation import comparison, methods, protocols
from engine.presentation.blocks import Block, Bullets, Grid, Section
from engine.presentation.layer_views import layer_chapter
from engine.presentation.others import other_patients_blocks
from engine.presentation.paper.accuracy import usefulness_blocks
from engine.presentation.paper.patients import patients_grid, study_grid
from engine.presentation.stages import RULED_IN, RULED_OUT, recommended_stages
from engine.presentation.what_if import what_if_blocks

MOST_ROWS = 60
LETTERS = "ABCDEFGHIJ"


def appendix(analysis: Analysis, front: tuple[Block, ...]) -> tuple[Section, ...]:
    chapters = {
        "Patients": (study_grid(analysis), methods.flow_grid(analysis), *patients_grid(analysis)),
        "Methods": methods.method_texts(analysis),
        "Accuracy": (*comparison.floors_grid(analysis), *usefulness_blocks(analysis)),
        "Other patients and assumptions": other_patients_blocks(analysis),
        "Protocol": _protocol(analysis),
        "Other ways of deciding": _others(analysis),
        "Layer method": _layers(analysis),
        "What if the costs are wrong": what_if_blocks(analysis, with_others=_in_detail(analysis)),
        "Repeating the analysis": _inputs(analysis, front),
    }
    filled = [(title, blocks) for title, blocks in chapters.items() if blocks]
    return tuple(Section(f"Appendix {LETTERS[i]}. {title}", blocks) for i, (title, blocks) in enumerate(filled))


def _in_detail(analysis: Analysis, *methods: str) -> bool:
    return analysis.study.review.style.full_appendix or analysis.protocol.method in methods


def _protocol(analysis: Analysis) -> tuple[Block, ...]:
    protocol = analysis.protocol
    written = () if protocols.can_be_drawn(protocol) else (protocols.sentences(analysis, protocol),)
    is_plotted_later = protocol.method in LAYERED
    stages = (block for block in recommended_stages(analysis, True) if isinstance(block, Grid) or not is_plotted_later)
    threshold = comparison.threshold_chart(analysis) if protocol.method == "threshold" else ()
    return (*written, *map(_by_exit, stages), *threshold, *methods.practice_blocks(analysis))


def _by_exit(block: Block) -> Block:
    """A layer that decides nobody, as within a card's round, joins the row of the next."""
    if not isinstance(block, Grid):
        return block
    exits = [block.headings.index(heading) for heading in (RULED_OUT, RULED_IN)]
    rows, joined = [], []
    for row in block.rows:
        joined.append(row)
        if row is block.rows[-1] or any(row[place] != "0" for place in exits):
            layers = "–".join(dict.fromkeys((joined[0][0], row[0])))
            rows.append((layers, "; ".join(part[1] for part in joined), *row[2:]))
            joined = []
    return replace(block, rows=tuple(rows))


def _others(analysis: Analysis) -> tuple[Block, ...]:
    """Nobody is asked to approve these, so they are there only on request."""
    if not _in_detail(analysis):
        return ()
    tables = comparison.costs_grid(analysis), comparison.costs_chart(analysis), comparison.accuracy_grid(analysis)
    return (*tables, *(() if analysis.protocol.method == "threshold" else comparison.threshold_chart(analysis)))


def _layers(analysis: Analysis) -> tuple[Block, ...]:
    """Its picture and its plots always; its tables if it was chosen, or on request."""
    blocks = layer_chapter(analysis) if analysis.layering else ()
    in_detail = _in_detail(analysis, *LAYERED)
    return tuple(_shortened(block) for block in blocks if in_detail or not isinstance(block, Grid))


def _shortened(block: Block) -> Block:
    """With hundreds of tests, tables that have a row for each would bury the rest of the report."""
    if not isinstance(block, Grid) or len(block.rows) <= (most := max(MOST_ROWS, (block.marked or 0) + 1)):
        return block
    note = f"The first {most:,} rows of {len(block.rows):,}; the window shows them all. {block.note}"
    return replace(block, rows=block.rows[:most], note=note.strip())


def _inputs(analysis: Analysis, front: tuple[Block, ...]) -> tuple[Block, ...]:
    said = {item for block in front if isinstance(block, Bullets) for item in block.items}
    prices = (replace(grid, note="") for grid in methods.prices_grid(analysis) if isinstance(grid, Grid))
    return (
        methods.inputs_grid(analysis),
        *prices,
        *methods.answers_grid(analysis),
        *methods.notices_list(analysis, True, said),
    )
