"""The protocols that can be followed layer by layer, each with its space, its plots and its tables."""

from dataclasses import dataclass, replace

from engine.model.analysis import Analysis
from engine.model.protocol import Protocol
from engine.presentation import layers
from engine.presentation.blocks import Block, Chart, Grid, Text
from engine.presentation.nodes import NodeTree
from engine.presentation.space import SpaceLayout, on_paper
from engine.presentation.stages import ROUNDED, recommended_stages, round_layers
from engine.presentation.words import Money

LAYER_METHOD, RECOMMENDED = "layer", "step"  # also the names under which their figures share a selection
ROUNDS = "A card judges its total at the end of each round, so the layers within a round decide nobody."


@dataclass(frozen=True, eq=False)
class LayerView:
    lead: str
    space: SpaceLayout
    charts: tuple[Chart, ...]
    grids: tuple[Grid, ...]


def layer_view(analysis: Analysis, key: str, known: NodeTree | None = None) -> LayerView:
    """The layer method, or the protocol on show, as `key` says. A `known` tree is used again if it is the same."""

    def tree(protocol: Protocol) -> NodeTree:
        same = known and known.protocol is protocol and known.cohort is analysis.counted
        return known if known and same else NodeTree(protocol, analysis.counted, analysis.cohort)

    money = Money.of(analysis)
    if key == LAYER_METHOD and (layering := analysis.layering):
        tests = [analysis.cohort.columns[layer.test].title for layer in layering.layers]
        marks = layers.layer_marks(analysis, layering)
        space = SpaceLayout(tree(layering.protocol), layering.stages, money, marks, tests)
        figures = layers.layer_charts(analysis, layering), layers.layer_grids(analysis, layering)
        return LayerView(layers.layer_lead(analysis), space, *figures)
    space = SpaceLayout(tree(analysis.protocol), analysis.recommended.stages, money)
    last, blocks = space.last_reached, recommended_stages(analysis)
    unreached = f"Layer {last} is the last that tests anyone." if 0 < last < analysis.protocol.depth else ""
    rounds = ROUNDS if any(step.points and not step.totals for step in analysis.protocol.steps) else ""
    lead = " ".join(filter(None, (rounds, unreached, "" if analysis.layering else layers.layer_lead(analysis))))
    charts = tuple(block for block in blocks if isinstance(block, Chart))
    return LayerView(lead, space, charts, tuple(block for block in blocks if isinstance(block, Grid)))


def layer_chapter(analysis: Analysis) -> tuple[Block, ...]:
    """The layer method, for the report."""
    if not (layering := analysis.layering):
        return layers.layer_blocks(analysis)
    counts, *others = layers.layer_grids(analysis, round_layers(layering))
    return (
        Text(layers.layer_lead(analysis)),
        on_paper(layer_view(analysis, LAYER_METHOD).space),
        *layers.layer_charts(analysis, layering),
        replace(counts, note=f"{ROUNDED} {counts.note}".strip()),
        *others,
    )
