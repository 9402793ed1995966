"""`rules.csv`: the decision table as numbered rules, with its conditions in the language of the formulas."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from engine.expressions.formula import evaluate, stops_at_zero
from engine.expressions.syntax import COMPARISONS, Call, Name, Node, inputs_of, name_text, resolved, value_text
from engine.files.records import Record
from engine.model.costs import Verdict
from engine.model.protocol import Bands
from engine.model.table import Measure, number_text
from engine.presentation.use.patients import REASON_NOTES
from engine.reading.values.cells import MISSING
from engine.reading.values.parsed import code_ranges, new_replacements
from engine.scoring import decision_table as checks
from engine.scoring.decision_table import AddPoints, Check, Decide, DecisionTable, GoTo, Row, tests_read

HEADERS = ("protocol", "rule", "when", "tests", "codes", "condition", "action", "points", "go_to", "note")
COLUMN_HEADERS = (*HEADERS[:-2], "points_for", *HEADERS[-2:])  # of a card with a total for each diagnosis
READING, LAST = "reading", "last checks"
FROM_ZERO = "A bound such as <5 reaches down only to 0."
TERMS = {  # explained in the file, where its conditions use them
    "pending(": f"The test's cell is blank, or holds a missing code or one of {' '.join(sorted(MISSING - {''}))}",
    "unreadable(": "The test's cell is not blank, but holds neither a number nor a listed category; or the laboratory "
    "marks its number as critical, as with HH or LL.",
    "no_result(": "The test is pending, its cell holds no number or listed category, or its formula has no value.",
    "unknown(": "The condition is neither true nor false, for want of a result or because a bound leaves it open.",
    "possibly(": "The condition holds for some value that the result could have. Elsewhere it must hold for every one.",
    "stated(": "The condition holds with a bound such as <20 taken as just under 20.",
    "fraction(": "The result is a number that is neither whole nor a bound.",
    "sum(": "The points so far. A bound that fits several rows of a step could earn the points of any one of them.",
    "lead(": "The highest total of points among these diagnoses, less the highest among all others. Each starts at 0.",
    "reached(": "The earlier rules gave this verdict.",
}

_OR = re.compile(r"(?<![^\W\d])or\b", re.IGNORECASE)

Inequality = tuple[str, float]  # a sign and a cut-off


@dataclass(frozen=True)
class Cutoff:
    value: Node
    cut: float
    strict: bool = False  # whether the cut itself is below


def leaves(rows: Iterable[Row]) -> list[Check]:
    """The distinct checks of these rows, with those of several ways taken apart."""
    found = list(dict.fromkeys(check for row in rows for check in row.when))
    for check in found:
        found += check.checks if isinstance(check, checks.AnyOf) else ()
    return [check for check in dict.fromkeys(found) if not isinstance(check, checks.AnyOf) and tests_read(check)]


class Cutoffs:
    """The numbers with which a table compares results, and formulas of results."""

    def __init__(self, table: DecisionTable) -> None:
        self.measures = {measure.name: measure for measure in table.protocol.measures}
        self.real = {name: measure for name, measure in self.measures.items() if not measure.formula}
        self.node, self.of_check = cache(lambda text: resolved(text, self.real)), cache(self._of_check)
        rows = [*(row for stage in table.stages for row in stage.rows), *table.vetoes]
        cuts: dict[Node, set[float]] = defaultdict(set)
        for cutoff in (cutoff for check in leaves(rows) for cutoff in self.of_check(check)):
            cuts[cutoff.value].add(cutoff.cut)
        self.of_test = {name: sorted(filter(np.isfinite, cuts[Name(name)])) for name in self.real}

    def _of_check(self, check: Check) -> list[Cutoff]:
        if isinstance(check, checks.Judged):
            return list(_compared(self.node(check.condition.text)))
        if not isinstance(check, checks.InBands | checks.Unusable):
            return []
        node = self.node(formula) if (formula := self.measures[check.test].formula) else Name(check.test)
        cuts = (Cutoff(node, cut, at in check.bands.strict) for at, cut in enumerate(check.bands.cuts))
        return [*_compared(node), *cuts]

    def decimals(self, test: str) -> int:
        """Of a real test's results or its cut-offs, within ten digits in all."""
        texts = [number_text(cut).partition(".") for cut in self.of_test[test]] or [("0", "", "")]
        wanted = max(min(self.real[test].decimals, 6), *(len(after) for *_, after in texts))
        return max(0, min(wanted, *(10 - len(before) for before, *_ in texts)))

    def sides(self, cutoff: Cutoff) -> list[str]:
        """What lies below it and what above, in words."""
        value, derived = cutoff.value, (measure for measure in self.measures.values() if measure.formula)
        named = (measure.name for measure in derived if self.node(measure.formula) == value)
        what = value.column if isinstance(value, Name) else next(named, f"formula of {', '.join(inputs_of(value))}")
        return [f"{what} {sign} {number_text(cutoff.cut)}" for sign in (("<=", ">") if cutoff.strict else ("<", ">="))]


