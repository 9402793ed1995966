"""The results as the window shows them: a tab for each of the user's questions, with one page or a few."""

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
    key: str
    title: str
    blocks: Callable[[Analysis], tuple[Block, ...]] | None = None  # None where the window has a widget for it


@dataclass(frozen=True)
class Tab:
    title: str
    question: str
    pages: tuple[Page, ...]


def answer_blocks(analysis: Analysis) -> tuple[Block, ...]:
    picture = protocols.picture(analysis, analysis.protocol)
    figures = summary.key_figures(analysis), *comparison.year_grid(analysis)
    return (*advice_blocks(analysis), picture, *figures, summary.caveats(analysis))


def wording_blocks(analysis: Analysis) -> tuple[Block, ...]:
    return (*protocols.other_forms(analysis, analysis.protocol), *methods.practice_blocks(analysis))


def safety_blocks(analysis: Analysis) -> tuple[Block, ...]:
    return (
        *comparison.floors_grid(analysis),
        counts.counts_grid(analysis),
        *missed_grid(analysis),
        comparison.shares_grid(analysis.recommended.metrics, f"Accuracy, {footing(analysis)}"),
        *usefulness_blocks(analysis),
    )


def comparison_blocks(analysis: Analysis) -> tuple[Block, ...]:
    return comparison.costs_grid(analysis), comparison.accuracy_grid(analysis), *comparison.threshold_chart(analysis)


def methods_blocks(analysis: Analysis) -> tuple[Block, ...]:
    return (
        *methods.method_texts(analysis),
        methods.flow_grid(analysis),
        *methods.notices_list(analysis, on_paper=False),
        methods.inputs_grid(analysis),
        *methods.prices_grid(analysis),
    )


def tabs(analysis: Analysis) -> tuple[Tab, ...]:
    """“Other patients” is there only once some were asked for."""
    others = [Page("others", "Other patients", other_patients_blocks)] * bool(other_patients_blocks(analysis))
    protocol = (
        Page("versions", "Versions"),
        Page("edit", "Edit"),
        Page("compare", "Compare"),
        Page("protocol", "In words", wording_blocks),
    )
    alternatives = (
        Page("menu", "Near-equal", menu_blocks),
        Page("comparison", "All methods", comparison_blocks),
        Page("what_if", "What if", what_if_blocks),
    )
    return (
        Tab("Answer", "What should we do, and what would it change?", (Page("answer", "Answer", answer_blocks),)),
        Tab(
            "Safety", "Whom would it miss, and how sure is that?", (Page("safety", "Accuracy", safety_blocks), *others)
        ),
        Tab("Alternatives", "What else could we do?", alternatives),
        Tab("Layers", "How are the patients decided, test by test?", (Page("layers", "Layers"),)),
        Tab("Protocol", "Can we change it, keep it and approve it?", protocol),
        Tab("Methods", "How was this worked out?", (Page("methods", "Methods", methods_blocks),)),
    )
