"""The bedside card: one page, to be worked by hand."""

from engine.model.analysis import Analysis
from engine.model.messages import InputError
from engine.presentation import protocols, summary
from engine.presentation.blocks import Report, Section, Text
from engine.presentation.document import document

MOST_STEPS_TWICE = 15


def has_bedside_card(analysis: Analysis) -> bool:
    return protocols.can_be_drawn(analysis.protocol)


def bedside_card(analysis: Analysis) -> Report:
    protocol = analysis.protocol
    if not has_bedside_card(analysis):
        raise InputError(
            f"With {len(protocol.steps):,} steps, this protocol does not fit on a bedside card. "
            "Choose the points card or the tree as the method, or an earlier layer."
        )
    picture, in_words = protocols.picture(analysis, protocol, with_counts=False), protocols.sentences(protocol)
    refer = "“Refer” means that the tests leave the patient undecided. " if protocol.refers else ""
    caution = Text(f"{refer}Learned from past patients. Use only after local validation and approval.")
    forms = (picture, in_words) if len(protocol.steps) <= MOST_STEPS_TWICE else (in_words,)
    blocks = (*summary.alarms(analysis), *dict.fromkeys(forms), caution)
    return document(analysis, "Bedside card", Section("", blocks))


def card_or_notice(analysis: Analysis) -> Report:
    """The bedside card, or a page that says why there is none."""
    try:
        return bedside_card(analysis)
    except InputError as refusal:
        return document(analysis, "No bedside card", Section("", (Text(str(refusal), "warning"),)))