def _compared(node: Node) -> Iterator[Cutoff]:
    """The cut-offs within a formula or a condition, the innermost first."""
    if isinstance(node, Call):
        for argument in node.arguments:
            yield from _compared(argument)
        if node.function in COMPARISONS and inputs_of(node):
            (left, right), sign = node.arguments, node.function
            if not inputs_of(left):
                left, right, sign = right, left, sign.translate(str.maketrans("<>", "><"))
            value, cut = (Call("-", (left, right)), 0.0) if inputs_of(right) else (left, float(evaluate(right, {})))
            for strict in {"<": [False], ">=": [False], "<=": [True], ">": [True]}.get(sign, [False, True]):
                yield Cutoff(value, cut, strict)


def band_ranges(bands: Bands, chosen: Collection[int]) -> list[list[Inequality]]:
    """Each run of neighbouring chosen bands, as its lower and its upper end, where it has them."""
    firsts, lasts = ([band for band in sorted(chosen) if band + side not in chosen] for side in (-1, 1))
    return [
        [(">" if first - 1 in bands.strict else ">=", cut) for cut in bands.cuts[first - 1 : first] if first]
        + [("<=" if last in bands.strict else "<", cut) for cut in bands.cuts[last : last + 1]]
        for first, last in zip(firsts, lasts, strict=True)
    ]


def chosen_levels(bands: Bands, chosen: Iterable[int]) -> list[str]:
    """The categories in the chosen bands."""
    return [level for band in chosen for level in bands.groups[band]]


def stage_name(table: DecisionTable, position: int) -> str:
    """What `rules.csv` calls the stage at this position: "start", "round 2" or "step 3"."""
    step = table.stages[position].step
    return f"step {step + 1}" if step >= 0 else f"round {position}" if position else "start"


def codes_text(measures: Iterable[Measure]) -> str:
    """The laboratory's codes of those tests that have one."""
    return "; ".join(f"{measure.name}: {measure.code}" for measure in measures if measure.code)


def rule_records(table: DecisionTable, actions: Mapping[Verdict, str]) -> list[Record]:
    """The rows of `rules.csv`. `actions` are what the ward does on each verdict."""
    measures = {measure.name: measure for measure in table.protocol.measures}
    rules = [{"when": READING} | rule for measure in measures.values() for rule in _reading(measure)]
    for position, stage in enumerate(table.stages):
        rules += ({"when": stage_name(table, position)} | _rule(table, row, actions) for row in stage.rows)
    rules += ({"when": LAST} | _rule(table, row, actions) for row in table.vetoes)
    conditions = "".join(rule.get("condition", "") for rule in rules)
    terms = [
        {"when": "terms", "condition": f"{term}…)", "note": note} for term, note in TERMS.items() if term in conditions
    ]
    records = []
    for number, rule in enumerate(rules + terms, 1):
        tests = rule.get("tests", ())
        inputs = dict.fromkeys(measures[name] for test in tests for name in measures[test].obtains)
        heading = {"protocol": table.protocol.identifier, "rule": number}
        records.append(heading | rule | {"tests": "; ".join(tests), "codes": codes_text(inputs)})
    return records


