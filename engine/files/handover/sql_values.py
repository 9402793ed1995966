"""The values that `protocol.sql` works out for a patient before it decides: results, formulas and conditions.

No cell may make the query fail, and no database promises the order in which it works out a condition. So a text is
cast only once it is known to be a number, and an operation gets NULL in place of an argument that it would refuse.
"""

import math
import re
import string
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from engine.expressions.formula import DIGITS, FAR, Spans, called, significant, stops_at_zero
from engine.expressions.syntax import COMPARISONS, Name, Node, Number, OneOf
from engine.files.csv_text import inert
from engine.model.study import SqlDialect
from engine.model.table import BESIDE_ZERO, Measure
from engine.reading.values.cells import MISSING, parse_cell
from engine.reading.values.parsed import code_ranges, keeps_case, label_key, new_replacements

NO_RESULT = "no result"  # a cell that is known to be neither a number nor a category, and is not pending
CLOSE_DIGITS = 11  # `apply` may take a longer number for a cut-off with which it agrees to so many digits
LARGEST = 1e150  # of a factor or a divisor, so that no product overflows or vanishes
LONGEST = 100  # characters of a part of a formula, beyond which it gets a name; SQLite's parser has little room
# Patterns, as for LIKE, that no plain number fits. What is left lies between 1e-139 and 1e139, or is zero.
NOT_A_NUMBER = (
    *("%[^-+.0-9e]%", "%[^0-9]", "[+e]%", "%[^e][-+]%", "%.%.%", "%[^0-9]e%", "%e%[.e]%"),
    *("%e%[1-9][0-9][0-9]", "%e%[0-9][0-9][0-9][0-9]"),
)
LIKE_THOUSANDS = tuple(f"[1-9]{'[0-9]' * more}.[0-9][0-9][0-9]" for more in range(3))
_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """How one database spells what differs. Each `{0}` stands for a value."""

    title: str
    as_text: str  # with all the digits of a number, and compared letter by letter
    holds_text: str  # whether the column's type is no number's
    matches: str
    rounded: str  # to one digit before the point and `places` after it
    wildcard: str = "%"
    quotes: tuple[str, str] = ('"', '"')  # round a column's name
    national: str = ""  # before a text that need not be in ASCII
    character: str = "CHAR"
    length: str = "LENGTH"
    substring: str = "SUBSTR"
    logarithm: str = "LN"
    whole: str = "ROUND({0})"
    has_apply: bool = False  # stages are joined by CROSS APPLY, as a subquery cannot begin with WITH
    needs_maths: bool = False  # some builds lack SQRT, LN, EXP and POWER


DIALECTS: dict[SqlDialect, Dialect] = {
    "sqlite": Dialect(
        title="SQLite",
        as_text="CASE typeof({0}) WHEN 'real' THEN quote({0}) ELSE CAST({0} AS TEXT) END",
        holds_text="typeof({0}) <> 'real'",
        matches="GLOB",
        rounded="CAST(printf('%.{places}e', {0}) AS FLOAT) + 0 * {0}",  # the sum keeps NULL, which printf makes 0
        wildcard="*",
        needs_maths=True,
    ),
    "postgresql": Dialect(
        title="PostgreSQL 12 or later",
        as_text='CAST({0} AS TEXT) COLLATE "C"',
        holds_text="CAST(pg_typeof({0}) AS TEXT) NOT IN ('numeric', 'real', 'double precision')",
        matches="SIMILAR TO",
        rounded="CAST(to_char({0}, '9.{nines}EEEE') AS FLOAT)",
        character="CHR",
    ),
    "sqlserver": Dialect(
        title="SQL Server 2016 or later",
        # A cast keeps six digits of a FLOAT, and style 3 gives a four-byte REAL's 0.7 as 0.69999998807907104.
        as_text=(
            "CASE WHEN TRY_CAST(CAST({0} AS NVARCHAR(4000)) AS REAL)"
            " = TRY_CAST(CONVERT(NVARCHAR(4000), {0}, 3) AS FLOAT) THEN CAST({0} AS NVARCHAR(4000))"
            " ELSE CONVERT(NVARCHAR(4000), {0}, 3) END COLLATE Latin1_General_100_BIN2"
        ),
        holds_text="CAST(ISNULL(NULLIF({0}, {0}), '00') AS NVARCHAR(50)) = '00'",  # a number's type drops a zero
        matches="LIKE",
        rounded="CAST(FORMAT({0}, 'E{places}', 'en-US') AS FLOAT)",
        quotes=("[", "]"),
        national="N",
        length="LEN",
        substring="SUBSTRING",
        logarithm="LOG",
        whole="ROUND({0}, 0)",
        has_apply=True,
    ),
}


