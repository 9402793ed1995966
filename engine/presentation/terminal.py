"""What the command line prints without --json."""

from engine.learners.registry import LAYERED
from engine.model.analysis import Analysis
from engine.model.table import Column, Table
from engine.presentation import comparison, protocols, summary
from engine.presentation.advice import advice_blocks
from engine.presentation.blocks import Block, Grid, Heading, Text
from engine.presentation.counts import counts_grid
from engine.presentation.layers import layer_blocks
from engine.presentation.missed import missed_grid
from engine.presentation.notices.cohort import NOT_A_TEST
from engine.presentation.others import other_patients_blocks
from engine.presentation.what_if import what_if_blocks
from engine.presentation.words import counted, label, listed


def analysis_blocks(analysis: Analysis) -> tuple[Block, ...]:
    return (
        Text(summary.headline(analysis)),
        *advice_blocks(analysis),
        protocols.sentences(analysis, analysis.protocol),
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
    rows = tuple((c.name, c.kind, f"{c.missing:,}", _values(c), NOT_A_TEST[c.not_a_test]) for c in table.columns)
    headings = (label("Column"), label("Kind"), Heading("Missing"), label("Values"), label("Not a test"))
    return Grid(f"{table.name}: {counted(len(table), 'row')}", headings, rows)


def _values(column: Column) -> str:
    if column.kind == "category":
        return listed(column.levels, "or", most=5)
    return f"{' to '.join(map(column.label, column.range))} {column.unit}".strip() if column.range else ""
