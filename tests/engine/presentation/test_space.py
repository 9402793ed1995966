from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
import pytest

from engine.analysis.run import analyse
from engine.model.cohort import FEWEST_SHOWN
from engine.model.costs import VERDICTS
from engine.model.protocol import Bands, Step
from engine.presentation.blocks import Grid, Space
from engine.presentation.layers.costs import DEFERRED, LAYER_METHOD, RECOMMENDED, RULED_IN, RULED_OUT, layer_view
from engine.presentation.layers.groups import NodeTree
from engine.presentation.layers.space import SpaceLayout
from engine.presentation.paper import report
from engine.presentation.words import Money
from engine.scoring.routing import endings
from tests.engine.scoring.test_safeguards import CARD, FLAGS, made
from tests.kit import RANDOM_PRICES, random_patients, study_of, table_of

SIDES = {"rule out": 0, "next": 1, "refer": 1, "rule in": 2}
TREE = (
    Step("early", Bands((5,)), ("rule out", 1, "rule out")),
    Step("late", Bands((5,)), ("rule out", "rule in", "refer")),
)


@cache
def simulated():
    return analyse(table_of(random_patients(1, 400).dropna()), study_of(prices=RANDOM_PRICES, folds=0, method="tree"))


def everywhere(tree, node):
    yield node
    for child in tree.children(node):
        yield from everywhere(tree, child)


def check_that_nobody_is_lost(space):
    tree, count = space.tree, space.patients
    verdicts = np.full(count, -1)
    for node in everywhere(tree, tree.root):
        who = tree.groups.members(node.group)
        assert (len(who), tree.cohort.positive[who].sum()) == (node.patients, node.positives)
        if node.has_children:
            assert sum(child.patients for child in tree.children(node)) == node.patients
        else:
            verdicts[who] = VERDICTS.index(node.route)
        if node.patients and node is not tree.root:
            layer, left, right = space.extent(node.group)
            assert space.group_at(layer, left) == space.group_at(layer, right - 0.5) == node.group
    assert verdicts.tolist() == endings(tree.protocol, tree.cohort.columns, count).verdict.tolist()
    rows = space.block(1).rows[: space.last_reached + 1]
    for row in rows:
        assert [0, *(s.right for s in row.stretches)] == [*(s.left for s in row.stretches), count]
        assert all(SIDES[left.tone] <= SIDES[right.tone] for left, right in pairwise(row.stretches))
    widths = [sum(s.right - s.left for s in rows[-1].stretches if s.tone == verdict) for verdict in VERDICTS]
    assert widths == np.bincount(verdicts, minlength=3).tolist()


@pytest.mark.parametrize("key", [LAYER_METHOD, RECOMMENDED])
def test_the_tree_and_every_row_hold_each_patient_once(key):
    check_that_nobody_is_lost(layer_view(simulated(), key).space)


def guarded(steps, start, no_result):
    protocol, cohort = made(steps, start, **FLAGS)
    protocol = replace(protocol, safeguards=replace(protocol.safeguards, no_result=no_result))
    return SpaceLayout(NodeTree(protocol, cohort), (), Money(2))


@pytest.mark.parametrize("no_result", ["refer", "neutral", "as_routed"])
@pytest.mark.parametrize(("steps", "start"), [(CARD, 0), (TREE, 0), ((), "rule out")])
def test_patients_who_leave_by_a_safeguard_are_counted_too(steps, start, no_result):
    check_that_nobody_is_lost(guarded(steps, start, no_result))


def test_a_group_that_a_safeguard_made_says_so():
    tree = guarded(CARD, 0, "refer").tree
    assert [(node.title, node.patients, node.route) for node in everywhere(tree, tree.root) if node.patients] == [
        ("All patients", 7, 0),
        ("Everyone else", 5, 0),
        ("age: add points", 5, 1),
        ("early: total ≤ 0", 1, "rule out"),
        ("early: total 1–2, or not allowed to stop", 2, 2),
        ("Red flag or no result", 2, "refer"),
        ("No result", 1, "refer"),
        ("early: total ≥ 3", 1, "rule in"),
        ("No result", 1, "refer"),
        ("Red flag", 1, "rule in"),
    ]


def test_the_undecided_band_is_the_layer_table_s_deferred_patients():
    analysis = simulated()
    rows = layer_view(analysis, LAYER_METHOD).space.block(1).rows[1:]
    bands = [sum(s.right - s.left for s in row.stretches if SIDES[s.tone] == 1) for row in rows]
    assert bands == [layer.deferred for layer in analysis.layering.layers] and bands[0] > bands[-1]


def test_slivers_are_merged_without_moving_any_verdict():
    space = layer_view(simulated(), LAYER_METHOD).space

    def painted(block):
        return [[s.tone for s in row.stretches for _ in range(s.left, s.right)] for row in block.rows]

    fine, coarse = space.block(1), space.block(20)
    assert painted(fine) == painted(coarse)
    assert sum(len(row.stretches) for row in coarse.rows) < sum(len(row.stretches) for row in fine.rows)


@pytest.mark.parametrize("patients", [43, 198])
def test_on_paper_no_width_within_a_row_or_between_rows_is_under_five_patients(patients):
    analysis = analyse(
        table_of(random_patients(2, patients)), study_of(folds=0, method="layers", past_blanks="unavailable")
    )
    sizes = layer_view(analysis, LAYER_METHOD).space.tree.groups.sizes
    assert ((sizes > 0) & (sizes < FEWEST_SHOWN)).any()
    blocks = [block for section in report(analysis).sections for block in section.blocks]
    (space,) = (block for block in blocks if isinstance(block, Space))
    stretches = [stretch for row in space.rows for stretch in row.stretches]
    edges = sorted({edge for stretch in stretches for edge in (stretch.left, stretch.right)})
    assert len(edges) > 2 and min(np.diff(edges)) >= FEWEST_SHOWN
    assert not any(stretch.count for stretch in stretches)
    tables = (block for block in blocks if isinstance(block, Grid) and RULED_IN in block.headings)
    counts = {
        row[table.headings.index(h)] for table in tables for row in table.rows for h in (RULED_OUT, DEFERRED, RULED_IN)
    }
    assert len(counts) > 3 and not counts & set("1234")


def test_layers_that_nobody_reaches_keep_their_figures_and_are_marked():
    rows = "".join(f"{i % 2},{i % 3},{i % 5},{'yes' if i % 2 else 'no'}\n" for i in range(60))
    analysis = analyse(table_of(f"a,b,c,sick\n{rows}"), study_of(folds=0, method="layers", confirmed=("a",)))
    view = layer_view(replace(analysis, layering=replace(analysis.layering, chosen=2)), LAYER_METHOD)
    assert "Layer 1 is the last that tests anyone, so stopping at layer 2 gives the same protocol." in view.lead
    assert [(bool(row.stretches), len(row.costs)) for row in view.space.block(1).rows[1:]] == [
        (True, 1),
        (False, 1),
        (False, 1),
    ]
    assert ["not reached" in row[1] for row in view.grids[0].rows] == [False, True, True]
    assert {chart.shaded_from for chart in view.charts} == {1.5}


def test_nothing_is_marked_where_every_layer_tests_someone():
    view = layer_view(simulated(), LAYER_METHOD)
    assert view.space.last_reached == view.space.layers and "tests anyone" not in view.lead
    assert {chart.shaded_from for chart in view.charts} == {None}
