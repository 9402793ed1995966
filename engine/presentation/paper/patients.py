"""Who the patients were, as STARD and TRIPOD ask. No extreme value and no cell under five is shown."""

import numpy as np

from engine.model.analysis import Analysis
from engine.model.arrays import Flags, Ints
from engine.model.cohort import FEWEST_SHOWN, Cohort
from engine.model.table import Column
from engine.presentation.blocks import Block, Grid, Heading
from engine.presentation.branches import is_yes_no, level_text
from engine.presentation.conditions import by_name, condition_text
from engine.presentation.words import label, listed, minus

NOT_STATED, FEW, REST = "not stated", f"<{FEWEST_SHOWN}", "the rest"
FEWEST_FOR_QUARTILES = 4 * FEWEST_SHOWN  # so that as many as may be shown lie beyond each
MOST_TESTS, MOST_TESTS_IN_FULL, MOST_LEVELS = 15, 60, 8

Row = tuple[str, ...]


def study_grid(analysis: Analysis) -> Grid:
    study, cohort = analysis.study, analysis.cohort
    style, only_if = study.review.style, cohort.safeguards.only_if
    entries = {
        "Design": "Retrospective, from one table of past patients",
        "Setting": style.setting.strip(),
        "Dates": " to ".join(dict.fromkeys(analysis.reviewed.period)),
        "Eligibility": only_if and condition_text(only_if.text, by_name((*cohort.eligibility, *cohort.tests))),
        "Reference standard": style.reference_standard.strip(),
        "Positive": f"“{study.outcome}” is {listed(study.positive, 'or')}",
        "Verified": study.verified_if or "Every recorded outcome was taken as true",
    }
    return Grid("The study", (label("Item"), label("")), tuple((k, v or NOT_STATED) for k, v in entries.items()))


def patients_grid(analysis: Analysis) -> tuple[Block, ...]:
    cohort = analysis.cohort
    patients = _one_row_each(cohort)
    groups = [~cohort.positive[patients], cohort.positive[patients]]
    if min(group.sum() for group in groups) < FEWEST_SHOWN:
        return ()
    used = {name for measure in analysis.protocol.measures for name in (measure.name, *measure.inputs)}
    most = MOST_TESTS_IN_FULL if analysis.study.review.style.full_appendix else MOST_TESTS
    chosen = {test.name for test in sorted(cohort.tests, key=lambda test: test.name not in used)[:most]}
    rows = tuple(row for test in cohort.tests if test.name in chosen for row in _rows(test.take(patients), groups))
    names = ("Negative", "Positive")
    headings = (label("Test"), *(Heading(f"{n} ({g.sum():,})") for n, g in zip(names, groups, strict=True)))
    notes = (
        "Median (quartiles), or patients (share), of results as recorded.",
        f"Beside a count of {FEW}, the largest is given as “{REST}”." * any(REST in row for row in rows),
        "Each patient counts once." * (cohort.person is not None),
        f"{most} of {len(cohort.tests):,} tests, the protocol's own first." * (len(cohort.tests) > most),
    )
    return (Grid("The patients", headings, rows, " ".join(filter(None, notes))),)


def _one_row_each(cohort: Cohort) -> Ints:
    """A patient's first positive row, or their first."""
    if cohort.person is None:
        return np.arange(len(cohort))
    order = np.argsort(~cohort.positive, kind="stable")
    return order[np.unique(cohort.person[order], return_index=True)[1]]


def _rows(test: Column, groups: list[Flags]) -> list[Row]:
    missing = np.isnan(test.values)
    if test.kind == "number" and not is_yes_no(test) and len(np.unique(test.values[~missing])) > 2:
        title = f"{test.title} ({test.unit})" if test.unit else test.title
        blanks = ("   no result", *(_cell(int((missing & own).sum()), int(own.sum())) for own in groups))
        return [
            (title, *(_quartiles(test, own & ~missing) for own in groups)),
            *[blanks] * bool(missing.sum() >= FEWEST_SHOWN),
        ]
    codes, labels = test.categories()
    sizes = np.bincount(codes[~missing], minlength=len(labels))
    named = sorted(own for own in np.argsort(-sizes, kind="stable")[:MOST_LEVELS] if sizes[own] >= FEWEST_SHOWN)
    kinds = [(level_text(labels[own], test), codes == own) for own in named]
    if len(labels) == len(named) == 2 and missing.sum() < FEWEST_SHOWN:
        name, own = kinds[1]
        return [(f"{test.title}: {name}", *(_cell(int((own & group).sum()), int(group.sum())) for group in groups))]
    unnamed = (("other", ~missing & ~np.isin(codes, named)), ("no result", missing))
    kinds += [(name, own) for name, own in unnamed if own.any()]
    columns = [_cells([int((own & group).sum()) for _, own in kinds]) for group in groups]
    rows = [(name, *cells) for (name, _), *cells in zip(kinds, *columns, strict=True)]
    return [(test.title, "", ""), *((f"   {name}", *cells) for name, *cells in rows)]


def _quartiles(test: Column, among: Flags) -> str:
    if among.sum() < FEWEST_FOR_QUARTILES:
        return "too few"
    decimals = min(test.decimals, 3 if np.abs(test.values[among]).mean() < 1 else 1)
    quartiles = np.quantile(test.values[among], [0.25, 0.5, 0.75], method="nearest")
    low, middle, high = (minus(f"{own:,.{decimals}f}") for own in quartiles)
    return f"{middle} ({low} to {high})"


def _cell(count: int, total: int) -> str:
    if min(count, total - count) < FEWEST_SHOWN:
        return FEW if count < FEWEST_SHOWN else f"all but {FEW}"
    return f"{count:,} ({count / total:.0%})" if count >= total / 100 else f"{count:,} (<1%)"


def _cells(counts: list[int]) -> list[str]:
    """Of counts that add up to a known total, from which a hidden one must not follow."""
    cells = [_cell(count, sum(counts)) for count in counts]
    if FEW in cells and max(counts) >= FEWEST_SHOWN:
        cells[counts.index(max(counts))] = REST
    return cells
