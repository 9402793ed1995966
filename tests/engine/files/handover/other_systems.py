"""The systems to which a protocol is handed over: two databases, and a laboratory that has only rules.csv."""

import csv
import io
import os
import sqlite3
import subprocess
from contextlib import closing

import numpy as np
import pytest

from engine.cohort.new_patients import read_new_patients
from engine.expressions.formula import Censored, ends_of, evaluate
from engine.expressions.syntax import Call, Name, _resolved, inputs_of, parse, resolved
from engine.model.table import Column, Measure, ReadOptions, Source

SERVER = os.environ.get("TRIWISE_TEST_POSTGRESQL")  # set by .ci/with-postgresql
needs_postgresql = pytest.mark.skipif(not SERVER, reason="needs .ci/with-postgresql")


def read(measures, columns):
    rows = enumerate(zip(*columns.values(), strict=True))
    csv.writer(text := io.StringIO()).writerows([["id", *columns], *([f"p{number}", *row] for number, row in rows)])
    return read_new_patients(Source("new.csv", text.getvalue().encode()), measures, ReadOptions(decimal_mark="."))


def _creation(columns, kinds):
    declared = ('"{}" {}'.format(name.replace('"', '""'), kinds.get(name, "TEXT")) for name in columns)
    return f"CREATE TEMPORARY TABLE patients ({', '.join(declared)})"


def in_sqlite(sql, columns, kinds=None):
    """Each patient's decision. Without `kinds`, a cell keeps its own type; with them, other columns hold text."""
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(_creation(columns, dict.fromkeys(columns, "") if kinds is None else kinds))
        rows = zip(*columns.values(), strict=True)
        database.executemany(f"INSERT INTO patients VALUES ({', '.join('?' * len(columns))})", rows)
        try:
            return [row[0] for row in database.execute(sql)]
        except sqlite3.OperationalError as error:
            if "no such function" in str(error) and "maths functions" in sql:
                pytest.skip("this SQLite has no maths functions")
            raise


def in_postgresql(sql, columns, kinds=None):
    """Each patient's decision, as psql gives it. Columns hold text unless `kinds` says otherwise."""

    def literal(cell):
        return "NULL" if cell is None else "'{}'".format(str(cell).replace("'", "''"))

    columns = {"position": range(len(next(iter(columns.values()))))} | columns  # as a table keeps no order
    rows = ", ".join(f"({', '.join(map(literal, row))})" for row in zip(*columns.values(), strict=True))
    script = f"{_creation(columns, kinds or {})}; INSERT INTO patients VALUES {rows};\n{sql}"
    command = ["psql", SERVER, "--no-psqlrc", "--quiet", "--csv", "--tuples-only", "--set=ON_ERROR_STOP=1"]
    done = subprocess.run(
        command, input=script.encode(), capture_output=True, env=os.environ | {"PGCLIENTENCODING": "UTF8"}
    )
    assert done.returncode == 0, done.stderr.decode()[:1000]
    found = csv.reader(io.StringIO(done.stdout.decode(), newline=""))
    return [row[0] for row in sorted(found, key=lambda row: int(row[1]))]


