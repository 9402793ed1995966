"""What each verdict costs, and the risks at which the cheapest verdict changes."""

import math
from dataclasses import MISSING, asdict, dataclass
from typing import Literal

import numpy as np

from engine.model.arrays import Floats
from engine.model.messages import InputError
from engine.model.options import option

Verdict = Literal["rule out", "refer", "rule in"]
VERDICTS: tuple[Verdict, ...] = ("rule out", "refer", "rule in")
RULE_OUT, REFER, RULE_IN = range(3)  # positions in VERDICTS, as arrays of verdicts hold them

LARGEST_AMOUNT = 1e15  # sums over millions of patients stay far from overflow

COST_NAMES = {
    "false_positive": "a false alarm",
    "false_negative": "a missed case",
    "defer_positive": "referring a positive patient",
    "defer_negative": "referring a negative patient",
    "true_positive": "a correct rule-in",
    "true_negative": "a correct rule-out",
}
MATRIX_CELLS = (  # by verdict, each for a negative patient and then a positive one
    *("true_negative", "false_negative"),
    *("defer_negative", "defer_positive"),
    *("false_positive", "true_positive"),
)


@dataclass(frozen=True)
class Losses:
    """The four costs, each less that of the right verdict for the same patient."""

    false_positive: float
    false_negative: float
    defer_positive: float
    defer_negative: float

    @property
    def deferring_pays(self) -> bool:
        return self.defer_positive / self.false_negative + self.defer_negative / self.false_positive < 1 - 1e-12

    @property
    def alpha(self) -> float:
        """The risk from which ruling in beats deferring."""
        spared = self.false_positive - self.defer_negative
        return spared / (spared + self.defer_positive)

    @property
    def beta(self) -> float:
        """The risk up to which ruling out beats deferring."""
        return self.defer_negative / (self.defer_negative + self.false_negative - self.defer_positive)


@dataclass(frozen=True)
class Costs:
    """The cost matrix as typed. It may be impossible, so that a form can hold it; see `faults`."""

    false_positive: float = option(MISSING, "--false-positive N", "costs", "The cost of a false alarm.", since=1)
    false_negative: float = option(
        MISSING,
        "--false-negative N",
        "costs",
        "The cost of a missed case. A floor on sensitivity can stand in for both.",
        since=1,
    )
    defer_positive: float | None = option(
        None, "--defer-positive N", "costs", "The cost of referring a positive patient.", since=1
    )
    defer_negative: float | None = option(
        None, "--defer-negative N", "costs", "The cost of referring a negative patient. Give both or neither.", since=1
    )
    true_positive: float = option(0.0, "--true-positive N", "costs", "The cost of a correct rule-in.", since=1)
    true_negative: float = option(0.0, "--true-negative N", "costs", "The cost of a correct rule-out.", since=1)

    def faults(self) -> dict[str, str]:
        """Why the matrix is impossible, by field. Empty if it is sound."""
        typed = {name: cost for name, cost in asdict(self).items() if cost is not None}
        faults = {
            name: f"The cost of {COST_NAMES[name]} must be a number of at most 15 digits."
            for name, cost in typed.items()
            if not math.isfinite(cost) or abs(cost) >= LARGEST_AMOUNT
        }
        if faults:
            return faults
        for wrong, right in (("false_negative", "true_positive"), ("false_positive", "true_negative")):
            if typed[wrong] <= typed[right]:
                faults[wrong] = f"{COST_NAMES[wrong].capitalize()} must cost more than {self._quoted(right)}."
        for defer, right in (("defer_positive", "true_positive"), ("defer_negative", "true_negative")):
            if defer in typed and typed[defer] < typed[right]:
                faults[defer] = f"{COST_NAMES[defer].capitalize()} cannot cost less than {self._quoted(right)}."
            elif defer not in typed and typed.keys() & {"defer_positive", "defer_negative"}:
                faults[defer] = f"Give the cost of {COST_NAMES[defer]} too, or neither referral cost."
        return faults

    def _quoted(self, name: str) -> str:
        return f"{COST_NAMES[name]} ({getattr(self, name):g})"

    def check(self) -> None:
        if faults := self.faults():
            raise InputError(" ".join(faults.values()))

    @property
    def threshold(self) -> float:
        """p*: the risk from which ruling in beats ruling out."""
        false_alarm = self.false_positive - self.true_negative
        return false_alarm / (false_alarm + self.false_negative - self.true_positive)

    @property
    def losses(self) -> Losses | None:
        """None without the costs of a referral."""
        if self.defer_positive is None or self.defer_negative is None:
            return None
        return Losses(
            self.false_positive - self.true_negative,
            self.false_negative - self.true_positive,
            self.defer_positive - self.true_positive,
            self.defer_negative - self.true_negative,
        )

    @property
    def may_refer(self) -> bool:
        """Whether there is any risk at which referring is the cheapest verdict."""
        return self.losses is not None and self.losses.deferring_pays

    @property
    def matrix(self) -> Floats:
        """Costs by [verdict, is positive]. A referral without a cost is priced as a rule-in."""
        matrix = np.array([getattr(self, name) for name in MATRIX_CELLS], dtype=float).reshape(len(VERDICTS), 2)
        return np.where(np.isnan(matrix), matrix[RULE_IN], matrix)

    def cheapest(self, risk: float) -> Verdict:
        """The cheapest verdict for a patient at this risk."""
        if (losses := self.losses) and losses.deferring_pays and losses.beta < risk < losses.alpha:
            return "refer"
        return "rule in" if risk >= self.threshold else "rule out"
