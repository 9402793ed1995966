"""With several diagnoses, someone who has only the printed page reaches the verdict that the protocol gives."""

import re
from collections import Counter
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

from app.drawing.theme import DARK, LIGHT, SIGNS
from engine.analysis.review import revise
from engine.analysis.run import analyse
from engine.model.costs import CostMatrix
from engine.model.metrics import EndingRisk, Estimate
from engine.model.protocol import Bands, Step
from engine.model.study import Review, Study
from engine.model.tariff import Price
from engine.presentation.blocks import Section, tone_of
from engine.presentation.layers.costs import LAYER_METHOD, RECOMMENDED, layer_chapter, layer_view
from engine.presentation.paper import report
from engine.presentation.protocol.bedside import bedside_card
from engine.presentation.protocol.card import hardest_grid, other_forms, picture, sentences
from engine.presentation.protocol.wording import found_text
from engine.presentation.use.patients import typed_answer
from engine.protocols.assembly import assemble, obey
from engine.scoring.routing import endings
from engine.use.hardest_cases import hardest_cases
from tests.app.report.nurse import Nurse, holds, number, only
from tests.app.report.test_bedside_card import least_type, printed
from tests.kit import table_of

NAMES = ("well", "COPD", "clot", "main")  # the last is rare, and has the name of a tone
COSTS = CostMatrix(
    NAMES,
    (*NAMES, "COPD | clot", "refer"),
    ((0, 40, 150, 60), (5, 0, 155, 65), (15, 55, 0, 75), (5, 45, 155, 0), (20, 5, 5, 80), (6, 9, 12, 9)),
)
SCAN = Bands(groups=(("clear",), ("dark",)))
FORMS = {
    "tree": (
        Step("dimer", Bands((4, 8)), ("well", 1, 2, "refer")),
        Step("age", Bands((50,)), (3, "COPD", "refer")),
        Step("scan", SCAN, ("COPD | clot", "clot", "refer")),
        Step("dimer", Bands((6,), strict=(0,)), ("well", "main", "refer")),
    ),
    "card": (
        Step("age", Bands((40, 60)), (1,), columns=((3, 2, 2, 2), (0, 0, 4, 0), (), ()), rounds=(("age", "dimer"),)),
        Step(
            "dimer",
            Bands((4, 8)),
            ("well", "COPD | clot", "clot", "COPD", 2),
            columns=((), (), (-1, 1, 5, 0), (0, 1, 0, 0)),
            leads=(3, 3, 2, 2),
        ),
        Step("scan", SCAN, ("clot", "well", "refer"), columns=((), (), (-2, 1, 0), ()), leads=(0, 2)),
    ),
}


@cache
def patients():
    random = np.random.default_rng(0)
    had = random.choice(4, 400, p=(0.5, 0.25, 0.2, 0.05))
    return pd.DataFrame(
        {
            "age": random.integers(25, 65, 400) + 15 * (had == 1),
            "dimer": random.integers(1, 8, 400) + 4 * (had == 2),
            "scan": np.where(random.random(400) < np.where(had == 2, 0.7, 0.2), "dark", "clear"),
            "diagnosis": np.array(NAMES)[had],
        }
    )


@cache
def learned(normal="well"):
    study = Study(
        outcome="diagnosis",
        cost_matrix=COSTS,
        normal=normal,
        prices=(Price("age", 0), Price("dimer", 0.1, minutes=30), Price("scan", 0.5, minutes=60)),
        never_exclude_if=(("clot", "age >= 75"),),
        method="threshold",
        folds=2,
        review=Review(actions={"clot": "anticoagulate"}),
    )
    return analyse(
        table_of(patients().to_csv(index=False)),
        study,
        methods=("threshold", "layers", "order_everything", "test_nobody"),
    )


@cache
def typed(form, normal="well"):
    analysis = learned(normal)
    steps = FORMS[form]
    protocol = obey(assemble("edited", steps, 0, analysis.cohort), analysis.cohort)
    return revise(analysis, table_of(patients().to_csv(index=False)), replace(analysis.study.review, edited=protocol))


def fits(line, patient):
    conditions = (re.fullmatch(r"\(?(\w+)(?: is | )(.*?)\)?", part).groups() for part in line.split(" and "))
    return all(holds(result, patient[test]) for test, result in conditions)


