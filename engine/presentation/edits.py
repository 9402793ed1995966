"""What the protocol editor shows: where a step stands, and what the changes have done."""

from engine.model.analysis import Analysis
from engine.model.metrics import Metrics
from engine.model.protocol import Protocol
from engine.presentation import protocols, words
from engine.presentation.blocks import Block, Grid, Heading
from engine.presentation.branches import branches
from engine.presentation.words import Money, label, value_of


def way_to(protocol: Protocol, position: int) -> str:
    if (before := protocol.parents[position]) < 0:
        return "Every patient starts here."
    step = protocol.steps[before]
    ways = (way.condition for way in branches(step, protocol.measure(step.test)) if way.route == position)
    return f"Reached from step {before + 1} ({protocol.measure(step.test).title}): {' or '.join(ways)}."


def edit_blocks(analysis: Analysis) -> tuple[Block, ...]:
    return _before_and_after(analysis), protocols.stored_picture(analysis, analysis.protocol)


def _before_and_after(analysis: Analysis) -> Grid:
    money, results = Money.of(analysis), analysis.results

    def row(name: str, metrics: Metrics) -> tuple[str, ...]:
        sums = (money(metrics.cost.value), money(metrics.test_cost.value))
        return name, *sums, f"{metrics.missed:,}", f"{metrics.false_alarms:,}", value_of(metrics.referred)

    rows = [row("As learned", (results.get("picked_layer") or results[analysis.study.method]).training)]
    if "edited" in results:
        rows.append(row("Edited", results["edited"].training))
    headings: tuple[Heading, ...] = (
        label(""),
        words.COST,
        words.MONEY,
        words.MISSED,
        words.FALSE_ALARMS,
        words.REFERRED,
    )
    title = f"On all {words.counted(len(analysis.cohort), 'past patient')}, not held out"
    note = "An edit that looks better here may only fit these patients more closely."
    return Grid(title, headings, tuple(rows), note, marked=len(rows) - 1)
