from dataclasses import replace

import numpy as np

from engine.analysis.fitting import fit
from engine.model.messages import no_progress
from engine.model.study import Study
from engine.validation.cross import by_content, content_order
from tests.engine.learners.cohorts import COSTS, cohort_of, number


def test_findings_that_are_equally_common_are_ordered_by_whom_they_were_found_in():
    found = np.eye(6)[:, :3].T + np.eye(6)[[3, 3, 4]]
    sick = np.arange(6) == 0
    orders = [
        [test.values.tolist() for test in by_content(list(map(number, names, found)), sick)]
        for names in ("abc", "cba", "bca")
    ]
    assert orders[0] == orders[1] == orders[2]


def test_no_name_changes_the_order_of_the_patients_the_estimates_or_the_protocol():
    rng = np.random.default_rng(0)
    sick = rng.random(200) < 0.3
    results = np.where(rng.random((3, 200)) < 0.15, np.nan, rng.normal(sick, size=(3, 200)))
    found = []
    for names in ("abc", "zxy"):
        cohort = replace(cohort_of(sick, *map(number, names, results)), estimated=tuple(names))
        protocols = fit(cohort, Study(costs=COSTS), ("card", "tree", "threshold"), no_progress).protocols.values()
        steps = [[replace(step, test=names.index(step.test), rounds=()) for step in each.steps] for each in protocols]
        found.append((content_order(cohort).tolist(), steps))
    assert found[0] == found[1] and all(found[0][1])
