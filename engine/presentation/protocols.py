"""Which form a protocol is shown in: as a card, as a flowchart or in sentences."""

from dataclasses import replace

from engine.model.analysis import Analysis
from engine.model.protocol import Protocol
from engine.presentation.blocks import Block, Bullets, Flowchart, PointsCard, Text
from engine.presentation.flowcharts import flowchart
from engine.presentation.points_card import points_card
from engine.presentation.sentences import in_sentences
from engine.presentation.ward import Ward

MOST_DRAWN = 20  # steps


def sentences(analysis: Analysis, protocol: Protocol) -> Block:
    ward = Ward(analysis, protocol)
    if isinstance(protocol.start, str) and not protocol.opening:
        return Text(f"{ward.audience()} Order no test, and {protocol.start} every patient.".strip())
    return Bullets("The protocol in words", tuple(in_sentences(ward)))


def can_be_drawn(protocol: Protocol) -> bool:
    return len(protocol.steps) <= MOST_DRAWN


def picture(analysis: Analysis, protocol: Protocol, at_bedside: bool = False) -> Block:
    """The one form from which the protocol can best be followed. At the bedside it has no prices or counts."""
    if not can_be_drawn(protocol):
        return Text(
            f"With {len(protocol.steps):,} steps, this protocol is too large to draw. See “Protocol” for its steps."
        )
    ward = Ward(analysis, protocol)
    drawn: PointsCard | Flowchart
    if protocol.is_card or (protocol.opening and not protocol.steps):
        drawn = points_card(ward, with_prices=not at_bedside)
    elif any(step.points for step in protocol.steps) or (at_bedside and not protocol.steps):
        return sentences(analysis, protocol)
    else:
        drawn = flowchart(ward, None if at_bedside else analysis.counted)
    return replace(drawn, title="") if at_bedside else replace(drawn, note=f"{ward.audience()} {drawn.note}".strip())


def stored_picture(analysis: Analysis, protocol: Protocol) -> Block:
    """For the editor, whose forms hold a card's own points and totals."""
    if not (protocol.is_card and can_be_drawn(protocol)):
        return picture(analysis, protocol)
    card = points_card(Ward(analysis, protocol), as_stored=True)
    return replace(card, title="Points card, as stored", note="It is printed in the simplest form with these verdicts.")


def other_forms(analysis: Analysis, protocol: Protocol) -> tuple[Block, ...]:
    """Those that `picture` does not give. A card of plain rules has no totals for a flowchart to branch on."""
    if not can_be_drawn(protocol) or not any(step.points for step in protocol.steps):
        return (sentences(analysis, protocol),)
    ward = Ward(analysis, protocol)
    if not protocol.is_card:
        return (flowchart(ward, analysis.counted),)
    adds_up = any(own.rows for own in points_card(ward).rounds)
    return (sentences(analysis, protocol), *([flowchart(ward, analysis.counted)] if adds_up else []))
