"""`protocol.sql`: one SELECT, in SQLite's dialect, that decides as `apply` does by default."""

from collections.abc import Iterator
from itertools import chain

from engine.cohort.ranges import plausible
from engine.expressions.resolving import resolved
from engine.expressions.syntax import Name
from engine.files.handover.rules import Rule, opening_flags, step_rules
from engine.files.handover.sql_values import BLANKS, Values, case_sql, list_sql
from engine.model.protocol import Protocol, Route, Step
from engine.model.safeguards import Condition
from engine.model.tariff import Round
from engine.scoring.censored import telling_cuts

DEEPEST = 10  # CASE within CASE: more overflows the parser of SQLite before 3.46
MOST_VALUES = 1_900  # SQLite allows 2,000 columns

ABOUT = """Made by Triwise, for SQLite. It reads a table named patients, with a column for each test listed below.
The decision is rule out, refer, rule in, or order while a result that is needed is NULL or blank.
An unknown category, or other text than a number or a bound such as <5, is a result that cannot be had.
It sees one patient at a time, so it cannot tell when a whole column is in another unit.
Check it against test_cases.csv before use."""


def protocol_sql(protocol: Protocol) -> str | None:
    """None if the protocol is too large for SQLite."""
    query = _Query(protocol)
    decision = "\n".join(query.lines(query.opening(), 0))
    stages = query.values.stages
    if query.deepest > DEEPEST or sum(map(len, stages)) > MOST_VALUES:
        return None
    tables = [f"blanks(word) AS (VALUES {', '.join(list_sql([word]) for word in BLANKS)})"]
    for number, stage in enumerate(stages):
        columns = ",\n".join(f"      {sql} AS {alias}" for alias, sql in stage.items())
        # The OFFSET stops SQLite from working a value out anew wherever it is used.
        head, tail = (" *,", f"\n    FROM stage_{number} LIMIT 1 OFFSET 0") if number else ("", "")
        tables.append(f"stage_{number + 1} AS (\n    SELECT{head}\n{columns}{tail})")
    source = f" FROM stage_{len(stages)}" if stages else ""
    body = "  WITH {}\n  SELECT CASE\n{}\n  END{}".format(",\n  ".join(tables), decision, source)
    return f"{_header(protocol, query.values)}\nSELECT (\n{body}\n) AS decision, patients.*\nFROM patients;\n"


def comment(text: str) -> str:
    """On one line, and with no semicolon or quote, at which a tool that splits scripts might stumble."""
    return "-- " + " ".join(text.translate(str.maketrans(";'\"", ",’”")).split())


def _header(protocol: Protocol, values: Values) -> str:
    lines = [f"Protocol {protocol.identifier}", *ABOUT.splitlines()]
    if values.functions:
        lines.append(f"It needs a SQLite with these maths functions: {', '.join(sorted(values.functions))}.")
    for own in protocol.measures:
        if not own.formula:
            facts = (own.unit and f"in {own.unit}", own.code and f"laboratory code {own.code}")
            lines.append(", ".join(filter(None, (f"Test: {own.name}", *facts))))
    return "\n".join(map(comment, lines))


