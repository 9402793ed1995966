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

SAMPLES = Path(__file__).parents[2] / "samples"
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

    def column(self, name, *words, **files):
        """One column of the table, its cells joined by bars."""
        return "|".join(row[name] for row in self(*words, **files).values())

    def __call__(self, results, *flags, code=0, name="results.csv", **files):
        """The table's rows by their id, or the refusal."""
        for path, text in {name: results, **{f"{stem}.csv": text for stem, text in files.items()}}.items():
            if text is not None:
                Path(path).write_bytes(text if isinstance(text, bytes) else text.encode())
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
    row = combine(
        text, "--ties", "order", "--take", "first", "--take", "lowest", "--take", "highest", "--take", "last"
    )["1"]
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
    assert "--no-diagnosis" in combine(text, *flags, dx='visit_id,icd\n7,N17.9\n8,I10\n8,5849\n9,"I10, XN17"\n', code=2)
    rows = combine(text, *flags, "--no-diagnosis", "negative")
    assert [row["outcome"] for row in rows.values()] == ["negative", "positive", "positive", "negative", "negative"]
    assert "as negative: 2 with no diagnosis" in combine.told


def test_the_table_keeps_the_patient_and_what_is_the_same_within_a_visit(combine):
    rows = (f"{max(v - 10, 0)},{v},{test},{v}.5,{v % 2},{test}{v}\n" for v in range(1, 61) for test in "ab")
    text = "patient_id,visit_id,test,value,dx,note\n" + "".join(rows)
    people = "patient_id,sex,death_date\n" + "".join(f"{patient},F,\n" for patient in range(51))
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


def lab(extra, *rows):
    """Results of the test K, each as `id,value,hour` and then its cells of the extra columns."""
    cells = (row.split(",", 3) for row in rows)
    lines = (",".join([key, "K", value, f"2024-03-13 {hour}:00", *rest]) for key, value, hour, *rest in cells)
    return "\n".join([f"visit_id,test,value,time{extra and ','}{extra}", *lines, ""])


@pytest.mark.parametrize(
    ("name", "final", "early", "corrected", "void"),
    [
        ("status", "final", "preliminary", "amended", "entered-in-error"),
        ("OBX-11", "F", "P", "C", "X"),
        ("Befundstatus", "endgültig", "vorläufig", "korrigiert", "storniert"),
        ("x", "Final result", "Preliminary result", "Corrected", "Canceled"),
    ],
)
def test_a_status_withdraws_or_replaces_a_result(combine, name, final, early, corrected, void):
    rows = f"1,7.4,08,{void}", f"1,4.1,09,{final}", f"2,7.4,08,{final}", f"2,4.2,08,{corrected}"
    rows += f"3,7.4,08,{early}", f"3,4.3,08,{final}", f"4,4.4,08,{early}", f"4,7.4,09,{final}", f"5,7.4,08,{void}"
    assert combine.column("K", lab(name, *rows)) == "4.1|4.2|4.3|4.4|"


def test_other_ways_to_withdraw_a_result(combine):
    assert combine.column("K", lab("status", "1,7.4,08,F", "1,7.4,08,W", "1,4.1,09,F", "2,7,08,F", "2,,08,D")) == "4.1|"
    assert combine.column("K", lab("cancelled", "1,7.4,08,Y", "1,4.1,09,N", "2,4.2,08,")) == "4.1|4.2"
    assert combine.column("K", lab("status,sample_id", "1,7.4,08,F,S1", "1,4.1,09,C,S1", "1,5,10,F,S2")) == "4.1"
    strange = lab("status", "1,7.4,08,odd", "1,4.1,09,final")
    assert "--results-if" in combine(strange, code=2)
    assert combine.column("K", strange, "--results-if", 'status <> "odd"') == "4.1"
    assert combine.column("K", strange, "--ignore", "status") == "7.4"
    assert combine.column("status", lab("status", "1,4,08,A", "1,5,09,A", "2,4,08,D", "2,5,09,D")) == "A|D"


