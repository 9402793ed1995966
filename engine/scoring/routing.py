"""The one interpreter: it runs a decision table on arrays of patients."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache, partial, reduce
from itertools import chain

import numpy as np

from engine.expressions.formula import Censored, truth, with_derived
from engine.model.arrays import Flags, Ints
from engine.model.cohort import Cohort
from engine.model.costs import REFER, VERDICTS, Verdict
from engine.model.messages import Progress, no_progress
from engine.model.protocol import Bands, Condition, Protocol, Route, Step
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
    Order,
    Pending,
    Reached,
    Row,
    Total,
    Unreadable,
    Unusable,
    compile_table,
    tests_read,
)

FOLLOWING = "Following the patients"
WAITING = -1  # the verdict of a patient whose next round is not in yet
HAIR = 1e-6  # within which a number is whole
MANY = 10_000  # past patients, from whom on it pays to follow only one of each kind

# What checks read of a past patient: a test at some cuts, or else by its levels; or whether something holds.
Reading = tuple[str, Bands | None] | Condition | Fractional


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
                return _spanned(chosen, bands.count, low.take(who), None if high is low else high[who], bound == "some")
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
                return _is_fractional(self.columns[test].take(who))
            case Reached(verdict):
                return self.verdict[who] == self._verdicts.index(verdict)
            case AnyOf(checks):
                return reduce(np.logical_or, (self.fits(other, who) for other in checks), nobody)

    def reading(self, read: Reading) -> tuple[Ints | Flags, int]:
        """For every patient a number from 0 that says all that is read, and how many such numbers there can be."""
        match read:
            case Condition():
                return np.nan_to_num(self._truths(read), nan=2).astype(np.int8), 3
            case Fractional(test):
                return _is_fractional(self.columns[test]), 2
        column = self.columns[read[0]]
        bands = read[1] or Bands(groups=tuple((level,) for level in column.levels))
        return bands.place(column), bands.count + 1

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


def _is_fractional(column: Column) -> Flags:
    is_exact = column.low == column.high if isinstance(column, Censored) else True
    return (np.abs(column.values - np.round(column.values)) > HAIR) & is_exact


@lru_cache(maxsize=4096)
def _marked(chosen: tuple[int, ...], count: int) -> Flags:
    marked = np.zeros(count, dtype=bool)
    marked[list(chosen)] = True
    return marked


def _spanned(chosen: tuple[int, ...], count: int, low: Ints, high: Ints | None, some: bool) -> Flags:
    """Whether all the bands from low to high are chosen, or only some need be. That of no result never is."""
    is_chosen = _marked(chosen, count + 1)
    if high is None:
        return is_chosen.take(low)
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


def route_codes(protocol: Protocol) -> Ints:
    """The `route_code` of every branch, numbered as in `first_branches`."""
    verdicts, routes = protocol.differential.verdicts, [*chain.from_iterable(step.routes for step in protocol.steps)]
    codes: dict[Route, int] = {verdict: route_code(verdict, verdicts) for verdict in verdicts}
    return np.fromiter(map(codes.get, routes, routes), np.int64, len(routes))


def _effect_code(effect: Effect, verdicts: tuple[Verdict, ...]) -> int:
    """As in `Move.route`; for a row that adds points, their number."""
    if isinstance(effect, GoTo):
        return effect.stage
    if isinstance(effect, Decide):
        return route_code(effect.verdict, verdicts)
    return effect.points if isinstance(effect, AddPoints) else WAITING - len(verdicts)


class _Lineup:
    """All stages' rows numbered in a line, so that those which ask the same thing can be worked in one go."""

    def __init__(self, table: DecisionTable) -> None:
        verdicts = table.protocol.differential.verdicts
        lined_up = list(chain.from_iterable(stage.rows for stage in table.stages))
        _, firsts, same = np.unique(np.fromiter(map(id, lined_up), np.int64), return_index=True, return_inverse=True)
        self.rows = rows = [lined_up[at] for at in firsts.tolist()]  # stages share most of theirs
        self.first_row = np.cumsum([0, *(len(stage.rows) for stage in table.stages)])
        self.step = np.array([stage.step for stage in table.stages])
        alike: dict[tuple[int, ...], int] = {}
        asks = ((row.new_only, *map(id, row.when)) for row in rows)
        self.asks_like = np.array([alike.setdefault(key, at) for at, key in enumerate(asks)])[same]
        self.asking = [rows[at] for at in alike.values()]
        self.code = np.array([_effect_code(row.then, verdicts) for row in rows])[same]
        self.adds = np.array([isinstance(row.then, AddPoints) for row in rows])[same]
        self.column = np.array([row.then.column if isinstance(row.then, AddPoints) else 0 for row in rows])[same]
        self.reason = np.array([row.reason for row in rows], dtype=np.int8)[same]
        deciding = np.flatnonzero(np.array([not isinstance(row.then, Order) for row in rows])[same])
        self.first_past_row = deciding[np.searchsorted(deciding, self.first_row[:-1])]  # past patients never wait
        # By stage, the one reading on which it branches; -1 if it reads more, or adds points.
        self.branchings: dict[tuple[str, Bands], int] = {}
        branching = np.array([*map(self._branching, rows)])[same]
        firsts = self.first_row[:-1]
        least = np.minimum.reduceat(np.where(np.isnan(branching), np.inf, branching), firsts)
        self.branches_on = np.where(least == np.fmax.reduceat(branching, firsts), least, -1).astype(np.int32)

    def _branching(self, row: Row) -> float:
        """NaN for a row that asks a past patient nothing."""
        match row.when:
            case _ if isinstance(row.then, AddPoints):
                return -1
            case () | (Pending(),):
                return np.nan
            case (InBands(test, bands),):
                return self.branchings.setdefault((test, bands), len(self.branchings))
        return -1

    @classmethod
    def of(cls, table: DecisionTable) -> "_Lineup":
        """Kept with the table: the layer method's has a million rows."""
        if "lineup" not in table.notes:
            table.notes["lineup"] = cls(table)
        lineup: _Lineup = table.notes["lineup"]
        return lineup

    def readings(self, vetoes: Iterable[Row]) -> list[Reading]:
        """All that the stages and these vetoes read of a past patient."""
        cuts: dict[str, set[float]] = {}
        others: dict[Reading, None] = {}

        def note(checks: Iterable[Check]) -> None:
            for check in checks:
                match check:
                    case InBands(test, bands) | Unusable(test, bands) if bands.groups:
                        others[test, None] = None
                    case InBands(test, bands) | Unusable(test, bands):
                        cuts.setdefault(test, set()).update(bands.edges.tolist())
                    case Judged(condition):
                        others[condition] = None
                    case Fractional():
                        others[check] = None
                    case AnyOf(inner):
                        note(inner)

        note({check: None for row in (*self.asking, *vetoes) if not row.new_only for check in row.when})
        return [*((test, Bands(tuple(sorted(edges)))) for test, edges in cuts.items()), *others]


