"""A table of new patients: a decision for each, its path, the audit and the exports."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QBoxLayout, QGridLayout, QSplitter, QStackedWidget, QWidget
from shiboken6 import isValid

from app.drawing.theme import SIGNS
from app.panels.combine.step import ask_for_joins
from app.panels.common import prompts
from app.panels.common.layout import Hint, Message, PlainLabel, button, column, panel, row
from app.panels.common.tables import TableView, TextModel
from app.panels.inputs.entries import Choices, Combo
from app.panels.inputs.loader.reading_bar import MARKS
from app.panels.results.block_views import SectionView
from app.panels.results.grid_table import Padded
from app.report.pack import AUDIT_FILES, write_audit
from app.state.document import Document
from engine.cohort.new_patients import NewPatients, read_new_patients
from engine.cohort.outcome import known_outcomes, outcome_counts
from engine.cohort.roles import id_of_new_patients
from engine.combining.again import combine_again, fits
from engine.files.atomic import refuse_overwriting
from engine.files.tables import write_decisions
from engine.model.costs import RULE_IN, TWO_SIDES, VERDICTS, Differential
from engine.model.messages import InputError, Notice, Progress
from engine.model.recipe import Recipe
from engine.model.study import PracticeColumn
from engine.model.table import Column, ReadOptions, Source, Table
from engine.model.versions import SharedProtocol
from engine.presentation.blocks import Block, Bullets, Text, tone_of
from engine.presentation.notices import message
from engine.presentation.protocol.conditions import verdict_title
from engine.presentation.use.audit import GROUP_NAMES, audit_blocks
from engine.presentation.use.patients import (
    ACCEPT_UNITS,
    ANSWER_HEADINGS,
    answer_cells,
    note_text,
    path_grid,
    stop_for_units,
    tally_text,
)
from engine.protocols.practice import MOST_DECISIONS
from engine.reading.source import load_source
from engine.reading.table import ENCODINGS, sheet_names
from engine.use.applying import Blank, Decisions, apply_protocol
from engine.use.audit import Audit, AuditColumns, audit

# The decisions, worked out on the worker's thread.


@dataclass(frozen=True, eq=False)
class Answers:
    """Under one meaning of a blank."""

    decisions: Decisions
    tally: str
    audit: Audit
    notices: tuple[Block, ...]


@dataclass(frozen=True, eq=False)
class Batch:
    shared: SharedProtocol
    patients: NewPatients
    answers: dict[Blank, Answers]


def decide(
    shared: SharedProtocol,
    source: Source,
    options: ReadOptions,
    progress: Progress,
    earlier: Sequence[Notice] = (),
    accept_units: bool = False,
) -> Batch:
    """A file's patients with the protocol's decisions and audit, under both meanings of a blank.

    `earlier` are the notices of making the source.
    """
    patients = read_new_patients(source, shared.protocol.measures, options, progress)
    stop_for_units(source.name, doubts := patients.other_units(), accept_units)

    def answers(blank: Blank) -> Answers:
        progress("Following the protocol", 1)
        decisions = apply_protocol(shared.protocol, patients, blank, shared.endings)
        audited = audit(shared, patients, decisions, blank)
        notices = (*doubts, *decisions.notices, *earlier, *patients.table.notices, *audited.notices)
        warnings = (Text(message(notice), "warning") for notice in notices if notice.severity == "warning")
        others = tuple(message(notice) for notice in notices if notice.severity != "warning")
        return Answers(
            decisions, tally_text(decisions), audited, (*warnings, *([Bullets("", others)] if others else []))
        )

    return Batch(shared, patients, {"pending": answers("pending"), "unavailable": answers("unavailable")})


def audit_again(batch: Batch, columns: AuditColumns, progress: Progress) -> Batch:
    """The same decisions, audited with what the user has now said of the table's other columns."""
    answers = {
        blank: replace(found, audit=audit(batch.shared, batch.patients, found.decisions, blank, columns))
        for blank, found in batch.answers.items()
    }
    return replace(batch, answers=answers)


