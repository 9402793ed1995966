"""A table of new patients and what a protocol says about them, worked out on the worker's thread."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from app.drawing.theme import SIGNS
from engine.analysis.applying import Blank, Decisions, apply_protocol
from engine.analysis.external_validation import audit
from engine.analysis.sharing import SharedProtocol
from engine.cohort.new_patients import NewPatients, read_new_patients
from engine.model.messages import InputError, Notice, Progress
from engine.model.table import Column, ReadOptions, Source
from engine.presentation.blocks import Block, Bullets, Text
from engine.presentation.notices import message
from engine.presentation.patients import audit_blocks, decision_text, has_outcomes, note_text, tally_text, tests_text


@dataclass(frozen=True, eq=False)
class Batch:
    shared: SharedProtocol
    patients: NewPatients
    decisions: dict[Blank, Decisions]  # under either meaning of a blank
    tallies: dict[Blank, str]
    audit: tuple[Block, ...]  # empty without outcomes
    notices: tuple[Block, ...]


def decide(
    shared: SharedProtocol, source: Source, options: ReadOptions, progress: Progress, earlier: Sequence[Notice] = ()
) -> Batch:
    """`earlier` are the notices of making the source."""
    patients = read_new_patients(source, shared.protocol.measures, options, progress)
    blanks: tuple[Blank, ...] = ("pending", "unavailable")
    decisions = {blank: apply_protocol(shared.protocol, patients, blank, shared.endings) for blank in blanks}
    tallies = {blank: tally_text(own) for blank, own in decisions.items()}
    notices = (*earlier, *patients.table.notices)
    warnings = (Text(message(notice), "warning") for notice in notices if notice.severity == "warning")
    others = tuple(message(notice) for notice in notices if notice.severity != "warning")
    told: tuple[Block, ...] = (*warnings, *([Bullets("", others)] if others else []))
    return Batch(shared, patients, decisions, tallies, _audit(shared, patients), told)


def _audit(shared: SharedProtocol, patients: NewPatients) -> tuple[Block, ...]:
    """Outcomes that cannot be read are no reason to withhold the verdicts."""
    try:
        return audit_blocks(shared, *audit(shared, patients)) if has_outcomes(shared, patients) else ()
    except InputError as refusal:
        return (Text(f"There is no audit. {refusal}", "warning"),)


class DecisionRows(Sequence[tuple[str, ...]]):
    """Each row is worded only when it is shown."""

    def __init__(self, batch: Batch, blank: Blank, ids: Column | None) -> None:
        self._rows, self._decisions, self._ids = batch.patients.table.rows, batch.decisions[blank], ids
        self._measures = batch.shared.protocol.measures
        self.headings = ("Row", *([ids.name] if ids else []), "Decision", "Tests so far", "Note")

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, patient: Any) -> Any:
        decision, ids = self._decisions[patient], self._ids
        own = [ids.label(ids.values[patient])] if ids else []
        sign = "→" if decision.decision == "order" else SIGNS[decision.decision]
        return (
            str(self._rows[patient]),
            *own,
            f"{sign} {decision_text(decision, self._measures)}",
            tests_text(decision.tests, self._measures),
            note_text(decision, self._measures),
        )
