"""A protocol as a tree of patient groups, worked out one node at a time."""

from dataclasses import dataclass, replace

from engine.model.cohort import Cohort
from engine.model.protocol import Protocol, Route
from engine.presentation.blocks import Grid, Heading, Tone
from engine.presentation.branches import branches
from engine.presentation.words import counted, label
from engine.scoring.routing import branch_counts, first_branches, patients_on

MOST_LISTED = 1000


@dataclass(frozen=True)
class Node:
    layer: int  # 0 for all patients
    condition: str
    patients: int
    positives: int
    verdict: str
    route: Route
    step: int = -1  # the step that it branches from
    taken_by: tuple[int, ...] = ()

    @property
    def share_positive(self) -> float:
        return self.positives / max(self.patients, 1)

    @property
    def has_children(self) -> bool:
        return isinstance(self.route, int)

    @property
    def tone(self) -> Tone:
        return "next" if isinstance(self.route, int) else self.route


class NodeTree:
    """Counts are of the training patients."""

    def __init__(self, protocol: Protocol, cohort: Cohort) -> None:
        self.protocol, self.cohort = protocol, cohort
        self._counts = branch_counts(protocol, cohort)
        self._starts = first_branches(protocol)
        self.root = Node(
            0, "All patients", len(cohort), cohort.positives, self._verdict(protocol.start), protocol.start
        )

    def _verdict(self, route: Route) -> str:
        return f"Next test: {self.protocol.steps[route].test}" if isinstance(route, int) else route.capitalize()

    def branches(self, position: int, joined: bool = True) -> list[Node]:
        """Every branch of a step, with or without patients. Conditions do not name the test."""
        step = self.protocol.steps[position]
        nodes = []
        for branch in branches(step, self.protocol.measure(step.test), joined):
            negatives, positives = self._counts[self._starts[position] + list(branch.taken_by)].sum(axis=0).tolist()
            about = branch.condition, negatives + positives, positives, self._verdict(branch.route), branch.route
            nodes.append(Node(self.protocol.layers[position], *about, position, branch.taken_by))
        return nodes

    def children(self, node: Node) -> list[Node]:
        """The layer method's nodes are its groups of like patients, so they are not joined, and none is empty."""
        if not isinstance(node.route, int):
            return []
        grouped = self.protocol.method == "layers"
        test = self.protocol.steps[node.route].test
        found = (child for child in self.branches(node.route, joined=not grouped) if child.patients or not grouped)
        return [replace(child, condition=f"{test}: {child.condition}") for child in found]

    def first_at(self, layer: int) -> list[Node]:
        """The nodes from the root's child down to the first one of this layer, or of the deepest there is."""
        if not self.protocol.steps or layer < 1:
            return []
        above = [self.protocol.layers.index(min(layer, self.protocol.depth))]
        while above[0]:
            above.insert(0, self.protocol.parents[above[0]])
        chain = [self.root]
        for step in above[1:]:
            chain.append(next(child for child in self.children(chain[-1]) if child.route == step))
        return [*chain[1:], *self.children(chain[-1])[:1]]

    def patients(self, node: Node) -> Grid:
        """For the screen only: it holds patients' values."""
        cohort, protocol = self.cohort, self.protocol
        who = patients_on(protocol, cohort, node.step, node.taken_by) if node.step >= 0 else range(len(cohort))
        columns = [cohort.columns[test] for test in dict.fromkeys(protocol.tests_through(node.step))]
        rows = tuple(
            (
                str(cohort.rows[i]),
                "positive" if cohort.positive[i] else "negative",
                *(c.label(c.values[i]) for c in columns),
            )
            for i in who[:MOST_LISTED]
        )
        headings = (Heading(column.name, numeric=column.kind == "number") for column in columns)
        return Grid(
            f"{node.condition} ({counted(len(who), 'patient')})",
            (Heading("Row", "The row of the spreadsheet."), label("Outcome"), *headings),
            rows,
            note=f"The first {MOST_LISTED:,} are listed." if len(who) > MOST_LISTED else "",
        )
