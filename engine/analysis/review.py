"""Bringing a finished analysis up to date with choices that need no new fit."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TypeVar

import numpy as np

from engine.analysis.checks import check_review, floor_notices, rule_notices
from engine.analysis.evidence import estimated_share, evidence_notices, lacking_results
from engine.analysis.fitting import evaluator_of
from engine.analysis.kept import edited_result, refuse_unpriced_referral, version_result
from engine.analysis.other_patients import (
    compare_later,
    edit_on_later,
    external_validation,
    outcomes,
    period,
    subgroups,
    without_estimates,
)
from engine.analysis.refits import cohort_column
from engine.analysis.results import Scorer
from engine.model.analysis import Analysis, GroupMetrics, Layering, Result, Reviewed, Stage, Year
from engine.model.arrays import Flags
from engine.model.costs import REFER
from engine.model.messages import InputError, Notice, Progress, no_progress, watched
from engine.model.metrics import Allowance, Difference, Metrics, Paths
from engine.model.protocol import Origin, Protocol
from engine.model.study import Label, Review
from engine.model.table import YES_NO, Measure, Table, matching
from engine.protocols.assembly import cut_short, obey
from engine.protocols.limits import with_limits
from engine.protocols.practice import practice_protocol, recorded_paths
from engine.scoring.pricing import follow, select, stopped_after
from engine.validation.evaluator import Evaluator

# Putting the ward's words on the tests of a finished analysis.

Described = TypeVar("Described", bound=Measure)
Holder = TypeVar("Holder", Result, Layering)


def labelled(analysis: Analysis, table: Table, labels: Mapping[str, Label]) -> Analysis:
    """The analysis with these labels on the tests of all its protocols.

    A label that was taken away gives way to what was read from the table.
    """
    read = {column.name: column for column in table.columns}

    def named(measure: Described) -> Described:
        labelled = matching(measure.name, labels)
        label, column = labels[labelled] if labelled else Label(), read.get(measure.name)
        is_yes_no = measure.kind == "number" and measure.value_names[:2] == YES_NO
        return replace(
            measure,
            caption=label.caption.strip(),
            unit=label.unit.strip() or (column.unit if column else ""),
            value_names=(*(YES_NO if is_yes_no else ()), *label.value_names),
            code=label.code.strip(),
        )

    def renamed(protocol: Protocol) -> Protocol:
        measures = tuple(map(named, protocol.measures))
        return protocol if measures == protocol.measures else replace(protocol, measures=measures)

    def holding(holder: Holder) -> Holder:
        if isinstance(holder, Result) and holder.origin is Origin.VERSION:
            return holder  # it keeps the words in which it was approved
        protocol = holder.protocol and renamed(holder.protocol)
        return holder if protocol is None or protocol is holder.protocol else replace(holder, protocol=protocol)

    cohort = analysis.cohort
    if any(named(test.measure) != test.measure for test in cohort.tests):
        cohort = replace(cohort, tests=tuple(map(named, cohort.tests)))
    return replace(
        analysis,
        cohort=cohort,
        methods=tuple(map(holding, analysis.methods)),
        layering=analysis.layering and holding(analysis.layering),
        other_layering=analysis.other_layering and holding(analysis.other_layering),
        reviewed=replace(analysis.reviewed, results=tuple(map(holding, analysis.reviewed.results))),
    )


def revise(analysis: Analysis, table: Table, review: Review, progress: Progress = no_progress) -> Analysis:
    """The analysis under another review, re-scored and reworded. `table` is the one that it was made from."""
    check_review(review)
    if review.prevalence != analysis.study.review.prevalence:
        raise InputError("Another prevalence gives another protocol. Run the analysis again.", "--prevalence")
    analysis = replace(analysis, study=replace(analysis.study, review=review), reviewed=Reviewed())
    # A unit of hours changes how cells are read, and so the identifier by which a version finds its twin.
    analysis = _with_pick(labelled(analysis, table, review.labels))
    added = (*_chosen(analysis), _current_practice(analysis, table))
    analysis = replace(analysis, reviewed=Reviewed(tuple(found for found in added if found)))
    analysis = labelled(analysis, table, review.labels)
    evaluator, recommended = evaluator_of(analysis.cohort, analysis.study), analysis.recommended
    others = [other for other in analysis.results.values() if other is not recommended]
    year = _year(analysis, review.prevalence) if review.prevalence else None
    shown = (recommended.name, analysis.comparator.name)
    external, external_notices = external_validation(analysis) if review.external else (None, ())
    unweighted = replace(evaluator, weight=None)
    reviewed = replace(
        analysis.reviewed,
        compared=_compared(analysis),
        differences={other.name: _difference(analysis, other, other.among) for other in watched(others, progress)},
        reweighted=tuple(GroupMetrics(name, year.metrics[name]) for name in shown) if year else (),
        year=year,
        unweighted=None if evaluator.weight is None else unweighted.metrics(*_evidence(analysis, recommended)),
        subgroups=subgroups(analysis, table) if review.subgroup else (),
        external=external,
        recorded=without_estimates(analysis),
        outcomes=outcomes(analysis, table),
        period=period(analysis, table),
        with_results=_with_results(analysis),
        estimated_share=estimated_share(analysis),
        edit_on_later=edit_on_later(analysis),
        notices=external_notices,  # the floors read them
    )
    analysis = replace(analysis, reviewed=reviewed, later=compare_later(analysis))
    notices = (
        *floor_notices(analysis),
        *rule_notices(analysis),
        *_undecided_notices(analysis),
        *evidence_notices(analysis, progress),
        *external_notices,
    )
    return replace(analysis, reviewed=replace(reviewed, notices=notices))


def _evidence(analysis: Analysis, result: Result, among: Flags | None = None) -> tuple[Paths, Allowance]:
    paths = analysis.paths(result)
    return paths if among is None else select(paths, among), analysis.allowance(result)


def _evaluator(analysis: Analysis, among: Flags | None, prevalence: float | None = None) -> Evaluator:
    evaluator = evaluator_of(analysis.cohort, analysis.study)
    evaluator = replace(evaluator, prevalence=prevalence or evaluator.prevalence)
    return evaluator if among is None else evaluator.among(among)


def _compared(analysis: Analysis) -> Metrics | None:
    """The recommendation's figures on the patients for whom the comparator has a decision, if that is not all."""
    if (among := analysis.comparator.among) is None:
        return None
    return _evaluator(analysis, among).metrics(*_evidence(analysis, analysis.recommended, among))


