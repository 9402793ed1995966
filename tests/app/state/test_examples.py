from dataclasses import replace
from itertools import product

import pytest

from app.state.examples import EXAMPLES
from engine.analysis.run import analyse
from engine.cohort.doubts import questions_about
from engine.cohort.new_patients import read_new_patients
from engine.model.messages import no_progress
from engine.use.applying import apply_protocol
from tests.kit import source_of


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_an_example_runs_with_a_label_for_every_test_and_value_names_that_exist(example):
    inputs = example.read(no_progress)
    analysis = analyse(inputs.table, replace(inputs.study, folds=0, method="threshold"))
    assert len(analysis.cohort) == len(inputs.table) and not questions_about(analysis.all_notices)
    for test in analysis.cohort.tests:
        assert test.caption and set(dict(test.value_names)) <= set(test.levels or "01"), test.name
    assert ("current_practice" in analysis.results) == (example.name in ("chest-pain", "breathless"))


def test_the_chest_pain_example_is_safe_for_its_hardest_patients():
    """They are 28, with a normal ECG: a troponin of 51, whatever follows; one that falls from 48; and one of 900."""
    inputs = EXAMPLES[0].read(no_progress)
    analysis = analyse(inputs.table, replace(inputs.study, folds=0))
    lines = ["age,ecg,hours_since_onset,sex,history,troponin_0h,troponin_1h,troponin_3h"]
    for hours, sex in product((2, 8), analysis.cohort.columns["sex"].levels):
        typical = [f"highly suspicious,51,{later}" for later in (",", "51,", "51,51", "200,", "200,900")]
        falling = [f"{how} suspicious,48,20,{last}" for how in ("slightly", "highly") for last in ("", "20")]
        lines += (f"28,normal,{hours},{sex},{rest}" for rest in (*typical, *falling, "slightly suspicious,900,,"))
    patients = read_new_patients(source_of("\n".join(lines)), analysis.protocol.measures)
    assert not any(flags.any() for flags in patients.unseen.values())
    for blank in ("pending", "unavailable"):
        decisions = apply_protocol(analysis.protocol, patients, blank)
        assert "rule out" not in {decision.decision for decision in decisions.distinct}
        assert (decisions[-1].decision, len(decisions[-1].rounds)) == ("rule in", 1)
