import numpy as np
import pytest

from engine.cohort.build import build_cohort
from engine.learners.fit import learn
from engine.model.costs import Costs
from engine.model.messages import no_progress
from tests.kit import random_patients, study_of, table_of


def learned(frame, costs):
    study = study_of(costs, no_result="neutral")
    return learn(build_cohort(table_of(frame), study), study, ["threshold"], no_progress).protocols["threshold"]


# Three groups of 100, with risks of 5%, 20% and 70%.
GROUPS = {
    "x": np.repeat([1, 2, 3], 100),
    "sick": np.where(np.arange(300) % 100 < np.repeat([5, 20, 70], 100), "yes", "no"),
}


@pytest.mark.parametrize(("costs", "cut"), [(Costs(1, 10), 2), (Costs(1, 1), 3)])
def test_leaves_are_decided_by_the_threshold_of_the_costs(costs, cut):
    steps = learned(GROUPS, costs).steps
    assert (steps[-1].bands.cuts, steps[-1].routes[:2]) == ((cut,), ("rule out", "rule in"))


def test_nobody_is_tested_where_every_leaf_has_one_verdict():
    protocol = learned(GROUPS, Costs(10, 1))
    assert (protocol.steps, protocol.start) == ((), "rule out")


def test_the_tree_is_five_deep_at_most_and_never_branches_on_a_blank():
    protocol = learned(random_patients(0, 600), Costs(1, 2))
    protocol.check()
    assert protocol.depth == 5
    assert all(step.routes[-1] in step.routes[:-1] for step in protocol.steps)
