"""Edits of a card with a column for each diagnosis, and whether they are as cautious as their parent."""

from dataclasses import replace
from datetime import date
from itertools import product

import numpy as np
import pytest

from engine.analysis import versions
from engine.analysis.kept import is_as_cautious, sides
from engine.analysis.review import revise
from engine.analysis.sharing import shared_protocol
from engine.files.protocol import load_protocol, protocol_bytes
from engine.model.cohort import Cohort
from engine.model.messages import InputError
from engine.model.protocol import Bands, Condition, Limit, Protocol, Safeguards, Step
from engine.model.study import Floors
from engine.model.table import Column, Measure
from engine.model.tariff import Tariff
from engine.presentation.answer.advice import advise
from engine.presentation.versions.comparing import approval_terms, rule_differences, side_by_side_blocks
from engine.protocols import editing
from engine.scoring.routing import Cells, endings
from tests.engine.analysis.test_diagnoses import analysed, table
from tests.engine.scoring.test_columns import CARD, DIFFERENTIAL
from tests.kit import reviewed


def grid_of(names, values):
    grid = np.array(list(product(values, repeat=len(names))), dtype=float)
    return {name: Column(name=name, kind="number", values=at) for name, at in zip(names, grid.T, strict=True)}, len(
        grid
    )


COLUMNS, COUNT = grid_of(("pulse", "dimer", "crp"), (5, 20, 90, 900, 3000))
COHORT = Cohort((*COLUMNS.values(),), np.arange(COUNT) % 3, np.arange(COUNT), Tariff(), differential=DIFFERENTIAL)


def verdicts(protocol):
    return endings(protocol, COLUMNS, COUNT).verdict.tolist()


def test_points_change_in_one_column_and_an_emptied_column_is_blank():
    changed = editing.with_points(CARD, 0, 1, 2, COHORT, diagnosis=2)
    assert changed.steps[0].columns == ((3, 0, 0, 0), (0, 1, 4, 0), (0, 2, 0, 0))
    assert editing.with_points(changed, 0, 1, 0, COHORT, diagnosis=2).steps[0].columns == CARD.steps[0].columns
    (grid,) = rule_differences([("Old", CARD), ("New", changed)])
    assert [("infection" in cell) for cell in grid.rows[1][1:]] == [False, True]


def test_a_lead_is_moved_closed_and_opened_before_a_wider_verdict():
    assert editing.leads(editing.with_lead(CARD, 0, "well", 5, COHORT).steps[0]) == {"clot": 4, "well": 5}
    assert editing.with_lead(CARD, 0, "clot", None, COHORT).steps[0].routes == ("well", 1)
    opened = editing.with_lead(CARD, 1, "clot", 1, COHORT).steps[1]
    assert opened.routes == ("infection", "well", "clot", "clot | infection", "refer") and opened.leads == (2, 3, 1, 2)
    joined = editing.with_round_joined(CARD, 1, True, COHORT)
    with pytest.raises(InputError, match="only at the end of a round"):
        editing.with_lead(joined, 0, "clot", 1, COHORT)


@pytest.mark.parametrize(("position", "branch"), [(None, 0), (0, 2), (1, 3)])
def test_an_added_line_changes_no_verdict(position, branch):
    added = editing.with_step_added(CARD, position, branch, "pulse", COHORT)
    assert added.is_card and len(added.steps) == 3 and verdicts(added) == verdicts(CARD)


def test_the_head_starts_outlive_the_first_line():
    first = Step("pulse", Bands((100,)), (1,), columns=((2, 2, 2), (), ()))
    card = replace(CARD, steps=(first, replace(CARD.steps[1])))
    shorter = editing.without_step(card, 0, COHORT)
    assert len(shorter.steps) == 1 and verdicts(shorter) == verdicts(card)