@pytest.mark.parametrize("signs", [("op", "<", "=", ">="), ("operator_concept_id", "4171756", "4172703", "4171755")])
def test_a_comparator_goes_before_its_number(combine, signs):
    text = lab(signs[0], *(f"{key},14,08,{sign}" for key, sign in enumerate(signs[1:])))
    assert combine.column("K", text) == "<14|14|>=14"
    assert "“about”" in combine(text + "3,K,14,2024-03-13 08:00,about\n", code=2)


def test_specimens_are_kept_apart_but_blood_is_blood(combine):
    text = lab("Material", "1,2,08,Liquor", "1,4,09,Serum", "2,5,08,", "3,6,08,Plasma")
    assert (combine.column("K", text), combine.column("K (Liquor)", text)) == ("4|5|6", "2||")
    assert combine(text, "--keep", "K (Liquor)")["1"] == {"K (Liquor)": "2"}
    assert combine(text, "--keep", "K")["1"] == {"K": "4"}


def test_an_unused_column_that_tells_results_apart_is_asked_about(combine):
    # Most rows also have an ordinary repeat, so only the values show that the column matters.
    rows = [f"{key},{value},{hour},{kind}" for key in range(30) for value, hour, kind in ((4, 10, "b"), (5, 11, "b"))]
    rows += [f"{key},1,08,q" for key in range(9)]
    assert "“źródło” tells differing results of “K” apart" in combine(lab("źródło", *rows), code=2)
    assert combine(lab("źródło", *rows), "--split-by", "źródło")["0"] == {"K (b)": "4", "K (q)": "1"}
    assert combine(lab("źródło", *rows), "--results-if", 'źródło = "B"')["0"] == {"K": "4"}
    assert combine(lab("ward", *rows))["0"] == {"K": "1"}
    random = np.random.default_rng(0)
    noise = [
        f"{key},{random.normal():.2f},{hour},{random.choice(list('xy'))}" for key in range(40) for hour in (10, 11)
    ]
    assert len(combine(lab("analyser", *noise))) == 40


def test_a_tie_is_asked_about_only_where_it_decides(combine):
    text = lab("", "1,5,08", "1,3,08", "1,6,08", "1,4,08", "1,9,09", "2,7,08", "2,7,08", "2,8,09")
    assert "--ties" in combine(text, code=2)
    assert [combine(text, "--ties", tie)["1"]["K"] for tie in ("first", "last", "lowest", "highest")] == list("5436")
    assert [combine.column("K", text, "--take", take) for take in ("last", "lowest", "second")] == ["9|8", "3|7", "9|8"]


def test_units_and_times_are_used_unnamed(combine):
    text = HEADER + "1,TnT,900,ng/L,2024-03-20 10:00\n1,TnT,5,ng/L,2024-03-13 10:00\n2,TnT,0.9,ug/L,2024-03-20 10:00\n"
    assert "--factor TnT ug/L 1000" in combine(text, code=2)
    assert combine.column("TnT", text, "--factor", "TnT", "ug/L", "1000") == "5|900"


@pytest.mark.parametrize(
    "units", ["SECONDS sec", "mm[Hg] MMHG", "K/uL 10^9/L", "G/L /nl", "ng/mL µg/L", "IU/L U/l", "mEq/L mmol/L"]
)
def test_equivalent_units_are_one(combine, units):
    text = lab("unit", *(f"{key},{key + 4},08,{unit}" for key, unit in enumerate(units.split())))
    assert combine.column("K", text) == "4|5" and "“unit”" in combine.told


@pytest.mark.parametrize("units", ["1000/uL /uL", "ng{FEU}/mL ng{DDU}/mL", "mg/g mmol/mol", "% mmol/mol", "g/L 10^9/L"])
def test_units_that_only_look_alike_are_asked_about(combine, units):
    told = combine(lab("unit", *(f"{key},4,08,{unit}" for key, unit in enumerate(units.split()))), code=2)
    assert "different units" in told and ("1000/uL" in units or "suggested: Keep only" in told)


def test_equivalents_are_not_moles_for_calcium(combine):
    rows = (f"{key},Calcium,{'4.6,mEq/L' if key % 2 else '2.3,mmol/L'},\n" for key in range(12))
    assert "different units" in combine(HEADER + "".join(rows), code=2)


