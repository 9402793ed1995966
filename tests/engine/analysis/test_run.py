from dataclasses import replace

import numpy as np
import pytest

from engine.analysis.fitting import fit
from engine.analysis.run import analyse
from engine.analysis.what_if import explore
from engine.learners.registry import METHODS
from engine.model.costs import Costs
from engine.model.messages import Cancelled, InputError, no_progress
from engine.model.study import Derived, Floors, Scenario
from engine.model.tariff import Price, Rules
from engine.scoring.pricing import follow, mean_cost
from engine.validation.cross import splits
from tests.kit import RANDOM_PRICES, TEN, TEN_STUDY, heart, random_patients, study_of, table_of


def codes(analysis):
    return {notice.code for notice in analysis.all_notices}


def test_every_method_and_layer_has_held_out_figures_with_intervals():
    analysis = heart()[1]
    assert tuple(analysis.results) == (*METHODS, "refer_everybody")
    stages = (*analysis.layering.stages, *analysis.other_layering.stages, *analysis.recommended.stages)
    for found in (*analysis.methods, *stages):
        assert found.held_out.patients == 303
        assert found.held_out.cost.low < found.held_out.cost.value < found.held_out.cost.high
    assert len(analysis.layering.stages) == len(analysis.layering.layers)
    assert analysis.recommended.held_out.cost.value < 0.8 * analysis.results["order_everything"].held_out.cost.value


def test_held_out_verdicts_are_those_of_a_fit_on_the_other_folds():
    analysis = heart()[1]
    training, held_out = splits(analysis.cohort, 3, 0)[1]
    fitted = fit(analysis.cohort.take(training), analysis.study, METHODS, no_progress)
    for name, protocol in fitted.protocols.items():
        expected = follow(protocol, analysis.cohort.take(held_out))
        assert analysis.results[name].held_out_paths.verdict[held_out].tolist() == expected.verdict.tolist()


def test_the_threshold_curve_passes_through_the_threshold_method():
    analysis = heart()[1]
    curve = dict(analysis.threshold_curve)
    paths = analysis.results["threshold"].held_out_paths
    assert curve[0.25] == pytest.approx(mean_cost(paths, analysis.cohort.positive, analysis.costs))
    assert 0.5 in curve and len(set(curve.values())) > 3


def test_testing_nobody_is_the_cheapest_single_verdict():
    nobody = heart()[1].results["test_nobody"]
    assert nobody.protocol.start == "refer"
    assert nobody.held_out.cost.value == pytest.approx((139 * 600 + 164 * 250) / 303)


def test_the_preview_comes_first_and_progress_never_goes_back():
    events = []
    study = study_of(prices=RANDOM_PRICES, folds=2)
    done = analyse(table_of(random_patients(0)), study, lambda _, share: events.append(share), events.append)
    (preview,) = (event for event in events if not isinstance(event, float))
    shares = [event for event in events if isinstance(event, float)]
    assert not preview.finished and not preview.held_out and preview.layering.layers == done.layering.layers
    assert preview.protocol == done.protocol and done.finished
    assert events[events.index(preview) + 1] < 0.5 < shares[-1] <= 1
    assert (np.diff(shares) > -0.01).all()


def test_a_cancel_stops_the_run():
    def cancel_in_validation(stage, _):
        if stage.startswith("Validating"):
            raise Cancelled

    with pytest.raises(Cancelled):
        analyse(table_of(TEN), replace(TEN_STUDY, folds=2), cancel_in_validation)


def test_too_many_red_flags_are_refused_before_any_work():
    flags, stages = tuple(f"a > {100 + number}" for number in range(101)), []
    study = replace(TEN_STUDY, rule_in_if=flags[:50], never_rule_out_if=flags[50:])
    with pytest.raises(InputError, match="101 red flags, and the limit is 100"):
        analyse(table_of(TEN), study, lambda stage, _: stages.append(stage))
    assert not stages


