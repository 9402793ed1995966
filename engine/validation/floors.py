"""Whether figures keep the safety floors, and whether there are enough patients to show it."""

import math
from dataclasses import dataclass, replace
from itertools import zip_longest

import numpy as np

from engine.model.analysis import Analysis
from engine.model.costs import REFER, RULE_IN, RULE_OUT
from engine.model.messages import InputError
from engine.model.metrics import Estimate, Metrics
from engine.model.study import Floors
from engine.validation.evaluator import TAIL

MANY_ESTIMATED = 0.02  # of the patients of an outcome; with fewer, the figures do not rest on the estimates
FLOOR_NAMES = {
    "min_sensitivity": "sensitivity",
    "min_specificity": "specificity",
    "min_npv": "NPV",
    "max_referred": "share referred",
    "max_test_cost": "money per patient",
}
COUNTED_AMONG = {
    "min_sensitivity": "positive patients",
    "min_specificity": "negative patients",
    "min_npv": "patients ruled out",
    "max_referred": "patients",
}


@dataclass(frozen=True)
class FloorCheck:
    floor: str  # a field of Floors
    limit: float
    found: Estimate | None  # None where nobody is in its denominator, which breaks no floor
    cases: int
    needed: int | None  # the fewest cases that could show the floor, if none of them went wrong
    by_referring: bool  # more of those who count as no error were referred than were rightly decided
    held_out: bool
    is_blind: bool = False  # to a kind of patient who was never verified
    estimated: float = 0.0  # as `Reviewed.estimated_share`
    diagnosis: str = ""  # of a floor on the sensitivity for one
    is_pooled: bool = False  # whether that is so rare that `found` and `cases` may not be shared

    @property
    def kept(self) -> bool:
        return self.found is None or self._within(self.found.value)

    @property
    def shown(self) -> bool:
        """Whether the whole interval keeps it, on held-out patients and whatever a few estimated results hide."""
        if not (self.found and self.held_out) or self.is_blind or self.estimated >= MANY_ESTIMATED:
            return False
        return self._within(self.found.low - self.estimated) and self._within(self.found.high + self.estimated)

    def _within(self, value: float) -> bool:
        return value >= self.limit - 1e-12 if self.floor.startswith("min") else value <= self.limit + 1e-12


def floor_name(check: FloorCheck) -> str:
    """What is limited, within a sentence."""
    return FLOOR_NAMES[check.floor] + f" for {check.diagnosis}" * bool(check.diagnosis)


def recommended_floors(analysis: Analysis) -> tuple[FloorCheck, ...]:
    """The floors of the protocol on show."""
    result, floors = analysis.recommended, analysis.study.floors
    pooled = [analysis.differential.diagnoses[at] for at in analysis.cohort.pooled]
    checks = [
        replace(check, estimated=analysis.reviewed.estimated_share, is_pooled=check.diagnosis in pooled)
        for check in check_floors(floors, result.metrics, analysis.held_out, analysis.is_blind)
    ]
    if not result.is_corrected:
        return tuple(checks)
    # An edit may have been tuned to its floors, so the proof must come from its parent or from a second file.
    parent, second = result.inherited, analysis.second_file_figures
    by_parent = [c.shown or c.floor != "min_sensitivity" for c in check_floors(floors, parent)] if parent else []
    by_second = [check.shown for check in check_floors(floors, second)] if second else []
    return tuple(replace(check, held_out=any(proofs)) for check, *proofs in zip_longest(checks, by_parent, by_second))


def refuse_impossible(floors: Floors) -> None:
    """Refuse a floor that is negative, or a share above 1."""
    limits = [(floor, getattr(floors, floor)) for floor in FLOOR_NAMES]
    for floor, limit in (*limits, *(("min_sensitivity", limit) for _, limit in floors.min_sensitivity_of)):
        if limit is not None and not 0 <= limit <= (1 if floor in COUNTED_AMONG else math.inf):
            allowed = "a share from 0 to 1, such as 0.95 for 95%" if floor in COUNTED_AMONG else "zero or more"
            raise InputError(f"The limit on {FLOOR_NAMES[floor]} is {limit:g}. It must be {allowed}.")


def check_floors(
    floors: Floors, metrics: Metrics, held_out: bool = True, is_blind: bool = False
) -> tuple[FloorCheck, ...]:
    """A check of each floor that is set."""
    counts, differential = np.array(metrics.counts), metrics.differential
    referred, negatives, positives = counts[REFER], metrics.cases[0], sum(metrics.cases[1:])
    everyone, ruled_out = negatives + positives, counts[RULE_OUT].sum() / metrics.patients
    found = {
        "min_sensitivity": (metrics.sensitivity, positives, referred[1:].sum() > counts[RULE_IN:, 1:].sum()),
        "min_specificity": (metrics.specificity, negatives, referred[0] > counts[RULE_OUT, 0]),
        "min_npv": (metrics.npv, everyone * ruled_out, False),
        "max_referred": (metrics.referred, everyone, False),
        "max_test_cost": (metrics.test_cost, everyone, False),
    }
    asked = [(floor, getattr(floors, floor), *figures, "") for floor, figures in found.items()]
    for name, limit in floors.min_sensitivity_of:
        at = differential.diagnosis_named(name, "--min-sensitivity-of")
        by_referring = 2 * referred[at] > counts[differential.opens[:, at], at].sum()
        figures = metrics.sensitivities[at], metrics.cases[at], by_referring
        asked.append(("min_sensitivity", limit, *figures, differential.diagnoses[at]))
    return tuple(
        FloorCheck(
            floor, limit, value, round(cases), _needed(floor, limit), bool(referring), held_out, is_blind, 0.0, name
        )
        for floor, limit, value, cases, referring, name in asked
        if limit is not None
    )


def keeps_floors(floors: Floors, metrics: Metrics) -> bool:
    return all(check.kept for check in check_floors(floors, metrics))


def _needed(floor: str, limit: float) -> int | None:
    """With no error among n cases, the exact lower bound is TAIL ** (1 / n)."""
    least = limit if floor.startswith("min") else 1 - limit
    return math.ceil(math.log(TAIL) / math.log(least)) if floor in COUNTED_AMONG and 0 < least < 1 else None