class DecisionRows(Sequence[tuple[str, ...]]):
    """Each row is worded only when it is shown."""

    def __init__(self, batch: Batch, blank: Blank, ids: Column | None) -> None:
        self._rows, self._decisions, self._ids = batch.patients.table.rows, batch.answers[blank].decisions, ids
        self._shared = batch.shared
        self.headings = ("Row", *([ids.name] if ids else []), *ANSWER_HEADINGS)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, patient: Any) -> Any:
        decision, ids = self._decisions[patient], self._ids
        named = [ids.label(ids.values[patient])] if ids else []
        differential = self._shared.protocol.differential
        sign = "→" if decision.decision == "order" else SIGNS[tone_of(differential, decision.decision)]
        verdict, *rest = answer_cells(decision, self._shared)
        return (str(self._rows[patient]), *named, f"{sign} {verdict}", *rest)


# The one question that a file of new patients may raise about how to read it.

# By the flag that a refusal names. The sheets are the file's own.
QUESTIONS: dict[str, tuple[str, Choices]] = {
    "--sheet": ("Sheet", ()),
    "--encoding": ("Encoding", [(name, name) for name in ENCODINGS]),
    "--header-row": ("Row of column names", [(str(number), number) for number in range(1, 101)]),
    "--decimal-mark": ("Decimal mark", MARKS),
}


class ReadingChoice(QWidget):
    chosen = Signal(object)  # ReadOptions

    def __init__(self) -> None:
        super().__init__()
        self._label, self.combo = PlainLabel(wrap=False), Combo()
        self._options, self._field = ReadOptions(), ""
        self.combo.setMinimumWidth(200)
        self.setLayout(row(self._label, self.combo, None))
        self.combo.activated.connect(self._choose)
        self.hide()

    def ask(self, flag: str, options: ReadOptions, sheets: tuple[str, ...]) -> None:
        """Hides itself unless the flag is one that it can settle."""
        self.setVisible(flag in QUESTIONS)
        if flag in QUESTIONS:
            label, choices = QUESTIONS[flag]
            self._options, self._field = options, flag.removeprefix("--").replace("-", "_")
            self._label.setText(label)
            self.combo.setAccessibleName(label)
            self.combo.offer(choices or [(sheet, sheet) for sheet in sheets], getattr(options, self._field))

    def _choose(self) -> None:
        base = ReadOptions() if self._field == "sheet" else self._options
        self.chosen.emit(replace(base, **{self._field: self.combo.value}))


# The page.

READING, EXPORTING, AUDITING = "new patients", "export decisions", "save the audit"
REAUDITING = "audit again"
NOTICES_WIDTH = 260
BLANKS = (("not done yet", "pending"), ("ordered, but no result", "unavailable"))
MEANINGS = (("no decision", ""), *((GROUP_NAMES[verdict], verdict) for verdict in VERDICTS))
MEANINGS_IN_A_ROW = 3
SAY_MEANINGS = "Say what each value means. The audit compares them once one means ruled out."
SPELL_VERDICTS = "The audit compares them once each value is spelt as a verdict of the protocol, or is given a meaning."


