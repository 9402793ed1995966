"""The worst made-up patients whom a protocol still rules out. With named diagnoses, that is the normal verdict.

They are sought among results at the very edges of its cut-offs and limits, and the decision table says who is ruled
out. The past patients only say which results are worse, and where the search begins.

"Worst" weighs each result by how well its test tells the outcomes apart.
"""

import re
from dataclasses import dataclass, replace
from itertools import chain
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import ndtri

from engine.expressions.formula import truth, with_derived
from engine.model.analysis import Analysis
from engine.model.arrays import Floats, Ints
from engine.model.cohort import Cohort
from engine.model.costs import REFER, RULE_OUT, Verdict
from engine.model.protocol import Protocol
from engine.model.table import Column
from engine.protocols.directions import worse_side
from engine.scoring.decision_table import compile_table
from engine.scoring.routing import WAITING, Cells, endings

MOST_ENDINGS = 12  # those that rule most patients out
MOST_ROUNDS, PATIENCE = 40, 3  # of the search: in all, and in a row without a worse patient
STARTS, TRIALS = 1000, 150  # random patients at first, and random changes to each hardest one in a round
SHIFTS = np.outer([1, -1], [1, 2, 3, 5, 10, 20, 50, 100, 1000]).ravel()  # in units of a result's last digit
# By today's verdict, how far today's rule is from ruling a patient out. Any other names an illness, and is farthest.
DISSENT = {RULE_OUT: 0, WAITING: 1, REFER: 2}


@dataclass(frozen=True)
class HardCase:
    step: int  # at which the protocol rules them out; -1 before the first
    results: dict[str, float]  # as a column holds them, of the real tests that are in hand by then
    today: Verdict | None  # None where there is no such rule, or it would test further


_FOUND: WeakKeyDictionary[Analysis, tuple[HardCase, ...]] = WeakKeyDictionary()


def hardest_cases(analysis: Analysis) -> tuple[HardCase, ...]:
    """For each ending that rules out, its worst patient, and the worst whom today's rule would not rule out.

    The endings that rule most past patients out come first.
    """
    if not analysis.differential.has_normal:
        return ()
    if analysis not in _FOUND:
        practice = analysis.results.get("current_practice")
        _FOUND[analysis] = _Search(analysis.protocol, practice.protocol if practice else None, analysis.completed).run()
    return _FOUND[analysis]


def _severity(test: Column, cohort: Cohort) -> tuple[Floats, Floats]:
    """Results in ascending order, and how grave each is. The tests that tell the outcomes apart best weigh far most."""
    known = ~np.isnan(test.values)
    values, codes, counts = np.unique(test.values[known], return_inverse=True, return_counts=True)
    positive = cohort.positive[known]
    if positive.all() or not positive.any():
        return np.zeros(1), np.zeros(1)
    if test.kind != "number" and not test.ordered:
        cases = np.bincount(codes, positive)
        return values, np.log((cases + positive.mean()) / (counts - cases + 1 - positive.mean()))
    normal, side = ndtri((counts.cumsum() - counts / 2) / counts.sum()), worse_side(test, cohort)
    worse = np.abs(normal) if side == "either" else normal if side == "higher" else -normal
    weight = max(worse[codes][positive].mean() - worse[codes][~positive].mean(), 0.05) ** 2
    # It goes on rising beyond the past patients, so that the search ends at a limit and not at one of them.
    reach, outwards = 10 * np.ptp(values) + 1, (-1 if side == "higher" else 1, -1 if side == "lower" else 1)
    ends = worse[[0, -1]] + outwards
    return np.r_[values[0] - reach, values, values[-1] + reach], 2 * weight * np.tanh(
        np.r_[ends[0], worse, ends[1]] / 2
    )