class Laboratory:
    """Follows rules.csv as the manual says to. Of Triwise it borrows the reading of a cell and of a formula."""

    def __init__(self, rules, cells, diagnoses):
        self._rules = rules
        reading = [rule for rule in self._rules if rule["when"] == "reading"]
        patients = read([_measure(name, [rule for rule in reading if rule["tests"] == name]) for name in cells], cells)
        self._patients, self._stated = patients, dict(patients.columns)
        self._bounded = patients.columns | patients.censored
        for rule in (rule for rule in reading if rule["action"] == "work out"):
            name, node = rule["tests"], resolved(rule["note"], self._stated)
            value = evaluate(node, self._stated)
            low, high = ends_of(node, self._bounded) or (value, value)
            lacking = 0 * (value + low + high)
            self._stated[name] = Censored(name=name, values=value, low=value, high=value)
            self._bounded[name] = Censored(name=name, values=value + lacking, low=low + lacking, high=high + lacking)
        self._totals = {name: np.zeros((2, len(patients))) for name in ("", *diagnoses)}  # the least and the most
        self._decisions = np.full(len(patients), "", dtype=object)

    def decisions(self):
        at, block = np.full(len(self._patients), "start", dtype=object), None
        for rule in (rule for rule in self._rules if rule["when"] not in ("reading", "terms")):
            if rule["when"] != block:
                block, before, earned = rule["when"], dict(self._totals), {}
            fits = at == block
            if rule["condition"] != "everyone":
                fits &= self._truth(parse(rule["condition"]), self._bounded) == 1
            if rule["action"] == "add points":
                points, whose = np.where(fits, int(rule["points"]), np.nan), rule["points_for"]
                least, most = earned.get(whose, (points, points))
                earned[whose] = np.fmin(least, points), np.fmax(most, points)
                self._totals[whose] = before[whose] + np.nan_to_num(earned[whose])
            elif rule["action"] == "go on":
                at[fits] = rule["go_to"]
            else:
                self._decisions[fits], at[fits] = rule["action"], "last checks" * (block != "last checks")
        return self._decisions.tolist()

    def _truth(self, node, columns):
        """1 for true, 0 for false and a half for unknown."""
        match node:
            case Call("and" | "or" as word, parts):
                return (np.min if word == "and" else np.max)([self._truth(part, columns) for part in parts], axis=0)
            case Call("not", (part,)):
                return 1 - self._truth(part, columns)
            case Call("unknown", (part,)):
                return self._truth(part, columns) == 0.5
            case Call("stated", (part,)):
                return self._truth(part, self._stated) == 1
            case Call("possibly", (part,)):
                return (self._truth(part, columns) > 0) & ~np.isnan(columns[inputs_of(part)[0]].values)
            case Call("pending", (Name(test),)):
                return self._patients.blank[test]
            case Call("unreadable", (Name(test),)):
                return self._patients.unseen[test]
            case Call("no_result", (Call("sum"),)):
                return np.zeros(len(self._patients))
            case Call("no_result", (Name(test),)):
                return np.isnan(columns[test].values)
            case Call("fraction", (Name(test),)):
                low, high = ends_of(Name(test), columns) or [columns[test].values] * 2
                return (low == high) & (np.abs(low - np.round(low)) > 1e-6)
            case Call("reached", (verdict,)):
                return self._decisions == verdict.value
            case Call(sign, (Call("sum"), cut)):
                least, most = self._totals[""]
                total = Censored(name="sum", values=least, low=least, high=most)
                node, columns = Call(sign, (Name("sum"), cut)), {"sum": total}
            case Call(sign, (Call("lead", named), cut)):
                leaders = {name.value for name in named}
                sides = (leaders, self._totals.keys() - leaders - {""})
                lead = np.subtract(*(np.max([self._totals[name][0] for name in side], axis=0) for side in sides))
                node, columns = Call(sign, (Name("lead"), cut)), {"lead": Column(name="lead", values=lead)}
        node = _resolved(node, columns)
        return np.nan_to_num((ends_of(node, columns) or [evaluate(node, columns)])[0], nan=0.5)


def _measure(name, rules):
    """A real test, from its rows under `reading`."""

    def named(rule):
        node = parse(rule["condition"])
        return [part.arguments[1].value for part in (node.arguments if node.function in ("and", "or") else [node])]

    codes = tuple(" thru ".join(map(str, named(rule))) for rule in rules if rule["action"] == "read as blank")
    replacements = tuple((named(rule)[0], rule["note"]) for rule in rules if rule["action"] == "read as")
    how = {"name": name, "missing_codes": codes, "replacements": replacements}
    if rules[-1]["action"] == "read a category":
        return Measure(**how, kind="category", levels=tuple(named(rules[-1])), ordered="order" in rules[-1]["note"])
    return Measure(**how, usual=None if "only to 0" in rules[-1]["note"] else (-1.0, 1.0))
