import csv
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import sqlglot

from engine.cohort.new_patients import read_new_patients
from engine.expressions.formula import condition, truth, with_derived
from engine.files.handover import write
from engine.files.handover.rules import COLUMN_HEADERS, rule_records
from engine.files.handover.sql import protocol_sql
from engine.files.handover.write import CASES, RULES, SQL, write_handover
from engine.files.protocol import load_protocol
from engine.model.protocol import Bands, Limit, Protocol, Safeguards, Step
from engine.model.table import Measure, unguarded
from engine.reading.source import load_source
from engine.scoring.decision_table import compile_table
from engine.scoring.routing import Cells, endings
from engine.use.applying import apply_protocol
from tests.engine.files.handover.other_systems import Laboratory, in_postgresql, in_sqlite, needs_postgresql, read
from tests.engine.files.handover.random_protocols import (
    AWKWARD,
    ODD,
    REAL,
    SEVERAL,
    A,
    B,
    C,
    random_cells,
    random_protocol,
)
from tests.engine.scoring.test_columns import CARD
from tests.samples.answers import FOLDER

SEEDS = (*range(16), *range(SEVERAL, SEVERAL + 12))
DATABASES = {"sqlite": in_sqlite, "postgresql": in_postgresql}
in_each_database = pytest.mark.parametrize("dialect", ["sqlite", pytest.param("postgresql", marks=needs_postgresql)])
ONLY_BLANKS = dict.fromkeys(REAL, (None,))


def applied(protocol, patients, blank="pending"):
    decisions = apply_protocol(protocol, patients, blank)
    return [decisions[patient].decision for patient in range(len(decisions))]


def queried(protocol, dialect, cells, kinds=None):
    return DATABASES[dialect](protocol_sql(compile_table(protocol), dialect), cells, kinds)


def handed_over(protocol, folder, dialect="sqlite", **terms):
    shared = replace(load_protocol(FOLDER / "protocol-1.json"), protocol=protocol, **terms)
    notices, tables = write_handover(shared, folder, dialect=dialect), []
    for name in (RULES, CASES):
        with (folder / name).open(encoding="utf-8-sig", newline="") as file:
            tables.append(list(csv.DictReader(file)))
    return *tables, (folder / SQL).read_bytes().decode(), notices


def expected_of(case):
    return unguarded(case["expected_decision"])


def failed(cases, sql, dialect="sqlite"):
    """The cases that the query fails, given their cells as the file spells them."""
    cells = {unguarded(name): [case[name] for case in cases] for name in cases[0]}
    decided = zip(cases, DATABASES[dialect](sql, cells, {}), strict=True)
    return [case for case, got in decided if got not in (expected_of(case), case["may_refer"] and "refer")]


@cache
def ward(seed):
    """A protocol, and the cells of 400 patients with their reading. Only the last 160 have awkward ones."""
    protocol, odd = random_protocol(seed), random_cells(seed, 240)
    awkward = random_cells(seed + 1000, 160, dict.fromkeys(REAL, AWKWARD))
    cells = {name: odd[name] + awkward[name] for name in REAL}
    return protocol, cells, read(protocol.measures, cells)


@in_each_database
@pytest.mark.parametrize("seed", SEEDS)
def test_the_sql_decides_as_apply_does_or_refers_for_an_awkward_cell(seed, dialect):
    protocol, cells, patients = ward(seed)
    decided = zip(queried(protocol, dialect, cells), applied(protocol, patients), *cells.values(), strict=True)
    # The query also refers where a formula would overflow, as a power of a bound that is open upwards does.
    overflowing = {(B, ">=1")} if "huge" in protocol.tests else set()
    for in_sql, in_apply, *row in decided:
        may_refer = {*row} & {*AWKWARD} or overflowing & {*zip(cells, row, strict=True)}
        assert in_sql == in_apply or (in_sql == "refer" and may_refer), row


@pytest.mark.parametrize("seed", SEEDS)
def test_a_laboratory_that_follows_the_rules_decides_as_apply_does(seed):
    protocol, cells, _ = ward(seed)
    cells = {name: column[:240] for name, column in cells.items()}
    records = rule_records(compile_table(protocol), {})
    rules = [{key: str(record.get(key, "")) for key in COLUMN_HEADERS} for record in records]
    laboratory = Laboratory(rules, cells, protocol.differential.diagnoses)
    assert laboratory.decisions() == applied(protocol, read(protocol.measures, cells))


