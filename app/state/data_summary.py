"""What the loader shows of the table under the present study, worked out on the thread."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import QObject, Signal

from app.state.diagnoses import with_sound_costs
from app.state.document import Document
from app.state.edits import Role, roles_of
from engine.cohort.build import build_cohort, flow, study_notices
from engine.cohort.outcome import known_outcomes, outcome_counts
from engine.cohort.tallies import Profile, column_profile, row_diagnoses
from engine.model.arrays import Ints
from engine.model.cohort import Cohort
from engine.model.messages import InputError, Notice, Progress
from engine.model.study import PracticeColumn, Review, Study
from engine.model.table import Column, ReadOptions, Source, Table, name_key
from engine.protocols.practice import practice_protocol
from engine.reading.layout.header import column_letters
from engine.reading.table import raw_rows, sheet_names

# Rows of the file for the loader to show: as they were saved, or as they were read.

PREVIEW_ROWS = 200
DEEPEST_ROW = 20_000  # beyond this, reading the file again to show a few cells takes too long


@dataclass(frozen=True)
class Preview:
    headers: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    numbers: Sequence[Any] = ()  # of the rows, as the spreadsheet has them
    numeric: Sequence[int] = ()
    marked_row: int | None = None
    marked_column: int | None = None


class _Lazy(Sequence[Any]):
    """Items that are made only when they are shown."""

    def __init__(self, length: int, make: Callable[[int], Any]) -> None:
        self._positions, self._make = range(length), make

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, position: Any) -> Any:
        return self._make(self._positions[position])


def as_read(table: Table, patients: Ints | None = None, marked: str = "") -> Preview:
    """A preview of the table as it was read: of these patients or else all, with one column `marked`."""
    columns, chosen = table.columns, np.arange(len(table)) if patients is None else patients

    def cells(row: int) -> Sequence[str]:
        return _Lazy(len(columns), lambda place: columns[place].label(columns[place].values[chosen[row]]))

    names = [column.name for column in columns]
    return Preview(
        names,
        _Lazy(len(chosen), cells),
        _Lazy(len(chosen), lambda row: table.rows[chosen[row]]),
        [position for position, column in enumerate(columns) if column.kind == "number"],
        marked_column=names.index(marked) if marked in names else None,
    )


def as_saved(source: Source, options: ReadOptions, progress: Progress) -> tuple[Preview, tuple[str, ...]]:
    """The top of the file, and the names of its sheets."""
    rows = raw_rows(source, options, PREVIEW_ROWS + (options.header_row or 0))
    letters = [column_letters(position) for position in range(len(rows[0]) if rows else 0)]
    return Preview(letters, rows, marked_row=options.header_row and options.header_row - 1), sheet_names(source)


def cells_of(notice: Notice, source: Source, table: Table, progress: Progress) -> Preview:
    """The rows that a notice names, as they were saved if that is within reach."""
    header = table.options.header_row or 1
    deepest = max((*notice.rows, header))
    saved = raw_rows(source, table.options, deepest) if deepest <= DEEPEST_ROW else ()
    if len(saved) < deepest:
        return as_read(table, np.flatnonzero(np.isin(table.rows, notice.rows)), notice.column)
    names = saved[header - 1]
    alike = [position for position, name in enumerate(names) if name_key(name) == name_key(notice.column)]
    marked = alike[0] if notice.column and alike else None
    return Preview(names, [saved[number - 1] for number in notice.rows], notice.rows, marked_column=marked)


# The summary.

MOST_VALUES = 100  # that a list to tick can usefully hold
COHORT_NOTICES = ("eligibility_unknown", "too_few_results", "identical_rows")  # that only a whole study can give

Counts = tuple[tuple[str, int], ...]


@dataclass(frozen=True, eq=False)
class DataSummary:
    table: Table | None = None
    study: Study = field(default_factory=Study)
    roles: dict[str, Role] = field(default_factory=dict)
    profiles: dict[str, Profile] = field(default_factory=dict)
    outcomes: Counts = ()  # empty if there are too many
    diagnoses: tuple[str, ...] = ()  # those outcomes that are no word for "not known"
    decisions: Counts = ()  # of the column of today's decisions
    notices: tuple[Notice, ...] = ()
    flow: Counts = ()
    analysed: Counts = ()  # the patients with each diagnosis
    sample: Cohort | None = None  # a patient of the cohort, to try a typed protocol on
    refusal: str = ""  # why there is no cohort

    def answers(self, study: Study) -> bool:
        """Whether it was worked out for this study's outcome and diagnoses."""
        mine, theirs = self.study, with_sound_costs(study)
        return all(
            getattr(mine, name) == getattr(theirs, name) for name in ("outcome", "positive", "cost_matrix", "normal")
        )


