"""The committee's report. It holds no patient's values."""

from dataclasses import replace

from engine.model.analysis import Analysis
from engine.presentation import summary
from engine.presentation.blocks import Block, Grid, Report, Section, Text
from engine.presentation.document import document
from engine.presentation.sections import CHAPTERS, answer_blocks, methods_blocks, section

MOST_ROWS = 60


def _shortened(chapter: Section) -> Section:
    """With hundreds of tests, tables that have a row for each would bury the rest of the report."""

    def cut(block: Block) -> Block:
        if not isinstance(block, Grid) or len(block.rows) <= (most := max(MOST_ROWS, (block.marked or 0) + 1)):
            return block
        note = f"The first {most:,} rows of {len(block.rows):,}; the window shows them all. {block.note}"
        return replace(block, rows=block.rows[:most], note=note.strip())

    return replace(chapter, blocks=tuple(map(cut, chapter.blocks)))


def report(analysis: Analysis) -> Report:
    first = Section("Recommendation", (Text(summary.headline(analysis), "lead"), *answer_blocks(analysis)))
    middle = (
        _shortened(section(analysis, key)) if key == "layers" else section(analysis, key)
        for key in CHAPTERS
        if key not in ("answer", "methods")
    )
    last = Section("Methods", methods_blocks(analysis, on_paper=True))
    return document(analysis, "Committee report", first, *(chapter for chapter in middle if chapter.blocks), last)
