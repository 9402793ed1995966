"""The bedside card: one page, to be worked by hand."""

from dataclasses import replace

from engine.model.analysis import Analysis
from engine.model.messages import InputError
from engine.presentation import protocols, summary
from engine.presentation.blocks import Report, Section, Text
from engine.presentation.document import document
from engine.presentation.ward import Ward
from engine.presentation.words import outcome_text


def has_bedside_card(analysis: Analysis) -> bool:
    return protocols.can_be_drawn(analysis.protocol)


def bedside_card(analysis: Analysis) -> Report:
    protocol = analysis.protocol
    if not has_bedside_card(analysis):
        raise InputError(
            f"With {len(protocol.steps):,} steps, this protocol does not fit on a bedside card. "
            "Choose the points card or the tree as the method, or an earlier layer."
        )
    study = analysis.study
    looks_for = f"Looks for {outcome_text(study.outcome, study.positive)}."
    audience = Text(f"{looks_for} {Ward(analysis, protocol).audience()}".strip())
    refer = "“Refer” means that the tests leave the patient undecided. " if protocol.refers else ""
    caution = f"{refer}Learned from past patients: use only after local validation and approval."
    small_print = Text(f"{caution} {study.review.style.data_note}".strip(), "note")
    picture = protocols.picture(analysis, protocol, at_bedside=True)
    blocks = (audience, *summary.alarms(analysis), picture, small_print)
    card = document(analysis, f"Bedside card {protocol.identifier}", Section("", blocks))
    return replace(card, sticker="Patient's label")


def card_or_notice(analysis: Analysis) -> Report:
    """The bedside card, or a page that says why there is none."""
    try:
        return bedside_card(analysis)
    except InputError as refusal:
        return document(analysis, "No bedside card", Section("", (Text(str(refusal), "warning"),)))