@pytest.mark.parametrize("seed", [seed for seed in SEEDS if not random_protocol(seed).is_old])
def test_validation_decides_as_apply_does_on_the_results_that_were_ordered(seed):
    protocol, cells = random_protocol(seed), random_cells(seed, 160, ONLY_BLANKS)
    protocol = replace(protocol, safeguards=replace(protocol.safeguards, only_if=None))  # past patients are eligible
    ended = endings(protocol, read(protocol.measures, cells).columns, 160)
    had = [set().union(*protocol.rounds_through[step]) for step in ended.step]
    in_hand = {name: [cell if name in had[at] else None for at, cell in enumerate(cells[name])] for name in cells}
    validated = [protocol.differential.verdicts[at] for at in ended.verdict]
    assert applied(protocol, read(protocol.measures, in_hand), "unavailable") == validated


def test_no_verdict_excludes_the_diagnosis_of_a_red_flag_that_is_met():
    flagged = 0
    for protocol, _, patients in (ward(seed) for seed in SEEDS if seed >= SEVERAL):
        decided = np.array(applied(protocol, patients, "unavailable"))
        for diagnosis, flag in protocol.safeguards.never_exclude_if:
            met = truth(flag, patients.columns | patients.censored)
            may_be_met = met == 1 if protocol.safeguards.no_result == "as_routed" else met != 0
            assert not any(diagnosis in protocol.differential.excluded(name) for name in {*decided[may_be_met]})
            flagged += may_be_met.sum()
    assert flagged > 500


@pytest.mark.parametrize("seeds", [SEEDS[:16], SEEDS[16:]], ids=["two sides", "several diagnoses"])
def test_no_unusable_result_gives_the_normal_verdict(seeds):
    ruled_out = with_bounds = 0
    for seed in (seed for seed in seeds if random_protocol(seed).safeguards.no_result == "refer"):
        protocol, cells, patients = ward(seed)
        guards, columns = protocol.safeguards, patients.columns | patients.censored
        out = np.flatnonzero(np.array(applied(protocol, patients)) == (normal := protocol.differential.guarded))
        steps = endings(protocol, columns, len(patients), Cells(patients.blank, patients.unseen)).step
        for patient in out:
            assert not any(np.isnan(columns[test].values[patient]) for test in protocol.tests_through(steps[patient]))
        assert all((truth(flag, columns)[out] == 0).all() for flag in guards.red_flags)
        assert not guards.only_if or (truth(guards.only_if, columns)[out] == 1).all()
        for share in (0.001, 0.5, 0.999):  # whatever a bound stands for
            exact = {name: [cells[name][patient] for patient in out] for name in cells}
            for name in {A, B, C} & set(patients.censored):
                low, high = (np.clip(end[out], -50, 50) for end in (columns[name].low, columns[name].high))
                for at in np.flatnonzero(low < high):
                    exact[name][at], with_bounds = f"{low[at] + share * (high[at] - low[at]):.6f}", with_bounds + 1
            unlimited = replace(protocol, safeguards=replace(guards, limits=()))
            if len(out) and not protocol.is_old:
                assert set(applied(unlimited, read(protocol.measures, exact))) <= {normal, "order"}
        ruled_out += len(out)
    assert ruled_out > 100 and with_bounds > 10


@in_each_database
@pytest.mark.parametrize("kind", ["FLOAT", "REAL", "NUMERIC(10, 3)"])
def test_columns_may_be_typed_as_numbers(kind, dialect):
    cells = {"early": [0.6, 0.7, 1.2, 1.234, 52, None, 9, 9], "late": [0] * 6 + [12, 11.9], "age": [50] * 8}
    decided = queried(chest_pain(first=0.7, total=2), dialect, cells, dict.fromkeys(cells, kind) | {"age": "INTEGER"})
    assert decided == ["rule out"] * 4 + ["rule in", "order", "rule in", "rule out"]
    steps = (Step("early", Bands((0.7,)), ("rule out", "rule in", "refer")),)
    at_the_cut = queried(replace(chest_pain(), steps=steps), dialect, cells, dict.fromkeys(cells, kind))
    assert at_the_cut[:2] == ["rule out", "rule in"]


