"""Missed cases: of which outcome they are, and how the list of them squares with the count."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine.model.analysis import Analysis, GroupMetrics
from engine.model.arrays import Flags
from engine.model.cohort import pool_rare, pool_small_groups
from engine.model.costs import REFER
from engine.model.metrics import Estimate, Metrics, Paths
from engine.presentation.blocks import Grid, Heading
from engine.presentation.words import SENSITIVITY_OF, counted, footing, label, listed, with_interval
from engine.validation.evaluator import share_among
from engine.validation.optimism import whole


def misses(analysis: Analysis, paths: Paths) -> Flags:
    """Which of the cohort's rows get a verdict on these paths that excludes their illness."""
    return analysis.differential.misses[paths.verdict, analysis.cohort.diagnosis]


def _count(analysis: Analysis, patients: Flags) -> int:
    weight = analysis.cohort.weight
    return round(patients.sum() if weight is None else weight[patients].sum())


def _by_value(analysis: Analysis) -> dict[tuple[str, ...], list[Flags]]:
    """The positive patients of each outcome; empty where only one value counts as positive.

    A rare outcome stands under one key with the next rarest.
    """
    if not (outcomes := analysis.reviewed.outcomes):
        return {}
    positive, person = analysis.cohort.positive, analysis.cohort.person
    values, codes = np.unique(outcomes.values[positive], return_inverse=True)
    shown = pool_small_groups(codes, None if person is None else person[positive])
    pools = (values[np.unique(codes[shown == code])] for code in np.unique(shown))
    return {tuple(map(outcomes.label, pool)): [outcomes.values == value for value in pool] for pool in pools}


def squaring_text(analysis: Analysis) -> str:
    """Why the count of missed cases is not just the number of patients that one can point to."""
    result = analysis.recommended
    count, printed = result.metrics.missed, _count(analysis, misses(analysis, result.paths))
    weighted = "" if analysis.cohort.weight is None else " Each patient counts as often as their weight says."
    said = f"The report's count of {counted(count, 'missed case')} is"
    if not result.as_printed:
        return f"{said} that of the validation's protocols; the printed one misses {printed:,} of its own patients."
    if count == printed:
        return f"{said} that of the printed protocol among its own patients.{weighted}"
    return (
        f"{said} the {printed:,} that the printed protocol misses among its own patients, corrected by "
        f"{count - printed:+,} for what validation says to expect among as many new ones.{weighted}"
    )


def fold_miss_text(unread: Sequence[str]) -> str:
    """Of a miss in validation, which read these tests that the printed protocol lacks."""
    lacking = f" It read {listed(unread, most=len(unread))}, which the printed one lacks." if unread else ""
    return f"This path is of a protocol that was learned without this patient, not of the printed one.{lacking}"


def _missed_by_value(analysis: Analysis, groups: Sequence[Flags]) -> list[int]:
    """The report's one count of missed cases, shared among groups that together hold every case.

    Each has the printed protocol's own misses. The further ones go where the folds' protocols missed more than that.
    """
    result = analysis.recommended
    printed, in_folds = (
        np.array([_count(analysis, misses(analysis, paths) & group) for group in groups], dtype=float)
        for paths in (analysis.paths(result), result.held_out_paths or result.paths)
    )
    further, room = result.metrics.missed - printed.sum(), [_count(analysis, group) for group in groups] - printed
    shares = printed if further < 0 else np.maximum(in_folds - printed, 0)
    if further > shares.sum():
        shares += (further - shares.sum()) * (room - shares) / (room - shares).sum()
    return [int(count) for count in whole(printed + further * shares / (shares.sum() or 1))]


def _missed_by_outcome(analysis: Analysis) -> dict[tuple[str, ...], list[tuple[Flags, int]]]:
    """As `_by_value`, each group with its part of the missed cases."""
    values = _by_value(analysis)
    counts = iter(
        _missed_by_value(analysis, [group for groups in values.values() for group in groups]) if values else ()
    )
    return {names: [(group, next(counts)) for group in groups] for names, groups in values.items()}


