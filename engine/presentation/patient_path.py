"""The way by which one patient came to their verdict or their next round, read from the decision table."""

from collections.abc import Iterator

import numpy as np

from engine.cohort.new_patients import NewPatients
from engine.expressions.formula import truth
from engine.model.protocol import Protocol
from engine.presentation.blocks import Grid, Heading
from engine.presentation.branches import bands_text, points_text
from engine.presentation.conditions import by_name, condition_text, name_of
from engine.presentation.ward import each_check
from engine.presentation.words import NO_VALUE, label, minus
from engine.scoring import decision_table as rows
from engine.scoring.routing import Cells, Checker, Move, moves
from engine.use.applying import Blank, Decision, columns_read

Line = tuple[str, str, str, str, str]
POINTS = 3  # the column
FINDINGS = {rows.BEYOND_LIMIT: "beyond its limit", rows.IMPLAUSIBLE: "implausible", rows.NO_RESULT: "not usable"}
ONE = np.array([0])


class _Path:
    def __init__(self, protocol: Protocol, patients: NewPatients, patient: int, blank: Blank) -> None:
        one = np.array([patient])
        self.table, self.measures = rows.compile_table(protocol), by_name(protocol.measures)
        self.unseen = {name: flags[one] for name, flags in patients.unseen.items()}
        self.pending = {name: flags[one] for name, flags in patients.blank.items()} if blank == "pending" else None
        columns = {name: column.take(one) for name, column in columns_read(patients).items()}
        cells = Cells(self.pending, self.unseen)
        self.checker, self.moves = Checker(protocol, columns, 1, cells), list(moves(self.table, columns, 1, cells))
        self.read = {protocol.steps[move.step[0]].test for move in self.moves if move.step[0] >= 0}

    def line(self, test: str, band: str = "", points: str = "", then: str = "") -> Line:
        column = self.checker.columns[test]
        read = column.label(column.values[0])
        result = dict(self.measures[test].value_names).get(read, read) or NO_VALUE
        if self.pending and any(self.pending[name][0] for name in self.measures[test].obtains):
            result = "not in yet"
        elif test in self.unseen and self.unseen[test][0]:
            result = "not recognised"
        return name_of(test, self.measures), result, band, points, then

    def judged(self, check: rows.Judged, then: str) -> Line:
        kind = "Only for" if check.condition == self.table.protocol.safeguards.only_if else "Red flag"
        met = truth(check.condition, self.checker.columns)[0]
        found = "unknown" if np.isnan(met) else "met" if met else "not met"
        return f"{kind}: {condition_text(check.condition.text, self.measures)}", found, "", "", then

    def lines(self, decision: Decision) -> Iterator[Line]:
        opening, before = self.table.protocol.opening, 0
        for move in self.moves:
            number = int(move.stage[0])
            stage = self.table.stages[number]
            followed = stage.rows[move.row[0]]
            if 0 < number <= len(opening):  # a test that a step reads has its line there
                yield from (self.line(test) for test in opening[number - 1] if test not in self.read)
            for passed in stage.rows[: move.row[0]] if stage.step < 0 else ():
                yield from (self.judged(check, "go on") for check in passed.when if isinstance(check, rows.Judged))
            if isinstance(followed.then, rows.Order):
                if stage.step >= 0:
                    yield from (self.line(test, then="order it") for test in decision.next_tests)
                return
            if stage.step >= 0:
                yield self.step(move, before, _then(followed))
            if followed.reason != rows.BY_STEPS and followed.when:
                yield from self.safeguard(followed)
            if move.veto[0] >= 0:
                for veto in self.table.vetoes:
                    if self.checker.fits_all(veto.when[1:], ONE)[0]:
                        yield from self.safeguard(veto, " instead")
            before = int(move.least[0, 0])

    def step(self, move: Move, before: int, then: str) -> Line:
        step, least, most = self.table.protocol.steps[move.step[0]], int(move.least[0, 0]), int(move.most[0, 0])
        low, high = (int(band[0]) for band in self.checker.placed(step.test, step.bands, True))
        total = " to ".join(dict.fromkeys(minus(str(end)) for end in (least, most)))
        points = f"{points_text(least - before)} (total {total})" if least == most else f"total {total}"
        band = bands_text(step.bands, tuple(range(low, high + 1)), self.measures[step.test])
        return self.line(step.test, band, points if step.points else "", then)

    def safeguard(self, row: rows.Row, instead: str = "") -> Iterator[Line]:
        """A line for each thing that made this row fit."""
        for check in each_check(row.when[-1]):
            if isinstance(check, rows.Judged) and self.checker.fits(check, ONE)[0]:
                yield self.judged(check, _then(row) + instead)
            elif self.checker.fits(check, ONE)[0]:
                yield from (
                    self.line(test, FINDINGS[row.reason], "", _then(row) + instead) for test in rows.tests_read(check)
                )


def _then(row: rows.Row) -> str:
    return row.then.verdict if isinstance(row.then, rows.Decide) else "go on"


def path_grid(protocol: Protocol, patients: NewPatients, patient: int, decision: Decision, blank: Blank) -> Grid:
    """A line for each result and safeguard on the way of one of the patients, who was given this decision."""
    lines = list(dict.fromkeys(_Path(protocol, patients, patient, blank).lines(decision)))
    headings = (label("Test"), label("Result"), label("Band"), Heading("Points"), label("Then"))
    shown = [at for at in range(len(headings)) if at != POINTS or any(line[POINTS] for line in lines)]
    return Grid("Path", tuple(headings[at] for at in shown), tuple(tuple(line[at] for at in shown) for line in lines))