def test_without_referral_costs_only_a_safeguard_refers_and_the_layers_are_left_out():
    analysis = analyse(table_of(random_patients(0)), study_of(Costs(40, 100), folds=2))
    assert analysis.layering is None and {"layers_left_out", "no_prices"} <= codes(analysis)
    assert not any(result.protocol.refers for result in analysis.methods)
    assert max(result.held_out.referred.value for result in analysis.methods) < 0.1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"costs": None}, "cost of a false alarm"),
        ({"costs": Costs(-1, 5)}, "false alarm must cost more"),
        ({"costs": Costs(4, 8)}, "layer method cannot be used"),
        ({"folds": 1}, "folds"),
        ({"folds": 6}, "too few cases"),
        ({"seed": -1}, "Seed"),
        ({"floors": Floors(min_sensitivity=95)}, "0.95 for 95%"),
        ({"scenarios": (Scenario("dear", Costs(0, 1)),)}, "Scenario “dear”"),
        ({"date_column": "ward"}, "must hold dates"),
    ],
)
def test_a_bad_study_is_refused_in_plain_words(change, message):
    with pytest.raises(InputError, match=message):
        analyse(table_of(TEN), replace(TEN_STUDY, **change))


def test_every_method_keeps_the_clinical_rules():
    rules = Rules(first=("noise",), after=(("marker", "scan"),), known=("grade",))
    analysis = analyse(
        table_of(random_patients(0)), study_of(Costs(400, 900, 200, 100), prices=RANDOM_PRICES, rules=rules, folds=2)
    )
    for result in analysis.methods[:-2]:
        for paths in (result.paths, result.held_out_paths):
            orders = [paths.orders[path] for path in np.unique(paths.path)]
            assert all(order[0] == "noise" for order in orders)
            assert all("scan" in order[: order.index("marker")] for order in orders if "marker" in order)


def test_a_derived_test_finds_the_rise_and_costs_its_inputs():
    random = np.random.default_rng(0)
    before, rise = random.integers(0, 300, 200), random.integers(0, 20, 200)
    frame = {"before": before, "after": before + rise, "sick": np.where(rise >= 10, "yes", "no")}
    study = study_of(
        prices=(Price("before", 2), Price("after", 3)), derived=(Derived("rise", "after - before"),), folds=0
    )
    analysis = analyse(table_of(frame), study)
    assert analysis.protocol.tests == ("rise",)
    assert analysis.recommended.training.cost.value == 5


def test_later_patients_expose_a_test_that_stopped_working():
    sick = np.arange(200) % 2 == 0
    year = np.repeat([2020, 2024], [140, 60])
    frame = {"x": (sick == (year == 2020)).astype(int), "year": year, "sick": np.where(sick, "yes", "no")}
    later = analyse(table_of(frame), study_of(method="threshold", date_column="year", folds=0)).later.metrics
    assert later.counts == ((0, 30), (0, 0), (30, 0))


def test_a_scenario_gives_what_a_study_at_its_costs_would():
    table, study = table_of(random_patients(0)), study_of(prices=RANDOM_PRICES, method="layers", folds=2)
    other = Costs(400, 900, 20, 10)
    (scenario,) = analyse(table, replace(study, scenarios=(Scenario("cautious", other),))).scenarios
    direct = analyse(table, replace(study, costs=other))
    assert (scenario.chosen_layer, scenario.metrics) == (direct.layering.chosen, direct.recommended.held_out)


def test_the_frontier_trades_missed_cases_and_the_useful_test_is_stable():
    frame = random_patients(0, 400)[["marker", "sick"]].assign(other=np.arange(400) // 399)
    analysis = explore(analyse(table_of(frame), study_of(Costs(40, 100), method="threshold", folds=2)))
    frontier = analysis.what_if.alternatives
    assert [other.false_negative for other in frontier] == [12.5, 25, 50, 100, 200, 400, 800]
    missed = [other.held_out.missed for other in frontier]
    assert missed == sorted(missed, reverse=True) and missed[0] > missed[-1]
    assert frontier[3].held_out == analysis.recommended.held_out
    assert analysis.what_if.chosen == (("marker", 20),)


@pytest.mark.parametrize(("costs", "noticed"), [(Costs(40, 100, 25, 10), False), (Costs(10, 100, 25, 2.5), True)])
def test_a_notice_says_when_the_penalty_may_not_widen_the_deferral(costs, noticed):
    assert ("penalty_conditions" in codes(analyse(table_of(TEN), replace(TEN_STUDY, costs=costs)))) == noticed
