"""Files as workbooks, databases, REDCap and statistics programs leave them."""

import gzip
from datetime import timedelta

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

from engine.cohort.build import build_cohort
from engine.cohort.new_patients import read_new_patients
from engine.cohort.roles import patient_id_column
from engine.model.costs import Costs
from engine.model.messages import InputError
from engine.model.study import Study
from engine.model.table import Measure
from engine.reading import source as limits
from engine.reading.source import load_source
from tests.engine.reading.samples import (
    CLEAN,
    PATIENTS,
    by_code,
    contents,
    csv_text,
    ods,
    read,
    refusal,
    saved,
    source,
    values,
    xlsx,
    zipped,
)

TEXT = csv_text(PATIENTS)
GROUPED = [
    ["ID", "Troponin", None, "Urea", None, "dx"],
    [None, "admission", "peak", "admission", "peak", None],
    *([number, 5 + number, 9, 70, 72, number % 2] for number in range(3)),
]


def workbook(rows, *merged):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    return book


def test_a_merged_cell_holds_for_all_its_rows():
    rows = [
        ["Audit"],
        ["id", "crp", "dx"],
        ["P1", 5, 1],
        [None, 6],
        [None, 7],
        ["P2", 8, 0],
        [None, 9, 0],
        [None, 3, 1],
    ]
    table = read(saved(workbook(rows, "A1:C1", "A3:A5", "C3:C5", "A6:A7")))
    assert contents(table) == {
        "id": ["P1"] * 3 + ["P2", "P2", None],
        "crp": [5, 6, 7, 8, 9, 3],
        "dx": [1, 1, 1, 0, 0, 1],
    }
    assert by_code(table)["merged_cells"].rows == (4, 5, 7)


def test_rows_that_share_merged_cells_are_one_patients_where_no_id_says_so():
    rows = [["age", "crp", "dx"]]
    for patient in range(10):
        rows += [[30 + patient, 5 + patient, patient % 2], [None, 40 - patient]]
    merged = (f"{column}{row}:{column}{row + 1}" for row in range(2, 22, 2) for column in "AC")
    study = Study(outcome="dx", positive=("1",), costs=Costs(1, 5), folds=0)
    cohort = build_cohort(read(saved(workbook(rows, *merged))), study)
    assert list(cohort.columns) == ["age", "crp"] and cohort.person.tolist() == np.repeat(range(10), 2).tolist()


