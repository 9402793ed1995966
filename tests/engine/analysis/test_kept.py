"""Honest figures for edits and versions, and the promise that they carry to the audit."""

import json
from dataclasses import replace
from datetime import date
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest

import engine
from app.state.examples import EXAMPLES
from benchmarks.clinics import chest_pain
from engine.analysis import versions
from engine.analysis.kept import is_as_cautious
from engine.analysis.review import revise
from engine.analysis.run import analyse
from engine.analysis.sharing import shared_protocol
from engine.cohort.new_patients import read_new_patients
from engine.files.protocol import load_protocol, protocol_bytes
from engine.learners.registry import COMPARISONS
from engine.model.costs import Costs
from engine.model.messages import no_progress
from engine.model.protocol import Bands, Limit, Protocol, Safeguards, Step
from engine.model.study import Floors, PracticeForm, PracticeStep, Review
from engine.model.table import Column, Measure
from engine.model.tariff import Price
from engine.presentation.answer.advice import advise
from engine.presentation.answer.summary import caveats, headline
from engine.presentation.layers.costs import recommended_stages
from engine.presentation.paper import front_blocks
from engine.presentation.use.audit import audit_report
from engine.presentation.use.patients import typed_answer
from engine.presentation.versions.comparing import approval_terms
from engine.protocols.editing import with_cuts
from engine.scoring.routing import Cells, endings
from engine.use.applying import apply_protocol
from engine.use.audit import audit
from engine.validation.floors import recommended_floors
from tests.kit import reviewed, source_of, study_of, table_of

TODAY = date(2027, 3, 1)


def patients(seed, count=600):
    random = np.random.default_rng(seed)
    sick = random.random(count) < 0.3
    results = {"good": random.normal(20 + 6 * sick, 2), "weak": random.normal(20 + sick, 2)}
    return pd.DataFrame(results).round(1).assign(sick=np.where(sick, "yes", "no"))


@cache
def clinic():
    practice = Review(practice_form=PracticeForm((PracticeStep("weak", "< 20"),), "rule in"))
    prices, table = (Price("good", 2), Price("weak", 1)), table_of(patients(0))
    return table, analyse(table, study_of(Costs(40, 100), prices=prices, method="tree", folds=3, review=practice))


def edited(by, **choices):
    table, analysis = clinic()
    cuts = [cut + by for cut in analysis.protocol.steps[0].bands.cuts]
    edit = with_cuts(analysis.protocol, 0, cuts, analysis.cohort)
    return revise(analysis, table, reviewed(analysis.study, edited=edit, **choices))


def test_an_edit_has_its_own_errors_and_its_parents_optimism():
    parent, analysis = clinic()[1].recommended, edited(0.5)
    result = analysis.recommended
    assert advise(clinic()[1]).level == "adopt" and parent.held_out.cost.value > parent.training.cost.value
    assert result.training.missed > parent.training.missed and result.allowance.optimism == parent.allowance.optimism
    further = [side.held_out.cost.value - side.training.cost.value for side in (result, parent)]
    assert further[0] == pytest.approx(further[1], abs=0.24) and further[0] > 0
    assert "Corrected for optimism" in headline(analysis) and "not held out" in " ".join(caveats(analysis).items)
    assert (advise(analysis).level, advise(analysis).reasons[0]) == ("pilot", "hand_tuned")
    assert shared_protocol(analysis).promise.sensitivity == result.held_out.sensitivity
    (floor,) = recommended_floors(replace(analysis, study=replace(analysis.study, floors=Floors(min_sensitivity=0.5))))
    assert floor.kept and not floor.shown


def test_a_cautious_edit_keeps_the_advice_and_the_promise_but_proves_no_floor():
    parent, analysis = clinic()[1].recommended.held_out.sensitivity, edited(-1.5)
    assert advise(analysis).level == "adopt" and shared_protocol(analysis).promise.sensitivity == parent
    floors = Floors(min_sensitivity=parent.low + 0.001)
    analysis = replace(analysis, study=replace(analysis.study, floors=floors))
    (floor,) = recommended_floors(analysis)
    assert "tuned_to_floor" in advise(analysis).reasons and floor.found.low > floor.limit and not floor.shown


def test_an_edit_has_a_risk_at_each_ending_and_says_what_it_rests_on(tmp_path):
    analysis = edited(0.5)
    (tmp_path / "edit.json").write_bytes(protocol_bytes(shared_protocol(analysis)))
    figures, ends = analysis.recommended.held_out, engine.load_protocol(tmp_path / "edit.json").endings
    missed = sum(end.patients * end.risk.value for end in ends if end.verdict == "rule out")
    assert missed == pytest.approx(figures.missed, abs=0.5)
    answer = typed_answer(analysis.protocol, {m.name: "20" for m in analysis.protocol.measures}, risks=ends)
    assert "corrected for optimism" in answer.blocks[0].text


