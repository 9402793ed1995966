"""Patients to whom a protocol is applied, read as the protocol's own patients were."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace

import numpy as np

from engine.cohort.ranges import in_other_units
from engine.expressions.formula import FAR, Censored, stops_at_zero, worked_out
from engine.model.arrays import Flags, Ints
from engine.model.messages import InputError, Notice, Progress, no_progress, part_of
from engine.model.table import (
    Column,
    ColumnChoice,
    Measure,
    ReadOptions,
    Source,
    Table,
    column_lacking,
    name_key,
    number_text,
    suggest,
)
from engine.reading.grid import text_cells
from engine.reading.notes import ColumnNotes, quoted, rows_notice
from engine.reading.table import AS_FOUND, Sheet, open_sheet
from engine.reading.values.categories import placed
from engine.reading.values.cells import WORD, is_marked_critical, unit_in_name, unit_key
from engine.reading.values.columns import note_changes, read_column
from engine.reading.values.numbers import AmbiguousMark, DecimalMark, as_measured, read_numbers, settle_units
from engine.reading.values.parsed import (
    Parsed,
    keeps_case,
    label_key,
    missing_code_test,
    new_replacements,
    parse_column,
)

_TYPED = "The typed patient"


@dataclass(frozen=True, eq=False)
class NewPatients:
    """All but the table are by the measure's name."""

    table: Table
    columns: dict[str, Column]
    blank: dict[str, Flags]  # the cell holds no result
    unseen: dict[str, Flags]  # the cell cannot be read, and its value is NaN; or it marks its number as critical
    censored: dict[str, Censored] = field(default_factory=dict)  # the columns that hold a result such as `<20`
    unchecked_units: tuple[Notice, ...] = ()  # of columns whose cells name a unit, where the protocol records none

    def __len__(self) -> int:
        return len(self.table)

    def other_units(self) -> tuple[Notice, ...]:
        """One for each whole column that looks as if it were in another unit, or names one that cannot be checked."""
        if self.table.find("expected_decision"):  # the hand-over's made-up cases, which crowd round the cut-offs
            return ()
        found = in_other_units(self.columns.values())
        far_off = (Notice("other_unit", "warning", {"large": large}, name) for name, large in found.items())
        return (*far_off, *(notice for notice in self.unchecked_units if notice.column not in found))


def read_new_patients(
    source: Source, measures: Sequence[Measure], options: ReadOptions = AS_FOUND, progress: Progress = no_progress
) -> NewPatients:
    """A file's patients, with each of a protocol's `measures` read as it was for the past patients."""
    real = [measure for measure in measures if not measure.formula]
    names = [name for measure in real for name in (measure.name, measure.caption) if name]
    # A protocol that tests nobody expects no column, but its patients may still be rows with only an id.
    sheet = open_sheet(source, options, names or ["id"], part_of(progress, 0, 0.7))
    wanted, rows = _locate(sheet, real), sheet.body.rows
    columns, unseen = {}, {}
    short, slipped = _uneven_rows(sheet)

    def reader(cells: Parsed, choice: ColumnChoice, decimal_mark: DecimalMark) -> tuple[Column, list[Notice]]:
        if measure := wanted.get(choice.name):
            columns[measure.name], unseen[measure.name], notices = _read_as(measure, cells, decimal_mark, rows)
            return replace(_plain(columns[measure.name]), name=choice.name), notices
        try:
            column = read_column(cells, choice, decimal_mark, rows)[0]
        except AmbiguousMark:  # no reason to stop over a column that the protocol does not read
            column = read_column(cells, replace(choice, kind="text"), decimal_mark, rows)[0]
        if short.any():
            slipped[short & _out_of_place(cells, ~short)] = True
        return column, []

    choices = (*options.columns, *(_choice(measure, name) for name, measure in wanted.items()))
    table = sheet.table(replace(options, columns=choices), reader, part_of(progress, 0.7, 1))
    if slipped.any():
        columns = {name: _without(column, slipped) for name, column in columns.items()}
        unseen = {name: flags | slipped for name, flags in unseen.items()}
        table = replace(table, notices=(rows_notice("slipped_rows", "warning", rows[slipped]), *table.notices))
    return _completed(replace(table, options=sheet.used(options)), measures, columns, unseen)