def test_words_among_numbers_are_results(combine):
    rows = "1,NEG,08", "1,30,09", "2,4,08", "2,above measuring range,09", "3,QNS,08", "3,100,09", "4,300,08", "5,60,08"
    assert combine.column("K", lab("", *rows)) == "not detected|4|100|300|60"
    assert combine.column("K", lab("", *rows), "--take", "highest") == "30|above measuring range|100|300|60"
    assert combine.column("K", lab("", *rows, "5,za wysoki,09"), "--take", "highest").endswith("|za wysoki")
    assert combine.column("K", lab("text", "1,,08,>30", "2,4,08,4", "3,5,08,5"), "--value", "text") == ">30|4|5"


def test_a_result_without_a_visit_is_placed_by_its_time(combine):
    rows = ",1,06,P1", ",2,09,P1", "1,3,10,P1", ",4,13,P1", ",5,16,P1", ",6,09,P2"
    visits = "visit_id,patient_id,start,discharged\n"
    visits += "1,P1,2024-03-13 08:00,2024-03-13 12:00\n2,P1,2024-03-13 15:00,2024-03-13 20:00\n"
    assert combine.column("K", lab("patient_id", *rows), *WINDOW, visits=visits) == "2|5"
    assert combine.column("K", lab("patient_id", *rows), *WINDOW, "--take", "last") == "3|5"
    assert combine.column("K", lab("patient_id", *rows), *WINDOW, "--from", "-2") == "1|4"
    assert "1 with no id" in combine.told


def test_a_patients_column_is_known_by_being_in_both_files(combine):
    rows = [row for key in range(30) for row in (f",2,09,X{key:04}", f"{key},3,10,X{key:04}", f"{key},4,11,X{key:04}")]
    visits = "visit_id,ipp,start\n" + "".join(f"{key},X{key:04},2024-03-13 08:00\n" for key in range(30))
    assert {row["K"] for row in combine(lab("ipp", *rows), *WINDOW, visits=visits).values()} == {"2"}


@pytest.mark.parametrize(
    "form",
    [
        "{d}-MAR-24 {h:02}.30.00.000000 {p}",
        "{d}MAR2024:{H:02}:30:00",
        "{d} mars 2024 {H}h30",
        "{d}. Mär 2024 {H}:30 Uhr",
        "2024/3/{d} {zh} {h}:30:00",
        "令和6年3月{d}日 {H}時30分",
        "113/03/{d} {H}:30",
        "24/03/{d} {H}:30",
        "{d}.03.24 {H}:30",
        "2024-03-{d},{H:02}30",
    ],
)
def test_times_in_any_form(combine, form):
    def written(day, hour):
        halves = {"p": ["AM", "PM"][hour > 11], "zh": ["上午", "下午"][hour > 11]}
        return form.format(d=day, H=hour, h=hour % 12 or 12, **halves)

    names = ("{0}_date,{0}_time" if "," in form else "{0}_date").format
    samples = (0, 9, 1), (0, 23, 2), (1, 1, 3), (1, 13, 4)
    results = [f"{day},K,{value},{written(day + later, hour)}" for day in (13, 17) for later, hour, value in samples]
    visits = "\n".join([f"visit_id,{names('arrival')}", *(f"{day},{written(day, 21)}" for day in (13, 17))])
    text = "\n".join([f"visit_id,test,value,{names('sample')}", *results])
    rows = combine(text, "--join", "visits.csv", "--within", "6", "--take", "first", "--take", "last", visits=visits)
    assert [(row["K (first)"], row["K (last)"]) for row in rows.values()] == [("2", "3")] * 2


def test_the_form_of_the_times_is_asked_only_if_it_changes_the_table(combine):
    text = HEADER + "1,K,4,,03/01/2024 23:00\n1,K,9,,03/02/2024 02:00\n"
    assert combine.column("K", text) == "4"
    window = "--within", "6", "--take", "highest"
    assert "--time-format mdy" in combine(text, *window, code=2)
    assert combine.column("K", text, *window, "--time-format", "mdy") == "9"
    counted = HEADER + "1,K,4,,30\n1,K,5,,300\n1,K,9,,400\n1,K,12,,-5\n"
    assert "--time-format minutes" in combine(counted, *window, code=2)
    assert combine.column("K", counted, *window, "--time-format", "minutes") == "5"


