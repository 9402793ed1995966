"""A version's name, date, approval and promises in words, and the title and footer of what is printed."""

from collections.abc import Callable
from datetime import date

from engine.analysis.versions import shown_name
from engine.model.analysis import Analysis
from engine.model.cohort import pool_rare
from engine.model.costs import TWO_SIDES, Differential
from engine.model.metrics import Estimate, Metrics
from engine.model.protocol import Origin
from engine.model.study import ReportStyle
from engine.model.versions import Approval, Basis, Promise, SharedProtocol, Version
from engine.presentation import words
from engine.presentation.answer.missed import by_illness
from engine.presentation.blocks import Report, Section, Text
from engine.presentation.words import Money, counted, listed, outcome_text

# A version in words.

MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")  # whatever the locale
PICKED = "If its figures guided the choice, they flatter it a little."
BASES: dict[Basis, str] = {
    "held out": "These figures were held out, among {patients}.",
    "second file": "These figures were held out on a second file of {patients}.",
    "corrected": "These figures are its own on {patients}, corrected for optimism.",
    "not held out": "These figures are its own on {patients}. They were not held out, and flatter it.",
}


def day_text(iso: str) -> str:
    """An ISO date as in "3 Mar 2027"; any other text as it is."""
    try:
        day = date.fromisoformat(iso)
    except ValueError:
        return iso
    return f"{day.day} {MONTHS[day.month - 1]} {day.year}"


def approval_text(approval: Approval | None) -> str:
    return f"approved by {approval.by} on {day_text(approval.on)}" if approval else "not approved"


def version_line(version: Version) -> str:
    """As in "Version “Winter” of 3 Mar 2027, approved by the committee on 9 Mar 2027", with no full stop."""
    return f"Version “{version.name}” of {day_text(version.made_on)}, {approval_text(version.approval)}"


def locked_text(version: Version) -> str:
    """Why an approved version cannot be changed, and what to do instead."""
    return f"It was {approval_text(version.approval)}, and is locked. To change it, edit a copy."


def in_use_text(analysis: Analysis) -> str:
    """The name and identifier of the protocol on show, and whether it is approved."""
    version = analysis.shown_version
    approval = ["approved"] if version and version.approval else []
    return " · ".join((shown_name(analysis), *approval, analysis.protocol.identifier))


def overruling_text(approval: Approval | None) -> str:
    """A sentence if the approval went against the advice, or else nothing."""
    return (
        f"The approval went against the advice, which was “{approval.against}”."
        if approval and approval.against
        else ""
    )


def sensitivity_text(figures: Metrics, write: Callable[[Estimate | None], str] = words.with_interval) -> str:
    """As in "a sensitivity of 97%", with the figure for each illness if there are several."""
    illnesses = figures.differential.illnesses
    found = by_illness(figures, pool_rare([figures.totals], illnesses))
    each = [write(illness.sensitivity) + f" for {illness.name}" * (len(illnesses) > 1) for illness in found]
    return f"a sensitivity of {listed(each)}"


def promise_text(shared: SharedProtocol, promise: Promise | None = None, names_illnesses: bool = True) -> str:
    """The protocol's promise, or this one in its place, and what it rests on.

    Without `names_illnesses`, the sensitivities for several illnesses are left to a table beside it.
    """
    if (promise := promise or shared.promise) is None:
        reason = "was changed by hand" if shared.protocol.is_edited else "was not validated"
        return f"It {reason}, and promises no figures."
    money, figures = Money.at(shared.verdict_costs, shared.currency, shared.tariff.prices), promise.figures
    cost = f"a cost of {money.named(figures.cost.value)} a patient"
    specificity = [f"a specificity of {words.with_interval(figures.specificity)}"] * figures.differential.has_normal
    if len(figures.differential.illnesses) > 1:
        each = sensitivity_text(promise.safety) if names_illnesses else "a sensitivity for each illness"
        text = f"It promises {each}. It also promises {listed([*specificity, cost])}."
    else:
        text = f"It promises {listed([sensitivity_text(promise.safety), *specificity, cost])}."
    basis = BASES[promise.basis].format(patients=counted(figures.patients, "patient"))
    inherited = " The sensitivity is that of the protocol that it came from, which is no more cautious."
    return f"{text} {basis}{inherited * bool(promise.inherited)}"


def standing(analysis: Analysis) -> tuple[Text, ...]:
    """The warnings about what the figures rest on, where a kept version or a pick from the menu is on show."""
    if (version := analysis.shown_version) and not analysis.held_out:
        text = (
            "This kept version is scored here on the present patients, at the present costs. It may have been learned "
            f"from them, so these figures are not held out. {promise_text(version.shared)}"
        )
        return (Text(text, "warning"),)
    if analysis.held_out and _is_a_pick(analysis):
        what = "was" if analysis.recommended is analysis.unedited else "is an edit of one that was"
        return (Text(f"This protocol {what} picked by hand from those that the run learned. {PICKED}", "warning"),)
    return ()


def _is_a_pick(analysis: Analysis) -> bool:
    learned, chosen = analysis.results[analysis.study.method].protocol, analysis.unedited
    if learned is None or chosen.protocol is None or chosen.is_corrected:
        return False
    return learned.identifier != chosen.protocol.identifier and analysis.recommended.origin is not Origin.PICKED_LAYER


def correction_texts(analysis: Analysis) -> tuple[str, ...]:
    """For an edit or a kept version: what its figures on these patients are, and those on a second file."""
    if not (result := analysis.recommended).is_corrected:
        return ()
    texts = [
        "These figures are not held out, but corrected for optimism: they are this protocol's own on these patients, "
        "with the further errors that validation found for the protocol that it came from."
    ]
    if result.inherited and analysis.protocol.is_edited:
        texts.append(
            "It gives no patient, past or future, a milder verdict than the protocol that it came from. So it keeps "
            f"that one's promise: {sensitivity_text(result.inherited)}."
        )
    if second := analysis.second_file_figures:
        texts.append(
            f"On the second file, which is truly held out, it misses {second.missed:,} of "
            f"{counted(second.positives, 'case')} and costs {Money.of(analysis).named(second.cost.value)} a patient."
        )
    return tuple(texts)


# The title and footer that the report and the bedside card share.


def title_of(
    style: ReportStyle, outcome: str, positive: tuple[str, ...], differential: Differential = TWO_SIDES
) -> str:
    """The user's title, or else one that names what is looked for."""
    return style.title.strip() or f"Test protocol for {outcome_text(outcome, positive, differential)}"


def document(analysis: Analysis, kind: str, *sections: Section) -> Report:
    """These sections as a report, with the study's title, byline and footer. `kind` heads the byline."""
    study, style = analysis.study, analysis.study.review.style
    title = title_of(style, study.outcome, study.positive, analysis.differential)
    byline = " · ".join(filter(None, (kind, style.author.strip(), counted(analysis.cohort.people[0], "past patient"))))
    made_from = f"Triwise {analysis.version} · {analysis.file_name} · SHA-256 {analysis.sha256[:12]}"
    footer = f"Protocol {analysis.protocol.identifier} · {made_from}"
    if version := analysis.shown_version:
        byline = f"{byline} · {version_line(version)}"
    return Report(title, byline, footer, style.paper, sections, style.author.strip())
