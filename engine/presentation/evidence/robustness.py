"""Would the answer hold? The recommendation on other patients, and at other costs."""

from collections.abc import Sequence
from typing import TypeGuard

from engine.model.analysis import Analysis, GroupMetrics, ScenarioResult
from engine.model.cohort import FEWEST_SHOWN
from engine.model.protocol import Protocol
from engine.model.sweeps import WhatIf
from engine.presentation import words
from engine.presentation.answer.missed import POOLED_NOTE, by_illness, shown_by_illness
from engine.presentation.blocks import Block, Chart, Grid, Heading, Mark, Series, Text
from engine.presentation.notices import summary
from engine.presentation.protocol.conditions import by_name, name_of, names_of
from engine.presentation.protocol.wording import tests_text
from engine.presentation.words import (
    TIME,
    Money,
    comparator_name,
    footing,
    label,
    time_cell,
    time_heading,
    time_text,
    value_of,
    with_interval,
)
from engine.validation.usefulness import dearest_miss, missed_cost_range, swings

# The recommendation on other patients: another prevalence, subgroups, later patients, a second file.


def groups_grid(title: str, groups: Sequence[GroupMetrics], money: Money, note: str = "") -> Grid:
    """A row of figures for each group. With several illnesses, the missed cases stand in for one sensitivity."""
    differential, figures = groups[0].metrics.differential, [group.metrics for group in groups]
    columns = {label(""): [group.label for group in groups]}
    if differential.has_normal:
        heading = Heading("Patients (positive)" if differential.is_two_sided else "Patients (ill)")
        columns[heading] = [f"{each.patients:,} ({each.positives:,})" for each in figures]
    else:
        columns[Heading("Patients")] = [f"{each.patients:,}" for each in figures]
    columns[words.COST] = [with_interval(each.cost, money) for each in figures]
    if any(each.minutes.value for each in figures):
        columns[TIME] = list(map(time_text, figures))
    if len(differential.illnesses) > 1:
        columns[words.MISSED] = [f"{each.missed:,}" for each in figures]
    else:
        columns[words.SENSITIVITY] = [with_interval(each.sensitivity) for each in figures]
    if differential.has_normal:
        columns[words.SPECIFICITY] = [with_interval(each.specificity) for each in figures]
    columns[words.REFERRED] = [value_of(each.referred) for each in figures]
    if any(group.comparator for group in groups):
        heading = Heading("Other cost", "The cost per patient of what this protocol is compared with.")
        columns[heading] = [value_of(group.comparator.cost, money) if group.comparator else "" for group in groups]
    headings = tuple(words.worded(heading, differential) for heading in columns)
    return Grid(title, headings, tuple(zip(*columns.values(), strict=True)), note)


def _sensitivities(analysis: Analysis, title: str, groups: Sequence[GroupMetrics]) -> tuple[Grid, ...]:
    """Each illness's in these groups, beside the study's. It takes two illnesses that may be shown apart."""
    shown, pooled = shown_by_illness(analysis, groups)
    everyone = by_illness(analysis.recommended.metrics, pooled)
    if len(everyone) < 2:
        return ()
    columns = [everyone, *(by_illness(group.metrics, pooled) for group in shown)]
    rows = tuple(
        (row[0].name, *(with_interval(each.sensitivity) for each in row)) for row in zip(*columns, strict=True)
    )
    headings = (label("Diagnosis"), Heading("This study"), *(Heading(group.label) for group in shown))
    notes = (POOLED_NOTE * bool(pooled), "Groups with too few cases are left out." * (len(shown) < len(groups)))
    return (Grid(f"{title}: sensitivity, with its 95% interval", headings, rows, " ".join(filter(None, notes))),)


def can_be_shown(group: GroupMetrics | None) -> TypeGuard[GroupMetrics]:
    """Whether there is such a group, and it is large enough for a shared file.

    A second file, a later period or an older project's subgroup may be so small as to show single patients.
    """
    return group is not None and group.metrics.patients >= FEWEST_SHOWN


def other_patients_blocks(analysis: Analysis) -> tuple[Block, ...]:
    """The figures without weights, by subgroup, on later patients and on a second file, as far as there are any."""
    reviewed, money = analysis.reviewed, Money.of(analysis)
    this_study = GroupMetrics(f"This study, {footing(analysis)}", analysis.recommended.metrics)
    blocks: list[Block] = []
    if reviewed.unweighted:
        note = "Without weights the figures describe only those who were verified, who are not like the rest."
        both = (
            GroupMetrics("Weighted, for all", this_study.metrics),
            GroupMetrics("Verified patients only", reviewed.unweighted),
        )
        blocks.append(groups_grid(f"With and without weights for verification, {footing(analysis)}", both, money, note))
    if (
        can_be_shown(reviewed.recorded)
        and not 0 < this_study.metrics.patients - reviewed.recorded.metrics.patients < FEWEST_SHOWN
    ):
        note = "Those who had every test are seldom like the rest, so a gap need not mean that the estimates are wrong."
        both = (GroupMetrics("All, with estimates", this_study.metrics), reviewed.recorded)
        blocks.append(groups_grid(f"With and without estimated results, {footing(analysis)}", both, money, note))
    if can_be_shown(reviewed.external):
        note = "The protocol as printed, unchanged, on patients whom it has never seen."
        blocks.append(groups_grid("On a second file", (this_study, reviewed.external), money, note))
        blocks += _sensitivities(analysis, "On a second file", [reviewed.external])
        blocks += [Text(summary(n), "warning") for n in reviewed.notices if n.code.endswith("_elsewhere")]
    if can_be_shown(analysis.later):
        note = "Refitted on about the earliest 70% of the patients, and scored on the rest, less any without a date."
        blocks.append(groups_grid("On later patients", (this_study, analysis.later), money, note))
        blocks += _sensitivities(analysis, "On later patients", [analysis.later])
    if subgroups := list(filter(can_be_shown, reviewed.subgroups)):
        title = f"By {name_of(analysis.study.review.subgroup, analysis.cohort.columns)}, {footing(analysis)}"
        note = f"One protocol for all, not refitted. “Other cost” is that of {comparator_name(analysis)}."
        blocks.append(groups_grid(title, subgroups, money, note))
        blocks += _sensitivities(analysis, title, subgroups)
    if (prevalence := analysis.study.review.prevalence) and not analysis.cohort.prevalence:
        blocks += _reweighted(analysis, prevalence, money)
    return tuple(blocks)


