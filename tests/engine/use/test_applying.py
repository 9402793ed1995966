import pytest

from engine.cohort.build import build_cohort
from engine.cohort.new_patients import read_new_patients
from engine.model.protocol import Bands, Protocol, Step
from engine.model.study import Derived
from engine.model.tariff import Price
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