def values_missed_more(analysis: Analysis) -> list[str]:
    """The outcomes of which it misses more than the comparator, among the patients whom both decided."""
    if not analysis.differential.is_two_sided:
        sides = (analysis.compared, analysis.metrics(analysis.comparator))
        ours, today = (side.missed_by_diagnosis for side in sides)
        return [
            f"“{name}”" + f" ({ours[at]:,} against {today[at]:,})" * (at not in analysis.cohort.pooled)
            for at, name in enumerate(analysis.differential.diagnoses)
            if ours[at] > today[at]
        ]
    theirs, decided = misses(analysis, analysis.paths(analysis.comparator)), analysis.comparator.among
    left_out = misses(analysis, analysis.paths(analysis.recommended)) & (False if decided is None else ~decided)
    return [
        f"{'one of ' * (len(names) > 1)}{listed([f'“{name}”' for name in names])}"
        for names, groups in _missed_by_outcome(analysis).items()
        if any(ours - _count(analysis, left_out & group) > _count(analysis, theirs & group) for group, ours in groups)
    ]


def missed_grid(analysis: Analysis) -> tuple[Grid, ...]:
    """The headline's missed cases by diagnosis, or by outcome where several outcomes count as positive."""
    if not analysis.differential.is_two_sided:
        return (_illness_grid(analysis),)
    if len(values := _missed_by_outcome(analysis)) < 2:
        return ()
    practice, rows = analysis.results.get("current_practice"), {}
    for names, groups in values.items():
        cases = np.any([group for group, _ in groups], axis=0)
        today = [_count(analysis, misses(analysis, practice.paths) & cases)] if practice else []
        rows[listed(names, "or")] = [_count(analysis, cases), sum(missed for _, missed in groups), *today]
    cells = (*rows.items(), ("All cases", np.sum(list(rows.values()), axis=0).tolist()))
    headings = (label(analysis.study.outcome), Heading("Cases"), Heading("Missed"))
    return (
        Grid(
            f"Missed cases by outcome, {footing(analysis)}",
            (*headings, *[Heading("Missed by current practice")] * bool(practice)),
            tuple((name, *(f"{count:,}" for count in counts)) for name, counts in cells),
            marked=len(rows),
        ),
    )


# The figures of each illness of a cost matrix. Rare ones count as one, so that no few patients show.

POOLED_NOTE = "Diagnoses are joined where one has too few patients to show."


@dataclass(frozen=True)
class Illness:
    """One diagnosis, or several rare ones together, among some patients."""

    name: str
    members: tuple[int, ...]  # positions among the diagnoses
    patients: int
    missed: int
    sensitivity: Estimate | None  # None without patients


def by_illness(metrics: Metrics, pooled: tuple[int, ...]) -> list[Illness]:
    """The figures of each illness, in the matrix's order, and last those of the pooled ones."""
    differential, found = metrics.differential, []
    for members in filter(None, (*((at,) for at in differential.illnesses if at not in pooled), pooled)):
        patients, missed = (sum(each[at] for at in members) for each in (metrics.totals, metrics.missed_by_diagnosis))
        name = listed([differential.diagnoses[at] for at in members], "or")
        sensitivity = _sensitivity(metrics, members, 1 - missed / patients) if patients else None
        found.append(Illness(name, members, patients, missed, sensitivity))
    return found


def _sensitivity(metrics: Metrics, members: tuple[int, ...], value: float) -> Estimate | None:
    """Of several illnesses together, the interval is widened by as much as validation widened those of each."""
    if len(members) == 1:
        return metrics.sensitivities[members[0]] if metrics.sensitivities else metrics.sensitivity
    each = [(found, metrics.cases[at]) for at in members if (found := metrics.sensitivities[at])]
    plain = [(share_among(found.value, cases), cases) for found, cases in each]
    wide, narrow = (sum((found.high - found.low) * cases for found, cases in side) for side in (each, plain))
    return share_among(value, sum(cases for _, cases in each) / max(wide / narrow, 1) ** 2)


