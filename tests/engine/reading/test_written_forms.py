"""Results that only their column explains, and tables in unusual containers."""

import io
import zipfile
from datetime import time, timedelta

import pandas as pd
import pyreadstat
import pytest

from engine.cohort.new_patients import read_new_patients
from engine.cohort.prices import read_prices
from engine.model.table import Measure
from tests.engine.reading.samples import (
    CLEAN,
    PATIENTS,
    contents,
    csv_text,
    read,
    read_cells,
    refusal,
    source,
    values,
    xlsx,
    zipped,
)


@pytest.mark.parametrize(
    ("name", "cells", "numbers", "unit"),
    [
        ("age", ["3", "5", "6 months", "1"], [3, 5, 0.5, 1], "years"),
        ("Alter", ["3", "5", "9 Monate", "1", "3 Wochen"], [3, 5, 0.75, 1, 0.057], "years"),
        ("age", ["2y 6m", "18m", "004Y", "3 years old"], [2.5, 1.5, 4, 3], "years"),
        ("年龄", ["3岁", "6个月", "1岁3个月"], [3, 0.5, 1.25], "years"),
        ("age_months", ["3", "14", "2 years"], [3, 14, 24], "months"),
        ("fever for", ["2 days", "12 hours", "1 week", "3 days"], [2, 0.5, 7, 3], "days"),
        ("gestational age", ["32 6/7", "36", "40 0/7"], [32.857, 36, 40], "weeks"),
        ("at birth", ["32+6", "36", "28+1", "39 + 2"], [32.857, 36, 28.143, 39.286], "weeks"),
        ("GA", ["32w6d", "36w", "8 weeks 1 day", "38⁺²"], [32.857, 36, 8.143, 38.286], "weeks"),
        ("age", ["6/12", "2", "3", "26/52", "5"], [0.5, 2, 3, 0.498, 5], "years"),
        ("возраст", ["6 мес", "2 года", "5 лет"], [0.5, 2, 5], "years"),
        ("SSW", ["28+3 SSW", "40 SSW", "36+6/40"], [28.429, 40, 36.857], "weeks"),
        ("HBsAg", ["33.96 (+)", "0.01", "0.02(-)", "250 (+)"], [33.96, 0.01, 0.02, 250], ""),
        ("HCV", ["Reactive (12.5)", "0.1 neg", "1.5 阳性", "3.5 +", "0.2 -"], [12.5, 0.1, 1.5, 3.5, 0.2], ""),
        ("HIV", ["0.02-", "3.55+", "0.11-"], [0.02, 3.55, 0.11], ""),
    ],
)
def test_every_way_to_write_a_result_gives_its_number(name, cells, numbers, unit):
    column, _ = read_cells(cells, name)
    assert (values(column), column.unit) == (numbers, unit)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("age", ["3", "5", "1", "10 days"]),
        ("child", ["3", "5", "1", "7 months"]),
        ("troponin", [*map(str, range(10, 40)), "0.9 ug/L"]),
    ],
)
def test_plain_numbers_are_not_given_the_unit_of_a_few_that_differ(name, cells):
    assert read_cells(cells, name)[0].not_a_test == "mixed_units"


@pytest.mark.parametrize(("unit", "ages"), [("", [0.5, 4]), ("years", [0.5, 4]), ("months", [6, 4])])
def test_a_new_patients_age_is_given_the_protocols_unit(unit, ages):
    patients = read_new_patients(source("id,age\na,6 months\nb,4\n"), [Measure(name="age", unit=unit)])
    assert patients.columns["age"].values.tolist() == ages


@pytest.mark.parametrize(
    "labels",
    [
        ["30 day survivor", "died"],
        ["30 day survivor", "90 day survivor"],
        ["100% oxygen", "room air"],
        ["2 L/min", "4 L/min", "room air"],
        ["1 vessel", "2 vessel", "3 vessel", "normal"],
        ["0 (negative)", "1 (positive)"],
        ["3+3", "3+4", "4+3"],
    ],
)
def test_labels_that_begin_with_a_digit_are_categories(labels):
    column, _ = read_cells(labels * 6)
    assert (column.kind, values(column)) == ("category", labels * 6)


