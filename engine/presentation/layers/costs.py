"""What happens and what it costs layer by layer, for any protocol and for the layer method."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from engine.model.analysis import Analysis, Layer, Layering, Ranked, Stage
from engine.model.cohort import FEWEST_SHOWN, round_layer_counts
from engine.model.costs import REFER, RULE_OUT, Differential
from engine.model.metrics import Metrics
from engine.model.protocol import Protocol
from engine.presentation import words
from engine.presentation.blocks import Block, Chart, Grid, Heading, Mark, Series, Text, Tone
from engine.presentation.layers.groups import NodeTree
from engine.presentation.layers.space import SpaceLayout, on_paper
from engine.presentation.notices import summary
from engine.presentation.protocol.conditions import Measures, by_name, name_of, verdict_text, verdict_title
from engine.presentation.words import Money, label, time_cell, time_heading
from engine.scoring.routing import endings, layer_counts
from engine.validation.risks import ending_sizes

# Any protocol's stages.

LAYER = Heading("Layer", "Layer k is the k-th test on a patient's path.", numeric=False)
RULED_OUT = Heading("Ruled out", "Training patients ruled out at this layer.")
DEFERRED = Heading("Deferred", "Training patients who go on to the next test, or are referred if there is none.")
RULED_IN = Heading("Ruled in", "Training patients ruled in at this layer.")
DIAGNOSED = Heading("Diagnosed", "Training patients whose verdict at this layer names an illness, or a few.")
ROUNDED = f"Counts are rounded to {FEWEST_SHOWN}, and a decision cost that would show a smaller group is left out."
POOLED = f"An ending of under {FEWEST_SHOWN} patients is counted with another of the same verdict."
LEFT_DEFERRED = "Patients left deferred"
TRAINING_COST = Heading(
    "Training cost", "Cost per patient if the protocol ended here, on the patients it was learned from."
)
HELD_OUT_COST = Heading("Held-out cost", "Cost per patient if the protocol ended here, on patients it had not seen.")


def _count_headings(differential: Differential) -> tuple[Heading, ...]:
    """Of a layer's counts: the normal verdict if there is one, the deferred, and all other verdicts together."""
    if differential.is_two_sided:
        return RULED_OUT, DEFERRED, RULED_IN
    if (normal := differential.guarded) is None:
        return DEFERRED, DIAGNOSED
    explanation = f"Training patients whose verdict at this layer is {verdict_text(normal)}."
    return Heading(verdict_title(normal), explanation), DEFERRED, DIAGNOSED


def _folded(counts: Sequence[int], differential: Differential) -> list[int]:
    """Counts by verdict, under `_count_headings`."""
    sides = [*[counts[RULE_OUT]] * differential.has_normal, counts[REFER]]
    return [*sides, sum(counts) - sum(sides)]


def _has_thresholds(analysis: Analysis) -> bool:
    """Whether two risks, α and β, tell which verdict is the cheapest."""
    return len(analysis.differential.diagnoses) == 2


def by_layer(name: str, values: Sequence[float], texts: Sequence[str], tone: Tone) -> Series:
    """A series with a value for each layer from 1, and a hint made of each of the `texts`."""
    hints = tuple(
        f"Layer {layer}, {name.lower() if name.isascii() else name}: {text}" for layer, text in enumerate(texts, 1)
    )
    return Series(name, tuple(range(1, len(values) + 1)), tuple(values), tone=tone, hints=hints)


def cost_cells(stage: Stage, money: Money) -> tuple[str, str]:
    """A stage's cost on the training patients, and held out with its interval."""
    return money(stage.training.cost.value), words.with_interval(stage.held_out.cost if stage.held_out else None, money)


def cost_chart(stages: Sequence[Stage], money: Money, marks: tuple[Mark, ...], selects: str) -> Chart:
    """The cost per patient if the protocol ended at each layer."""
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
    counts = np.zeros((protocol.depth, len(protocol.differential.verdicts)), dtype=np.int64)
    np.add.at(counts, np.array(protocol.layers) - 1, ending_sizes(protocol, analysis.completed)[1:])
    counts[:, REFER] += counts.sum() - np.cumsum(counts.sum(axis=1))
    return [[int(count) for count in layer] for layer in counts]


