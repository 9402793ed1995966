"""The points of a card with a column for each diagnosis: from a multinomial model, and then tuned by cost.

Most cells stay empty. The model takes up one step in one column at a time, and only if that earns its place.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate

import numpy as np

from engine.learners.binning import log_likelihood
from engine.learners.optimiser.banding import Banding, over_ranges
from engine.learners.optimiser.card.columns import ColumnCard, Columns, LeadThresholds, Line, leads_of
from engine.learners.optimiser.card.plan import layout_complexity, tests_of
from engine.learners.optimiser.card.points import outcome_weights, stage_weights
from engine.learners.optimiser.objective import Objective, Path, Rounds
from engine.learners.optimiser.patients import MISSING, WIDTH, Patients
from engine.learners.optimiser.risk_model.additive import CONSTANT_PENALTY, MOST_STEPS
from engine.learners.optimiser.settings import SETTINGS
from engine.model.arrays import Flags, Floats, Ints

STEPS_PER_LOG_ODDS = 4  # while layouts are compared
SMALL_GAIN = 0.002  # in log likelihood for each patient; what is left after a step that gains so little is negligible


@dataclass(frozen=True, eq=False)
class Multinomial:
    """A ridge model in which each feature adds to the log odds of one diagnosis. The first ones are constants."""

    features: Floats  # by [feature, row]
    column: Ints  # by feature
    counts: Floats  # by [diagnosis, row]

    @property
    def penalty(self) -> Floats:
        return np.where(np.arange(len(self.column)) < len(self.counts), CONSTANT_PENALTY, SETTINGS.points_ridge)

    def log_odds(self, weights: Floats) -> Floats:
        """By [diagnosis, row]."""
        return ((self.column == np.arange(len(self.counts))[:, None]) * weights) @ self.features

    def at(self, weights: Floats) -> tuple[float, Floats]:
        """The negated log likelihood with its penalty, and the risks by [diagnosis, row]."""
        log_odds = self.log_odds(weights)
        log_odds -= log_odds.max(axis=0)
        odds = np.exp(log_odds)
        total = odds.sum(axis=0)
        loss = np.vdot(self.counts, np.log(total) - log_odds) + self.penalty @ weights**2 / 2
        return float(loss), odds / total

    def fit(self, weights: Floats) -> tuple[Floats, Floats, Floats]:
        """The best weights from this start, the risks that they give, and the weights' covariance."""
        patients, (loss, risk) = self.counts.sum(axis=0), self.at(weights)
        same_column = self.column == self.column[:, None]
        for _ in range(MOST_STEPS):
            root = np.sqrt(risk).take(self.column, axis=0)
            scaled = self.features * root
            scaled *= np.sqrt(patients)
            gram = scaled @ scaled.T * same_column
            scaled *= root
            covariance = np.linalg.inv(gram - scaled @ scaled.T + np.diag(self.penalty))
            slope = (self.features @ (self.counts - patients * risk).T)[np.arange(len(weights)), self.column]
            step, before = covariance @ (slope - self.penalty * weights), loss
            loss, risk = self.at(weights + step)
            is_whole = True
            while loss > before + 1e-6:
                step, is_whole = step / 2, False
                loss, risk = self.at(weights + step)
            weights = weights + step
            if is_whole and before - loss < SMALL_GAIN * patients.sum():
                break
        return weights, risk, covariance


def _bands(banding: Banding, costs: Floats, rank: Ints) -> Ints:
    """Each bin's band, that of a missing result last, given the negated log likelihood of each range in this rank."""
    firsts = np.indices(costs.shape)[0].astype(float)
    by_bin = replace(banding, shape="one way").cheapest(costs / 1000, firsts, rank, SETTINGS.band_evidence / 1000)[1]
    by_bin[MISSING] = WIDTH
    return np.unique(by_bin, return_inverse=True)[1]


