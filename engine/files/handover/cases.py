"""`test_cases.csv`: made-up patients with the decisions that a system which runs the protocol must give.

A search varies the patients who reach a stage of the decision table in what its rows read, and the table's runner says
where they go. The expected decisions are those of `apply`, on the cells as they are written.

The search changes one result at a time, so it can miss an ending that needs several to move together.
"""

import csv
import io
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cache
from itertools import chain, product

import numpy as np

from engine.cohort.new_patients import read_new_patients
from engine.expressions.formula import evaluate
from engine.expressions.syntax import Name, inputs_of
from engine.files.csv_text import inert
from engine.files.handover.rules import LAST, Cutoff, Cutoffs, codes_text, leaves, stage_name
from engine.files.handover.sql_values import NO_RESULT
from engine.files.records import Record
from engine.model.arrays import Floats, Ints
from engine.model.messages import Progress, no_progress
from engine.model.table import Column, Measure, Source, name_key, number_text
from engine.reading.values.cells import parse_cell
from engine.reading.values.parsed import code_ranges
from engine.scoring.decision_table import Check, DecisionTable, Fractional, Judged, Order, Pending, tests_read
from engine.scoring.routing import Cells, Move, lead_of, moves
from engine.use.applying import apply_protocol

Patients = Floats  # a row for each; a column for each real test, NaN for no result; last, the patient it descends from
Contrast = tuple[list[str], list[Patients]]  # some patients in several variants, each with its description

STARTS = 4  # different patients to start from, as formulas and repeated tests tie results together
TRIED = (8, 80)  # patients of a stage who are varied at one time: with hundreds of checks in a stage, and with few
MOST_AWKWARD = 25  # tests that get awkward cells
MOST_CHECKS = 60  # that one generation of the search varies, though each stage gets a few
STAGE, ROW, VETO, ROUTE = range(4)  # the columns that say how a patient ended
STRIDES = np.array([sign * 2.0**power for power in range(24) for sign in (1, -1)])  # nearest first


@dataclass(frozen=True, eq=False)
class Case:
    stage: int  # that it checks; -1 for the vetoes
    checks: str
    results: Floats
    shown: tuple[str, ...]  # the tests that are in hand
    cells: Mapping[str, str] = field(default_factory=dict)  # written in place of results
    may_refer: bool = False


def case_records(table: DecisionTable, progress: Progress = no_progress) -> list[Record]:
    """The rows of `test_cases.csv`. A test that the protocol would not order is left blank, unless it is checked."""
    search = _Search(table, progress)
    cases = [*search.endings(), *search.contrasts()]
    cases.sort(key=lambda case: (case.stage < 0, case.stage))
    # One decimal comma would turn every 1.234 in the file into thousands.
    ambiguous = any(parse_cell(cell).ambiguous for case in cases for cell in search.cells(case))
    rows: dict[tuple[str, ...], list[Case]] = defaultdict(list)
    for case in (*cases, *search.awkward(with_commas=not ambiguous)):
        rows[search.cells(case)].append(case)
    lines = [["case (Triwise)", *search.real], *([str(at), *map(inert, cells)] for at, cells in enumerate(rows))]
    csv.writer(text := io.StringIO()).writerows(lines)
    patients = read_new_patients(Source("test_cases.csv", text.getvalue().encode()), table.protocol.measures)
    decisions, taken = apply_protocol(table.protocol, patients), set(map(name_key, search.real))

    def apart(record: Record) -> Record:
        return {f"{key} (Triwise)" if key in taken else key: value for key, value in record.items()}

    records, codes = [], codes_text(search.real.values())
    for at, (cells, alike) in enumerate(rows.items()):
        checks = (f"{stage_name(table, case.stage) if case.stage >= 0 else LAST}: {case.checks}" for case in alike)
        after = {
            "expected_decision": decisions[at].decision,
            "expected_next_tests": "; ".join(decisions[at].next_tests),
            "may_refer": "yes" * all(case.may_refer for case in alike),
            "checks": "; ".join(list(dict.fromkeys(checks))[:5]),
            "protocol": table.protocol.identifier,
        } | ({"codes": codes} if codes else {})
        records.append(apart({"case": at + 1}) | dict(zip(search.real, cells, strict=True)) | apart(after))
    return records


