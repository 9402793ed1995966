"""Tuning a card's bands and whole points by cost, one line at a time. This wins back what rounding them lost."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.learners.optimiser.banding import Banding, over_ranges
from engine.learners.optimiser.card.exits import ExitThresholds, reached
from engine.learners.optimiser.card.plan import NEVER, Card, gates, running_totals
from engine.learners.optimiser.card.points import centred
from engine.learners.optimiser.patients import MISSING, WIDTH, rounded
from engine.learners.optimiser.settings import SETTINGS
from engine.model.arrays import Floats, Ints
from engine.model.costs import REFER, RULE_IN, RULE_OUT


def tuned(card: Card, exits: ExitThresholds, bandings: Sequence[Banding]) -> Card:
    """One pass over the lines, at the same limits. A line that does not pay is left with no points."""
    patients, span = exits.patients, max(SETTINGS.spans)
    totals, points = running_totals(patients, card.rounds, card.points), dict(card.points)
    for number, tests in enumerate(card.rounds):
        for test in tests:
            row, old = patients.bins[test], points[test]
            lowest = int(old.min()) - (span - int(np.ptp(old))) // 2
            others = [total - (old - lowest).take(row) for total in totals[number:]]
            costs = _costs(card, exits, number, row, [*totals[:number], *others], span + 1)
            new = _cheapest_points(bandings[test], costs, old - lowest, exits.objective.line_penalty) + lowest
            new[MISSING] = np.clip(old[MISSING], new.min(), new.max())
            if patients.missing[test] is None or exits.objective.no_result == "refer":
                new[MISSING] = np.rint(rounded(new - centred(new.astype(float), patients.counts[:, test]))[0])
            change = (new - old).take(row)
            totals[number:], points[test] = [total + change for total in totals[number:]], new
    return replace(card, points={test: own - own.min() for test, own in points.items()})


def _costs(card: Card, exits: ExitThresholds, first: int, row: Ints, totals: list[Ints], choices: int) -> Floats:
    """By [further points, bin]: the cost from this round on, if that bin's patients earned so many more.

    The further points with which a patient goes on form a range, which each round narrows from both ends.
    """
    by_round = gates(exits.patients, exits.objective, card.rounds)
    rows = np.flatnonzero(reached(totals, card.limits[: first + 1], by_round)[first])
    losses, weight = exits.losses.take(rows, axis=1), exits.patients.weight.take(rows)
    cell, changes = row.take(rows).astype(np.intp) * (choices + 1), np.zeros(WIDTH * (choices + 1))

    def add(start: Ints, end: Ints, amounts: Floats) -> None:
        changes[:] += np.bincount(cell + start, amounts, len(changes)) - np.bincount(cell + end, amounts, len(changes))

    start, end = np.zeros(len(rows), dtype=np.intp), np.full(len(rows), choices)
    for number, price in list(enumerate(exits.objective.added(card.rounds)))[first:]:
        (low, high), gate, total = card.limits[number], by_round[number], totals[number].take(rows)
        if number > first:
            add(start, end, price * weight)
        if low > -NEVER:
            until = np.minimum(np.maximum(low - total, start), end)
            until = until if gate.may_rule_out is None else np.where(gate.may_rule_out.take(rows), until, start)
            add(start, until, losses[RULE_OUT])
            start = until
        if high < NEVER:
            since = np.minimum(np.maximum(high - total, start), end)
            since = since if gate.may_rule_in is None else np.where(gate.may_rule_in.take(rows), since, end)
            add(since, end, losses[RULE_IN])
            end = since
        if gate.referred is not None:
            until = np.where(gate.referred.take(rows), end, start)
            add(start, until, losses[REFER])
            start = until
    add(start, end, losses[REFER])
    return changes.reshape(WIDTH, -1).cumsum(axis=1)[:, :-1].T


def _cheapest_points(banding: Banding, costs: Floats, old: Ints, line_penalty: float) -> Ints:
    """Among equally cheap points, those nearest to the old ones."""
    costs = costs + line_penalty * 1e-3 * (np.arange(len(costs))[:, None] - old) ** 2 / banding.binning.size
    rank = banding.rank(rounded(costs).argmin(axis=0) + old / 100)
    by_range = rounded(over_ranges(costs[:, rank]))
    penalty = line_penalty * SETTINGS.band_penalty
    return banding.cheapest(by_range.min(axis=0), by_range.argmin(axis=0).astype(float), rank, penalty)[1].astype(
        np.intp
    )