def case_sql(*cases: str) -> str:
    """A CASE expression of these clauses, one to a line."""
    return "CASE" + "".join(f"\n        {case}" for case in cases) + " END"


def any_sql(conditions: Sequence[str]) -> str:
    """The conditions joined by OR, in brackets by the hundred, as SQLite refuses a chain of a thousand."""
    if len(conditions) > 100:
        return any_sql([any_sql(conditions[at : at + 100]) for at in range(0, len(conditions), 100)])
    return f"({' OR '.join(conditions)})" if len(conditions) > 1 else "".join(conditions) or "1 = 0"


def number_sql(value: float) -> str:
    """A number as a literal, or a typed NULL if it is not finite."""
    return repr(float(value)) if math.isfinite(value) else "CAST(NULL AS FLOAT)"


class Values:
    """Named values in stages, each of which reads only those of earlier stages."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self.doubts: list[str] = []  # conditions under which a value asked for may differ from the one in `apply`
        self._stage_of: dict[str, int] = {}
        self._names: dict[str, str] = {}

    def named(self, sql: str, subject: str, role: str) -> str:
        """The name by which later stages read this value. It is plain ASCII, whatever the subject is called."""
        if sql not in self._names:
            name = "_".join([*re.findall(r"[a-z]\w*", subject.lower()[:30], re.ASCII), role])
            name += f"_{len(self._names)}" * (name == role or name in self._stage_of)
            stage = 1 + max((self._stage_of[other] for other in self._read_by(sql)), default=-1)
            self._names[sql], self._stage_of[name] = name, stage
        return self._names[sql]

    def _read_by(self, sql: str) -> set[str]:
        """The values that this reads. A user's text is in quotes, and may look like the name of one."""
        return set(re.findall(r"""'[^']*'|"[^"]*"|\[(?:[^]]|]])*]|\w+""", sql)) & self._stage_of.keys()

    def stages_for(self, sql: str) -> list[tuple[list[str], dict[str, str]]]:
        """The stages that this needs: for each, the earlier values that it passes on, and its new ones by name."""
        needed, stages = self._read_by(sql), []
        for stage in reversed(range(1 + max(self._stage_of[name] for name in needed))):
            new = {
                name: value for value, name in self._names.items() if name in needed and self._stage_of[name] == stage
            }
            stages.append((carried := sorted(needed - new.keys()), new))
            needed = set(carried).union(*map(self._read_by, new.values()))
        return [stage for stage in reversed(stages) if stage[1]]

    def text(self, text: str) -> str:
        return self.dialect.national * (not text.isascii()) + "'{}'".format(text.replace("'", "''"))

    def among(self, value: str, texts: Iterable[str]) -> str:
        listed = ", ".join(map(self.text, dict.fromkeys(texts)))
        return f"{value} IN ({listed})" if listed else f"{value} <> {value}"

    def matching(self, text: str, patterns: Iterable[str]) -> str:
        dialect = self.dialect
        return any_sql([f"{text} {dialect.matches} '{pattern.replace('%', dialect.wildcard)}'" for pattern in patterns])

    def rounded(self, value: str, digits: int = DIGITS) -> str:
        return self.dialect.rounded.format(value, places=digits - 1, nines="9" * (digits - 1))


