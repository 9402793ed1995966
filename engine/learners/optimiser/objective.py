"""What the searches minimise: the loss of each verdict, money, waiting and complexity."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from engine.learners.optimiser.patients import UNDECIDED, Patients
from engine.learners.optimiser.prices import Outlay, Path, Prices, Rounds, in_units
from engine.learners.optimiser.settings import SETTINGS
from engine.model.arrays import Floats
from engine.model.cohort import Cohort
from engine.model.costs import REFER, RULE_IN, RULE_OUT
from engine.model.protocol import NoResult
from engine.model.study import Study
from engine.model.tariff import Round


@dataclass(frozen=True, eq=False)
class Objective:
    """Amounts are shares of the avoidable cost of testing nobody."""

    losses: Floats  # by [verdict, is positive], beyond the cost of the right verdict
    may_refer: bool
    prices: Prices
    unit: float  # in money
    line_penalty: float  # what a card's line must save
    hour_cost: float
    no_result: NoResult
    flagged: float  # the share whom the last opening round decides, and who pay for whatever joins it
    most_tests: int | None
    price_weight: float = 1.0  # of money against harm; above 1 under a limit on spending

    @property
    def verdicts(self) -> list[int]:
        return [RULE_OUT, REFER, RULE_IN] if self.may_refer else [RULE_OUT, RULE_IN]

    def allows(self, tests: frozenset[int]) -> bool:
        return self.most_tests is None or self.prices.tests_counted(tests) <= self.most_tests

    def charge(self, outlay: Outlay) -> float:
        return self.price_weight * outlay[0] + self.hour_cost * outlay[1]

    def added(self, rounds: Rounds) -> list[float]:
        """What each round adds for a patient who has it."""
        totals = [self.charge(self.prices.of(rounds[:count])) for count in range(len(rounds) + 1)]
        return [after - before for before, after in pairwise(totals)]

    def next_after(self, path: Path) -> Floats:
        money, hours = self.prices.next_after(path)
        return self.price_weight * money + self.hour_cost * hours

    def for_the_flagged(self, first: Path) -> float:
        """What joining these tests to the opening costs the patients whom a red flag decides."""
        if not self.flagged:
            return 0.0
        joined = self.prices.of_opening(first, len(self.prices.opening))
        return self.flagged * (self.charge(joined) - self.charge(self.prices.of(())))

    def losses_of(self, shares: Floats) -> Floats:
        """By [verdict, ...], for shares by [is positive, ...]. A matrix product would round by processor."""
        return np.multiply.outer(self.losses[:, 0], shares[0]) + np.multiply.outer(self.losses[:, 1], shares[1])

    def stop(self, shares: Floats) -> tuple[int, float]:
        """The cheapest single verdict for a group, and its loss. Shares are as `stopping_shares` gives them."""
        negatives, positives, held_negatives, held_positives = shares.tolist()
        table = self.losses.tolist()
        losses = [loss[0] * negatives + loss[1] * positives for loss in table]
        out, instead = table[RULE_OUT], table[REFER]
        losses[RULE_OUT] += (instead[0] - out[0]) * held_negatives + (instead[1] - out[1]) * held_positives
        verdict = min(self.verdicts, key=losses.__getitem__)
        return verdict, losses[verdict]


def stopping_shares(patients: Patients) -> Floats:
    """By row: the negative and the positive share, and the same again if the row may never be ruled out."""
    return np.vstack([patients.shares, patients.shares * (patients.flags.never_out if patients.flags else 0)])


def objective_of(study: Study, cohort: Cohort, opening: tuple[Round, ...], patients: Patients) -> Objective:
    costs, guards, flags = study.costs, cohort.safeguards, patients.flags
    assert costs is not None
    losses = costs.matrix - [costs.true_negative, costs.true_positive]
    unit = float((losses * patients.shares.sum(axis=1)).sum(axis=1).min()) or float(
        losses.max()
    )  # referring may be free
    decided_last = flags and patients.weight[(flags.verdict != UNDECIDED) & (flags.rounds == len(opening))].sum()
    # What chance can save shrinks with the root of the cases, and of the harm that even all tests would leave.
    losses = in_units(losses, unit)
    unavoidable = (losses[:, :1] * patients.shares[0] + losses[:, 1:] * patients.shares[1]).min(axis=0).sum()
    chance_saving = float(np.sqrt(np.clip(2 * unavoidable, 0.1, 1) / max(patients.cases, 1)))
    return Objective(
        losses=losses,
        may_refer=costs.may_refer,
        prices=Prices(cohort, opening, [binning.name for binning in patients.binnings], unit),
        unit=unit,
        line_penalty=max(SETTINGS.line_penalty * chance_saving, SETTINGS.least_line_penalty),
        hour_cost=float(in_units(cohort.tariff.waiting_cost, unit)) if cohort.tariff.is_timed else 0.0,
        no_result=guards.no_result,
        flagged=float(decided_last or 0),
        most_tests=study.max_tests,
    )
