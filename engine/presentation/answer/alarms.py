"""What must be read before the figures, and at the bedside."""

from dataclasses import dataclass

from engine.analysis.sharing import leaks_used
from engine.model.analysis import Analysis
from engine.model.messages import InputError
from engine.model.protocol import Origin
from engine.model.versions import SharedProtocol
from engine.presentation.notices import summary
from engine.presentation.protocol.wording import tests_text
from engine.presentation.versions.naming import standing

ACCEPT_ALARMS = "--accept-alarms"
BROKEN_RULES = (
    "floor_broken",
    "nothing_qualifies",
    "floor_alternatives",
    "direction_broken",
    "against_trend",
    "own_no_result",
    "flags_against_specificity",
    "flags_against_referrals",
    "required_against_spending",
)
NOT_HELD_OUT = {
    Origin.EDITED: "This protocol was changed by hand, and no validation says how far its figures flatter it.",
    Origin.PICKED_LAYER: "This layer was picked by hand. If its figures guided the choice, they flatter it a little.",
    "no_validation": "No validation was run, so these figures are not held out and flatter the protocol.",
}


@dataclass(frozen=True)
class Alarm:
    code: str
    text: str


def found_alarms(analysis: Analysis) -> tuple[Alarm, ...]:
    """All that must be said before the figures of the protocol on show, such as a broken rule or a likely leak."""
    notices = [notice for notice in analysis.reviewed.notices if notice.code in BROKEN_RULES]
    notices += (notice for notice in analysis.cohort.notices if notice.code == "never_verified")
    found = [Alarm(notice.code, summary(notice)) for notice in notices]
    if leaks := leaks_used(analysis):
        text = (
            f"The protocol uses {tests_text(analysis.protocol, leaks)}, which may give the outcome away. If that was "
            "filled in after the diagnosis, these figures mean nothing: ignore it, and run again."
        )
        found.append(Alarm("leak", text))
    name = analysis.recommended.name
    if name in NOT_HELD_OUT and not analysis.recommended.is_corrected:
        found.append(Alarm(name, NOT_HELD_OUT[name]))
    found += (Alarm("picked" if analysis.held_out else "version", block.text) for block in standing(analysis))
    if analysis.finished and not (analysis.held_out or name == Origin.EDITED or analysis.shown_version):
        found.append(Alarm("no_validation", NOT_HELD_OUT["no_validation"]))
    return tuple(found)


def alarm_refusal(shared: SharedProtocol) -> str:
    """Why the protocol may not be used yet. It is empty if it has no alarms, or someone has approved it."""
    if not shared.alarms or shared.approval:
        return ""
    alarms = " ".join(map(summary, shared.alarms))
    return (
        f"Nobody has approved protocol {shared.protocol.identifier}, and it carries an alarm. {alarms} "
        "Keep it as a version and approve that, or accept the alarms."
    )


def stop_for_alarms(shared: SharedProtocol, accepted: bool) -> None:
    """Refuse a protocol that carries an alarm, unless it is approved or the alarms are `accepted`."""
    if not accepted and (refusal := alarm_refusal(shared)):
        raise InputError(refusal, ACCEPT_ALARMS)
