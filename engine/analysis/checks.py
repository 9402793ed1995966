"""Refusals and notices about a study's settings, its clinical rules and its findings."""

import math
from dataclasses import replace

import numpy as np

from engine.expressions.formula import truth
from engine.learners.layers import penalty_widens
from engine.learners.registry import CHOICES, LAYERED, METHODS
from engine.model.analysis import Analysis
from engine.model.arrays import Flags
from engine.model.cohort import Cohort
from engine.model.costs import RULE_OUT
from engine.model.messages import InputError, Notice, Value
from engine.model.protocol import Condition, Protocol, Safeguards
from engine.model.study import OPTIONS, Floors, Review, Study
from engine.protocols.assembly import obey
from engine.protocols.directions import broken_directions, broken_trends
from engine.validation.floors import (
    MANY_ESTIMATED,
    FloorCheck,
    keeps_floors,
    recommended_floors,
    refuse_impossible,
)

# The settings and the findings.

MOST_RED_FLAGS = 100  # each is checked on every path and has its own test cases, and no ward could work more


def check_study(study: Study) -> None:
    """Refuse a study whose choices are impossible, or do not go together."""
    costs = study.verdict_costs
    _check_diagnoses(study)
    if study.implied and study.floors.min_sensitivity is None:
        raise InputError("Give both costs of mistakes, or the least sensitivity in their place.", "--min-sensitivity")
    costs.check()
    refuse_impossible(study.floors)
    check_review(study.review)
    if (flags := len(study.rule_in_if) + len(study.never_rule_out_if) + len(study.never_exclude_if)) > MOST_RED_FLAGS:
        raise InputError(
            f"There are {flags:,} red flags, and the limit is {MOST_RED_FLAGS}. Keep those that matter most."
        )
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
    """Refuse a review whose choices are impossible, or do not go together."""
    if review.prevalence is not None and not 0 < review.prevalence < 1:
        raise InputError(f"The prevalence is {review.prevalence:g}. It must lie between 0 and 1, such as 0.1 for 10%.")
    if review.practice_column and not review.practice_column.column:
        raise InputError("Name the column that holds today's decisions.", "--practice-column")
    if review.practice_form and review.practice_column:
        raise InputError("Describe current practice by its steps or by a column of decisions, not by both.")


def why_no_referral(has_costs: bool, has_matrix: bool = False) -> str:
    """The sentence that says why nobody can be referred, and how to allow it."""
    if has_matrix and not has_costs:
        return "It needs a row “refer” in the cost matrix."
    if not has_costs:
        return "It needs the two costs of a referral; a quarter of the matching mistake is a usual start."
    return "At these costs a referral is never cheaper than deciding; lower the referral costs."


def fit_notices(study: Study) -> tuple[Notice, ...]:
    """What the study's costs mean for the layer method: that it is left out, or that its penalty cannot widen."""
    costs = study.verdict_costs
    if not costs.may_refer:
        code = "layers_left_out" if study.cost_matrix is None else "nobody_deferred"
        return (Notice(code, "info", {"has_costs": costs.prices_referral}),)
    if (losses := costs.two_sided and costs.two_sided.losses) and not penalty_widens(losses):
        return (Notice("penalty_conditions", "warning" if study.method in LAYERED else "info"),)
    return ()


def floor_notices(analysis: Analysis) -> tuple[Notice, ...]:
    """Notices of how the protocol on show meets its floors and, if it breaks one, whether another keeps them."""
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
        "held_out": check.held_out,
        "is_blind": check.is_blind,
        "is_estimated": check.estimated >= MANY_ESTIMATED or replace(check, estimated=0).shown,
        "needed": check.needed or 0,
    }
    values |= {} if check.is_pooled else {"found": float(check.found.value), "cases": int(check.cases)}
    values |= {"diagnosis": check.diagnosis} if check.diagnosis else {}
    if not check.kept:
        return [Notice("floor_broken", "warning", values)]
    doubts = {"floor_not_shown": not check.shown, "floor_by_referring": check.by_referring}
    return [Notice(code, "warning", values) for code, applies in doubts.items() if applies]


# Clinical rules that contradict each other, a safety floor, or the protocol.


def _clearing(cohort: Cohort, guards: Safeguards | None = None) -> Protocol:
    """The protocol that gives the first verdict to everyone whom these safeguards, or the cohort's, let pass."""
    return obey(Protocol("", (), (), cohort.differential.verdicts[RULE_OUT]), cohort, guards)


