"""A card's points: from a logistic model on the bands of its tests, and then tuned by cost."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from engine.learners.optimiser.banding import Banding, over_ranges
from engine.learners.optimiser.card.plan import (
    NEVER,
    Card,
    Exits,
    ExitThresholds,
    Points,
    early_exits,
    gates,
    layout_complexity,
    reached,
    running_totals,
)
from engine.learners.optimiser.objective import Objective, Rounds
from engine.learners.optimiser.patients import MISSING, WIDTH, Patients, rounded
from engine.learners.optimiser.risk_model.additive import fit_logistic, quadratic, ridge, solve
from engine.learners.optimiser.settings import SETTINGS
from engine.model.arrays import Floats, Ints
from engine.model.costs import REFER, RULE_IN, RULE_OUT

# The logistic model.
#
# Each outcome is weighed by the cost of getting it wrong, which spends the few bands where verdicts change.

STEPS = 60  # between the lowest and the highest total of a layout; fine enough that rounding favours no card

Curves = dict[int, Floats]  # log odds by [test][bin]; zero for a missing result


def outcome_weights(patients: Patients, objective: Objective) -> Floats:
    """By diagnosis: what turns shares into counts that hold about as much information as the real patients."""
    shares = patients.shares.sum(axis=1) + 1e-12
    at_risk = objective.stakes * shares + 1e-12
    balance = np.clip(at_risk / at_risk.sum(), 0.1 / len(shares), 0.95)
    return balance / shares * min(patients.size, 4 * patients.cases)


def stage_weights(rounds: Rounds) -> Floats:
    """How much the fit of each round's total counts. A test may say nothing beside later ones, and still spare them."""
    return np.append(np.full(len(rounds) - 1, SETTINGS.early_weight / max(len(rounds) - 1, 1) ** 0.5), 1)


def centred(values: Floats, counts: Floats) -> Floats:
    """Shifted so that zero, which a missing result gets, lies midway between the two outcomes and is no evidence."""
    known = counts[:, :MISSING] + 1e-12
    values = values - (known @ values[:MISSING] / known.sum(axis=1)).mean()
    values[MISSING] = 0
    return values


def _marginal_curves(patients: Patients, bandings: Sequence[Banding], objective: Objective) -> Floats:
    """By [test, bin]: what each test says on its own."""
    counts = patients.counts * (outcome_weights(patients, objective) / patients.size)[:, None, None]
    found = (banding.likeliest(counts[:, t, :MISSING], SETTINGS.band_evidence)[1] for t, banding in enumerate(bandings))
    return np.array([centred(values, counts[:, test]) for test, values in enumerate(found)])


@dataclass(frozen=True, eq=False)
class Scores:
    """The likelihood of every set of tests, taken as quadratic around the fit of one set. The constant comes last."""

    gram: Floats
    target: Floats
    may_flip: Sequence[bool]  # by test: whether its curve may be turned upside down

    def weights(self, tests: Sequence[int]) -> Floats:
        kept = [*tests, -1]
        return solve(self.gram.take(kept, axis=0).take(kept, axis=1), self.target.take(kept))

    def staged_weights(self, rounds: Rounds) -> Floats:
        """For the tests in order: weights that serve the total after each round, and not only after the last."""
        tests = [test for in_round in rounds for test in in_round]
        reads = stage_weights(rounds)[::-1].cumsum()[::-1].repeat([len(in_round) for in_round in rounds])
        gram, target = self._centred
        gram = gram.take(tests, axis=0).take(tests, axis=1) * np.minimum(reads, reads[:, None])
        weights = solve(gram, target.take(tests) * reads)
        return np.maximum(weights, self._least.take(tests))

    @cached_property
    def _centred(self) -> tuple[Floats, Floats]:
        """With the constant solved for, as each round has its own."""
        means = self.gram[-1] / self.gram[-1, -1]
        return self.gram - np.outer(means, self.gram[-1]), self.target - means * self.target[-1]

    @cached_property
    def _least(self) -> Floats:
        return np.where(self.may_flip, -np.inf, 0)

    def gains(self, tests: Sequence[int]) -> Floats:
        """The log likelihood that each further test would add."""
        kept = [*tests, -1]
        across = self.gram.take(kept, axis=0)
        explained = np.linalg.solve(across.take(kept, axis=1), across)
        slope = (self.target - self.target.take(kept) @ explained)[:-1]
        curvature = (np.diag(self.gram) - (across * explained).sum(axis=0))[:-1]
        gains = np.where((slope > 0) | self.may_flip, slope**2 / np.maximum(2 * curvature, 1e-3), 0)
        gains[list(tests)] = 0
        return gains.round(7)

    def weakest(self, tests: Sequence[int]) -> list[int]:
        """These tests, from the one that would be missed least."""
        kept = [*tests, -1]
        variance = np.diag(np.linalg.inv(self.gram.take(kept, axis=0).take(kept, axis=1)))[:-1]
        return [tests[i] for i in np.argsort((self.weights(tests)[:-1] ** 2 / variance).round(7), kind="stable")]