class _Search:
    """Finds `pool`: the plainest patients who follow each row, with each total."""

    def __init__(self, table: DecisionTable, progress: Progress) -> None:
        self.table, self.cutoffs, self._random = table, Cutoffs(table), np.random.default_rng(0)
        self.real = self.cutoffs.real
        # Contrasts try each condition once, which is too little where it guards several verdicts.
        self._seeks_vetoes = len(table.protocol.differential.illnesses) > 1
        self._facts = {name: asdict(measure) for name, measure in self.real.items()}
        self._index = {name: at for at, name in enumerate(self.real)}
        self._scales = np.array([10.0 ** self.cutoffs.decimals(name) for name in self.real])
        ranges = [_usual(measure, self.cutoffs.of_test[name]) for name, measure in self.real.items()]
        self._lows, self._highs = np.array(ranges).reshape(-1, 2).T
        self._checks = cache(lambda stage: leaves(table.stages[stage].rows if stage >= 0 else table.vetoes))
        busiest = max(len(self._checks(stage)) for stage in range(-1, len(table.stages)))
        self._tried, self._text = int(np.clip(1600 // (1 + busiest), *TRIED)), cache(number_text)
        shares = np.vstack([np.full(len(self.real), 0.5), self._random.random((STARTS - 1, len(self.real)))])
        starts = np.round((self._lows + shares * (self._highs - self._lows)) * self._scales) / self._scales
        self.pool = self._explore(np.column_stack([starts, np.arange(STARTS)]), progress)
        self._moves = self._run(self.pool)
        self._ended = _last_moves(self._moves, len(self.pool))

    def _explore(self, patients: Patients, progress: Progress) -> Patients:
        """Each generation varies those who took a row with a new total, in what their stage or a veto of them reads."""
        found, seen, generations = [], set(), self.table.protocol.depth + 20
        for generation in range(generations):
            progress("Making up test cases", generation / generations)
            patients, arrivals = self._plainest_first(patients), defaultdict(list)
            for move in self._run(patients):
                veto = move.veto if self._seeks_vetoes else move.veto >= 0
                keys = np.column_stack([move.stage, _standing(move.least), move.row, veto, patients[move.patients, -1]])
                for key, at in zip(*np.unique(keys, axis=0, return_index=True), strict=True):
                    if key.tobytes() not in seen:
                        seen.add(key.tobytes())
                        for stage in (move.stage[at], -1)[: 1 + (move.veto[at] >= 0)]:
                            arrivals[int(stage)].append(move.patients[at])
            found.append(patients[list({*chain(*arrivals.values())})])
            varied = [patients[:0]]
            for stage, who in arrivals.items():
                chosen = self._random.permutation(len(self._checks(stage)))[: max(8, MOST_CHECKS // len(arrivals))]
                spread = np.linspace(0, len(who) - 1, min(len(who), self._tried)).astype(int)
                for at in chosen:
                    contrasts = self._varied(self._checks(stage)[at], patients[np.array(who)[spread]])
                    varied += chain(*(variants for _, variants in contrasts))
            if not len(patients := np.concatenate(varied)):
                break
        return self._plainest_first(np.concatenate(found))

    def _columns(self, patients: Patients, names: Sequence[str]) -> dict[str, Column]:
        return {name: Column(**self._facts[name], values=patients[:, self._index[name]]) for name in names}

    def _run(self, patients: Patients) -> list[Move]:
        columns = self._columns(patients, list(self.real))
        cells = Cells(None, {name: np.isnan(column.values) for name, column in columns.items()})
        return list(moves(self.table, columns, len(patients), cells))

    def _oddness(self, patients: Patients) -> Ints:
        """How many results are beyond their usual range; a lacking one counts double."""
        results = patients[:, :-1]
        return ((results < self._lows) | (results > self._highs)).sum(axis=1) + 2 * np.isnan(results).sum(axis=1)

    def _plainest_first(self, patients: Patients) -> Patients:
        return patients[np.argsort(self._oddness(patients), kind="stable")]

    def _changed(self, patients: Patients, name: str, results: Floats | float) -> Patients:
        patients = patients.copy()
        patients[:, self._index[name]] = results
        return patients

    def _varied(self, check: Check, patients: Patients) -> Iterator[Contrast]:
        """Each category, each side of each cut-off, and no result. Among several tests, the changes build up."""
        names = self._inputs(check)
        result, what = (0.5, "is a fraction") if isinstance(check, Fractional) else (np.nan, "has no result")
        yield from ((["", f"{name} {what}"], [patients, self._changed(patients, name, result)]) for name in names)
        changes: list[str | Cutoff] = [name for name in names if self.real[name].levels]
        for change in (*changes, *self.cutoffs.of_check(check)):
            if isinstance(change, Cutoff):
                texts, variants = self.cutoffs.sides(change), self._straddling(change, patients)
            else:
                texts = [f"{change} is {level}" for level in self.real[change].levels]
                variants = [self._changed(patients, change, level) for level in range(len(texts))]
            yield texts, variants
            if len(names) > 1:
                patients = self._random.permutation(np.concatenate([patients, *variants]))[: 3 * self._tried]

    def _inputs(self, *checks: Check) -> tuple[str, ...]:
        return tuple(dict.fromkeys(chain(*(self.cutoffs.measures[test].obtains for test in tests_read(*checks)))))

    def _side(self, cutoff: Cutoff, patients: Patients) -> Ints:
        """-1 below, 1 above and 0 for no result."""
        if isinstance(cutoff.value, Name):
            value = patients[:, self._index[cutoff.value.column]]
        else:
            value = evaluate(cutoff.value, self._columns(patients, inputs_of(cutoff.value)))
        return np.where(value > cutoff.cut if cutoff.strict else value >= cutoff.cut, 1, -1) * ~np.isnan(value)

    def _straddling(self, cutoff: Cutoff, patients: Patients) -> list[Patients]:
        """Those below and those above the cut-off, in pairs that differ by the least step of one result."""
        numbers = (name for name in inputs_of(cutoff.value) if self.real[name].kind == "number")
        pairs = [(patients[:0], patients[:0]), *(self._along(name, cutoff, patients) for name in numbers)]
        one, other = (np.concatenate(half) for half in zip(*pairs, strict=True))
        side = self._side(cutoff, one)[:, None]
        apart = side[:, 0] * self._side(cutoff, other) < 0
        return [np.where(side < 0, one, other)[apart], np.where(side < 0, other, one)[apart]]

    def _along(self, name: str, cutoff: Cutoff, patients: Patients) -> tuple[Patients, Patients]:
        """Stride outwards until the side changes, then halve the gap. Results count in least steps."""
        scale = self._scales[self._index[name]]

        def at(steps: Floats | float, copies: int = 1) -> Patients:
            return self._changed(np.repeat(patients, copies, axis=0), name, steps / scale)

        if isinstance(cutoff.value, Name):
            nearest = at(steps := np.round(cutoff.cut * scale))
            return nearest, at(steps - self._side(cutoff, nearest))
        near = np.nan_to_num(np.round(patients[:, self._index[name]] * scale))
        side, tried = self._side(cutoff, at(near)), near[:, None] + STRIDES
        if self._lows[self._index[name]] >= 0:  # so that a divisor is tried just short of 0, and not only beyond it
            tried = np.hstack([np.maximum(tried, 1), tried])
        crossed = self._side(cutoff, at(tried.ravel(), tried.shape[1])).reshape(tried.shape) * side[:, None] < 0
        far = tried[np.arange(len(near)), crossed.argmax(axis=1)]
        while (np.abs(far - near) > 1.5).any() and (np.abs(near) < 2**52).all():
            middle = np.floor((near + far) / 2)
            same = self._side(cutoff, at(middle)) == side
            near, far = np.where(same, middle, near), np.where(same, far, middle)
        return at(near), at(far)

    def _had(self, stage: int) -> tuple[str, ...]:
        """The tests of a patient who ends at this stage."""
        rounds = self.table.protocol.rounds_through[self.table.stages[stage].step]
        return *self._inputs(*self._checks(0)), *chain(*rounds)

    def _scores(self, move: Move) -> list[tuple[str, Ints]]:
        """What a move's rows may compare, each with the words for a value of it: the total, or each verdict's lead."""
        protocol = self.table.protocol
        steps = (protocol.steps[at] for at in np.unique(move.step) if at >= 0)
        leading = dict.fromkeys(str(verdict) for step in steps for verdict in step.routes[: len(step.leads)])
        leads = [
            (f"“{name}” leading by", lead_of(move.least, protocol.differential.left_open(name))) for name in leading
        ]
        return leads or [("total" * bool(move.least.any() and not protocol.has_columns), move.least[:, 0])]

    def endings(self) -> Iterator[Case]:
        """Each row that is followed, with its lowest and highest total or leads, and each round that is pending."""
        waited = set()
        scored = [(move, *score) for move in self._moves for score in self._scores(move)]
        for (move, score, values), sign in product(scored, (1, -1)):
            order = np.lexsort((sign * values, self._ended[move.patients, VETO] >= 0))
            firsts = np.unique(np.column_stack([move.stage, move.row])[order], axis=0, return_index=True)[1]
            for at in order[firsts]:
                stage, patient = int(move.stage[at]), move.patients[at]
                what = f"branch with {score} {values[at]}" if score else "branch"
                yield (case := Case(stage, what, self.pool[patient], self._had(self._ended[patient, STAGE])))
                for row in self.table.stages[stage].rows[: move.row[at]]:
                    if isinstance(row.then, Order) and (stage, row) not in waited:
                        waited.add((stage, row))
                        for tests in (row.then.tests, *zip(row.then.tests)):
                            yield Case(stage, "pending", case.results, self._had(stage), dict.fromkeys(tests, ""))
        if self._seeks_vetoes:
            for veto, patient in zip(*np.unique(self._ended[:, VETO], return_index=True), strict=True):
                if veto >= 0:
                    yield Case(-1, "verdict withheld", self.pool[patient], self._had(self._ended[patient, STAGE]))

    def contrasts(self) -> Iterator[Case]:
        """Patients alike but for one category, result or side of a cut-off; if possible, with different decisions."""
        kind = np.unique(self._ended[:, [STAGE, ROUTE]], axis=0, return_inverse=True)[1].ravel()
        order = np.lexsort((self._random.random(len(kind)), self._oddness(self.pool), kind))
        turn = np.empty(len(kind), dtype=int)  # the kinds of ending take turns
        turn[order] = np.arange(len(kind)) - np.searchsorted(kind[order], kind[order])
        reaching = {int(stage): move.patients[move.stage == stage] for move in self._moves for stage in {*move.stage}}
        tried: list[tuple[int, Check, list[str], list[Patients]]] = []
        done = set()
        for stage, who in (*sorted(reaching.items()), (-1, np.arange(len(kind)))):
            patients = self.pool[who[np.argsort(turn[who], kind="stable")[: self._tried]]]
            for check in self._checks(stage):
                key = check.condition if isinstance(check, Judged) else (stage, check)  # many stages ask of one flag
                if key not in done and not isinstance(check, Pending):
                    done.add(key)
                    tried += ((stage, check, *found) for found in self._varied(check, patients) if len(found[1][0]))
        everyone = np.concatenate([self.pool[:1], *(variant for *_, variants in tried for variant in variants)])
        passed, start, oddness = self._run(everyone), 1, self._oddness(everyone)
        ended = _last_moves(passed, len(everyone))
        paths = np.full((len(everyone), len(passed)), -1, dtype=np.int32)
        for depth, move in enumerate(passed):
            paths[move.patients, depth] = move.stage
        for stage, check, texts, variants in tried:
            rows = start + np.arange(len(variants) * len(variants[0])).reshape(len(variants), -1)
            start += rows.size
            there = (paths[rows] == stage).any(axis=2) | (stage < 0)
            differ = (ended[rows] != ended[rows[0]]).any(axis=0)
            plainness = oddness[rows].sum(axis=0), (ended[rows, VETO] >= 0).sum(axis=0)
            best = np.lexsort((*plainness, ~differ.any(axis=1), ~differ[:, ROUTE], -there.sum(axis=0)))[0]
            for text, row, is_there in zip(texts, rows[:, best], there[:, best], strict=True):
                if text and is_there:
                    yield Case(stage, text, everyone[row], (*self._had(ended[row, STAGE]), *self._inputs(check)))

    def awkward(self, with_commas: bool) -> Iterator[Case]:
        """Cells as laboratories write them, each in the row of the patient with the mildest verdict."""
        mildest = np.argsort(self._ended[:, ROUTE], kind="stable")
        had = cache(self._had)
        for at, (name, measure) in enumerate(list(self.real.items())[:MOST_AWKWARD]):
            patient = next((patient for patient in mildest if name in had(self._ended[patient, STAGE])), mildest[0])
            plain = ["NA", "haemolysed" if measure.kind == "number" else NO_RESULT, *dict(measure.replacements)]
            for code in measure.missing_codes:
                plain += [number_text(sum(ends) // 2) for ends in code_ranges([code])] or [code]
            odd = [f"{level.upper()} ".replace(" ", "  ") for level in measure.levels[:1]] + ["2b?"]
            if cuts := self.cutoffs.of_test[name][:2]:
                high = int(10 * abs(cuts[-1])) + 1
                plain += (f"{sign}{cut:.6g}" for cut in cuts for sign in (" <", ">"))
                odd += [f"{high} H", f"≥{high}", repr(float(np.nextafter(cuts[0] or 1, -np.inf)))]
                odd += ["1.200" if at % 2 else f"{high},5"] * with_commas
            for cell in (*plain, *odd):
                stage, may_refer = int(self._ended[patient, STAGE]), cell in odd or cell in dict(measure.replacements)
                yield Case(stage, f"{name} is “{cell}”", self.pool[patient], tuple(self.real), {name: cell}, may_refer)

    def cells(self, case: Case) -> tuple[str, ...]:
        results = dict(zip(self.real, case.results.tolist(), strict=False))
        written = {name: self._cell(self.real[name], results[name]) for name in case.shown}
        return tuple((dict.fromkeys(self.real, "") | written | dict(case.cells)).values())

    def _cell(self, measure: Measure, result: float) -> str:
        if math.isnan(result):
            return NO_RESULT + " at all" * (NO_RESULT in map(name_key, measure.levels))
        return self._text(result) if measure.kind == "number" else measure.levels[int(result)]


def _standing(totals: Ints) -> Ints:
    """By patient, the one total; or of several, which have too many combinations to try, the leader and its lead."""
    if totals.shape[1] == 1:
        return totals
    ranked = np.sort(totals, axis=1)
    return np.column_stack([totals.argmax(axis=1), ranked[:, -1] - ranked[:, -2]])


def _last_moves(passed: Sequence[Move], count: int) -> Ints:
    """For each patient: the stage, the row, the veto and the route with which they ended."""
    ended = np.empty((count, 4), dtype=np.int64)
    for move in passed:
        ended[move.patients] = np.column_stack([move.stage, move.row, move.veto, move.route])
    return ended


def _usual(measure: Measure, cuts: Sequence[float]) -> tuple[float, float]:
    """The range in which made-up results start."""
    if measure.kind != "number":
        return (0, len(measure.levels) - 1) if measure.levels else (np.nan, np.nan)
    return measure.middle or measure.usual or (min(0, 2 * min(cuts, default=0)), max(1, 2 * max(cuts, default=10)))