@pytest.mark.parametrize("named", [(), ("dzień",), ("godzina",), ("godzina", "dzień")])
def test_a_date_and_a_time_of_day_apart_whichever_is_named(combine, named):
    text = "visit_id,dzień,test,value,godzina\n1,14.03.2024,K,3,08:00\n1,13.03.2024,K,4,10:00\n1,13.03.2024,K,5,9:00\n"
    assert combine.column("K", text, *(word for name in named for word in ("--time", name))) == "5"


def test_times_without_a_zone_among_others(combine):
    text = HEADER + "1,K,4,,2024-03-13 10:00\n1,K,9,,2024-03-13 10:30+02:00\n"
    assert combine.column("K", text) == "4"
    assert "--time-zone" in combine(text.replace("+02:00", "Z"), code=2)
    assert combine.column("K", text.replace("+02:00", "Z"), "--time-zone", "America/New_York") == "9"


def test_results_with_only_a_date_count_on_the_day_of_the_start(combine):
    assert combine.column("K", HEADER + "1,K,9,,2024-03-12\n1,K,4,,2024-03-13\n", *WINDOW, visits=VISITS) == "4"


def outcomes(combine, header, cells, positive, *flags, code=0):
    """One visit for each row of the diagnoses, and the first letter of each one's outcome."""
    results = lab("", *(f"{key},4,08" for key in range(len(cells))))
    dx = "\n".join([f"visit_id,{header}", *(f"{key},{cell}" for key, cell in enumerate(cells))])
    flags += tuple(word for name in header.split(",") if name.startswith("dx") for word in ("--code", name))
    flags += tuple(word for typed in positive.split() for word in ("--positive-code", typed))
    rows = combine(results, "--diagnoses", "dx.csv", *flags, dx=dx, code=code)
    return rows if code else "".join(row["outcome"][:1] or "?" for row in rows.values())


@pytest.mark.parametrize(
    ("header", "cells", "positive", "expected"),
    [
        ("dx", ['"{I21.4,I10}"', "I10/I21.4", "401.9 410.71", "I10", "410429000"], "I21 410", "pppnn"),
        ("dx", ["41.04", "410.1", "38.9", "389.9"], "410 038", "nppn"),
        ("dx", ["250", "250.01", "401.9"], "250.00", "pnn"),
        ("dx", ["I19", "I20.0", "I25.9", "I26", "4111", "415"], "I20-I25 410-414", "nppnpn"),
        ("dx1,dx2", ["N17.9,I10", "I10,N17.0", "I10,"], "N17", "ppn"),
        ("dx,version", ["E871,10", "E8788,9", "2761,9"], "E87 276", "pnp"),
        ("dx,system", ["E878,ICD10CM", "E8788,ICD9CM"], "E87.8", "pn"),
        ("dx", ["E87.1", "E878.8", "E8788 4019"], "E87", "pnn"),
        ("dx", ["I26.9G", "I26.9 A", "I26.9Z", "I26.9V", "S72.001A", "Z.n. I26.9"], "I26 S72", "pnn?pn"),
        ("dx,Sicherheit", ["I26.9,G", "I26.9,A", "I26.9,V"], "I26", "pn?"),
        ("dx,verification", ["I26,confirmed", "I26,refuted", "I26,entered-in-error", ","], "I26", "pnn?"),
        ("dx,confirmed", ["I26,0", "I26,1"], "I26", "?p"),
        ("dx", ["I21.4 A non-ST infarction", "ICD10:I214", "I21.4 (ruled out)"], "I21", "ppn"),
        ("dx,ruled_out", ["I26,0", "I26,1"], "I26", "pn"),
        ("dx", ["DK358", "DK350A", "DI109", "DD509", "KJEA00"], "K35 D50", "ppnpn"),
        ("dx", ["DB10.0", "DA42", "B10.0"], "B10", "nnp"),
        ("dx", ["Vitamin B12", "E53.8 Vit. B12 low", "B12 deficiency", "B15 Hepatitis A"], "B00-B99", "nnnp"),
        ("dx", ["Cough", "Fall", "Rash", "Fracture (T12)"], "T12", "nnnp"),
        ("dx", ["I21.4^NSTEMI^I10", "I10^Hypertension^I10"], "I10", "np"),
        ("dx", ["I21.9 (ruled out); R07.4", "I21.9; R07.4 (ruled out)", "I10|I21.9?"], "I21", "np?"),
        ("dx", ["s/p I21.9", "no I21.9", "I21.9 NOS"], "I21", "nnp"),
        ("dx", ["\N{CYRILLIC CAPITAL LETTER KA}35.8", "I10", "I10X", "I11"], "K35 I10X", "pppn"),
        ("dx", ["Sepsis", "Asepsis", "severe sepsis"], "sepsis", "pnp"),
    ],
)
def test_codes_match_by_pattern_within_their_system_if_certain(combine, header, cells, positive, expected):
    assert outcomes(combine, header, cells, positive, "--no-diagnosis", "unknown") == expected