def typed_patient(measures: Sequence[Measure], results: Mapping[str, str]) -> NewPatients:
    """One patient. A test that `results` lacks is blank."""
    typed = {name_key(name): text for name, text in results.items()}
    rows, columns, unseen, notices = np.array([1]), {}, {}, []
    for measure in measures:
        if not measure.formula:
            text = results.get(measure.name, typed.get(name_key(measure.name), ""))
            cells = parse_column(text_cells([text]), _choice(measure, measure.name))
            try:
                columns[measure.name], unseen[measure.name], found = _read_as(measure, cells, DecimalMark(_TYPED), rows)
            except AmbiguousMark:
                raise InputError(f"{measure.name}: “{text}” is ambiguous. Type it without the comma.") from None
            notices += found
    table = Table(_TYPED, "", tuple(map(_plain, columns.values())), rows, notices=tuple(notices))
    return _completed(table, measures, columns, unseen)


def _uneven_rows(sheet: Sheet) -> tuple[Flags, Flags]:
    """The rows of a text file that have too few cells, and those that have more than the others."""
    body = sheet.body
    if not body.origin.separator:
        return np.zeros(len(body.rows), dtype=bool), np.zeros(len(body.rows), dtype=bool)
    counts, of_header = body.origin.field_counts[body.rows - 1], body.origin.field_counts[body.header_row - 1]
    return counts <= max(body.places.values()), counts > max(np.median(counts), of_header)


def _out_of_place(cells: Parsed, whole: Flags) -> Flags:
    """Where the whole rows all hold numbers or all hold words, the cells that do not.

    Some programs leave out a row's last cells if they are empty, so a short row alone proves no slip.
    """
    kinds = cells.cells.spread([{"number": 1, "word": 2}.get(token.kind, 0) for token in cells.tokens])
    usual = np.unique(np.nan_to_num(kinds[whole]))
    return kinds != usual[0] if len(usual) == 1 and usual[0] else np.zeros(len(kinds), dtype=bool)


def _without(column: Column, patients: Flags) -> Column:
    parts = ("values", "low", "high") if isinstance(column, Censored) else ("values",)
    return replace(column, **{part: np.where(patients, np.nan, getattr(column, part)) for part in parts})  # type: ignore[arg-type]


def _choice(measure: Measure, name: str) -> ColumnChoice:
    replacements = new_replacements(measure)
    return ColumnChoice(name, measure.kind, measure.missing_codes, replacements, keep_case=keeps_case(measure))


def _locate(sheet: Sheet, measures: Sequence[Measure]) -> dict[str, Measure]:
    """The measures, by the sheet's own names for them. A label that the card prints serves, if it names one alone."""
    wanted, lacking = {}, []
    uses = Counter(name_key(name) for measure in measures for name in (measure.name, measure.caption))
    for measure in sorted(measures, key=lambda measure: measure.name not in sheet.body.columns):
        name = sheet.find(measure.name)
        if name is None and measure.caption and uses[name_key(measure.caption)] == 1:
            name = sheet.find(measure.caption)
        if name is None or name in wanted:
            lacking.append(measure.name)
        elif name in sheet.body.repeated:
            raise InputError(
                f"{sheet.source.name} has several columns of one name, and their order cannot show which is "
                f"“{measure.name}”. Give that name to the right one alone."
            )
        else:
            wanted[name] = measure
    if lacking:
        spare = [name for name in sheet.body.columns if name not in wanted]
        hint = suggest(lacking[0], spare) if spare else ""
        raise column_lacking(
            f"{sheet.source.name} has no column {quoted(lacking, most=20)}, which the protocol needs. "
            f"Add it, empty if the test is not done yet. {hint if hint.endswith('?') else ''}".strip(),
            "".join(lacking),
            sheet.body.origin.encoding,
        )
    return wanted


def _read_as(
    measure: Measure, cells: Parsed, decimal_mark: DecimalMark, rows: Ints
) -> tuple[Column, Flags, list[Notice]]:
    notes = ColumnNotes(measure.name, rows)
    if measure.kind == "number":
        cells, units = settle_units(as_measured(cells, notes, measure.unit), measure.unit)
        cells, units = _without_stray_units(measure, cells, units)
        _check_units(measure, cells, units, decimal_mark.file, notes)
        cells, critical = _with_marks_read(measure, cells)
        numbers = read_numbers(cells, "".join(units), decimal_mark, notes)
        values, strange = numbers.values, numbers.unreadable | critical
    else:
        choice = _choice(measure, measure.name)
        cells = parse_column(cells.cells.as_text(), choice) if cells.cells.stored else cells
        levels = {label_key(level, choice.keep_case): float(at) for at, level in enumerate(measure.levels)}
        levels |= {level: float(at) for at, level in enumerate(measure.levels)}
        by_text = np.array(
            [levels.get(text, levels.get(label_key(text, choice.keep_case), math.nan)) for text in cells.texts]
        )
        if measure.scale:
            new = np.isnan(by_text) & cells.where(lambda token: token.kind in ("word", "number"))
            by_text[new] = [placed(text, measure.levels, measure.scale) for text in cells.chosen(new)]
            cells.note(notes, "placed_by_size", "warning", new & ~np.isnan(by_text))
        by_text[cells.where(lambda token: token.kind == "missing")] = math.nan
        values = cells.cells.spread(by_text)
        strange = np.isnan(by_text) & cells.where(lambda token: token.kind in ("word", "number"))
        cells.note(notes, "unseen_category", "warning", strange)
    column = Column(**asdict(measure), values=values)
    note_changes(cells, column, notes)
    unseen = np.zeros(len(rows), dtype=bool)
    unseen[cells.cells.holding(strange)] = True
    return _with_spans(column, cells), unseen, notes.notices