class AuditChoices(QWidget):
    """The column of dates, and that of the ward's decisions with the meaning of each of its values."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._table: Table | None = None
        self._differential = TWO_SIDES
        self.date, self.ward = Combo(), Combo()
        self.meanings: dict[str, Combo] = {}
        self._values, choices = QGridLayout(), row()
        for text, combo in (("Months by", self.date), ("What the ward did", self.ward)):
            choices.addLayout(_labelled(text, combo))
        self._hint = Hint()
        self.setLayout(column(row(choices, None), self._hint, row(self._values, None)))
        self.date.activated.connect(self.changed)
        self.ward.activated.connect(self._choose_ward)

    def show_table(self, table: Table, dated_by: str, differential: Differential) -> None:
        self._table, self._differential = table, differential
        self._hint.setText(SAY_MEANINGS if differential.is_two_sided else SPELL_VERDICTS)
        dates = (found.name for found in table.columns if found.kind == "date")
        self.date.offer([("none", ""), *((name, name) for name in dates)], dated_by)
        decisions = (found.name for found in table.columns if _may_hold_decisions(found))
        self.ward.offer([("not given", ""), *((name, name) for name in decisions)], "")
        self._list_values()

    def columns(self, patient_id: str | None) -> AuditColumns:
        """The ward's column counts once the values for ruled out are known or, with a matrix, all verdicts."""
        rule_out, refer, rule_in = (
            tuple(value for value, combo in self.meanings.items() if combo.value == verdict) for verdict in VERDICTS
        )
        is_known = bool(rule_out) if self._differential.is_two_sided else self._are_all_verdicts()
        ward = PracticeColumn(self.ward.value, rule_in, refer, rule_out=rule_out) if is_known else None
        return AuditColumns(patient_id, self.date.value, ward)

    def _are_all_verdicts(self) -> bool:
        if self._table is None or not self.ward.value:
            return False
        try:
            for value in known_outcomes(self._table.column(self.ward.value)):
                self._differential.verdict_named(self.meanings[value].value or value)
        except InputError:
            return False
        return True

    def _choose_ward(self) -> None:
        self._list_values()
        self.changed.emit()

    def _list_values(self) -> None:
        while item := self._values.takeAt(0):
            if widget := item.widget():
                widget.deleteLater()
        table, name = self._table, self.ward.value
        self.meanings = {value: Combo() for value, _ in (outcome_counts(table.column(name)) if table and name else ())}
        self._hint.setVisible(bool(self.meanings))
        for place, (value, combo) in enumerate(self.meanings.items()):
            combo.offer(_meanings(self._differential), "")
            combo.activated.connect(self.changed)
            self._values.addWidget(panel(_labelled(f"“{value}” means", combo, 120)), *divmod(place, MEANINGS_IN_A_ROW))


def _meanings(differential: Differential) -> Choices:
    """With a cost matrix, a value may also stand for the normal verdict, a referral, or the only illness."""
    if differential.is_two_sided:
        return MEANINGS
    sides = VERDICTS if len(differential.illnesses) == 1 else VERDICTS[:RULE_IN]
    meant = sides if differential.has_normal else ("refer",)
    return [("as it is spelt", ""), *((verdict_title(differential.verdict_named(each)), each) for each in meant)]


def _may_hold_decisions(found: Column) -> bool:
    return not (found.not_a_test or found.decimals) and len(found.categories()[1]) <= MOST_DECISIONS


def _labelled(text: str, combo: Combo, width: int = 170) -> QBoxLayout:
    combo.setAccessibleName(text)
    combo.setMinimumWidth(width)
    return row(PlainLabel(text, wrap=False), combo, 10)


