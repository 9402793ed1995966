"""Someone who has only the printed page reaches the verdict that `apply` gives."""

import math
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pytest
from pypdf import PdfReader

from app.report.pdf import write_pdf
from engine.analysis.review import revise
from engine.analysis.run import analyse
from engine.cohort.new_patients import read_new_patients
from engine.model.costs import VERDICTS
from engine.model.metrics import EndingRisk, Estimate
from engine.model.protocol import Bands, Safeguards, Step
from engine.model.study import Label, Review
from engine.model.tariff import Price, Rules
from engine.presentation.blocks import Flowchart, PointsCard
from engine.presentation.paper import report
from engine.presentation.protocol.bedside import bedside_card
from engine.presentation.protocol.card import other_forms, picture, sentences
from engine.presentation.use.patients import typed_answer
from engine.presentation.versions.comparing import edit_blocks
from engine.protocols.assembly import assemble, obey
from engine.protocols.cards import simplified
from engine.protocols.editing import with_limit
from engine.scoring.routing import endings
from engine.use.applying import apply_protocol
from tests.app.report.nurse import Nurse, number, only
from tests.cards import every_patient, random_card
from tests.kit import random_patients, source_of, study_of, table_of

SCAN = Bands(groups=(("clear", "faint"), ("dark",)))
TYPED = {
    "tree": (
        Step("marker", Bands((-0.5, 9.95, 12.125), strict=(2,)), ("rule in", "rule out", 1, "rule in", 2)),
        Step("scan", SCAN, ("rule out", "refer", "rule out")),
        Step("grade", Bands((1, 3), strict=(0,)), ("rule out", "refer", "rule in", "refer")),
    ),
    "card": (
        Step("marker", Bands((9.5, 12), strict=(1,)), (1,), (-3, 1, 4, 0), rounds=(("marker", "scan"),)),
        Step("scan", SCAN, ("rule out", 2, "rule in"), (-2, 2, 0), (-1, 6)),
        Step("grade", Bands((1, 3)), ("rule out", "refer", "rule in"), (-1, 0, 2, 0), (0, 3)),
    ),
}
PRICES = (
    Price("marker", 3, minutes=60),
    Price("grade", 2, minutes=20),
    Price("scan", 5, minutes=30),
    Price("noise", 1),
)
FLAGS = {"rule_in_if": ("marker >= 17",), "never_rule_out_if": ("grade >= 4",)}
TABLE = table_of(random_patients(3, 200))


@cache
def learned(method="threshold", **choices):
    return analyse(TABLE, study_of(prices=PRICES, method=method, folds=0, **choices))


def typed(form, guards=None, review=None, **choices):
    analysis = learned(**choices)
    protocol = obey(assemble("edited", TYPED[form], 0, analysis.cohort), analysis.cohort, guards)
    return revise(analysis, TABLE, replace(review or Review(), edited=protocol))


def printed(document, folder):
    write_pdf(document, folder / "card.pdf")
    return [" ".join(page.extract_text().split()) for page in PdfReader(folder / "card.pdf").pages]


def least_type(folder):
    """In points, on the first two pages that were last printed there."""
    sizes = []

    def note(text, page_matrix, text_matrix, font, size):
        sizes.extend([size * math.hypot(*page_matrix[:2]) * math.hypot(*text_matrix[:2])] * bool(text.strip()))

    for page in PdfReader(folder / "card.pdf").pages[:2]:
        page.extract_text(visitor_text=note)
    return min(sizes)


def words_of(drawn):
    """All that the nurse reads; a card's in the order of the page."""

    def of_exits(exits):
        return [text for way_out in exits for text in (*way_out.conditions, way_out.action)]

    def of_box(box):
        return [box.condition, box.title, *(text for branch in box.branches for text in of_box(branch))]

    words = []
    for block in drawn.rounds if isinstance(drawn, PointsCard) else drawn.opening:
        rows = (text for row in block.rows for text in (row.test, *(" ".join(band) for band in row.bands)))
        words += (block.title, *block.bars, *of_exits(block.rules), *rows, *of_exits(block.exits))
    return words if isinstance(drawn, PointsCard) else words + of_box(drawn.root)


