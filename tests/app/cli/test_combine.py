"""`triwise combine`, from files as hospitals save them to the cells of the table."""

import csv
import gzip
import json
from datetime import datetime
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import engine
from app.cli.main import run_command
from engine.cohort.roles import patient_id_column

ROLES = ["--id", "visit_id", "--test", "test", "--value", "value"]
WINDOW = ["--time", "time", "--join", "visits.csv", "--start", "start", "--within", "24"]
HEADER = "visit_id,test,value,unit,time\n"
RESULTS = f"""{HEADER}1,CRP,30.5,mg/L,2024-03-14 10:00
1,CRP,<5,mg/L,2024-03-13 08:00
1,CRP,12,mg/L,2024-03-14 08:00
1,CRP,99,mg/L,2024-03-13 07:59
2,CRP,,mg/L,2024-03-02 09:00
2,CRP,7.25,mg/L,2024-03-02 10:00
2,NA,140,mmol/L,2024-03-02 10:00
"""
VISITS = "visit_id,start,age\n1,2024-03-13 08:00,61.5\n2,2024-03-02 08:30,47\n3,2024-03-05 08:00,50\n"
HIGHEST = {"1": {"age": "61.5", "CRP": "12", "NA": ""}, "2": {"age": "47", "CRP": "7.25", "NA": "140"}}


class Combine:
    def __init__(self, capsys):
        self._capsys = capsys

    def __call__(self, results, *flags, code=0, name="results.csv", **files):
        """The table's rows by their id, or the refusal."""
        for own, text in {name: results, **{f"{own}.csv": text for own, text in files.items()}}.items():
            if text is not None:
                Path(own).write_bytes(text if isinstance(text, bytes) else text.encode())
        ended = run_command(["combine", name, *ROLES, *flags, "--out", "table.csv", "--json"])
        out, self.told = self._capsys.readouterr()
        assert ended == code, self.told
        if code:
            return self.told
        self.codes = {notice["code"] for notice in json.loads(out)["notices"]}
        with Path("table.csv").open(encoding="utf-8-sig", newline="") as file:
            return {row.pop("visit_id"): row for row in csv.DictReader(file) if row.pop("start", "") is not None}


