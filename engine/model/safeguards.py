"""Clinical knowledge that overrides a protocol's steps. With named diagnoses, a rule-out is the normal verdict."""

from dataclasses import dataclass
from typing import Literal

from engine.model.costs import Verdict
from engine.model.table import Direction

# What happens when a result that the protocol reads cannot be had:
#   refer      the patient is referred, unless a red flag rules them in
#   neutral    it earns no points, or takes the step's fallback, but ends the protocol only where no test remains
#   as_routed  the step's own route for a missing result holds, as in today's practice and in format 1
NoResult = Literal["refer", "neutral", "as_routed"]


@dataclass(frozen=True)
class Condition:
    """In the language of `engine.expressions`, with derived tests written out in real columns."""

    text: str
    inputs: tuple[str, ...]


@dataclass(frozen=True)
class Limit:
    """The results of one test, real or derived, with which nobody is ruled out. It may name none."""

    test: str
    low: float | None = None  # any result below this
    high: float | None = None  # any result from this upwards
    worse: Direction | None = None  # the side on which a bound such as `>20` may hide a result beyond the limit
    levels: tuple[str, ...] = ()  # of a category
    whole_below: float | None = None  # past results were whole, so a fraction below this may be in another unit


@dataclass(frozen=True)
class Safeguards:
    rule_in_if: tuple[Condition, ...] = ()
    never_rule_out_if: tuple[Condition, ...] = ()
    instead: Verdict = "refer"  # of a rule-out that a red flag forbids; format 2 ruled in where referral had no costs
    no_result: NoResult = "as_routed"
    only_if: Condition | None = None  # who the protocol is for
    limits: tuple[Limit, ...] = ()  # they hold for every result in hand, ordered or not
    old_default: bool = False  # `no_result` is what format 1 or 2 took unasked, and so may not lead to a rule-out
    never_exclude_if: tuple[tuple[str, Condition], ...] = ()  # each forbids every verdict that excludes its diagnosis

    @property
    def red_flags(self) -> tuple[Condition, ...]:
        return (*self.rule_in_if, *self.never_rule_out_if, *(flag for _, flag in self.never_exclude_if))

    @property
    def tests(self) -> tuple[str, ...]:
        """Those that the red flags read, which every patient therefore has."""
        return tuple(dict.fromkeys(name for flag in self.red_flags for name in flag.inputs))
