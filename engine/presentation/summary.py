"""The answer: one sentence, its key figures, and what to keep in mind."""

from collections.abc import Callable

from engine.learners.registry import LAYERED, SEARCHED
from engine.model.analysis import Analysis
from engine.model.costs import COST_NAMES
from engine.model.metrics import Estimate, Metrics
from engine.presentation import words
from engine.presentation.blocks import Bullets, Grid, Heading, Text
from engine.presentation.notices import summary
from engine.presentation.words import Money, comparator_name, counted, footing, label, listed, percent

FEW_POSITIVES = 200
# Warnings of these kinds bear on the verdict itself; the others, about reading, are listed with the methods.
FLOOR_FAILURES = (
    "floor_broken",
    "nothing_qualifies",
    "floor_alternatives",
    "direction_broken",
    "own_no_result",
    "flags_against_specificity",
    "flags_against_referrals",
    "required_against_spending",
)
MAIN_WARNINGS = ("floor_not_shown", "floor_by_referring", "missing_elsewhere", "blank_decisions")


def recommendation(analysis: Analysis) -> str:
    protocol = analysis.protocol
    if not protocol.steps:
        # The threshold tree ignores prices, and a cap on spending may forbid tests that would pay.
        searched = analysis.recommended.name in SEARCHED and not analysis.study.floors
        reason = "Testing does not pay at these costs" if searched else "Order no test"
        return f"{reason}: {protocol.start} every patient."
    first, *later = protocol.tests
    most = 8 if sum(map(len, later[:9])) < 200 else 2  # long names would crowd out the figures
    then = f", then {listed(later, most=most)} only as needed" if later else ""
    stop = f", and stop by layer {protocol.depth}" if protocol.method in LAYERED and later else ""
    return f"Start with {first}{then}{stop}." if later else f"Decide on {first} alone."


def headline(analysis: Analysis) -> str:
    metrics, money = analysis.recommended.metrics, Money.of(analysis)
    theirs = analysis.metrics(analysis.comparator)
    basis = "On held-out patients" if analysis.held_out else "On its own training patients (not held out)"
    broken = any(notice.code == "floor_broken" for notice in analysis.reviewed.notices)
    missed = f"misses {metrics.missed:,} of {counted(metrics.positives, 'case')}"
    referred = metrics.referred and metrics.referred.value
    refers = f" and refers {percent(referred)} of patients" if referred else ""
    return (
        f"{'This protocol breaks a safety floor. ' if broken else ''}{recommendation(analysis)} "
        f"{basis} this costs {money.named(metrics.cost.value)} per patient, against {money.named(theirs.cost.value)} "
        f"for {comparator_name(analysis)}. It {missed}{refers}."
        f"{'' if analysis.cohort.tariff.prices else ' With no price list, tests count as free.'}"
    )


def key_figures(analysis: Analysis) -> Grid:
    ours, theirs = analysis.recommended.metrics, analysis.metrics(analysis.comparator)
    difference, money = analysis.reviewed.differences[analysis.comparator.name], Money.of(analysis)

    def row(
        name: str, of: Callable[[Metrics], float], change: Estimate, write: Callable[[float], str]
    ) -> tuple[str, ...]:
        return name, write(of(ours)), write(of(theirs)), words.with_interval(change, write)

    rows: tuple[tuple[str, ...], ...] = (
        row(money.axis("Cost per patient"), lambda f: f.cost.value, difference.cost, money),
        row("   money on tests", lambda f: f.test_cost.value, difference.test_cost, money),
        row("   harm", lambda f: f.harm.value, difference.harm, money),
        row("Tests per patient", lambda f: f.tests, difference.tests, words.amount),
        row(
            "Missed cases per 1,000",
            lambda f: f.among(1000).missed,
            words.scaled(difference.missed, 1000),
            words.amount,
        ),
        row(
            "False alarms per 1,000",
            lambda f: f.among(1000).false_alarms,
            words.scaled(difference.false_alarms, 1000),
            words.amount,
        ),
    )
    if not analysis.cohort.tariff.prices:  # the cost is then all harm
        rows = (rows[0], *rows[3:])
    headings = (
        label(""),
        Heading("This protocol"),
        Heading(words.result_name(analysis.comparator)),
        Heading(
            "Difference (95% interval)", "This protocol less the other, on the same patients; below zero is better."
        ),
    )
    return Grid(
        f"Against {comparator_name(analysis)} ({footing(analysis)})", headings, rows, _safety_line(ours), marked=0
    )


