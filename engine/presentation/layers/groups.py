"""The groups into which a protocol sorts the past patients, as numbers and as the nodes of a tree."""

from dataclasses import dataclass

import numpy as np

from engine.model.arrays import Ints
from engine.model.cohort import Cohort
from engine.model.costs import Differential
from engine.model.protocol import Protocol, Route
from engine.presentation.blocks import Grid, Heading, Tone, tone_of
from engine.presentation.protocol.conditions import (
    bands_text,
    branches,
    side_of,
    verdict_text,
    verdict_title,
    zone_text,
)
from engine.presentation.words import counted, label, percent
from engine.scoring.decision_table import BEYOND_LIMIT, BY_STEPS, IMPLAUSIBLE, NO_RESULT, REASONS, RED_FLAG
from engine.scoring.routing import endings, first_branches, route_code, route_codes, walk

# The groups, numbered so that all are counted at once.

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
        verdicts = protocol.differential.verdicts
        self._ends = ends = np.arange(-len(verdicts), 0)  # the verdicts as routes
        before = np.arange(-1, steps)
        routes = route_codes(protocol)
        # Of each group: its step, its layer, and its route as in `Branching`.
        self.step = np.r_[np.repeat(before[1:], np.diff(self.starts)), np.repeat(before, len(ends)), -1]
        self.layer = np.array([*protocol.layers, 0])[self.step]
        self.route = np.r_[routes, np.tile(ends, steps + 1), route_code(protocol.start, verdicts)]
        self.starters = len(self.route) - 1
        self.entry = np.full(steps + 1, EVERYONE)  # the group that goes on to each step; the last is for step -1
        onward = np.flatnonzero(self.route >= 0)[::-1]
        self.entry[self.route[onward]] = onward
        self.joined = self._joined(protocol)  # the group of each branch
        self.reasons = np.zeros((len(self.route), len(REASONS)), dtype=bool)  # by [group, why a safeguard ended it]
        self.held = np.zeros(len(self.route), dtype=bool)  # whether a safeguard kept anyone in it from stopping
        self.last = np.full(len(cohort), self.starters)  # the group in which each patient ends
        self.taken = self._follow(protocol, cohort)  # by [branch, diagnosis]
        self.counts = np.zeros_like(self.taken)  # by [group, diagnosis]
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
        self.last[early] = self._overruled(np.array(-1), self._ends[opened.verdict[early]])
        self.reasons[self.last[early], opened.reason[early]] = True
        width = len(cohort.differential.diagnoses)
        taken = np.bincount(width * self.last + cohort.diagnosis, minlength=width * len(self.route))
        for move in walk(protocol, cohort.columns, len(cohort)):
            stopped = move.branch < 0
            branch = np.where(stopped, self._overruled(move.step, move.route), self.starts[move.step] + move.branch)
            self.reasons[branch[stopped], move.reason[stopped]] = True
            self.held[self.joined[branch[move.held]]] = True
            taken += np.bincount(width * branch + cohort.diagnosis[move.patients], minlength=len(taken))
            self.last[move.patients] = self.joined[branch]
        return taken.reshape(-1, width)

    def _overruled(self, step: Ints, route: Ints) -> Ints:
        return self.branches + len(self._ends) * (step + 2) + route

    def overruled_at(self, step: int) -> list[int]:
        """The groups with patients whose verdict at a step, or at -1, came from a safeguard."""
        groups = self._overruled(np.array(step), self._ends)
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
        reached, layer = self.last.copy(), self.layer[group]
        while (deeper := self.layer[reached] > layer).any():
            reached[deeper] = self.entry[self.step[reached[deeper]]]
        return np.flatnonzero(reached == group)


# A protocol as a tree of patient groups, worded one node at a time.

MOST_LISTED = 1000
MOST_RESULTS = 12  # columns, unless the tests on the way to the group are more
ENDED_BY = {RED_FLAG: "red flag", NO_RESULT: "no result", IMPLAUSIBLE: "implausible", BEYOND_LIMIT: "beyond a limit"}


@dataclass(frozen=True)
class Node:
    layer: int  # 0 before the first step
    condition: str
    counts: tuple[int, ...]  # its patients by diagnosis
    verdict: str
    route: Route
    differential: Differential
    group: int = EVERYONE  # as `Groups` numbers it
    test: str = ""  # that the condition is about
    screened: bool = False  # of the root, if the red flags stop anyone before the first step

    @property
    def title(self) -> str:
        return f"{self.test}: {self.condition}" if self.test else self.condition

    @property
    def patients(self) -> int:
        return sum(self.counts)

    @property
    def positives(self) -> int:
        """Its patients with any illness."""
        return sum(self.counts[self.differential.has_normal :])

    @property
    def share_positive(self) -> float:
        return self.positives / max(self.patients, 1)

    @property
    def shares(self) -> list[str]:
        """What its patients had: the share of positives, or that of each diagnosis from the commonest down."""
        if self.differential.is_two_sided:
            return [f"{percent(self.share_positive)} positive"]
        found = sorted(zip(self.counts, self.differential.diagnoses, strict=True), key=lambda pair: -pair[0])
        return [f"{percent(count / self.patients)} {verdict_text(name)}" for count, name in found if count]

    @property
    def has_children(self) -> bool:
        return self.screened or isinstance(self.route, int)

    @property
    def tone(self) -> Tone:
        return "next" if self.screened or isinstance(self.route, int) else tone_of(self.differential, self.route)

    @property
    def hint(self) -> str:
        counts = ", ".join((counted(self.patients, "patient"), *self.shares))
        return f"{self.title}\n{counts}\n{self.verdict}"


