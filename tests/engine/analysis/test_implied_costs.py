from dataclasses import replace

import pytest

from engine.analysis.run import analyse
from engine.model.costs import Costs
from engine.model.messages import InputError
from engine.model.study import Floors
from engine.presentation.answer.summary import caveats
from tests.kit import RANDOM_PRICES, random_patients, study_of, table_of

TABLE = table_of(random_patients(0, 400).dropna())
STUDY = replace(study_of(prices=RANDOM_PRICES, folds=0, floors=Floors(min_sensitivity=0.95)), costs=None)


def test_a_floor_on_sensitivity_is_enough_to_run_and_the_costs_that_it_implies_are_shown():
    strict = analyse(TABLE, STUDY)
    assert strict.recommended.training.sensitivity.value >= 0.95
    assert strict.recommended.training.specificity.value > 0.3
    assert strict.costs.false_positive == 90  # ten times 2 + 1 + 5 + 1
    assert f"valuing one at {strict.costs.false_negative:,.0f}" in " ".join(caveats(strict).items)
    assert not strict.study.needs_refit(STUDY)
    lenient = analyse(TABLE, replace(STUDY, floors=Floors(min_sensitivity=0.5)))
    assert lenient.costs.false_negative < lenient.costs.false_positive < strict.costs.false_negative
    assert 0.5 <= lenient.recommended.training.sensitivity.value < 0.75  # the limit binds


def test_a_cost_that_is_given_stays():
    study = replace(STUDY, costs=Costs(40, 0, 25, 10), implied=("false_negative",))
    costs = analyse(TABLE, study).costs
    assert (costs.false_positive, costs.defer_positive) == (40, 25) and costs.may_refer


def test_without_costs_or_a_floor_there_is_nothing_to_go_by():
    with pytest.raises(InputError, match="least sensitivity"):
        analyse(TABLE, replace(STUDY, floors=Floors()))
