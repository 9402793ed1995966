from dataclasses import replace

import numpy as np
import pytest

from app.state.examples import EXAMPLES
from engine.analysis.run import analyse
from engine.cohort.doubts import questions_about
from engine.model.costs import RULE_IN, RULE_OUT
from engine.model.messages import no_progress
from engine.scoring.routing import endings


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_an_example_runs_with_a_label_for_every_test_and_value_names_that_exist(example):
    inputs = example.read(no_progress)
    analysis = analyse(inputs.table, replace(inputs.study, folds=0, method="threshold"))
    assert len(analysis.cohort) == len(inputs.table) and not questions_about(analysis.all_notices)
    for test in analysis.cohort.tests:
        assert test.caption and set(dict(test.value_names)) <= set(test.levels or "01"), test.name
    assert ("current_practice" in analysis.results) == (example.name in ("chest-pain", "breathless"))


def test_the_chest_pain_example_is_safe_for_its_hardest_patients():
    """They are young, with a normal ECG: a steady troponin of 51, one that falls from 48, and one of 900."""
    inputs = EXAMPLES[0].read(no_progress)
    analysis = analyse(inputs.table, replace(inputs.study, folds=0))
    results = {"age": [28] * 3, "history": [2, 0, 0], "ecg": [0] * 3, "hours_since_onset": [2] * 3, "sex": [0] * 3}
    results |= {"troponin_0h": [51, 48, 900], "troponin_1h": [51, 20, 900], "troponin_3h": [51, 20, 900]}
    columns = {
        name: replace(analysis.cohort.columns[name], values=np.array(row, float)) for name, row in results.items()
    }
    ended = endings(analysis.protocol, columns, 3)
    assert RULE_OUT not in ended.verdict and ended.verdict[2] == RULE_IN
    assert len(analysis.protocol.rounds_through[ended.step[2]]) == 1
