from dataclasses import replace

import numpy as np
import pytest

from benchmarks.cohorts import World
from engine.learners.fit import learn
from engine.model.costs import VERDICTS, Costs
from engine.model.messages import InputError, no_progress
from engine.model.protocol import Bands, Condition, Limit, Protocol, Safeguards, Step
from engine.model.study import Study
from engine.model.table import Column, Measure
from engine.protocols.assembly import assemble
from engine.scoring.decision_table import compile_table
from engine.scoring.pricing import cheapest_stops, follow, mean_cost, stopped_after
from engine.scoring.routing import MANY, branch_counts, endings, layer_counts, moves
from tests.cards import every_patient, random_card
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


@pytest.mark.parametrize("no_result", ["refer", "neutral", "as_routed"])
def test_many_patients_end_where_each_would_line_by_line(no_result):
    for seed in range(12):
        card = random_card(seed, no_result)
        limits, only_if = (Limit("a", 1.2, 4.0, whole_below=3.0),), Condition("unrecorded > 1", ("unrecorded",))
        card = replace(card, safeguards=replace(card.safeguards, limits=limits, only_if=only_if))
        few, count = every_patient(card)
        card = replace(card, measures=(*card.measures, Measure(name="unrecorded")))
        few["a"] = replace(few["a"], values=few["a"].values + np.arange(count) % 3 / 4)
        expected = np.zeros((5, count), dtype=int)
        for move in moves(compile_table(card), few, count):
            expected[:, move.patients] = move.route + len(VERDICTS), move.step, move.reason, move.row, move.veto
        drawn = np.random.default_rng(seed).integers(count, size=MANY)
        ended = endings(card, {name: column.take(drawn) for name, column in few.items()}, MANY)
        assert ([ended.verdict, ended.step, ended.reason, ended.row, ended.veto] == expected[:, drawn]).all()


@pytest.mark.parametrize("steps", [TREE, CARD])
def test_the_counts_of_many_patients_are_those_of_few_multiplied(steps):
    cohort = ten_cohort()
    protocol, many = assemble("typed", steps, 0, cohort), cohort.take(np.tile(np.arange(10), MANY // 10))
    assert (branch_counts(protocol, many) == MANY // 10 * branch_counts(protocol, cohort)).all()


@pytest.mark.parametrize("times", [1, 400])
def test_few_and_many_results_fall_in_the_same_bands(times):
    column = Column(name="a", values=np.tile([-np.inf, 2, 3, 10, 11, np.inf, np.nan], times))
    assert Bands((3, 10), strict=(1,)).place(column).tolist() == [0, 0, 1, 1, 2, 2, 3] * times


@pytest.mark.parametrize("no_result", ["refer", "neutral", "as_routed"])
def test_many_patients_take_the_same_way_through_the_layers_as_few(no_result):
    cohort = replace(World(tests=12, missing=0.05).cohort(MANY + 2000), safeguards=Safeguards(no_result=no_result))
    protocol = learn(cohort, Study(costs=Costs(40, 80, 8, 4)), ["layers"], no_progress).layerings[0].protocol
    together = endings(protocol, cohort.columns, len(cohort))
    for rows in np.array_split(np.arange(len(cohort)), 2):
        apart = endings(protocol, cohort.take(rows).columns, len(rows))
        assert (
            [apart.verdict, apart.stage, apart.row]
            == np.array([together.verdict, together.stage, together.row])[:, rows]
        ).all()
