"""The comparison that orders every test for every patient."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.sparse import csr_array
from scipy.special import logit, softmax

from engine.learners.binning import Outcomes, coarsened, finely_binned
from engine.learners.optimiser.patients import prepared, remembered
from engine.learners.optimiser.risk_model.additive import fit_additive, terms_of
from engine.learners.optimiser.settings import SETTINGS
from engine.model.arrays import Floats, Ints
from engine.model.cohort import Cohort
from engine.model.costs import REFER, RULE_OUT, Costs, VerdictCosts
from engine.model.messages import Progress, part_of
from engine.model.protocol import Bands, Protocol, Route, Step
from engine.model.study import Study
from engine.scoring.routing import lead_of
from engine.validation.cross import by_content

POINTS_PER_LOG_ODDS = 20  # fine enough that rounding hardly changes a verdict
MOST_BANDS = 8
MOST_ROWS = 5000  # of each diagnosis
INVERSE_PENALTY = 0.5  # the prior variance of a band's log odds
SWEEPS = 3


def order_everything(cohort: Cohort, study: Study, progress: Progress) -> Protocol:
    """A points card of all tests with no early way out, decided by a regularised additive model."""
    assert study.costs is not None
    training = prepared(cohort, study, part_of(progress, 0, 0.5))
    real = training.real
    # A test that never varies is ordered all the same, and earns nothing.
    steps = {
        test.name: Step(test.name, Bands(groups=(test.levels,) if test.levels else ()), (), (0, 0))
        for test in training.cohort.tests
    }
    routes: tuple[Route, ...] = (study.costs.cheapest(real.shares[1].sum()),)
    totals: tuple[int, ...] = ()

    def fitted() -> tuple[Floats, float]:
        check_cancel = partial(progress, "Weighing all tests", 0.5)
        terms = terms_of(real, training.counts, check_cancel)
        model = fit_additive(terms, terms.of(real.bins), training.counts, SETTINGS.everything_pooling, check_cancel)
        return model.curves(len(real.bins)), model.weights[-1] + np.log(training.stands_for[1] / training.stands_for[0])

    if real.binnings and real.cases:
        curves, intercept = remembered(("everything", training.key), fitted)
        for binning, row in zip(real.binnings, np.rint(curves * POINTS_PER_LOG_ODDS).astype(int), strict=True):
            bands, points = binning.merged(dict(enumerate(row[: binning.size].tolist())))
            steps[binning.name] = Step(binning.name, bands, (), (*points, 0))
        routes, totals = _zones(study.costs, round(intercept, 9))
    *earlier, last = steps.values()
    chain = [replace(step, routes=(following,)) for following, step in enumerate(earlier, 1)]
    return Protocol("order_everything", cohort.measures(steps), (*chain, replace(last, routes=routes, totals=totals)))


def _zones(costs: Costs, intercept: float) -> tuple[tuple[Route, ...], tuple[int, ...]]:
    """The verdicts from the lowest total to the highest, and the totals between them."""
    risks = [costs.losses.beta, costs.losses.alpha] if costs.losses and costs.may_refer else [costs.threshold]
    totals = np.unique(np.ceil((logit(np.clip(risks, 1e-15, 1 - 1e-15)) - intercept) * POINTS_PER_LOG_ODDS))
    routes: tuple[Route, ...] = ("rule out", "refer", "rule in") if len(totals) == 2 else ("rule out", "rule in")
    return routes, tuple(map(int, totals))


def order_everything_in_columns(cohort: Cohort, study: Study, progress: Progress) -> Protocol:
    """The same for more than two diagnoses: a column of points for each, from a regularised multinomial model."""
    progress("Binning the results", 0.0)
    from sklearn.linear_model import LogisticRegression

    costs, totals = study.verdict_costs, cohort.totals(cohort.weight)
    sides = (np.flatnonzero(cohort.diagnosis == diagnosis) for diagnosis in range(len(totals)))
    drawn = cohort.take(np.concatenate([rows[:: len(rows) // MOST_ROWS + 1] for rows in sides]))
    drawn = replace(drawn, tests=by_content(drawn.tests, drawn.diagnosis))
    outcomes, fine = Outcomes.of(drawn), finely_binned(drawn, study, part_of(progress, 0, 0.3))
    tests = [test if test.name in study.cuts else coarsened(test, outcomes, MOST_BANDS) for test in fine]
    starts = np.cumsum([0, *(test.size + 1 for test in tests)])
    bands = np.column_stack([test.placed for test in tests]) + starts[:-1]
    known = np.column_stack([test.placed < test.size for test in tests])  # a blank earns nothing
    row_starts = np.arange(len(drawn) + 1, dtype=np.int32) * len(tests)
    features = csr_array((known.ravel() * 1.0, bands.ravel().astype(np.int32), row_starts), (len(drawn), starts[-1]))
    weight = np.ones(len(drawn)) if drawn.weight is None else drawn.weight
    progress("Weighing all tests", 0.5)
    model = LogisticRegression(C=INVERSE_PENALTY * outcomes.worth, max_iter=1000)
    model.fit(features, drawn.diagnosis, sample_weight=weight)
    stands_for = totals / np.maximum(drawn.totals(weight), 1e-300)
    slopes, intercepts = np.zeros((starts[-1], len(totals))), np.full(len(totals), -50.0)  # of one that nobody has
    seen = model.classes_[-len(model.coef_) :]
    slopes[:, seen], intercepts[model.classes_] = model.coef_.T, np.log(stands_for[model.classes_])
    intercepts[seen] += model.intercept_
    points = np.rint(slopes * POINTS_PER_LOG_ODDS).astype(np.int64)
    head_starts = np.rint((intercepts + _log_gravity(costs)) * POINTS_PER_LOG_ODDS).astype(np.int64)
    chances = softmax(features @ slopes + intercepts, axis=1) * (weight * stands_for[drawn.diagnosis])[:, None]
    routes, leads = place_leads((features @ points).astype(np.int64) + head_starts, chances, costs)
    points[: starts[1]] += head_starts
    steps = [
        Step(test.name, test.bins, (following,), columns=tuple(map(tuple, line.T.tolist())))
        for following, (test, line) in enumerate(zip(tests, np.split(points, starts[1:-1]), strict=True), 1)
    ]
    steps[-1] = replace(steps[-1], routes=routes, leads=leads)
    measures = cohort.measures(test.name for test in tests)
    return Protocol("order_everything", measures, tuple(steps), differential=cohort.differential)


def _log_gravity(costs: VerdictCosts) -> Floats:
    """By diagnosis, how much dearer it is to miss than to name in error, in log odds against the average other."""
    wrong = np.log(np.maximum(costs.regrets[costs.differential.naming], costs.regrets.max() * 1e-6))
    gravity: Floats = (wrong - wrong.T).mean(axis=0)
    return gravity


def place_leads(totals: Ints, chances: Floats, costs: VerdictCosts) -> tuple[tuple[Route, ...], tuple[int, ...]]:
    """The routes and leads of a card's last line, for totals and weighted chances by [patient, diagnosis].

    Each lead in turn is moved to where the expected cost is least. A verdict that never pays is left out.
    """
    differential, expected = costs.differential, chances @ costs.regrets.T
    last = REFER if costs.may_refer else RULE_OUT
    singles = differential.naming[np.argsort(-_log_gravity(costs).round(9), kind="stable")].tolist()
    order = [at for at in (*singles, *range(len(singles) + 1, len(differential.verdicts))) if at != last]
    leads = np.array([lead_of(totals, differential.left_open(differential.verdicts[at])) for at in order])
    needed, never = np.zeros(len(order), dtype=np.int64), np.iinfo(np.int64).max
    for line in [*reversed(range(len(order)))] * SWEEPS:
        needed[line] = never
        fits = np.vstack([leads >= needed[:, None], np.ones(len(totals), dtype=bool)])
        who = np.flatnonzero(~fits[:line].any(axis=0))
        instead = np.array([*order, last])[fits[:, who].argmax(axis=0)]
        values, which = np.unique(leads[line, who], return_inverse=True)
        gains = np.bincount(which, expected[who, instead] - expected[who, order[line]])[::-1].cumsum()[::-1].round(6)
        if gains.max(initial=0) > 0:
            needed[line] = values[gains.argmax()]
    kept = np.flatnonzero(needed < never)
    return tuple(differential.verdicts[at] for at in (*np.array(order)[kept], last)), tuple(needed[kept].tolist())
