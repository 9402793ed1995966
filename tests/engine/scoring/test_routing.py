import pytest

from engine.model.costs import VERDICTS
from engine.model.messages import InputError
from engine.model.protocol import Bands, Protocol, Step
from engine.protocols.assembly import assemble
from engine.scoring.pricing import cheapest_stops, follow, mean_cost, stopped_after
from engine.scoring.routing import branch_counts, layer_counts
from tests.kit import TEN_STUDY, ten_cohort

LEVELS = Bands(groups=(("low",), ("high",)))
TREE = (
    Step("a", Bands((3, 10)), ("rule out", 1, "rule in", 1)),
    Step("b", LEVELS, ("rule out", "rule in", "refer")),
)
CARD = (
    Step("a", Bands((3, 10)), ("rule out", 1, "rule in"), points=(0, 5, 9, 4), totals=(1, 9)),
    Step("b", LEVELS, ("rule out", "refer", "rule in"), points=(-2, 3, 0), totals=(5, 8)),
)
BY_HAND = [
    "rule out",
    "rule out",
    "rule in",
    "rule out",
    "rule in",
    "refer",
    "rule out",
    "rule in",
    "rule in",
    "rule out",
]


def verdicts(paths):
    return [VERDICTS[code] for code in paths.verdict]


@pytest.mark.parametrize("steps", [TREE, CARD])
def test_patients_follow_their_own_paths_and_pay_for_missing_results(steps):
    cohort = ten_cohort()
    paths = follow(assemble("tree", steps, 0, cohort), cohort)
    assert verdicts(paths) == BY_HAND
    assert paths.paid.tolist() == [2, 2, 9, 9, 9, 9, 9, 2, 2, 9]
    assert mean_cost(paths, cohort.positive, TEN_STUDY.costs) == pytest.approx((62 + 25) / 10)


def test_counts_by_branch_and_by_layer():
    cohort = ten_cohort()
    protocol = assemble("tree", TREE, 0, cohort)
    assert branch_counts(protocol, cohort).tolist() == [[2, 0], [2, 3], [0, 2], [1, 0], [3, 0], [0, 2], [0, 1]]
    assert layer_counts(protocol, cohort).tolist() == [[2, 6, 2], [3, 1, 2]]


def test_a_strict_cut_keeps_its_own_value_below():
    column = ten_cohort().columns["a"]
    assert Bands((3,)).place(column)[1:4].tolist() == [0, 1, 1]
    assert Bands((3,), strict=(0,)).place(column)[1:4].tolist() == [0, 0, 1]


def test_stopping_early_gives_the_undecided_their_cheapest_verdict():
    cohort = ten_cohort()
    protocol = assemble("tree", TREE, 0, cohort)
    for costs, middle in ((TEN_STUDY.costs, "refer"), (type(TEN_STUDY.costs)(40, 100), "rule in")):
        stopped = stopped_after(follow(protocol, cohort, cheapest_stops(protocol, cohort, costs)), 1)
        assert verdicts(stopped) == ["rule out"] * 2 + [middle] * 5 + ["rule in"] * 2 + [middle]
        assert set(stopped.paid) == {2}


@pytest.mark.parametrize(
    "steps",
    [
        (Step("a", Bands((5, 3)), ("rule out",) * 4),),
        (Step("a", Bands((3,)), ("rule out", "rule in")),),
        (Step("a", Bands((3,)), ("rule out", 0, 0)),),
        (Step("a", Bands((3,)), ("rule out", 7, 7)),),
        (Step("b", Bands((3,)), ("rule out",) * 3),),
        (Step("other", Bands(), ("rule out",) * 2),),
        (Step("a", Bands((3,)), ("rule in",), points=(1,)),),
        (),
    ],
)
def test_a_protocol_that_cannot_run_is_refused(steps):
    with pytest.raises(InputError):
        Protocol("tree", ten_cohort().measures("ab"), steps).check()
