"""The answer: one sentence, its key figures, and what to keep in mind."""

from collections.abc import Callable

from engine.learners.registry import LAYERED, SEARCHED
from engine.model.analysis import Analysis
from engine.model.costs import COST_NAMES
from engine.model.metrics import Estimate, Metrics, Totals
from engine.presentation import words
from engine.presentation.blocks import Bullets, Grid, Heading, Text
from engine.presentation.counts import counts_text
from engine.presentation.notices import summary
from engine.presentation.rounds import plan_text, tests_text
from engine.presentation.words import Money, comparator_name, counted, footing, label, listed, percent
from engine.validation.usefulness import ENOUGH_CASES, patients_for_enough_cases, patients_to_show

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
# These say what the figures rest on, and are never crowded out.
FOUNDATIONS = (
    "implied_costs",
    "verification_weights",
    "rests_on_estimates",
    "comparator_on_estimates",
    "practice_on_blanks",
)
MAIN_WARNINGS = ("floor_not_shown", "floor_by_referring", "missing_elsewhere", "blank_decisions", "too_few_results")
MOST_WARNINGS = 5


def recommendation(analysis: Analysis) -> str:
    protocol = analysis.protocol
    if plan := plan_text(protocol):
        stops = protocol.method in LAYERED and protocol.depth > 1
        then = "" if protocol.steps or protocol.safeguards.red_flags else f", and {protocol.start} whatever it shows"
        plan = f"Order {tests_text(protocol, protocol.tests)}, as required" if then else plan
        return f"{plan}{then}{f', and stop by layer {protocol.depth}' if stops else ''}."
    # The threshold tree ignores prices, and a cap on spending may forbid tests that would pay.
    searched = analysis.recommended.name in SEARCHED and not analysis.study.floors
    reason = "Testing does not pay at these costs" if searched else "Order no test"
    return f"{reason}: {protocol.start} every patient."


def headline(analysis: Analysis) -> str:
    metrics, money = analysis.recommended.metrics, Money.of(analysis)
    theirs = analysis.metrics(analysis.comparator)
    basis = "Held out," if analysis.held_out else "On its own training patients (not held out)"
    broken = any(notice.code == "floor_broken" for notice in analysis.reviewed.notices)
    against = f", against {money.named(theirs.cost.value)} for {comparator_name(analysis)}{_doubt(analysis)}"
    return (
        f"{'This protocol breaks a safety floor. ' if broken else ''}{recommendation(analysis)} "
        f"{counts_text(analysis)} {basis} it costs {money.named(metrics.cost.value)} per patient"
        f"{'' if _is_the_comparator(analysis) else against}."
        f"{'' if analysis.cohort.tariff.prices else ' With no price list, tests count as free.'}"
    )


def _is_the_comparator(analysis: Analysis) -> bool:
    theirs = analysis.comparator.protocol
    untested = theirs is not None and not theirs.tests and not analysis.protocol.tests
    return untested and theirs is not None and theirs.start == analysis.protocol.start


def _doubt(analysis: Analysis) -> str:
    difference = analysis.reviewed.differences[analysis.comparator.name].cost
    if analysis.is_blind:
        return ", but the data cannot tell for patients of a kind that was never verified"
    if difference.value >= 0:
        return ", so there is no saving"
    return ", but the interval includes no saving" if difference.high >= 0 else ""


