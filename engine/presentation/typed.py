"""The answer for one patient whose results are typed in as they arrive."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from engine.cohort.new_patients import typed_patient
from engine.model.messages import InputError
from engine.model.metrics import EndingRisk
from engine.model.protocol import Protocol
from engine.model.table import Measure
from engine.presentation.blocks import Block, Text
from engine.presentation.notices import message
from engine.presentation.patient_path import path_grid
from engine.presentation.patients import note_text
from engine.presentation.words import with_interval
from engine.use.applying import Decision, apply_protocol


@dataclass(frozen=True)
class Answer:
    decision: Decision
    blocks: tuple[Block, ...]  # the path, and anything doubtful about what was typed


def fields_by_round(protocol: Protocol) -> list[tuple[str, list[Measure]]]:
    """The results to ask for, each under the earliest round that can order it."""
    earliest: dict[str, int] = {}
    for rounds in dict.fromkeys(protocol.rounds_through):
        for number, tests in enumerate(rounds, 1):
            earliest |= {test: min(number, earliest.get(test, number)) for test in tests}
    found: dict[int, list[Measure]] = {}
    for measure in protocol.measures:
        if not measure.formula:
            found.setdefault(earliest.get(measure.name, 0), []).append(measure)
    return [(f"Round {number}" if number else "Who it is for", found[number]) for number in sorted(found)]


def typed_answer(
    protocol: Protocol, results: Mapping[str, str], unavailable: Collection[str] = (), risks: Sequence[EndingRisk] = ()
) -> Answer:
    """A test that is `unavailable` follows the rule for a missing result. A slip of the keys never does."""
    patient = typed_patient(protocol.measures, {name: results[name] for name in results if name not in unavailable})
    for name in results:
        if patient.unseen[name][0]:
            raise InputError(
                f"{protocol.measure(name).title}: “{results[name]}” cannot be read. Type a number, or leave it empty."
            )
    for notice in patient.unchecked_units:
        raise InputError(
            f"{protocol.measure(notice.column).title}: the protocol records no unit, so “{notice.values['unit']}” "
            "cannot be checked. Type the number alone, in the unit of the past patients' results."
        )
    pending = {name for name in patient.blank if patient.blank[name][0] and name not in unavailable}
    blank = {m.name: np.array([not pending.isdisjoint(m.inputs or (m.name,))]) for m in protocol.measures}
    patient = replace(patient, blank=blank)
    doubts = (Text(message(notice), "warning") for notice in patient.table.notices if notice.severity == "warning")
    decision = apply_protocol(protocol, patient, risks=risks)[0]
    note, path = note_text(decision, protocol.measures), path_grid(protocol, patient, 0, decision, "pending")
    blocks: tuple[Block, ...] = (
        *([Text(f"{note}.", "warning")] if note else []),
        *(
            [Text(f"Risk {with_interval(decision.risk)}: the share of positives to expect here, held out.")]
            if decision.risk
            else []
        ),
        *doubts,
        *([path] if path.rows else []),
    )
    return Answer(decision, blocks)
