from dataclasses import replace

import pytest

from app.state.examples import EXAMPLES
from engine.analysis.run import analyse
from engine.model.messages import no_progress


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_an_example_runs_with_a_label_for_every_test_and_value_names_that_exist(example):
    inputs = example.read(no_progress)
    analysis = analyse(inputs.table, replace(inputs.study, folds=0, method="threshold"))
    assert len(analysis.cohort) == len(inputs.table)
    for test in analysis.cohort.tests:
        assert test.caption and set(dict(test.value_names)) <= set(test.levels or "01"), test.name
    assert ("current_practice" in analysis.results) == (example.name == "chest-pain")
