import csv
import io
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from engine.analysis.applying import apply_protocol
from engine.cohort.new_patients import read_new_patients
from engine.expressions.formula import condition, truth, with_derived
from engine.files.handover import write
from engine.files.handover.sql import protocol_sql
from engine.files.handover.sql_values import name_sql
from engine.files.handover.write import CASES, RULES, SQL, write_handover
from engine.files.protocol import load_protocol
from engine.model.protocol import Bands, Protocol, Step
from engine.model.safeguards import Safeguards
from engine.model.table import Measure, Source
from engine.reading.source import load_source
from engine.scoring.routing import endings
from tests.engine.files.random_protocols import random_cells, random_protocol
from tests.samples.answers import FOLDER


def in_sqlite(sql, columns, kind=""):
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE patients ({', '.join(f'{name_sql(name)} {kind}' for name in columns)})")
        rows = zip(*columns.values(), strict=True)
        database.executemany(f"INSERT INTO patients VALUES ({', '.join('?' * len(columns))})", rows)
        try:
            return [row[0] for row in database.execute(sql)]
        except sqlite3.OperationalError as error:
            if "no such function" in str(error) and "maths functions" in sql:
                pytest.skip("this SQLite has no maths functions")
            raise


def read(protocol, columns):
    rows = enumerate(zip(*columns.values(), strict=True))
    csv.writer(text := io.StringIO()).writerows([["id", *columns], *([f"p{number}", *row] for number, row in rows)])
    return read_new_patients(Source("new.csv", text.getvalue().encode()), protocol.measures)


def applied(protocol, patients):
    decisions = apply_protocol(protocol, patients)
    return [decisions[patient].decision for patient in range(len(decisions))]


def handed_over(protocol, folder, **terms):
    notices = write_handover(replace(load_protocol(FOLDER / "protocol-1.json"), protocol=protocol, **terms), folder)
    tables = []
    for name in (RULES, CASES):
        with (folder / name).open(encoding="utf-8-sig", newline="") as file:
            tables.append(list(csv.DictReader(file)))
    return *tables, (folder / SQL).read_bytes().decode(), notices


def ways_of_ending(protocol, patients):
    only_if = protocol.safeguards.only_if
    eligible = truth(only_if, patients.columns) != 0 if only_if else None
    ended = endings(protocol, patients.columns, len(patients), patients.blank, eligible=eligible)
    return set(zip(*(own.tolist() for own in (ended.step, ended.verdict, ended.reason, ended.opened)), strict=True))


@pytest.mark.parametrize("seed", range(40))
def test_the_sql_decides_as_apply_does(seed):
    protocol, cells = random_protocol(seed), random_cells(seed, 400)
    assert in_sqlite(protocol_sql(protocol), cells) == applied(protocol, read(protocol, cells))


@pytest.mark.parametrize("seed", range(8))
def test_the_cases_reach_every_ending_and_both_apply_and_the_sql_pass_them(seed, tmp_path):
    protocol = random_protocol(seed)
    _, cases, sql, notices = handed_over(protocol, tmp_path)
    patients = read_new_patients(load_source(tmp_path / CASES), protocol.measures)
    expected = [case["expected_decision"] for case in cases]
    assert applied(protocol, patients) == expected and not notices
    assert ways_of_ending(protocol, read(protocol, random_cells(seed, 800))) <= ways_of_ending(protocol, patients)
    as_text = {name.removeprefix("'"): [case[name].removeprefix("'") for case in cases] for name in cases[0]}
    assert in_sqlite(sql, as_text, "TEXT") == expected


def test_the_sql_passes_the_cases_of_a_dipstick_as_the_file_spells_them(tmp_path):
    dipstick = Measure(name="dip", kind="category", levels=("neg", "+", "++", "+++"))
    step = Step("dip", Bands(groups=(("neg", "+"), ("++", "+++"))), ("rule out", "rule in", "refer"))
    _, cases, sql, _ = handed_over(Protocol("tree", (dipstick,), (step,)), tmp_path)
    decided = dict(zip(cells := [case["dip"] for case in cases], in_sqlite(sql, {"dip": cells}), strict=True))
    assert decided == {case["dip"]: case["expected_decision"] for case in cases}
    assert decided["'++"] == "rule in"


def chest_pain(first=5.0, rise=3.0, total=3, flag="early >= 52", never="age > 80 and late - early > 0.5"):
    real = {name: Measure(name=name, decimals=1, code=name[0]) for name in ("early", "late", "age")}
    change = Measure(name="rise", formula="late - early", inputs=("late", "early"))
    steps = (
        Step("early", Bands((first, 12.0)), ("rule out", 1), (0, 1, 2, 0), (1,)),
        Step("rise", Bands((rise,)), ("rule out", "rule in"), (0, 2, 0), (total,)),
    )
    guards = Safeguards((condition(flag, real),), (condition(never, real),), no_result="refer")
    return Protocol("card", (*real.values(), change), steps, 0, (("early",), ("age", "late")), guards)