def _reading(measure: Measure) -> Iterator[Record]:
    """How a test's cell becomes its result."""
    name, about = name_text(measure.name), {"tests": (measure.name,)}
    for code in measure.missing_codes:
        ranges = [[(">=", low), ("<=", high)] for low, high in code_ranges([code])]
        condition = _ranges_text(name, ranges) if ranges else _levels_text(name, [code])
        yield about | {"condition": condition, "action": "read as blank", "note": "This is a missing code."}
    for old, new in new_replacements(measure):
        yield about | {"condition": _levels_text(name, [old]), "action": "read as", "note": new}
    if measure.formula:
        yield about | {"action": "work out", "note": measure.formula}
    elif measure.kind == "number":
        notes = (measure.unit and f"It is in {measure.unit}.", FROM_ZERO * stops_at_zero(measure))
        yield about | {"action": "read a number", "note": " ".join(filter(None, notes))}
    else:
        note = "They are in ascending order." * measure.ordered
        yield about | {"condition": _levels_text(name, measure.levels), "action": "read a category", "note": note}


def _rule(table: DecisionTable, row: Row, actions: Mapping[Verdict, str]) -> Record:
    diagnoses = table.protocol.differential.diagnoses
    parts = [_check_text(check, diagnoses) for check in row.when]
    condition = " and ".join(f"({part})" if _OR.search(part) and len(parts) > 1 else part for part in parts)
    rule = {"tests": tests_read(*row.when), "condition": condition or "everyone", "note": REASON_NOTES[row.reason]}
    match row.then:
        case AddPoints(points, column):
            whose = {"points_for": diagnoses[column]} if table.protocol.has_columns else {}
            return rule | {"action": "add points", "points": points} | whose
        case GoTo(stage):
            return rule | {"action": "go on", "go_to": stage_name(table, stage)}
        case Decide(verdict):
            note = ". ".join(filter(None, (REASON_NOTES[row.reason], actions.get(verdict))))
            return rule | {"action": verdict, "note": note}
    return rule | {"action": "order", "note": "Wait for the results."}


def _check_text(check: Check, diagnoses: Sequence[str]) -> str:
    match check:
        case checks.Pending(tests):
            return " or ".join(f"pending({name_text(test)})" for test in tests)
        case checks.Unreadable(test):
            return f"unreadable({name_text(test)})"
        case checks.Fractional(test):
            return f"fraction({name_text(test)})"
        case checks.Reached(verdict):
            return f"reached({value_text(verdict)})"
        case checks.Total(cuts, chosen):
            return _ranges_text("sum(points)", band_ranges(Bands(cuts), chosen))
        case checks.Leads(columns, by):
            return f"lead({', '.join(value_text(diagnoses[column]) for column in columns)}) >= {by}"
        case checks.Judged(condition, truths):
            forms = {"true": "{}", "false": "not ({})", "unknown": "unknown({})"}
            return " or ".join(forms[truth].format(condition.text) for truth in truths)
        case checks.InBands(test, bands, chosen) if bands.groups:
            return _levels_text(name_text(test), chosen_levels(bands, chosen))
        case checks.InBands(test, bands, chosen, bound):
            text = _ranges_text(name_text(test), band_ranges(bands, chosen))
            return {"every": text, "some": f"possibly({text})", "stated": f"stated({text})"}[bound]
        case checks.Unusable(test, bands):
            name = name_text(test)
            ways = [
                f"unknown({_ranges_text(name, band_ranges(bands, range(at + 1)))})" for at in range(len(bands.cuts))
            ]
            ways += [f"not ({_levels_text(name, chosen_levels(bands, range(bands.count)))})"] if bands.groups else []
            return " or ".join([f"no_result({name})", *ways])
        case checks.AnyOf(others):
            return " or ".join(_check_text(other, diagnoses) for other in others)


def _levels_text(name: str, levels: Iterable[str]) -> str:
    return " or ".join(f"{name} = {value_text(level)}" for level in levels)


def _ranges_text(name: str, ranges: list[list[Inequality]]) -> str:
    texts = [
        " and ".join(f"{name} {sign} {np.format_float_positional(cut + 0.0, trim='-')}" for sign, cut in ends)
        or f"not no_result({name})"
        for ends in ranges
    ]
    return " or ".join(f"({text})" if " and " in text and len(texts) > 1 else text for text in texts)
