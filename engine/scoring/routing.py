"""The one interpreter: it runs a decision table on arrays of patients."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, reduce
from itertools import chain

import numpy as np

from engine.expressions.formula import Censored, truth, with_derived
from engine.model.arrays import Flags, Ints
from engine.model.cohort import Cohort
from engine.model.costs import REFER, VERDICTS, Verdict
from engine.model.messages import Progress, no_progress
from engine.model.protocol import Bands, Protocol, Route, Step
from engine.model.table import Column
from engine.scoring.decision_table import (
    NO_RESULT,
    AddPoints,
    AnyOf,
    Check,
    Decide,
    DecisionTable,
    Effect,
    Fractional,
    GoTo,
    InBands,
    Judged,
    Leads,
    Pending,
    Reached,
    Row,
    Total,
    Unreadable,
    Unusable,
    compile_table,
    tests_read,
)

WAITING = -1  # the verdict of a patient whose next round is not in yet
HAIR = 1e-6  # within which a number is whole


@dataclass(frozen=True, eq=False)
class Cells:
    """What is known of new patients beyond their results, by real column.

    Past patients have none of this: they are eligible, they wait for nothing, and of their results only those that
    their path ordered are in hand.
    """

    pending: Mapping[str, Flags] | None = None  # None where a blank is a result that cannot be had
    unreadable: Mapping[str, Flags] | None = None
    only_ordered: bool = False  # as for past patients, where the table holds tests that nobody would have paid for


@dataclass(frozen=True, eq=False)
class Move:
    """The patients who passed through a stage at one depth of the table, and what became of each."""

    patients: Ints
    stage: Ints
    step: Ints  # the stage's; -1 before the first
    row: Ints  # the position in the stage of the row that was followed
    veto: Ints  # the position of the veto that replaced its verdict, or -1
    route: Ints  # the next stage, or else the verdict's position less the number of verdicts
    reason: Ints  # of that row or veto
    least: Ints  # totals of points by [patient, column], which differ from the most only after a bound
    most: Ints


@dataclass(frozen=True, eq=False)
class Endings:
    """Each patient's last move."""

    verdict: Ints  # positions among the protocol's verdicts, or WAITING
    step: Ints
    reason: Ints
    opened: Ints  # how many of the opening rounds were ordered
    stage: Ints
    row: Ints
    veto: Ints


class Checker:
    """Works out checks for chosen patients. A derived test that is among the columns is taken as it stands."""

    def __init__(self, protocol: Protocol, columns: Mapping[str, Column], count: int, cells: Cells | None) -> None:
        self.columns, self._cells = with_derived(columns, protocol.measures), cells or Cells()
        self._verdicts = protocol.differential.verdicts
        width = len(protocol.differential.diagnoses) if protocol.has_columns else 1
        self.least, self.most = np.zeros((2, count, width), dtype=np.int64)
        self.verdict = np.full(count, WAITING, dtype=np.int8)
        self._truths = cache(lambda condition: truth(condition, self.columns))
        self._placed: dict[tuple[str, Bands, bool], tuple[Ints, Ints]] = {}

    def fits_all(self, checks: tuple[Check, ...], who: Ints) -> Flags:
        fitting = self.fits(checks[0], who) if checks else np.ones(len(who), dtype=bool)
        for check in checks[1:]:
            fitting[fitting] = self.fits(check, who[fitting])
        return fitting

    def fits(self, check: Check, who: Ints) -> Flags:
        nobody = np.zeros(len(who), dtype=bool)
        match check:
            case InBands(test, bands, chosen, bound):
                low, high = self.placed(test, bands, bound != "stated")
                return _spanned(chosen, bands.count, low[who], None if high is low else high[who], bound == "some")
            case Unusable(test, bands):
                low, high = self.placed(test, bands, True)
                return (low[who] == bands.count) | (low[who] != high[who])
            case Total(cuts, chosen):
                low, high = (np.searchsorted(cuts, total[who, 0], side="right") for total in (self.least, self.most))
                return _spanned(chosen, len(cuts) + 1, low, high, False)
            case Leads(columns, by):
                return lead_of(self.least[who], columns) >= by
            case Judged(condition, truths):
                found = self._truths(condition)[who]
                states = {"true": found == 1, "false": found == 0, "unknown": np.isnan(found)}
                return reduce(np.logical_or, (states[state] for state in truths), nobody)
            case Pending(tests):
                pending = self._cells.pending
                return reduce(np.logical_or, (pending[test][who] for test in tests), nobody) if pending else nobody
            case Unreadable(test):
                return self._cells.unreadable[test][who] if self._cells.unreadable else nobody
            case Fractional(test):
                column = self.columns[test].take(who)
                is_exact = column.low == column.high if isinstance(column, Censored) else True
                return (np.abs(column.values - np.round(column.values)) > HAIR) & is_exact
            case Reached(verdict):
                return self.verdict[who] == self._verdicts.index(verdict)
            case AnyOf(checks):
                return reduce(np.logical_or, (self.fits(other, who) for other in checks), nobody)

    def placed(self, test: str, bands: Bands, with_bounds: bool) -> tuple[Ints, Ints]:
        """Every patient's lowest and highest possible band. They are one array where no result is a bound."""
        if (key := (test, bands, with_bounds)) not in self._placed:
            column = self.columns[test]
            low = high = bands.place(column).astype(np.min_scalar_type(bands.count + 1))
            if with_bounds and isinstance(column, Censored):
                unknown = np.isnan(column.values + column.low + column.high)
                ends = (np.searchsorted(bands.edges, end, side="right") for end in (column.low, column.high))
                low, high = (np.where(unknown, bands.count, end) for end in ends)
            self._placed[key] = low, high
        return self._placed[key]


