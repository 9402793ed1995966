"""What the report says of the patients, beyond the protocol's figures."""

import numpy as np

from engine.analysis.evidence import lacking_results
from engine.analysis.refits import cohort_column
from engine.analysis.validating import evaluator_of
from engine.cohort.roles import visit_dates
from engine.model.analysis import Analysis, GroupMetrics
from engine.model.cohort import FEWEST_SHOWN
from engine.model.metrics import Allowance
from engine.model.table import Column, Table
from engine.scoring.pricing import select


def outcomes(analysis: Analysis, table: Table) -> Column | None:
    """Each patient's outcome, if several values count as positive."""
    column = cohort_column(table, analysis.study.outcome, analysis.cohort)
    return (
        column
        if analysis.differential.is_two_sided and len(np.unique(column.values[analysis.cohort.positive])) > 1
        else None
    )


def period(analysis: Analysis, table: Table) -> tuple[str, ...]:
    """The first and last month, or year. The few earliest and latest patients are passed over, so that none shows."""
    if len(columns := visit_dates(table, analysis.study)) != 1:
        return ()
    dates = cohort_column(table, columns[0].name, analysis.cohort)
    known = np.sort(dates.values[~np.isnan(dates.values)])
    if len(known) < 2 * FEWEST_SHOWN:
        return ()
    ends = known[[FEWEST_SHOWN - 1, -FEWEST_SHOWN]]
    if dates.kind == "date":
        return tuple(dates.label(end)[: len("yyyy-mm")] for end in ends)
    are_years = not dates.decimals and ends[0] >= 1900 and ends[1] <= 2200
    return tuple(map(dates.label, ends)) if are_years else ()


def without_estimates(analysis: Analysis) -> GroupMetrics | None:
    """The figures of the patients who had every test that the protocol orders for them, if some did not."""
    cohort, result = analysis.cohort, analysis.recommended
    paths = analysis.paths(result)
    lacking = lacking_results(paths, cohort, cohort.estimated)
    if min(lacking.sum(), (~lacking).sum()) < FEWEST_SHOWN:  # or a few would show by subtraction
        return None
    evaluator = evaluator_of(cohort, analysis.study).among(~lacking)
    metrics = evaluator.metrics(select(paths, ~lacking), Allowance(analysis.allowance(result).optimism))
    return GroupMetrics("Those who needed no estimate", metrics)
