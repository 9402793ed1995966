import numpy as np
import pytest

from engine.learners.binning import round_cuts, roundest
from engine.model.arrays import LONG, by_distinct


@pytest.mark.parametrize(
    ("low", "high", "decimals", "cut"),
    [
        (87, 113, 0, 100),
        (121, 128, 0, 125),
        (0.0061, 0.0072, 4, 0.007),
        (-3, 2, 0, 0),
        (-17, -12, 1, -15),
        (5, 6, 0, 6),
    ],
)
def test_the_roundest_cut_off_of_a_range(low, high, decimals, cut):
    assert roundest(low, high, decimals) == cut


def test_no_cut_off_is_finer_than_the_measurements():
    assert roundest(1.21, 1.24, decimals=1) is None


def test_a_sharp_cut_off_is_offered_exactly():
    values = np.arange(5000.0)
    assert 3217 in round_cuts(values, np.array([values < 3217, values >= 3217], dtype=float), 0, 32)


def test_a_long_column_is_worked_value_by_value():
    values = np.tile([0.5, np.nan, -2.0, 7.0], LONG)
    assert np.array_equal(by_distinct(np.negative, values), -values, equal_nan=True)
