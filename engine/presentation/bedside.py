"""The bedside card: one page, to be worked by hand."""

from dataclasses import replace

from engine.analysis.sharing import shared_protocol
from engine.analysis.versions import holding
from engine.model.analysis import Analysis
from engine.model.messages import InputError
from engine.model.versions import Version
from engine.presentation import protocols
from engine.presentation.alarms import found_alarms
from engine.presentation.blocks import Report, Section, Text
from engine.presentation.branches import is_yes_no
from engine.presentation.document import document, title_of
from engine.presentation.versions import version_line
from engine.presentation.ward import Ward
from engine.presentation.words import counted, outcome_text

OF_FIGURES = ("version", "picked")  # alarms about figures that the card does not print
DOUBTS = "Check the units; never rule out on an implausible result. A “<” or “>” that spans a cut-off is no result. "


def bedside_card(analysis: Analysis, version: Version | None = None) -> Report:
    """Of the protocol on show, or of a version, which need not fit the analysis's patients."""
    analysis = holding(analysis, version) if version else analysis
    alarms = [] if version else [own for own in found_alarms(analysis) if own.code not in OF_FIGURES]
    shared = version.shared if version else shared_protocol(analysis)
    protocol, version = version.protocol if version else analysis.protocol, version or analysis.shown_version
    if not protocols.can_be_drawn(protocol):
        raise InputError(
            f"With {len(protocol.steps):,} steps, this protocol does not fit on a bedside card. "
            "Choose the points card or the tree as the method, or an earlier layer."
        )
    looks_for = f"Looks for {outcome_text(shared.outcome, shared.positive)}."
    audience = Text(f"{looks_for} {Ward(analysis, protocol).audience()}".strip())
    refer = "“Refer” means that the tests leave the patient undecided. " if protocol.refers else ""
    origin = "Changed by hand" if protocol.method == "edited" else "Learned from past patients"
    caution = "." if version and version.approval else ": use only after local validation and approval."
    has_numbers = any(own.kind == "number" and not is_yes_no(own) for own in protocol.measures)
    doubts = DOUBTS if has_numbers and protocol.safeguards.no_result != "as_routed" else ""
    small_print = Text(f"{doubts}{refer}{origin}{caution} {analysis.study.review.style.data_note}".strip(), "note")
    picture = protocols.picture(analysis, protocol, at_bedside=True)
    blocks = (audience, *(Text(own.text, "warning") for own in alarms), picture, small_print)
    card = document(analysis, f"Bedside card {protocol.identifier}", Section("", blocks))
    return replace(_as_made(card, analysis, version) if version else card, sticker="Patient's label")


def _as_made(card: Report, analysis: Analysis, version: Version) -> Report:
    """A version's card names the patients that it came from, and not those of a later run."""
    shared, identifier = version.shared, version.protocol.identifier
    made_from = f"Triwise {shared.made_with} · {counted(shared.patients, 'past patient')}"
    return replace(
        card,
        title=title_of(analysis.study.review.style, shared.outcome, shared.positive),
        byline=f"Bedside card {identifier} · {version_line(version)}",
        footer=f"Protocol {identifier} · {made_from} · SHA-256 {shared.data_sha256[:12]}",
    )


def card_or_notice(analysis: Analysis, version: Version | None = None) -> Report:
    """The bedside card, or a page that says why there is none."""
    try:
        return bedside_card(analysis, version)
    except InputError as refusal:
        page = document(analysis, "No bedside card", Section("", (Text(str(refusal), "warning"),)))
        return _as_made(page, analysis, version) if version else page