def leads(text, totals):
    names, by = re.fullmatch(r"(.*) leads (?:the rest by (\d+) or more|or ties)", text).groups()
    named = names.lower().split(" or ")
    return max(map(totals.get, named)) - max(totals[name] for name in totals if name not in named) >= int(by or 0)


def ways_out(page, patient):
    """The verdict or the way on that each box or round gives, in turn."""
    boxes, box, totals = {part.title[0]: part for part in page.rounds if part.title[1:2] == "."}, "A", Counter()
    while boxes:
        action = only(way.action for way in boxes[box].cascade for line in way.conditions if fits(line, patient))
        box = action[-1]
        yield action
    for part in filter(lambda part: part.columns, page.rounds):
        earns = [not result or holds(result, patient[row.test]) for row in part.rows for result, _ in row.bands]
        for column in part.columns:
            earned = (number(points) for points, is_met in zip(column.points, earns, strict=True) if points and is_met)
            totals[column.name.lower()] += sum(earned)
        leaders = (
            c.name for c in part.columns if c.lead and leads(f"{c.name} leads the rest by {c.lead} or more", totals)
        )
        others = (way.action for way in part.exits if all(leads(text, totals) for text in way.conditions))
        yield next(leaders, None) or next(others)


def work(page, patient):
    flags = (rule for part in page.rounds for rule in part.rules if rule.is_flag)
    kept = {flag.action.removeprefix("Never exclude ") for flag in flags if fits(flag.conditions[0], patient)}
    for action in ways_out(page, patient):
        if action.startswith("Go "):
            continue
        verdict = action.removesuffix(" (!)").split(":")[0].lower().split(" or ")
        if verdict == ["well"] and any(Nurse(patient)._is_barred(bar) for part in page.rounds for bar in part.bars):
            verdict = verdict if kept else ["refer"]
        if verdict == ["refer"] or kept <= set(verdict):
            return " | ".join(verdict)
        if not any(part.columns for part in page.rounds):
            break
    return "refer"


@pytest.mark.parametrize("normal", ["well", ""])
@pytest.mark.parametrize("form", [*FORMS, "learned"])
def test_the_page_gives_the_protocols_verdicts(form, normal):
    analysis = learned(normal) if form == "learned" else typed(form, normal)
    protocol, cohort = analysis.protocol, analysis.cohort
    page = picture(analysis, protocol, at_bedside=True)
    expected = [protocol.differential.verdicts[code].lower() for code in endings(protocol, cohort.columns, 400).verdict]
    assert [work(page, patient) for patient in patients().to_dict("records")] == expected
    assert len(set(expected)) >= 4


def test_a_box_lists_the_gravest_first_and_joins_two_looks_at_one_test():
    first, second = (part for part in picture(typed("tree"), typed("tree").protocol).rounds if part.cascade)
    assert [way.action for way in first.cascade] == ["Main (!)", "COPD (!)", "Go to box B", "Well (!)"]
    assert first.cascade[0].conditions == ("dimer > 6 to < 8 and age < 50",)
    assert [way.action for way in second.cascade] == ["Clot: anticoagulate", "COPD or clot"]


@pytest.mark.parametrize("form", FORMS)
def test_the_bedside_page_is_one_and_never_claims_to_exclude_a_rare_diagnosis(form, tmp_path):
    (page,) = printed(bedside_card(typed(form)), tmp_path)
    assert "This card cannot exclude main" in page and "Never exclude clot" in page
    assert "Excludes clot" in page and "do not give the verdict “well”" in page
    assert not re.search(r"Excludes (\w+, )*(\w+ and )?main", page) and "rule out" not in page.lower()


@pytest.mark.parametrize("form", FORMS)
def test_a_growing_protocol_sends_its_figures_overleaf_and_is_never_set_small(form, tmp_path):
    card = bedside_card(typed(form))
    *above, drawn, below = card.sections[0].blocks
    part, forms = drawn.rounds[-2], set()
    for more in range(9):
        longer = replace(drawn, rounds=(*drawn.rounds[:-1], *[part] * more, drawn.rounds[-1]))
        front, *back = printed(replace(card, sections=(Section("", (*above, longer, below)),)), tmp_path)
        sheet, ways = " ".join((front, *back)), [way for each in longer.rounds for way in each.cascade]
        assert least_type(tmp_path) >= 8 and len(back) <= 1 and ("turn over" in front) == bool(back)
        assert all(text in sheet for way in ways for text in (way.action, way.excludes, *way.found))
        forms.add((len(back), all(way.action in front for way in ways), "%" in front))
    assert {(0, True, True), (1, True, False)} <= forms


