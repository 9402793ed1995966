"""The committee's report and the bedside card. Neither holds any patient's values."""

from dataclasses import replace

from engine.model.analysis import Analysis
from engine.model.messages import InputError
from engine.presentation import protocols, summary
from engine.presentation.blocks import Block, Grid, Report, Section, Text
from engine.presentation.sections import CHAPTERS, answer_blocks, methods_blocks, section
from engine.presentation.words import counted, outcome_text

MOST_ROWS = 60
MOST_STEPS_TWICE = 15  # with more, a bedside card with both picture and words would be in too small a print


def _document(analysis: Analysis, kind: str, *sections: Section) -> Report:
    study, style = analysis.study, analysis.study.review.style
    title = style.title.strip() or f"Test protocol for {outcome_text(study.outcome, study.positive)}"
    byline = " · ".join(filter(None, (kind, style.author.strip(), counted(len(analysis.cohort), "past patient"))))
    footer = f"Triwise {analysis.version} · {analysis.file_name} · SHA-256 {analysis.sha256[:12]}"
    return Report(title, byline, footer, style.paper, sections, style.author.strip())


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
    return _document(analysis, "Committee report", first, *(chapter for chapter in middle if chapter.blocks), last)


def has_bedside_card(analysis: Analysis) -> bool:
    return protocols.can_be_drawn(analysis.protocol)


def bedside_card(analysis: Analysis) -> Report:
    protocol = analysis.protocol
    if not has_bedside_card(analysis):
        raise InputError(
            f"With {len(protocol.steps):,} steps, this protocol does not fit on a bedside card. "
            "Choose the points card or the tree as the method, or an earlier layer."
        )
    picture, in_words = protocols.picture(analysis, protocol, with_counts=False), protocols.sentences(protocol)
    refer = "“Refer” means that the tests leave the patient undecided. " if protocol.refers else ""
    caution = Text(f"{refer}Learned from past patients. Use only after local validation and approval.")
    forms = (picture, in_words) if len(protocol.steps) <= MOST_STEPS_TWICE else (in_words,)
    blocks = (*summary.alarms(analysis), *dict.fromkeys(forms), caution)
    return _document(analysis, "Bedside card", Section("", blocks))


def card_or_notice(analysis: Analysis) -> Report:
    """The bedside card, or a page that says why there is none."""
    try:
        return bedside_card(analysis)
    except InputError as refusal:
        return _document(analysis, "No bedside card", Section("", (Text(str(refusal), "warning"),)))
