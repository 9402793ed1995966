"""The recommended method fitted again: on earlier patients, or at other costs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.analysis.fitting import fit
from engine.analysis.validating import evaluator_of, held_out_paths
from engine.learners.fit import Fit
from engine.learners.registry import LAYERED
from engine.model.analysis import GroupMetrics, ScenarioResult
from engine.model.cohort import Cohort
from engine.model.messages import InputError, Progress, part_of
from engine.model.metrics import Paths
from engine.model.study import Scenario, Study
from engine.model.table import Column, Table
from engine.scoring.pricing import follow

EARLIER_SHARE = 0.7


def cohort_column(table: Table, name: str, cohort: Cohort) -> Column:
    """Any column of the table, for the cohort's patients."""
    return table.column(name).take(np.searchsorted(table.rows, cohort.rows))


def later_patients(table: Table, cohort: Cohort, study: Study, progress: Progress) -> GroupMetrics:
    dates = cohort_column(table, study.date_column, cohort)
    known = dates.values[~np.isnan(dates.values)]
    if dates.kind not in ("date", "number") or len(np.unique(known)) < 2:
        raise InputError(f"“{dates.name}” must hold dates, or numbers such as years, and more than one of them.")
    last = min(np.quantile(known, EARLIER_SHARE, method="lower"), np.unique(known)[-2])
    is_earlier, is_later = dates.values <= last, dates.values > last
    if cohort.person is not None:
        is_later &= ~np.isin(cohort.person, cohort.person[is_earlier])
    earlier, later = cohort.take(np.flatnonzero(is_earlier)), cohort.take(np.flatnonzero(is_later))
    if not 2 <= earlier.positives <= len(earlier) - 2 or not len(later):
        raise InputError(
            f"Split by “{dates.name}”, the {len(earlier):,} earlier patients hold {earlier.positives:,} positives and "
            f"{len(later):,} later patients remain. That is too few; choose another column, or none."
        )
    protocol = fit(earlier, study, [study.method], part_of(progress, 0, 1, "Learning from the earlier patients"))
    metrics = evaluator_of(later, study).metrics(follow(protocol.protocols[study.method], later))
    return GroupMetrics(f"Later by {dates.name}, learned from the first {len(earlier):,}", metrics)


def refit(cohort: Cohort, study: Study, progress: Progress, also: Sequence[str] = ()) -> tuple[Fit, Paths | None]:
    """The study's method and any others fitted on all patients, and that method's held-out paths."""
    first = 1 / (1 + study.folds)
    fitted = fit(cohort, study, [study.method, *also], part_of(progress, 0, first))
    return fitted, held_out_paths(cohort, study, [study.method], part_of(progress, first, 1)).get(study.method)


def scenario_results(cohort: Cohort, study: Study, progress: Progress) -> tuple[ScenarioResult, ...]:
    count = len(study.scenarios)
    return tuple(
        _scenario(scenario, cohort, study, part_of(progress, i / count, (i + 1) / count, f"Scenario “{scenario.name}”"))
        for i, scenario in enumerate(study.scenarios)
    )


def _scenario(scenario: Scenario, cohort: Cohort, study: Study, progress: Progress) -> ScenarioResult:
    study = replace(study, costs=scenario.costs)
    fitted, held_out = refit(cohort, study, progress, also=LAYERED)
    protocol = fitted.protocols[study.method]
    metrics = evaluator_of(cohort, study).metrics(held_out or follow(protocol, cohort))
    chosen = fitted.layerings[0].chosen if fitted.layerings else None
    return ScenarioResult(scenario.name, scenario.costs, chosen, protocol.tests, metrics)