def key_figures(analysis: Analysis) -> Grid:
    ours, theirs = analysis.recommended.metrics, analysis.metrics(analysis.comparator)
    difference, money = analysis.reviewed.differences[analysis.comparator.name], Money.of(analysis)

    def row(
        name: str, of: Callable[[Metrics], float], change: Estimate | None, write: Callable[[float], str]
    ) -> list[tuple[str, ...]]:
        """None where it is nothing on both sides, or the file is too old to hold it."""
        if change is None or not (of(ours) or of(theirs)):
            return []
        return [(name, write(of(ours)), write(of(theirs)), words.with_interval(change, write))]

    def per_thousand(name: str, of: Callable[[Totals], float], change: Estimate | None) -> list[tuple[str, ...]]:
        change = change and words.scaled(change, 1000)
        return row(f"{name} per 1,000", lambda f: of(f.among(1000)), change, words.amount)

    def mistakes(f: Metrics) -> float:
        return f.harm.value - f.among(1).referral_cost

    referrals = row("   referrals", lambda f: f.among(1).referral_cost, difference.referral_cost, money)
    harm = "   mistakes" if referrals else "   harm"
    rows = (
        *row(money.axis("Cost per patient"), lambda f: f.cost.value, difference.cost, money),
        *row("   money on tests", lambda f: f.test_cost.value, difference.test_cost, money),
        *row("   waiting", lambda f: f.waiting.value, difference.waiting, money),
        *referrals,
        *row(harm, mistakes, difference.mistakes if referrals else difference.harm, money),
        *row("Tests per patient", lambda f: f.tests, difference.tests, words.amount),
        *row("Minutes to a decision", lambda f: f.minutes.value, difference.minutes, words.amount),
        *per_thousand("Missed cases", lambda t: t.missed, difference.missed),
        *per_thousand("False alarms", lambda t: t.false_alarms, difference.false_alarms),
        *per_thousand("Referrals", lambda t: t.referrals, difference.referred),
    )
    headings = (
        label(""),
        Heading("This protocol"),
        Heading(words.result_name(analysis.comparator)),
        Heading(
            "Difference (95% interval)", "This protocol less the other, on the same patients; below zero is better."
        ),
    )
    slowest = f" Nine in ten are decided within {ours.minutes_90:,.0f} minutes." if ours.minutes.value else ""
    title = f"Against {comparator_name(analysis)} ({footing(analysis)})"
    return Grid(title, headings, rows, _safety_line(ours) + slowest, marked=0)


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
    used = set(analysis.cohort.tariff.orders(analysis.protocol.tests))
    leaks = [notice for notice in analysis.cohort.notices if notice.code == "leak" and notice.column in used]
    found += (summary(notice) for notice in analysis.cohort.notices if notice.code == "never_verified")
    if leaks:
        names = tests_text(analysis.protocol, (notice.column for notice in leaks))
        found.append(
            f"The protocol uses {names}, which may give the outcome away. If that was filled in after the diagnosis, "
            "these figures mean nothing: ignore it, and run again."
        )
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
    wait = analysis.cohort.tariff.waiting_cost
    waiting = f" and waiting at {money.named(wait)} an hour," if wait else ""
    return f"Cost is money on tests{waiting} plus harm, valued at {listed(harms)}."


def _footing(analysis: Analysis) -> list[str]:
    if not analysis.held_out:
        return []
    if analysis.recommended.as_printed:
        return [
            "“Held out” figures are this protocol's own, with the further errors that the method made on patients "
            "who were kept out of its learning."
        ]
    return [
        "“Held out” figures are of like protocols, on patients who were kept out of their learning. They differ from "
        "the counts on the drawing, which are of the patients whom this one was learned from."
    ]


def _too_few(analysis: Analysis) -> list[str]:
    metrics, people, items = analysis.recommended.metrics, analysis.cohort.people[0], []
    if (needed := patients_for_enough_cases(metrics, people)) and metrics.sensitivity and metrics.specificity:
        negatives, positives = metrics.cases
        name, found = (
            ("sensitivity", metrics.sensitivity) if positives <= negatives else ("specificity", metrics.specificity)
        )
        rarer = counted(round(min(metrics.cases)), f"{'positive' if positives <= negatives else 'negative'} patient")
        items.append(
            f"There are too few cases for firm figures: with in effect {rarer}, {name} may be as low as "
            f"{percent(found.low)}. About {needed:,} patients like these would give the {ENOUGH_CASES} that are usual."
        )
    saving = analysis.reviewed.differences[analysis.comparator.name].cost
    if analysis.held_out and (needed := patients_to_show(saving, people)):
        items.append(f"To show a saving of this size would take about {needed:,} patients; there are {people:,}.")
    return items


def caveats(analysis: Analysis) -> Bullets:
    money = Money.of(analysis)
    warnings = [notice for notice in analysis.all_notices if notice.severity == "warning"]
    items = ["This is an analysis of past patients. It needs local validation before clinical use."]
    items += (summary(notice) for notice in warnings if notice.code in FOUNDATIONS)
    items += (_terms(analysis), *_footing(analysis), *_too_few(analysis))
    against_nobody = analysis.reviewed.differences["test_nobody"].cost
    if analysis.protocol.steps and against_nobody.high > 0 and analysis.comparator.name != "test_nobody":
        nobody = analysis.results["test_nobody"]
        assert nobody.protocol is not None
        verdict = "Testing does not pay here" if against_nobody.value >= 0 else "It is not certain that testing pays"
        cost = money.named(analysis.metrics(nobody).cost.value)
        items.append(f"{verdict}: to {nobody.protocol.start} everyone untested costs {cost} per patient.")
    if not analysis.cohort.tariff.prices:
        items.append("No price list was given, so tests count as free and no saving on them is shown.")
    used = set(analysis.cohort.tariff.orders(analysis.protocol.tests))
    main = [own for own in warnings if own.code in MAIN_WARNINGS or (own.column in used and own.code != "leak")]
    items += map(summary, main[:MOST_WARNINGS])
    if note := analysis.study.review.style.data_note:
        items.append(note)
    return Bullets("Keep in mind", tuple(dict.fromkeys(items)))
