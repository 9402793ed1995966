"""The comparison that orders every test for every patient."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import logit

from engine.learners.optimiser.cache import remembered
from engine.learners.optimiser.preparing import prepared
from engine.learners.optimiser.risk_model.additive import fit_additive
from engine.learners.optimiser.risk_model.terms import terms_of
from engine.learners.optimiser.settings import SETTINGS
from engine.model.arrays import Floats
from engine.model.cohort import Cohort
from engine.model.costs import Costs
from engine.model.messages import Progress, part_of
from engine.model.protocol import Bands, Protocol, Route, Step
from engine.model.study import Study

POINTS_PER_LOG_ODDS = 20  # fine enough that rounding hardly changes a verdict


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
