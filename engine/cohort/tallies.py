"""What the forms show while a study is set up: a column's histogram, and how many patients meet a condition."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from engine.cohort.build import eligible, safeguards
from engine.cohort.outcome import outcome_flags
from engine.cohort.roles import set_aside, test_columns
from engine.expressions.formula import condition, derive, evaluate
from engine.expressions.syntax import inputs_of, require_condition, resolved, written_out
from engine.model.arrays import Flags, Floats, Ints
from engine.model.messages import InputError
from engine.model.study import Derived, Study
from engine.model.table import Column, Table, matching, name_key

# A column's histogram and missing count, by outcome.

_MOST_BINS = 12


@dataclass(frozen=True)
class Profile:
    """Counts for each bin, and of blanks. Until an outcome is chosen, every row's is unknown."""

    labels: tuple[str, ...]
    negative: tuple[int, ...]
    positive: tuple[int, ...]
    unknown: tuple[int, ...]
    missing_negative: int
    missing_positive: int
    missing_unknown: int

    @property
    def totals(self) -> tuple[int, ...]:
        return tuple(map(sum, zip(self.negative, self.positive, self.unknown, strict=True)))

    @property
    def missing(self) -> int:
        return self.missing_negative + self.missing_positive + self.missing_unknown


def column_profile(column: Column, known: Flags | None = None, positive: Flags | None = None) -> Profile:
    present = ~np.isnan(column.values)
    values = column.values[present]
    bin_of, labels = _level_bins(column, values) if column.levels else _number_bins(column, values)
    bins = np.full(len(present), len(labels))
    bins[present] = bin_of
    outcome = 2 if known is None or positive is None else np.where(known, positive, 2)
    counts = np.bincount(3 * bins + outcome, minlength=3 * len(labels) + 3).reshape(-1, 3)
    negatives, positives, unknowns = map(tuple, counts[:-1].T.tolist())
    return Profile(labels, negatives, positives, unknowns, *counts[-1].tolist())


def _level_bins(column: Column, values: Floats) -> tuple[Ints, tuple[str, ...]]:
    codes = values.astype(np.int64)
    if len(column.levels) <= _MOST_BINS:
        return codes, column.levels
    commonest = np.sort(np.argsort(-np.bincount(codes, minlength=len(column.levels)), kind="stable")[: _MOST_BINS - 1])
    place = np.full(len(column.levels), len(commonest))
    place[commonest] = np.arange(len(commonest))
    return place[codes], (*(column.levels[code] for code in commonest), "others")


def _number_bins(column: Column, values: Floats) -> tuple[Ints, tuple[str, ...]]:
    distinct = np.unique(values)
    if len(distinct) <= _MOST_BINS:
        return np.searchsorted(distinct, values), tuple(map(column.label, distinct))
    # The outer bins are open, so that one extreme result does not squeeze the rest into a single bar.
    low, high = np.quantile(values[:: len(values) // 20_000 + 1], (0.01, 0.99))
    if high <= low:
        low, high = distinct[0], distinct[-1]
    rough = max((high - low) / _MOST_BINS, 10.0**-column.decimals)
    power = 10 ** np.floor(np.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    first = np.floor(low / step) + 1
    edges = [float(f"{edge * step:.12g}") for edge in np.arange(first, max(np.ceil(high / step), first + 1))]
    names = [column.label(edge) for edge in edges]
    labels = (f"< {names[0]}", *(f"{start} to < {end}" for start, end in pairwise(names)), f"≥ {names[-1]}")
    return np.searchsorted(edges, values, side="right"), labels


# How many patients meet a condition, for a form to show while it is being typed.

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
        offered = (columns.get(derived.name) for derived in study.derived if not matching(derived.name, study.ignore))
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
