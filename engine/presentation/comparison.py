"""The methods side by side, and the recommendation's figures in full."""

from dataclasses import astuple

from engine.model.analysis import Analysis, Result
from engine.model.metrics import Metrics
from engine.model.table import number_text
from engine.presentation import words
from engine.presentation.blocks import Block, Chart, Grid, Heading, Mark, Series
from engine.presentation.words import Money, footing, label, result_name, value_of
from engine.validation.floors import COUNTED_AMONG, FLOOR_NAMES, keeps_floors, recommended_floors


def ranked(analysis: Analysis) -> list[Result]:
    """Cheapest first, but those that break a floor after all that keep them."""
    floors = analysis.study.floors
    metrics = {result: analysis.metrics(result) for result in analysis.results.values()}
    return sorted(metrics, key=lambda result: (not keeps_floors(floors, metrics[result]), metrics[result].cost.value))


def _name(analysis: Analysis, result: Result) -> str:
    breaks = not keeps_floors(analysis.study.floors, analysis.metrics(result))
    return result_name(result) + (" (breaks a floor)" if breaks else "")


def costs_grid(analysis: Analysis) -> Grid:
    money, results = Money.of(analysis), ranked(analysis)
    rows, waits = [], bool(analysis.cohort.tariff.waiting_cost)
    for result in results:
        metrics, difference = analysis.metrics(result), analysis.reviewed.differences.get(result.name)
        extra = words.with_interval(words.scaled(difference.cost, -1), money) if difference else "recommended"
        parts = (value_of(part, money) for part in (metrics.test_cost, *[metrics.waiting] * waits, metrics.harm))
        rows.append((_name(analysis, result), words.with_interval(metrics.cost, money), *parts, extra))
    headings = (
        label("Method"),
        words.COST,
        words.MONEY,
        *[words.WAITING] * waits,
        words.HARM,
        Heading(
            "Extra cost",
            "This method less the recommendation, on the same patients; an interval across 0 settles nothing.",
        ),
    )
    note = "“Best” chooses its method from the training patients alone, so it need not top this table."
    title = f"{money.axis('Cost per patient')}, {footing(analysis)}, with 95% intervals"
    return Grid(
        title, headings, tuple(rows), note if "best" in analysis.results else "", results.index(analysis.recommended)
    )


def costs_chart(analysis: Analysis) -> Chart:
    money, results = Money.of(analysis), ranked(analysis)
    series = []
    for name, chosen in (("Recommended", True), ("Others", False)):
        rows = [row for row, result in enumerate(results) if (result is analysis.recommended) == chosen]
        costs = [analysis.metrics(results[row]).cost for row in rows]
        value, low, high = zip(*map(astuple, costs), strict=True)
        hints = tuple(
            f"{result_name(results[r])}: {words.with_interval(c, money)}" for r, c in zip(rows, costs, strict=True)
        )
        series.append(Series(name, value, tuple(rows), "span", "main" if chosen else "muted", low, high, hints))
    title = f"Cost per patient with its 95% interval, {footing(analysis)}"
    return Chart(title, money.axis("Cost per patient"), "", tuple(series), y_names=tuple(map(result_name, results)))


def accuracy_grid(analysis: Analysis) -> Grid:
    results = ranked(analysis)
    headings = (words.SENSITIVITY, words.SPECIFICITY, words.REFERRED, words.POSITIVES_IN, words.NEGATIVES_OUT)
    rows = []
    for result in results:
        f = analysis.metrics(result)
        shares = (f.sensitivity, f.specificity, f.referred, f.positives_ruled_in, f.negatives_ruled_out)
        rows.append((result_name(result), words.amount(f.tests), *map(value_of, shares)))
    title = f"Tests and accuracy, {footing(analysis)}"
    return Grid(
        title, (label("Method"), words.TESTS, *headings), tuple(rows), marked=results.index(analysis.recommended)
    )


def shares_grid(metrics: Metrics, title: str) -> Grid:
    shares = {
        words.SENSITIVITY: metrics.sensitivity,
        words.SPECIFICITY: metrics.specificity,
        words.REFERRED: metrics.referred,
        words.POSITIVES_IN: metrics.positives_ruled_in,
        words.NEGATIVES_OUT: metrics.negatives_ruled_out,
        words.NPV: metrics.npv,
        words.PPV: metrics.ppv,
    }
    rows = tuple((h.label, value_of(share), words.interval(share), h.explanation) for h, share in shares.items())
    return Grid(title, (label("Measure"), Heading("Value"), words.INTERVAL, label("What it means")), rows)


