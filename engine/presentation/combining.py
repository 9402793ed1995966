"""What a combined table holds, in words."""

from collections.abc import Sequence

import numpy as np

from engine.combining.combine import Combined
from engine.combining.diagnoses import OUTCOME, Outcome
from engine.combining.pivot import FoundTest
from engine.model.messages import Question
from engine.model.table import Column
from engine.presentation.blocks import Grid, Heading
from engine.reading.notes import counted
from engine.reading.values.cells import is_number

PREVIEW_ROWS, PREVIEW_COLUMNS = 100, 120


def size_text(combined: Combined) -> str:
    """How many rows and tests the combined table has, and how many rows each outcome."""
    text = f"{counted(len(combined), 'row')} and {counted(len(combined.kept), 'test')}"
    if (outcome := combined.outcome) is None:
        return f"{text}."
    normal, *sought = outcome.column.texts
    return f"{text}: {', '.join(f'{outcome.count(name):,} {name}' for name in (*sought, normal))}."


def questions_text(questions: Sequence[Question]) -> str:
    """The first of the open questions, and how many follow."""
    more = f" There {'is' if len(questions) == 2 else 'are'} {counted(len(questions) - 1, 'more question')}."
    return questions[0].text + more * (len(questions) > 1)


def prefixes_text(outcome: Outcome) -> str:
    """How many rows each of the typed codes matches."""
    return "   ".join(f"{prefix}: {counted(count, 'row')}" for prefix, count in outcome.by_prefix.items())


def unit_text(test: FoundTest) -> str:
    """A test's unit, or all its units while they are unsettled."""
    return " or ".join(filter(None, (test.units.chosen, *test.units.unsettled)))


def share_text(test: FoundTest, rows: int) -> str:
    """The share of `rows` that have a result of this test."""
    return "<1%" if 0 < test.rows / rows < 0.01 else f"{test.rows / rows:.0%}"


def tests_grid(combined: Combined) -> Grid:
    """The kept tests, each with its unit and how many rows have it."""
    headings = Heading("Test", numeric=False), Heading("Unit", numeric=False), Heading("Rows with a result")
    return Grid("", headings, tuple((test.name, unit_text(test), f"{test.rows:,}") for test in combined.kept))


def column_text(column: Column) -> str:
    """A column's name, with its first values."""
    known = column.values[~np.isnan(column.values)][:200]
    most = 1 if column.kind == "date" else 3
    first = [column.label(value)[:24] for value in list(dict.fromkeys(known.tolist()))[:most]]
    return f"{column.name}   ({', '.join(first) or 'empty'})"


def preview_grid(combined: Combined) -> Grid:
    """The first rows, with the outcome and the tests before the joined columns."""
    key, *others = combined.columns
    names = [key, *sorted(others, key=lambda name: (name != OUTCOME, name in combined.added))]
    names = names[:PREVIEW_COLUMNS]
    rows = range(min(len(combined), PREVIEW_ROWS))
    cells = [[combined.columns[name].at(row) for row in rows] for name in names]
    headings = (
        Heading(name, numeric=name != key and any(map(is_number, texts[:20])))
        for name, texts in zip(names, cells, strict=True)
    )
    return Grid("", tuple(headings), tuple(zip(*cells, strict=True)))
