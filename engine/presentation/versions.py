"""A version's name, date, approval and promises, in words."""

from datetime import date

from engine.analysis.versions import shown_name
from engine.model.analysis import Analysis
from engine.model.versions import SharedProtocol, Version
from engine.presentation import words
from engine.presentation.blocks import Text
from engine.presentation.words import Money, counted

MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")  # whatever the locale
PICKED = "If its figures guided the choice, they flatter it a little."


def day_text(iso: str) -> str:
    try:
        day = date.fromisoformat(iso)
    except ValueError:
        return iso
    return f"{day.day} {MONTHS[day.month - 1]} {day.year}"


def approval_text(version: Version) -> str:
    approval = version.approval
    return f"approved by {approval.by} on {day_text(approval.on)}" if approval else "not approved"


def version_line(version: Version) -> str:
    """As in "Version “Winter” of 3 Mar 2027, approved by the committee on 9 Mar 2027", with no full stop."""
    return f"Version “{version.name}” of {day_text(version.made_on)}, {approval_text(version)}"


def locked_text(version: Version) -> str:
    return f"It was {approval_text(version)}, and is locked. To change it, edit a copy."


def in_use_text(analysis: Analysis) -> str:
    version = analysis.shown_version
    approval = ["approved"] if version and version.approval else []
    return " · ".join((shown_name(analysis), *approval, analysis.protocol.identifier))


def promise_text(shared: SharedProtocol) -> str:
    if (metrics := shared.held_out) is None:
        reason = "was changed by hand" if shared.protocol.method == "edited" else "was not validated"
        return f"It {reason}, so it promises no figures."
    money = Money.at(shared.verdict_costs, shared.currency, shared.tariff.prices)
    return (
        f"When it was made, on {counted(shared.patients, 'patient')}, its held-out sensitivity was "
        f"{words.with_interval(metrics.sensitivity)}, its specificity {words.with_interval(metrics.specificity)} "
        f"and its cost {money.named(metrics.cost.value)} per patient."
    )


def standing(analysis: Analysis) -> tuple[Text, ...]:
    """What the figures rest on, where a kept version or a pick from the menu is on show."""
    if (version := analysis.shown_version) and not analysis.held_out:
        text = (
            "This kept version is scored here on the present patients, at the present costs. It may have been learned "
            f"from them, so these figures are not held out. {promise_text(version.shared)}"
        )
        return (Text(text, "warning"),)
    if analysis.held_out and analysis.recommended.protocol and _is_a_pick(analysis):
        return (Text(f"This protocol was picked by hand from those that the run learned. {PICKED}", "warning"),)
    return ()


def _is_a_pick(analysis: Analysis) -> bool:
    learned = analysis.results[analysis.study.method].protocol
    differs = learned is not None and learned.identifier != analysis.protocol.identifier
    return differs and analysis.recommended.name != "picked_layer"