@in_each_database
def test_the_sql_refers_where_only_apply_can_read_the_cell(dialect):
    step = Step("troponin", Bands((52.0,)), ("rule out", "rule in", "rule out"))
    protocol = Protocol("tree", (Measure(name="troponin"),), (step,), safeguards=Safeguards(no_result="as_routed"))
    awkward = ["900 H", "900,5", "≥900", "1.200", 51.99999999999999, "<52.00000001", "9" * 400]
    decided = queried(protocol, dialect, {"troponin": [*awkward, " <20", 51.9, 24.691358024691358, "52"]})
    assert decided == ["refer"] * len(awkward) + ["rule out"] * 3 + ["rule in"]


@pytest.mark.parametrize("seed", SEEDS[::5])
def test_the_cases_reach_every_ending_and_both_apply_and_the_sql_pass_them(seed, tmp_path):
    def ways_of_ending(patients):
        ended = endings(protocol, patients.columns, len(patients), Cells(patients.blank, patients.unseen))
        return {*zip(ended.stage.tolist(), ended.row.tolist(), strict=True), *ended.veto.tolist()}

    protocol = random_protocol(seed)
    _, cases, sql, notices = handed_over(protocol, tmp_path)
    patients = read_new_patients(load_source(tmp_path / CASES), protocol.measures)
    assert applied(protocol, patients) == list(map(expected_of, cases)) and not notices
    assert not failed(cases, sql)
    others = read(protocol.measures, random_cells(seed, 400, dict.fromkeys(ODD, (None, "failed"))))
    assert ways_of_ending(others) <= ways_of_ending(patients)


def test_the_sql_passes_the_cases_of_an_old_file_whose_cut_offs_are_not_round(tmp_path):
    _, cases, sql, _ = handed_over(load_protocol(FOLDER / "protocol-2-ward.json").protocol, tmp_path)
    assert len(cases) > 50 and not failed(cases, sql)


def test_the_sql_passes_the_cases_of_a_dipstick_as_the_file_spells_them(tmp_path):
    dipstick = Measure(name="dip", kind="category", levels=("neg", "+", "++", "+++"))
    step = Step("dip", Bands(groups=(("neg", "+"), ("++", "+++"))), ("rule out", "rule in", "refer"))
    _, cases, sql, _ = handed_over(Protocol("tree", (dipstick,), (step,)), tmp_path)
    decided = dict(zip(cells := [case["dip"] for case in cases], in_sqlite(sql, {"dip": cells}), strict=True))
    assert decided["'++"] == "rule in" and not failed(cases, sql)


def chest_pain(first=5.0, rise=3.0, total=3, flag="early >= 52", never="age > 80 and late - early > 0.5", limit=30.0):
    real = {name: Measure(name=name, decimals=1, code=name[0]) for name in ("early", "late", "age")}
    real["early"] = replace(real["early"], missing_codes=("-99", "9000 thru 9999"))
    change = Measure(name="rise", formula="late - early", inputs=("late", "early"))
    steps = (
        Step("early", Bands((first, 12.0)), ("rule out", 1), (0, 1, 2, 0), (1,)),
        Step("rise", Bands((rise,)), ("rule out", "rule in"), (0, 2, 0), (total,)),
    )
    limits = (Limit("late", high=limit, worse="higher"),)
    guards = Safeguards((condition(flag, real),), (condition(never, real),), no_result="refer", limits=limits)
    return Protocol("card", (*real.values(), change), steps, 0, (("early",), ("age", "late")), guards)


def test_the_cases_catch_any_cut_off_or_limit_that_is_out_by_the_least_step(tmp_path):
    _, cases, _, _ = handed_over(chest_pain(), tmp_path)
    patients = read_new_patients(load_source(tmp_path / CASES), chest_pain().measures)
    slips = [{"first": 4.9}, {"first": 5.1}, {"rise": 2.9}, {"rise": 3.1}, {"total": 2}, {"total": 4}]
    slips += [{"flag": "early > 52"}, {"flag": "early >= 51.9"}, {"limit": 29.9}, {"limit": 30.1}]
    slips += [{"never": f"age {a} and late - early {b}"} for a, b in [(">= 80", "> 0.5"), ("> 80", "> 0.6")]]
    for slip in slips:
        assert applied(chest_pain(**slip), patients) != [case["expected_decision"] for case in cases], slip
    assert {2.9, 3.0} <= set(with_derived(patients.columns, chest_pain().measures)["rise"].values)


