"""Running a protocol on patients whose results may not all be in."""

from dataclasses import dataclass
from typing import Literal

from engine.cohort.new_patients import NewPatients
from engine.model.arrays import Ints
from engine.model.costs import VERDICTS
from engine.model.protocol import Protocol
from engine.scoring.pricing import step_paths
from engine.scoring.routing import WAITING, endings
from engine.validation.intervals import alike

Blank = Literal["pending", "unavailable"]


@dataclass(frozen=True)
class Decision:
    decision: Literal["rule in", "rule out", "refer", "order"]
    tests: tuple[str, ...]  # ordered so far
    next_test: str | None
    unrecognised: tuple[str, ...]  # those of `tests` whose result could not be read, and was taken as missing

    @property
    def note(self) -> str:
        return f"Not recognised, so taken as missing: {', '.join(self.unrecognised)}" if self.unrecognised else ""


@dataclass(frozen=True, eq=False)
class Decisions:
    """Many patients share few answers, so each distinct answer is kept once."""

    distinct: tuple[Decision, ...]
    which: Ints

    def __len__(self) -> int:
        return len(self.which)

    def __getitem__(self, patient: int) -> Decision:
        return self.distinct[self.which[patient]]


def apply_protocol(protocol: Protocol, patients: NewPatients, blank: Blank = "pending") -> Decisions:
    """A blank is a test not done yet ("pending"), or one that was ordered and gave no result ("unavailable")."""
    ended = endings(protocol, patients.columns, len(patients.table), patients.blank if blank == "pending" else None)
    paths = step_paths(protocol)
    waiting = ended.verdict == WAITING
    inputs = {name for measure in protocol.measures for name in measure.inputs}
    marks = (*patients.unseen.values(), *(patients.blank[name] & waiting for name in sorted(inputs)))
    which, example = alike(ended.step, ended.verdict, *(flags for flags in marks if flags.any()))

    def decision(patient: int) -> Decision:
        tests, next_test = paths.orders[paths.of_step[ended.step[patient]]], None
        if waiting[patient]:
            measure = protocol.measure(protocol.steps[ended.step[patient]].test)
            next_test = next(name for name in measure.inputs or (measure.name,) if patients.blank[name][patient])
            tests = tests[: tests.index(next_test)]
        unrecognised = tuple(name for name in tests if patients.unseen[name][patient])
        return Decision("order" if next_test else VERDICTS[ended.verdict[patient]], tests, next_test, unrecognised)

    return Decisions(tuple(map(decision, example)), which)
