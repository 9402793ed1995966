from dataclasses import replace

import numpy as np
import pytest

from benchmarks.cohorts import World, write
from engine.analysis import sampling
from engine.analysis.fitting import fit
from engine.analysis.run import analyse
from engine.analysis.sampling import sample_of
from engine.cohort.prices import read_prices
from engine.model.costs import Costs
from engine.model.messages import no_progress
from engine.model.protocol import Condition, Safeguards
from engine.model.study import Study
from engine.model.tariff import Price, Rules
from engine.presentation.evidence.methods import method_texts
from engine.reading.source import load_source
from engine.reading.table import read_table
from engine.scoring.pricing import follow, mean_cost
from engine.validation.cross import splits
from tests.engine.learners.cohorts import cohort_of, number

COSTS = Costs(1000, 2000, 500, 250)


def genes(**more):
    random = np.random.default_rng(0)
    sick = random.random(300) < 0.5
    dear = [number(f"gene {at}", random.normal(sick * (at < 300))) for at in range(400)]
    sign, spread = number("sign", random.normal(0.5 * sick)), number("spread", random.normal(0, 1 + 9 * sick))
    return cohort_of(sick, *dear, sign, spread, prices=[Price(test.name, 100) for test in (*dear, spread)], **more)


def test_of_very_many_tests_the_telling_and_the_cheap_are_kept():
    names = set(sample_of(genes(), 0, no_progress).copies[0].columns)
    assert len(names) == sampling.FEWEST_TESTS
    assert {"sign", "spread"} <= names and not names & {f"gene {at}" for at in range(300, 400)}


def test_tests_that_a_rule_needs_are_kept_however_little_they_say():
    cohort = genes(rules=Rules(first=("gene 397",), after=(("spread", "gene 398"),)))
    cohort = replace(cohort, safeguards=Safeguards(rule_in_if=(Condition("[gene 399] > 2", ("gene 399",)),)))
    assert {"gene 397", "gene 398", "gene 399"} <= set(sample_of(cohort, 0, no_progress).copies[0].columns)


def test_ordering_everything_pays_for_the_tests_that_were_passed_over():
    cohort = genes()
    protocol = fit(cohort, Study(costs=COSTS), ["order_everything"], no_progress).protocols["order_everything"]
    protocol.check()
    assert set(follow(protocol, cohort).paid) == {401 * 100}


def test_a_long_table_keeps_its_rare_cases_and_its_prevalence(monkeypatch):
    monkeypatch.setattr(sampling, "MOST_ROWS", 200)
    cohort = cohort_of(np.arange(5000) < 50, number("a", np.arange(5000)))
    (drawn,) = sample_of(cohort, 0, no_progress).copies
    assert drawn.totals().tolist() == [200, 50]
    assert drawn.totals(drawn.weight) == pytest.approx([4950, 50])
    (shuffled,) = sample_of(cohort.take(np.arange(5000)[::-1]), 0, no_progress).copies
    assert shuffled.rows.tolist() == drawn.rows.tolist()


@pytest.mark.parametrize(("limit", "value", "said"), [("MOST_ROWS", 500, "500 rows"), ("FEWEST_TESTS", 6, "6 tests")])
def test_a_sampled_table_has_honest_figures_for_all_its_patients(monkeypatch, tmp_path, limit, value, said):
    monkeypatch.setattr(sampling, limit, value)
    monkeypatch.setattr(sampling, "PATIENTS_A_TEST", 1000)
    world, files = World(tests=10, missing=0.02), (tmp_path / "table.csv", tmp_path / "prices.csv")
    write(world.cohort(3000), *files)
    study = Study(outcome="outcome", positive=("yes",), costs=COSTS, prices=read_prices(load_source(files[1])), folds=3)
    analysis = analyse(read_table(load_source(files[0])), study)
    assert said in " ".join(text.text for text in method_texts(analysis))
    assert not any(test.missing for test in analysis.completed.tests)
    fresh = replace(world, missing=0).cohort(20_000, seed=1)
    for name in ("best", "layers", "threshold"):
        result = analysis.results[name]
        assert result.held_out.patients == 3000
        truth = mean_cost(follow(result.protocol, fresh), fresh.positive, COSTS)
        assert result.held_out.cost.value == pytest.approx(truth, rel=0.1)


def test_no_held_out_patient_bears_on_the_shortlist():
    cohort = genes()
    training = splits(cohort, 3, 0)[0][0]
    among = np.isin(np.arange(len(cohort)), training)
    flipped = replace(cohort, outcomes=cohort.positive ^ ~among)
    kept = [set(sample_of(each, 0, no_progress, among).copies[0].columns) for each in (cohort, flipped)]
    assert kept[0] == kept[1] == set(sample_of(cohort.take(training), 0, no_progress).copies[0].columns)
    assert kept[0] != set(sample_of(flipped, 0, no_progress).copies[0].columns)