def _one_of_each_kind(
    table: DecisionTable, columns: Mapping[str, Column], count: int
) -> tuple[Mapping[str, Column], int, Ints | None]:
    """Of many past patients, the results of one for each kind that the table tells apart, and everyone's kind.

    Gives the columns, the number of patients in them, and the kinds: None where the patients are left as they are.
    """
    if count < MANY:
        return columns, count, None
    checker = Checker(table.protocol, columns, 0, None)
    if any(isinstance(column, Censored) for column in checker.columns.values()):
        return columns, count, None
    kind: Ints = np.zeros(count, dtype=np.intp)
    kinds = 1
    for reading in _Lineup.of(table).readings(table.vetoes):
        found, width = checker.reading(reading)
        if kinds * width > count:
            kind, examples = _kinds(kind, kinds)
            if (kinds := len(examples)) > count // 4 or kinds * width > 8 * count:
                return columns, count, None
        kind *= width
        kind += found
        kinds *= width
    kind, examples = _kinds(kind, kinds)
    read = (measure.name for measure in table.protocol.measures if measure.name in checker.columns)
    return {name: checker.columns[name].take(examples) for name in read}, len(examples), kind


def _kinds(numbers: Ints, limit: int) -> tuple[Ints, Ints]:
    """Numbers below the limit, numbered anew from 0, and one position of each."""
    position = np.full(limit, -1)
    position[numbers] = np.arange(len(numbers))
    return (np.cumsum(position >= 0) - 1)[numbers], position[position >= 0]


