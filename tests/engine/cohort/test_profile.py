import numpy as np

from engine.cohort.tallies import Profile, column_profile
from engine.model.table import Column
from tests.engine.reading.samples import read_cells


def test_counts_by_outcome():
    column, _ = read_cells(["a", "b", "b", "", "a", ""])
    profile = column_profile(column, diagnosis=np.array([1, 0, 1, 1, 2, 2]))
    assert profile == Profile(("a", "b"), ((0, 1, 1), (1, 1, 0)), (0, 1, 1))


def test_numbers_get_round_bins_that_an_outlier_does_not_stretch():
    profile = column_profile(Column(name="x", values=np.array([*range(200), 1e6, np.nan])))
    assert profile.labels[:2] == ("< 20", "20 to < 40") and profile.labels[-1] == "≥ 180"
    assert (profile.totals, profile.missing) == ((20,) * 9 + (21,), 1)


def test_rare_texts_share_a_bin_and_an_empty_column_has_none():
    profile = column_profile(read_cells([f"w{n}" for n in range(30)])[0])
    assert (profile.labels[-1], profile.totals[-1]) == ("others", 19)
    assert column_profile(read_cells(["", ""])[0]) == Profile((), (), (0, 0, 2))