def _safety_line(metrics: Metrics) -> str:
    sensitivity, specificity = map(words.with_interval, (metrics.sensitivity, metrics.specificity))
    line = f"Sensitivity {sensitivity}, specificity {specificity}"
    if not (metrics.referred and metrics.referred.value):
        return f"{line}; nobody is referred."
    return (
        f"{line}, with {words.value_of(metrics.referred)} referred: {words.value_of(metrics.positives_ruled_in)} of "
        f"positives are ruled in, and {words.value_of(metrics.negatives_ruled_out)} of negatives ruled out."
    )


def alarms(analysis: Analysis) -> tuple[Text, ...]:
    """What must be read before the figures."""
    found = [summary(notice) for notice in analysis.reviewed.notices if notice.code in FLOOR_FAILURES]
    if analysis.recommended.name == "edited":
        found.append("This protocol was changed by hand, so its figures are no longer held out and may flatter it.")
    elif analysis.recommended.name == "picked_layer":
        found.append("This layer was picked by hand. If its figures guided the choice, they flatter it a little.")
    elif analysis.finished and not analysis.held_out:
        found.append("No validation was run, so these figures are not held out and flatter the protocol.")
    return tuple(Text(text, "warning") for text in found)


def _terms(analysis: Analysis) -> str:
    """Page one is read without the methods, so it says what its figures rest on."""
    costs, money = analysis.costs, Money.of(analysis)
    harms = [
        f"{money.named(costs.false_negative)} for a missed case",
        f"{money.named(costs.false_positive)} for a false alarm",
    ]
    if costs.defer_positive is not None and costs.defer_negative is not None:
        harms.append(f"{money.named(costs.defer_positive)} for referring a positive patient")
        harms.append(f"{money.named(costs.defer_negative)} for referring a negative one")
    harms += [
        f"{money.named(getattr(costs, name))} for {COST_NAMES[name]}"
        for name in ("true_positive", "true_negative")
        if getattr(costs, name)
    ]
    held_out = " “Held out” figures are of patients who were kept out of the learning." if analysis.held_out else ""
    return f"Cost is money on tests plus harm, valued at {listed(harms)}.{held_out}"


def caveats(analysis: Analysis) -> Bullets:
    metrics, money = analysis.recommended.metrics, Money.of(analysis)
    items = ["This is an analysis of past patients. It needs local validation before clinical use."]
    items.append(_terms(analysis))
    if metrics.positives < FEW_POSITIVES and metrics.sensitivity:
        shows = "shows" if analysis.held_out else "would, even on new patients, show"
        items.append(
            f"Few cases prove little: missing {metrics.missed or 'none'} of {metrics.positives} {shows} only that "
            f"sensitivity is at least {percent(metrics.sensitivity.low)} (lower 95% bound)."
        )
    against_nobody = analysis.reviewed.differences["test_nobody"].cost
    if analysis.protocol.steps and against_nobody.high > 0:
        nobody = analysis.results["test_nobody"]
        assert nobody.protocol is not None
        verdict = "Testing does not pay here" if against_nobody.value >= 0 else "It is not certain that testing pays"
        cost = money.named(analysis.metrics(nobody).cost.value)
        items.append(f"{verdict}: to {nobody.protocol.start} everyone untested costs {cost} per patient.")
    if not analysis.cohort.tariff.prices:
        items.append("No price list was given, so tests count as free and no saving on them is shown.")
    used = set(analysis.cohort.tariff.orders(analysis.protocol.tests))
    warnings = [notice for notice in analysis.all_notices if notice.severity == "warning"]
    items += [summary(notice) for notice in warnings if notice.code in MAIN_WARNINGS or notice.column in used][:5]
    if note := analysis.study.review.style.data_note:
        items.append(note)
    return Bullets("Keep in mind", tuple(dict.fromkeys(items)))
