"""What happens layer by layer, for any protocol."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.model.analysis import Analysis, Layering, Stage
from engine.model.cohort import FEWEST_SHOWN, round_layer_counts
from engine.model.costs import REFER, VERDICTS
from engine.presentation import words
from engine.presentation.blocks import Block, Chart, Grid, Heading, Mark, Series, Tone
from engine.presentation.times import time_cell, time_heading
from engine.presentation.words import Money
from engine.scoring.routing import endings, layer_counts
from engine.validation.risks import ending_sizes

LAYER = Heading("Layer", "Layer k is the k-th test on a patient's path.", numeric=False)
RULED_OUT = Heading("Ruled out", "Training patients ruled out at this layer.")
DEFERRED = Heading("Deferred", "Training patients who go on to the next test, or are referred if there is none.")
RULED_IN = Heading("Ruled in", "Training patients ruled in at this layer.")
ROUNDED = f"Counts are rounded to {FEWEST_SHOWN}, and a decision cost that would show a smaller group is left out."
POOLED = f"An ending of under {FEWEST_SHOWN} patients is counted with another of the same verdict."
LEFT_DEFERRED = "Patients left deferred"
TRAINING_COST = Heading(
    "Training cost", "Cost per patient if the protocol ended here, on the patients it was learned from."
)
HELD_OUT_COST = Heading("Held-out cost", "Cost per patient if the protocol ended here, on patients it had not seen.")


def by_layer(name: str, values: Sequence[float], texts: Sequence[str], tone: Tone) -> Series:
    hints = tuple(
        f"Layer {layer}, {name.lower() if name.isascii() else name}: {text}" for layer, text in enumerate(texts, 1)
    )
    return Series(name, tuple(range(1, len(values) + 1)), tuple(values), tone=tone, hints=hints)


def cost_cells(stage: Stage, money: Money) -> tuple[str, str]:
    return money(stage.training.cost.value), words.with_interval(stage.held_out.cost if stage.held_out else None, money)


def cost_chart(stages: Sequence[Stage], money: Money, marks: tuple[Mark, ...], selects: str) -> Chart:
    training = [stage.training.cost.value for stage in stages]
    series = [by_layer("Training patients", training, list(map(money.named, training)), "second")]
    if costs := [stage.held_out.cost for stage in stages if stage.held_out]:
        line = by_layer(
            "Held-out patients", [c.value for c in costs], [words.with_interval(c, money) for c in costs], "main"
        )
        series.append(replace(line, low=tuple(c.low for c in costs), high=tuple(c.high for c in costs)))
    title = "Cost if the protocol ended at each layer"
    return Chart(title, "Layer", money.axis("Cost per patient"), tuple(series), marks, whole_x=True, selects=selects)


def round_layers(layering: Layering) -> Layering:
    """The layer method's table as a shared file gives it. A decision cost that would show a small group is NaN."""
    counts = [(layer.ruled_out, layer.deferred, layer.ruled_in) for layer in layering.layers]
    layers = []
    for layer, exact, (out, deferred, into) in zip(layering.layers, counts, round_layer_counts(counts), strict=True):
        cost = math.nan if any(0 < count < FEWEST_SHOWN for count in exact) else layer.decision_cost
        layers.append(replace(layer, ruled_out=out, deferred=deferred, ruled_in=into, decision_cost=cost))
    return replace(layering, layers=tuple(layers))


def _pooled_counts(analysis: Analysis) -> list[list[int]]:
    """As `layer_counts`, but made up of the endings that the protocol's file gives, so that it tells no more."""
    protocol = analysis.protocol
    counts = np.zeros((protocol.depth, len(VERDICTS)), dtype=np.int64)
    np.add.at(counts, np.array(protocol.layers) - 1, ending_sizes(protocol, analysis.completed)[1:])
    counts[:, REFER] += counts.sum() - np.cumsum(counts.sum(axis=1))
    return [[int(count) for count in layer] for layer in counts]


def _before_layers(analysis: Analysis, on_paper: bool) -> list[int]:
    """The patients by verdict whom a red flag or a safeguard settles before the first layer."""
    protocol, counted = analysis.protocol, analysis.counted
    if on_paper:
        return [int(count) for count in ending_sizes(protocol, analysis.completed)[0]]
    ended = endings(protocol, counted.columns, len(counted))
    return [int(count) for count in np.bincount(ended.verdict[ended.step < 0], minlength=len(VERDICTS))]


def _parts_chart(stages: Sequence[Stage], money: Money, selects: str) -> tuple[Chart, ...]:
    """The cost per patient at each layer as a stack of its parts; none if it has only one."""
    figures = [stage.held_out or stage.training for stage in stages]
    parts: tuple[tuple[str, list[float], Tone], ...] = (
        ("Tests", [metrics.test_cost.value for metrics in figures], "main"),
        ("Waiting", [metrics.waiting.value for metrics in figures], "second"),
        ("Mistakes and referrals", [metrics.harm.value for metrics in figures], "third"),
    )
    series = tuple(
        replace(by_layer(name, costs, list(map(money.named, costs)), tone), form="stack")
        for name, costs, tone in parts
        if any(costs)
    )
    title = f"What that cost is made of, {'held out' if stages[0].held_out else 'not held out'}"
    chart = Chart(title, "Layer", money.axis("Cost per patient"), series, whole_x=True, selects=selects)
    return (chart,) if len(series) > 1 else ()


def recommended_stages(analysis: Analysis, on_paper: bool = False) -> tuple[Block, ...]:
    """The table and the plots of the protocol on show. On paper, no small group can be worked out from them."""
    protocol, stages, money = analysis.protocol, analysis.recommended.stages, Money.of(analysis)
    if not stages:
        return ()
    counts = _pooled_counts(analysis) if on_paper else layer_counts(protocol, analysis.counted).tolist()
    tests: list[dict[str, None]] = [{} for _ in stages]
    for step, layer in zip(protocol.steps, protocol.layers, strict=True):
        tests[layer - 1][protocol.measure(step.test).title] = None
    rows = tuple(
        (
            str(i + 1),
            words.listed(list(tests[i]), "or"),
            *("few" if on_paper and 0 < count < FEWEST_SHOWN else f"{count:,}" for count in counts[i]),
            *cost_cells(stage, money),
            *time_cell(analysis, stage.held_out or stage.training),
        )
        for i, stage in enumerate(stages)
    )
    headings = (LAYER, words.label("Test"), RULED_OUT, DEFERRED, RULED_IN, TRAINING_COST, HELD_OUT_COST)
    note = "Where the protocol is ended early, those still undecided get the cheapest single verdict for their group."
    if any(settled := _before_layers(analysis, on_paper)):
        if on_paper:
            settled[REFER] += sum(counts[0])
            blanks = ("",) * (len(rows[0]) - len(settled) - 2)
            cells = ("few" if 0 < count < FEWEST_SHOWN else f"{count:,}" for count in settled)
            rows = (("0", "Red flags", *cells, *blanks), *rows)
        else:  # there, each row stands for the layer of its number
            note = f"Red flags settle {words.counted(sum(settled), 'patient')} before layer 1. {note}"
    if stages[0].held_out:
        note += " Held-out costs are of each fold's own protocol, which may take the tests in another order."
    if on_paper:
        note += f" {POOLED}"
    return (
        Grid("This protocol, layer by layer", (*headings, *time_heading(analysis)), rows, note, selects="step"),
        cost_chart(stages, money, (), "step"),
        *(() if on_paper else _parts_chart(stages, money, "step")),
    )
