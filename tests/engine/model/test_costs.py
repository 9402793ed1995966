import math

import pytest

from engine.model.costs import Costs
from engine.model.tariff import Price, Rules, Tariff


def test_a_missed_case_ten_times_as_dear_moves_the_threshold_to_one_eleventh():
    assert Costs(false_positive=1, false_negative=10).threshold == pytest.approx(1 / 11)


def test_the_costs_of_right_verdicts_are_subtracted_by_column():
    shifted, plain = Costs(5 + 7, 4 + 2, 1 + 2, 2 + 7, true_positive=2, true_negative=7), Costs(5, 4, 1, 2)
    assert (shifted.losses, shifted.threshold) == (plain.losses, plain.threshold)
    assert shifted.matrix.tolist() == [[7, 6], [9, 3], [12, 2]]


@pytest.mark.parametrize(
    ("risk", "verdict"), [(0.39, "rule out"), (0.4, "rule out"), (0.41, "refer"), (0.74, "refer"), (0.75, "rule in")]
)
def test_the_three_zones(risk, verdict):
    assert Costs(5, 4, 1, 2).cheapest(risk) == verdict


@pytest.mark.parametrize("costs", [Costs(4, 8), Costs(4, 8, 4, 2), Costs(4, 8, 9, 9)])
def test_nobody_is_referred_where_deferring_cannot_pay(costs):
    assert not costs.may_refer
    assert {costs.cheapest(step / 30) for step in range(31)} == {"rule in", "rule out"}


@pytest.mark.parametrize(
    ("costs", "field"),
    [
        (Costs(0, 1), "false_positive"),
        (Costs(1, 3, true_positive=3), "false_negative"),
        (Costs(5, 5, -1, 1), "defer_positive"),
        (Costs(5, 5, 1, None), "defer_negative"),
        (Costs(math.nan, 1), "false_positive"),
        (Costs(1, math.inf), "false_negative"),
    ],
)
def test_an_impossible_cost_is_blamed_on_its_own_cell(costs, field):
    assert list(costs.faults()) == [field]


PRICES = (Price("a", 10, "blood", 3), Price("b", 8, "blood", 2), Price("c", 50))


@pytest.mark.parametrize(
    ("rules", "path", "price"),
    [
        (Rules(), "ab", 12),
        (Rules(), "ba", 11),
        (Rules(), "aca", 60),
        (Rules(known=("a",)), "ab", 8),
        (Rules(first=("c",)), "a", 60),
        (Rules(first=("c",)), "", 0),
        (Rules(after=(("c", "b"), ("b", "a"))), "c", 62),
        (Rules(), "d", 12),
        (Rules(), "bd", 11),
    ],
)
def test_the_price_of_a_path(rules, path, price):
    tariff = Tariff(PRICES, rules, inputs={"d": ("a", "b")})
    assert tariff.total(path) == price
    assert tariff.running_totals(path) == [tariff.total(path[: count + 1]) for count in range(len(path))]