class _Run:
    """Some patients on their way through a table."""

    def __init__(
        self, table: DecisionTable, columns: Mapping[str, Column], count: int, cells: Cells | None, progress: Progress
    ) -> None:
        self.check_cancel = partial(progress, FOLLOWING, 0.0)
        self.table, self.lineup, self.is_past = table, _Lineup.of(table), cells is None
        self.verdicts = table.protocol.differential.verdicts
        self.only_ordered = cells is None or cells.only_ordered
        self.checker = Checker(table.protocol, columns, count, cells)

    def moves(self, every_line: bool) -> Iterator[Move]:
        """A move for each depth or, without `every_line`, only for those at which a patient's path may end or part."""
        patients = np.arange(len(self.checker.verdict))
        stage: Ints = np.zeros(len(patients), dtype=np.int64)
        while len(patients):
            if not every_line and stage.min() == stage.max():
                stage = np.full(len(patients), self._add_up(patients, int(stage[0])))
            yield (move := self.move(patients, stage))
            going_on = move.route >= 0
            patients, stage = patients[going_on], move.route[going_on]

    def _add_up(self, patients: Ints, stage: int) -> int:
        """Take past patients through the lines from this stage on that only add points, and give the next stage."""
        protocol, checker = self.table.protocol, self.checker
        if not self.is_past or protocol.safeguards.no_result == "refer":
            return stage
        who, earned = slice(None) if len(patients) == len(checker.verdict) else patients, None
        while stage >= self.table.first_step:
            step = protocol.steps[stage - self.table.first_step]
            column, (following, *others) = checker.columns[step.test], step.routes
            if others or not step.adds_points or not isinstance(following, int) or isinstance(column, Censored):
                break
            self.check_cancel()
            points = np.array(step.band_points).take(step.bands.place(column, who), axis=0)
            earned = points if earned is None else np.add(earned, points, out=earned)
            stage = self.table.first_step + following
        if earned is not None:
            checker.least[who] += earned
            checker.most[who] += earned
        return stage

    def fits(self, row: Row, who: Ints, checked: int = 0) -> Flags:
        if self.is_past and row.new_only:
            return np.zeros(len(who), dtype=bool)
        return self.checker.fits_all(row.when[checked:], who)

    def move(self, patients: Ints, stage: Ints) -> Move:
        row, lineup = self._rows_by_kind(patients, stage), self.lineup
        route, reason, step = lineup.code[row], lineup.reason[row], lineup.step[stage]
        veto, ending = np.full(len(patients), -1, dtype=np.int16), np.flatnonzero(route < 0)
        self.checker.verdict[patients[ending]] = route[ending] + len(self.verdicts)
        reaching: dict[Check, tuple[Ints, Ints]] = {}
        for position, candidate in enumerate(self.table.vetoes if len(ending) else ()):
            self.check_cancel()
            if (verdict := candidate.when[0]) not in reaching:  # many vetoes share it
                among: Ints = ending[self.checker.fits(verdict, patients[ending])]
                reaching[verdict] = among, patients[among]
            among, who = reaching[verdict]
            if not len(who) or not (fitting := self.fits(candidate, who, checked=1)).any():
                continue
            stopped = among[fitting & (veto[among] < 0)]
            stopped = stopped[self._ordered(candidate, step[stopped])] if self.only_ordered else stopped
            veto[stopped], reason[stopped] = position, candidate.reason
            route[stopped] = _effect_code(candidate.then, self.verdicts)
        totals = self.checker.least[patients], self.checker.most[patients]
        return Move(patients, stage, step, row - lineup.first_row[stage], veto, route, reason, *totals)

    def _rows_by_kind(self, patients: Ints, stage: Ints) -> Ints:
        """Where many past patients branch on one test, as in a layer, one for each stage and band shows the way."""
        if self.is_past and len(patients) >= MANY:
            first, last = stage.min(), stage.max()
            if (reads := self.lineup.branches_on[first : last + 1]).min() == reads.max() >= 0:
                test, bands = list(self.lineup.branchings)[reads[0]]
                if not isinstance(column := self.checker.columns[test], Censored):
                    kind = (stage - first) * (bands.count + 1) + bands.place(column, patients)
                    kind, examples = _kinds(kind, (last + 1 - first) * (bands.count + 1))
                    return self._rows_followed(patients[examples], stage[examples])[kind]
        return self._rows_followed(patients, stage)

    def _rows_followed(self, patients: Ints, stage: Ints) -> Ints:
        least, most, lineup = self.checker.least, self.checker.most, self.lineup
        row, looking = (lineup.first_past_row if self.is_past else lineup.first_row)[stage], np.arange(len(patients))
        before, scored = (least[patients], most[patients]), np.zeros((len(patients), least.shape[1]), dtype=bool)
        while len(looking):
            self.check_cancel()
            at, fitting = row[looking], np.empty(len(looking), dtype=bool)
            for like, here in _grouped(lineup.asks_like[at]):
                fitting[here] = self.fits(lineup.rows[like], patients[looking[here]])
            adds = lineup.adds[at]
            if len(earning := looking[fitting & adds]):
                who, points, column = patients[earning], lineup.code[row[earning]], lineup.column[row[earning]]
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
    return _Run(table, columns, count, cells, no_progress).moves(every_line=True)