@pytest.mark.parametrize(
    ("name", "first", "is_id"), [("No.", 1, True), ("Case", 1, True), ("NO", 12, False), ("score", 1, False)]
)
def test_a_count_of_patients_keeps_their_rows_together(name, first, is_id):
    table = read([[name, "crp", "dx"], *([first + row // 3, row % 7, row // 3 % 2] for row in range(90))])
    study = Study(outcome="dx", positive=("1",), costs=Costs(1, 3))
    assert patient_id_column(table, study) is (table.column(name) if is_id else None)


def test_merged_and_hidden_rows_of_an_ods_file():
    cell = '<table:table-cell office:value-type="float" office:value="{}"{}/>'.format
    rows = f"""<table:table-row>{cell(7, ' table:number-rows-spanned="2"')}{cell(1, "")}</table:table-row>"""
    rows += f'<table:table-row table:visibility="filter"><table:covered-table-cell/>{cell(2, "")}</table:table-row>'
    table = read(ods([["id", "crp"]], more_rows=rows))
    assert (contents(table), by_code(table)["hidden_rows"].rows) == ({"id": [7, 7], "crp": [1, 2]}, (3,))


@pytest.mark.parametrize(
    "content",
    [
        saved(workbook(GROUPED, "A1:A2", "B1:C1", "D1:E1", "F1:F2")),
        GROUPED,
        [["ID", "Troponin", "Troponin", "Urea", "Urea", "dx"], *GROUPED[1:]],
        [["Audit of 2024"], [], *GROUPED[:2], ["", "ng/L", "ng/L", "mg/dL", "mg/dL", ""], *GROUPED[2:]],
        saved(
            workbook(
                [["ID", "Blood", None, None, None, "dx"], [None, "Troponin", None, "Urea"], *GROUPED[1:]],
                *("B1:E1", "B2:C2", "D2:E2"),
            )
        ),
    ],
    ids=["merged", "csv", "filled", "with units", "three rows"],
)
def test_a_name_over_several_columns_is_part_of_theirs(content):
    table = read(content)
    assert list(contents(table)) == ["ID", "Troponin admission", "Troponin peak", "Urea admission", "Urea peak", "dx"]
    assert contents(read(content, header_row=table.options.header_row)) == contents(table)
    patients = read_new_patients(source(content), [Measure(name="Troponin admission")])
    assert values(patients.columns["Troponin admission"]) == [5, 6, 7]


def test_numbered_days_under_a_name_are_no_patient():
    rows = [[None, "Troponin", None, "Urea", None, None], ["ID", 1, 2, 1, 2, "dx"], *GROUPED[2:]]
    for content in (rows, saved(workbook(rows, "B1:C1", "D1:E1"))):
        table = read(content)
        assert list(contents(table)) == ["ID", "Troponin 1", "Troponin 2", "Urea 1", "Urea 2", "dx"]
        assert contents(table)["Troponin 1"] == [5, 6, 7]


def test_groups_of_words_and_a_column_after_the_last_group():
    rows = [["", "Left", "", "Right", "", ""], ["ID", "pain", "heat", "pain", "heat", "dx"]]
    rows += ([f"P{n}", "yes", "no", "no", "yes", "ab"[n % 2]] for n in range(4))
    assert list(contents(read(rows))) == ["ID", "Left pain", "Left heat", "Right pain", "Right heat", "dx"]


def test_names_that_say_enough_stay_as_they_are():
    rows = [["Patient", None, "Findings", None], *PATIENTS]
    assert contents(read(saved(workbook(rows, "A1:B1", "C1:D1")))) == CLEAN


@pytest.mark.parametrize("name", ["crp", "crp (2)"])
def test_a_repeated_name_is_never_matched_by_position(name):
    with pytest.raises(InputError, match="several columns of one name"):
        read_new_patients(source("id,crp,crp\n1,5,900\n"), [Measure(name=name)])


def test_what_is_hidden_or_only_partly_a_percentage_gets_a_notice():
    book = workbook([["ef", "age", "wait"], [0.35, 60, timedelta(hours=26.5)], [0.4, 61, timedelta(minutes=45)]])
    book.active["A2"].number_format = "0%"
    book.active.row_dimensions[2].hidden = book.active.column_dimensions["B"].hidden = True
    table = read(saved(book))
    found = {(notice.code, notice.column, notice.rows) for notice in table.notices if notice.code != "unit"}
    assert found == {("partly_percent", "ef", (3,)), ("hidden_rows", "", (2,)), ("hidden_column", "age", ())}
    assert values(table.columns[0]) == [35, 40]
    assert (values(table.columns[2]), table.columns[2].unit) == ([26.5, 0.75], "h")


@pytest.mark.parametrize("part", [b"_rels/.rels", b"xl/worksheets/sheet1.xml"])
def test_a_workbook_whose_zip_records_two_times_opens(part):
    data = bytearray(xlsx(data=PATIENTS))
    data[data.index(part) - 20] ^= 1
    assert contents(read(bytes(data))) == CLEAN


@pytest.mark.parametrize(
    "text",
    [
        TEXT + ",Code,,Code\n,1=Male,,0=No\n,2=Female,,1=Yes\n",
        TEXT + "\nKey\n1,male\n2,female\n",
        TEXT + ",1 male,,0 well\n,2 female,,1 ill\n",
        TEXT + "1 = male,,,0 = well\n",
        TEXT.replace("outcome\n", "outcome\n---,--,----,-------\n") + "\n(5 rows affected)\n",
        TEXT.replace(",", " | ").replace("outcome\n", "outcome\n-----+-----+---\n") + "(5 rows)\n",
        "+---+---+\n"
        + "".join(f"| {line.replace(',', ' | ')} |\n+---+---+\n" for line in TEXT.split())
        + "5 rows in set (0.01 sec)\n",
    ],
)
def test_keys_rules_and_banners_are_no_patients(text):
    assert contents(read(text)) == CLEAN


def test_redcap_rows_are_joined_with_the_first_repeat_of_each_form():
    table = read(
        "record_id,redcap_repeat_instrument,redcap_repeat_instance,dx,crp,urea,labs_complete,course_complete\n"
        "1,,,0,,,,1\n1,labs,2,,9,4,2,\n1,labs,1,,5,,2,\n2,,,1,,,,0\n2,labs,1,,86,7,0,\n3,,,1,,,,1\n"
    )
    found = contents(table)
    assert (found["dx"], found["crp"], found["urea"]) == ([0, 1, 1], [5, 86, None], [None, 7, None])
    assert (table.rows.tolist(), by_code(table)["later_repeats"].rows) == ([2, 5, 7], (3,))
    assert [column.not_a_test for column in table.columns[-2:]] == ["redcap", ""]


def test_redcap_events_are_joined_unless_they_hold_the_same_fields():
    text = "record_id,redcap_event_name,crp,dx\n1,entry,5,\n1,end,,0\n2,entry,80,\n2,end,{},1\n"
    assert (contents(read(text.format("")))["dx"], len(read(text.format(7)))) == ([0, 1], 4)


def statistics_file(folder, write, columns, **about):
    write(pd.DataFrame(columns), folder / "file", **about)
    return (folder / "file").read_bytes()


def test_declared_missing_codes_hold_for_new_patients_and_labelled_ones_are_missing_too(tmp_path):
    columns = {"crp": [5, 6, 9999, 950, 7], "age": [40, 50, 60, 70, 99]}
    about = {
        "missing_ranges": {"crp": [9999, {"lo": 900, "hi": 999}]},
        "variable_value_labels": {"age": {99: "Unknown"}},
    }
    table = read(statistics_file(tmp_path, pyreadstat.write_sav, columns, **about))
    assert (values(table.columns[0]), values(table.columns[1])) == ([5, 6, None, None, 7], [40, 50, 60, 70, None])
    patients = read_new_patients(source("id,crp\n1,9999\n2,901\n3,80\n"), [table.columns[0].measure])
    assert values(patients.columns["crp"]) == [None, None, 80]


@pytest.mark.parametrize(
    ("form", "stored"),
    [
        *((form, 13_797_216_000) for form in ("DATE11", "SDATE10", "MOYR8", "QYR8", "WKYR10", "DATETIME20")),
        *[("%tdDD/NN/CCYY", 21_915), ("%tC", 21_915 * 864e5), ("%tw", 3120), ("%tm", 720), ("%tq", 240), ("%ty", 2020)],
    ],
)
def test_a_date_in_any_format_is_a_date_and_a_bad_one_is_missing(tmp_path, form, stored):
    write = pyreadstat.write_dta if "%" in form else pyreadstat.write_sav
    data = statistics_file(tmp_path, write, {"seen": [stored, stored, 1e18]}, variable_format={"seen": form})
    assert contents(read(data)) == {"seen": ["2020-01-01", "2020-01-01", None]}


@pytest.mark.parametrize("write", [pyreadstat.write_sav, pyreadstat.write_dta])
@pytest.mark.parametrize(
    ("encoding", "codec", "word"), [("Shift-JIS", "cp932", "男①"), ("Mac-Roman", "mac_roman", "éèàü")]
)
def test_a_chosen_encoding_applies_to_statistics_files(tmp_path, write, encoding, codec, word):
    data = statistics_file(tmp_path, write, {"sex": ["XXXX", "b"]}).replace(b"XXXX", word.encode(codec))
    assert (contents(read(data, encoding=encoding)), refusal(data).flag) == ({"sex": [word, "b"]}, "--encoding")


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (bytes(12) + b"\xc2\xea\x81\x60" + bytes(99), "SAS"),
        (b"HEADER RECORD*******LIBRARY HEADER RECORD!!!!!!!", "SAS"),
        (b"PAR1\x15\x04", "Parquet"),
        (b"RDX3\nX\n", "R data"),
        (zipped({"xl/workbook.bin": ""}), "xlsb"),
    ],
    ids=range(5),
)
def test_an_unread_format_is_named(content, name):
    assert name in str(refusal(content))


def test_a_gzipped_file_is_unpacked_up_to_the_limit(tmp_path, monkeypatch):
    path, packed = tmp_path / "ward.csv.gz", gzip.compress(TEXT.encode() * 50)
    path.write_bytes(packed[:-20])
    with pytest.raises(InputError, match="cannot be unpacked"):
        load_source(path)
    path.write_bytes(packed)
    assert load_source(path).data == TEXT.encode() * 50
    monkeypatch.setattr(limits, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="limit"):
        load_source(path)