class Cell:
    """How a real test's cell is read.

    Its `state` is `blank`, `no result`, `exact`, the sign of a bound, or `unread` where only `apply` can tell. The
    `result` is NULL in the first two and the last. It lies between `least` and `most`, which differ for a bound.
    """

    def __init__(self, values: Values, measure: Measure, cuts: Sequence[float]) -> None:
        self._values, self._measure, dialect = values, measure, values.dialect
        opening, closing = dialect.quotes
        self._column = f"patients.{opening}{measure.name.replace(closing, closing * 2)}{closing}"
        text = self._named(f"COALESCE({dialect.as_text.format(self._column)}, '')", "cell")
        for space in (*(f"{dialect.character}({code})" for code in (9, 10, 13)), "'  '", "'  '"):
            text = f"REPLACE({text}, {space}, ' ')"
        self._text = self._named(f"LTRIM(RTRIM({text}))", "text")
        self._coded = self._missing_codes()
        replacements = new_replacements(measure)[::-1]
        if changes := [f"WHEN {self._says(old)} THEN {values.text(new)}" for old, new in replacements]:
            self._text = self._named(case_sql(*changes, f"ELSE {self._text}"), "replaced")
        if measure.kind == "number":
            self._read_number(cuts)
        else:
            self._read_category()

    def _named(self, sql: str, role: str) -> str:
        return self._values.named(sql, self._measure.name, role)

    def _sign(self) -> str:
        cases = (f"WHEN {self._text} LIKE '{sign}%' THEN '{sign}'" for sign in ("<=", ">=", "<", ">"))
        return self._named(case_sql(*cases, "ELSE ''"), "sign")

    def _number(self) -> str:
        """The plain number after any sign. As text, 1.200 is none, unless the test has as many decimals."""
        values, dialect = self._values, self._values.dialect
        rest = f"{dialect.substring}({self._text}, {dialect.length}({self._sign()}) + 1, 4000)"
        digits = self._named(f"LOWER(LTRIM({rest}))", "digits")
        unfit = [f"{dialect.length}({digits}) NOT BETWEEN 1 AND 40", values.matching(digits, NOT_A_NUMBER)]
        if self._measure.decimals < 3:
            like_thousands = values.matching(f"REPLACE({digits}, '-', '')", LIKE_THOUSANDS)
            unfit.append(f"{dialect.holds_text.format(self._column)} AND {like_thousands}")
        plain = case_sql(*(f"WHEN {fault} THEN NULL" for fault in unfit), f"ELSE {digits}")
        return self._named(f"CAST({plain} AS FLOAT)", "number")

    def _says(self, text: str) -> str:
        """Whether the cell is this code or category, in a spelling that `apply` is sure to take for it."""
        key = label_key(text, keep_case := keeps_case(self._measure))
        spellings = (text, inert(text), text.lower(), text.upper(), key)
        fitting = [spelling for spelling in spellings if label_key(spelling, keep_case) == key]
        if not keep_case:
            fitting = [spelling.translate(_LOWER) for spelling in fitting]
        said = self._values.among(self._text if keep_case else f"LOWER({self._text})", fitting)
        if re.fullmatch(r"-?\d+(\.\d+)?", key, re.ASCII):
            return f"({said} OR {self._sign()} = '' AND {self._number()} = {number_sql(float(key))})"
        return said

    def _missing_codes(self) -> list[str]:
        ranges = (np.clip(ends, -1e300, 1e300) for ends in code_ranges(self._measure.missing_codes))
        between = (f"{self._number()} BETWEEN {number_sql(low)} AND {number_sql(high)}" for low, high in ranges)
        return [*map(self._says, self._measure.missing_codes), *between]

    def _state(self, *known: str) -> str:
        """Plain words are no result, but on a scale, where `apply` may find a place for them."""
        values, lowered = self._values, f"LOWER({self._text})"
        blanks = sorted({*MISSING, "-"} - {"-"}.intersection(self._measure.levels))
        blank = f"{values.among(lowered, blanks)} AND {self._text} <> 'Na'"  # which is sodium
        worded = f"NOT {values.matching(lowered, ['%[^a-z ]%'])} AND {self._text} NOT LIKE '%  %'"
        lacking = f"{lowered} = '{NO_RESULT}'" if self._measure.scale else worded
        cases = [f"WHEN {condition} THEN 'blank'" for condition in (blank, *self._coded)]
        cases += (*known, f"WHEN {lacking} THEN '{NO_RESULT}'", "ELSE 'unread'")
        return self._named(case_sql(*cases), "state")

    def _read_category(self) -> None:
        levels = [level for level in self._measure.levels if parse_cell(level).kind != "missing"]
        cases = [f"WHEN {self._says(level)} THEN {self._values.text(level)}" for level in levels]
        level = self._named(case_sql(*cases) if cases else f"NULLIF({self._text}, {self._text})", "level")
        self.state = self._state(f"WHEN {level} IS NOT NULL THEN 'exact'")
        self.result = self.least = self.most = self._named(f"CASE {self.state} WHEN 'exact' THEN {level} END", "result")

    def _read_number(self, cuts: Sequence[float]) -> None:
        number, sign = self._number(), self._sign()
        too_fine = f"{sign} <> '' AND {number} <> {self._values.rounded(number, 8)}"  # for the hair below
        known = [f"WHEN ABS({number}) >= {FAR} OR {too_fine} THEN 'unread'"]
        if cuts:
            close = ", ".join(number_sql(float(f"{cut:.{CLOSE_DIGITS}g}")) for cut in cuts)
            rounded = self._named(self._values.rounded(number, CLOSE_DIGITS), "rounded")
            known.append(f"WHEN {rounded} IN ({close}) AND {rounded} <> {number} THEN 'unread'")
        known.append(f"WHEN {number} IS NOT NULL THEN COALESCE(NULLIF({sign}, ''), 'exact')")
        self.state = state = self._state(*known)
        hair = f"CASE {number} WHEN 0 THEN {BESIDE_ZERO} ELSE 1e-9 * ABS({number}) END"
        beside = (f"WHEN {state} = '{bound}' THEN {number} {way} {hair}" for bound, way in (("<", "-"), (">", "+")))
        stated = case_sql(f"WHEN {state} IN ('exact', '<=', '>=') THEN {number}", *beside)
        self.result = result = self._named(stated, "result")
        bottom = f"CASE WHEN {result} >= 0 THEN 0 ELSE {-FAR} END" if stops_at_zero(self._measure) else -FAR
        self.least = self._named(f"CASE WHEN {state} IN ('<', '<=') THEN {bottom} ELSE {result} END", "least")
        self.most = self._named(f"CASE WHEN {state} IN ('>', '>=') THEN {FAR} ELSE {result} END", "most")


