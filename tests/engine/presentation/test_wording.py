from dataclasses import replace

import numpy as np
import pytest

from engine.analysis.run import analyse
from engine.model.costs import Costs
from engine.model.messages import InputError
from engine.model.protocol import Bands, Protocol, Step
from engine.model.study import Floors, Review
from engine.model.table import Measure
from engine.model.tariff import Price
from engine.presentation.answer import summary
from engine.presentation.answer.summary import counts_grid
from engine.presentation.blocks import Grid
from engine.presentation.evidence.comparison import floors_grid
from engine.presentation.evidence.methods import method_texts
from engine.presentation.paper import MOST_ROWS, report
from engine.presentation.protocol.conditions import bands_text
from engine.presentation.sections import PAGES
from engine.presentation.use.patients import typed_answer
from engine.presentation.words import Money, percent
from engine.protocols.assembly import assemble
from tests.kit import RANDOM_PRICES, TEN, TEN_STUDY, random_patients, study_of, table_of, ten_cohort


@pytest.mark.parametrize(
    ("share", "text"), [(0, "0%"), (1e-5, "<0.1%"), (0.5, "50.0%"), (0.99999, ">99.9%"), (1, "100%")]
)
def test_a_share_is_never_rounded_to_none_or_all(share, text):
    assert percent(share) == text


@pytest.mark.parametrize(
    ("currency", "value", "text"), [("£", -1234.5, "−£1,234.50"), ("SEK", 3, "3.00 SEK"), ("$", -0.001, "$0.00")]
)
def test_sums(currency, value, text):
    assert Money(2, currency).named(value) == text


def test_a_level_that_reads_like_a_list_or_a_blank_is_quoted():
    bands = Bands(groups=(("mild, early", "none", "Missing"),))
    assert bands_text(bands, (0, 1), Measure(name="x")) == "“mild, early”, none, “Missing” or missing"


def test_the_headline_gives_the_figures_worked_out_by_hand():
    # One case missed at 100, two false alarms at 40, one negative referred at 10, and a test at 2 for all ten.
    steps = [Step("a", Bands((4,)), ("rule out", "rule in", "refer"))]
    analysis = analyse(table_of(TEN), replace(TEN_STUDY, review=Review(edited=assemble("", steps, 0, ten_cohort()))))
    text = summary.headline(analysis)
    assert text.startswith("Advice: not enough evidence") and "Decide on a alone." in text
    assert "Not held out, it misses 1 of 5 cases, refers 10.0% and costs 21.00 a patient" in text
    assert [row[1] for row in counts_grid(analysis).rows] == ["3", "1", "6"]


@pytest.mark.parametrize("price", [1, 1000])
@pytest.mark.parametrize("costs", [Costs(40, 100), Costs(40, 100, 25, 10)])
def test_no_tab_is_blank_and_every_table_is_whole(costs, price):
    prices = tuple(replace(listed, price=price, price_in_group=None) for listed in RANDOM_PRICES)
    analysis = analyse(table_of(random_patients(0)), study_of(costs, prices=prices, folds=0))
    assert bool(analysis.protocol.steps) == (price == 1)
    for page in (page for page in PAGES if page.blocks):
        blocks = page.blocks(analysis)
        assert blocks, page.key
        assert all(len(row) == len(grid.headings) for grid in blocks if isinstance(grid, Grid) for row in grid.rows)


def test_the_report_of_many_tests_says_where_it_cuts_a_table():
    random = np.random.default_rng(0)
    results = {f"t{n}": random.integers(0, 2, 80) for n in range(70)}
    analysis = analyse(table_of({**results, "sick": ["yes", "no"] * 40}), study_of(method="layers", folds=0))
    blocks = [block for section in report(analysis).sections for block in section.blocks]
    (ranking,) = (block for block in blocks if isinstance(block, Grid) and block.title == "Ranking of the tests")
    assert len(ranking.rows) == MOST_ROWS and "of 70" in ranking.note


RISE = Protocol(
    "edited",
    (
        Measure(name="early"),
        Measure(name="late"),
        Measure(name="rise", formula="late - early", inputs=("late", "early")),
    ),
    (Step("rise", Bands((5,)), ("rule out", "rule in", "refer")),),
)


@pytest.mark.parametrize(
    ("results", "unavailable", "decision"),
    [({"late": "9"}, (), "order"), ({"late": "9", "early": "4"}, (), "rule in"), ({"late": "9"}, ("early",), "refer")],
)
def test_a_typed_patients_derived_test_waits_for_its_inputs(results, unavailable, decision):
    assert typed_answer(RISE, results, unavailable).decision.decision == decision


def test_a_slip_of_the_keys_is_not_taken_as_a_missing_result():
    with pytest.raises(InputError, match="late"):
        typed_answer(RISE, {"late": "nine", "early": "4"})


def test_a_small_price_shows_beside_large_costs():
    costs = Costs(50_000, 900_000)
    assert (Money.at(costs, "", [Price("a", 0.4)])(0.4), Money.at(costs, "", [Price("a", 800)])(800)) == ("0.40", "800")


def test_training_patients_prove_no_floor():
    analysis = analyse(table_of(TEN), replace(TEN_STUDY, floors=Floors(min_sensitivity=0.1225)))
    assert analysis.recommended.training.sensitivity.low > 0.1225
    _, limit, _, status, *_ = floors_grid(analysis)[0].rows[0]
    assert (limit, status) == ("at least 12.25%", "kept, but not proven")


def test_only_a_search_that_saw_the_prices_says_that_testing_does_not_pay():
    table, dear = table_of(TEN), replace(TEN_STUDY, prices=(Price("a", 900), Price("b", 900)), method="card")
    assert summary.recommendation(analyse(table, dear)).startswith("Testing does not pay")
    timid = replace(TEN_STUDY, method="threshold", costs=Costs(1, 1000))
    assert summary.recommendation(analyse(table, timid)) == "Order no test: rule in every patient."


def test_the_terms_and_the_methods_say_what_was_run():
    edited = assemble("edited", [], "rule in", ten_cohort())
    study = replace(TEN_STUDY, costs=Costs(40, 100, 25, 10, true_positive=7), review=Review(edited=edited))
    analysis = analyse(table_of(TEN), study)
    assert "7 for a correct rule-in" in " ".join(summary.caveats(analysis).items)
    assert "learned from all the patients" not in " ".join(text.text for text in method_texts(analysis))
