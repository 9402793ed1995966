"""How many patients meet a condition, for a form to show while it is being typed."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np

from engine.cohort.knowledge import eligible, safeguards
from engine.cohort.outcome import outcome_flags
from engine.cohort.roles import set_aside, test_columns
from engine.expressions.evaluation import evaluate
from engine.expressions.formula import condition, derive
from engine.expressions.resolving import inputs_of, require_condition, resolved, written_out
from engine.model.arrays import Flags, Floats
from engine.model.messages import InputError
from engine.model.study import Derived, Study
from engine.model.table import Column, Table, matching, name_key

Purpose = Literal["eligibility", "verification", "red flag", "practice"]


@dataclass(frozen=True)
class Count:
    rows: int = 0
    positive: int = 0


@dataclass(frozen=True)
class Tally:
    among: Count = Count()  # those to whom the condition is put
    met: Count = Count()  # for a formula, those for whom it has a value
    unknown: Count = Count()
    span: tuple[str, str] | None = None  # of a formula that gives a number
    refusal: str = ""

    @property
    def rest(self) -> Count:
        return Count(self.among.rows - self.met.rows, self.among.positive - self.met.positive)


def tally_conditions(table: Table, study: Study, purpose: Purpose, texts: Sequence[str]) -> list[Tally]:
    """Among the eligible patients. Today's rules are put in turn, each to those whom the earlier ones pass on."""
    columns, positive = _usable_columns(table, study), _positive(table, study)
    among = np.ones(len(table), dtype=bool) if purpose == "eligibility" else _eligible(table, study, columns)
    form = study.review.practice_form
    in_turn = purpose == "practice" and not (form and form.steps)
    tallies = []
    for text in texts:
        try:
            meets = _truth(text, purpose, table, study, columns) if text else np.zeros(len(table))
        except InputError as error:
            tallies.append(Tally(refusal=str(error)[:1].upper() + str(error)[1:]))
            continue
        tallies.append(_tally(among, meets == 1, np.isnan(meets), positive))
        if in_turn:
            among = among & (meets != 1)
    return tallies


def tally_formulas(table: Table, study: Study, formulas: Sequence[Derived]) -> list[Tally]:
    """Each may read those before it."""
    columns, positive = {column.name: column for column in table.columns}, _positive(table, study)
    among = _eligible(table, study, _usable_columns(table, study))
    tallies = []
    for formula in formulas:
        try:
            if name_key(formula.name) in map(name_key, columns):
                raise InputError(f"There is already a column “{formula.name}”. Choose another name.")
            columns[formula.name] = column = derive(formula, columns)
        except InputError as error:
            tallies.append(Tally(refusal=str(error)))
            continue
        unknown, ends = np.isnan(column.values), column.take(np.flatnonzero(among)).range
        if column.value_names or ends is None:
            tallies.append(_tally(among, column.values == 1, unknown, positive))
        else:
            low, high = (column.label(round(end, column.decimals)) for end in ends)
            tallies.append(_tally(among, ~unknown, unknown, positive, (low, high)))
    return tallies


def _tally(among: Flags, met: Flags, unknown: Flags, positive: Flags, span: tuple[str, str] | None = None) -> Tally:
    def count(rows: Flags) -> Count:
        return Count(int(rows.sum()), int((rows & positive).sum()))

    return Tally(count(among), count(among & met), count(among & unknown), span)


def _truth(text: str, purpose: Purpose, table: Table, study: Study, columns: dict[str, Column]) -> Floats:
    node = resolved(written_out(text, columns), columns)
    require_condition(node)
    if purpose == "eligibility":
        safeguards(Study(outcome=study.outcome, only_if=text), columns, ())
    elif purpose != "verification":
        offered = (columns.get(own.name) for own in study.derived if not matching(own.name, study.ignore))
        read = {name for column in offered if column for name in column.inputs} - set_aside(table, study)
        tests = read | {column.name for column in test_columns(table, study)}
        if others := [name for name in inputs_of(node) if name not in tests]:
            raise InputError(f"“{others[0]}” is not a test, so a protocol cannot read it. Tick it on the Data page.")
    return evaluate(node, columns)


def _usable_columns(table: Table, study: Study) -> dict[str, Column]:
    """A derived test that is at fault is left out, so that it does not hold up conditions that never read it."""
    columns = {column.name: column for column in table.columns}
    for derived in study.derived:
        with suppress(InputError):
            columns.setdefault(derived.name, derive(derived, columns))
    return columns


def _positive(table: Table, study: Study) -> Flags:
    with suppress(InputError):
        if study.outcome and study.positive:
            return outcome_flags(table.column(study.outcome), study.positive)[1]
    return np.zeros(len(table), dtype=bool)


def _eligible(table: Table, study: Study, columns: dict[str, Column]) -> Flags:
    """Everybody, for as long as the condition on who it is for cannot be used."""
    with suppress(InputError):
        if study.only_if.strip():
            return eligible(condition(study.only_if, columns), columns, len(table))
    return np.ones(len(table), dtype=bool)
