"""What the protocol editor shows: where a step stands, and what the changes have done."""

from engine.model.analysis import Analysis
from engine.model.metrics import Metrics
from engine.model.protocol import Protocol
from engine.presentation import protocols, words
from engine.presentation.blocks import Block, Grid, Heading, Text
from engine.presentation.branches import branches
from engine.presentation.rounds import tests_text
from engine.presentation.times import time_cell, time_heading
from engine.presentation.words import Money, label, value_of
from engine.protocols.assembly import is_within_round


def way_to(protocol: Protocol, position: int) -> str:
    if (before := protocol.parents[position]) < 0:
        return "Every patient starts here."
    if is_within_round(protocol, before) and len(protocol.steps[before].routes) == 1:
        return ""
    step = protocol.steps[before]
    ways = (way.condition for way in branches(step, protocol.measure(step.test)) if way.route == position)
    return f"Reached from step {before + 1} ({protocol.measure(step.test).title}): {' or '.join(ways)}."


def step_title(protocol: Protocol, position: int) -> str:
    return f"{position + 1}. {protocol.measure(protocol.steps[position].test).title}"


def round_text(protocol: Protocol, position: int) -> str:
    """The round that has just come in when this step is read."""
    rounds = protocol.rounds_through[position]
    return f"Round {len(rounds)}: {tests_text(protocol, rounds[-1], most=6)}."


def edit_blocks(analysis: Analysis) -> tuple[Block, ...]:
    picture = protocols.editor_picture(analysis, analysis.protocol)
    return _before_and_after(analysis), *_caution(analysis), picture


def _caution(analysis: Analysis) -> tuple[Text, ...]:
    if not (edited := analysis.results.get("edited")) or not edited.is_corrected:
        return ()
    text = "Some patient could get a milder verdict. Only a second file can lift it above a pilot."
    if edited.inherited:
        text = f"Nobody gets a milder verdict, so it keeps the promised sensitivity of {value_of(edited.inherited)}."
    return (Text(text),)


def _before_and_after(analysis: Analysis) -> Grid:
    money, results = Money.of(analysis), analysis.results

    def row(name: str, metrics: Metrics) -> tuple[str, ...]:
        sums = (money(metrics.cost.value), money(metrics.test_cost.value))
        time = time_cell(analysis, metrics)
        return name, *sums, f"{metrics.missed:,}", f"{metrics.false_alarms:,}", value_of(metrics.referred), *time

    before = analysis.unedited
    rows = [row(analysis.study.review.version if before.name == "version" else "As learned", analysis.metrics(before))]
    if "edited" in results:
        rows.append(row("Edited", analysis.metrics(results["edited"])))
    headings: tuple[Heading, ...] = (
        label(""),
        words.COST,
        words.MONEY,
        words.MISSED,
        words.FALSE_ALARMS,
        words.REFERRED,
        *time_heading(analysis),
    )
    title = f"On all {words.counted(len(analysis.cohort), 'past patient')}, {words.footing(analysis)}"
    note = "An edit that looks better here may only fit these patients more closely."
    return Grid(title, headings, tuple(rows), note, marked=len(rows) - 1)
