"""The whole analysis, in order."""

from collections.abc import Callable
from dataclasses import replace

from engine.analysis.checks import check_study, fit_notices
from engine.analysis.conflicts import refuse_contradictions
from engine.analysis.fitting import fit
from engine.analysis.refits import cohort_column, later_patients, scenario_results
from engine.analysis.review import revise
from engine.analysis.validating import (
    HeldOut,
    evaluator_of,
    held_out_paths,
    results,
    threshold_curve,
    validated_layering,
)
from engine.cohort.build import build_cohort
from engine.cohort.roles import patient_id_column
from engine.learners.fit import Fit
from engine.learners.registry import COMPARISONS, LAYERED, METHODS
from engine.model.analysis import Analysis
from engine.model.cohort import Cohort
from engine.model.messages import Progress, no_progress, part_of
from engine.model.study import Study
from engine.model.table import Table
from engine.model.version import VERSION
from engine.validation.cross import one_thread_of_algebra

EVALUATING = "Working out the figures and their intervals"


@one_thread_of_algebra()
def analyse(
    table: Table, study: Study, progress: Progress = no_progress, preview: Callable[[Analysis], None] | None = None
) -> Analysis:
    """Learn protocols from a table of past patients, and validate them.

    `preview` is handed the analysis without its held-out figures, as soon as there is that much.
    """
    check_study(study)
    progress("Preparing the patients", 0.0)
    cohort = build_cohort(table, study)
    refuse_contradictions(cohort)
    extras = len(study.scenarios) * (study.folds + 1) + bool(study.date_column)
    one_fit = 0.95 / (1 + study.folds + extras)
    validated = one_fit * (1 + study.folds)

    # Without folds only the named method is a result, but the layer table is still wanted.
    fitted = fit(
        cohort, study, METHODS if study.folds else (study.method, *LAYERED, *COMPARISONS), part_of(progress, 0, one_fit)
    )
    if not study.folds and study.method not in LAYERED:
        fitted.protocols.pop("layers", None)
    analysis = _evaluated(table, cohort, study, fitted, {}, part_of(progress, one_fit, one_fit, EVALUATING))
    if study.folds or extras:
        # This also finds a fault in the review before the long part begins.
        first = revise(replace(analysis, finished=False), table, study.review)
        if preview:
            preview(first)
    later = later_patients(table, cohort, study, part_of(progress, one_fit, one_fit)) if study.date_column else None
    if study.folds:
        held_out = held_out_paths(cohort, study, METHODS, part_of(progress, one_fit, validated))
        analysis = _evaluated(
            table, cohort, study, fitted, held_out, part_of(progress, validated, validated, EVALUATING)
        )
    scenarios = scenario_results(cohort, study, part_of(progress, validated, 0.95))
    progress("Comparing the methods", 0.97)
    return revise(replace(analysis, later=later, scenarios=scenarios), table, study.review)


def _evaluated(
    table: Table, cohort: Cohort, study: Study, fitted: Fit, held_out: HeldOut, progress: Progress
) -> Analysis:
    layerings = [validated_layering(layering, cohort, study, held_out, progress) for layering in fitted.layerings]
    ids = patient_id_column(table, study)
    return Analysis(
        ids=ids and cohort_column(table, ids.name, cohort),
        study=study,
        cohort=cohort,
        file_name=table.name,
        sha256=table.sha256,
        reading=table.options,
        version=VERSION,
        methods=results(fitted, cohort, study, held_out, progress),
        layering=layerings[0] if layerings else None,
        other_layering=layerings[1] if layerings else None,
        threshold_curve=threshold_curve(held_out, evaluator_of(cohort, study)),
        notices=fit_notices(study),
    )
