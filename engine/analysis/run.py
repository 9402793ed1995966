"""The whole analysis, in order."""

from collections.abc import Callable, Collection
from dataclasses import replace

from engine.analysis.checks import check_study, fit_notices, refuse_contradictions
from engine.analysis.fitting import (
    LEARNING_SEED,
    SIMPLE_POLICIES,
    HeldOut,
    count_repeats,
    fit_sample,
    is_sampled,
    priced,
    threshold_curve,
    validate,
)
from engine.analysis.implied_costs import implied_notices, opened
from engine.analysis.imputation import estimates, for_scoring, redrawn
from engine.analysis.refits import cohort_column, scenario_results, with_later_patients
from engine.analysis.results import Scorer, agreeing
from engine.analysis.review import revise
from engine.analysis.sampling import sample_of
from engine.analysis.verification import weighted
from engine.cohort.build import build_cohort
from engine.cohort.doubts import ABOUT_VALUES, questions_about
from engine.cohort.roles import date_questions, patient_id_column, prevalence_questions
from engine.learners.registry import COMPARISONS, LAYERED, METHODS
from engine.model.analysis import Analysis, Result
from engine.model.cohort import Cohort
from engine.model.messages import Notice, OpenQuestions, Progress, Question, no_progress, part_of
from engine.model.study import Review, Study
from engine.model.table import Table
from engine.model.version import VERSION
from engine.protocols.practice import practice_questions
from engine.validation.cross import one_thread_of_algebra
from engine.validation.floors import keeps_floors

EVALUATING = "Working out the figures and their intervals"
COMPARING = "Comparing the methods"


@one_thread_of_algebra()
def analyse(
    table: Table,
    study: Study,
    progress: Progress = no_progress,
    preview: Callable[[Analysis], None] | None = None,
    *,
    asks_prevalence: bool = False,
    methods: Collection[str] = METHODS,
) -> Analysis:
    """Learn protocols from a table of past patients, and validate them.

    `preview` is handed the analysis without its held-out figures, as soon as there is that much. Before that,
    OpenQuestions is raised with every doubt about the data that the study leaves open. With
    `asks_prevalence`, a table that looks like cases and controls is such a doubt; without, it gets a notice.
    `methods` are those that are validated; they must include the study's own and the comparisons.
    """
    study = opened(study)
    check_study(study)
    cohort = build_cohort(table, study, progress)
    of_design = prevalence_questions(table, study, cohort)
    doubts = of_design * asks_prevalence + date_questions(table, study)
    _ask_first(table, cohort, study, doubts, part_of(progress, 0, 1))
    cohort = weighted(cohort, LEARNING_SEED, part_of(progress, 0, 0))
    refuse_contradictions(cohort)
    extras = len(study.scenarios) * (study.folds + 1) + bool(study.date_column)
    fits = 1 + study.folds * (1 + count_repeats(cohort, study))
    one_fit = 0.95 / (fits + extras)
    validated = one_fit * fits

    analysis, scorer = _learned(table, cohort, study, methods, part_of(progress, 0, one_fit))
    study = analysis.study
    if of_design:
        analysis = replace(analysis, notices=(*analysis.notices, Notice("like_cases_and_controls", "warning")))
    if questions := _about_odd_values(analysis):
        raise OpenQuestions(questions)
    if study.folds or extras:
        # This also finds a fault in the review before the long part begins.
        first = revise(
            replace(analysis, finished=False), table, study.review, part_of(progress, one_fit, one_fit, COMPARING)
        )
        if preview:
            preview(first)
    analysis = with_later_patients(analysis, table, part_of(progress, one_fit, one_fit))
    if study.folds:
        held_out = validate(cohort, study, methods, part_of(progress, one_fit, validated), scorer.cohort)
        analysis = _validated(analysis, scorer, held_out, part_of(progress, validated, validated, EVALUATING))
    scenarios = scenario_results(analysis, part_of(progress, validated, 0.95))
    return revise(replace(analysis, scenarios=scenarios), table, study.review, part_of(progress, 0.97, 0.97, COMPARING))


def _ask_first(table: Table, cohort: Cohort, study: Study, questions: list[Question], progress: Progress) -> None:
    """Raise these and all other questions that need no protocol, with those that the run would come to next."""
    leaks = questions_about(notice for notice in cohort.notices if notice.code == "leak")
    questions, leaking = leaks + questions, {question.column for question in leaks}
    if practice := study.review.practice_column:
        questions += practice_questions(practice, cohort_column(table, practice.column, cohort), cohort.differential)
    if not questions:
        return
    notices = tuple(notice for notice in cohort.notices if notice.column not in leaking)
    if any(notice.code in ABOUT_VALUES for notice in notices):
        left_out = (test.name for test in cohort.tests if leaking & set(test.obtains))
        cohort = replace(cohort, notices=notices, not_offered=(*cohort.not_offered, *left_out))
        cohort = weighted(cohort, LEARNING_SEED, part_of(progress, 0, 0))
        questions += _about_odd_values(_learned(table, cohort, replace(study, folds=0), (), progress)[0])
    raise OpenQuestions(questions)


