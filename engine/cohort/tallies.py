"""What the forms show while a study is set up: a column's histogram, and how many patients meet a condition."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

import numpy as np

from engine.cohort.build import eligible, read_outcome, safeguards
from engine.cohort.roles import set_aside, test_columns
from engine.expressions.formula import condition, derive, evaluate
from engine.expressions.syntax import inputs_of, require_condition, resolved, written_out
from engine.model.arrays import Flags, Floats, Ints
from engine.model.costs import TWO_SIDES, Differential
from engine.model.messages import InputError
from engine.model.study import Derived, Study
from engine.model.table import Column, Table, matching, name_key

# A column's histogram and missing count, by outcome.

_MOST_BINS = 12


@dataclass(frozen=True)
class Profile:
    """Counts by diagnosis, and last of the rows without an outcome. Until an outcome is chosen, that is all of them."""

    labels: tuple[str, ...]
    counts: tuple[tuple[int, ...], ...]  # for each bin
    blanks: tuple[int, ...]
    differential: Differential = TWO_SIDES

    @property
    def totals(self) -> tuple[int, ...]:
        return tuple(map(sum, self.counts))

    @property
    def missing(self) -> int:
        return sum(self.blanks)


def row_diagnoses(table: Table, study: Study) -> tuple[Differential, Ints]:
    """The study's diagnoses, and each row's position among them: one past the last if it has none, or none yet."""
    with suppress(InputError):
        known, diagnosis = read_outcome(table, study)
        return study.differential, np.where(known, diagnosis, len(study.differential.diagnoses))
    return TWO_SIDES, np.full(len(table), len(TWO_SIDES.diagnoses))


def column_profile(column: Column, differential: Differential = TWO_SIDES, diagnosis: Ints | None = None) -> Profile:
    """A column's histogram, split by what `row_diagnoses` gives."""
    present, width = ~np.isnan(column.values), len(differential.diagnoses) + 1
    values = column.values[present]
    bin_of, labels = _level_bins(column, values) if column.levels else _number_bins(column, values)
    bins = np.full(len(present), len(labels))
    bins[present] = bin_of
    places = width * bins + (width - 1 if diagnosis is None else diagnosis)
    *counts, blanks = map(tuple, np.bincount(places, minlength=width * (len(labels) + 1)).reshape(-1, width).tolist())
    return Profile(labels, tuple(counts), blanks, differential)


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
    ill: dict[str, int] = field(default_factory=dict)  # by diagnosis, but for the normal one


@dataclass(frozen=True)
class Tally:
    among: Count = field(default_factory=Count)  # those to whom the condition is put
    met: Count = field(default_factory=Count)  # for a formula, those for whom it has a value
    unknown: Count = field(default_factory=Count)
    span: tuple[str, str] | None = None  # of a formula that gives a number
    refusal: str = ""

    @property
    def rest(self) -> Count:
        ill = {name: count - self.met.ill[name] for name, count in self.among.ill.items()}
        return Count(self.among.rows - self.met.rows, ill)


def tally_conditions(table: Table, study: Study, purpose: Purpose, texts: Sequence[str]) -> list[Tally]:
    """For each condition, how many of the eligible patients meet it.

    Today's rules are put in turn, each to those whom the earlier ones pass on.
    """
    columns, outcomes = _usable_columns(table, study), row_diagnoses(table, study)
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
        tallies.append(_tally(among, meets == 1, np.isnan(meets), outcomes))
        if in_turn:
            among = among & (meets != 1)
    return tallies


def tally_formulas(table: Table, study: Study, formulas: Sequence[Derived]) -> list[Tally]:
    """For each formula, its range and for how many eligible patients it is unknown. Each may read those before it."""
    columns, outcomes = {column.name: column for column in table.columns}, row_diagnoses(table, study)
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
            tallies.append(_tally(among, column.values == 1, unknown, outcomes))
        else:
            low, high = (column.label(round(end, column.decimals)) for end in ends)
            tallies.append(_tally(among, ~unknown, unknown, outcomes, (low, high)))
    return tallies


def _tally(
    among: Flags, met: Flags, unknown: Flags, outcomes: tuple[Differential, Ints], span: tuple[str, str] | None = None
) -> Tally:
    differential, diagnosis = outcomes

    def count(rows: Flags) -> Count:
        ill = {differential.diagnoses[at]: int((diagnosis[rows] == at).sum()) for at in differential.illnesses}
        return Count(int(rows.sum()), ill)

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


def _eligible(table: Table, study: Study, columns: dict[str, Column]) -> Flags:
    """Everybody, for as long as the condition on who it is for cannot be used."""
    with suppress(InputError):
        if study.only_if.strip():
            return eligible(condition(study.only_if, columns), columns, len(table))
    return np.ones(len(table), dtype=bool)
