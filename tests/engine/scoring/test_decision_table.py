"""A rule-out must be earned, by the worst patient too."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import engine
from engine.analysis.run import analyse
from engine.cohort.build import build_cohort
from engine.cohort.new_patients import read_new_patients
from engine.model.costs import REFER, RULE_OUT, Costs
from engine.model.messages import InputError
from engine.model.protocol import Bands, Condition, Limit, Protocol, Safeguards, Step
from engine.model.table import Column, Measure
from engine.model.tariff import Price
from engine.presentation.protocol.wording import rule_out_bars
from engine.presentation.use.patients import note_text, stop_for_units
from engine.protocols.limits import with_limits
from engine.scoring.decision_table import compile_table
from engine.scoring.routing import Cells, endings
from engine.use.applying import apply_protocol
from tests.cards import random_card
from tests.kit import source_of, study_of, table_of
from tests.samples.answers import FOLDER

REFERS = Safeguards(no_result="refer")
NUMBERS = Measure(name="trop"), Measure(name="age")
ECG = Measure(name="ecg", kind="category", levels=("normal", "ischaemic"))
TREE = Protocol(
    "tree",
    NUMBERS,
    (
        Step("trop", Bands((2.0, 12.0)), ("rule out", 1, "rule in", "refer")),
        Step("age", Bands((65.0,)), ("rule out", "rule in", "refer")),
    ),
    safeguards=REFERS,
)
CARD = replace(
    TREE,
    steps=(
        Step("trop", Bands((2.0, 12.0)), (1,), (0, 1, 5, 0), rounds=(("trop", "age"),)),
        Step("age", Bands((65.0,)), ("rule out", "rule in"), (0, 2, 0), (3,)),
    ),
)


def guarded(protocol, **changes):
    return replace(protocol, safeguards=replace(protocol.safeguards, **changes))


def decided(protocol, text, blank="pending"):
    decisions = apply_protocol(protocol, read_new_patients(source_of(text), protocol.measures), blank)
    return [decisions[patient] for patient in range(len(decisions))]


def verdicts(protocol, text, blank="pending"):
    return [answer.decision for answer in decided(protocol, text, blank)]


@cache
def ward():
    """Learned without the costs of a referral, from a free score, a dear troponin in whole ng/L, and a pulse."""
    random = np.random.default_rng(0)
    sick = random.random(500) < 0.25
    patients = {
        "score": np.clip(random.normal(3 + 3.5 * sick, 1.6).round(), 0, 10),
        "trop": np.maximum(1, random.lognormal(1.7 + 1.9 * sick, 0.7).round()),
        "pulse": random.normal(78 + 16 * sick, 12).round(),
        "sick": np.where(sick, "yes", "no"),
    }
    prices = Price("score", 0), Price("pulse", 0), Price("trop", 8)
    return analyse(table_of(patients), study_of(Costs(100, 500), prices=prices, method="card", folds=0))


@pytest.mark.parametrize("protocol", [TREE, CARD])
def test_a_bound_rules_out_where_every_value_that_it_could_have_does(protocol):
    assert verdicts(protocol, "trop,age\n<5,40\n<20,40\n>5,40\n>20,40\n") == ["rule out", "refer", "refer", "rule in"]
    assert verdicts(protocol, "trop,age\n<5,70\n") != ["rule out"]


def test_no_bound_on_a_random_card_hides_a_value_that_would_not_rule_out():
    stands_for = {"<1": (0.5,), "<4": (1, 3), "<9": (1, 3, 6), ">3": (4, 6), ">6": (7,), "1": (1,), "3": (3,)}
    random, cleared = np.random.default_rng(0), 0
    for seed in range(25):
        card = random_card(seed, "refer")
        names = [measure.name for measure in card.measures]
        rows = random.choice(list(stands_for), (40, len(names)))
        found = verdicts(card, "\n".join(",".join(("id", *row)) for row in (names, *rows)))
        for row in rows[np.array(found) == "rule out"]:
            values = [grid.ravel() for grid in np.meshgrid(*(np.array(stands_for[cell], float) for cell in row))]
            columns = {name: Column(name=name, values=column) for name, column in zip(names, values, strict=True)}
            assert (endings(card, columns, len(values[0])).verdict == RULE_OUT).all(), (seed, row)
            cleared += len(values[0]) > 1
    assert cleared > 50


@pytest.mark.parametrize("no_result", ["refer", "neutral"])
def test_an_unknown_red_flag_or_eligibility_never_rules_out(no_result):
    flagged = replace(TREE, measures=(*NUMBERS, ECG), opening=(("ecg",),))
    flag, adults = Condition('ecg = "ischaemic"', ("ecg",)), Condition("age >= 18", ("age",))
    protocol = guarded(flagged, rule_in_if=(flag,), only_if=adults, no_result=no_result)
    patients = "ecg,age,trop\nnormal,40,1\nSTEMI,40,1\n,40,1\nnormal,infant,1\nnormal,,1\nnormal,,90\n"
    assert verdicts(protocol, patients, "unavailable") == ["rule out", *["refer"] * 4, "rule in"]


def test_a_limit_holds_for_every_result_in_hand_but_past_patients_have_only_what_was_ordered():
    protocol = guarded(TREE, limits=(Limit("age", 18.0, 90.0, "higher"),))
    found = decided(protocol, "trop,age\n1,\n1,89\n1,<30\n1,90\n1,9\n1,>80\n1,old\n")
    assert [answer.decision for answer in found] == ["rule out"] * 3 + ["refer"] * 4
    assert found[3].beyond_limits == found[6].unrecognised == ("age",) and found[3].tests == ("trop",)
    assert "age" in note_text(found[3]) and "rule-out limits" in note_text(found[3])
    results = {"trop": [1.0, 5.0], "age": [9.0, 9.0]}
    columns = {name: Column(name=name, values=np.array(values)) for name, values in results.items()}
    assert endings(protocol, columns, 2).verdict.tolist() == [RULE_OUT, REFER]
    assert endings(protocol, columns, 2, Cells()).verdict.tolist() == [REFER, REFER]
    assert endings(protocol, columns, 2, Cells(only_ordered=True)).verdict.tolist() == [RULE_OUT, REFER]


@pytest.mark.parametrize(
    "row",
    [
        *(f"1,70,{trop}" for trop in ("haemolysed", "HIGH", ">20", "<90", "900", "0.9", "1.200", "-5")),
        "1,22,3",
    ],
)
def test_a_learned_protocol_does_not_rule_out_a_patient_unlike_those_whom_it_rightly_did(row):
    ordinary, odd = decided(ward().protocol, f"score,pulse,trop\n1,70,3\n{row}\n")
    assert (ordinary.decision, odd.decision) == ("rule out", "refer") and note_text(odd) and odd.risk is None


def test_a_learned_card_lets_no_good_points_buy_off_a_racing_pulse():
    assert "rule out" not in verdicts(ward().protocol, "score,pulse,trop\n0,260,1\n0,130,1\n")


def test_limits_are_tight_on_the_worse_side_and_show_no_patients_extreme():
    analysis = ward()
    limits = {limit.test: limit for limit in analysis.protocol.safeguards.limits}
    trop, pulse = (analysis.cohort.columns[name].values for name in ("trop", "pulse"))
    assert np.quantile(trop[~analysis.cohort.positive], 0.98) < limits["trop"].high < np.quantile(trop, 0.95)
    assert pulse.min() / 2 < limits["pulse"].low < pulse.min()
    assert (analysis.recommended.paths.verdict == REFER).mean() < 0.01
    assert not analysis.results["order_everything"].protocol.safeguards.limits


def test_a_finding_that_only_the_sick_had_is_beyond_the_limits_and_a_typed_limit_stays():
    patients = "trop,ecg,sick\n" + ("1,normal,no\n" * 3 + "90,ischaemic,yes\n") * 15
    cohort = build_cohort(table_of(patients), study_of(confirmed=("trop", "ecg")))
    step = Step("trop", Bands((12.0,)), ("rule out", "rule in", "refer"))
    protocol = Protocol("tree", cohort.measures(("ecg", "trop")), (step,), 0, (("ecg",),), REFERS)
    limited = with_limits(guarded(protocol, limits=(Limit("trop"),)), cohort)
    assert limited.safeguards.limits == (Limit("trop"), Limit("ecg", levels=("ischaemic",)))
    assert verdicts(limited, "trop,ecg\n11,normal\n1,ischaemic\n") == ["rule out", "refer"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("id,ward,trop,age,bed\nA,ED,1,40,3\nB,900,1,4\n", "refer"),
        ("id,ward,trop,age\nA,ED,1,40\nB,900,1\n", "refer"),
        ("id,ward,trop,age,remark\nA,ED,1,40,\nB,ED,1,200,40,\nC,ED,1,40,\n", "refer"),
        ("id,ward,trop,age,remark\nA,ED,1,40,\nB,ED,1\n", "rule out"),  # only its empty cells were left out
    ],
)
def test_a_row_whose_cells_have_slipped_is_not_used(text, expected):
    assert verdicts(TREE, text)[:2] == ["rule out", expected]


def test_a_unit_that_the_protocol_cannot_check_is_a_question():
    patients = read_new_patients(source_of("trop,age\n1 ug/L,40\n"), NUMBERS)
    with pytest.raises(InputError, match="given in ug/L, where the protocol records no unit"):
        stop_for_units("new.csv", patients.other_units(), accepted=False)


def test_a_stray_cell_with_such_a_unit_refers_its_patient_and_holds_up_no_other():
    text = "trop,age\n1 ug/L,40\n1,40\n90,40\n1 H,40\n1 ng/mL,40\n"
    assert not read_new_patients(source_of(text), NUMBERS).other_units()
    assert verdicts(TREE, text) == ["refer", "rule out", "rule in", "rule out", "refer"]


def test_whatever_can_change_a_verdict_changes_the_identifier():
    def read_with(**changes):
        return replace(TREE, measures=(replace(NUMBERS[0], **changes), NUMBERS[1]))

    others = (
        read_with(missing_codes=("0",)),
        read_with(replacements=((">1000", "1"),)),
        read_with(usual=(-5.0, 5.0)),
        read_with(unit="h"),
        *(guarded(TREE, limits=(Limit("age", high=high),)) for high in (80.0, 90.0)),
        guarded(TREE, limits=(Limit("age", high=90.0, worse="higher"),)),
        replace(TREE, is_old=True),
    )
    assert len({TREE.identifier, *(other.identifier for other in others)}) == len(others) + 1
    assert read_with(caption="Troponin", unit="ng/L", usual=(1.0, 90.0)).identifier == TREE.identifier


@pytest.mark.parametrize(("referral", "expected"), [(None, "refer"), (25, "rule out")])
def test_an_old_file_stays_neutral_only_where_that_was_chosen(referral, expected, tmp_path):
    """Format 2 took it unasked only where referral had no costs."""
    content = json.loads((FOLDER / "protocol-2-floor.json").read_text(encoding="utf-8"))
    content["costs"] |= {"defer_positive": referral, "defer_negative": referral}
    (tmp_path / "p.json").write_text(json.dumps(content), encoding="utf-8")
    shared = engine.load_protocol(tmp_path / "p.json")
    assert shared.protocol.identifier == content["identifier"]
    assert engine.apply(shared, FOLDER / "new-patients.csv", "unavailable")[0]["decision"] == expected


def test_an_age_that_only_admits_the_patient_must_be_like_that_of_some_past_patient():
    patients = "trop,age,sick\n" + "".join(
        f"{1 + 50 * (age % 3 == 0)},{age},{'no' if age % 3 else 'yes'}\n" for age in range(18, 90)
    )
    cohort = build_cohort(table_of(patients), study_of(confirmed=("trop", "age")))
    step = Step("trop", Bands((12.0,)), ("rule out", "rule in", "refer"))
    adults = replace(REFERS, only_if=Condition("age >= 18", ("age",)))
    protocol = with_limits(Protocol("tree", cohort.measures(("trop", "age")), (step,), safeguards=adults), cohort)
    found = verdicts(protocol, "trop,age\n1,18\n1,95\n1,>89\n1,999\n1,1975\n51,999\n")
    assert found == [*["rule out"] * 3, "refer", "refer", "rule in"]


def test_the_card_lists_no_limit_that_a_red_flag_or_eligibility_covers():
    limits = Limit("trop", high=24.0), Limit("age", 14.0, 100.0), Limit("ecg", levels=("ischaemic",))
    plain = guarded(replace(TREE, measures=(*NUMBERS, ECG), opening=(("ecg", "trop"),)), limits=limits)
    flagged = guarded(
        plain,
        rule_in_if=(Condition('ecg = "ischaemic"', ("ecg",)),),
        never_rule_out_if=(Condition("trop >= 52", ("trop",)), Condition("trop >= 9 and age > 70", ("trop", "age"))),
        only_if=Condition("age >= 18", ("age",)),
    )
    assert rule_out_bars(compile_table(plain))[:3] == ("trop ≥ 24", "age < 14 or ≥ 100", "ecg is ischaemic")
    assert rule_out_bars(compile_table(flagged))[:2] == ("trop ≥ 24", "age ≥ 100")
    assert "ecg is ischaemic" not in rule_out_bars(compile_table(flagged))