class _Query:
    def __init__(self, protocol: Protocol) -> None:
        self._protocol, self._guards = protocol, protocol.safeguards
        self._real = {measure.name: measure for measure in protocol.measures if not measure.formula}
        self.values, self.deepest = Values(protocol.measures, self._guards.no_result != "as_routed"), 0
        read = dict.fromkeys(protocol.measure(step.test) for step in protocol.steps)
        self._ends = {
            own.name: self.values.ends(own.name, resolved(own.formula, self._real) if own.formula else Name(own.name))
            for own in read
        }
        self._flagged = " OR ".join(map(self._truth, self._guards.never_rule_out_if))
        self._flagged = self._flagged and self.values.named("red flag", f"coalesce({self._flagged}, 0)")
        self._sizes = [1] * (len(protocol.steps) + 1)  # by step, how many steps follow from it
        for position in reversed(range(len(protocol.steps))):
            self._sizes[protocol.parents[position]] += self._sizes[position]

    def opening(self) -> list[tuple[str, str]]:
        """Each a condition and its decision. The first that is true holds."""
        guards, start = self._guards, self._protocol.start
        cases = [(f"NOT {self._truth(guards.only_if)}", "refer")] if guards.only_if else []
        for tests, flags in opening_flags(self._protocol):
            cases += [*((self._truth(flag), "rule in") for flag in flags), (self._pending(tests), "order")]
        if guards.no_result == "refer":
            cases += [(f"{self._truth(flag)} IS NULL", "refer") for flag in guards.red_flags]
        if self._flagged and start == "rule out":
            cases.append((self._flagged, guards.instead))
        return cases if isinstance(start, int) else [*cases, *self._ending("", start, -1)]

    def _ending(self, condition: str, verdict: Route, position: int) -> list[tuple[str, str]]:
        """Nobody is ruled out who has had an implausible result."""
        had = chain(*self._protocol.rounds_through[position]) if verdict == "rule out" else ()
        doubt = _either([found for test in had if (found := self._implausible(test))])
        instead = [(" AND ".join(filter(None, (condition, doubt))), self._guards.instead)] if doubt else []
        return [*instead, (condition, str(verdict))]

    def _implausible(self, test: str) -> str:
        if (limits := plausible(self._real[test])) is None:
            return ""
        result = self.values.results[test]
        too_fine = f" OR ({result} > 0 AND {result} < {limits.finest})" if limits.finest else ""
        return self.values.named(
            f"{test} implausible", f"{result} < {limits.least} OR {result} > {limits.most}{too_fine}"
        )

    def lines(self, first: list[tuple[str, str]], position: int, depth: int = 0) -> Iterator[str]:
        """The step with the most behind it continues this CASE, so that a deep protocol is not deeply nested."""
        self.deepest, indent = max(self.deepest, depth), "  " * (depth + 2)

        def decided(cases: list[tuple[str, str]]) -> Iterator[str]:
            return (f"{indent}WHEN {condition or '1'} THEN '{decision}'" for condition, decision in cases)

        yield from decided(first)
        while self._protocol.steps:
            step, rules = self._protocol.steps[position], step_rules(self._protocol, position)
            yield indent + comment(f"Step {position + 1}: {step.test}")
            yield from decided([(self._pending(tests), "order") for tests in self._protocol.rounds_at(position)])
            yield from decided(list(self._endings(position, rules)))
            onward = sorted({rule.route for rule in rules if isinstance(rule.route, int)}, key=self._sizes.__getitem__)
            if not onward:
                return
            for other in onward[:-1]:
                ways = (self._fits(position, rule) for rule in rules if rule.route == other)
                yield f"{indent}WHEN {' OR '.join(ways)} THEN CASE"
                yield from self.lines([], other, depth + 1)
                yield f"{indent}END"
            position = onward[-1]

    def _endings(self, position: int, rules: list[Rule]) -> Iterator[tuple[str, str]]:
        """Next steps come after the endings here, so an ending excepts those whom an earlier rule sends on."""
        for number, rule in enumerate(rules):
            if not isinstance(rule.route, int):
                holding = (own for own in rules[:number] if isinstance(own.route, int))
                unless = [f"NOT {self._guard(own)}" for own in holding if rule.branches[0] in own.branches]
                condition = " AND ".join(filter(None, (self._fits(position, rule), *unless)))
                yield from self._ending(condition, rule.route, position)

    def _fits(self, position: int, rule: Rule) -> str:
        """Empty if it fits everyone."""
        step, taken = self._protocol.steps[position], ""
        if len(rule.branches) < len(step.routes):
            taken = self._zones(position, rule.branches) if step.points else self._bands(step, rule.branches)
        return " AND ".join(filter(None, (taken, self._guard(rule))))

    def _guard(self, rule: Rule) -> str:
        lacking = [self._bands(step, (step.bands.count,)) for step in rule.lacking]
        return self._flagged if rule.flagged else _either(lacking)

    def _truth(self, condition: Condition) -> str:
        return self.values.ends("condition", resolved(condition.text, self._real))[0]

    def _pending(self, tests: Round) -> str:
        return " OR ".join(f"{self.values.cells[test]} IS NULL" for test in tests)

    def _bands(self, step: Step, chosen: tuple[int, ...]) -> str:
        (result, most), bands = self._ends[step.test], step.bands
        present = [band for band in chosen if band < bands.count]
        if bands.groups:
            levels = [level for band in present for level in bands.groups[band]]
            parts = [f"{result} IN {list_sql(levels)}"] if levels else []
        else:
            parts = _ranges((result, most), bands.cuts, bands.strict, present)
        if bands.count in chosen:
            grouped = [level for group in bands.groups for level in group]
            parts += dict.fromkeys((f"{result} IS NULL", f"{most} IS NULL"))
            for at in telling_cuts(step) if result != most else ():
                below, above = ("<=", ">") if at in bands.strict else ("<", ">=")
                parts.append(f"{result} {below} {bands.cuts[at]} AND {most} {above} {bands.cuts[at]}")
            if grouped and set(self._protocol.measure(step.test).levels) - set(grouped):
                parts.append(f"{result} NOT IN {list_sql(grouped)}")
        return _either(parts)

    def _zones(self, position: int, chosen: tuple[int, ...]) -> str:
        points, at = [], position
        while at >= 0:
            if (step := self._protocol.steps[at]).points:
                earning: dict[int, tuple[int, ...]] = {}
                for band, own in enumerate(step.points[:-1]):
                    earning[own] = (*earning.get(own, ()), band)
                cases = [f"WHEN {self._bands(step, bands)} THEN {own}" for own, bands in earning.items()]
                points.append(self.values.named(f"{step.test} points", case_sql(*cases, f"ELSE {step.points[-1]}")))
            at = self._protocol.parents[at]
        total = self.values.named(f"total at step {position + 1}", " + ".join(reversed(points)))
        return _either(_ranges((total, total), self._protocol.steps[position].totals, (), list(chosen)))


def _ranges(ends: tuple[str, str], cuts: tuple[float, ...], strict: tuple[int, ...], chosen: list[int]) -> list[str]:
    """Of the chosen bands, with neighbours joined. Both ends of a value must lie within one."""
    ranges, (least, most) = [], ends
    firsts, lasts = ([band for band in chosen if band + side not in chosen] for side in (-1, 1))
    for first, last in zip(firsts, lasts, strict=True):
        low = [f"{least} {'>' if first - 1 in strict else '>='} {cuts[first - 1]}"] if first else []
        high = [f"{most} {'<=' if last in strict else '<'} {cuts[last]}"] if last < len(cuts) else []
        known = [f"{end} IS NOT NULL" for end in dict.fromkeys(ends) if not any(end in own for own in low + high)]
        ranges.append(" AND ".join(low + high + known))
    return ranges


def _either(parts: list[str]) -> str:
    return f"({' OR '.join(parts)})" if len(parts) > 1 else "".join(parts)