@pytest.mark.parametrize("form", FORMS)
def test_the_committees_pages_have_no_small_print(form, tmp_path):
    assert "Signature" in printed(report(typed(form)), tmp_path)[1] and least_type(tmp_path) >= 8


def test_a_diagnosis_that_is_mostly_missed_is_not_said_to_be_excluded():
    analysis = learned()
    steps = (Step("dimer", Bands((8,)), ("well", "clot", "refer")),)
    blind = obey(assemble("edited", steps, 0, analysis.cohort), analysis.cohort)
    analysis = revise(analysis, table_of(patients().to_csv(index=False)), Review(edited=blind))
    page = picture(analysis, analysis.protocol)
    assert "cannot exclude COPD, of which it misses most cases" in page.note
    assert not any("Excludes" in way.excludes and "COPD" in way.excludes for way in page.rounds[-1].cascade)


def test_the_sentences_give_each_point_and_lead():
    text = " ".join(sentences(typed("card"), typed("card").protocol).items)
    assert "age is ≥ 60: add +4 to COPD." in text and "Everyone, to start: add +2 to Well." in text
    assert "If clot leads or ties, clot: anticoagulate." in text
    assert len(other_forms(typed("card"), typed("card").protocol)) == 2


@pytest.mark.parametrize(("size", "text"), [(500, "a 90%, b 8%, c 2%"), (100, "a 90%, b 8%, others under 5%"), (5, "")])
def test_no_diagnosis_of_under_five_patients_is_shown(size, text):
    shares = tuple(Estimate(share, share - 0.01, share + 0.025) for share in (0.02, 0.9, 0.08))
    assert found_text(EndingRisk(0, "a", size, shares[0], shares), "cab") == text


def test_a_patient_beyond_the_limits_is_told_so_in_the_studys_own_words():
    protocol = typed("tree").protocol
    answer = typed_answer(protocol, {"age": "3", "dimer": "2"})
    assert answer.decision.decision == "refer" and answer.decision.beyond_limits == ("age",)
    assert "Nobody is given “well”" in answer.blocks[0].text and "rule" not in answer.blocks[0].text


def test_the_hardest_cases_are_of_the_normal_verdict():
    analysis = typed("tree")
    assert {case.step: case.results["dimer"] for case in hardest_cases(analysis)} == {0: 3, 3: 6}
    assert only(hardest_grid(analysis)).title.endswith("“well”") and not hardest_grid(typed("tree", ""))


@pytest.mark.parametrize("normal", ["well", ""])
@pytest.mark.parametrize("key", [RECOMMENDED, LAYER_METHOD])
def test_the_space_holds_every_patient_under_their_verdict(key, normal):
    analysis = typed("card", normal)
    view = layer_view(analysis, key)
    protocol, space = view.space.tree.protocol, view.space.block(1)
    widths = Counter()
    for stretch in space.rows[view.space.last_reached].stretches:
        widths[stretch.tone] += stretch.right - stretch.left
    verdicts = endings(protocol, analysis.cohort.columns, 400).verdict
    assert widths == Counter(tone_of(protocol.differential, protocol.differential.verdicts[code]) for code in verdicts)
    assert set(widths) <= dict(space.key).keys()
    assert all(len(row) == len(grid.headings) for grid in view.grids for row in grid.rows)
    assert "α" not in repr(layer_chapter(analysis))


def test_twelve_diagnoses_differ_in_colour_and_in_sign():
    names = tuple("abcdefghijkl")
    differential = CostMatrix(names, names, ()).differential
    tones = [tone_of(differential, verdict) for verdict in differential.verdicts]
    for marks in (SIGNS, LIGHT.tones, DARK.tones):
        assert len({marks[tone] for tone in (*tones, "rule out", "group")}) == 15
