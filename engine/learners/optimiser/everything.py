"""The comparison that orders every test for every patient."""

import numpy as np

from engine.learners.optimiser.additive import fit_additive, terms_of
from engine.learners.optimiser.card_steps import banded
from engine.learners.optimiser.sample import draw, graded
from engine.learners.optimiser.scales import WIDTH
from engine.model.cohort import Cohort
from engine.model.messages import Progress, part_of
from engine.model.protocol import Bands, Protocol, Step
from engine.model.study import Study

MOST_OF_AN_OUTCOME = 10_000
POINTS_PER_LOG_ODDS = 20


def order_everything(cohort: Cohort, study: Study, progress: Progress) -> Protocol:
    """A points card of all tests with no early way out, decided by a regularised logistic model."""
    assert study.costs is not None
    drawn, stands_for = draw(cohort, MOST_OF_AN_OUTCOME, study.seed)
    sample = graded(drawn, stands_for, study, part_of(progress, 0, 0.5))
    if not sample.scales or drawn.positives in (0, len(drawn)):
        return Protocol("order_everything", (), (), study.costs.cheapest(cohort.positives / len(cohort)))
    terms = terms_of(sample)
    counts = (sample.shares > 0).astype(float)
    log_odds = fit_additive(terms, terms.of(sample.grades), counts, 2.0, lambda: progress("Weighing all tests", 0.5))
    intercept = log_odds[0, WIDTH - 1] + np.log(stands_for[1] / stands_for[0])
    points = np.rint((log_odds - log_odds[:, -1:]) * POINTS_PER_LOG_ODDS).astype(int)
    scored = {scale.column.name: banded(scale, row) for scale, row in zip(sample.scales, points, strict=True)}
    losses = study.costs.losses
    limits = [losses.beta, losses.alpha] if losses and losses.deferring_pays else [study.costs.threshold]
    risk = np.clip(limits, 1e-12, 1 - 1e-12)
    totals = tuple(sorted({int(t) for t in np.ceil((np.log(risk / (1 - risk)) - intercept) * POINTS_PER_LOG_ODDS)}))
    steps = []
    for position, test in enumerate(cohort.tests, 1):
        bands, by_band = scored.get(test.name, (Bands(groups=(test.levels,) if test.levels else ()), (0, 0)))
        if position < len(cohort.tests):
            steps.append(Step(test.name, bands, (position,), by_band))
        elif len(totals) == 2:
            steps.append(Step(test.name, bands, ("rule out", "refer", "rule in"), by_band, totals))
        else:
            steps.append(Step(test.name, bands, ("rule out", "rule in"), by_band, totals))
    return Protocol("order_everything", cohort.measures(cohort.columns), tuple(steps))