def test_the_cases_catch_any_lead_that_is_out_by_one_and_the_rules_name_each_column(tmp_path):
    rules, cases, sql, _ = handed_over(CARD, tmp_path)
    patients = read_new_patients(load_source(tmp_path / CASES), CARD.measures)
    first, last = CARD.steps
    for steps in ((replace(first, leads=(5, 3)), last), (first, replace(last, leads=(1, 3, 2)))):
        assert applied(replace(CARD, steps=steps), patients) != list(map(expected_of, cases))
    lines = {(rule["condition"], rule["action"], rule["points"], rule["points_for"]) for rule in rules}
    assert ("dimer >= 2000", "add points", "4", "clot") in lines and not failed(cases, sql)
    assert ('lead("clot", "infection") >= 2', "clot | infection", "", "") in lines


@in_each_database
def test_the_cases_catch_a_system_that_takes_awkward_cells_for_zero_or_codes_for_results(dialect, tmp_path):
    _, cases, sql, _ = handed_over(chest_pain(), tmp_path, dialect)
    assert not failed(cases, sql, dialect)
    expected = {case["early"]: (case["expected_decision"], case["may_refer"]) for case in cases}
    assert [expected[cell] for cell in ("121 H", "121,5", "≥121")] == [("rule in", "yes")] * 3
    assert [expected[cell] for cell in ("-99", "9499", "haemolysed")] == [("order", ""), ("order", ""), ("refer", "")]


def test_the_rules_use_inequalities_and_all_files_name_the_protocol_and_the_codes(tmp_path):
    protocol = chest_pain(never="age > 80")
    rules, cases, sql, _ = handed_over(protocol, tmp_path, actions={"rule in": "Admit"})
    parts = ("when", "condition", "action", "points", "go_to")
    lines = [" | ".join(filter(None, map(rule.get, parts))) for rule in rules]
    assert set(lines) >= {
        'reading | early = "-99" | read as blank',
        "reading | early >= 9000 and early <= 9999 | read as blank",
        "round 1 | early >= 52 | rule in",
        "step 1 | possibly(early >= 5 and early < 12) | add points | 1",
        "step 1 | sum(points) < 1 and age > 80 | go on | step 2",
        'last checks | reached("rule out") and possibly(late >= 30) | refer',
        "terms | possibly(…)",
    }
    assert all(rule["note"].endswith("Admit") for rule in rules if rule["action"] == "rule in")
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


@in_each_database
@pytest.mark.parametrize("shape", [(300, 1), (11, 2)])
def test_deep_protocols_stay_within_the_databases_limits(shape, dialect):
    protocol = forked(*shape)
    cells = {f"t{number}": np.random.default_rng(number).integers(2, 9, 50).tolist() for number in range(7)}
    assert queried(protocol, dialect, cells) == applied(protocol, read(protocol.measures, cells))


def test_a_deep_formula_stays_within_sqlites_limits_and_a_square_needs_no_maths_functions():
    formula = "abs(1 - if(x > 0, " * 25 + "x ^ 2" + ", 1))" * 25
    measures = (Measure(name="x"), Measure(name="deep", formula=formula, inputs=("x",)))
    protocol = Protocol("tree", measures, (Step("deep", Bands((11.0,)), ("rule out", "rule in", "refer")),))
    assert queried(protocol, "sqlite", {"x": [5, 6, None]}) == ["rule out", "rule in", "order"]
    assert "maths functions" not in protocol_sql(compile_table(protocol))


@pytest.mark.parametrize("seed", [*SEEDS[:3], *SEEDS[-2:]])
def test_the_form_for_sql_server_parses_and_nests_within_its_limit(seed):
    for protocol in (random_protocol(seed), *[forked(8, 2)] * (seed == 0)):
        (query,) = sqlglot.parse(protocol_sql(compile_table(protocol), "sqlserver"), "tsql")
        for case in query.find_all(sqlglot.exp.Case):
            depth = 0
            while case:
                case, depth = case.find_ancestor(sqlglot.exp.Case), depth + 1
            assert depth <= 10


def test_a_column_that_is_not_there_is_an_error_and_not_a_text():
    with pytest.raises(Exception, match="no such column"):
        queried(chest_pain(), "sqlite", {"early": [1], "late": [1]})


def test_a_file_that_cannot_be_written_says_why(tmp_path, monkeypatch):
    monkeypatch.setattr(write, "MOST_STEPS", 5)
    monkeypatch.setattr("engine.files.handover.sql.MOST_VALUES", 10)
    rules, cases, sql, notices = handed_over(forked(3, 2), tmp_path)
    assert [notice.file for notice in notices] == [CASES, SQL] and "step 7" in {rule["when"] for rule in rules}
    assert "too large" in cases[0]["note"] and "too large" in sql and "SELECT" not in sql
