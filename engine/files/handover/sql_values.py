"""The values that `protocol.sql` works out for a patient before it decides: results, formulas and conditions."""

import math
from collections.abc import Iterable

from engine.expressions.evaluation import DIGITS
from engine.expressions.spans import FAR, Spans, stops_at_zero
from engine.expressions.syntax import COMPARISONS, Call, Name, Node, Number, OneOf
from engine.files.csv_text import inert
from engine.model.table import BESIDE_ZERO, Measure
from engine.reading.values.cells import MISSING, parse_cell

BLANKS = sorted({*MISSING, "-"})
MATHS = {"sqrt": "sqrt", "log": "ln", "exp": "exp", "^": "pow"}  # which some builds of SQLite lack
DEEPEST = 5  # brackets within one value; before 3.46, SQLite's parser has room for few


def name_sql(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def text_sql(text: str) -> str:
    return "'{}'".format(text.replace("'", "''"))


def list_sql(texts: Iterable[str]) -> str:
    return f"({', '.join(map(text_sql, texts))})"


def case_sql(*cases: str) -> str:
    return "CASE" + "".join(f"\n        {case}" for case in cases) + " END"


class Values:
    """Named values in stages, each of which reads only those of earlier stages."""

    def __init__(self, measures: Iterable[Measure], with_spans: bool) -> None:
        self.stages: list[dict[str, str]] = []
        self.functions: set[str] = set()  # of MATHS
        self._stage_of: dict[str, int] = {}
        self._named: dict[str, str] = {}
        self._taken: set[str] = set()
        real = [measure for measure in measures if not measure.formula]
        self.cells = {own.name: self.named(f"{own.name} cell", _cell(own), stage=0) for own in real}  # NULL is pending
        self.results = {own.name: self.named(own.name, _result(own, self.cells[own.name])) for own in real}
        self.spanned = {own.name: own for own in real if with_spans and own.kind == "number"}

    def ends(self, name: str, node: Node) -> tuple[str, str]:
        """The least and the greatest that a value can be, which differ where a result is only a bound."""
        low, high = _Ends(self).of(node)
        if low is high:
            return (exact := self.rounded(low) if isinstance(low, Name) else self.named(name, self.rounded(low))), exact
        if isinstance(node, Name):
            return self.of(low), self.of(high)
        return self.named(f"{name} least", self.rounded(low)), self.named(f"{name} most", self.rounded(high))

    def as_node(self, name: str, sql: str) -> Name:
        """A value that a tree can read as it reads a column."""
        alias = self.named(name, sql) if name else self._part(sql)
        self.results[f"\0{alias}"] = alias  # no test has such a name
        return Name(f"\0{alias}")

    def named(self, name: str, sql: str, stage: int | None = None) -> str:
        """How later stages refer to this value."""
        if sql not in self._named:
            while name.lower() in self._taken:
                name += "'"
            self._taken.add(name.lower())
            if stage is None:
                stage = 1 + max((at for earlier, at in self._stage_of.items() if earlier in sql), default=0)
            self.stages += [{} for _ in range(len(self.stages), stage + 1)]
            self._named[sql] = alias = name_sql(name)
            self.stages[stage][alias], self._stage_of[alias] = sql, stage
        return self._named[sql]

    def rounded(self, node: Node, depth: int = 0) -> str:
        """As `evaluate` rounds. Adding the value times 0 keeps NULL, which printf would turn into 0."""
        if not isinstance(node, Call) or node.function in ("and", "or", "not", *COMPARISONS):
            return self.of(node, depth)
        value = self._part(self.of(node))
        return self._part(f"CAST(printf('%.{DIGITS - 1}e', {value}) AS REAL) + 0 * {value}")

    def of(self, node: Node, depth: int = 0) -> str:
        match node:
            case Number(value):
                return repr(float(value)) if math.isfinite(value) else "NULL"
            case Name(column):
                return self.results[column]
            case OneOf(column, levels):
                result = self.results[column]
                return f"({result} IN {list_sql(levels)})" if levels else f"({result} <> {result})"
            case Call() if depth < DEEPEST:
                return self._call(node, depth + 1)
        return self._part(self.of(node))

    def _call(self, call: Call, depth: int) -> str:
        function = call.function
        if function in COMPARISONS:
            return "({})".format(f" {function} ".join(self.rounded(side, depth) for side in call.arguments))
        if function == "^" and isinstance(power := call.arguments[1], Number) and power.value in (2, 3, 4):
            base = call.arguments[0]
            factor = self.of(base) if isinstance(base, Name | Number) else self._part(self.of(base))
            return f"({' * '.join([factor] * int(power.value))})"
        parts = [self.of(argument, depth) for argument in call.arguments]
        if function in MATHS:
            self.functions.add(MATHS[function])
            value = self._part(f"{MATHS[function]}({', '.join(parts)})")
            return f"({value} + 0 * {value})"  # which turns an infinity into NULL
        if function == "if":
            return "(CASE {} WHEN 1 THEN {} WHEN 0 THEN {} END)".format(*parts)
        if function in ("abs", "min", "max"):
            return f"{function}({', '.join(parts)})"
        if len(parts) == 1:
            return f"({function.upper()} {parts[0]})" if function in ("-", "not") else parts[0]
        return "({})".format((" * 1.0 / " if function == "/" else f" {function.upper()} ").join(parts))

    def _part(self, sql: str) -> str:
        return self.named(f"part {sum(name.startswith('part ') for name in self._taken) + 1}", sql)


class _Ends(Spans[Node]):
    def __init__(self, values: Values) -> None:
        self._values = values

    def leaf(self, node: Node) -> tuple[Node, Node]:
        values = self._values
        if not isinstance(node, Name) or not (own := values.spanned.get(node.column)):
            return node, node
        cell, result = values.cells[own.name], values.results[own.name]
        bottom = f"CASE WHEN {result} >= 0 THEN 0 ELSE {-FAR} END" if stops_at_zero(own) else -FAR
        low, high = (
            f"CASE WHEN {cell} GLOB '{sign}*' AND {result} NOT NULL THEN {end} ELSE {result} END"
            for sign, end in (("<", bottom), (">", FAR))
        )
        return values.as_node(f"{own.name} least", low), values.as_node(f"{own.name} most", high)

    def call(self, function: str, *arguments: Node) -> Node:
        return Call(function, arguments)

    def kept(self, value: Node) -> Node:
        return self._values.as_node("", self._values.of(value)) if isinstance(value, Call) else value


def _is(cell: str, text: str, any_case: bool = True) -> str:
    """Whether a cell says this, as a number or as text."""
    token = parse_cell(text)
    if token.kind == "number" and not (token.bound or token.unit or text.startswith("+") or "," in text):
        return f"{cell} = CAST({token.value()!r} AS REAL)"
    case = " COLLATE NOCASE" * any_case
    if inert(text) != text:  # as test_cases.csv has to spell it
        return f"trim({cell}){case} IN ({text_sql(text)}, {text_sql(inert(text))})"
    return f"trim({cell}) = {text_sql(text)}{case}"


def _any_case(measure: Measure) -> bool:
    return len({level.casefold() for level in measure.levels}) == len(measure.levels)


def _cell(measure: Measure) -> str:
    cell, any_case = f"patients.{name_sql(measure.name)}", _any_case(measure)
    like_blanks = [level for level in measure.levels if level.lower() in BLANKS]
    cases = [f"WHEN {_is(cell, code, any_case)} THEN NULL" for code in measure.missing_codes]
    for old, new in measure.replacements:
        is_blank = new.lower() in BLANKS and new not in like_blanks
        cases.append(f"WHEN {_is(cell, old, any_case)} THEN {'NULL' if is_blank else text_sql(new)}")
    cases += [f"WHEN trim({cell}) IN {list_sql(like_blanks)} THEN {cell}"] if like_blanks else []
    return case_sql(*cases, f"WHEN lower(trim({cell})) NOT IN blanks THEN {cell}")


def _result(measure: Measure, cell: str) -> str:
    """NULL also for a result that cannot be had: a word among numbers, or an unknown category."""
    if measure.kind != "number":
        cases = [f"WHEN {_is(cell, level, _any_case(measure))} THEN {text_sql(level)}" for level in measure.levels]
        return case_sql(*cases) if cases else f"nullif({cell}, {cell})"
    digits = f"ltrim({cell}, '<=> ')"
    bound = f"CAST({digits} AS REAL)"
    side = f"(({cell} GLOB '>[^=]*') - ({cell} GLOB '<[^=]*'))"
    return case_sql(
        f"WHEN {cell} = CAST({cell} AS REAL) THEN CAST({cell} AS REAL)",
        f"WHEN {digits} = {bound} THEN {bound}\n          + {side} * max(1e-9 * abs({bound}), {BESIDE_ZERO})",
    )