def _about_odd_values(analysis: Analysis) -> list[Question]:
    """None unless the protocol reads a test that has some. Then all, as the answers may lead it to another test."""
    odd, review = [notice for notice in analysis.cohort.notices if notice.code in ABOUT_VALUES], analysis.study.review
    by_layers = analysis.layering.protocol if analysis.layering and review.layer else None
    picked = analysis.results.get(review.pick) or analysis.results[analysis.study.method]
    protocol = review.edited or by_layers or picked.protocol
    assert protocol is not None
    read = {name for test in protocol.tests for name in protocol.measure(test).obtains}
    return questions_about(odd) if any(notice.column in read for notice in odd) else []


def check_choice(analysis: Analysis, review: Review) -> None:
    """Raise OpenQuestions if the review puts a protocol on show that reads values which may be slips."""
    earlier = analysis.study.review
    is_new = (review.pick, review.layer, review.edited) != (earlier.pick, earlier.layer, earlier.edited)
    if is_new and (questions := _about_odd_values(replace(analysis, study=replace(analysis.study, review=review)))):
        raise OpenQuestions(questions)


def _learned(
    table: Table, cohort: Cohort, study: Study, methods: Collection[str], progress: Progress
) -> tuple[Analysis, Scorer]:
    sample = sample_of(cohort, LEARNING_SEED, part_of(progress, 0, 0))
    study = priced(sample.copies, study, part_of(progress, 0, 0))
    # Without folds only the named method is a result, but the layer table is still wanted.
    names = methods if study.folds else (study.method, *LAYERED, *COMPARISONS)
    fitted = fit_sample(sample, replace(study, implied=()), names, progress)
    if not study.folds and study.method not in LAYERED:
        fitted.protocols.pop("layers", None)
    scoring = part_of(progress, 1, 1, EVALUATING)
    if is_sampled(cohort):
        imputed = tuple(map(for_scoring(cohort, study, scoring).columns.__getitem__, cohort.estimated))
    else:
        imputed = estimates(sample.copies[0], scoring)
    scorer = Scorer(cohort.with_results(imputed), study, redrawn(cohort, study.seed, scoring))
    layerings = [scorer.layering(layering, scoring) for layering in fitted.layerings]
    results: dict[int, Result] = {}  # several methods often give one protocol
    for name, protocol in fitted.protocols.items():
        results[id(protocol)] = results.get(id(protocol)) or scorer.result(name, protocol, scoring)
    ids = patient_id_column(table, study)
    analysis = Analysis(
        ids=ids and cohort_column(table, ids.name, cohort),
        study=study,
        cohort=cohort,
        file_name=table.name,
        sha256=table.sha256,
        reading=table.options,
        version=VERSION,
        methods=tuple(replace(results[id(protocol)], name=name) for name, protocol in fitted.protocols.items()),
        layering=layerings[0] if layerings else None,
        other_layering=layerings[1] if layerings else None,
        notices=(*implied_notices(study), *fit_notices(study)),
        imputed=imputed,
        redrawn=scorer.redrawn,
    )
    return _with_baseline(analysis), scorer


def _validated(analysis: Analysis, scorer: Scorer, held_out: HeldOut, progress: Progress) -> Analysis:
    study = analysis.study
    methods = agreeing(
        [scorer.validated(result, held_out[result.name], progress) for result in analysis.methods], study.method
    )
    layerings = (analysis.layering, analysis.other_layering)
    layering, other = (layers and scorer.validated_layering(layers, held_out, progress) for layers in layerings)
    analysis = replace(
        analysis,
        methods=tuple(scorer.with_endings(result) if result.name == study.method else result for result in methods),
        layering=layering,
        other_layering=other,
        threshold_curve=threshold_curve(held_out, study),
    )
    return _with_baseline(analysis)


def _with_baseline(analysis: Analysis) -> Analysis:
    """The cheapest simple policy, of those that keep the floors if any does."""
    simple = [analysis.results[name] for name in SIMPLE_POLICIES if name in analysis.results]
    safe = [result for result in simple if keeps_floors(analysis.study.floors, result.metrics)]
    return replace(analysis, baseline=min(safe or simple, key=lambda result: result.metrics.cost.value).name)