def _marginal_curves(counts: Floats, banding: Banding) -> Floats:
    """By [diagnosis, bin], what a test says on its own, from patients by [diagnosis, bin]. A blank says nothing."""
    band: Ints = np.arange(WIDTH)
    if banding.binning.ordered and (size := banding.binning.size) > SETTINGS.most_bands:
        band = _bands(banding, -log_likelihood(np.maximum(over_ranges(counts[:, :size]), 0)), np.arange(size))
    known = np.array([np.bincount(band[:MISSING], side, WIDTH) for side in counts[:, :MISSING]])
    sizes = known.sum(axis=0)
    expected = (known.sum(axis=1, keepdims=True) + 1e-9) / (sizes.sum() + 1e-9)
    curves = np.log((known + expected) / (expected * (sizes + 1)))
    curves -= curves.mean(axis=0)
    curves = (curves - (curves @ sizes / (sizes.sum() + 1e-9))[:, None]).take(band, axis=1)
    curves[:, MISSING] = 0
    return curves


class ColumnScorer:
    """Judges a layout by a model of the tests read after each round, in which each test has a curve for each column."""

    def __init__(self, patients: Patients, quick: Patients, bandings: Sequence[Banding], objective: Objective) -> None:
        self.patients, self.bandings, self.objective = quick, bandings, objective
        self.exits, self.scale = LeadThresholds(quick, objective), outcome_weights(patients, objective)[:, None]
        self.counts = quick.shares * self.scale
        counts = patients.counts * (self.scale / patients.size)[:, None]
        self._curves = list(map(_marginal_curves, counts.swapaxes(0, 1), bandings))
        self._features = np.array(
            [curves.take(row, axis=1) for curves, row in zip(self._curves, quick.bins, strict=True)]
        )
        self._fits: dict[Path, tuple[Floats, Floats]] = {}  # weights by [constants or test, diagnosis], and covariance
        self._leads: dict[Path, Ints] = {}
        self._gains: dict[Path, Floats] = {}

    def _model(self, tests: Path) -> Multinomial:
        features = np.vstack([np.ones_like(self.counts), *self._features[list(tests)]])
        return Multinomial(features, np.arange(len(features)) % len(self.counts), self.counts)

    def _fitted(self, tests: Path) -> tuple[Floats, Floats]:
        """For tests in order. The fit starts from that of the most similar set."""
        if tests not in self._fits:
            start = np.zeros((len(tests) + 1, len(self.counts)))
            if self._fits:
                near = min(self._fits, key=lambda other: len({*other} ^ {*tests}))
                known = dict(zip((-1, *near), self._fits[near][0], strict=True))
                start = np.array([known.get(test, start[0]) for test in (-1, *tests)])
            model = self._model(tests)
            weights, _, covariance = model.fit(start.ravel())
            self._fits[tests] = weights.reshape(start.shape), covariance
            totals = np.rint((STEPS_PER_LOG_ODDS * model.log_odds(weights)).round(5)).astype(np.int16)
            self._leads[tests] = leads_of(totals, self.objective.differential)
        return self._fits[tests]

    def centre_on(self, tests: Sequence[int]) -> bool:
        return False

    def cost(self, rounds: Rounds) -> float:
        read = [tuple(sorted(tests)) for tests in accumulate(rounds)]
        for tests in read:
            self._fitted(tests)
        cost, leads = self.exits.place(rounds, [self._leads[tests] for tests in read])
        cells = SETTINGS.usual_cells * SETTINGS.cell_penalty * len(read[-1])
        return cost + self.objective.line_penalty * (layout_complexity(rounds, sum(map(len, leads[:-1]))) + cells)

    def gains(self, tests: Sequence[int]) -> Floats:
        if (read := tuple(sorted(tests))) not in self._gains:
            model, (weights, covariance) = self._model(read), self._fitted(read)
            risk, patients, offered = model.at(weights.ravel())[1], self.counts.sum(axis=0), self._features
            slope = np.einsum("tdn,dn->td", offered, self.counts - patients * risk)
            shared = offered * risk
            weighted = shared * patients
            gram = np.einsum("tdn,tdn->td", weighted, offered)[:, :, None] * np.eye(len(risk))
            gram += SETTINGS.points_ridge * np.eye(len(risk)) - weighted @ shared.swapaxes(1, 2)
            across = weighted.reshape(-1, len(patients)) @ (model.features * -risk.take(model.column, axis=0)).T
            across = across.reshape(*slope.shape, -1)
            for diagnosis, kept in enumerate(model.column == np.arange(len(risk))[:, None]):
                across[:, diagnosis, kept] += weighted[:, diagnosis] @ model.features[kept].T
            variances, axes = np.linalg.eigh(gram - across @ covariance @ across.swapaxes(1, 2))
            gains = ((slope[:, None] @ axes)[:, 0] ** 2 / np.maximum(variances, SETTINGS.points_ridge)).sum(axis=1) / 2
            gains[list(read)] = 0
            self._gains[read] = gains.round(5)
        return self._gains[read].copy()

    def weakest(self, tests: Sequence[int]) -> list[int]:
        weights, covariance = self._fitted(read := tuple(sorted(tests)))
        blocks = np.einsum("tdte->tde", covariance.reshape(weights.shape * 2))
        missed = (weights * np.linalg.solve(blocks, weights[:, :, None])[:, :, 0]).sum(axis=1)[1:]
        return [read[at] for at in np.argsort(missed.round(5), kind="stable")]

    def bands(self, rounds: Rounds) -> dict[int, Ints]:
        """By test, each bin's band: those that serve best beside the other tests, from its round onwards."""
        sums = {test: np.zeros((2, len(self.counts), WIDTH)) for test in tests_of(rounds)}
        patients = self.counts.sum(axis=0)
        for tests, importance in zip(accumulate(rounds), stage_weights(rounds), strict=True):
            weights = self._fitted(read := tuple(sorted(tests)))[0]
            risk = self._model(read).at(weights.ravel())[1]
            parts = (self.counts - patients * risk, patients * risk * (1 - risk))
            for test, weight in zip(read, weights[1:], strict=True):
                row = self.patients.bins[test]
                slope, firmness = np.array([[np.bincount(row, side, WIDTH) for side in part] for part in parts])
                firmness += SETTINGS.points_ridge / WIDTH
                wanted = weight[:, None] * self._curves[test] + (slope / firmness).clip(-2, 2)
                wanted -= np.average(wanted, axis=1, weights=firmness, keepdims=True)
                sums[test] += importance * np.array([wanted * firmness, firmness])
        found = {}
        for test, (pull, firmness) in sums.items():
            # Levels without an order are ranked by the column to which they matter most.
            main = (pull**2 / firmness).sum(axis=1).round(5).argmax()
            rank = self.bandings[test].rank((pull[main] / firmness[main]).round(5))
            gain = over_ranges(pull[:, rank]) ** 2 / np.maximum(over_ranges(firmness[:, rank]), 1e-9)
            found[test] = _bands(self.bandings[test], -gain.sum(axis=0) / 2, rank)
        return found


