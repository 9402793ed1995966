"""Refusals and notices about a study's settings and its findings."""

import math
from dataclasses import replace

from engine.learners.layers import penalty_widens
from engine.learners.registry import CHOICES, LAYERED, METHODS
from engine.model.analysis import Analysis
from engine.model.messages import InputError, Notice, Value
from engine.model.study import OPTIONS, Review, Study
from engine.validation.floors import (
    MANY_ESTIMATED,
    FloorCheck,
    keeps_floors,
    recommended_floors,
    refuse_impossible,
)


def check_study(study: Study) -> None:
    """Refuse a study whose choices are impossible, or do not go together."""
    costs = study.verdict_costs
    _check_diagnoses(study)
    if study.implied and study.floors.min_sensitivity is None:
        raise InputError("Give both costs of mistakes, or the least sensitivity in their place.", "--min-sensitivity")
    costs.check()
    refuse_impossible(study.floors)
    check_review(study.review)
    if study.method not in CHOICES:
        raise InputError(f"There is no method “{study.method}”. Choose from: {', '.join(CHOICES)}.")
    needs_referral = METHODS[study.method].needs_referral
    for scenario in study.scenarios:
        if faults := scenario.costs.faults():
            raise InputError(f"Scenario “{scenario.name}”: {' '.join(faults.values())}")
        if needs_referral and not scenario.costs.may_refer:
            raise InputError(f"Scenario “{scenario.name}”: the layer method needs referral costs low enough to pay.")
    if needs_referral and not costs.may_refer:
        reason = why_no_referral(costs.prices_referral, study.cost_matrix is not None)
        raise InputError(f"The layer method cannot be used. {reason} Or choose another method.")
    if not METHODS[study.method].suits(costs):
        raise InputError("With more than two diagnoses, choose threshold moving or the layer method.", "--method")
    for option in OPTIONS.values():
        option.check(study)
    if study.folds == 1:
        raise InputError(
            "One fold leaves nobody to learn from. Use 2 folds or more, or 0 for no validation.", "--folds"
        )
    for test, cuts in study.cuts.items():
        if not all(map(math.isfinite, cuts)):
            raise InputError(f"The bands of “{test}” must be cut at ordinary numbers.")


def _check_diagnoses(study: Study) -> None:
    """Refuse what needs a cost matrix if there is none, and what a cost matrix replaces or cannot serve."""
    floors = study.floors
    if study.cost_matrix is None:
        if study.normal or floors.min_sensitivity_of or study.never_exclude_if:
            raise InputError(
                "A normal diagnosis, or a floor or red flag for one, needs a cost matrix.", "--cost-matrix"
            )
        return
    if study.positive or study.costs or study.scenarios:
        raise InputError("A cost matrix replaces the positive outcomes, the six costs and scenarios. Leave those out.")
    for name, _ in floors.min_sensitivity_of:
        study.differential.diagnosis_named(name, "--min-sensitivity-of")
    against_normal = {
        "A floor on sensitivity": floors.min_sensitivity,
        "A floor on specificity": floors.min_specificity,
        "A floor on NPV": floors.min_npv,
        "A stated prevalence": study.review.prevalence,
        "A direction": set(study.directions.values()) - {"any"} or None,
    }
    for what, given in against_normal.items():
        if given is not None and not study.differential.has_normal:
            raise InputError(f"{what} sets illness against health. Name the normal diagnosis, or drop it.", "--normal")


def check_review(review: Review) -> None:
    if review.prevalence is not None and not 0 < review.prevalence < 1:
        raise InputError(f"The prevalence is {review.prevalence:g}. It must lie between 0 and 1, such as 0.1 for 10%.")
    if review.practice_column and not review.practice_column.column:
        raise InputError("Name the column that holds today's decisions.", "--practice-column")
    if review.practice_form and review.practice_column:
        raise InputError("Describe current practice by its steps or by a column of decisions, not by both.")


def why_no_referral(has_costs: bool, has_matrix: bool = False) -> str:
    if has_matrix and not has_costs:
        return "It needs a row “refer” in the cost matrix."
    if not has_costs:
        return "It needs the two costs of a referral; a quarter of the matching mistake is a usual start."
    return "At these costs a referral is never cheaper than deciding; lower the referral costs."


def fit_notices(study: Study) -> tuple[Notice, ...]:
    costs = study.verdict_costs
    if not costs.may_refer:
        code = "layers_left_out" if study.cost_matrix is None else "nobody_deferred"
        return (Notice(code, "info", {"has_costs": costs.prices_referral}),)
    if (losses := costs.two_sided and costs.two_sided.losses) and not penalty_widens(losses):
        return (Notice("penalty_conditions", "warning" if study.method in LAYERED else "info"),)
    return ()


def floor_notices(analysis: Analysis) -> tuple[Notice, ...]:
    floors = analysis.study.floors
    checks = recommended_floors(analysis)
    notices = [notice for check in checks for notice in _about_floor(check)]
    if not all(check.kept for check in checks):
        keeping = [r.name for r in analysis.results.values() if keeps_floors(floors, analysis.metrics(r))]
        notices.append(Notice("floor_alternatives" if keeping else "nothing_qualifies", "warning"))
    return tuple(notices)


def _about_floor(check: FloorCheck) -> list[Notice]:
    if check.found is None:
        return []
    values: dict[str, Value] = {
        "floor": check.floor,
        "limit": float(check.limit),
        "found": float(check.found.value),
        "held_out": check.held_out,
        "is_blind": check.is_blind,
        "is_estimated": check.estimated >= MANY_ESTIMATED or replace(check, estimated=0).shown,
        "cases": int(check.cases),
        "needed": check.needed or 0,
    }
    values |= {"diagnosis": check.diagnosis} if check.diagnosis else {}
    if not check.kept:
        return [Notice("floor_broken", "warning", values)]
    doubts = {"floor_not_shown": not check.shown, "floor_by_referring": check.by_referring}
    return [Notice(code, "warning", values) for code, applies in doubts.items() if applies]
