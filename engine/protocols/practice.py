"""Today's practice, as the user typed it or as a column records it."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from engine.cohort.outcome import rows_holding, rows_known
from engine.expressions.formula import condition, derive
from engine.model.arrays import Flags, Ints
from engine.model.cohort import Cohort
from engine.model.costs import REFER, RULE_OUT, TWO_SIDES, VERDICTS, Differential
from engine.model.messages import Answer, InputError, OpenQuestions, Question
from engine.model.metrics import Paths
from engine.model.protocol import Bands, Protocol, Route, Step
from engine.model.study import Derived, PracticeColumn, PracticeForm, PracticeRule, PracticeStep
from engine.model.table import Column, matching, name_key, suggest
from engine.protocols.assembly import assemble
from engine.reading.notes import counted
from engine.reading.values.cells import parse_amount
from engine.scoring.pricing import priced_paths

COMPARISON = re.compile(r"(<=|>=|≤|≥|<|>|=)?\s*(.+)")
NOT_RECORDED = -1
MOST_DECISIONS = 40  # distinct values that are worth asking about


@dataclass(frozen=True)
class _Range:
    """From one cut up to another. A cut is a value, and whether that value itself lies below the cut."""

    low: tuple[float, bool] = (-np.inf, False)
    high: tuple[float, bool] = (np.inf, False)


def practice_protocol(form: PracticeForm, cohort: Cohort, derived: Sequence[Derived] = ()) -> Protocol:
    """Today's typed steps and rules as a protocol. `derived` may hold tests that the learners were not given."""
    columns = dict(cohort.columns)
    for test in derived:
        if matching(test.name.strip(), columns) is None:
            with suppress(InputError):  # it reads a column that is no test, so no rule can use it
                columns[test.name.strip()] = derive(test, columns)
    steps: list[Step] = []
    had: set[str] = set()
    differential = cohort.differential
    otherwise = differential.verdict_named(form.otherwise, "--practice-otherwise")
    parts: list[PracticeStep | PracticeRule] = [*form.steps, *form.rules]
    for position, typed in enumerate(parts):
        go_on: Route = position + 1 if position + 1 < len(parts) else otherwise
        try:
            if isinstance(typed, PracticeRule):
                step = _rule(replace(typed, verdict=differential.verdict_named(typed.verdict)), columns, go_on)
            else:
                step = _step(typed, find_test(typed.test, columns), go_on, differential)
        except InputError as error:
            kind = "rule" if isinstance(typed, PracticeRule) else "step"
            raise InputError(f"Current practice, {kind} {position + 1}: {error}") from error
        rounds = cohort.tariff.rounds(columns[step.test].obtains, had)
        steps.append(replace(step, rounds=() if rounds == ((step.test,),) else rounds))
        had.update(*rounds)
    typed_tests = Protocol(
        "", tuple(column.measure for name, column in columns.items() if name not in cohort.columns), ()
    )
    return assemble("current_practice", steps, 0 if steps else otherwise, cohort, typed_tests)


def _rule(typed: PracticeRule, columns: dict[str, Column], go_on: Route) -> Step:
    """A step on the condition as a derived test, which is added to the columns under its own text."""
    name = " ".join(typed.condition.split())
    columns[name] = derive(Derived(name, condition(typed.condition, columns).text), columns)
    return Step(name, Bands((1,)), (go_on, typed.verdict, go_on))


def find_test(name: str, columns: Mapping[str, Column]) -> Column:
    """The column of this name, in any case and spacing. An unknown name is refused with a suggestion."""
    if (found := matching(name, columns)) is None:
        raise InputError(f"“{name}” is not one of the tests. {suggest(name, list(columns))}")
    return columns[found]


def _step(typed: PracticeStep, column: Column, go_on: Route, differential: Differential) -> Step:
    bands, ruled_out, ruled_in = (_number_bands if column.kind == "number" else _level_bands)(typed, column)
    if ruled_out & ruled_in:
        raise InputError(f"a result of {column.name} can meet both conditions. Change one so that they do not overlap.")
    routes: list[Route] = [go_on] * (bands.count + 1)
    for band in ruled_out | ruled_in:
        routes[band] = differential.verdict_named("rule in" if band in ruled_in else "rule out")
    return Step(column.name, bands, tuple(routes))


def _parts(condition: str) -> list[str]:
    return [part.strip() for part in re.split(r"\s+or\s+", condition, flags=re.IGNORECASE) if part.strip()]


def _number_bands(typed: PracticeStep, column: Column) -> tuple[Bands, set[int], set[int]]:
    sides = [[_range(part) for part in _parts(text)] for text in (typed.rule_out_if, typed.rule_in_if)]
    cuts = sorted({cut for ranges in sides for r in ranges for cut in (r.low, r.high) if np.isfinite(cut[0])})
    starts = [_Range().low, *cuts]
    ruled_out, ruled_in = (
        {band for band, start in enumerate(starts) if any(r.low <= start < r.high for r in ranges)} for ranges in sides
    )
    strict = tuple(position for position, (_, is_strict) in enumerate(cuts) if is_strict)
    return Bands(tuple(value for value, _ in cuts), strict), ruled_out, ruled_in


def _range(text: str) -> _Range:
    match = COMPARISON.fullmatch(text)
    try:
        value = parse_amount(match[2] if match else text)
    except InputError as error:
        raise InputError(f"“{text}” is not a condition. Write it like “< 5”, “>= 14” or “< 0.4 or > 4”.") from error
    sign = ((match and match[1]) or "=").replace("<=", "≤").replace(">=", "≥")
    if sign == "=":
        return _Range((value, False), (value, True))
    return _Range(high=(value, sign == "≤")) if sign in "<≤" else _Range(low=(value, sign == ">"))


