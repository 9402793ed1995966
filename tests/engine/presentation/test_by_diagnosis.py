"""The figures of a study with a cost matrix, as they are read."""

import csv
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from app.report.pdf import lay_out
from engine.analysis import what_if
from engine.analysis.run import analyse
from engine.files.protocol import load_protocol, save_protocol
from engine.files.tables import write_tables
from engine.model.cohort import pool_rare
from engine.model.costs import CostMatrix
from engine.model.study import Floors, PracticeColumn, Review, Study
from engine.model.tariff import Price
from engine.presentation.answer.advice import advise, doubt_text
from engine.presentation.answer.missed import missed_grid
from engine.presentation.answer.summary import counts_grid, headline
from engine.presentation.answer.year import change_grid
from engine.presentation.blocks import Grid
from engine.presentation.evidence.comparison import floors_grid
from engine.presentation.evidence.methods import matrix_grid
from engine.presentation.evidence.robustness import other_patients_blocks, what_if_blocks
from engine.presentation.notices import summary
from engine.presentation.paper import report
from engine.presentation.sections import PAGES, analysis_blocks
from engine.validation.usefulness import likelihood_ratios, missed_cost_range, net_benefit, swings
from tests.kit import table_of

# (diagnosis, the one that the marker points to, today's verdict, ward, patients)
CLINIC = (
    ("well", 0, "well", "north", 30),
    ("well", 0, "flu", "south", 26),
    ("well", 1, "well", "south", 4),
    ("flu", 1, "flu", "north", 20),
    ("flu", 1, "well", "south", 18),
    ("flu", 0, "flu", "south", 2),
    ("gout", 2, "gout", "north", 20),
    ("gout", 2, "gout", "south", 20),
    ("clot", 3, "clot", "north", 16),
    ("clot", 3, "clot", "south", 3),
    ("clot", 1, "clot", "north", 1),
)
RARE = (*CLINIC, ("pox", 2, "pox", "north", 3))


@cache
def analysed(groups=CLINIC, normal="well", folds=0, **options):
    """Without folds, so that every figure can be counted by hand. A clot costs 300 to miss, and all else 100."""
    rows = [group[:-1] for group in groups for _ in range(group[-1])]
    diagnosis, marker, today, ward = map(list, zip(*rows, strict=True))
    names = tuple(dict.fromkeys(diagnosis))
    cells = tuple(tuple(0.0 if has == said else 300.0 if has == "clot" else 100.0 for has in names) for said in names)
    study = Study(
        outcome="has",
        cost_matrix=CostMatrix(names, names, cells),
        normal=normal,
        prices=(Price("marker", 1),),
        ignore=("ward",),
        confirmed=("marker",),
        patient_id="",
        method="threshold",
        folds=folds,
        review=Review(subgroup="ward", practice_column=PracticeColumn("today", ()), patients_per_year=320),
        **options,
    )
    table = table_of({"marker": [f"kind {at}" for at in marker], "today": today, "ward": ward, "has": diagnosis})
    return analyse(table, study, methods=("threshold", "order_everything", "test_nobody"))


def rows_of(grid):
    return {row[0].strip(): row[1:] for row in grid.rows}


def doubts_of(analysis):
    return {doubt.code: doubt_text(analysis, doubt) for doubt in advise(analysis).doubts}


