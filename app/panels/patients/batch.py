"""A table of new patients and what a protocol says about them, worked out on the worker's thread."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from app.drawing.theme import SIGNS
from engine.cohort.new_patients import NewPatients, read_new_patients
from engine.model.messages import Notice, Progress
from engine.model.table import Column, ReadOptions, Source
from engine.model.versions import SharedProtocol
from engine.presentation.blocks import Block, Bullets, Text
from engine.presentation.notices import message
from engine.presentation.use.patients import ANSWER_HEADINGS, answer_cells, stop_for_units, tally_text
from engine.use.applying import Blank, Decisions, apply_protocol
from engine.use.audit import Audit, AuditColumns, audit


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
    """`earlier` are the notices of making the source."""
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
        sign = "→" if decision.decision == "order" else SIGNS[decision.decision]
        verdict, *rest = answer_cells(decision, self._shared)
        return (str(self._rows[patient]), *named, f"{sign} {verdict}", *rest)
