"""The pages of results in the window, and the blocks on each."""

from collections.abc import Callable
from dataclasses import dataclass

from engine.model.analysis import Analysis
from engine.presentation import comparison, counts, methods, protocols, summary
from engine.presentation.advice import advice_blocks
from engine.presentation.blocks import Block
from engine.presentation.menu import menu_blocks
from engine.presentation.missed import missed_grid
from engine.presentation.others import other_patients_blocks
from engine.presentation.paper.accuracy import usefulness_blocks
from engine.presentation.what_if import what_if_blocks
from engine.presentation.words import footing


@dataclass(frozen=True)
class Page:
    tab: str  # the key of the window's tab that holds it
    key: str
    title: str
    blocks: Callable[[Analysis], tuple[Block, ...]] | None = None  # None where the window has a widget for it


def answer_blocks(analysis: Analysis) -> tuple[Block, ...]:
    picture = protocols.picture(analysis, analysis.protocol)
    wording = protocols.other_forms(analysis, analysis.protocol)
    figures = summary.key_figures(analysis), *comparison.year_grid(analysis)
    return (*advice_blocks(analysis), picture, *figures, summary.caveats(analysis), *wording)


def safety_blocks(analysis: Analysis) -> tuple[Block, ...]:
    return (
        *comparison.floors_grid(analysis),
        counts.counts_grid(analysis),
        *missed_grid(analysis),
        *protocols.hardest_grid(analysis),
        comparison.shares_grid(analysis.recommended.metrics, f"Accuracy, {footing(analysis)}"),
        *other_patients_blocks(analysis),
        *usefulness_blocks(analysis),
    )


def alternatives_blocks(analysis: Analysis) -> tuple[Block, ...]:
    return (
        *menu_blocks(analysis),
        comparison.costs_grid(analysis),
        comparison.accuracy_grid(analysis),
        *comparison.threshold_chart(analysis),
        *methods.practice_blocks(analysis),
    )


def methods_blocks(analysis: Analysis) -> tuple[Block, ...]:
    return (
        *methods.method_texts(analysis),
        methods.flow_grid(analysis),
        *methods.notices_list(analysis, on_paper=False),
        methods.inputs_grid(analysis),
        *methods.prices_grid(analysis),
    )


PAGES = (
    Page("answer", "answer", "Answer", answer_blocks),
    Page("layers", "layers", "Layers"),
    Page("evidence", "safety", "Safety", safety_blocks),
    Page("evidence", "alternatives", "Alternatives", alternatives_blocks),
    Page("evidence", "what_if", "What if", what_if_blocks),
    Page("evidence", "methods", "Methods", methods_blocks),
    Page("versions", "versions", "Keep and compare"),
    Page("versions", "edit", "Edit"),
)