@pytest.mark.parametrize(("seed", "count", "is_shown"), [(1, 600, True), (0, 600, False), (1, 50, False)])
def test_only_other_patients_prove_the_floor_of_a_bold_edit(seed, count, is_shown):
    analysis = edited(0.1, external=source_of(patients(seed, count)[::-1]))
    (floor,) = recommended_floors(replace(analysis, study=replace(analysis.study, floors=Floors(min_sensitivity=0.5))))
    assert floor.shown == is_shown


def test_an_edit_must_itself_save_on_the_later_patients():
    """Ruling in more readily pays while illness is common, and no longer once it is rare."""
    random = np.random.default_rng(0)
    sick = random.random(1500) < np.where(np.arange(1500) < 1050, 0.5, 0.05)
    frame = pd.DataFrame({"good": random.normal(20 + 8 * sick, 2), "weak": random.normal(20 + sick, 2)}).round(1)
    frame = frame.assign(day=np.arange(1500), sick=np.where(sick, "yes", "no"))
    practice = Review(practice_form=PracticeForm((PracticeStep("weak", "< 24"),), "rule in"))
    study = replace(clinic()[1].study, costs=Costs(40, 200), review=practice, date_column="day", ignore=("day",))
    analysis = analyse(table := table_of(frame), study, methods=("tree", *COMPARISONS))
    cuts = [cut - 3.5 for cut in analysis.protocol.steps[0].bands.cuts]
    cautious = revise(analysis, table, reviewed(study, edited=with_cuts(analysis.protocol, 0, cuts, analysis.cohort)))
    assert advise(analysis).level == "adopt" and cautious.recommended.inherited
    assert advise(cautious).reasons[0] == "no_saving_elsewhere" and "no_saving" not in advise(cautious).reasons


@pytest.mark.parametrize(
    ("seed", "count", "level", "basis"),
    [(1, 600, "adopt", "second file"), (0, 600, "pilot", "corrected"), (1, 50, "pilot", "corrected")],
)
def test_a_second_file_vouches_for_an_edit_only_with_enough_other_patients(seed, count, level, basis):
    analysis = edited(0.1, external=source_of(patients(seed, count)[::-1]))
    assert (advise(analysis).level, shared_protocol(analysis).promise.basis) == (level, basis)


def test_caution_is_not_laundered_through_a_bold_version():
    table, bold = clinic()[0], edited(0.6)
    kept = revise(bold, table, versions.with_shown_kept(bold.study.review, bold, "Bold", TODAY))
    assert kept.recommended.held_out == bold.recommended.held_out and advise(kept).level == "pilot"
    again = revise(kept, table, reviewed(kept.study, edited=edited(0.3).protocol))
    assert is_as_cautious(again.protocol, kept.protocol) and "hand_tuned" in advise(again).reasons
    terms = approval_terms(clinic()[1], table, kept.shown_version)
    assert terms.against == "pilot" and "tuning by hand" in terms.question


def test_a_file_changed_by_hand_gets_the_figures_of_the_window(tmp_path):
    table, analysis = clinic()
    content = json.loads(protocol_bytes(shared_protocol(analysis)))
    bands = content["protocol"]["steps"][0]["bands"]
    bands["cuts"] = [cut - 1.5 for cut in bands["cuts"]]
    (tmp_path / "changed.json").write_text(json.dumps(content))
    changed = engine.load_protocol(tmp_path / "changed.json")
    assert changed.promise is None
    from_file = revise(analysis, table, reviewed(analysis.study, edited=changed.protocol))
    assert shared_protocol(from_file).promise == shared_protocol(edited(-1.5)).promise


def test_an_approval_without_validation_still_records_a_promise():
    table, analysis = clinic()
    analysis = analyse(table, replace(analysis.study, folds=0, method="threshold"))
    review = versions.with_shown_kept(analysis.study.review, analysis, "One", TODAY)
    terms = approval_terms(analysis, table, review.versions[0])
    (version,) = versions.approved(review, "One", "us", TODAY, terms.promise, terms.against).versions
    assert (version.shared.promise.basis, version.approval.against) == ("not held out", "not enough evidence")


def random_protocol(random, is_card, no_result):
    steps = []
    for position in range(3):
        onward = position + 1 if position < 2 else "refer"
        test, bands = "abc"[position if is_card else random.integers(3)], Bands((1.0, 3.0))
        if is_card:
            points = tuple(random.integers(-2, 3, 4).tolist())
            steps.append(Step(test, bands, ("rule out", onward, "rule in"), points, (-1, 3)))
        else:
            steps.append(Step(test, bands, ("rule out", onward, "rule in", "refer")))
    measures = tuple(Measure(name=name, kind="number") for name in "abc")
    return Protocol("tree", measures, tuple(steps), safeguards=Safeguards(no_result=no_result))


