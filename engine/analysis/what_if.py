"""The what-if sweeps that refit the recommended method.

Stability is judged on subsamples. Drawing with replacement would put copies of a patient on both sides of the
optimiser's own checks.
"""

from collections import Counter
from dataclasses import replace

import numpy as np

from engine.analysis.fitting import fit
from engine.analysis.refits import refit
from engine.analysis.results import Scorer
from engine.learners.registry import METHODS
from engine.model.analysis import Analysis
from engine.model.arrays import Ints
from engine.model.cohort import Cohort
from engine.model.costs import CostMatrix, Costs, VerdictCosts
from engine.model.messages import Progress, no_progress, part_of
from engine.model.sweeps import Alternative, WhatIf
from engine.validation.cross import content_order, each, one_thread_of_algebra, strata
from engine.validation.usefulness import dearest_miss

FACTORS = (1 / 8, 1 / 4, 1 / 2, 1, 2, 4, 8)  # of the loss from a missed case
RESAMPLES = 20
RESAMPLED_SHARE = 0.632  # as many distinct patients as a bootstrap holds, without copies to fool inner validation


@one_thread_of_algebra()
def explore(analysis: Analysis, progress: Progress = no_progress) -> Analysis:
    """Add the frontier of money against missed cases, and how often each test is chosen."""
    cohort, study, costs = analysis.cohort, analysis.study, analysis.study.verdict_costs
    method, scorer = study.method, Scorer.of(analysis)

    def alternative(other: VerdictCosts, report: Progress) -> Alternative:
        result = analysis.results[method] if other == costs else refit(analysis, other, scorer, report)[1]
        assert result.protocol is not None
        return Alternative(dearest_miss(other)[0], result.protocol, result.training, result.held_out)

    def tests_chosen(resample: int, report: Progress) -> tuple[str, ...]:
        patients = cohort.take(_resampled(cohort, np.random.default_rng([study.seed, resample])))
        return fit(patients, study, [method], report).protocols[method].tests

    tried = [costs if factor == 1 else _with_misses_scaled(costs, factor) for factor in FACTORS]
    tried = [other for other in tried if other.may_refer or not METHODS[method].needs_referral]
    fits = len(tried) * (1 + study.folds)
    middle = fits / (fits + RESAMPLES)
    stage = "Refitting at other costs of a missed case"
    alternatives = [
        alternative(other, part_of(progress, middle * i / len(tried), middle * (i + 1) / len(tried), stage))
        for i, other in enumerate(tried)
    ]
    chosen = each(tests_chosen, range(RESAMPLES), cohort, part_of(progress, middle, 1), "Refitting on resamples")
    counts = Counter(test for tests in chosen for test in tests)
    counts.update(dict.fromkeys(analysis.protocol.tests, 0))
    return replace(analysis, what_if=WhatIf(tuple(alternatives), RESAMPLES, tuple(counts.most_common())))


def _with_misses_scaled(costs: VerdictCosts, factor: float) -> VerdictCosts:
    """The costs, had every missed case lost so many times as much."""
    if isinstance(costs, Costs):
        return replace(costs, false_negative=costs.true_positive + factor * dearest_miss(costs)[1])
    differential = costs.differential
    cells = costs.matrix + (factor - 1) * costs.regrets * differential.misses
    rows = dict(zip(differential.verdicts, map(tuple, cells.tolist()), strict=True))
    if not costs.prices_referral:
        del rows["refer"]
    return CostMatrix(differential.diagnoses, tuple(rows), tuple(rows.values()), differential.guarded or "")


def _resampled(cohort: Cohort, random: np.random.Generator) -> Ints:
    """A share of the patients of each outcome, each with all their rows."""
    order = content_order(cohort)
    person, diagnosis = strata(cohort, order)
    sides = (np.flatnonzero(diagnosis == present) for present in np.unique(diagnosis))
    drawn = [random.permutation(side)[: int(np.ceil(RESAMPLED_SHARE * len(side)))] for side in sides]
    return order[np.isin(person, np.concatenate(drawn))]
