"""A card with a column of points for each diagnosis, and the safeguards of several diagnoses."""

from dataclasses import replace

import pytest

from engine.cohort.new_patients import read_new_patients
from engine.model.costs import CostMatrix
from engine.model.messages import InputError
from engine.model.protocol import Bands, Condition, Limit, Protocol, Safeguards, Step
from engine.model.table import Measure, ReadOptions, Source
from engine.use.applying import apply_protocol

NAMES = ("well", "clot", "infection")
DIFFERENTIAL = CostMatrix(NAMES, (*NAMES, "clot | infection"), (), "well").differential
CARD = Protocol(
    "card",
    tuple(Measure(name=name) for name in ("pulse", "dimer", "crp")),
    (
        Step("dimer", Bands((500, 2000)), ("clot", "well", 1), columns=((3, 0, 0, 0), (0, 1, 4, 0), ()), leads=(4, 3)),
        Step(
            "crp",
            Bands((10, 50)),
            ("infection", "well", "clot | infection", "refer"),
            columns=((2, 0, 0, 0), (), (0, 2, 5, 0)),
            leads=(2, 3, 2),
        ),
    ),
    opening=(("pulse",),),
    safeguards=Safeguards(no_result="refer"),
    differential=DIFFERENTIAL,
)


def decisions(rows, blank="unavailable", **guards):
    card = replace(CARD, safeguards=replace(CARD.safeguards, **guards))
    card.check()
    source = Source("new.csv", "\n".join(["pulse,dimer,crp", *rows]).encode())
    found = apply_protocol(card, read_new_patients(source, card.measures, ReadOptions()), blank)
    return [found[patient].decision for patient in range(len(rows))]


def test_the_leader_is_named_once_it_leads_by_enough():
    rows = ["80,100,", "80,3000,", "80,900,", "80,900,90", "80,900,20", "80,900,5"]
    assert decisions(rows, "pending") == ["well", "clot", "order", "infection", "clot | infection", "refer"]


def test_an_unusable_result_refers():
    assert decisions(["80,,90", "80,<1000,90", "80,<200,90", "80,900,spoilt"]) == ["refer", "refer", "well", "refer"]
    assert decisions(["80,,90"], no_result="neutral") == ["infection"]


def test_only_the_normal_verdict_has_limits():
    assert decisions(["150,100,5", "150,3000,5"], limits=(Limit("pulse", high=130),)) == ["refer", "clot"]


@pytest.mark.parametrize("no_result", ["refer", "neutral"])
def test_a_red_flag_forbids_every_verdict_that_excludes_its_diagnosis(no_result):
    flag = (("clot", Condition("pulse > 120", ("pulse",))),)
    rows = ["130,100,5", "130,900,90", "130,900,20", "130,3000,5", "80,900,90", ",900,90"]
    found = decisions(rows, never_exclude_if=flag, no_result=no_result)
    assert found == ["refer", "refer", "clot | infection", "clot", "infection", "refer"]


def test_leads_and_flags_enter_the_identifier():
    led = replace(CARD, steps=(replace(CARD.steps[0], leads=(4, 2)), CARD.steps[1]))
    flag = (("clot", Condition("pulse > 120", ("pulse",))),)
    flagged = replace(CARD, safeguards=replace(CARD.safeguards, never_exclude_if=flag))
    assert len({card.identifier for card in (CARD, led, flagged)}) == 3


@pytest.mark.parametrize(
    ("change", "message"),
    [({"routes": ("clot", "rule out", 1)}, "not one of its verdicts"), ({"columns": ((), ())}, "needs its column")],
)
def test_a_damaged_card_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        replace(CARD, steps=(replace(CARD.steps[0], **change), CARD.steps[1])).check()