class ManyPatients(QWidget):
    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self._shared: SharedProtocol | None = None
        self._source: Source | None = None
        self._sheets: tuple[str, ...] = ()
        self._options = ReadOptions()
        self._combining_notices: tuple[Notice, ...] = ()
        self.batch: Batch | None = None
        self.open_table, self.export = button("Open a table…", self._choose, True), button("Export CSV…", self._export)
        self.save_audit = button("Save the audit…", self._save_audit)
        self.accept_units = button("The units are right: go on", lambda: self._read(self._options, accept_units=True))
        self.tally, self.message, self.reading = PlainLabel(), Message(), ReadingChoice()
        self.blank, self.id_column = Combo(), Combo()
        self.blank.offer(BLANKS, "pending")
        self.rows, self.table = TextModel(self), TableView()
        self.table.setModel(self.rows)
        self.path, self.audit, self.notices = SectionView(), SectionView(), SectionView()
        self.audit_choices = AuditChoices()
        self._named_id: str | None = None  # once the user has chosen one
        self._lay_out()
        self.reading.chosen.connect(self._read)
        self.blank.activated.connect(self._list)
        self.id_column.activated.connect(self._choose_id)
        self.audit_choices.changed.connect(self._audit_again)
        self.table.selectionModel().currentRowChanged.connect(self._show_path)
        self._show(None)

    def _lay_out(self) -> None:
        self.table.setItemDelegate(Padded(self.table))
        self.table.setAccessibleName("Decisions")
        self.table.setSelectionBehavior(self.table.SelectionBehavior.SelectRows)
        self.table.horizontalHeader().setStretchLastSection(True)
        halves = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        halves.addWidget(self.table)
        halves.addWidget(self.path)
        halves.setSizes([600, 400])
        self._pages = QStackedWidget()
        self._pages.addWidget(halves)
        self._pages.addWidget(panel(column(self.audit_choices, self.audit)))
        self.notices.setFixedWidth(NOTICES_WIDTH)
        choices = row()
        for text, combo in (("A blank means", self.blank), ("Id column", self.id_column)):
            choices.addLayout(_labelled(text, combo))
        self._results = panel(column(row(choices, None, self.export, self.save_audit), row(self._pages, self.notices)))
        self._empty = Hint(
            "The table needs a column for each test of the protocol. Outcomes, if any are in, join the audit."
        )
        self._empty.setAlignment(Qt.AlignmentFlag.AlignTop)
        top = row(self.open_table, self.tally, spacing=12)
        top.setStretchFactor(self.tally, 1)
        layout = column(
            top, self.message, row(self.accept_units, None), self.reading, self._results, self._empty, margin=12
        )
        for filler in (self._results, self._empty):
            layout.setStretchFactor(filler, 1)
        self.setLayout(layout)

    def turn(self, *, to_audit: bool) -> None:
        """Show the audit, or else the decisions."""
        self._pages.setCurrentIndex(to_audit)

    def use(self, shared: SharedProtocol) -> None:
        self._shared = shared
        self._read(self._options)

    def open(self, path: Path) -> None:
        self._show(None)
        self._source, self._options, self._combining_notices = None, ReadOptions(), ()
        self._document.input_paths.add(path)
        recipe = self._shared.recipe if self._shared else None

        def done(loaded: tuple[Source, tuple[str, ...]] | None) -> None:
            if loaded:
                self._take_source(loaded)
            elif recipe:
                self._combine(recipe, path)

        self._document.submit(READING, f"Opening {path.name}", partial(_load, path, recipe), done, self._refuse)

    def _combine(self, recipe: Recipe, results: Path) -> None:
        def done(combined: tuple[Source, tuple[Notice, ...]]) -> None:
            self._combining_notices = combined[1]
            self._take_source((combined[0], ()))

        paths = [results, *ask_for_joins(self, recipe)]
        self._document.input_paths.update(paths)
        work = partial(combine_again, recipe, paths)
        self._document.submit(READING, f"Combining {results.name}", work, done, self._refuse)

    def _choose(self) -> None:
        if path := prompts.file_to_open(self, "Open a table of new patients"):
            self.open(path)

    def _take_source(self, loaded: tuple[Source, tuple[str, ...]]) -> None:
        self._source, self._sheets = loaded
        self._read(self._options)

    def _read(self, options: ReadOptions, accept_units: bool = False) -> None:
        if self._source and self._shared:
            self._options = options
            self._show(None)
            work = partial(
                decide, self._shared, self._source, options, earlier=self._combining_notices, accept_units=accept_units
            )
            self._document.submit(READING, f"Reading {self._source.name}", work, self._show, self._refuse)

    def _refuse(self, refusal: InputError) -> None:
        self.message.say(str(refusal), "error")
        self.accept_units.setVisible(refusal.flag == ACCEPT_UNITS)
        several = self._source is not None and len(self._sheets) > 1
        self.reading.ask(refusal.flag or ("--sheet" if several else ""), self._options, self._sheets)

    def _show(self, batch: Batch | None) -> None:
        self.batch = batch
        self._results.setVisible(batch is not None)
        self._empty.setVisible(batch is None)
        self.message.say("")
        self.reading.hide()
        self.accept_units.hide()
        self.tally.setText("")
        if batch is None:
            self.rows.set_rows((), ())
            return
        table = batch.patients.table
        self.reading.ask("--sheet" if len(table.sheets) > 1 else "", table.options, table.sheets)
        proposed = id_of_new_patients(table, batch.shared)
        self.id_column.offer(
            [("none", ""), *((c.name, c.name) for c in table.columns)], proposed.name if proposed else ""
        )
        self._named_id = None
        self.audit_choices.show_table(
            table, batch.answers[self.blank.value].audit.dated_by, batch.shared.protocol.differential
        )
        self._list()

    def _choose_id(self) -> None:
        self._named_id = self.id_column.value
        self._list()
        self._audit_again()

    def _audit_again(self) -> None:
        def done(audited: Batch) -> None:
            if self.batch and self.batch.patients is audited.patients:
                self.batch = audited
                self._list()

        if self.batch:
            work = partial(audit_again, self.batch, self.audit_choices.columns(self._named_id))
            self._document.submit(REAUDITING, "Auditing", work, done)

    def _ids(self, batch: Batch) -> Column | None:
        return batch.patients.table.column(self.id_column.value) if self.id_column.value else None

    def _list(self) -> None:
        if batch := self.batch:
            rows = DecisionRows(batch, self.blank.value, self._ids(batch))
            self.rows.set_rows(rows.headings, rows)
            self.table.resizeColumnsToContents()
            for place in range(len(rows.headings) - 1):  # the path has all the tests, so the note keeps its room
                self.table.setColumnWidth(place, min(self.table.columnWidth(place), self.width() // 3))
            self.table.selectRow(0)
            answers = batch.answers[self.blank.value]
            self.tally.setText(f"{batch.patients.table.name}: {answers.tally}")
            self.audit.show_blocks(audit_blocks(answers.audit, batch.patients, answers.decisions, self._ids(batch)))
            self.notices.show_blocks(answers.notices)
            self.notices.setVisible(bool(answers.notices))

    def _show_path(self) -> None:
        if (batch := self.batch) and (patient := self.table.currentIndex().row()) >= 0:
            blank = self.blank.value
            decision = batch.answers[blank].decisions[patient]
            note = note_text(decision, batch.shared.protocol)
            path = path_grid(batch.shared.protocol, batch.patients, patient, decision, blank)
            self.path.show_blocks([Text(f"{note}.", "warning"), path] if note else [path])

    def _export(self) -> None:
        if (batch := self.batch) is None:
            return
        name = f"{Path(batch.patients.table.name).stem}-decisions.csv"
        if (path := prompts.file_to_save(self, "Export the decisions", name, "CSV files (*.csv)")) is None:
            return
        inputs, decisions = (
            (*self._document.input_paths, self._document.path),
            batch.answers[self.blank.value].decisions,
        )
        ids = self._ids(batch)

        def write(progress: Progress) -> str:
            refuse_overwriting(path, inputs)
            write_decisions(path, batch.shared, batch.patients.table, decisions, ids)
            return f"Saved {path.name}."

        self._document.submit(EXPORTING, f"Writing {path.name}", write, self._tell)

    def _save_audit(self) -> None:
        if (batch := self.batch) is None or not (folder := prompts.folder_to_fill(self, "Save the audit")):
            return
        if any((folder / name).exists() for name in AUDIT_FILES):
            question = f"{folder.name} holds an earlier audit. Replace it?"
            if prompts.ask(self, "Save the audit", question, "Replace", "Cancel") != "Replace":
                return
        inputs, audit = (*self._document.input_paths, self._document.path), batch.answers[self.blank.value].audit

        def write(progress: Progress) -> str:
            notices = write_audit(audit, folder, inputs)
            return " ".join((f"Saved {' and '.join(AUDIT_FILES)} in {folder.name}.", *map(message, notices)))

        self._document.submit(AUDITING, "Writing the audit", write, self._tell)

    def _tell(self, text: str) -> None:
        if isValid(self):  # an export outlives a study that was closed meanwhile
            self.message.say(text, "info")


def _load(path: Path, recipe: Recipe | None, progress: Progress) -> tuple[Source, tuple[str, ...]] | None:
    """None for a raw export, which the recipe must combine first."""
    if recipe and fits(recipe, path):
        return None
    source = load_source(path)
    return source, sheet_names(source)