class Scorer:
    """Judges a layout by one weight for each test's curve, fitted to a quick sample of the patients."""

    def __init__(self, patients: Patients, quick: Patients, bandings: Sequence[Banding], objective: Objective) -> None:
        self.patients, self.bandings, self.curves = quick, bandings, _marginal_curves(patients, bandings, objective)
        self.counts, self.exits = (
            quick.shares * outcome_weights(quick, objective)[:, None],
            ExitThresholds(quick, objective),
        )
        rows = (curve.take(row) for curve, row in zip(self.curves, quick.bins, strict=True))
        self.features = np.array([*rows, np.ones(len(quick))])
        self._centre: list[int] = []
        self.scores = self._around(np.zeros(1))

    def _around(self, start: Floats) -> Scores:
        features = self.features[[*self._centre, -1]]
        weights = fit_logistic(features, self.counts, ridge(SETTINGS.points_ridge, len(self._centre)), start)
        gram, target = quadratic(self.features, self.counts, weights @ features)
        may_flip = [banding.shape in ("one way", "any") for banding in self.bandings]
        return Scores(gram + ridge(SETTINGS.points_ridge, len(self.curves)), target, may_flip)

    def centre_on(self, tests: Sequence[int]) -> bool:
        if moves := list(tests) != self._centre:
            self._centre = list(tests)
            self.scores = self._around(self.scores.weights(tests))
        return moves

    def gains(self, tests: Sequence[int]) -> Floats:
        return self.scores.gains(tests)

    def weakest(self, tests: Sequence[int]) -> list[int]:
        return self.scores.weakest(tests)

    def cost(self, rounds: Rounds) -> float:
        tests = [test for in_round in rounds for test in in_round]
        read = np.arange(len(tests)) < np.cumsum([len(in_round) for in_round in rounds])[:, None]
        log_odds = (read * self.scores.staged_weights(rounds)) @ self.features.take(tests, axis=0)
        log_odds -= log_odds.min() - 1e-4
        log_odds *= STEPS / (log_odds.max() + 1e-3)
        cost, limits = self.exits.place(rounds, list(log_odds.astype(np.intp)))
        return cost + self.exits.objective.line_penalty * layout_complexity(rounds, early_exits(limits))


def joint_curves(scorer: Scorer, rounds: Rounds, weights: Floats) -> Curves:
    """Each test banded again in turn, given what the others say (backfitting)."""
    patients, (negatives, positives) = scorer.patients, scorer.counts
    tests = [test for in_round in rounds for test in in_round]
    curves = dict(zip(tests, weights[:, None] * scorer.curves[tests], strict=True))
    read = np.arange(len(tests)) < np.cumsum([len(in_round) for in_round in rounds])[:, None]
    log_odds, importance = (read * weights) @ scorer.features[tests], stage_weights(rounds)  # by [round, row]
    for position, test in list(enumerate(tests)) * SETTINGS.backfits:
        later, row, banding = log_odds[read[:, position].argmax() :], patients.bins[test], scorer.bandings[test]
        risk = expit(later)
        slopes, curvatures = positives - (negatives + positives) * risk, (negatives + positives) * risk * (1 - risk)
        constants = (slopes.sum(axis=1) / (curvatures.sum(axis=1) + 1e-9)).clip(-1, 1)[:, None]
        slope = np.bincount(row, importance[-len(later) :] @ (slopes - constants * curvatures), WIDTH)
        curvature = np.bincount(row, importance[-len(later) :] @ curvatures, WIDTH) + SETTINGS.points_ridge / WIDTH
        wanted = curves[test] + (slope / curvature).clip(-2, 2)
        rank = banding.rank(wanted)
        pull, firmness = over_ranges(np.array([wanted * curvature, curvature])[:, rank])
        values = pull / np.maximum(firmness, 1e-9)
        by_bin = banding.cheapest(-values * pull / 2000, values, rank, SETTINGS.band_evidence / 1000)[1]
        curve = centred(by_bin, patients.counts[:, test])
        change = curve - curves[test]
        later += constants + (change - change @ curvature / curvature.sum()).take(row)
        curves[test] = curve
    return curves


def whole_points(curves: Curves, span: int, tests: Collection[int]) -> Points:
    """From 0 for each test's mildest band, up to `span` for the strongest test's worst."""
    per_log_odds = span / max(1e-9, *(np.ptp(curves[test]) for test in tests))
    return {t: np.rint(rounded((curves[t] - curves[t].min()) * per_log_odds)).astype(np.intp) for t in tests}


# Tuning a card's bands and whole points by cost, one line at a time. This wins back what rounding them lost.


def tuned(card: Card, exits: Exits[Points], bandings: Sequence[Banding]) -> Card:
    """The card with its bands and points tuned by cost.

    One pass over the lines, at the same limits. A line that does not pay is left with no points.
    """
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
    return replace(card, points={test: by_band - by_band.min() for test, by_band in points.items()})


def _costs(card: Card, exits: Exits[Points], first: int, row: Ints, totals: list[Ints], choices: int) -> Floats:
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
