"""The results as the window shows them, a page for each of the user's questions, and as the terminal prints them."""

from collections.abc import Callable
from dataclasses import dataclass

from engine.learners.registry import LAYERED
from engine.model.analysis import Analysis
from engine.model.table import Column, Table
from engine.presentation.answer import summary
from engine.presentation.answer.advice import advice_blocks
from engine.presentation.answer.missed import missed_grid
from engine.presentation.answer.summary import counts_grid
from engine.presentation.blocks import Block, Grid, Heading, Text
from engine.presentation.evidence import comparison, methods
from engine.presentation.evidence.comparison import menu_blocks
from engine.presentation.evidence.robustness import other_patients_blocks, what_if_blocks
from engine.presentation.layers.costs import layer_blocks
from engine.presentation.notices.study import NOT_A_TEST
from engine.presentation.paper import usefulness_blocks
from engine.presentation.protocol import card
from engine.presentation.words import counted, footing, label, listed

# The pages of results in the window, and the blocks on each.


@dataclass(frozen=True)
class Page:
    tab: str  # the key of the window's tab that holds it
    key: str
    title: str
    blocks: Callable[[Analysis], tuple[Block, ...]] | None = None  # None where the window has a widget for it


def answer_blocks(analysis: Analysis) -> tuple[Block, ...]:
    """The Answer page: the advice, the protocol, its key figures and the caveats."""
    picture = card.picture(analysis, analysis.protocol)
    wording = card.other_forms(analysis, analysis.protocol)
    figures = summary.key_figures(analysis), *comparison.year_grid(analysis)
    return (*advice_blocks(analysis), picture, *figures, summary.caveats(analysis), *wording)


def safety_blocks(analysis: Analysis) -> tuple[Block, ...]:
    """The Safety page: floors, counts, the hardest cases, accuracy and other patients."""
    return (
        *comparison.floors_grid(analysis),
        counts_grid(analysis),
        *missed_grid(analysis),
        *card.hardest_grid(analysis),
        comparison.shares_grid(analysis.recommended.metrics, f"Accuracy, {footing(analysis)}"),
        *other_patients_blocks(analysis),
        *usefulness_blocks(analysis),
    )


def alternatives_blocks(analysis: Analysis) -> tuple[Block, ...]:
    """The Alternatives page: the menu of protocols, and every method side by side."""
    return (
        *menu_blocks(analysis),
        comparison.costs_grid(analysis),
        comparison.accuracy_grid(analysis),
        *comparison.threshold_chart(analysis),
        *methods.practice_blocks(analysis),
    )


def methods_blocks(analysis: Analysis) -> tuple[Block, ...]:
    """The Methods page: how the study was done, its notices and its inputs."""
    return (
        *methods.method_texts(analysis),
        methods.flow_grid(analysis),
        *methods.notices_list(analysis, on_paper=False),
        methods.inputs_grid(analysis),
        *methods.matrix_grid(analysis),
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


# What the command line prints without --json.


def analysis_blocks(analysis: Analysis) -> tuple[Block, ...]:
    """What `triwise analyse` prints without --json."""
    return (
        Text(summary.headline(analysis)),
        *advice_blocks(analysis),
        card.sentences(analysis, analysis.protocol),
        counts_grid(analysis),
        *missed_grid(analysis),
        summary.key_figures(analysis),
        *comparison.floors_grid(analysis),
        *comparison.year_grid(analysis),
        comparison.costs_grid(analysis),
        *(layer_blocks(analysis) if analysis.protocol.method in LAYERED else ()),
        *what_if_blocks(analysis),
        *other_patients_blocks(analysis),
        summary.caveats(analysis),
    )


def columns_grid(table: Table) -> Grid:
    """What `triwise inspect` prints: each column's kind, blanks and values."""
    rows = tuple((c.name, c.kind, f"{c.missing:,}", _values(c), NOT_A_TEST[c.not_a_test]) for c in table.columns)
    headings = (label("Column"), label("Kind"), Heading("Missing"), label("Values"), label("Not a test"))
    return Grid(f"{table.name}: {counted(len(table), 'row')}", headings, rows)


def _values(column: Column) -> str:
    if column.kind == "category":
        return listed(column.levels, "or", most=5)
    return f"{' to '.join(map(column.label, column.range))} {column.unit}".strip() if column.range else ""
