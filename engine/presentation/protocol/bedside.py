"""The bedside card: one page, to be worked by hand."""

from dataclasses import replace

from engine.analysis.sharing import shared_protocol
from engine.analysis.versions import holding
from engine.model.analysis import Analysis
from engine.model.messages import InputError
from engine.model.versions import Version
from engine.presentation.answer.advice import Level, advise
from engine.presentation.answer.alarms import found_alarms
from engine.presentation.blocks import Report, Section, Text
from engine.presentation.notices import summary
from engine.presentation.protocol.card import can_be_drawn, picture
from engine.presentation.protocol.wording import Ward
from engine.presentation.versions.naming import document, title_of, version_line
from engine.presentation.words import counted, outcome_text

OF_FIGURES = ("version", "picked")  # alarms about figures that the card does not print
UNUSABLE = (
    "A result is unusable, and counts as missing, if it is spoiled (as by haemolysis), is in another unit, is not a "
    "number or a listed value, or is a “<” or “>” that leaves the verdict open. "
)
NOT_ADOPTED: dict[Level, str] = {
    "pilot": "Not for adoption yet: the advice is a pilot. Work it beside current practice, and do not act on it.",
    "not enough evidence": "Not for adoption: there is not enough evidence for this protocol. Do not act on this card.",
}
NOT_APPROVED = "Not for adoption yet: nobody has approved this version. Do not act on this card."


def bedside_card(analysis: Analysis, version: Version | None = None) -> Report:
    """The bedside page of the protocol on show, or of a version, which need not fit the analysis's patients."""
    advice = _advice(analysis, version)
    analysis = holding(analysis, version) if version else analysis
    if version:
        alarms = [summary(notice) for notice in version.shared.alarms]
    else:
        alarms = [alarm.text for alarm in found_alarms(analysis) if alarm.code not in OF_FIGURES]
    shared = version.shared if version else shared_protocol(analysis)
    protocol, version = version.protocol if version else analysis.protocol, version or analysis.shown_version
    if not can_be_drawn(protocol):
        raise InputError(
            f"With {len(protocol.steps):,} steps, this protocol does not fit on a bedside card. "
            "Choose the points card or the tree as the method, or an earlier layer."
        )
    looks_for = f"Looks for {outcome_text(shared.outcome, shared.positive, protocol.differential)}."
    ward = Ward(analysis, protocol)
    audience = Text(f"{looks_for} {ward.audience()}".strip())
    is_unexplained = protocol.refers and not shared.actions.get("refer", "").strip()
    refer = "“Refer” means that the tests leave the patient undecided. " if is_unexplained else ""
    origin = "Changed by hand" if protocol.is_edited else "Learned from past patients"
    caution = "." if version and version.approval else ": use only after local validation and approval."
    unusable = UNUSABLE if protocol.tests else ""
    small_print = Text(f"{unusable}{refer}{origin}{caution} {analysis.study.review.style.data_note}".strip(), "note")
    drawn = picture(analysis, protocol, at_bedside=True)
    warnings = " ".join(filter(None, (advice, *alarms, ward.caution())))
    blocks = (*[Text(warnings, "warning")] * bool(warnings), audience, drawn, small_print)
    card = document(analysis, f"Bedside card {protocol.identifier}", Section("", blocks))
    return replace(_as_made(card, analysis, version) if version else card, sticker="Patient's label")


def _advice(analysis: Analysis, version: Version | None) -> str:
    """What to say unless the protocol is to be adopted. A committee's approval outranks the advice."""
    version = version or analysis.shown_version
    if version and version.approval:
        return ""
    is_on_show = version is None or version.protocol.identifier == analysis.protocol.identifier
    return NOT_ADOPTED.get(advise(analysis).level, "") if is_on_show else NOT_APPROVED


def _as_made(card: Report, analysis: Analysis, version: Version) -> Report:
    """A version's card names the patients that it came from, and not those of a later run."""
    shared, identifier = version.shared, version.protocol.identifier
    made_from = f"Triwise {shared.made_with} · {counted(shared.patients, 'past patient')}"
    return replace(
        card,
        title=title_of(analysis.study.review.style, shared.outcome, shared.positive, version.protocol.differential),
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
