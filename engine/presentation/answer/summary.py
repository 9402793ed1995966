"""The answer: one sentence, its key figures and its counts."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from engine.learners.registry import LAYERED, SEARCHED
from engine.model.analysis import Analysis
from engine.model.costs import COST_NAMES, REFER, Costs, VerdictCosts
from engine.model.metrics import Estimate, Metrics, Totals
from engine.presentation import words
from engine.presentation.answer.advice import advise, excludes_illness
from engine.presentation.answer.missed import POOLED_NOTE, by_illness, verdict_table
from engine.presentation.answer.year import signed
from engine.presentation.blocks import Bullets, Grid, Heading
from engine.presentation.notices import summary
from engine.presentation.protocol.wording import plan_text, tests_text
from engine.presentation.versions.naming import correction_texts
from engine.presentation.words import Money, comparator_name, counted, duration, footing, label, listed, percent

# The counts that cannot flatter: how many get each verdict, and the errors among them.


def counts_grid(analysis: Analysis) -> Grid:
    """How many get each verdict, and what they turned out to have."""
    return _sides_grid(analysis) if analysis.differential.is_two_sided else _diagnoses_grid(analysis)


def _diagnoses_grid(analysis: Analysis) -> Grid:
    table, prevalence = verdict_table(analysis), analysis.cohort.prevalence
    diagnoses, counts = next(iter(table.values())), np.array([list(row.values()) for row in table.values()])
    rows = tuple(
        (verdict, f"{row.sum():,}", *(f"{count:,}" for count in row))
        for verdict, row in zip((*table, "All"), (*counts, counts.sum(axis=0)), strict=True)
    )
    headings = (
        label("Verdict"),
        Heading("Patients" if analysis.cohort.person is None else "Rows"),
        *map(Heading, diagnoses),
    )
    note = "A row holds those who get that verdict, and a column those who truly have that diagnosis."
    note += f" {POOLED_NOTE}" * bool(analysis.cohort.pooled)
    if prevalence:
        note += f" The counts are of this table, and do not hold at a prevalence of {percent(prevalence)}."
    return Grid(f"Verdicts against true diagnoses, {footing(analysis)}", headings, rows, note, marked=len(table))


def _sides_grid(analysis: Analysis) -> Grid:
    study, metrics = analysis.study, analysis.recommended.metrics
    right = (
        f"NPV {words.with_interval(metrics.npv)}" if metrics.npv else "",
        "",
        f"PPV {words.with_interval(metrics.ppv)}" if metrics.ppv else "",
    )
    errors = (counted(metrics.missed, "missed case"), "", counted(metrics.false_alarms, "false alarm"))
    rows = tuple(
        (name, f"{sum(counts):,}", percent(of_all), f"{counts[1]:,}", wrong, share)
        for name, counts, of_all, wrong, share in zip(
            ("Ruled out", "Referred", "Ruled in"),
            metrics.counts,
            metrics.shares.sum(axis=1),
            errors,
            right,
            strict=True,
        )
        if any(counts) or name != "Referred"
    )
    headings = (
        label("Verdict"),
        Heading("Patients" if analysis.cohort.person is None else "Rows"),
        Heading("Share"),
        Heading("Positive"),
        Heading("Errors"),
        Heading("Right (95% interval)"),
    )
    note = f"Positive means that “{study.outcome}” is {listed(study.positive, 'or')}."
    if metrics.prevalence:
        note += (
            f" The counts are of this table; shares, NPV and PPV hold at a prevalence of {percent(metrics.prevalence)}."
        )
    return Grid(f"Verdicts against true outcomes, {footing(analysis)}", headings, rows, note)


# The headline, the key figures and the caveats.

# These say what the figures rest on, and are never crowded out.
FOUNDATIONS = (
    "implied_costs",
    "verification_weights",
    "rests_on_estimates",
    "comparator_on_estimates",
    "practice_on_estimates",
    "practice_as_typed",
    "practice_on_blanks",
)
MAIN_WARNINGS = ("floor_by_referring", "missing_elsewhere", "blank_decisions", "too_few_results")
MOST_WARNINGS = 5
LONGEST_PLAN = 90  # characters, in a headline
IN_HEADLINE = {  # by the code of an alarm or a doubt
    "floor_broken": "it breaks a safety floor",
    "direction_broken": "it breaks a test's direction",
    "against_trend": "a worse result can give a milder verdict",
    "leak": "a test may give the outcome away",
    "never_verified": "the data cannot tell for patients of a kind that was never verified",
    "no_saving": "there is no saving",
    "saving_too_slight": "there is no sign of a saving",
    "no_saving_elsewhere": "there is no saving on other patients",
    "far_too_few": "there are too few cases",
    "saving_unsure": "the saving may be chance",
}


def recommendation(analysis: Analysis) -> str:
    """What the protocol on show orders, or that it orders nothing, as a sentence."""
    protocol, is_two_sided = analysis.protocol, analysis.differential.is_two_sided
    act = protocol.start if is_two_sided or protocol.start == "refer" else f"give the verdict “{protocol.start}”"
    if plan := plan_text(protocol):
        stops = protocol.method in LAYERED and protocol.depth > 1
        then = "" if protocol.steps or protocol.safeguards.red_flags else f", and {act} whatever it shows"
        plan = f"Order {tests_text(protocol, protocol.tests)}, as required" if then else plan
        return f"{plan}{then}{f', and stop by layer {protocol.depth}' if stops else ''}."
    # The threshold tree ignores prices, and a cap on spending may forbid tests that would pay.
    searched = analysis.recommended.name in SEARCHED and not (analysis.study.floors or analysis.cohort.not_offered)
    reason = "Testing does not pay at these costs" if searched else "Order no test"
    return f"{reason}: {act} {'' if act == protocol.start else 'to '}every patient."


def short_plan(analysis: Analysis) -> str:
    """The `recommendation` or, if that is long, only how many results and rounds it takes."""
    if len(plan := recommendation(analysis)) <= LONGEST_PLAN:
        return plan
    protocol = analysis.protocol
    tests, rounds = len(analysis.cohort.tariff.orders(protocol.tests)), max(map(len, protocol.rounds_through))
    most = "up to " * (rounds > 1)
    return f"It takes {most}{counted(tests, 'result')}, in {most}{counted(rounds, 'round')}."


def headline(analysis: Analysis) -> str:
    """To be read at a glance: the advice, the plan, the misses and the cost."""
    advice, metrics, plan = advise(analysis), analysis.recommended.metrics, short_plan(analysis)
    # Only a reason that settles the advice is named.
    codes = [alarm.code for alarm in advice.alarms] + [d.code for d in advice.doubts if d.allows == advice.level]
    why = next((f", as {IN_HEADLINE[code]}" for code in codes if code in IN_HEADLINE), "")
    verdict = f"Advice: {advice.level}{why}. " if analysis.finished else ""
    people, rows = analysis.cohort.people[0], len(analysis.cohort)
    repeated = f" (in {rows:,} rows from {counted(people, 'patient')})" * (people < rows)
    outcomes = [f"misses {metrics.missed:,} of {counted(metrics.positives, 'case')}{repeated}{_gravest(analysis)}"]
    if not excludes_illness(metrics):
        outcomes = ["rules nobody out" if analysis.differential.is_two_sided else "excludes no illness"]
    if metrics.referred and metrics.referred.value:
        outcomes.append(f"refers {words.value_of(metrics.referred)}")
    outcomes.append(f"costs {_cost(analysis, metrics)}{_time(analysis, metrics)} a patient")
    at = f" and at a prevalence of {words.percent(metrics.prevalence)}" if metrics.prevalence else ""
    return f"{verdict}{plan} {footing(analysis).capitalize()}{at}, it {listed(outcomes)}{_against(analysis)}."


def _gravest(analysis: Analysis) -> str:
    """With several illnesses, the misses of the one that is dearest to miss."""
    metrics, costs = analysis.recommended.metrics, analysis.study.verdict_costs
    illnesses, losses = (
        by_illness(metrics, analysis.cohort.pooled),
        (costs.regrets * costs.differential.misses).max(axis=0),
    )
    if len(illnesses) < 2 or not metrics.missed:
        return ""
    gravest = max(illnesses, key=lambda illness: losses[list(illness.members)].max())
    return f" ({gravest.missed:,} of {gravest.patients:,} with {gravest.name})"


def per_patient(analysis: Analysis) -> str:
    """The cost per patient against the comparator's, and the time to a decision if tests take time."""
    ours, theirs = analysis.recommended.metrics, analysis.metrics(analysis.comparator)
    text = f"{footing(analysis).capitalize()} and counting harm, it costs {_cost(analysis, ours)} a patient"
    if not analysis.cohort.tariff.is_timed or analysis.comparator.among is not None:
        return f"{text}{_against(analysis)}."
    return (
        f"{text}, against {_cost(analysis, theirs)} for {comparator_name(analysis)}. A decision takes "
        f"{duration(ours.minutes.value)} on average (90th centile {duration(ours.minutes_90)}), against "
        f"{duration(theirs.minutes.value)} ({duration(theirs.minutes_90)})."
    )


