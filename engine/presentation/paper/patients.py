"""Who the patients were, as STARD and TRIPOD ask. No extreme value is shown, and counts are rounded."""

import numpy as np

from engine.model.analysis import Analysis
from engine.model.arrays import Flags, Ints
from engine.model.cohort import FEWEST_SHOWN, Cohort, round_counts
from engine.model.table import Column
from engine.presentation.blocks import Block, Grid, Heading
from engine.presentation.branches import MOST_LEVELS, is_yes_no, level_text
from engine.presentation.conditions import by_name, condition_text
from engine.presentation.words import label, listed, minus

NOT_STATED, FEW = "not stated", "few or none"
FEWEST_FOR_QUARTILES = 4 * FEWEST_SHOWN  # so that as many as may be shown lie beyond each
MOST_TESTS, MOST_TESTS_IN_FULL, MOST_NAMED = 15, 60, 8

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
        f"Counts are rounded to {FEWEST_SHOWN}.",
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
        blanks = ("   no result", *(_cells([missing, ~missing], group)[0] for group in groups))
        return [
            (title, *(_quartiles(test, group & ~missing) for group in groups)),
            *[blanks] * bool(missing.sum() >= FEWEST_SHOWN),
        ]
    codes, labels = test.categories()
    if len(labels) > MOST_LEVELS:
        return [(f"{test.title}: {len(labels):,} different values", "", "")]
    sizes = np.bincount(codes[~missing], minlength=len(labels))
    named = sorted(code for code in np.argsort(-sizes, kind="stable")[:MOST_NAMED] if sizes[code] >= FEWEST_SHOWN)
    kinds = [(level_text(labels[code], test), codes == code) for code in named]
    if len(labels) == len(named) == 2 and missing.sum() < FEWEST_SHOWN:
        name, among = kinds[1]
        return [(f"{test.title}: {name}", *(_cells([among, ~among], group)[0] for group in groups))]
    unnamed = (("other", ~missing & ~np.isin(codes, named)), ("no result", missing))
    kinds += [(name, among) for name, among in unnamed if among.any()]
    columns = [_cells([among for _, among in kinds], group) for group in groups]
    rows = [(name, *cells) for (name, _), *cells in zip(kinds, *columns, strict=True)]
    return [(test.title, "", ""), *((f"   {name}", *cells) for name, *cells in rows)]


def _quartiles(test: Column, among: Flags) -> str:
    if among.sum() < FEWEST_FOR_QUARTILES:
        return "too few"
    decimals = min(test.decimals, 3 if np.abs(test.values[among]).mean() < 1 else 1)
    quartiles = np.quantile(test.values[among], [0.25, 0.5, 0.75], method="nearest")
    low, middle, high = (minus(f"{value:,.{decimals}f}") for value in quartiles)
    return f"{middle} ({low} to {high})"


def _cells(kinds: list[Flags], group: Flags) -> list[str]:
    """How many of a group are of each kind, where each patient is of one."""
    counts = round_counts([int((among & group).sum()) for among in kinds])
    shares = (count / sum(counts) for count in counts)
    return [
        f"{count:,} ({f'{share:.0%}' if share >= 0.01 else '<1%'})" if count else FEW
        for count, share in zip(counts, shares, strict=True)
    ]