def refuse_contradictions(cohort: Cohort) -> None:
    """Refuse a red flag that a worse result would lift, against a test's direction.

    One flag may take over where another ends, so a flag is to blame only if all together break a direction.
    """
    guards = cohort.safeguards
    flags = Safeguards(guards.rule_in_if, guards.never_rule_out_if, never_exclude_if=guards.never_exclude_if)
    together = broken_directions(_clearing(cohort, flags), cohort)
    for flag in guards.red_flags if together else ():
        alone = broken_directions(_clearing(cohort, Safeguards(rule_in_if=(flag,))), cohort)
        for test in (test for test in alone if test in together):
            raise InputError(
                f"The red flag “{flag.text}” contradicts the direction of “{test}”: a worse result could lift the "
                "flag. Change the flag, or the direction."
            )


def _floor_conflicts(cohort: Cohort, floors: Floors) -> list[Notice]:
    """Floors that no protocol can keep under the red flags and the required tests."""
    cohort, guards, notices = cohort.at_prevalence(), cohort.safeguards, []
    weight = np.ones(len(cohort)) if cohort.weight is None else cohort.weight
    negative = weight * ~cohort.positive

    def meeting(flags: tuple[Condition, ...]) -> Flags:
        return np.logical_or.reduce([np.zeros(len(cohort), bool), *(truth(f, cohort.columns) == 1 for f in flags)])

    def conflict(code: str, flags: tuple[Condition, ...], found: float, limit: float) -> None:
        notices.append(Notice(code, "warning", {"flags": tuple(f.text for f in flags), "found": found, "limit": limit}))

    if floors.min_specificity is not None:
        # Of the patients who may not be ruled out, only so many may be referred.
        best = float(1 - negative[meeting(guards.rule_in_if)].sum() / negative.sum())
        spared = weight.sum() * (1 if floors.max_referred is None else floors.max_referred)
        capped = float(1 - (negative[meeting(guards.red_flags)].sum() - spared) / negative.sum())
        if best < floors.min_specificity:
            conflict("flags_against_specificity", guards.rule_in_if, best, floors.min_specificity)
        elif capped < floors.min_specificity:
            conflict("flags_against_referrals", guards.red_flags, capped, floors.min_specificity)
    required = _clearing(cohort).tests
    first_round = cohort.tariff.total(required)
    if floors.max_test_cost is not None and first_round > floors.max_test_cost:
        values: dict[str, Value] = {"tests": required, "found": first_round, "limit": floors.max_test_cost}
        notices.append(Notice("required_against_spending", "warning", values))
    return notices


def _unbound_rival(analysis: Analysis) -> list[Notice]:
    """Directions do not bind the comparison that orders everything, and that may be why it is cheaper."""
    rival, cohort = analysis.results["order_everything"], analysis.cohort
    if (
        rival.protocol is None
        or analysis.metrics(rival).cost.value >= analysis.metrics(analysis.recommended).cost.value
    ):
        return []
    tests = tuple(cohort.columns[test].title for test in broken_directions(rival.protocol, cohort))
    return [Notice("cheaper_against_directions", "warning", {"tests": tests})] if tests else []


def _against_trends(analysis: Analysis) -> list[Notice]:
    """The searches weigh each test beside the others, so a way that they chose stands, also in an edit of theirs."""
    protocol, cohort = analysis.protocol, analysis.cohort
    method = METHODS.get(protocol.method)
    broken = () if method and method.searches_for_cost else broken_trends(protocol, cohort)
    learned = analysis.results[analysis.study.method].protocol
    if broken and learned and not method and METHODS[analysis.study.method].searches_for_cost:
        chosen = broken_trends(learned, cohort)
        broken = tuple(test for test in broken if test not in chosen)
    tests = tuple(cohort.columns[test].title for test in broken)
    return [Notice("against_trend", "warning", {"tests": tests})] if tests else []


def rule_notices(analysis: Analysis) -> list[Notice]:
    """What contradicts a floor, and what the recommended protocol breaks."""
    protocol, cohort = analysis.protocol, analysis.cohort
    notices = _floor_conflicts(cohort, analysis.study.floors) + _unbound_rival(analysis) + _against_trends(analysis)
    for test in broken_directions(protocol, cohort):
        notices.append(Notice("direction_broken", "warning", {"test": cohort.columns[test].title}, column=test))
    may_decide = any(step.adds_points or step.routes[-1] not in ("refer", *step.next_steps) for step in protocol.steps)
    if may_decide and protocol.safeguards.no_result != cohort.safeguards.no_result:
        notices.append(Notice("own_no_result", "warning"))
    return notices
