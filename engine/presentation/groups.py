"""The groups into which a protocol sorts the past patients, numbered so that all are counted at once."""

import numpy as np

from engine.model.arrays import Ints
from engine.model.cohort import Cohort
from engine.model.costs import VERDICTS
from engine.model.protocol import Protocol
from engine.scoring.decision_table import BY_STEPS, REASONS
from engine.scoring.routing import endings, first_branches, route_code, walk

EVERYONE = -1  # the group above all others


class Groups:
    """Every patient who reaches a step is in exactly one of its groups.

    First come all steps' branches; those of a step that lead the same way make one group, under the first one's
    number. Then, for step -1 and each step, come those whom a safeguard gave each verdict. The last group is of those
    who go on to the first step.
    """

    def __init__(self, protocol: Protocol, cohort: Cohort) -> None:
        self.starts = first_branches(protocol)
        self.branches, steps = int(self.starts[-1]), len(protocol.steps)
        ends, before = np.arange(-len(VERDICTS), 0), np.arange(-1, steps)
        routes = np.array([route_code(route) for step in protocol.steps for route in step.routes], dtype=np.int64)
        # Of each group: its step, its layer, and its route as in `Branching`.
        self.step = np.r_[np.repeat(before[1:], np.diff(self.starts)), np.repeat(before, len(ends)), -1]
        self.layer = np.array([*protocol.layers, 0])[self.step]
        self.route = np.r_[routes, np.tile(ends, steps + 1), route_code(protocol.start)]
        self.starters = len(self.route) - 1
        self.entry = np.full(steps + 1, EVERYONE)  # the group that goes on to each step; the last is for step -1
        onward = np.flatnonzero(self.route >= 0)[::-1]
        self.entry[self.route[onward]] = onward
        self.joined = self._joined(protocol)  # the group of each branch
        self.reasons = np.zeros((len(self.route), len(REASONS)), dtype=bool)  # by [group, why a safeguard ended it]
        self.held = np.zeros(len(self.route), dtype=bool)  # whether a safeguard kept anyone in it from stopping
        self.last = np.full(len(cohort), self.starters)  # the group in which each patient ends
        self.taken = self._follow(protocol, cohort)  # by [branch, is positive]
        self.counts = np.zeros_like(self.taken)  # by [group, is positive]
        np.add.at(self.counts, self.joined, self.taken)
        self.sizes = self.counts.sum(axis=1)

    def _joined(self, protocol: Protocol) -> Ints:
        """The layer method's groups are of like patients, so those with one verdict stay apart."""
        joined = np.where(self.route >= 0, self.entry[np.maximum(self.route, 0)], np.arange(len(self.route)))
        if protocol.method != "layers":
            for start, step in zip(self.starts, protocol.steps, strict=False):
                joined[start : start + len(step.routes)] = [start + step.routes.index(route) for route in step.routes]
        return joined

    def _follow(self, protocol: Protocol, cohort: Cohort) -> Ints:
        opened = endings(protocol, cohort.columns, len(cohort))
        early = np.flatnonzero((opened.step < 0) & (opened.reason != BY_STEPS))
        self.last[early] = self._overruled(np.array(-1), opened.verdict[early].astype(np.int64) - len(VERDICTS))
        self.reasons[self.last[early], opened.reason[early]] = True
        taken = np.bincount(2 * self.last + cohort.positive, minlength=2 * len(self.route))
        for move in walk(protocol, cohort.columns, len(cohort)):
            stopped = move.branch < 0
            own = np.where(stopped, self._overruled(move.step, move.route), self.starts[move.step] + move.branch)
            self.reasons[own[stopped], move.reason[stopped]] = True
            self.held[self.joined[own[move.held]]] = True
            taken += np.bincount(2 * own + cohort.positive[move.patients], minlength=len(taken))
            self.last[move.patients] = self.joined[own]
        return taken.reshape(-1, 2)

    def _overruled(self, step: Ints, route: Ints) -> Ints:
        return self.branches + len(VERDICTS) * (step + 2) + route

    def overruled_at(self, step: int) -> list[int]:
        """The groups with patients whose verdict at a step, or at -1, came from a safeguard."""
        groups = self._overruled(np.array(step), np.arange(-len(VERDICTS), 0))
        return [int(group) for group in groups if self.sizes[group]]

    def path(self, group: int) -> list[int]:
        """The groups on the way to one, itself last."""
        path: list[int] = []
        while group != EVERYONE:
            path.insert(0, group)
            group = int(self.entry[self.step[group]])
        return path

    def members(self, group: int) -> Ints:
        """Positions in the cohort."""
        if group == EVERYONE:
            return np.arange(len(self.last))
        own, layer = self.last.copy(), self.layer[group]
        while (deeper := self.layer[own] > layer).any():
            own[deeper] = self.entry[self.step[own[deeper]]]
        return np.flatnonzero(own == group)
