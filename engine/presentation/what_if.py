"""What if the costs are wrong? Each block says whether it re-prices the protocol or refits it."""

from engine.model.analysis import Analysis, ScenarioResult
from engine.model.sweeps import WhatIf
from engine.presentation import words
from engine.presentation.blocks import Block, Chart, Grid, Heading, Mark, Series, Text
from engine.presentation.conditions import by_name, name_of, names_of
from engine.presentation.rounds import tests_text
from engine.presentation.times import time_cell, time_heading
from engine.presentation.words import Money, comparator_name, footing, label
from engine.validation.usefulness import missed_cost_range, swings

MOST_SWINGS = 10
MOST_TESTS = 20


def what_if_blocks(analysis: Analysis, with_others: bool = True) -> tuple[Block, ...]:
    """How the protocol fares at other costs and, `with_others`, the protocols that exploring has found."""
    blocks = (*_tornado(analysis), *_scenarios(analysis))
    if not (found := analysis.what_if):
        return blocks
    others = _frontier(analysis, found) if with_others else ()
    return (*others, _range(analysis, found), *blocks, _stability(analysis, found))


def _tornado(analysis: Analysis) -> tuple[Block, ...]:
    if not (found := swings(analysis)[:MOST_SWINGS]):
        return (Text(f"The protocol does the same as {comparator_name(analysis)}, so no price moves its saving."),)
    money = Money.of(analysis)
    saving = -analysis.reviewed.differences[analysis.comparator.name].cost.value
    series = Series(
        "From half to one and a half times",
        x=(saving,) * len(found),
        y=tuple(range(len(found))),
        form="span",
        low=tuple(min(swing.lowered, swing.raised) for swing in found),
        high=tuple(max(swing.lowered, swing.raised) for swing in found),
        hints=tuple(
            f"{s.name}: saves {money(s.lowered)} at half, {money(s.raised)} at one and a half times" for s in found
        ),
    )
    return (
        Chart(
            f"Saving against {comparator_name(analysis)} as each cost or price moves by half, {footing(analysis)}",
            money.axis("Saving per patient"),
            "",
            (series,),
            (Mark(0, "no saving"),) if min(series.low) < 0 else (),
            "Re-priced, not refitted: every patient keeps the same path and verdict.",
            y_names=tuple(swing.name for swing in found),
        ),
    )


def _frontier(analysis: Analysis, found: WhatIf) -> tuple[Block, ...]:
    money, alternatives = Money.of(analysis), found.alternatives
    basis = "held out" if alternatives[0].held_out else "not held out"
    totals = [other.metrics.among(1000) for other in alternatives]
    rows = tuple(
        (
            money(other.false_negative),
            tests_text(other.protocol, other.protocol.tests, 6) or f"none: {other.protocol.start} everyone",
            money(other.metrics.test_cost.value),
            words.amount(total.missed),
            words.amount(total.false_alarms),
            money(other.metrics.cost.value),
            *time_cell(analysis, other.metrics),
        )
        for other, total in zip(alternatives, totals, strict=True)
    )
    own = [other.false_negative for other in alternatives].index(analysis.costs.false_negative)
    hints = tuple(
        f"Missed case at {row[0]}: money {row[2]}, {row[3]} missed per 1,000. Tests: {row[1]}" for row in rows
    )
    x, y = tuple(other.metrics.test_cost.value for other in alternatives), tuple(total.missed for total in totals)
    series = (
        Series("Refitted protocols", x, y, "points", "second", hints=hints),
        Series("At your costs", (x[own],), (y[own],), "points", "main", hints=(hints[own],)),
    )
    headings = (
        Heading("Missed case costs", "The cost of a missed case for which this protocol was learned."),
        label("Tests"),
        words.MONEY,
        Heading("Missed per 1,000", words.MISSED.explanation),
        Heading("False alarms per 1,000", words.FALSE_ALARMS.explanation),
        words.COST,
        *time_heading(analysis),
    )
    note = "Refitted: each is a new protocol, learned as if a missed case cost from an eighth to eight times as much."
    title = f"Money against missed cases, {basis}"
    return (
        Chart(
            title, money.axis("Money per patient"), "Missed cases per 1,000", series, note=note, selects="alternative"
        ),
        Grid(
            f"The protocols of that plot, priced at your own costs, {basis}",
            headings,
            rows,
            marked=own,
            selects="alternative",
        ),
    )


def _range(analysis: Analysis, found: WhatIf) -> Text:
    money, own = Money.of(analysis), analysis.costs.false_negative
    basis = "Re-priced on all past patients, not held out."
    if not (bounds := missed_cost_range(analysis)):
        return Text(f"At no cost of a missed case is this protocol within 2% of the cheapest one explored. {basis}")
    low, high = bounds
    lowest, highest = found.alternatives[0].false_negative, found.alternatives[-1].false_negative
    return Text(
        "This protocol stays within 2% of the cheapest one explored while a missed case costs from "
        f"{money.named(low)}{' (the lowest tried)' if low == lowest else ''} to "
        f"{money.named(high)}{' (the highest tried)' if high == highest else ''}; "
        f"yours, {money.named(own)}, is {'inside' if low <= own <= high else 'outside'} that range. {basis}"
    )


def _stability(analysis: Analysis, found: WhatIf) -> Grid:
    used, measures = analysis.protocol.tests, by_name(analysis.cohort.tests)
    rows = tuple(
        (name_of(test, measures), f"{count} of {found.resamples}", "yes" if test in used else "no")
        for rank, (test, count) in enumerate(found.chosen)
        if rank < MOST_TESTS or test in used
    )
    headings = (
        label("Test"),
        Heading("Chosen in", "How many resamples gave a protocol that uses this test."),
        label("In this protocol"),
    )
    note = "Refitted on random subsets of 63% of the patients. A test that is seldom chosen has near substitutes."
    return Grid("How often each test is chosen", headings, rows, note)


def _scenarios(analysis: Analysis) -> tuple[Block, ...]:
    if not analysis.scenarios:
        return ()
    money, own = Money.of(analysis), analysis.results[analysis.study.method]
    assert own.protocol is not None
    chosen = analysis.layering.chosen if analysis.layering else None
    studied = ScenarioResult("This study", analysis.costs, chosen, own.protocol.tests, own.metrics)
    rows = tuple(
        (
            s.name,
            f"{s.costs.false_negative:,.12g} / {s.costs.false_positive:,.12g}",
            str(s.chosen_layer or words.NO_VALUE),
            words.listed(names_of(s.tests, by_name(analysis.cohort.tests)), most=6) or "none",
            words.with_interval(s.metrics.cost, money),
            *time_cell(analysis, s.metrics),
            *map(words.value_of, (s.metrics.sensitivity, s.metrics.specificity, s.metrics.referred)),
        )
        for s in (studied, *analysis.scenarios)
    )
    headings = (
        label("Scenario"),
        Heading("Missed case / false alarm"),
        Heading("Best layer", "The layer of least balance in the layer method."),
        label("Tests"),
        words.COST,
        *time_heading(analysis),
        words.SENSITIVITY,
        words.SPECIFICITY,
        words.REFERRED,
    )
    note = "Refitted: each scenario has its own protocol, priced at its own costs."
    return (Grid(f"Cost scenarios, {'held out' if own.held_out else 'not held out'}", headings, rows, note, marked=0),)