def test_the_cases_catch_any_cut_off_that_is_out_by_the_least_step(tmp_path):
    _, cases, _, _ = handed_over(chest_pain(), tmp_path)
    patients = read_new_patients(load_source(tmp_path / CASES), chest_pain().measures)
    slips = [{"first": 4.9}, {"first": 5.1}, {"rise": 2.9}, {"rise": 3.1}, {"total": 2}, {"total": 4}]
    slips += [{"flag": "early > 52"}, {"flag": "early >= 51.9"}]
    slips += [{"never": f"age {a} and late - early {b}"} for a, b in [(">= 80", "> 0.5"), ("> 80", "> 0.6")]]
    for slip in slips:
        assert applied(chest_pain(**slip), patients) != [case["expected_decision"] for case in cases], slip
    assert {2.9, 3.0} <= set(with_derived(patients.columns, chest_pain().measures)["rise"].values)


def test_the_rules_read_from_the_top_and_all_files_name_the_protocol_and_the_codes(tmp_path):
    protocol = chest_pain(never="age > 80")
    rules, cases, sql, _ = handed_over(protocol, tmp_path, actions={"rule in": "Admit"})
    assert [" | ".join(filter(None, list(rule.values())[2:])) for rule in rules if rule["when"] != "step 2"] == [
        "always | a bound such as <20 could lie on either side of a cut-off | no result",
        "start | early | early: e | early >= 52 | rule in | Admit",
        "start | early | early: e | not all results are in | order | Wait for the results.",
        "start | age; late | late: l; age: a | not all results are in | order | Wait for the results.",
        "start | early | early: e | unknown for want of a result: early >= 52 | refer",
        "start | age | age: a | unknown for want of a result: age > 80 | refer",
        "start | age | age: a | age > 80 | set red flag | This patient is never ruled out.",
        "start | everyone | go on | step 1",
        "step 1 | early | early: e | early: < 5 | add points | 0",
        "step 1 | early | early: e | early: 5 to < 12 | add points | 1",
        "step 1 | early | early: e | early: ≥ 12 | add points | 2",
        "step 1 | early | early: e | early: missing | refer",
        "step 1 | total ≤ 0; and red flag is set | go on | step 2",
        "step 1 | total ≤ 0 | rule out",
        "step 1 | total ≥ 1 | go on | step 2",
    ]
    assert {row["protocol"] for row in (*rules, *cases)} == {protocol.identifier} and protocol.identifier in sql
    assert "early, laboratory code e" in sql and cases[0]["codes"] == "early: e; late: l; age: a"


def forked(depth, forks):
    """A tree whose every step leads to this many others."""
    count = sum(forks**layer for layer in range(depth))
    steps = []
    for position in range(count):
        onward = [n if n < count else "rule in" for n in range(position * forks + 1, position * forks + forks + 1)]
        steps.append(Step(f"t{position % 7}", Bands((position % 5,)), (*["rule out", *onward][-2:], "refer")))
    return Protocol("layers", tuple(Measure(name=f"t{number}") for number in range(7)), tuple(steps))


@pytest.mark.parametrize("shape", [(300, 1), (11, 2)])
def test_deep_protocols_stay_within_sqlites_limits(shape):
    protocol = forked(*shape)
    cells = {own.name: np.random.default_rng(n).integers(2, 9, 50).tolist() for n, own in enumerate(protocol.measures)}
    assert in_sqlite(protocol_sql(protocol), cells) == applied(protocol, read(protocol, cells))


def test_a_deep_formula_stays_within_sqlites_limits_and_a_square_needs_no_maths_functions():
    formula = "abs(1 - if(x > 0, " * 25 + "x ^ 2" + ", 1))" * 25
    measures = (Measure(name="x"), Measure(name="deep", formula=formula, inputs=("x",)))
    protocol = Protocol("tree", measures, (Step("deep", Bands((11.0,)), ("rule out", "rule in", "refer")),))
    assert in_sqlite(protocol_sql(protocol), {"x": [5, 6, None]}) == ["rule out", "rule in", "order"]
    assert "maths functions" not in protocol_sql(protocol)


def test_a_column_that_is_not_there_is_an_error_and_not_a_text():
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        in_sqlite(protocol_sql(chest_pain()), {"early": [1], "late": [1]})


def test_a_file_that_cannot_be_written_says_why(tmp_path, monkeypatch):
    monkeypatch.setattr(write, "MOST_STEPS", 5)
    monkeypatch.setattr("engine.files.handover.sql.DEEPEST", 1)
    rules, cases, sql, notices = handed_over(forked(3, 2), tmp_path)
    assert [notice.file for notice in notices] == [CASES, SQL] and rules[-1]["when"] == "step 7"
    assert "too large" in cases[0]["note"] and "too large" in sql and "SELECT" not in sql