def endings(
    protocol: Protocol | DecisionTable,
    columns: Mapping[str, Column],
    count: int,
    cells: Cells | None = None,
    progress: Progress = no_progress,
) -> Endings:
    """Where and why each patient's path ends. They are past patients, unless `cells` are given."""
    table = protocol if isinstance(protocol, DecisionTable) else compile_table(protocol, progress)
    progress(FOLLOWING, 0.0)
    columns, count, kind = (columns, count, None) if cells else _one_of_each_kind(table, columns, count)
    verdict, reason = np.zeros((2, count), dtype=np.int8)
    step, stage, row, veto = np.zeros((4, count), dtype=np.int64)
    for move in _Run(table, columns, count, cells, progress).moves(every_line=False):
        progress(FOLLOWING, 1 - len(move.patients) / count)
        ends = np.flatnonzero(move.route < 0)
        who = move.patients[ends]
        verdict[who] = move.route[ends] + len(table.protocol.differential.verdicts)
        reason[who], step[who] = move.reason[ends], move.step[ends]
        stage[who], row[who], veto[who] = move.stage[ends], move.row[ends], move.veto[ends]
    found = verdict, step, reason, np.minimum(stage, table.first_step - 1).astype(np.int8), stage, row, veto
    return Endings(*(part if kind is None else part[kind] for part in found))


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
    routes = route_codes(protocol)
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
    counts = np.zeros((starts[-1], width), dtype=np.int64)
    columns, count, kind = _one_of_each_kind(compile_table(protocol), cohort.columns, len(cohort))
    cells = width * (np.arange(count) if kind is None else kind) + cohort.diagnosis
    alike = np.bincount(cells, minlength=width * count).reshape(count, width)
    for move in walk(protocol, columns, count):
        taken = move.branch >= 0
        np.add.at(counts, (starts[move.step] + move.branch)[taken], alike[move.patients[taken]])
    return counts


def layer_counts(protocol: Protocol, cohort: Cohort) -> Ints:
    """Patients by [layer, verdict], with those who go on counted among the referred."""
    width = len(protocol.differential.verdicts)
    counts = np.zeros((protocol.depth, width), dtype=np.int64)
    for layer, move in enumerate(walk(protocol, cohort.columns, len(cohort))):
        counts[layer] = np.bincount(np.where(move.route < 0, move.route + width, REFER), minlength=width)
    return counts