@pytest.fixture
def combine(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Combine(capsys)


def test_each_take_within_a_window_that_includes_both_ends(combine):
    takes = {"first": "<5", "last": "12", "lowest": "<5", "highest": "12", "second": "12", "change": "7"}
    rows = combine(RESULTS, *WINDOW, *(word for take in takes for word in ("--take", take)), visits=VISITS)
    assert {take: rows["1"][f"CRP ({take})"] for take in takes} == takes
    assert (rows["2"]["CRP (first)"], rows["2"]["CRP (second)"], list(rows)) == ("7.25", "", ["1", "2"])
    assert "2 of 2 ids matched" in combine.told and "other 1 id did not enter" in combine.told
    assert "1 before it and 1 after" in combine.told


def continental(text):
    text = text.replace(",", ";").replace(".", ",")
    return "".join(
        f"{part[3:5]}.{part[:2]}.2024{part[5:]}" if at else part for at, part in enumerate(text.split("2024-"))
    )


@pytest.mark.parametrize(
    "saved",
    [
        continental,
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        lambda text: "Laboratory export\n\n" + text + "\n(7 rows)\n" * ("test" in text),
        lambda text: text + text.splitlines(keepends=True)[0] * ("test" in text),
        lambda text: text.replace("\n1,", "\n1.0,") if "test" in text else text.replace("\n2,", "\n002,"),
        lambda text: text.replace(" ", "T").replace(":00\n", ":00:00.000Z\n").replace("T08:00,", "T10:00+02:00,"),
        lambda text: text.replace("2024-03-", "202403").replace(" ", "").replace(":", ""),
    ],
)
def test_files_as_people_save_them_give_the_same_table(combine, saved):
    assert combine(saved(RESULTS), *WINDOW, "--take", "highest", visits=saved(VISITS)) == HIGHEST


def test_one_date_in_any_file_shows_that_the_month_comes_first(combine):
    results = HEADER + "1,CRP,5,,3/5/2024 9:00 AM\n1,CRP,6,,3/5/2024 1:00 PM\n"
    visits = "visit_id,start\n1,3/4/2024 12:30 PM\n2,3/25/2024 8:00 AM\n"
    assert combine(results, *WINDOW, "--take", "last", visits=visits) == {"1": {"CRP": "5"}}


def test_a_workbook_with_stored_numbers_and_times(combine):
    book = openpyxl.Workbook()
    book.active.append(HEADER.strip().split(","))
    for key, test, value, unit, time in csv.reader(RESULTS.splitlines()[1:]):
        stored = float(value) if value[:1].isdigit() else value or None
        book.active.append([int(key), test, stored, unit, datetime.fromisoformat(time)])
    book.save("results.xlsx")
    assert combine(None, *WINDOW, "--take", "highest", name="results.xlsx", visits=VISITS) == HIGHEST


def test_random_results_in_many_pieces_equal_a_pandas_pivot(combine, monkeypatch):
    monkeypatch.setattr("engine.reading.formats.delimited.PIECE", 4000)
    monkeypatch.setattr("engine.reading.formats.delimited.HEAD", 0)
    random, count = np.random.default_rng(1), 1000
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.permutation(count) * 211, "s")
    columns = {"visit_id": random.integers(1, 40, count), "test": random.choice(list("abcde"), count)}
    results = pd.DataFrame(columns | {"value": random.normal(size=count).round(4), "time": times})
    results.loc[::7, "value"] = np.nan
    visits = pd.DataFrame({"visit_id": range(1, 40), "start": times[:39]})
    combine(results.to_csv(index=False), *WINDOW, "--take", "last", visits=visits.to_csv(index=False))
    both = results.merge(visits).sort_values("time")
    both = both[both.time.between(both.start, both.start + pd.Timedelta(days=1))]
    expected = both.pivot_table("value", "visit_id", "test", "last").reindex(visits.visit_id)
    found = pd.read_csv("table.csv", index_col="visit_id").drop(columns="start")
    pd.testing.assert_frame_equal(found, expected, check_like=True, check_names=False)


def test_words_and_numbers_in_one_column(combine):
    cells = {"K": ["haemolysed", *(f"4.{at}" for at in range(9))], "protein": ["+", "-", "++"], "smoker": ["no", "=A1"]}
    cells |= {"PSA": ["0.4", "ND", "0.7", "0.9"], "glucose": ["5,5 mmol/L", "7,25 mmol/L"]}
    text = HEADER + "".join(f'1,{test},"{value}",,\n' for test, values in cells.items() for value in values)
    row = combine(text, "--take", "first", "--take", "lowest", "--take", "highest", "--take", "last")["1"]
    assert (row["K (first)"], row["protein (lowest)"], row["protein (highest)"]) == ("4", "-", "++")
    assert (row["PSA (lowest)"], row["glucose (highest)"], row["smoker (last)"]) == ("not detected", "7.25", "'=A1")
    assert {"words_passed_over", "words_without_order"} <= combine.codes


def test_two_units_stop_until_one_is_picked_or_converted(combine):
    text = HEADER + "1,Cr,80,µmol/L,\n2,Cr,<0.5,mg/dL,\n3,Cr,90,umol/l,\n4,Cr,1.1,,\n"
    assert "“mg/dL”" in combine(text, "--unit", "unit", code=2) and not Path("table.csv").exists()
    picked = combine(text, "--unit", "unit", "--test-unit", "Cr", "mg/dl")
    assert [row["Cr"] for row in picked.values()] == ["", "<0.5", "", ""]
    converted = combine(text, "--unit", "unit", "--factor", "cr", "mg/dL", "88.4")
    assert [row["Cr"] for row in converted.values()] == ["80", "<44.2", "90", ""]
    assert "different units" in combine(HEADER + "1,Cr,80 umol/L,,\n2,Cr,1.1 mg/dL,,\n", code=2)