def test_the_outcome_is_the_first_named_diagnosis_that_matches(combine):
    def named(header, cells, *pairs, code=0):
        flags = (word for pair in pairs for word in ("--diagnosis", *pair.split()))
        return outcomes(combine, header, cells, "", "--no-diagnosis", "unknown", *flags, code=code)

    cells = ["I26.9", "J18.9", '"J15.1, I26.0"', "I10", "415.1", "I26.9 V", '"I26.9 A, J18.9 G"']
    assert named("dx", cells, "embolism I26", "pneumonia J12-J18", "Embolism 415.1") == "epene?p"
    assert "1 id with several" in combine.told
    assert named("dx", cells, "pneumonia J12-J18", "embolism I26")[:3] == "epp"
    both = "dx,icd_version", ["V4581,9", "V450XXA,10"], "graft V45"
    assert "--diagnosis graft ICD9:V45" in named(*both, code=2).replace('"', "")
    assert named(*both, "graft ICD9:V45") == "gn"
    for name in ("None", "refer", "a|b", "NA"):
        assert "cannot be called" in named("dx", cells, f"{name} I26", code=2)
    assert "not both" in outcomes(combine, "dx", cells, "I26", "--diagnosis", "pneumonia", "J18", code=2)


def test_doubts_about_codes_stop_the_work(combine):
    both = "dx,icd_version", ["V4581,9", "V450XXA,10"], "V45"
    assert "ICD9:V45" in outcomes(combine, *both, code=2)
    assert outcomes(combine, *both, "--positive-code", "ICD9:V45") == "pn"
    assert outcomes(combine, *both, "--diagnoses-if", "icd_version = 10") == "np"
    assert "lost their leading zeros" in outcomes(combine, "dx", ["389", "4019"], "038", code=2)
    assert "--diagnoses-if" in outcomes(combine, "dx,certainty", ["I26,confirmed", "I26,dunno"], "I26", code=2)


def test_a_code_that_only_lacks_the_files_own_prefix_is_refused(combine):
    assert "“XK358”" in outcomes(combine, "dx", ["XK358", "XI109"], "K35", code=2)
    assert outcomes(combine, "dx", ["XK358", "XI109"], "XK35") == "pn"


def test_what_looks_like_a_code_in_free_text_is_asked_about(combine):
    notes = "dx", ["Cough", "Fall", "Rash", "Pain below T12"], "T12"
    assert "free text" in outcomes(combine, *notes, code=2)
    assert outcomes(combine, *notes, "--diagnoses-if", 'dx <> "PAIN BELOW T12"') == "nnnn"
    assert outcomes(combine, *notes, "--ignore", "dx") == "nnnp"


DATED = """visit_id,test,value,time,left
1,K,1,30/01/2024 23:00,31/01/2024
2,K,2,31/01/2024 10:00,31/01/2024
3,K,3,01/02/2024 08:00,31/01/2024
"""


@pytest.mark.parametrize(
    ("condition", "kept"),
    [
        ('time >= "2024-01-31"', "2|3"),
        ('time <= "2024-01-31"', "1|2"),
        ('time = "2024-01-31" and test = "K"', "2"),
        ('"2024-01-30" < time and time <= "2024-01-31 10:00"', "2"),
        ('time < "2024-01-31 10:00"', "1"),
        ("time <= left", "1|2"),
        ("left - time >= 1", "1"),
    ],
)
def test_a_condition_compares_dates(combine, condition, kept):
    assert combine.column("K", DATED, "--time", "time", "--results-if", condition).strip("|") == kept


