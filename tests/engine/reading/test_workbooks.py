import datetime

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from engine.model.table import ReadOptions
from engine.reading.formats.workbooks import OLE
from engine.reading.table import raw_rows, sheet_names
from tests.engine.reading.samples import (
    CLEAN,
    PATIENTS,
    by_code,
    contents,
    ods,
    read,
    refusal,
    source,
    xls,
    xlsx,
    zipped,
)

DESCRIPTION = [["Thyroid audit"], ["age", "in years at the first visit"], ["tsh", "before any treatment"]]
DICTIONARY = [["variable", "type"], ["age", "number"], ["sex", "word"], ["tsh", "number"]]


@pytest.mark.parametrize("data", [xlsx(data=PATIENTS), xls(PATIENTS), ods(PATIENTS)], ids=["xlsx", "xls", "ods"])
def test_a_workbook_is_known_by_its_content(data):
    table = read(data)
    assert table.name.endswith(".csv")
    assert contents(table) == CLEAN
    assert table.sheets == sheet_names(source(data)) == ("data",)


def test_a_table_away_from_the_corner_keeps_its_row_numbers():
    data = xlsx(data=[[], [], *([None, None, *row] for row in PATIENTS)])
    table = read(data)
    assert contents(table) == CLEAN
    assert (table.options.header_row, table.rows[0]) == (3, 4)
    assert raw_rows(source(data), ReadOptions(), 3) == (("",) * 6, ("",) * 6, ("", "", *PATIENTS[0]))


def test_a_description_before_the_patients_is_passed_over_aloud():
    table = read(xlsx(about=DESCRIPTION, data=PATIENTS))
    assert contents(table) == CLEAN
    assert table.options.sheet == "data"
    assert "about" in by_code(table)["sheet"].values["others"]


@pytest.mark.parametrize(
    "sheets", [{"about": DESCRIPTION, "old": PATIENTS, "data": PATIENTS}, {"codes": DICTIONARY, "data": PATIENTS}]
)
def test_rival_sheets_are_asked_about(sheets):
    error = refusal(xlsx(**sheets))
    assert error.flag == "--sheet" and "“data”" in str(error)
    assert contents(read(xlsx(**sheets), sheet=" DATA")) == CLEAN


def test_an_unknown_sheet_gets_the_nearest_name():
    assert "Did you mean “data”" in str(refusal(xlsx(data=PATIENTS), sheet="date"))


def test_errors_and_formulas_without_a_value_are_missing():
    table = read(xlsx(data=[["x", "y"], [1.5, 1], ["#DIV/0!", 0], ["=A2*2", 1], ["2.5\t", 0]]))
    assert contents(table)["x"] == [1.5, None, None, 2.5]
    assert by_code(table)["missing"].rows == (3, 4)


def test_typed_cells():
    day = datetime.date(2024, 3, 1)
    table = read(xlsx(data=[["seen", "smoker", "x"], [day, True, 13.999999999999998], [day, False, 2.5]]))
    assert contents(table) == {"seen": ["2024-03-01"] * 2, "smoker": ["TRUE", "FALSE"], "x": [14, 2.5]}


SHARES = [["ef", "outcome"], [0.07, "ill"], [0.555, "well"]]


@pytest.mark.parametrize(
    "content",
    [
        "ef,outcome\n7%,ill\n55.5%,well\n",
        xlsx([("A2", "0%"), ("A3", "0.0%")], data=SHARES),
        xlsx([("A2", '0" %"')], data=[SHARES[0], [7, "ill"], ["55.5 %", "well"]]),
        xls(SHARES, "0.0%"),
        ods(SHARES, "percentage"),
    ],
    ids=["csv", "xlsx", "xlsx with a literal sign", "xls", "ods"],
)
def test_a_percentage_has_one_value_in_every_format(content):
    column = read(content).column("ef")
    assert (column.values.tolist(), column.unit) == ([7, 55.5], "%")


def test_spss_labels_and_missing_codes(tmp_path):
    frame = pd.DataFrame({"pain": [3, 1, 2, 9], "tsh": [2.5, 999, 1, 4], "score": [0, 3, 7, 10]})
    pyreadstat.write_sav(
        frame,
        tmp_path / "ward.sav",
        variable_value_labels={"pain": {1: "some", 2: "much", 3: "awful", 9: "refused"}, "score": {0: "best"}},
        missing_ranges={"pain": [9], "tsh": [999]},
        variable_measure={"pain": "ordinal"},
    )
    table = read((tmp_path / "ward.sav").read_bytes())
    assert contents(table) == {
        "pain": ["awful", "some", "much", None],
        "tsh": [2.5, None, 1, 4],
        "score": [0, 3, 7, 10],
    }
    assert (table.column("pain").levels, table.column("pain").ordered) == (("some", "much", "awful"), True)
    assert "damaged" in str(refusal((tmp_path / "ward.sav").read_bytes()[:-20]))


@pytest.mark.parametrize("version", [114, 118])
def test_stata_labels_and_single_precision(tmp_path, version):
    frame = pd.DataFrame({"sex": np.int8([1, 2, 1]), "tsh": np.float32([2.3, np.nan, 0.1])})
    labels = {"sex": {1: "male", 2: "female"}}
    frame.to_stata(tmp_path / "ward.dta", write_index=False, version=version, value_labels=labels)
    table = read((tmp_path / "ward.dta").read_bytes())
    assert contents(table) == {"sex": ["male", "female", "male"], "tsh": [2.3, None, 0.1]}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (OLE + bytes(500) + "EncryptedPackage".encode("utf-16-le"), "password"),
        (ods(PATIENTS, manifest="<manifest:encryption-data/>"), "password"),
        (b"\x1c" + bytes(7) + b"ENCRYPTEDSAV" + bytes(50), "password"),
        (xlsx(data=PATIENTS)[:2000], "cut short"),
        (xls(PATIENTS)[:1000], "cut short"),
        (zipped({"word/document.xml": "<p/>"}), "not a table"),
        (xlsx(data=[]), "empty"),
    ],
    ids=range(7),
)
def test_a_file_that_cannot_be_opened_gets_its_cause(data, cause):
    assert cause in str(refusal(data))
    assert raw_rows(source(data), ReadOptions(), 5) == ()
