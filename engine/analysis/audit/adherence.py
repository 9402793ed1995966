"""Was the protocol followed?"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from engine.cohort.new_patients import NewPatients
from engine.model.arrays import Flags
from engine.model.tariff import Tariff


@dataclass(frozen=True)
class Use:
    """Of one test, in patients and in money."""

    test: str
    ordered: int  # by the protocol
    skipped: int  # of those, with no result in the table
    added: int  # with a result, though the protocol had stopped without it
    skipped_cost: float
    added_cost: float


@dataclass(frozen=True)
class Adherence:
    tests: tuple[Use, ...]
    skipping: int  # patients with any test skipped
    adding: int
    exact: int  # patients with neither


def adherence(
    tariff: Tariff, patients: NewPatients, ordered: Mapping[str, Flags], finished: Flags, eligible: Flags
) -> Adherence:
    """A free test is never counted as added, nor is any test of a patient whose path is not finished."""
    done = {name: ~patients.blank[name] for name, column in patients.columns.items() if not column.formula}
    charged = [price.test for price in tariff.prices if price.price and price.test not in tariff.rules.known]
    for name in charged:
        if name not in patients.columns and (column := patients.table.find(name)):
            done[name] = ~np.isnan(column.values)
    counts_as_added = set(charged) if tariff.prices else set(done) - set(tariff.rules.known)
    nobody = np.zeros(len(patients), dtype=bool)
    skipped = {name: own & ~done[name] for name, own in ordered.items()}
    added = {name: own & ~ordered.get(name, nobody) & finished for name, own in done.items() if name in counts_as_added}
    as_ordered = {name: own & done[name] for name, own in ordered.items()}
    skipped_cost, added_cost = (_cost(tariff, further, as_ordered) for further in (skipped, added))

    def use(name: str) -> Use:
        wanted, lacking, extra = (int(own.get(name, nobody).sum()) for own in (ordered, skipped, added))
        return Use(name, wanted, lacking, extra, skipped_cost.get(name, 0.0), added_cost.get(name, 0.0))

    skipping, adding = (np.logical_or.reduce([nobody, *own.values()]) for own in (skipped, added))
    exact = eligible & ~skipping & ~adding
    tests = tuple(own for own in map(use, dict.fromkeys((*ordered, *added))) if own.ordered or own.added)
    return Adherence(tests, int(skipping.sum()), int(adding.sum()), int(exact.sum()))


def _cost(tariff: Tariff, further: Mapping[str, Flags], had: Mapping[str, Flags]) -> dict[str, float]:
    """What each further test adds, as `Tariff.charges` has it, for all patients at once."""
    prices = {price.test: price for price in tariff.prices if price.test not in tariff.rules.known}
    opened: dict[str, Flags] = {}
    for name, patients in had.items():
        if name in prices and (group := prices[name].group):
            opened[group] = patients | opened.get(group, False)
    costs = {}
    for name, patients in further.items():
        if price := prices.get(name):
            costs[name] = price.price * int(patients.sum())
            if price.group:
                if price.price_in_group is not None and price.group in opened:
                    costs[name] -= (price.price - price.price_in_group) * int((patients & opened[price.group]).sum())
                opened[price.group] = patients | opened.get(price.group, False)
    return costs