def test_caution_agrees_with_the_decision_table_on_every_possible_patient():
    random, grid = np.random.default_rng(0), np.array(list(product([0, 1, 2, 3, 4, 5, np.nan], repeat=3)))
    columns = {
        name: Column(name=name, kind="number", values=values) for name, values in zip("abc", grid.T, strict=True)
    }
    answers = []
    for is_card, no_result, _ in product((True, False), ("refer", "neutral"), range(30)):
        parent, at = random_protocol(random, is_card, no_result), random.integers(3)
        cuts = tuple(sorted(random.choice(5, 2, replace=False) + 1.0)) if random.random() < 0.6 else (1.0, 2.0)
        steps = (*parent.steps[:at], replace(parent.steps[at], bands=Bands(cuts)), *parent.steps[at + 1 :])
        edit = replace(parent, steps=steps)
        ours, theirs = (endings(protocol, columns, len(grid), Cells()) for protocol in (edit, parent))
        for_lack = (ours.verdict == 1) & (ours.reason > 0) & (no_result == "refer")
        answers.append(is_as_cautious(edit, parent))
        assert answers[-1] == ((ours.verdict >= theirs.verdict) | for_lack).all()
    assert 20 < sum(answers) < 100


def test_a_loosened_limit_is_no_caution_though_no_past_patient_shows_it():
    table, analysis = clinic()
    guards = analysis.protocol.safeguards
    loose = replace(analysis.protocol, safeguards=replace(guards, limits=tuple(Limit(x.test) for x in guards.limits)))
    found = revise(analysis, table, reviewed(analysis.study, edited=loose))
    assert found.recommended.training.counts == analysis.recommended.training.counts
    assert advise(found).reasons[0] == "hand_tuned"


@cache
def example():
    inputs = EXAMPLES[0].read(no_progress)
    return inputs.table, analyse(inputs.table, inputs.study)


def test_the_example_edited_and_approved_raises_the_alarm_at_8_extra_misses(tmp_path):
    table, learned = example()
    at = next(place for place, step in enumerate(learned.protocol.steps) if step.test.startswith("troponin"))
    first, *others = learned.protocol.steps[at].bands.cuts
    edit = with_cuts(learned.protocol, at, [first - 1, *others], learned.cohort)
    analysis = revise(learned, table, reviewed(learned.study, edited=edit))
    assert analysis.recommended.inherited and advise(analysis).level == advise(learned).level
    review = versions.with_shown_kept(analysis.study.review, analysis, "Cautious", TODAY)
    (version,) = versions.approved(review, "Cautious", "the committee", TODAY).versions
    (tmp_path / "protocol.json").write_bytes(protocol_bytes(version.shared))
    shared = load_protocol(tmp_path / "protocol.json")

    def first_page(quarter):
        read = read_new_patients(source_of(quarter), shared.protocol.measures)
        decisions = apply_protocol(shared.protocol, read, "unavailable")
        page = audit_report(audit(shared, read, decisions, "unavailable")).sections[0].blocks
        return page, np.array([decisions[patient].decision for patient in range(len(decisions))])

    drawn = chest_pain(1500, 7).query("age >= 18 and hours_since_onset <= 24")
    quarter = drawn[(drawn.infarction == "yes").cumsum() <= 149].copy()
    page, decisions = first_page(quarter)
    assert page[0].title.startswith("Continue")
    quarter.loc[quarter.index[(decisions == "rule out") & (quarter.infarction == "no")][:8], "infarction"] = "yes"
    page, _ = first_page(quarter)
    assert page[0].title.startswith("Relearn: it misses clearly more") and "of 157 cases" in page[1].items[0]


def test_the_examples_page_puts_the_gain_first_and_its_tables_add_up():
    analysis = example()[1]
    ours, theirs = analysis.recommended.metrics, analysis.comparator.metrics
    gain, year, *_ = front_blocks(analysis)[1].items
    assert f"misses {ours.missed} of {ours.positives} cases, against {theirs.missed} for current practice" in gain
    assert "fewer missed cases" in year.split(". It also")[0]
    rows = recommended_stages(analysis, on_paper=True)[0].rows
    for verdict, place in ((0, 2), (2, 4)):
        assert sum(int(row[place].replace(",", "")) for row in rows) == sum(ours.counts[verdict])
    paths, known = analysis.recommended.paths, analysis.cohort.tariff.rules.known
    ordered = np.array([sum(name not in known for name in order) for order in paths.orders])[paths.path]
    assert ours.tests == pytest.approx(ordered.mean()) and set(known) & set(analysis.protocol.tests)