@pytest.mark.parametrize(
    ("results", "condition", "told"),
    [
        (DATED, "time >= 2024-01-31", "double quotes"),
        (DATED, '"2024-01-30" < time <= "2024-01-31 10:00"', "both ends"),
        (DATED, 'time >= "31/01/2024"', "year first"),
        (DATED.replace("30/", "10/").replace("31/", "11/"), 'time >= "2024-01-11"', "--time-format"),
    ],
)
def test_a_date_in_a_condition_is_never_guessed(combine, results, condition, told):
    assert told in combine(results, "--time", "time", "--results-if", condition, code=2)


def test_results_over_days_need_a_window_when_there_are_diagnoses(combine):
    text = HEADER + "1,K,4,,2024-03-13 10:00\n1,LDL,2,,2024-03-22 10:00\n"
    flags = "--diagnoses", "dx.csv", "--code", "icd", "--positive-code", "I21"
    assert "--within all" in combine(text, *flags, dx="visit_id,icd\n1,I21\n", code=2)
    assert "LDL" not in combine(text, *flags, "--within", "24")["1"]
    assert combine(text, *flags, "--within", "all")["1"]["LDL"] == "2"


def test_a_recipe_of_format_2_says_what_it_now_does_otherwise(combine, capsys):
    def by_recipe(results, codes):
        Path("results.csv").write_text(results.replace("visit_id", "patient_id"), encoding="utf-8")
        Path("dx.csv").write_text(f"id,icd\n1,{codes}\n", encoding="utf-8")
        saved = json.loads((SAMPLES / "protocol-2-ward.json").read_text(encoding="utf-8"))
        saved["recipe"]["diagnoses"]["link"] = {"key": "id", "to": "patient_id", "columns": ["id", "icd"]}
        Path("old.json").write_text(json.dumps(saved), encoding="utf-8")
        assert run_command(["combine", "results.csv", "--recipe", "old.json", "--diagnoses", "dx.csv", "--json"]) == 0
        return [
            notice["code"]
            for notice in json.loads(capsys.readouterr().out)["notices"]
            if notice["severity"] == "warning"
        ]

    assert by_recipe("visit_id,test,value\n1,K,4\n1,K,5\n2,K,6\n", "I21") == []
    told = by_recipe(lab("status", "1,7,08,cancelled", "1,4,09,final"), "I10/I21")
    assert told[0] == "recipe_changed" and {"columns_recognised", "results_withdrawn", "outcomes_changed"} <= set(told)


def export_with(column, rows):
    """An export with one further column, from (visit, test, value, its cell)."""
    lines = (f"{visit},{test},{value},2024-03-13 09:00,{cell}" for visit, test, value, cell in rows)
    return "\n".join([f"visit_id,test,value,time,{column}", *lines, ""])


@pytest.mark.parametrize(
    ("column", "withdrawn", "standing"),
    [
        ("remark", "entered in error", ""),
        ("result_flag", "DELETED", "H"),
        ("is_valid", "0", "1"),
        ("comment", "Wrong patient - please disregard", "Corrected. Disregard the previous result"),
        ("deleted_at", "2024-03-13 11:00", "1900-01-01 00:00"),
        ("stan", "anulowany", "zatwierdzony"),
    ],
)
def test_any_column_can_withdraw_a_result(combine, column, withdrawn, standing):
    rows = [(1, "K", 7.4, withdrawn), (1, "Na", 140, standing), (2, "K", 4.1, standing), (2, "Na", 139, standing)]
    assert combine.column("K", export_with(column, rows)) == "|4.1"
    assert combine.column("K", export_with(column, rows), "--ignore", column) == "7.4|4.1"


def test_a_word_about_the_whole_visit_withdraws_no_result(combine):
    rows = [(visit, test, 5, "rejection" if visit == 1 else "stable") for visit in (1, 2) for test in ("K", "CRP")]
    assert combine.column("K", export_with("graft", rows)) == "5|5"


def test_a_column_that_parts_results_by_size_is_asked_about_though_nobody_has_both(combine):
    rows = [(at, "Creat", 5000 + at, "U") if at % 2 else (at, "Creat", 70 + at, "S") for at in range(1, 13)]
    assert "--split-by x1" in combine(export_with("x1", rows + [(at, "Na", 140, "S") for at in range(1, 13)]), code=2)