def _reweighted(analysis: Analysis, prevalence: float, money: Money) -> list[Block]:
    """For results of formats 1 and 2, in which a prevalence changed only this table."""
    observed = words.percent(analysis.recommended.metrics.positives / analysis.recommended.metrics.patients)
    named = [(f"This protocol at {observed}, as observed", analysis.recommended.metrics)]
    names = ("This protocol", words.result_name(analysis.comparator))
    named += [
        (f"{n} at {words.percent(prevalence)}", g.metrics)
        for n, g in zip(names, analysis.reviewed.reweighted, strict=True)
    ]
    rows = tuple(
        (
            name,
            with_interval(f.cost, money),
            *time_cell(analysis, f),
            money(f.test_cost.value),
            *map(value_of, (f.npv, f.ppv, f.referred)),
        )
        for name, f in named
    )
    headings = (label(""), words.COST, *time_heading(analysis), words.MONEY, words.NPV, words.PPV, words.REFERRED)
    warning = (
        "Reweighting changes only how common the disease is. It does not correct the case mix: "
        "where cases are milder, or other illnesses differ, the tests themselves perform differently."
    )
    title = f"At another prevalence, {footing(analysis)}"
    return [Grid(title, headings, rows, "Re-priced, not refitted.", marked=1), Text(warning, "warning")]


# What if the costs are wrong? Each block says whether it re-prices the protocol or refits it.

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
    differential, missed = analysis.differential, _missed_case(analysis)
    basis = "held out" if alternatives[0].held_out else "not held out"
    totals = [other.metrics.among(1000) for other in alternatives]
    rows = tuple(
        (
            money(other.false_negative),
            tests_text(other.protocol, other.protocol.tests, 6) or _untested(other.protocol),
            money(other.metrics.test_cost.value),
            words.amount(total.missed),
            *[words.amount(total.false_alarms)] * differential.has_normal,
            money(other.metrics.cost.value),
            *time_cell(analysis, other.metrics),
        )
        for other, total in zip(alternatives, totals, strict=True)
    )
    as_given = [other.false_negative for other in alternatives].index(dearest_miss(analysis.study.verdict_costs)[0])
    hints = tuple(
        f"Missed case at {row[0]}: money {row[2]}, {row[3]} missed per 1,000. Tests: {row[1]}" for row in rows
    )
    x, y = tuple(other.metrics.test_cost.value for other in alternatives), tuple(total.missed for total in totals)
    series = (
        Series("Refitted protocols", x, y, "points", "second", hints=hints),
        Series("At your costs", (x[as_given],), (y[as_given],), "points", "main", hints=(hints[as_given],)),
    )
    headings = (
        Heading("Missed case costs", f"The cost of {missed} for which this protocol was learned."),
        label("Tests"),
        words.MONEY,
        Heading("Missed per 1,000", words.worded(words.MISSED, differential).explanation),
        *[Heading("False alarms per 1,000", words.worded(words.FALSE_ALARMS, differential).explanation)]
        * differential.has_normal,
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
            marked=as_given,
            selects="alternative",
        ),
    )


def _untested(protocol: Protocol) -> str:
    if protocol.differential.is_two_sided:
        return f"none: {protocol.start} everyone"
    return f"none: “{protocol.start}” for everyone"


def _missed_case(analysis: Analysis) -> str:
    """The cost by which a sweep is named. It moves all the misses of a matrix in proportion."""
    return "the dearest miss" if analysis.differential.misses.sum() > 1 else "a missed case"


def _range(analysis: Analysis, found: WhatIf) -> Text:
    money, as_given = Money.of(analysis), dearest_miss(analysis.study.verdict_costs)[0]
    basis = "Re-priced on all past patients, not held out."
    if not (bounds := missed_cost_range(analysis)):
        return Text(
            f"At no cost of {_missed_case(analysis)} is this protocol within 2% of the cheapest one explored. {basis}"
        )
    low, high = bounds
    lowest, highest = found.alternatives[0].false_negative, found.alternatives[-1].false_negative
    return Text(
        f"This protocol stays within 2% of the cheapest one explored while {_missed_case(analysis)} costs from "
        f"{money.named(low)}{' (the lowest tried)' if low == lowest else ''} to "
        f"{money.named(high)}{' (the highest tried)' if high == highest else ''}; "
        f"yours, {money.named(as_given)}, is {'inside' if low <= as_given <= high else 'outside'} that range. {basis}"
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
    money, learned = Money.of(analysis), analysis.results[analysis.study.method]
    assert learned.protocol is not None
    chosen = analysis.layering.chosen if analysis.layering else None
    studied = ScenarioResult("This study", analysis.costs, chosen, learned.protocol.tests, learned.metrics)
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
    return (
        Grid(f"Cost scenarios, {'held out' if learned.held_out else 'not held out'}", headings, rows, note, marked=0),
    )
