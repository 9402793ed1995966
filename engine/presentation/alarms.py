"""What must be read before the figures, and at the bedside."""

from dataclasses import dataclass

from engine.model.analysis import Analysis
from engine.model.cohort import Cohort
from engine.presentation.notices import summary
from engine.presentation.rounds import tests_text
from engine.presentation.versions import standing

BROKEN_RULES = (
    "floor_broken",
    "nothing_qualifies",
    "floor_alternatives",
    "direction_broken",
    "own_no_result",
    "flags_against_specificity",
    "flags_against_referrals",
    "required_against_spending",
)
NOT_HELD_OUT = {
    "edited": "This protocol was changed by hand, so its figures are no longer held out and may flatter it.",
    "picked_layer": "This layer was picked by hand. If its figures guided the choice, they flatter it a little.",
    "no_validation": "No validation was run, so these figures are not held out and flatter the protocol.",
}


@dataclass(frozen=True)
class Alarm:
    code: str
    text: str


def found_alarms(analysis: Analysis) -> tuple[Alarm, ...]:
    notices = [own for own in analysis.reviewed.notices if own.code in BROKEN_RULES]
    notices += (own for own in analysis.cohort.notices if own.code == "never_verified")
    found = [Alarm(own.code, summary(own)) for own in notices]
    used = {*analysis.protocol.tests, *analysis.cohort.tariff.orders(analysis.protocol.tests)}
    if leaks := [name for name in _leaking(analysis.cohort) if name in used]:
        text = (
            f"The protocol uses {tests_text(analysis.protocol, leaks)}, which may give the outcome away. If that was "
            "filled in after the diagnosis, these figures mean nothing: ignore it, and run again."
        )
        found.append(Alarm("leak", text))
    name = analysis.recommended.name
    if name in NOT_HELD_OUT:
        found.append(Alarm(name, NOT_HELD_OUT[name]))
    found += (Alarm("picked" if analysis.held_out else "version", own.text) for own in standing(analysis))
    if analysis.finished and not (analysis.held_out or name == "edited" or analysis.shown_version):
        found.append(Alarm("no_validation", NOT_HELD_OUT["no_validation"]))
    return tuple(found)


def _leaking(cohort: Cohort) -> tuple[str, ...]:
    """Blanks that follow the outcome reach a verdict too, unless they are imputed."""
    found = (
        own.column
        for own in cohort.notices
        if own.code == "leak" or (own.code == "blanks_by_outcome" and own.column not in cohort.estimated)
    )
    return tuple(dict.fromkeys(found))