def pooled(patients: Patients, bands: Mapping[int, Ints]) -> Patients:
    """The patients with one row for all who share their red flags and their bands, which are by [test][bin]."""
    group = np.zeros(len(patients), dtype=np.int64)
    for test, band in bands.items():
        group = group * (band[MISSING] + 1) + band.take(patients.bins[test])
    for forbidden in patients.flags.forbidden if patients.flags else ():
        group = np.unique(2 * group + forbidden, return_inverse=True)[1] if forbidden.any() else group
    _, firsts, group = np.unique(group, return_index=True, return_inverse=True)
    return replace(patients.take(firsts), shares=np.array([np.bincount(group, side) for side in patients.shares]))


def keeps_shape(banding: Banding, points: Floats | Ints, columns: Ints) -> bool:
    """Whether, from some mildest band outwards, no illness loses points and the normal diagnosis gains none.

    The points are by [any, band], and `columns` says to which diagnosis each belongs.
    """
    if banding.shape == "any" or not banding.binning.ordered:
        return True
    steps = np.diff(points) * np.where(columns, 1, -1)[:, None]
    last = steps.shape[1]
    mildest = {"higher": [0], "lower": [last], "one way": [0, last]}.get(banding.shape, range(last + 1))
    return any((steps[:, :band] <= 0).all() and (steps[:, band:] >= 0).all() for band in mildest)


@cache
def _runs(bands: int, ordered: bool) -> Flags:
    """By [run, band], the sets of bands that may earn points together: those at either end, or else any."""
    if ordered:
        upper = np.arange(bands) >= np.arange(1, bands)[:, None]
        return np.vstack([upper, ~upper])
    return (np.arange(1, 2**bands - 1)[:, None] >> np.arange(bands)) % 2 == 1


@dataclass(frozen=True)
class _Term:
    """Points, given or taken away, in one column for one run of a test's bands."""

    test: int
    run: int
    column: int
    sign: int


