"""A protocol as a tree of patient groups, worded one node at a time."""

from dataclasses import dataclass

import numpy as np

from engine.model.cohort import Cohort
from engine.model.costs import VERDICTS
from engine.model.protocol import Protocol, Route
from engine.presentation.blocks import Grid, Heading, Tone
from engine.presentation.branches import bands_text, branches, total_text
from engine.presentation.groups import EVERYONE, Groups
from engine.presentation.words import counted, label, percent
from engine.scoring.decision_table import BEYOND_LIMIT, IMPLAUSIBLE, NO_RESULT, RED_FLAG

MOST_LISTED = 1000
MOST_RESULTS = 12  # columns, unless the tests on the way to the group are more
REASONS = {RED_FLAG: "red flag", NO_RESULT: "no result", IMPLAUSIBLE: "implausible", BEYOND_LIMIT: "rule-out limit"}


@dataclass(frozen=True)
class Node:
    layer: int  # 0 before the first step
    condition: str
    patients: int
    positives: int
    verdict: str
    route: Route
    group: int = EVERYONE  # as `Groups` numbers it
    test: str = ""  # that the condition is about
    screened: bool = False  # of the root, if the red flags stop anyone before the first step

    @property
    def title(self) -> str:
        return f"{self.test}: {self.condition}" if self.test else self.condition

    @property
    def share_positive(self) -> float:
        return self.positives / max(self.patients, 1)

    @property
    def has_children(self) -> bool:
        return self.screened or isinstance(self.route, int)

    @property
    def tone(self) -> Tone:
        return "next" if self.screened or isinstance(self.route, int) else self.route

    @property
    def hint(self) -> str:
        counts = f"{counted(self.patients, 'patient')}, {percent(self.share_positive)} positive"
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
        self.root = Node(
            0, "All patients", len(cohort), cohort.positives, verdict, protocol.start, screened=bool(self._early)
        )

    def _verdict(self, route: Route) -> str:
        if isinstance(route, int):
            return f"Next: {self.protocol.measure(self.protocol.steps[route].test).title}"
        return route.capitalize()

    def branches(self, position: int, joined: bool = True) -> list[Node]:
        """Every branch of a step, with or without patients. Those whom a safeguard stops there are in none."""
        step, start = self.protocol.steps[position], int(self.groups.starts[position])
        nodes = []
        for branch in branches(step, self.protocol.measure(step.test), joined):
            places = [start + taken for taken in branch.taken_by]
            negatives, positives = self.groups.taken[places].sum(axis=0).tolist()
            about = branch.condition, negatives + positives, positives, self._verdict(branch.route), branch.route
            nodes.append(Node(self.protocol.layers[position], *about, int(self.groups.joined[places[0]])))
        return nodes

    def node(self, group: int) -> Node:
        groups = self.groups
        if group == EVERYONE or (group == groups.starters and not self._early):
            return self.root
        code, position = int(groups.route[group]), int(groups.step[group])
        route: Route = code if code >= 0 else VERDICTS[code]
        test = self.protocol.measure(self.protocol.steps[position].test).title if group < groups.branches else ""
        counts = int(groups.sizes[group]), int(groups.counts[group, 1])
        return Node(int(groups.layer[group]), self._condition(group), *counts, self._verdict(route), route, group, test)

    def _condition(self, group: int) -> str:
        groups, position = self.groups, int(self.groups.step[group])
        if group == groups.starters:
            return "Everyone else"
        if group >= groups.branches:
            text = " or ".join(words for reason, words in REASONS.items() if groups.reasons[group, reason])
            return text.capitalize()
        step, start = self.protocol.steps[position], groups.starts[position]
        taken_by = tuple(branch for branch in range(len(step.routes)) if groups.joined[start + branch] == group)
        if step.points:
            text = " or ".join(total_text(step, zone) for zone in taken_by) if step.totals else "add points"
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
        return sorted(nodes, key=lambda child: (child.route != "rule out") + (child.route == "rule in"))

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
                "positive" if cohort.positive[i] else "negative",
                VERDICTS[groups.route[groups.last[counted_at]]],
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