@pytest.mark.parametrize(
    "cells",
    [
        ["01:40:00", "02:20:00", "03:40:00"],
        ["1:40 AM", "0.097222222", "0.152777778"],
        [time(1, 40), time(2, 20), timedelta(minutes=220)],
    ],
)
def test_titres_that_all_became_times_are_titres_again(cells):
    column = read(xlsx(data=[["ANA", "crp"], *([cell, at] for at, cell in enumerate(cells * 2))])).columns[0]
    assert (column.scale, values(column)) == ("titres", ["1:40", "1:80", "1:160"] * 2)


def test_true_times_are_no_titres():
    assert values(read_cells(["01:40:00", "02:20:00", "03:45:00"], "wait")[0]) == [1.6667, 2.3333, 3.75]
    assert not read_cells(["01:40:00", "02:20:00", "03:45:00"] * 4)[0].scale


def test_dates_whose_order_depends_on_a_guess_are_not_used():
    assert read_cells(["01/02/2024", "03/01/2024", "02/03/2024"])[0].kind == "text"
    assert read_cells(["01/02/2024", "01/03/2024", "01/04/2024"])[0].kind == "date"


@pytest.mark.parametrize("labels", [("none", ".", ".", ".", "worst"), ("none", "-", "some", "-", "worst")])
def test_a_scale_with_fillers_for_labels_stays_a_number(tmp_path, labels):
    pain, path = [1, 2, 3, 4, 5], tmp_path / "ward.sav"
    table = pd.DataFrame({"pain": pain, "crp": [9, 4, 7, 1, 3]})
    pyreadstat.write_sav(table, path, variable_value_labels={"pain": dict(enumerate(labels, 1))})
    assert values(read(path.read_bytes()).columns[0]) == pain


@pytest.mark.parametrize(
    ("region", "encoding", "word"),
    [("zh_CN", "gbk", "性别"), ("pl_PL", "cp1250", "płeć"), ("tr_TR", "cp1254", "yaş"), ("C", "cp1252", "µmol")],
)
def test_the_computers_region_is_the_hint_for_the_encoding(monkeypatch, region, encoding, word):
    monkeypatch.setenv("LC_ALL", f"{region}.UTF-8")
    assert read(f"{word},crp\n1,5\n2,7\n".encode(encoding)).columns[0].name == word


def rows_as(row, cell):
    return "".join(row.format("".join(map(cell, cells))) for cells in PATIENTS)


PAGE = "<table><tr><td colspan=4>Ward 7</td></tr>" + rows_as("<tr>{}\n", "<td><b>{}</b>&nbsp;".format) + "</table>"
EXCEL = (
    '<?xml version="1.0"?><Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet" '
    'xmlns:ss="urn:schemas-microsoft-com:office:spreadsheet"><Worksheet ss:Name="Ward"><Table><Row ss:Index="3"/>'
    + rows_as(
        '<Row><Cell ss:Index="2"/>{}</Row>',
        lambda cell: f'<Cell><Data ss:Type="{"String" if isinstance(cell, str) else "Number"}">{cell}</Data></Cell>',
    )
    + "</Table></Worksheet></Workbook>"
)


@pytest.mark.parametrize(
    "data",
    [PAGE, f"<html><table><tr><td>Printed today<td>{PAGE}</table>".encode("utf-16"), EXCEL],
    ids=["page", "nested", "xml"],
)
def test_a_web_page_or_excels_xml_reads_as_the_same_table(data):
    assert contents(read(data)) == CLEAN


@pytest.mark.parametrize("text", [PAGE, EXCEL], ids=["page", "xml"])
def test_markup_that_is_cut_short_is_refused(text):
    assert "cut short" in str(refusal(text[:-60]))


@pytest.mark.parametrize("folder", ["", "book/parts/"])
def test_a_workbook_may_keep_its_parts_anywhere(folder):
    def moved(text):
        return text.replace(b"xl/", folder.encode()).replace(b"workbook.xml", b"main.xml")

    with zipfile.ZipFile(io.BytesIO(xlsx(data=PATIENTS))) as book:
        parts = {moved(name.encode()).decode(): moved(book.read(name)) for name in book.namelist()}
    assert contents(read(zipped(parts))) == CLEAN


def test_a_price_group_has_one_spelling():
    prices = read_prices(source(csv_text([["test", "price", "group"], ["Na", 5, "BLOOD"], ["K", 5, "blood"]])))
    assert [price.group for price in prices] == ["BLOOD", "BLOOD"]
