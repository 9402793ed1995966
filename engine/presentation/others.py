"""The recommendation on other patients: another prevalence, subgroups, later patients, a second file."""

from collections.abc import Sequence
from typing import TypeGuard

from engine.model.analysis import Analysis, GroupMetrics
from engine.model.cohort import FEWEST_SHOWN
from engine.presentation import words
from engine.presentation.blocks import Block, Grid, Heading, Text
from engine.presentation.conditions import name_of
from engine.presentation.notices import summary
from engine.presentation.times import TIME, time_cell, time_heading, time_text
from engine.presentation.words import Money, comparator_name, footing, label, value_of, with_interval


def groups_grid(title: str, groups: Sequence[GroupMetrics], money: Money, note: str = "") -> Grid:
    timed = any(group.metrics.minutes.value for group in groups)
    compared = any(group.comparator for group in groups)
    rows = tuple(
        (
            group.label,
            f"{group.metrics.patients:,} ({group.metrics.positives:,})",
            with_interval(group.metrics.cost, money),
            *[time_text(group.metrics)] * timed,
            with_interval(group.metrics.sensitivity),
            with_interval(group.metrics.specificity),
            value_of(group.metrics.referred),
            *[value_of(group.comparator.cost, money) if group.comparator else ""] * compared,
        )
        for group in groups
    )
    headings = [
        label(""),
        Heading("Patients (positive)"),
        words.COST,
        *[TIME] * timed,
        words.SENSITIVITY,
        words.SPECIFICITY,
        words.REFERRED,
    ]
    if compared:
        headings.append(Heading("Other cost", "The cost per patient of what this protocol is compared with."))
    return Grid(title, tuple(headings), rows, note)


def can_be_shown(group: GroupMetrics | None) -> TypeGuard[GroupMetrics]:
    """A second file, a later period or an older project's subgroup may be so small as to show single patients."""
    return group is not None and group.metrics.patients >= FEWEST_SHOWN


def other_patients_blocks(analysis: Analysis) -> tuple[Block, ...]:
    reviewed, money = analysis.reviewed, Money.of(analysis)
    own = GroupMetrics(f"This study, {footing(analysis)}", analysis.recommended.metrics)
    blocks: list[Block] = []
    if reviewed.unweighted:
        note = "Without weights the figures describe only those who were verified, who are not like the rest."
        both = (
            GroupMetrics("Weighted, for all", own.metrics),
            GroupMetrics("Verified patients only", reviewed.unweighted),
        )
        blocks.append(groups_grid(f"With and without weights for verification, {footing(analysis)}", both, money, note))
    if (
        can_be_shown(reviewed.recorded)
        and not 0 < own.metrics.patients - reviewed.recorded.metrics.patients < FEWEST_SHOWN
    ):
        note = "Those who had every test are seldom like the rest, so a gap need not mean that the estimates are wrong."
        both = (GroupMetrics("All, with estimates", own.metrics), reviewed.recorded)
        blocks.append(groups_grid(f"With and without estimated results, {footing(analysis)}", both, money, note))
    if can_be_shown(reviewed.external):
        note = "The protocol as printed, unchanged, on patients whom it has never seen."
        blocks.append(groups_grid("On a second file", (own, reviewed.external), money, note))
        blocks += [Text(summary(n), "warning") for n in reviewed.notices if n.code.endswith("_elsewhere")]
    if can_be_shown(analysis.later):
        note = "Refitted on about the earliest 70% of the patients, and scored on the rest, less any without a date."
        blocks.append(groups_grid("On later patients", (own, analysis.later), money, note))
    if subgroups := list(filter(can_be_shown, reviewed.subgroups)):
        title = f"By {name_of(analysis.study.review.subgroup, analysis.cohort.columns)}, {footing(analysis)}"
        note = f"One protocol for all, not refitted. “Other cost” is that of {comparator_name(analysis)}."
        blocks.append(groups_grid(title, subgroups, money, note))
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