class SparseFit:
    """Chooses the terms of one layout so that the totals serve after every round, and not only after the last."""

    def __init__(self, patients: Patients, scorer: ColumnScorer, rounds: Rounds) -> None:
        self._bands, self._bandings = scorer.bands(rounds), scorer.bandings
        self.patients = pooled(patients, self._bands)
        read = list(accumulate(rounds))
        stages = [pooled(self.patients, {test: self._bands[test] for test in tests}) for tests in read]
        weights = stage_weights(rounds) * [bool(tests) for tests in read]
        self._counts = np.hstack([stage.shares * scorer.scale * w for stage, w in zip(stages, weights, strict=True)])
        self._least_gain = SETTINGS.cell_penalty * scorer.objective.line_penalty * self._counts.sum() / 2
        self._mixes, self._runs, self._features = {}, {}, {}
        for test, band in self._bands.items():
            known = patients.counts[:, test, :MISSING] + 1e-12
            mix = np.bincount(band[:MISSING], (known / known.sum(axis=1, keepdims=True)).mean(axis=0)).astype(float)
            runs = _runs(len(mix), self._bandings[test].binning.ordered)
            by_bin = np.column_stack([runs, runs @ mix]).take(band, axis=1)
            parts = (by_bin[:, stage.bins[test]] * (test in tests) for stage, tests in zip(stages, read, strict=True))
            self._mixes[test], self._runs[test], self._features[test] = mix, runs, np.hstack(list(parts))
        self._terms: list[_Term] = []
        self._weights = np.zeros(len(self._counts))
        self._select()

    def _model(self) -> Multinomial:
        features = np.vstack([np.ones_like(self._counts), *(self._features[t.test][t.run] for t in self._terms)])
        columns = np.array([*range(len(self._counts)), *(term.column for term in self._terms)])
        return Multinomial(features, columns, self._counts)

    def _select(self) -> None:
        """In turn, each line takes up its most promising term, and the terms that do not earn their place go."""
        tried: set[_Term] = set()
        self._weights, risk, _ = self._model().fit(self._weights)
        for _ in range(2 * len(self._counts) + SETTINGS.most_bands):
            new = [term for test in self._bands if (term := self._most_promising(test, risk, tried))]
            if not new:
                break
            tried.update(new)
            self._terms += new
            self._weights, risk, covariance = self._model().fit(np.append(self._weights, np.zeros(len(new))))
            if self._prune(covariance):
                risk = self._model().at(self._weights)[1]
        self._weights, _, covariance = self._model().fit(self._weights)
        self._prune(covariance)

    def _most_promising(self, test: int, risk: Floats, tried: set[_Term]) -> _Term | None:
        patients, features, runs = self._counts.sum(axis=0), self._features[test], self._runs[test]
        variance = patients * risk * (1 - risk)
        slope = features @ (self._counts - patients * risk).T
        firmness = features**2 @ variance.T - (features @ variance.T) ** 2 / (variance.sum(axis=1) + 1e-9)
        cells = runs.sum(axis=1, keepdims=True) * np.where(slope < 0, 1.5, 1)
        # This leaves out what the other terms would give way, and so falls short of the gain.
        merit = (slope**2 / (firmness + SETTINGS.points_ridge) - self._least_gain * cells).round(5)
        had = [term for term in self._terms if term.test == test]
        for best in np.argsort(-merit, axis=None, kind="stable")[: np.count_nonzero(merit > 0)].tolist():
            run, column = divmod(best, len(risk))
            terms = [*had, term := _Term(test, run, column, 1 if slope[run, column] > 0 else -1)]
            if term not in tried and replace(term, sign=-term.sign) not in had:
                points = np.array([term.sign * runs[term.run] for term in terms])
                if keeps_shape(self._bandings[test], points, np.array([term.column for term in terms])):
                    return term
        return None

    def _prune(self, covariance: Floats) -> bool:
        """Drop the terms that have changed sign, gain too little or crowd the card. Gives whether there were any."""
        first, before = len(self._counts), len(self._terms)
        while self._terms:
            signed = self._weights[first:] * [term.sign for term in self._terms]
            cells = [self._runs[term.test][term.run].sum() for term in self._terms]
            worth = (signed * np.abs(signed) / np.diag(covariance)[first:] / 2 / cells).round(5)
            table = first * sum(len(self._mixes[test]) for test in {term.test for term in self._terms})
            room = min(SETTINGS.most_cells, SETTINGS.most_filled * table)
            if (
                worth.min() > self._least_gain
                and sum(map(np.count_nonzero, self._cells(np.abs(signed)).values())) <= room
            ):
                break
            del self._terms[worst := int(worth.argmin())]
            kept, shift = np.arange(len(self._weights)) != first + worst, covariance[first + worst]
            self._weights = (self._weights - shift * self._weights[first + worst] / shift[first + worst])[kept]
            covariance = (covariance - np.outer(shift, shift) / shift[first + worst])[np.ix_(kept, kept)]
        return len(self._terms) < before

    def _cells(self, weights: Floats) -> dict[int, Floats]:
        cells = {test: np.zeros((len(self._counts), len(mix))) for test, mix in self._mixes.items()}
        for term, weight in zip(self._terms, weights, strict=True):
            cells[term.test][term.column] += weight * self._runs[term.test][term.run]
        return cells

    def whole_points(self, span: int) -> Columns:
        """Points that would run up to `span`, cut off at the most that a cell may hold."""
        head_starts, weights = np.split(self._weights, [len(self._counts)])
        exact, most = self._cells(weights), max(SETTINGS.spans)
        per_log_odds = span / max(1e-9, *(np.abs(cells).max() for cells in exact.values()))
        whole = self._cells(np.rint((weights * per_log_odds).round(5)))
        # The head starts make up for what rounding took from each diagnosis's patients.
        lost = sum((exact[test] * per_log_odds - whole[test]) @ mix for test, mix in self._mixes.items())
        lines = {
            test: Line(band, self._mixes[test], whole[test].clip(-most, most).astype(np.intp))
            for test, band in self._bands.items()
        }
        return Columns(lines, np.rint((head_starts * per_log_odds + lost).round(5)).astype(np.intp))