@dataclass(frozen=True)
class Term:
    sql: str
    is_truth: bool = False  # SQL keeps conditions and numbers apart
    is_worked: bool = True  # as against a result as it was read, or a constant
    constant: float | None = None


class Formulas(Spans[Term]):
    """Writes a resolved tree as SQL. With bounds, its two ends are the least and the most that it can be."""

    def __init__(self, values: Values, cells: Mapping[str, Cell], with_bounds: bool) -> None:
        self._values, self._cells, self._with_bounds = values, cells, with_bounds

    def leaf(self, node: Node) -> tuple[Term, Term]:
        match node:
            case Number(value):
                term = Term(number_sql(value), is_worked=False, constant=value if math.isfinite(value) else math.nan)
            case OneOf(column, levels):
                term = Term(f"({self._values.among(self._cells[column].result, levels)})", is_truth=True)
            case Name(column) if self._with_bounds:
                cell = self._cells[column]
                return Term(cell.least, is_worked=False), Term(cell.most, is_worked=False)
            case Name(column):
                term = Term(self._cells[column].result, is_worked=False)
        return term, term

    def kept(self, value: Term) -> Term:
        if value.constant is not None or value.sql.isidentifier():
            return value
        return Term(self._values.named(self.number(value), "", "part"))

    def agreed(self, one: Term, other: Term) -> Term:
        first, second = self._truth(one), self._truth(other)
        both, neither = f"{first} AND {second}", f"NOT {first} AND NOT {second}"
        return Term(f"CAST(CASE WHEN {both} THEN 1 WHEN {neither} THEN 0 END AS FLOAT)")

    def number(self, term: Term) -> str:
        """A truth counts as 1 or 0."""
        if term.is_truth:
            return f"CAST(CASE WHEN {term.sql} THEN 1 WHEN NOT {term.sql} THEN 0 END AS FLOAT)"
        return term.sql

    def rounded(self, term: Term) -> str:
        """As `evaluate` rounds, so that 14.1 - 2.1 is 12."""
        if term.constant is not None:
            with np.errstate(all="ignore"):
                return number_sql(float(significant(np.array(term.constant))))
        if term.is_truth:
            return self.number(term)
        return self._values.named(self._values.rounded(self.kept(term).sql), "", "rounded")

    def call(self, function: str, *arguments: Term) -> Term:
        if all(term.constant is not None for term in arguments):  # which a database would work out in decimals
            with np.errstate(all="ignore"):
                value = called(function, *(np.array(term.constant, dtype=float) for term in arguments))
            return self.leaf(Number(float(value)))[0]
        terms = [self.kept(term) if len(term.sql) > LONGEST or "((((" in term.sql else term for term in arguments]
        if function in COMPARISONS:
            is_plain = not any(term.is_worked for term in terms) and any(term.constant is not None for term in terms)
            sides = (term.sql if is_plain else self.rounded(term) for term in terms)
            return Term(f"({f' {function} '.join(sides)})", is_truth=True)
        if function in ("and", "or", "not"):
            truths = f" {function.upper()} ".join(map(self._truth, terms))
            return Term(f"({'NOT ' * (function == 'not')}{truths})", is_truth=True)
        if function in ("min", "max"):
            return reduce(lambda one, other: self._extreme("<=" if function == "min" else ">=", one, other), terms)
        return Term(self._arithmetic(function, terms))

    def _truth(self, term: Term) -> str:
        return term.sql if term.is_truth else f"({term.sql} = 1)"

    def _extreme(self, sign: str, *pair: Term) -> Term:
        one, other = (self.kept(term).sql for term in pair)
        return Term(f"CASE WHEN {one} {sign} {other} THEN {one} WHEN NOT {one} {sign} {other} THEN {other} END")

    def _arithmetic(self, function: str, terms: Sequence[Term]) -> str:
        match function, terms:
            case "if", [condition, then, otherwise]:
                truth, one, other = self._truth(condition), self.number(then), self.number(otherwise)
                return f"CAST(CASE WHEN {truth} THEN {one} WHEN NOT {truth} THEN {other} END AS FLOAT)"
            case "*", [first, second]:
                return f"({self._tamed(first)} * {self._tamed(second)})"
            case "/", [first, second]:
                return f"({self._tamed(first)} / NULLIF({self._tamed(second)}, 0))"
            case "^", [base, power] if power.constant in (2, 3, 4):  # which need no maths functions
                return reduce(lambda a, b: self.call("*", a, b), [self.kept(base)] * int(power.constant or 0)).sql
            case "^", [base, power]:
                return self._power(self.kept(base).sql, self._tamed(self.kept(power)))
            case "exp", [power]:
                size = self.kept(power).sql
                return f"CASE WHEN {size} < -750 THEN 0 ELSE EXP(CASE WHEN {self._moderate(size)} THEN {size} END) END"
            case "sqrt" | "log", [term]:
                name, sign = ("SQRT", ">=") if function == "sqrt" else (self._values.dialect.logarithm, ">")
                return "{0}(CASE WHEN {1} {2} 0 THEN {1} END)".format(name, self.kept(term).sql, sign)
            case "abs" | "-", [term]:
                return f"{function.upper()}({self.number(term)})" if function == "abs" else f"(- {self.number(term)})"
        return f"({f' {function} '.join(map(self.number, terms))})"

    def _tamed(self, term: Term) -> str:
        if term.is_truth or not (term.is_worked or (term.constant and abs(math.log10(abs(term.constant))) > 150)):
            return self.number(term)
        value = self.kept(term).sql
        wild = f"{value} <> 0 AND ABS({value}) NOT BETWEEN {1 / LARGEST} AND {LARGEST}"
        self._values.doubts.append(wild)
        return self.kept(Term(f"CAST(CASE WHEN NOT ({wild}) THEN {value} END AS FLOAT)")).sql

    def _moderate(self, size: str) -> str:
        """Whether e to this power is well within what a number can hold. Far beyond that it is undefined, or 0."""
        self._values.doubts.append(f"ABS({size}) BETWEEN 690 AND 750")
        return f"ABS({size}) < 690"

    def _power(self, base: str, power: str) -> str:
        size = self.kept(Term(f"{power} * {self._values.dialect.logarithm}(NULLIF(ABS({base}), 0))")).sql
        is_real = f"({base} > 0 OR {power} = {self._values.dialect.whole.format(power)})"
        is_safe = f"{is_real} AND {self._moderate(size)} OR {base} = 0 AND {power} >= 0"
        raised = f"POWER(CAST(CASE WHEN {is_safe} THEN {base} END AS FLOAT), {power})"
        return f"CASE WHEN {is_real} AND {size} < -750 THEN 0 ELSE {raised} END"
