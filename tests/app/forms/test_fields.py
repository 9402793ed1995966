import pytest

from app.forms import fields as typed
from app.forms.costs import cost_texts, read_costs
from engine.model.costs import Costs
from engine.model.messages import InputError


def test_an_empty_referral_cost_is_a_quarter_of_its_own_mistake():
    assert read_costs({"false_negative": "1000", "false_positive": "200"}, True).costs == Costs(200, 1000, 250, 50)
    assert read_costs({"false_negative": "1000", "false_positive": "200"}, False).costs == Costs(200, 1000)


def test_a_proposal_is_never_below_the_cost_of_the_right_verdict():
    found = read_costs({"false_negative": "1000", "false_positive": "200", "true_positive": "600"}, True)
    assert (found.costs.defer_positive, found.faults) == (700, {})


def test_an_impossible_mistake_is_the_only_fault():
    assert list(read_costs({"false_negative": "-4", "false_positive": "200"}, True).faults) == ["false_negative"]


@pytest.mark.parametrize("costs", [Costs(5, 4, 1, 2), Costs(1.125, 0.3, 0.075, 0), Costs(7, 9, None, None, 1, 2)])
def test_costs_come_back_from_their_texts(costs):
    assert read_costs(cost_texts(costs), costs.losses is not None).costs == costs


@pytest.mark.parametrize(
    ("form", "text", "value"),
    [
        (typed.percentage(), "97.3 %", 0.973),
        (typed.percentage(), "", None),
        (typed.number(whole=True), "12,000", 12000),
        (typed.CUTS, "14; 0,5, 3", (0.5, 3, 14)),
        (typed.CODES, "999, -1;n.d.", ("999", "-1", "n.d.")),
    ],
)
def test_what_is_typed_is_read_and_shown_alike(form, text, value):
    assert form.parse(text) == value == form.parse(form.show(value))


@pytest.mark.parametrize(
    ("form", "text"),
    [
        (typed.percentage(high_only=True), "0.95"),
        (typed.percentage(), "101"),
        (typed.number(whole=True), "2.5"),
        (typed.number(), ""),
    ],
)
def test_a_doubtful_entry_is_refused(form, text):
    with pytest.raises(InputError):
        form.parse(text)
