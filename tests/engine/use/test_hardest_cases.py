from dataclasses import replace

from engine.analysis.review import revise
from engine.analysis.run import analyse
from engine.model.protocol import Bands, Limit, Step
from engine.model.study import Derived, PracticeForm, PracticeRule, Review
from engine.presentation.protocol.card import hardest_grid
from engine.protocols.assembly import assemble, obey
from engine.use.hardest_cases import hardest_cases
from tests.kit import random_patients, study_of, table_of

FRAME = random_patients(1, 300).dropna()
TABLE = table_of(FRAME.assign(later=(FRAME.marker + FRAME.grade / 2).round(1)))


def edited(steps, limits, *rules):
    directions = dict.fromkeys(("marker", "grade", "later", "rise"), "higher")
    study = study_of(folds=0, method="threshold", derived=(Derived("rise", "later - marker"),), directions=directions)
    analysis = analyse(TABLE, study)
    guards = replace(analysis.cohort.safeguards, limits=limits)
    protocol = obey(assemble("edited", steps, 0, analysis.cohort), analysis.cohort, guards)
    practice = PracticeForm(rules=rules, otherwise="rule out") if rules else None
    return revise(analysis, TABLE, Review(edited=protocol, practice_form=practice))


def test_the_worst_patient_of_each_ending_stands_just_within_its_cut_offs_and_limits():
    steps = (
        Step("marker", Bands((8,)), ("rule out", 1, "refer")),
        Step("rise", Bands((1,)), ("rule out", "rule in", "refer")),
    )
    limits = (Limit("marker", 0, 15), Limit("later", 0, 40), Limit("rise", -5, 5))
    analysis = edited(steps, limits, PracticeRule("rule out", "marker < 9"), PracticeRule("rule in", "grade >= 3"))
    found = {case.step: (case.results, case.today) for case in hardest_cases(analysis)}
    assert found == {0: ({"marker": 7.9}, "rule out"), 1: ({"marker": 14.9, "later": 15.8}, None)}
    assert hardest_grid(analysis)[0].rows[1] == ("Step 2", "marker: 14.9; later: 15.8", "Test further")


def test_a_card_is_searched_for_a_patient_whom_todays_rule_would_rule_in():
    steps = (
        Step("marker", Bands((9,)), (1,), (0, 1, 0), rounds=(("marker", "noise"),)),
        Step("noise", Bands((60,)), ("rule out", "rule in"), (0, 1, 0), (2,)),
    )
    limits = (Limit("marker", 0, 20), Limit("noise", 10, 90))
    worst, disputed = hardest_cases(edited(steps, limits, PracticeRule("rule in", "marker < 2")))
    assert (worst.results["marker"], worst.today) == (19.9, "rule out")
    assert (disputed.results["marker"], disputed.today) == (1.9, "rule in")
    assert worst.results["noise"] < 60


def test_a_protocol_that_rules_nobody_out_has_none():
    assert hardest_grid(edited((Step("marker", Bands((8,)), ("refer", "rule in", "refer")),), ())) == ()
