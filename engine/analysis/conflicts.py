"""Clinical rules that contradict each other, a safety floor, or the protocol."""

import numpy as np

from engine.expressions.formula import truth
from engine.model.analysis import Analysis
from engine.model.arrays import Flags
from engine.model.cohort import Cohort
from engine.model.costs import RULE_OUT
from engine.model.messages import InputError, Notice, Value
from engine.model.protocol import Condition, Protocol, Safeguards
from engine.model.study import Floors
from engine.protocols.assembly import obey
from engine.protocols.directions import broken_directions


def _clearing(cohort: Cohort, guards: Safeguards | None = None) -> Protocol:
    """The protocol that gives the first verdict to everyone whom these safeguards, or the cohort's, let pass."""
    return obey(Protocol("", (), (), cohort.differential.verdicts[RULE_OUT]), cohort, guards)


def refuse_contradictions(cohort: Cohort) -> None:
    """One flag may take over where another ends, so a flag is to blame only if all together break a direction."""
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
    guards, notices = cohort.safeguards, []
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


def rule_notices(analysis: Analysis) -> list[Notice]:
    """What contradicts a floor, and what the recommended protocol breaks."""
    protocol, cohort = analysis.protocol, analysis.cohort
    notices = _floor_conflicts(cohort, analysis.study.floors) + _unbound_rival(analysis)
    for test in broken_directions(protocol, cohort):
        notices.append(Notice("direction_broken", "warning", {"test": cohort.columns[test].title}, column=test))
    may_decide = any(step.adds_points or step.routes[-1] not in ("refer", *step.next_steps) for step in protocol.steps)
    if may_decide and protocol.safeguards.no_result != cohort.safeguards.no_result:
        notices.append(Notice("own_no_result", "warning"))
    return notices