def test_codes_that_share_a_label_stay_apart(combine):
    text, names = HEADER + "1,11,5,,\n1,12,6,,\n1,13,7,,\n1,14,8,,\n", "code,label\n11,Glucose\n12,Glucose\n13,Urea\n"
    rows = combine(text, "--test-names", "names.csv", "code", "label", names=names)
    assert rows == {"1": {"Glucose (11)": "5", "Glucose (12)": "6", "Urea": "7", "14": "8"}}


def test_the_outcome_by_prefixes_where_ids_differ_only_in_zeros(combine):
    text = HEADER + "".join(f"{key},CRP,5,,\n" for key in ("007", "7", "08", "9", "10"))
    flags = ["--diagnoses", "dx.csv", "--code", "icd", "--positive-code", "n17.", "--positive-code", "58.4"]
    rows = combine(text, *flags, dx='visit_id,icd\n7,N17.9\n8,I10\n8,5849\n9,"I10, XN17"\n')
    assert [row["outcome"] for row in rows.values()] == ["negative", "positive", "positive", "negative", "negative"]
    assert "lacks 2 ids of the results, counted as negative" in combine.told


def test_the_table_keeps_the_patient_and_what_is_the_same_within_a_visit(combine):
    rows = (f"{max(v - 10, 0)},{v},{test},{v}.5,{v % 2},{test}{v}\n" for v in range(1, 61) for test in "ab")
    text = "patient_id,visit_id,test,value,dx,note\n" + "".join(rows)
    people = "patient_id,sex,death_date\n" + "".join(f"{own},F,\n" for own in range(51))
    found = combine(text, "--join", "people.csv", people=people)
    assert found["13"] == {"patient_id": "3", "dx": "1", "sex": "F", "death_date": "", "a": "13.5", "b": "13.5"}
    assert '--ignore "death_date"' in combine.told
    assert patient_id_column(engine.read("table.csv").table, engine.Study()).name == "patient_id"


@pytest.mark.parametrize(
    ("results", "visits", "expected"),
    [
        (RESULTS, VISITS + "1,2024-04-01 08:00,61.5\n", "rows 2 and 5 are both of “1”"),
        (RESULTS, "visit_id,start\n8,2024-03-13\n9,2024-03-13\n", "No “visit_id” of visits.csv"),
        (RESULTS, "ward,start\nA,2024-03-13\nB,2024-03-13\n", "visits.csv has no column “visit_id”"),
        (RESULTS, VISITS.replace("start", "started"), "Did you mean “started”?"),
        (RESULTS.replace("\n2,", "\n1.23E+11,"), VISITS.replace("\n2,", "\n1.23E+11,"), "has rounded the ids"),
        (RESULTS.replace("2024", "2023"), VISITS, "No result is left"),
        (RESULTS * 20 + "1,CRP,7,5,mg/L,2024-03-13 09:00\n", VISITS, "row 161 has more cells"),
        (gzip.compress(RESULTS.encode())[:-20], VISITS, "cut short"),
    ],
    ids=range(8),
)
def test_refusals(combine, results, visits, expected):
    assert expected in combine(results, *WINDOW, visits=visits, code=2)


def test_an_export_beyond_the_limit_is_refused(combine, monkeypatch):
    monkeypatch.setattr("engine.reading.chunks.MAX_CHUNKED_ROWS", 6)
    assert "the limit is 6" in combine(RESULTS, code=2)


def test_inspect_names_the_command(combine, capsys):
    Path("long.csv").write_text(RESULTS, encoding="utf-8")
    assert run_command(["inspect", "long.csv", "--json"]) == 0
    notice = json.loads(capsys.readouterr().out)["notices"][0]
    assert notice["severity"] == "warning" and "triwise combine" in notice["message"]