def floors_grid(analysis: Analysis) -> tuple[Block, ...]:
    rows = []
    for check in recommended_floors(analysis):
        write = words.percent if check.floor in COUNTED_AMONG else Money.of(analysis)
        typed = f"{number_text(100 * check.limit)}%" if check.floor in COUNTED_AMONG else write(check.limit)
        limit = f"{'at least' if check.floor.startswith('min') else 'at most'} {typed}"
        status = "kept, and proven" if check.shown else "kept, but not proven" if check.kept else "broken"
        needed = f"{check.needed:,}" if check.needed else words.NO_VALUE
        name = FLOOR_NAMES[check.floor]
        rows.append(
            (
                name[0].upper() + name[1:],
                limit,
                words.with_interval(check.found, write),
                status,
                f"{check.cases:,}",
                needed,
            )
        )
    headings = (
        label("Floor"),
        label("Limit"),
        Heading("Found (95% interval)"),
        Heading("Status", "A floor is proven when its whole held-out 95% interval keeps it.", numeric=False),
        Heading("Cases", "The patients among whom the share is counted."),
        Heading("Needed", "The fewest cases that could prove the floor, if none of them went wrong."),
    )
    return (Grid(f"Safety floors, {footing(analysis)}", headings, tuple(rows)),) if rows else ()


def year_grid(analysis: Analysis) -> tuple[Block, ...]:
    if not (patients := analysis.study.review.patients_per_year):
        return ()
    year, money = analysis.year, Money.of(analysis)
    ours, theirs = (year.metrics[r.name].among(patients) for r in (analysis.recommended, analysis.comparator))
    change = year.difference
    measures = (
        ("Tests", ours.tests, theirs.tests, change.tests),
        ("Missed cases", ours.missed, theirs.missed, change.missed),
        ("False alarms", ours.false_alarms, theirs.false_alarms, change.false_alarms),
        ("Referrals", ours.referrals, theirs.referrals, change.referred),
        (money.axis("Money on tests"), ours.money, theirs.money, change.test_cost),
        (money.axis("Cost of referrals"), ours.referral_cost, theirs.referral_cost, change.referral_cost),
        (money.axis("Cost of waiting"), ours.waiting, theirs.waiting, change.waiting),
        (money.axis("Whole cost, with harm"), ours.cost, theirs.cost, change.cost),
    )
    rows = tuple(
        (name, words.amount(own), words.amount(other), words.with_interval(words.scaled(by, patients), words.amount))
        for name, own, other, by in measures
        if by and (own or other or name == "Missed cases")
    )
    prevalence = year.metrics[analysis.recommended.name].prevalence
    at = f" at a prevalence of {words.percent(prevalence)}" if prevalence else ""
    headings = (
        label(""),
        Heading("This protocol"),
        Heading(result_name(analysis.comparator)),
        Heading("Difference (95% interval)"),
    )
    return (Grid(f"A year of {words.counted(patients, 'patient')}{at}, {footing(analysis)}", headings, rows),)


def threshold_chart(analysis: Analysis) -> tuple[Block, ...]:
    if not analysis.threshold_curve:
        return ()
    money, best = Money.of(analysis), analysis.costs.threshold
    thresholds, costs = zip(*analysis.threshold_curve, strict=True)
    hints = tuple(f"Threshold {words.percent(t)}: {money.named(cost)}" for t, cost in analysis.threshold_curve)
    marks = (Mark(best, f"p* = {best:.3g}"), Mark(0.5, "0.5")) if best != 0.5 else (Mark(best, "p* = 0.5"),)
    note = "A depth-5 tree rules in from this risk. The costs call for p*; a tool that ignores them uses 0.5."
    note += " These are the folds' trees, so the cost at p* may differ a little from the printed tree's."
    series = (Series("Held-out cost", thresholds, costs, hints=hints),)
    return (
        Chart(
            "Threshold moving: cost against threshold, held out",
            "Risk threshold",
            money.axis("Cost per patient"),
            series,
            marks,
            note,
        ),
    )