class _Search:
    """Patients are rows of an array, with a column for each real test. It keeps the hardest so far, and varies them."""

    def __init__(self, protocol: Protocol, practice: Protocol | None, cohort: Cohort) -> None:
        self.protocol, self.cohort, self.random = protocol, cohort, np.random.default_rng(0)
        self.table, self.practice = compile_table(protocol), practice and compile_table(practice)
        self.measures = (*protocol.measures, *(practice.measures if practice else ()))
        real = (measure.name for measure in self.measures if not measure.formula)
        self.names = [name for name in dict.fromkeys(real) if name in cohort.columns]
        scored = dict.fromkeys(name for test in protocol.tests for name in (test, *protocol.measure(test).inputs))
        self.severity = {name: _severity(cohort.columns[name], cohort) for name in scored if name in cohort.columns}
        self.edges = [self._edges(cohort.columns[name]) for name in self.names]
        # By (step, is it simply the worst): its dissent and severity, the patient, and today's verdict.
        self.hardest: dict[tuple[int, bool], tuple[tuple[int, float], Floats, int]] = {}

    def _edges(self, test: Column) -> Floats:
        """A test's results on either side of each cut-off, and at the ends of what its limit allows."""
        described = next(measure for measure in self.measures if measure.name == test.name)
        if test.kind != "number":
            listed = np.flatnonzero([level in described.levels for level in test.levels])
            return listed.astype(float) if len(listed) else np.array([np.nan])
        guards, digit = self.protocol.safeguards, 10.0**-test.decimals
        steps = (*self.protocol.steps, *(self.practice.protocol.steps if self.practice else ()))
        cuts = {cut for step in steps if step.test == test.name for cut in step.bands.cuts}
        texts = [flag.text for flag in (*guards.red_flags, guards.only_if) if flag and test.name in flag.inputs]
        texts += (measure.formula for measure in self.measures if test.name in measure.inputs)
        cuts.update(map(float, re.findall(r"(?<![\w.])\d+\.?\d*", " ".join(texts))))
        near = np.add.outer(sorted(cuts) or [0.0], [-digit, 0, digit]).ravel()
        low, high = test.usual or (near.min(), near.max())
        for limit in guards.limits:
            if limit.test == test.name:
                low, high = low if limit.low is None else limit.low, high if limit.high is None else limit.high - digit
        return np.unique(np.clip([low, *near, *(test.middle or ()), high], low, high).round(test.decimals))

    def _in_hand(self, step: int) -> list[bool]:
        """By test: whether the path to this step ordered it, or it is known of every patient."""
        only_if = self.protocol.safeguards.only_if
        had = {
            *chain(*self.protocol.rounds_through[step]),
            *self.cohort.tariff.rules.known,
            *(only_if.inputs if only_if else ()),
        }
        return [name in had for name in self.names]

    def _columns(self, patients: Floats) -> dict[str, Column]:
        return {
            name: replace(self.cohort.columns[name], values=values)
            for name, values in zip(self.names, patients.T, strict=True)
        }

    def _keep_hardest(self, patients: Floats, steps: Ints) -> bool:
        """Whether any of them is harder than the hardest so far at one of these endings."""
        ended, only_if = endings(self.table, self._columns(patients), len(patients)), self.protocol.safeguards.only_if
        cleared = (ended.verdict == RULE_OUT) & np.isin(ended.step, steps)
        if only_if and set(only_if.inputs) <= set(self.names):
            cleared &= truth(only_if, self._columns(patients)) == 1
        if not cleared.any():
            return False
        patients, (reached, ending) = patients[cleared], np.unique(ended.step[cleared], return_inverse=True)
        had = np.array([self._in_hand(step) for step in reached], dtype=bool)[ending]
        columns = self._columns(np.where(had, patients, np.nan))
        today = np.full(len(patients), RULE_OUT)
        if self.practice:
            today = endings(
                self.practice, columns, len(patients), Cells(dict(zip(self.names, ~had.T, strict=True)))
            ).verdict
        results = with_derived(columns, self.protocol.measures)
        parts = (np.nan_to_num(np.interp(results[name].values, *curve)) for name, curve in self.severity.items())
        severity = sum(parts, np.zeros(len(patients))).round(9)
        dissent, improved = np.array([DISSENT.get(code, len(DISSENT)) for code in today.tolist()]), False
        for number, step in enumerate(reached.tolist()):
            here = np.flatnonzero(ending == number)
            for is_worst, first in ((True, np.zeros_like(dissent)), (False, dissent))[: 1 + bool(dissent[here].any())]:
                best = here[np.lexsort((-severity[here], -first[here]))[0]]
                merit = int(first[best]), float(severity[best])
                if (step, is_worst) not in self.hardest or merit > self.hardest[step, is_worst][0]:
                    self.hardest[step, is_worst], improved = (merit, patients[best], int(today[best])), True
        return improved

    def _at_random(self, count: int) -> Floats:
        return np.transpose([self.random.choice(edges, count) for edges in self.edges])

    def _varied(self, patient: Floats) -> Floats:
        """With one result at each edge, with several at random ones, and with those of a formula shifted."""
        changed = self.random.random((TRIALS, len(patient))) < 3 / len(patient)
        variants = [np.where(changed, self._at_random(TRIALS), patient)]
        variants += (
            np.where(np.arange(len(patient)) == at, edges[:, None], patient) for at, edges in enumerate(self.edges)
        )
        tests = [self.cohort.columns[name] for name in self.names]
        tied = {measure.inputs for measure in self.measures if measure.formula}
        for names in sorted({*tied, *((name,) for name in chain(*tied)), tuple(sorted({*chain(*tied)}))} - {()}):
            digits = [10.0**-test.decimals * (test.name in names and test.kind == "number") for test in tests]
            variants.append(patient + np.outer(SHIFTS, digits))
        columns = zip(np.concatenate(variants).T, self.edges, tests, strict=True)
        return np.transpose(
            [np.clip(values, edges.min(), edges.max()).round(test.decimals) for values, edges, test in columns]
        )

    def run(self) -> tuple[HardCase, ...]:
        protocol, cohort = self.protocol, self.cohort
        normal = protocol.differential.guarded
        possible = [at for at, step in enumerate(protocol.steps) if normal in step.routes] + [-1] * (
            protocol.start == normal
        )
        if not (possible and protocol.tests):
            return ()
        past = endings(self.table, cohort.columns, len(cohort))
        cleared = np.flatnonzero(past.verdict == RULE_OUT)
        sizes = np.bincount(past.step[cleared] + 1, minlength=len(protocol.steps) + 1)
        steps = np.array(sorted(possible, key=lambda step: -sizes[step + 1])[:MOST_ENDINGS])
        like = self.random.permutation(cleared)[:STARTS]
        # A past patient's results move to the nearest edges, so that no case is ever a real one.
        nearest = [
            edges[np.abs(np.nan_to_num(cohort.columns[name].values[like, None] - edges)).argmin(axis=1)]
            for name, edges in zip(self.names, self.edges, strict=True)
        ]
        self._keep_hardest(np.r_[np.transpose(nearest), self._at_random(STARTS)], steps)
        idle = 0
        for _ in range(MOST_ROUNDS if self.hardest else 0):
            varied = np.concatenate([self._varied(patient) for _, patient, _ in self.hardest.values()])
            if (idle := 0 if self._keep_hardest(varied, steps) else idle + 1) == PATIENCE:
                break
        return tuple(case for step in steps.tolist() for case in self._cases(step))

    def _cases(self, step: int) -> list[HardCase]:
        """One case serves for both kinds if today's rule disagrees with it as much as with any."""
        cases: dict[int, HardCase] = {}
        for is_worst in (True, False):
            if found := self.hardest.get((step, is_worst)):
                _, patient, today = found
                given = zip(self.names, patient.tolist(), self._in_hand(step), strict=True)
                results = {name: value for name, value, had in given if had}
                verdict = self.protocol.differential.verdicts[today] if self.practice and today != WAITING else None
                cases.setdefault(today, HardCase(step, results, verdict))
        return list(cases.values())