def read(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


def test_verdicts_stand_against_diagnoses_and_each_has_its_misses_beside_todays():
    analysis = analysed()
    assert rows_of(counts_grid(analysis)) == {
        "well": ("58", "56", "2", "0", "0"),
        "flu": ("43", "4", "38", "0", "1"),
        "gout": ("40", "0", "0", "40", "0"),
        "clot": ("19", "0", "0", "0", "19"),
        "All": ("160", "60", "40", "40", "20"),
    }
    missed = rows_of(*missed_grid(analysis))
    assert missed["clot"] == ("20", "95.0% (75.1% to 99.9%)", "1", "0") and missed["All cases"][2:] == ("3", "18")
    assert "misses 3 of 100 cases (1 of 20 with clot)" in headline(analysis)
    assert (
        doubts_of(analysis)["misses_more_of"] == "It misses more cases of “clot” (1 against 0) than current practice."
    )
    assert rows_of(change_grid(analysis))["flu"] == ("4.0", "36.0", "−32.0")
    assert rows_of(*matrix_grid(analysis))["flu"] == ("100", "0", "100", "300")


def test_the_advice_names_an_illness_that_is_mostly_missed():
    assert "misses_most_of" not in doubts_of(analysed())
    unseen = analysed((*CLINIC, ("pox", 0, "well", "north", 8)))
    assert doubts_of(unseen)["misses_most_of"] == "It misses most cases of pox (8 of 8)."


def test_ratios_and_net_benefit_set_one_illness_against_the_rest():
    metrics = analysed().recommended.metrics
    ratios = likelihood_ratios(metrics, (1,))
    assert ratios["rule in"].value == pytest.approx((38 / 40) / (5 / 120))
    assert ratios["rule out"].value == pytest.approx((2 / 40) / (115 / 120))
    assert net_benefit(metrics, 0.2, sought=(1,)) == pytest.approx((38 - 5 / 4) / 160)


def test_the_sweeps_move_every_miss_in_proportion(monkeypatch):
    monkeypatch.setattr(what_if, "RESAMPLES", 1)
    analysis = what_if.explore(analysed())
    alternatives = analysis.what_if.alternatives
    assert [other.false_negative for other in alternatives] == [37.5, 75, 150, 300, 600, 1200, 2400]
    assert alternatives[3].metrics == analysis.recommended.metrics and missed_cost_range(analysis)[0] <= 300
    assert "while the dearest miss costs from" in repr(what_if_blocks(analysis))
    moved = {swing.name: swing.raised - swing.lowered for swing in swings(analysis)}
    assert (moved["Cost of missing flu"], moved["Cost of missing clot"]) == pytest.approx((1600 / 160, -300 / 160))


@pytest.mark.parametrize(
    ("cases", "pooled"),
    [
        ([[2, 9, 8, 7]], ()),
        ([[50, 9, 3, 7]], (2, 3)),
        ([[50, 9, 3, 2]], (2, 3)),
        ([[50, 9, 2, 2]], (1, 2, 3)),
        ([[50, 9, 0, 7], [50, 30, 20, 1]], (2, 3)),
    ],
)
def test_a_rare_illness_is_pooled_until_no_subtraction_shows_it(cases, pooled):
    assert pool_rare(cases, range(1, 4)) == pooled


def test_a_rare_illness_has_no_figure_of_its_own(tmp_path):
    analysis = analysed(RARE, floors=Floors(min_sensitivity_of=(("pox", 0.5), ("clot", 0.5))))
    missed = rows_of(*missed_grid(analysis))
    assert list(missed) == ["flu", "gout", "clot or pox", "All cases"] and missed["clot or pox"][::2] == ("23", "4")
    assert [row[2::2] for row in floors_grid(analysis)[0].rows] == [("too few to show", "–")] * 2
    of_floors = [notice for notice in analysis.all_notices if "diagnosis" in notice.values]
    assert len(of_floors) == 2 and not any({"found", "cases"} & set(notice.values) for notice in of_floors)
    assert all("rare diagnosis" in summary(notice) for notice in of_floors)
    assert doubts_of(analysis)["far_too_few"].endswith("under 20 patients with “pox”.")
    write_tables(analysis, tmp_path)
    assert {row["value"] + row["cases"] for row in read(tmp_path / "floors.csv")} == {""}
    for name in ("verdicts.csv", "sensitivities.csv"):
        assert not {"pox", "clot"} & {row["diagnosis"] for row in read(tmp_path / name)}


def test_nor_has_it_any_in_the_protocol_file(tmp_path):
    analysis, path = analysed(RARE, folds=2), tmp_path / "protocol.json"
    save_protocol(analysis, path)
    shared = load_protocol(path)
    assert shared.held_out.totals == shared.held_out.cases == (60, 40, 40, 23, 0)
    assert shared.held_out.sensitivities == (*analysis.recommended.metrics.sensitivities[:3], None, None)
    assert analysis.recommended.endings and not shared.endings


def test_an_illness_that_is_rare_in_one_subgroup_is_pooled_in_all(tmp_path):
    analysis = analysed()
    assert list(rows_of(other_patients_blocks(analysis)[-1])) == ["gout", "flu or clot"]
    write_tables(analysis, tmp_path)
    by_ward = [row for row in read(tmp_path / "sensitivities.csv") if row["kind"] == "subgroup"]
    assert sorted(int(row["patients"]) for row in by_ward) == [20, 20, 23, 37]
    patients = read(tmp_path / "patients.csv")
    assert sum((row["diagnosis"], row["decision"]) == ("clot", "flu") for row in patients) == 1


@pytest.mark.parametrize(("count", "normal"), [(2, "kind 0"), (2, ""), (3, ""), (12, "kind 0")])
def test_every_page_reads_in_the_names_of_the_matrix_and_the_front_is_two_pages(qapp, count, normal):
    names = [f"kind {at}" + " of a long and learned name" * bool(at) for at in range(count)]
    groups = tuple((name, at, names[at // 2], "north", 20) for at, name in enumerate(names))
    analysis = analysed((*groups, (names[1], 0, names[0], "north", 1)), normal)
    whole = report(analysis)
    blocks = [*analysis_blocks(analysis), *(block for page in PAGES if page.blocks for block in page.blocks(analysis))]
    grids = [block for block in (*blocks, *(b for s in whole.sections for b in s.blocks)) if isinstance(block, Grid)]
    assert all(np.shape(grid.rows)[1:] in ((), (len(grid.headings),)) for grid in grids)
    assert not any(word in repr(grids).lower() for word in ("positive patient", "ruled out", "ruled in"))
    assert len(lay_out(replace(whole, sections=whole.sections[:1]), 794, 1123)) <= 2
    assert sum(counts_grid(analysis).rows == getattr(b, "rows", ()) for s in whole.sections for b in s.blocks) == 1