def random_protocol(random, is_card, guards):
    steps, named = [], [name for name in DIFFERENTIAL.verdicts if name != "refer"]
    for position, test in enumerate("ab"):
        onward, ways = 1 if position == 0 else "refer", random.permutation(named)[:2].tolist()
        if is_card:
            columns, leads = random.integers(0, 4, (3, 4)).tolist(), random.integers(0, 3, 2).tolist()
            steps.append(Step(test, Bands((1, 3)), (*ways, onward), columns=(*map(tuple, columns),), leads=(*leads,)))
        else:
            steps.append(Step(test, Bands((1, 3)), (ways[0], onward, ways[1], "refer")))
    measures = tuple(Measure(name=name) for name in "abfl")
    return Protocol("tree", measures, tuple(steps), 0, (("f", "l"),), guards, differential=DIFFERENTIAL)


def test_a_cautious_edit_excludes_no_further_illness_for_any_possible_patient():
    random, (columns, count), answers = np.random.default_rng(0), grid_of("abfl", (0, 2, 4, np.nan)), []
    flags, limits = (("clot", Condition("f > 3", ("f",))),), (Limit("l", high=3),)
    for is_card, no_result, flagged, limited, _ in product((0, 1), ("refer", "neutral"), (0, 1), (0, 1), range(12)):
        guards = Safeguards(no_result=no_result, never_exclude_if=flags * flagged, limits=limits * limited)
        parent, at = random_protocol(random, is_card, guards), random.integers(2)
        routes = (str(random.choice(["well", "clot", "clot | infection"])), *parent.steps[at].routes[1:])
        steps = (*parent.steps[:at], replace(parent.steps[at], routes=routes), *parent.steps[at + 1 :])
        edit = replace(parent, steps=steps)
        ours, theirs = (DIFFERENTIAL.misses[endings(one, columns, count, Cells()).verdict] for one in (edit, parent))
        answers.append(is_as_cautious(edit, parent))
        assert answers[-1] == (ours <= theirs).all()
    assert 40 < sum(answers) < 150


def test_a_cautious_edit_keeps_each_promise_through_approval_and_a_bold_one_keeps_none(tmp_path):
    learned = analysed()
    protocol, parent = learned.protocol, learned.recommended.held_out
    ways = [(at, *way) for at, step in enumerate(protocol.steps) for way in enumerate(step.routes)]
    at, branch, _ = next(way for way in ways if way[2] == "pneumonia")

    def edited(verdict):
        edit = editing.with_route(protocol, at, branch, verdict, learned.cohort)
        return revise(learned, table(), reviewed(learned.study, edited=edit))

    assert edited("embolism").recommended.inherited is None
    analysis = edited("refer")
    low = parent.sensitivities[3].low
    for limit, is_tuned in ((low - 0.01, False), (low + 0.01, True)):
        study = replace(analysis.study, floors=Floors(min_sensitivity_of=(("embolism", limit),)))
        assert ("tuned_to_floor" in advise(replace(analysis, study=study)).reasons) == is_tuned
    review = versions.with_shown_kept(analysis.study.review, analysis, "Careful", today := date(2027, 3, 1))
    terms = approval_terms(analysis, table(), review.versions[0])
    (version,) = versions.approved(review, "Careful", "us", today, terms.promise, terms.against).versions
    (tmp_path / "kept.json").write_bytes(protocol_bytes(version.shared))
    promise = load_protocol(tmp_path / "kept.json").promise
    assert promise.safety.sensitivities == parent.sensitivities and promise == shared_protocol(analysis).promise
    assert f"{parent.sensitivities[3].value:.1%}" in terms.question and "for embolism" in terms.question
    figures, moves, _, patients = side_by_side_blocks(
        learned, sides(learned, [("A", learned.recommended), ("B", version)])
    )
    assert "Sensitivity for embolism" in [row[0] for row in figures.rows]
    assert [row[0] for row in moves.rows] == ["Pneumonia → refer"] and " pneumonia" in moves.rows[0][1]
    assert patients.rows[0][1] in ("heart failure", "embolism") and patients.rows[0][2:4] == ("pneumonia", "refer")
