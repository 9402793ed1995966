"""Notices about a study's settings and its findings."""

from engine.analysis.checks import why_no_referral
from engine.analysis.implied_costs import WORK_UPS_PER_FALSE_ALARM
from engine.presentation.notices.wording import Fields, Wording
from engine.validation.floors import COUNTED_AMONG, FLOOR_NAMES


def _figure(of: Fields, name: str) -> str:
    return f"{100 * of[name]:.4g}%" if of["floor"] in COUNTED_AMONG else f"{of[name]:,.2f}"


def _limit(of: Fields) -> str:
    side = "least" if of["floor"].startswith("min") else "most"
    which = f" for {of['diagnosis']}" if of.get("diagnosis") else ""
    return f"{FLOOR_NAMES[of['floor']]}{which} of at {side} {_figure(of, 'limit')}"


def _found(of: Fields) -> str:
    return f"{_figure(of, 'found')} on {'held-out' if of['held_out'] else 'its own training'} patients"


def _not_shown(of: Fields) -> str:
    reason = "the 95% interval reaches past it" if of["held_out"] else "only held-out patients can prove it"
    reason = "it rests on estimated results or weights" if of.get("is_estimated") else reason
    reason = "a kind of patient was never verified" if of.get("is_blind") else reason
    text = f"The required {_limit(of)} is kept ({_found(of)}) but not proven, as {reason}."
    if of["cases"] < of["needed"]:
        among = f"patients with {of['diagnosis']}" if of.get("diagnosis") else COUNTED_AMONG[of["floor"]]
        text += f" Proof would take at least {of['needed']:,} {among} even with no error; there are {of['cases']:,}."
    return text


def _implied(of: Fields) -> str:
    alarm, missed = of["false_positive"], of["false_negative"]
    said = {
        "false_positive": f"A false alarm was not priced, and counts as {alarm:,.10g} ({WORK_UPS_PER_FALSE_ALARM} "
        "full work-ups, unless tests are free). ",
        "false_negative": "A missed case was not priced. Keeping the floor on sensitivity is like valuing one at "
        f"{missed:,.10g}, or {missed / alarm:,.1f} false alarms. ",
    }
    return "".join(said[name] for name in of["implied"]) + "Every cost per patient rests on this."


WORDING: Wording = {
    "implied_costs": _implied,
    "layers_left_out": lambda of: (
        f"Every patient is ruled in or out, and the layer method is left out. {why_no_referral(of['has_costs'])}"
    ),
    "nobody_deferred": lambda of: (
        f"Only a safeguard refers anyone, and the layer method is left out. {why_no_referral(of['has_costs'], True)}"
    ),
    "penalty_conditions": "A referral is dear beside the cheaper mistake, so the layer method's penalty may not widen "
    "the zone of deferral as it should. Compare its layers with and without the penalty; no other method is affected.",
    "floor_broken": lambda of: f"The protocol does not keep the required {_limit(of)}: it reached {_found(of)}.",
    "floor_not_shown": _not_shown,
    "floor_by_referring": lambda of: (
        f"The required {_limit(of)} is met mainly by referring patients, which counts as no error."
    ),
    "floor_alternatives": "Some other ways of deciding kept every floor; the comparison of methods lists them first.",
    "nothing_qualifies": "Nothing qualifies: no way of deciding kept every floor. Relax a floor, or add tests or "
    "patients.",
    "dates_unused": "“{column}” parts too few earlier patients from later ones, so no later patients were checked.",
    "no_decision": "“{column}” records no decision for {count:,} of the patients. They are left out of the comparison "
    "with current practice, on both sides.",
    # Only in the stored results of formats 1 and 2
    "blank_decisions": "“{column}” records no decision for {count:,} of the patients. They count as ruled out today.",
    "missing_elsewhere": "“{column}” is missing or unreadable for {count:,} of {patients:,} patients ({share:.0%}). "
    "They pay for the test, and follow the protocol's rule for a missing result.",
    "unused_missing_elsewhere": "Mostly missing, though this protocol does not need it: {tests}.",
    "no_outcome_elsewhere": "Left out {count:row} with no outcome.",
    "no_audit": ("The outcomes could not be used, so safety was not audited.", "{reason}"),
}