def _before_layers(analysis: Analysis, on_paper: bool) -> list[int]:
    """The patients by verdict whom a red flag or a safeguard settles before the first layer."""
    protocol, counted = analysis.protocol, analysis.counted
    if on_paper:
        return [int(count) for count in ending_sizes(protocol, analysis.completed)[0]]
    ended = endings(protocol, counted.columns, len(counted))
    settled = np.bincount(ended.verdict[ended.step < 0], minlength=len(protocol.differential.verdicts))
    return [int(count) for count in settled]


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
    differential = protocol.differential

    def cells(counts: Sequence[int]) -> list[str]:
        return [
            "few" if on_paper and 0 < count < FEWEST_SHOWN else f"{count:,}" for count in _folded(counts, differential)
        ]

    counts = _pooled_counts(analysis) if on_paper else layer_counts(protocol, analysis.counted).tolist()
    tests: list[dict[str, None]] = [{} for _ in stages]
    for step, layer in zip(protocol.steps, protocol.layers, strict=True):
        tests[layer - 1][protocol.measure(step.test).title] = None
    rows = tuple(
        (
            str(i + 1),
            words.listed(list(tests[i]), "or"),
            *cells(counts[i]),
            *cost_cells(stage, money),
            *time_cell(analysis, stage.held_out or stage.training),
        )
        for i, stage in enumerate(stages)
    )
    headings = (LAYER, words.label("Test"), *_count_headings(differential), TRAINING_COST, HELD_OUT_COST)
    note = "Where the protocol is ended early, those still undecided get the cheapest single verdict for their group."
    if any(settled := _before_layers(analysis, on_paper)):
        if on_paper:
            settled[REFER] += sum(counts[0])
            first = ("0", "Red flags", *cells(settled))
            rows = ((*first, *[""] * (len(rows[0]) - len(first))), *rows)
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


# The layer method's tables and plots.

ALPHA = Heading("α", "A group whose share of positives is at least α is ruled in.")
BETA = Heading("β", "A group whose share of positives is at most β is ruled out.")
DECISION_COST = Heading("Decision cost", "The losses, with any penalty, of this layer's wrong verdicts and deferrals.")
TEST_COST = Heading("Test cost", "The price of the tests so far or, without a price list, their information gain.")
BALANCE = Heading("Balance", "Test cost and decision cost, each scaled from 0 to 1 and weighted by how much it varies.")
EXCLUDED = Heading("Missed", "Patients whose verdict excluded the illness that they had.")
UNREACHED = "not reached"
PENALTY = "The penalty raises the losses with each layer, so that a late verdict needs more certainty."
BALANCE_NOTE = (
    "Each layer adds to the price of the tests, and usually lowers the cost of wrong and deferred decisions. The "
    "balance is a weighted mean of the two, each scaled from 0 to 1. The method stops where it is least."
)
LEAST_COST = "A group gets the verdict of least expected cost, and goes on while a referral would be the cheapest."
THRESHOLDS_NOTE = (
    "A group is ruled out if its share of positives is at most β, ruled in if it is at least α, and otherwise goes on "
    "to the next test. p* would be the only threshold if nobody could be deferred. All three follow from the costs."
)


def layer_blocks(analysis: Analysis) -> tuple[Block, ...]:
    """The layer method's choice, plots and tables, or why it has no layers."""
    if not (layering := analysis.layering):
        return tuple(Text(text) for text in (layer_lead(analysis),) if text)
    return (Text(layer_lead(analysis)), *layer_charts(analysis, layering), *layer_grids(analysis, layering))


def last_reached(layering: Layering) -> int:
    """The last layer that tests anyone."""
    return max((x.layer for x in layering.layers if x.ruled_out + x.deferred + x.ruled_in), default=0)


def layer_marks(analysis: Analysis, layering: Layering) -> tuple[Mark, ...]:
    """The marks of the chosen layer, and of another that was picked by hand."""
    picked = analysis.study.review.layer
    by_hand = (Mark(picked, "picked"),) if picked and picked != layering.chosen else ()
    return (Mark(layering.chosen, "chosen"), *by_hand)