def _difference(analysis: Analysis, other: Result, among: Flags | None, prevalence: float | None = None) -> Difference:
    (paths, ours), (other_paths, theirs) = (_evidence(analysis, side, among) for side in (analysis.recommended, other))
    return _evaluator(analysis, among, prevalence).difference(paths, other_paths, (ours, theirs))


def _with_results(analysis: Analysis) -> Difference | None:
    """Against today's rule, without the patients whom it decides for want of a result; None if it has none such."""
    practice, cohort = analysis.results.get("current_practice"), analysis.completed
    if practice is None or not (lacking := lacking_results(practice.paths, cohort, cohort.columns)).any():
        return None
    if lacking.all():  # nobody is left to show a saving
        return _difference(analysis, analysis.recommended, None)
    return _difference(analysis, practice, ~lacking)


def _year(analysis: Analysis, prevalence: float) -> Year:
    metrics, comparator = {}, analysis.comparator
    for name, result in analysis.results.items():
        among = comparator.among if result is analysis.recommended else result.among
        metrics[name] = _evaluator(analysis, among, prevalence).metrics(*_evidence(analysis, result, among))
    return Year(metrics, _difference(analysis, comparator, comparator.among, prevalence))


def _with_pick(analysis: Analysis) -> Analysis:
    """A run works out the risks at the endings only for the study's own method."""
    if not (pick := analysis.study.review.pick):
        return analysis
    if pick not in analysis.results:
        raise InputError(f"This analysis has no protocol “{pick}”. It takes a run with validation.")
    scorer = Scorer.of(analysis)
    methods = (
        scorer.with_endings(result) if result.name == pick and not result.endings else result
        for result in analysis.methods
    )
    return replace(analysis, methods=tuple(methods))


def _chosen(analysis: Analysis) -> Iterator[Result]:
    """What the user put in the place of the recommendation, each in the place of the one before."""
    review = analysis.study.review
    parent = analysis.results[review.pick or analysis.study.method]
    if layer := _picked_layer(analysis):
        yield (parent := layer)
    learned = [parent, *analysis.methods]
    if review.version:
        yield (parent := version_result(review.version_named(review.version), analysis, learned))
    if review.edited:
        yield edited_result(review.edited, analysis, parent, learned)


def _picked_layer(analysis: Analysis) -> Result | None:
    layer, layering = analysis.study.review.layer, analysis.layering
    if layer is None:
        return None
    if layering is None or not 1 <= layer <= len(layering.layers):
        raise InputError(f"There is no layer {layer}: the layer method has {len(layering.layers) if layering else 0}.")
    scorer, protocol = Scorer.of(analysis), obey(cut_short(layering.protocol, layer, analysis.cohort), analysis.cohort)
    picked = scorer.result(Origin.PICKED_LAYER, with_limits(protocol, analysis.completed))
    if layering.held_out_paths is None:
        return picked
    paths = stopped_after(layering.held_out_paths, layer)
    allowance = replace(picked.allowance, optimism=layering.stages[layer - 1].allowance.optimism)
    held_out = scorer.held_out(picked.paths, paths, allowance)
    stages = (*layering.stages[: len(picked.stages) - 1], Stage(picked.training, held_out, allowance))
    picked = replace(picked, held_out_paths=paths, held_out=held_out, allowance=allowance)
    return scorer.with_endings(replace(picked, stages=stages if picked.stages else ()))


def _current_practice(analysis: Analysis, table: Table) -> Result | None:
    """Nothing in it is learned, so its figures count as held out. A rule reads the same estimates as the protocol."""
    review, cohort = analysis.study.review, analysis.cohort
    if review.practice_form:
        protocol = practice_protocol(review.practice_form, cohort, analysis.study.derived)
        refers = (follow(protocol, analysis.completed).verdict == REFER).any()
        refuse_unpriced_referral(bool(refers), "Current practice", analysis)
        result = Scorer.of(analysis).result("current_practice", protocol, staged=False)
    elif review.practice_column:
        decisions = cohort_column(table, review.practice_column.column, cohort)
        paths, recorded = recorded_paths(review.practice_column, decisions, cohort)
        among, decided = None if recorded.all() else recorded, select(paths, recorded)
        if len(np.unique(cohort.diagnosis[recorded])) < 2:
            raise InputError(f"“{decisions.name}” records decisions for patients of one outcome only. Choose another.")
        refuse_unpriced_referral(bool((decided.verdict == REFER).any()), "Current practice", analysis)
        result = Result("current_practice", None, paths, _evaluator(analysis, among).metrics(decided), among=among)
    else:
        return None
    validated = analysis.results[analysis.study.method].held_out is not None
    return replace(result, held_out_paths=result.paths, held_out=result.training) if validated else result


def _undecided_notices(analysis: Analysis) -> tuple[Notice, ...]:
    practice, among = analysis.study.review.practice_column, analysis.comparator.among
    if not practice or among is None:
        return ()
    return (Notice("no_decision", "info", column=practice.column, count=int((~among).sum())),)
