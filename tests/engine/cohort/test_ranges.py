from dataclasses import replace

import numpy as np
import pytest

from engine.cohort.build import build_cohort
from engine.cohort.new_patients import read_new_patients
from engine.cohort.ranges import in_other_units, plausible
from engine.expressions.formula import condition, truth
from engine.model.messages import InputError
from engine.model.protocol import Bands, Protocol, Safeguards, Step
from engine.model.table import Column, Measure
from engine.presentation.use.patients import note_text
from engine.use.applying import apply_protocol
from tests.engine.analysis.troponin import troponin_protocol, troponins
from tests.kit import source_of, study_of, table_of

TROPONIN = {"usual": (1.0, 900.0), "middle": (3.0, 20.0)}
PERCENTAGE = {"usual": (30.0, 60.0), "middle": (30.0, 50.0)}


def learned(values, **others):
    table = table_of({"x": values, "sick": ["yes", "no"] * (len(values) // 2), **others})
    return build_cohort(table, study_of(folds=0)).columns["x"]


def test_a_range_is_round_and_no_few_patients_move_it():
    values = [12.3, *np.linspace(35.1, 57.9, 36).round(1), 731.5, 845.2, 977.7]
    assert learned(values).usual == (30, 60)
    assert learned(values[:8]).usual is None
    one_patient = [f"p{min(row, 30)}" for row in range(40)]
    assert learned([*values[:30], *np.arange(900.5, 910)], patient_id=one_patient).usual == (30, 60)


@pytest.mark.parametrize(
    ("ranges", "fine", "implausible"),
    [
        (TROPONIN, [0, 0.1, 0.5, 15000], [-99, 0.052, 99999]),
        (PERCENTAGE, [12, 75], [0, 0.58, 999]),
        ({"usual": (5.0, 90.0), "middle": (20.0, 50.0), "unit": "%"}, [2, 99], [0.58]),
        ({"usual": (-20.0, 10.0)}, [-35, 0, 0.01, 30], [-99, 999]),
    ],
)
def test_what_is_implausible(ranges, fine, implausible):
    limits = plausible(Measure(name="x", **ranges))
    assert not limits.excludes(np.array(fine)).any() and limits.excludes(np.array(implausible)).all()


def test_a_column_in_another_unit_is_told_from_other_patients():
    def found(values):
        return in_other_units([Column(name="x", values=np.array(values, dtype=float), **TROPONIN)]).get("x")

    new = troponins(400, 5)
    assert [found(new.trop * factor) for factor in (0.001, 0.1, 100, 1000)] == [False, False, True, True]
    assert found(new.trop[:4] / 1000) is False
    for values in (new.trop, new.trop[new.sick == "yes"], new.trop[new.sick == "no"], [0, 0, 0.5, 1, 0], [9000, 4]):
        assert found(values) is None


def answers(protocol, text):
    decisions = apply_protocol(protocol, read_new_patients(source_of(text), protocol.measures))
    return [(decisions[at].decision, note_text(decisions[at])) for at in range(len(decisions))]


def test_an_implausible_result_may_rule_in_but_not_out_whether_or_not_it_was_ordered():
    found = answers(troponin_protocol().protocol, "trop,late\n-70,\n999999,\n0,-70\n9,-70\n")
    assert [decision for decision, _ in found] == ["refer", "rule in", "refer", "refer"]
    assert ["usual range" in note for _, note in found] == [True, True, False, True]
    assert answers(troponin_protocol().protocol, "trop,late\n-99,\n")[0][0] == "order"  # a sentinel is a blank


def test_a_bound_is_usable_unless_it_leaves_a_cut_off_open():
    protocol, text = troponin_protocol().protocol, "trop,late\n<6,\n<20,9\n>50,\n>5,9\n9,<12\n9,<20\n9,>13\n"
    protocol = replace(protocol, safeguards=replace(protocol.safeguards, limits=()))
    found = answers(protocol, text)
    assert [decision for decision, _ in found] == [
        "rule out",
        "refer",
        "rule in",
        "refer",
        "rule out",
        "refer",
        "rule in",
    ]
    assert "no usable result: late." in found[5][1] and not found[4][1]
    released = replace(protocol, safeguards=Safeguards())
    assert answers(released, text)[1] == ("rule out", "")


def test_a_cut_off_that_changes_nothing_is_not_straddled():
    step = Step("x", Bands((3.0, 12.0)), ("rule out", "rule out", "rule in", "refer"))
    protocol = Protocol("tree", (Measure(name="x"),), (step,), safeguards=Safeguards(no_result="refer"))
    assert answers(protocol, "id,x\np1,<5\n") == [("rule out", "")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a < 20", 1),
        ("a > 10", None),
        ("a = 25", 0),
        ("abs(a - b) < 3", None),
        ("abs(a - b) <= 10", 1),
        ("a > 10 or b > 5", 1),
        ("a / b < 2", 1),
        ("1 / (a - b) < 5", None),
        ("(a - b) ^ 2 > 50", None),
        ("log(a) < 3", 1),
    ],
)
def test_a_condition_on_a_bound_is_unknown_unless_every_value_agrees(text, expected):
    new = read_new_patients(source_of("id,a,b\np1,<20,10\n"), [Measure(name="a"), Measure(name="b")])
    met = truth(condition(text, new.columns), new.columns | new.censored)[0]
    assert (None if np.isnan(met) else met) == expected


@pytest.mark.parametrize("name", ["glucose (mg/dL)", "glucose [mg/dl] fasting", "glucose mg/dL"])
def test_a_unit_in_the_header_counts(name):
    assert read_new_patients(source_of(f"id,{name}\n1,90 mg/dL\n"), [Measure(name=name)]).columns[name].values == [90]
    with pytest.raises(InputError, match="is in mmol/L, but the protocol's unit is mg/d"):
        read_new_patients(source_of(f"id,{name}\n1,22.0 mmol/L\n"), [Measure(name=name)])