@dataclass(frozen=True)
class Listing:
    grid: Grid
    groups: tuple[int, ...]  # the one in which each row's patient ends


class NodeTree:
    """Counts are of the training patients."""

    def __init__(self, protocol: Protocol, cohort: Cohort, recorded: Cohort | None = None) -> None:
        """Where the cohort holds estimates or copies, lists of patients show the `recorded` one."""
        self.protocol, self.cohort, self.recorded = protocol, cohort, recorded or cohort
        self.groups = Groups(protocol, cohort)
        self._early = self.groups.overruled_at(-1)
        verdict = "Check the red flags" if self._early else self._verdict(protocol.start)
        self.differential = differential = protocol.differential
        counts = tuple(np.bincount(cohort.diagnosis, minlength=len(differential.diagnoses)).tolist())
        self.root = Node(0, "All patients", counts, verdict, protocol.start, differential, screened=bool(self._early))

    def _verdict(self, route: Route) -> str:
        if isinstance(route, int):
            return f"Next: {self.protocol.measure(self.protocol.steps[route].test).title}"
        return verdict_title(route)

    def branches(self, position: int, joined: bool = True) -> list[Node]:
        """Every branch of a step, with or without patients. Those whom a safeguard stops there are in none."""
        step, start = self.protocol.steps[position], int(self.groups.starts[position])
        nodes = []
        for branch in branches(step, self.protocol.measure(step.test), joined, self.differential):
            places = [start + taken for taken in branch.taken_by]
            counts = tuple(self.groups.taken[places].sum(axis=0).tolist())
            about = branch.condition, counts, self._verdict(branch.route), branch.route, self.differential
            nodes.append(Node(self.protocol.layers[position], *about, int(self.groups.joined[places[0]])))
        return nodes

    def node(self, group: int) -> Node:
        groups = self.groups
        if group == EVERYONE or (group == groups.starters and not self._early):
            return self.root
        code, position = int(groups.route[group]), int(groups.step[group])
        route: Route = code if code >= 0 else self.differential.verdicts[code]
        test = self.protocol.measure(self.protocol.steps[position].test).title if group < groups.branches else ""
        about = self._condition(group), tuple(groups.counts[group].tolist()), self._verdict(route), route
        return Node(int(groups.layer[group]), *about, self.differential, group, test)

    def _condition(self, group: int) -> str:
        groups, position = self.groups, int(self.groups.step[group])
        if group == groups.starters:
            return "Everyone else"
        if group >= groups.branches:
            text = " or ".join(words for reason, words in ENDED_BY.items() if groups.reasons[group, reason])
            return text.capitalize()
        step, start = self.protocol.steps[position], groups.starts[position]
        taken_by = tuple(branch for branch in range(len(step.routes)) if groups.joined[start + branch] == group)
        if step.adds_points:
            zones = (zone_text(step, zone, briefly=True) for zone in taken_by)
            text = " or ".join(zones) if step.routes[1:] else "add points"
        elif len(taken_by) == len(step.routes):
            text = "any result"
        else:
            text = bands_text(step.bands, taken_by, self.protocol.measure(step.test))
        return f"{text}, or not allowed to stop" if groups.held[group] else text

    def children(self, node: Node) -> list[Node]:
        """Their patients add up to the node's. The layer method's empty groups are left out."""
        groups = self.groups
        if node.screened:
            found = [groups.starters, *self._early]
        elif not isinstance(node.route, int):
            return []
        else:
            below = groups.joined[groups.starts[node.route] : groups.starts[node.route + 1]]
            found = [*dict.fromkeys(below.tolist()), *groups.overruled_at(node.route)]
        nodes = [self.node(group) for group in found if groups.sizes[group] or self.protocol.method != "layers"]
        return sorted(nodes, key=lambda child: side_of(child.route, self.differential))

    def patients(self, node: Node) -> Listing:
        """For the screen only: it holds patients' values. The tests that led to the group come first."""
        cohort, groups, members = self.recorded, self.groups, self.groups.members(node.group)
        members = members[np.diff(self.cohort.rows[members], prepend=-1) != 0]
        who = members[:MOST_LISTED]
        read = dict.fromkeys(self.protocol.tests_through(int(groups.step[node.group])))
        tests = list(read | dict.fromkeys(self.protocol.tests))[: max(len(read), MOST_RESULTS)]
        columns = [cohort.columns[test] for test in tests if test in cohort.columns]
        rows = tuple(
            (
                str(cohort.rows[i]),
                self.differential.diagnoses[cohort.diagnosis[i]],
                self.differential.verdicts[groups.route[groups.last[counted_at]]],
                *(
                    column.label(column.values[i]) or "estimated" * (column.name in cohort.estimated)
                    for column in columns
                ),
            )
            for counted_at, i in zip(who, np.searchsorted(cohort.rows, self.cohort.rows[who]), strict=True)
        )
        headings = (
            Heading("Row", "The row of the spreadsheet."),
            label("Outcome"),
            Heading("Verdict", "What this protocol decides for the patient in the end.", numeric=False),
            *(Heading(column.title, numeric=column.kind == "number") for column in columns),
        )
        note = f"The first {MOST_LISTED:,} are listed." if len(members) > MOST_LISTED else ""
        if len(members) < node.patients:
            note = f"{note} Only verified patients are listed; they stand for the rest.".strip()
        grid = Grid(f"{node.title} ({counted(node.patients, 'patient')})", headings, rows, note)
        return Listing(grid, tuple(groups.last[who].tolist()))