def layer_charts(analysis: Analysis, layering: Layering) -> tuple[Chart, ...]:
    marks, last = layer_marks(analysis, layering), last_reached(layering)
    cost = cost_chart(layering.stages, Money.of(analysis), marks, "layer")
    note = "The layer method orders tests by information, whatever their price."
    if layering.held_out:
        note += (
            " Its overall held-out cost can differ from the chosen layer's here, as each fold chooses its own layer."
        )
    charts = (
        replace(cost, title="Cost if the layer method ended at each layer", note=note),
        _balance_chart(layering, marks),
        *([_thresholds_chart(layering, analysis.costs.threshold, marks)] if _has_thresholds(analysis) else []),
    )
    if last == len(layering.layers):
        return charts
    return tuple(replace(chart, shaded_from=last + 0.5, x_label=f"Layer (grey: {UNREACHED})") for chart in charts)


def layer_grids(analysis: Analysis, layering: Layering) -> tuple[Grid, ...]:
    money, chosen = Money.of(analysis), shown_layer(analysis, layering)
    layering = _titled(layering, by_name(analysis.cohort.tests))
    guards, tests = layering.protocol.safeguards, analysis.completed.tests
    overruled = bool(guards.red_flags) or (guards.no_result != "as_routed" and any(test.missing for test in tests))
    return (
        _layers_grid(analysis, layering, overruled),
        _stage_costs_grid(layering, chosen, money),
        _penalty_grid(analysis, money),
        ranking_grid(layering),
    )


def _titled(layering: Layering, measures: Measures) -> Layering:
    """With its tests under the names that a reader knows."""
    layers = (replace(layer, test=name_of(layer.test, measures)) for layer in layering.layers)
    ranking = (
        replace(entry, test=name_of(entry.test, measures), copy_of=name_of(entry.copy_of, measures))
        for entry in layering.ranking
    )
    return replace(layering, layers=tuple(layers), ranking=tuple(ranking))


def _test_cell(layer: Layer, last: int) -> str:
    return layer.test if layer.layer <= last else f"{layer.test} ({UNREACHED})"


def shown_layer(analysis: Analysis, layering: Layering) -> int:
    """The layer at which the method stops: the one picked by hand, or else the one of least balance."""
    return analysis.study.review.layer or layering.chosen


def layer_headline(analysis: Analysis, layering: Layering) -> str:
    """The layer method's own figures, at the layer where it stops."""
    layer, money = shown_layer(analysis, layering), Money.of(analysis)
    stage = layering.stages[layer - 1]
    held_out = stage.held_out if analysis.study.review.layer else layering.held_out
    metrics, footing = held_out or stage.training, "Held out" if held_out else "On the training patients (not held out)"
    cases = sum(metrics.totals[analysis.differential.has_normal :])
    limits = ", before rule-out limits" * analysis.differential.has_normal
    return (
        f"The layer method stops at layer {layer} of {len(layering.layers)}. {footing}, it misses {metrics.missed:,} "
        f"of {words.counted(cases, 'case')}, refers {words.value_of(metrics.referred)} and costs "
        f"{money.named(metrics.cost.value)} a patient{limits}."
    )


def layer_lead(analysis: Analysis) -> str:
    """Which layer the method chose and why, or else why it has no layers."""
    if not (layering := analysis.layering):
        left_out = (summary(notice) for notice in analysis.notices if notice.code == "layers_left_out")
        return " ".join(left_out) or "At these costs a referral never pays, so the layer method has no layers."
    chosen, last = layering.layers[layering.chosen - 1], last_reached(layering)
    sentences = [
        f"The layer method chooses layer {chosen.layer} because its balance, the trade-off between the price of the "
        f"tests and the cost of the decisions, is the least ({chosen.balance:.3f}).",
        f"There a group is ruled out up to a risk of {words.percent(chosen.beta)} (β), and ruled in from "
        f"{words.percent(chosen.alpha)} (α)."
        if _has_thresholds(analysis)
        else LEAST_COST,
    ]
    if last < layering.chosen:
        sentences.append(
            f"Layer {last} is the last that tests anyone, so stopping at layer {chosen.layer} gives the same protocol."
        )
    elif last < len(layering.layers):
        sentences.append(f"Layer {last} is the last that tests anyone.")
    if picked := analysis.study.review.layer:
        sentences.append(f"Layer {picked} was picked by hand.")
    if not analysis.cohort.tariff.prices:
        sentences.append("With no price list, information gain stands in for price.")
    return " ".join(sentences)


