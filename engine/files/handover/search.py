"""Made-up patients who, between them, take every way through a protocol that results allow."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from engine.expressions.resolving import inputs_of
from engine.expressions.syntax import Node
from engine.files.handover.cutoffs import Cutoff, Patients, Results, cutoffs_in
from engine.files.handover.rules import read_in_round
from engine.model.arrays import Flags, Floats, Ints
from engine.model.messages import Progress
from engine.model.protocol import Protocol, Step
from engine.scoring.opening import Opening, opening
from engine.scoring.routing import Move, walk

STARTS = 6  # different patients to start from, where formulas tie results together
TOGETHER = 8  # cut-offs of one formula, for which every combination of sides is kept
MOST_STATES = 600  # totals, by state of the safeguards; of more than these, an even spread is kept
KEPT = 150  # for each step, beyond one for each total and state of the safeguards


class Search:
    """Varies the patients who reach a step in the results that it reads, and lets the interpreter say where they go."""

    def __init__(self, protocol: Protocol, progress: Progress) -> None:
        self.protocol, self.results = protocol, Results(protocol)
        self._random = np.random.default_rng(0)
        self._read_from: dict[int, set[str]] = defaultdict(set)  # the columns that a step and those after it read
        for position, step in reversed(list(enumerate(protocol.steps))):
            self._read_from[position].update(inputs_of(self.results.node(step.test)))
            self._read_from[protocol.parents[position]].update(self._read_from[position])
        self.at_step = {-1: self._before_the_steps()}  # the varied patients who reach each step
        going_on = self.at_step[-1][self.opened(self.at_step[-1]).going_on]
        arriving = {0: going_on} if protocol.steps and len(going_on) else {}
        for layer in range(protocol.depth):
            progress("Making up test cases", layer / protocol.depth)
            arriving = self._next_layer(layer, arriving) if arriving else {}

    def eligible(self, patients: Patients) -> Flags:
        if not self.protocol.safeguards.only_if:
            return np.ones(len(patients), dtype=bool)
        return self.results.value(self.results.conditions[0], patients) != 0

    def opened(self, patients: Patients) -> Opening:
        return opening(self.protocol, self.results.columns(patients), len(patients), None, self.eligible(patients))

    def moves(self, patients: Patients) -> Iterator[Move]:
        return walk(self.protocol, self.results.columns(patients), len(patients), None, self.opened(patients))

    def band(self, step: Step, patients: Patients) -> Ints:
        if step.test in self.results.measures:
            return step.bands.place(self.results.columns(patients, (step.test,))[step.test])
        value = self.results.value(self.results.node(step.test), patients)
        return np.where(np.isnan(value), step.bands.count, np.searchsorted(step.bands.edges, value, side="right"))

    def state(self, position: int, patients: Patients) -> tuple[Floats, Flags, Flags]:
        """After a step: the total, whether a result of its round is lacking, and whether a red flag is set."""
        total, (lacking, flagged) = np.zeros(len(patients)), np.zeros((2, len(patients)), dtype=bool)
        guards, at = self.protocol.safeguards, position
        for node in self.results.conditions[len(self.results.conditions) - len(guards.never_rule_out_if) :]:
            flagged |= self.results.value(node, patients) == 1
        for step in read_in_round(self.protocol, position) if position >= 0 else ():
            lacking |= self.band(step, patients) == step.bands.count
        while at >= 0:
            if (step := self.protocol.steps[at]).points:
                total += np.array(step.points)[self.band(step, patients)]
            at = self.protocol.parents[at]
        return total, lacking, flagged

    def distinct(self, patients: Patients, needed: Sequence[np.ndarray], wanted: Sequence[np.ndarray]) -> Patients:
        """The least odd patient for each value of the needed keys, and up to KEPT that differ in the wanted ones."""
        order = np.argsort(self.results.oddness(patients), kind="stable")
        kept, more = firsts(needed, order), firsts([*needed, *wanted], order)
        if len(kept) > MOST_STATES:
            kept = kept[np.lexsort([key[kept] for key in needed])]
            kept = kept[np.linspace(0, len(kept) - 1, MOST_STATES).astype(int)]
        more = self._random.choice(more, KEPT, replace=False) if len(more) > KEPT else more
        return patients[order[np.isin(order, [*kept, *more])]]

    def _before_the_steps(self) -> Patients:
        results = self.results
        tied = {name for node in (*results.formulas.values(), *results.conditions) for name in inputs_of(node)}
        shares = np.full((STARTS if tied else 1, len(results.measures)), 0.5)
        for name in sorted(tied):
            shares[1:, results.index[name]] = self._random.random(STARTS - 1)
        patients = results.typical(shares)
        for node in results.conditions:
            patients = self._varied(patients, node, list(cutoffs_in(node)), -1)
            truths = [results.value(own, patients) for own in results.conditions]
            patients = self.distinct(patients, truths, list(patients.T))
        return patients

    def _varied(self, patients: Patients, node: Node, cutoffs: list[Cutoff], after: int) -> Patients:
        """With each category, each side of each cut-off, and each result missing. They have taken step `after`."""
        results, names = self.results, inputs_of(node)
        variants = [patients]
        for name in names:
            patients = np.concatenate([patients, *(results.changed(patients, name, n) for n in results.levels(name))])
            patients = self._thinned(patients, cutoffs, after) if len(names) > 1 else patients
        variants.append(patients)
        for cutoff in cutoffs:
            variants += results.straddling(cutoff, patients)
            if len(names) > 1:  # the next cut-off is then sought from both sides of this one
                patients = self._thinned(np.concatenate([patients, *variants[-2:]]), cutoffs, after)
        variants += [results.changed(patients, name, np.nan) for name in names]
        return np.concatenate(variants)

    def _thinned(self, patients: Patients, cutoffs: list[Cutoff], after: int) -> Patients:
        sides = [self.results.side(cutoff, patients) for cutoff in cutoffs[:TOGETHER]]
        return self.distinct(patients, [*self.state(after, patients), *sides], list(patients.T))

    def _next_layer(self, layer: int, arriving: dict[int, Patients]) -> dict[int, Patients]:
        results, varied = self.results, []
        for position, patients in arriving.items():
            step, parent = self.protocol.steps[position], self.protocol.parents[position]
            later = [patients[:, results.index[name]] for name in sorted(self._read_from[position])]
            patients = self.distinct(patients, self.state(parent, patients), later)
            varied.append(self._varied(patients, results.node(step.test), results.of_step(step), parent))
        patients = np.concatenate(varied)
        move = next(islice(self.moves(patients), layer, None))
        self.at_step |= grouped(patients[move.patients], move.step)
        return grouped(patients[move.patients[move.route >= 0]], move.route[move.route >= 0])


def firsts(keys: Sequence[np.ndarray], order: Ints) -> Ints:
    """For each distinct value of the keys, the first patient in this order who has it."""
    rows = np.nan_to_num(np.column_stack([np.zeros(len(order)), *keys])[order], nan=np.inf) + 0.0
    as_bytes = np.ascontiguousarray(rows).view(f"V{rows.itemsize * rows.shape[1]}").ravel()
    return order[np.sort(np.unique(as_bytes, return_index=True)[1])]


def grouped(values: np.ndarray, keys: Ints) -> dict[int, np.ndarray]:
    order = np.argsort(keys, kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(values[order], starts[1:]), strict=False))
