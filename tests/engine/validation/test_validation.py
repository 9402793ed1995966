from dataclasses import astuple, replace

import numpy as np
import pytest

from engine.cohort.build import build_cohort
from engine.model.messages import no_progress
from engine.model.protocol import Protocol
from engine.model.study import Floors
from engine.protocols.assembly import assemble
from engine.scoring.pricing import follow, select
from engine.validation import cross
from engine.validation.cross import fold_numbers
from engine.validation.evaluator import Evaluator, share
from engine.validation.floors import check_floors
from engine.validation.optimism import Tally
from engine.validation.usefulness import near_cheapest_range
from tests.engine.scoring.test_routing import TREE
from tests.kit import TEN_STUDY, random_patients, study_of, table_of, ten_cohort

TEN = ten_cohort()
EVALUATOR = Evaluator(TEN.positive, TEN_STUDY.costs)
# Rules in 5 or more, and rules out the rest: one missed case and two false alarms.
CRUDE = follow(
    assemble(
        "tree",
        [replace(TREE[0], bands=replace(TREE[0].bands, cuts=(5,)), routes=("rule out", "rule in", "rule out"))],
        0,
        TEN,
    ),
    TEN,
)
CAREFUL = follow(assemble("tree", TREE, 0, TEN), TEN)


def test_missing_none_of_forty_shows_only_91_percent():
    assert share(40, 40).low == pytest.approx(0.912, abs=5e-4)
    assert (share(0, 7).low, share(7, 7).high, share(0, 0)) == (0, 1, None)


def test_a_means_interval_agrees_with_the_standard_error():
    rows = np.random.default_rng(0).integers(0, 10, 4000)
    found, values = EVALUATOR.among(rows).metrics(select(CAREFUL, rows)).test_cost, CAREFUL.paid[rows]
    assert found.value == pytest.approx(values.mean())
    assert found.high - found.low == pytest.approx(2 * 1.96 * values.std() / np.sqrt(len(values)), rel=0.01)


def test_seeing_no_missed_case_leaves_room_for_about_three():
    rows = np.tile([0, 1, 7, 8], 100)
    found = EVALUATOR.among(rows).metrics(select(CRUDE, rows)).harm
    assert (found.value, found.low) == (0, 0) and 3 < found.high * len(rows) / 100 < 4


def test_copies_of_one_patient_do_not_narrow_an_interval():
    once, rows = EVALUATOR.metrics(CRUDE), np.repeat(np.arange(10), 9)
    copied = replace(EVALUATOR.among(rows), person=rows).metrics(select(CRUDE, rows))
    assert copied.cases == (5, 5)
    for name in ("cost", "sensitivity", "npv", "referred"):
        assert astuple(getattr(copied, name)) == pytest.approx(astuple(getattr(once, name)))


def test_figures_by_hand():
    crude, careful = EVALUATOR.metrics(CRUDE), EVALUATOR.metrics(CAREFUL)
    assert crude.counts == ((3, 1), (0, 0), (2, 4))
    assert (crude.test_cost.value, crude.harm.value, crude.cost.value) == pytest.approx((2, 18, 20))
    shares = (crude.sensitivity, crude.specificity, crude.npv, crude.ppv)
    assert [found.value for found in shares] == pytest.approx([4 / 5, 3 / 5, 3 / 4, 4 / 6])
    # A referral is no error, but it is no rule-in either.
    assert (careful.sensitivity.value, careful.positives_ruled_in.value, careful.referred.value) == (1, 0.8, 0.1)


def test_paired_differences_by_hand():
    found = EVALUATOR.difference(CAREFUL, CRUDE)
    values = [part.value for part in (found.cost, found.test_cost, found.tests, found.missed, found.false_alarms)]
    assert values == pytest.approx([8.7 - 20, 4.2, 0.6, -0.1, -0.2])
    same = EVALUATOR.difference(CRUDE, CRUDE).cost
    assert (same.low, same.high) == (0, 0)


def test_reweighting_by_hand():
    found = replace(EVALUATOR, prevalence=0.1).metrics(CRUDE)
    assert found.cost.value == pytest.approx(2 + 0.1 * 100 / 5 + 0.9 * 40 * 2 / 5)
    assert found.ppv.value == pytest.approx(0.08 / (0.08 + 0.36))
    assert found.npv.value == pytest.approx(0.54 / (0.54 + 0.02))
    assert found.sensitivity.value == 0.8


def test_floors_are_kept_broken_or_met_by_referring():
    floors = Floors(min_sensitivity=0.95, max_test_cost=5)
    assert [(c.kept, c.shown) for c in check_floors(floors, EVALUATOR.metrics(CAREFUL))] == [
        (True, False),
        (False, False),
    ]
    assert [(c.kept, c.shown) for c in check_floors(floors, EVALUATOR.metrics(CRUDE))] == [(False, False), (True, True)]
    referred = check_floors(floors, EVALUATOR.metrics(follow(Protocol("edited", (), (), "refer"), TEN)))[0]
    assert referred.kept and referred.by_referring
    assert share(referred.needed, referred.needed).low >= 0.95 > share(referred.needed - 1, referred.needed - 1).low


def test_the_range_within_two_percent_of_the_cheapest():
    crude, careful = EVALUATOR.metrics(CRUDE), EVALUATOR.metrics(CAREFUL)
    # With a missed case at x, the crude protocol costs 10 + x / 10; the rival costs 20 throughout.
    rival = replace(careful, cost=replace(careful.cost, value=20))
    assert near_cheapest_range(crude, [rival], 100, (10, 800)) == pytest.approx((10, 104))
    assert near_cheapest_range(rival, [crude], 100, (10, 800)) == pytest.approx((10 * (20 / 1.02 - 10), 800))
    assert near_cheapest_range(crude, [careful], 100, (10, 800)) is None


def test_folds_are_stratified_and_keep_a_patient_together():
    frame = random_patients(0, 200)
    cohort = build_cohort(table_of(frame), study_of())
    for side in (cohort.positive, ~cohort.positive):
        assert np.ptp(np.bincount(fold_numbers(cohort, 5, 0)[side])) <= 1
    visits = build_cohort(table_of(frame.assign(patient_id=[f"p{i // 4}" for i in range(200)])), study_of())
    folds = fold_numbers(visits, 5, 0).reshape(-1, 4)
    assert (folds == folds[:, :1]).all() and set(folds[:, 0]) == set(range(5))


@pytest.mark.parametrize("rows_for_threads", [0, 10**9])
def test_each_patient_is_judged_by_a_fit_that_never_saw_them(monkeypatch, rows_for_threads):
    monkeypatch.setattr(cross, "ROWS_FOR_THREADS", rows_for_threads)
    seen = []

    def work(fold, progress):
        training, held_out = TEN.take(np.flatnonzero(fold.training)), TEN.take(fold.held_out)
        assert fold.training[fold.neighbour].all()
        assert sorted([*training.rows, *held_out.rows]) == TEN.rows.tolist()
        seen.extend(held_out.rows)
        return {
            "tree": (
                follow(tree := assemble("tree", TREE, 0, training), held_out),
                Tally.of(follow(tree, training), training.positive),
            )
        }

    paths = cross.cross_validate(work, TEN, 3, 0, no_progress)["tree"].paths
    assert sorted(seen) == TEN.rows.tolist()
    assert (paths.verdict.tolist(), paths.paid.tolist()) == (CAREFUL.verdict.tolist(), CAREFUL.paid.tolist())