def _cost(analysis: Analysis, metrics: Metrics) -> str:
    return Money.of(analysis).named(metrics.cost.value)


def _time(analysis: Analysis, metrics: Metrics) -> str:
    return f" and {duration(metrics.minutes.value)}" if analysis.cohort.tariff.is_timed else ""


def _against(analysis: Analysis) -> str:
    theirs = analysis.metrics(analysis.comparator)
    figures = f"{_cost(analysis, theirs)}{_time(analysis, theirs)}"
    if analysis.comparator.among is not None:
        ours = _cost(analysis, analysis.compared)
        return f". Where today's decision is recorded, it costs {ours}, against {figures} for current practice"
    return "" if _is_the_comparator(analysis) else f", against {figures} for {comparator_name(analysis)}"


def _is_the_comparator(analysis: Analysis) -> bool:
    theirs = analysis.comparator.protocol
    untested = theirs is not None and not theirs.tests and not analysis.protocol.tests
    return untested and theirs is not None and theirs.start == analysis.protocol.start


def key_figures(analysis: Analysis) -> Grid:
    """The table of the protocol's main figures, the comparator's and their differences."""
    ours, theirs = analysis.compared, analysis.metrics(analysis.comparator)
    difference, money = analysis.reviewed.differences[analysis.comparator.name], Money.of(analysis)

    def row(
        name: str, of: Callable[[Metrics], float], change: Estimate | None, write: Callable[[float], str]
    ) -> list[tuple[str, ...]]:
        """None where it is nothing on both sides, or the file is too old to hold it."""
        if change is None or not (of(ours) or of(theirs)):
            return []
        return [(name, write(of(ours)), write(of(theirs)), signed(change, write))]

    def per_thousand(name: str, of: Callable[[Totals], float], change: Estimate | None) -> list[tuple[str, ...]]:
        change = change and words.scaled(change, 1000)
        return row(f"{name} per 1,000", lambda f: of(f.among(1000)), change, words.amount)

    def mistakes(f: Metrics) -> float:
        return f.harm.value - f.among(1).referral_cost

    referrals = row("   referrals", lambda f: f.among(1).referral_cost, difference.referral_cost, money)
    harm = "   mistakes" if referrals else "   harm"
    slowest = ("   90th centile", words.amount(ours.minutes_90), words.amount(theirs.minutes_90), "")
    rows = (
        *row(money.axis("Cost per patient"), lambda f: f.cost.value, difference.cost, money),
        *row("   money on tests", lambda f: f.test_cost.value, difference.test_cost, money),
        *row("   waiting", lambda f: f.waiting.value, difference.waiting, money),
        *referrals,
        *row(harm, mistakes, difference.mistakes if referrals else difference.harm, money),
        *row("Tests per patient", lambda f: f.tests, difference.tests, words.amount),
        *row("Minutes to a decision", lambda f: f.minutes.value, difference.minutes, words.amount),
        *[slowest] * analysis.cohort.tariff.is_timed,
        *per_thousand("Missed cases", lambda t: t.missed, difference.missed),
        *per_thousand("False alarms", lambda t: t.false_alarms, difference.false_alarms),
        *per_thousand("Referrals", lambda t: t.referrals, difference.referred),
    )
    headings = (
        label(""),
        Heading("This protocol"),
        Heading(comparator_name(analysis).capitalize()),
        Heading(
            "Difference (95% interval)", "This protocol less the other, on the same patients; below zero is better."
        ),
    )
    title = f"Against {comparator_name(analysis)} ({footing(analysis)})"
    if analysis.comparator.among is not None:
        title += f", in the {counted(theirs.patients, 'patient')} with a recorded decision"
    return Grid(title, headings, rows, safety_line(analysis.recommended.metrics), marked=0)


