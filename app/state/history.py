"""The user's inputs, and the steps back and forth between their versions."""

from dataclasses import dataclass, field
from functools import cached_property

from engine.model.messages import InputError
from engine.model.study import Study
from engine.model.table import Source, Table, matching

MOST_STEPS = 200
MOST_CELLS = 60_000_000  # about 500 MB of earlier readings of the file


@dataclass(frozen=True)
class Inputs:
    """The table is the source as read with `study.reading`; it is None if that reading was refused."""

    source: Source | None = None
    table: Table | None = None
    study: Study = field(default_factory=Study)
    refusal: InputError | None = None

    @cached_property
    def test_columns(self) -> tuple[str, ...]:
        from engine.cohort.roles import test_columns

        return tuple(column.name for column in test_columns(self.table, self.study)) if self.table else ()

    @property
    def tests(self) -> tuple[str, ...]:
        """With the derived ones that the learners are offered."""
        offered = (derived.name for derived in self.study.derived if not matching(derived.name, self.study.ignore))
        return (*self.test_columns, *offered)


class History:
    def __init__(self, now: Inputs) -> None:
        self.now = now
        self._past: list[tuple[str, Inputs]] = []
        self._future: list[tuple[str, Inputs]] = []

    @property
    def undo_label(self) -> str:
        """The name of the step that would be undone; empty if there is none."""
        return self._past[-1][0] if self._past else ""

    @property
    def redo_label(self) -> str:
        return self._future[-1][0] if self._future else ""

    def push(self, inputs: Inputs, label: str) -> None:
        self._past.append((label or "change", self.now))
        self._future.clear()
        self.now = inputs
        while len(self._past) > MOST_STEPS or self._cells_kept() > MOST_CELLS:
            del self._past[0]

    def undo(self) -> None:
        self._move(self._past, self._future)

    def redo(self) -> None:
        self._move(self._future, self._past)

    def _move(self, origin: list[tuple[str, Inputs]], destination: list[tuple[str, Inputs]]) -> None:
        if origin:
            label, inputs = origin.pop()
            destination.append((label, self.now))
            self.now = inputs

    def _cells_kept(self) -> int:
        tables = {inputs.table for _, inputs in self._past} - {self.now.table}
        return sum(len(table) * len(table.columns) for table in tables if table is not None)