def tuned_columns(card: ColumnCard, patients: Patients, objective: Objective, bandings: Sequence[Banding]) -> Columns:
    """The card's points after one pass over its head starts and its cells, at the same leads."""
    patients = pooled(patients, {test: card.points.lines[test].band for test in card.tests})
    charges = np.cumsum(objective.added(card.rounds))

    def cheapest(options: Sequence[Columns], among: Patients) -> Columns:
        losses, costs = objective.losses_of(among.shares), []
        for points in options:
            verdict, last_round = replace(card, points=points).stops(among, objective)
            cost = (losses[verdict, np.arange(len(among))] + charges.take(last_round) * among.weight).sum()
            costs.append(
                round(cost + objective.line_penalty * sum(line.complexity for line in points.lines.values()), 10)
            )
        return options[int(np.argmin(costs))]

    points, last_round = card.points, card.stops(patients, objective)[1]
    for step in np.eye(len(points.head_starts), dtype=np.intp):
        points = cheapest([replace(points, head_starts=points.head_starts + by * step) for by in (0, 1, -1)], patients)
    for test in card.tests:
        line = points.lines[test]
        reaching = last_round >= next(number for number, tests in enumerate(card.rounds) if test in tests)
        placed = line.band.take(patients.bins[test])
        for column in np.flatnonzero(line.cells.any(axis=1)).tolist():
            for value in np.unique(line.cells[column][line.cells[column] != 0]).tolist():
                alike = line.cells[column] == value
                changed = (
                    replace(points.lines[test], cells=cells)
                    for cells in _changed(points.lines[test].cells, column, alike)
                )
                allowed = [new for new in changed if keeps_shape(bandings[test], new.cells, np.arange(len(new.cells)))]
                options = [points, *(replace(points, lines=points.lines | {test: new}) for new in allowed)]
                points = cheapest(
                    options, patients.take(np.flatnonzero(reaching & np.append(alike, True).take(placed)))
                )
    return points


def _changed(cells: Ints, column: int, bands: Flags) -> Iterator[Ints]:
    """With a point more or less in these bands of a column, or with none."""
    value = int(cells[column, bands][0])
    for other in sorted({0, value - 1, value + 1}):
        if abs(other) <= max(SETTINGS.spans):
            new = cells.copy()
            new[column, bands] = other
            yield new