def _spanned(chosen: tuple[int, ...], count: int, low: Ints, high: Ints | None, some: bool) -> Flags:
    """Whether all the bands from low to high are chosen, or only some need be. That of no result never is."""
    is_chosen = np.zeros(count + 1, dtype=bool)
    is_chosen[list(chosen)] = True
    if high is None:
        return is_chosen[low]
    before = np.append(0, np.cumsum(is_chosen))
    among = before[high + 1] - before[low]
    return among > 0 if some else among == high - low + 1


def lead_of(totals: Ints, columns: tuple[int, ...]) -> Ints:
    """Of totals by [patient, column], the highest among these columns less the highest among the others."""
    lead: Ints = totals[:, list(columns)].max(axis=1) - np.delete(totals, columns, axis=1).max(axis=1)
    return lead


def route_code(route: Route, verdicts: tuple[Verdict, ...] = VERDICTS) -> int:
    """A step's position, or else the verdict's position less the number of verdicts."""
    return route if isinstance(route, int) else verdicts.index(route) - len(verdicts)


def _effect_code(effect: Effect, verdicts: tuple[Verdict, ...]) -> int:
    """As in `Move.route`; for a row that adds points, their number."""
    if isinstance(effect, GoTo):
        return effect.stage
    if isinstance(effect, Decide):
        return route_code(effect.verdict, verdicts)
    return effect.points if isinstance(effect, AddPoints) else WAITING - len(verdicts)