def safety_line(metrics: Metrics) -> str:
    """The shares that sum up the count table."""
    if not metrics.differential.is_two_sided:
        return _errors_line(metrics)
    sensitivity, specificity = map(words.with_interval, (metrics.sensitivity, metrics.specificity))
    line = f"Sensitivity {sensitivity}, specificity {specificity}"
    if not (metrics.referred and metrics.referred.value):
        return f"{line}; nobody is referred."
    return (
        f"{line}, with {words.value_of(metrics.referred)} referred: {words.value_of(metrics.positives_ruled_in)} of "
        f"positives are ruled in, and {words.value_of(metrics.negatives_ruled_out)} of negatives ruled out."
    )


def _errors_line(metrics: Metrics) -> str:
    referred = metrics.referred and metrics.referred.value
    sentences = [f"It refers {percent(referred)} of the patients." if referred else "Nobody is referred."]
    if normal := metrics.differential.guarded:
        specificity = words.with_interval(metrics.specificity)
        sentences.append(f"With {counted(metrics.false_alarms, 'false alarm')}, specificity is {specificity}.")
    if metrics.npv:
        sentences.append(f"The verdict “{normal}” is right for {words.with_interval(metrics.npv)} of those who get it.")
    return " ".join(sentences)


def _terms(analysis: Analysis) -> str:
    """Page one is read without the methods, so it says what its figures rest on."""
    costs, money, wait = analysis.study.verdict_costs, Money.of(analysis), analysis.cohort.tariff.waiting_cost
    if all(float(amount).is_integer() for amount in (*costs.matrix.flat, wait)):
        money = replace(money, decimals=0)
    harms = _harms_of_sides(costs, money) if isinstance(costs, Costs) else _harms_of_matrix(costs, money)
    waiting = f" and waiting at {money.named(wait)} an hour," if wait else ""
    return f"Cost is money on tests{waiting} plus harm, valued at {listed(harms)}."


