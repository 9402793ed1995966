from dataclasses import replace

import numpy as np
import pytest

from engine.analysis.run import analyse
from engine.cohort.build import build_cohort
from engine.cohort.new_patients import read_new_patients
from engine.model.messages import InputError
from engine.model.protocol import Bands, Protocol, Step
from engine.model.study import Derived
from engine.model.table import Measure
from engine.model.tariff import Price
from engine.presentation.use.patients import note_text, typed_answer
from engine.protocols.assembly import assemble
from engine.use.applying import Decision, apply_protocol
from tests.engine.scoring.test_routing import CARD, TREE
from tests.kit import source_of, study_of, table_of, ten_cohort


def answers(protocol, text, blank="pending"):
    decisions = apply_protocol(protocol, read_new_patients(source_of(text), protocol.measures), blank)
    return [decisions[patient] for patient in range(len(decisions))]


NEW = "id,b,a\np1,,\np2,,5\np3,high,5\np4,,2.9\np5,odd,3\np6,odd,<3\n"


@pytest.mark.parametrize("steps", [TREE, CARD])
def test_a_blank_is_the_next_test_or_a_missing_result(steps):
    protocol = assemble("tree", steps, 0, ten_cohort())
    decided = [
        Decision("rule in", (("a",), ("b",))),
        Decision("rule out", (("a",),)),
        Decision("refer", (("a",), ("b",)), unrecognised=("b",)),
        Decision("rule out", (("a",),)),
    ]
    assert answers(protocol, NEW) == [Decision("order", (), ("a",)), Decision("order", (("a",),), ("b",)), *decided]
    assert answers(protocol, NEW, "unavailable")[1:] == [Decision("refer", (("a",), ("b",))), *decided]


def test_a_derived_test_asks_for_its_inputs_one_at_a_time():
    study = study_of(prices=(Price("x", 1), Price("y", 1)), derived=(Derived("rise", "y - x"),), folds=0)
    cohort = build_cohort(table_of("x,y,sick\n1,2,no\n2,4,no\n3,30,yes\n5,20,yes\n"), study)
    protocol = assemble("tree", [Step("rise", Bands((12,)), ("rule out", "rule in", "refer"))], 0, cohort)
    found = answers(protocol, "id,x,y\np1,,\np2,,5\np3,2.1,14.1\n")
    first, second = protocol.measure("rise").inputs
    assert [(d.decision, d.tests, d.next_test) for d in found] == [
        ("order", (), first),
        ("order", ("y",) if first == "y" else (), "x"),
        ("rule in", (first, second), None),
    ]


def test_a_protocol_that_tests_nobody_still_answers():
    assert answers(Protocol("test_nobody", (), (), "rule in"), NEW) == [Decision("rule in", ())] * 6


@pytest.fixture(scope="module")
def learned():
    """It reads the troponin and the pulse, of which nine were 999. The age only says who it is for."""
    random = np.random.default_rng(0)
    sick = random.random(400) < 0.3
    columns = {"troponin": random.lognormal(1.7 + 2 * sick, 0.6), "pulse": random.normal(80 + 25 * sick, 12)}
    columns = {name: values.round() for name, values in (columns | {"age": random.normal(55, 12, 400)}).items()}
    columns["pulse"][:9] = 999
    table = table_of(columns | {"sick": np.where(sick, "yes", "no")})
    return analyse(table, study_of(folds=0, method="card", only_if="age >= 18", ignore=("age",))).protocol


def decided(protocol, *rows):
    return answers(protocol, "\n".join(["troponin,pulse,age", *["3,70,50"] * 9, *rows]), "unavailable")[9:]


@pytest.mark.parametrize("marked", ["{} HH", "{}LL", "{} (critical high)", "HH {}", "{} !", "{}↑↑"])
def test_a_result_marked_as_critical_may_rule_in_but_never_out(learned, marked):
    flagged, low, high = decided(learned, "3 H,70,50", *(f"{marked.format(value)},70,50" for value in (3, 900)))
    assert (flagged.decision, low.decision, high.decision) == ("rule out", "refer", "rule in")
    assert (low.critical, low.unrecognised) == (("troponin",), ()) and "critical: troponin" in note_text(low)


def test_a_typed_result_that_is_marked_as_critical_is_referred(learned):
    answer = typed_answer(learned, {"troponin": "3 (HH)", "pulse": "70", "age": "50"})
    assert answer.decision.decision == "refer"


@pytest.mark.parametrize("code", ["999", "999.0", "999 (H)", "9999", "-99"])
def test_a_sentinel_is_no_result_however_it_is_written(learned, code):
    real, as_pulse, as_age = decided(learned, "25,140,50", f"25,{code},50", f"3,70,{code}")
    assert (real.decision, as_pulse.decision, as_age.decision) == ("rule in", "refer", "refer")


def test_tests_and_values_may_be_named_as_the_card_prints_them():
    names = (("0", "clear"), ("1", "hazy"), ("2", "hazy"), ("3", "1"))
    scan = Measure(name="ct", kind="category", levels=("0", "1", "2", "3"), caption="Head scan", value_names=names)
    vomiting = Measure(name="vom", value_names=(("0", "no"), ("1", "yes")))
    source = source_of("head scan,vom\nClear,yes\nhazy,No\n1,1\n")
    patients = read_new_patients(source, (scan, vomiting))
    assert np.array_equal(patients.columns["ct"].values, [0, np.nan, 1], equal_nan=True)
    assert patients.columns["vom"].values.tolist() == [1, 0, 1]
    with pytest.raises(InputError, match="no column “ct”"):
        read_new_patients(source, (scan, replace(vomiting, caption="Head scan")))