def _layers_grid(analysis: Analysis, layering: Layering, overruled: bool) -> Grid:
    last, money, priced = last_reached(layering), Money.of(analysis), bool(analysis.cohort.tariff.prices)
    counts, thresholds = _count_headings(analysis.differential), (BETA, ALPHA) * _has_thresholds(analysis)
    rows = tuple(
        (
            str(layer.layer),
            _test_cell(layer, last),
            *(f"{threshold:.3f}" for threshold in (layer.beta, layer.alpha) if thresholds),
            *(f"{count:,}" for count in _layer_counts(layer, analysis.differential)),
            money(layer.decision_cost),
            money(layer.test_cost) if priced else f"{layer.test_cost:.4f}",
            f"{layer.balance:.4f}",
        )
        for layer in layering.layers
    )
    headings = (LAYER, label("Test"), *thresholds, *counts, DECISION_COST, TEST_COST, BALANCE)
    note = "These are the method's own counts. The picture and the costs per patient also apply the clinical rules."
    rule = f"{BETA.explanation} {ALPHA.explanation}" if thresholds else LEAST_COST
    note, marked = f"{rule} {note * overruled}".strip(), shown_layer(analysis, layering) - 1
    return Grid("Layers, on the training patients", headings, rows, note, marked, "layer")


def _layer_counts(layer: Layer, differential: Differential) -> list[int]:
    return _folded((layer.ruled_out, layer.deferred, layer.ruled_in), differential)


def _stage_costs_grid(layering: Layering, chosen: int, money: Money) -> Grid:
    last, is_two_sided = last_reached(layering), layering.protocol.differential.is_two_sided

    def accuracy(figures: Metrics | None) -> list[str]:
        if is_two_sided:
            return [words.value_of(getattr(figures, name, None)) for name in ("sensitivity", "specificity")]
        return [f"{figures.missed:,}" if figures else words.NO_VALUE]

    rows = tuple(
        (
            str(layer.layer),
            _test_cell(layer, last),
            *cost_cells(stage, money),
            *accuracy(stage.held_out),
            words.value_of(stage.held_out.referred if stage.held_out else None),
        )
        for layer, stage in zip(layering.layers, layering.stages, strict=True)
    )
    shares = (*((words.SENSITIVITY, words.SPECIFICITY) if is_two_sided else (EXCLUDED,)), words.REFERRED)
    headings = (LAYER, label("Test"), TRAINING_COST, HELD_OUT_COST, *shares)
    note = "The balance cannot tell whether a test is worth its price; cost per patient can."
    note += (" Shares are held out." if is_two_sided else " Misses and referrals are held out.") * bool(
        layering.held_out
    )
    changing = max((layer for layer in range(1, len(rows)) if rows[layer][2:] != rows[layer - 1][2:]), default=0) + 1
    if max(changing, chosen) < len(rows):
        rows, note = rows[: max(changing, chosen)], f"Later layers change none of these figures. {note}"
    return Grid("Cost per patient at each layer", headings, rows, note, chosen - 1, "layer")


def _balance_chart(layering: Layering, marks: tuple[Mark, ...]) -> Chart:
    balance = [layer.balance for layer in layering.layers]
    series = [by_layer("Balance", balance, [f"{value:.4f}" for value in balance], "main")]
    decision, test = [x.decision_cost for x in layering.layers], [x.test_cost for x in layering.layers]
    for name, values in (("Decision cost", decision), ("Test cost", test)):
        least, span = min(values), max(values) - min(values)
        unit = [(value - least) / span if span else 0.0 for value in values]
        series.append(
            by_layer(name, unit, [f"{value:,.2f}" for value in values], "second" if values is decision else "third")
        )
    title = "Balance of the costs, on the training patients"
    return Chart(
        title, "Layer", "Scaled from 0 to 1", tuple(series), marks, BALANCE_NOTE, whole_x=True, selects="layer"
    )


def _thresholds_chart(layering: Layering, threshold: float, marks: tuple[Mark, ...]) -> Chart:
    lines: tuple[tuple[str, list[float], Tone], ...] = (
        ("Rule out up to (β)", [layer.beta for layer in layering.layers], "rule out"),
        ("p*", [threshold] * len(layering.layers), "muted"),
        ("Rule in from (α)", [layer.alpha for layer in layering.layers], "rule in"),
    )
    series = tuple(by_layer(name, risks, [f"{risk:.4f}" for risk in risks], tone) for name, risks, tone in lines)
    note = f"{THRESHOLDS_NOTE} {PENALTY if layering.penalty else 'Without the penalty they stay level.'}"
    title = "Thresholds at each layer"
    return Chart(title, "Layer", "Share of positives", series, marks, note, whole_x=True, selects="layer")


