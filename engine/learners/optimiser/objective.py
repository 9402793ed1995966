"""What the searches minimise: the loss of each verdict and the price of each path, free of the unit of money."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from engine.learners.optimiser.patients import Patients
from engine.model.arrays import Floats
from engine.model.costs import REFER, RULE_IN, RULE_OUT, Costs
from engine.model.tariff import Tariff

Path = tuple[int, ...]  # positions among the sample's tests

# Chance savings shrink with the root of the number of cases, and so does the penalty, down to what is not worth a line.
COMPLEXITY_PENALTY, LEAST_COMPLEXITY_PENALTY = 0.015, 0.0005


def in_units(amount: Floats | float, unit: float) -> Floats:
    """Dropping the last digits makes the search take the same turns in euros as in cents."""
    return np.asarray(amount / unit, dtype=np.float32).astype(float)


class Prices:
    """The tariff's answers, remembered."""

    def __init__(self, tariff: Tariff, names: list[str], unit: float) -> None:
        self._tariff, self._names, self._unit = tariff, names, unit
        self._totals: dict[Path, float] = {}
        self._after: dict[Path, Floats] = {}

    def total(self, path: Path) -> float:
        if path not in self._totals:
            self._totals[path] = float(in_units(self._tariff.total(self._names[test] for test in path), self._unit))
        return self._totals[path]

    def next_after(self, path: Path) -> Floats:
        """About what each test would add to the path: the least that it adds to any one test of it."""
        if path not in self._after:
            if len(path) > 1:
                self._after[path] = np.minimum(self.next_after(path[:-1]), self.next_after(path[-1:]))
            else:
                totals = np.array([self.total((*path, test)) for test in range(len(self._names))])
                self._after[path] = np.maximum(totals - self.total(path), 0)
        return self._after[path]


@dataclass(frozen=True, eq=False)
class Objective:
    """Amounts are shares of the avoidable cost of testing nobody."""

    losses: Floats  # by [verdict, is positive], beyond the cost of the right verdict
    may_refer: bool
    prices: Prices
    unit: float  # in money
    complexity_penalty: float  # what a card's test or a tree's split must save
    price_weight: float = 1.0  # the weight of money against harm; above 1 under a limit on spending

    @property
    def verdicts(self) -> list[int]:
        return [RULE_OUT, REFER, RULE_IN] if self.may_refer else [RULE_OUT, RULE_IN]

    def added(self, path: Path) -> list[float]:
        """What each test of the path adds to its price."""
        totals = [self.prices.total(path[:length]) for length in range(len(path) + 1)]
        return [self.price_weight * (after - before) for before, after in pairwise(totals)]

    def stop(self, shares: Floats) -> tuple[int, float]:
        """The cheapest single verdict for a group with these shares of negatives and positives, and its loss."""
        losses = (self.losses @ shares).tolist()
        verdict = min(self.verdicts, key=losses.__getitem__)
        return verdict, losses[verdict]


def objective_of(costs: Costs, tariff: Tariff, sample: Patients) -> Objective:
    losses = costs.matrix - [costs.true_negative, costs.true_positive]
    if not costs.may_refer:
        losses[REFER] = losses[RULE_OUT] + losses[RULE_IN]  # finite, and never the cheapest
    unit = float((losses @ sample.shares.sum(axis=1)).min()) or float(losses.max())  # referring may be free
    prices = Prices(tariff, [binning.column.name for binning in sample.binnings], unit)
    complexity_penalty = max(COMPLEXITY_PENALTY / sample.rarer**0.5, LEAST_COMPLEXITY_PENALTY)
    return Objective(in_units(losses, unit), costs.may_refer, prices, unit, complexity_penalty)
