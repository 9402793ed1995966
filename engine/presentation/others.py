"""The recommendation on other patients: another prevalence, subgroups, later patients, a second file."""

from collections.abc import Sequence

from engine.model.analysis import Analysis, GroupMetrics
from engine.presentation import words
from engine.presentation.blocks import Block, Grid, Heading, Text
from engine.presentation.notices import summary
from engine.presentation.words import Money, comparator_name, footing, label, value_of, with_interval


def groups_grid(title: str, groups: Sequence[GroupMetrics], money: Money, note: str = "") -> Grid:
    rows = tuple(
        (
            group.label,
            f"{group.metrics.patients:,} ({group.metrics.positives:,})",
            with_interval(group.metrics.cost, money),
            with_interval(group.metrics.sensitivity),
            with_interval(group.metrics.specificity),
            value_of(group.metrics.referred),
            *([value_of(group.comparator.cost, money)] if group.comparator else []),
        )
        for group in groups
    )
    headings = [
        label(""),
        Heading("Patients (positive)"),
        words.COST,
        words.SENSITIVITY,
        words.SPECIFICITY,
        words.REFERRED,
    ]
    if groups[0].comparator:
        headings.append(Heading("Other cost", "The cost per patient of what the recommendation is compared with."))
    return Grid(title, tuple(headings), rows, note)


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
    if reviewed.external:
        note = "The protocol as printed, unchanged, on patients whom it has never seen."
        blocks.append(groups_grid("On a second file", (own, reviewed.external), money, note))
        blocks += [Text(summary(n), "warning") for n in reviewed.notices if n.code.endswith("_elsewhere")]
    if analysis.later:
        note = "Refitted on about the earliest 70% of the patients, and scored on the rest, less any without a date."
        blocks.append(groups_grid("On later patients", (own, analysis.later), money, note))
    if reviewed.subgroups:
        title = f"By {analysis.study.review.subgroup}, {footing(analysis)}"
        note = f"One protocol for all, not refitted. “Other cost” is that of {comparator_name(analysis)}."
        blocks.append(groups_grid(title, reviewed.subgroups, money, note))
    if prevalence := analysis.study.review.prevalence:
        blocks += _reweighted(analysis, prevalence, money)
    return tuple(blocks)


def _reweighted(analysis: Analysis, prevalence: float, money: Money) -> list[Block]:
    observed = words.percent(analysis.recommended.metrics.positives / analysis.recommended.metrics.patients)
    named = [(f"This protocol at {observed}, as observed", analysis.recommended.metrics)]
    names = ("This protocol", words.result_name(analysis.comparator))
    named += [
        (f"{n} at {words.percent(prevalence)}", g.metrics)
        for n, g in zip(names, analysis.reviewed.reweighted, strict=True)
    ]
    rows = tuple(
        (name, with_interval(f.cost, money), money(f.test_cost.value), *map(value_of, (f.npv, f.ppv, f.referred)))
        for name, f in named
    )
    headings = (label(""), words.COST, words.MONEY, words.NPV, words.PPV, words.REFERRED)
    warning = (
        "Reweighting changes only how common the disease is. It does not correct the case mix: "
        "where cases are milder, or other illnesses differ, the tests themselves perform differently."
    )
    title = f"At another prevalence, {footing(analysis)}"
    return [Grid(title, headings, rows, "Re-priced, not refitted.", marked=1), Text(warning, "warning")]
