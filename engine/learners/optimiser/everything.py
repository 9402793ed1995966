"""The comparison that orders every test for every patient."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import logit

from engine.learners.optimiser.patients import binned_patients, draw
from engine.learners.optimiser.risk_model.additive import fit_additive, terms_of
from engine.model.cohort import Cohort
from engine.model.costs import Costs
from engine.model.messages import Progress, part_of
from engine.model.protocol import Bands, Protocol, Route, Step
from engine.model.study import Study

POINTS_PER_LOG_ODDS = 20  # fine enough that rounding hardly changes a verdict
POOLING = 1.0  # between ridge regression and a sparse model; see fit_additive


def order_everything(cohort: Cohort, study: Study, progress: Progress) -> Protocol:
    """A points card of all tests with no early way out, decided by a regularised additive model."""
    assert study.costs is not None
    drawn, stands_for = draw(cohort, study.seed)
    sample = binned_patients(drawn, stands_for, study, part_of(progress, 0, 0.5))
    # A test that never varies is ordered all the same, and earns nothing.
    steps = {
        test.name: Step(test.name, Bands(groups=(test.levels,) if test.levels else ()), (), (0, 0))
        for test in cohort.tests
    }
    routes: tuple[Route, ...] = (study.costs.cheapest(cohort.positives / len(cohort)),)
    totals: tuple[int, ...] = ()
    if sample.binnings and 0 < drawn.positives < len(drawn):
        check_cancel = partial(progress, "Weighing all tests", 0.5)
        terms = terms_of(sample, check_cancel)
        curves = fit_additive(terms, terms.of(sample.bins), drawn.positive, POOLING, check_cancel)
        for binning, row in zip(
            sample.binnings, np.rint(curves.log_odds * POINTS_PER_LOG_ODDS).astype(int), strict=True
        ):
            bands, points = binning.merged(dict(enumerate(row[: binning.size].tolist())))
            steps[binning.column.name] = Step(binning.column.name, bands, (), (*points, 0))
        routes, totals = _zones(study.costs, curves.intercept + np.log(stands_for[1] / stands_for[0]))
    *earlier, last = steps.values()
    chain = [replace(step, routes=(following,)) for following, step in enumerate(earlier, 1)]
    return Protocol("order_everything", cohort.measures(steps), (*chain, replace(last, routes=routes, totals=totals)))


def _zones(costs: Costs, intercept: float) -> tuple[tuple[Route, ...], tuple[int, ...]]:
    """The verdicts from the lowest total to the highest, and the totals between them."""
    risks = [costs.losses.beta, costs.losses.alpha] if costs.losses and costs.may_refer else [costs.threshold]
    totals = np.unique(np.ceil((logit(np.clip(risks, 1e-15, 1 - 1e-15)) - intercept) * POINTS_PER_LOG_ODDS))
    routes: tuple[Route, ...] = ("rule out", "refer", "rule in") if len(totals) == 2 else ("rule out", "rule in")
    return routes, tuple(map(int, totals))
