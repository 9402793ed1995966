"""The answer for one patient whose results are typed in as they arrive."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from engine.analysis.applying import Decision, apply_protocol
from engine.cohort.new_patients import typed_patient
from engine.model.messages import InputError
from engine.model.protocol import Protocol
from engine.presentation.blocks import Block, Text
from engine.presentation.notices import message
from engine.presentation.patients import path_grid


@dataclass(frozen=True)
class Answer:
    decision: Decision
    blocks: tuple[Block, ...]  # the path, and anything doubtful about what was typed


def typed_answer(protocol: Protocol, results: Mapping[str, str], unavailable: Collection[str] = ()) -> Answer:
    """A test that is `unavailable` follows the rule for a missing result. A slip of the keys never does."""
    patient = typed_patient(protocol.measures, {name: results[name] for name in results if name not in unavailable})
    for name in results:
        if patient.unseen[name][0]:
            raise InputError(f"{name}: “{results[name]}” cannot be read. Type a number, or leave it empty.")
    pending = {name for name in patient.blank if patient.blank[name][0] and name not in unavailable}
    blank = {m.name: np.array([not pending.isdisjoint(m.inputs or (m.name,))]) for m in protocol.measures}
    patient = replace(patient, blank=blank)
    doubts = (Text(message(notice), "warning") for notice in patient.table.notices if notice.severity == "warning")
    path = (path_grid(protocol, patient, 0),) if protocol.steps else ()
    return Answer(apply_protocol(protocol, patient)[0], (*doubts, *path))
