"""`protocol.sql`: the decision table as one SELECT of plain CASE logic, which decides as `apply` does or refers.

The T-SQL is only parsed, and the nesting of its CASEs counted. That leaves unchecked how SQL Server turns a cell into
text, how it rounds, and whether it finds the query too complex.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

from engine.files.handover.rules import Cutoffs, Inequality, band_ranges, chosen_levels, stage_name
from engine.files.handover.sql_values import DIALECTS, NO_RESULT, Cell, Formulas, Values, any_sql, case_sql, number_sql
from engine.model.protocol import Bands
from engine.model.study import SqlDialect
from engine.scoring import decision_table as checks
from engine.scoring.decision_table import AddPoints, Check, Decide, DecisionTable, GoTo, Row
from engine.scoring.routing import HAIR

DEEPEST = 4  # CASE within CASE, beyond which a branch gets a name; SQL Server allows ten, and SQLite's parser no more
MOST_VALUES = 1_600  # at one time; PostgreSQL allows 1,664 columns, and SQLite 2,000
TRUTHS = {"true": "= 1", "false": "= 0", "unknown": "IS NULL"}

ABOUT = """It reads a table named patients, with a column of text or of numbers for each test listed below.
The decision is {verdicts}, or order while a result that is needed is NULL, blank or a missing code.
It reads plain numbers, bounds such as <5, and known categories. Plain words are a result that cannot be had.
Any other cell, such as 900 H or 900,5, is unread, and the patient is referred as soon as a rule needs it.
It sees one patient at a time, so it cannot tell when a whole column is in another unit.
The stages are named as in rules.csv. Check it against test_cases.csv before use."""


def protocol_sql(table: DecisionTable, dialect: SqlDialect = "sqlite") -> str | None:
    """The query for this database; None if it would need more columns than a database allows."""
    query = _Query(table, Values(DIALECTS[dialect]))
    stages = query.values.stages_for(decision := query.decision())
    if any(len(carried) + len(new) > MOST_VALUES for carried, new in stages):
        return None
    if query.values.dialect.has_apply:
        tables = (f"({_select([], new)}) AS stage_{number}" for number, (_, new) in enumerate(stages, 1))
        body = "  SELECT {}\n  FROM {}".format(decision, "\n  CROSS APPLY ".join(tables))
    else:  # the OFFSET stops the database from working a value out anew wherever it is used
        sources = ["", *(f" FROM stage_{number}" for number in range(1, len(stages) + 1))]
        tables = (
            f"stage_{at + 1} AS ({_select(*stage)}\n   {sources[at]} LIMIT 1 OFFSET 0)"
            for at, stage in enumerate(stages)
        )
        body = "  WITH {}\n  SELECT {}\n {}".format(",\n  ".join(tables), decision, sources[-1])
    lines = [f"Protocol {table.protocol.identifier}", f"Made by Triwise, for {query.values.dialect.title}."]
    lines += (line.format(verdicts=", ".join(table.protocol.differential.verdicts)) for line in ABOUT.splitlines())
    if query.values.dialect.needs_maths and re.search(r"\b(SQRT|LN|EXP)\(", body):
        lines.append("It needs a SQLite that was built with its maths functions.")
    for measure in table.protocol.measures:
        facts = (measure.unit and f"in {measure.unit}", measure.code and f"laboratory code {measure.code}")
        lines += [] if measure.formula else [", ".join(filter(None, (f"Test: {measure.name}", *facts)))]
    return "{}\nSELECT (\n{}\n) AS decision, patients.*\nFROM patients;\n".format("\n".join(map(comment, lines)), body)


def _select(carried: Sequence[str], new: Mapping[str, str]) -> str:
    columns = (", ".join(carried), *(f"{sql} AS {name}" for name, sql in new.items()))
    return "SELECT\n      " + ",\n      ".join(filter(None, columns))


def comment(text: str) -> str:
    """The text as an SQL comment on one line.

    It has no semicolon or quote, at which a tool that splits scripts might stumble.
    """
    return "-- " + " ".join(text.translate(str.maketrans(";'\"", ",’”")).split())


Earned = list[tuple[AddPoints, str]]  # the rows of a stage that add points, each with its condition
Points = tuple[tuple[int, str, str], ...]  # for each stage and column: the column, and the least and the most points


@dataclass(frozen=True)
class _Path:
    """What is settled for the patients who have come so far."""

    points: Points = ()  # of the earlier stages
    cleared: frozenset[tuple[str, ...]] = frozenset()  # doubts, each with its premises, for which others were referred


def _all_sql(conditions: Sequence[str]) -> str:
    return " AND ".join(conditions) or "1 = 1"


class _Query:
    def __init__(self, table: DecisionTable, values: Values) -> None:
        self._table, self.values = table, values
        self._cutoffs = cutoffs = Cutoffs(table)
        self._cells = {
            name: Cell(values, replace(measure, decimals=cutoffs.decimals(name)), cutoffs.of_test[name])
            for name, measure in cutoffs.real.items()
        }
        self._written, self._verdict = cache(self._write), ""
        self._sizes = [1] * (len(table.stages) + 1)  # by stage, how many stages follow from it
        for position, stage in reversed(list(enumerate(table.stages))):
            self._sizes[stage.parent] += self._sizes[position]

    def decision(self) -> str:
        self._verdict = self.values.named(self._case(0, _Path(), 0), "first", "decision")
        cases = [f"\n    WHEN {when} THEN {then}" for when, then in self._ways(self._table.vetoes, _Path())[0]]
        return f"CASE{''.join(cases)}\n    ELSE {self._verdict} END" if cases else self._verdict

    def _case(self, position: int, path: _Path, depth: int) -> str:
        """The stage with the most behind it continues this CASE, so that a deep protocol is not deeply nested."""
        if depth > DEEPEST:
            return self.values.named(self._case(position, path, 0), "onward", "decision")
        lines, indent = [], "\n" + "  " * (depth + 4)
        while True:
            lines.append(comment(stage_name(self._table, position)))
            endings, onward, path = self._ways(self._table.stages[position].rows, path)
            lines += (f"WHEN {when} THEN {then}" for when, then in endings)
            if not onward:
                return f"CASE{indent}{indent.join(lines)} END"
            *others, position = sorted(onward, key=self._sizes.__getitem__)
            lines += (f"WHEN {any_sql(onward[other])} THEN {self._case(other, path, depth + 1)}" for other in others)

    def _ways(self, rows: Sequence[Row], path: _Path) -> tuple[list[tuple[str, str]], dict[int, list[str]], _Path]:
        """The rows' endings, each with its condition; the conditions of each next stage; and the path beyond them.

        Endings come first in the query, so each condition excepts those whom an earlier row sends elsewhere.
        """
        endings, cleared = [], set(path.cleared)
        sent: list[tuple[GoTo, str]] = []
        onward: dict[int, list[str]] = defaultdict(list)
        earned: Earned = []
        for row in rows:
            written = [self._check(check, path, earned) for check in row.when]
            premises = tuple(sql for sql, doubts in written if not doubts)
            doubts = dict.fromkeys(doubt for _, doubts in written for doubt in doubts)
            if new := [doubt for doubt in doubts if not {(doubt,), (doubt, *premises)} & cleared]:
                endings.append((_all_sql([*premises, any_sql(new)]), "'refer'"))
                cleared.update((doubt, *premises) for doubt in new)
            fits = [sql for sql, _ in written]
            unless = [f"CASE WHEN {sql} THEN 1 END IS NULL" for effect, sql in sent if effect != row.then]
            if isinstance(row.then, AddPoints):
                earned.append((row.then, _all_sql(fits)))
            elif isinstance(row.then, GoTo):
                onward[row.then.stage].append(_all_sql(fits + unless))
                sent.append((row.then, _all_sql(fits)))
            else:
                decision = row.then.verdict if isinstance(row.then, Decide) else "order"
                endings.append((_all_sql(fits + unless), self.values.text(decision)))
        return endings, onward, replace(path, points=self._points(path, earned), cleared=frozenset(cleared))

    def _points(self, path: _Path, earned: Earned) -> Points:
        points = path.points
        for column in sorted({effect.column for effect, _ in earned}):
            ways = sorted((effect.points, when) for effect, when in earned if effect.column == column)
            cases = [f"WHEN {when} THEN {gain}" for gain, when in ways]
            least = self.values.named(case_sql(*cases, "ELSE 0"), "least", "points")
            points += ((column, least, self.values.named(case_sql(*reversed(cases), "ELSE 0"), "most", "points")),)
        return points

    def _total(self, points: Points, column: int, end: str = "least") -> str:
        """The name of a column's least or most total, which tells of its diagnosis if each has one."""
        protocol = self._table.protocol
        terms = [least if end == "least" else most for at, least, most in points if at == column]
        subject = protocol.differential.diagnoses[column] if protocol.has_columns else end
        return self.values.named(f"CAST({' + '.join(terms) or 0} AS FLOAT)", subject, "total")

    def _check(self, check: Check, path: _Path, earned: Earned) -> tuple[str, tuple[str, ...]]:
        """Its condition, which is false or NULL where it does not hold, and the doubts about what it reads."""
        if isinstance(check, checks.Total):
            least, most = (self._total(self._points(path, earned), 0, end) for end in ("least", "most"))
            return _within(least, most, band_ranges(Bands(check.cuts), check.chosen)), ()
        if isinstance(check, checks.Leads):
            points, count = self._points(path, earned), len(self._table.protocol.differential.diagnoses)
            leaders = [self._total(points, column) for column in check.columns]
            rivals = dict.fromkeys(self._total(points, at) for at in range(count) if at not in check.columns)
            ahead = ([f"{leader} - {rival} >= {check.by}" for rival in rivals] for leader in leaders)
            return any_sql([*map(_all_sql, ahead)]), ()
        if isinstance(check, checks.AnyOf):
            written = [self._check(other, path, earned) for other in check.checks]
            return any_sql([sql for sql, _ in written]), tuple(doubt for _, doubts in written for doubt in doubts)
        return self._written(check)

    def _write(self, check: Check) -> tuple[str, tuple[str, ...]]:
        inputs = (name for test in checks.tests_read(check) for name in self._cutoffs.measures[test].obtains)
        self.values.doubts = [f"{self._cells[name].state} = 'unread'" for name in inputs]
        return self._condition(check), tuple(self.values.doubts)

    def _condition(self, check: Check) -> str:
        values, cells = self.values, self._cells
        match check:
            case checks.Pending(tests):
                return any_sql([f"{cells[test].state} = 'blank'" for test in tests])
            case checks.Unreadable(test):
                return f"{cells[test].state} = '{NO_RESULT}'"
            case checks.Reached(verdict):
                return f"{self._verdict} = {values.text(verdict)}"
            case checks.Fractional(test):
                state, result = cells[test].state, cells[test].result
                return f"{state} = 'exact' AND ABS({result} - {values.dialect.whole.format(result)}) > {HAIR}"
            case checks.Judged(condition, truths):
                formulas = Formulas(values, cells, with_bounds=True)
                truth = formulas.number(formulas.of(self._cutoffs.node(condition.text))[0])
                return any_sql([f"{values.named(truth, condition.text, 'met')} {TRUTHS[state]}" for state in truths])
            case checks.InBands(test, bands, chosen) if bands.groups:
                return values.among(cells[test].result, chosen_levels(bands, chosen))
            case checks.InBands(test, bands, chosen, bound):
                least, most = self._ends(test, with_bounds=bound != "stated")
                return _within(*((most, least) if bound == "some" else (least, most)), band_ranges(bands, chosen))
            case checks.Unusable(test, bands) if bands.groups:
                grouped = values.among(cells[test].result, chosen_levels(bands, range(bands.count)))
                return f"({cells[test].result} IS NULL OR NOT {grouped})"
            case checks.Unusable(test, bands):
                least, most = self._ends(test, with_bounds=True)
                return any_sql([f"{least} IS NULL", *_across(least, most, bands)])
        raise NotImplementedError(check)

    def _ends(self, test: str, with_bounds: bool) -> tuple[str, str]:
        """The least and the most that a test's result can be. Both are NULL if it has none."""
        if cell := self._cells.get(test):
            return (cell.least, cell.most) if with_bounds else (cell.result, cell.result)
        node = self._cutoffs.node(self._cutoffs.measures[test].formula)
        formulas = Formulas(self.values, self._cells, with_bounds)
        low, high = formulas.of(node)
        if low is high:
            return (exact := self.values.named(formulas.rounded(low), test, "result")), exact
        ends = formulas.rounded(low), formulas.rounded(high)
        known = _all_sql([f"{value} IS NOT NULL" for value in (self._ends(test, with_bounds=False)[0], *ends)])
        least, most = (f"CASE WHEN {known} THEN {end} END" for end in ends)
        return self.values.named(least, test, "least"), self.values.named(most, test, "most")


def _within(above: str, below: str, ranges: Sequence[Sequence[Inequality]]) -> str:
    """Whether, in one of the ranges, the first value passes its lower end and the second its upper end."""
    sides = (
        [f"{above if sign[0] == '>' else below} {sign} {number_sql(cut)}" for sign, cut in ends] for ends in ranges
    )
    return any_sql([" AND ".join(conditions) or f"{above} IS NOT NULL" for conditions in sides])


def _across(least: str, most: str, bands: Bands) -> Iterator[str]:
    for band in range(len(bands.cuts)):
        below, above = band_ranges(bands, range(band + 1)), band_ranges(bands, range(band + 1, bands.count))
        yield f"{_within(least, least, below)} AND {_within(most, most, above)}"
