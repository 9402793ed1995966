from dataclasses import replace

import pandas as pd
import pytest

from engine.analysis.run import analyse
from engine.analysis.what_if import explore
from engine.files.csv_text import inert
from engine.files.tables import OPTIONAL_TABLES, table_names, write_tables
from engine.model.study import Floors, Review, Scenario
from engine.model.tariff import Price
from engine.reading.values.parsed import label_key
from tests.kit import TEN, TEN_STUDY, heart, table_of


def test_the_csv_files_agree_with_the_analysis(tmp_path):
    analysis = heart()[1]
    written = write_tables(analysis, tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(table_names(analysis))
    assert all(path.read_bytes().startswith(b"\xef\xbb\xbf") for path in written)
    layers, comparison, patients, missed = map(pd.read_csv, written)
    assert layers.balance.idxmin() + 1 == analysis.layering.chosen
    held_out = analysis.recommended.held_out
    assert comparison.set_index("name").cost["best"] == pytest.approx(held_out.cost.value)
    assert patients.test_cost.mean() == pytest.approx(held_out.test_cost.value)
    assert [(patients.decision == verdict).sum() for verdict in ("rule out", "refer", "rule in")] == list(
        map(sum, held_out.counts)
    )
    assert patients.row.tolist() == list(range(2, 305))
    assert missed.row.tolist() == patients.query("positive == 1 and held_out_decision == 'rule out'").row.tolist()


@pytest.mark.parametrize("text", ["=1+1", "+cmd", "-2+3", "@SUM(A1)", " =A1", "＝1+1", "＠A1"])
def test_text_cannot_run_as_a_formula(text):
    assert inert(text) == f"'{text}"


@pytest.mark.parametrize("gap", [";", "\t", "\n"])
@pytest.mark.parametrize("formula", ["=1+1", ' "=1+1"', "＋A1"])
def test_nor_can_it_where_a_spreadsheet_splits_the_line_otherwise(gap, formula):
    assert inert(f"x{gap}{formula}") == f"x{gap}'{formula}"
    assert label_key(inert(f"x{gap}{formula}")) == label_key(f"x{gap}{formula}")


@pytest.mark.parametrize("cell", ["-", "+", "-3.5", "+1e3", "2+", "a=b", -3, None])
def test_numbers_and_grades_stay_as_they_are(cell):
    assert inert(cell) == cell


def test_users_text_is_inert_in_every_file(tmp_path):
    table = table_of(TEN.replace(",a,b,", ",=a,@b,").replace("p1,", "=1+1,").replace("high", "=high"))
    study = replace(TEN_STUDY, prices=(Price("=a", 2), Price("@b", 7)), folds=2)
    cells = set()
    for path in write_tables(analyse(table, study), tmp_path):
        cells |= set(pd.read_csv(path, header=None, dtype=str, keep_default_na=False).to_numpy().ravel())
    assert {"'=1+1", "'=a", "'@b"} <= cells
    assert not [cell for cell in cells if cell.startswith(("=", "@"))]


def test_an_export_leaves_no_table_of_an_earlier_one(tmp_path):
    table, review = table_of(TEN), Review(patients_per_year=100, subgroup="ward")
    study = replace(
        TEN_STUDY, folds=2, floors=Floors(0.5), scenarios=(Scenario("same", TEN_STUDY.costs),), review=review
    )
    written = write_tables(explore(analyse(table, study)), tmp_path)
    assert {path.name for path in written[4:]} == set(OPTIONAL_TABLES) - {"verdicts.csv", "sensitivities.csv"}
    (tmp_path / "floors.csv").write_text("floor,ward\n1,east\n")  # the user's own
    write_tables(analyse(table, TEN_STUDY), tmp_path)
    assert sorted(path.stem for path in tmp_path.iterdir()) == ["comparison", "floors", "layers", "patients"]