def _bearing(study: Study) -> Study:
    """The study without what cannot change the findings, so that typing a cost recomputes nothing."""
    practice, study = study.review.practice_column, with_sound_costs(study)
    return Study(
        outcome=study.outcome,
        positive=study.positive,
        cost_matrix=study.cost_matrix,
        normal=study.normal,
        prices=tuple(replace(price, price=0, group="", price_in_group=None, minutes=0) for price in study.prices),
        ignore=study.ignore,
        include=study.include,
        confirmed=study.confirmed,
        context=study.context,
        patient_id=study.patient_id,
        derived=study.derived,
        rules=study.rules,
        directions=study.directions,
        rule_in_if=study.rule_in_if,
        never_rule_out_if=study.never_rule_out_if,
        never_exclude_if=study.never_exclude_if,
        only_if=study.only_if,
        verified_if=study.verified_if,
        past_blanks=study.past_blanks,
        blanks_by_test=study.blanks_by_test,
        folds=study.folds,
        date_column=study.date_column,
        review=Review(practice_column=practice and PracticeColumn(practice.column, ())),
    )


def _counts(table: Table, name: str) -> Counts:
    column = table.find(name) if name else None
    if column is None or len(np.unique(column.values)) > MOST_VALUES:
        return ()
    return outcome_counts(column)


def _analysed(cohort: Cohort) -> Counts:
    """The illnesses come first."""
    names, first = cohort.differential.diagnoses, cohort.differential.has_normal
    counts = tuple(zip(names, np.bincount(cohort.diagnosis, minlength=len(names)).tolist(), strict=True))
    return counts[first:] + counts[:first]


def summarise(table: Table, study: Study, earlier: DataSummary, progress: Progress) -> DataSummary:
    """What the loader shows of this table under the study. What still holds of the `earlier` summary is reused."""
    differential, diagnosis = row_diagnoses(table, study)
    known, outcomes = diagnosis < len(differential.diagnoses), _counts(table, study.outcome)
    same = earlier.table == table and earlier.answers(study) and earlier.study.confirmed == study.confirmed
    profiles = earlier.profiles if same else {}
    for column in () if same else table.columns:
        progress("", 0)
        profiles[column.name] = column_profile(column, differential, diagnosis)
    cohort, refusal = None, ""
    # The prices have a page of their own, and are incomplete all the while that they are being typed.
    priced = tuple(price.test for price in study.prices if table.find(price.test))
    try:
        cohort = build_cohort(table, replace(study, prices=(), include=(*study.include, *priced)))
    except InputError as error:
        refusal = str(error)
    progress("", 0)
    practice, notices = study.review.practice_column, study_notices(table, study)
    notices += tuple(notice for notice in (cohort.notices if cohort else ()) if notice.code in COHORT_NOTICES)
    return DataSummary(
        table,
        study,
        roles_of(table, study),
        profiles,
        outcomes,
        known_outcomes(table.column(study.outcome)) if outcomes else (),
        _counts(table, practice.column if practice else ""),
        notices,
        cohort.flow if cohort else flow(table, known) if known.any() else (),
        _analysed(cohort) if cohort else (),
        cohort.take(np.arange(1)) if cohort else None,
        refusal,
    )


class DataSummariser(QObject):
    changed = Signal()

    def __init__(self, document: Document, parent: QObject) -> None:
        super().__init__(parent)
        self._document = document
        self._asked: tuple[Table | None, Study] | None = None
        self.summary = DataSummary()
        document.opened.connect(self._forget)
        document.inputs_changed.connect(self._follow)
        self._follow()

    def outcome_choices(self) -> list[str]:
        """The columns, with the likeliest outcomes first: those of two values. Ids and the like come last."""
        table, profiles = self._document.table, self.summary.profiles

        def rank(column: Column) -> tuple[bool, bool]:
            return bool(column.not_a_test), column.name not in profiles or len(profiles[column.name].labels) != 2

        return [column.name for column in sorted(table.columns if table else (), key=rank)]

    def practice_fault(self) -> str:
        form, sample = self._document.study.review.practice_form, self.summary.sample
        try:
            if form and sample:
                practice_protocol(form, sample, self._document.study.derived)
        except InputError as error:
            return str(error)
        return ""

    def _forget(self) -> None:
        self._asked = None
        self._take(DataSummary())

    def _follow(self) -> None:
        table, study = self._document.table, _bearing(self._document.study)
        if (table, study) == self._asked:
            return
        self._asked = (table, study)
        if table is None:
            self._document.worker.cancel("data summary")
            self._take(DataSummary())
        else:
            self._document.submit("data summary", "", partial(summarise, table, study, self.summary), self._take)

    def _take(self, summary: DataSummary) -> None:
        self.summary = summary
        self.changed.emit()