def shown_by_illness(analysis: Analysis, groups: Sequence[GroupMetrics]) -> tuple[list[GroupMetrics], tuple[int, ...]]:
    """Those of the groups whose figures by illness may be shared, and the illnesses to pool in them.

    The groups are the second file, or do not overlap within the study. The smallest are left out if that lets more
    figures be shown. What the rest leave of the study counts as a group too, as anyone can subtract.
    """
    cohort, totals = analysis.cohort, np.array(analysis.recommended.metrics.totals)
    by_size, choices = sorted(groups, key=lambda group: -group.metrics.positives), []
    for count in range(len(groups), 0, -1):
        shown = by_size[:count]
        rest = totals - sum(
            np.array(group.metrics.totals) for group in shown if group is not analysis.reviewed.external
        )
        cases = [*(group.metrics.cases for group in shown), np.ceil(rest * cohort.cases / totals).tolist()]
        pooled = pool_rare(cases, cohort.differential.illnesses, cohort.pooled)
        figures = count * (len(cohort.differential.illnesses) - max(len(pooled), 1))
        choices.append((figures, [group for group in groups if any(group is other for other in shown)], pooled))
    return max(choices, key=lambda choice: choice[0])[1:] if choices else ([], ())


def _illness_grid(analysis: Analysis) -> Grid:
    pooled, metrics = analysis.cohort.pooled, analysis.recommended.metrics
    illnesses = by_illness(metrics, pooled)
    columns = {
        label("Diagnosis"): [*(illness.name for illness in illnesses), "All cases"],
        Heading("Cases"): [*(f"{illness.patients:,}" for illness in illnesses), f"{metrics.positives:,}"],
        SENSITIVITY_OF: [*(with_interval(illness.sensitivity) for illness in illnesses), ""],
    }
    sides = {"Missed": metrics}
    if practice := analysis.results.get("current_practice"):
        if practice.among is not None:
            sides["Missed where today's decision is recorded"] = analysis.compared
        sides["Missed by current practice"] = analysis.metrics(practice)
    for name, side in sides.items():
        missed = (*(illness.missed for illness in by_illness(side, pooled)), side.missed)
        columns[Heading(name)] = [f"{count:,}" for count in missed]
    *rows, total = zip(*columns.values(), strict=True)
    note = f"A case is missed if the verdict excludes that diagnosis. {POOLED_NOTE * bool(pooled)}".strip()
    title = f"Missed cases by diagnosis, {footing(analysis)}"
    if len(rows) == 1:
        return Grid(title, tuple(columns), tuple(rows), note)
    return Grid(title, tuple(columns), (*rows, total), note, marked=len(rows))


def diagnosis_columns(analysis: Analysis) -> dict[str, tuple[int, ...]]:
    """The diagnoses that a table may tell apart, the normal one too: the positions of each, by its name."""
    differential, illnesses = analysis.differential, by_illness(analysis.recommended.metrics, analysis.cohort.pooled)
    normal = {differential.diagnoses[0]: (0,)} if differential.has_normal else {}
    return normal | {illness.name: illness.members for illness in illnesses}


def verdict_table(analysis: Analysis) -> dict[str, dict[str, int]]:
    """By verdict that anyone gets, the patients with each diagnosis. Pooled illnesses have their verdicts pooled."""
    metrics, differential, columns = analysis.recommended.metrics, analysis.differential, diagnosis_columns(analysis)
    rows = {name: differential.naming[list(members)].tolist() for name, members in columns.items()}
    rows |= {
        name: [at] for at, name in enumerate(differential.verdicts) if differential.opens[at].sum() > 1 and at != REFER
    }
    counts = np.array(metrics.counts)
    return {
        verdict: {name: int(counts[np.ix_(given, members)].sum()) for name, members in columns.items()}
        for verdict, given in (*rows.items(), ("refer", [REFER]))
        if counts[given].any()
    }
