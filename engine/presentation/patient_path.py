"""The way by which one patient came to their verdict or their next round."""

from collections.abc import Iterator, Mapping

import numpy as np

from engine.analysis.applying import Blank, Decision, columns_read
from engine.cohort.new_patients import NewPatients
from engine.expressions.formula import truth
from engine.model.arrays import Flags
from engine.model.costs import VERDICTS
from engine.model.protocol import Protocol
from engine.model.safeguards import Condition
from engine.model.table import Column
from engine.presentation.blocks import Grid, Heading
from engine.presentation.branches import bands_text, points_text
from engine.presentation.conditions import by_name, condition_text, name_of
from engine.presentation.words import NO_VALUE, label, minus
from engine.protocols.simplifying import simplified
from engine.scoring.decision_table import BEYOND_LIMIT, IMPLAUSIBLE, NOT_ELIGIBLE, unusable_at
from engine.scoring.routing import WAITING, Cells, Checker, endings, walk

Row = tuple[str, str, str, str, str]
POINTS = 3  # the column


class _Path:
    def __init__(self, protocol: Protocol, patients: NewPatients, patient: int, blank: Blank) -> None:
        one = np.array([patient])
        self.protocol, self.measures = protocol, by_name(protocol.measures)
        self.columns: Mapping[str, Column] = {n: own.take(one) for n, own in columns_read(patients).items()}
        self.unseen = {name for name, flags in patients.unseen.items() if flags[patient]}
        self.pending: dict[str, Flags] | None = None
        if blank == "pending":
            self.pending = {name: flags[one] for name, flags in patients.blank.items()}
        self.cells = Cells(self.pending, {name: flags[one] for name, flags in patients.unseen.items()})

    def result(self, test: str) -> str:
        if self.pending and self.pending[test][0]:
            return "not in yet"
        read = self.columns[test].label(self.columns[test].values[0])
        named = dict(self.measures[test].value_names).get(read, read)
        return "not recognised" if test in self.unseen else named or NO_VALUE

    def condition(self, kind: str, condition: Condition, if_met: str, if_not: str = "go on") -> Row:
        met = truth(condition, self.columns)[0]
        found, then = ("unknown", "") if np.isnan(met) else ("met", if_met) if met else ("not met", if_not)
        return f"{kind}: {condition_text(condition.text, self.measures)}", found, "", "", then

    def opening(self) -> Iterator[Row]:
        """A test that a step reads has its row there, unless the path ends before the steps."""
        guards, had = self.protocol.safeguards, set[str]()
        opened = endings(self.protocol, self.columns, 1, self.cells)
        read = {self.protocol.steps[move.step[0]].test for move in walk(self.protocol, self.columns, 1, self.cells)}
        for tests in self.protocol.opening[: opened.opened[0]]:
            for test in tests:
                if test not in read:
                    yield name_of(test, self.measures), self.result(test), "", "", ""
            for flags, then in ((guards.rule_in_if, "rule in"), (guards.never_rule_out_if, "never rule out")):
                due = (flag for flag in flags if had | set(tests) >= set(flag.inputs) and not had >= set(flag.inputs))
                yield from (self.condition("Red flag", flag, then) for flag in due)
            had.update(tests)

    def steps(self, decision: Decision) -> Iterator[Row]:
        total = 0
        for move in walk(self.protocol, self.columns, 1, self.cells):
            step, branch = self.protocol.steps[move.step[0]], move.branch[0]
            verdict = int(move.route[0]) + len(VERDICTS)
            if verdict == WAITING:
                yield from ((name_of(t, self.measures), "not in yet", "", "", "order it") for t in decision.next_tests)
                return
            unusable = Checker(self.protocol, self.columns, 1, self.cells).fits(unusable_at(step), move.patients)[0]
            band = step.bands.count if unusable else int(step.bands.place(self.columns[step.test])[0])
            route = step.routes[branch] if branch >= 0 else VERDICTS[verdict]
            total += step.points[band] if step.points else 0
            yield (
                name_of(step.test, self.measures),
                self.result(step.test),
                bands_text(step.bands, (band,), self.measures[step.test]),
                f"{points_text(step.points[band])} (total {minus(str(total))})" if step.points else "",
                "go on" if isinstance(route, int) else route,
            )


def path_grid(protocol: Protocol, patients: NewPatients, patient: int, decision: Decision, blank: Blank) -> Grid:
    """With the points of the printed card, unless a bound makes the result turn on the steps as they are stored."""
    path = _Path(protocol if decision.censored else simplified(protocol), patients, patient, blank)
    only_if = protocol.safeguards.only_if
    rows = [path.condition("Only for", only_if, "go on", "refer")] if only_if else []
    if decision.reason != NOT_ELIGIBLE:
        rows += [*path.opening(), *path.steps(decision)]
    if decision.reason == IMPLAUSIBLE:
        then = f"{decision.decision} instead"
        rows += [(name_of(t, path.measures), path.result(t), "implausible", "", then) for t in decision.implausible]
    if decision.reason == BEYOND_LIMIT:
        limited = decision.beyond_limits
        rows += [(name_of(t, path.measures), path.result(t), "beyond its limit", "", "refer instead") for t in limited]
    headings = (label("Test"), label("Result"), label("Band"), Heading("Points"), label("Then"))
    shown = [at for at in range(len(headings)) if at != POINTS or any(row[POINTS] for row in rows)]
    return Grid("Path", tuple(headings[at] for at in shown), tuple(tuple(row[at] for at in shown) for row in rows))