class _Run:
    """All stages' rows are numbered in a line, and those that ask the same thing are worked in one go."""

    def __init__(self, table: DecisionTable, columns: Mapping[str, Column], count: int, cells: Cells | None) -> None:
        self.table, self.is_past = table, cells is None
        self.verdicts = table.protocol.differential.verdicts
        self.only_ordered = cells is None or cells.only_ordered
        self.checker = Checker(table.protocol, columns, count, cells)
        lined_up = list(chain.from_iterable(stage.rows for stage in table.stages))
        _, firsts, same = np.unique(np.fromiter(map(id, lined_up), np.int64), return_index=True, return_inverse=True)
        self.rows = rows = [lined_up[at] for at in firsts.tolist()]  # stages share most of theirs
        self.first_row = np.cumsum([0, *(len(stage.rows) for stage in table.stages)])
        self.step = np.array([stage.step for stage in table.stages])
        alike: dict[tuple[int, ...], int] = {}
        asks = ((row.new_only, *map(id, row.when)) for row in rows)
        self.asks_like = np.array([alike.setdefault(key, at) for at, key in enumerate(asks)])[same]
        self.code = np.array([_effect_code(row.then, self.verdicts) for row in rows])[same]
        self.adds = np.array([isinstance(row.then, AddPoints) for row in rows])[same]
        self.column = np.array([row.then.column if isinstance(row.then, AddPoints) else 0 for row in rows])[same]
        self.reason = np.array([row.reason for row in rows], dtype=np.int8)[same]

    def fits(self, row: Row, who: Ints) -> Flags:
        if self.is_past and row.new_only:
            return np.zeros(len(who), dtype=bool)
        return self.checker.fits_all(row.when, who)

    def move(self, patients: Ints, stage: Ints) -> Move:
        row = self._rows_followed(patients, stage)
        route, reason, step = self.code[row], self.reason[row], self.step[stage]
        veto, ending = np.full(len(patients), -1, dtype=np.int16), np.flatnonzero(route < 0)
        self.checker.verdict[patients[ending]] = route[ending] + len(self.verdicts)
        for position, candidate in enumerate(self.table.vetoes if len(ending) else ()):
            stopped = ending[self.fits(candidate, patients[ending])]
            stopped = stopped[veto[stopped] < 0]
            stopped = stopped[self._ordered(candidate, step[stopped])] if self.only_ordered else stopped
            veto[stopped], reason[stopped] = position, candidate.reason
            route[stopped] = _effect_code(candidate.then, self.verdicts)
        totals = self.checker.least[patients], self.checker.most[patients]
        return Move(patients, stage, step, row - self.first_row[stage], veto, route, reason, *totals)

    def _rows_followed(self, patients: Ints, stage: Ints) -> Ints:
        least, most = self.checker.least, self.checker.most
        row, looking = self.first_row[stage], np.arange(len(patients))
        before, scored = (least[patients], most[patients]), np.zeros((len(patients), least.shape[1]), dtype=bool)
        while len(looking):
            at, fitting = row[looking], np.empty(len(looking), dtype=bool)
            for like, here in _grouped(self.asks_like[at]):
                fitting[here] = self.fits(self.rows[like], patients[looking[here]])
            adds = self.adds[at]
            if len(earning := looking[fitting & adds]):
                who, points, column = patients[earning], self.code[row[earning]], self.column[row[earning]]
                for total, base, extreme in zip((least, most), before, (np.minimum, np.maximum), strict=True):
                    new = base[earning, column] + points
                    total[who, column] = np.where(scored[earning, column], extreme(total[who, column], new), new)
                scored[earning, column] = True
            looking = looking[adds | ~fitting]
            row[looking] += 1
        return row

    def _ordered(self, row: Row, steps: Ints) -> Flags:
        """Whether the paths to these steps ordered every test that the row reads."""
        protocol = self.table.protocol
        needed = {name for test in tests_read(*row.when) for name in protocol.measure(test).obtains}
        distinct, which = np.unique(steps, return_inverse=True)
        had = [needed <= set().union(*protocol.rounds_through[step]) for step in distinct.tolist()]
        return np.array(had, dtype=bool)[which]


def _grouped(keys: Ints) -> Iterator[tuple[int, Ints | slice]]:
    """Each distinct key, with where it stands."""
    present = np.flatnonzero(sizes := np.bincount(keys))
    if len(present) == 1:
        yield int(present[0]), slice(None)
        return
    ranks = (np.cumsum(sizes > 0) - 1).astype(np.min_scalar_type(len(present)))  # which sort in linear time
    places = np.split(np.argsort(ranks[keys], kind="stable"), np.cumsum(sizes[present])[:-1])
    yield from zip(present.tolist(), places, strict=True)


def moves(
    table: DecisionTable, columns: Mapping[str, Column], count: int, cells: Cells | None = None
) -> Iterator[Move]:
    """Take `count` patients, whose results are the columns, through the table, and give a move for each depth."""
    run, patients = _Run(table, columns, count, cells), np.arange(count)
    stage: Ints = np.zeros(count, dtype=np.int64)
    while len(patients):
        yield (move := run.move(patients, stage))
        going_on = move.route >= 0
        patients, stage = patients[going_on], move.route[going_on]


def endings(
    protocol: Protocol | DecisionTable,
    columns: Mapping[str, Column],
    count: int,
    cells: Cells | None = None,
    progress: Progress = no_progress,
) -> Endings:
    """Where and why each patient's path ends. They are past patients, unless `cells` are given."""
    table = protocol if isinstance(protocol, DecisionTable) else compile_table(protocol)
    verdict, reason = np.zeros((2, count), dtype=np.int8)
    step, stage, row, veto = np.zeros((4, count), dtype=np.int64)
    for move in moves(table, columns, count, cells):
        progress("Following the patients", 1 - len(move.patients) / count)
        ends = np.flatnonzero(move.route < 0)
        who = move.patients[ends]
        verdict[who] = move.route[ends] + len(table.protocol.differential.verdicts)
        reason[who], step[who] = move.reason[ends], move.step[ends]
        stage[who], row[who], veto[who] = move.stage[ends], move.row[ends], move.veto[ends]
    return Endings(verdict, step, reason, np.minimum(stage, table.first_step - 1).astype(np.int8), stage, row, veto)


