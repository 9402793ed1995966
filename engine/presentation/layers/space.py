"""The multi-granularity space: where each group of patients lies in its layer's row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from engine.model.analysis import Stage
from engine.model.arrays import Ints
from engine.model.cohort import FEWEST_SHOWN, round_edges
from engine.model.costs import REFER, Differential
from engine.presentation import words
from engine.presentation.blocks import Mark, Space, SpaceRow, Stretch, Tone, tone_of
from engine.presentation.layers.groups import NodeTree
from engine.presentation.protocol.conditions import side_of, verdict_title
from engine.presentation.words import Money

MOST_UNREACHED_ON_PAPER = 12
LEAST_LABELLED = 0.03  # of a row's width
TITLE = "The multi-granularity space"
KEY: dict[Tone, str] = {"rule out": "Ruled out", "next": "Undecided", "refer": "Referred", "rule in": "Ruled in"}
_UNDECIDED = (-1, False)


def _zones(differential: Differential) -> list[tuple[int, bool]]:
    """A row from left to right, as (the position of a verdict, whether it was given at an earlier layer)."""
    verdicts = range(len(differential.verdicts))
    normal = [(0, True), (0, False)] * differential.has_normal
    others = [REFER, *(code for code in verdicts if side_of(differential.verdicts[code], differential) == 2)]
    return [*normal, _UNDECIDED, *((code, earlier) for code in others for earlier in (False, True))]


@dataclass(frozen=True, eq=False)
class _Row:
    groups: Ints  # from left to right
    zones: Ints  # of each, a position among the zones
    totals: Ints  # the patients of each zone


class SpaceLayout:
    """Places are counted in patients from the left. Row 0 is of everyone, before the first step."""

    def __init__(
        self,
        tree: NodeTree,
        stages: Sequence[Stage],
        money: Money,
        marks: Sequence[Mark] = (),
        tests: Sequence[str] = (),
    ) -> None:
        """`tests` names each layer's test, where the protocol has no steps for the layers that nobody reaches."""
        self.tree, self.patients = tree, len(tree.cohort)
        self._stages, self._money, self._marks = stages, money, marks
        groups = tree.groups
        self.left = np.zeros(len(groups.route), dtype=np.int64)  # of each group
        self._rows: list[_Row] = []
        self._differential, self._zones = tree.differential, _zones(tree.differential)
        codes, self._undecided = range(len(tree.differential.verdicts)), self._zones.index(_UNDECIDED)
        now, earlier = (np.array([self._zones.index((code, past)) for code in codes]) for past in (False, True))
        self._now, self._earlier = now, earlier  # by verdict, its two zones
        decided = np.zeros(len(codes), dtype=np.int64)
        filled = np.flatnonzero(groups.sizes)
        for layer in range(int(groups.layer[filled].max()) + 1):
            in_layer = filled[groups.layer[filled] == layer]
            zones = np.where(groups.route[in_layer] >= 0, self._undecided, now[np.minimum(groups.route[in_layer], -1)])
            order = np.lexsort((self.left[groups.entry[groups.step[in_layer]]], zones))
            in_layer, zones = in_layer[order], zones[order]
            sizes = groups.sizes[in_layer]
            totals = np.bincount(zones, sizes, len(self._zones)).astype(np.int64)
            totals[earlier] = decided
            self.left[in_layer] = np.cumsum(sizes) - sizes + (zones[:, None] > earlier) @ decided
            decided += totals[now]
            self._rows.append(_Row(in_layer, zones, totals))
        self._tests: list[dict[str, None]] = [{} for _ in range(tree.protocol.depth)]
        for step, layer in zip(tree.protocol.steps, tree.protocol.layers, strict=True):
            self._tests[layer - 1][step.test] = None
        self._named = [words.listed([tree.protocol.measure(t).title for t in read], "or", 3) for read in self._tests]
        self._named += tests[len(self._named) :]

    @property
    def layers(self) -> int:
        return len(self._named)

    @property
    def last_reached(self) -> int:
        return len(self._rows) - 1

    def extent(self, group: int) -> tuple[int, int, int]:
        """Its layer, its left edge and its right one."""
        left = int(self.left[group])
        return int(self.tree.groups.layer[group]), left, left + int(self.tree.groups.sizes[group])

    def group_at(self, layer: int, place: float) -> int | None:
        if layer > self.last_reached:
            return None
        in_layer = self._rows[layer].groups
        group = int(in_layer[max(int(np.searchsorted(self.left[in_layer], place, side="right")) - 1, 0)])
        return group if self.extent(group)[1] <= place < self.extent(group)[2] else None

    def related(self, layer: int, group: int | None) -> int | None:
        """The layer's group on the way to this one; else the largest, with its children and the undecided first."""
        if layer > self.last_reached:
            return None
        groups, row = self.tree.groups, self._rows[layer]
        path = groups.path(group) if group is not None else []
        if layer < len(path) and groups.sizes[path[layer]]:
            return path[layer]
        below = groups.entry[groups.step[row.groups]] == group
        return int(row.groups[np.lexsort((groups.sizes[row.groups], row.zones == self._undecided, below))[-1]])

    def beside(self, group: int, steps: int) -> int:
        """The group that many places to the right, or the last on that side."""
        in_layer = self._rows[self.extent(group)[0]].groups
        return int(
            in_layer[np.clip(np.searchsorted(self.left[in_layer], self.left[group]) + steps, 0, len(in_layer) - 1)]
        )

    def summary(self, layer: int) -> str:
        if layer > self.last_reached:
            return f"No patient reaches layer {layer}."
        totals = self._rows[layer].totals
        counts = zip(self._differential.verdicts, totals[self._now] + totals[self._earlier], strict=True)
        lines = [
            f"{verdict_title(name)}: {count:,}" for name, count in (*counts, ("undecided", totals[self._undecided]))
        ]
        return "\n".join((f"Patients after layer {layer}" if layer else "Patients before the first step", *lines))

    def block(self, least: float) -> Space:
        """Neighbours of fewer than `least` patients are drawn as one."""
        held_out = bool(self._stages) and all(stage.held_out for stage in self._stages)
        rows = [SpaceRow("", "All patients", self._stretches(0, least))]
        for layer, test in enumerate(self._named, 1):
            stage = self._stages[layer - 1 : layer]
            costs = [
                metrics.cost.value for s in stage for metrics in (s.training, s.held_out)[: 1 + held_out] if metrics
            ]
            mark = ", ".join(mark.label for mark in self._marks if mark.x == layer)
            rows.append(SpaceRow(str(layer), test, self._stretches(layer, least), tuple(map(self._money, costs)), mark))
        headings = ("Training", "Held out")[: 1 + held_out] if self._stages else ()
        return Space(TITLE, self.patients, tuple(rows), self._money.axis("Cost per patient"), headings, key=self._key())

    def _key(self) -> tuple[tuple[Tone, str], ...]:
        """The name of each tone, from left to right."""
        differential = self._differential
        if differential.is_two_sided:
            return tuple(KEY.items())
        names = {tone_of(differential, verdict): verdict_title(verdict) for verdict in differential.verdicts}
        names |= {"next": KEY["next"], "refer": KEY["refer"]} | (
            {"group": "One of several"} if differential.groups[1:] else {}
        )
        return tuple({tone: names[tone] for tone in (self._tone(code) for code, _ in self._zones)}.items())

    def _tone(self, code: int) -> Tone:
        return "next" if code < 0 else tone_of(self._differential, self._differential.verdicts[code])

    def _stretches(self, layer: int, least: float) -> tuple[Stretch, ...]:
        if layer > self.last_reached:
            return ()
        row, found = self._rows[layer], []
        edges = np.r_[0, np.cumsum(row.totals)].tolist()
        for zone, (code, earlier) in enumerate(self._zones):
            tone = self._tone(code)
            if earlier and row.totals[zone]:
                found.append(Stretch(edges[zone], edges[zone + 1], tone, earlier=True))
            in_zone = row.groups[row.zones == zone]
            wide = self.tree.groups.sizes[in_zone] >= least
            firsts = np.flatnonzero(wide | np.r_[True, wide[:-1]][: len(wide)])
            spans = pairwise([*self.left[in_zone[firsts]].tolist(), edges[zone + 1]])
            for first, (left, right) in zip(firsts, spans, strict=True):
                alone = wide[first] and right - left >= LEAST_LABELLED * self.patients
                found.append(Stretch(left, right, tone, *(self._labels(int(in_zone[first]), layer) if alone else ())))
        return tuple(found)

    def _labels(self, group: int, layer: int) -> tuple[str, str]:
        node = self.tree.node(group)
        if node is self.tree.root:
            return "", words.counted(node.patients, "patient")
        return node.title if layer and len(self._tests[layer - 1]) > 1 else node.condition, f"{node.patients:,}"


