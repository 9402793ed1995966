"""The recommended method fitted again: on earlier patients, or at other costs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.analysis.fitting import fit, validate
from engine.analysis.imputation import estimates, redrawn, typical
from engine.analysis.results import Scorer
from engine.cohort.roles import visit_dates
from engine.learners.fit import Fit
from engine.learners.registry import LAYERED
from engine.model.analysis import Analysis, GroupMetrics, Result, ScenarioResult, Trial
from engine.model.arrays import Flags
from engine.model.cohort import Cohort
from engine.model.costs import CostMatrix, Costs, VerdictCosts
from engine.model.messages import InputError, Notice, Progress, part_of
from engine.model.study import LayerOptions, Scenario, Study
from engine.model.table import Column, Table

EARLIER_SHARE = 0.7


def cohort_column(table: Table, name: str, cohort: Cohort) -> Column:
    """Any column of the table, for the cohort's patients."""
    return table.column(name).take(np.searchsorted(table.rows, cohort.rows))


def with_later_patients(analysis: Analysis, table: Table, progress: Progress) -> Analysis:
    """The analysis with its method learned on the earlier patients and scored on the rest, if the table has dates.

    Dates that cannot part the patients are an error only if the study names their column.
    """
    cohort, study = analysis.cohort, analysis.study
    if not (study.folds or study.date_column) or not (columns := visit_dates(table, study)):
        return analysis
    dates = cohort_column(table, columns[0].name, cohort)
    try:
        is_earlier, is_later = _split_by_date(dates, cohort)
    except InputError:
        if study.date_column:
            raise
        return replace(analysis, notices=(*analysis.notices, Notice("dates_unused", "info", column=dates.name)))
    earlier, later = cohort.take(np.flatnonzero(is_earlier)), cohort.take(np.flatnonzero(is_later))
    learning, scoring = part_of(progress, 0, 1, "Learning from the earlier patients"), part_of(progress, 1, 1)
    protocol = fit(earlier, study, [study.method], learning).protocols[study.method]
    # The later patients' blanks are estimated from their own results alone.
    trial = Trial(protocol, is_later, estimates(typical(later, study.seed, scoring)))
    scorer = Scorer(later.with_results(trial.imputed), study, redrawn(later, study.seed, scoring))
    found = scorer.result(study.method, protocol, staged=False)
    label = f"Later by {dates.name}, learned from the first {len(earlier):,}"
    return replace(analysis, later=GroupMetrics(label, found.training), trial=trial)


def _split_by_date(dates: Column, cohort: Cohort) -> tuple[Flags, Flags]:
    known = dates.values[~np.isnan(dates.values)]
    if dates.kind not in ("date", "number") or len(np.unique(known)) < 2:
        raise InputError(f"“{dates.name}” must hold dates, or numbers such as years, and more than one of them.")
    last = min(np.quantile(known, EARLIER_SHARE, method="lower"), np.unique(known)[-2])
    is_earlier, is_later = dates.values <= last, dates.values > last
    if cohort.person is not None:
        is_later &= ~np.isin(cohort.person, cohort.person[is_earlier])
    fewest, diagnosis = min(zip(cohort.totals(is_earlier), cohort.differential.diagnoses, strict=True))
    if fewest < 2 or not is_later.any():
        raise InputError(
            f"Split by “{dates.name}”, {fewest:,.0f} of the {is_earlier.sum():,} earlier patients are "
            f"“{diagnosis}”, and {is_later.sum():,} later patients remain. That is too few;"
            " choose another column, or none."
        )
    return is_earlier, is_later


def _at_costs(study: Study, costs: VerdictCosts) -> Study:
    if isinstance(costs, CostMatrix):
        return replace(study, cost_matrix=costs)
    assert isinstance(costs, Costs)
    return replace(study, costs=costs, implied=())


def refit(
    analysis: Analysis, costs: VerdictCosts, scorer: Scorer, progress: Progress, also: Sequence[str] = ()
) -> tuple[Fit, Result]:
    """The study's method and any others fitted at these costs, and that method's figures at the scorer's."""
    cohort, study = analysis.cohort, _at_costs(analysis.study, costs)
    first, method = 1 / (1 + study.folds), study.method
    fitted = fit(cohort, study, [method, *also], part_of(progress, 0, first))
    folds = validate(cohort, study, [method], part_of(progress, first, 1)).get(method)
    return fitted, scorer.validated(scorer.result(method, fitted.protocols[method], staged=False), folds)


def refit_layers(analysis: Analysis, costs: VerdictCosts, options: LayerOptions, progress: Progress) -> Analysis:
    """The analysis with its layer method learned again at these costs and options, on the training patients.

    Only the layers of what it gives may be read: its other results are still those of the earlier costs.
    """
    review = replace(analysis.study.review, layer=None)
    study = replace(_at_costs(analysis.study, costs), layer_options=options, review=review)
    scorer = replace(Scorer.of(analysis), study=study)
    learned = fit(analysis.cohort, study, LAYERED, progress).layerings if costs.may_refer else ()
    layering, other = [scorer.layering(each, progress) for each in learned] or (None, None)
    return replace(analysis, study=study, layering=layering, other_layering=other)


def scenario_results(analysis: Analysis, progress: Progress) -> tuple[ScenarioResult, ...]:
    """The study's method, learned and validated anew at the costs of each scenario."""
    count = len(analysis.study.scenarios)
    return tuple(
        _scenario(scenario, analysis, part_of(progress, i / count, (i + 1) / count, f"Scenario “{scenario.name}”"))
        for i, scenario in enumerate(analysis.study.scenarios)
    )


def _scenario(scenario: Scenario, analysis: Analysis, progress: Progress) -> ScenarioResult:
    scorer = replace(Scorer.of(analysis), study=replace(analysis.study, costs=scenario.costs))
    fitted, result = refit(analysis, scenario.costs, scorer, progress, also=LAYERED)
    chosen = fitted.layerings[0].chosen if fitted.layerings else None
    return ScenarioResult(scenario.name, scenario.costs, chosen, fitted.protocols[result.name].tests, result.metrics)