@dataclass(frozen=True, eq=False)
class Branching:
    """A move of one layer, in terms of the protocol's steps, as a flowchart draws it."""

    patients: Ints
    step: Ints
    branch: Ints  # a position in the step's routes; -1 for a patient who waits, or whom a safeguard ends otherwise
    route: Ints  # the next step, or else as in `Move`
    reason: Ints
    held: Flags  # sent on by a safeguard, though the result or the total gave a verdict


def first_branches(protocol: Protocol) -> Ints:
    """With all steps' branches numbered in a row, where each step's begin; last, how many there are."""
    return np.cumsum([0, *(len(step.routes) for step in protocol.steps)])


def walk(
    protocol: Protocol, columns: Mapping[str, Column], count: int, cells: Cells | None = None
) -> Iterator[Branching]:
    """The branches that the patients take, one layer at a time. Those whom the opening decides take none."""
    table, steps, starts = compile_table(protocol), protocol.steps, first_branches(protocol)
    columns = with_derived(columns, protocol.measures)
    verdicts = protocol.differential.verdicts
    routes = np.array([route_code(route, verdicts) for step in steps for route in step.routes], dtype=np.int64)
    leading_to = np.zeros(len(steps), dtype=np.int64)  # by step, the first branch of the one before that leads to it
    onward = np.flatnonzero(routes >= 0)[::-1]
    leading_to[routes[onward]] = onward
    alike: dict[object, int] = {}
    keys = ((step.test, step.bands, step.points, step.totals, step.columns and step) for step in steps)
    reads_like = np.array([alike.setdefault(key, position) for position, key in enumerate(keys)])
    on_card = np.array([step.adds_points for step in steps])
    for move in moves(table, columns, count, cells):
        if move.step[0] < 0:
            continue
        branch = np.empty(len(move.patients), dtype=np.int64)
        for position, here in _grouped(reads_like[move.step]):
            step = steps[position]
            if step.columns:
                branch[here] = first_lead(protocol, step, move.least[here])
            elif step.points:
                branch[here] = np.searchsorted(step.totals, move.least[here, 0], side="right")
            else:
                branch[here] = step.bands.place(columns[step.test], move.patients[here])
        route = np.where(move.route >= 0, move.route - table.first_step, move.route)
        overruled = route != routes[starts[move.step] + branch]
        held = overruled & (route >= 0)
        branch[overruled | (on_card[move.step] & (move.reason == NO_RESULT))] = -1
        branch[held] = leading_to[route[held]] - starts[move.step[held]]
        yield Branching(move.patients, move.step, branch, route, move.reason, held)


def first_lead(protocol: Protocol, step: Step, totals: Ints) -> Ints:
    """The branch that totals by [patient, column] take at a step with columns."""
    leads = zip(step.routes, step.leads, strict=False)
    enough = [lead_of(totals, protocol.differential.left_open(str(verdict))) >= by for verdict, by in leads]
    return np.argmax([*enough, np.ones(len(totals), dtype=bool)], axis=0)


def branch_counts(protocol: Protocol, cohort: Cohort) -> Ints:
    """Patients by [branch, diagnosis], numbered as in `first_branches`. Those whom a safeguard ends are in none."""
    starts, width = first_branches(protocol), len(cohort.differential.diagnoses)
    counts = np.zeros(width * starts[-1], dtype=np.int64)
    for move in walk(protocol, cohort.columns, len(cohort)):
        cells = width * (starts[move.step] + move.branch) + cohort.diagnosis[move.patients]
        counts += np.bincount(cells[move.branch >= 0], minlength=len(counts))
    return counts.reshape(-1, width)


def layer_counts(protocol: Protocol, cohort: Cohort) -> Ints:
    """Patients by [layer, verdict], with those who go on counted among the referred."""
    width = len(protocol.differential.verdicts)
    counts = np.zeros((protocol.depth, width), dtype=np.int64)
    for layer, move in enumerate(walk(protocol, cohort.columns, len(cohort))):
        counts[layer] = np.bincount(np.where(move.route < 0, move.route + width, REFER), minlength=width)
    return counts
