"""A study with a cost matrix, from its files to new patients."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import engine
from benchmarks.clinics import breathless
from engine.analysis.imputation import typical
from engine.analysis.run import analyse, revise
from engine.cohort.build import build_cohort
from engine.cohort.prices import read_cost_matrix
from engine.model.costs import REFER, CostMatrix, Costs
from engine.model.messages import InputError, OpenQuestions, no_progress
from engine.model.protocol import Protocol
from engine.model.study import Floors, PracticeColumn, PracticeForm, PracticeRule, Review, Study
from engine.model.table import Source
from engine.presentation.answer.advice import advise
from engine.scoring.pricing import follow, mean_cost
from engine.validation.cross import fold_numbers
from engine.validation.optimism import expected_counts
from tests.kit import EXAMPLES, table_of

COSTS = (EXAMPLES / "breathless.costs.csv").read_text()
PAST = breathless(800, 1)
SOME = ("threshold", "layers", "order_everything", "test_nobody")


def matrix_of(text):
    return read_cost_matrix(Source("costs.csv", text.encode()))


def table(frame=PAST):
    return table_of(frame.to_csv(index=False))


STUDY = Study(
    outcome="diagnosis",
    cost_matrix=matrix_of(COSTS),
    normal="none",
    prices=engine.read_prices(EXAMPLES / "breathless.prices.csv"),
    confirmed=("ct_angiogram",),
    method="threshold",
    max_tests=4,
    folds=2,
)


@cache
def analysed():
    return analyse(table(), replace(STUDY, floors=Floors(min_sensitivity_of=(("Embolism", 0.5),))), methods=SOME)


def test_the_matrix_is_put_in_order_whatever_the_files():
    costs = replace(matrix_of("verdict;b;well;a\na | B;1;2;3\na;9;4;0\nwell;8;0;7,5\nb;0;5;6\n"), normal="Well")
    assert costs.differential.verdicts == ("well", "refer", "b", "a", "a | b")
    assert costs.matrix.tolist() == [[0, 8, 7.5], [5, 5, 5], [5, 0, 6], [4, 9, 0], [2, 1, 3]]
    assert costs.differential.verdict_named("b|a") == "a | b" and costs.differential.excluded("a | b") == ("well",)
    assert not costs.may_refer and costs.cheapest_for(np.array([0, 1, 1])) == "a | b"


def test_a_referral_pays_only_if_it_is_ever_the_cheapest():
    rows = "verdict,a,b,c\na,0,9,9\nb,9,0,9\nc,9,9,0\nrefer,{0},{0},{0}\n"
    assert [matrix_of(rows.format(cost)).may_refer for cost in (5.9, 6)] == [True, False]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "300,0,5300",
            "300,0,",
            "row 3: The cost of the verdict “pneumonia” for a patient with “heart failure” is mis",
        ),
        ("300,0,5300", "-300,0,5300", "row 3: .* is negative. Give 0 or more"),
        ("300,0,5300", "300,0,lots", "row 3: “lots” .* not an amount"),
        ("pneumonia | heart", "pnuemonia | heart", "row 6: .* names “pnuemonia”.* Did you mean “pneumonia”"),
        ("embolism,1500,5500,6500,0\n", "", "“embolism” has no row"),
        ("refer,", "heart failure|pneumonia,", "row 7: .* is the same verdict as"),
        ("6500,0", "6500,1300", "row 7: .* less than that of the right verdict"),
    ],
)
def test_a_faulty_matrix_is_refused_with_its_place(old, new, message):
    with pytest.raises(InputError, match=f"costs.csv.*{message}"):
        matrix_of(COSTS.replace(old, new))


@pytest.mark.parametrize(
    ("frame", "changes", "message"),
    [
        (PAST.replace({"diagnosis": {"embolism": "PE"}}), {}, "no diagnosis “PE”"),
        (PAST.head(40), {"folds": 10}, "with “embolism”: too few"),
        (PAST, {"normal": "nobody"}, "“nobody” is not in the cost matrix"),
        (PAST, {"positive": ("embolism",)}, "replaces the positive"),
        (PAST, {"never_exclude_if": (("embolus", "pulse > 120"),)}, "Did you mean “embolism”"),
        (PAST, {"rule_in_if": ("pulse > 120",)}, "must name the one"),
        (PAST, {"normal": "", "floors": Floors(min_npv=0.9)}, "Name the normal diagnosis"),
    ],
)
def test_a_study_that_does_not_fit_its_matrix_is_refused(frame, changes, message):
    with pytest.raises(InputError, match=message):
        analyse(table(frame), replace(STUDY, **changes))


def test_a_treatment_of_one_diagnosis_is_asked_about():
    frame = PAST.assign(drug=np.where(PAST.diagnosis == "embolism", "heparin", "nothing"))
    with pytest.raises(OpenQuestions) as raised:
        analyse(table(frame), replace(STUDY, prices=()))
    assert [question.column for question in raised.value.questions] == ["drug"]


def test_each_fold_has_its_share_of_each_diagnosis():
    cohort = build_cohort(table(), STUDY)
    fold = fold_numbers(cohort, 5, 0)
    assert np.ptp([cohort.totals(fold == number) for number in range(5)], axis=0).max() <= 1


def test_every_figure_follows_from_the_counts():
    analysis = analysed()
    metrics, costs = analysis.recommended.held_out, STUDY.verdict_costs
    counts, opens = np.array(metrics.counts), costs.differential.opens
    assert metrics.totals == tuple(PAST.diagnosis.value_counts()[list(costs.differential.diagnoses)])
    assert counts.sum(axis=1).tolist() == np.bincount(analysis.recommended.paths.verdict, minlength=6).tolist()
    assert [share.value for share in metrics.sensitivities] == pytest.approx((counts * opens).sum(0) / counts.sum(0))
    assert metrics.sensitivity.value == pytest.approx(1 - counts[0, 1:].sum() / counts[:, 1:].sum())
    assert metrics.harm.value == pytest.approx((counts * costs.matrix).sum() / 800)
    assert metrics.missed > analysis.recommended.training.missed
    ended = [ending for ending in analysis.recommended.endings if ending.verdict == "none"]
    at_endings = sum(ending.patients * np.array([share.value for share in ending.shares]) for ending in ended)
    assert at_endings == pytest.approx(counts[0], abs=0.01)


def test_the_intervals_hold_on_fresh_patients():
    fresh, covered = build_cohort(table(breathless(4000, 2)), STUDY), []
    for result in map(analysed().results.get, SOME[:3]):
        paths = follow(result.protocol, fresh)
        found = fresh.totals(fresh.differential.opens[paths.verdict, fresh.diagnosis]) / fresh.totals()
        truths = mean_cost(paths, fresh.diagnosis, STUDY.verdict_costs), *found
        estimates = result.held_out.cost, *result.held_out.sensitivities
        covered += (estimate.low <= truth <= estimate.high for estimate, truth in zip(estimates, truths, strict=True))
    assert sum(covered) >= 14  # of 15, each a 95% interval


def test_an_edit_gains_the_studys_red_flags_and_must_have_its_diagnoses():
    study = replace(STUDY, never_exclude_if=(("embolism", "pulse > 110"),), folds=0)
    edited = analyse(table(), replace(study, review=Review(edited=analysed().protocol))).recommended
    assert study.differential.opens[edited.paths.verdict[PAST.pulse > 110], -1].all()
    with pytest.raises(InputError, match="other diagnoses or verdicts"):
        revise(analysed(), table(), Review(edited=Protocol("edited", (), (), "rule out")))


def test_the_first_layer_takes_the_verdict_of_least_expected_cost():
    analysis = analysed()
    step, cohort = analysis.layering.protocol.steps[0], analysis.cohort
    band = step.bands.place(cohort.columns[step.test])
    least = [(STUDY.verdict_costs.matrix @ cohort.totals(band == at)).argmin() for at in range(step.bands.count)]
    routes = [REFER if isinstance(route, int) else cohort.differential.verdicts.index(route) for route in step.routes]
    assert routes[:-1] == least and analysis.layering.protocol.depth > 1


def test_raking_keeps_both_margins():
    random, differential = np.random.default_rng(0), STUDY.differential
    for _ in range(20):
        counts = random.poisson(random.choice([0, 1, 40], (4, 6))).astype(float)
        expected = expected_counts(counts, random.normal(0, 0.03, (4, 6)), differential)
        assert expected.min() >= 0 and not (expected % 1).any()
        assert [expected.sum(axis).tolist() for axis in (0, 1)] == [counts.sum(axis).tolist() for axis in (0, 1)]


def test_blanks_are_estimated_by_diagnosis():
    cohort = build_cohort(table(PAST.assign(bnp=PAST.bnp.where(PAST.index % 2 == 0))), STUDY)
    filled = typical(cohort, 0, no_progress)
    means = filled.totals(np.log(filled.columns["bnp"].values)) / filled.totals()
    assert means == pytest.approx(
        np.log(PAST.bnp).groupby(PAST.diagnosis).mean()[list(STUDY.differential.diagnoses)], abs=0.2
    )


def test_the_advice_weighs_each_diagnosiss_misses_against_todays():
    form = PracticeForm(rules=(PracticeRule("Embolism", "d_dimer > 0"),), otherwise="rule-out")
    analysis = revise(analysed(), table(), Review(practice_form=form))
    assert analysis.recommended.metrics.missed < analysis.comparator.metrics.missed
    assert [doubt.facts["values"] for doubt in advise(analysis).doubts if doubt.code == "misses_more_of"] == [
        ["“embolism” (5 against 0)"]
    ]


def test_a_column_of_decisions_names_the_verdicts():
    frame = PAST.assign(today=PAST.diagnosis.replace({"none": "home", "pneumonia": "heart failure | pneumonia"}))
    review = Review(practice_column=PracticeColumn("today", (), rule_out=("home",)))
    metrics = revise(analysed(), table(frame), review).comparator.metrics
    assert (metrics.missed, metrics.false_alarms, sum(metrics.counts[-1])) == (0, 0, metrics.totals[1])


def test_without_a_normal_diagnosis_nothing_is_two_sided():
    analysis = analyse(table(), replace(STUDY, normal=""), methods=SOME[::2] + SOME[3:])
    metrics = analysis.recommended.metrics
    assert (metrics.sensitivity, metrics.npv, metrics.false_alarms) == (None, None, 0)
    assert all(metrics.sensitivities) and not analysis.protocol.safeguards.limits


@pytest.mark.parametrize(("method", "referral"), [("layers", (250, 120)), ("threshold", ()), ("best", ())])
def test_two_diagnoses_as_a_matrix_give_the_verdicts_of_the_flags(method, referral):
    two = table(
        PAST[PAST.diagnosis.isin(["none", "pneumonia"])].head(200)[["temperature", "pulse", "crp", "diagnosis"]]
    )
    rows = {"pneumonia": (0, 400), "none": (1500, 0)} | ({"refer": referral} if referral else {})
    common = Study(outcome="diagnosis", method=method, folds=0, confirmed=("crp",))
    matrix = CostMatrix(("pneumonia", "none"), tuple(rows), tuple(rows.values()))
    named = replace(common, cost_matrix=matrix, normal="none", never_exclude_if=(("pneumonia", "pulse > 100"),))
    sided = replace(
        common, positive=("pneumonia",), costs=Costs(400, 1500, *referral), never_rule_out_if=("pulse > 100",)
    )
    named, sided = analyse(two, named), analyse(two, sided)
    assert named.protocol == sided.protocol.renamed(named.differential) and named.protocol.steps
    assert named.recommended.training.cost == sided.recommended.training.cost


def test_from_the_files_to_new_patients(tmp_path):
    PAST.to_csv(tmp_path / "past.csv", index=False)
    project = replace(engine.read(tmp_path / "past.csv"), study=analysed().study, analysis=analysed())
    record, names = engine.results(project), list(STUDY.differential.diagnoses)
    assert record["diagnoses"] == PAST.diagnosis.value_counts().to_dict()
    assert [list(record["recommended"][key]["sensitivities"]) for key in ("held_out", "intervals")] == [names] * 2
    assert [(floor["diagnosis"], floor["kept"]) for floor in record["floors"]] == [("embolism", True)]
    engine.save_project(project, tmp_path / "study.triwise")
    assert engine.results(engine.load_project(tmp_path / "study.triwise")) == record
    engine.save_protocol(project, tmp_path / "protocol.json")
    shared = engine.load_protocol(tmp_path / "protocol.json")
    assert shared.protocol.identifier == analysed().protocol.identifier and shared.held_out
    answers = engine.apply(shared, tmp_path / "past.csv")
    learned = [STUDY.differential.verdicts[verdict] for verdict in analysed().recommended.paths.verdict]
    changed = {
        (was, answer["decision"]) for was, answer in zip(learned, answers, strict=True) if was != answer["decision"]
    }
    assert changed == {("none", "refer")}  # the limits also read the results in hand that were not ordered
    assert all(sum(answer["risks"].values()) == pytest.approx(1) for answer in answers if answer["risk"] is not None)
    assert list(answers[0]["risks"]) == names