def on_paper(layout: SpaceLayout) -> Space:
    """The space as the report shows it.

    Edges are rounded and counts left off, as the difference between two rows could otherwise show one patient.
    """
    space = layout.block(FEWEST_SHOWN)
    rows = space.rows[: layout.last_reached + 1 + MOST_UNREACHED_ON_PAPER]
    note = (
        f"Each row holds all {space.patients:,} training patients, and each group is as wide as its patients. "
        f"Costs are those if the protocol ended at that layer. Widths are rounded to {FEWEST_SHOWN} patients, "
        "and smaller groups are drawn as part of their neighbours."
    )
    return replace(space, rows=tuple(replace(row, stretches=_coarse(row, space.patients)) for row in rows), note=note)


def _coarse(row: SpaceRow, patients: int) -> tuple[Stretch, ...]:
    kept = [stretch for stretch in row.stretches if stretch.right - stretch.left >= FEWEST_SHOWN]
    if not kept:
        return (Stretch(0, patients, "muted"),) if row.stretches else ()
    between = [(before.right + after.left) / 2 for before, after in pairwise(kept)]
    spans = pairwise(round_edges([0, *between, patients], patients).tolist())
    return tuple(
        replace(stretch, left=left, right=right, count="")
        for stretch, (left, right) in zip(kept, spans, strict=True)
        if left < right
    )
