"""Tuning a card's bands and points by what they cost, now that it is known who reaches each test."""

import numpy as np

from engine.learners.optimiser.banding import cheapest_bands, over_ranges
from engine.learners.optimiser.card import Card, running_totals
from engine.learners.optimiser.cutoffs import Stopper, reached
from engine.learners.optimiser.plan import Pulse
from engine.learners.optimiser.points import WIDEST_SPAN
from engine.learners.optimiser.scales import MISSING, WIDTH
from engine.model.arrays import Floats, Ints
from engine.model.costs import REFER, RULE_IN, RULE_OUT

# Both are shares of the cost of testing nobody.
BAND_FEE = 0.0003
PULL = 0.0002  # for moving everyone one point from the logistic fit; it grows with the square of the move
LEEWAY = 8  # how many points a test's range may grow at either end


def polished(card: Card, stopper: Stopper, pulse: Pulse) -> Card:
    fitted = card.points
    for _ in range(1):
        for layer in range(len(card.tests)):
            pulse()
            points = (
                *card.points[:layer],
                _best_points(card, layer, fitted[layer], stopper),
                *card.points[layer + 1 :],
            )
            card = stopper.card(card.tests, points, passes=2)[1]
    return card


def _best_points(card: Card, layer: int, fitted: Ints, stopper: Stopper) -> Ints:
    """The cheapest bands and points for one test, with the rest of the card as it is."""
    test = card.tests[layer]
    scale, counts = stopper.sample.scales[test], stopper.sample.counts[:, test].sum(axis=0)
    leeway = int(np.clip((WIDEST_SPAN - np.ptp(fitted)) // 2, 1, LEEWAY))
    options = np.arange(fitted.min() - leeway, fitted.max() + leeway + 1)
    pull = PULL * (counts + 0.1) / counts.sum() * (options[:, None] - fitted) ** 2
    costs = (_costs(card, layer, options, stopper) + pull)[:, : scale.size]
    rank = np.arange(scale.size) if scale.ordered else np.argsort(costs.argmin(axis=0), kind="stable")
    band_of = cheapest_bands(scale, over_ranges(costs[:, rank]).min(axis=0), rank, BAND_FEE)
    by_band = options[(costs @ np.eye(band_of.max() + 1)[band_of]).argmin(axis=0)]
    return np.pad(by_band[band_of], (0, WIDTH - scale.size))


def _costs(card: Card, layer: int, options: Ints, stopper: Stopper) -> Floats:
    """By [option, grade]: what the patients with a grade would cost from this layer on, if it had those points."""
    sample, prices = stopper.sample, stopper.stakes.added(card.tests)
    totals, grades = running_totals(sample, card.tests, card.points), sample.grades[card.tests[layer]]
    rows = np.flatnonzero(reached(totals, card.limits)[layer] & (grades != MISSING))
    change = (options[:, None] - card.points[layer][grades[rows]]).astype(np.int16)
    losses, weight = stopper.losses[:, rows].astype(np.float32), sample.weight[rows].astype(np.float32)
    ahead = np.tile(losses[REFER], (len(options), 1))
    for later in reversed(range(layer, len(card.tests))):
        (low, high), total = card.limits[later], change + totals[later][rows].astype(np.int16)
        np.copyto(ahead, losses[RULE_OUT], where=total < low)
        np.copyto(ahead, losses[RULE_IN], where=total >= high)
        ahead += prices[later] * weight
    return (ahead @ np.eye(WIDTH, dtype=np.float32)[grades[rows]]).astype(float)