def _with_marks_read(measure: Measure, cells: Parsed) -> tuple[Parsed, Flags]:
    """The cells, in which a missing code stays no result beside a flag or a unit; and the texts marked as critical."""
    is_code, tokens = missing_code_test(measure.missing_codes), list(cells.tokens)
    critical = cells.where(lambda token: token.unit or token.flagged)
    for at in np.flatnonzero(critical).tolist():
        critical[at] = is_marked_critical(cells.texts[at])
        if not tokens[at].bound and is_code(number_text(tokens[at].value())):
            tokens[at] = WORD
    return replace(cells, tokens=tokens), critical


def _with_spans(column: Column, cells: Parsed) -> Column:
    if column.kind != "number" or not cells.where(lambda token: token.bound).any():
        return column
    below = cells.cells.holding(cells.where(lambda token: token.bound.startswith("<")))
    above = cells.cells.holding(cells.where(lambda token: token.bound.startswith(">")))
    low, high = column.values.copy(), column.values.copy()
    low[below], high[above] = np.where((low[below] >= 0) & stops_at_zero(column), 0, -FAR), FAR
    return Censored(**asdict(column.measure), values=column.values, low=low, high=high)


def _plain(column: Column) -> Column:
    return Column(**asdict(column.measure), values=column.values)


def _without_stray_units(measure: Measure, cells: Parsed, units: list[str]) -> tuple[Parsed, list[str]]:
    """A few cells in a unit that the protocol cannot check are unusable, and the other patients are not held up."""
    if not units or measure.unit or unit_in_name(measure.name) or cells.cells.unit:
        return cells, units
    unchecked = {key for key in map(unit_key, units) if key not in unit_key(measure.name)}
    stray = cells.where(lambda token: unit_key(token.unit) in unchecked)
    if 2 * cells.count(stray) >= cells.count(cells.where(lambda token: token.kind == "number")) + cells.cells.stored:
        return cells, units
    tokens = [WORD if is_stray else token for token, is_stray in zip(cells.tokens, stray, strict=True)]
    return replace(cells, tokens=tokens), [unit for unit in units if unit_key(unit) not in unchecked]


def _check_units(measure: Measure, cells: Parsed, units: list[str], file: str, notes: ColumnNotes) -> None:
    stated = measure.unit or unit_in_name(measure.name)
    expected = stated or "".join(units[:1])
    for unit in units:
        if unit_key(unit) != unit_key(expected):
            at = cells.cells.holding([token.unit == unit for token in cells.tokens])
            where = f", row {notes.rows[at[0]]}" if len(at) and file != _TYPED else ""
            other = f"the protocol's unit is {expected}" if stated else f"other cells have the unit {expected}"
            raise InputError(f"{file}{where}: “{measure.name}” is in {unit}, but {other}. Convert the results.")
    if units and not stated and unit_key(expected) not in unit_key(measure.name):
        notes.notices.append(Notice("unit_unchecked", "warning", {"unit": expected}, measure.name))


def _completed(
    table: Table, measures: Sequence[Measure], columns: dict[str, Column], unseen: dict[str, Flags]
) -> NewPatients:
    columns = {measure.name: columns[measure.name] for measure in measures if not measure.formula}  # in a fixed order
    blank = {name: np.isnan(column.values) & ~unseen[name] for name, column in columns.items()}
    for measure in measures:
        if measure.formula:
            columns[measure.name] = worked_out(measure, columns)
            blank[measure.name] = np.any([blank[name] for name in measure.inputs], axis=0)
            unseen[measure.name] = np.any([unseen[name] for name in measure.inputs], axis=0) & ~blank[measure.name]
    censored = {name: column for name, column in columns.items() if isinstance(column, Censored)}
    unchecked = tuple(notice for notice in table.notices if notice.code == "unit_unchecked")
    table = replace(table, notices=tuple(notice for notice in table.notices if notice not in unchecked))
    plain = {name: _plain(column) for name, column in columns.items()}
    return NewPatients(table, plain, blank, unseen, censored, unchecked)