def _level_bands(typed: PracticeStep, column: Column) -> tuple[Bands, set[int], set[int]]:
    ruled_out, ruled_in = (_levels(text, column) for text in (typed.rule_out_if, typed.rule_in_if))
    rest = tuple(level for level in column.levels if level not in (*ruled_out, *ruled_in))
    groups = tuple(group for group in (ruled_out, rest, ruled_in) if group)
    out_bands, in_bands = ({i for i, group in enumerate(groups) if set(group) & set(s)} for s in (ruled_out, ruled_in))
    return Bands(groups=groups), out_bands, in_bands


def _levels(condition: str, column: Column) -> tuple[str, ...]:
    known = {name_key(level): level for level in column.levels}
    levels = []
    for part in [condition] if name_key(condition) in known else _parts(condition):
        if part not in column.levels and name_key(part) not in known:
            raise InputError(f"{column.name} has no result “{part}”. {suggest(part, list(column.levels))}")
        levels.append(part if part in column.levels else known[name_key(part)])
    return tuple(dict.fromkeys(levels))


def practice_questions(
    practice: PracticeColumn, decisions: Column, differential: Differential = TWO_SIDES
) -> list[Question]:
    """One for each value of the column that has no stated meaning. The only one left can but be the rule-out.

    With a cost matrix there are none, as each other value must name a verdict.
    """
    if not differential.is_two_sided:
        return []
    if not practice.rule_in:
        raise InputError(f"Say which values of “{decisions.name}” mean that the patient was ruled in.")
    stated = rows_holding(decisions, (*practice.rule_in, *practice.refer, *practice.rule_out))
    values, counts = np.unique(decisions.values[rows_known(decisions) & ~stated], return_counts=True)
    if len(values) == 1 and not practice.rule_out:
        return []
    if len(values) > MOST_DECISIONS:
        raise InputError(f"“{decisions.name}” has over {MOST_DECISIONS} values. Choose a column of decisions.")
    questions: list[Question] = []
    for position in np.argsort(-counts, kind="stable"):
        value = decisions.label(values[position])
        answers = [
            Answer("no decision was recorded", "--missing-code", (decisions.name, value)),
            Answer("ruled out", "--practice-rule-out", (value,)),
            Answer("ruled in", "--practice-rule-in", (value,)),
            Answer("referred", "--practice-refer", (value,)),
        ]
        if not (questions or practice.rule_out):  # most patients go home
            answers.insert(0, answers.pop(1))
        text = f"“{value}”, in {counted(int(counts[position]), 'row')}"
        heading = f"What do these values of “{decisions.name}” say about today's decision?"
        questions.append(Question("practice_value", text, tuple(answers), decisions.name, heading=heading))
    return questions


def stated_verdicts(practice: PracticeColumn, decisions: Column, differential: Differential) -> Ints:
    """By row, the position of the verdict that its value is said to mean, or else NOT_RECORDED.

    With a cost matrix, each other value must name a verdict.
    """
    verdict = np.full(len(decisions.values), NOT_RECORDED, dtype=np.int8)
    for meaning, values in zip(VERDICTS, (practice.rule_out, practice.refer, practice.rule_in), strict=True):
        rows = rows_holding(decisions, values)
        if (twice := rows & (verdict != NOT_RECORDED)).any():
            raise InputError(f"“{decisions.label(decisions.values[twice][0])}” is given two meanings. Give it one.")
        if values:
            verdict[rows] = differential.verdicts.index(differential.verdict_named(meaning))
    rest = rows_known(decisions) & (verdict == NOT_RECORDED)
    for value in () if differential.is_two_sided else np.unique(decisions.values[rest]):
        try:
            named = differential.verdict_named(decisions.label(value))
        except InputError as error:
            raise InputError(
                f"Each value of “{decisions.name}” must be a verdict, or be read as missing. {error}"
            ) from None
        verdict[decisions.values == value] = differential.verdicts.index(named)
    return verdict


def recorded_paths(practice: PracticeColumn, decisions: Column, cohort: Cohort) -> tuple[Paths, Flags]:
    """The recorded decisions, each priced by the tests in use that the patient has a result for; and who has one.

    A patient with none is to be left out. Their path is a referral without a test, so that it counts as no miss.
    """
    if questions := practice_questions(practice, decisions, cohort.differential):
        raise OpenQuestions(questions)
    differential = cohort.differential
    stated = stated_verdicts(practice, decisions, differential)
    recorded = rows_known(decisions) | (stated != NOT_RECORDED)
    verdict = np.select([stated != NOT_RECORDED, recorded], [stated, RULE_OUT], REFER).astype(np.int8)
    tests = [find_test(name, cohort.columns) for name in practice.tests]
    done = np.array([~np.isnan(test.values) & recorded for test in tests]).reshape(len(tests), len(cohort))
    patterns, path = np.unique(done.T, axis=0, return_inverse=True)
    tariff = cohort.tariff
    rounds = [tariff.rounds(tariff.orders(tests[i].name for i in np.flatnonzero(row))) for row in patterns]
    if_stopped = np.full(len(rounds), REFER, np.int8)
    return priced_paths(verdict, path, rounds, np.arange(len(rounds)), if_stopped, tariff, differential), recorded