def _harms_of_sides(costs: Costs, money: Money) -> list[str]:
    harms = [
        f"{money.named(costs.false_negative)} for a missed case",
        f"{money.named(costs.false_positive)} for a false alarm",
    ]
    if costs.defer_positive is not None and costs.defer_negative is not None:
        harms.append(f"{money.named(costs.defer_positive)} for referring a positive patient")
        harms.append(f"{money.named(costs.defer_negative)} for referring a negative one")
    return harms + [
        f"{money.named(getattr(costs, name))} for {COST_NAMES[name]}"
        for name in ("true_positive", "true_negative")
        if getattr(costs, name)
    ]


def _harms_of_matrix(costs: VerdictCosts, money: Money) -> list[str]:
    """The range of each kind of cell. The methods have the whole matrix."""
    matrix, differential = costs.matrix, costs.differential
    kinds = {
        "a missed case": matrix[differential.misses],
        "a false alarm": matrix[differential.false_alarms],
        "a referral": matrix[REFER] * costs.prices_referral,
        "any other verdict": np.delete(matrix, REFER, axis=0)[np.delete(differential.opens, REFER, axis=0)],
    }
    return [
        f"{' to '.join(dict.fromkeys(map(money.named, (cells.min(), cells.max()))))} for {kind}"
        for kind, cells in kinds.items()
        if cells.any()
    ]


def _footing(analysis: Analysis) -> list[str]:
    if not analysis.held_out:
        return []
    if analysis.recommended.is_corrected:
        return list(correction_texts(analysis))
    if analysis.recommended.as_printed:
        return [
            "“Held out” figures are this protocol's own, with the further errors that the method made on patients "
            "who were kept out of its learning."
        ]
    return [
        "“Held out” figures are of like protocols, on patients who were kept out of their learning. They differ from "
        "the counts on the drawing, which are of the patients whom this one was learned from."
    ]


def caveats(analysis: Analysis) -> Bullets:
    """What to keep in mind about the figures, less what is among the reasons for the advice."""
    warnings = [notice for notice in analysis.all_notices if notice.severity == "warning"]
    items = ["This is an analysis of past patients. It needs local validation before clinical use."]
    items += (summary(notice) for notice in warnings if notice.code in FOUNDATIONS)
    items += (_terms(analysis), *_footing(analysis))
    if analysis.cohort.prevalence:
        items.append("The stated prevalence changes how common the disease is. It does not correct the case mix.")
    used = set(analysis.cohort.tariff.orders(analysis.protocol.tests))
    main = [
        notice
        for notice in warnings
        if notice.code in MAIN_WARNINGS or (notice.column in used and notice.code != "leak")
    ]
    items += map(summary, main[:MOST_WARNINGS])
    if note := analysis.study.review.style.data_note:
        items.append(note)
    return Bullets("Keep in mind", tuple(dict.fromkeys(items)))
