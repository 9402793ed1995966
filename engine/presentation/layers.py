"""The layer method's tables and plots."""

from dataclasses import replace

from engine.model.analysis import Analysis, Layer, Layering, Ranked
from engine.presentation import stages, words
from engine.presentation.blocks import Block, Chart, Grid, Heading, Mark, Text, Tone
from engine.presentation.conditions import Measures, by_name, name_of
from engine.presentation.notices import summary
from engine.presentation.stages import by_layer
from engine.presentation.words import Money, label

ALPHA = Heading("α", "A group whose share of positives is at least α is ruled in.")
BETA = Heading("β", "A group whose share of positives is at most β is ruled out.")
DECISION_COST = Heading("Decision cost", "The losses, with any penalty, of this layer's wrong verdicts and deferrals.")
TEST_COST = Heading("Test cost", "The price of the tests so far or, without a price list, their information gain.")
BALANCE = Heading("Balance", "Test cost and decision cost, each scaled from 0 to 1 and weighted by how much it varies.")
UNREACHED = "not reached"
PENALTY = "The penalty raises the losses with each layer, so that a late verdict needs more certainty."
BALANCE_NOTE = (
    "Each layer adds to the price of the tests, and usually lowers the cost of wrong and deferred decisions. The "
    "balance is a weighted mean of the two, each scaled from 0 to 1. The method stops where it is least."
)
THRESHOLDS_NOTE = (
    "A group is ruled out if its share of positives is at most β, ruled in if it is at least α, and otherwise goes on "
    "to the next test. p* would be the only threshold if nobody could be deferred. All three follow from the costs."
)


def layer_blocks(analysis: Analysis) -> tuple[Block, ...]:
    if not (layering := analysis.layering):
        return tuple(Text(text) for text in (layer_lead(analysis),) if text)
    return (Text(layer_lead(analysis)), *layer_charts(analysis, layering), *layer_grids(analysis, layering))


def last_reached(layering: Layering) -> int:
    """The last layer that tests anyone."""
    return max((x.layer for x in layering.layers if x.ruled_out + x.deferred + x.ruled_in), default=0)


def layer_marks(analysis: Analysis, layering: Layering) -> tuple[Mark, ...]:
    picked = analysis.study.review.layer
    by_hand = (Mark(picked, "picked"),) if picked and picked != layering.chosen else ()
    return (Mark(layering.chosen, "chosen"), *by_hand)


def layer_charts(analysis: Analysis, layering: Layering) -> tuple[Chart, ...]:
    marks, last = layer_marks(analysis, layering), last_reached(layering)
    cost = stages.cost_chart(layering.stages, Money.of(analysis), marks, "layer")
    note = "The layer method orders tests by information, whatever their price."
    if layering.held_out:
        note += (
            " Its overall held-out cost can differ from the chosen layer's here, as each fold chooses its own layer."
        )
    charts = (
        replace(cost, title="Cost if the layer method ended at each layer", note=note),
        _balance_chart(layering, marks),
        _thresholds_chart(layering, analysis.costs.threshold, marks),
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
        _layers_grid(layering, chosen, money, bool(analysis.cohort.tariff.prices), overruled),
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
    return (
        f"The layer method stops at layer {layer} of {len(layering.layers)}. {footing}, it misses {metrics.missed:,} "
        f"of {words.counted(metrics.positives, 'case')}, refers {words.value_of(metrics.referred)} and costs "
        f"{money.named(metrics.cost.value)} a patient."
    )


def layer_lead(analysis: Analysis) -> str:
    """Which layer the method chose and why, or else why it has no layers."""
    if not (layering := analysis.layering):
        left_out = (summary(notice) for notice in analysis.notices if notice.code == "layers_left_out")
        return " ".join(left_out) or "At these costs a referral never pays, so the layer method has no layers."
    chosen, last = layering.layers[layering.chosen - 1], last_reached(layering)
    sentences = [
        f"The layer method chooses layer {chosen.layer} because its balance, the trade-off between the price of the "
        f"tests and the cost of the decisions, is the least ({chosen.balance:.3f}). There a group is ruled out up to "
        f"a risk of {words.percent(chosen.beta)} (β), and ruled in from {words.percent(chosen.alpha)} (α)."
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


def _layers_grid(layering: Layering, chosen: int, money: Money, priced: bool, overruled: bool) -> Grid:
    last = last_reached(layering)
    rows = tuple(
        (
            str(layer.layer),
            _test_cell(layer, last),
            *(f"{threshold:.3f}" for threshold in (layer.beta, layer.alpha)),
            *(f"{count:,}" for count in (layer.ruled_out, layer.deferred, layer.ruled_in)),
            money(layer.decision_cost),
            money(layer.test_cost) if priced else f"{layer.test_cost:.4f}",
            f"{layer.balance:.4f}",
        )
        for layer in layering.layers
    )
    counts = (stages.RULED_OUT, stages.DEFERRED, stages.RULED_IN)
    headings = (stages.LAYER, label("Test"), BETA, ALPHA, *counts, DECISION_COST, TEST_COST, BALANCE)
    note = "These are the method's own counts. The picture and the costs per patient also apply the clinical rules."
    note = f"{BETA.explanation} {ALPHA.explanation} {note * overruled}".strip()
    return Grid("Layers, on the training patients", headings, rows, note, chosen - 1, "layer")


def _stage_costs_grid(layering: Layering, chosen: int, money: Money) -> Grid:
    last = last_reached(layering)
    rows = tuple(
        (
            str(layer.layer),
            _test_cell(layer, last),
            *stages.cost_cells(stage, money),
            *(
                words.value_of(getattr(stage.held_out, name, None))
                for name in ("sensitivity", "specificity", "referred")
            ),
        )
        for layer, stage in zip(layering.layers, layering.stages, strict=True)
    )
    shares = (words.SENSITIVITY, words.SPECIFICITY, words.REFERRED)
    headings = (stages.LAYER, label("Test"), stages.TRAINING_COST, stages.HELD_OUT_COST, *shares)
    note = "The balance cannot tell whether a test is worth its price; cost per patient can."
    note += " Shares are held out." if layering.held_out else ""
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
        thresholds = f"{layer.beta:.3f} and {layer.alpha:.3f}"
        columns.append(
            (
                str(layer.layer),
                f"{layer.balance:.4f}",
                thresholds,
                f"{layer.deferred:,}",
                money(stage.training.cost.value),
                held_out,
            )
        )
    names = (
        "Chosen layer",
        "Its balance",
        "Its β and α",
        stages.LEFT_DEFERRED,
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