def _penalty_grid(analysis: Analysis, money: Money) -> Grid:
    both = sorted(filter(None, (analysis.layering, analysis.other_layering)), key=lambda layering: not layering.penalty)
    columns = []
    for layering in both:
        layer, stage = layering.layers[layering.chosen - 1], layering.stages[layering.chosen - 1]
        held_out = words.with_interval(layering.held_out.cost if layering.held_out else None, money)
        thresholds = [f"{layer.beta:.3f} and {layer.alpha:.3f}"] * _has_thresholds(analysis)
        columns.append(
            (
                str(layer.layer),
                f"{layer.balance:.4f}",
                *thresholds,
                f"{layer.deferred:,}",
                money(stage.training.cost.value),
                held_out,
            )
        )
    names = (
        "Chosen layer",
        "Its balance",
        *["Its β and α"] * _has_thresholds(analysis),
        LEFT_DEFERRED,
        "Training cost per patient",
        "Held-out cost per patient",
    )
    headings = (label(""), Heading("With penalty", PENALTY), Heading("Without"))
    return Grid("With and without the penalty", headings, tuple(zip(names, *columns, strict=True)), PENALTY)


def _fate(entry: Ranked) -> str:
    if entry.constant:
        return "Dropped: every patient falls in one band"
    if entry.copy_of:
        return f"Dropped: repeats {entry.copy_of} (V = {entry.cramers_v:.2f})"
    return "Kept, but irrelevant: no gain" if not entry.gain else "Kept"


def ranking_grid(layering: Layering) -> Grid:
    """The tests by information gain, with whether each was pruned."""
    rows = tuple(
        (
            entry.test,
            f"{entry.gain:.4f}",
            f"{entry.chi_square:,.1f}",
            "<0.001" if entry.p_value < 0.001 else f"{entry.p_value:.3f}",
            _fate(entry),
        )
        for entry in layering.ranking
    )
    headings = (
        label("Test"),
        Heading("Gain (bits)", "How much this test alone reduces the uncertainty about the outcome."),
        Heading("χ²", "How far the test's bands are from being independent of the outcome."),
        Heading("p", "The chance of so large a χ² if the test had nothing to do with the outcome."),
        Heading(
            "Fate", "A test is dropped if one ranked above it tells nearly the same, by Cramér's V from 0 to 1.", False
        ),
    )
    return Grid("Ranking of the tests", headings, rows)


# The protocols that can be followed layer by layer, each with its space, its plots and its tables.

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
        marks = layer_marks(analysis, layering)
        space = SpaceLayout(tree(layering.protocol), layering.stages, money, marks, tests)
        figures = layer_charts(analysis, layering), layer_grids(analysis, layering)
        return LayerView(layer_lead(analysis), space, *figures)
    space = SpaceLayout(tree(analysis.protocol), analysis.recommended.stages, money)
    last, blocks = space.last_reached, recommended_stages(analysis)
    unreached = f"Layer {last} is the last that tests anyone." if 0 < last < analysis.protocol.depth else ""
    rounds = ROUNDS if any(step.adds_points and not step.routes[1:] for step in analysis.protocol.steps) else ""
    lead = " ".join(filter(None, (rounds, unreached, "" if analysis.layering else layer_lead(analysis))))
    charts = tuple(block for block in blocks if isinstance(block, Chart))
    return LayerView(lead, space, charts, tuple(block for block in blocks if isinstance(block, Grid)))


def layer_chapter(analysis: Analysis) -> tuple[Block, ...]:
    """The layer method, for the report."""
    if not (layering := analysis.layering):
        return layer_blocks(analysis)
    counts, *others = layer_grids(analysis, round_layers(layering))
    return (
        Text(layer_lead(analysis)),
        on_paper(layer_view(analysis, LAYER_METHOD).space),
        *layer_charts(analysis, layering),
        replace(counts, note=f"{ROUNDED} {counts.note}".strip()),
        *others,
    )
