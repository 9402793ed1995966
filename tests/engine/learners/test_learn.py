"""What holds for the learners together."""

import os
import platform
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from benchmarks.cohorts import World
from engine.learners.fit import learn
from engine.learners.registry import METHODS, SEARCHED, VARIANTS
from engine.model.costs import RULE_OUT, Costs
from engine.model.messages import no_progress
from engine.model.study import Floors, Study
from engine.model.tariff import Price
from engine.scoring.pricing import follow
from tests.engine.learners.cohorts import category, cohort_of, cost, fitted, number

COSTS = Costs(1000, 3000, 750, 250)
ROOT = Path(__file__).parents[3]


def identifiers(columns=1):
    cohort = World("interacting", tests=8, missing=0.05).cohort(250)
    cohort = replace(cohort, tests=(*cohort.tests, replace(cohort.tests[0], name="twin"))[::columns])
    return [protocol.identifier for protocol in fitted(cohort, COSTS, [*SEARCHED, "threshold"]).values()]


def run(code, **variables):
    command = [sys.executable, "-c", code]
    return subprocess.run(
        command, env=os.environ | variables, cwd=ROOT, capture_output=True, text=True, check=True
    ).stdout


def test_the_registry_loads_no_learner():
    assert run("import sys, engine.learners.registry; print('scipy' in sys.modules)") == "False\n"


@pytest.mark.skipif(platform.machine().lower() not in ("x86_64", "amd64"), reason="names x86 kernels")
def test_one_answer_on_an_old_processor_with_the_columns_reversed():
    code = "from tests.engine.learners.test_learn import identifiers; print(*identifiers(-1))"
    features = " ".join(np.show_config("dicts")["SIMD Extensions"].get("found", []))
    printed = run(code, OPENBLAS_CORETYPE="Prescott", NPY_DISABLE_CPU_FEATURES=features, OPENBLAS_NUM_THREADS="2")
    assert printed.split() == identifiers()


def test_every_method_honours_weights():
    rows = np.arange(600)
    cohort = cohort_of(rows % 10 < np.where(rows < 300, 6, 1), number("sign", rows < 300))
    costs = Costs(100, 100, 45, 45)
    weighted = replace(cohort, weight=np.where(cohort.positive, 20.0, 1.0))
    for name, protocol in fitted(cohort, costs, METHODS).items():
        assert follow(protocol, cohort).verdict[-1] == RULE_OUT, name
    for name, protocol in fitted(weighted, costs, METHODS).items():
        assert (follow(protocol, cohort).verdict != RULE_OUT).all(), name


def test_copies_that_share_a_patient_s_weight_change_nothing():
    cohort = World(tests=6).cohort(200)
    person = np.arange(200).repeat(4)
    copied = replace(cohort.take(person), person=person, weight=np.full(800, 0.25))
    methods = ("layers", "threshold", "order_everything")
    assert fitted(copied, COSTS, methods) == fitted(cohort, COSTS, methods)


def test_the_threshold_tree_keeps_the_order_of_a_scale():
    level = np.arange(120) % 3
    cohort = cohort_of(level != 1, category("grade", level, "abc", ordered=True))
    assert all(
        group != ("a", "c")
        for step in fitted(cohort, methods=["threshold"])["threshold"].steps
        for group in step.bands.groups
    )


@pytest.mark.parametrize("price", [0, 2])
def test_separable_patients_get_no_needless_test(price):
    rng = np.random.default_rng(0)
    marker = rng.normal(50, 10, 300)
    others = [number(name, marker + rng.normal(0, 5, 300)) for name in "ab"]
    prices = [Price(name, price) for name in ("marker", "a", "b")]
    cohort = cohort_of(marker.round(1) >= 53.7, number("marker", marker), *others, prices=prices)
    for protocol in fitted(cohort, COSTS).values():
        assert protocol.tests == ("marker",) and cost(protocol, cohort, COSTS) == price


def test_each_variant_has_its_virtue_at_about_the_same_cost():
    """In one clinic, the best protocol may have the virtue already."""
    lines, missed, rounds, costs = Counter(), Counter(), Counter(), Costs(1000, 2000)
    for seed in range(3):
        world = World("many weak", tests=12, seed=seed)
        fresh, protocols = world.cohort(20_000, seed=1), fitted(world.cohort(800), costs, ["best", *VARIANTS])
        for name, protocol in protocols.items():
            taken = follow(protocol, fresh)
            lines[name] += len(protocol.steps)
            missed[name] += (taken.verdict[fresh.positive] == RULE_OUT).sum()
            rounds[name] += np.array(list(map(len, taken.rounds)))[taken.path].mean()
            assert cost(protocol, fresh, costs) < 1.1 * cost(protocols["best"], fresh, costs)
    assert lines["simplest"] < lines["best"]
    assert missed["safest"] < missed["best"] and rounds["quickest"] < rounds["best"]


def test_the_cost_that_a_floor_implies_would_as_a_rule_keep_it_unbidden():
    """The search is heuristic, so now and then a fresh one ends elsewhere."""
    gaps, floored = [], Study(costs=Costs(1000, 500), floors=Floors(min_sensitivity=0.93))
    for seed in range(5):
        world = World(tests=6, seed=seed)
        past, fresh = world.cohort(800), world.cohort(10_000, seed=1)
        fit = learn(past, floored, ["card"], no_progress)
        unbidden = learn(past, Study(costs=Costs(1000, fit.miss_costs["card"])), ["card"], no_progress)
        assert not unbidden.miss_costs
        verdicts = [follow(learned.protocols["card"], fresh).verdict[fresh.positive] for learned in (fit, unbidden)]
        gaps.append(abs((verdicts[0] == RULE_OUT).mean() - (verdicts[1] == RULE_OUT).mean()))
    assert sum(gap < 0.03 for gap in gaps) >= 4
