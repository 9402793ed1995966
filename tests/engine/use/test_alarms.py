"""A protocol that failed its own checks does not run as a sound one does."""

import json
from dataclasses import replace
from datetime import date
from functools import cache

import pytest

import engine
from app.cli.main import run_command
from engine.analysis.run import analyse
from engine.analysis.sharing import present_promise, shared_protocol
from engine.analysis.versions import approved, with_shown_kept
from engine.files.handover.write import HANDOVER, write_handover
from engine.files.protocol import protocol_bytes
from engine.model.costs import Costs
from engine.model.messages import Notice
from engine.model.study import Floors
from engine.presentation.answer.advice import advise
from tests.kit import random_patients, study_of, table_of

TODAY = date(2025, 3, 1)
FAULTS = {
    "floor_broken": {"floors": Floors(min_sensitivity=0.99, min_specificity=0.99)},
    "direction_broken": {"directions": {"marker": "lower"}},
}


@cache
def failed(fault="floor_broken"):
    study = study_of(Costs(40, 100), method="threshold", folds=0, **FAULTS[fault])
    return analyse(table_of(random_patients(0)), study)


@pytest.fixture
def new(tmp_path):
    random_patients(1, 5).to_csv(tmp_path / "new.csv", index=False)
    return tmp_path / "new.csv"


def reopened(content, folder):
    (folder / "p.json").write_bytes(content)
    return engine.load_protocol(folder / "p.json")


@pytest.mark.parametrize("fault", FAULTS)
def test_a_file_keeps_its_alarms_and_is_refused_until_they_are_accepted(fault, new, tmp_path):
    shared = reopened(protocol_bytes(shared_protocol(failed(fault))), tmp_path)
    assert {alarm.code for alarm in shared.alarms} == {fault}
    with pytest.raises(engine.InputError, match="Nobody has approved") as refusal:
        engine.apply(shared, new)
    assert refusal.value.flag == "--accept-alarms" and len(engine.apply(shared, new, accept_alarms=True)) == 5


def test_a_test_that_may_give_the_outcome_away_is_an_alarm_only_if_it_is_used():
    analysis = failed("direction_broken")

    def alarms(column):
        leak = Notice("leak", "warning", column=column)
        doubted = replace(analysis, cohort=replace(analysis.cohort, notices=(leak,)))
        return [alarm.column for alarm in shared_protocol(doubted).alarms if alarm.code == "reads_outcome"]

    assert (alarms("marker"), alarms("unused")) == (["marker"], [])


def test_an_approval_lifts_the_bar_until_the_file_is_changed_by_hand(new, tmp_path):
    review = with_shown_kept(failed().study.review, failed(), "First", TODAY)
    review = approved(review, "First", "The committee", TODAY, present_promise(failed()))
    content = protocol_bytes(review.versions[0].shared)
    assert len(engine.apply(reopened(content, tmp_path), new)) == 5
    changed = json.loads(content)
    changed["protocol"]["safeguards"]["limits"] = []
    with pytest.raises(engine.InputError, match="Nobody has approved"):
        engine.apply(reopened(json.dumps(changed).encode(), tmp_path), new)


def test_the_hand_over_holds_the_reason_in_place_of_the_rules(tmp_path):
    shared = shared_protocol(failed())
    assert write_handover(shared, tmp_path, accept_alarms=True) == ()
    assert all("rule out" in (tmp_path / name).read_text(encoding="utf-8") for name in HANDOVER)
    assert [notice.code for notice in write_handover(shared, tmp_path)] == ["not_handed_over"]
    for name in HANDOVER:
        text = (tmp_path / name).read_text(encoding="utf-8")
        assert "Nobody has approved" in text and "rule out" not in text


def test_the_command_needs_its_flag_and_repeats_the_alarm(new, tmp_path, capsys):
    (tmp_path / "p.json").write_bytes(protocol_bytes(shared_protocol(failed())))
    words = ["apply", str(tmp_path / "p.json"), str(new), "--json"]
    assert run_command(words) == 2 and "--accept-alarms" in capsys.readouterr().err
    assert run_command([*words, "--accept-alarms"]) == 0
    assert "floor_broken" in [notice["code"] for notice in json.loads(capsys.readouterr().out)["notices"]]


@pytest.mark.parametrize(
    ("method", "directions", "is_named"),
    [("threshold", {}, True), ("threshold", {"marker": "any"}, False), ("tree", {}, False)],
)
def test_a_milder_verdict_for_a_worse_result_is_named_though_no_direction_was_given(method, directions, is_named):
    sick = [40 <= marker < 60 or marker >= 70 for marker in range(100)] * 2
    patients = {"marker": [*range(100)] * 2, "sick": ["yes" if is_sick else "no" for is_sick in sick]}
    study = study_of(Costs(100, 100), method=method, folds=0, directions=directions, confirmed=("marker",))
    alarms = {alarm.code: alarm.text for alarm in advise(analyse(table_of(patients), study)).alarms}
    assert ("marker" in alarms.get("against_trend", "")) == is_named
