"""What-if sweeps that keep every patient's path and change only what it costs."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from engine.model.analysis import Analysis
from engine.model.costs import COST_NAMES, Costs
from engine.model.figures import Figures, Paths
from engine.model.sweeps import Swing
from engine.model.tariff import Tariff
from engine.scoring.pricing import verdict_counts

SWING = 0.5
NEAR_CHEAPEST = 0.02


def swings(analysis: Analysis) -> tuple[Swing, ...]:
    """The saving against the comparator as each cost, and each price that the recommendation pays, moves by half."""
    costs, tariff = analysis.costs, analysis.cohort.tariff
    ours, theirs = analysis.paths(analysis.recommended), analysis.paths(analysis.comparator)
    positive = analysis.cohort.positive
    fewer = verdict_counts(theirs.verdict, positive) - verdict_counts(ours.verdict, positive)
    our_orders, their_orders = _orders_taken(ours), _orders_taken(theirs)

    def saving(costs: Costs, tariff: Tariff) -> float:
        money = [sum(count * tariff.total(order) for order, count in side) for side in (their_orders, our_orders)]
        return float((money[0] - money[1] + np.nansum(fewer * costs.matrix)) / len(positive))

    factors = (1 - SWING, 1 + SWING)
    found = [
        Swing(f"Cost of {COST_NAMES[name]}", *(saving(replace(costs, **{name: cost * f}), tariff) for f in factors))
        for name, cost in asdict(costs).items()
        if cost
    ]
    found += [
        Swing(f"Price of {test}", *(saving(costs, _scaled(tariff, test, f)) for f in factors))
        for test in tariff.orders(analysis.protocol.tests)
    ]
    moved = [swing for swing in found if not np.isclose(swing.lowered, swing.raised)]
    return tuple(sorted(moved, key=lambda swing: -abs(swing.raised - swing.lowered)))


def _orders_taken(paths: Paths) -> list[tuple[tuple[str, ...], int]]:
    return [(paths.orders[path], count) for path, count in enumerate(np.bincount(paths.path)) if count]


def _scaled(tariff: Tariff, test: str, factor: float) -> Tariff:
    prices = (
        replace(p, price=p.price * factor, price_in_group=p.price_in_group and p.price_in_group * factor)
        if p.test == test
        else p
        for p in tariff.prices
    )
    return replace(tariff, prices=tuple(prices))


def missed_cost_range(analysis: Analysis) -> tuple[float, float] | None:
    """Where the recommendation stays near the cheapest of the frontier's protocols, all re-priced on all patients."""
    assert analysis.what_if is not None
    alternatives = analysis.what_if.alternatives
    rivals = [*(other.training for other in alternatives), analysis.results["test_nobody"].training]
    swept = alternatives[0].false_negative, alternatives[-1].false_negative
    return near_cheapest_range(analysis.recommended.training, rivals, analysis.costs.false_negative, swept)


def near_cheapest_range(
    ours: Figures, rivals: Sequence[Figures], false_negative: float, within: tuple[float, float]
) -> tuple[float, float] | None:
    """The costs of a missed case at which `ours` stays within 2% of every rival; None if there are none.

    All figures are priced at `false_negative`. Each cost is linear in it, so each rival bounds the range on one side.
    """
    low, high = within
    for rival in rivals:
        allowed = 1 + NEAR_CHEAPEST * np.sign(rival.cost.value)
        excess = ours.cost.value - allowed * rival.cost.value
        slope = ours.missed / ours.patients - allowed * rival.missed / rival.patients
        if slope > 0:
            high = min(high, false_negative - excess / slope)
        elif slope < 0:
            low = max(low, false_negative - excess / slope)
        elif excess > 0:
            return None
    return (float(low), float(high)) if low <= high else None
