"""What a combined table holds, in words."""

from engine.combining.combine import Combined
from engine.combining.diagnoses import NEGATIVE, POSITIVE, Outcome
from engine.combining.pivot import FoundTest
from engine.presentation.blocks import Grid, Heading
from engine.reading.notes import counted


def size_text(combined: Combined) -> str:
    text = f"{counted(len(combined), 'row')} and {counted(len(combined.kept), 'test')}"
    if (outcome := combined.outcome) is None:
        return f"{text}."
    return f"{text}: {outcome.count(POSITIVE):,} positive, {outcome.count(NEGATIVE):,} negative."


def prefixes_text(outcome: Outcome) -> str:
    return "   ".join(f"{prefix}: {counted(count, 'row')}" for prefix, count in outcome.by_prefix.items())


def unit_text(test: FoundTest) -> str:
    return " or ".join(filter(None, (test.units.chosen, *test.units.unsettled)))


def share_text(test: FoundTest, rows: int) -> str:
    return "<1%" if 0 < test.rows / rows < 0.01 else f"{test.rows / rows:.0%}"


def tests_grid(combined: Combined) -> Grid:
    headings = Heading("Test", numeric=False), Heading("Unit", numeric=False), Heading("Rows with a result")
    return Grid("", headings, tuple((own.name, unit_text(own), f"{own.rows:,}") for own in combined.kept))
