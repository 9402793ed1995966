"""How a protocol is shown: as a card, as a flowchart or in sentences, and by the hardest cases that it rules out."""

from dataclasses import replace

import numpy as np

from engine.model.analysis import Analysis
from engine.model.protocol import Protocol
from engine.model.table import Column
from engine.presentation.blocks import Block, Bullets, Flowchart, Grid, PointsCard, Text
from engine.presentation.branches import cut_text, level_text, value_name
from engine.presentation.flowcharts import flowchart
from engine.presentation.points_card import points_card
from engine.presentation.sentences import in_sentences
from engine.presentation.ward import Ward
from engine.presentation.words import label
from engine.use.hardest_cases import HardCase, hardest_cases

MOST_DRAWN = 20  # steps
MOST_ENDINGS_ON_PAPER = 4


def sentences(analysis: Analysis, protocol: Protocol) -> Block:
    ward = Ward(analysis, protocol)
    if isinstance(protocol.start, str) and not protocol.opening:
        return Text(f"{ward.audience()} Order no test, and {protocol.start} every patient.".strip())
    return Bullets("The protocol in words", tuple(in_sentences(ward)))


def can_be_drawn(protocol: Protocol) -> bool:
    return len(protocol.steps) <= MOST_DRAWN


def picture(analysis: Analysis, protocol: Protocol, at_bedside: bool = False) -> Block:
    """The one form from which the protocol can best be followed. At the bedside it has blanks, and no prices."""
    if not can_be_drawn(protocol):
        return Text(
            f"With {len(protocol.steps):,} steps, this protocol is too large to draw. Its steps are listed in words."
        )
    ward = Ward(analysis, protocol, at_bedside)
    drawn: PointsCard | Flowchart
    if protocol.is_card or (protocol.opening and not protocol.steps):
        drawn = points_card(ward, with_prices=not at_bedside)
    elif any(step.points for step in protocol.steps) or (at_bedside and not protocol.steps):
        return sentences(analysis, protocol)
    else:
        drawn = flowchart(ward, None if at_bedside else analysis.counted)
    return replace(drawn, title="") if at_bedside else replace(drawn, note=f"{ward.audience()} {drawn.note}".strip())


def editor_picture(analysis: Analysis, protocol: Protocol) -> Block:
    """As `picture`, but a card always has its points, and a numbered row for each step of the editor."""
    if not (protocol.is_card and can_be_drawn(protocol)):
        return picture(analysis, protocol)
    return replace(points_card(Ward(analysis, protocol), numbered=True), note="")


def other_forms(analysis: Analysis, protocol: Protocol) -> tuple[Block, ...]:
    """Those that `picture` does not give. A card of plain rules has no totals for a flowchart to branch on."""
    if not can_be_drawn(protocol) or not any(step.points for step in protocol.steps):
        return (sentences(analysis, protocol),)
    ward = Ward(analysis, protocol)
    if not protocol.is_card:
        return (flowchart(ward, analysis.counted),)
    adds_up = any(part.rows for part in points_card(ward).rounds)
    return (sentences(analysis, protocol), *([flowchart(ward, analysis.counted)] if adds_up else []))


def hardest_grid(analysis: Analysis, on_paper: bool = False) -> tuple[Block, ...]:
    """The worst made-up patients whom each ending rules out, with what today's rule would do; nothing if none does."""
    protocol, cases = analysis.protocol, hardest_cases(analysis)
    steps = list(dict.fromkeys(case.step for case in cases))[: MOST_ENDINGS_ON_PAPER if on_paper else None]
    if not steps:
        return ()
    practice = analysis.results.get("current_practice")
    has_rule = bool(practice and practice.protocol)

    def row(case: HardCase) -> tuple[str, ...]:
        by_round = protocol.is_card or case.step < 0
        ending = f"Round {len(protocol.rounds_through[case.step])}" if by_round else f"Step {case.step + 1}"
        results = "; ".join(_result_text(analysis.cohort.columns[name], value) for name, value in case.results.items())
        return ending, results, *[(case.today or "test further").capitalize()] * has_rule

    rows = tuple(row(case) for step in sorted(steps) for case in cases if case.step == step)
    endings = sum("rule out" in step.routes for step in protocol.steps)
    notes = (
        "These patients are made up, at the edges of the cut-offs and limits. Would you sign for each?",
        "A second patient at one ending is the worst whom current practice would treat more gravely."
        * (len(rows) > len(steps)),
        f"They are of {len(steps)} of its {endings:,} endings that rule out, the most used." * (len(steps) < endings),
    )
    headings = (label("Ending"), label("Results"), *[label("Current practice")] * has_rule)
    return (Grid("The hardest cases that it still rules out", headings, rows, " ".join(filter(None, notes))),)


def _result_text(test: Column, value: float) -> str:
    if np.isnan(value):
        return f"{test.title}: missing"
    if test.kind != "number":
        return f"{test.title}: {level_text(test.levels[int(value)], test)}"
    return f"{test.title}: {value_name(value, test) or f'{cut_text(value)} {test.unit}'}".strip()
