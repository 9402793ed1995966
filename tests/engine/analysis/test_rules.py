"""Whatever the method and the patients, the recommendation keeps the clinical rules or says which it breaks."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from engine.analysis.run import analyse
from engine.learners.registry import CHOICES, METHODS
from engine.model.costs import REFER, RULE_IN, RULE_OUT, Costs
from engine.model.table import Column
from engine.scoring.routing import endings
from tests.kit import RANDOM_PRICES, random_patients, study_of, table_of

# `grade` goes against the data, so a learner that ignores directions will break it.
DIRECTIONS = {"marker": "higher", "grade": "lower", "noise": "either"}
VALUES = {"marker": np.arange(2, 22, 0.5), "grade": np.arange(5), "noise": np.arange(20, 85, 5), "scan": np.arange(3)}
CASES = [
    (method, refers) for method in CHOICES for refers in (True, False) if refers or not METHODS[method].needs_referral
]


@cache
def learned(method, refers):
    study = study_of(
        Costs(200, 500, 125, 50) if refers else Costs(200, 500),
        prices=RANDOM_PRICES,
        method=method,
        folds=0,
        directions=DIRECTIONS,
        rule_in_if=("marker >= 17",),
        never_rule_out_if=('scan = "faint" and marker > 9',),
    )
    return analyse(table_of(random_patients(CASES.index((method, refers)), 120)), study)


def everyone(analysis, blank="", **changes):
    """Every combination of results and its ending, with an axis for each test; `blank` is missing in all."""
    grid = dict(zip(VALUES, np.meshgrid(*VALUES.values(), indexing="ij"), strict=True))
    columns = {
        name: Column(
            name=name,
            kind=analysis.cohort.columns[name].kind,
            levels=analysis.cohort.columns[name].levels,
            values=np.where(name == blank, np.nan, values.ravel()),
        )
        for name, values in grid.items()
    }
    protocol = replace(analysis.protocol, safeguards=replace(analysis.protocol.safeguards, **changes))
    ended = endings(protocol, columns, grid["scan"].size)
    return grid, ended.verdict.reshape(grid["scan"].shape)


def reported(analysis, code):
    return {notice.column for notice in analysis.all_notices if notice.code == code}


@pytest.mark.parametrize(("method", "refers"), CASES)
def test_red_flags_hold_whatever_else_is_missing(method, refers):
    analysis = learned(method, refers)
    faint = analysis.cohort.columns["scan"].levels.index("faint")
    for blank in ("", "grade", "noise", "scan"):
        results, verdict = everyone(analysis, blank)
        assert (verdict[results["marker"] >= 17] == RULE_IN).all()
        assert blank == "scan" or (verdict[(results["scan"] == faint) & (results["marker"] > 9)] != RULE_OUT).all()


@pytest.mark.parametrize(("method", "refers"), CASES)
def test_no_result_is_no_verdict(method, refers):
    analysis = learned(method, refers)
    known = everyone(analysis, limits=())[1]
    assert analysis.protocol.steps and not reported(analysis, "own_no_result")
    for blank in VALUES:
        verdict = everyone(analysis, blank)[1]
        assert ((verdict == known) | (verdict == REFER)).all()


@pytest.mark.parametrize(("method", "refers"), CASES)
def test_directions_hold_or_are_reported_as_broken(method, refers):
    analysis = learned(method, refers)
    verdict, broken = everyone(analysis, limits=())[1], set()
    for axis, (test, direction) in enumerate(DIRECTIONS.items()):
        change = np.diff(verdict, axis=axis)
        peak = np.maximum.accumulate(change > 0, axis=axis) & (change < 0)
        if {"higher": change < 0, "lower": change > 0, "either": peak}[direction].any():
            broken.add(test)
    assert broken <= reported(analysis, "direction_broken")
    assert not (METHODS[method].searches_for_cost and reported(analysis, "direction_broken"))


@pytest.mark.parametrize(("direction", "named"), [("higher", []), ("lower", [("marker",)])])
def test_a_direction_against_the_data_is_named_where_ordering_everything_gains_by_breaking_it(direction, named):
    study = study_of(Costs(2000, 5000), prices=RANDOM_PRICES, method="card", folds=0, directions={"marker": direction})
    notices = analyse(table_of(random_patients(0, 400)), study).all_notices
    assert [notice.values["tests"] for notice in notices if notice.code == "cheaper_against_directions"] == named
