"""Notices about what the recommendation's figures rest on."""

import numpy as np

from engine.model.analysis import Analysis
from engine.model.arrays import Flags
from engine.model.cohort import Cohort
from engine.model.messages import Notice, Value
from engine.model.metrics import Paths
from engine.validation.usefulness import ENOUGH_CASES

MANY_LACKING = 0.02  # of the patients; with fewer, it goes unsaid on page one


def evidence_notices(analysis: Analysis) -> list[Notice]:
    cohort, recommended = analysis.cohort, analysis.recommended
    notices = _about_blanks("rests_on_estimates", recommended.paths, cohort, cohort.estimated)
    if analysis.comparator.name == "order_everything":
        notices += _about_blanks("comparator_on_estimates", analysis.comparator.paths, cohort, cohort.estimated)
    if practice := analysis.results.get("current_practice"):
        notices += _about_blanks("practice_on_blanks", practice.paths, cohort, (*cohort.estimated, *cohort.not_offered))
    return notices + _few_recorded(analysis)


def _few_recorded(analysis: Analysis) -> list[Notice]:
    """Imputing adds no cases: a test that most patients lacked is known only from those who had it."""
    cohort = analysis.cohort
    recorded = [
        (count, cohort.columns[name].title, outcome)
        for name in set(analysis.protocol.tests) & set(cohort.estimated)
        for outcome, side in (("negative", ~cohort.positive), ("positive", cohort.positive))
        if (count := int((~np.isnan(cohort.columns[name].values[side])).sum())) < min(side.sum() / 2, ENOUGH_CASES)
    ]
    if not recorded:
        return []
    count, test, outcome = min(recorded)
    return [Notice("few_recorded", "info", {"test": test, "outcome": outcome}, count=count)]


def _about_blanks(code: str, paths: Paths, cohort: Cohort, tests: tuple[str, ...]) -> list[Notice]:
    """Counts the patients who are led to one of these tests, and have no result of it."""
    lacking: dict[str, Flags] = {}
    for name in tests:
        ordered = np.array([name in order for order in paths.orders])
        if ordered.any() and (own := ordered[paths.path] & np.isnan(cohort.columns[name].values)).any():
            lacking[cohort.columns[name].title] = own
    if not lacking:
        return []
    anyone = np.logical_or.reduce(list(lacking.values()))
    share = float(np.average(anyone, weights=cohort.weight))
    values: dict[str, Value] = {
        "tests": tuple(sorted(lacking, key=lambda name: (-lacking[name].sum(), name))),
        "share": share,
    }
    return [Notice(code, "warning" if share >= MANY_LACKING else "info", values, count=int(anyone.sum()))]