def test_words_in_a_second_column_of_values_and_signs_as_letters_are_read(combine):
    assert (
        combine.column("Ket", export_with("result_text", [(1, "Ket", "", "NEG"), (2, "Ket", 15, 15)]))
        == "not detected|15"
    )
    assert combine.column("CRP", export_with("result_text", [(1, "CRP", 5, "<5"), (2, "CRP", 15, 15)])) == "<5|15"
    assert combine.column("CRP", export_with("tval", [(1, "CRP", 5, "L"), (2, "CRP", 15, "E")])) == "<5|15"
    assert combine.column("CRP", export_with("tval", [(1, "CRP", 5, "L"), (2, "CRP", 15, "")])) == "5|15"


@pytest.mark.parametrize(
    "form",
    ["%y%m%d %H%M", "%m/%d/%y %H%M", "%Y-%m-%d-%H.%M.%S.000000", "%a %b %d %H:%M:%S CET %Y", "112%m%d %H%M"],
)
def test_times_as_older_systems_write_them(combine, form):
    times = {value: datetime(2023, 3, 28, hour, 5).strftime(form) for value, hour in ((3, 21), (1, 9), (2, 13))}
    rows = "".join(f"1,CRP,{value},mg/L,{time}\n" for value, time in times.items())
    assert combine.column("CRP", HEADER + rows, "--within", "6", "--take", "last") == "2"


def test_a_filler_for_no_visit_and_a_patient_under_two_names(combine):
    visits = "PAT_MRN,visit_id,start\n" + "".join(f"H{at}0,{at},2024-03-13 08:00\n" for at in range(101, 131))
    results = "visit_id,test,value,time,who\n" + "".join(
        f"0,CRP,1,2024-03-13 09:00,H{at}0\n{at},CRP,2,2024-03-13 10:00,H{at}0\n" for at in range(101, 131)
    )
    assert combine.column("CRP", results, *WINDOW, visits=visits) == "|".join("1" * 30)


def diagnosed(combine, diagnoses, positive, *flags, code=0):
    results = HEADER + "".join(f"{visit},CRP,5,mg/L,2024-03-13 09:00\n" for visit in (1, 2, 3))
    flags = ("--diagnoses", "dx.csv", "--code", "dx", "--positive-code", positive, *flags)
    rows = combine(results, *flags, code=code, dx=f"visit_id,dx,extra\n{diagnoses}".replace("|", "\n"))
    return rows if code else [visit for visit, row in rows.items() if row["outcome"] == "positive"]


@pytest.mark.parametrize(
    ("diagnoses", "positive", "cases"),
    [
        ("1,I63.9,definite|2,I63.9,no evidence of|3,I10,definite", "I63", "1"),
        ("1,I63.9,|2,I63.9,family history|3,I10,", "I63", "1"),
        ("1,I63.9,Primary|2,I63.9,Secondary|3,I10,Primary", "I63", "12"),
        ("1,I63.9,|2,I63.9 - Stroke (excluded),|3,I10,", "I63", "1"),
        ("1,E860,new|1,I10,new|2,E8603,old|3,4019,old", "E86", "1"),
        ("1,410.71 NSTEMI,|2,780.2 Syncope with QTc 410 ms,|3,401.9,", "410", "1"),
        ("1,I 60.1,|2,I64,|3,I65.2,", "I60 to I64", "12"),
    ],
)
def test_a_diagnosis_is_read_with_its_whole_row(combine, diagnoses, positive, cases):
    assert diagnosed(combine, diagnoses, positive) == list(cases)


def test_an_unknown_column_that_differs_among_the_positive_diagnoses_is_asked_about(combine):
    diagnoses = "1,I63.9,pewne|2,I63.9,wykluczone|3,I10,pewne"
    assert "--ignore extra" in diagnosed(combine, diagnoses, "I63", code=2)
    assert diagnosed(combine, diagnoses, "I63", "--diagnoses-if", 'extra <> "wykluczone"') == ["1"]
    assert diagnosed(combine, diagnoses, "I63", "--ignore", "extra") == ["1", "2"]
