"""Someone who has only the printed page reaches the verdict that `apply` gives."""

import operator
import re
from dataclasses import replace
from itertools import product

import pytest
from pypdf import PdfReader

from app.report.pdf import write_pdf
from engine.analysis.applying import apply_protocol
from engine.analysis.review import revise
from engine.analysis.run import analyse
from engine.cohort.new_patients import read_new_patients
from engine.model.protocol import Bands, Step
from engine.model.study import Review
from engine.presentation.bedside import bedside_card
from engine.protocols.assembly import assemble
from tests.kit import RANDOM_PRICES, random_patients, source_of, study_of, table_of

SIGNS = {"<": operator.lt, "≤": operator.le, ">": operator.gt, "≥": operator.ge, "=": operator.eq}
SCAN = Bands(groups=(("clear", "faint"), ("dark",)))
TYPED = {
    "tree": (
        Step("marker", Bands((-0.5, 9.95, 12.125), strict=(2,)), ("rule in", "rule out", 1, "rule in", 2)),
        Step("scan", SCAN, ("rule out", "refer", "rule out")),
        Step("grade", Bands((1, 3), strict=(0,)), ("rule out", "refer", "rule in", "refer")),
    ),
    "card": (
        Step("marker", Bands((9.5, 12), strict=(1,)), ("rule out", 1), (-3, 1, 4, 0), (-2,)),
        Step("scan", SCAN, ("rule out", 2, "rule in"), (-2, 2, 0), (-1, 6)),
        Step("grade", Bands((2,)), ("rule out", "refer", "rule in"), (-1, 2, 0), (0, 3)),
    ),
}


def number(text):
    return float(text.replace("−", "-"))


def holds(condition, value):
    def one(part):
        if value is None or isinstance(value, str) or part == "missing":
            return part == ("missing" if value is None else value)
        # A number without a sign is the lower end of a range, its upper end, or the only value.
        ends = [end.split() for end in part.split(" to ")]
        bare = ("=",) if len(ends) == 1 else ("≥", "≤")
        return all(
            SIGNS[end[0] if end[1:] else own](value, number(end[-1])) for end, own in zip(ends, bare, strict=True)
        )

    return any(map(one, re.split(", | or ", condition)))


def only(matches):
    (match,) = matches
    return match


def follow_the_words(page, patient):
    words = " ".join(page.split("The protocol in words")[1].split())
    steps, at, total = re.split(r"\d+\. (?:Check|Look again at) ", words)[1:], 1, 0
    while True:
        test, rest = steps[at - 1].split(". ", 1)
        if added := re.match(r"Add (.*?)\. ", rest):
            bands = (band.split(" if ") for band in added[1].split("; "))
            total += only(number(points) for points, result in bands if holds(result, patient[test]))
        ways = re.findall(r"(?:If (total )?(.*?),|Then) (rule out|rule in|refer|go to step \d+)\.", rest)
        action = only(then for sums, if_, then in ways if not if_ or holds(if_, total if sums else patient[test]))
        if not action.startswith("go"):
            return action
        at = int(action.split()[-1])


def follow_the_table(page, patient):
    table = " ".join(page.split("Rule in if")[1].split("Start from 0")[0].split())
    total = 0
    for test, bands, out, otherwise, in_ in re.findall(
        r"\d\. ?(\w+) (.*? missing \S+) (–|total ≤ \S+) (next test|refer|–) (–|total ≥ \S+)", table
    ):
        cells = re.findall(r"((?:[<>≤≥] )?[\d.]+(?: to [<≤] [\d.]+)?|[a-z][a-z, ]*) ([+−]\d+|0)(?: |$)", bands)
        total += only(number(points) for result, points in cells if holds(result, patient[test]))
        for condition, verdict in ((out, "rule out"), (in_, "rule in")):
            if condition != "–" and holds(condition.removeprefix("total "), total):
                return verdict
        if otherwise != "next test":
            return otherwise
    raise AssertionError("the card gave no verdict")


def edge_patients(protocol):
    """Every combination of results at and beside each cut-off, of each category, and missing."""
    choices = {}
    for test in protocol.tests:
        cuts = {cut for step in protocol.steps if step.test == test for cut in step.bands.cuts}
        near = sorted({round(cut + by, 6) for cut in cuts for by in (-0.001, 0, 0.001)})
        choices[test] = [*near, *protocol.measure(test).levels, None]
    return [dict(zip(choices, results, strict=True)) for results in product(*choices.values())]


@pytest.mark.parametrize("typed", [False, True])
@pytest.mark.parametrize("method", ["card", "tree"])
def test_following_the_page_gives_the_verdict_of_apply(qapp, tmp_path, method, typed):
    table = table_of(random_patients(3, 600))
    analysis = analyse(table, replace(study_of(prices=RANDOM_PRICES), method=method, folds=0))
    if typed:
        analysis = revise(analysis, table, Review(edited=assemble("edited", TYPED[method], 0, analysis.cohort)))
    protocol = analysis.protocol
    write_pdf(bedside_card(analysis), tmp_path / "card.pdf")
    page = only(PdfReader(tmp_path / "card.pdf").pages).extract_text()
    patients = edge_patients(protocol)
    source = source_of([{"id": f"p{row}", **patient} for row, patient in enumerate(patients)])
    decisions = apply_protocol(protocol, read_new_patients(source, protocol.measures), "unavailable")
    applied = [decisions[row].decision for row in range(len(patients))]
    assert len(protocol.steps) > 1 and {"rule out", "rule in"} <= set(applied)
    assert [follow_the_words(page, patient) for patient in patients] == applied
    if method == "card":
        assert [follow_the_table(page, patient) for patient in patients] == applied
