import numpy as np
import pytest

from engine.protocols.directions import worse_side
from tests.engine.learners.cohorts import cohort_of, number


@pytest.mark.parametrize(
    ("shift", "given", "side"),
    [(1, None, "higher"), (-1, "any", "lower"), ((-3, 3, 3), None, "either"), (1, "lower", "lower")],
)
def test_the_worse_side_is_the_given_one_or_else_that_of_the_patients(shift, given, side):
    rng = np.random.default_rng(0)
    sick = rng.random(400) < 0.3
    test = number("marker", rng.normal(sick * np.resize(shift, 400)), direction=given)
    assert worse_side(test, cohort_of(sick, test)) == side