def edge_patients(protocol):
    """Up to 400 combinations of results at and beside each cut-off, of each category, and missing."""
    choices = {}
    for test in protocol.tests:
        cuts = {cut for step in protocol.steps if step.test == test for cut in step.bands.cuts}
        cuts |= {int(flag.text.split()[-1]) for flag in protocol.safeguards.red_flags if test in flag.inputs}
        limits = [limit for limit in protocol.safeguards.limits if limit.test == test]
        cuts |= {end for limit in limits for end in (limit.low, limit.high) if end}
        near = sorted({round(cut + by, 6) for cut in cuts for by in (-0.001, 0, 0.001)})
        choices[test] = [*(near or protocol.measure(test).levels or [1]), None]
    every = list(product(*choices.values()))
    chosen = np.random.default_rng(0).permutation(len(every))[:400]
    return [dict(zip(choices, every[row], strict=True)) for row in chosen]


CASES = {
    "learned": lambda form: learned(form, max_tests=2),
    "typed": typed,
    "released": lambda form: typed(form, Safeguards()),
    "flags": lambda form: typed(form, **FLAGS),
    "neutral": lambda form: typed(form, no_result="neutral", **FLAGS),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("form", TYPED)
def test_following_the_page_gives_the_verdict_of_apply(qapp, tmp_path, form, case):
    analysis = CASES[case](form)
    protocol, card = analysis.protocol, bedside_card(analysis)
    drawn = only(block for block in card.sections[0].blocks if isinstance(block, PointsCard | Flowchart))
    rest = only(printed(card, tmp_path)).lower()
    assert least_type(tmp_path) >= 8
    for text in map(str.lower, words_of(drawn)):
        assert text in rest
        rest = rest[rest.index(text) + len(text) :] if isinstance(drawn, PointsCard) else rest
    patients = edge_patients(protocol)
    source = source_of([{"id": f"p{row}", **patient} for row, patient in enumerate(patients)])
    decisions = apply_protocol(protocol, read_new_patients(source, protocol.measures), "unavailable")
    assert {"rule out", "rule in"} <= {answer.decision for answer in decisions.distinct}
    for row, patient in enumerate(patients):
        nurse = Nurse(patient)
        assert nurse.work(drawn) == decisions[row].decision, patient
        assert set(nurse.results) == set(decisions[row].tests) or None in nurse.results.values(), patient


@pytest.mark.parametrize("no_result", ["refer", "neutral", "as_routed"])
def test_any_card_is_worked_by_hand_as_the_interpreter_runs_it(no_result):
    titles = set()
    for seed in (*range(16), 28, 55):  # in the last two, only a safeguard leads on from a round
        card = random_card(seed, no_result)
        drawn, (columns, count) = picture(learned(), card), every_patient(card)
        titles.add(drawn.title)
        results = np.array([column.values for column in columns.values()]).T.tolist()
        patients = [{n: None if v != v else v for n, v in zip(columns, cells, strict=True)} for cells in results]
        expected = [VERDICTS[verdict] for verdict in endings(card, columns, count).verdict]
        assert [Nurse(patient).work(drawn) for patient in patients] == expected, seed
    assert titles == {"Rules", "Points card"}


def test_the_card_has_the_wards_words_and_the_identifier(qapp, tmp_path):
    labels = {"marker": Label("Troponin", "ng/L"), "scan": Label("CT", value_names=(("dark", "blocked"),))}
    review = Review(labels=labels, actions={"rule out": "discharge"})
    analysis = typed("card", review=review, only_if="noise > 5", **FLAGS)
    page = only(printed(bedside_card(analysis), tmp_path))
    wanted = ("Patient's label", "Only for patients with: noise > 5", "Troponin ≥ 17 ng/L", "blocked", "out: discharge")
    assert [text for text in wanted if text not in page] == [] and "marker" not in page and "Risk" not in page
    assert page.count(analysis.protocol.identifier) == 2 and analysis.protocol.identifier in report(analysis).footer


@pytest.mark.parametrize("form", TYPED)
def test_an_ending_shows_its_risk_unless_it_has_under_five_patients(form):
    analysis, risk = typed(form), Estimate(0.02, 0.01, 0.05)
    few = EndingRisk(2, "rule in", 4, Estimate(0.75, 0.2, 0.99))
    edited = replace(analysis.recommended, endings=(EndingRisk(1, "rule out", 5, risk), few))
    analysis = replace(analysis, reviewed=replace(analysis.reviewed, results=(edited,)))
    for block in (picture(analysis, analysis.protocol), *other_forms(analysis, analysis.protocol)):
        assert repr(block).count("isk 2.0% (1.0% to 5.0%)") == 1 and "75.0%" not in repr(block)


def test_a_required_test_is_ordered_once_at_its_own_price():
    analysis = typed("card", rules=Rules(first=("grade",)))
    assert [(block.title, block.detail) for block in picture(analysis, analysis.protocol).rounds[1:]] == [
        ("Round 1: order grade", "about 20 min · 2.00"),
        ("Round 2: order marker and scan", "about 60 min · 8.00"),
        ("Then, from the results that are in", ""),
    ]


def test_the_sentences_go_round_by_round():
    analysis = typed("card")
    assert sentences(analysis, analysis.protocol).items[1:-1] == (
        "If any result of a round is missing or unusable, repeat, or refer.",
        "Round 1: order marker and scan; about 60 min.",
        "marker: add −3 if < 9.5; 1 if 9.5 to ≤ 12; 4 if > 12.",
        "scan: add −2 if clear or faint; 2 if dark.",
        "If total ≤ −2, rule out [never beyond the limits]. If total −1 to 5, go on to round 2. If total ≥ 6, rule in.",
        "Round 2: order grade; about 20 min.",
        "grade: add −1 if < 1; 0 if 1–2; 2 if ≥ 3.",
        "If total ≤ −1, rule out [never beyond the limits]. If total 0–2, refer. If total ≥ 3, rule in.",
    )


def test_the_card_the_editor_and_the_file_have_one_scale_of_points():
    for analysis in (typed("card"), learned("card", max_tests=3)):
        cards = picture(analysis, analysis.protocol), edit_blocks(analysis)[-1]
        shown = [
            [{int(number(points)) for _, points in row.bands} for part in card.rounds for row in part.rows]
            for card in cards
        ]
        assert shown[0] == shown[1] == [set(step.points[:-1]) for step in analysis.protocol.steps]
    assert simplified(analysis.protocol) == analysis.protocol


@pytest.mark.parametrize("form", TYPED)
def test_the_card_has_its_limits_boxes_to_write_in_and_the_advice_against_it(qapp, tmp_path, form):
    analysis = typed(form)
    edited = with_limit(analysis.protocol, "marker", analysis.cohort, low=2.5, high=30)
    page = only(printed(bedside_card(revise(analysis, TABLE, Review(edited=edited))), tmp_path))
    wanted = (
        "do not rule out on this card if",
        "marker < 2.5 or ≥ 30",
        "unusable",
        "Initials",
        "Not for adoption",
    )
    assert [text for text in wanted if text not in page] == []


def test_a_patients_path_adds_the_cards_points_and_names_the_limit_that_stopped_them():
    analysis = typed("card")
    protocol = with_limit(analysis.protocol, "grade", analysis.cohort, high=4)
    *_, path = typed_answer(protocol, {"marker": "<5", "scan": "clear", "grade": "4"}, set(), ()).blocks
    assert [(test, result, then) for test, result, _, _, then in path.rows] == [
        ("marker", "<5", "go on"),
        ("scan", "clear", "rule out"),
        ("grade", "4", "refer instead"),
    ]
    assert (path.rows[1][3], path.rows[2][2]) == ("−2 (total −5)", "beyond its limit")


def test_a_tree_prints_no_branch_that_an_earlier_look_has_excluded():
    steps = (
        Step("marker", Bands((10,)), ("rule out", 1, "rule out")),
        Step("marker", Bands((5, 14)), ("rule in", "refer", "rule in", "rule out")),
    )
    analysis = learned()
    assert sentences(analysis, assemble("tree", steps, 0, analysis.cohort)).items[:2] == (
        "Step 1: order marker; about 60 min. If < 10 or missing, rule out. If ≥ 10, go to step 2.",
        "Step 2: look at marker. If 5 to < 14, refer. If ≥ 14, rule in.",
    )
